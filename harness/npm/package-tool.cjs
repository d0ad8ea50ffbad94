// package-tool.cjs inventory NPM | knock_out NAME | list_copies NAME… | installed_as NAME | published_as NAME FALLBACK | program_of NAME
"use strict";
const { existsSync, realpathSync, rmSync } = require("node:fs");
const { dirname, join } = require("node:path");
const { copiesOf, declaredByProject, entries, installedPackages, manifestIn, nameOf, resolveFrom, upgradedCopiesOf } = require("./packages.cjs");
const { note } = require("./report.cjs");

const INSTALL_SCRIPTS = ["preinstall", "install", "postinstall"];

function inventory() {
  const facts = installedPackages().flatMap((folder) => {
    const { version, scripts } = manifestIn(folder) ?? {};
    // npm runs node-gyp for a package that has this file and no script of its own.
    const hasScript = INSTALL_SCRIPTS.some((name) => scripts?.[name]) || existsSync(join(folder, "binding.gyp"));
    return version ? [["package", nameOf(folder), String(version), hasScript ? "script" : "-"]] : [];
  });
  note(...facts, ["packages_listed"]);
}

/** For each upgraded package, those that the project declares and that lead to it. */
function noteDependents() {
  /** @type {Map<string, string[]>} */
  const neededBy = new Map();
  for (const folder of installedPackages()) {
    const { dependencies, optionalDependencies, peerDependencies } = manifestIn(folder) ?? {};
    for (const need of Object.keys({ ...dependencies, ...optionalDependencies, ...peerDependencies })) {
      neededBy.set(need, [...(neededBy.get(need) ?? []), nameOf(folder)]);
    }
  }
  const declared = declaredByProject();
  for (const name of JSON.parse(process.env.TWINRUN_PACKAGES ?? "[]")) {
    const all = new Set(neededBy.get(name));
    // A set's loop also visits what is added during it.
    for (const one of all) for (const other of neededBy.get(one) ?? []) all.add(other);
    note(...[...all].filter((one) => declared.has(one)).map((one) => ["dependent", name, one]));
  }
}

/** Only npm warns of these by itself. @param {string} npm The program's path. */
function nameTooNew(npm) {
  /** @type {{ satisfies: (version: string, range: string) => boolean }} */
  const semver = require(require.resolve("semver", { paths: [dirname(realpathSync(npm))] }));
  for (const { name, version, engines } of installedPackages().map((folder) => manifestIn(folder) ?? {})) {
    if (typeof engines?.node !== "string" || semver.satisfies(process.versions.node, engines.node)) continue;
    console.log(`twinrun: ${name}@${version} needs Node.js ${engines.node}, and this is ${process.versions.node}`);
  }
}

/** A copy that only some other package gets stays: it is not the one that was upgraded. @param {string} name */
function knockOut(name) {
  // Its manifest stays, as to read that is not to use it.
  for (const copy of upgradedCopiesOf(name).map((link) => realpathSync(link))) {
    for (const entry of entries(copy)) if (entry.name !== "package.json") rmSync(join(copy, entry.name), { recursive: true, force: true });
  }
}

/** @param {string[]} names */
function listCopies(...names) {
  const copies = installedPackages().map((folder) => manifestIn(folder) ?? {}).filter(({ name }) => names.includes(name));
  for (const { name, version } of copies) console.log(`twinrun: ${name} is installed at ${version}`);
}

/** Fails unless the package is installed and has a program. @param {string} name */
function printProgram(name) {
  const { bin = {} } = manifestIn(resolveFrom(process.cwd(), name) ?? "/") ?? {};
  const [program] = typeof bin === "string" ? name.split("/").slice(-1) : Object.keys(bin);
  if (program === undefined) process.exitCode = 1;
  else console.log(program);
}

/** @type {Record<string, (...words: string[]) => void>} */
const COMMANDS = {
  inventory(npm) {
    inventory();
    noteDependents();
    nameTooNew(npm);
  },
  knock_out: knockOut,
  list_copies: listCopies,
  program_of: printProgram,
  installed_as: (name) => console.log([...new Set(upgradedCopiesOf(name).map(nameOf))].join("\n") || name),
  published_as: (name, fallback) => console.log(copiesOf(name).map((copy) => manifestIn(copy)?.name)[0] ?? fallback),
};
COMMANDS[process.argv[2] ?? ""]?.(...process.argv.slice(3));
