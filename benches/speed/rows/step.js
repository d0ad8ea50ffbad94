// What one more empty step adds to a run through the Worker, beside the same command under bare bubblewrap.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { LEAVE_A_REPORT } from "../canned.js";
import { medians, secondsOf } from "../measure.js";
import { MS, SANDBOX_TOKEN, ending, manifest, startSandboxes, startStack } from "../stand-ins.js";

const ROUNDS = 7;
const MORE_CHECKS = 11;
const GOAL_MS = 50;

/** @param {number} checks */
const files = (checks) => ({
  "package.json": manifest(),
  ".github/twinrun.yml": { checks: Array.from({ length: checks }, (_, index) => ({ name: `check ${index}`, run: "true" })) },
});

/** @param {string} work */
function bareStep(work) {
  const system = ["/usr", "/bin", "/lib", "/lib64"].flatMap((path) => ["--ro-bind-try", path, path]);
  const options = ["--unshare-all", "--die-with-parent", ...system, "--proc", "/proc", "--dev", "/dev", "--bind", work, "/var/twinrun"];
  execFileSync("bwrap", [...options, "/bin/sh", "-c", LEAVE_A_REPORT]);
}

/** @type {import("../measure.js").Row} */
export default async function* (work) {
  // With no proxy between them. A side's steps follow each other, and the two sides run at once.
  const env = { TWINRUN_HOME: join(work, "home") };
  const sandboxes = await startSandboxes({ env });
  const stack = await startStack({ env, settings: { TWINRUN_LOCAL_URL: sandboxes.sandboxd.url, TWINRUN_LOCAL_TOKEN: SANDBOX_TOKEN } });
  const run = async (/** @type {number} */ checks) => {
    const id = await stack.start(files(checks), `upgrade=${MS}`);
    await ending(stack, id);
    const receipt = await stack.receipt(id);
    if (receipt.status !== "finished") throw new Error(receipt.error?.message);
    return receipt;
  };
  const msOf = async (/** @type {number} */ checks) => run(checks).then(({ started_at, finished_at }) => Date.parse(finished_at) - Date.parse(started_at));
  try {
    const [{ id: image, tag } = { id: "", tag: "" }] = (await run(1)).images;
    const stdin = { value: `#!/bin/sh\n${LEAVE_A_REPORT}\n`, encoding: "ascii" };
    const emptied = await sandboxes.execute("cat >/opt/twinrun/step", { image, uid: 0, gid: 0, stdin });
    await sandboxes.ask(`images/${emptied.result_image_uuid}/tag`, { tag }, "PATCH");
    await run(1 + MORE_CHECKS);
    const { step, bare } = await medians(ROUNDS, {
      step: async () => ((await msOf(1 + MORE_CHECKS)) - (await msOf(1))) / MORE_CHECKS,
      bare: async () => (1000 * (await secondsOf(() => Array.from({ length: MORE_CHECKS }, () => bareStep(work))))) / MORE_CHECKS,
    });
    const figures = `${step.toFixed(0)} ms, bare bubblewrap ${bare.toFixed(0)} ms, ${(step - bare).toFixed(0)} ms more`;
    yield { what: "an empty step", figures, goal: `at most ${GOAL_MS} ms more`, holds: step - bare <= GOAL_MS };
  } finally {
    await stack.stop();
    await sandboxes.stop();
  }
}
