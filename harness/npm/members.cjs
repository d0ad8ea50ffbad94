// Reports a digest of all that each of $TWINRUN_MEMBERS depends on. Equal digests on both sides spare its checks.
// A member that may load anything gets none.
"use strict";
const { createHash } = require("node:crypto");
const { existsSync, readFileSync, realpathSync } = require("node:fs");
const { builtinModules } = require("node:module");
const { dirname, join, resolve } = require("node:path");
const { DEPENDENCY_KEYS, entries, manifestIn, ownFolders, resolveFrom } = require("./packages.cjs");
const { openReport } = require("./report.cjs");

const ROOT = process.cwd();
/** @type {string[]} */
const MEMBERS = JSON.parse(process.env.TWINRUN_MEMBERS ?? "[]");
const SOURCE_FILE = /\.([cm]?[jt]sx?|vue|svelte|astro|mdx)$/;
const SETTINGS_FILE = /\.(jsonc?|ya?ml|toml|s?css|less)$|\/\.\w+rc$/;
const MANIFEST = /\/(package(-lock)?\.json|pnpm-(lock|workspace)\.yaml)$/;
const IMPORT = /\b(?:from|import|require|require\.resolve|mock)\s*\(?\s*["'`]([^"'`\s]+)["'`]/g;
/** A package may be handed another's name, as that of a plugin or a driver. */
const QUOTED_NAME = /["'`]((?:@[\w.-]+\/)?\w[\w.-]*)(?=[/"'`])/g;
const BARE_NAME = /((?:@[\w.-]+\/)?\w[\w.-]*)/g;
const UNSEEN_LOADS = [
  // Any argument but one plain string.
  /\b(?:import|require|require\.resolve|require(?:Actual|Mock)|importActual|import\.meta\.resolve)\s*\((?!\s*(?:"[^"]*"|'[^']*'|`[^`$]*`)\s*[,)])/,
  /[=(,:]\s*require\s*[,;)}\n]|\b(?:createRequire|require\.context|import\.meta\.glob)\b/,
  /["'`](?:node:)?(?:child_process|worker_threads|cluster|execa|cross-spawn|shelljs|zx|tinyexec)["'`]|\bBun\.(?:spawn|\$)/,
];
/** Stands among the folders that code uses. */
const ANYTHING = "*";

/** @type {(folder: string) => boolean} */
const isOwn = (folder) => !folder.includes("/node_modules/");

/** @type {(path: string) => string} */
const packageAround = (path) => (path.length <= ROOT.length ? ROOT : manifestIn(path) ? path : packageAround(dirname(path)));

/** @type {(folder: string, name: string) => string[]} */
function installed(folder, name) {
  const copy = resolveFrom(folder, name);
  return copy === undefined ? [] : [realpathSync(copy)];
}

/** What an import names. One that names no package is an alias, which may stand for any member. @type {(folder: string, path: string) => string[]} */
function targetsOf(folder, path) {
  if (path.startsWith(".")) return [packageAround(resolve(folder, path))];
  if (path.includes(":") || builtinModules.includes(path)) return [];
  const found = installed(folder, path.split("/", path.startsWith("@") ? 2 : 1).join("/"));
  return found.length > 0 ? found : MEMBERS.map((member) => join(ROOT, member));
}

/** @type {(folder: string, text: string, pattern: RegExp) => string[]} */
function namedIn(folder, text, pattern) {
  const names = new Set(Array.from(text.matchAll(pattern), (found) => found[1] ?? ""));
  return [...names].flatMap((name) => installed(folder, name));
}

/** The packages whose programs a manifest's scripts start, or that its scripts and settings name. @type {(folder: string) => string[]} */
function namedByManifest(folder) {
  const settings = Object.entries(manifestIn(folder) ?? {}).filter(([key, value]) => typeof value === "object" && !/ependencies|^keywords$|^workspaces$/.test(key));
  const text = JSON.stringify(settings.map(([, value]) => value));
  const programs = Array.from(text.matchAll(BARE_NAME)).flatMap(([name]) => installed(folder, `.bin/${name}`));
  // pnpm's are scripts, not links, and only of the packages that are declared.
  return [...namedIn(folder, text, BARE_NAME), ...programs.filter((path) => !dirname(path).endsWith("/.bin")).map(packageAround)];
}

/** Hoisting, relative paths and links let code use what its manifest does not name. @type {(folder: string) => string[]} */
function importedIn(folder) {
  return entries(folder).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.isSymbolicLink()) return entry.name !== "node_modules" && existsSync(path) ? packageAround(realpathSync(path)) : [];
    if (!entry.isFile() || MANIFEST.test(path) || !(SOURCE_FILE.test(path) || SETTINGS_FILE.test(path))) return [];
    const text = readFileSync(path, "utf8");
    if (!SOURCE_FILE.test(path)) return namedIn(folder, text, /\.ya?ml$|rc$/.test(path) ? BARE_NAME : QUOTED_NAME);
    if (UNSEEN_LOADS.some((pattern) => pattern.test(text))) return ANYTHING;
    return [...Array.from(text.matchAll(IMPORT)).flatMap((found) => targetsOf(folder, found[1] ?? "")), ...namedIn(folder, text, QUOTED_NAME)];
  });
}

/** @type {Map<string, { id: string, uses: string[] }>} */
const known = new Map();

/** @param {string} folder A package's. */
function describe(folder) {
  const manifest = manifestIn(folder);
  const keys = DEPENDENCY_KEYS.filter((key) => isOwn(folder) || key !== "devDependencies");
  const declared = keys.flatMap((key) => Object.keys(manifest?.[key] ?? {})).flatMap((name) => installed(folder, name));
  const imported = isOwn(folder) ? [...ownFolders(folder).flatMap(importedIn), ...namedByManifest(folder)] : [];
  return { id: `${manifest?.name}@${manifest?.version}`, uses: [...new Set([...declared, ...imported])] };
}

/** @type {(starts: string[]) => string | undefined} */
function digestOfAllUsedBy(starts) {
  const reached = new Set(starts);
  /** @type {(folder: string) => { id: string, uses: string[] }} */
  const described = (folder) => known.get(folder) ?? /** @type {any} */ (known.set(folder, describe(folder)).get(folder));
  for (const folder of reached) {
    if (described(folder).uses.includes(ANYTHING)) return undefined;
    for (const used of described(folder).uses) reached.add(used);
  }
  // Who uses which version, and not where it lies: hoisting moves packages that do not change.
  const edges = [...reached].map(described).flatMap(({ id, uses }) => [id, ...uses.map((used) => `${id} ${described(used).id}`)]);
  return createHash("sha256").update([...new Set(edges)].sort().join("\n")).digest("hex");
}

// The tools that the root declares serve every member.
const rootTools = DEPENDENCY_KEYS.flatMap((key) => Object.keys(manifestIn(ROOT)?.[key] ?? {})).flatMap((name) => installed(ROOT, name));
const write = openReport();
for (const folder of MEMBERS) {
  const digest = digestOfAllUsedBy([join(ROOT, folder), ...rootTools]);
  if (digest) write({ kind: "member", folder, digest });
}
