// Reads Bun's JUnit report. Older versions put no messages there, and leave out a file that fails to load, so what Bun
// printed fills it in.
"use strict";

/**
 * @typedef {Omit<import("./report.cjs").Test, "kind">} Result
 * @typedef {{ messages: Map<string, string>, unhandled: Map<string, string> }} Printed By file and name, and by file.
 */

/** @type {Record<string, string>} */
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"', apos: "'" };
const LONGEST_MESSAGE = 8000;

/** @type {(text: string) => string} */
const unescaped = (text) => text.replace(/&(?:#(\d{1,6})|(\w+));/g, (whole, code, name) => (code ? String.fromCodePoint(Number(code)) : (ENTITIES[name] ?? whole)));

/** @type {(attributes: string, name: string) => string} */
const attribute = (attributes, name) => unescaped(new RegExp(`\\s${name}="([^"]*)"`).exec(attributes)?.[1] ?? "");

/** Without the excerpt of the source that Bun prints before an error. @type {(lines: string[]) => string} */
const messageOf = (lines) => lines.filter((line) => !/^\s*(\d+ \|( |$)|\^$)|^-{20,}$/.test(line)).join("\n").trim().slice(-LONGEST_MESSAGE);

/** @type {(log: string) => Printed} */
function readLog(log) {
  /** @type {Printed} */
  const printed = { messages: new Map(), unhandled: new Map() };
  /** @type {string[]} */
  let since = [];
  let [file, rulesLeft] = ["", 0];
  // oxlint-disable-next-line no-control-regex
  for (const line of log.replace(/\x1b\[[\d;]*m/g, "").split("\n")) {
    const heading = /^(?:::group::)?(\S.*\.[cm]?[jt]sx?):$/.exec(line)?.[1];
    const [, outcome, name] = /^(\((?:pass|fail|skip|todo)\)|[✓✗»✎]) (.*?)(?: \[[\d.]+m?s\])?$/.exec(line) ?? [];
    const id = `${file}\t${name}`;
    since.push(line);
    if (line === "# Unhandled error between tests") {
      [since, rulesLeft] = [[], 2];
    } else if (rulesLeft > 0) {
      if (/^-{20,}$/.test(line) && --rulesLeft === 0 && !printed.unhandled.has(file)) printed.unhandled.set(file, messageOf(since));
    } else if (heading) {
      [file, since] = [heading, []];
    } else if (outcome) {
      if (/fail|✗/.test(outcome) && !printed.messages.has(id)) printed.messages.set(id, messageOf(since.slice(0, -1)));
      since = [];
    }
  }
  return printed;
}

/** @type {(xml: string, printed: Printed) => Result[]} */
function resultsIn(xml, printed) {
  /** @type {Result[]} */
  const results = [];
  /** The file, and the blocks that the next test is in. @type {string[]} */
  const suites = [];
  for (const [, closes, tag, attributes = "", text = ""] of xml.matchAll(/<(\/?)(testsuite|testcase|failure|error|skipped)\b([^>]*)>([^<]*)/g)) {
    const last = results[results.length - 1];
    if (tag === "testsuite") {
      if (closes) suites.pop();
      else if (!attributes.endsWith("/")) suites.push(attribute(attributes, "name"));
    } else if (closes) {
      continue;
    } else if (tag === "testcase") {
      // Where suites are not nested, the class has the blocks from the inside out, escaped twice.
      // oxlint-disable-next-line no-array-reverse -- a project's Node.js may lack `toReversed`
      const blocks = suites.length > 1 ? suites.slice(1) : unescaped(attribute(attributes, "classname")).split(" > ").filter(Boolean).reverse();
      const title = attribute(attributes, "name");
      const name = title === "(unhandled error)" ? "" : [...blocks, title].join(" > ");
      results.push({ file: suites[0] ?? "", name, status: "passed", message: "" });
    } else if (last && tag === "skipped") {
      last.status = "skipped";
    } else if (last) {
      last.status = "failed";
      last.message = unescaped(text).trim() || printed.messages.get(`${last.file}\t${last.name}`) || attribute(attributes, "message") || attribute(attributes, "type");
    }
  }
  for (const [file, message] of printed.unhandled) {
    if (!results.some((one) => one.file === file && one.name === "")) results.push({ file, name: "", status: "failed", message });
  }
  return results;
}

module.exports = { readLog, resultsIn };
