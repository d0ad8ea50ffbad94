// What the rewriting asks of a syntax tree.
"use strict";
const { packageOf } = require("./sources.cjs");

/** One of Acorn's. @typedef {any} Node */

const PARSER = `${process.env.TWINRUN_CALLS}.parser.cjs`;
/** Bun and esbuild give `require` its second name in an ES module. */
const IMPORTERS = /^(require|__require|__vite_ssr_(dynamic_)?import__)$/;
/** What compilers put around an import. */
const INTEROP = /^_+(interop|import(Default|Star)|toESM)/;

/** @typedef {"script" | "wrapped" | "module"} Form */

/** Nothing for what is no JavaScript of that form. @type {(code: string, form: Form) => any} */
function parse(code, form) {
  const options = { ecmaVersion: "latest", locations: true, preserveParens: true, allowHashBang: true, allowReturnOutsideFunction: true };
  for (const sourceType of form === "module" ? ["module"] : ["script", "module"]) {
    try {
      const tree = require(PARSER).parse(code, { ...options, sourceType });
      // Node.js also reads a CommonJS file as a module, to find its exports in its text.
      return form !== "module" || tree.body.some((/** @type {any} */ { type }) => /^(Import|Export)/.test(type)) ? tree : undefined;
    } catch {
      continue;
    }
  }
  return undefined;
}

/** @type {(node: Node, each: (child: Node, key: string) => void) => void} */
function eachChild(node, each) {
  for (const key in node) {
    const value = node[key];
    if (typeof value !== "object" || value === null) continue;
    if (value.type) each(value, key);
    else if (Array.isArray(value)) for (const item of value) if (item?.type) each(item, key);
  }
}

/** Without brackets, and the `0,` that compilers put before a callee. @type {(node: Node) => Node} */
function bare(node) {
  if (node.type === "ParenthesizedExpression" || node.type === "ChainExpression") return bare(node.expression);
  return node.type === "SequenceExpression" ? bare(node.expressions[node.expressions.length - 1]) : node;
}

/** The names of a chain such as `a.b.c`. The first is empty where it starts with no name. @type {(node: Node) => string[]} */
function namesIn(node) {
  const inner = bare(node);
  if (inner.type === "MemberExpression") return [...namesIn(inner.object), inner.computed ? "[]" : inner.property.name];
  return [inner.type === "Identifier" ? inner.name : ""];
}

/** The same through calls, as in `it.each(rows)`. @type {(node: Node) => string[]} */
function namesThrough(node) {
  const inner = bare(node);
  if (inner.type === "MemberExpression") return [...namesThrough(inner.object), inner.property.name ?? ""];
  return inner.callee || inner.tag ? namesThrough(inner.callee ?? inner.tag) : namesIn(inner);
}

/** Whether brackets around it would end a `?.` early. @type {(node: Node) => boolean} */
const isInChain = (node) => /^(Member|Call)Expression$/.test(node.type) && (node.optional || isInChain(node.object ?? node.callee));

/** @type {(pattern: Node | null) => string[]} */
function boundBy(pattern) {
  if (!pattern || pattern.type === "Identifier") return pattern ? [pattern.name] : [];
  const parts = pattern.properties ?? pattern.elements ?? [pattern.value ?? pattern.left ?? pattern.argument];
  return parts.flatMap(boundBy);
}

/** An expression with what a pattern binds. @type {(pattern: Node) => string} */
function valueOf(pattern) {
  if (pattern.type === "AssignmentPattern" || pattern.type === "RestElement") return valueOf(pattern.left ?? pattern.argument);
  return pattern.type === "Identifier" ? pattern.name : `{${boundBy(pattern)}}`;
}

/** @type {(node: Node | null) => string | undefined} */
function specifierIn(node) {
  const inner = node && bare(node);
  if (inner?.type === "ImportExpression") return inner.source.value;
  if (inner?.type !== "CallExpression") return inner?.type === "AwaitExpression" || inner?.object ? specifierIn(inner.argument ?? inner.object) : undefined;
  const name = namesIn(inner.callee).pop() ?? "";
  return IMPORTERS.test(name) ? inner.arguments[0]?.value : INTEROP.test(name) ? specifierIn(inner.arguments[0]) : undefined;
}

/** The package of each name that is bound to an import, and to nothing else in the file. @type {(tree: Node, path: string) => Map<string, string>} */
function importsOf(tree, path) {
  const names = new Map();
  /** @type {(bound: string[], specifier?: unknown) => void} */
  const bind = (bound, specifier) => {
    const origin = packageOf(specifier, path);
    for (const name of bound) names.set(name, (names.get(name) ?? origin) === origin ? origin : "");
  };
  /** @param {Node} node */
  const visit = (node) => {
    if (node.type === "ImportDeclaration") bind(node.specifiers.map((/** @type {Node} */ one) => one.local.name), node.source.value);
    else if (node.type === "VariableDeclarator") bind(boundBy(node.id), specifierIn(node.init));
    else if (node.params || node.param) bind([...(node.params ?? [node.param]), node.id].flatMap(boundBy));
    eachChild(node, visit);
  };
  visit(tree);
  return names;
}

module.exports = { bare, eachChild, importsOf, isInChain, namesIn, namesThrough, parse, specifierIn, valueOf };
