// How many of a place's calls are kept. `harness/calls.md` has the rules.
"use strict";
// Taken now: a test may replace them.
const { readdirSync, statSync } = require("node:fs");
const log = require("./log.cjs");

const [BATCH, BATCH_OF_OTHERS] = [50, 10];
const [MOST_CALLS, MOST_EXTENSIONS, MOST_BYTES] = [1000, 1000, 2 << 20];
const BYTES_BETWEEN_LOOKS = 16 << 10;
/** From so many bytes on, a site is kept only until it has run so often in this process. */
const THINNING = [{ start: 12 << 20, runs: 5 }, { start: 8 << 20, runs: 100 }];
/** What a line counts for at least, as a side also keeps only so many lines. */
const BYTES_OF_A_LINE = 70;
const folder = `${process.env.TWINRUN_CALLS}`;
let [extensionsLeft, batchesOfOthersLeft] = [MOST_EXTENSIONS, 500];
let [nextLook, bytes] = [0, 0];
let [mostRuns, hasThinned] = [Infinity, false];
/** For each site, `log.crossings` at its first run in this test, and how many runs it has room for. @type {Map<number, { start: number, most: number }>} */
const others = new Map();

function bytesOfAllProcesses() {
  if (log.size() < nextLook) return bytes;
  nextLook = log.size() + BYTES_BETWEEN_LOOKS;
  try {
    bytes = readdirSync(folder).reduce((sum, name) => sum + statSync(`${folder}/${name}`).size, 0);
  } catch {
    bytes = Math.max(bytes, MOST_BYTES);
  }
  return bytes;
}

function beginTest() {
  const size = Math.max(bytesOfAllProcesses(), log.lines() * BYTES_OF_A_LINE);
  [mostRuns, hasThinned] = [THINNING.find(({ start }) => size >= start)?.runs ?? Infinity, false];
}

/** Counts a run of the site. What is left of the record is for those that have not run often. @type {(site: import("./sites.cjs").Site) => boolean} */
function keeps(site) {
  site.runs = (site.runs ?? 0) + 1;
  // The calls in these need their context.
  if (site.runs <= mostRuns || site.role === "test" || site.role === "hook" || site.role === "async") return true;
  if (!hasThinned) log.write("cut", "thin");
  hasThinned = true;
  return false;
}

/** Whether a site may go on past a batch. Writes its answer down too. @type {(count: number) => boolean} */
function extend(count) {
  const answer = count >= MOST_CALLS ? "cut" : extensionsLeft > 0 && bytesOfAllProcesses() < MOST_BYTES ? "more" : "cut\tearly";
  log.write(answer);
  if (answer === "more") extensionsLeft -= 1;
  return answer === "more";
}

/** Reads and own results are kept in smaller batches, while they keep pace with calls into packages. @type {(site: number, count: number) => boolean} */
function hasRoomForOther(site, count) {
  if (count === 1) others.set(site, { start: log.crossings(), most: BATCH_OF_OTHERS });
  const room = count < BATCH_OF_OTHERS ? undefined : others.get(site);
  if (room === undefined) return count <= BATCH_OF_OTHERS;
  const keepsPace = count === room.most && log.crossings() - room.start >= count - 1;
  if (keepsPace && count < MOST_CALLS && batchesOfOthersLeft-- > 0) room.most += BATCH_OF_OTHERS;
  return count <= room.most;
}

module.exports = { BATCH, beginTest, extend, hasRoomForOther, keeps };
