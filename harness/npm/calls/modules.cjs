// The repository's modules in their rewritten form. Each is rewritten once for all processes of a check.
"use strict";
// Taken now: a test may replace them.
const { existsSync, readFileSync, renameSync, writeFileSync } = require("node:fs");
const { RECORDER } = require("./origins.cjs");
const { place } = require("./sites.cjs");
const { digest } = require("./snapshots.cjs");

const MOST_BYTES = 2 << 20;
const KEPT = `${process.env.TWINRUN_CALLS}.module`;
const { parse, stringify } = JSON;

/** `make` runs only if no process has made it from the same text. @type {<T>(purpose: string, path: string, text: string, make: () => T | undefined) => T | undefined} */
function once(purpose, path, text, make) {
  const file = [KEPT, purpose, path.length, digest(path), text.length, digest(text)].join("_");
  const kept = existsSync(file) ? parse(readFileSync(file, "utf8")) : undefined;
  if (kept?.path === path) return kept.made;
  const made = make();
  if (!made) return undefined;
  const draft = `${file}_${process.pid}_${require("node:worker_threads").threadId}`;
  writeFileSync(draft, stringify({ path, made }));
  renameSync(draft, file);
  return made;
}

/** Nothing for what is to stay as it is. @type {(code: string, path: string, form: import("./syntax.cjs").Form) => import("./sites.cjs").Placed | undefined} */
function rewritten(code, path, form) {
  if (code.length > MOST_BYTES || code.includes(RECORDER) || !existsSync(path)) return undefined;
  const made = once(form, path, code, () => require("./rewriting.cjs").rewrite(code, path, form));
  return made && place(made);
}

module.exports = { once, rewritten };
