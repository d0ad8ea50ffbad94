// Inside a side: what came of an expression, in the form that `python/observing.py` describes.
"use strict";
const { types } = require("node:util");

/** @typedef {string | [string, string, string[], boolean]} Outcome */

const [MOST_ASPECTS, MOST_ITEMS, DEEPEST, LONGEST_TEXT] = [80, 6, 2, 400];
const NOT_PLAIN = Symbol("not plain");
/** What the engine says of a value that the code was not written for. */
const ACCIDENT = /^Cannot (read|set|convert|destructure|use|create|mix|assign)|is not (a function|iterable|defined|a constructor|an object)|called on|^Invalid (array length|count value|code point)/;
const IN_FULL = { depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity, sorted: true };

const quoted = (/** @type {string} */ text) => JSON.stringify(text).replace(/[^ -~]/g, (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`);
const isName = (/** @type {string} */ key) => /^[A-Za-z_$][\w$]*$/.test(key) && key !== "__proto__";
const isLazy = (/** @type {any} */ value) => typeof value?.next === "function" && Symbol.iterator in value;

/** As source, with an object's keys in a fixed order. @type {(value: any, depth?: number) => string} */
function plain(value, depth = 0) {
  if (typeof value === "string") return quoted(value);
  if (typeof value === "function" || typeof value === "symbol" || depth > 60) throw NOT_PLAIN;
  if (value === null || typeof value !== "object") return Object.is(value, -0) ? "-0" : `${value}${typeof value === "bigint" ? "n" : ""}`;
  const [inner, prototype] = [(/** @type {unknown} */ one) => plain(one, depth + 1), Object.getPrototypeOf(value)];
  if (prototype === Array.prototype) {
    if (value.length > 1e6) throw NOT_PLAIN;
    return `[${value.map(inner).join(", ")}${value.length > 0 && !(value.length - 1 in value) ? "," : ""}]`;
  }
  if (prototype === Object.prototype || prototype === null) {
    const fields = Object.keys(value).sort().map((key) => `${isName(key) ? key : `[${quoted(key)}]`}: ${inner(value[key])}`);
    const all = [...(prototype ? [] : ["__proto__: null"]), ...fields];
    if (typeof value.then === "function" || isLazy(value)) throw NOT_PLAIN;
    return all.length > 0 ? `{ ${all.join(", ")} }` : "{}";
  }
  if (prototype === Map.prototype || prototype === Set.prototype) return `new ${prototype.constructor.name}(${inner([...value])})`;
  if (prototype === Date.prototype) return `new Date(${Number.isNaN(value.getTime()) ? "NaN" : quoted(value.toISOString())})`;
  if (prototype === RegExp.prototype) return `new RegExp(${quoted(value.source)}, ${quoted(value.flags)})`;
  if (prototype === Buffer.prototype) return `Buffer.from("${value.toString("hex")}", "hex")`;
  if (types.isTypedArray(value)) return `new ${value[Symbol.toStringTag]}(${inner([...value])})`;
  if (types.isArrayBuffer(value)) return `${inner(new Uint8Array(value))}.buffer`;
  if (types.isDataView(value)) return `new DataView(${inner(value.buffer)}, ${value.byteOffset}, ${value.byteLength})`;
  throw NOT_PLAIN;
}

/** @type {(text: string, value: unknown) => string} */
function bounded(text, value) {
  const onBase = (/** @type {string} */ one) => one.replace(/\/head\/(?=site|dependencies|needs)/g, "/base/");
  const same = onBase(text);
  if (same.length <= LONGEST_TEXT) return same;
  const whole = typeof value === "string" ? value : require("node:util").inspect(value, IN_FULL);
  const digest = require("node:crypto").createHash("sha256").update(onBase(whole)).digest("hex").slice(0, 12);
  return `${same.slice(0, 160)}…${same.slice(-80)} (${same.length} characters, SHA-256 ${digest})`;
}

/** A class has no name here, as a minifier may give it any. @type {(value: any) => string} */
function textOf(value) {
  try {
    return bounded(plain(value), value);
  } catch (error) {
    if (error !== NOT_PLAIN) throw error;
  }
  if (typeof value !== "object") return `<${typeof value}>`;
  if (Array.isArray(value)) return `<list of ${value.length}>`;
  return typeof value.then === "function" ? "<promise>" : isLazy(value) ? "<iterator>" : "<object>";
}

/** @type {(value: any) => any[]} */
function ancestors(value) {
  const prototype = Object.getPrototypeOf(value);
  return prototype && prototype !== Object.prototype ? [prototype, ...ancestors(prototype)] : [];
}

/** @type {(error: any) => Outcome} */
function raised(error) {
  if (!(error instanceof Error)) return [typeof error, typeof error === "string" ? bounded(error, error) : "", [], true];
  const message = String(error.message);
  // The bundler may rename a class, and a class may leave its name to the one that it extends.
  const given = error.name === error.constructor?.name ? error.name.replace(/^_+|\d+$/g, "") : String(error.name);
  const isUnnamed = Object.hasOwn(globalThis, given) && Reflect.get(globalThis, given) !== error.constructor;
  return [isUnnamed ? `subclass of ${given}` : given, bounded(message, message), ancestors(error).map((one) => String(one.name)), !ACCIDENT.test(message)];
}

/** @type {(items: Iterable<unknown>) => unknown[]} */
function firstItems(items) {
  const found = [];
  for (const item of items) if (found.push(item) === 2000) break;
  return found;
}

/** @type {(value: any, text: string) => [string, (value: any) => unknown][]} */
function aspects(value, text) {
  /** @type {(key: string | number) => [string, (value: any) => unknown]} */
  const field = (key) => [isName(`${key}`) ? `§.${key}` : `§[${JSON.stringify(key)}]`, (one) => one[key]];
  if (text === "<iterator>") return [["firstItems(§)", firstItems]];
  if (text === "<promise>") return [["(await §)", (one) => one]];
  if (Array.isArray(value)) return [["§.at(-1)", (one) => one.at(-1)], ...[...value.keys()].slice(0, Math.min(MOST_ITEMS, value.length - 1)).map(field), ["JSON.stringify(§)", JSON.stringify]];
  if (text !== "<object>") return [];
  const getters = ancestors(value).flatMap((one) => Object.entries(Object.getOwnPropertyDescriptors(one)).flatMap(([key, { get }]) => (get ? [key] : [])));
  const keys = [...new Set([...Object.keys(value), ...getters, ...(value instanceof Error ? ["name"] : [])])];
  const isOwn = (/** @type {string} */ method) => typeof value[method] === "function" && !(/** @type {any} */ (Object.prototype)[method] === value[method]);
  /** @type {[boolean, string, (value: any) => unknown][]} */
  const offered = [
    [isOwn("toString"), "String(§)", String],
    [isOwn("valueOf") || isOwn("toJSON"), isOwn("toJSON") ? "§.toJSON()" : "§.valueOf()", (one) => (one.toJSON ? one.toJSON() : one.valueOf())],
    [Symbol.iterator in value, "firstItems(§)", firstItems],
  ];
  const fields = keys.filter((key) => !/^[_$]/.test(key) && typeof Object.getOwnPropertyDescriptor(value, key)?.value !== "function");
  return [...offered.filter(([has]) => has).map(([, name, read]) => /** @type {[string, typeof read]} */ ([name, read])), ...fields.sort().map(field)];
}

/** @type {(seen: Record<string, Outcome>, path: string, value: any, depth: number) => Promise<void>} */
async function lookInto(seen, path, value, depth) {
  const text = (seen[path] = textOf(value));
  if (!text.startsWith("<")) {
    // Equal objects may still list their keys in another order.
    if (typeof value === "object" && text.includes(": ") && !/\dn\b/.test(text) && depth === 0) seen[`JSON.stringify(${path})`] = textOf(JSON.stringify(value));
    return;
  }
  const isHolder = text !== "<object>" || ancestors(value).length === 0;
  for (const [aspect, read] of aspects(value, text)) {
    if (Object.keys(seen).length >= MOST_ASPECTS || path.length > 120) return;
    if (depth >= DEEPEST && !isHolder && aspect !== "String(§)") continue;
    const inner = aspect.replace("§", () => path);
    try {
      await lookInto(seen, inner, text === "<promise>" ? await value : read(value), depth + Number(!isHolder));
    } catch (error) {
      seen[inner] = raised(error);
    }
  }
}

module.exports = { DEEPEST, ancestors, firstItems, isLazy, lookInto, raised, textOf };
