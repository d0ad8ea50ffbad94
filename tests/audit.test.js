// `twinrun audit` and `replay`, in real sandboxes under valgrind.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { audit, casesOf, faults, locate, passes } from "../benches/backtest/cases.js";
import { SHARED_HOME, assertReceipt, project, repository, scratch, slow, twinrun } from "./support/processes.js";
import { API_TOKEN, startStack } from "./support/stack.js";

const HOME = { TWINRUN_HOME: SHARED_HOME };
const REVISIONS = ["--base", "base", "--head", "head"];
const saved = (receipt) => join(project({ "receipt.json": receipt }), "receipt.json");
const counts = ({ families, targets }) => [families.map(({ name, rungs }) => [name, rungs]), targets.map(({ speed }) => speed)];

async function audited(verdict, args, env) {
  const { code, stdout, stderr } = await twinrun(["audit", ...args, "--json"], env);
  const receipt = JSON.parse(stdout);
  assert.deepEqual([receipt.verdict, code], [verdict, { PASS: 0, BLOCK: 1, REVIEW: 3 }[verdict]], `${receipt.reason}\n${stderr}`);
  return assertReceipt(receipt);
}

for (const one of casesOf("releases")) {
  test(`the backtest finds the known issues of ${one.pypi} ${one.head}, with witnesses that reproduce`, slow, async () => {
    const folder = scratch();
    const sides = await locate(one, "", folder);
    const receipt = assertReceipt(await audit(one, sides, [], HOME));
    assert.deepEqual(await faults(one, sides, receipt, folder), []);
  });
}

const library = (body) => ({
  "pyproject.toml": "[tool.ruff]\n",
  "lib/__init__.py": "from ._lists import distinct\n",
  "lib/_lists.py": `def distinct(items: list[int]) -> list[int]:\n    return ${body}\n`,
  "lib/broken.py": "import not_installed\n",
  "lib/picky.py": "def opened(token):\n    return token.no_such_field\n",
});
const LINEAR = library("list(dict.fromkeys(items))");
const QUADRATIC = library("sorted(set(items), key=items.index)");

test("linear turning quadratic is named, and the other backend and a replay give the same counts", slow, async (t) => {
  const folder = repository(LINEAR, QUADRATIC);
  const page = join(scratch(), "audit.html");
  const receipt = await audited("BLOCK", [folder, ...REVISIONS, "--html", page]);
  assert.deepEqual(receipt.targets.map(({ name }) => name), ["lib:distinct"]);
  assert.deepEqual(new Set(receipt.findings.map((finding) => finding.class)), new Set(["cost"]));
  assert.match(receipt.reason, /^Head is no faster on made-up calls.*linear turns quadratic/);
  assert.ok(receipt.targets[0].speed.ratio > 1);
  assert.match(readFileSync(page, "utf8"), /<svg/);

  const invented = { ...receipt.findings[0], class: "result", witness: "distinct([])" };
  const { code, stdout, stderr } = await twinrun(["replay", saved({ ...receipt, findings: [...receipt.findings, invented] }), "--json"]);
  const replay = JSON.parse(stdout);
  assert.deepEqual([code, replay.cards?.map(({ reproduced }) => reproduced)], [1, [...receipt.findings.map(() => true), false]], stderr);
  assert.deepEqual([replay.receipt.bench.image, counts(replay.receipt)], [receipt.bench.image, counts(receipt)]);

  await t.test("in Containers", slow, async () => {
    const stack = await startStack({ backend: "containers", containers: true });
    t.after(stack.stop);
    const there = await audited("BLOCK", [folder, ...REVISIONS, "--server", stack.url], { TWINRUN_TOKEN: API_TOKEN });
    assert.deepEqual([there.backend, counts(there)], ["containers", counts(receipt)]);
    assert.equal((await twinrun(["compare", saved(receipt), saved(there)])).code, 0);
    await stack.assertSettled();
  });

  await t.test("where the image is gone, only with the repository", slow, async () => {
    const elsewhere = { TWINRUN_HOME: scratch() };
    const refused = await twinrun(["replay", saved(receipt)], elsewhere);
    assert.deepEqual([refused.code, /give the repository too/.test(refused.stdout + refused.stderr)], [2, true]);
    assert.equal((await twinrun(["replay", saved(receipt), folder], elsewhere)).code, 0);
  });
});

test("base against itself is PASS", slow, async () => {
  const receipt = await audited("PASS", [repository(LINEAR, {}), ...REVISIONS, "--target", "lib:distinct"]);
  assert.deepEqual(new Set(receipt.families.map(({ ratio }) => ratio)), new Set([1]));
});

test("a call that no longer ends is a finding", slow, async () => {
  const endless = library("list(dict.fromkeys(items)) if items else any(iter(int, 1))");
  const { findings } = await audited("BLOCK", [repository(LINEAR, endless), ...REVISIONS]);
  assert.deepEqual([findings[0].class, findings[0].witness], ["hang", "distinct([])"]);
});

test("a target that cannot be had is bad input", slow, async () => {
  const folder = repository(LINEAR, {});
  for (const [flags, words] of [
    [["--target", "lib:absent"], /`lib:absent` cannot be imported on base: ImportError/],
    [["--target", "lib.broken:f"], /No module named 'not_installed'/],
    [["--target", "json:dumps"], /not part of the project/],
    [["--target", "lib.distinct"], /must be written as `pkg.mod:name`/],
    [[], /touches no code of a Python or JavaScript library/],
  ]) {
    const { code, stdout, stderr } = await twinrun(["audit", folder, ...REVISIONS, ...flags]);
    assert.match(stdout + stderr, words);
    assert.equal(code, 2);
  }
});

test("a target with no valid input is never PASS", async () => {
  const folder = repository(LINEAR, {});
  assert.match((await audited("REVIEW", [folder, ...REVISIONS, "--target", "lib.picky:opened"])).reason, /no valid input|No input was found/);
});

const typed = (limit, usage = "Usage") => ({
  "package.json": { name: "@acme/tags", version: "1.0.0", type: "module", exports: "./dist/index.js", scripts: { build: "tsc" } },
  "dist/index.js": "export const clip = () => 'stale';\n",
  "README.md": "```js\nimport { clip } from '@acme/tags';\nclip('a b', { mark: '…' });\n```\n",
  "src/index.ts": `export function clip(text: string, options: { mark?: string } = {}): string {
      return text.length ${limit} 3 * 79 ? text : text.slice(0, 9) + (options.mark ?? "");
    }
    export const usage = () => "${usage}";`,
});

test("a TypeScript library is audited from its source, and a finding's test shows the change", slow, async () => {
  const receipt = await audited("BLOCK", [repository(typed("<"), typed("<=")), ...REVISIONS]);
  assert.deepEqual([receipt.targets.map(({ name }) => name), receipt.findings[0].class], [["@acme/tags:clip"], "result"]);
  assert.match(receipt.reason, /^Head is no faster on the project's own calls/);
  const built = (limit) => project({
    "node_modules/@acme/tags/package.json": { name: "@acme/tags", type: "module", exports: "./index.js" },
    "node_modules/@acme/tags/index.js": typed(limit)["src/index.ts"].replace(/: string|: \{ mark\?: string \}/g, ""),
  });
  assert.deepEqual(await Promise.all(["<", "<="].map((limit) => passes(receipt.findings[0].test, built(limit)))), [true, false]);

  const { code, stdout } = await twinrun(["replay", saved(receipt), "--json"]);
  assert.deepEqual([code, counts(JSON.parse(stdout).receipt)], [0, counts(receipt)]);
});

test("new lines that a JavaScript target cannot run leave it PASS", slow, async () => {
  await audited("PASS", [repository(typed("<"), typed("<", "Use")), ...REVISIONS, "--target", "@acme/tags:clip"]);
});

test("two releases from npm are audited, and what is not there is bad input", slow, async () => {
  const releases = ["--npm", "ms", "--base", "2.1.1", "--head", "2.1.2", "--target"];
  const { findings, audited: asked } = await audited("BLOCK", [...releases, "ms:default"], HOME);
  assert.deepEqual([asked.npm, findings.some(({ witness }) => witness === "ms(Infinity)")], ["ms", true]);
  for (const [target, words] of [["ms:absent", /exports no such name/], ["ms/absent:f", /offers no module/], ["qs:parse", /not part of the package/], ["ms", /PACKAGE:EXPORT/]]) {
    const { code, stdout, stderr } = await twinrun(["audit", ...releases, target], HOME);
    assert.deepEqual([code, words.test(stdout + stderr)], [2, true], stdout + stderr);
  }
});
