// Audits changes whose issues are known, with no model. docs/audit.md has the method.
import { spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { CACHE, TWINRUN } from "../../scripts/lib/paths.js";
import { audit, casesOf, faults, locate } from "./cases.js";

const USAGE = `usage: npm run backtest -- packaging CLONE | releases | planted | unseen  [--only NAME]… [--out FOLDER] [--twice] [--containers]
  CLONE         of pypa/packaging, with refs/pull/1082/head fetched
  --twice       audits each case again, and compares the two runs
  --containers  audits each case on the stand-in for Containers too, and compares the two backends`;

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { only: { type: "string", multiple: true }, out: { type: "string" }, twice: { type: "boolean" }, containers: { type: "boolean" } },
});
const [list = "", clone] = positionals;
if (!["packaging", "releases", "planted", "unseen"].includes(list) || (list === "packaging") !== Boolean(clone)) {
  console.error(USAGE);
  process.exit(2);
}
const given = (/** @type {string} */ path) => resolve(process.env.INIT_CWD ?? ".", path);
const out = values.out ? given(values.out) : join(CACHE, "backtest", list);
const work = mkdtempSync(join(tmpdir(), "twinrun-backtest-"));

// Named at run time, since the tests' helpers have no types.
const support = "../../tests/support/stack.js";
const helpers = values.containers && (await import(support));
const stack = helpers && (await helpers.startStack({ backend: "containers", containers: true }));
/** @type {Record<string, string[]>} */
const runs = { local: [], ...(values.twice && { again: [] }), ...(stack && { containers: ["--server", stack.url] }) };
// With an archive of its own, so that no earlier audit's families are measured.
const env = { TWINRUN_HOME: join(work, "home"), ...(stack && { TWINRUN_TOKEN: helpers.API_TOKEN }) };

/** For each case, the verdict that it should have and the one that it got. @type {[string, string | null][]} */
const verdicts = [];
try {
  for (const one of casesOf(list).filter(({ name }) => values.only?.includes(name) ?? true)) {
    const folder = join(work, one.name);
    const sides = await locate(one, given(clone ?? ""), folder);
    rmSync(join(env.TWINRUN_HOME, "families-v1"), { recursive: true, force: true });
    for (const [run, flags] of Object.entries(runs)) {
      const began = performance.now();
      const receipt = await audit(one, sides, flags, env);
      const seconds = ((performance.now() - began) / 1000).toFixed(0);
      mkdirSync(join(out, run), { recursive: true });
      writeFileSync(join(out, run, `${one.name}.json`), JSON.stringify(receipt, null, 2));
      const wrong = run === "local" ? await faults(one, sides, receipt, folder) : [];
      if (run === "local") verdicts.push([one.verdict, receipt.verdict]);
      const worst = Math.max(0, ...(receipt.families ?? []).map(({ ratio }) => ratio)).toFixed(2);
      console.log(`${one.name}, ${run}: ${receipt.verdict}, ${receipt.findings?.length} findings, worst family ${worst}×, ${seconds} s`);
      for (const fault of wrong) console.log(`  FAULT ${fault}`);
      if (wrong.length > 0) process.exitCode = 1;
    }
  }
  for (const run of Object.keys(runs).slice(1)) {
    if (spawnSync(TWINRUN, ["compare", join(out, "local"), join(out, run)], { stdio: "inherit" }).status !== 0) process.exitCode = 1;
  }
  for (const [expected, name] of [["BLOCK", "changes"], ["PASS", "harmless ones"]]) {
    const got = verdicts.filter(([known]) => known === expected).map(([, verdict]) => verdict);
    const counts = ["BLOCK", "REVIEW", "PASS", null].map((verdict) => `${got.filter((one) => one === verdict).length} ${verdict ?? "with no verdict"}`);
    console.log(`Of ${got.length} ${name}: ${counts.join(", ")}.`);
  }
  console.log(`${process.exitCode ? "Not all is as known" : "All is as known"}. The receipts are in ${out}.`);
} finally {
  await stack?.stop();
  rmSync(work, { recursive: true, force: true });
}
