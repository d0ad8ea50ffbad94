// Inside a side under callgrind, which writes what it has counted whenever a process asks for its priority.
"use strict";
const { getPriority } = require("node:os");
const { firstItems, isLazy } = require("./observing.cjs");

/** Builds the arguments, and gives what makes the call. @typedef {() => () => unknown} Prepared */
/** @typedef {(source: string) => () => any} Compile */

const [WARM_UPS, PASSES, CALLS_IN_A_PASS] = [3, 3, 8];
let marks = 0;

/** The number of the file with the count since the last mark. */
function mark() {
  getPriority();
  return ++marks;
}

/** Building the arguments and the receiver is not the call's cost. @type {(source: string, compile: Compile) => Prepared} */
function prepare(source, compile) {
  for (let at = source.indexOf("("); at > 0; at = source.indexOf("(", at + 1)) {
    const [callee, given] = [source.slice(0, at), source.slice(at + 1, -1)];
    const [, receiver = "null", method] = /^(.*\))(\.[\w$]+)?$/s.exec(callee) ?? [];
    try {
      return compile(`((o, given) => () => ${receiver === "null" ? callee : `o${method ?? ""}`}(...given))(${receiver}, [${given}])`);
    } catch {
      continue;
    }
  }
  return () => compile(source);
}

/** Whether all the calls return. @type {(calls: (() => any)[]) => boolean} */
function perform(calls) {
  try {
    for (const call of calls) {
      const result = call();
      if (isLazy(result)) firstItems(result);
    }
    return true;
  } catch {
    return false;
  }
}

/** @type {(prepared: Prepared[]) => [number, boolean]} */
function counted(prepared) {
  /** @type {(() => unknown)[]} */
  const calls = [];
  const areBuilt = perform(prepared.map((one) => () => void calls.push(one())));
  mark();
  const isValid = perform(calls) && areBuilt;
  return [mark(), isValid];
}

const idle = () => () => {};

/** What nothing costs, and then each group. @type {(item: {warm: string[], groups: string[][]}, compile: Compile) => [number, boolean][]} */
function count({ warm, groups }, compile) {
  const prepared = (/** @type {string[]} */ sources) => sources.map((source) => prepare(source, compile));
  for (const one of prepared(warm)) for (let turn = 0; turn < WARM_UPS; turn++) perform([() => one()()]);
  for (let turn = 0; turn < WARM_UPS * Math.sign(warm.length); turn++) counted([idle]);
  return [[idle], ...groups.map(prepared)].map(counted);
}

/**
 * Once the compiler has optimised them, as in a program that makes such calls often. For nothing, and then for each
 * call, a few passes: the least is the one with no compiling and no garbage collection in it.
 * @type {(item: {sources: string[], rounds: number}, compile: Compile) => {calls: number, passes: [number, boolean][][]}}
 */
function steady({ sources, rounds }, compile) {
  const prepared = [idle, ...sources.map((source) => prepare(source, compile))];
  const inTurn = prepared.map((one) => () => one()());
  for (let round = 0; round < rounds; round++) perform(inTurn);
  const passes = Array.from({ length: PASSES }, () => prepared.map((one) => counted(Array(CALLS_IN_A_PASS).fill(one))));
  return { calls: CALLS_IN_A_PASS, passes };
}

module.exports = { count, steady };
