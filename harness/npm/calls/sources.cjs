// What a loaded module's positions and imports are in the repository's source.
"use strict";
const { readFileSync, realpathSync } = require("node:fs");
const { SourceMap, builtinModules } = require("node:module");
const { dirname, resolve } = require("node:path");
const { resolveFrom } = require("../packages.cjs");
const { OWN, isPackage, ofFile } = require("./origins.cjs");
const { digest } = require("./snapshots.cjs");

/** @typedef {import("./sites.cjs").Site} Site */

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
 * A function that gives the site at a position, or nothing for code that a compiler added or a bundler brought.
 * @type {(code: string, path: string) => (start: Position, facts: Omit<Site, "file" | "line" | "mark">, end?: Position) => Site | undefined}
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
    return { file: file.slice("/work/".length), line, mark: digest(lines.join("\n")), ...facts };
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

module.exports = { packageOf, sitesIn };
