// Times a warm audit beside the same jobs run bare. docs/audit.md has the method.
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, realpathSync, rmSync } from "node:fs";
import { availableParallelism, tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { ROOT, VENV } from "../../scripts/lib/paths.js";
import { audit, casesOf } from "../backtest/cases.js";

const ROUNDS = 3;
const GOAL_SECONDS = 60;
/** How a receipt shows a job of the harness. */
const JOB = /^(echo .* \| )\/opt\/twinrun\/audit\/run (\w+)$/s;

const work = mkdtempSync(join(tmpdir(), "twinrun-bench-"));

/** @type {(action: () => unknown) => Promise<number>} */
async function secondsOf(action) {
  const began = performance.now();
  await action();
  return (performance.now() - began) / 1000;
}

const median = (/** @type {number[]} */ values) => values.toSorted((one, other) => one - other)[values.length >> 1] ?? NaN;

/** One after another, with no sandbox. @type {(commands: string[], folder: string) => void} */
function runBare(commands, folder) {
  const answer = join(work, "answer");
  const path = [join(VENV, "bin"), process.env.PATH].join(delimiter);
  const env = { ...process.env, PATH: path, PYTHONHASHSEED: "0", PYTHONPATH: join(ROOT, "dockerfiles/harness/audit"), TWINRUN_WORK: folder };
  for (const command of commands) {
    const [, order, job] = JOB.exec(command) ?? [];
    if (!job) continue;
    const python = realpathSync(job === "install" ? join(VENV, "bin/python") : join(folder, "python"));
    const { status, stderr } = spawnSync("bash", ["-c", `${order}"$0" -S -B -m twinrun_audit ${job} "$1"`, python, answer], { env });
    if (status !== 0 || !("done" in JSON.parse(readFileSync(answer, "utf8")).answer)) throw new Error(`${job} failed: ${stderr}`);
  }
}

try {
  console.log(`Medians of ${ROUNDS} rounds, on ${availableParallelism()} cores. The goal is a warm audit in under ${GOAL_SECONDS} s.`);
  for (const one of casesOf("releases")) {
    const run = () => audit(one, { revisions: [one.base, one.head ?? ""] }, [], { TWINRUN_HOME: join(work, "home") });
    const commandsOf = async () => (await run()).steps.map(({ command }) => command);
    const folder = join(work, one.name);
    runBare((await commandsOf()).filter((command) => command.endsWith(" install")), folder);
    const [warm, bare] = [/** @type {number[]} */ ([]), /** @type {number[]} */ ([])];
    for (let round = 0; round < ROUNDS; round++) {
      let commands = /** @type {string[]} */ ([]);
      warm.push(await secondsOf(async () => (commands = await commandsOf())));
      bare.push(await secondsOf(() => runBare(commands, folder)));
    }
    const [ours, theirs] = [median(warm), median(bare)];
    console.log(`${one.target}: warm ${ours.toFixed(1)} s, its jobs bare ${theirs.toFixed(1)} s, ${(ours / theirs).toFixed(2)}×`);
  }
} finally {
  rmSync(work, { recursive: true, force: true });
}
