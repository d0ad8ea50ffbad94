// What rewritten code calls. Each function gives back what it was given, or what behaves as that does.
"use strict";
const { statSync } = require("node:fs");
const { isPromise, isProxy } = require("node:util").types;
const log = require("./log.cjs");
const { OWN, RUNNER, STANDARD, callersOf, isOfANativeClass, isPackage, literals, looksAtItsCaller, ofFile, ofFunction, ofValue, peek } = require("./origins.cjs");
const room = require("./room.cjs");
const running = require("./running.cjs");
const { placeOf, siteAt, sites } = require("./sites.cjs");
const { className, snapshot, thrown } = require("./snapshots.cjs");

/** @typedef {import("./sites.cjs").Site} Site */
/** A call under way: its place, and its arguments as they were. @typedef {{ place: string, given: string }} Begun */
/** One run of one of the repository's functions. @typedef {{ site?: Site, begun?: Begun, awaited?: Begun }} Context */

/** The count of a site that is recorded no more in this test. */
const SPENT = 0xffff;
const [ARGUMENT_DEPTH, ARGUMENT_VALUES] = [5, 100];
/** Who calls a function is slow to find out, and seldom changes within a test. */
const LOOKS_AT_THE_CALLER = 2;
const STARTED = Date.now();
/** It is no change if a call that is a whole statement gives an object in its place, as for chaining. */
const NOTHING = '{"$":"opaque","type":"undefined"}';
const { apply, construct } = Reflect;
const { getOwnPropertyNames } = Object;
const { bind } = Function.prototype;
const { then } = Promise.prototype;

/** How often each site has run in this test. Sites past its end share the places of others. */
const counts = new Uint16Array(1 << 18);
const MASK = counts.length - 1;
/** The sites at which something came from a package in this test. Only those go on past a batch. @type {Set<Site | undefined>} */
const crossed = new Set();
/** The call that gave each promise. @type {WeakMap<object, Begun>} */
const promised = new WeakMap();
/** What was read from a mock, such as the list of its calls. @type {WeakSet<object>} */
const partsOfMocks = new WeakSet();
/** While it works, a package's `toString` may come back into the repository's code. */
let isBusy = false;
/** The path that was last given to `readFileSync`. @type {unknown} */
let opened;

/** The test goes on, whatever happens to the recorder. @type {<T>(work: () => T) => T | undefined} */
function safely(work) {
  if (isBusy) return undefined;
  isBusy = true;
  try {
    return work();
  } catch (error) {
    return void log.crashed(error);
  } finally {
    isBusy = false;
  }
}

/** The site, unless it has run enough in this test. @type {(number: number) => Site | undefined} */
function open(number) {
  const count = counts[number & MASK] ?? 0;
  if (count === SPENT) return undefined;
  const site = siteAt(number);
  const hasRoom = count === 0 || count % room.BATCH !== 0 || (crossed.has(site) && safely(() => room.extend(count)));
  const goesOn = hasRoom && (site === undefined || room.keeps(site));
  counts[number & MASK] = goesOn ? count + 1 : SPENT;
  return goesOn ? site : undefined;
}

/** Whether this run of a site has its read or its own result kept. @type {(number: number, site: Site) => boolean} */
function keepsOther(number, site) {
  const count = counts[number & MASK] ?? 0;
  const hasRoom = room.hasRoomForOther(number, count);
  if (hasRoom && count === room.BATCH) crossed.add(site);
  return hasRoom;
}

/** @type {(value: any, ...around: (Site | undefined)[]) => void} */
function noteIfPromised(value, ...around) {
  if (promised.has(value)) for (const site of around) crossed.add(site);
}

/** @type {(values: unknown[]) => string} */
const argumentsOf = (values) => snapshot(values, ARGUMENT_DEPTH, ARGUMENT_VALUES);

/** @type {(value: any) => unknown} */
const shallowCopy = (value) => (Array.isArray(value) ? value.slice() : { ...value });

/** @type {(begun: Begun | undefined, value: unknown) => void} */
const returned = (begun, value) => begun && safely(() => log.call(begun.place, begun.given, snapshot(value)));

/** @type {(begun: Begun | undefined, error: unknown) => void} */
const failed = (begun, error) => begun && safely(() => log.call(begun.place, begun.given, thrown(error)));

/** @type {(file: string, name: string, leavesOut?: boolean) => void} */
function beginTest(file, name, leavesOut = false) {
  counts.fill(0, 0, sites.length);
  crossed.clear();
  running.beginTest(name !== "");
  log.beginTest(file, name, leavesOut);
  room.beginTest();
}

/** A module is about to run. @type {(path: string, made: import("./sites.cjs").Placed, isNew: boolean) => void} */
function announce(path, { named, testFile }, isNew) {
  safely(() => {
    if (testFile) beginTest(testFile, "");
    if (!isNew) return;
    for (const site of named) log.write("site", placeOf(site, "call", site.package ?? ""));
    log.write("site", JSON.stringify({ file: path.slice("/work/".length) }));
    running.note("rewritten", path);
  });
}

/** The source names a package there, but none of it runs. @type {(value: any) => boolean} */
const isOfAMock = (value) => (typeof value === "function" && ofFunction(value) === RUNNER) || partsOfMocks.has(value);

/** @type {(site: Site, callee: Function, owner?: unknown) => string} */
function packageCalled(site, callee, owner) {
  const origin = ofFunction(callee);
  if (origin === OWN || origin === RUNNER || (origin === STANDARD && isOfAMock(owner))) return STANDARD;
  const known = origin || site.package || ofValue(callee) || ofValue(owner);
  return isPackage(known) ? known : STANDARD;
}

/** @type {(site: Site, origin: string, callee: Function, owner?: unknown) => Function} */
function recording(site, origin, callee, owner) {
  const title = site.package || !site.role || typeof owner === "function" ? site.path : `${className(owner)}.${site.name}`;
  const place = placeOf(site, "call", origin, title);
  crossed.add(site);
  // The mocks of `node:test` are proxies.
  if (!isProxy(callee)) running.saw(origin);
  if (looksAtItsCaller(origin)) {
    log.call(place, '[{"$":"cut"}]', '{"$":"cut"}');
    return apply(bind, callee, [owner]);
  }
  return function (/** @type {unknown[]} */ ...values) {
    const given = safely(() => argumentsOf(values));
    // The repository has no name for what it wrote in the call, so only what that holds can be seen to change.
    const held = site.inline ? values.map((value, at) => (site.inline?.includes(at) ? shallowCopy(value) : value)) : values;
    /** @type {(outcome: () => string) => void} */
    const end = (outcome) => safely(() => log.call(place, given ?? "[]", outcome(), values.some((value) => typeof value === "object") ? argumentsOf(held) : given));
    try {
      const value = new.target ? construct(callee, values) : apply(callee, owner, values);
      end(() => {
        if (value === undefined && site.isDropped) return NOTHING;
        if (Object(value) !== value) return snapshot(value);
        promised.set(value, { place: placeOf(site, "call", origin, `await ${title}`, `await ${site.name}`), given: given ?? "[]" });
        // None of these tells whose it is.
        if (isProxy(value) || (typeof value === "function" ? ofFunction(value) === STANDARD : isOfANativeClass(value))) literals.set(value, origin);
        return snapshot(value);
      });
      return value;
    } catch (error) {
      end(() => thrown(error));
      throw error;
    }
  };
}

/** @type {(site: Site, owner: any) => unknown} */
function forMethod(site, owner) {
  const begun = site.name === "then" && isPromise(owner) ? promised.get(owner) : undefined;
  if (begun) {
    crossed.add(site);
    /** @type {(handler: unknown, note: typeof returned) => unknown} */
    const noting = (handler, note) => (typeof handler === "function" ? (/** @type {unknown} */ value) => (note(begun, value), handler(value)) : handler);
    return new Proxy({}, { get: () => (/** @type {unknown} */ good, /** @type {unknown} */ bad) => owner.then(noting(good, returned), noting(bad, failed)) });
  }
  const method = peek(owner, site.name);
  const mayBeOne = typeof method === "function" ? packageCalled(site, method, owner) : site.package || isPackage(ofValue(owner));
  if (!mayBeOne) return owner;
  /** @type {(_: unknown, key: PropertyKey) => unknown} */
  const get = (_, key) => {
    const callee = owner[key];
    if (typeof callee !== "function") return callee;
    const origin = safely(() => packageCalled(site, callee, owner));
    return (origin && safely(() => recording(site, origin, callee, owner))) || apply(bind, callee, [owner]);
  };
  return new Proxy({}, { get });
}

/** @type {(site: Site, origin: string, holder: string, field: string, value: unknown) => void} */
function noteRead(site, origin, holder, field, value) {
  if (isOfAMock(value)) return undefined;
  if (typeof value === "function") return running.sawNamed(origin, site.role === "argument");
  const taken = snapshot(value, 3, ARGUMENT_VALUES);
  if (taken.startsWith('{"$":"opaque"') || field === "stack" || field === "message") return undefined;
  log.call(placeOf(site, "read", origin, holder, field), "[]", taken);
  // A constant is all that some packages have.
  return taken.includes('"class":"Object"') ? undefined : running.saw(origin);
}

/** @type {(site: Site, owner: any) => unknown} */
function forRead(site, owner) {
  const origin = site.package || ofValue(owner);
  if (!isPackage(origin)) return owner;
  /** @type {(_: unknown, key: PropertyKey) => unknown} */
  const get = (_, key) => {
    const value = owner[key];
    // The mocks of `node:test` are proxies.
    if (!safely(() => isOfAMock(owner) || (key === "mock" && isProxy(owner)))) safely(() => noteRead(site, origin, site.package ?? className(owner), String(key), value));
    else if (Object(value) === value) partsOfMocks.add(value);
    return value;
  };
  return new Proxy({}, { get });
}

/** @type {(number: number, site: Site, values: unknown[], caller: () => string) => Context} */
function entered(number, site, values, caller) {
  if (site.role === "test" || site.role === "hook") {
    beginTest(site.file, site.name, site.namesTheManifest);
    return { site };
  }
  const times = counts[number & MASK] ?? 0;
  const origin = site.isCallback || times <= LOOKS_AT_THE_CALLER ? caller() : STANDARD;
  if (isPackage(origin)) {
    site.isCallback = true;
    crossed.add(site);
    log.call(placeOf(site, "callback", origin), "[]", snapshot(values));
  }
  const hasResult = keepsOther(number, site) && site.role !== "generator" && site.name !== "constructor" && origin !== RUNNER;
  return { site, begun: hasResult ? { place: placeOf(site, "own", ""), given: snapshot(values, 3, ARGUMENT_VALUES / 4) } : undefined };
}

/** Only for a promise that something else is sure to handle, as this counts as handling it. @type {(promise: Promise<unknown>, begun: Begun | undefined) => void} */
function follow(promise, begun) {
  // A subclass may start its work only when asked, and may have a constructor of its own.
  const isPlain = className(promise) === "Promise" && getOwnPropertyNames(promise).length === 0;
  if (begun && isPlain) apply(then, promise, [(/** @type {unknown} */ value) => returned(begun, value), (/** @type {unknown} */ error) => failed(begun, error)]);
}

/** @type {(site: Site, value: any) => Begun} */
const awaitedAt = (site, value) => promised.get(value) ?? { place: placeOf(site, "own", ""), given: "[]" };

/** @param {any} path */
function isWrittenNow(path) {
  try {
    return statSync(path).mtimeMs >= STARTED;
  } catch {
    return false;
  }
}

const recorder = {
  /** The context of code that is in no function. @type {Context} */
  outside: {},

  imports: () => safely(running.beginImport),

  /** @type {(begun: unknown, value: unknown) => unknown} */
  imported(_begun, value) {
    safely(running.endImport);
    return value;
  },

  /** @type {(number: number, owner: unknown) => unknown} */
  on(number, owner) {
    const site = open(number);
    if (site === undefined || Object(owner) !== owner) return owner;
    if (site.role) return safely(() => forMethod(site, owner)) ?? owner;
    return keepsOther(number, site) ? (safely(() => forRead(site, owner)) ?? owner) : owner;
  },

  /** @type {(number: number, callee: unknown) => unknown} */
  callee(number, callee) {
    const site = open(number);
    if (site === undefined || typeof callee !== "function") return callee;
    const origin = safely(() => packageCalled(site, callee));
    return (origin && safely(() => recording(site, origin, callee))) || callee;
  },

  /** @type {(number: number, value: unknown) => unknown} */
  named(number, value) {
    const site = counts[number & MASK] === 0 ? open(number) : undefined;
    if (site) safely(() => noteRead(site, site.package ?? "", site.package ?? "", site.name, value));
    return value;
  },

  /** @type {(number: number, ...values: unknown[]) => Context | undefined} */
  enter(number, ...values) {
    const site = open(number);
    if (site === undefined) return undefined;
    // What stands between a package and a callback, such as `Array.map`, is of no origin.
    const caller = () => callersOf(recorder.enter, 6).slice(1).map(ofFile).find((origin) => origin !== STANDARD) ?? STANDARD;
    return safely(() => entered(number, site, values, caller));
  },

  /** @type {(context: Context | undefined, value?: unknown) => unknown} */
  leave(context, value) {
    if (context === undefined) return value;
    const { site, begun } = context;
    context.begun = undefined;
    if (site?.role === "async" && isPromise(value)) {
      noteIfPromised(value, site);
      follow(value, promised.get(value) ?? begun);
    } else returned(begun, value);
    if (site?.role === "test") safely(running.look);
    return value;
  },

  /** @type {(path: unknown) => unknown} */
  opens: (path) => (opened = path),

  /** What a package puts into a file shows only when the repository reads it back. @type {(number: number, text: unknown) => unknown} */
  read(number, text) {
    const site = typeof text === "string" && isWrittenNow(opened) ? open(number) : undefined;
    if (site && keepsOther(number, site)) returned({ place: placeOf(site, "own", ""), given: "[]" }, text);
    return text;
  },

  /** @type {(context: Context | undefined, error: unknown) => void} */
  threw(context, error) {
    recorder.caught(context, error);
    failed(context?.begun, error);
  },

  /** @type {(context: Context | undefined, error?: unknown) => void} */
  caught(context, error) {
    if (context?.awaited === undefined) return;
    failed(context.awaited, error);
    context.awaited = undefined;
  },

  /** @type {(context: Context | undefined, number: number, value: unknown) => unknown} */
  waits(context, number, value) {
    const site = open(number);
    if (context === undefined || site === undefined) return value;
    noteIfPromised(value, site, context.site);
    const isAwaited = site.name === "await" || isPromise(value);
    context.awaited = isAwaited ? safely(() => awaitedAt(site, value)) : undefined;
    if (!isAwaited) returned(safely(() => awaitedAt(site, recorder)), value);
    return value;
  },

  /** @type {(context: Context | undefined, value: unknown) => unknown} */
  got(context, value) {
    if (context === undefined) return value;
    returned(context.awaited, value);
    context.awaited = undefined;
    return value;
  },

  /** @type {(number: number, value: unknown) => unknown} */
  asserted(number, value) {
    const site = isPromise(value) ? open(number) : undefined;
    noteIfPromised(value, site);
    if (site && isPromise(value)) follow(value, safely(() => awaitedAt(site, value)));
    return value;
  },

  /** @type {(number: number, items: any) => unknown} */
  each(number, items) {
    const site = counts[number & MASK] === SPENT ? undefined : siteAt(number);
    if (site === undefined) return items;
    const call = Array.isArray(items) ? undefined : promised.get(items);
    site.source = call ? JSON.parse(call.place).package : safely(() => ofValue(items));
    return items;
  },

  /** @type {(number: number, value: unknown) => void} */
  item(number, value) {
    const site = open(number);
    if (!site?.source || !isPackage(site.source)) return;
    crossed.add(site);
    returned({ place: placeOf(site, "call", site.source, "next"), given: "[]" }, value);
  },
};

module.exports = { announce, beginTest, recorder, safely };
