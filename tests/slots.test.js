// Runs wait for a slot in turn, say so, and follow the service's limit.
import assert from "node:assert/strict";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { until } from "./support/processes.js";
import { MS, npmFiles } from "./support/projects.js";
import { isEvents } from "./support/proxy.js";
import { withStack } from "./support/stack.js";

const CLEAN = npmFiles(`test("a", () => {});`);
const stack = withStack();

test("a repository's many runs do not hold up another's, and a raised limit is followed", async () => {
  let limit = 1;
  const relay = async (reply, response) => {
    const account = await json(reply);
    response.end(JSON.stringify({ ...account, limits: { ...account.limits, instance_max_concurrency: limit } }));
  };
  const gate = Promise.withResolvers();
  const stateLimit = ({ url }) => url === "/v1/whoami" && { relay };
  const isAtCheckout = () => stack.proxy.spawns().some(({ command }) => command.includes("/opt/twinrun/unpack"));
  stack.proxy.fault = (exchange) => stateLimit(exchange) || (isEvents(exchange) && isAtCheckout() && { hold: gate.promise });
  const waitOf = async (id) => (await stack.receipt(id)).waiting?.find(({ step }) => step.includes("checkout"));

  const ids = [await stack.start(CLEAN, `upgrade=${MS}&name=busy`)];
  await until("the slot's holder", isAtCheckout);
  for (const name of ["busy", "busy", "quiet"]) {
    ids.push(await stack.start(CLEAN, `upgrade=${MS}&name=${name}`));
    await until("its place in line", () => waitOf(ids.at(-1)));
  }
  const [, second, third, quiet] = ids;
  assert.match(await (await stack.call(`/runs/${quiet}`)).text(), /Waiting for a sandbox, next in line/);
  await until("the places to move", async () => (await waitOf(third)).ahead === 2);
  assert.match(await (await stack.call(`/runs/${third}`)).text(), /Waiting for a sandbox, with 2 ahead/);

  limit = 2;
  await stack.call("/api/status");
  await until("a second slot", async () => !(await waitOf(quiet)));
  assert.ok(await waitOf(second));
  assert.equal(stack.leases(), 2);

  await Promise.all(ids.slice(0, -1).map((id) => stack.call(`/api/runs/${id}`, { method: "DELETE" })));
  gate.resolve();
  assert.equal((await stack.ended(quiet)).evidence, "verified");
});
