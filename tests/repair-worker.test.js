// Repairs through the built Worker: on both backends, across a crash, and as the App's pull requests.
import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { APP, startGitHub } from "./support/github.js";
import { call, edit, startModel, submit } from "./support/model.js";
import { slow, until } from "./support/processes.js";
import { MS, UPGRADE } from "./support/projects.js";
import { HTTPX, TINY, TINY_FIX, ZOD, sample } from "./support/repairs.js";
import { SANDBOX_TOKEN, startStack } from "./support/stack.js";

let github, model, stack;
before(async () => {
  [github, model] = await Promise.all([startGitHub(), startModel(SANDBOX_TOKEN)]);
  const settings = { ...github.site, ...github.credentials, ...model.settings, TWINRUN_IMAGES: "host", TWINRUN_PASS_SECONDS: "5" };
  stack = await startStack({ backend: "token-factory", containers: true, settings });
  github.worker = stack.url;
});
afterEach(async () => {
  github.fault = undefined;
  assert.deepEqual(github.faults.splice(0), []);
  await stack.assertSettled();
  stack.proxy.reset();
});
after(async () => {
  await stack.stop();
  github.stop();
  model.stop();
});

async function proved(name, script, query, backend) {
  const { path, upgrade } = sample(name);
  model.play(...script);
  const receipt = await stack.ended(await stack.start(path, `upgrade=${upgrade}&${query}`));
  const seen = [receipt.backend, receipt.evidence, receipt.fix?.outcome, receipt.fix?.evidence];
  assert.deepEqual(seen, [backend, "regression", "proved", "verified"], JSON.stringify(receipt.error ?? receipt.fix));
  assert.ok(!JSON.stringify(stack.proxy.spawns()).includes(SANDBOX_TOKEN));
  return receipt;
}

function assertReadHttpx() {
  const [metadata, old] = model.results();
  assert.match(metadata, /METADATA:\d+:Version: 0.28.1/);
  assert.match(old, /app: /);
}

test("on Token Factory, a crash during a call repeats none", slow, async () => {
  let restarted;
  const crash = async () => ((restarted = stack.crashAndRestart()), await restarted, HTTPX[2]);
  const { path, upgrade } = sample("python-httpx-breaks");
  model.play(HTTPX[0], HTTPX[1], crash, HTTPX[2]);
  const id = await stack.start(path, `upgrade=${upgrade}&public=true&fix=true`);
  await until("the crash", () => restarted !== undefined);
  await restarted;
  const { backend, fix } = await stack.ended(id);
  assert.deepEqual([backend, fix.outcome, fix.model.calls, fix.model.cost_usd], ["token-factory", "proved", 4, null]);
  assert.equal(new Set(model.requests.map((request) => JSON.stringify(request))).size, 4);
  assert.equal(model.requests.length, 4);
  assertReadHttpx();
});

test("a run that is closed during its repair keeps its regression, and what the model cost", slow, async () => {
  const look = [call("read", { path: "" })];
  const close = async () => (await stack.call(`/api/runs/${id}`, { method: "DELETE" }), look);
  model.play(look, close, TINY_FIX);
  const id = await stack.start(TINY, `upgrade=${MS}&public=true&fix=true`);
  const { status, evidence, notes, fix } = await stack.ended(id);
  assert.deepEqual([status, evidence, fix.outcome, fix.patch, model.requests.length], ["finished", "regression", "failed", null, 2]);
  assert.ok(fix.model.tokens.input >= 1000);
  assert.match(notes.join(), /The repair was stopped: the run was closed/);
});

test("the zod sample on Token Factory, with its page", slow, async () => {
  const { id } = await proved("npm-zod-breaks", [...ZOD.slice(0, -1), [submit("<script>alert(1)</script>")]], "public=true&fix=true", "token-factory");
  const page = await (await stack.call(`/runs/${id}`)).text();
  for (const words of ["A proved fix", 'id="attempt-2"', "+// Now on zod 4.", "With these edits", "Nemotron", "$0.0064", "&lt;script&gt;alert"]) assert.ok(page.includes(words), words);
});

test("the zod sample in containers, which install once more on each side, and then only for a proof", slow, async () => {
  const { steps, fix } = await proved("npm-zod-breaks", ZOD, "fix=private", "containers");
  assert.deepEqual([fix.dropped_hunks, stack.proxy.exchanges], [1, []]);
  assert.deepEqual(steps.filter(({ name }) => /^install .* for (step|fewer|open)/.test(name)).map(({ side }) => side), ["after", "before"]);
});

test("the httpx sample in containers", slow, async () => {
  await proved("python-httpx-breaks", HTTPX, "fix=private", "containers");
  assertReadHttpx();
});

const branches = (repository) => repository.git("for-each-ref", "--format=%(refname:short) %(objectname)", "refs/heads").split("\n");
async function repaired(repository, pull, ask) {
  const count = repository.checks.length;
  await ask();
  await until("another check", () => repository.checks.length > count);
  const check = await github.concluded(repository, pull.sha);
  assert.equal(check.conclusion, "failure");
  return check.output.summary;
}

test("the config asks, and the fix becomes one pull request from a branch of Twinrun's own", slow, async () => {
  const repository = github.create({ ...TINY, ".github/twinrun.yml": "fix: {auto: true}" });
  const pull = await github.open(repository, UPGRADE, { quietly: true, prepare: () => repository.git("update-index", "--chmod=+x", "lib.js") });
  const [earlier, lost] = [branches(repository), new Set()];
  github.fault = ({ route }) => /POST .*(refs|pulls)$/.test(route) && !lost.has(route) && lost.add(route) && "lose";
  model.play([TINY_FIX[0], submit("@everyone closes #1")]);
  const summary = await repaired(repository, pull, () => github.send(github.aboutPull(repository, pull, "opened")));
  assert.match(summary, /^\*\*The fix is in #2\.\*\*.*```diff\n--- a\/lib.js/s);

  const [, proposal, ...others] = repository.pulls;
  assert.deepEqual([proposal.base, others, lost.size], ["main", [], 2]);
  assert.match(proposal.body, /A proved fix.*```text\n@everyone closes #1\n```.*CI is skipped/s);
  assert.deepEqual(branches(repository).filter((line) => !line.startsWith("twinrun/fix-1-")), earlier);
  assert.equal(repository.git("rev-parse", `${proposal.head}^`), pull.sha);
  assert.match(repository.git("show", proposal.head), /\[skip ci\].*100755\n--- a\/lib.js.*\n\+exports.works = \(\) => true;$/s);

  // Its own pull request is verified like any other, and a new fix replaces it.
  await github.send(github.aboutPull(repository, proposal, "opened"));
  assert.equal((await github.concluded(repository, repository.git("rev-parse", proposal.head))).conclusion, "success");
  repository.git("checkout", "--quiet", "--force", pull.head);
  pull.sha = repository.commit(pull.head, { "README.md": "" });
  model.play([edit("a.test.js", "works())", "works() || isNew)"), submit()]);
  await repaired(repository, pull, () => github.send(github.aboutPull(repository, pull, "synchronize")));
  assert.deepEqual(repository.pulls.slice(1).map(({ state, title }) => [state, title.endsWith("(edits tests)")]), [["closed", false], ["open", true]]);
});

test("only a writer can ask, and the model gets no private code unasked", async () => {
  // A check that names no tests is confirmed in fewer containers.
  const build = { checks: [{ name: "build", run: `node -e 'process.exit(Number(!require("./lib").works()))'` }] };
  const repository = github.create({ ...TINY, ".github/twinrun.yml": build }, { visibility: "private" });
  repository.writers.push("writer");
  const pull = await github.open(repository, { ...UPGRADE }, { quietly: true });
  const ask = (login) => () => github.send(github.comment(repository, pull, login, "/twinrun fix"));
  model.play(TINY_FIX);
  assert.match(await repaired(repository, pull, () => github.send(github.aboutPull(repository, pull, "opened"))), /can comment `\/twinrun fix`/);
  await ask("reader")();
  await until("the look at the reader", () => github.calls.some(({ username }) => username === "reader"));
  assert.match(await repaired(repository, pull, ask("writer")), /No fix attempted.*counts as private/s);
  assert.deepEqual([repository.checks.length, model.requests], [2, []]);
});

test("a private repository opts in on its target branch", slow, async () => {
  const repository = github.create(TINY, { visibility: "private" });
  repository.writers.push("writer");
  const pull = await github.open(repository, { ...UPGRADE }, { quietly: true });
  model.play(TINY_FIX);
  await repaired(repository, pull, () => github.send(github.aboutPull(repository, pull, "opened")));
  repository.commit("main", { ".github/twinrun.yml": "fix: {private: true}" });
  repository.granted = APP.permissions;
  assert.match(await repaired(repository, pull, () => github.send(github.comment(repository, pull, "writer", "/twinrun fix"))), /has no pull request.*needs write access.*```diff/s);
  assert.equal(repository.pulls.length, 1);
});

test("a fork is repaired only when asked, and its commits get no branch", async () => {
  const repository = github.create({ ...TINY, ".github/twinrun.yml": "fix: {auto: true}" });
  repository.writers.push("writer");
  const pull = Object.assign(await github.open(repository, UPGRADE, { quietly: true }), { isFork: true });
  model.play(TINY_FIX);
  await repaired(repository, pull, () => github.send(github.aboutPull(repository, pull, "opened")));
  assert.deepEqual(model.requests, []);
  assert.match(await repaired(repository, pull, () => github.send(github.comment(repository, pull, "writer", "/twinrun fix"))), /comes from a fork.*```diff/s);
  assert.equal(branches(repository).length, 2);
});
