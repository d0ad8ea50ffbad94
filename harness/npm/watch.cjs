// Lists, as they are read, the files that this process runs as modules and the type declarations that it reads.
// It is never on the stack while a module runs, so errors and warnings look as they would without it.
"use strict";
const fs = require("node:fs");
const { fileURLToPath } = require("node:url");
const { callersOf } = require("./calls/origins.cjs");
const edited = (process.env.TWINRUN_EDITED ?? "[]") === "[]" ? undefined : require("./edited.cjs");

const LOADER = /^node:internal\/modules\/|\/node_modules\/(jest-runtime|@jest\/transform)\//;
// Taken now: a test may replace them.
const { openSync, writeSync } = fs;
const [log = "", main = ""] = [process.env.TWINRUN_LOADED, process.argv[1]];
// Vite reads what it runs as any program would.
const runsWhatItReads = /\/(vitest|vite-node)(\.mjs)?$/.test(main);
const listed = new Set();
/** @type {number | undefined} */
let descriptor;

/** @type {(kind: "main" | "run" | "types", path: string, holds?: () => boolean) => void} */
function list(kind, path, holds = () => true) {
  // Of a package, its folder says enough.
  const line = `${kind}\t${/^.*\/node_modules\/(@[^/]+\/)?[^/]+/.exec(path)?.[0] ?? path}\n`;
  // A manifest is none of its code.
  if (!path.startsWith("/work/") || path.endsWith("/package.json") || listed.has(line) || !holds()) return;
  listed.add(line);
  writeSync((descriptor = descriptor ?? openSync(log, "a")), line);
}

/** Watching must never be why a check fails. @param {() => void} work */
function quietly(work) {
  try {
    work();
  } catch {
    // The package then counts as not seen, and the checks are tried without it.
  }
}

/** @typedef {(path: string, callers: (depth: number) => string[]) => void} Listener */

/** @type {(owner: any, name: string, listeners: Listener[]) => void} */
function watch(owner, name, listeners) {
  const original = owner[name];
  /** @type {(this: unknown, file: unknown, ...rest: unknown[]) => unknown} */
  const read = function (file, ...rest) {
    quietly(() => {
      // Jest's tests have a `URL` of their own.
      const path = typeof file === "string" ? file : Object(file).href ? fileURLToPath(String(file)) : "";
      for (const listener of listeners) listener(path, (depth) => callersOf(read, depth));
    });
    return original.call(this, file, ...rest);
  };
  owner[name] = read;
}

/** @type {(path: string, callers: (depth: number) => string[]) => boolean} */
const isLoading = (path, callers) => (runsWhatItReads && !path.endsWith(".json")) || LOADER.test(callers(1)[0] ?? "");

/** @type {Listener} */
function listLoaded(path, callers) {
  if (/\.d\.[cm]?ts$/.test(path)) list("types", path);
  else if (/\.([cm]?[jt]sx?|json|vue|svelte)$/.test(path)) list("run", path, () => isLoading(path, callers));
}

/** @type {Listener[]} */
const forEdited = edited ? [(path, callers) => edited.opened(path, callers, isLoading)] : [];

quietly(() => list("main", fs.realpathSync(main)));
watch(fs, "readFileSync", [listLoaded, ...forEdited]);
watch(fs.promises, "readFile", [listLoaded, ...forEdited]);
if (edited) {
  for (const name of ["readFile", "createReadStream", "open", "openSync"]) watch(fs, name, forEdited);
  watch(fs.promises, "open", forEdited);
}
// Some loaders read by other means.
process.on("exit", () => {
  quietly(() => Object.keys(require.cache).forEach((path) => list("run", path)));
  quietly(() => edited?.noteScripts());
});
