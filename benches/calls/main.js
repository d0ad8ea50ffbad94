// Measures the comparison of calls on real suites. docs/accuracy.md has the method.
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { seedFaults } from "./faults.js";
import { measureScale } from "./scale.js";
import { OUT, SUITES, projectOf, verify } from "./suites.js";

const USAGE = "usage: npm run bench-calls -- upgrades | faults | time | scale  [--only SUITE]… [--faults COUNT]";
const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { only: { type: "string", multiple: true }, faults: { type: "string", default: "60" } },
});
const suites = SUITES.filter(({ name }) => values.only?.some((start) => name.startsWith(start)) ?? true);

/** Of both sides' first attempts. @type {(receipt: import("./suites.js").Receipt) => number} */
const checkSeconds = ({ steps }) => steps.filter(({ name, attempt }) => name === "test" && attempt === 1).reduce((sum, { seconds }) => sum + seconds, 0);

/** @type {Record<string, (suite: import("./suites.js").Suite) => Promise<void>>} */
const MEASURES = {
  async upgrades(suite) {
    const folder = await projectOf(suite, "upgraded");
    mkdirSync(join(OUT, "receipts"), { recursive: true });
    for (const upgrade of suite.upgrades) {
      const receipt = await verify(folder, upgrade);
      writeFileSync(join(OUT, "receipts", `${suite.name.replace("/", "-")} ${upgrade.name}.json`), JSON.stringify(receipt, null, 2));
      const reruns = receipt.steps.filter(({ side, name }) => side === "after" && name.endsWith("calls in doubt")).length;
      console.log(`${suite.name}, ${upgrade.name} ${upgrade.to}: ${receipt.evidence}, ${reruns} reruns. ${receipt.reason ?? receipt.error?.message}`);
      for (const call of receipt.changed_calls) console.log(`  ${call.file}:${call.line} ${call.callee} ${call.part}: ${call.before} → ${call.after}`);
      if (receipt.notes.some((note) => note.startsWith("Recording"))) console.log("  Recording disturbed its tests.");
    }
  },

  async faults(suite) {
    if (!suite.seeded) return;
    const { faults, letThrough, found } = await seedFaults(suite, Number(values.faults));
    console.log(`${suite.name}: of ${faults} faults the tests let ${letThrough} through, and calls found ${found}.`);
  },

  /** The two runs are side by side, so that both meet the same load. */
  async time(suite) {
    const [upgrade] = suite.upgrades;
    if (!upgrade) return;
    const folders = [await projectOf(suite, "recorded"), await projectOf(suite, "unrecorded", { calls: false })];
    const [recorded = 0, bare = 0] = (await Promise.all(folders.map((folder) => verify(folder, upgrade, ["--fresh"])))).map(checkSeconds);
    console.log(`${suite.name}: ${(recorded / bare).toFixed(2)}× (${recorded.toFixed(1)} s against ${bare.toFixed(1)} s)`);
  },
};

const measure = MEASURES[positionals[0] ?? ""];
if (measure) {
  for (const suite of suites) await measure(suite);
} else if (positionals[0] === "scale") {
  await measureScale();
} else {
  console.error(USAGE);
  process.exit(2);
}
