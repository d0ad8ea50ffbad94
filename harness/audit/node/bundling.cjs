// Makes one script of a side's modules, whatever their format. A worker runs it anew for a fresh state, as Node.js cannot fork.
"use strict";
const { existsSync, readFileSync, realpathSync } = require("node:fs");
const { isBuiltin } = require("node:module");
const { dirname, join, relative } = require("node:path");
const { pathToFileURL } = require("node:url");
const { WORK, tool } = require("./tools.cjs");

const BUILT = /^(\.\/)?(dist|distribution|build|lib|out|esm?|cjs)\//;
const ENDINGS = [".ts", ".mts", ".tsx", ".js", ".mjs"];

const packageOf = (/** @type {string} */ side) => realpathSync(join(WORK, side, "site"));
const manifestOf = (/** @type {string} */ side) => JSON.parse(readFileSync(join(packageOf(side), "package.json"), "utf8").trim());

/** The file that an import of it loads, if that is there. @type {(side: string, specifier: string) => Promise<string | undefined>} */
async function resolved(side, specifier) {
  /** @type {string | undefined} */
  let found;
  /** @param {any} build */
  const setup = (build) =>
    build.onStart(async () => {
      found = (await build.resolve(isBuiltin(specifier) ? `${specifier}/` : specifier, { kind: "import-statement", resolveDir: join(WORK, side, "dependencies") })).path;
    });
  await tool("esbuild").build({ stdin: { contents: "" }, bundle: true, write: false, platform: "node", logLevel: "silent", plugins: [{ name: "resolve", setup }] });
  return found?.startsWith("/") ? found : undefined;
}

/**
 * In a repository, what a build wrote may be missing or stale, so its source stands in for it.
 * @type {(side: string, specifier: string, isRepository: boolean) => Promise<{file?: string, needsBuild: boolean}>}
 */
async function entryOf(side, specifier, isRepository) {
  const [file, folder, { name = "", source, scripts }] = [await resolved(side, specifier), packageOf(side), manifestOf(side)];
  const inner = file && relative(folder, file);
  const isBuilt = !inner || (BUILT.test(inner) && Object.keys(scripts ?? {}).some((script) => /^(build|compile|prepare|prepack)/.test(script)));
  if (!isRepository || !isBuilt) return { ...(file && { file }), needsBuild: false };
  const subpath = specifier.slice(name.length + 1);
  const stems = [inner?.replace(BUILT, "").replace(/\.\w+$/, "") ?? [], subpath || "index", subpath ? `${subpath}/index` : "main"].flat();
  const twins = ["src", "source", "."].flatMap((root) => stems.flatMap((stem) => ENDINGS.map((ending) => join(folder, root, stem + ending))));
  const twin = [...(typeof source === "string" && !subpath ? [join(folder, source)] : []), ...twins].find(existsSync);
  const chosen = twin ?? file;
  return { ...(chosen && { file: chosen }), needsBuild: !twin };
}

/** Each module keeps its own place on disk, where it may read files. @param {any} build */
function keepPlaces(build) {
  build.onResolve({ filter: /\.node$/ }, (/** @type {any} */ { path, resolveDir }) => ({ path: join(resolveDir, path), external: true }));
  build.onLoad({ filter: /\.[cm]?[jt]s$/ }, async (/** @type {{path: string}} */ { path }) => {
    const text = readFileSync(path, "utf8");
    if (!/__dirname|__filename|import\.meta/.test(text)) return undefined;
    const [folder, file, url] = [dirname(path), path, pathToFileURL(path).href].map((one) => JSON.stringify(one));
    const define = { __dirname: folder, __filename: file, "import.meta.dirname": folder, "import.meta.filename": file, "import.meta.url": url };
    const options = { define, loader: path.endsWith("ts") ? "ts" : "js", sourcemap: "inline", sourcefile: path };
    return { contents: (await tool("esbuild").transform(text, options)).code, loader: "js" };
  });
}

/** Its exports are the modules, by their specifiers. @type {(side: string, files: Record<string, string>) => Promise<{code: string, map: object, inputs: string[]}>} */
async function bundle(side, files) {
  const lines = Object.entries(files).map(([specifier, file], index) => `import * as m${index} from ${JSON.stringify(file)}; export { m${index} as ${JSON.stringify(specifier)} };`);
  const { outputFiles, metafile } = await tool("esbuild").build({
    stdin: { contents: lines.join("\n"), sourcefile: "entry.mjs", resolveDir: packageOf(side) },
    absWorkingDir: packageOf(side),
    outfile: "bundle.js",
    bundle: true,
    write: false,
    metafile: true,
    platform: "node",
    format: "cjs",
    target: `node${process.versions.node}`,
    sourcemap: "external",
    sourcesContent: false,
    legalComments: "none",
    treeShaking: false,
    ignoreAnnotations: true,
    logLevel: "silent",
    plugins: [{ name: "places", setup: keepPlaces }],
  });
  const text = (/** @type {string} */ ending) => outputFiles.find((/** @type {{path: string}} */ { path }) => path.endsWith(ending)).text;
  // ES modules are strict. In one script with CommonJS, which may rely on the opposite, they cannot be.
  const isStrict = Object.values(metafile.inputs).every((/** @type {any} */ { format }) => format === "esm");
  return { code: (isStrict ? '"use strict";' : "") + text(".js"), map: JSON.parse(text(".map")), inputs: Object.keys(metafile.inputs) };
}

module.exports = { bundle, entryOf, manifestOf, packageOf };
