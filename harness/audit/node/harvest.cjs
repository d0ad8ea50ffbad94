// Finds calls and literals in a package's tests, docs and comments, by reading them. None of it is run.
"use strict";
const { readFileSync, readdirSync, statSync } = require("node:fs");
const { join } = require("node:path");
const { chain, children, isFunction, keyOf, parse, tool, walk } = require("./tools.cjs");

/** @typedef {import("./tools.cjs").Node} Node */
/** As `terms.from_json` reads it. @typedef {any} Term */
/** The values that an expression takes, one for each row of a table of cases. @typedef {Term[]} Rows */
/** @typedef {Map<string, Rows>} Scope */
/** What inputs call each export, and the module itself under each of its `aliases`. @typedef {{names: Record<string, string>, own: string, aliases: string[], package: string}} Names */

const UNKNOWN = { code: "?" };
const [MOST_ROWS, MOST_FILES, LARGEST_FILE, LONGEST_LITERAL] = [600, 40, 1 << 20, 300];
const PURE = /^(Array|BigInt|Boolean|Buffer|Date|Error|Infinity|JSON|Map|Math|NaN|Number|Object|RegExp|Set|String|Symbol|URL|URLSearchParams|\w+\d+Array|undefined|(de|en)codeURI\w*|parse(Int|Float))$/;
const IMPURE = /^(Date\.now|Math\.random|Buffer\.allocUnsafe|Symbol$)/;

const isProse = (/** @type {string} */ path) => /\.(mdx?|markdown)$/i.test(path);

/** @type {(folder: string) => string[]} */
function filesIn(folder) {
  return readdirSync(folder, { withFileTypes: true }).flatMap((entry) => {
    const path = join(folder, entry.name);
    if (entry.name === "node_modules" || entry.name.startsWith(".")) return [];
    if (entry.isDirectory()) return filesIn(path);
    return entry.isFile() && /(?<!\.min)\.([cm]?[jt]sx?|mdx?|markdown)$/i.test(path) && statSync(path).size <= LARGEST_FILE ? [path] : [];
  });
}

/** The code of a file, that of its code blocks and examples, and that between its backticks. @type {(path: string, text: string) => string[]} */
function snippets(path, text) {
  const comments = [...text.matchAll(/\/\*\*[^]*?\*\//g)].map(([one]) => one.replace(/^[ \t]*\/?\*+\/?/gm, ""));
  const prose = isProse(path) ? text : comments.join("\n@end\n");
  const blocks = [/```\w*[^\n]*\n([^]*?)```/g, /@example([^]*?)(?=\n\s*@|$)/g, /\n\n((?:(?: {4}|\t).*\n)+)/g, /`([^`\n]+\))`/g];
  return [...(isProse(path) || /\.d\.[cm]?ts$/.test(path) ? [] : [text]), ...blocks.flatMap((block) => [...prose.matchAll(block)].map((found) => found[1] ?? ""))];
}

/** An example with gaps in it is read by paragraph, and then by line. @type {(text: string, level?: number) => [Node, string][]} */
function trees(text, level = 0) {
  const options = { sourceType: "module", allowImportExportEverywhere: true, allowAwaitOutsideFunction: true };
  const withoutTypes = () => tool("esbuild").transformSync(loosely(), { loader: "ts", logLevel: "silent" }).code;
  // Examples often declare one name twice.
  const loosely = () => text.replace(/^(\s*)(const|let) /gm, "$1var ");
  for (const attempt of [loosely, ...(level === 0 ? [withoutTypes] : [])]) {
    try {
      const code = attempt();
      return [[parse(code, options), code]];
    } catch {
      continue;
    }
  }
  const parts = level < 2 && text.length < 20_000 ? text.split(level === 0 ? /\n\s*\n/ : "\n") : [];
  return parts.flatMap((part) => trees(level === 0 ? part : part.replace(/^\s*> /, ""), level + 1));
}

/** @type {(kind: string, columns: Rows[], name?: string) => Rows} */
function nodes(kind, columns, name = "") {
  const length = Math.max(1, ...columns.map((column) => column.length));
  return Array.from({ length }, (_, row) => ({ kind, name, parts: columns.map((column) => column[row % column.length]) }));
}

const isList = (/** @type {Term} */ row) => row?.kind === "list";
/** @type {(row: Term, key: unknown) => Term} */
function partOf(row, key) {
  const found = row?.kind === "dict" ? row.parts.find((/** @type {Term} */ pair) => pair.parts[0] === key)?.parts[1] : isList(row) ? row.parts[Number(key)] : UNKNOWN;
  return found === undefined ? { code: "undefined" } : found;
}

/** @type {(rows: Rows) => Rows} */
function itemsOf(rows) {
  const items = rows.filter(isList).flatMap((row) => row.parts);
  return items.length > 0 ? items.slice(0, MOST_ROWS) : [UNKNOWN];
}

class Harvest {
  /** @param {Names} names */
  constructor(names) {
    this.names = names;
    /** @type {Term[]} */
    this.calls = [];
    /** @type {string[]} */
    this.literals = [];
    /** For each imported name: the export, `` for the module itself, or null for another package's. @type {Map<string, string | null>} */
    this.origins = new Map();
    this.code = "";
  }

  /** @type {(path: string, text: string) => void} */
  read(path, text) {
    const scope = new Map();
    this.origins = new Map();
    if (isProse(path)) this.literals.push(...[...text.matchAll(/(?<!`)`([^`\n]{1,80})`/g)].map((found) => found[1] ?? ""));
    for (const [tree, code] of snippets(path, text).flatMap((one) => (this.isNamedIn(one) || one.length < 2000 || one === text ? trees(one) : []))) {
      this.code = code;
      this.visit(tree, scope);
    }
  }

  /** @param {string} text */
  isNamedIn(text) {
    return [...this.names.aliases, ...Object.keys(this.names.names)].some((name) => text.includes(name));
  }

  /** @type {(specifier: unknown, local: string, imported?: string) => void} */
  imported(specifier, local, imported = "") {
    const isOwn = typeof specifier === "string" && (specifier.startsWith(".") || `${specifier}/`.startsWith(`${this.names.package}/`));
    this.origins.set(local, isOwn ? imported.replace(/^default$/, "") : null);
  }

  /** @type {(node: Node, scope: Scope) => void} */
  visit(node, scope) {
    if (typeof node.value === "string" && node.value.length <= LONGEST_LITERAL) this.literals.push(node.value);
    if (node.type === "ImportDeclaration") for (const one of node.specifiers) this.imported(node.source.value, one.local.name, one.imported?.name);
    const required = [node.init, node.init?.object].find((one) => one?.callee?.name === "require");
    if (required) {
      const specifier = required.arguments[0]?.value;
      for (const one of node.id.properties ?? []) this.imported(specifier, one.value?.name, keyOf(one));
      return this.imported(specifier, node.id.name, required === node.init ? "" : keyOf(node.init));
    }
    if (node.type === "ForOfStatement") this.bind(node.left.declarations?.[0].id ?? node.left, itemsOf(this.rows(node.right, scope)), scope);
    if (/^(Call|New)Expression$/.test(node.type)) this.calls.push(...this.rows(node, scope).filter((row) => row?.kind === "call"));
    for (const child of children(node)) this.visit(child, isFunction(child) ? this.inside(child, node, scope) : scope);
    if (node.init && node.id) this.bind(node.id, this.rows(node.init, scope), scope);
    if (node.operator === "=") this.bind(node.left, this.rows(node.right, scope), scope);
  }

  /** The callback of a loop, or of a table of tests, gets each case. @type {(callback: Node, call: Node, scope: Scope) => Scope} */
  inside(callback, { callee }, scope) {
    const inner = new Map(scope);
    const isTable = chain(callee?.callee ?? {}).at(-1) === "each";
    const cases = isTable ? callee.arguments[0] : callee?.object && /^(forEach|map)$/.test(keyOf(callee) ?? "") ? callee.object : undefined;
    const rows = cases ? itemsOf(this.rows(cases, scope)) : [UNKNOWN];
    for (const [index, parameter] of callback.params.entries()) {
      this.bind(parameter, isTable && rows.every(isList) ? rows.map((row) => partOf(row, index)) : index === 0 ? rows : [UNKNOWN], inner);
    }
    return inner;
  }

  /** @type {(pattern: Node, rows: Rows, scope: Scope) => void} */
  bind(pattern, rows, scope) {
    if (pattern?.type === "Identifier") scope.set(pattern.name, rows);
    if (pattern?.type === "AssignmentPattern") this.bind(pattern.left, rows, scope);
    for (const [index, one] of (pattern?.elements ?? []).entries()) this.bind(one, rows.map((row) => partOf(row, index)), scope);
    for (const one of pattern?.properties ?? []) this.bind(one.value, rows.map((row) => partOf(row, keyOf(one))), scope);
  }

  /** What a chain of names is called in inputs, if they may use it. @type {(names: string[], scope: Scope) => string | undefined} */
  nameFor([first = "", ...rest], scope) {
    const [{ names, own, aliases }, origin] = [this.names, this.origins.get(first)];
    const exported = (/** @type {string[]} */ [name = "", ...members]) => (Object.hasOwn(names, name) ? [names[name], ...members].join(".") : undefined);
    if (!first || origin === null || scope.has(first)) return undefined;
    if (origin === undefined && PURE.test(first)) return IMPURE.test([first, ...rest].join(".")) ? undefined : [first, ...rest].join(".");
    if (origin) return exported([origin, ...rest]) ?? (aliases.includes(origin) ? own : undefined);
    if (aliases.includes(rest.at(-1) ?? first) && !exported(rest)) return own;
    return (first in globalThis && origin === undefined ? undefined : exported(rest)) ?? exported([first, ...rest]) ?? (origin === "" && rest.length === 0 ? own : undefined);
  }

  /** @type {(node: Node, scope: Scope) => Rows} */
  rows(node, scope) {
    const of = (/** @type {Node} */ one) => (one ? this.rows(one, scope) : [UNKNOWN]);
    if (node.type === "Literal") return [node.regex || node.bigint || node.value === Infinity ? { code: node.raw } : node.value];
    if (node.type === "TemplateLiteral") return node.expressions.length === 0 ? [node.quasis[0].value.cooked] : [UNKNOWN];
    if (node.type === "ArrayExpression") return nodes("list", node.elements.map(of));
    if (node.type === "ObjectExpression") return nodes("dict", node.properties.map((/** @type {Node} */ one) => nodes("pair", [[keyOf(one) ?? UNKNOWN], of(one.value)])));
    if (node.operator === "-" && node.prefix) return of(node.argument).map((row) => (typeof row === "number" ? -row : UNKNOWN));
    if (node.type === "BinaryExpression") return nodes("pair", [of(node.left), of(node.right)]).map(({ parts }) => folded(node.operator, parts[0], parts[1]));
    if (isFunction(node)) return [this.closed(node)];
    if (node.type === "AwaitExpression") return [UNKNOWN];
    if (/^(Call|New)Expression$/.test(node.type)) return this.called(node, scope);
    const [known, name] = [scope.get(node.name), this.nameFor(chain(node), scope)];
    if (known || name) return known ?? [{ code: name }];
    return node.object && keyOf(node) ? of(node.object).map((row) => partOf(row, keyOf(node))) : [UNKNOWN];
  }

  /** @type {(node: Node, scope: Scope) => Rows} */
  called({ type, callee, arguments: given }, scope) {
    const [name, columns] = [this.nameFor(chain(callee), scope), given.map((/** @type {Node} */ one) => this.rows(one, scope))];
    if (name === "Date" && given.length === 0) return [UNKNOWN];
    if (name) return nodes("call", columns, type === "NewExpression" ? `new ${name}` : name);
    const receivers = this.rows(callee.object ?? callee, scope).map((row) => (row?.kind === "call" ? row : UNKNOWN));
    const method = callee.object ? keyOf(callee) : "";
    return receivers.every((row) => row === UNKNOWN) || !/^[\w$]*$/.test(method ?? "?") ? [UNKNOWN] : nodes("call", [receivers, ...columns], `.${method}`);
  }

  /** A short function that uses nothing but its own parameters. @type {(node: Node) => Term} */
  closed(node) {
    const [bound, used] = [new Set(), new Set()];
    for (const parameter of node.params) walk(parameter, (one) => bound.add(one.name));
    walk(node.body, (one, parent) => one.name && (parent?.computed || (parent?.property !== one && parent?.key !== one)) ? used.add(one.name) : true);
    const code = this.code.slice(node.start, node.end);
    const isClosed = [...used].every((name) => bound.has(name) || PURE.test(name)) && /^(function|async|\(|[\w$]+ ?=>)/.test(code);
    return isClosed && code.length < 200 && !/\/\/|\bn\b|random|now\(/.test(code) ? { code: `(${code.replace(/\s*\n\s*/g, " ")})` } : UNKNOWN;
  }
}

/** @type {(sign: string, left: any, right: any) => Term} */
function folded(sign, left, right) {
  if (![left, right].every((one) => /^(number|string)$/.test(typeof one))) return UNKNOWN;
  const value = { "+": left + right, "-": left - right, "*": left * right, "/": left / right, "**": left ** right }[sign];
  return typeof value === "string" || Number.isFinite(value) ? value : UNKNOWN;
}

/** From the files that name `words` most. @type {(folders: string[], words: string[], names: Names) => {calls: Term[], literals: string[]}} */
function harvest(folders, words, names) {
  const texts = new Map(folders.flatMap((folder) => filesIn(folder).sort()).map((path) => [readFileSync(path, "utf8").replaceAll("\r\n", "\n"), path]));
  const isShowing = (/** @type {string} */ path) => Number(/readme|test|spec/i.test(path));
  const mentions = (/** @type {string} */ text, /** @type {string} */ path) => words.reduce((sum, word) => sum + text.split(word).length - 1, isShowing(path));
  const counted = [...texts].map(([text, path]) => ({ text, path, count: mentions(text, path) })).filter(({ count }) => count > 0);
  const reader = new Harvest(names);
  for (const { path, text } of counted.sort((one, other) => other.count - one.count).slice(0, MOST_FILES)) reader.read(path, text);
  return { calls: reader.calls, literals: reader.literals };
}

module.exports = { harvest };
