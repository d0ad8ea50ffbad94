// What the rows of the benchmark share.
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { loadavg, tmpdir } from "node:os";
import { join } from "node:path";

/**
 * One measurement beside its baseline.
 * @typedef {{ what: string, figures: string, goal?: string, holds?: boolean }} Result
 */

/** The command line's. @typedef {{ rounds?: number, only?: string[], project?: string, upgrade?: string[] }} Options */

/** A module in `rows/` exports one as its default. `work` is an empty folder. @typedef {(work: string, options: Options) => AsyncIterable<Result>} Row */

/** @type {(action: () => unknown) => Promise<number>} */
export async function secondsOf(action) {
  const began = performance.now();
  await action();
  return (performance.now() - began) / 1000;
}

/** @type {(values: number[], share: number) => number} */
export const quantile = (values, share) => values.toSorted((one, other) => one - other)[Math.min(Math.floor(values.length * share), values.length - 1)] ?? NaN;

/** Of the last minute, to stand beside a figure. */
export const load = () => `load ${loadavg()[0]?.toFixed(1)}`;

export const median = (/** @type {number[]} */ values) => quantile(values, 0.5);

/**
 * The median of what each gives. They take turns, so that a busy moment of the machine falls on all alike.
 * @template {string} Name
 * @param {number} rounds
 * @param {Record<Name, () => Promise<number>>} contenders
 */
export async function medians(rounds, contenders) {
  const names = /** @type {Name[]} */ (Object.keys(contenders));
  const values = names.map(() => /** @type {number[]} */ ([]));
  for (let round = 0; round < rounds; round++) {
    for (const [index, name] of names.entries()) values[index]?.push(await contenders[name]());
  }
  return /** @type {Record<Name, number>} */ (Object.fromEntries(names.map((name, index) => [name, median(values[index] ?? [])])));
}

/** What a process has used so far. Linux counts it in hundredths. @type {(pid: number | undefined) => number} */
export function cpuSeconds(pid) {
  const [user, system] = readFileSync(`/proc/${pid}/stat`, "utf8").replace(/^.*\) /, "").split(" ").slice(11);
  return (Number(user) + Number(system)) / 100;
}

/** What this process's children have used, with theirs, as far as they have ended. */
export function childrenCpuSeconds() {
  const [user, system] = readFileSync("/proc/self/stat", "utf8").replace(/^.*\) /, "").split(" ").slice(13);
  return (Number(user) + Number(system)) / 100;
}

/** @type {(pid: number | undefined) => number} */
export const peakMb = (pid) => Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) * 1024e-6;

/** @type {(row: Row, options: Options) => AsyncIterable<Result>} */
export async function* inScratchFolder(row, options) {
  const work = mkdtempSync(join(tmpdir(), "twinrun-bench-"));
  try {
    yield* row(work, options);
  } finally {
    rmSync(work, { recursive: true, force: true });
  }
}
