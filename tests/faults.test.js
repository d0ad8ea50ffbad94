// Runs in the Worker while the sandbox service, the connection to it or workerd itself fails.
import assert from "node:assert/strict";
import { after, afterEach, before, beforeEach, describe, test } from "node:test";
import { constants, createGzip } from "node:zlib";
import { step, until } from "./support/processes.js";
import { MS, manifest, npmFiles } from "./support/projects.js";
import { startStack, tarball } from "./support/stack.js";

const TEXT = "naïve ✓ 日本";
/** Prints its text a byte at a time, over a few seconds. */
const SLOW = npmFiles(`test("breaks", () => assert.ok(!isNew));`, {
  "package.json": manifest("node slow.js && node --test"),
  "slow.js": `[...Buffer.from("${TEXT}\\n")].forEach((byte, index) => setTimeout(() => process.stdout.write(Buffer.of(byte)), index * 150));`,
});
const CLEAN = npmFiles(`test("a", () => {});`);
const isSpawn = ({ url }) => url === "/v1/instances";
const isEvents = ({ url }) => url.includes("/events");
const htmlError = (status) => (response) => response.writeHead(status, { "Content-Type": "text/html" }).end("<html>Gateway</html>");

function assertUndisturbed(receipt) {
  assert.deepEqual([receipt.evidence, receipt.tests.broken], ["regression", ["a.test.js::breaks"]], receipt.error?.message);
  for (const { log } of receipt.steps.filter(({ name }) => name === "test")) assert.equal(log.split(`\n${TEXT}\n`).length, 2, log);
}

function withStack(options) {
  const context = {};
  before(async () => Object.assign(context, await startStack(options)));
  after(() => context.stop());
  beforeEach(() => context.proxy.reset());
  afterEach(() => context.assertSettled());
  return context;
}

describe("with alarms that yield every second", () => {
  const stack = withStack({ settings: { TWINRUN_PASS_SECONDS: "1" } });

  test("a run resumes by event id, with at most five requests open", async () => {
    assertUndisturbed(await stack.ended(await stack.start(SLOW, `upgrade=${MS}`)));
    assert.ok(stack.proxy.exchanges.filter(({ url }) => /events\?follow=1&since=\d/.test(url)).length >= 6);
    assert.ok(stack.proxy.mostOpen <= 5, String(stack.proxy.mostOpen));
  });
});

describe("with the usual alarms", () => {
  const stack = withStack();
  const run = async (files) => stack.ended(await stack.start(files, `upgrade=${MS}`));

  test("workerd is killed during an install and during a check", async () => {
    // A run killed in the instant of sending a command fails, by design. So the Worker is kept from seeing these end.
    const endless = (reply, response) => {
      response.writeHead(reply.statusCode, reply.headers);
      let isOver = false;
      reply.on("data", (chunk) => (isOver ||= chunk.includes("event: exit")) || response.write(chunk));
    };
    const keepRunning = (command) => {
      const isOneOfThem = ({ url }) => stack.proxy.exchanges.some((sent) => isSpawn(sent) && command.test(sent.requestBody) && url.includes(JSON.parse(sent.responseBody || "{}").uuid));
      stack.proxy.fault = (exchange) => isEvents(exchange) && isOneOfThem(exchange) && { relay: endless };
    };
    const started = (...names) =>
      until(names.join(" and "), () => stack.receipt(id).then((receipt) => names.every((name) => ["running", "finished"].includes(step(receipt, name)?.state))));

    keepRunning(/npm ci|--ignore-scripts ms@/);
    const id = await stack.start(SLOW, `upgrade=${MS}`);
    await started("before/install/1", "after/upgrade/1");
    keepRunning(/step check/);
    await stack.crashAndRestart();
    await started("before/test/1", "after/test/1");
    stack.proxy.fault = undefined;
    await stack.crashAndRestart();
    assertUndisturbed(await stack.ended(id));
  });

  test("a spawn that started but was answered with a gateway's error is adopted, not sent again", async () => {
    stack.proxy.fault = (exchange) => isSpawn(exchange) && { relay: (reply, response) => reply.once("end", () => htmlError(504)(response)) };
    assert.equal((await run(CLEAN)).evidence, "verified");
  });

  test("a spawn that may have started and cannot be found fails the run", async () => {
    let sent = 0;
    stack.proxy.fault = (exchange) => isSpawn(exchange) && ++sent && { answer: htmlError(504) };
    const { status, evidence, error } = await run(CLEAN);
    assert.deepEqual([status, evidence, error.kind, sent], ["failed", null, "infrastructure", 1]);
    assert.match(error.message, /cannot tell whether the `checkout` step started/);
  });

  test("429, 425 and passing 5xx errors are waited out", async () => {
    const seen = new Set();
    let spawns = 0;
    stack.proxy.fault = (exchange) => {
      const busy = (response) => response.writeHead(spawns % 4 === 1 ? 429 : 425, { "Retry-After": "0" }).end();
      if (isSpawn(exchange)) return ++spawns % 2 === 1 && { answer: busy };
      return exchange.method === "GET" && !seen.has(exchange.url) && seen.add(exchange.url) && { answer: htmlError(502) };
    };
    assert.equal((await run(CLEAN)).evidence, "verified");
  });

  test("event streams are gzipped and cut again and again", async () => {
    const relay = (reply, response) => {
      const gzip = createGzip({ flush: constants.Z_SYNC_FLUSH });
      reply.pipe(gzip).pipe(response.writeHead(200, { "Content-Type": "text/event-stream", "Content-Encoding": "gzip" }));
      setTimeout(() => response.destroy(), 400);
    };
    stack.proxy.fault = (exchange) => isEvents(exchange) && { relay };
    assertUndisturbed(await run(SLOW));
  });

  test("a stream that goes quiet is checked against the operation's state", async () => {
    let streams = 0;
    const stall = (response) => response.writeHead(200, { "Content-Type": "text/event-stream" }).write(": keepalive\n\n");
    stack.proxy.fault = (exchange) => isEvents(exchange) && ++streams === 3 && { answer: stall };
    assert.equal((await run(CLEAN)).evidence, "verified");
    assert.equal(stack.proxy.exchanges.filter(({ url }) => url.includes("follow=0")).length, 1);
    await until("every request's end", () => stack.proxy.open === 0, 10);
  });

  test("a key without permissions is told so before any code leaves", async () => {
    const account = { permissions: { spawn: false }, limits: { instance_max_concurrency: 50 } };
    stack.proxy.fault = ({ url }) => url === "/v1/whoami" && { answer: (response) => response.end(JSON.stringify(account)) };
    const response = await stack.call(`/api/runs?upgrade=${MS}`, { method: "POST", body: tarball(CLEAN) });
    assert.equal(response.status, 503);
    assert.match((await response.json()).error, /does not grant `spawn`/);
    assert.deepEqual(stack.proxy.exchanges, []);
  });
});
