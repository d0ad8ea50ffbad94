// Runs in the Worker while the sandbox service or the connection to it fails.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { constants, createGzip } from "node:zlib";
import { until } from "./support/processes.js";
import { MS, SLOW, assertUndisturbed, npmFiles } from "./support/projects.js";
import { isEvents, isSpawn } from "./support/proxy.js";
import { tarball, withStack } from "./support/stack.js";

const CLEAN = npmFiles(`test("a", () => {});`);
const htmlError = (status) => (response) => response.writeHead(status, { "Content-Type": "text/html" }).end("<html>Gateway</html>");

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

  test("a spawn that started but was answered with a gateway's error is adopted, not sent again", async () => {
    stack.proxy.fault = (exchange) => isSpawn(exchange) && { relay: (reply, response) => reply.once("end", () => htmlError(504)(response)) };
    assert.equal((await run(CLEAN)).evidence, "verified");
  });

  test("a spawn that cannot be found fails the run, and is cancelled when it starts after all", async () => {
    const delayed = [];
    const rewrite = (request) => delayed.push(request) && {};
    stack.proxy.fault = (exchange) => isSpawn(exchange) && { rewrite, relay: (_, response) => htmlError(504)(response) };
    const { status, evidence, error } = await run(CLEAN);
    assert.deepEqual([status, evidence, error.kind, delayed.length], ["failed", null, "infrastructure", 1]);
    assert.match(error.message, /cannot tell whether the `checkout` step started/);
    assert.equal((await stack.execute("sleep 200", { ...delayed[0], command: "sleep 200" })).status, "CANCELLED");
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

  test("every event comes twice, and a character in two pieces", async () => {
    async function relay(reply, response) {
      response.writeHead(200, { "Content-Type": "text/event-stream" });
      let unsent = "";
      for await (const text of reply.setEncoding("utf8")) {
        const frames = (unsent + text).split("\n\n");
        unsent = frames.pop();
        for (const frame of frames) {
          const bytes = Buffer.from(`: 語\n${frame}\n\n`.repeat(2));
          response.write(bytes.subarray(0, 3));
          await sleep(5);
          response.write(bytes.subarray(3));
        }
      }
      response.end();
    }
    stack.proxy.fault = (exchange) => isEvents(exchange) && { relay: (...ends) => relay(...ends).catch(() => ends[1].destroy()) };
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
