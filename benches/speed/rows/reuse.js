// The next upgrade on the same files, beside one side installed and checked bare with cold caches.
import { join } from "node:path";
import { commandsOf, oneSideCold } from "../bare.js";
import { load, medians, secondsOf } from "../measure.js";
import { SAMPLES, useGemServer, verify } from "../stand-ins.js";

const GOAL = 0.8;
/** The clean samples have next to nothing to install. These have a few dependencies, and an upgrade that they survive. @type {Record<string, string>} */
const HARMLESS = { "npm-zod-breaks": "zod@3.24.1", "python-httpx-breaks": "idna@3.10", "cargo-rand-breaks": "rand@0.8.5" };

/** @type {import("../measure.js").Row} */
export default async function* (work, { rounds = 3 }) {
  const [gems, home] = [await useGemServer(), join(work, "home")];
  for (const listed of SAMPLES.filter(({ folder, evidence }) => evidence === "verified" || folder in HARMLESS)) {
    const sample = { ...listed, upgrade: HARMLESS[listed.folder] ?? listed.upgrade };
    const commands = await commandsOf(sample, home);
    // What is kept is the before side, so a repeat finds no more of its new version there than another upgrade would.
    const run = () => verify("verified", sample.path, sample.upgrade, { TWINRUN_HOME: home, TWINRUN_REUSE_HOURS: "1" });
    const reusing = async () => {
      if (!(await run()).steps.some(({ reused }) => reused)) throw new Error(`${sample.folder} reused nothing`);
    };
    await run();
    const { next, cold } = await medians(rounds, { next: () => secondsOf(reusing), cold: () => oneSideCold(sample, commands, work) });
    const figures = `${next.toFixed(1)} s, one side cold ${cold.toFixed(1)} s, ${(next / cold).toFixed(2)}×, ${load()}`;
    yield { what: `next upgrade of ${sample.folder}`, figures, goal: `at most ${GOAL}×`, holds: next <= GOAL * cold };
  }
  gems.stop();
}
