#!/usr/bin/env node
// The npm package's command. The program is in a package for each platform, of which npm installs the one that fits.
import { spawn } from "node:child_process";
import { createRequire } from "node:module";
import { constants } from "node:os";

const EXIT_INFRASTRUCTURE = 4;
const name = `@twinrun/${process.platform}-${process.arch}`;

/** @type {(message: string) => never} */
function fail(message) {
  console.error(`error: ${message}`);
  process.exit(EXIT_INFRASTRUCTURE);
}

function program() {
  try {
    return createRequire(import.meta.url).resolve(`${name}/twinrun`);
  } catch {
    return fail(`${name} is not installed. Twinrun runs on Linux (x64 and arm64) and macOS (arm64), and needs npm's optional dependencies.`);
  }
}

const child = spawn(program(), process.argv.slice(2), { stdio: "inherit" });
// The program stops its sandboxes and prints what it has, so this must outlive the signal.
for (const signal of /** @type {const} */ (["SIGINT", "SIGTERM", "SIGHUP"])) process.on(signal, () => child.kill(signal));
child.on("error", (error) => fail(`cannot start the program of ${name}: ${error.message}`));
child.on("exit", (code, signal) => process.exit(signal ? 128 + constants.signals[signal] : code));
