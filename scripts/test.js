// Runs the tests/*.test.js: with SLOW_TESTS=1 all of them, and else all but most of the slow ones.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { run } from "node:test";
import { spec } from "node:test/reporters";
import { ROOT } from "./lib/paths.js";
import { SLOW, partsForThisCommit } from "./lib/slow-tests.js";

/** `node --test` would take the files in alphabetical order, and end on a long one alone. These start last, to fill the gaps. */
const SHORT = ["monorepo", "worker", "private", "receipts", "routing", "formats", "toolchains", "sandboxd", "schemas", "harness", "layout"];
/** More than two cores can serve, as many tests wait out a timeout or a back-off. */
const FILES_AT_ONCE = 4;

const folder = join(ROOT, "tests");
const parts = process.env.SLOW_TESTS ? [] : partsForThisCommit();
const isTaken = (/** @type {string} */ name) => process.env.SLOW_TESTS || !SLOW[name]?.whole || parts.some((part) => part.name === name);
const names = readdirSync(folder).flatMap((file) => file.match(/^(.*)\.test\.js$/)?.[1] ?? []);
const files = names.filter(isTaken).toSorted((one, other) => SHORT.indexOf(one) - SHORT.indexOf(other)).map((name) => join(folder, `${name}.test.js`));

process.env.SLOW_PARTS = JSON.stringify(parts);
if (parts.length > 0) console.log(`Of the slow tests: ${parts.map(({ name, index, of }) => `${name} ${index + 1}/${of}`).join(", ")}`);
run({ files, concurrency: FILES_AT_ONCE })
  .on("test:fail", () => (process.exitCode = 1))
  .compose(new spec())
  .pipe(process.stdout);
