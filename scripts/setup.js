// Installs and builds what is missing, and nothing twice. It uses no package, as it installs them.
//   (no flag)  for `npm start`     --worker  the Worker alone, for wrangler
//   --tests    for `npm test`      --lint    for `npm run lint`
//   --gems     for `npm run gems`
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { CACHE, DEBIAN_ROOT, GEMS, NODE_TOOLS, ROOT, RUST_TOOLS, VENV } from "./lib/paths.js";

const WASM = "wasm32-unknown-unknown";
const isRoot = process.getuid?.() === 0;

/** @type {(program: string) => boolean} */
const has = (program) => (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, program)));

/** @type {(message: string) => never} */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(4);
}

/** Its output goes to standard error, which leaves standard output to results. @type {(command: string[], env?: object) => void} */
function run([program = "", ...args], env = {}) {
  const { status, error } = spawnSync(program, args, { cwd: ROOT, stdio: ["inherit", 2, 2], env: { ...process.env, ...env } });
  if (status !== 0) fail(`\`${program} ${args.join(" ")}\` failed${error ? `: ${error.message}` : ""}`);
}

/**
 * Runs `install` unless it has already succeeded for these contents of `file`.
 * @type {(file: string, stamp: string, install: () => void) => void}
 */
function onceFor(file, stamp, install) {
  const digest = createHash("sha256").update(readFileSync(join(ROOT, file))).digest("hex");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;
  install();
  writeFileSync(stamp, digest);
}

/** @param {Record<string, string>} packages Debian's package for each program. */
function systemPackages(packages) {
  const missing = Object.entries(packages).flatMap(([program, name]) => (has(program) ? [] : name));
  if (missing.length === 0) return;
  if (!has("apt-get") || !(isRoot || has("sudo"))) fail(`install these packages first: ${missing.join(" ")}`);
  console.error(`Installing with apt-get: ${missing.join(" ")}`);
  const apt = [...(isRoot ? [] : ["sudo"]), "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-q"];
  run([...apt, "update"]);
  run([...apt, "install", "-y", "--no-install-recommends", ...missing]);
}

function toolchains() {
  if (!has("cargo")) fail("install Rust first, from https://rustup.rs");
  systemPackages({ cc: "build-essential", make: "make", perl: "perl" });
  mkdirSync(CACHE, { recursive: true });
  onceFor("package-lock.json", join(ROOT, "node_modules/.installed"), () => run(["npm", "ci", "--include=dev", "--loglevel=error"]));
  const library = spawnSync("rustc", ["--print", "target-libdir", "--target", WASM], { encoding: "utf8" }).stdout.trim();
  if (!existsSync(library)) run(["rustup", "target", "add", WASM]);
}

function worker() {
  const manifest = readFileSync(join(ROOT, "Cargo.toml"), "utf8");
  // Each tool must be of the same version as its library.
  const tools = [
    ["wasm-bindgen", "wasm-bindgen-cli", "wasm-bindgen"],
    ["worker", "worker-build", "worker-build"],
  ];
  for (const [library, crate, program = ""] of tools) {
    const version = manifest.match(new RegExp(`^${library} = "=(.+)"`, "m"))?.[1] ?? fail(`Cargo.toml must pin ${library}`);
    const installed = spawnSync(join(RUST_TOOLS, "bin", program), ["--version"], { encoding: "utf8" }).stdout;
    if (installed?.includes(version)) continue;
    // Unoptimised, they compile in half the time and are fast enough.
    const quickly = ["--debug", "--config", "profile.dev.debug=false"];
    run(["cargo", "install", ...quickly, "--locked", "--root", RUST_TOOLS, `${crate}@${version}`, "--bin", program]);
  }
  // Told of no program, worker-build would download its own.
  const programs = { WASM_BINDGEN_BIN: join(RUST_TOOLS, "bin/wasm-bindgen"), ESBUILD_BIN: join(NODE_TOOLS, "esbuild") };
  run([join(RUST_TOOLS, "bin/worker-build"), "--release", "--no-opt"], programs);
}

function program() {
  systemPackages({ bwrap: "bubblewrap" });
  run(["cargo", "build", "--locked"]);
}

function pythonTools() {
  systemPackages({ python3: "python3-venv" });
  onceFor("tests/requirements.txt", join(VENV, ".installed"), () => {
    run(["python3", "-m", "venv", "--clear", VENV]);
    run([join(VENV, "bin/python"), "-m", "pip", "install", "--quiet", "-r", "tests/requirements.txt"]);
  });
}

function gems() {
  // On Debian, bundler brings Ruby's headers only as a recommendation.
  systemPackages({ ruby: "ruby", bundle: "bundler", rspec: "ruby-rspec" });
  const headers = spawnSync("ruby", ["-e", "print RbConfig::CONFIG['rubyhdrdir']"], { encoding: "utf8" }).stdout;
  if (!existsSync(join(headers, "ruby.h"))) systemPackages({ "ruby.h": "ruby-dev" });
  run(["ruby", "scripts/build_gems.rb", GEMS]);
}

function rubyLinter() {
  systemPackages({ rubocop: "rubocop" });
}

function testFixtures() {
  systemPackages({ chromium: "chromium", git: "git", mmdebstrap: "mmdebstrap", newuidmap: "uidmap" });
  // The samples run on this machine's toolchains.
  if (!has("go")) fail("install Go 1.21 or later first, from https://go.dev/dl");
  systemPackages({ javac: "openjdk-17-jdk-headless", mvn: "maven" });
  if (existsSync(DEBIAN_ROOT)) return;
  const draft = join(CACHE, "draft.tar.gz");
  run(["mmdebstrap", "--quiet", "--variant=minbase", "bookworm", draft]);
  renameSync(draft, DEBIAN_ROOT);
}

/** @type {Record<string, (() => void)[]>} */
const STEPS = {
  "": [toolchains, worker, program],
  "--worker": [toolchains, worker],
  "--tests": [toolchains, worker, program, pythonTools, gems, testFixtures],
  "--gems": [gems],
  "--lint": [toolchains, pythonTools, rubyLinter],
};
for (const step of STEPS[process.argv[2] ?? ""] ?? fail(`the flags are ${Object.keys(STEPS).join(" ").trim()}`)) step();
