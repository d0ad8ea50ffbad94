// A verify whose image is built, beside its own commands run bare on both sides at once.
import { join } from "node:path";
import { bothSidesBare, commandsOf } from "../bare.js";
import { load, medians, secondsOf } from "../measure.js";
import { SAMPLES, useGemServer, verify } from "../stand-ins.js";

/** @type {import("../measure.js").Row} */
export default async function* (work, { rounds = 3 }) {
  const [gems, home] = [await useGemServer(), join(work, "home")];
  for (const sample of SAMPLES.filter(({ evidence }) => evidence === "verified")) {
    const commands = await commandsOf(sample, home);
    const { warm, bare } = await medians(rounds, {
      warm: () => secondsOf(() => verify("verified", sample.path, sample.upgrade, { TWINRUN_HOME: home, TWINRUN_REUSE_HOURS: "0" })),
      bare: () => bothSidesBare(sample, commands, work),
    });
    const [most, figures] = [1.1 * bare + 1, `${warm.toFixed(1)} s, bare ${bare.toFixed(1)} s, ${(warm / bare).toFixed(2)}×, ${load()}`];
    yield { what: `warm verify of ${sample.folder}`, figures, goal: `at most 1.1× plus 1 s, ${most.toFixed(1)} s`, holds: warm <= most };
  }
  gems.stop();
}
