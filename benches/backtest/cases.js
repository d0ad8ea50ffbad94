// Runs one audit whose outcome is known, and checks its witnesses apart from Twinrun.
import { execFile } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { ROOT, TWINRUN, VENV } from "../../scripts/lib/paths.js";

/**
 * Two revisions of a clone, two releases of `pypi` or `npm`, or the release `base` with and without an `edit`.
 * @typedef {object} Case
 * @property {string} name
 * @property {string} [target]
 * @property {string} [pypi]
 * @property {string} [npm]
 * @property {string} base
 * @property {string} [head]
 * @property {{file: string, old: string, new: string}} [edit]
 * @property {string} verdict
 * @property {{name: string, class: string, witness: string}[]} [issues] Each as patterns that one finding must match.
 *
 * @typedef {{class: string, witness: string, test: string}} Finding
 * @typedef {{verdict: string | null, findings?: Finding[], families: {ratio: number}[], steps: {command: string}[], error?: {message: string}}} Receipt
 */

const PYTHON = join(VENV, "bin/python");
const TEST_SECONDS = 90;
const RUN_TEST = `import pathlib, runpy, sys
for name, test in runpy.run_path(sys.argv[1]).items():
    if name.startswith("test_"): test(*[pathlib.Path(sys.argv[1]).parent][:test.__code__.co_argcount])`;

/** @type {(program: string, args: string[], env?: object) => Promise<{stdout: string}>} */
const run = (program, args, env = {}) => promisify(execFile)(program, args, { env: { ...process.env, ...env }, maxBuffer: Infinity });

/** @type {(name: string) => Case[]} */
export const casesOf = (name) => JSON.parse(readFileSync(join(ROOT, "benches/backtest", `${name}.json`), "utf8"));

/** A repository whose two commits are a release without and with the edit. @type {(one: Case, folder: string) => Promise<string>} */
async function plant({ pypi, base, edit }, folder) {
  const repository = join(folder, pypi ?? "");
  const unpack = "import pathlib, sys; from twinrun_audit.python import sdist; sdist.unpack(*sys.argv[1:3], pathlib.Path(sys.argv[3]))";
  await run(PYTHON, ["-B", "-c", unpack, pypi ?? "", base, repository], { PYTHONPATH: join(ROOT, "harness/audit") });
  const git = (/** @type {string[]} */ ...args) => run("git", ["-C", repository, "-c", "user.name=backtest", "-c", "user.email=backtest@example.com", ...args]);
  await git("init");
  await git("add", "--all");
  await git("commit", "--message", "release");
  const file = join(repository, edit?.file ?? "");
  const text = readFileSync(file, "utf8");
  if (!edit || !text.includes(edit.old)) throw new Error(`the edit does not fit ${file}`);
  writeFileSync(file, text.replace(edit.old, () => edit.new));
  await git("commit", "--all", "--message", "edit");
  return repository;
}

/** Where the two sides are. @type {(one: Case, clone: string, folder: string) => Promise<{repository?: string, revisions: string[]}>} */
export async function locate(one, clone, folder) {
  mkdirSync(folder, { recursive: true });
  if (one.edit) return { repository: await plant(one, folder), revisions: ["HEAD~1", "HEAD"] };
  return { ...(!one.pypi && !one.npm && { repository: clone }), revisions: [one.base, one.head ?? ""] };
}

/** @typedef {Awaited<ReturnType<typeof locate>>} Sides */

/** @type {(one: Case, sides: Sides, flags: string[], env?: object) => Promise<Receipt>} */
export async function audit({ pypi = "", npm, target }, { repository, revisions: [base = "", head = ""] }, flags, env) {
  const where = repository ? [repository] : npm ? ["--npm", npm] : ["--pypi", pypi];
  const args = ["audit", ...where, "--base", base, "--head", head, ...(target ? ["--target", target] : []), "--json", ...flags];
  const { stdout, stderr } = await run(TWINRUN, args, env).catch((error) => error);
  if (!stdout) throw new Error(stderr);
  return JSON.parse(stdout);
}

/** Installs each side on this machine, outside any sandbox. @type {(one: Case, sides: Sides, folder: string) => Promise<string[]>} */
function installSides({ pypi, npm }, { repository, revisions }, folder) {
  const install = async (/** @type {string} */ revision, /** @type {number} */ index) => {
    const [source, site] = [join(folder, `source-${index}`), join(folder, `site-${index}`)];
    if (npm) return run("npm", ["install", "--prefix", site, "--ignore-scripts", "--no-audit", `${npm}@${revision}`]).then(() => site);
    if (repository) await run("sh", ["-c", 'mkdir "$3" && git -C "$1" archive "$2" | tar -x -C "$3"', "sh", repository, revision, source]);
    const args = ["pip", "install", "--python", PYTHON, "--target", site, repository ? source : `${pypi}==${revision}`];
    await run(join(VENV, "bin/uv"), args, { SETUPTOOLS_SCM_PRETEND_VERSION: "0.0.1" });
    return site;
  };
  return Promise.all(revisions.map(install));
}

/** Whether a finding's test passes with the side that is installed in this folder. @type {(test: string, site: string) => Promise<boolean>} */
export function passes(test, site) {
  const isScript = test.includes('"node:test"');
  const file = join(site, isScript ? "witness.mjs" : "witness.py");
  writeFileSync(file, test);
  const [program, args] = isScript ? [process.execPath, [file]] : [PYTHON, ["-B", "-c", RUN_TEST, file]];
  const env = { ...process.env, NODE_TEST_CONTEXT: undefined, PYTHONPATH: site, PYTHONHASHSEED: "0", TZ: "UTC" };
  return promisify(execFile)(program, args, { cwd: site, env, timeout: TEST_SECONDS * 1000 }).then(() => true, () => false);
}

/** The test of a call that cannot be rebuilt needs the project's own. */
const isSelfContained = (/** @type {Finding} */ { witness }) => !witness.includes("  # in ");

/**
 * What is wrong with the receipt. Each finding's test must pass on base and fail on head; of the slow ones on cost, the first.
 * @type {(one: Case, sides: Sides, receipt: Receipt, folder: string) => Promise<string[]>}
 */
export async function faults(one, sides, { verdict, findings = [], error }, folder) {
  const found = verdict === one.verdict ? [] : [`${verdict ?? error?.message} in place of ${one.verdict}`];
  for (const issue of one.issues ?? []) {
    const shows = (/** @type {Finding} */ finding) => new RegExp(`^(${issue.class})$`).test(finding.class) && new RegExp(issue.witness).test(finding.witness);
    if (!findings.some(shows)) found.push(`missed: ${issue.name}`);
  }
  const sites = findings.length > 0 ? await installSides(one, sides, folder) : [];
  const firstCost = findings.find((finding) => finding.class === "cost");
  for (const finding of findings.filter((each) => isSelfContained(each) && (each.class !== "cost" || each === firstCost))) {
    const [onBase, onHead] = await Promise.all(sites.map((site) => passes(finding.test, site)));
    if (!onBase || onHead) found.push(`does not reproduce (${onBase ? "passes on head" : "fails on base"}): ${finding.witness.slice(0, 200)}`);
  }
  return found;
}
