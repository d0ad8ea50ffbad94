// The Worker's pages, as a team meets them in a browser. The tests share one Worker, and each builds on those before it.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, describe, test } from "node:test";
import { NODE_TOOLS, ROOT } from "../scripts/lib/paths.js";
import { brokenWords, measure, screenshot, startBrowser } from "./support/browser.js";
import { APP, startGitHub } from "./support/github.js";
import { run, slow, until } from "./support/processes.js";
import { MS, PASSING, UPGRADE, hangingFiles, manifest, reportingFiles } from "./support/projects.js";
import { isSpawn } from "./support/proxy.js";
import { API_TOKEN, startStack } from "./support/stack.js";

const NARROW = { width: 320, height: 700 };
const TEAM = 900;

let github, stack, browser, operator, anyone;
before(async () => {
  github = await startGitHub();
  [stack, browser] = await Promise.all([startStack({ settings: github.site, main: join(import.meta.dirname, "support/seeding-worker.js") }), startBrowser()]);
  github.worker = stack.url;
  [operator, anyone] = [await visitor(), await visitor()];
  await signIn(operator);
});
afterEach(() => {
  github.fault = undefined;
  stack.proxy.reset();
  assert.deepEqual(github.faults.splice(0), []);
});
after(async () => {
  await Promise.all([stack.stop(), browser.close()]);
  github.stop();
});

async function visitor() {
  const context = await browser.newContext({ baseURL: stack.url, viewport: NARROW, permissions: ["clipboard-read", "clipboard-write"] });
  context.setDefaultTimeout(120_000);
  context.on("weberror", (error) => github.faults.push(error.error().message));
  return context.newPage();
}

/** Clicks, and waits for the page that follows. */
const press = (page, text) => Promise.all([page.waitForEvent("load"), page.locator("main").locator("a, button").getByText(text).first().click()]);

async function giveToken(page, token = API_TOKEN) {
  await page.getByLabel("API token").fill(token);
  await press(page, /^Sign in$/);
}

/** As this user of GitHub, or else as the operator. */
async function signIn(page, user) {
  await page.goto("/auth");
  github.signedIn = user;
  await (user === undefined ? giveToken(page) : press(page, "Sign in with GitHub"));
  return page;
}

/** What holds for every page, in the narrowest window. */
async function assertWellFormed(page) {
  const { overflows, contrast } = await page.evaluate(measure);
  const found = { home: await page.locator("nav a[href='/']").count(), broken: await page.evaluate(brokenWords), overflows, isLegible: contrast >= 4.5 };
  assert.deepEqual(found, { home: 1, broken: [], overflows: false, isLegible: true }, page.url());
}

async function assertSays(page, words) {
  assert.match(await page.innerText("main"), words);
  await assertWellFormed(page);
}

/** Lists runs of the repositories, from the oldest. */
async function seed(repositories, more = {}) {
  const progress = ({ id, name, visibility }, index) => {
    const row = { id: randomBytes(16).toString("hex"), status: "finished", started_at: new Date(Date.now() - 3_600_000 + index * 100).toISOString(), subject: `${name}#${index}`, change: MS, evidence: "environment_mismatch" };
    return { Progress: { row, access: { visibility: visibility === "public" ? "Public" : "Private", repository: id }, sandbox_seconds: 0, ...more } };
  };
  const answers = await (await stack.call("/seed", { method: "POST", body: JSON.stringify(repositories.map(progress)) })).json();
  assert.deepEqual(answers.filter((answer) => "Err" in answer), []);
}

const tellOfAccess = (repositories) => github.deliver("installation", repositories[0], { action: "created", repositories: repositories.map(({ id, name }) => ({ id, full_name: name })) });

describe("setting up", () => {
  test("two tabs that both finish lose no keys, even where the session ends on the way", async () => {
    const second = await operator.context().newPage();
    for (const tab of [operator, second]) await tab.goto("/setup");
    await assertWellFormed(operator);
    await press(operator, "Create it in my account");
    await assertSays(operator, /is set up\s+It is twinrun-tests\./);
    await operator.context().clearCookies({ name: "twinrun-session" });
    await press(second, "Create it in my account");
    await giveToken(second);
    await assertSays(second, /It is twinrun-tests\.[^]*Other Apps[^]*twinrun-tests-2/);
    await press(second, "Use this one");
    await assertSays(second, /It is twinrun-tests-2\.[^]*Other Apps[^]*twinrun-tests\s/);
  });

  test("an App that was deleted on GitHub can be replaced", async () => {
    github.apps.delete(APP.id + 1);
    await operator.goto("/setup");
    await assertSays(operator, /no longer accepts/);
    await press(operator, "Create it in my account");
    assert.deepEqual(await operator.locator("main code").allInnerTexts(), ["twinrun-tests-3", "twinrun-tests"]);
    await press(operator, "Use this one");
  });
});

test("a sign-in that fails names its cause, and can be tried again", async () => {
  const page = await visitor();
  await assertSays(await signIn(page, null), /You cancelled/);
  github.clientSecret = "renewed";
  await assertSays(await signIn(page, "reader"), /client id and secret/);
  github.clientSecret = APP.client_secret;
  await giveToken(page, "wrong");
  await assertSays(page, /not the token/);
  await press(page, "Sign in with GitHub");
  await page.goto(`/runs/${"0".repeat(32)}`);
  await assertSays(page, /the account that you are signed in with/);
  await page.goto("/setup");
  await assertSays(page, /Only this Worker's operator/);
});

describe("a busy team", () => {
  let quiet, open, busy, others;
  before(async () => {
    [quiet, open, busy, ...others] = Array.from({ length: 23 }, (_, index) => github.create({}, { installation: TEAM, visibility: index === 1 ? "public" : "private" }));
    for (const repository of [quiet, others.at(-1)]) repository.readers.push("reader");
    await tellOfAccess([quiet, open, busy, ...others]);
    await seed([...Array(35).fill(quiet), { ...open, visibility: "private" }, open, ...Array(210).fill(busy)]);
  });

  async function listed(page) {
    await page.goto("/");
    await assertWellFormed(page);
    const [repositories, runs] = [await page.locator("#repositories a").allInnerTexts(), []];
    for (;;) {
      runs.push(...(await page.locator("#runs .entry a").allInnerTexts()));
      if ((await page.locator("a[rel=next]").count()) === 0) return { repositories, runs };
      await press(page, "Older runs");
    }
  }

  test("each viewer gets every repository and run that is theirs to see, and no other", async () => {
    const calls = () => github.calls.filter(({ route }) => /repositories$|\{repo\}$/.test(route)).length;
    const all = await listed(operator);
    assert.deepEqual([all.repositories.length, all.runs.map((name) => Number(name.split("#")[1]))], [23, [...Array(247).keys()].toReversed()]);
    const callsBefore = calls();
    assert.deepEqual(await listed(anyone), { repositories: [open.name], runs: [`${open.name}#36`] });
    assert.ok(calls() - callsBefore <= 2, "GitHub was asked about each repository");
    const own = await listed(await signIn(await visitor(), "reader"));
    assert.deepEqual(own, { repositories: [quiet, open, others.at(-1)].map(({ name }) => name).sort(), runs: all.runs.filter((name) => name.startsWith(`${quiet.name}#`) || name.endsWith("#36")) });
  });

  test("a trailing slash, `HEAD` and a former name all lead to the page", async () => {
    const [former, hidden] = [open.name, busy.name];
    for (const repository of [open, busy]) {
      repository.rename(`${repository.name}-new`);
      await github.deliver("repository", repository, { action: "renamed", changes: { repository: { name: { from: "x" } } } });
    }
    for (const path of [`/repos/${former}`, `/repos/${open.name.toUpperCase()}/`]) {
      await anyone.goto(path);
      assert.equal(await anyone.textContent("h1"), open.name);
    }
    await assertSays(anyone, /No open pull request/);
    for (const [path, status] of [["/", 200], ["/auth/", 200], ["/runs/", 200], [`/repos/${open.name}`, 200], [`/repos/${hidden}`, 404], ["/nothing", 404]]) {
      assert.deepEqual([(await anyone.request.head(path)).status(), (await anyone.goto(path)).status()], [status, status], path);
      await assertWellFormed(anyone);
    }
  });
});

describe("dry runs", () => {
  async function fill(repository, upgrades) {
    await operator.goto("/");
    await operator.getByLabel("Repository").fill(repository);
    await operator.getByLabel("Upgrades").fill(upgrades);
  }
  const started = () => stack.logged().filter(({ message }) => message === "a run started").map((line) => line.run);

  // With no manifest, a run ends at once.
  let stranger;
  before(() => (stranger = github.create({ "README.md": "" }, { installation: null })));

  test("the form takes an address as it is pasted, and a double click starts one run", async () => {
    for (const address of [`https://github.com/${stranger.name}.git`, `github.com/${stranger.name}`, `github:${stranger.name}`]) {
      const earlier = started();
      await fill(address, `${MS}, left-pad@1.3.0,six`);
      // As a browser does, the second click abandons the answer to the first.
      await Promise.all([operator.waitForURL("**/runs/*"), operator.evaluate(() => fetch("/dry-runs", { method: "POST", body: new URLSearchParams(new FormData(document.querySelector("main form"))) }) && document.querySelector("main button").click())]);
      const id = operator.url().split("/").pop();
      assert.equal((await stack.ended(id)).change, `${MS}, left-pad@1.3.0 and six@latest`);
      assert.deepEqual(started(), [...earlier, id]);
      await until("the line of its end", () => stack.logged().some((line) => line.run === id && line.status === "failed"));
    }
  });

  test("where GitHub's limit for strangers is used up, the page asks for a token, and one is used", async () => {
    github.anonymousCallsLeft = 0;
    await anyone.goto("/");
    await assertSays(anyone, /their dry runs are left out/);
    await fill(stranger.name, MS);
    await assertSays(operator, /has no GITHUB_TOKEN/);
    await press(operator, "Verify");
    await assertSays(operator, /60 requests an hour[^]*GITHUB_TOKEN/);

    github.tokens.set("own-token", { user: "operator" });
    await stack.crashAndRestart((settings) => (settings.GITHUB_TOKEN = "own-token"));
    await press(operator, "Verify");
    assert.match((await stack.ended(operator.url().split("/").pop())).error.message, /no manifest/);
    assert.match(await (await stack.call("/api/doctor")).text(), /accepts `GITHUB_TOKEN`, for 5000/);
    assert.equal((await anyone.goto(operator.url())).status(), 200);
  });
});

describe("a repository's upgrades", () => {
  let repository, runs;
  const upgraded = (files) => ({ ...files, "package.json": { ...files["package.json"], dependencies: { ms: "2.1.3" } } });
  before(async () => {
    repository = github.create({}, { installation: TEAM });
    const cases = {
      verified: { "package.json": manifest(), "a.test.js": PASSING },
      broken: reportingFiles({ tests: 240, breaking: 230, nameBytes: 10 }),
      hung: { ...hangingFiles("hung"), ".github/twinrun.yml": "timeouts: { check: 1 }" },
      running: { "package.json": manifest(`node -e "setInterval(() => console.log('tick', Date.now()), 500)"`) },
    };
    runs = {};
    for (const [title, files] of Object.entries(cases)) {
      repository.commit(title, files);
      repository.git("branch", `${title}-upgraded`);
      const { sha } = await github.open(repository, upgraded(files), { title, base: title, head: `${title}-upgraded` });
      runs[title] = await until("a run", () => github.latestCheck(repository, sha)?.details_url.match(/\/runs\/\w+/)?.[0]);
    }
    for (const { sha } of repository.pulls.slice(0, -1)) await github.concluded(repository, sha);
  });

  test("its page says which can be merged now, which need a look, and why", async () => {
    await anyone.goto(`/repos/${repository.name}`);
    await assertSays(anyone, /1 of 4 open upgrades can be merged now\. 1 needs a look\. 1 breaks something\. 1 is still running\./);
    const sections = await anyone.locator("section").allInnerTexts();
    const expected = [/^Merge now 1\s+#1 verified\s+ms 2\.1\.2 → 2\.1\.3\s+Verified /, /^Needs a look 1\s+#3 hung[^]*Timeout [^]*Next: /, /^Do not merge 1\s+#2 broken[^]*Regression .*230 tests/, /^Still running 1\s+#4 running/];
    expected.forEach((words, index) => assert.match(sections[index], words));
    await screenshot(anyone, "upgrades-phone");
  });

  test("a result has its true count, and its rules can be copied and downloaded", async () => {
    await anyone.goto(runs.broken);
    await assertSays(anyone, /Broken tests 230/);
    assert.match(github.latestCheck(repository, repository.pulls[1].sha).output.summary, /Broken tests \(230\)/);
    assert.equal(await anyone.locator(`nav a[href='/repos/${repository.name}']`).count(), 1);
    const [rule] = (await stack.receipt(runs.broken.split("/").pop())).blame;
    await anyone.getByRole("button", { name: "Copy" }).first().click();
    await anyone.getByText("Copied").waitFor();
    assert.equal(await anyone.evaluate(() => navigator.clipboard.readText()), rule.dependabot.trimEnd());
    const [download] = await Promise.all([anyone.waitForEvent("download"), anyone.getByRole("link", { name: "Download" }).last().click()]);
    assert.deepEqual([download.suggestedFilename(), readFileSync(await download.path(), "utf8")], ["renovate.json", `${rule.renovate.trimEnd()}\n`]);
    assert.deepEqual(await anyone.locator(".paste").count(), await anyone.locator(".takeaway").count());
    await screenshot(anyone, "broken-phone");
  });

  test("a hang has timed out, and a step that never ran took no time", async () => {
    await anyone.goto(runs.hung);
    await assertSays(anyone, /^(?![^]*exit 124)[^]*timed out/);
    let refusals = 0;
    stack.proxy.fault = (exchange) => isSpawn(exchange) && { answer: (response) => response.writeHead(429).end(String(refusals++)) };
    const id = await stack.start(UPGRADE, `upgrade=ms@2.1.2`);
    await until("a second try", () => refusals > 1);
    await stack.call(`/api/runs/${id}`, { method: "DELETE" });
    await operator.goto(`/runs/${id}`);
    assert.deepEqual(await operator.locator(".step :is(.took, .result)").allTextContents(), ["", "cancelled"]);
  });

  test("while GitHub is down or hangs, a page says so and shows nothing, and that is not remembered", async () => {
    const paths = ["/", runs.verified, `/repos/${repository.name}`, "/repos/no/such"];
    const pages = await Promise.all(paths.map(() => anyone.context().newPage()));
    const statuses = () => Promise.all(pages.map(async (page, index) => (await page.goto(paths[index])).status()));
    for (const fault of [[502], "hang"]) {
      github.fault = ({ route }) => /repositories$|\{repo\}$/.test(route) && fault;
      await github.deliver("repository", repository, { action: "edited", changes: {} });
      assert.deepEqual(await statuses(), [503, 503, 503, 503]);
      for (const page of pages) await assertSays(page, /^That did not work\s+GitHub did not answer[^/]*$/);
      github.fault = undefined;
      assert.deepEqual(await statuses(), [200, 200, 200, 404]);
    }
    await Promise.all(pages.map((page) => page.close()));
  });

  test("a live page keeps what is selected and open, says when it has stopped, and goes on by itself", slow, async () => {
    repository.visibility = "private";
    await github.deliver("repository", repository, { action: "privatized" });
    await operator.goto(runs.running);
    const step = operator.locator(".step", { hasText: /tick \d+/ }).first();
    await step.locator("summary").click();
    const selected = await step.locator("pre").evaluate(({ firstChild }) => {
      getSelection().setBaseAndExtent(firstChild, 2, firstChild, 12);
      return getSelection().toString();
    });
    const says = (words) => operator.locator("#connection", { hasText: words }).waitFor();
    async function assertGoesOn() {
      await says("updates itself");
      const log = await step.locator("pre").textContent();
      await until("more of the log", async () => (await step.locator("pre").textContent()) !== log, 60);
      assert.deepEqual([await operator.evaluate(() => getSelection().toString()), await operator.locator(".step[open]").count()], [selected, 1]);
    }
    await assertGoesOn();
    await stack.crashAndRestart(() => says("connection to the server is lost"));
    await assertGoesOn();
    await operator.request.post("/auth/out", { headers: { Origin: stack.url } });
    await says("signed out");
    await assertWellFormed(operator);
    await operator.request.post("/auth/token", { headers: { Origin: stack.url }, form: { token: API_TOKEN } });
    await assertGoesOn();

    await stack.call(`/api${runs.running}`, { method: "DELETE" });
    await operator.locator("h1", { hasText: "Closed" }).waitFor();
    assert.match(await step.locator("summary").innerText(), /\d s\s+cancelled/);
    assert.equal(await operator.locator("#connection").count(), 0);
  });

  test("past the deployment's cap in money, neither a pull request nor the operator starts a run", async () => {
    await seed([repository, repository], { usd: 12.5 });
    await operator.goto("/");
    await assertSays(operator, /\$25\.00 in 30 days, of the \$25\.00/);
    const check = await github.concluded(repository, (await github.open(repository, UPGRADE)).sha);
    assert.deepEqual([check.conclusion, /cap of \\\$25/.test(check.output.summary)], ["action_required", true]);
    assert.equal((await stack.call(`/api/runs?github=${repository.name}&upgrade=${MS}`, { method: "POST" })).status, 413);
  });
});

test("`npm start` passes the Worker its settings", slow, async (t) => {
  const serving = run(join(NODE_TOOLS, "node"), [join(ROOT, "scripts/start.js"), "--port", "0"], { ...github.site, ...github.credentials, TWINRUN_TOKEN: API_TOKEN, TWINRUN_MONTHLY_USD: "7" });
  t.after(() => serving.child.kill() && serving);
  const url = await until("the Worker", () => serving.output.stderr.match(/Serving at (\S+)/)?.[1]);
  const page = await visitor();
  await page.goto(`${url}/setup`);
  await giveToken(page);
  await assertSays(page, /It is twinrun-tests\./);
  await page.goto(url);
  await assertSays(page, /of the \$7\.00/);
});
