// Temporary folders, projects, and the real `twinrun` program.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Ajv from "ajv/dist/2020.js";
import { CACHE, ROOT, TWINRUN } from "../../scripts/lib/paths.js";

/** A store that test files share, so that the host images are built once. */
export const SHARED_HOME = join(CACHE, "test-home");
export const SAMPLES = JSON.parse(readFileSync(join(ROOT, "samples/samples.json"), "utf8")).map((sample) => ({
  ...sample,
  path: join(ROOT, "samples", sample.folder),
}));

const ownParts = JSON.parse(process.env.SLOW_PARTS ?? "[]").filter(({ name }) => process.argv[1].endsWith(`/${name}.test.js`));
let slowTests = 0;
/** The options of a test that runs only in its turn; see scripts/lib/slow-tests.js. The runner reads them once for each test. */
export const slow = {
  get skip() {
    const position = slowTests++;
    return !process.env.SLOW_TESTS && !ownParts.some(({ index, of }) => position % of === index) && "slow";
  },
};

// A developer's own servers and keys must not reach the tests.
for (const name of Object.keys(process.env)) if (/^(TWINRUN|TOKEN_FACTORY)_/.test(name)) delete process.env[name];
// Tests share a store and run the same files many times.
process.env.TWINRUN_REUSE_HOURS = "0";
/** Turns trials and knock-outs off. */
export const NO_EXTRAS = { TWINRUN_MOST_EXTRA_SECONDS: "0" };

const scratchRoot = mkdtempSync(join(tmpdir(), "twinrun-test-"));
process.on("exit", () => {
  try {
    rmSync(scratchRoot, { recursive: true, force: true });
  } catch {
    // Without root, layers hold files of subordinate ids.
    execFileSync("unshare", ["--map-auto", "--map-root-user", "rm", "-rf", scratchRoot]);
  }
});
export const scratch = () => mkdtempSync(join(scratchRoot, "d"));

/** Writes files: a string or Buffer as it is, `null` removes, anything else as JSON. */
export function write(folder, files) {
  for (const [path, content] of Object.entries(files)) {
    const file = join(folder, path);
    mkdirSync(dirname(file), { recursive: true });
    if (content === null) rmSync(file);
    else writeFileSync(file, typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content));
  }
  return folder;
}

export const project = (files) => write(scratch(), files);

/** A git repository with the tags `base` and `head`. */
export function repository(base, head) {
  const folder = scratch();
  const git = (...args) => execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: folder });
  git("init", "--quiet", "--initial-branch=main");
  for (const [tag, files] of Object.entries({ base, head })) {
    write(folder, files);
    git("add", "--all");
    git("commit", "--quiet", "--allow-empty", "--message", tag);
    git("tag", tag);
  }
  return folder;
}

export function run(program, args, env = {}) {
  const child = spawn(program, args, { env: { ...process.env, TWINRUN_HOME: SHARED_HOME, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"]) child[stream].setEncoding("utf8").on("data", (text) => (output[stream] += text));
  const done = new Promise((resolve) => child.on("close", (code) => resolve({ code, ...output })));
  return Object.assign(done, { child, output });
}

export const twinrun = (args, env) => run(TWINRUN, args, env);

const schema = JSON.parse(readFileSync(join(ROOT, "docs/receipt.schema.json"), "utf8"));
const fitsSchema = new Ajv({ validateFormats: false }).compile(schema);

export function assertReceipt(receipt) {
  assert.ok(fitsSchema(receipt), JSON.stringify(fitsSchema.errors));
  const fields = receipt.kind === "audit" ? Object.keys(schema.properties) : schema.required;
  const always = (names) => names.filter((name) => !["waiting", "confirmed", "restarts", "fix", "accepted"].includes(name)).sort();
  assert.deepEqual(always(Object.keys(receipt)), always(fields));
  return receipt;
}

/** Checks the evidence and the exit code that goes with it, and returns the receipt. */
export function assertEvidence({ code, stdout, stderr }, evidence) {
  assert.ok(stdout, stderr);
  const receipt = JSON.parse(stdout);
  const logs = (receipt.steps ?? []).map((step) => `--- ${step.id}\n${step.log.slice(-1500)}`).join("\n");
  assert.equal(receipt.evidence, evidence, `${receipt.reason}\n${stderr}\n${logs}`);
  assert.equal(code, { verified: 0, regression: 1 }[evidence] ?? 3);
  return assertReceipt(receipt);
}

export async function verify(evidence, folder, args, env) {
  const change = typeof args === "string" ? ["--upgrade", args] : args;
  return assertEvidence(await twinrun(["verify", folder, ...change, "--json"], env), evidence);
}

export async function verifySample({ path, upgrade, evidence }, flags = [], env = {}) {
  const receipt = await verify(evidence, path, ["--upgrade", upgrade, ...flags], env);
  assert.deepEqual(receipt.upgrades.map(({ name, to }) => `${name}@${to}`), [upgrade]);
  assert.equal(receipt.tests.broken.length > 0, evidence === "regression");
  assert.ok(receipt.tests.before.passed > 0);
  return receipt;
}

export const step = (receipt, id) => receipt.steps.find((candidate) => candidate.id === id);

/** Waits for a condition, and returns its value. */
export async function until(what, condition, seconds = 300, pauseMs = 50) {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(pauseMs)) {
    const value = await condition();
    if (value) return value;
  }
  assert.fail(`gave up waiting for ${what}`);
}

/** The ids of the processes whose command line holds this text. */
export function processesWith(text) {
  return readdirSync("/proc").filter((pid) => {
    try {
      return /^\d+$/.test(pid) && readFileSync(`/proc/${pid}/cmdline`, "utf8").includes(text);
    } catch {
      return false;
    }
  });
}

/** The entries of one of the store's folders. */
export const stored = (home, folder) =>
  readdirSync(join(home, "store-v1")).flatMap((kind) => readdirSync(join(home, "store-v1", kind, folder)));
