// The containers backend through the built Worker. Only `ctx.container` is a stand-in: see support/containers/.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { cpSync } from "node:fs";
import { after, afterEach, before, beforeEach, describe, test } from "node:test";
import { startGemServer } from "../scripts/lib/gems.js";
import { REGISTRY, REGISTRY_TOKEN, startNpmRegistry } from "./support/containers/npm-registry.js";
import { SAMPLES, processesWith, project, slow, step, twinrun, until } from "./support/processes.js";
import { BREAKING, MS, PASSING, manifest, npmFiles } from "./support/projects.js";
import { API_TOKEN, startStack, tarball } from "./support/stack.js";

const CLEAN = npmFiles(`test("a", () => {});`);
const UPGRADE = `upgrade=${MS}`;
const refusedIn = (receipt, id) => step(receipt, id).refused.requests.map(({ method, url }) => `${method} ${url}`);

let stack, registry, gems;
before(async () => {
  [registry, gems] = await Promise.all([startNpmRegistry(), startGemServer()]);
  const registries = [
    { url: REGISTRY, upstream: registry.url, authorization: REGISTRY_TOKEN },
    { url: "https://files.example", upstream: `${registry.url}/open` },
    { url: "https://gems.example", upstream: gems.url },
  ];
  const settings = { TWINRUN_REGISTRIES: JSON.stringify(registries), TWINRUN_MAX_CONTAINERS: "2", TWINRUN_IMAGES: "host", TWINRUN_PASS_SECONDS: "3" };
  stack = await startStack({ backend: "token-factory", containers: true, settings });
});
after(async () => {
  registry.stop();
  gems.server.close();
  await stack.stop();
});
beforeEach(() => {
  stack.proxy.reset();
  stack.containers.reset();
  Object.assign(registry, { requests: [], versions: () => ["1.0.0"] });
});
afterEach(() => stack.assertSettled());

async function expect(evidence, files, query = UPGRADE, on = stack) {
  const receipt = await on.ended(await on.start(files, query));
  const logs = receipt.steps.filter(({ exit }) => exit !== 0).map(({ id, log }) => `${id}\n${log}`);
  assert.equal(receipt.evidence, evidence, [receipt.reason ?? receipt.error?.message, ...logs].join("\n"));
  return receipt;
}

/** Answers Token Factory's `whoami` in its place. */
const whoami = (status, body) => ({ url }) =>
  url === "/v1/whoami" && { answer: (response) => response.writeHead(status, { "Content-Type": "application/json" }).end(JSON.stringify(body)) };

describe("routing", () => {
  test("private code gets a container for each side, and Token Factory hears nothing of it", async () => {
    stack.containers.refusedStarts = 1;
    const receipt = await expect("verified", { ...CLEAN, padding: randomBytes(3_000_000) });
    assert.equal(receipt.backend, "containers");
    assert.match(receipt.backend_reason, /private/);
    assert.match(await (await stack.call(`/runs/${receipt.id}`)).text(), /containers<\/code>: the code counts as private/);
    assert.deepEqual(stack.proxy.exchanges, []);
    assert.deepEqual(stack.containers.starts.map(({ instance }) => instance), ["standard-2", "standard-2"]);
    const containers = (side) => [...new Set(receipt.steps.filter((one) => (one.side === "after") === (side === "after")).map(({ container }) => container))];
    assert.deepEqual([containers("before").length, containers("after").length], [1, 1]);
    assert.notDeepEqual(containers("before"), containers("after"));
  });

  test("public code goes to Token Factory, and an outage there is no reason to go elsewhere", async () => {
    assert.equal((await expect("verified", CLEAN, `${UPGRADE}&public=true`)).backend, "token-factory");
    stack.proxy.fault = whoami(500, { error: "down" });
    assert.equal((await stack.call(`/api/runs?${UPGRADE}&public=true`, { method: "POST", body: tarball(CLEAN) })).status, 503);
    assert.deepEqual(stack.containers.starts, []);
  });

  test("without the spawn permission public code goes to containers, where it gets no registry's token", async () => {
    stack.proxy.fault = whoami(200, { permissions: { spawn: false, list: true, cancel: true }, limits: {} });
    const files = { "package.json": manifest(undefined, { dependencies: { ms: "2.1.2", tiny: `${REGISTRY}/tiny/-/tiny-1.0.0.tgz` } }) };
    const receipt = await expect("environment_mismatch", files, `${UPGRADE}&public=true`);
    assert.equal(receipt.backend, "containers");
    assert.match(receipt.backend_reason, /spawn/);
    assert.match(step(receipt, "both/resolve/1").refused.requests[0].reason, /public code/);
    assert.deepEqual(registry.requests, []);
  });

  test("so it does without a project, at the size that the server names", slow, async (t) => {
    const other = await startStack({ backend: "token-factory", containers: true, settings: { TOKEN_FACTORY_PROJECT: "", TWINRUN_CONTAINER_INSTANCE: "standard-4" } });
    t.after(() => other.stop());
    const receipt = await expect("verified", CLEAN, `${UPGRADE}&public=true`, other);
    assert.deepEqual([receipt.backend, receipt.backend_reason], ["containers", "the server has no Token Factory project"]);
    assert.equal(other.containers.starts[0].instance, "standard-4");
    await other.assertSettled();
  });

  test("the doctor looks inside a sandbox of each backend, and counts there under valgrind", slow, async () => {
    const { code, stdout } = await twinrun(["doctor", "--server", stack.url, "--json"], { TWINRUN_TOKEN: API_TOKEN });
    const inside = JSON.parse(stdout).findings.flatMap(({ name, detail }) => detail.match(/^on ([\w-]+),/)?.[1].concat(" ", name) ?? []);
    const names = ["loopback", "/etc/hosts", "/dev/fd", "user", "valgrind"];
    assert.deepEqual([code, inside], [0, ["token-factory", "containers"].flatMap((backend) => names.map((name) => `${backend} ${name}`))], stdout);
  });

  test("the CLI has no containers of its own", async () => {
    const { code, stderr } = await twinrun(["verify", project(CLEAN), "--upgrade", MS, "--backend", "containers"]);
    assert.equal(code, 2);
    assert.match(stderr, /--server/);
  });
});

describe("egress", () => {
  test("an install can only read from registries, a check can reach nothing, and nothing of the install outlives it", async () => {
    const install = `
      import { spawn } from "node:child_process";
      import { writeFileSync } from "node:fs";
      const status = async (url, init) => (await fetch(url, init)).status;
      const daemon = spawn("sh", ["-c", "trap '' TERM HUP; while :; do sleep 1; done"], { detached: true, stdio: "ignore" });
      daemon.unref();
      const cached = async (url) => (await (await fetch(url)).arrayBuffer(), (await fetch(url)).headers.get("cf-cache-status") === "HIT");
      writeFileSync("seen.json", JSON.stringify({
        cached: [await cached("https://registry.npmjs.org/ms/-/ms-2.1.1.tgz"), await cached("${REGISTRY}/tiny/-/tiny-1.0.0.tgz")],
        daemon: daemon.pid,
        passed: [await status("${REGISTRY}/@private%2ftiny", { headers: { Authorization: "mine", "X-Other": "1" } }), await status("${REGISTRY}/@private%2ftiny", { method: "HEAD" }), await status("${REGISTRY}/moved/files.example")],
        refused: [await status("${REGISTRY}/-/npm/v1/security/audits", { method: "POST", body: "{}" }), await status("http://git.example/a.git/info/refs?key=1"), await status("${REGISTRY}/moved/other.example")],
        cookie: (await fetch("${REGISTRY}/moved/files.example", { redirect: "manual" })).headers.get("set-cookie"),
      }));`;
    const check = `
      const seen = require("./seen.json"), fs = require("node:fs");
      test("the install", () => assert.deepEqual([seen.passed, seen.refused, seen.cookie], [[200, 200, 200], [403, 403, 403], null]));
      test("the cache", () => assert.deepEqual(seen.cached, [true, false]));
      test("the host's name", () => require("node:child_process").execFileSync("/usr/bin/python3", ["-c", "import http.server as h, socket as s; h.HTTPServer(('', 0), None); assert s.gethostbyname(s.gethostname()) == '127.0.0.1'"]));
      test("its daemon", () => assert.throws(() => process.kill(seen.daemon, 0), /ESRCH/));
      test("the user", () => assert.deepEqual([process.getuid(), process.getgid(), process.getgroups()], [10001, 10001, [10001]]));
      test("its capabilities", () => assert.doesNotMatch(fs.readFileSync("/proc/self/status", "utf8"), /^Cap(Inh|Prm|Eff|Amb):\\s0*[1-9a-f]/m));
      test("the job's own record", () => assert.throws(() => fs.readdirSync("/run/twinrun/jobs"), /EACCES/));
      test("the token", () => assert.doesNotMatch(JSON.stringify(process.env), /registry-token/));
      test("the check", async () => { for (const _ of [1, 2]) assert.equal((await fetch("${REGISTRY}/in-a-check")).status, 403); });`;
    const receipt = await expect("verified", npmFiles(check, { "package.json": manifest(undefined, { scripts: { postinstall: "node install.mjs" } }), "install.mjs": install }));
    assert.equal(receipt.tests.after.passed, 9);

    for (const side of ["before", "after"]) {
      assert.deepEqual(refusedIn(receipt, `${side}/install/1`), [`POST ${REGISTRY}/-/npm/v1/security/audits`, "GET http://git.example/a.git/info/refs", "GET https://other.example/file"]);
      assert.deepEqual(step(receipt, `${side}/test/1`).refused.requests, [{ method: "GET", url: `${REGISTRY}/in-a-check`, reason: "this step has no network", count: 2 }]);
    }
    const arrived = new Set(registry.requests.map(({ method, url, headers }) => `${method} ${url} ${headers.authorization === REGISTRY_TOKEN ? "token" : headers.authorization}`));
    assert.deepEqual([...arrived].sort(), ["GET /@private%2ftiny token", "GET /moved/files.example token", "GET /moved/other.example token", "GET /open/file undefined", "GET /tiny/-/tiny-1.0.0.tgz token", "HEAD /@private%2ftiny token"]);
    assert.ok(registry.requests.every(({ headers }) => !headers["x-other"]));

    const page = await (await stack.call(`/runs/${receipt.id}`)).text();
    assert.match(page, /Refused requests.*GET https:\/\/other\.example\/file/s);
    for (const text of [page, JSON.stringify(receipt)]) {
      assert.match(text, /only ports 80 and 443/);
      assert.doesNotMatch(text, /registry-token/);
    }
  });

  test("a test that fails on a refusal needs the network, whatever it says", async () => {
    const receipt = await expect("needs_live_access", npmFiles(`test("a", async () => assert.ok(!isNew || (await fetch("https://api.example/")).ok));`));
    assert.deepEqual(refusedIn(receipt, "after/test/1"), ["GET https://api.example/"]);
  });

  test("an after side that is refused what it installs is no regression", async () => {
    const postinstall = `node -e "if (require('ms/package.json').version === '2.1.3') fetch('https://binaries.example/a').then(({ ok }) => process.exit(+!ok))"`;
    const { error } = await expect(null, { ...CLEAN, "package.json": manifest(undefined, { scripts: { postinstall } }) });
    assert.equal(error.kind, "infrastructure");
    assert.match(error.message, /GET https:\/\/binaries\.example\/a.*TWINRUN_REGISTRIES/);
  });

  for (const { folder, path, upgrade } of SAMPLES.filter((sample) => /^(?!npm|go).*-clean$/.test(sample.folder))) {
    test(`${folder} trusts the handler's certificate, and needs nothing but registries`, slow, async () => {
      const receipt = await expect("verified", path, `upgrade=${encodeURIComponent(upgrade)}`);
      assert.deepEqual(receipt.steps.flatMap(({ refused }) => refused.requests), []);
    });
  }

  test("so does Go", slow, async () => {
    const { path, upgrade } = SAMPLES.find(({ folder }) => folder === "go-uuid-clean");
    const folder = project({ ".github/twinrun.yml": "checks:\n  - { name: modules, run: go mod verify }\n" });
    cpSync(path, folder, { recursive: true });
    const receipt = await expect("unverified", folder, `upgrade=${upgrade}`);
    assert.deepEqual(receipt.upgrades.map(({ name, to }) => `${name}@${to}`), [upgrade]);
    assert.ok(receipt.steps.every(({ exit, refused }) => exit === 0 && refused.requests.length === 0));
  });
});

describe("repeated set-up", () => {
  test("a release that appears after the first resolve reaches neither side", async () => {
    registry.versions = () => (registry.requests.filter(({ url }) => url === "/@private%2ftiny").length > 1 ? ["1.0.0", "1.1.0"] : ["1.0.0"]);
    const files = npmFiles(`test("a", () => assert.equal(require("@private/tiny/package.json").version, "1.0.0"));`, {
      "package.json": manifest(undefined, { dependencies: { ms: "2.1.2", "@private/tiny": "^1.0.0" } }),
      ".npmrc": `@private:registry=${REGISTRY}/\n`,
    });
    await expect("verified", files);
    assert.deepEqual(registry.versions(), ["1.0.0", "1.1.0"]);
  });

  test("runs that confirm what differs, under two sets of tests, share two containers", slow, async () => {
    const breaking = (more) => ({ "a.test.js": PASSING, "b.test.js": BREAKING, ...more });
    const sides = { base: breaking({ "package.json": manifest() }), head: breaking({ "package.json": manifest(undefined, { dependencies: { ms: "2.1.3" } }), "a.test.js": `${PASSING}// Edited.` }) };
    const files = Object.fromEntries(Object.entries(sides).flatMap(([side, all]) => Object.entries(all).map(([path, text]) => [`${side}/${path}`, text])));
    const [receipt] = await Promise.all([expect("regression", files, "base=main"), expect("verified", CLEAN)]);
    assert.ok(["before/test, tests in doubt/1", "after/test, tests in doubt/1", "after/test, base's tests/1"].every((id) => step(receipt, id)), receipt.steps.map(({ id }) => id).join("\n"));
    assert.ok(receipt.steps.every(({ state }) => state === "finished"));
    assert.equal(stack.containers.mostAtOnce, 2);
  });
});

describe("ways out", () => {
  /** Brings `mishap` on the container of each of the first `times` checks with this command, once it has been started. */
  function killDuringChecks(times, mishap = "loseHost", command = "") {
    const checks = new Set();
    stack.containers.beforeExec = async ([, action, , job, ...rest], mishaps) => {
      if (action === "start" && rest.at(-1).includes("step check") && rest.at(-1).includes(command) && checks.size < times) checks.add(job);
      if (action === "poll" && checks.has(job)) await mishaps[mishap]();
    };
  }

  test("losing a container restarts its side alone", slow, async () => {
    killDuringChecks(1);
    const receipt = await expect("verified", CLEAN);
    const [lost, ...others] = receipt.steps.filter(({ state }) => state === "lost");
    assert.deepEqual([lost.name, lost.exit, others], ["test", null, []]);
    assert.notEqual(step(receipt, `${lost.side}/test (restart 1)/1`).container, lost.container);
    assert.equal(stack.containers.starts.length, 3);
  });

  test("a step that always loses its container gives no evidence", async () => {
    killDuringChecks(Infinity);
    assert.match((await expect(null, CLEAN)).error.message, /lost its container 3 times/);
  });

  for (const mishap of ["kill", "restart"]) {
    test(`a check that runs out of memory each time is killed, and the next still runs (${mishap})`, slow, async () => {
      killDuringChecks(Infinity, mishap, "greedy");
      const checks = [{ name: "greedy", run: "sleep 5 # greedy" }, { name: "test", run: "node --test" }];
      const receipt = await stack.ended(await stack.start({ ...CLEAN, ".github/twinrun.yml": { checks } }, UPGRADE));
      assert.deepEqual(receipt.comparison.map(({ before, after }) => [before.result, after.result]), [["out_of_memory", "out_of_memory"], ["passed", "passed"]], receipt.error?.message);
      assert.match(receipt.reason, /memory/);
      assert.deepEqual(receipt.steps.filter(({ state }) => state === "lost"), []);
    });
  }

  test("one kill is not held against the check", slow, async () => {
    killDuringChecks(1, "kill");
    assert.equal((await expect("verified", CLEAN)).comparison[0].flaky, false);
  });

  test("a restarted Worker finds its jobs and sets their rules again, and closing the run ends them", slow, async () => {
    const marker = `containers-test-${process.pid}`;
    const poll = `echo started && node -e "setInterval(() => fetch('https://api.example/').then(({ status }) => console.log(status), () => {}), 300)" ${marker}`;
    const id = await stack.start({ "package.json": manifest(poll) }, UPGRADE);
    const refusals = async () => (await stack.receipt(id)).steps.filter(({ name }) => name === "test").map(({ log }) => log.match(/^403$/gm)?.length ?? 0);
    const seen = await until("both checks", () => refusals().then((counts) => counts.filter(Boolean).length === 2 && counts));
    const processes = processesWith(marker);
    assert.ok(stack.blobs() > 0 && stack.leases() === 1);

    await stack.crashAndRestart();
    await until("more refusals", async () => (await refusals()).every((count) => count > Math.max(...seen) + 12));
    assert.deepEqual(processesWith(marker), processes);

    const closed = await (await stack.call(`/api/runs/${id}`, { method: "DELETE" })).json();
    assert.equal(closed.status, "closed");
    assert.deepEqual(refusedIn(closed, "after/test/1"), ["GET https://api.example/"]);
    assert.deepEqual(processesWith(marker), []);
  });

  test("an archive is not kept for a run that is never created", async () => {
    const padding = randomBytes(3_000_000);
    for (const body of [tarball({ padding }), tarball({ ...CLEAN, padding }).subarray(0, -4)]) {
      assert.equal((await stack.call(`/api/runs?${UPGRADE}`, { method: "POST", body })).status, 400);
      assert.equal(stack.blobs(), 0);
    }
  });
});
