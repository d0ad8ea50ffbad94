import assert from "node:assert/strict";
import { test } from "node:test";
import { parseSignup, problemsIn } from "../src/signup.js";

test("a signup gets the free plan by default", () => {
  assert.deepEqual(parseSignup({ email: "a@example.com" }), { email: "a@example.com", plan: "free" });
});

test("a valid form has no problems", () => {
  assert.deepEqual(problemsIn({ email: "a@example.com", plan: "team" }), []);
});

test("a missing email is asked for", () => {
  assert.deepEqual(problemsIn({}), ["Enter your email"]);
});

test("an unknown plan is one problem", () => {
  assert.equal(problemsIn({ email: "a@example.com", plan: "gold" }).length, 1);
});
