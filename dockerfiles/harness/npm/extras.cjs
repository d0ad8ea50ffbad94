// extras.cjs inventory | knock_out NAME
"use strict";
const { existsSync, realpathSync, rmSync } = require("node:fs");
const { join } = require("node:path");
const { copiesOf, installedPackages, manifestIn } = require("./packages.cjs");
const { note } = require("./report.cjs");

const INSTALL_SCRIPTS = ["preinstall", "install", "postinstall"];

function inventory() {
  const facts = installedPackages().flatMap((folder) => {
    const { version, scripts } = manifestIn(folder) ?? {};
    // npm runs node-gyp for a package that has this file and no script of its own.
    const hasScript = INSTALL_SCRIPTS.some((name) => scripts?.[name]) || existsSync(join(folder, "binding.gyp"));
    return version ? [["package", folder.split("/node_modules/").pop() ?? "", String(version), hasScript ? "script" : "-"]] : [];
  });
  note(...facts, ["packages_listed"]);
}

/** A copy that only some other package gets stays: it is not the one that was upgraded. @param {string} name */
function knockOut(name) {
  for (const copy of copiesOf(name).flatMap((link) => [realpathSync(link), link])) rmSync(copy, { recursive: true, force: true });
}

if (process.argv[2] === "inventory") inventory();
else knockOut(process.argv[3] ?? "");
