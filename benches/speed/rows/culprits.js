// The extra installs that find one culprit among sixteen real packages, with each of them as the culprit in turn.
import { join } from "node:path";
import { median } from "../measure.js";
import { WITH_EXTRAS, manifest, project, verify } from "../stand-ins.js";

const GOAL = 10;
/** @type {[name: string, from: string, to: string][]} */
const PACKAGES = [
  ["balanced-match", "1.0.0", "1.0.2"],
  ["bytes", "3.1.0", "3.1.2"],
  ["color-name", "1.1.3", "1.1.4"],
  ["content-type", "1.0.4", "1.0.5"],
  ["cookie", "0.5.0", "0.6.0"],
  ["ee-first", "1.1.0", "1.1.1"],
  ["encodeurl", "1.0.1", "1.0.2"],
  ["etag", "1.8.0", "1.8.1"],
  ["fresh", "0.5.1", "0.5.2"],
  ["inherits", "2.0.3", "2.0.4"],
  ["isarray", "2.0.4", "2.0.5"],
  ["left-pad", "1.2.0", "1.3.0"],
  ["ms", "2.1.2", "2.1.3"],
  ["range-parser", "1.2.0", "1.2.1"],
  ["statuses", "2.0.0", "2.0.1"],
  ["vary", "1.1.1", "1.1.2"],
];

/** @type {import("../measure.js").Row} */
export default async function* (work) {
  const dependencies = Object.fromEntries(PACKAGES.map(([name, from]) => [name, from]));
  const flags = PACKAGES.flatMap(([name, , to]) => ["--upgrade", `${name}@${to}`]);
  const installs = [];
  let right = 0;
  for (const [culprit, from] of PACKAGES) {
    const test = `${PACKAGES.map(([name]) => `require("${name}");`).join(" ")}
      require("node:test")("a", () => require("node:assert").equal(require("${culprit}/package.json").version, "${from}"));`;
    const folder = project({ "package.json": manifest("node --test", { dependencies }), "a.test.js": test });
    const { culprits, blame, steps } = await verify("regression", folder, flags, { TWINRUN_HOME: join(work, "home"), ...WITH_EXTRAS });
    const safe = blame[0]?.safe;
    right += Number(culprits.join() === culprit && safe?.evidence === "verified" && safe.upgrades.length === PACKAGES.length - 1);
    installs.push(steps.filter(({ name }) => /^install, trial \d+$/.test(name)).length);
  }
  const [least, most] = [Math.min(...installs), Math.max(...installs)];
  const figures = `${least} to ${most} extra installs, ${median(installs)} as a rule; the culprit named and the rest verified in ${right} runs`;
  yield { what: "one culprit among 16", figures, goal: `at most ${GOAL}, in all 16 runs`, holds: least > 0 && most <= GOAL && right === PACKAGES.length };
}
