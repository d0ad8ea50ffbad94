// Bounded copies of values, as JSON. They run no getter and no proxy, and hold for the values of any realm.
"use strict";
const { types } = require("node:util");
const { OWN, isPackage, literals, ofFunction, ofValue, peek } = require("./origins.cjs");

const [DEPTH, VALUES] = [6, 400];
const [MOST_ITEMS, MOST_CHARACTERS, MOST_DIGESTED] = [200, 8000, 1 << 20];
/** A long text counts as several values. */
const CHARACTERS_OF_A_VALUE = 4000;
/** What a package's objects hold grows fast, and counts only where it is read. */
const OBJECT_DEPTH = 2;
/** A literal with more fields than this, and with methods of the repository's, is no record of data. */
const FIELDS_OF_A_RECORD = 24;
const CUT = { $: "cut" };
/** Without its first part, a run of digits would take time by the square of its length. */
const VERSION = /(?<!\d)\d+\.\d+\.\d+/g;
const LONE_SURROGATE = /\p{Surrogate}/gu;
/** An object with a `toString` and one of these is a value. */
const SIGNS_OF_A_VALUE = ["toJSON", "valueOf", "equals", "eq", "compare", "isSame"];
const { stringify } = JSON;
const { getOwnPropertyDescriptor, getPrototypeOf, keys } = Object;
const { getTime } = Date.prototype;
const RealDate = Date;

/** How many more values the current snapshot may take. */
let left = 0;
/** Such objects, as an application's own, are handed to every other function. @type {WeakSet<object>} */
const services = new WeakSet();

/** @type {(type: string, value: unknown) => object} */
const typed = (type, value) => ({ $: "typed", type, value });

/** @type {(text: string) => number} */
function digest(text) {
  let hash = 0;
  for (let index = 0; index < text.length; index++) hash = (Math.imul(hash, 31) + text.charCodeAt(index)) | 0;
  return hash;
}

/** @type {(value: string) => unknown} */
function text(value) {
  const start = value.slice(0, MOST_CHARACTERS).replace(LONE_SURROGATE, "\uFFFD");
  if (value.length <= MOST_CHARACTERS) return start;
  if (left <= 0) return CUT;
  left -= Math.min(value.length, MOST_DIGESTED) / CHARACTERS_OF_A_VALUE;
  return typed("text", { start, rest: digest(value.slice(MOST_CHARACTERS - 20, MOST_DIGESTED).replace(VERSION, "")) });
}

/** @type {(value: any) => string} */
function className(value) {
  const maker = typeof value === "function" ? value : peek(value, "constructor");
  const name = typeof maker === "function" ? peek(maker, "name") : undefined;
  return typeof name === "string" && name ? name : "Object";
}

/** @type {(error: any, tag: string) => object} */
function failure(error, tag) {
  if (Object(error) !== error) return { $: tag, class: typeof error, family: [typeof error], message: String(error) };
  const names = [];
  for (let holder = error; holder !== null && !types.isProxy(holder); holder = getPrototypeOf(holder)) names.push(peek(holder, "name"), className(holder));
  const [family, message] = [[...new Set(names.filter((name) => typeof name === "string"))], peek(error, "message")];
  return { $: tag, class: family[0], family, message: typeof message === "string" ? text(message.slice(0, MOST_CHARACTERS)) : "" };
}

/** @type {(items: Iterable<unknown>, length: number, depth: number) => unknown} */
function list(items, length, depth) {
  const start = [];
  for (const item of items) if (start.push(take(item, depth - 1)) === MOST_ITEMS) break;
  return length === start.length ? start : typed("list", { length, start });
}

/** @type {(object: object, names: string[], depth: number) => unknown} */
function entries(object, names, depth) {
  /** @type {Record<string, unknown>} */
  const start = Object.create(null);
  for (const name of names.slice(0, MOST_ITEMS)) {
    const property = getOwnPropertyDescriptor(object, name);
    start[name === "$" ? "$$" : name.replace(LONE_SURROGATE, "\uFFFD")] = property && "value" in property ? take(property.value, depth - 1) : CUT;
  }
  return names.length <= MOST_ITEMS ? start : typed("list", { length: names.length, start });
}

/** @type {(value: any) => unknown} */
function textAsAValue(value) {
  const isThePackages = (/** @type {string} */ name) => typeof peek(value, name) === "function" && isPackage(ofFunction(peek(value, name)));
  const isLive = ["then", "emit", "next"].some((name) => peek(value, name));
  if (isLive || !isThePackages("toString") || !SIGNS_OF_A_VALUE.some(isThePackages)) return undefined;
  try {
    return text(String(value.toString()));
  } catch {
    return CUT;
  }
}

/** @type {(value: any, depth: number) => unknown} */
function builtIn(value, depth) {
  if (types.isDate(value)) return typed("Date", new RealDate(getTime.call(value)).toJSON());
  if (types.isRegExp(value)) return typed("RegExp", RegExp.prototype.toString.call(value));
  if (types.isMap(value)) return typed("Map", list(Map.prototype.entries.call(value), Reflect.get(Map.prototype, "size", value), depth + 1));
  if (types.isSet(value)) return typed("Set", list(Set.prototype.values.call(value), Reflect.get(Set.prototype, "size", value), depth));
  if (types.isUint8Array(value)) return typed("bytes", text(Buffer.from(value.subarray(0, MOST_DIGESTED)).toString("latin1")));
  if (types.isTypedArray(value)) return typed(className(value), list(value, value.length, depth));
  if (types.isNativeError(value) || typeof peek(value, "stack") === "string") return failure(value, "error");
  return value instanceof URL || value instanceof URLSearchParams ? typed(className(value), text(value.toString())) : undefined;
}

/** @type {(value: any, depth: number) => unknown} */
function compound(value, depth) {
  if (Array.isArray(value)) return list(Array.prototype.values.call(value), value.length, depth);
  const prototype = getPrototypeOf(value);
  const isLiteral = prototype === null || (getPrototypeOf(prototype) === null && !isPackage(ofValue(value)));
  const known = isLiteral ? undefined : builtIn(value, depth);
  if (known !== undefined) return known;
  const names = types.isModuleNamespaceObject(value) ? undefined : keys(value);
  // A literal with a package's methods is an object of that package.
  const methods = isLiteral && names ? names.slice(0, MOST_ITEMS).map((name) => peek(value, name)).filter((member) => typeof member === "function") : [];
  const origins = methods.map(ofFunction);
  const origin = isLiteral ? (origins.includes(OWN) ? "" : (origins.find(isPackage) ?? "")) : ofValue(value);
  if (!names || (!isLiteral && origin !== OWN && !isPackage(origin))) return { $: "opaque", type: className(value) };
  if (names.length > FIELDS_OF_A_RECORD && origins.includes(OWN)) services.add(value);
  if (isLiteral && !origin) return entries(value, names, depth);
  const fields = names.filter((name) => !/^[_$]/.test(name));
  if (origin === OWN) return typed(className(value), entries(value, fields, depth));
  if (isLiteral) literals.set(value, origin);
  return { $: "object", class: className(value), text: textAsAValue(value), fields: entries(value, fields, Math.min(depth, OBJECT_DEPTH)) };
}

/** @type {(value: any, depth: number) => unknown} */
function take(value, depth) {
  left--;
  switch (typeof value) {
    case "string":
      return text(value);
    case "boolean":
      return value;
    case "number":
      return Number.isFinite(value) ? value : typed("number", String(value));
    case "undefined":
      return typed("undefined", null);
    case "bigint":
    case "symbol":
      return typed(typeof value, text(value.toString()));
    case "function":
      return { $: "opaque", type: "function" };
    default:
      if (value === null) return null;
      if (depth <= 0 || left <= 0 || services.has(value) || value === process.env || types.isProxy(value)) return CUT;
      try {
        return compound(value, depth);
      } catch {
        // An object may claim a built-in's prototype and lack its insides.
        return CUT;
      }
  }
}

/** @type {(value: unknown, depth?: number, values?: number) => string} */
function snapshot(value, depth = DEPTH, values = VALUES) {
  left = values;
  return stringify(take(value, depth));
}

/** @type {(error: unknown) => string} */
const thrown = (error) => stringify(failure(error, "throws"));

module.exports = { className, digest, snapshot, thrown };
