// Has a bundle tell `feeling.cjs` which branches it takes and what it compares. Nothing else changes.
"use strict";
const { chain, children, isFunction, keyOf, parse } = require("./tools.cjs");

/** @typedef {import("./tools.cjs").Node} Node */

const [RANKS, ASIDE] = [4, 2];
const ON_ARGUMENT = /^(test|exec|match(All)?|search|replace(All)?|split|(starts|ends)With|includes|(lastI|i)ndexOf|has|get|hasOwnProperty)$/;
const CONVERTING = /^(to(Locale)?(Lower|Upper)Case|trim\w*|normalize|parse(Int|Float)|Number|(de|en)codeURI\w*)$/;
const SIGNS = /** @type {Record<string, string>} */ ({ "&": "mask", "%": "modulo", in: "in", instanceof: "instanceof" });

/** Literals, arithmetic on them, and names in capitals. @type {(node: Node) => boolean} */
const isConstant = (node) =>
  /^(Unary|Binary)Expression$/.test(node.type) ? children(node).every(isConstant) : node.type === "Literal" || /^[A-Z][A-Z\d_]+$/.test(chain(node).at(-1) ?? "");

/** Brackets around it would end a `?.` early. @type {(node: Node) => boolean} */
const isInChain = (node) => node.type === "Super" || node.optional || (/^(Member|Call)Expression$/.test(node.type) && isInChain(node.object ?? node.callee));

/**
 * @param {string} code
 * @param {[number, number, number][]} spans The start, the end and the rank of each definition that has one.
 * @param {Record<number, [string, number]>} lines The file and line of each new statement, by where it starts.
 */
function instrument(code, spans, lines) {
  const ranks = new Uint8Array(code.length + 1).fill(ASIDE);
  for (const [start, end, rank] of spans.toSorted((one, other) => other[2] - one[2])) ranks.fill(rank, start, end);
  /** @type {Record<number, [string, number]>} */
  const newLines = {};
  /** What stands before and after a node, the innermost first. @type {Map<Node, [string, string][]>} */
  const wrappings = new Map();
  let sites = 0;

  const siteOf = (/** @type {Node} */ node) => sites++ * RANKS + (ranks[node.start] ?? ASIDE);
  /** @type {(node: Node, before: string, after: string) => void} */
  const wrap = (node, before, after) => void wrappings.set(node, [...(wrappings.get(node) ?? []), [before, after]]);
  /** @param {Node} node */
  const hit = (node) => {
    const [site, line] = [siteOf(node), lines[node.start]];
    if (line) newLines[site] = line;
    return `$twinrun.hit(${site})`;
  };
  /** @type {(node: Node, what: string, first: Node, second: Node) => void} */
  const pair = (node, what, first, second) => {
    const site = siteOf(node);
    wrap(first, `($twinrun.first(${site},(`, ")))");
    wrap(second, `($twinrun.next(${site},"${what}",(`, ")))");
  };
  /** @type {(node: Node, keys: (string | undefined)[]) => void} */
  const reads = (node, keys) => wrap(node, `($twinrun.read(${siteOf(node)},${JSON.stringify(keys.filter(Boolean))},(`, ")))");

  /** @param {Node} node */
  function watchBranches(node) {
    const list = node.type === "SwitchCase" ? node.consequent : node.type === "BlockStatement" ? node.body : [];
    for (const [index, one] of list.filter((/** @type {Node} */ each) => !each.directive).entries()) {
      if (index === 0 || lines[one.start] || list[index - 1]?.type === "IfStatement") wrap(one, `${hit(one)};`, "");
    }
    const branches = node.type === "IfStatement" ? [node.consequent, node.alternate] : /^(For|While|DoWhile)/.test(node.type) ? [node.body] : [];
    for (const one of branches) if (one && (one.type !== "BlockStatement" || one.body.length === 0)) wrap(one, `{${hit(one)};`, "}");
    const values = { ConditionalExpression: [node.consequent, node.alternate], LogicalExpression: [node.right] }[/** @type {string} */ (node.type)];
    for (const one of values ?? (isFunction(node) && node.expression ? [node.body] : [])) wrap(one, `(${hit(one)},`, ")");
  }

  /** @type {(node: Node, parent?: Node) => void} */
  function watchValues(node, parent) {
    const { type, left, right, operator, callee } = node;
    if (type === "BinaryExpression" && left.operator === "typeof") {
      const name = left.argument.name;
      if (name && right.type === "Literal") wrap(node, `(typeof ${name}=="undefined"||$twinrun.typed(${siteOf(node)},${name},${right.raw}),`, ")");
    } else if (type === "BinaryExpression" && left.type !== "PrivateIdentifier" && (SIGNS[operator] || /^([<>]=?|[!=]==?)$/.test(operator))) {
      pair(node, SIGNS[operator] ?? (isConstant(right) ? "limit" : isConstant(left) ? "turned" : "versus"), left, right);
    } else if (type === "SwitchStatement") {
      const site = siteOf(node);
      const tests = node.cases.flatMap((/** @type {Node} */ one) => (one.test?.type === "Literal" ? [one.test.raw] : []));
      wrap(node.discriminant, `($twinrun.first(${site},[${tests}]),$twinrun.next(${site},"includes",(`, ")))");
    } else if (type === "CallExpression" && CONVERTING.test(callee.name ?? callee.property?.name ?? "") && !isInChain(node)) {
      const text = /^(to|trim|normalize)/.test(callee.property?.name ?? "") ? callee.object : node.arguments[0];
      if (text && text.type !== "SpreadElement") wrap(text, `($twinrun.next(${siteOf(node)},"converted",(`, ")))");
    } else if (type === "CallExpression" && node.arguments[0] && node.arguments[0].type !== "SpreadElement" && callee.object && !isInChain(node)) {
      if (ON_ARGUMENT.test(keyOf(callee) ?? "") || chain(callee).join(".") === "Array.isArray") pair(node, keyOf(callee) ?? "", callee.object, node.arguments[0]);
    } else if (type === "MemberExpression" && !isInChain(node.object) && parent?.callee !== node && parent?.left !== node) {
      if (node.computed && !node.optional) pair(node, "index", node.object, node.property);
      else if (node.object.name && !node.computed && keyOf(node) !== "length") reads(node.object, [keyOf(node)]);
    } else if (type === "VariableDeclarator" && node.id.type === "ObjectPattern" && node.init) {
      reads(node.init, node.id.properties.map(keyOf));
    }
  }

  /** @type {(node: Node, parent?: Node) => string} */
  function print(node, parent) {
    const outer = wrappings.get(node) ?? [];
    wrappings.delete(node);
    watchValues(node, parent);
    const own = wrappings.get(node) ?? [];
    watchBranches(node);
    let [text, at] = ["", node.start];
    for (const child of children(node)) [text, at] = [text + code.slice(at, child.start) + print(child, node), child.end];
    return [...own, ...outer].reduce((inner, [before, after]) => before + inner + after, text + code.slice(at, node.end));
  }

  return { code: print(parse(code)), newLines };
}

module.exports = { instrument };
