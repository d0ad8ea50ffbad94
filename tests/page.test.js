// The run page in a real browser. Screenshots go to .cache/screenshots.
import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { measure, screenshot, startBrowser } from "./support/browser.js";
import { GROUPS } from "./support/groups.js";
import { SAMPLES } from "./support/processes.js";
import { MS, hangingFiles, npmFiles } from "./support/projects.js";
import { API_TOKEN, startStack } from "./support/stack.js";

const PHONE = { width: 360, height: 740 };
const DESKTOP = { width: 1200, height: 900 };

let browser, stack;
before(async () => {
  browser = await startBrowser();
  stack = await startStack();
});
after(async () => {
  await browser.close();
  await stack.stop();
});

/** The test fails on any error in the page, and on any request to another origin. */
async function open(t, id, options = { viewport: DESKTOP }) {
  const page = await browser.newPage({ ...options, extraHTTPHeaders: { Authorization: `Bearer ${API_TOKEN}` } });
  const problems = [];
  page.setDefaultTimeout(180_000);
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("request", (request) => request.url().startsWith(stack.url) || problems.push(request.url()));
  t.after(() => page.close().then(() => assert.deepEqual(problems, [])));
  await page.goto(`${stack.url}/runs/${id}`);
  return page;
}

test("it follows a run without reloading, then shows the evidence first, on any screen", async (t) => {
  const [{ path, upgrade }] = SAMPLES;
  // The run stays at its first command until the page is open.
  const opened = Promise.withResolvers();
  stack.proxy.fault = ({ url }) => url.includes("/events") && { hold: opened.promise };
  t.after(() => stack.proxy.reset());
  const id = await stack.start(path, `upgrade=${upgrade}&name=signup-form`);
  const page = await open(t, id);
  assert.equal(await page.textContent("h1"), "Running");
  await page.evaluate(() => (window.sameDocument = true));
  opened.resolve();
  await page.locator(".step summary", { hasText: "checkout" }).click();
  await page.locator(".step", { hasText: "typecheck" }).first().waitFor();
  await screenshot(page, "running");
  await page.locator("h1", { hasText: "Regression" }).waitFor();
  assert.ok(await page.evaluate(() => window.sameDocument));
  assert.equal(await page.locator(".step[open] .name").textContent(), "checkout");
  assert.equal(await page.title(), "Regression · signup-form · Twinrun");

  const receipt = await stack.receipt(id);
  assert.deepEqual(await page.locator("h1, h2").allInnerTexts(), ["Regression", "Broken tests 2", "Files with new errors 1", "Before and after", "Holding it back", "Steps", "Refused requests", "About this run"]);
  assert.equal(await page.innerText(".reason"), receipt.reason.replaceAll("`", ""));
  assert.match(await page.locator(".details").first().innerText(), /a missing email is asked for\s+TypeError: Cannot read/);
  assert.match(await page.locator("#comparison tr").last().innerText(), /test\s+tests in doubt ran 3 more times\s+passes\s+4 passed[^]*fails\s+2 passed\s+2 failed/);
  assert.equal(await page.locator(".step").count(), receipt.steps.length);
  assert.match(await page.innerText("#about"), new RegExp(`local[^]*${receipt.images[0].id}`));
  for (const link of await page.locator("#about a").all()) {
    const response = await stack.call(await link.getAttribute("href"));
    assert.ok(response.ok, await response.text());
  }

  for (const [size, viewport] of Object.entries({ phone: PHONE, desktop: DESKTOP })) {
    for (const colorScheme of ["light", "dark"]) {
      const view = await open(t, id, { viewport, colorScheme });
      await view.locator(".step summary", { hasText: "exit 1" }).first().click();
      const { overflows, page, contrast } = await view.evaluate(measure);
      assert.deepEqual([overflows, page < 0.5], [false, colorScheme === "dark"]);
      assert.ok(contrast >= 4.5, `contrast ${contrast}`);
      await screenshot(view, `regression-${size}-${colorScheme}`);
    }
  }
});

test("a group's page has the culprit, the rest's command and the rules, and fits a phone", async (t) => {
  const { files, culprit, used, unused } = GROUPS.npm;
  const [broken, idle] = await Promise.all([`upgrade=${culprit}&upgrade=${used}`, `upgrade=${unused}`].map((query) => stack.start(files, query)));
  await Promise.all([broken, idle].map((id) => stack.ended(id)));
  const page = await open(t, broken, { viewport: PHONE });
  assert.match(await page.innerText("main"), /uuid breaks it by itself[^]*npm install .*ms@2\.1\.3[^]*allowedVersions/);
  assert.equal((await page.evaluate(measure)).overflows, false);
  await screenshot(page, "culprits");
  const other = await open(t, idle);
  assert.match(await other.innerText("main"), /never use it[^]*scripts\/report\.js[^]*does not show/);
  await screenshot(other, "not-exercised");
});

test("a running step's log shows as it is written, and closing the run ends the page", async (t) => {
  const id = await stack.start(hangingFiles("x"), `upgrade=${MS}`);
  const page = await open(t, id);
  await page.locator(".step pre", { hasText: /\sstarted\s*$/ }).first().waitFor({ state: "attached" });
  await stack.call(`/api/runs/${id}`, { method: "DELETE" });
  await page.locator("h1", { hasText: "Closed" }).waitFor();
});

test("a repository's text stays text", async (t) => {
  const markup = `</code></pre></title><img src=x onerror=alert(1)><script>alert(1)</script>${"w".repeat(200)}`;
  const body = `const text = ${JSON.stringify(markup)}; test("a", () => {}); test(text, () => { console.log(text); assert.fail(text); });`;
  const id = await stack.start(npmFiles(body), `upgrade=${MS}&name=${encodeURIComponent(markup)}`);
  assert.equal((await stack.ended(id)).evidence, "pre_existing_failure");
  const page = await open(t, id, { viewport: PHONE });
  assert.equal(await page.locator("img, body script").count(), 0);
  assert.equal(await page.innerText(".details .id"), `a.test.js::${markup}`);
  assert.equal((await page.evaluate(measure)).overflows, false);
  assert.match((await stack.call(`/runs/${id}`)).headers.get("content-security-policy"), /^default-src 'none'/);
  await screenshot(page, "markup");
});
