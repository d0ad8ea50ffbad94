// A scripted stand-in for Token Factory's inference. It refuses a conversation that a real server would.
import { json } from "node:stream/consumers";
import { listen } from "./proxy.js";

export const MODEL = "nvidia/Nemotron-3-Ultra-550b-a55b";
const FIELDS = ["model", "messages", "max_tokens", "temperature", "chat_template_kwargs", "tools"];

/** A reply is a list of these. Arguments that are a string are sent as they are. */
export const call = (name, args = {}) => ({ id: "same", type: "function", function: { name, arguments: typeof args === "string" ? args : JSON.stringify(args) } });
export const edit = (path, old, text) => call("edit", { path, old, new: text });
export const submit = (summary = "Migrated.") => call("submit", { summary });

export const answer = (message, finish_reason) => ({
  status: 200,
  body: { choices: [{ index: 0, message: { role: "assistant", ...message }, finish_reason }], usage: { prompt_tokens: 1000, completion_tokens: 200 } },
});

function mistakeIn(body) {
  const open = [];
  for (const { role, tool_calls = [], tool_call_id } of body.messages) {
    if (role === "tool" ? open.shift() !== tool_call_id : open.length > 0) return "a tool call and its result do not match";
    for (const { id, function: called } of tool_calls) {
      JSON.parse(called.arguments);
      if (open.includes(id)) return "two calls have one id";
      open.push(id);
    }
  }
  return open.length > 0 ? "a call has no result" : Object.keys(body).find((field) => !FIELDS.includes(field));
}

/** Each entry of `model.script` is a list of calls, a `{ status, body, headers }`, or a function that gives either. */
export async function startModel(key) {
  const model = { script: [], requests: [] };
  const server = await listen(async (request, response) => {
    const body = await json(request);
    model.requests.push(body);
    const mistake = request.headers.authorization === `Bearer ${key}` && request.url === "/v1/chat/completions" ? mistakeIn(body) : "the key or the path is wrong";
    const next = mistake ? { status: 400, body: { detail: mistake } } : (model.script.shift() ?? { status: 400, body: { detail: "the script is over" } });
    const given = typeof next === "function" ? await next() : next;
    const reply = Array.isArray(given) ? answer({ content: null, tool_calls: given }, "tool_calls") : given;
    response.writeHead(reply.status, reply.headers).end(JSON.stringify(reply.body ?? {}));
  });
  return Object.assign(model, {
    stop: server.stop,
    settings: { TOKEN_FACTORY_API_KEY: key, TOKEN_FACTORY_INFERENCE_URL: server.url },
    play: (...script) => Object.assign(model, { script, requests: [] }),
    /** What the tools answered, in order. */
    results: () => model.requests.at(-1).messages.filter(({ role }) => role === "tool").map(({ content }) => content),
  });
}
