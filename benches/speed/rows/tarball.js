// Sends an archive through the Worker beside sending it straight to the receiver. docs/performance.md has the method.
import { execFileSync } from "node:child_process";
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createReadStream, mkdirSync, readFileSync, readdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { connect, createServer } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";
import { setTimeout as sleep } from "node:timers/promises";
import { ROOT } from "../../../scripts/lib/paths.js";
import { startSandboxd, startWorker } from "../../../scripts/lib/servers.js";
import { median, medians, peakMb, secondsOf } from "../measure.js";

const ROUNDS = 3;
const GOAL_SHARE = 0.8;
const GOAL_MORE_MB = 16;
/** Just below the limit of 200 MB. */
const LARGE_BYTES = 198e6;
const SMALL_BYTES = 20e6;
const SLOW_BYTES_PER_MS = 20_000;
const ASSET_BYTES = 500_000;
const TOKEN = randomUUID();

/**
 * A project that is this large as repositories are: by files that do not compress. Beside each lie source files
 * of as many bytes, so that it unpacks to about 1.6 times its size.
 * @type {(work: string, bytes: number) => string}
 */
function makeArchive(work, bytes) {
  const [folder, archive] = [join(work, "project"), join(work, `${bytes}.tar.gz`)];
  const sources = readdirSync(join(ROOT, "src"), { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".rs"));
  const code = Buffer.concat(sources.map((name) => readFileSync(join(ROOT, "src", name))));
  const addPart = (/** @type {number} */ part) => {
    mkdirSync(join(folder, `part${part}`), { recursive: true });
    writeFileSync(join(folder, `part${part}/asset.bin`), randomBytes(ASSET_BYTES));
    for (let start = 0; start < ASSET_BYTES; start += 10_000) writeFileSync(join(folder, `part${part}/${start}.c`), code.subarray(start, start + 10_000));
  };
  const pack = () => execFileSync("tar", ["-czf", archive, "-C", folder, "."]);
  addPart(0);
  writeFileSync(join(folder, "package.json"), JSON.stringify({ dependencies: { ms: "2.1.2" }, scripts: { test: "true" } }));
  pack();
  for (let part = Math.floor(bytes / statSync(archive).size) - 1; part > 0; part--) addPart(part);
  pack();
  rmSync(folder, { recursive: true });
  return archive;
}

/** Passes connections on to `url`, and reads from them no faster than a slow link would. @param {string} url */
async function startThrottle(url) {
  /** @param {AsyncIterable<Buffer>} chunks */
  async function* paced(chunks) {
    let due = 0;
    for await (const chunk of chunks) {
      // A timer that fires late is made up for, but idle time is not saved up.
      due = Math.max(due, performance.now() - 10) + chunk.length / SLOW_BYTES_PER_MS;
      if (due > performance.now()) await sleep(due - performance.now());
      yield chunk;
    }
  }
  const server = createServer((client) => {
    const receiver = connect(Number(new URL(url).port), "127.0.0.1");
    // Either end may hang up on a connection that it kept open.
    Promise.all([pipeline(client, paced, receiver), pipeline(receiver, client)]).catch(() => {});
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return `http://127.0.0.1:${/** @type {import("node:net").AddressInfo} */ (server.address()).port}`;
}

/** @type {(url: string, archive: string) => Promise<{ id?: string }>} */
async function post(url, archive) {
  const headers = { Authorization: `Bearer ${TOKEN}`, Project: "bench", "Content-Type": "application/octet-stream" };
  const outgoing = request(url, { method: "POST", headers, agent: false });
  const [[reply]] = await Promise.all([once(outgoing, "response"), pipeline(createReadStream(archive, { highWaterMark: 1 << 20 }), outgoing)]);
  const body = await text(reply);
  if (reply.statusCode !== 201) throw new Error(`${url} answered ${reply.statusCode}: ${body}`);
  return JSON.parse(body);
}

/**
 * A process's peak only rises, so each transfer gets a new Worker. A smaller one goes first, for which the wasm is compiled.
 * @type {(work: string, receiver: string, warmUp: string, archive: string) => Promise<{ seconds: number, peak: number }>}
 */
async function throughWorker(work, receiver, warmUp, archive) {
  const settings = { TWINRUN_TOKEN: TOKEN, TWINRUN_BACKEND: "local", TWINRUN_LOCAL_URL: receiver, TWINRUN_LOCAL_TOKEN: TOKEN };
  const worker = await startWorker(join(work, randomUUID()), settings);
  const send = async (/** @type {string} */ file) => {
    let id;
    const seconds = await secondsOf(async () => ({ id } = await post(`${worker.url}/api/runs?upgrade=ms@2.1.3`, file)));
    const peak = peakMb(worker.pid);
    await fetch(`${worker.url}/api/runs/${id}`, { method: "DELETE", headers: { Authorization: `Bearer ${TOKEN}` } });
    return { seconds, peak };
  };
  try {
    await send(warmUp);
    return await send(archive);
  } finally {
    await worker.stop();
  }
}

/** @type {import("../measure.js").Row} */
export default async function* (work) {
  const [warmUp, small, large] = [makeArchive(work, SMALL_BYTES / 10), makeArchive(work, SMALL_BYTES), makeArchive(work, LARGE_BYTES)];
  const megabytes = statSync(large).size / 1e6;
  const sandboxd = await startSandboxd({ TWINRUN_HOME: join(work, "home"), TWINRUN_LOCAL_TOKEN: TOKEN });
  try {
    for (const [pace, receiver] of Object.entries({ fast: sandboxd.url, slow: await startThrottle(sandboxd.url) })) {
      /** @type {number[]} */
      const peaks = [];
      const { direct, through, smallPeak } = await medians(ROUNDS, {
        direct: () => secondsOf(() => post(`${receiver}/v1/files`, large)),
        through: async () => {
          const { seconds, peak } = await throughWorker(work, receiver, warmUp, large);
          peaks.push(peak);
          return seconds;
        },
        smallPeak: async () => (await throughWorker(work, receiver, warmUp, small)).peak,
      });
      const what = `${megabytes.toFixed(0)} MB through the Worker to a ${pace} receiver`;
      const speeds = `${(megabytes / through).toFixed(0)} MB/s, a direct pipe ${(megabytes / direct).toFixed(0)} MB/s, ${(direct / through).toFixed(2)}×`;
      // Nobody waits for a fast receiver, which has the largest archive in seconds.
      yield { what, figures: speeds, ...(pace === "slow" && { goal: `at least ${GOAL_SHARE}×`, holds: direct / through >= GOAL_SHARE }) };
      const more = median(peaks) - smallPeak;
      const memory = `${median(peaks).toFixed(0)} MB at the peak, ${more.toFixed(0)} MB more than for ${SMALL_BYTES / 1e6} MB`;
      yield { what: `memory for ${what}`, figures: memory, goal: `at most ${GOAL_MORE_MB} MB more`, holds: more <= GOAL_MORE_MB };
    }
  } finally {
    await sandboxd.stop();
  }
}
