// node survey.cjs QUESTION: answers one question about the sides' files. The arguments are JSON on standard input.
"use strict";
const { readFileSync, writeFileSync } = require("node:fs");
const { join } = require("node:path");
const { bundle, entryOf } = require("./bundling.cjs");
const { WORK } = require("./tools.cjs");

/** @type {Record<string, (...given: any[]) => unknown>} */
const QUESTIONS = {
  entry: entryOf,
  /** @type {(side: string, files: Record<string, string>) => Promise<object>} */
  async bundle(side, files) {
    try {
      const { code, map, inputs } = await bundle(side, files);
      writeFileSync(join(WORK, side, "bundle.cjs"), code);
      return { definitions: require("./definitions.cjs").definitions(code, map), inputs };
    } catch (/** @type {any} */ error) {
      if (!error.errors) throw error;
      const [{ text, location }] = error.errors;
      return { failure: `${location ? `${location.file}:${location.line}: ` : ""}${text}` };
    }
  },
  /** @type {(side: string, spans: any, lines: any) => void} */
  instrument(side, spans, lines) {
    const made = require("./instrumenting.cjs").instrument(readFileSync(join(WORK, side, "bundle.cjs"), "utf8"), spans, lines);
    writeFileSync(join(WORK, side, "instrumented.json"), JSON.stringify(made));
  },
  harvest: (folders, words, names) => require("./harvest.cjs").harvest(folders, words, names),
  signatures: (file, expressions) => require("./signatures.cjs").signatures(file, expressions),
};

const answer = QUESTIONS[process.argv[2] ?? ""]?.(...JSON.parse(readFileSync(0, "utf8")));
void Promise.resolve(answer).then((done) => console.log(JSON.stringify(done ?? null)));
