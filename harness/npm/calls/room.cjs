// Whether a place may go on past a batch of calls in one test. `harness/calls.md` has the rule.
"use strict";
// Taken now: a test may replace them.
const { readdirSync, statSync } = require("node:fs");
const log = require("./log.cjs");

const BATCH = 50;
const [MOST_CALLS, MOST_EXTENSIONS, MOST_BYTES] = [1000, 1000, 2 << 20];
const BYTES_BETWEEN_LOOKS = 16 << 10;
const folder = `${process.env.TWINRUN_CALLS}`;
let extensionsLeft = MOST_EXTENSIONS;
let nextLook = 0;

function bytesOfAllProcesses() {
  try {
    return readdirSync(folder).reduce((sum, name) => sum + statSync(`${folder}/${name}`).size, 0);
  } catch {
    return Infinity;
  }
}

/** Writes its answer down too. @type {(count: number) => boolean} */
function extend(count) {
  if (extensionsLeft > 0 && log.size() >= nextLook) {
    nextLook = log.size() + BYTES_BETWEEN_LOOKS;
    if (bytesOfAllProcesses() >= MOST_BYTES) extensionsLeft = 0;
  }
  const answer = count >= MOST_CALLS ? "cut" : extensionsLeft > 0 ? "more" : "cut\tearly";
  log.write(answer);
  if (answer === "more") extensionsLeft -= 1;
  return answer === "more";
}

module.exports = { BATCH, extend };
