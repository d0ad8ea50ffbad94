// Installs and builds what is missing, and nothing twice. It uses no package, as it installs them.
//   (no flag)  the program         --worker  the Worker, for `npm start` and wrangler
//   --tests    for `npm test`      --lint    for `npm run lint`
//   --gems     for `npm run gems`  --bench   for `npm run bench`
import { spawn, spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, join, resolve } from "node:path";
import { CACHE, DEBIAN_ROOT, GEMS, GITHUB_SPECS, ROOT, TARGET, VENV, gitHubSpec } from "./lib/paths.js";

const WASM = "wasm32-unknown-unknown";
const isRoot = process.getuid?.() === 0;

/** @type {(program: string) => boolean} */
const has = (program) => (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(resolve(folder, program)));

/** @type {(message: string) => never} */
function fail(message) {
  throw new Error(message);
}

/** Output goes to standard error, which leaves standard output to results. @type {import("node:child_process").StdioOptions} */
const stdio = ["inherit", 2, 2];

/** @type {(command: string[], env?: object) => Promise<void>} */
async function run([program = "", ...args], env = {}) {
  const [status] = await once(spawn(program, args, { cwd: ROOT, stdio, env: { ...process.env, ...env } }), "exit");
  if (status !== 0) fail(`\`${program} ${args.join(" ")}\` failed`);
}

/**
 * Runs `install` unless it has already succeeded for these contents of `file`.
 * @type {(file: string, stamp: string, install: () => Promise<void>) => Promise<void>}
 */
async function onceFor(file, stamp, install) {
  const digest = createHash("sha256").update(readFileSync(resolve(ROOT, file))).digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
  await install();
  writeFileSync(stamp, digest);
}

/**
 * It blocks, as only one apt-get can run at a time.
 * @param {Record<string, string>} packages Debian's package for each program, or for a path that it makes.
 */
function systemPackages(packages) {
  const missing = Object.entries(packages).flatMap(([program, name]) => (has(program) ? [] : name));
  if (missing.length === 0) return;
  if (!has("apt-get")) fail(`install your system's like of these Debian packages first: ${missing.join(" ")}`);
  if (!isRoot && !has("sudo")) fail(`as root, first run: apt-get update && apt-get install -y ${missing.join(" ")}`);
  console.error(`Installing with apt-get: ${missing.join(" ")}`);
  const [program = "", ...apt] = [...(isRoot ? [] : ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"];
  for (const args of [["update"], ["install", "-y", "--no-install-recommends", ...missing]]) {
    if (spawnSync(program, [...apt, ...args], { stdio }).status !== 0) fail(`\`apt-get ${args.join(" ")}\` failed`);
  }
}

function toolchains() {
  if (process.platform !== "linux") fail("this needs Linux; elsewhere, `cargo install --locked --path .` gives a program that uses a server");
  if (!has("cargo")) fail("install Rust first: curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh");
  systemPackages({ cc: "build-essential", make: "make", perl: "perl" });
  mkdirSync(CACHE, { recursive: true });
}

async function wasmTarget() {
  const library = spawnSync("rustc", ["--print", "target-libdir", "--target", WASM], { encoding: "utf8" }).stdout.trim();
  if (existsSync(library)) return;
  if (!has("rustup")) fail(`this Rust has no ${WASM} target; install rustup: curl --proto '=https' --tlsv1.2 -sSf https://sh.rustup.rs | sh`);
  await run(["rustup", "target", "add", WASM]);
}

function nodeTools() {
  return onceFor("package-lock.json", join(ROOT, "node_modules/.installed"), () => run(["npm", "ci", "--include=dev", "--loglevel=error"]));
}

async function bindingsTool() {
  await run(["cargo", "build", "--locked", "--package", "twinrun-bindgen", "--example", "bindgen"]);
}

async function wasm() {
  // It mostly waits, so a small bundle and a short build count most. The `worker` crate needs the last variable.
  const settings = { CARGO_PROFILE_RELEASE_OPT_LEVEL: "s", CARGO_PROFILE_RELEASE_LTO: "off", WASM_BINDGEN_USE_JS_SYS: "1" };
  await run(["cargo", "rustc", "--locked", "--release", "--lib", "--crate-type", "cdylib", "--target", WASM], settings);
}

/** Cloudflare's JavaScript around the wasm is in the crate of its build tool, which has the `worker` crate's version. */
async function cloudflareShim() {
  const version = readFileSync(join(ROOT, "Cargo.toml"), "utf8").match(/^worker = "=(.+)"/m)?.[1] ?? fail("Cargo.toml must pin worker");
  const sources = join(process.env.CARGO_HOME ?? join(homedir(), ".cargo"), "registry/src");
  const find = () => readdirSync(sources).map((registry) => join(sources, registry, `worker-build-${version}/src/js/shim.js`)).find(existsSync);
  if (!find()) await run(["cargo", "info", "--quiet", `worker-build@${version}`]);
  return find() ?? fail(`Cargo did not unpack worker-build ${version} into ${sources}`);
}

async function worker() {
  await together([nodeTools, wasm, bindingsTool]);
  const [compiled, bindings] = [join(TARGET, WASM, "release/twinrun.wasm"), join(TARGET, "bindings")];
  await onceFor(compiled, join(bindings, ".made"), () => run([join(TARGET, "debug/examples/bindgen"), compiled, bindings]));
  // It needs the packages that were just installed.
  const { bundleWorker } = await import("./lib/bundle-worker.js");
  bundleWorker(bindings, await cloudflareShim());
}

async function program() {
  systemPackages({ bwrap: "bubblewrap" });
  await run(["cargo", "build", "--locked"]);
}

async function optimisedProgram() {
  systemPackages({ bwrap: "bubblewrap" });
  await run(["cargo", "build", "--locked", "--release"]);
}

async function unitTests() {
  await run(["cargo", "test", "--locked", "--lib", "--no-run"]);
}

async function pythonTools() {
  systemPackages({ python3: "python3-venv" });
  await onceFor("tests/requirements.txt", join(VENV, ".installed"), async () => {
    await run(["python3", "-m", "venv", "--clear", VENV]);
    await run([join(VENV, "bin/python"), "-m", "pip", "install", "--quiet", "-r", "tests/requirements.txt"]);
  });
}

/** Of GitHub's descriptions of its API, whose packages unpack to over 400 MB, the tests read one file each. */
async function gitHubSpecs() {
  for (const [name, version] of Object.entries(GITHUB_SPECS)) {
    const file = gitHubSpec(name);
    if (existsSync(file)) continue;
    const draft = mkdtempSync(join(CACHE, "draft-"));
    await run(["npm", "pack", "--loglevel=error", "--pack-destination", draft, `@octokit/${name}@${version}`]);
    await run(["tar", "-xzf", join(draft, `octokit-${name}-${version}.tgz`), "-C", draft, "--strip-components=2", "package/generated/api.github.com.json"]);
    renameSync(join(draft, "api.github.com.json"), file);
    rmSync(draft, { recursive: true });
  }
}

async function gems() {
  // On Debian, bundler brings Ruby's headers only as a recommendation.
  systemPackages({ ruby: "ruby", bundle: "bundler", rspec: "ruby-rspec" });
  const headers = spawnSync("ruby", ["-e", "print RbConfig::CONFIG['rubyhdrdir']"], { encoding: "utf8" }).stdout;
  if (!existsSync(join(headers, "ruby.h"))) systemPackages({ "ruby.h": "ruby-dev" });
  await run(["ruby", "scripts/build_gems.rb", GEMS]);
}

function actionLinter() {
  const [script, folder] = ["scripts/action/install_actionlint.py", join(CACHE, "actionlint")];
  return onceFor(script, join(folder, ".installed"), () => run([join(VENV, "bin/python"), script, folder]));
}

function rubyLinter() {
  systemPackages({ rubocop: "rubocop" });
}

async function testFixtures() {
  systemPackages({ chromium: "chromium", git: "git", ip: "iproute2", mmdebstrap: "mmdebstrap", newuidmap: "uidmap", valgrind: "valgrind", "/usr/share/i18n/locales": "locales" });
  // The samples run on this machine's toolchains.
  if (!has("go")) fail("install Go 1.21 or later first, from https://go.dev/dl");
  systemPackages({ javac: "openjdk-17-jdk-headless", mvn: "maven" });
  if (existsSync(DEBIAN_ROOT)) return;
  const draft = join(CACHE, "draft.tar.gz");
  await run(["mmdebstrap", "--quiet", "--variant=minbase", "bookworm", draft]);
  renameSync(draft, DEBIAN_ROOT);
}

/** @typedef {() => void | Promise<void>} Step */

/** After a failure the others still finish, so that no command outlives this script. @type {(steps: Step[]) => Promise<void>} */
async function together(steps) {
  for (const result of await Promise.allSettled(steps.map(async (step) => step()))) {
    if (result.status === "rejected") throw result.reason;
  }
}

/** @type {(...steps: Step[]) => Step} */
const inTurn = (...steps) => async () => {
  for (const step of steps) await step();
};

/** @type {(...steps: Step[]) => Step} */
const atOnce = (...steps) => () => together(steps);

/** Downloads and compiles overlap. @type {Record<string, Step[]>} */
const STEPS = {
  "": [toolchains, program],
  "--worker": [toolchains, wasmTarget, worker],
  "--tests": [toolchains, wasmTarget, atOnce(worker, inTurn(program, unitTests), inTurn(pythonTools, gitHubSpecs, gems, testFixtures))],
  "--bench": [toolchains, wasmTarget, atOnce(inTurn(worker, optimisedProgram), inTurn(pythonTools, gitHubSpecs, gems, testFixtures))],
  "--gems": [gems],
  "--lint": [toolchains, wasmTarget, atOnce(nodeTools, inTurn(pythonTools, actionLinter), rubyLinter)],
};
try {
  await inTurn(...(STEPS[process.argv[2] ?? ""] ?? fail(`the flags are ${Object.keys(STEPS).join(" ").trim()}`)))();
} catch (error) {
  console.error(`error: ${error instanceof Error ? error.message : error}`);
  process.exitCode = 4;
}
