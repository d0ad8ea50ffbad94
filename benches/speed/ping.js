// A thread that sends requests in turn and times each, so that what the main thread does is not in the times.
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";

const PAUSE_MS = 10;

/** @type {number[]} */
const times = [];
for (const [url, init] of /** @type {[string, RequestInit][]} */ (workerData)) {
  const began = performance.now();
  const response = await fetch(url, init);
  await response.arrayBuffer();
  times.push(performance.now() - began);
  if (!response.ok) throw new Error(`${url} answered ${response.status}`);
  await sleep(PAUSE_MS * 2 * Math.random());
}
// oxlint-disable-next-line unicorn/require-post-message-target-origin
parentPort?.postMessage(times);
