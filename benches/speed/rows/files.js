// A change of two revisions in a repository of many files, beside the same change as an upgrade.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { load, medians, secondsOf } from "../measure.js";
import { MS, PASSING, UPGRADE, manifest, repository, verify } from "../stand-ins.js";

const [FEW, MANY] = [2000, 20_000];
const GOAL = 2.5;

/** Its folder is the base. @type {(count: number) => string} */
function repositoryOf(count) {
  const files = Array.from({ length: count }, (_, number) => [`data/${Math.floor(number / 100)}/${number}.txt`, `line ${number}\n`.repeat(50)]);
  const folder = repository({ ...Object.fromEntries(files), "package.json": manifest(), "a.test.js": PASSING }, UPGRADE);
  execFileSync("git", ["-C", folder, "checkout", "--quiet", "base"]);
  return folder;
}

/** @type {import("../measure.js").Row} */
export default async function* (work, { rounds = 3 }) {
  const [small, large, revisions] = [repositoryOf(FEW), repositoryOf(MANY), ["--base", "base", "--head", "head"]];
  /** @type {(folder: string, change: string | string[]) => () => Promise<number>} */
  const timed = (folder, change) => () => secondsOf(() => verify("verified", folder, change, { TWINRUN_HOME: join(work, "home") }));
  await timed(small, MS)();
  const { few, many, upgrade } = await medians(rounds, { few: timed(small, revisions), many: timed(large, revisions), upgrade: timed(large, MS) });
  const beside = (/** @type {string} */ name, /** @type {number} */ seconds) => `${many.toFixed(1)} s, ${name} ${seconds.toFixed(1)} s, ${(many / seconds).toFixed(2)}×, ${load()}`;
  const what = `\`--base\` with ${MANY} files`;
  yield { what, figures: beside("`--upgrade`", upgrade), goal: `at most ${GOAL}×`, holds: many <= GOAL * upgrade };
  yield { what, figures: beside(`with ${FEW}`, few), goal: `at most ${MANY / FEW}×`, holds: many <= (MANY / FEW) * few };
}
