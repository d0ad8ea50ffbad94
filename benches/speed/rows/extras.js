// A clean single upgrade with reach and side effects, beside the same with those turned off.
import { join } from "node:path";
import { medians, secondsOf } from "../measure.js";
import { SAMPLES, WITH_EXTRAS, useGemServer, verify } from "../stand-ins.js";

const ROUNDS = 3;
const GOAL = 1.5;

/** @type {import("../measure.js").Row} */
export default async function* (work) {
  const [gems, home] = [await useGemServer(), join(work, "home")];
  for (const { folder, path, upgrade } of SAMPLES.filter(({ evidence }) => evidence === "verified")) {
    const timed = (/** @type {object} */ settings) => () => secondsOf(() => verify("verified", path, upgrade, { TWINRUN_HOME: home, ...settings }));
    await timed({})();
    const { on, off } = await medians(ROUNDS, { on: timed(WITH_EXTRAS), off: timed({}) });
    const figures = `${on.toFixed(1)} s, without ${off.toFixed(1)} s, ${(on / off).toFixed(2)}×`;
    yield { what: `${folder} with the extras`, figures, goal: `at most ${GOAL}×`, holds: on <= GOAL * off };
  }
  gems.stop();
}
