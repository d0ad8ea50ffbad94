// Reports the versions of $TWINRUN_PACKAGES that the project's own code resolves.
"use strict";
const { existsSync } = require("node:fs");
const { join } = require("node:path");
const { DEPENDENCY_KEYS, manifestIn, ownFolders, resolveFrom, subfolders } = require("./packages.cjs");
const { openReport } = require("./report.cjs");

const ROOT = process.cwd();

/** The folders of all packages installed below this one. @type {(folder: string) => string[]} */
function installedBelow(folder) {
  const modules = join(folder, "node_modules");
  // pnpm keeps each package, with what it needs, in a folder of `.pnpm`.
  const names = subfolders(modules).flatMap((name) =>
    name.startsWith("@") || name === ".pnpm" ? subfolders(join(modules, name)).map((inner) => join(name, inner)) : name,
  );
  return names.flatMap((name) => [join(modules, name), ...installedBelow(join(modules, name))]);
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
    installed = installed ?? own.flatMap(({ folder }) => installedBelow(folder));
    users.push(ROOT, ...installed.filter((folder) => existsSync(join(folder, "node_modules", name))));
  }
  for (const copy of new Set(users.map((folder) => resolveFrom(folder, name)))) {
    if (copy !== undefined) write({ kind: "version", name, version: String(manifestIn(copy)?.version ?? `a copy in ${copy}`) });
  }
}
write({ kind: "versions_read" });
