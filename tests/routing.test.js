// Which backend a pull request's code goes to, from the signed webhook to the finished check run.
import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { startGitHub } from "./support/github.js";
import { slow, twinrun } from "./support/processes.js";
import { BREAKING, PASSING, UPGRADE, manifest } from "./support/projects.js";
import { API_TOKEN, startStack } from "./support/stack.js";

const CLEAN = { "package.json": manifest(), "a.test.js": PASSING };
const BROKEN = { ...CLEAN, "b.test.js": BREAKING };

let github, stack;
before(async () => {
  github = await startGitHub();
  stack = await startStack({ backend: "token-factory", containers: true, settings: { ...github.site, ...github.credentials, TWINRUN_IMAGES: "host" } });
  github.worker = stack.url;
});
afterEach(async () => {
  github.fault = undefined;
  assert.deepEqual(github.faults.splice(0), []);
  await stack.assertSettled();
});
after(async () => {
  await stack.stop();
  github.stop();
});

async function checked(repository) {
  const check = await github.concluded(repository, (await github.open(repository, UPGRADE)).sha, 400);
  const { backend, backend_reason, tests, upgrades } = await stack.receipt(check.details_url.split("/").pop());
  assert.ok(check.output.summary.includes(backend) && backend_reason);
  return { backend, evidence: [check.conclusion, check.output.title, tests.broken, tests.before, tests.after, upgrades] };
}

const UPGRADES = [{ name: "ms", from: "2.1.2", to: "2.1.3" }];
const counts = (passed, failed) => ({ passed, failed, skipped: 0 });
const REGRESSION = ["failure", "regression", ["b.test.js::breaks"], counts(2, 0), counts(1, 1), UPGRADES];
const VERIFIED = ["success", "verified", [], counts(1, 0), counts(1, 0), UPGRADES];

test("a public repository goes to Token Factory", async () => {
  assert.deepEqual(await checked(github.create(BROKEN)), { backend: "token-factory", evidence: REGRESSION });
});

// Every webhook says that its repository is public.
for (const visibility of ["private", "internal", "unstated"]) {
  test(`one that is ${visibility} gives its evidence on Containers, and Token Factory hears nothing`, async () => {
    stack.proxy.reset();
    assert.deepEqual(await checked(github.create(CLEAN, { visibility })), { backend: "containers", evidence: VERIFIED });
    assert.deepEqual(stack.proxy.exchanges.filter(({ url }) => url !== "/v1/whoami"), []);
  });
}

test("a regression on Containers is the same as on Token Factory", slow, async () => {
  assert.deepEqual(await checked(github.create(BROKEN, { visibility: "private" })), { backend: "containers", evidence: REGRESSION });
});

const withBodies = () => stack.proxy.exchanges.filter(({ method }) => method !== "GET");

test("so does one of which GitHub cannot be asked", async () => {
  stack.proxy.reset();
  github.fault = ({ route }) => route === "GET /repos/{owner}/{repo}" && [500];
  assert.equal((await checked(github.create(CLEAN))).backend, "containers");
  assert.deepEqual(withBodies(), []);
});

test("and one that turns private after its run has begun", async () => {
  stack.proxy.reset();
  const repository = github.create(CLEAN);
  github.fault = ({ tree_sha }) => void (tree_sha && (repository.visibility = "private"));
  assert.deepEqual(await checked(repository), { backend: "containers", evidence: VERIFIED });
  assert.ok(stack.proxy.exchanges.some(({ url }) => url.startsWith("/v1/inspect/")), "the first run was on Token Factory");
  assert.deepEqual([withBodies(), repository.checks.length], [[], 1]);
});

test("`doctor --server` runs a sample on each backend", slow, async () => {
  const { code, stdout } = await twinrun(["doctor", "--server", stack.url], { TWINRUN_TOKEN: API_TOKEN });
  assert.deepEqual([code, stdout.match(/(?<=`verified` on )[\w-]+/g)?.toSorted()], [0, ["containers", "token-factory"]], stdout);
});
