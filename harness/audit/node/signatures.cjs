// What a target and its methods take, as TypeScript reads it from declarations, source or JSDoc.
"use strict";
const { writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { WORK, tool } = require("./tools.cjs");

/** `guessing.py` makes values of it. Null says nothing. @typedef {string | {[kind: string]: any} | null} Shape */
/** @typedef {{name: string, shape: Shape, required: boolean, is_rest: boolean}} Parameter */

const [DEEPEST, MOST_FIELDS, MOST_SIGNATURES] = [3, 40, 4];
const BY_NAME = /** @type {Record<string, string>} */ ({ Date: "Date", RegExp: "RegExp", Uint8Array: "bytes", Buffer: "bytes", Function: "Callable", URL: "URL" });

/** @type {(file: string, expressions: string[]) => {parameters: Parameter[] | null, methods: Record<string, Parameter[]>, statics: Record<string, Parameter[]>}} */
function signatures(file, expressions) {
  const ts = tool("typescript");
  const asking = join(WORK, "base/dependencies/asking.ts");
  writeFileSync(asking, `import * as library from ${JSON.stringify(file)};\nimport whole = require(${JSON.stringify(file)});\n${expressions.join(";\n")};`);
  const options = { allowJs: true, maxNodeModuleJsDepth: 2, strict: true, module: "preserve", target: "es2022", lib: ["es2022"], types: [], allowImportingTsExtensions: true };
  const program = ts.createProgram([asking], ts.convertCompilerOptionsFromJson(options, "/").options);
  const checker = program.getTypeChecker();
  const is = (/** @type {any} */ type, /** @type {string} */ flag) => Boolean(type.flags & ts.TypeFlags[flag]);

  /** @type {(type: any, depth: number) => Shape} */
  function shapeOf(type, depth) {
    const inner = (/** @type {any} */ one) => (one && depth < DEEPEST ? shapeOf(one, depth + 1) : "any");
    if (is(type, "Any") || is(type, "Unknown") || is(type, "Instantiable")) {
      const bound = is(type, "Instantiable") && checker.getBaseConstraintOfType(type);
      return bound && bound !== type ? shapeOf(bound, depth) : "any";
    }
    if (is(type, "BooleanLiteral")) return { literal: type.intrinsicName === "true" };
    if (is(type, "StringLiteral") || is(type, "NumberLiteral")) return { literal: type.value };
    if (is(type, "Null")) return { literal: null };
    if (is(type, "Union")) return { either: type.types.map((/** @type {any} */ one) => shapeOf(one, depth)) };
    const simple = Object.entries({ StringLike: "str", NumberLike: "number", BigIntLike: "bigint", NonPrimitive: "object" }).find(([flag]) => is(type, flag));
    if (simple || !(is(type, "Object") || is(type, "Intersection"))) return simple?.[1] ?? null;
    const [name, given] = [type.symbol?.name ?? "", type.target ? (checker.getTypeArguments(type) ?? []) : []];
    if (checker.isTupleType(type)) return { tuple: given.map(inner) };
    if (/^(Readonly)?(Array|Set)$|^(Iterable|ArrayLike)$/.test(name)) return { [name.endsWith("Set") ? "set" : "list"]: inner(given[0]) };
    if (Object.hasOwn(BY_NAME, name) || type.getCallSignatures().length > 0) return BY_NAME[name] ?? "Callable";
    if (type.isClass() || name.endsWith("Map")) return { instance: name };
    const fields = (depth < DEEPEST ? type.getProperties() : []).slice(0, MOST_FIELDS);
    const field = (/** @type {any} */ one) => [one.name, inner(checker.getTypeOfSymbol(one)), !(one.flags & ts.SymbolFlags.Optional)];
    const [items, values] = [type.getNumberIndexType(), type.getStringIndexType()];
    if (items && !values) return { list: inner(items) };
    return fields.length > 0 ? { fields: fields.map(field) } : values ? { map: inner(values) } : "object";
  }

  /** Overloads are merged by position. @type {(type: any) => Parameter[] | null} */
  function parametersOf(type) {
    const all = [...type.getCallSignatures(), ...type.getConstructSignatures()].slice(0, MOST_SIGNATURES);
    const lists = all.map((signature) =>
      signature.parameters.map((/** @type {any} */ one) => {
        const declared = one.valueDeclaration;
        const shape = shapeOf(checker.getTypeOfSymbol(one), 0);
        const isScript = /\.[cm]?jsx?$/.test(declared?.getSourceFile().fileName ?? ".js");
        const is_rest = Boolean(declared?.dotDotDotToken);
        const looksOptional = isScript && /^_?(opt|conf|setting)/i.test(one.name);
        const required = !looksOptional && !(declared && ts.isParameter(declared) && (declared.initializer || declared.questionToken || (isScript && ts.getJSDocParameterTags(declared)[0]?.isBracketed)));
        const own = is_rest && typeof shape === "object" ? (shape?.list ?? null) : shape;
        return { name: one.name, shape: isScript && own === "any" ? null : own, required, is_rest };
      }),
    );
    const longest = lists.toSorted((one, other) => other.length - one.length)[0];
    const merged = (/** @type {Parameter} */ one, /** @type {number} */ at) => ({
      ...one,
      shape: lists.length > 1 ? { either: lists.map((list) => list[at]?.shape ?? null) } : one.shape,
      required: lists.every((list) => list[at]?.required),
    });
    return longest?.map(merged) ?? null;
  }

  /** @type {(type: any) => Record<string, Parameter[]>} */
  const membersOf = (type) => Object.fromEntries((type?.getProperties() ?? []).slice(0, 400).map((/** @type {any} */ one) => [one.name, parametersOf(checker.getTypeOfSymbol(one))]).filter((/** @type {any[]} */ [, list]) => list));

  const types = program.getSourceFile(asking).statements.slice(2).map((/** @type {any} */ one) => checker.getTypeAtLocation(one.expression));
  const type = types.find(parametersOf) ?? types.find((/** @type {any} */ one) => !is(one, "Any"));
  const made = type && [...type.getConstructSignatures(), ...type.getCallSignatures()][0]?.getReturnType();
  const again = made && parametersOf(made);
  return { parameters: type ? parametersOf(type) : null, methods: { ...(made && is(made, "Object") && membersOf(made)), ...(again && { "": again }) }, statics: membersOf(type) };
}

module.exports = { signatures };
