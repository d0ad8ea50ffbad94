// What `loading.cjs` is to Node.js: has the repository's modules rewritten as Bun loads them.
"use strict";
// Taken now: a test may replace them.
const { readFileSync } = require("node:fs");
const { manifestIn } = require("../packages.cjs");
const { once, rewritten } = require("./modules.cjs");
const { RECORDER, searchCompiled } = require("./origins.cjs");
const { announce, recorder, safely } = require("./recorder.cjs");

/** @type {any} */
const { Bun } = globalThis;
const PROBE = require.resolve("./probe.cjs");

/** @type {(path: string) => string} */
const loaderOf = (path) => (path.endsWith(".tsx") ? "tsx" : /\.[cm]?ts$/.test(path) ? "ts" : "jsx");

/** Only Bun's command gives a source map, and an older Bun's only for a bundle. @type {(path: string) => string | undefined} */
function compiled(path) {
  for (const alone of ["--no-bundle", "--external=*"]) {
    const command = [process.execPath, "build", alone, "--sourcemap=inline", "--target=bun", "--define=process.env.NODE_ENV=process.env.NODE_ENV", path];
    const code = String(Bun.spawnSync(command, { env: { ...process.env, BUN_OPTIONS: "" }, stderr: "ignore" }).stdout);
    // That line would tell Bun that nothing is left to compile.
    if (code.includes("//# sourceMappingURL=")) return code.replace(/^\/\/ @bun.*/, "");
  }
  return undefined;
}

/** @type {(module: { path: string }) => { contents: string, loader: string }} */
function load({ path }) {
  const source = readFileSync(path, "utf8");
  const code = /\.[cm]?js$/.test(path) ? source : safely(() => once("compiled", path, source, () => compiled(path)));
  const made = code && path !== PROBE ? safely(() => rewritten(code, path, "script")) : undefined;
  if (made) announce(path, made, true);
  return { contents: made?.code ?? code ?? source, loader: code ? "jsx" : loaderOf(path) };
}

/** @type {(filter: RegExp) => void} */
const loadEach = (filter) => Bun.plugin({ name: RECORDER, setup: (/** @type {any} */ builder) => builder.onLoad({ filter }, load) });

/** An older Bun takes all that a plugin gives it for an ES module. */
function pluginsKeepCommonJs() {
  loadEach(/\/calls\/probe\.cjs$/);
  try {
    return require(PROBE).isCommonJs;
  } catch {
    return false;
  }
}

// A function's text is what Bun's compiler made of it.
const compiler = new Bun.Transpiler({ target: "bun", minify: { syntax: true }, inline: true });
searchCompiled(
  () => Object.keys(require.cache).filter((path) => /\.[cm]?[jt]sx?$/.test(path)),
  (path) => {
    try {
      return compiler.transformSync(readFileSync(path, "utf8"), loaderOf(path));
    } catch {
      return "";
    }
  },
);
Object.defineProperty(globalThis, RECORDER, { value: recorder });
const ofModules = manifestIn(process.cwd())?.type === "module" ? "m?[jt]sx?" : "m[jt]s|tsx?|jsx";
loadEach(new RegExp(`^/work/(?!(.*/)?node_modules/).*\\.(${pluginsKeepCommonJs() ? "[cm]?[jt]sx?" : ofModules})$`));
