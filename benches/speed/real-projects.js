// Projects whose install and checks take half a minute or more: a registry's source package, or a folder, as a new repository.
import { cpSync, existsSync, mkdirSync, readFileSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { basename, join, resolve } from "node:path";
import { run, unpack } from "../calls/suites.js";

/**
 * @typedef {object} Source
 * @property {"npm" | "python" | "cargo" | "go"} ecosystem
 * @property {string} name With its version.
 * @property {{ name: string, kind: string, run: string }[]} checks
 * @property {string[]} [needs] What its checks need beside its own dependencies. For npm, a range may follow the name.
 * @property {string[]} upgrades Two, each as its name, its old version and its new one.
 * @property {string[]} [outdated] Old releases of other packages, each as its name and its version.
 *
 * @typedef {{ name: string, ecosystem: string, path: string, upgrades: string[] }} Project
 */

/** @type {Source[]} */
export const SOURCES = JSON.parse(readFileSync(new URL("real-projects.json", import.meta.url), "utf8"));
const MANIFESTS = { "go.mod": "go", "Cargo.toml": "cargo", "pom.xml": "maven", Gemfile: "bundler", "package.json": "npm", "pyproject.toml": "python", "requirements.txt": "python" };

/** @type {(folder: string) => Promise<void>} */
export async function commitAll(folder) {
  for (const words of [["init", "--initial-branch=main"], ["add", "--all"], ["commit", "--message", "next"]]) {
    await run("git", ["-C", folder, "-c", "user.name=bench", "-c", "user.email=bench@example.com", ...words]);
  }
}

/** @type {(name: string, folder: string) => Promise<void>} */
async function unpackCrate(name, folder) {
  await run("cargo", ["info", "--quiet", name]);
  const sources = join(process.env.CARGO_HOME ?? join(homedir(), ".cargo"), "registry/src");
  const found = readdirSync(sources).map((registry) => join(sources, registry, name.replace("@", "-"))).find(existsSync);
  if (!found) throw new Error(`Cargo did not unpack ${name} into ${sources}`);
  cpSync(found, folder, { recursive: true });
}

/** @type {(name: string, folder: string) => Promise<void>} */
async function unpackModule(name, folder) {
  cpSync(JSON.parse((await run("go", ["mod", "download", "-json", name])).stdout).Dir, folder, { recursive: true });
  await run("chmod", ["-R", "u+w", folder]);
  rmSync(join(folder, ".github"), { recursive: true, force: true });
}

/** @type {Record<Source["ecosystem"], (name: string, folder: string) => Promise<void>>} */
const UNPACK = {
  npm: (name, folder) => unpack({ name, isPython: false }, folder),
  python: (name, folder) => unpack({ name, isPython: true }, folder),
  cargo: unpackCrate,
  go: unpackModule,
};

/** For each ecosystem, how its manifests get these versions. @type {Record<Source["ecosystem"], (folder: string, needs: string[], pins: string[][]) => Promise<unknown>>} */
const PIN = {
  async npm(folder, needs, pins) {
    const { name, version, main, type, dependencies } = JSON.parse(readFileSync(join(folder, "package.json"), "utf8"));
    const devDependencies = Object.fromEntries(needs.map((need) => [...need.split(" "), "*"].slice(0, 2)));
    writeFileSync(join(folder, "package.json"), JSON.stringify({ name, version, main, type, dependencies: { ...dependencies, ...Object.fromEntries(pins) }, devDependencies }));
    await run("npm", ["install", "--package-lock-only"], { cwd: folder });
  },
  async python(folder, needs, pins) {
    writeFileSync(join(folder, "requirements.txt"), [...needs, ...pins.map(([name, version]) => `${name}==${version}`)].join("\n"));
  },
  async cargo(folder, _, pins) {
    for (const [name = "", version = ""] of pins) await run("cargo", ["update", name, "--precise", version], { cwd: folder });
  },
  go: (folder, _, pins) => run("go", ["get", ...pins.map((pin) => pin.slice(0, 2).join("@"))], { cwd: folder }),
};

/** Names all other packages by their tarballs, which `--outdated` leaves alone. @type {(folder: string, names: (string | undefined)[]) => Promise<void>} */
async function holdAllBut(folder, names) {
  const [manifest, { packages }] = ["package.json", "package-lock.json"].map((file) => JSON.parse(readFileSync(join(folder, file), "utf8")));
  for (const table of [manifest.dependencies, manifest.devDependencies]) {
    for (const name of Object.keys(table).filter((one) => !names.includes(one))) {
      table[name] = `https://registry.npmjs.org/${name}/-/${basename(name)}-${packages[`node_modules/${name}`].version}.tgz`;
    }
  }
  writeFileSync(join(folder, "package.json"), JSON.stringify(manifest));
  await run("npm", ["install", "--package-lock-only"], { cwd: folder });
  await commitAll(folder);
}

/** @type {(source: Source, path: string, pins: string[][]) => Promise<void>} */
async function make({ ecosystem, checks, needs = [] }, path, pins) {
  await PIN[ecosystem](path, needs, pins);
  mkdirSync(join(path, ".github"), { recursive: true });
  writeFileSync(join(path, ".github/twinrun.yml"), JSON.stringify({ checks }));
  await commitAll(path);
}

/** @type {(source: Source, work: string) => Promise<Project>} */
export async function fromRegistry(source, work) {
  const [path, upgrades] = [join(work, basename(source.name)), source.upgrades.map((words) => words.split(" "))];
  await UNPACK[source.ecosystem](source.name, path);
  await make(source, path, upgrades);
  return { name: source.name, ecosystem: source.ecosystem, path, upgrades: upgrades.map(([name, , to]) => `${name}@${to}`) };
}

/**
 * With the `outdated` packages beside its own. One more test loads those, and rejects any other release of one.
 * An npm project's own dependencies stay as they are, since their new majors would be further culprits.
 * @type {(source: Source, work: string) => Promise<{ path: string, culprit: string }>}
 */
export async function withOneCulprit(source, work) {
  const [path, pins] = [join(work, `${source.name}, outdated`), (source.outdated ?? []).map((words) => words.split(" "))];
  const [culprit = "", version] = pins[Math.floor(pins.length / 3)] ?? [];
  const [file, text] = source.ecosystem === "npm"
    ? ["planted.test.js", `${pins.map(([name]) => `require("${name}");`).join("")}
        require("node:test")("planted", () => require("node:assert").equal(require("./node_modules/${culprit}/package.json").version, "${version}"));`]
    : ["test_planted.py", `import importlib.metadata, ${pins.map(([name]) => name).join()}\ndef test_planted(): assert importlib.metadata.version("${culprit}") == "${version}"\n`];
  await UNPACK[source.ecosystem](source.name, path);
  writeFileSync(join(path, file), text);
  const checks = source.checks.map((check) => (check.kind === "test" ? { ...check, run: `${check.run} ${file}` } : check));
  await make({ ...source, checks }, path, pins);
  if (source.ecosystem === "npm") await holdAllBut(path, pins.map(([name]) => name));
  return { path, culprit };
}

/** @type {(folder: string, upgrades: string[], work: string) => Promise<Project>} */
export async function fromFolder(folder, upgrades, work) {
  const ecosystem = Object.entries(MANIFESTS).find(([manifest]) => existsSync(join(folder, manifest)))?.[1];
  if (!ecosystem) throw new Error(`${folder} has none of ${Object.keys(MANIFESTS).join(", ")}`);
  const name = basename(resolve(folder));
  cpSync(folder, join(work, name), { recursive: true, verbatimSymlinks: true, filter: (path) => ![".git", "node_modules", "target"].includes(basename(path)) });
  await commitAll(join(work, name));
  return { name, ecosystem, path: join(work, name), upgrades };
}
