// Real projects, with everything on as a user has it, beside their own commands run bare.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { bothSidesBare, oneSideCold, verifyRemembering } from "../bare.js";
import { childrenCpuSeconds, load } from "../measure.js";
import { SOURCES, commitAll, fromFolder, fromRegistry, withOneCulprit } from "../real-projects.js";
import { SAMPLES, WITH_EXTRAS, verify } from "../stand-ins.js";

/** @typedef {import("../measure.js").Result} Result */
/** @typedef {{ seconds: number, cpu: number, load: string }} Timing */

const GOALS = { first: 1.3, upgrade: 0.8, commit: 1.2, outdated: 0.25 };

/** Other work on the machine moves CPU time much less than it moves the clock. @type {(timing: Timing) => string} */
const shown = ({ seconds, cpu, load }) => `${seconds.toFixed(1)} s (${cpu.toFixed(0)} s of CPU, ${load})`;

/** @type {(what: string, own: Timing, baseline: string, bare: Timing, goal: number) => Result} */
const beside = (what, own, baseline, bare, goal) => ({
  what,
  figures: `${shown(own)}, ${baseline} ${shown(bare)}, ${(own.seconds / bare.seconds).toFixed(2)}×`,
  goal: `at most ${goal}×`,
  holds: own.seconds <= goal * bare.seconds,
});

/** @type {<T extends { seconds: number }>(action: () => Promise<T>) => Promise<T & Timing>} */
async function metered(action) {
  const before = childrenCpuSeconds();
  return { ...(await action()), cpu: childrenCpuSeconds() - before, load: load() };
}

/** @type {(project: import("../real-projects.js").Project, work: string, source?: import("../real-projects.js").Source) => AsyncIterable<Result>} */
async function* measure({ name, ecosystem, path, upgrades: [upgrade = "", next = ""] }, work, source) {
  const env = { TWINRUN_HOME: join(work, "home"), TWINRUN_REUSE_HOURS: "24", ...WITH_EXTRAS };
  /** @type {(evidence: string, folder: string, change: string | string[], needed: string) => Promise<Timing & { receipt: import("../stand-ins.js").Receipt }>} */
  const timed = (evidence, folder, change, needed) => metered(async () => {
    const began = performance.now();
    const receipt = await verify(evidence, folder, change, env);
    if (!receipt.steps.some((step) => step.name === needed)) throw new Error(`${name} had no step \`${needed}\``);
    if (process.env.SHOW_STEPS) console.error(receipt.steps.map(({ id, seconds, reused }) => `  ${id}: ${reused ? "reused" : `${seconds} s`}`).join("\n"));
    return { seconds: (performance.now() - began) / 1000, receipt };
  });
  // It builds the image, which a user does once for all projects.
  const small = SAMPLES.find(({ folder, evidence }) => folder.startsWith(`${ecosystem}-`) && evidence === "verified");
  if (small) await verify("verified", small.path, small.upgrade, env);

  const sample = { folder: `${ecosystem}-project`, path, upgrade, evidence: "verified" };
  const { commands, ...first } = await metered(() => verifyRemembering(sample, env.TWINRUN_HOME, env));
  // With no command, it only prepares what an image has.
  await bothSidesBare(sample, [], work);
  const both = await metered(async () => ({ seconds: await bothSidesBare(sample, commands, work) }));
  yield beside(`first verify of ${name}`, first, "both sides bare", both, GOALS.first);

  const nextUpgrade = await timed("verified", path, next, "rewind");
  const cold = await metered(async () => ({ seconds: await oneSideCold(sample, commands, work) }));
  yield beside(`next upgrade of ${name}`, nextUpgrade, "one side cold", cold, GOALS.upgrade);

  writeFileSync(join(path, "NEWS.txt"), "A later commit.\n");
  await commitAll(path);
  yield beside(`next base commit of ${name}`, await timed("verified", path, upgrade, "checkout with caches"), "one side cold", cold, GOALS.commit);

  if (!source?.outdated) return;
  const planted = await withOneCulprit(source, work);
  const all = await timed("regression", planted.path, ["--outdated"], "releases, look-up");
  const { culprits, outdated } = all.receipt;
  const result = beside(`\`--outdated\` of ${name}, blaming ${culprits.join(" and ")}`, all, `${outdated.length} times one side cold`, { ...cold, seconds: cold.seconds * outdated.length, cpu: cold.cpu * outdated.length }, GOALS.outdated);
  yield { ...result, holds: result.holds && culprits.join() === planted.culprit };
}

/** @type {import("../measure.js").Row} */
export default async function* (work, { only, project, upgrade = [] }) {
  if (project) return yield* measure(await fromFolder(project, upgrade, work), work);
  for (const source of SOURCES.filter(({ name }) => only?.some((start) => name.startsWith(start)) ?? true)) {
    yield* measure(await fromRegistry(source, work), work, source);
  }
}
