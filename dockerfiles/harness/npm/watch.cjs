// Lists, as they are read, the files that this process runs as modules and the type declarations that it reads.
// It is never on the stack while a module runs, so errors and warnings look as they would without it.
"use strict";
const fs = require("node:fs");
const { fileURLToPath } = require("node:url");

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
  if (!path.startsWith("/work/") || listed.has(line) || !holds()) return;
  listed.add(line);
  writeSync((descriptor = descriptor ?? openSync(log, "a")), line);
}

/** @param {Function} callee */
function isCalledByLoader(callee) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    Object.assign(Error, { stackTraceLimit: 1, prepareStackTrace: (/** @type {unknown} */ _, /** @type {NodeJS.CallSite[]} */ [site]) => site?.getFileName() });
    const trace = { stack: "" };
    Error.captureStackTrace(trace, callee);
    return LOADER.test(trace.stack);
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

/** Watching must never be why a check fails. @param {() => void} work */
function quietly(work) {
  try {
    work();
  } catch {
    // The package then counts as not seen, and the checks are tried without it.
  }
}

/** @type {(owner: any, name: string) => void} */
function watch(owner, name) {
  const original = owner[name];
  /** @type {(this: unknown, file: unknown, ...rest: unknown[]) => unknown} */
  const read = function (file, ...rest) {
    quietly(() => {
      const path = file instanceof URL ? fileURLToPath(file) : typeof file === "string" ? file : "";
      if (/\.d\.[cm]?ts$/.test(path)) list("types", path);
      else if (/\.([cm]?[jt]sx?|json|vue|svelte)$/.test(path)) {
        list("run", path, () => (runsWhatItReads && !path.endsWith(".json")) || isCalledByLoader(read));
      }
    });
    return original.call(this, file, ...rest);
  };
  owner[name] = read;
}

quietly(() => list("main", fs.realpathSync(main)));
watch(fs, "readFileSync");
watch(fs.promises, "readFile");
// Some loaders read by other means.
process.on("exit", () => quietly(() => Object.keys(require.cache).forEach((path) => list("run", path))));
