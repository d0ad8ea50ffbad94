import assert from "node:assert/strict";
import { test } from "node:test";
import { delays } from "../src/delays.js";

test("delays double", () => {
  assert.deepEqual(delays("500ms", "1h", 3), ["500ms", "1s", "2s"]);
});

test("delays stop at the limit", () => {
  assert.deepEqual(delays("30 seconds", "1m", 3), ["30s", "1m", "1m"]);
});
