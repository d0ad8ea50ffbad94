// A thousand runs at once, of every ecosystem and from no image, with sleeps for commands.
import { join } from "node:path";
import { sleeping } from "../canned.js";
import { cpuSeconds, peakMb, secondsOf } from "../measure.js";
import { SAMPLES, ending, startRegistry, startStack, tarball } from "../stand-ins.js";

const RUNS = Number(process.env.RUNS ?? 1000);
const REPOSITORIES = 20;
const [SPAWNS, IMPORTS] = [50, 8];
const COMMAND_SECONDS = 3;
const GOAL_BUSY = 0.9;

/** By the server's own times. @type {(stack: import("../stand-ins.js").Stack, kind: string) => Promise<[number, number][]>} */
async function spansOf(stack, kind) {
  const all = [];
  for (let page; (page = await stack.operations(`kind=${kind}&offset=${all.length}`)).length > 0; ) all.push(...page);
  return all.map(({ created_at, duration }) => [Date.parse(created_at), Date.parse(created_at) + Math.round(duration * 1000)]);
}

/** @param {[number, number][]} spans */
function mostAtOnce(spans) {
  const changes = spans.flatMap(([start, end]) => [{ time: start, change: 1 }, { time: end, change: -1 }]);
  let now = 0;
  return changes.toSorted((one, other) => one.time - other.time || one.change - other.change).reduce((most, { change }) => Math.max(most, (now += change)), 0);
}

/** @type {import("../measure.js").Row} */
export default async function* (work) {
  const registry = await startRegistry();
  const env = { TWINRUN_HOME: join(work, "home"), TWINRUN_REGISTRY_MIRROR: registry.url };
  const stack = await startStack({ env, flags: ["--max-spawns", String(SPAWNS)], settings: { TWINRUN_IMAGES: "dockerfiles" } });
  stack.proxy.fault = sleeping(COMMAND_SECONDS);
  const projects = SAMPLES.filter(({ evidence }) => evidence === "verified").map(({ path, upgrade }) => ({ body: tarball(path), upgrade }));
  try {
    /** @type {string[]} */
    const ids = [];
    const seconds = await secondsOf(async () => {
      for (let number = 0; number < RUNS; number++) {
        const { body, upgrade } = projects[number % projects.length] ?? {};
        const response = await stack.call(`/api/runs?upgrade=${upgrade}&name=r${number % REPOSITORIES}`, { method: "POST", body });
        ids.push((await response.json()).id);
      }
      for (const id of ids) await ending(stack, id);
    });
    const [cpu, memory] = [cpuSeconds(stack.workerPid()), peakMb(stack.workerPid())];
    const receipts = [];
    for (const id of ids) receipts.push(await stack.receipt(id));
    const [finished, steps] = [receipts.filter(({ status }) => status === "finished").length, receipts.flatMap((receipt) => receipt.steps).length];
    const [spawns, imports] = [await spansOf(stack, "instance"), await spansOf(stack, "image_import")];
    const refused = stack.proxy.exchanges.filter(({ status }) => status === 429).length;
    const what = `${RUNS} runs at once`;

    const most = `at most ${mostAtOnce(spawns)} spawns and ${mostAtOnce(imports)} imports at once, and the server refused ${refused}`;
    yield { what, figures: most, goal: `never above ${SPAWNS} and ${IMPORTS}`, holds: refused === 0 && mostAtOnce(spawns) <= SPAWNS && mostAtOnce(imports) <= IMPORTS };
    const period = Math.max(...spawns.map(([, end]) => end)) - Math.min(...spawns.map(([start]) => start));
    const busy = spawns.reduce((sum, [start, end]) => sum + end - start, 0) / SPAWNS / period;
    yield { what, figures: `slots ${(100 * busy).toFixed(1)}% busy from the first command to the last`, goal: `at least ${100 * GOAL_BUSY}%`, holds: busy >= GOAL_BUSY };
    const error = receipts.find((receipt) => receipt.error)?.error?.message;
    const ends = `${finished} finished in ${seconds.toFixed(0)} s, with ${steps} steps; workerd took ${cpu.toFixed(0)} CPU-seconds and ${memory.toFixed(0)} MB`;
    const holds = finished === RUNS && steps === spawns.length + imports.length && stack.leases() === 0;
    yield { what, figures: error ? `${ends}; ${error}` : ends, goal: "all finish, with no second spawn and no slot lost", holds };
  } finally {
    await stack.stop();
    registry.stop();
  }
}
