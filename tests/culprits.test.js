// The search for culprits beyond one package that breaks by itself, and what the terminal makes of it.
import assert from "node:assert/strict";
import { test } from "node:test";
import { GROUPS, flagsFor } from "./support/groups.js";
import { project, repository, slow, twinrun, verify } from "./support/processes.js";
import { MS, manifest, npmFiles } from "./support/projects.js";

const { culprit, used, unused, files } = GROUPS.npm;
const using = (dependencies, body) => npmFiles(body, { "package.json": manifest("node --test", { dependencies: { ms: "2.1.2", ...dependencies } }) });

test("two packages that break only together", async () => {
  const body = `test("a", () => assert(!isNew || require("left-pad/package.json").version === "1.2.0" || !require("isarray")));`;
  const folder = project(using({ "left-pad": "1.2.0", isarray: "2.0.4" }, body));
  const { culprits, blame } = await verify("regression", folder, flagsFor(MS, unused, "isarray@2.0.5"));
  assert.deepEqual([culprits, blame[0].culprits], [["left-pad", "ms"], [{ packages: ["left-pad", "ms"], kind: "only_together" }]]);
  assert.deepEqual([blame[0].held.length, blame[0].safe.upgrades.length], [1, 2]);
});

test("packages that can only move together are blamed and held as one", async () => {
  const body = `test("a", () => assert(require("ms") && require("react-dom").render));`;
  const folder = project(using({ react: "18.2.0", "react-dom": "18.2.0" }, body));
  const { blame } = await verify("regression", folder, flagsFor("react@19.0.0", MS, "react-dom@19.0.0"));
  assert.deepEqual([blame[0].held, blame[0].safe.upgrades, blame[0].safe.evidence], [["react", "react-dom"], [MS], "verified"]);
  assert.deepEqual(blame[0].culprits, [{ packages: ["react", "react-dom"], kind: "inseparable" }]);
});

test("when a change's own edit breaks it, no package is blamed", async () => {
  const base = { ...using({ "left-pad": "1.2.0" }, `test("a", () => assert(require("./ok.js") && require("ms")));`), "ok.js": "module.exports = true;" };
  const head = { "package.json": manifest("node --test", { dependencies: { ms: "2.1.3", "left-pad": "1.3.0" } }), "ok.js": "module.exports = false;" };
  const { culprits, blame } = await verify("regression", repository(base, head), ["--base", "base", "--head", "head"]);
  assert.deepEqual(culprits, []);
  assert.match(blame[0].notes.join(), /look at the change's other edits/);
});

test("in a monorepo, the command for the rest leaves the other projects as they are", slow, async () => {
  const inside = (folder, all) => Object.entries(all).map(([path, text]) => [`${folder}/${path}`, text]);
  const overriding = { ...files, "package.json": { ...files["package.json"], overrides: { wrappy: "1.0.2" } } };
  const both = Object.fromEntries([...inside("one", overriding), ...inside("other", { ...overriding, "a.test.js": `require("node:test")("a", () => void require("uuid"));` })]);
  const { blame } = await verify("regression", project(both), flagsFor(culprit, used));
  assert.deepEqual(blame.map(({ folder }) => folder), ["one"]);
  assert.match(blame[0].safe.command, /^(?![^]*other\/)[^]*b\/one\/package\.json/);
});

test("the rest's own run makes at most seven knock-outs, where telling five packages apart takes nine", slow, async () => {
  const rest = [["ms", "2.1.2", "2.1.3"], ["left-pad", "1.2.0", "1.3.0"], ["isarray", "2.0.4", "2.0.5"], ["wrappy", "1.0.1", "1.0.2"], ["inherits", "2.0.3", "2.0.4"]];
  const reads = rest.map(([name]) => `readFileSync(require.resolve("${name}"));`).join("");
  const source = `const { readFileSync } = require("node:fs"); require("node:test")("a", () => { require("uuid/v4"); ${reads} });`;
  const dependencies = { uuid: "3.4.0", ...Object.fromEntries(rest) };
  const folder = project({ "package.json": manifest("node --test", { dependencies }), "a.test.js": source });
  const { blame, steps } = await verify("regression", folder, flagsFor(culprit, ...rest.map(([name, , to]) => `${name}@${to}`)));
  assert.deepEqual([blame[0].safe.upgrades.length, blame[0].safe.evidence], [5, "verified"]);
  assert.equal(steps.filter(({ command }) => command.includes("knock_out")).length, 7);
});

test("where the checks are slow, the broken test alone narrows the group, and one trial confirms it", async () => {
  const others = { "left-pad": "1.2.0", isarray: "2.0.4", wrappy: "1.0.1" };
  const body = `${Object.keys(others).map((name) => `require("${name}");`).join("")}
    test("slow", () => new Promise((resolve) => setTimeout(resolve, 8000)));
    test("breaks", () => assert(!isNew));`;
  const { culprits, blame, steps } = await verify("regression", project(using(others, body)), flagsFor(MS, unused, "isarray@2.0.5", "wrappy@1.0.2"));
  assert.deepEqual([culprits, blame[0].trials.map(({ result }) => result), blame[0].safe.upgrades.length], [["ms"], ["breaks", "holds"], 3]);
  assert.deepEqual(steps.filter(({ name }) => name.startsWith("test, hint")).map(({ exit }) => exit), [0, 1]);
});

test("a changed call narrows the group by its test alone", slow, async () => {
  const others = { "left-pad": "1.2.0", isarray: "2.0.4", wrappy: "1.0.1" };
  const body = `${Object.keys(others).map((name) => `require("${name}");`).join("")}
    for (let n = 0; n < 8; n++) test("slow " + n, () => new Promise((resolve) => setTimeout(resolve, 1000)));`;
  const folder = project({
    ...using({ ...others, ms: "2.0.0" }, body),
    "lib.js": `const ms = require("ms");\nexports.week = () => ms("1w");\n`,
    "b.test.js": `const { test } = require("node:test"); test("changes", () => void require("./lib.js").week());`,
  });
  const { culprits, blame, steps } = await verify("behaviour_changed", folder, flagsFor(MS, unused, "isarray@2.0.5", "wrappy@1.0.2"));
  assert.deepEqual([culprits, blame[0].trials.map(({ result }) => result)], [["ms"], ["breaks", "holds"]]);
  assert.equal(steps.filter(({ name }) => name.startsWith("test, hint")).length, 2);
});

test("a package that changes a call is a culprit beside one that breaks a test", slow, async () => {
  const body = `test("breaks", () => assert.equal(require("left-pad/package.json").version, "1.2.0")); test("changes", () => void require("./lib.js").week());`;
  const folder = project({ ...using({ ms: "2.0.0", "left-pad": "1.2.0" }, body), "lib.js": `const ms = require("ms");\nexports.week = () => ms("1w");\n` });
  assert.deepEqual((await verify("regression", folder, flagsFor(MS, unused))).culprits, ["left-pad", "ms"]);
});

test("noise that one trial finds costs the next no rerun", slow, async () => {
  const others = { "left-pad": "1.2.0", isarray: "2.0.4" };
  const body = `test("breaks", () => assert(!require("ms") || !isNew)); test("draws", () => void require("./lib.js").draw());`;
  const lib = `const pad = require("left-pad"); require("isarray");\nexports.draw = () => pad(String(process.hrtime.bigint() % 99991n), 40);\n`;
  const { blame, steps } = await verify("regression", project({ ...using(others, body), "lib.js": lib }), flagsFor(MS, unused, "isarray@2.0.5"));
  const last = blame[0].trials.at(-1);
  const inDoubt = steps.flatMap(({ name }) => /trial (\d+), calls in doubt/.exec(name)?.[1] ?? []).map(Number);
  assert.deepEqual([last.result, inDoubt.length > 0, inDoubt.includes(last.number)], ["holds", true, false]);
});

test("a file that no longer loads narrows the group too, for each culprit in turn", slow, async () => {
  const others = { "left-pad": "1.2.0", isarray: "2.0.4", wrappy: "1.0.1", once: "1.3.3" };
  const loading = (name, version) => `require("node:assert").equal(require("${name}/package.json").version, "${version}"); require("node:test")("a", () => {});`;
  const body = `${Object.keys(others).map((name) => `require("${name}");`).join("")}
    for (let n = 0; n < 8; n++) test("slow " + n, () => new Promise((resolve) => setTimeout(resolve, 1000)));`;
  const folder = project({ ...using(others, body), "b.test.js": loading("ms", "2.1.2"), "c.test.js": loading("wrappy", "1.0.1") });
  const { culprits, blame } = await verify("regression", folder, flagsFor(MS, unused, "isarray@2.0.5", "wrappy@1.0.2", "once@1.4.0"));
  assert.deepEqual([culprits, blame[0].trials.map(({ result }) => result)], [["ms", "wrappy"], ["breaks", "breaks", "breaks", "holds"]]);
});

test("a search that spends its budget says so, and the regression stands", async () => {
  const { blame, extra_time } = await verify("regression", project(files), [...flagsFor(culprit, used, unused), "--extra-seconds", "1"]);
  assert.deepEqual([blame[0].safe, extra_time.budget], [null, 1]);
  assert.match(blame[0].notes.join(), /1 s of extra sandbox time were spent/);
});

test("the terminal names the culprit, the command and the rules", async () => {
  const { code, stdout } = await twinrun(["verify", project(files), ...flagsFor(culprit, used)]);
  assert.equal(code, 1);
  assert.match(stdout, /`uuid` breaks it by itself[^]*npm install .*ms@2\.1\.3[^]*dependency-name: "uuid"[^]*"allowedVersions":"<=3\.4\.0 \|\| >8\.3\.2"/);
});
