import assert from "node:assert/strict";
import { test } from "node:test";
import { headersFor } from "../src/headers.js";

test("a script is served as one", () => {
  assert.match(headersFor("app.js")["content-type"], /javascript$/);
});

test("a style sheet is cached", () => {
  assert.equal(headersFor("app.css")["cache-control"], "max-age=31536000");
});

test("a page is not", () => {
  assert.equal(headersFor("index.html")["cache-control"], "no-cache");
});
