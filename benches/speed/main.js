// Measures each speed goal beside its baseline. Name rows to run only those. docs/performance.md has the method.
import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { parseArgs } from "node:util";
import { inScratchFolder } from "./measure.js";

// Before any row is loaded, as scripts/lib/paths.js reads it.
process.env.PROGRAM_PROFILE ??= "release";

const known = readdirSync(new URL("rows", import.meta.url)).map((name) => name.replace(/\.js$/, ""));
const { values: flags, positionals: asked } = parseArgs({
  allowPositionals: true,
  options: { rounds: { type: "string" }, only: { type: "string", multiple: true }, project: { type: "string" }, upgrade: { type: "string", multiple: true } },
});
if (!/^[1-9]\d*$/.test(flags.rounds ?? "1") || (flags.upgrade?.length ?? 0) !== (flags.project ? 2 : 0)) {
  console.error("usage: npm run bench -- [ROW]… [--rounds COUNT] [--only PROJECT]… [--project DIR --upgrade NAME@VERSION --upgrade NAME@VERSION]");
  process.exit(2);
}
const options = { ...flags, rounds: Number(flags.rounds) || undefined };
const unknown = asked.find((name) => !known.includes(name));
if (unknown) {
  console.error(`error: there is no row \`${unknown}\`; the rows are ${known.join(", ")}`);
  process.exit(2);
}

console.log(`The ${process.env.PROGRAM_PROFILE} build, on ${availableParallelism()} cores.`);
for (const name of asked.length > 0 ? asked : known) {
  const { default: row } = await import(`./rows/${name}.js`);
  for await (const { what, figures, goal, holds } of inScratchFolder(row, options)) {
    console.log(goal ? `${holds ? "holds " : "MISSED"}  ${what}: ${figures} (goal: ${goal})` : `        ${what}: ${figures}`);
    if (goal && !holds) process.exitCode = 1;
  }
}
