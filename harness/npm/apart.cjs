// apart.cjs FILE…: notes each file of tests that imports nothing which leads to $TWINRUN_PACKAGES. In doubt, it notes nothing.
"use strict";
const { existsSync, readFileSync, realpathSync, statSync } = require("node:fs");
const { builtinModules } = require("node:module");
const { dirname, join, resolve } = require("node:path");
const { entries, manifestIn, ownFolders, resolveFrom } = require("./packages.cjs");
const { note } = require("./report.cjs");

/** @type {string[]} */
const PACKAGES = JSON.parse(process.env.TWINRUN_PACKAGES ?? "[]");
const SOURCE_FILE = /\.([cm]?[jt]sx?|vue|svelte|astro)$/;
const ENDINGS = ["", ...["js", "cjs", "mjs", "jsx", "ts", "cts", "mts", "tsx", "json"].flatMap((ending) => [`.${ending}`, `/index.${ending}`])];
const IMPORT = /\b(?:from|import|(?:require|import)(?:Actual|Mock)?|require\.resolve|(?:do|un)?[mM]ock)\s*\(?\s*["'`]([^"'`\s]+)["'`]/g;
/** Ways to run code that no import names. */
const UNFOLLOWED = /\b(require|import)\s*\((?!\s*("[^"]*"|'[^']*')\s*\))|\b(createRequire|import\.meta\.glob|require\.context|eval)\b|\bBun\.(spawn|\$)|@(jest|vitest)-environment/;
const STARTS_PROGRAMS = /^(node:)?(child_process|worker_threads|cluster|vm)$|^(execa|cross-spawn|shelljs|zx|tinyexec|proxyquire|rewire|esmock)$/;
const RUNNER_CONFIG = /^((jest|vitest|vite)(\..*)?\.(config|workspace)\..*|\.mocharc.*|mocha\.opts|bunfig\.toml)$/;
/** With these, an import may not mean what it says. */
const REDIRECTS = /\b(moduleNameMapper|modulePaths|moduleDirectories|resolver|alias)\b|--config\b|\s-c\s/;

/** @type {(path: string) => boolean} */
const isFile = (path) => existsSync(path) && statSync(path).isFile();

/** TypeScript names a file by the ending of its output. @type {(path: string) => string[]} */
const filesFor = (path) => [...ENDINGS.map((ending) => path + ending), path.replace(/js(x?)$/, "ts$1")].filter(isFile);

/** @type {(specifier: string) => string} */
const packageIn = (specifier) => specifier.split("/", specifier.startsWith("@") ? 2 : 1).join("/");

/** The files and packages that one file of tests leads to. Each method throws where it meets a package, or cannot tell. */
class Walk {
  seen = new Set();

  /** @param {string} path */
  isNew(path) {
    return !this.seen.has(path) && Boolean(this.seen.add(path));
  }

  /** @param {string} path */
  file(path) {
    if (!this.isNew(path) || !SOURCE_FILE.test(path)) return;
    const text = readFileSync(path, "utf8");
    if (UNFOLLOWED.test(text)) throw new Error(`${path} loads code by a name that is not written out`);
    for (const [, specifier = ""] of text.matchAll(IMPORT)) this.imported(dirname(path), specifier);
  }

  /** @type {(folder: string, specifier: string) => void} */
  imported(folder, specifier) {
    if (STARTS_PROGRAMS.test(specifier)) throw new Error(`${specifier} runs other code`);
    if (/^(node|bun):/.test(specifier) || builtinModules.includes(specifier)) return;
    const isPath = /^[./]/.test(specifier);
    const files = isPath ? filesFor(resolve(folder, specifier)) : [];
    for (const file of files) this.file(file);
    if (isPath ? files.length === 0 : !this.package(folder, packageIn(specifier))) throw new Error(`${specifier} is not found`);
  }

  /** False when it is not installed. @type {(folder: string, name: string) => boolean} */
  package(folder, name) {
    const link = resolveFrom(folder, name);
    if (PACKAGES.includes(name) || (link && PACKAGES.includes(manifestIn(link)?.name))) throw new Error(`it leads to ${name}`);
    if (link === undefined) return false;
    const copy = realpathSync(link);
    if (!this.isNew(copy)) return true;
    // A member of the workspace may use what its manifest does not name.
    if (!copy.includes("/node_modules/")) for (const own of ownFolders(copy)) this.filesIn(own);
    const tables = ["dependencies", "optionalDependencies", "peerDependencies", "peerDependenciesMeta"];
    for (const need of tables.flatMap((table) => Object.keys(manifestIn(copy)?.[table] ?? {}))) this.package(copy, need);
    return true;
  }

  /** @param {string} folder */
  filesIn(folder) {
    for (const entry of entries(folder)) if (entry.isFile()) this.file(join(folder, entry.name));
  }

  /** Any word of a runner's settings may name a set-up file or a plugin. @type {(folder: string, text: string) => void} */
  settings(folder, text) {
    if (REDIRECTS.test(text)) throw new Error("the runner's settings redirect imports");
    for (const word of new Set(text.replace(/<rootDir>/g, ".").match(/[\w@./-]+/g))) {
      for (const file of filesFor(resolve(folder, word))) this.file(file);
      if (/^[\w@]/.test(word) && !/^(jest|vitest|mocha)$/.test(word)) this.package(folder, packageIn(word));
    }
  }

  /** What the runner loads for every test below this folder. @param {string} folder */
  surroundings(folder) {
    const { scripts = {}, jest, mocha, ava } = manifestIn(folder) ?? {};
    const testScripts = Object.keys(scripts).filter((name) => name.includes("test")).map((name) => scripts[name]);
    this.settings(folder, JSON.stringify([jest, mocha, ava, testScripts]));
    for (const { name } of entries(folder)) {
      const path = join(folder, name);
      if (name === "__mocks__") for (const own of ownFolders(path)) this.filesIn(own);
      if (RUNNER_CONFIG.test(name) && isFile(path)) this.settings(folder, readFileSync(path, "utf8"));
      if (name.startsWith("setupTests.")) this.file(path);
    }
    if (folder.startsWith("/work/")) this.surroundings(dirname(folder));
  }
}

/** @param {string} path */
function isApart(path) {
  try {
    const walk = new Walk();
    walk.file(path);
    walk.surroundings(dirname(path));
    return SOURCE_FILE.test(path);
  } catch {
    return false;
  }
}

note(...process.argv.slice(2).filter((file) => isApart(resolve("/work", file))).map((file) => ["apart", file]));
