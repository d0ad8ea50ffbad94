// Culprits, bisecting, narrowed reruns and reach in every ecosystem, on both backends.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { useGemServer } from "./support/gems.js";
import { GROUPS, flagsFor, levels, nameOf } from "./support/groups.js";
import { project, repository, run, scratch, slow, step, twinrun, verify } from "./support/processes.js";
import { API_TOKEN, withStack } from "./support/stack.js";

const gems = await useGemServer();

async function assertReplays(receipt) {
  const { code, stdout, stderr } = await twinrun(["replay", `${project({ "receipt.json": receipt })}/receipt.json`]);
  assert.equal(code, 0, stdout + stderr);
}

function assertBlame(receipt, { culprit, used, unused, range }) {
  const [blame] = receipt.blame;
  assert.deepEqual([receipt.culprits, blame.notes], [[nameOf(culprit)], []], JSON.stringify(blame));
  assert.deepEqual([blame.safe.upgrades, blame.safe.evidence], [[used, unused].sort(), "verified"]);
  assert.ok(blame.safe.reason.endsWith(`Nothing exercised \`${nameOf(unused)}\`.`), blame.safe.reason);
  assert.deepEqual(blame.first_bad, [{ name: nameOf(culprit), last_good: range[0], first_bad: range[1], untested: [] }]);
  for (const rule of [blame.dependabot, blame.renovate]) assert.ok(rule.includes(nameOf(culprit)) && rule.includes(range[0].replace("v", "")), rule);

  const narrowed = receipt.steps.filter(({ side, name }) => side === "before" && name.endsWith(", tests in doubt"));
  assert.deepEqual([narrowed.map(({ exit }) => exit), step(receipt, `after/${receipt.checks.at(-1).name}/2`)], [[0, 0, 0], undefined]);
  assert.doesNotMatch(narrowed[0].log, /Tests run: 2/);
}

for (const [ecosystem, group] of Object.entries(GROUPS)) {
  const { culprit, used, unused, importers, files } = group;

  describe(ecosystem, ecosystem === "maven" ? slow : {}, () => {
    test("the culprit and its first bad release are found, and the command applies the rest", slow, async () => {
      const receipt = await verify("regression", project(files), [...flagsFor(used, culprit, unused), "--bisect"]);
      assertBlame(receipt, group);
      await assertReplays(receipt);

      const folder = repository(files, {});
      const { code, stderr } = await run("env", ["-C", folder, "bash", "-ec", receipt.blame[0].safe.command], { BUNDLE_PATH: scratch() });
      assert.equal(code, 0, stderr);
      const applied = await verify("verified", folder, ["--base", "base"]);
      const moved = applied.upgrades.map(({ name, to }) => `${name}@${to}`);
      assert.deepEqual([used, culprit, unused].map((upgrade) => moved.includes(upgrade)), [true, false, true]);
      assert.deepEqual([used, unused].map((upgrade) => levels(applied)[nameOf(upgrade)]), ["loaded", "unused"]);
    });

    test("a package that no check needs is not exercised, and the files that import it are named", async () => {
      const receipt = await verify("not_exercised", project(files), unused);
      assert.deepEqual(receipt.reach, [{ name: nameOf(unused), needed: false, level: "unused", tests_calling: null, calls: null, importers }]);
      await assertReplays(receipt);
    });
  });
}

describe("in containers, which cannot branch", () => {
  const registries = JSON.stringify([{ url: "https://gems.example", upstream: gems.url }]);
  const stack = withStack({ backend: "token-factory", containers: true, settings: { TWINRUN_IMAGES: "host", TWINRUN_REGISTRIES: registries } });

  for (const [ecosystem, group] of Object.entries(GROUPS)) {
    test(ecosystem, slow, async () => {
      const flags = [...flagsFor(group.used, group.culprit, group.unused), "--bisect", "--server", stack.url];
      const receipt = await verify("regression", project(group.files), flags, { TWINRUN_TOKEN: API_TOKEN });
      assert.equal(receipt.backend, "containers");
      assertBlame(receipt, group);
    });
  }
});
