// Runs every tests/*.test.js. `node --test` would take them in alphabetical order, and end on a long one alone.
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { run } from "node:test";
import { spec } from "node:test/reporters";
import { ROOT } from "./lib/paths.js";

/** These start last, in this order, to fill the gaps. Any other file counts as long. */
const SHORT = ["monorepo", "worker", "private", "page", "bundler", "toolchains", "sandboxd"];
/** One more than two cores can serve, as many tests wait out a timeout or a back-off. */
const FILES_AT_ONCE = 3;

const folder = join(ROOT, "tests");
const rank = (/** @type {string} */ name) => SHORT.findIndex((short) => name === `${short}.test.js`);
const names = readdirSync(folder).filter((name) => name.endsWith(".test.js"));
const files = names.toSorted((one, other) => rank(one) - rank(other)).map((name) => join(folder, name));

run({ files, concurrency: FILES_AT_ONCE })
  .on("test:fail", () => (process.exitCode = 1))
  .compose(new spec())
  .pipe(process.stdout);
