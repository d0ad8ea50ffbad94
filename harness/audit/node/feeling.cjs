// Inside a side: what the instrumented bundle calls. `steering/__init__.py` describes what is made of it.
// Only plain values are looked at, so that none of the library's code runs for it.
"use strict";

const [DETAILS, RANKS, CHANGED] = [4096, 4, 0];
const [PER_SITE, MOST_MEMBERS, LONGEST_TEXT] = [4, 3000, 600];
const TOO_MANY_STEPS = Symbol("too many steps");
const PLACES = new Map([["startsWith", "prefix"], ["endsWith", "suffix"]]);
const TYPES = /** @type {Record<string, string[]>} */ ({ string: ["str"], number: ["number"], boolean: ["bool"], bigint: ["bigint"], function: ["Callable"], Array: ["list"], Set: ["set"], Uint8Array: ["bytes"] });

/** @typedef {[string, unknown, unknown]} Hint */

const state = {
  steps: 0,
  latest: 0,
  mostSteps: 0,
  /** @type {Set<number>} */
  features: new Set(),
  /** Only while they are asked for. @type {Map<number, string[]> | undefined} */
  comparisons: undefined,
};
/** @type {unknown[]} */
const firsts = [];

const isNumber = (/** @type {any} */ value) => typeof value === "number" && Math.abs(value) < 1e70;
const isText = (/** @type {unknown} */ value) => typeof value === "string";
const isRecord = (/** @type {any} */ value) => typeof value === "object" && value !== null && [Object.prototype, null].includes(Object.getPrototypeOf(value));
const cut = (/** @type {string} */ text) => text.slice(0, LONGEST_TEXT);

/** As Python reads it. A class of Unicode's stands as one of its letters. @param {RegExp} pattern */
const sourceOf = ({ source }) =>
  source
    .replace(/\\u\{(\w+)\}/g, (_, code) => `\\U${code.padStart(8, "0")}`)
    .replace(/\\[pP]\{([^}]*)\}/g, (_, name) => (/^(Lu|Upper)/.test(name) ? "\u00c9" : name.startsWith("N") ? "\u0661" : /^(Emoji|Ext|RGI)/.test(name) ? "\u{1f600}" : "\u00e9"))
    .replace(/\(\?<\w+>/g, "(")
    .replaceAll("[^]", "[\\s\\S]");

/** @type {(table: any) => unknown[]} */
function membersOf(table) {
  const all = table instanceof Set || table instanceof Map ? [...table.keys()] : Array.isArray(table) ? table : isRecord(table) ? Object.keys(table) : [];
  return all.slice(0, MOST_MEMBERS);
}

/** @type {(value: any, type: string) => Hint[]} */
function typed(value, type) {
  const seen = Array.isArray(value) ? ["list", value.length] : isNumber(value) || (isText(value) && value.length <= LONGEST_TEXT) ? value : undefined;
  return seen === undefined ? [] : [["type", seen, Object.hasOwn(TYPES, type) ? TYPES[type] : [String(type)]]];
}

/** @type {(what: string, one: any, other: any) => Hint[]} */
function hints(what, one, other) {
  if (what === "turned") return hints("limit", other, one);
  if (what === "limit" || what === "versus") {
    if (isNumber(one) && isNumber(other)) return [[what === "limit" ? "limit" : "number", one, other]];
    if (!isText(one) || !isText(other)) return [];
    return [["equal", cut(one), cut(other)], ...(what === "versus" ? [/** @type {Hint} */ (["equal", cut(other), cut(one)])] : [])];
  }
  if (what === "mask" || what === "modulo") return Number.isSafeInteger(one) && Number.isSafeInteger(other) && other > Number(what === "modulo") ? [[what, one, other]] : [];
  if (what === "instanceof" || what === "isArray") return what === "isArray" ? typed(other, "Array") : typed(one, other?.name);
  if (what === "converted") return isText(other) && other ? [[what, cut(other), null]] : [];
  if (what === "in") return hints("has", other, one);
  const [pattern, text] = one instanceof RegExp ? [one, other] : [other, one];
  if (pattern instanceof RegExp && isText(text)) {
    const rest = cut(text.slice(what === "exec" || what === "test" ? pattern.lastIndex : 0));
    return [["pattern", new RegExp(pattern).exec(rest)?.[0] || rest, [sourceOf(pattern), 0]]];
  }
  if (isText(one)) {
    if (!isText(other) || !other) return [];
    return [[PLACES.get(what) ?? "inside", cut(one), cut(other)], ...(other.length === 1 && /ncludes|ndexOf/.test(what) ? [/** @type {Hint} */ (["members", other, [...cut(one)]])] : [])];
  }
  if (what === "index" && Array.isArray(one)) return [];
  const members = membersOf(one).map((member) => (isRecord(one) && isNumber(other) ? Number(member) : member));
  const alike = members.filter(isText(other) ? isText : isNumber);
  return (isText(other) || isNumber(other)) && alike.length > 0 ? [["members", isText(other) ? cut(other) : other, alike]] : [];
}

/** Of a site, the first comparisons and the latest. The sites end in the order in which they last ran. @type {(site: number, found: Hint[]) => void} */
function note(site, found) {
  const known = state.comparisons?.get(site) ?? [];
  const fresh = found.map((hint) => JSON.stringify([site, ...hint])).filter((hint) => !known.includes(hint));
  state.comparisons?.delete(site);
  state.comparisons?.set(site, fresh.length > 0 ? [...known.slice(0, PER_SITE * (found[0]?.[0] === "equal" ? 3 : 1)), ...fresh] : known);
}

/** Finer in changed code, where a boundary or an entry of a table may be what changed. @type {(site: number, what: string, one: any, other: any) => number} */
function nearness(site, what, one, other) {
  const isChanged = site % RANKS === CHANGED;
  if (what === "limit" || what === "turned" || what === "versus") {
    if (typeof one !== "number" || typeof other !== "number") return Number(one === other);
    const distance = isChanged && what !== "versus" ? Math.min(32 - Math.clz32(Math.min(Math.abs(one - other), 1e6)), 10) : 0;
    return Number(one > other) * 2 + Number(one === other) + 3 * distance;
  }
  if (!isChanged) return 0;
  if ((what === "mask" || what === "modulo") && typeof one === "number" && typeof other === "number") {
    const rest = what === "mask" ? one & other : one % other;
    return rest === 0 ? 1 : rest >= other - 1 ? 2 : 3;
  }
  const isMember = isText(other) && (one instanceof Set || one instanceof Map ? one.has(other) : isRecord(one) && Object.hasOwn(one, other));
  return isMember ? ((other.charCodeAt(0) || 0) + other.length * 7) % 64 : 0;
}

const hooks = {
  /** @param {number} site */
  hit(site) {
    if (!state.mostSteps) return;
    const feature = site * DETAILS;
    if (site % RANKS === CHANGED) {
      // A branch of changed code counts anew for each that it follows, and so does its second run.
      state.features.add(feature + (state.latest % (DETAILS - 2)) + 2).add(feature + Number(state.features.has(feature)));
      state.latest = site / RANKS;
    }
    state.features.add(feature);
    if (++state.steps > state.mostSteps) throw TOO_MANY_STEPS;
  },
  /** @type {<T>(site: number, value: T) => T} */
  first: (site, value) => (firsts[site >> 2] = value),
  /** @type {<T>(site: number, what: string, value: T) => T} */
  next(site, what, value) {
    if (!state.mostSteps) return value;
    state.features.add(site * DETAILS + 1 + nearness(site, what, firsts[site >> 2], value));
    if (state.comparisons) note(site, hints(what, firsts[site >> 2], value));
    return value;
  },
  /** @type {(site: number, value: unknown, type: string) => void} */
  typed: (site, value, type) => state.comparisons && note(site, typed(value, type)),
  /** An object with a few plain fields may hold options. @type {<T>(site: number, keys: string[], value: T) => T} */
  read(site, keys, value) {
    const fields = state.comparisons && isRecord(value) ? Object.getOwnPropertyDescriptors(value) : undefined;
    if (!fields || Object.keys(fields).length > 40) return value;
    const usable = keys.map((key) => [key, Object.hasOwn(fields, key) ? fields[key]?.value : undefined]).filter(([, one]) => one === undefined || typeof one === "boolean");
    note(site, usable.map(([key, one]) => ["key", Object.keys(fields), [key, one ?? false]]));
    return value;
  },
};

module.exports = { DETAILS, hooks, state };
