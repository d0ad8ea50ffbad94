// Setting up the App in a browser, who may see a private run, and when it goes.
import assert from "node:assert/strict";
import { after, afterEach, before, test } from "node:test";
import { screenshot, startBrowser } from "./support/browser.js";
import { startGitHub } from "./support/github.js";
import { twinrun, until } from "./support/processes.js";
import { BREAKING, MS, PASSING, UPGRADE, hangingFiles, manifest } from "./support/projects.js";
import { API_TOKEN, startStack } from "./support/stack.js";

const FILES = { "package.json": manifest(), "a.test.js": PASSING };
const TITLE = `<img src=x onerror=alert(1)> Bump ms`;

let github, stack, browser, operator, repository, run;
before(async () => {
  github = await startGitHub();
  [stack, browser] = await Promise.all([startStack({ settings: github.site }), startBrowser()]);
  github.worker = stack.url;
  operator = await visitor();
});
afterEach(() => assert.deepEqual(github.faults.splice(0), []));
after(async () => {
  await Promise.all([stack.stop(), browser.close()]);
  github.stop();
});

async function visitor() {
  const context = await browser.newContext({ baseURL: stack.url, viewport: { width: 390, height: 800 } });
  context.setDefaultTimeout(180_000);
  return context.newPage();
}

const routesOf = (id) => [`/runs/${id}`, `/runs/${id}/receipt.json`, `/api/runs/${id}`, `/api/runs/${id}/events`];

/** The status of each of a run's routes, where a 404 must be just that of a run that never was. */
async function statuses(page, id) {
  const answer = async (path) => {
    const response = await page.request.get(path);
    return [response.status(), (await response.text()).replace(/[0-9a-f]{32}/g, "")];
  };
  const [real, unreal] = await Promise.all([id, "0".repeat(32)].map((one) => Promise.all(routesOf(one).map(answer))));
  real.forEach((reply, index) => reply[0] === 404 && assert.deepEqual(reply, unreal[index]));
  return [...new Set(real.map(([status]) => status))];
}

async function signedIn(user) {
  const page = await visitor();
  github.signedIn = user;
  await page.goto(`/runs/${run}`);
  await page.getByRole("link", { name: "sign in", exact: true }).click();
  await page.getByText("Sign in with GitHub").click();
  await page.waitForURL(`**/runs/${run}`);
  return page;
}

test("only the operator can create the App, in the browser that began it", async () => {
  assert.equal((await operator.goto("/setup")).status(), 401);
  await operator.getByLabel("API token").fill(API_TOKEN);
  await operator.getByRole("button").click();
  await operator.getByLabel("Organization").fill("owner");
  await operator.getByText("Choose").click();
  assert.equal((await operator.request.get("/setup/callback?code=made&state=wrong")).status(), 400);
  await screenshot(operator, "setup");
  await operator.getByText("Create it in owner").click();
  await operator.getByText("The App is set up").waitFor();
  const { owner, hook_attributes, default_permissions } = github.manifest;
  assert.deepEqual([owner, hook_attributes.url, default_permissions.contents], ["/organizations/owner/settings/apps/new", `${stack.url}/webhooks/github`, "read"]);

  const { code, stdout } = await twinrun(["doctor", "--server", stack.url], { TWINRUN_TOKEN: API_TOKEN });
  assert.equal(code, 0, stdout);
  assert.match(stdout, /^ok +dry runs .*GITHUB_TOKEN.*\nok +github .*twinrun-tests.*\nok +sample +`verified` on local.*\nok +loopback .*\nok +\/etc\/hosts .*\nok +\/dev\/fd .*\nok +user /m);
});

test("a private run opens for the operator and the repository's readers, and for nobody else", async () => {
  repository = github.create({ ...FILES, "b.test.js": BREAKING }, { visibility: "private" });
  repository.readers.push("reader");
  const heads = [await github.open(repository, { ...UPGRADE, "b.test.js": null }), await github.open(repository, UPGRADE, { title: TITLE }), await github.open(repository, { "a.js": "" })];
  for (const { sha } of heads) await github.concluded(repository, sha);
  run = github.latestCheck(repository, heads[1].sha).details_url.split("/").pop();

  const pages = [operator, await signedIn("reader"), await signedIn("stranger"), await visitor()];
  for (const [index, page] of pages.entries()) {
    const status = index < 2 ? 200 : 404;
    assert.deepEqual([await statuses(page, run), (await page.goto(`/repos/${repository.name}`)).status()], [[status], status]);
    await page.goto("/");
    assert.equal((await page.innerText("main")).includes(repository.name), index < 2);
  }
  const [, reader] = pages;
  assert.equal((await reader.request.get("/auth/callback?code=reader&state=wrong")).status(), 400);
  const forger = await visitor();
  const { location } = (await forger.request.get("/auth/github", { maxRedirects: 0 })).headers();
  const forged = await forger.request.get(`/auth/callback?code=reader&state=${new URL(location).searchParams.get("state")}`, { maxRedirects: 0 });
  assert.deepEqual([forged.status() >= 400, await statuses(forger, run)], [true, [404]]);
  assert.equal((await reader.request.post("/dry-runs", { headers: { Origin: stack.url } })).status(), 401);
  await reader.getByText("Sign out").click();
  await reader.getByText("Sign in").first().waitFor();
  assert.deepEqual(await statuses(reader, run), [404]);
});

test("the repository's page shows a pull request's title as text", async () => {
  await operator.goto("/");
  await screenshot(operator, "home");
  await operator.locator("#repositories a").click();
  await operator.getByText("2 open upgrades").waitFor();
  assert.deepEqual(await operator.locator("h2").allInnerTexts(), ["Needs a look 1", "Do not merge 1"]);
  assert.deepEqual([await operator.locator("#hold strong").innerText(), await operator.locator("img").count()], [TITLE, 0]);
  await screenshot(operator, "repository");
});

test("the form starts a dry run, whose page closes when its repository turns private", async () => {
  const open = github.create(FILES);
  assert.equal((await operator.request.post("/dry-runs", { headers: { Origin: "https://other.example" } })).status(), 403);
  await operator.goto("/");
  await operator.getByLabel("Repository").fill(open.name);
  await operator.getByLabel("Upgrades").fill(MS);
  await operator.getByRole("button", { name: "Verify" }).click();
  await operator.getByRole("heading", { name: "Verified" }).waitFor();
  const [id, anyone] = [operator.url().split("/").pop(), await visitor()];
  assert.deepEqual([await statuses(anyone, id), open.checks], [[200], []]);
  open.visibility = "private";
  await github.deliver("repository", open, { action: "privatized" });
  assert.deepEqual(await statuses(anyone, id), [404]);
});

test("an open event stream ends when its viewer signs out, or may no longer read the repository", async () => {
  const hanging = github.create(hangingFiles("streamed"), { visibility: "private" });
  hanging.readers.push("reader", "leaver", "stayer");
  const { sha } = await github.open(hanging, { "package.json": { ...hangingFiles("streamed")["package.json"], dependencies: { ms: "2.1.3" } } });
  const id = await until("a run", () => github.latestCheck(hanging, sha)?.details_url?.match(/runs\/(\w+)/)?.[1]);
  const streams = {};
  for (const user of hanging.readers) {
    const page = await signedIn(user);
    const Cookie = (await page.context().cookies()).map(({ name, value }) => `${name}=${value}`).join("; ");
    const response = await stack.call(`/api/runs/${id}/events`, { token: "", headers: { Cookie } });
    assert.equal(response.status, 200);
    streams[user] = { page, text: response.text().then((text) => (streams[user].received = text)) };
  }
  await streams.reader.page.request.post("/auth/out", { headers: { Origin: stack.url } });
  hanging.readers = ["reader", "stayer"];
  await until("both streams' end", () => streams.reader.received && streams.leaver.received, 60);
  assert.deepEqual([streams.stayer.received, (await stack.receipt(id)).status], [undefined, "running"]);
  await stack.call(`/api/runs/${id}`, { method: "DELETE" });
  assert.match(await streams.stayer.text, /finished_at/);
});

test("a private upload needs the token", async () => {
  const id = await stack.start(FILES, `upgrade=${MS}`);
  await stack.ended(id);
  assert.deepEqual([await statuses(await signedIn("reader"), id), await statuses(operator, id)], [[404], [200]]);
});

test("an uninstall takes the repository's runs with it", async () => {
  const delivery = github.prepare("installation", repository, { action: "deleted" });
  assert.ok(stack.stores(`${repository.name}#2`));
  repository.installation = null;
  await github.send(delivery);
  await until("the run to go", async () => (await stack.call(`/api/runs/${run}`)).status === 404);
  await until("its data to go", () => !stack.stores(`${repository.name}#2`));
  assert.equal((await operator.goto(`/repos/${repository.name}`)).status(), 404);
});

test("a run expires", async (t) => {
  const brief = await startStack({ settings: { TWINRUN_KEEP_DAYS: String(1 / 86_400) } });
  t.after(brief.stop);
  // The run cannot end, and so not expire, until the log of one of its checks has been seen in storage.
  const seen = Promise.withResolvers();
  const checks = () => brief.proxy.spawns().filter(({ command }) => command.includes("step check")).length;
  let held = 0;
  brief.proxy.fault = ({ url }) => url.includes("/events") && checks() === 2 && held++ === 0 && { hold: seen.promise };
  const id = await brief.start(FILES, `upgrade=${MS}`);
  await until("a held check", () => held);
  await until("the other check's log", () => brief.stores("✔ passes"), undefined, 300);
  seen.resolve();
  await until("the run to go", async () => (await brief.call(`/api/runs/${id}`)).status === 404);
  await until("its data to go", () => !brief.stores("passes"), 30);
});
