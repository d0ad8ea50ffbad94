// This process's file of calls. `harness/calls.md` has the format.
"use strict";
// Taken now: a test may replace them.
const { openSync, writeSync, writeFileSync } = require("node:fs");
const { env } = process;

const SHORT_VALUE = 24;
/** Past what `step` keeps of all processes together. */
const MOST_BYTES = 17 << 20;
const path = `${env.TWINRUN_CALLS}/${process.pid}-${process.hrtime.bigint()}`;
/** @type {Map<string, string>} */
const numbers = new Map();
/** A program that a test starts makes its calls for that test. */
let unwritten = env.TWINRUN_TEST ?? "";
let [bytes, lines] = [0, 0];
let isLeftOut = false;
/** How many calls into packages and callbacks from them there have been. */
let crossings = 0;
/** @type {number | undefined} */
let descriptor;

/** @param {string[]} fields */
function write(...fields) {
  if (bytes > MOST_BYTES) return;
  bytes += writeSync((descriptor = descriptor ?? openSync(path, "a")), `${unwritten}${fields.join("\t")}\n`);
  lines += 1;
  unwritten = "";
}

/** @type {(text: string) => string} */
function shared(text) {
  if (text.length <= SHORT_VALUE || bytes > MOST_BYTES) return text;
  if (!numbers.has(text)) {
    numbers.set(text, `#${numbers.size}`);
    lines += 1;
    unwritten += `value\t${text}\n`;
  }
  return numbers.get(text) ?? text;
}

/** @type {(place: string, given: string, outcome: string, after?: string) => void} */
const call = (place, given, outcome, after = given) => {
  if (place.startsWith('{"kind":"call')) crossings += 1;
  if (!isLeftOut) write("call", ...[place, given, outcome, after === given ? "" : after].map(shared));
};

/** @type {(file: string, name: string, leavesOut: boolean) => void} */
function beginTest(file, name, leavesOut) {
  isLeftOut = leavesOut;
  const fields = ["test", file, name, file ? "file" : "no"].map((field) => field.replace(/[\t\n\0]/g, " "));
  write(...fields);
  env.TWINRUN_TEST = `${fields.join("\t")}\n`;
}

/** Into a file of its own, as the other may be what failed. @param {any} error */
function crashed(error) {
  // The test is at the end of its stack itself.
  if (/call stack/.test(error?.message)) return;
  writeFileSync(`${path}-crash`, `crashed\t${String(error?.stack).replace(/\s+/g, " ")}\n`);
}

const size = () => bytes;

module.exports = { beginTest, call, crashed, crossings: () => crossings, lines: () => lines, size, write };
