// What is too much is refused with its cause, and harms nothing else. Each load here ends by itself if nothing stops it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, before, describe, test } from "node:test";
import { gzipSync } from "node:zlib";
import { processesWith, project, scratch, twinrun, until } from "./support/processes.js";
import { MS, manifest, npmFiles, reportingFiles } from "./support/projects.js";
import { startSandboxes, tarball, withStack } from "./support/stack.js";

const CLEAN = npmFiles(`test("a", () => {});`);

describe("in a local sandbox", () => {
  let sandboxes;
  before(async () => {
    sandboxes = await startSandboxes({ flags: ["--max-processes", "60", "--max-memory-mb", "100", "--max-disk-mb", "20", "--max-files", "500"] });
  });
  after(() => sandboxes.stop());
  const marker = `limits-test-${process.pid}`;

  for (const [what, load, words] of [
    ["forks", "for n in $(seq 300); do sleep 60 & done", /process limit, 60/],
    ["allocates", "node -e 'const held = Buffer.alloc(300e6, 1); setTimeout(() => held, 60e3)'", /memory limit, 100 MB/],
    ["fills /dev/shm", "head -c 200M /dev/zero >/dev/shm/x", /memory limit, 100 MB/],
    ["fills the disk", "head -c 100M /dev/zero >/tmp/x", /disk limit, 20 MB/],
    ["fills a file that has no name", "exec 3>/tmp/x; rm /tmp/x; head -c 100M /dev/zero >&3", /disk limit, 20 MB/],
    ["makes many files", "cd /tmp; seq 2000 | xargs touch", /file limit, 500/],
  ]) {
    test(`a command that ${what} is stopped, and its neighbour is not`, async () => {
      const neighbour = sandboxes.execute("sleep 1; head -c 5M /dev/zero >/tmp/x && echo done");
      const { status, error, result_image_uuid } = await sandboxes.execute(`${load}; sleep 60; : ${marker}`);
      assert.deepEqual([status, result_image_uuid], ["FAILED", null]);
      assert.match(error, words);
      assert.deepEqual(processesWith(marker), []);
      assert.equal((await neighbour).metadata.result.stdout.value, "done\n");
    });
  }

  test("a flood of output is cut, and the command goes on to its end", async () => {
    const { uuid, metadata } = await sandboxes.execute("yes | head -c 50M; exit 7", { truncate_output_at: 100_000 });
    assert.deepEqual([metadata.result.state.exit_code, metadata.result.stdout.truncated], [7, true]);
    assert.ok((await (await sandboxes.ask(`operations/${uuid}/events`)).text()).length < 200_000);
  });

  test("a check that goes over a limit gives no evidence", async () => {
    const folder = project({ "package.json": manifest("for n in $(seq 600); do sleep 60 & done; wait") });
    const { code, stdout } = await twinrun(["verify", folder, "--upgrade", MS, "--json"], { TWINRUN_MAX_PROCESSES: "200" });
    const { evidence, error } = JSON.parse(stdout);
    assert.deepEqual([code, evidence], [4, null]);
    assert.match(error.message, /process limit, 200 with threads; TWINRUN_MAX_PROCESSES/);
  });
});

test("past its cap, the store drops the least recently used images and keeps those in use", async (t) => {
  const home = scratch();
  const { ask, execute, stop } = await startSandboxes({ env: { TWINRUN_HOME: home }, flags: ["--max-store-mb", "35"] });
  t.after(stop);
  const write = async () => (await execute("head -c 10M /dev/zero >/tmp/x")).result_image_uuid;
  const has = (image) => execFileSync("find", [home, "-maxdepth", "4", "-path", `*/images/${image}`]).length > 0;
  const age = (image, when) => execFileSync("find", [home, "-regex", ".*/images/[^/]*/\\(layer\\|work\\)", "-prune", "-o", "-path", `*${image}*`, "-type", "f", "-exec", "touch", "-d", when, "{}", "+"]);
  const [oldest, older, recent] = [await write(), await write(), await write()];
  age(oldest, "2 hours ago");
  age(older, "1 hour ago");
  const newest = await write();
  await until("the eviction", () => !has(oldest), 30);
  assert.deepEqual([older, recent, newest].map(has), [true, true, true]);
  assert.equal((await ask(`inspect/${oldest}/`)).status, 404);
});

describe("in the Worker", () => {
  const stack = withStack();

  async function assertTooLarge(body, words) {
    const response = await stack.call(`/api/runs?upgrade=${MS}`, { method: "POST", body });
    assert.match((await response.json()).error, words);
    assert.deepEqual([response.status, stack.proxy.spawns()], [413, []]);
  }

  test("an archive that unpacks to too much, or to too many entries", async () => {
    await assertTooLarge(Buffer.concat([tarball(CLEAN), ...Array(210).fill(gzipSync(Buffer.alloc(10_000_000)))]), /unpacks to more than 2 GB/);
    const folder = execFileSync("tar", ["-c", "-C", scratch(), "."]).subarray(0, 512);
    await assertTooLarge(Buffer.concat(Array(201).fill(gzipSync(Buffer.concat(Array(1000).fill(folder))))), /more than 200000 files/);
  });

  test("a config or a manifest that nests without end", async () => {
    const nested = (open, close) => open.repeat(4000) + close.repeat(4000);
    await assertTooLarge(tarball({ ...CLEAN, ".github/twinrun.yml": `checks: ${nested("[", "]")}` }), /twinrun.yml` nests more than 64 levels/);
    await assertTooLarge(tarball({ "package.json": `{"a":${nested("[", "]")}}` }), /package.json` nests more than 127 levels/);
    await assertTooLarge(tarball({ "Cargo.toml": `a = ${nested("[", "]")}` }), /Cargo.toml` nests more than 64 levels/);
    await assertTooLarge(tarball({ "pom.xml": nested("<a>", "</a>") }), /pom.xml` nests more than 64 levels/);
  });

  test("too many tests, or too large a report, is never `verified`", async () => {
    for (const [files, words] of [
      [reportingFiles({ tests: 100_001 }), /more than 100000 tests/],
      [reportingFiles({ tests: 30_000, nameBytes: 900 }), /reports larger than 24 MB/],
    ]) {
      const { evidence, reason } = await stack.ended(await stack.start(files, `upgrade=${MS}`));
      assert.equal(evidence, "unverified");
      assert.match(reason, words);
    }
  });
});
