// Whose code a file, a function or an object is. A function is the package's whose source holds its text.
"use strict";
const { isProxy } = require("node:util").types;

/** Any other origin is a package's name. */
const [OWN, RUNNER, STANDARD] = ["<own>", "<runner>", ""];
/** Rewritten code reaches the recorder by this name, so each of the repository's functions has it in its text. */
const RECORDER = "__twinrun__";
const RUNNERS =
  /^((jest|vitest|chai|sinon|jasmine|tap)(-.*)?|@(jest|vitest|sinonjs|tapjs)\/.*|expect(\.js)?|mocha|ava|tape|uvu|should|testdouble|proxyquire|rewire|fast-check|tinyspy|tslib|@babel\/runtime|@swc\/helpers)$/;
/** Large, and loaded by runners. Where the repository imports one, its calls are known by that. */
const TOOLS = /^(typescript|ts-node|ts-jest|tsx|esbuild|vite(-node)?|rollup|nyc|istanbul.*|@(babel|swc)\/.*|babel-.*|caniuse-lite|prettier)$/;
const FINDS_A_CALLER = /(require\(|from ?)["'](callsites?|caller|caller-(path|callsite)|parent-module|get-caller-file)["']/;
/** A module that does nothing else is short. In a bundle, the same signs say little of the package. @type {(text: string) => boolean} */
const parsesItsStack = (text) => text.length < 4000 && /stackTraceLimit *=/.test(text) && /\/\^?(\\s[*+]| +)?at(\\s| )/.test(text);
/** A shorter one may be in any package. */
const SHORTEST_TEXT = 20;
const { getOwnPropertyDescriptor, getOwnPropertyNames, getPrototypeOf } = Object;
/** @type {any} */
const threads = require("node:worker_threads");
const isLoadersThread = Boolean(threads.isInternalThread ?? threads.workerData?.lock);
const textOf = Function.prototype.call.bind(Function.prototype.toString);

/** @type {Map<string, { name: string, text: string }>} */
const sources = new Map();
const callerFinders = new Set();
/** @type {Map<string, string>} */
const byText = new Map();
/** @type {[WeakMap<object, string>, WeakMap<object, string>, WeakMap<object, string>]} */
const [byFunction, byPrototype, literals] = [new WeakMap(), new WeakMap(), new WeakMap()];

/** JavaScript takes these marks for blanks. @type {(text: string) => string} */
const inserted = (text) => `\v${text}\f`;

/** A function's text without what was inserted, in which it may end. @type {(text: string) => string} */
const asWritten = (text) => (text.includes(RECORDER) ? text.replace(/\v[^\f]*\f?/g, "") : text);

/** @type {(origin: string) => boolean} */
const isPackage = (origin) => origin !== STANDARD && origin !== OWN && origin !== RUNNER;

/** @type {(path: string) => string} */
const nameIn = (path) => /^.*\/node_modules\/((?:@[^/]+\/)?[^/]+)/.exec(path)?.[1] ?? "";

/** @type {(path: string) => string} */
function ofFile(path) {
  const name = nameIn(path);
  if (name) return RUNNERS.test(name) || name.startsWith(".") ? RUNNER : name;
  return /^(file:\/\/)?\/work\//.test(path) ? OWN : STANDARD;
}

/** @type {(path: string, text: string) => void} */
function sawSource(path, text) {
  const name = ofFile(path);
  if (!isPackage(name) || TOOLS.test(name)) return;
  sources.set(path, { name, text });
  if (FINDS_A_CALLER.test(text) || parsesItsStack(text)) callerFinders.add(name);
}

/** Such a package would take a function around it for its caller. @type {(name: string) => boolean} */
const looksAtItsCaller = (name) => callerFinders.has(name);

/** The value of a property that is no getter, the object's own or inherited. @type {(object: any, key: PropertyKey) => any} */
function peek(object, key) {
  for (let holder = object; holder !== null && !isProxy(holder); holder = getPrototypeOf(holder)) {
    const property = getOwnPropertyDescriptor(holder, key);
    if (property) return property.value;
  }
  return undefined;
}

/** Brings the sources up to date, and gives a function's text as they would have it. */
let toSearchFor = (/** @type {string} */ text) => text;

/** For a runtime that compiles each module, and tells of none as it loads. @type {(loaded: () => string[], compiled: (path: string) => string) => void} */
function searchCompiled(loaded, compiled) {
  const [seen, squeezed] = [new Set(), (/** @type {string} */ text) => text.replace(/\s+/g, "")];
  toSearchFor = (text) => {
    for (const path of loaded()) if (!seen.has(path) && seen.add(path) && isPackage(ofFile(path)) && !TOOLS.test(ofFile(path))) sawSource(path, squeezed(compiled(path)));
    return squeezed(text);
  };
}

/** @type {(text: string) => boolean} */
const isNative = (text) => /\[native code\]\s+\}$/.test(text.slice(-20));

/** @type {(text: string) => string} */
function search(text) {
  if (text.length < SHORTEST_TEXT || isNative(text)) return STANDARD;
  const wanted = toSearchFor(text);
  for (const source of sources.values()) if (source.text.includes(wanted)) return source.name;
  return STANDARD;
}

/** @type {(callee: Function) => string} */
function ofFunction(callee) {
  let origin = byFunction.get(callee);
  if (origin !== undefined) return origin;
  const text = textOf(callee);
  origin = peek(callee, "_isMockFunction") || peek(callee, "isSinonProxy") ? RUNNER : text.includes(RECORDER) ? OWN : byText.get(text);
  if (origin === undefined) byText.set(text, (origin = search(text)));
  byFunction.set(callee, origin);
  return origin;
}

/** The package that made it, or one that it extends. @type {(prototype: object | null) => string} */
function ofPrototype(prototype) {
  if (prototype === null || isProxy(prototype)) return STANDARD;
  let origin = byPrototype.get(prototype);
  if (origin !== undefined) return origin;
  const members = getOwnPropertyNames(prototype).map((key) => getOwnPropertyDescriptor(prototype, key)?.value);
  const isRoot = getPrototypeOf(prototype) === null && Boolean(getOwnPropertyDescriptor(prototype, "isPrototypeOf"));
  const firsts = isRoot ? [] : members.filter((member) => typeof member === "function").slice(0, 2).map(ofFunction);
  origin = firsts.find(isPackage) ?? (ofPrototype(getPrototypeOf(prototype)) || (firsts.includes(OWN) ? OWN : STANDARD));
  byPrototype.set(prototype, origin);
  return origin;
}

/** @type {(value: any) => string} */
function ofValue(value) {
  if (typeof value === "function") return literals.get(value) ?? ofFunction(value);
  if (typeof value !== "object" || value === null) return STANDARD;
  return literals.get(value) ?? (isProxy(value) ? STANDARD : ofPrototype(getPrototypeOf(value)));
}

/** As an add-on's objects are. No source holds their methods. @type {(value: object) => boolean} */
function isOfANativeClass(value) {
  const maker = peek(value, "constructor");
  return typeof maker === "function" && isNative(textOf(maker)) && !(peek(maker, "name") in globalThis) && ofValue(value) === STANDARD;
}

/** The files of the functions that led to this one, the nearest first. @type {(callee: Function, depth: number) => string[]} */
function callersOf(callee, depth) {
  const { prepareStackTrace, stackTraceLimit } = Error;
  try {
    const files = (/** @type {unknown} */ _, /** @type {NodeJS.CallSite[]} */ sites) => sites.map((site) => site.getFileName() ?? "");
    Object.assign(Error, { stackTraceLimit: depth, prepareStackTrace: files });
    const trace = { stack: [] };
    Error.captureStackTrace(trace, callee);
    return trace.stack;
  } finally {
    Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  }
}

module.exports = { OWN, RECORDER, RUNNER, STANDARD, asWritten, callersOf, inserted, isLoadersThread, isOfANativeClass, isPackage, literals, looksAtItsCaller, nameIn, ofFile, ofFunction, ofValue, peek, sawSource, searchCompiled };
