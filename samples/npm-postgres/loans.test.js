import assert from "node:assert/strict";
import { after, test } from "node:test";
import { lend, overdue, pool } from "./loans.js";

after(() => pool.end());

test("only a loan past its day is overdue", async () => {
  await lend("Emma", "2030-01-01");
  await lend("Ulysses", "2030-03-01");
  assert.deepEqual(await overdue("2030-02-01"), ["Emma"]);
});
