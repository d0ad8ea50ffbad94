// Has the repository's modules rewritten as they load, after any compiler and by whichever loader.
"use strict";
const fs = require("node:fs");
/** @type {any} */
const Module = require("node:module");
const { fileURLToPath } = require("node:url");
/** @type {any} */
const vm = require("node:vm");
const { OWN, RECORDER, callersOf, ofFile, sawSource } = require("./origins.cjs");

const MOST_BYTES = 2 << 20;
const { existsSync } = fs;
const parser = `${process.env.TWINRUN_CALLS}.parser.cjs`;
/** Jest runs a module again for each file of tests. @type {Map<string, { code: string, testFile: string }>} */
const rewritten = new Map();
/** Most of a check's processes run none of the repository's code, so the rest loads late. */
const late = () => ({ ...require("./recorder.cjs"), ...require("./sites.cjs"), log: require("./log.cjs"), running: require("./running.cjs") });
/** @type {ReturnType<typeof late> | undefined} */
let parts;
/** @type {((recorder: object) => void)[]} */
const realms = [];
/** Whether a loader of the project's compiles what Node.js reads. */
let hasLoader = /--(experimental-)?loader\b/.test(`${process.env.NODE_OPTIONS} ${process.execArgv}`);

/** A global `let` is quick to reach, and no property of the global object. @param {object} [context] */
function enterRealm(context) {
  const script = new vm.Script(`let ${RECORDER}; (recorder) => { ${RECORDER} = recorder }`);
  const give = context ? script.runInContext(context) : script.runInThisContext();
  if (parts) give(parts.recorder);
  else realms.push(give);
}

function start() {
  parts = parts ?? late();
  for (const give of realms.splice(0)) give(parts.recorder);
  return parts;
}

/** @typedef {"script" | "wrapped" | "module"} Form */

/** Nothing for what is no JavaScript of that form. @type {(code: string, form: Form) => any} */
function parse(code, form) {
  const options = { ecmaVersion: "latest", locations: true, preserveParens: true, allowHashBang: true, allowReturnOutsideFunction: true };
  for (const sourceType of form === "module" ? ["module"] : ["script", "module"]) {
    try {
      const tree = require(parser).parse(code, { ...options, sourceType });
      // Node.js also reads a CommonJS file as a module, to find its exports in its text.
      return form !== "module" || tree.body.some((/** @type {any} */ { type }) => /^(Import|Export)/.test(type)) ? tree : undefined;
    } catch {
      continue;
    }
  }
  return undefined;
}

/** @type {(code: string, name: unknown, form: Form) => string} */
function loaded(code, name, form) {
  if (typeof code !== "string" || typeof name !== "string" || !name.includes("/work/")) return code;
  const path = name.startsWith("file:") ? fileURLToPath(name) : name.replace(/\?.*/, "");
  if (ofFile(path) !== OWN) {
    sawSource(path, code);
    require("./running.cjs").sawLoad(path);
    return code;
  }
  if (code.length > MOST_BYTES || code.includes(RECORDER) || !existsSync(path)) return code;
  const { beginTest, log, placeOf, running, safely, sites } = start();
  const work = () => {
    const key = `${path}\n${code}`;
    const tree = rewritten.has(key) ? undefined : parse(code, form);
    if (tree) {
      const made = require("./rewriting.cjs").rewrite(code, path, tree, form === "wrapped");
      for (const site of made.named.flatMap((number) => sites[number] ?? [])) log.write("site", placeOf(site, "call", site.package ?? ""));
      log.write("site", JSON.stringify({ file: path.slice("/work/".length) }));
      running.note("rewritten", path);
      rewritten.set(key, made);
    }
    const made = rewritten.get(key);
    if (made?.testFile) beginTest(made.testFile, "");
    return made?.code;
  };
  return safely(work) ?? code;
}

/** @type {(owner: any, name: string, change: (given: any[]) => void) => void} */
function beforeEachCall(owner, name, change) {
  if (!owner[name]) return;
  owner[name] = new Proxy(owner[name], {
    apply: (original, receiver, given) => (change(given), Reflect.apply(original, receiver, given)),
    construct: (original, given, made) => (change(given), Reflect.construct(original, given, made)),
  });
}

/** Node.js runs TypeScript with blanks in the place of its types. @type {(source: any, path: string) => any} */
function asModule(source, path) {
  const isTyped = /\.m?ts$/.test(path);
  if (!/\.m?[jt]s$/.test(path) || (isTyped && (hasLoader || !Module.stripTypeScriptTypes))) return source;
  const { emitWarning } = process;
  try {
    process.emitWarning = () => {};
    const code = isTyped ? Module.stripTypeScriptTypes(String(source)) : String(source);
    const made = loaded(code, path, "module");
    return made === code ? source : typeof source === "string" ? made : Buffer.from(made);
  } catch {
    return source;
  } finally {
    process.emitWarning = emitWarning;
  }
}

/** Node.js reads a module through `fs`. A loader would serve too, but costs each process a thread. @type {(owner: any, name: string) => void} */
function rewriteWhatIsImported(owner, name) {
  const original = owner[name];
  /** @type {(this: unknown, file: any, ...rest: unknown[]) => unknown} */
  const read = function (file, ...rest) {
    const isImport = file?.protocol === "file:" && callersOf(read, 2).some((caller) => caller.startsWith("node:internal/modules/esm/"));
    const source = original.call(this, file, ...rest);
    if (!isImport) return source;
    return source.then ? source.then((/** @type {unknown} */ bytes) => asModule(bytes, fileURLToPath(file))) : asModule(source, fileURLToPath(file));
  };
  owner[name] = read;
}

enterRealm();
beforeEachCall(Module.prototype, "_compile", (given) => (given[0] = loaded(given[0], given[1], "script")));
beforeEachCall(vm, "compileFunction", (given) => (given[0] = loaded(given[0], given[2]?.filename, "script")));
beforeEachCall(vm, "SourceTextModule", (given) => (given[0] = loaded(given[0], given[1]?.identifier, "script")));
for (const name of ["Script", "runInThisContext", "runInContext"]) {
  beforeEachCall(vm, name, (given) => (given[0] = loaded(given[0], given[given.length - 1]?.filename, "wrapped")));
}
const { createContext } = vm;
vm.createContext = (/** @type {any[]} */ ...given) => {
  const isNew = typeof given[0] !== "object" || given[0] === null || !vm.isContext(given[0]);
  const context = createContext(...given);
  if (isNew) enterRealm(context);
  // Jest makes one for each file of tests.
  if (parts && callersOf(vm.createContext, 4).some((caller) => caller.includes("jest-environment"))) parts.beginTest("", "");
  return context;
};
rewriteWhatIsImported(fs, "readFileSync");
rewriteWhatIsImported(fs.promises, "readFile");
Module.syncBuiltinESMExports();
