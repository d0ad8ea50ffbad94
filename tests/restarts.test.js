// Runs go on when workerd or the sandbox server is killed, and when their images vanish.
import assert from "node:assert/strict";
import { readFileSync, readdirSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, test } from "node:test";
import { scratch, slow, until } from "./support/processes.js";
import { MS, SLOW, assertUndisturbed, npmFiles } from "./support/projects.js";
import { isEvents, isSpawn } from "./support/proxy.js";
import { withStack } from "./support/stack.js";

const CLEAN = npmFiles(`test("a", () => {});`);
const builds = (receipt) => receipt.steps.filter(({ name }) => name.startsWith("build ")).length;

// A run that is killed in the instant of sending a command fails, by design. With one slot, no other is being sent.
describe("with one slot", () => {
  const stack = withStack({ env: { TWINRUN_HOME: scratch() }, flags: ["--max-spawns", "1"] });

  test("workerd is killed at every step, in turn before it hears of the start and while it follows the output", async () => {
    const restarts = [];
    const kill = () => restarts.push(stack.crashAndRestart());
    stack.proxy.fault = (exchange) => {
      const steps = stack.proxy.spawns().length;
      if (isSpawn(exchange) && steps % 2 === 0) return { relay: (reply) => reply.once("end", kill) };
      return isEvents(exchange) && restarts.length < steps && { relay: kill };
    };
    const id = await stack.start(SLOW, `upgrade=${MS}`);
    const receipt = await until("the run's end", () => stack.ended(id).catch(() => false), 600, 500);
    assertUndisturbed(receipt);
    assert.deepEqual([builds(receipt), restarts.length, receipt.restarts], [1, receipt.steps.length, undefined]);
  });

  for (const [signal, options] of [["SIGKILL", {}], ["SIGTERM", slow]]) {
    test(`the sandbox server is restarted by ${signal} during a check`, options, async () => {
      const id = await stack.start(SLOW, `upgrade=${MS}`);
      await until("a check", () => stack.proxy.spawns().some(({ command }) => command.includes("step check")));
      await stack.restartSandboxd(signal);
      const receipt = await stack.ended(id);
      assertUndisturbed(receipt);
      assert.match(receipt.restarts.join(), /^the sandbox service no longer knows the operation \S+$/);
      assert.match(await (await stack.call(`/runs/${id}`)).text(), /Started again/);
    });
  }
});

describe("when every image vanishes", () => {
  const home = scratch();
  const stack = withStack({ env: { TWINRUN_HOME: home }, flags: ["--max-spawns", "1"] });

  function removeImages() {
    const [kind] = readdirSync(join(home, "store-v1"));
    const [images, bin] = [join(home, "store-v1", kind, "images"), scratch()];
    const isHosts = (id) => JSON.parse(readFileSync(join(images, id, "image.json"), "utf8")).operation === null;
    for (const id of readdirSync(images).filter((id) => !isHosts(id))) renameSync(join(images, id), join(bin, id));
  }

  test("during a run or between two, they are built again", async () => {
    stack.proxy.fault = (exchange) => void (isSpawn(exchange) && stack.proxy.spawns().length === 2 && !stack.proxy.exchanges.some(({ status }) => status === 400) && removeImages());
    const first = await stack.ended(await stack.start(CLEAN, `upgrade=${MS}`));
    assert.deepEqual([first.evidence, builds(first)], ["verified", 2], first.error?.message);
    assert.match(first.restarts.join(), /^the image \S+ is gone/);

    removeImages();
    const second = await stack.ended(await stack.start(CLEAN, `upgrade=${MS}`));
    assert.deepEqual([second.evidence, builds(second), second.restarts], ["verified", 1, undefined]);
  });
});
