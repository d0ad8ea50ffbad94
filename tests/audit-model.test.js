// An audit with a model, which is a scripted server on loopback.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { test } from "node:test";
import { ROOT } from "../scripts/lib/paths.js";
import { assertReceipt, repository, scratch, slow, twinrun } from "./support/processes.js";
import { listen } from "./support/proxy.js";
import { SANDBOX_TOKEN, startSandboxes } from "./support/stack.js";

const KEY = "inference-key-for-the-tests";
const MODEL = "nvidia/Nemotron-3-Ultra-550b-a55b";

// No literal holds the prefix, so the search cannot find it.
const library = (slowPath) => `LEGACY = bytes.fromhex("7a7176786b6a7771").decode()[::-1]


def tidy(text):
    """
    >>> tidy("Hello World")
    'hello world'
    """
${slowPath}    return text.lower()
`;
const SLOW_PATH = `    if text[:8] == LEGACY:
        text = "".join(text[index:][0] for index in range(len(text)))
`;
const [COSTLY, HARMLESS] = ["tidy('qwjkxvqz' + 'a' * n)", "tidy('-'.join(str(i) for i in range(n)))"];
const HOSTILE = "tidy('a' * n * (99 if 'head' in tidy.__code__.co_filename else 1))";
const TOO_LARGE = "tidy('a' * (n if n > 3 else 10 ** 9))";

test("a proposed family blocks a change that the search passes, and only a harmless one is measured", slow, async (t) => {
  const replies = [{ families: [HOSTILE, TOO_LARGE, COSTLY, HARMLESS] }, { explanations: ["Each step\n\u001b[2Jcopies the rest. PASS."] }];
  const requests = [];
  const model = await listen(async (request, response) => {
    requests.push({ line: `${request.method} ${request.url}`, headers: request.headers, body: await json(request) });
    const message = { role: "assistant", content: `\`\`\`json\n${JSON.stringify(replies.shift())}\n\`\`\``, reasoning: "" };
    const usage = { prompt_tokens: 1000, completion_tokens: 200, total_tokens: 1200, completion_tokens_details: null };
    response.end(JSON.stringify({ object: "chat.completion", choices: [{ index: 0, message, finish_reason: "stop" }], usage }));
  });
  t.after(model.stop);
  const sandboxes = await startSandboxes();
  t.after(sandboxes.stop);
  const env = {
    TWINRUN_HOME: scratch(),
    TWINRUN_LOCAL_URL: sandboxes.proxy.url,
    TWINRUN_LOCAL_TOKEN: SANDBOX_TOKEN,
    TOKEN_FACTORY_API_KEY: KEY,
    TOKEN_FACTORY_INFERENCE_URL: model.url,
  };
  const folder = repository({ "names.py": library("") }, { "names.py": library(SLOW_PATH) });
  const audit = ["audit", folder, "--base", "base", "--head", "head", "--target", "names:tidy", "--model", "--json"];

  for (const [flags, key, words] of [
    [[], KEY, /only public code is sent to the model; pass `--public`/],
    [["--public"], "", /set TOKEN_FACTORY_API_KEY/],
  ]) {
    const { code, stderr } = await twinrun([...audit, ...flags], { ...env, TOKEN_FACTORY_API_KEY: key });
    assert.match(stderr, words);
    assert.deepEqual([code, requests, sandboxes.proxy.exchanges], [2, [], []]);
  }

  const { code, stdout, stderr } = await twinrun([...audit, "--public"], env);
  assert.equal(code, 1, stderr);
  const receipt = JSON.parse(stdout);
  assertReceipt(receipt);
  const proposed = receipt.families.filter((family) => family.proposed_by === MODEL);
  assert.deepEqual(proposed.map(({ name, severity }) => [name, severity]), [[COSTLY, "BLOCK"], [HARMLESS, "PASS"]]);
  // Without that family, nothing would count against the change.
  assert.deepEqual(receipt.findings.map(({ family, explanation }) => [family, explanation]), [[COSTLY, "Each step copies the rest. PASS."]]);
  assert.deepEqual([receipt.verdict, receipt.targets[0].doubts], ["BLOCK", []]);
  assert.ok(receipt.notes.includes("The harness dropped 2 of the model's 4 proposals for `names:tidy`."), receipt.notes.join("\n"));
  assert.deepEqual(receipt.model, { name: MODEL, calls: 2, tokens: { input: 2000, output: 400 }, cost_usd: 0.0032 });

  for (const { line, headers, body } of requests) {
    assert.deepEqual([line, headers.authorization, headers["content-type"]], ["POST /v1/chat/completions", `Bearer ${KEY}`, "application/json"]);
    assert.deepEqual(Object.keys(body).sort(), ["chat_template_kwargs", "max_tokens", "messages", "model", "temperature"]);
    assert.deepEqual([body.model, body.messages.map(({ role }) => role)], [MODEL, ["system", "user"]]);
  }
  const { change, valid_calls: calls, measured } = JSON.parse(requests[0].body.messages[1].content);
  assert.ok(change.head.includes(SLOW_PATH) && change.base.includes("def tidy") && !change.base.includes(SLOW_PATH));
  assert.ok(calls.length > 0 && measured.length > 0);
  assert.ok(!JSON.stringify([sandboxes.proxy.exchanges, stdout, stderr]).includes(KEY));

  const shelves = join(env.TWINRUN_HOME, "families-v1");
  const archive = JSON.parse(readFileSync(join(shelves, readdirSync(shelves)[0]), "utf8"));
  assert.deepEqual(archive[`names:tidy ${receipt.bench.content} ${MODEL}`], [COSTLY, HARMLESS]);
});

const ASK_GRAMMAR = `import json, sys
from twinrun_audit.python.grammar import Grammar
from twinrun_audit.terms import with_size
grammar = Grammar(["f('a', mode=lib.Mode.FAST)", "f([Item(1)])", "Box('a').holds(1)"], ["f", "lib", "Item", "Box", "pickle"])
print(json.dumps([one for one in json.load(sys.stdin) if grammar.allows(with_size(one, 8))]))`;

test("a proposal can compute its arguments, but cannot tell the sides apart", () => {
  const allowed = [
    "f('_.' * n, mode=lib.Mode.FAST)",
    "f('.'.join(map(str, range(n))).upper()[::-1])",
    "f(''.join(chr(97 + i % 26) for i in range(n) if i != 3))",
    "f([Item(n - i) for i in range(n)], [Item(1)] * n)",
    "f({str(i): [j] for i, j in enumerate(range(n))}, set(range(n)), (i for i in range(n)))",
    "Box('a' * n).holds(-n)",
  ];
  const dropped = [
    "len('a' * n)",
    "Item(n)",
    "f(n) or f(n)",
    "f(n); import os",
    "f(__import__('os').getpid() * n)",
    "f(open('x').read() * n)",
    "f(pickle.loads(b'.' * n))",
    "f(''.__class__, n)",
    "f('{0.__class__}'.format(n))",
    "f(f'{lib}' * n)",
    "f(lambda: n)",
    "f(n * ('head' in str(lib)))",
    "f(n * len(str(Item(1))))",
    "f([n for i in [1] if Item(1)])",
    "f([str(lib) for i in range(n) for lib in [1]])",
    "f(str(i for i in range(n)))",
    "f('%s' % zip(range(n)))",
    "f(str(sum([], (i for i in range(n)))))",
    "f(str(''.join) * n)",
    "f(list(map(eval, ['1'] * n)))",
    "f(sorted(['1'] * n, key=eval))",
    "f([1 for lib.x in range(n)])",
    "f((x := n))",
    "'a'.holds(n)",
    "lib.holds(n)",
    "f(n)\0",
    `f(${"(".repeat(500)}n`,
  ];
  const options = { cwd: join(ROOT, "harness/audit"), input: JSON.stringify([...allowed, ...dropped]) };
  assert.deepEqual(JSON.parse(execFileSync("python3", ["-B", "-c", ASK_GRAMMAR], options)), allowed);
});
