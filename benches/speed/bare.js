// Runs a receipt's commands on this machine, with no sandbox, no reporters and no reading of versions.
import { execFile, execFileSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readFileSync, readdirSync, statSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT, VENV } from "../../scripts/lib/paths.js";
import { secondsOf } from "./measure.js";
import { SANDBOX_TOKEN, startSandboxes, verify } from "./stand-ins.js";

/** @typedef {import("./stand-ins.js").Sample} Sample */
/** @typedef {{ side: string, command: string, isCheck: boolean, edits: Buffer }} Command `edits` is a tar archive of files below `work/`. */

const REGISTRY_SETTINGS = [".npmrc", ".cargo/config.toml", ".m2/settings.xml", ".config/pip", ".config/uv", ".config/go/env", ".bundle/config"];

/**
 * Verifies the sample on a sandbox server that remembers what it was sent. Reruns and knock-outs are not among the commands.
 * @type {(sample: Sample, home: string, env?: object) => Promise<{ commands: Command[], seconds: number }>}
 */
export async function verifyRemembering({ path, upgrade }, home, env = {}) {
  const sandboxes = await startSandboxes({ env: { TWINRUN_HOME: home } });
  try {
    const began = performance.now();
    const receipt = await verify("verified", path, upgrade, { ...env, TWINRUN_HOME: home, TWINRUN_LOCAL_URL: sandboxes.sandboxd.url, TWINRUN_LOCAL_TOKEN: SANDBOX_TOKEN });
    const seconds = (performance.now() - began) / 1000;
    const names = ["resolve", "upgrade", "install", ...receipt.checks.map(({ name }) => name)];
    const steps = receipt.steps.filter(({ name, attempt }) => attempt === 1 && names.includes(name));
    const operations = await sandboxes.operations();
    const commands = steps.map(async ({ side, command, result_image }) => {
      const { uuid } = operations.find((operation) => operation.result_image_uuid === result_image) ?? {};
      /** @type {import("./stand-ins.js").Spawn} */
      const { command: script, stdin } = (await (await sandboxes.ask(`operations/${uuid}`)).json()).metadata;
      const edits = Buffer.from(stdin?.value ?? "", stdin?.encoding);
      return script.includes("exec /opt/twinrun/step ") ? [{ side, command, isCheck: script.includes("/step check "), edits }] : [];
    });
    return { commands: (await Promise.all(commands)).flat(), seconds };
  } finally {
    await sandboxes.stop();
  }
}

/** @type {(sample: Sample, home: string) => Promise<Command[]>} */
export const commandsOf = async (sample, home) => (await verifyRemembering(sample, home)).commands;

/** A copy of the project with its own empty home, where the sandbox's fixed paths have their likes. */
class Checkout {
  /** @param {Sample} sample @param {string} work */
  constructor({ folder, path }, work) {
    this.root = mkdtempSync(join(work, "bare-"));
    cpSync(path, join(this.root, "work"), { recursive: true });
    for (const name of ["home", "var/twinrun/step"]) mkdirSync(join(this.root, name), { recursive: true });
    for (const name of REGISTRY_SETTINGS.filter((one) => existsSync(join(homedir(), one)))) {
      cpSync(join(homedir(), name), join(this.root, "home", name), { recursive: true });
    }
    const harness = join(this.root, "opt/twinrun/ecosystem");
    cpSync(join(ROOT, "harness", folder.split("-")[0] ?? ""), harness, { recursive: true });
    for (const file of readdirSync(harness, { recursive: true, encoding: "utf8" }).map((name) => join(harness, name))) {
      if (statSync(file).isFile()) writeFileSync(file, this.moved(readFileSync(file, "utf8")), { mode: 0o755 });
    }
    execFileSync("chmod", ["-R", "+x", harness]);
  }

  /** @param {string} text */
  moved = (text) => text.replaceAll(/\/(var\/twinrun|opt\/twinrun|work)\b/g, (path) => this.root + path);

  /** @param {string} command */
  async shell(command) {
    const home = join(this.root, "home");
    const toolchains = { RUSTUP_HOME: process.env.RUSTUP_HOME ?? join(homedir(), ".rustup"), PATH: `${process.env.PATH}:${join(VENV, "bin")}` };
    const inherited = Object.entries(process.env).filter(([name]) => !/^npm_(config_(cache|local_prefix|prefix)|package|lifecycle)/.test(name));
    const env = { ...Object.fromEntries(inherited), ...toolchains, HOME: home, CARGO_HOME: join(home, ".cargo"), GOPATH: join(home, "go"), CI: "true", TWINRUN_FOLDER: "" };
    // The JVM does not go by HOME.
    const script = `. /opt/twinrun/ecosystem/environment.sh; MAVEN_OPTS+=" -Duser.home=$HOME"; export GOFLAGS="$GOFLAGS -modcacherw"; set -e; ${command}`;
    // In a session of its own, as a sandbox is: Linux may share the cores out by session.
    await promisify(execFile)("setsid", ["--wait", "bash", "-c", this.moved(script)], { cwd: join(this.root, "work"), env, maxBuffer: Infinity });
  }

  /** @param {Command[]} commands */
  async run(commands) {
    for (const { command, edits } of commands) {
      if (edits.length > 0) execFileSync("tar", ["-xmf", "-", "-C", this.root], { input: edits });
      await this.shell(command);
    }
  }
}

/** @type {(commands: Command[], ...sides: string[]) => Command[]} */
const of = (commands, ...sides) => commands.filter(({ side }) => sides.includes(side));

/** As warm as an image: toolchains and Go's standard library are there, and no package is. @type {(sample: Sample, commands: Command[], work: string) => Promise<number>} */
export async function bothSidesBare(sample, commands, work) {
  const [before, after] = [new Checkout(sample, work), new Checkout(sample, work)];
  if (sample.folder.startsWith("go-")) {
    const cache = join(work, "go-cache");
    if (!existsSync(cache)) await before.shell(`/opt/twinrun/ecosystem/warm-cache && cp -a "$GOCACHE" '${cache}'`);
    await Promise.all([before, after].map((side) => side.shell(`cp -aT '${cache}' "$GOCACHE"`)));
  }
  const shared = await secondsOf(() => before.run(of(commands, "both")));
  for (const name of ["work", "home", "var"]) execFileSync("cp", ["-aT", join(before.root, name), join(after.root, name)]);
  return shared + (await secondsOf(() => Promise.all([before.run(of(commands, "before")), after.run(of(commands, "after"))])));
}

/** The after side alone, and no cache has anything. @type {(sample: Sample, commands: Command[], work: string) => Promise<number>} */
export async function oneSideCold(sample, commands, work) {
  const side = new Checkout(sample, work);
  return secondsOf(() => side.run(of(commands, "both", "after")));
}
