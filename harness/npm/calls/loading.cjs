// Has the repository's modules rewritten as they load, after any compiler and by whichever loader.
"use strict";
const fs = require("node:fs");
/** @type {any} */
const Module = require("node:module");
const { fileURLToPath, pathToFileURL } = require("node:url");
const { MessageChannel, receiveMessageOnPort } = require("node:worker_threads");
/** @type {any} */
const vm = require("node:vm");
const { OWN, RECORDER, asWritten, callersOf, ofFile, sawSource } = require("./origins.cjs");

/** Jest runs a module again for each file of tests. @type {Map<string, import("./sites.cjs").Placed>} */
const placed = new Map();
/** Most of a check's processes run none of the repository's code, so the rest loads late. */
const late = () => ({ ...require("./recorder.cjs"), ...require("./sites.cjs"), ...require("./modules.cjs") });
/** @type {ReturnType<typeof late> | undefined} */
let parts;
/** @type {((recorder: object) => void)[]} */
const realms = [];
/** @type {import("node:worker_threads").MessagePort[]} */
const ports = [];

/** A global `let` is quick to reach, and no property of the global object. @param {object} [context] */
function enterRealm(context) {
  const script = new vm.Script(`let ${RECORDER}; [(recorder) => { ${RECORDER} = recorder }, Object.getPrototypeOf(() => {})]`);
  const [give, functions] = context ? script.runInContext(context) : script.runInThisContext();
  // Tests compare a function's text, and send it to browsers and workers.
  functions.toString = new Proxy(functions.toString, { apply: (original, receiver) => asWritten(Reflect.apply(original, receiver, [])) });
  if (parts) give(parts.recorder);
  else realms.push(give);
}

function start() {
  parts = parts ?? late();
  for (const give of realms.splice(0)) give(parts.recorder);
  return parts;
}

/** @type {(code: string, name: unknown, form: import("./syntax.cjs").Form) => string} */
function loaded(code, name, form) {
  if (typeof code !== "string" || typeof name !== "string" || !name.includes("/work/")) return code;
  const path = name.startsWith("file:") ? fileURLToPath(name) : name.replace(/\?.*/, "");
  if (ofFile(path) !== OWN) {
    sawSource(path, code);
    require("./running.cjs").sawLoad(path);
    return code;
  }
  const key = `${path}\n${code}`;
  const made = placed.get(key) ?? start().safely(() => start().rewritten(code, path, form));
  if (!made) return code;
  start().announce(path, made, !placed.has(key));
  placed.set(key, made);
  return made.code;
}

/** What a loader of the project's has compiled can be seen only by one that is registered after it. @param {Function} register */
function followLoader(register) {
  const { port1, port2 } = new MessageChannel();
  const { announce, onUnknownSite, sites } = start();
  ports.push(port1);
  port1.unref();
  onUnknownSite(() => {
    for (const port of ports) {
      for (let next = receiveMessageOnPort(port); next; next = receiveMessageOnPort(port)) {
        const { path, code, made } = next.message;
        for (const [index, site] of made?.sites.entries() ?? []) sites[made.first + index] = site;
        if (made) announce(path, made, true);
        else loaded(code, path, "module");
      }
    }
  });
  register(pathToFileURL(require.resolve("./loader.mjs")), { data: port2, transferList: [port2] });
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
  if (!/\.m?[jt]s$/.test(path) || (isTyped && !Module.stripTypeScriptTypes)) return source;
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
const { register } = Module;
if (register) {
  if (/--(experimental-)?loader\b/.test(`${process.env.NODE_OPTIONS} ${process.execArgv}`)) followLoader(register);
  Module.register = (/** @type {unknown[]} */ ...given) => (register(...given), followLoader(register));
}
rewriteWhatIsImported(fs, "readFileSync");
rewriteWhatIsImported(fs.promises, "readFile");
Module.syncBuiltinESMExports();
