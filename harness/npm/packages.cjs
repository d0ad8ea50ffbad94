// Reads installed packages as Node.js finds them.
"use strict";
const { existsSync, readFileSync, readdirSync } = require("node:fs");
const { dirname, join } = require("node:path");

const DEPENDENCY_KEYS = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];

/** @type {(folder: string) => any} */
function manifestIn(folder) {
  try {
    return JSON.parse(readFileSync(join(folder, "package.json"), "utf8").replace(/^\uFEFF/, ""));
  } catch {
    return undefined;
  }
}

/** @type {(folder: string) => import("node:fs").Dirent[]} */
function entries(folder) {
  try {
    return readdirSync(folder, { withFileTypes: true });
  } catch {
    return [];
  }
}

/** @type {(folder: string) => string[]} */
const subfolders = (folder) => entries(folder).flatMap((entry) => (entry.isDirectory() ? entry.name : []));

/** The project's own folders. @type {(folder: string) => string[]} */
function ownFolders(folder) {
  const inside = subfolders(folder).filter((name) => name !== "node_modules" && name !== ".git");
  return [folder, ...inside.flatMap((name) => ownFolders(join(folder, name)))];
}

/** The copy of a package that code in `folder` gets. @type {(folder: string, name: string) => string | undefined} */
function resolveFrom(folder, name) {
  const copy = join(folder, "node_modules", name);
  if (existsSync(copy)) return copy;
  return folder === dirname(folder) ? undefined : resolveFrom(dirname(folder), name);
}

/** The folders of all packages installed below this one. @type {(folder: string) => string[]} */
function installedBelow(folder) {
  const modules = join(folder, "node_modules");
  // pnpm keeps each package, with what it needs, in a folder of `.pnpm`, and Bun may in one of `.bun`.
  const names = subfolders(modules).flatMap((name) =>
    name.startsWith("@") || name === ".pnpm" || name === ".bun" ? subfolders(join(modules, name)).map((inner) => join(name, inner)) : name,
  );
  return names.flatMap((name) => [join(modules, name), ...installedBelow(join(modules, name))]);
}

/** @type {<T>(make: () => T) => () => T} */
function once(make) {
  /** @type {ReturnType<typeof make> | undefined} */
  let made;
  return () => (made = made ?? make());
}

const projectFolders = once(() => ownFolders(process.cwd()).map((folder) => ({ folder, manifest: manifestIn(folder) })));
const installedPackages = once(() => projectFolders().flatMap(({ folder }) => installedBelow(folder)));

/** @type {(manifest: any) => string[]} */
const declaredIn = (manifest) => DEPENDENCY_KEYS.flatMap((key) => Object.keys(manifest?.[key] ?? {}));

const declaredByProject = () => new Set(projectFolders().flatMap(({ manifest }) => declaredIn(manifest)));

/** The copies that the project's manifests install under other names. @param {string} name */
function aliasesOf(name) {
  const copies = projectFolders().flatMap(({ folder, manifest }) => declaredIn(manifest).flatMap((key) => resolveFrom(folder, key) ?? []));
  return copies.filter((copy) => manifestIn(copy)?.name === name);
}

/** The copies that the project's own code resolves; of a transitive package, all. @param {string} name */
function copiesOf(name) {
  const [root, own] = [process.cwd(), projectFolders()];
  const hasCopy = (/** @type {string} */ folder) => existsSync(join(folder, "node_modules", name));
  const declaring = own.filter(({ manifest }) => DEPENDENCY_KEYS.some((key) => manifest?.[key]?.[name] !== undefined));
  const aliases = declaring.length === 0 ? aliasesOf(name) : [];
  if (aliases.length > 0) return [...new Set(aliases)];
  // A copy beside some of the code is what that code gets, whatever the manifest says.
  const shadowed = own.filter(({ folder }) => folder !== root && hasCopy(folder));
  const users = [...declaring, ...shadowed].map(({ folder }) => folder);
  if (declaring.length === 0) users.push(root, ...installedPackages().filter(hasCopy));
  return [...new Set(users.flatMap((folder) => resolveFrom(folder, name) ?? []))];
}

/** Without those that the change leaves alone, as $TWINRUN_KEPT has them. @param {string} name */
function upgradedCopiesOf(name) {
  const kept = (process.env.TWINRUN_KEPT ?? "").split("\n");
  return copiesOf(name).filter((copy) => !kept.some((start) => `${name} ${manifestIn(copy)?.version}.`.startsWith(`${start}.`)));
}

/** The name that a copy is installed under. @type {(copy: string) => string} */
const nameOf = (copy) => copy.split("/node_modules/").pop() ?? "";

module.exports = { DEPENDENCY_KEYS, copiesOf, declaredByProject, entries, installedPackages, manifestIn, nameOf, ownFolders, resolveFrom, subfolders, upgradedCopiesOf };
