// The process that holds one side's bundle. It takes the orders that `python/worker.py` describes, on descriptor 4,
// and answers on 3. In place of a fork, the bundle runs anew.
"use strict";
const { readFileSync, readSync, writeSync } = require("node:fs");
const { createRequire } = require("node:module");
const { compileFunction } = require("node:vm");
const counting = require("./counting.cjs");
const { DETAILS, hooks, state } = require("./feeling.cjs");
const { DEEPEST, ancestors, firstItems, isLazy, lookInto, raised, textOf } = require("./observing.cjs");

const [ORDERS, ANSWERS] = [4, 3];
const [MOST_FELT_STEPS, MOST_TRACED_STEPS, MOST_COUNTED_STEPS, MOST_COMPARISONS] = [40_000, 600_000, 1_500_000, 500];
const POLLUTION = "(§, Object.keys(Object.prototype))";

const load = () => JSON.parse(readFileSync(process.argv[2] ?? "", "utf8"));
/** @type {{folder: string, specifier: string, imports: Record<string, string>, counted: boolean}} */
const setup = load();
const code = readFileSync(`${setup.folder}/bundle.cjs`, "utf8");
const AsyncFunction = /** @type {FunctionConstructor} */ (Object.getPrototypeOf(async () => {}).constructor);

/** One copy of the library, which is made when it is first used. */
class Copy {
  /** @param {() => string} read */
  constructor(read) {
    this.read = read;
    /** @type {Function | undefined} */
    this.run = undefined;
    /** @type {{library: any, names: Record<string, unknown>} | undefined} */
    this.made = undefined;
  }

  compiled() {
    return (this.run ??= compileFunction(this.read(), ["module", "exports", "require", "$twinrun"], { filename: "bundle.cjs" }));
  }

  get() {
    if (this.made) return this.made;
    const module = { exports: /** @type {any} */ ({}) };
    this.compiled()(module, module.exports, createRequire(`${setup.folder}/site/`), hooks);
    const library = module.exports[setup.specifier];
    const names = new Function("library", `${Object.values(setup.imports).join("\n")}\nreturn { ${Object.keys(setup.imports)} }`)(library);
    return (this.made = { library, names: { ...names, firstItems } });
  }

  /** What awaits gives its value in a list, so that a promise stays one. @type {(source: string) => () => any} */
  compile(source) {
    const { names } = this.get();
    const made = source.includes("(await ") ? new AsyncFunction(...Object.keys(names), `return [${source}]`) : new Function(...Object.keys(names), `return ${source}`);
    return made.bind(undefined, ...Object.values(names));
  }

  /** @type {(source: string) => Promise<[any]>} */
  async value(source) {
    const result = this.compile(source)();
    return source.includes("(await ") ? result : [result];
  }

  /** @type {(source: string, depth: number) => Promise<Record<string, any>>} */
  async observe(source, depth) {
    /** @type {Record<string, any>} */
    const seen = {};
    try {
      await lookInto(seen, "§", (await this.value(source))[0], depth);
      if (/__proto__|prototype/.test(source)) seen[POLLUTION] = textOf(Object.keys(Object.prototype));
      return seen;
    } catch (error) {
      return { "§": raised(error) };
    }
  }
}

/** @type {Record<number, [string, number]>} */
let newLines = {};
/** @type {Set<string>} */
let watched = new Set();
const plain = new Copy(() => code);
const instrumented = new Copy(() => {
  const made = JSON.parse(readFileSync(`${setup.folder}/instrumented.json`, "utf8"));
  newLines = made.newLines;
  return made.code;
});

/** @type {<T>(mostSteps: number, run: () => Promise<T>) => Promise<T>} */
async function stepping(mostSteps, run) {
  instrumented.get();
  state.features.clear();
  Object.assign(state, { steps: 0, latest: 0, mostSteps });
  return run().finally(() => (state.mostSteps = 0));
}

/** The watched lines that the last run ran. */
const linesRun = () => [...state.features].map((feature) => newLines[feature / DETAILS]).filter((line) => line && watched.has(line.join(":")));
/** @type {(text: string) => number} */
function digest(text) {
  let sum = 0;
  for (let at = 0; at < text.length; at++) sum = (Math.imul(sum, 31) + text.charCodeAt(at)) | 0;
  return sum;
}

/** @type {(source: string) => Promise<unknown>} */
async function delivered(source) {
  const value = await (await instrumented.value(source))[0];
  if (isLazy(value)) firstItems(value);
  return textOf(value);
}

/** Where it is defined in the bundle. */
const placeOf = (/** @type {unknown} */ value) => (typeof value === "function" ? code.indexOf(Function.prototype.toString.call(value)) : null);

/** The public functions among the fields of these objects. @type {(owners: any[]) => Record<string, number | null>} */
function functionsOf(owners) {
  const fields = owners.flatMap((owner) => Object.entries(Object.getOwnPropertyDescriptors(owner)).map(([key, field]) => [key, field.value ?? (field.enumerable && owner[key])]));
  return Object.fromEntries(fields.filter(([key, one]) => typeof one === "function" && /^[A-Za-z][\w$]*$/.test(key) && key !== "constructor").map(([key, one]) => [key, placeOf(one)]));
}

/** @type {Record<string, (item: any) => unknown>} */
const OPERATIONS = {
  async observe(source) {
    const seen = await plain.observe(source, 0);
    if (watched.size === 0) return seen;
    await stepping(MOST_TRACED_STEPS, () => instrumented.observe(source, 0));
    const lines = linesRun();
    for (const line of lines) watched.delete(line?.join(":") ?? "");
    return lines.length > 0 ? { ...seen, lines } : seen;
  },
  evaluate: (source) => plain.value(source).then(([value]) => textOf(value)).catch(raised),
  async trace(source) {
    const outcome = await stepping(MOST_TRACED_STEPS, () => delivered(source).catch(raised));
    const branches = [...state.features].filter((feature) => feature % DETAILS === 0).sort();
    return [state.steps > MOST_TRACED_STEPS ? null : outcome, state.steps + 1, digest(branches.join()), linesRun().map((line) => line?.join(":"))];
  },
  async feel(source) {
    const seen = await stepping(MOST_FELT_STEPS, () => instrumented.observe(source, DEEPEST - 1));
    const outcomes = Object.values(seen).map((one) => (typeof one === "string" ? one : one[0]));
    return [state.steps > MOST_FELT_STEPS ? null : digest(outcomes.join("\n")), typeof seen["§"] === "string", state.steps + 20, [...state.features]];
  },
  async compared(source) {
    const comparisons = new Map();
    instrumented.get();
    state.comparisons = comparisons;
    await OPERATIONS.feel?.(source);
    state.comparisons = undefined;
    return [...comparisons.values()].flat().slice(-MOST_COMPARISONS).map((hint) => JSON.parse(hint));
  },
  is_countable: ([source]) => stepping(MOST_COUNTED_STEPS, () => delivered(source).catch(raised)).then(() => state.steps <= MOST_COUNTED_STEPS),
  count: (item) => counting.count(item, (source) => plain.compile(source)),
  steady: (item) => counting.steady(item, (source) => plain.compile(source)),
  async test(text) {
    /** @type {(() => unknown)[]} */
    const tests = [];
    const given = { library: plain.get().library, assert: require("node:assert/strict"), test: (/** @type {string} */ _, /** @type {any} */ run) => tests.push(run) };
    const helpers = { createHash: require("node:crypto").createHash, inspect: require("node:util").inspect };
    new Function(...Object.keys({ ...given, ...helpers }), text.replace(/^import .*/gm, ""))(...Object.values({ ...given, ...helpers }));
    await tests[0]?.();
    return true;
  },
  exports() {
    const { library } = plain.get();
    const whole = library.default?.default ?? library.default;
    return { ...functionsOf([Object(library.default), library]), default: placeOf(whole) };
  },
  inspect(name) {
    const value = plain.compile(name)();
    if (Object(value) !== value) throw new TypeError(value === undefined ? "it exports no such name" : `it is a ${typeof value}, and no function or class`);
    const prototypes = value.prototype ? [value.prototype, ...ancestors(value.prototype)].filter((one) => (placeOf(one.constructor) ?? -1) >= 0) : [];
    const isClass = typeof value === "function" && /^class\b/.test(Function.prototype.toString.call(value));
    return { place: placeOf(value), name: String(value.name ?? ""), length: Number(value.length) || 0, is_class: isClass, methods: functionsOf(prototypes), statics: functionsOf([value]) };
  },
};

/** @param {string} text */
function send(text) {
  const bytes = Buffer.from(`${text}\n`);
  for (let at = 0; at < bytes.length; ) at += writeSync(ANSWERS, bytes, at);
}

async function serve() {
  const { operation, items, watch } = load();
  watched = new Set(Object.entries(watch).flatMap(([path, lines]) => lines.map((/** @type {number} */ line) => `${path}:${line}`)));
  for (const item of items) {
    const answer = await (async () => OPERATIONS[operation]?.(item))().catch(raised);
    for (const key of Object.keys(Object.prototype)) Reflect.deleteProperty(Object.prototype, key);
    send(JSON.stringify(answer));
  }
}

async function main() {
  // A promise that never settles must read as a hang, and one that nobody awaits as nothing.
  setInterval(() => {}, 1 << 30);
  process.on("unhandledRejection", () => {});
  try {
    plain.get();
    send("{}");
  } catch (error) {
    send(JSON.stringify({ library: raised(error) }));
  }
  const order = Buffer.alloc(1);
  while (readSync(ORDERS, order) > 0) {
    if (order.toString() === "r") await serve();
    if (order.toString() !== "q") continue;
    plain.made = instrumented.made = undefined;
    send("\n!0");
  }
  process.exit(0);
}

void main();
