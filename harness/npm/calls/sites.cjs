// The places of the repository's source that rewritten code names by number, with their lines as in that source.
"use strict";
const { readFileSync, realpathSync } = require("node:fs");
const { SourceMap, builtinModules } = require("node:module");
const { dirname, resolve } = require("node:path");
const { resolveFrom } = require("../packages.cjs");
const { OWN, isLoadersThread, isPackage, ofFile } = require("./origins.cjs");
const { digest } = require("./snapshots.cjs");

/**
 * @typedef {object} Site
 * @property {string} file
 * @property {number} line
 * @property {number} mark
 * @property {string} name
 * @property {string} [package] The one that the source names there.
 * @property {string} [path] The names that the source has there, such as `axios.get`.
 * @property {"method" | "argument" | "test" | "hook" | "async" | "generator"} [role]
 * @property {boolean} [hasReceiver]
 * @property {boolean} [namesTheManifest] Of a test. Its data then differs by the upgrade's own edit.
 * @property {boolean} [isCallback] Whether a package has been seen to call it.
 * @property {string} [source] The package that the loop's items come from now.
 * @property {Map<string, string>} [places]
 */

/** @type {Site[]} */
const sites = [];
/** The thread of loaders numbers its own apart from those of the thread that runs them. */
let next = isLoadersThread ? 1 << 17 : 0;

/** Fetches the sites that a loader's thread has made. */
let fetchSites = () => {};

/** @type {(fetch: () => void) => void} */
const onUnknownSite = (fetch) => void (fetchSites = fetch);

/** @type {(number: number) => Site | undefined} */
function siteAt(number) {
  if (sites[number] === undefined) fetchSites();
  return sites[number];
}

/** @type {(path: string) => string} */
function textOf(path) {
  try {
    return readFileSync(path, "utf8");
  } catch {
    return "";
  }
}

/** @type {(code: string, path: string) => { map: SourceMap, folder?: string } | undefined} */
function sourceMapOf(code, path) {
  const start = code.lastIndexOf("//# sourceMappingURL=");
  const address = start < 0 ? "" : (/^\S*/.exec(code.slice(start + "//# sourceMappingURL=".length))?.[0] ?? "");
  const isInline = address.startsWith("data:");
  const json = isInline ? Buffer.from(address.slice(address.indexOf(",") + 1), "base64").toString() : address && textOf(resolve(dirname(path), address));
  try {
    const payload = JSON.parse(json);
    // What was compiled as it loaded is its own source.
    const isOfItself = isInline && payload.sources.length === 1 && !textOf(path).includes(address.slice(-100));
    return { map: new SourceMap(payload), folder: isOfItself ? undefined : resolve(dirname(path), payload.sourceRoot ?? "") };
  } catch {
    return undefined;
  }
}

/** @typedef {{ line: number, column: number }} Position */

/**
 * A function that adds a site and gives its number, or nothing for code that a compiler added or a bundler brought.
 * @type {(code: string, path: string) => (start: Position, facts: Omit<Site, "file" | "line" | "mark">, end?: Position) => number | undefined}
 */
function sitesIn(code, path) {
  const mapped = sourceMapOf(code, path);
  /** @type {Map<string, string[]>} */
  const sources = new Map();
  /** @type {(position: Position) => { file: string, line: number } | undefined} */
  const original = ({ line, column }) => {
    if (!mapped) return { file: path, line };
    /** @type {Partial<import("node:module").SourceMapping>} */
    const { generatedLine, originalLine, originalSource = "" } = mapped.map.findEntry(line - 1, column);
    if (generatedLine !== line - 1 || originalLine === undefined) return undefined;
    return { file: mapped.folder ? resolve(mapped.folder, originalSource.replace(/^file:\/\//, "")) : path, line: originalLine + 1 };
  };
  return (start, facts, end) => {
    const { file = "", line = 0 } = original(start) ?? {};
    if (ofFile(file) !== OWN) return undefined;
    if (!sources.has(file)) sources.set(file, textOf(file).split("\n").map((text) => text.trim()));
    const lines = sources.get(file)?.slice(line - 1, Math.max(line, (end && original(end)?.line) ?? 0)) ?? [];
    sites[next] = { file: file.slice("/work/".length), line, mark: digest(lines.join("\n")), ...facts };
    return next++;
  };
}

/** The package that an import names, if it is one. Vite gives paths. @type {(specifier: unknown, path: string) => string} */
function packageOf(specifier, path) {
  if (typeof specifier !== "string") return "";
  const name = /^(?:@[\w.-]+\/)?\w[\w.-]*(?=\/|$)/.exec(specifier)?.[0];
  const copy = name && !builtinModules.includes(name) ? resolveFrom(dirname(path), name) : undefined;
  const origin = ofFile(copy ? realpathSync(copy) : specifier);
  return isPackage(origin) && !specifier.endsWith("/package.json") ? origin : "";
}

/** @type {(site: Site, kind: string, origin: string, callee?: string, name?: string) => string} */
function placeOf(site, kind, origin, callee = site.path ?? site.name, name = site.name) {
  const key = `${kind} ${origin} ${callee} ${name}`;
  const places = (site.places = site.places ?? new Map());
  const { file, line, mark, hasReceiver } = site;
  if (!places.has(key)) places.set(key, JSON.stringify({ kind, file, line, mark, name, package: origin, callee, has_receiver: hasReceiver }));
  return places.get(key) ?? "";
}

module.exports = { onUnknownSite, packageOf, placeOf, siteAt, sites, sitesIn };
