// `npm start`: verifies the first two samples with the program alone, which is built soonest. Then it builds the Worker, serves
// it with the local sandbox server, and verifies the second through that, for its run page.
// With --once it then exits: with 0 if each gave the evidence that it should.
import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join, relative } from "node:path";
import { parseArgs } from "node:util";
import { CACHE, ROOT, TWINRUN } from "./lib/paths.js";

const USUAL_PORT = 8787;
/** Every setting in docs/settings.md, and the authorities that this machine trusts. */
const WORKER_SETTING = /^((TWINRUN|TOKEN_FACTORY|GITHUB)_\w+|SSL_CERT_FILE)$/;
/** @type {Record<string, number>} */
const EXIT_CODES = { verified: 0, regression: 1, behaviour_changed: 3 };

const { values: flags } = parseArgs({ options: { once: { type: "boolean" }, port: { type: "string" } } });
const newToken = () => randomBytes(24).toString("hex");

/** @type {(port: number) => Promise<boolean>} */
const isFree = (port) =>
  new Promise((answer) => {
    const probe = createServer().once("error", () => answer(false));
    probe.listen(port, "127.0.0.1", () => probe.close(() => answer(true)));
  });

const tokenFile = join(CACHE, "token");
if (!existsSync(tokenFile)) writeFileSync(tokenFile, newToken(), { mode: 0o600 });
const TWINRUN_TOKEN = process.env.TWINRUN_TOKEN || readFileSync(tokenFile, "utf8");
const TWINRUN_LOCAL_TOKEN = newToken();
const interrupted = Promise.race([once(process, "SIGINT"), once(process, "SIGTERM")]);

/** Gives its exit code. @type {(program: string, args: string[], env?: object) => Promise<number>} */
async function run(program, args, env = {}) {
  const child = spawn(program, args, { stdio: "inherit", env: { ...process.env, ...env } });
  interrupted.then(() => child.kill());
  return (await once(child, "exit"))[0] ?? 4;
}

/** @typedef {{ folder: string, upgrade: string, evidence: string }} Sample */
/** @type {[Sample, Sample]} */
const [first, second] = JSON.parse(readFileSync(join(ROOT, "samples/samples.json"), "utf8"));

/** Gives 0 if the sample has the evidence that it should. @type {(sample: Sample, flags: string[], env?: object) => Promise<number>} */
async function verifySample(sample, flags, env) {
  const code = await run(TWINRUN, ["verify", join(ROOT, "samples", sample.folder), "--upgrade", sample.upgrade, "--public", ...flags], env);
  return code === EXIT_CODES[sample.evidence] ? 0 : code || 4;
}

for (const sample of [first, second]) {
  console.error(`\nVerifying ${sample.upgrade} in samples/${sample.folder}, where it should give \`${sample.evidence}\`.`);
  const failure = await verifySample(sample, []);
  if (failure) process.exit(failure);
}
// Started otherwise, as by a test, it builds nothing.
if (process.env.npm_lifecycle_event === "start") {
  console.error("\nThe program is ready. Now the Worker is built, to serve the same run as a page; Ctrl-C skips that.");
  if (await run(process.execPath, [join(ROOT, "scripts/setup.js"), "--worker"])) process.exit(4);
}
// It needs the packages that were just installed.
const { startSandboxd, startWorker } = await import("./lib/servers.js");

/** @type {import("./lib/servers.js").Server[]} */
const servers = [];
try {
  const sandboxd = await startSandboxd({ TWINRUN_LOCAL_TOKEN });
  servers.push(sandboxd);
  const port = Number(flags.port ?? ((await isFree(USUAL_PORT)) ? USUAL_PORT : 0));
  const given = Object.entries(process.env).filter(([name]) => WORKER_SETTING.test(name));
  const settings = { ...Object.fromEntries(given), TWINRUN_TOKEN, TWINRUN_LOCAL_TOKEN, TWINRUN_LOCAL_URL: sandboxd.url };
  const worker = await startWorker(join(CACHE, "state"), settings, port);
  servers.unshift(worker);

  process.exitCode = await verifySample(second, ["--server", worker.url], { TWINRUN_TOKEN });

  if (!flags.once) {
    const token = process.env.TWINRUN_TOKEN ? "" : `TWINRUN_TOKEN=$(cat ${relative(ROOT, tokenFile)}) `;
    console.error(`\nServing at ${worker.url} until Ctrl-C. To verify a project of your own:`);
    console.error(`  ${token}${relative(ROOT, TWINRUN)} verify DIR --upgrade NAME@VERSION --server ${worker.url}`);
    await interrupted;
  }
} catch (error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 4;
} finally {
  for (const server of servers) await server.stop();
}
