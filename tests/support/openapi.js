/** OpenAPI 3.0 as JSON Schema. Its `oneOf` lists overlap, so they are read as `anyOf`. */
export function translate(node) {
  if (Array.isArray(node)) return node.map(translate);
  if (node === null || typeof node !== "object") return node;
  const { nullable, ...rest } = node;
  const schema = Object.fromEntries(Object.entries(rest).map(([key, value]) => [key === "oneOf" ? "anyOf" : key, translate(value)]));
  return nullable === true ? { anyOf: [schema, { type: "null" }] } : schema;
}
