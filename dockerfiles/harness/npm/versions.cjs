// Reports the versions of $TWINRUN_PACKAGES that the project's own code resolves.
"use strict";
const { existsSync, readFileSync, readdirSync } = require("node:fs");
const { dirname, join } = require("node:path");
const { openReport } = require("./report.cjs");

const ROOT = process.cwd();
const DEPENDENCY_KEYS = ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];

/** @type {(folder: string) => any} */
function manifestIn(folder) {
  try {
    return JSON.parse(readFileSync(join(folder, "package.json"), "utf8").replace(/^\uFEFF/, ""));
  } catch {
    return undefined;
  }
}

/** @type {(folder: string) => string[]} */
function subfolders(folder) {
  try {
    return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => (entry.isDirectory() ? entry.name : []));
  } catch {
    return [];
  }
}

/** The project's own folders. @type {(folder: string) => string[]} */
function ownFolders(folder) {
  const inside = subfolders(folder).filter((name) => name !== "node_modules" && name !== ".git");
  return [folder, ...inside.flatMap((name) => ownFolders(join(folder, name)))];
}

/** The folders of all packages installed below this one. @type {(folder: string) => string[]} */
function installedBelow(folder) {
  const modules = join(folder, "node_modules");
  // pnpm keeps each package, with what it needs, in a folder of `.pnpm`.
  const names = subfolders(modules).flatMap((name) =>
    name.startsWith("@") || name === ".pnpm" ? subfolders(join(modules, name)).map((inner) => join(name, inner)) : name,
  );
  return names.flatMap((name) => [join(modules, name), ...installedBelow(join(modules, name))]);
}

/** @type {(folder: string, name: string) => string | undefined} */
function resolveFrom(folder, name) {
  const copy = join(folder, "node_modules", name);
  if (existsSync(copy)) return String(manifestIn(copy)?.version ?? `a copy in ${copy}`);
  return folder === dirname(folder) ? undefined : resolveFrom(dirname(folder), name);
}

const write = openReport();
const own = ownFolders(ROOT).map((folder) => ({ folder, manifest: manifestIn(folder) }));
/** @type {string[] | undefined} */
let installed;

for (const name of JSON.parse(process.env.TWINRUN_PACKAGES ?? "[]")) {
  const declaring = own.filter(({ manifest }) => DEPENDENCY_KEYS.some((key) => manifest?.[key]?.[name] !== undefined));
  // A copy beside some of the code is what that code gets, whatever the manifest says.
  const shadowed = own.filter(({ folder }) => folder !== ROOT && existsSync(join(folder, "node_modules", name)));
  const users = [...declaring, ...shadowed].map(({ folder }) => folder);
  if (declaring.length === 0) {
    installed ??= own.flatMap(({ folder }) => installedBelow(folder));
    users.push(ROOT, ...installed.filter((folder) => existsSync(join(folder, "node_modules", name))));
  }
  for (const version of new Set(users.map((folder) => resolveFrom(folder, name)))) {
    if (version !== undefined) write({ kind: "version", name, version });
  }
}
write({ kind: "versions_read" });
