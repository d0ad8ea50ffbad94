// Rewrites a module of the repository so that it tells the recorder of its calls. It only inserts, and adds no line.
// `a.b(x)` becomes `on(site, a).b(x)`, and `on` gives back `a` itself unless a package is behind it.
"use strict";
const { RECORDER, inserted } = require("./origins.cjs");
const { siteName } = require("./sites.cjs");
const { packageOf, sitesIn } = require("./sources.cjs");
const { bare, eachChild, importsOf, isInChain, namesIn, namesThrough, parse, specifierIn, valueOf } = require("./syntax.cjs");

/** @typedef {import("./syntax.cjs").Node} Node */
/** @typedef {import("./sites.cjs").Site} Site */

/** Globals, runners, and the helpers of compilers and coverage tools. Some look at who calls them. */
const NO_PACKAGE =
  /^(eval|require|module|console|process|Math|JSON|Object|Array|Number|Symbol|Reflect|Promise|expect|assert|describe|it|test|jest|vi|cov_\w+|__vite_ssr_(?!import_\d)\w+|__(?!vi)[a-z]\w+|_interop\w+)$/;
/** They are handed what they are to replace. */
const MOCKERS = /^(spyOn|spy|stub|mocked|method|replaceProperty)$/;
const HELPERS = /^(cov_|__[a-z]|_interop)/;
const OWN_MANIFEST = /["'`](\.\.?\/)*package(-lock)?\.json["'`]/;
const [TESTS, HOOKS] = [/^(f?it|test|specify)$/, /^(before|after)(Each|All)?$/];
const [CONTEXT, ERROR] = [`${RECORDER}call`, `${RECORDER}error`];
const NAMES_NO_VALUE = new Set(["id", "label", "meta", "local", "imported", "exported"]);

class Rewriter {
  /** @type {[number, string][]} */
  insertions = [];
  /** @type {Site[]} */
  sites = [];
  /** Where a call names a package. @type {Site[]} */
  named = [];
  /** The callees of the calls that are whole statements. @type {Set<Node>} */
  dropped = new Set();
  /** For each callee, the positions of the arguments that are made in its call. @type {Map<Node, number[]>} */
  inline = new Map();
  /** The file of its tests, if it has any. */
  testFile = "";
  /** What the current function calls its record. */
  context = `${RECORDER}.outside`;

  /**
   * @param {string} code
   * @param {string} path
   * @param {Node} tree
   * @param {boolean} isWrapped Whether a runner has put a function around it.
   */
  constructor(code, path, tree, isWrapped) {
    this.code = code;
    this.path = path;
    this.isWrapped = isWrapped;
    this.siteAt = sitesIn(code, path);
    this.imports = importsOf(tree, path);
  }

  /** Gives what the rewritten code calls it. @type {(...place: Parameters<ReturnType<typeof sitesIn>>) => string | undefined} */
  addSite(...place) {
    const site = this.siteAt(...place);
    return site && siteName(this.sites.push(site) - 1);
  }

  /** @type {(position: number, text: string) => void} */
  insert(position, text) {
    this.insertions.push([position, text]);
  }

  /** @type {(node: Node, start: string | undefined, end?: string, inside?: () => void) => void} */
  around(node, start, end = ")", inside = () => this.visit(node)) {
    if (start) this.insert(node.start, start);
    inside();
    if (start) this.insert(node.end, end);
  }

  /** The start of a call of the recorder, unless that place tells nothing. @type {(method: string, node: Node, role?: "method" | "argument", isCall?: boolean) => string | undefined} */
  opening(method, node, role, isCall = false) {
    const [inner, names] = [bare(node), namesIn(node)];
    const origin = this.imports.get(names[0] ?? "") ?? packageOf(specifierIn(node), this.path);
    const [first = "", second] = namesThrough(node);
    if (!origin && NO_PACKAGE.test(first) && !(first === "module" && second === "exports")) return undefined;
    const path = names.filter((name) => name && name !== "default" && !name.startsWith("__vi")).join(".").replace(/^_+|_1\b/g, "");
    const facts = { name: names[names.length - 1] ?? "", package: origin || undefined, path: path || origin, role, hasReceiver: !origin, isDropped: this.dropped.has(inner) };
    const site = this.addSite((inner.property ?? inner).loc.start, { ...facts, inline: this.inline.get(inner) });
    if (site !== undefined && origin && isCall) this.named.push(...this.sites.slice(-1));
    return site === undefined ? undefined : ` ${RECORDER}.${method}(${site},`;
  }

  /** @type {(node: Node, parent?: Node) => void} */
  visit(node, parent) {
    /** @type {any} */
    const visitors = this;
    const isLateImport = this.context === CONTEXT && (node.type === "AwaitExpression" || /^(__)?require$/.test(node.callee?.name)) && specifierIn(node) !== undefined;
    if (isLateImport) this.around(node, ` ${RECORDER}.imported(${RECORDER}.imports(),`, ")", () => {});
    else if (node.type in visitors) visitors[node.type](node, parent);
    else this.inside(node);
  }

  /** @param {Node} node */
  inside(node) {
    eachChild(node, (child, key) => {
      const isName = NAMES_NO_VALUE.has(key) || ((key === "key" || key === "property") && !node.computed) || node.shorthand;
      if (!(isName && child.type === "Identifier")) this.visit(child, node);
    });
  }

  /** What is assigned to, or bound. @param {Node} node */
  target(node) {
    if (node.type === "MemberExpression") return this.inside(node);
    return eachChild(node, (child, key) => (key === "right" || (key === "key" && node.computed) ? this.visit(child) : this.target(child)));
  }

  /** @param {Node} node */
  AssignmentExpression(node) {
    this.target(node.left);
    this.visit(node.right, node);
  }

  /** @param {Node} node */
  UpdateExpression(node) {
    this.target(node.argument);
  }

  /** @param {Node} node */
  UnaryExpression(node) {
    if (node.operator === "delete" || node.operator === "typeof") this.target(bare(node.argument).type === "MemberExpression" ? bare(node.argument) : { type: "" });
    else this.inside(node);
  }

  /** @param {Node} node */
  VariableDeclarator(node) {
    this.target(node.id);
    if (!node.init) return;
    const readsFields = specifierIn(node.init) === undefined && node.id.properties?.every((/** @type {Node} */ property) => property.type === "Property");
    this.around(node.init, readsFields ? this.opening("on", node.init) : undefined, ")", () => this.visit(node.init, node));
  }

  /** @type {(node: Node, parent?: Node) => void} */
  Identifier(node, parent) {
    const isValue = this.imports.get(node.name) && !/^(Export|Member|Parenthesized|Sequence)/.test(parent?.type ?? "Member");
    this.around(node, isValue ? this.opening("named", node, parent?.arguments ? "argument" : undefined) : undefined, ")", () => {});
  }

  /** @type {(node: Node, parent?: Node, role?: "method") => void} */
  MemberExpression(node, _parent, role) {
    const isOpen = node.object.type !== "Super" && node.property.type !== "PrivateIdentifier" && !isInChain(node.object);
    const isPublic = role || node.computed || !/^(_|prototype$|length$)/.test(node.property.name);
    this.around(node.object, isOpen && isPublic ? this.opening("on", node, role, Boolean(role)) : undefined);
    if (node.computed) this.visit(node.property, node);
  }

  /** @param {Node} callee */
  callee(callee) {
    const inner = callee.type === "ParenthesizedExpression" && callee.expression.type !== "SequenceExpression" ? callee.expression : callee;
    if (inner.type === "MemberExpression") this.MemberExpression(inner, undefined, "method");
    else if (inner.type === "ChainExpression" || inner.type === "ParenthesizedExpression" && inner !== callee) this.target(bare(inner));
    else this.around(callee, callee.type === "Super" || isInChain(callee) ? undefined : this.opening("callee", callee, undefined, true));
  }

  /** Schemas have a `test` too, and servers an `after`. @type {(call: Node) => "test" | "hook" | undefined} */
  roleOfCallbacks(call) {
    const names = namesThrough(call.callee);
    const [first = "", last = ""] = [names[0], names[names.length - 1]];
    const mayBeARunners = TESTS.test(first) || HOOKS.test(first) || (/test|spec/i.test(this.path) && !names.includes("") && /^(t|__vi.*|.*(test|jest|globals).*)$/.test(first));
    if (!mayBeARunners || this.imports.get(first)) return undefined;
    return HOOKS.test(last) ? "hook" : names.some((name) => TESTS.test(name)) && call.arguments.length > 1 ? "test" : undefined;
  }

  /** @type {(node: Node, parent?: Node) => void} */
  CallExpression(node, parent) {
    const [first] = node.arguments;
    if (parent?.type === "ExpressionStatement") this.dropped.add(bare(node.callee));
    const readsAFile = namesIn(node.callee).pop() === "readFileSync" && first && first.type !== "SpreadElement" && !isInChain(node);
    const site = readsAFile ? this.addSite(node.loc.start, { name: "readFileSync", hasReceiver: true }) : undefined;
    if (site === undefined) return this.call(node);
    return this.around(node, ` ${RECORDER}.read(${site},`, ")", () => this.call(node, ` ${RECORDER}.opens(`));
  }

  /** @param {Node} call */
  noteInline(call) {
    /** @type {Node[]} */
    const given = call.arguments;
    const hasNoAccessor = (/** @type {Node} */ { kind }) => kind !== "get" && kind !== "set";
    const positions = given.flatMap((one, at) => (one.type === "ArrayExpression" || (one.type === "ObjectExpression" && one.properties.every(hasNoAccessor)) ? at : []));
    if (positions.length > 0 && given.every(({ type }) => type !== "SpreadElement")) this.inline.set(bare(call.callee), positions);
  }

  /** `start` opens a call of the recorder around the first argument. @type {(node: Node, start?: string) => void} */
  call(node, start) {
    const role = this.roleOfCallbacks(node);
    this.noteInline(node);
    this.callee(node.callee);
    const [first] = node.arguments;
    const name = namesIn(node.callee).pop() ?? "";
    const title = role === "test" ? String(first.value ?? this.code.slice(first.start, first.end)).slice(0, 200) : "";
    const isAsserted = /^(expect|rejects|doesNotReject)$/.test(name) && first?.type !== "SpreadElement";
    for (const argument of node.arguments) {
      if (role && argument.params) this.anyFunction(argument, title, role);
      else if (argument !== first) this.visit(argument, node);
      else if (!(MOCKERS.test(name) && this.imports.get(namesIn(first)[0] ?? ""))) {
        this.around(first, isAsserted && first.callee ? this.opening("asserted", first) : start, ")", () => this.visit(first, node));
      }
    }
  }

  /** @param {Node} node */
  NewExpression(node) {
    this.noteInline(node);
    const start = this.opening("callee", node.callee, undefined, true);
    this.around(node.callee, start && `(${start}`, "))", () => start && this.visit(node.callee));
    for (const argument of node.arguments) this.visit(argument, node);
  }

  /** @param {Node} node */
  TaggedTemplateExpression(node) {
    this.callee(node.tag);
    this.visit(node.quasi);
  }

  /** Compilers turn `await` into `yield`. @param {Node} node */
  AwaitExpression(node) {
    const name = node.type === "AwaitExpression" ? "await" : "yield";
    const site = node.argument && !node.delegate && specifierIn(node) === undefined ? this.addSite(node.loc.start, { name, hasReceiver: true }) : undefined;
    if (site === undefined) return this.inside(node);
    const inside = () => this.around(node.argument, ` ${RECORDER}.waits(${this.context},${site},`);
    return this.around(node, ` ${RECORDER}.got(${this.context},`, ")", inside);
  }

  /** @param {Node} node */
  YieldExpression(node) {
    this.AwaitExpression(node);
  }

  /** @param {Node} node */
  ReturnStatement(node) {
    if (node.argument) this.around(node.argument, ` ${RECORDER}.leave(${this.context},(`, "))");
    else this.insert(node.start + "return".length, ` ${RECORDER}.leave(${this.context})${this.code[node.end - 1] === ";" ? "" : ";"}`);
  }

  /** @param {Node} node */
  CatchClause(node) {
    this.insert(node.body.start + 1, `${RECORDER}.caught(${this.context},${node.param?.name ?? ""});`);
    this.visit(node.body);
  }

  /** @param {Node} node */
  ForInStatement(node) {
    this.visit(node.right);
    this.visit(node.body);
  }

  /** @param {Node} node */
  ForOfStatement(node) {
    const site = node.left.declarations && this.addSite(node.loc.start, { name: "for", hasReceiver: true });
    if (site === undefined) return this.ForInStatement(node);
    this.around(node.right, ` ${RECORDER}.each(${site},`);
    return this.around(node.body, `{${RECORDER}.item(${site},${valueOf(node.left.declarations[0].id)});`, "}");
  }

  /** @type {(node: Node, name: string, role?: "test" | "hook", hasReceiver?: boolean) => void} */
  anyFunction(node, name, role, hasReceiver) {
    const [{ body }, outer, isWrapper] = [node, this.context, this.isWrapped];
    if (HELPERS.test(name) && node.type === "FunctionDeclaration") return;
    const namesTheManifest = role === "test" && OWN_MANIFEST.test(this.code.slice(node.start, node.end));
    /** @type {Pick<Site, "name" | "role" | "hasReceiver" | "namesTheManifest">} */
    const facts = { name, hasReceiver, namesTheManifest, role: role ?? (node.generator ? "generator" : node.async ? "async" : undefined) };
    // A source map may have nothing for an arrow's bracket.
    const first = node.type === "ArrowFunctionExpression" ? (node.params[0] ?? body) : node;
    const site = isWrapper ? undefined : this.addSite(first.loc.start, facts, node.loc.end);
    if (role && site !== undefined) this.testFile = this.sites[this.sites.length - 1]?.file ?? "";
    this.isWrapped = false;
    this.context = site === undefined ? `${RECORDER}.outside` : CONTEXT;
    const start = `const ${CONTEXT}=${RECORDER}.enter(${[site, ...node.params.map(valueOf)]});`;
    const rethrow = `}catch(${ERROR}){${RECORDER}.threw(${CONTEXT},${ERROR});throw ${ERROR}}`;
    if (site === undefined) this.visit(body);
    else if (node.expression) this.around(body, `{${start}try{return ${RECORDER}.leave(${CONTEXT},`, `)${rethrow}}`);
    else {
      // In a block, a function's name may clash with a variable's.
      const mayCatch = !body.body.some((/** @type {Node} */ statement) => statement.type === "FunctionDeclaration");
      const directives = body.body.filter((/** @type {Node} */ statement) => statement.directive !== undefined);
      this.insert(directives.pop()?.end ?? body.start + 1, `;${start}${mayCatch ? "try{" : ""}`);
      this.visit(body);
      this.insert(body.end - 1, `;${RECORDER}.leave(${CONTEXT})${mayCatch ? rethrow : ""}`);
    }
    this.context = outer;
  }

  /** @type {(node: Node, parent?: Node) => void} */
  FunctionExpression(node, parent) {
    const holder = parent?.id ?? parent?.key ?? parent?.left;
    this.anyFunction(node, node.id?.name ?? (holder && namesIn(holder).pop()) ?? "function", undefined, Boolean(parent?.key));
  }

  /** @type {(node: Node, parent?: Node) => void} */
  ArrowFunctionExpression(node, parent) {
    this.FunctionExpression(node, parent);
  }

  /** @param {Node} node */
  FunctionDeclaration(node) {
    this.FunctionExpression(node);
  }
}

/** Nothing for what is no JavaScript of that form. @type {(code: string, path: string, form: import("./syntax.cjs").Form) => import("./sites.cjs").Rewritten | undefined} */
function rewrite(code, path, form) {
  const tree = parse(code, form);
  if (!tree) return undefined;
  const rewriter = new Rewriter(code, path, tree, form === "wrapped");
  rewriter.visit(tree);
  let end = 0;
  const { insertions, sites, named, testFile } = rewriter;
  const pieces = insertions.sort((one, other) => one[0] - other[0]).map(([position, text]) => code.slice(end, (end = position)) + inserted(text));
  return { code: pieces.join("") + code.slice(end), sites, named, testFile };
}

module.exports = { rewrite };
