// pack-npm.js FOLDER [TARGET PROGRAM]: packs the npm package of one platform's program, or else the one that users install.
import { execFileSync } from "node:child_process";
import { chmodSync, copyFileSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join, resolve } from "node:path";
import { ROOT } from "../lib/paths.js";

/** In Node.js's words. @type {Record<string, [os: string, cpu: string]>} */
const PLATFORMS = {
  "x86_64-unknown-linux-musl": ["linux", "x64"],
  "aarch64-unknown-linux-musl": ["linux", "arm64"],
  "aarch64-apple-darwin": ["darwin", "arm64"],
};

const [folder = "", target = "", program = ""] = process.argv.slice(2);
const platform = PLATFORMS[target];
if (!folder || (target && !(platform && program))) {
  console.error(`usage: pack-npm.js FOLDER [TARGET PROGRAM], where TARGET is one of ${Object.keys(PLATFORMS).join(", ")}`);
  process.exit(2);
}

const crate = readFileSync(join(ROOT, "Cargo.toml"), "utf8");
const [version, description, license] = ["version", "description", "license"].map((key) => new RegExp(`^${key} = "(.*)"`, "m").exec(crate)?.[1]);
const { GITHUB_SERVER_URL, GITHUB_REPOSITORY } = process.env;
// npm checks it against the workflow that publishes the package.
const repository = GITHUB_REPOSITORY && { type: "git", url: `git+${GITHUB_SERVER_URL}/${GITHUB_REPOSITORY}.git` };
const nameOf = (/** @type {string[]} */ words) => `@twinrun/${words.join("-")}`;

/** @type {(manifest: object, command: string, others: string[]) => void} */
function pack(manifest, command, others) {
  const stage = mkdtempSync(join(tmpdir(), "twinrun-npm-"));
  try {
    for (const file of ["LICENSE-APACHE", "LICENSE-MIT", ...others]) copyFileSync(join(ROOT, file), join(stage, file));
    copyFileSync(command, join(stage, basename(command)));
    chmodSync(join(stage, basename(command)), 0o755);
    writeFileSync(join(stage, "package.json"), JSON.stringify({ ...manifest, version, description, license, repository }, null, 2));
    execFileSync("npm", ["pack", "--loglevel=error", "--pack-destination", resolve(folder)], { cwd: stage, stdio: "inherit" });
  } finally {
    rmSync(stage, { recursive: true });
  }
}

if (platform) {
  pack({ name: nameOf(platform), os: [platform[0]], cpu: [platform[1]], preferUnplugged: true }, program, []);
} else {
  const optionalDependencies = Object.fromEntries(Object.values(PLATFORMS).map((one) => [nameOf(one), version]));
  const manifest = { name: "twinrun", type: "module", bin: { twinrun: "launcher.js" }, engines: { node: ">=18" }, optionalDependencies };
  pack(manifest, join(ROOT, "scripts/release/launcher.js"), ["README.md"]);
}
