// Seeds faults into the lines of a package that a suite executes, and has Twinrun look at those that the tests let through.
import { createHash } from "node:crypto";
import { readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { projectOf, run, verify } from "./suites.js";

/** @typedef {import("./suites.js").Suite} Suite */
/** @typedef {{ file: string, line: number, text: string }} Fault */

/** A negated condition, an exchanged sign, or another result. @type {Record<string, [RegExp, string][]>} */
const EDITS = {
  py: [[/^(\s*(?:el)?if) (.*):\s*$/, "$1 not ($2):"], [/ \+ /, " - "], [/ - /, " + "], [/^(\s*return) (?!None\b)[^(\\]*(\(.*\))?\s*$/, "$1 None"]],
  js: [[/\bif \((.*)\) \{\s*$/, "if (!($1)) {"], [/ \+ /, " - "], [/ - /, " + "], [/^(\s*return) [^({[]*(\(.*\))?;?\s*$/, "$1 undefined"]],
};
const SECONDS_FOR_A_SUITE = 60;

/** @type {(suite: Suite, folder: string, env?: object, prefix?: string) => Promise<boolean>} */
function passes({ test }, folder, env = {}, prefix = "") {
  const command = `exec timeout ${SECONDS_FOR_A_SUITE} ${prefix}${test.replace(/^pytest/, "pytest -x").replace(/^python -m /, prefix ? "" : "$&")}`;
  const options = { cwd: folder, env: { ...process.env, ...env, PATH: `${folder}/.venv/bin:${process.env.PATH}` } };
  return run("sh", ["-c", `ulimit -d 4000000; ${command}`], options).then(() => true, () => false);
}

/** Each file with its executed lines. @type {(suite: Suite, folder: string) => Promise<[string, number[]][]>} */
async function installAndTrace(suite, folder) {
  if (suite.isPython) {
    await run("bash", ["-ec", "python3 -m venv .venv; .venv/bin/pip -q install coverage -r requirements.txt -e ."], { cwd: folder });
    await passes(suite, folder, {}, `coverage run --source=${suite.seeded} -m `);
    const { files } = JSON.parse((await run(".venv/bin/coverage", ["json", "-q", "-o", "-"], { cwd: folder })).stdout);
    return Object.entries(files).map(([file, { executed_lines }]) => [join(folder, file), executed_lines]);
  }
  await run("npm", ["install", "--ignore-scripts"], { cwd: folder });
  await passes(suite, folder, { NODE_V8_COVERAGE: join(folder, ".traces") });
  /** @type {Map<string, Set<number>>} */
  const lines = new Map();
  const scripts = readdirSync(join(folder, ".traces")).flatMap((name) => JSON.parse(readFileSync(join(folder, ".traces", name), "utf8")).result);
  for (const { url, functions } of scripts.filter((script) => script.url.includes(`/node_modules/${suite.seeded}/`) && script.url.endsWith(".js"))) {
    const [file, ranges] = [fileURLToPath(url), functions.flatMap((/** @type {any} */ one) => one.ranges)];
    const known = lines.get(file) ?? new Set();
    let offset = 0;
    for (const [index, text] of readFileSync(file, "utf8").split("\n").entries()) {
      const start = offset + text.search(/\S|$/);
      // Inner ranges come later.
      if (ranges.findLast((/** @type {any} */ range) => range.startOffset <= start && start < range.endOffset)?.count) known.add(index + 1);
      offset += text.length + 1;
    }
    lines.set(file, known);
  }
  return [...lines].map(([file, known]) => [file, [...known]]);
}

/** In an order that looks random, and is always the same. @type {(executed: [string, number[]][], folder: string) => Fault[]} */
function faultsIn(executed, folder) {
  const faults = executed.flatMap(([file, numbers]) => {
    const lines = readFileSync(file, "utf8").split("\n");
    const edited = (/** @type {number} */ line) => {
      const text = (lines[line - 1] ?? "").replace(file.endsWith(".py") ? / {2}# .*/ : / \/\/ .*/, "");
      const edit = /^\s*(#|\/\/|\/?\*)/.test(text) ? undefined : EDITS[file.slice(-2)]?.find(([pattern]) => pattern.test(text));
      return edit ? { file, line, text: lines.with(line - 1, text.replace(...edit)).join("\n") } : [];
    };
    return numbers.flatMap(edited);
  });
  const rank = (/** @type {Fault} */ { file, line }) => createHash("sha256").update(`${relative(folder, file)}:${line}`).digest("hex");
  return faults.toSorted((one, other) => rank(one).localeCompare(rank(other)));
}

/** The fault goes into the new version alone, by a check that runs before the tests. @type {(suite: Suite, fault: Fault) => Promise<string | null>} */
async function evidenceFor(suite, { file, text }) {
  const [upgrade = { name: "", from: "", to: "" }] = suite.upgrades;
  const setUp = suite.isPython
    ? `site=$(echo "$VIRTUAL_ENV"/lib/*/site-packages); ! ls "$site" | grep -qix '${upgrade.name.replaceAll("-", ".")}-${upgrade.to}.dist-info' || cp --remove-destination fault.txt "$site/${file.split("/site-packages/")[1]}"`
    : `! grep -q '"version": "${upgrade.to}"' node_modules/${upgrade.name}/package.json || cp --remove-destination fault.txt node_modules/${file.split("/node_modules/").pop()}`;
  const folder = await projectOf(suite, "seeded", { setUp });
  writeFileSync(join(folder, "fault.txt"), text);
  return (await verify(folder, upgrade)).evidence;
}

/** @type {(suite: Suite, count: number) => Promise<{ faults: number, letThrough: number, found: number }>} */
export async function seedFaults(suite, count) {
  const folder = await projectOf(suite, "bare", { isUpgraded: true });
  const faults = faultsIn(await installAndTrace(suite, folder), folder).slice(0, count);
  if (!(await passes(suite, folder))) throw new Error(`${suite.name} fails without a fault`);
  const totals = { faults: faults.length, letThrough: 0, found: 0 };
  for (const fault of faults) {
    const original = readFileSync(fault.file);
    writeFileSync(fault.file, fault.text);
    const isLetThrough = await passes(suite, folder);
    writeFileSync(fault.file, original);
    if (!isLetThrough) continue;
    const evidence = await evidenceFor(suite, fault);
    console.log(`  ${relative(folder, fault.file).replace(/.*(site-packages|node_modules)\//, "")}:${fault.line} ${evidence}`);
    totals.letThrough++;
    totals.found += Number(evidence === "behaviour_changed");
  }
  rmSync(folder, { recursive: true });
  return totals;
}
