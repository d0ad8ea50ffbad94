// uses.cjs LIST: tells from what `watch.cjs` listed on whose behalf each of $TWINRUN_PACKAGES was loaded.
"use strict";
const { readFileSync, realpathSync, statSync } = require("node:fs");
const { dirname } = require("node:path");
const { entries, manifestIn, nameOf, ownFolders, resolveFrom, upgradedCopiesOf } = require("./packages.cjs");
const { note } = require("./report.cjs");

const RUNNER = /\/node_modules\/(jest(-[^/]+)?|@jest\/[^/]+|expect|vitest|@vitest\/[^/]+|mocha|ava|tap|tape|uvu|jasmine(-core)?)$/;
const IMPORT = /\b(?:require(?:Actual)?|import(?:Actual)?|from)[\s(]*["'`]((?:@[\w.-]+\/)?\w[\w.-]*)/g;
const TYPES_ONLY = /\b(?:import|export)\s+type\s[^;"']*["'][^"']*["']|^\s*(?:\/\/|\/?\*).*/gm;

const FOR_EFFECT = /^\s*(?:import\s*|require\(\s*)["'`]((?:@[\w.-]+\/)?\w[\w.-]*)/gm;
const BUILD_OUTPUT = /\/(dist|build|out|bundles?)\/.*\.[cm]?js$|[.-](bundle|min)\.[cm]?js$/;

/** @type {string[]} */
const packages = JSON.parse(process.env.TWINRUN_PACKAGES ?? "[]");
const lines = readFileSync(process.argv[2] ?? "", "utf8").split("\n").map((line) => line.split("\t"));
const listed = (/** @type {string} */ wanted) => new Set(lines.flatMap(([kind, path]) => (kind === wanted && path ? path : [])));
const [programs, typed] = [listed("main"), listed("types")];
const isPackage = (/** @type {string} */ path) => path.includes("/node_modules/");
const ran = [...listed("run"), ...programs];
const loaded = new Set(ran.filter(isPackage));
const ownFiles = ran.filter((path) => !isPackage(path));

/** @type {(folder: string, names: string[]) => string[]} */
const loadedFrom = (folder, names) =>
  names.flatMap((name) => resolveFrom(folder, name) ?? []).map((copy) => realpathSync(copy)).filter((copy) => loaded.has(copy));

/** @type {(folder: string, tables: string[]) => string[]} */
const needsOf = (folder, tables) => loadedFrom(folder, Object.keys(Object.assign({}, ...tables.map((table) => manifestIn(folder)?.[table]))));

/** @type {(file: string, pattern?: RegExp) => string[]} */
function importsOf(file, pattern = IMPORT) {
  try {
    const imports = [...readFileSync(file, "utf8").replace(TYPES_ONLY, "").matchAll(pattern)];
    return loadedFrom(dirname(file), imports.map(([, name = ""]) => name));
  } catch {
    // A check may remove a file that it made.
    return [];
  }
}

/** @type {(folders: string[]) => Set<string>} */
function withTheirNeeds(folders) {
  const all = new Set(folders);
  // A set's loop also visits what is added during it.
  for (const folder of all) {
    if (RUNNER.test(folder) || programs.has(folder)) continue;
    for (const need of needsOf(folder, ["dependencies", "optionalDependencies", "peerDependencies"])) all.add(need);
  }
  return all;
}

const forCode = withTheirNeeds(ownFiles.flatMap((file) => importsOf(file)));
const [rewritten, seenToRun, setUp] = [listed("rewritten"), listed("ran"), listed("set-up")];
/** Those that ran, or may have where the recorder could not see. */
const mayHaveRun = withTheirNeeds([
  ...ownFiles.flatMap((file) => importsOf(file, rewritten.has(file) ? FOR_EFFECT : IMPORT)),
  ...[...loaded].filter((folder) => setUp.has(nameOf(folder))),
]);
const forOthers = new Set([...loaded].flatMap((folder) => needsOf(folder, ["dependencies", "optionalDependencies"])));

/** @param {string} copy */
function useOf(copy) {
  if (programs.has(copy)) return "program";
  // The recorder watches packages by their folders' names, and so no alias.
  if (forCode.has(copy)) return mayHaveRun.has(copy) || !packages.includes(nameOf(copy)) || seenToRun.has(nameOf(copy)) ? "code" : "idle";
  // With none of the project's files seen, the watch has missed a loader, and cannot tell whose a package is.
  if (forOthers.has(copy)) return ownFiles.length > 0 ? "runner" : undefined;
  return loaded.has(copy) ? "code" : undefined;
}

/** @type {(folder: string) => boolean} */
const hasCode = (folder) =>
  entries(folder).some((entry) => (entry.isDirectory() ? entry.name !== "node_modules" && hasCode(`${folder}/${entry.name}`) : /\.[cm]?js$/.test(entry.name)));

/** Types are all that there is to a package that has no code, or whose code no file imports. @param {string} copy */
function useOfTypes(copy) {
  const importsCode = (/** @type {string} */ file) => [...readFileSync(file, "utf8").replace(TYPES_ONLY, "").matchAll(IMPORT)].some(([, name]) => name === nameOf(copy));
  const sources = ownFolders(process.cwd()).flatMap((folder) => entries(folder).flatMap((entry) => (entry.isFile() && /\.[cm]?[jt]sx?$/.test(entry.name) ? `${folder}/${entry.name}` : [])));
  return hasCode(copy) && sources.some(importsCode) ? "idle" : "compiled";
}

/** One that imports no package may hold a copy of the old version. */
function unbuiltOutputs() {
  const [list, outputs] = ["/var/twinrun/committed", ownFiles.filter((file) => BUILD_OUTPUT.test(file))];
  const scripts = Object.keys(manifestIn(process.cwd())?.scripts ?? {});
  if (outputs.length === 0 || !scripts.some((name) => !/test|lint|format|start|cover|check/.test(name))) return [];
  const upgraded = packages.flatMap((name) => upgradedCopiesOf(name).map((copy) => realpathSync(copy)));
  const imported = withTheirNeeds(outputs.flatMap((file) => importsOf(file)));
  if (upgraded.every((copy) => imported.has(copy) || programs.has(copy) || !hasCode(copy))) return [];
  const [committed, unpackedAt] = [new Set(readFileSync(list, "utf8").split("\0")), statSync(list).mtimeMs];
  return outputs.filter((file) => committed.has(file.replace("/work/", "./")) && statSync(file).mtimeMs <= unpackedAt);
}

note(...unbuiltOutputs().map((file) => ["unbuilt", file.slice("/work/".length)]));
for (const name of packages) {
  const uses = upgradedCopiesOf(name).map((copy) => realpathSync(copy)).flatMap((copy) => [useOf(copy), typed.has(copy) ? useOfTypes(copy) : undefined]);
  note(...uses.flatMap((use) => (use ? [["use", name, use]] : [])));
}
