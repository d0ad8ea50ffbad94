// The parsers that the install puts beside the two sides, and what is asked of Acorn's trees.
"use strict";
const { createRequire } = require("node:module");

const WORK = process.env.TWINRUN_WORK ?? "/work";
/** @type {(name: string) => any} */
const tool = createRequire(`${WORK}/tools/`);

/** One of Acorn's. @typedef {any} Node */

/** @type {(code: string, options?: object) => Node} */
const parse = (code, options) => tool("acorn").parse(code, { ecmaVersion: "latest", allowReturnOutsideFunction: true, allowHashBang: true, ...options });

/** In the order of the source. A shorthand property has its name once. @type {(node: Node) => Node[]} */
function children(node) {
  if (node.shorthand) return [node.value];
  const found = Object.values(node).flatMap((value) => (Array.isArray(value) ? value : [value]));
  return found.filter((value) => typeof value?.type === "string").sort((one, other) => one.start - other.start);
}

/** @type {(node: Node, visit: (node: Node, parent?: Node) => unknown, parent?: Node) => void} It stays out of a node for which `visit` gives false. */
function walk(node, visit, parent) {
  if (visit(node, parent) !== false) for (const child of children(node)) walk(child, visit, node);
}

const isFunction = (/** @type {Node} */ node) => /Function(Expression|Declaration)$/.test(node?.type ?? "");

/** Of a property or a member; nothing where it is computed. @type {(node: Node) => string | undefined} */
function keyOf(node) {
  const key = node.key ?? node.property;
  return key?.type === "Literal" ? String(key.value) : node.computed ? undefined : key?.name;
}

/** The names of a chain such as `a.b.c`; none for anything else. @type {(node: Node) => string[]} */
function chain(node) {
  if (node.type === "Identifier") return [node.name];
  if (node.type === "SequenceExpression") return chain(node.expressions.at(-1));
  const [start, key] = node.type === "MemberExpression" ? [chain(node.object), keyOf(node)] : [[], undefined];
  return start.length > 0 && key !== undefined ? [...start, key] : [];
}

module.exports = { WORK, chain, children, isFunction, keyOf, parse, tool, walk };
