// Real suites from the registries' source packages, each made a project with its packages at their old versions.
import { execFile } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readFileSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { CACHE, ROOT, TWINRUN, VENV } from "../../scripts/lib/paths.js";

/**
 * @typedef {{ name: string, from: string, to: string }} Upgrade
 * @typedef {object} Suite
 * @property {string} name With its version.
 * @property {boolean} isPython
 * @property {string} test
 * @property {string[]} needs What its tests need beside its own dependencies.
 * @property {Upgrade[]} upgrades
 * @property {string} [seeded] The folder of its first upgrade's code, if faults are seeded there.
 *
 * @typedef {{ file: string, line: number, callee: string, part: string, before: string, after: string }} ChangedCall
 * @typedef {{ side: string, name: string, attempt: number, seconds: number, log: string }} Step
 * @typedef {{ evidence: string | null, reason: string | null, error: { message: string } | null, notes: string[], changed_calls: ChangedCall[], steps: Step[] }} Receipt
 */

export const OUT = join(CACHE, "calls");
const NOT_OF_THE_SUITE = /^(\.github|\.npmrc|tox\.ini|requirements.*|.*\.lock|docs|examples?|benchmarks?|types)$/;

/** @type {(program: string, args: string[], options?: object) => import("node:child_process").PromiseWithChild<{ stdout: string }>} */
export const run = (program, args, options = {}) => promisify(execFile)(program, args, { maxBuffer: Infinity, encoding: "utf8", ...options });

/** @type {Suite[]} */
export const SUITES = JSON.parse(readFileSync(join(ROOT, "benches/calls/suites.json"), "utf8")).map((/** @type {any} */ one) => ({
  name: one.pypi ?? one.npm,
  isPython: Boolean(one.pypi),
  test: one.test,
  needs: one.needs,
  seeded: one.seeded,
  upgrades: one.upgrades.map((/** @type {string} */ words) => words.split(" ")).map((/** @type {string[]} */ [name, from, to]) => ({ name, from, to })),
}));

/** @type {(suite: Pick<Suite, "name" | "isPython">, folder: string) => Promise<void>} */
export async function unpack({ name, isPython }, folder) {
  if (isPython) {
    const script = "import pathlib, sys; from twinrun_audit.python import sdist; sdist.unpack(*sys.argv[1].split('@'), pathlib.Path(sys.argv[2]))";
    await run(join(VENV, "bin/python"), ["-B", "-c", script, name, folder], { env: { ...process.env, PYTHONPATH: join(ROOT, "harness/audit") } });
  } else {
    mkdirSync(folder);
    const archive = (await run("npm", ["pack", "--loglevel=error", name], { cwd: folder })).stdout.trim();
    await run("tar", ["-xzf", archive, "--strip-components=1"], { cwd: folder });
    rmSync(join(folder, archive));
  }
  for (const entry of readdirSync(folder)) if (NOT_OF_THE_SUITE.test(entry)) rmSync(join(folder, entry), { recursive: true });
}

/** @type {(suite: Suite, folder: string, versions: Record<string, string>) => void} */
function pin({ isPython, needs }, folder, versions) {
  if (isPython) {
    writeFileSync(join(folder, "requirements.txt"), ["pytest", ...needs, ...Object.entries(versions).map((pair) => pair.join("=="))].join("\n"));
    return;
  }
  const { dependencies, name, version, main, type } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
  const devDependencies = Object.fromEntries(needs.map((need) => [need.replace(/@\d.*/, ""), /@(\d.*)/.exec(need)?.[1] ?? "*"]));
  writeFileSync(join(folder, "package.json"), JSON.stringify({ name, version, main, type, dependencies: { ...dependencies, ...versions }, devDependencies }));
}

/**
 * A new folder with the project.
 * @type {(suite: Suite, purpose: string, options?: { calls?: boolean, setUp?: string, isUpgraded?: boolean }) => Promise<string>}
 */
export async function projectOf(suite, purpose, { calls = true, setUp, isUpgraded } = {}) {
  const [source = "", folder = ""] = ["source", purpose].map((place) => join(OUT, place, suite.name.replace("/", "-")));
  if (!existsSync(source)) {
    mkdirSync(join(OUT, "source"), { recursive: true });
    rmSync(`${source}.draft`, { recursive: true, force: true });
    await unpack(suite, `${source}.draft`);
    renameSync(`${source}.draft`, source);
  }
  rmSync(folder, { recursive: true, force: true });
  cpSync(source, folder, { recursive: true });
  pin(suite, folder, Object.fromEntries(suite.upgrades.map(({ name, from, to }, index) => [name, isUpgraded && index === 0 ? to : from])));
  const checks = [...(setUp ? [{ name: "seed", kind: "setup", run: setUp }] : []), { name: "test", run: suite.test }];
  mkdirSync(join(folder, ".github"));
  writeFileSync(join(folder, ".github/twinrun.yml"), JSON.stringify({ checks, calls }));
  return folder;
}

/** @type {(folder: string, upgrade: Upgrade, flags?: string[]) => Promise<Receipt> & { pid?: number }} */
export function verify(folder, { name, to }, flags = []) {
  const running = run(process.env.TWINRUN ?? TWINRUN, ["verify", folder, "--upgrade", `${name}@${to}`, "--extra-seconds", "0", "--json", ...flags]);
  const receipt = running.catch((/** @type {{ stdout: string }} */ failure) => failure).then(({ stdout }) => JSON.parse(stdout));
  return Object.assign(receipt, { pid: running.child.pid });
}
