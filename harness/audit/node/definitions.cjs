// A bundle's definitions: what each says, and the names and properties that it uses.
"use strict";
const { SourceMap } = require("node:module");
const { chain, isFunction, keyOf, parse, walk } = require("./tools.cjs");

/** @typedef {import("./tools.cjs").Node} Node */
/**
 * @typedef {object} Definition
 * @property {string} file
 * @property {string} name
 * @property {number[]} scopes Where the modules and other wrappers around it start, the innermost last.
 * @property {string[]} variables What it gives a value to or adds to.
 * @property {string | null} property What it is reached as, on an object or in a class.
 * @property {number | null} owner The index of that class or object.
 * @property {[number, number]} span
 * @property {boolean} is_callable
 * @property {string} text Without its members.
 * @property {string[]} names
 * @property {string[]} properties
 * @property {(string | number)[]} constants
 * @property {[string, number, number][]} statements For each inside a function: its text, its line, and where it starts.
 */

const WRAPPING = /^__(commonJS|esm)$/;
/** What stands under it does not run when the module is imported. */
const MAIN_GUARD = /require\.main ===|=== require\.main|import_meta\d*\.main|process\.argv\[1\]/;
const WITH_A_HEAD = { IfStatement: "test", WhileStatement: "test", ForStatement: "test", ForOfStatement: "right", ForInStatement: "right", SwitchStatement: "discriminant" };
const SIMPLE = /^(Expression|Return|Throw|Break|Continue)Statement$|^VariableDeclaration$/;

/** The functions that only hold a module's code: those of a bundler, and one that is called where it stands. @type {(call: Node) => Node[]} */
function wrappersIn(call) {
  if (call?.type === "UnaryExpression") return wrappersIn(call.argument);
  if (call?.type !== "CallExpression") return [];
  if (WRAPPING.test(call.callee.name ?? "")) return call.arguments[0].properties?.map((/** @type {Node} */ one) => one.value) ?? [];
  const callee = call.callee.type === "MemberExpression" ? call.callee.object : call.callee;
  return isFunction(callee) ? [callee, ...call.arguments].filter((one) => isFunction(one) && one.body.type === "BlockStatement") : [];
}

/** @type {(pattern: Node) => string[]} */
function boundBy(pattern) {
  if (!pattern || pattern.type === "Identifier") return pattern ? [pattern.name] : [];
  return (pattern.properties ?? pattern.elements ?? [pattern.value ?? pattern.left ?? pattern.argument]).flatMap(boundBy);
}

class Reader {
  /** @param {string} code @param {any} map */
  constructor(code, map) {
    this.code = code;
    this.map = new SourceMap(map);
    /** @type {Definition[]} */
    this.found = [];
    /** For each function so far, the variables that it fills. @type {Map<string, string[]>} */
    this.fillers = new Map();
  }

  /** @type {(node: Node) => {originalSource?: string, originalLine?: number}} */
  origin({ loc: { start } }) {
    return this.map.findEntry(start.line - 1, start.column);
  }

  /** @type {(statements: Node[], scopes: number[], exported: string[]) => void} A module's `exported` variable stands for its value. */
  block(statements, scopes, exported) {
    for (const one of statements) {
      if (one.type === "VariableDeclaration") for (const each of one.declarations) this.value(each, each.init, scopes, boundBy(each.id), null);
      else if (one.id) this.value(one, one, scopes, [one.id.name], null);
      else if (one.type === "ExpressionStatement" && !one.directive) for (const each of one.expression.expressions ?? [one.expression]) this.effect(each, scopes, exported);
      else if (!one.directive && !MAIN_GUARD.test(one.test ? this.code.slice(one.test.start, one.test.end) : "")) this.value(one, one.argument ?? one, scopes, one.type === "ReturnStatement" ? exported : this.written(one), null);
    }
  }

  /** The variables whose objects a loose statement fills. @type {(node: Node) => string[]} */
  written(node) {
    /** @type {string[]} */
    const names = [];
    /** @type {(one: Node) => string[]} */
    const root = (one) => (one.object ? root(one.object) : chain(one));
    walk(node, (one) => {
      if (one.type === "AssignmentExpression") names.push(...root(one.left));
      if (one.type === "CallExpression") names.push(...root(one.callee), ...(one.arguments[0] && !isFunction(node) ? root(one.arguments[0]) : []));
    });
    // A helper that it calls may fill them.
    return isFunction(node) ? names : [...names, ...names.flatMap((name) => this.fillers.get(name) ?? [])];
  }

  /** @type {(node: Node, scopes: number[], exported: string[]) => void} */
  effect(node, scopes, exported) {
    const names = node.type === "AssignmentExpression" ? chain(node.left) : [];
    const last = names.at(-1) ?? "";
    if (names.length === 1) return this.value(node, node.right, scopes, names, null);
    if (last === "exports" || last === "default") return this.value(node, node.right, scopes, exported, last);
    if (last) return this.value(node, node.right, scopes, isFunction(node.right) || /^(module|exports)\d*$/.test(names[0] ?? "") ? [] : names.slice(0, 1), last);
    this.value(node, node, scopes, wrappersIn(node).length > 0 ? exported : this.written(node), null);
  }

  /** @type {(node: Node, value: Node, scopes: number[], variables: string[], property: string | null, owner?: number) => void} */
  value(node, value, scopes, variables, property, owner) {
    const [wrappers, isClass] = [wrappersIn(value), Boolean(value?.type.startsWith("Class"))];
    const members = (isClass ? value.body.body : (value?.properties ?? [])).filter(
      (/** @type {Node} */ one) => keyOf(one) !== undefined && (isFunction(one.value) || (one.shorthand && property === "exports")),
    );
    if (isFunction(value) && variables[0]) this.fillers.set(variables[0], this.written(value));
    const index = this.found.length;
    const own = property && property !== "exports" ? property : (value?.id?.name ?? variables[0] ?? "");
    const name = owner === undefined ? own : `${this.found[owner]?.name}.${property}`;
    const { originalSource: file = "" } = this.origin(node);
    const is_callable = isFunction(value) || isClass;
    const content = this.content(node, new Set([...members, ...wrappers.map((one) => one.body)]));
    this.found.push({ file, name, scopes, variables, property, owner: owner ?? null, span: [node.start, node.end], is_callable, ...content });
    for (const member of members) this.value(member, member.value, scopes, [], keyOf(member) ?? null, index);
    for (const wrapper of wrappers) this.block(wrapper.body.body, [...scopes, wrapper.start], variables);
  }

  /** @type {(root: Node, skipped: Set<Node>) => Pick<Definition, "text" | "names" | "properties" | "constants" | "statements">} */
  content(root, skipped) {
    const [names, properties, constants] = [new Set(), new Set(), new Set()];
    /** @type {Definition["statements"]} */
    const statements = [];
    const textOf = (/** @type {Node} */ { start, end }) => this.code.slice(start, end).replace(/\n\s*(\/\/.*\n\s*)*/g, " ");
    let [text, templates, at, insideUntil] = ["", "", root.start, 0];
    walk(root, (node, parent) => {
      if (skipped.has(node)) {
        [text, at] = [text + textOf({ start: at, end: node.start }), node.end];
        return false;
      }
      if (node.type === "TemplateElement") templates += node.value.raw;
      if (isFunction(node)) insideUntil = Math.max(insideUntil, node.end);
      const key = /^(MemberExpression|Property)$/.test(node.type) && parent?.type !== "ObjectExpression" ? (keyOf(node) ?? "[]") : undefined;
      if (key) properties.add(key);
      const isKey = !parent?.computed && !parent?.shorthand && (parent?.key === node || parent?.property === node);
      if (node.type === "Identifier" && !isKey) names.add(node.name);
      if (node.type === "Literal" && (Number.isFinite(node.value) || (typeof node.value === "string" && /^[^]{1,24}$/.test(node.value)))) constants.add(node.value);
      const head = node[WITH_A_HEAD[/** @type {"IfStatement"} */ (node.type)]];
      const isOwnLine = head || (SIMPLE.test(node.type) && !node.directive && !parent?.type.startsWith("For")) || (parent?.expression === true && parent.body === node);
      if (isOwnLine && node.start < insideUntil) statements.push([textOf(head ?? node), (this.origin(node).originalLine ?? 0) + 1, node.start]);
      return true;
    });
    return { text: text + textOf({ start: at, end: root.end }) + templates, names: [...names], properties: [...properties], constants: [...constants], statements };
  }
}

/** @type {(code: string, map: object) => Definition[]} */
function definitions(code, map) {
  const reader = new Reader(code, map);
  reader.block(parse(code, { locations: true }).body, [], []);
  return reader.found;
}

module.exports = { definitions };
