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

/** Nothing for what is to stay as it is. @type {(code: string, path: string, form: import("./syntax.cjs").Form) => import("./sites.cjs").Placed | undefined} */
function rewritten(code, path, form) {
  if (code.length > MOST_BYTES || code.includes(RECORDER) || !existsSync(path)) return undefined;
  const file = [KEPT, form, path.length, digest(path), code.length, digest(code)].join("_");
  const kept = existsSync(file) ? parse(readFileSync(file, "utf8")) : undefined;
  if (kept?.path === path) return place(kept.made);
  const made = require("./rewriting.cjs").rewrite(code, path, form);
  if (!made) return undefined;
  const draft = `${file}_${process.pid}_${require("node:worker_threads").threadId}`;
  writeFileSync(draft, stringify({ path, made }));
  renameSync(draft, file);
  return place(made);
}

module.exports = { rewritten };
