// The harness's own tests that are in Python.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT, VENV } from "../scripts/lib/paths.js";
import { run } from "./support/processes.js";

test("the harness passes its tests", async () => {
  // A cache beside the harness would be built into the program.
  const { code, stdout, stderr } = await run(join(VENV, "bin/python"), ["-B", "-m", "pytest", join(ROOT, "tests/harness")]);
  assert.equal(code, 0, stdout + stderr);
});
