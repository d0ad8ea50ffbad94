// `twinrun audit` and `replay`, in real sandboxes under valgrind.
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { audit, casesOf, faults, locate } from "../benches/backtest/cases.js";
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

test("linear turning quadratic is named, and the other backend and a replay give the same counts", async (t) => {
  const folder = repository(LINEAR, QUADRATIC);
  const page = join(scratch(), "audit.html");
  const receipt = await audited("BLOCK", [folder, ...REVISIONS, "--html", page]);
  assert.deepEqual(receipt.targets.map(({ name }) => name), ["lib:distinct"]);
  assert.deepEqual(new Set(receipt.findings.map((finding) => finding.class)), new Set(["cost"]));
  assert.match(receipt.reason, /linear turns quadratic/);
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
    [[], /touches no Python code/],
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
