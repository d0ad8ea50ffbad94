// The built Worker in workerd: its routes, and runs from start to end.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { symlinkSync } from "node:fs";
import { request } from "node:http";
import { join } from "node:path";
import { after, afterEach, before, beforeEach, describe, test } from "node:test";
import { gzipSync } from "node:zlib";
import { processesWith, project, scratch, slow, twinrun, until, verify } from "./support/processes.js";
import { MS, hangingFiles, npmFiles } from "./support/projects.js";
import { listen } from "./support/proxy.js";
import { API_TOKEN, startStack, tarball } from "./support/stack.js";

const CLEAN = npmFiles(`test("a", () => {});`);
const builds = (receipt) => receipt.steps.filter(({ name }) => name.startsWith("build ")).length;

let stack;
before(async () => {
  stack = await startStack({ env: { TWINRUN_HOME: scratch() }, flags: ["--max-spawns", "2"] });
});
after(() => stack.stop());
beforeEach(() => stack.proxy.reset());
afterEach(() => stack.assertSettled());

test("runs that start together share one image build and keep to the limit; a later run builds none", slow, async () => {
  const ids = await Promise.all([1, 2, 3].map(() => stack.start(CLEAN, `upgrade=${MS}`)));
  const receipts = await Promise.all(ids.map((id) => stack.ended(id)));
  assert.deepEqual(receipts.map(({ evidence }) => evidence), ["verified", "verified", "verified"]);
  assert.deepEqual(receipts.map(builds).sort(), [0, 0, 1]);
  assert.equal(new Set(receipts.map(({ images }) => images[0].id)).size, 1);
  assert.deepEqual(stack.proxy.exchanges.filter(({ status }) => status === 429), [], "the server had to enforce its limit");

  const later = await stack.ended(await stack.start(CLEAN, `upgrade=${MS}`));
  assert.deepEqual([builds(later), later.images[0].built, later.images[0].id], [0, false, receipts[0].images[0].id]);
  assert.equal(stack.proxy.exchanges.filter(({ method }) => method === "PATCH").length, 1, "only the toolchain's image is tagged");
});

test("the CLI prints the receipt that the routes serve", slow, async () => {
  const receipt = await verify("verified", project(CLEAN), ["--upgrade", MS, "--server", stack.url], { TWINRUN_TOKEN: API_TOKEN });
  assert.deepEqual(await (await stack.call(`/runs/${receipt.id}/receipt.json`)).json(), receipt);
});

test("events follow a run to its end, and resume by id", async () => {
  const id = await stack.start(CLEAN, `upgrade=${MS}`);
  const read = async (headers) => {
    const stream = await (await stack.call(`/api/runs/${id}/events`, { headers })).text();
    return [...stream.matchAll(/^id: (\d+)\ndata: (.*)$/gm)].map(([, id, data]) => ({ eventId: Number(id), ...JSON.parse(data) }));
  };
  const events = await read();
  assert.ok(events.some(({ type, state }) => type === "step" && state === "running"));
  assert.equal(events.at(-1).result.finished.evidence, "verified");
  assert.deepEqual(await read({ "Last-Event-ID": events.at(-2).eventId }), [events.at(-1)]);
});

test("closing a run cancels its operations", async () => {
  const marker = `worker-test-${process.pid}`;
  const id = await stack.start(hangingFiles(marker), `upgrade=${MS}`);
  await until("both checks", async () => (await stack.receipt(id)).steps.filter(({ log }) => log.includes("\nstarted")).length === 2);
  assert.equal(stack.leases(), 2);
  assert.equal((await stack.call(`/api/runs/${id}`, { method: "DELETE", token: "wrong" })).status, 401);

  const closed = await (await stack.call(`/api/runs/${id}`, { method: "DELETE" })).json();
  assert.deepEqual([closed.status, closed.evidence], ["closed", null]);
  assert.deepEqual(closed.steps.filter(({ state }) => state === "cancelled").map(({ name }) => name), ["test", "test"]);
  assert.equal((await stack.operations("status=CANCELLED")).length, 2);
  assert.deepEqual(processesWith(marker), []);
  assert.deepEqual(await (await stack.call(`/api/runs/${id}`, { method: "DELETE" })).json(), closed);
});

test("Ctrl-C closes the run on the server", slow, async () => {
  const running = twinrun(["verify", project(hangingFiles("x")), "--upgrade", MS, "--server", stack.url, "--json"], { TWINRUN_TOKEN: API_TOKEN });
  await until("a check", () => /after +test +running/.test(running.output.stderr));
  running.child.kill("SIGINT");
  const { code, stdout } = await running;
  assert.deepEqual([code, JSON.parse(stdout).status], [4, "closed"]);
});

describe("bad input", () => {
  const post = (body, query = `upgrade=${MS}`, init = {}) => stack.call(`/api/runs?${query}`, { method: "POST", body, ...init });
  const uploads = () => stack.proxy.exchanges.filter(({ url }) => url === "/v1/files");

  async function assertRefused(answer, status, words) {
    const response = await answer;
    assert.match((await response.json()).error, words);
    assert.equal(response.status, status);
    assert.deepEqual(stack.proxy.spawns(), []);
  }

  test("a wrong or missing token", async () => {
    for (const token of ["wrong", null]) await assertRefused(post(tarball(CLEAN), undefined, { token }), 401, /token/);
    assert.deepEqual(stack.proxy.exchanges, []);
    const { code, stderr } = await twinrun(["verify", project(CLEAN), "--upgrade", MS, "--server", stack.url], { TWINRUN_TOKEN: "wrong" });
    assert.equal(code, 2);
    assert.match(stderr, /401: wrong or missing token/);
  });

  test("a request or a project that makes no sense", async () => {
    await assertRefused(post(tarball(CLEAN), ""), 400, /either `base`/);
    await assertRefused(post(tarball(CLEAN), "upgrade=a@$(id)"), 400, /NAME@VERSION/);
    await assertRefused(post(tarball(CLEAN), "upgarde=a@1"), 400, /no parameter/);
    await assertRefused(post(tarball(CLEAN), "base=main"), 400, /only `base\/` and `head\/`/);
    await assertRefused(post(tarball({ "README.md": "" })), 400, /no manifest/);
    for (const path of [`/api/runs/${"0".repeat(32)}`, "/api/runs/x/events", "/runs/%00/receipt.json", "/nothing"]) {
      await assertRefused(stack.call(path), 404, /no such/);
    }
  });

  test("an unknown version ends the run as bad input", async () => {
    const { status, error } = await stack.ended(await stack.start(CLEAN, "upgrade=ms@99.0.0"));
    assert.deepEqual([status, error.kind], ["failed", "bad_input"]);
  });

  test("an archive that is corrupt, cut short or leaves /work is never stored", async () => {
    const whole = tarball({ ...CLEAN, padding: randomBytes(300_000) });
    const linked = project(CLEAN);
    symlinkSync("../../etc/passwd", join(linked, "link"));
    const climbing = execFileSync("tar", ["-czP", "--transform=s,^,../,", "-C", project(CLEAN), "package.json"]);
    for (const [body, words] of [
      [undefined, /empty/],
      [randomBytes(1_000_000), /corrupt/],
      [gzipSync("no tar archive".repeat(100)), /corrupt/],
      [whole.subarray(0, -4), /breaks off/],
      [Buffer.concat([whole.subarray(0, 100_000), Buffer.from([~whole[100_000]]), whole.subarray(100_001)]), /corrupt/],
      [tarball(linked), /outside the repository/],
      [climbing, /leaves the repository/],
    ]) {
      await assertRefused(post(body), 400, words);
    }
    assert.deepEqual(uploads().filter(({ status }) => status === 201), []);
  });

  test("an archive streams through as it arrives, and is dropped when it breaks off", async () => {
    const upload = request(`${stack.url}/api/runs?upgrade=${MS}`, { method: "POST", headers: { Authorization: `Bearer ${API_TOKEN}` } });
    upload.on("error", () => {}).write(tarball({ ...CLEAN, padding: randomBytes(900_000) }).subarray(0, 800_000));
    await until("the bytes sent so far", () => uploads()[0]?.requestBytes === 800_000);
    upload.destroy();
    await until("the upload's end", () => stack.proxy.open === 0);
    assert.notEqual(uploads()[0].status, 201);
  });

  test("the CLI gives the reason for a refusal that comes while it is still sending", slow, async () => {
    // 17 MB of paths come first in the archive.
    const deep = `a/${`${"d".repeat(250)}/`.repeat(15)}`;
    const empty = Object.fromEntries(Array.from({ length: 4500 }, (_, index) => [deep + index, ""]));
    const folder = project({ ...CLEAN, ...empty, z: randomBytes(20_000_000) });
    const { code, stderr } = await twinrun(["verify", folder, "--upgrade", MS, "--server", stack.url], { TWINRUN_TOKEN: API_TOKEN });
    assert.match(stderr, /413: .*too long paths/);
    assert.equal(code, 2);
  });

  test("an archive is stopped past 200 MB", slow, async () => {
    await assertRefused(post(randomBytes(5_000_000), undefined, { headers: { "Content-Length": 200_000_001 } }), 413, /larger than 200 MB/);

    // Zeros after a tar archive's end are valid, and gzip members may follow each other.
    const megabyte = gzipSync(Buffer.alloc(1_000_000), { level: 0 });
    async function* endless() {
      yield tarball(CLEAN);
      for (let sent = 0; sent < 230; sent++) yield megabyte;
    }
    await assertRefused(post(endless()), 413, /larger than 200 MB/);
    const bytes = uploads().reduce((sum, { requestBytes }) => sum + requestBytes, 0);
    assert.ok(uploads().at(-1).status !== 201 && bytes > 190e6 && bytes <= 200e6, String(bytes));
  });

  test("an archive that is too large for one request arrives whole", slow, async () => {
    const files = npmFiles(`test("a", () => assert.equal(require("node:fs").statSync("padding").size, 110e6));`, { padding: Buffer.alloc(110e6) });
    const response = await post(gzipSync(execFileSync("tar", ["-c", "-C", project(files), "."], { maxBuffer: Infinity }), { level: 0 }));
    assert.equal(response.status, 201);
    assert.equal((await stack.ended((await response.json()).id)).evidence, "verified");
  });

  test("the CLI names Cloudflare's own limit on an upload", async (t) => {
    const edge = await listen((incoming, response) => {
      if (incoming.method === "GET") response.end(JSON.stringify({ backend: "local" }));
      else incoming.resume().once("end", () => response.writeHead(413).end("<html>413 Payload Too Large</html>"));
    });
    t.after(edge.stop);
    const { code, stderr } = await twinrun(["verify", project(CLEAN), "--upgrade", MS, "--server", edge.url], { TWINRUN_TOKEN: API_TOKEN });
    assert.deepEqual([code, /100 MB.*github:OWNER\/REPO/.test(stderr)], [2, true], stderr);
  });
});

test("a run that takes the deployment past its cap in money is stopped, and no other starts", slow, async (t) => {
  const capped = await startStack({ backend: "token-factory", settings: { TWINRUN_IMAGES: "host", TWINRUN_MONTHLY_USD: "0.05" } });
  t.after(capped.stop);
  const query = `upgrade=${MS}&public=true`;
  assert.match((await capped.ended(await capped.start(hangingFiles("capped"), query), 120)).error.message, /cap of \$0\.05.*TWINRUN_MONTHLY_USD/);
  assert.equal((await capped.call(`/api/runs?${query}`, { method: "POST", body: tarball(CLEAN) })).status, 413);
  await capped.assertSettled();
});
