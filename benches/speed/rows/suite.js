// The Worker's own time for a suite of 50,000 tests, a tenth of which break, beside one of 5,000.
import { join } from "node:path";
import { cpuSeconds, median, medians, secondsOf } from "../measure.js";
import { MS, ending, reportingFiles, startStack } from "../stand-ins.js";

const ROUNDS = 3;
const [SMALL, LARGE] = [5000, 50_000];
const GOAL = 12;
const GOAL_PAGE_MS = 200;

/** @type {import("../measure.js").Row} */
export default async function* (work) {
  const stack = await startStack({ env: { TWINRUN_HOME: join(work, "home") } });
  /** @type {{ tests: number, ms: number, bytes: number }[]} */
  const pages = [];
  const ownSeconds = async (/** @type {number} */ tests) => {
    const began = cpuSeconds(stack.workerPid());
    const id = await stack.start(reportingFiles({ tests, breaking: tests / 10 }), `upgrade=${MS}`);
    await ending(stack, id);
    const seconds = cpuSeconds(stack.workerPid()) - began;
    if ((await stack.receipt(id)).evidence !== "regression") throw new Error("the broken tests were not found");
    let bytes = 0;
    const ms = 1000 * (await secondsOf(async () => (bytes = (await (await stack.call(`/runs/${id}`)).arrayBuffer()).byteLength)));
    pages.push({ tests, ms, bytes });
    return seconds;
  };
  const pageOf = (/** @type {number} */ tests) => {
    const own = pages.filter((page) => page.tests === tests);
    return { ms: median(own.map(({ ms }) => ms)), kilobytes: median(own.map(({ bytes }) => bytes)) / 1000 };
  };
  try {
    await ownSeconds(SMALL);
    const { small, large } = await medians(ROUNDS, { small: () => ownSeconds(SMALL), large: () => ownSeconds(LARGE) });
    const figures = `${large.toFixed(2)} CPU-seconds in workerd, for ${SMALL} ${small.toFixed(2)}, ${(large / small).toFixed(1)}×`;
    yield { what: `a suite of ${LARGE} tests`, figures, goal: `at most ${GOAL}×`, holds: large <= GOAL * small };
    const [ofLarge, ofSmall] = [LARGE, SMALL].map(pageOf).map(({ ms, kilobytes }) => `${ms.toFixed(0)} ms and ${kilobytes.toFixed(0)} KB`);
    yield { what: "its page", figures: `${ofLarge}, for ${SMALL} ${ofSmall}`, goal: `under ${GOAL_PAGE_MS} ms`, holds: pageOf(LARGE).ms < GOAL_PAGE_MS };
  } finally {
    await stack.stop();
  }
}
