"""The tests that a finding offers to paste. Each is a module for `node --test`."""

from __future__ import annotations

import json
from typing import Any, Iterator

from ..subject import Subject
from .node import CALLGRIND, REPEATABLE

FIRST_ITEMS = """function firstItems(items) {
  const found = [];
  for (const item of items) if (found.push(item) === 2000) break;
  return found;
}"""
IN_FULL = "{ depth: null, maxArrayLength: null, maxStringLength: null, breakLength: Infinity, sorted: true }"
COST = """import assert from "node:assert/strict";
import {{ execFileSync }} from "node:child_process";
import {{ mkdtempSync, readFileSync }} from "node:fs";
import {{ tmpdir }} from "node:os";
import {{ test }} from "node:test";

// Needs valgrind. Asking for the priority writes the count so far. The limit lies between base's count and head's.
test("cost", () => {{
  const code = [
{code}
  ].join("\\n");
  const file = `${{mkdtempSync(`${{tmpdir()}}/cost-`)}}/at`;
  const node = [process.execPath, {flags}, "--input-type=module", "-e", code];
  execFileSync("valgrind", [{callgrind}, `--callgrind-out-file=${{file}}`, ...node]);
  const count = (mark) => Number(/^totals: (\\d+)/m.exec(readFileSync(`${{file}}.${{mark}}`, "utf8"))[1]);
  const least = (...marks) => Math.min(...marks.map(count));
  assert.ok(least(2, 4, 6) - least(3, 5, 7) < LIMIT);
}});
"""


def import_of(subject: Subject) -> str:
    return f"import * as library from {json.dumps(subject.target.partition(':')[0])};"


def tests(subject: Subject, name: str, source: str, base: Any) -> Iterator[str]:
    helpers = [*subject.imports_for(source), *[FIRST_ITEMS] * ("firstItems(" in source)]
    for body in bodies(source, base):
        needs = ['import { createHash } from "node:crypto";', 'import { inspect } from "node:util";'] * (
            "createHash" in body[-1]
        )
        start = [
            'import assert from "node:assert/strict";',
            'import { test } from "node:test";',
            *needs,
            import_of(subject),
        ]
        opening = f'test("{name.replace("_", " ")}", async () => {{'
        yield "\n".join([*start, "", *helpers, "", opening, *(f"  {line}" for line in body), "});", ""])


def bodies(source: str, base: Any) -> Iterator[list[str]]:
    if isinstance(base, list):
        check = "await assert.rejects(async () => " if "(await " in source else "assert.throws(() => "
        # An error in what a call returns must not be taken for one of the call.
        start, name = f"{check}void ({source})", json.dumps(base[0])
        if base[0].startswith("subclass of "):
            yield [f"{start}, (error) => error.constructor !== {base[0].split()[-1]});"]
            name = json.dumps(base[0].split()[-1])
        if base[2]:
            yield [f"{start}, {{ name: {name} }});"]
            yield [f"{start}, (error) => error.message.startsWith({json.dumps(base[1].partition('…')[0])}));"]
            yield [f"{start}, {{ name: {name}, message: {json.dumps(base[1])} }});"]
        else:
            yield [f"{start}, (error) => typeof error === {name});"]
        return
    if base.startswith("<list"):
        yield [f"assert.equal({source}.length, {base.strip('<>').split()[-1]});"]
    elif base.startswith("<"):
        checks = {"<promise>": "typeof value.then", "<iterator>": "typeof value.next"}
        kind = "function" if base in checks else base.strip("<>")
        yield [f"const value = {source};", f'assert.equal({checks.get(base, "typeof value")}, "{kind}");']
        yield [f"const value = {source};", "assert.notEqual(Object.getPrototypeOf(value), Object.prototype);"]
    elif "SHA-256" in base:
        whole = f'typeof value === "string" ? value : inspect(value, {IN_FULL})'
        yield [
            f"const value = {source};",
            f'assert.match(createHash("sha256").update({whole}).digest("hex"), /^{base[-13:-1]}/);',
        ]
    else:
        yield [f"assert.deepEqual({source}, {base});"]
        # `deepEqual` also looks at symbols, and at the fields that an array has beside its items.
        yield [f"assert.deepEqual(structuredClone({source}), {base});"]
        yield [f"assert.deepEqual(JSON.stringify({source}), JSON.stringify({base}));"]
    yield [f"{source};"]


def cost_test(subject: Subject, source: str, flags: list[str], rounds: int) -> str:
    lines = [import_of(subject), 'import { getPriority } from "node:os";', *subject.imports_for(source)]
    lines += [f"const call = () => {source};", f"for (let round = 0; round < {rounds}; round++) call();"]
    lines += ["for (let pass = 0; pass < 4; pass++) { getPriority(); call(); getPriority(); }"]
    code = "\n".join(f"    {json.dumps(line)}," for line in lines)
    return COST.format(code=code, callgrind=json.dumps(CALLGRIND)[1:-1], flags=json.dumps([*REPEATABLE, *flags])[1:-1])
