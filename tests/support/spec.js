// Holds HTTP exchanges to Token Factory's OpenAPI spec, as the vendor's Python client ships it.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import Ajv from "ajv";
import addFormats from "ajv-formats";
import { VENV } from "../../scripts/lib/paths.js";
import { translate } from "./openapi.js";

const EXTRACT = `
import json, textwrap, yaml, contree_client.spec_info as info
print(json.dumps(yaml.load(textwrap.dedent(info.__doc__.split(".. code-block:: yaml", 1)[1]), yaml.CSafeLoader), default=str))`;

const spec = translate(JSON.parse(execFileSync(join(VENV, "bin/python"), ["-c", EXTRACT], { maxBuffer: 1 << 24 })));
const ajv = addFormats(new Ajv({ strict: false }));
ajv.addSchema({ components: spec.components }, "spec");
const resolve = (node) => (node?.$ref ? node.$ref.split("/").slice(1).reduce((inner, key) => inner[key], spec) : node);
const named = (name) => ({ $ref: `#/components/schemas/${name}` });

const compiled = new Map();
function faultsOf(schema, value, what) {
  const key = JSON.stringify(schema).replaceAll('"#/', '"spec#/');
  if (!compiled.has(key)) compiled.set(key, ajv.compile(JSON.parse(key)));
  const fits = compiled.get(key);
  return fits(value) ? [] : [`${what}: ${ajv.errorsText(fits.errors)}`];
}

function eventFaults(stream) {
  const frames = stream.split("\n\n").slice(0, -1).filter((frame) => !frame.startsWith(":"));
  return frames.flatMap((frame) => {
    const fields = Object.fromEntries(frame.split("\n").map((line) => line.match(/^(\w+): ?(.*)$/).slice(1)));
    const event = JSON.parse(fields.data);
    const kind = event.type.startsWith("std") ? "Stream" : event.type.replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());
    return [
      ...(fields.event === event.type && fields.id === String(event.id) ? [] : ["a frame disagrees with its data"]),
      ...faultsOf(named("OperationEvent"), event, "event"),
      ...faultsOf(named(`EventData${kind}`), event.data, `${event.type} event`),
    ];
  });
}

function requestFaults(operation, url, { requestHeaders, requestBody }) {
  const faults = requestHeaders.authorization && requestHeaders.project ? [] : ["a credential is missing"];
  const parameters = (operation.parameters ?? []).map(resolve);
  for (const [name, text] of url.searchParams) {
    const schema = parameters.find((parameter) => parameter.in === "query" && parameter.name === name)?.schema;
    const readings = [text, Number(text), { 0: false, 1: true }[text]];
    if (!schema || readings.every((value) => faultsOf(schema, value).length > 0)) faults.push(`bad parameter ${name}=${text}`);
  }
  if (!operation.requestBody) return faults;
  const schema = operation.requestBody.content[requestHeaders["content-type"]]?.schema;
  if (!schema) return [...faults, "wrong request type"];
  if (schema.format === "binary") return faults;
  const body = JSON.parse(requestBody);
  const unknown = Object.keys(body).filter((key) => !(key in resolve(schema).properties));
  return [...faults, ...unknown.map((key) => `unknown field ${key}`), ...faultsOf(schema, body, "request")];
}

function replyFaults(operation, { method, status, responseHeaders, responseBody }) {
  // The spec leaves out 429, which the vendor's client handles.
  const declared = resolve(operation.responses[status === 429 ? 400 : status]);
  if (!declared) return [`undeclared status ${status}`];
  if (declared.headers?.Location && !responseHeaders.location) return ["no Location"];
  if (!declared.content || method === "HEAD") return [];
  const type = responseHeaders["content-type"]?.split(";")[0];
  if (!declared.content[type]) return [`undeclared type ${type}`];
  if (type === "text/event-stream") return eventFaults(responseBody);
  if (type !== "application/json") return [];
  const body = JSON.parse(responseBody);
  const metadata = named(body.kind === "instance" ? "OperationInstanceMetadata" : "ImageImportMetadata");
  return [...faultsOf(declared.content[type].schema, body, "reply"), ...(body.metadata ? faultsOf(metadata, body.metadata, "metadata") : [])];
}

/** All that is wrong with these exchanges. A request that was refused may have been wrong on purpose. */
export function violations(exchanges) {
  return exchanges.flatMap((exchange) => {
    const url = new URL(exchange.url, "http://sandboxes");
    const matches = (template) => new RegExp(`^/v1${template.replace(/\{\w+\}/g, "[^/]+")}$`).test(url.pathname);
    const operation = spec.paths[Object.keys(spec.paths).find(matches)]?.[exchange.method.toLowerCase()];
    const faults = operation
      ? [
          ...([400, 401].includes(exchange.status) ? [] : requestFaults(operation, url, exchange)),
          ...(exchange.status ? replyFaults(operation, exchange) : []),
        ]
      : ["no such operation"];
    return faults.map((fault) => `${exchange.method} ${exchange.url}: ${fault}`);
  });
}
