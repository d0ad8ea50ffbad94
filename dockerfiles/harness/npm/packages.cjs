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

module.exports = { DEPENDENCY_KEYS, entries, manifestIn, ownFolders, resolveFrom, subfolders };
