// Measures each speed goal beside its baseline. Name rows to run only those. docs/performance.md has the method.
import { readdirSync } from "node:fs";
import { availableParallelism } from "node:os";
import { inScratchFolder } from "./measure.js";

// Before any row is loaded, as scripts/lib/paths.js reads it.
process.env.PROGRAM_PROFILE ??= "release";

const known = readdirSync(new URL("rows", import.meta.url)).map((name) => name.replace(/\.js$/, ""));
const asked = process.argv.slice(2);
const unknown = asked.find((name) => !known.includes(name));
if (unknown) {
  console.error(`error: there is no row \`${unknown}\`; the rows are ${known.join(", ")}`);
  process.exit(2);
}

console.log(`The ${process.env.PROGRAM_PROFILE} build, on ${availableParallelism()} cores.`);
for (const name of asked.length > 0 ? asked : known) {
  const { default: row } = await import(`./rows/${name}.js`);
  for await (const { what, figures, goal, holds } of inScratchFolder(row)) {
    console.log(goal ? `${holds ? "holds " : "MISSED"}  ${what}: ${figures} (goal: ${goal})` : `        ${what}: ${figures}`);
    if (goal && !holds) process.exitCode = 1;
  }
}
