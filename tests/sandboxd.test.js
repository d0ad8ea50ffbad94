// The local server is faithful to Token Factory's API, and cleans up after itself.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, VENV } from "../scripts/lib/paths.js";
import { processesWith, run, scratch, slow, stored, twinrun, until } from "./support/processes.js";
import { DEBIAN, startRegistry } from "./support/registry.js";
import { violations } from "./support/spec.js";
import { SANDBOX_TOKEN, startSandboxes } from "./support/stack.js";

test("the vendor's client drives it, and every exchange keeps to the vendor's spec", async (t) => {
  const registry = await startRegistry();
  t.after(registry.stop);
  const env = { TWINRUN_HOME: scratch(), TWINRUN_REGISTRY_MIRROR: registry.url };
  const { proxy, stop } = await startSandboxes({ env, flags: ["--max-spawns", "3"] });
  t.after(stop);
  const settings = { SANDBOX_URL: proxy.url, SANDBOX_TOKEN, SANDBOX_BASE: DEBIAN };
  const pytest = await run(join(VENV, "bin/pytest"), ["-q", "-p", "no:cacheprovider", join(ROOT, "tests/vendor_client.py")], settings);
  assert.equal(pytest.code, 0, pytest.stdout + pytest.stderr);
  assert.deepEqual(violations(proxy.exchanges), []);

  // The validator is no rubber stamp.
  const spawn = proxy.exchanges.find(({ url, status }) => url === "/v1/instances" && status === 201);
  const events = proxy.exchanges.find(({ responseBody }) => responseBody.includes("event: exit"));
  for (const forged of [
    { ...spawn, requestBody: JSON.stringify({ ...JSON.parse(spawn.requestBody), network: false }) },
    { ...spawn, responseBody: JSON.stringify({ uuid: 1 }) },
    { ...spawn, status: 200 },
    { ...events, responseBody: events.responseBody.replace('"code"', '"exit_code"') },
  ]) {
    assert.notDeepEqual(violations([forged]), []);
  }
});

for (const signal of ["SIGTERM", "SIGKILL"]) {
  test(`after ${signal} no process, mount or unfinished layer is left, and uploads and images are there again`, slow, async (t) => {
    const home = scratch();
    const marker = `sandboxd-test-${process.pid}-${signal}`;
    const { ask, execute, restartSandboxd, sandboxd, stop } = await startSandboxes({ env: { TWINRUN_HOME: home } });
    t.after(stop);
    const upload = await (await ask("files", Buffer.from("uploaded"))).json();
    const image = (await execute("printf written >/tmp/kept")).result_image_uuid;
    const command = `touch /tmp/written; setsid sh -c 'sleep 600; :' ${marker}-daemon & sleep 600`;
    assert.equal((await ask("instances", { image: "tag:host", shell: true, command })).status, 201);
    await until("the daemon", () => processesWith(`\0${marker}-daemon`).length > 0);
    assert.ok(!readFileSync("/proc/self/mountinfo", "utf8").includes(home));

    await restartSandboxd(signal);
    await until("the sandbox's end", () => processesWith(marker).length === 0, 20);
    const later = await execute("cat /tmp/kept /tmp/placed", { image, disposable: true, files: { "/tmp/placed": { uuid: upload.uuid } } });
    assert.equal(later.metadata.result.stdout.value, "writtenuploaded");
    await sandboxd.stop();
    assert.deepEqual(stored(home, "sessions"), []);
    assert.equal(stored(home, "images").length, 2, "the host's base image, and the one that was made");
  });
}

test("a short token is refused", async () => {
  const { code, stderr } = await twinrun(["sandboxd"], { TWINRUN_LOCAL_TOKEN: "short" });
  assert.deepEqual([code, stderr], [2, "error: TWINRUN_LOCAL_TOKEN must have at least 16 characters\n"]);
});
