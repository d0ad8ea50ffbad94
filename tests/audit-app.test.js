// The App's audits, from a webhook to the check run and the page. One runs to its end, and a second among the slow tests.
import assert from "node:assert/strict";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { after, afterEach, before, test } from "node:test";
import { brokenWords, measure, screenshot, startBrowser } from "./support/browser.js";
import { startGitHub } from "./support/github.js";
import { project, slow, twinrun, until } from "./support/processes.js";
import { startStack } from "./support/stack.js";

const AUDIT = "Twinrun audit";
const PHONE = { width: 360, height: 740 };
const tidy = (...body) => ({ "names.py": `def tidy(name: str) -> str:\n${body.map((line) => `    ${line}\n`).join("")}` });
const BASE = {
  ...tidy(`return name.strip("_").lower()`),
  "test_names.py": `from names import tidy\n\ndef test_tidy():\n    assert tidy("_Foo") == "foo"\n    assert tidy("Bar_") == tidy("bar")\n`,
};
const SLOW_AND_WRONG = tidy(`while name.startswith("_"):`, "    name = name[1:]", `return name.rstrip("_").casefold()`);
const HARMLESS = tidy(`bare = name.strip("_")`, "return bare.lower()");

let browser, github, stack;
before(async () => {
  [browser, github] = await Promise.all([startBrowser(), startGitHub()]);
  stack = await startStack({ settings: { ...github.site, ...github.credentials } });
  github.worker = stack.url;
});
afterEach(() => assert.deepEqual(github.faults.splice(0), []));
after(async () => {
  await browser.close();
  await stack.stop();
  github.stop();
});

const runOf = (check) => check.details_url.split("/").pop();
const audits = (repository) => repository.checks.filter(({ name }) => name === AUDIT);
/** The repository's nth audit, once its run has started or it has concluded. */
const started = (repository, nth) => until(`audit ${nth}`, () => [audits(repository)[nth - 1]].find((check) => check?.details_url.includes("/runs/")), 20);
const concluded = (repository, nth) => until(`the end of audit ${nth}`, () => [audits(repository)[nth - 1]].find((check) => check?.conclusion));
const tell = (repository, pull, action) => github.send(github.aboutPull(repository, pull, action));

/** The test fails on any error in the page, such as a breach of its policy. */
async function open(t, url) {
  const page = await browser.newPage({ viewport: { width: 1200, height: 900 } });
  const problems = [];
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  t.after(() => page.close().then(() => assert.deepEqual(problems, [])));
  await page.goto(url);
  return page;
}

test("a perf pull request is blocked, with a page and a comment, and its families are archived while it is public", async (t) => {
  const repository = github.create(BASE);
  const pull = await github.open(repository, SLOW_AND_WRONG, { title: "perf(names): strip by hand", quietly: true });
  repository.commit("main", { "names.py": "raise SystemExit" });
  await tell(repository, pull, "opened");
  const page = await open(t, (await started(repository, 1)).details_url);
  assert.equal(await page.textContent("h1"), "Running");

  const check = await concluded(repository, 1);
  assert.deepEqual([check.conclusion, check.output.title], ["failure", "BLOCK"], check.output.summary);
  assert.equal(github.latestCheck(repository, pull.sha).conclusion, "skipped");
  const blocked = await stack.receipt(runOf(check));
  const comment = await until("the comment", () => repository.comments[0]);
  assert.ok(comment.body.includes(blocked.findings[0].witness), comment.body);
  await page.locator("h1", { hasText: "BLOCK" }).waitFor();
  assert.match(await (await fetch(`${stack.url}/repos/${repository.name}`)).text(), /Audits(?=[^]*BLOCK)[^]*strip by hand/);
  assert.match(await (await fetch(stack.url)).text(), /Audit of[^]*BLOCK/);

  assert.deepEqual(await page.locator(".finding .id").allTextContents(), blocked.findings.map(({ witness }) => witness));
  assert.equal(await page.locator(".finding .paste").first().textContent(), blocked.findings[0].test.trimEnd());
  const names = (await page.locator(".finding .paste").allTextContents()).map((text) => text.match(/^def (test_\w+)/m)[1]);
  assert.equal(new Set(names).size, names.length, String(names));
  assert.equal(await page.locator("figure svg").count(), blocked.families.length);
  assert.match(await page.innerText("#about"), new RegExp(`${blocked.bench.image}[^]*${blocked.bench.architecture}[^]*twinrun replay`));
  await screenshot(page, "audit-desktop-light");
  await page.setViewportSize(PHONE);
  await page.emulateMedia({ colorScheme: "dark" });
  for (const text of ["A test to paste", "The numbers"]) await page.getByText(text).first().click();
  const { overflows, contrast } = await page.evaluate(measure);
  assert.deepEqual(await page.evaluate(brokenWords), []);
  assert.ok(!overflows && contrast >= 4.5, `overflows ${overflows}, contrast ${contrast}`);
  await screenshot(page, "audit-phone-dark");

  async function push(files) {
    const nth = audits(repository).length + 1;
    repository.commit(pull.head, files);
    await tell(repository, pull, "synchronize");
    return concluded(repository, nth);
  }
  await t.test("its fix passes, and is measured on the family that was worst", slow, async () => {
    const fixed = await push(HARMLESS);
    assert.equal(fixed.conclusion, "success", fixed.output.summary);
    assert.ok((await stack.receipt(runOf(fixed))).families.some(({ name }) => name === blocked.families[0].name));
  });
  assert.equal((await push(BASE)).conclusion, "skipped");
  await until("the edit", () => comment.body.includes("**Nothing to audit**"), 20);
  assert.equal(repository.comments.length, 1);

  const folder = project({ "a.json": JSON.stringify(blocked), "b.json": JSON.stringify({ ...blocked, verdict: "REVIEW", seed: 1, findings: blocked.findings.slice(1) }) });
  const [a, b, html] = ["a.json", "b.json", "page.html"].map((name) => join(folder, name));
  const same = await twinrun(["compare", folder, folder, "--json"]);
  assert.deepEqual([same.code, JSON.parse(same.stdout).totals.identical_counts], [0, 2]);
  assert.equal((await twinrun(["compare", a, b, "--html", html])).code, 1);
  await page.goto(pathToFileURL(html).href);
  assert.deepEqual([await page.textContent("h1"), (await page.evaluate(measure)).overflows], ["Verdicts differ", false]);
  await screenshot(page, "compare-phone-dark");

  const isArchived = () => stack.stores(`families/${repository.id}/`);
  assert.ok(isArchived());
  repository.visibility = "private";
  await github.deliver("repository", repository, { action: "privatized" });
  await until("the archive's end", () => !isArchived(), 20);
  assert.equal((await fetch(check.details_url)).status, 404);
});

test("a label or a new title asks later, and each check is run again alone", async () => {
  const repository = github.create(BASE);
  const pull = await github.open(repository, { "README.md": "" }, { title: "Perform a clean-up" });
  await github.concluded(repository, pull.sha);
  assert.equal(repository.checks.length, 1);
  await tell(repository, Object.assign(pull, { labels: ["Performance"] }), "labeled");
  const { conclusion, output } = await concluded(repository, 1);
  assert.deepEqual([conclusion, output.title, /edits no Python file/.test(output.summary)], ["skipped", "Nothing to audit", true]);
  await github.deliver("check_run", repository, { action: "rerequested", check_run: { name: AUDIT, head_sha: pull.sha, pull_requests: [] } });
  await concluded(repository, 2);
  assert.equal(repository.checks.length, 3);

  const other = await github.open(repository, { "NEWS.md": "" });
  await github.send(github.prepare("pull_request", repository, { action: "edited", number: Object.assign(other, { title: "[PERF] x" }).number }));
  assert.equal((await concluded(repository, 3)).head_sha, other.sha);
  assert.deepEqual(repository.comments, []);
});

test("only a writer's command starts an audit, which holds until the pull request closes", async () => {
  const repository = github.create(BASE);
  repository.writers.push("ada");
  const pull = await github.open(repository, HARMLESS);
  await github.send(github.comment(repository, pull, "stranger", "/twinrun audit"));
  await until("the question", () => github.calls.some(({ username }) => username === "stranger"), 20);
  await github.send(github.comment(repository, pull, "ada", "/twinrun audit @everyone"));
  const mistake = await concluded(repository, 1);
  assert.deepEqual([mistake.conclusion, /must be written as/.test(mistake.output.summary)], ["action_required", true]);
  assert.ok(!(await (await stack.call("/")).text()).includes(`${repository.name}#`), "a run has started");

  const command = github.comment(repository, pull, "ada", "/twinrun audit names:tidy\r\nThanks!");
  for (const guid of [command.guid, command.guid, "sent-again"]) await github.send({ ...command, guid });
  const first = await started(repository, 2);
  assert.deepEqual((await stack.receipt(runOf(first))).audited.targets, ["names:tidy"]);
  const pushed = repository.commit(pull.head, SLOW_AND_WRONG);
  await tell(repository, pull, "synchronize");
  const second = await started(repository, 3);
  await tell(repository, Object.assign(pull, { state: "closed" }), "closed");
  await concluded(repository, 3);
  assert.deepEqual([first.conclusion, second.conclusion, second.head_sha, audits(repository).length], ["cancelled", "cancelled", pushed, 3]);
  for (const check of [first, second]) assert.equal((await stack.ended(runOf(check))).status, "closed");
  assert.ok(!stack.stores(`'command/${repository.id}/`));
  await stack.assertSettled();
});
