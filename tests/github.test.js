// From a signed webhook to a finished check run: the built Worker, real sandboxes, and a stand-in for GitHub.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { after, afterEach, before, test } from "node:test";
import { startGitHub } from "./support/github.js";
import { assertEvidence, processesWith, project, slow, twinrun, until } from "./support/processes.js";
import { BREAKING, MS, PASSING, UPGRADE, hangingFiles, manifest, nodeTest } from "./support/projects.js";
import { API_TOKEN, startStack } from "./support/stack.js";

const CLEAN = { "package.json": manifest(), "a.test.js": PASSING };
const BROKEN = { ...CLEAN, "b.test.js": BREAKING };

let github, stack;
before(async () => {
  github = await startGitHub();
  const settings = { TWINRUN_SWEEP_SECONDS: "2", TWINRUN_DAILY_RUNS: "4", TWINRUN_PASS_SECONDS: "2" };
  stack = await startStack({ settings: { ...github.site, ...github.credentials, ...settings } });
  github.worker = stack.url;
});
afterEach(() => {
  github.fault = undefined;
  assert.deepEqual(github.faults.splice(0), []);
});
after(async () => {
  await stack.stop();
  github.stop();
});

const runOf = (check) => check.details_url.split("/").pop();
const running = (repository, sha) => until("a running check", () => github.latestCheck(repository, sha));
async function checked(base, head, options) {
  const repository = github.create(base);
  return github.concluded(repository, (await github.open(repository, head, options)).sha);
}

test("a regression fails the check and gets one comment, which a fix edits", async () => {
  const name = "@everyone <b>#1</b> ``` [x](https://x.example)";
  const repository = github.create({ ...CLEAN, "b.test.js": nodeTest(`\ntest(${JSON.stringify(name)}, () => assert.ok(require("./ok")(isNew)));`), "ok.js": "module.exports = (isNew) => !isNew" });
  const pull = await github.open(repository, UPGRADE, { quietly: true });
  // Before is the merge base, whatever the branch has gained since.
  repository.commit("main", { "a.test.js": "throw 1" });
  repository.comments.push(...[1, 2, 3].map((id) => ({ id: 900 + id, pull: 1, body: "<!-- twinrun --> forged" })));
  await github.send(github.aboutPull(repository, pull, "opened"));

  const check = await github.concluded(repository, pull.sha);
  assert.deepEqual([check.conclusion, check.output.title, repository.checks.length], ["failure", "regression", 1]);
  assert.deepEqual(check.output.annotations.map(({ path, start_line, title }) => [path, start_line, title]), [["b.test.js", 3, name]]);
  assert.ok(check.output.summary.includes(`\`\`\`\` b.test.js::${name} \`\`\`\``), check.output.summary);
  assert.deepEqual((await stack.receipt(runOf(check))).tests.before, { passed: 2, failed: 0, skipped: 0 });
  const comment = await until("the comment", () => repository.comments[3]);
  assert.match(comment.body, /breaks something/);

  const fixed = repository.commit(pull.head, { "ok.js": "module.exports = () => true" });
  await github.send(github.aboutPull(repository, pull, "synchronize"));
  assert.equal((await github.concluded(repository, fixed)).conclusion, "success");
  await until("the edit", () => comment.body.includes("**verified**"));
  assert.deepEqual(repository.comments.map(({ body }) => body.endsWith("forged")), [true, true, true, false]);
});

test("the check run of a group names the culprit and how to apply the rest, or what nothing exercised", slow, async () => {
  const pinning = (ms, pad) => ({ "package.json": manifest("node --test", { dependencies: { ms, "left-pad": pad } }) });
  const base = { ...BROKEN, ...pinning("2.1.2", "1.2.0"), "pad.js": `require("left-pad");` };
  const [broken, idle] = await Promise.all([checked(base, pinning("2.1.3", "1.3.0")), checked(base, pinning("2.1.2", "1.3.0"))]);
  assert.match(broken.output.summary, /` ms ` breaks it by itself[^]*npm install .*left-pad@1\.3\.0[^]*dependency-name: "ms"/);
  assert.deepEqual([idle.conclusion, idle.output.title], ["action_required", "not_exercised"]);
  assert.match(idle.output.summary, /never use it[^]*pad\.js/);
});

test("a writer's button accepts the listed calls of one commit, and no more than those", async () => {
  const pinning = (ms) => ({ "package.json": manifest("node --test", { dependencies: { ms } }) });
  const library = `const ms = require("ms");\nexports.read = (text) => ms(text) ?? 0;\n`;
  const repository = github.create({ ...pinning("2.0.0"), "lib.js": library, "a.test.js": nodeTest(`test("reads", () => assert.ok(require("./lib.js").read("1w") >= 0));`) });
  repository.writers.push("writer", "other");
  const pull = await github.open(repository, pinning("2.1.3"));
  const offered = await github.concluded(repository, pull.sha);
  assert.deepEqual([offered.conclusion, offered.output.title, offered.actions[0].label], ["action_required", "behaviour_changed", "Accept the changes"]);
  const before = await stack.receipt(runOf(offered));
  const replaced = (check) => until("a new check run", () => [github.latestCheck(repository, check.head_sha)].find((latest) => latest !== check && latest.conclusion));

  await github.press(repository, offered, "reader");
  await until("the look at the reader's rights", () => github.calls.some(({ username }) => username === "reader"));
  await github.press(repository, offered, "writer");
  const accepted = await replaced(offered);
  await github.press(repository, offered, "other");
  assert.deepEqual([accepted.conclusion, accepted.actions, /` writer ` accepted/.test(accepted.output.summary)], ["success", undefined, true]);
  assert.match(await (await fetch(`${stack.url}/repos/${repository.name}`)).text(), /Merge now[^]*Accepted[^]*writer/);
  assert.match(await (await fetch(offered.details_url)).text(), /writer<\/code> accepted/);

  // The next commit also moves a submodule, which its changed call must not hide.
  const pushed = repository.commit(pull.head, {}, () => repository.git("update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},vendored`));
  await github.send(github.aboutPull(repository, pull, "synchronize"));
  const again = await github.concluded(repository, pushed);
  assert.deepEqual([again.conclusion, again.output.title], ["action_required", "behaviour_changed"]);
  await github.press(repository, { ...offered, head_sha: pushed }, "writer");
  await github.press(repository, again, "other");
  assert.equal((await replaced(again)).conclusion, "action_required");
  const { by, remaining_evidence } = (await stack.receipt(runOf(again))).accepted;
  assert.deepEqual([by, remaining_evidence], ["other", "unverified"]);

  const receipt = await stack.receipt(runOf(offered));
  assert.deepEqual([receipt.evidence, receipt.accepted.by, receipt.accepted.commit], ["behaviour_changed", "writer", pull.sha]);
  const forged = { ...receipt, accepted: { ...receipt.accepted, by: "reader" } };
  for (const [saved, expected] of [[receipt, [0, "valid"]], [before, [0, "valid"]], [forged, [1, "altered"]]]) {
    const { code, stdout } = await twinrun(["replay", join(project({ saved }), "saved"), "--server", stack.url, "--json"]);
    assert.deepEqual([code, JSON.parse(stdout).signature.status], expected, stdout);
  }
});

test("a delivery needs its signature, and one of any other kind is only acknowledged", async () => {
  const delivery = { event: "star", guid: randomUUID(), body: JSON.stringify({ name: "é語".repeat(1000) }) };
  assert.equal((await github.send(delivery, "wrong")).status, 401);
  assert.equal((await fetch(`${stack.url}/webhooks/github`, { method: "POST", body: "{}" })).status, 401);
  assert.equal((await github.send(delivery)).status, 202);
  assert.equal((await github.send({ ...delivery, guid: randomUUID(), event: "pull_request", body: "{" })).status, 400);
  assert.equal((await github.send({ ...delivery, guid: randomUUID(), body: " ".repeat(25_000_000) })).status, 202);
});

test("what holds no upgrade is skipped with a reason, and an upgrade is found among any number of files", slow, async () => {
  const code = await checked(CLEAN, { "a.js": "" }, { title: "Bump ms from 2.1.2 to 2.1.3" });
  assert.deepEqual([code.conclusion, /edits no manifest/.test(code.output.summary)], ["skipped", true]);
  const script = await checked(CLEAN, { "package.json": manifest("node --test", { description: "new" }) });
  assert.deepEqual([script.conclusion, /moves no dependency/.test(script.output.summary)], ["skipped", true]);
  await until("the list of runs", async () => (await (await fetch(stack.url)).text()).includes(">Skipped<"), 20);
  const many = Object.fromEntries(Array.from({ length: 300 }, (_, index) => [`a/${index}.txt`, ""]));
  assert.equal((await checked(BROKEN, { ...many, ...UPGRADE })).conclusion, "failure");
});

test("a bump that cannot be read blocks and is named; one of Actions alone is skipped by name", async () => {
  const gradle = await checked({ ...CLEAN, "app/build.gradle": "a:b:1" }, { "app/build.gradle": "a:b:2" });
  assert.deepEqual([gradle.conclusion, /build\.gradle.*Gradle/.test(gradle.output.summary)], ["action_required", true]);
  const actions = await checked(CLEAN, { ".github/workflows/ci.yml": "uses: a/b@v2" });
  assert.deepEqual([actions.conclusion, /ci\.yml.*GitHub Actions/.test(actions.output.summary)], ["skipped", true]);
  const repository = github.create(CLEAN);
  const prepare = () => repository.git("update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},vendored`);
  const submodule = await github.concluded(repository, (await github.open(repository, { "a.js": "" }, { prepare })).sha);
  assert.deepEqual([submodule.conclusion, /vendored/.test(submodule.output.summary)], ["action_required", true]);
});

test("inconclusive evidence blocks a merge, unless the target branch's config says otherwise", async () => {
  const relaxed = { ".github/twinrun.yml": "github: { inconclusive: neutral }" };
  const untested = { "package.json": manifest() };
  assert.equal((await checked(untested, { ...UPGRADE, ...relaxed })).conclusion, "action_required");
  const repository = github.create(untested);
  const pull = await github.open(repository, UPGRADE, { quietly: true });
  repository.commit("main", relaxed);
  await github.send(github.aboutPull(repository, pull, "opened"));
  assert.equal((await github.concluded(repository, pull.sha)).conclusion, "neutral");
  assert.equal((await checked({ ...CLEAN, ...relaxed }, { "package.json": "{" })).conclusion, "action_required");
});

test("a push or a close ends the old run, and repeated or late deliveries start none", slow, async () => {
  const marker = randomUUID();
  const repository = github.create(hangingFiles(marker));
  const upgrade = { "package.json": { ...hangingFiles(marker)["package.json"], dependencies: { ms: "2.1.3" } } };
  const pull = await github.open(repository, upgrade);
  const [opened, first] = [github.deliveries.at(-1), await running(repository, pull.sha)];
  await until("the checks", () => processesWith(marker).length > 0);
  const pushed = repository.commit(pull.head, { "more.js": "" });
  const late = github.aboutPull(repository, pull, "synchronize");
  await Promise.all([github.send(github.aboutPull(repository, pull, "synchronize")), github.send(opened)]);
  const second = await running(repository, pushed);
  assert.deepEqual([(await github.concluded(repository, pull.sha)).conclusion, (await stack.ended(runOf(first))).status], ["cancelled", "closed"]);

  pull.state = "closed";
  await github.send(github.aboutPull(repository, pull, "closed"));
  await github.send(late);
  assert.deepEqual([(await github.concluded(repository, pushed)).conclusion, (await stack.ended(runOf(second))).status], ["cancelled", "closed"]);
  assert.deepEqual([repository.checks.length, processesWith(marker)], [2, []]);
  await stack.assertSettled();
});

test("a re-run needs only the commit, until the installation's cap of runs", slow, async () => {
  const repository = github.create(CLEAN);
  const { sha } = await github.open(repository, UPGRADE);
  const conclusions = [(await github.concluded(repository, sha)).conclusion];
  for (const event of ["check_run", "check_suite", "check_run", "check_run"]) {
    const delivery = github.prepare(event, repository, { action: "rerequested", [event]: { head_sha: sha, pull_requests: [] } });
    await github.send(delivery);
    await until("a new check", () => repository.checks.length > conclusions.length);
    conclusions.push((await github.concluded(repository, sha)).conclusion);
    await github.send(delivery);
  }
  assert.deepEqual([conclusions, repository.checks.length, repository.comments], [["success", "success", "success", "success", "action_required"], 5, []]);
  assert.match(repository.checks[4].output.summary, /cap of 4 runs/);
});

test("a run that uses up the installation's sandbox time is stopped", slow, async (t) => {
  const own = await startGitHub();
  const capped = await startStack({ settings: { ...own.site, ...own.credentials, TWINRUN_DAILY_MINUTES: "0.1", TWINRUN_PASS_SECONDS: "1" } });
  t.after(() => capped.stop().then(own.stop));
  own.worker = capped.url;
  const files = hangingFiles(randomUUID());
  const repository = own.create(files);
  const check = await own.concluded(repository, (await own.open(repository, { "package.json": { ...files["package.json"], dependencies: { ms: "2.1.3" } } })).sha);
  assert.deepEqual([check.conclusion, /sandbox minutes/.test(check.output.summary)], ["action_required", true]);
  await capped.assertSettled();
});

test("a second pull request of the same commit cannot clear the first one's failure", async () => {
  const repository = github.create(BROKEN);
  const first = await github.open(repository, UPGRADE);
  await github.concluded(repository, first.sha);
  const compared = () => github.calls.filter((call) => call.repository === repository && call.basehead).length;
  await github.open(repository, null, { head: first.head, base: first.head });
  await until("the second comparison", () => compared() >= 2);
  await github.concluded(repository, (await github.open(repository, { "a.js": "" })).sha);
  assert.equal(github.latestCheck(repository, first.sha).conclusion, "failure");
});

test("a pass does not stand while the pull request's new target cannot be compared", async () => {
  const repository = github.create(BROKEN);
  repository.commit("upgraded", UPGRADE);
  const pull = await github.open(repository, null, { head: "upgraded", base: "upgraded" });
  assert.equal((await github.concluded(repository, pull.sha)).conclusion, "skipped");
  github.fault = ({ basehead }) => basehead && [502];
  await github.send(github.aboutPull(repository, Object.assign(pull, { base: "main" }), "edited"));
  await until("a new check", () => github.latestCheck(repository, pull.sha).status === "in_progress");
  github.fault = undefined;
  assert.deepEqual([(await github.concluded(repository, pull.sha)).conclusion, repository.checks.length], ["failure", 2]);
});

test("a merge group is checked against its target branch, unless it has ended already", async () => {
  const repository = github.create(BROKEN);
  const [ended, code, upgrade] = [{ "a.js": "" }, { "b.js": "" }, UPGRADE].map((files, index) => repository.commit(`queue${index}`, files));
  const tell = (action, head_sha) => github.deliver("merge_group", repository, { action, merge_group: { head_sha, base_sha: head_sha, base_ref: "refs/heads/main" } });
  await tell("destroyed", ended);
  for (const sha of [ended, code, upgrade]) await tell("checks_requested", sha);
  const conclusions = [(await github.concluded(repository, code)).conclusion, (await github.concluded(repository, upgrade)).conclusion];
  assert.deepEqual([conclusions, repository.checks.length, repository.comments], [["skipped", "failure"], 2, []]);
});

test("a delivery that never came is asked for again, and pull requests from before the install are checked", slow, async () => {
  const repository = github.create(CLEAN);
  const lost = await github.open(repository, { "a.js": "" }, { quietly: true });
  github.aboutPull(repository, lost, "opened");
  await github.concluded(repository, lost.sha);

  const old = github.create(CLEAN);
  const pulls = [];
  for (const name of ["a", "b", "c"]) pulls.push(await github.open(old, { [name]: "" }, { quietly: true }));
  await github.deliver("installation", old, { action: "created", repositories: [{ id: old.id, full_name: old.name }] });
  for (const { sha } of pulls) await github.concluded(old, sha);
});

test("lost answers, rate limits, dead tokens, a broken download and a restart double nothing", slow, async () => {
  const faults = {
    "POST /repos/{owner}/{repo}/check-runs": ["lose"],
    "PATCH /repos/{owner}/{repo}/check-runs/{check_run_id}": [[502], "lose"],
    "POST /repos/{owner}/{repo}/issues/{issue_number}/comments": ["lose"],
    "GET /repos/{owner}/{repo}/compare/{basehead}": [[403, { message: "secondary rate limit" }, { "retry-after": "2" }]],
    "GET /repos/{owner}/{repo}/git/trees/{tree_sha}": [[401]],
    archive: ["lose"],
  };
  const times = [];
  github.fault = ({ route, basehead }) => {
    if (basehead) times.push(Date.now());
    return faults[route]?.shift();
  };
  const repository = github.create(BROKEN);
  // A run killed in the instant of sending a command fails, by design. None is sent before the archive is stored.
  stack.proxy.fault = ({ url }) => url === "/v1/files" && { hold: new Promise(() => {}) };
  const { sha } = await github.open(repository, UPGRADE);
  await running(repository, sha);
  stack.proxy.fault = undefined;
  await stack.crashAndRestart();
  const check = await github.concluded(repository, sha);
  await until("the comment's second try", () => github.calls.some((call) => call.repository === repository && call.comment_id));
  assert.deepEqual([check.conclusion, check.output.annotations.length, repository.checks.length, repository.comments.length], ["failure", 1, 1, 1]);
  assert.deepEqual([Object.values(faults).flat(), times[1] - times[0] >= 2000], [[], true]);
});

test("a run that fails does not pass, nor stay in progress", async () => {
  github.fault = ({ route }) => route === "archive" && "lose";
  const check = await checked(CLEAN, UPGRADE);
  assert.deepEqual([check.conclusion, check.output.summary.includes(github.archiveHost.url.slice(-5))], ["action_required", false]);
});

test("what `export-ignore` hides is fetched, and submodules and LFS are named", async () => {
  const hidden = await checked({ ...BROKEN, ".gitattributes": "b.test.js export-ignore\n" }, { ...UPGRADE, ".gitattributes": "* export-ignore\n" });
  assert.deepEqual([hidden.conclusion, hidden.output.annotations[0].path], ["failure", "b.test.js"]);

  const huge = { "package.json": { ...UPGRADE["package.json"], description: "x".repeat(5 << 20) }, ".gitattributes": "package.json export-ignore\n" };
  assert.equal((await checked(BROKEN, huge)).conclusion, "action_required");

  const repository = github.create({ ...CLEAN, ".gitattributes": "*.bin filter=lfs\n" });
  const prepare = () => repository.git("update-index", "--add", "--cacheinfo", `160000,${"1".repeat(40)},vendored`);
  const check = await github.concluded(repository, (await github.open(repository, UPGRADE, { prepare })).sha);
  const { evidence, notes } = await stack.receipt(runOf(check));
  assert.equal(evidence, "unverified");
  assert.match(notes.join("\n"), /Submodules were not fetched, and the change moves one: `vendored`[^]*Git LFS/);
});

test("a dry run, by the Worker or the CLI alone, writes nothing to GitHub", slow, async () => {
  const [installed, stranger] = [github.create(BROKEN, { visibility: "private" }), github.create(CLEAN, { installation: null })];
  const start = github.calls.length;
  const dryRun = ({ name }, flags = []) => twinrun(["verify", `github:${name}`, "--upgrade", MS, "--json", ...flags], { ...github.site, TWINRUN_TOKEN: API_TOKEN, GITHUB_TOKEN: "", GH_TOKEN: "" });
  assert.equal(assertEvidence(await dryRun(installed, ["--server", stack.url]), "regression").subject, installed.name);
  assertEvidence(await dryRun(stranger, ["--server", stack.url]), "verified");
  assertEvidence(await dryRun(stranger), "verified");
  const unseen = await dryRun(installed);
  assert.deepEqual([unseen.code, /has no repository/.test(unseen.stderr)], [2, true]);
  assert.deepEqual(github.calls.slice(start).filter(({ route }) => /^(?!GET).* \/repos/.test(route)), []);
});

test("no token of GitHub's reached a sandbox", () => {
  assert.ok(stack.proxy.exchanges.length > 100);
  assert.doesNotMatch(JSON.stringify(stack.proxy.exchanges), /ghs_|PRIVATE KEY/);
});
