// Which of the slow tests a run of CI takes: some whose code changed, and some in turn.
import { spawnSync } from "node:child_process";
import { ROOT } from "./paths.js";

const PART_SECONDS = 90;
const TOUCHED_PARTS = 1;
const PARTS_IN_TURN = 1;
const DAY_SECONDS = 86_400;

const ECOSYSTEMS = ["src/ecosystem/", "harness/"];
const AUDITS = ["src/audit/", "src/evidence/audit/", "harness/audit/"];
const ENGINE = ["src/engine/", "src/sandbox/", "src/run/"];

/**
 * For each file with slow tests: about how long those take, and the code that they are about. In a `whole` file all are slow.
 * A guard against a wrong answer or a leak is slow only if it needs a database or a long build.
 * @type {Record<string, { seconds: number, about: string[], whole?: true }>}
 */
export const SLOW = {
  action: { seconds: 35, about: ["action.yml", "scripts/action/"], whole: true },
  "answers-npm-cargo-go": { seconds: 250, about: ECOSYSTEMS },
  "answers-python-maven": { seconds: 40, about: ECOSYSTEMS },
  "answers-sources": { seconds: 55, about: ["src/verify/scope", "src/cli/pack/"] },
  audit: { seconds: 790, about: AUDITS },
  "audit-app": { seconds: 120, about: [...AUDITS, "src/worker/app/"], whole: true },
  "audit-model": { seconds: 120, about: [...AUDITS, "src/model/"] },
  "bun-pdm-pipenv": { seconds: 440, about: ["src/ecosystem/npm/", "src/ecosystem/python/", "harness/npm/", "harness/python/"] },
  bundler: { seconds: 15, about: ["src/ecosystem/bundler/", "harness/bundler/"] },
  calls: { seconds: 330, about: ["src/evidence/calls/", "src/verify/calls.rs", "harness/npm/calls/"] },
  "calls-compiled": { seconds: 480, about: ["harness/go/", "harness/jvm/", "harness/cargo/", "harness/bundler/"], whole: true },
  cli: { seconds: 300, about: ["src/cli/"] },
  containers: { seconds: 745, about: ["src/worker/containers/", "harness/common/container"] },
  culprits: { seconds: 240, about: ["src/verify/culprits/"], whole: true },
  dockerfiles: { seconds: 1200, about: ["dockerfiles/", "src/sandbox/recipe.rs", "src/local/import.rs"] },
  evidence: { seconds: 155, about: ["src/evidence/", "src/verify/"] },
  faults: { seconds: 150, about: ENGINE, whole: true },
  github: { seconds: 190, about: ["src/github/", "src/worker/app/"] },
  groups: { seconds: 1570, about: ["src/verify/culprits/", ...ECOSYSTEMS] },
  habits: { seconds: 880, about: ["src/cli/", "src/verify/look_up.rs", ...ECOSYSTEMS] },
  isolation: { seconds: 35, about: ["src/local/", "harness/common/"] },
  jvm: { seconds: 440, about: ["src/ecosystem/maven/", "src/ecosystem/gradle/", "harness/maven/", "harness/gradle/", "harness/jvm/"] },
  limits: { seconds: 45, about: ["src/source/", "src/local/", "src/ecosystem/output/"], whole: true },
  managers: { seconds: 200, about: ECOSYSTEMS },
  monorepo: { seconds: 150, about: ["src/engine/parts.rs", "src/verify/scope", "src/verify/members.rs"] },
  narrowing: { seconds: 100, about: ["src/verify/confirm.rs", "harness/"], whole: true },
  page: { seconds: 100, about: ["src/report/page/"], whole: true },
  proofs: { seconds: 35, about: ["src/verify/", "src/report/terminal/"] },
  reach: { seconds: 340, about: ["src/verify/reach.rs", "harness/"] },
  receipts: { seconds: 30, about: ["src/cli/replay/"] },
  registries: { seconds: 300, about: ["src/local/registries/", "src/local/gateway/"] },
  release: { seconds: 15, about: ["scripts/release/", "scripts/action/download.sh", "action.yml"], whole: true },
  repair: { seconds: 630, about: ["src/repair/", "src/model/", "src/verify/fix_trial.rs", "src/verify/workspace.rs"] },
  "repair-worker": { seconds: 330, about: ["src/repair/", "src/worker/app/fixes.rs"] },
  restarts: { seconds: 200, about: [...ENGINE, "src/worker/run_"], whole: true },
  reuse: { seconds: 350, about: ["src/verify/reuse.rs", "src/verify/caches.rs", "src/verify/kept.rs", "harness/common/rewind"] },
  routing: { seconds: 90, about: ["src/cli/doctor", "src/worker/backends.rs"] },
  runners: { seconds: 300, about: ECOSYSTEMS },
  samples: { seconds: 360, about: ["samples/", ...ECOSYSTEMS] },
  sandboxd: { seconds: 15, about: ["src/local/"] },
  services: { seconds: 300, about: ["src/plan/", "src/verify/provide.rs", "harness/common/"] },
  site: { seconds: 65, about: ["scripts/start.js", "src/report/page/live.js"] },
  slots: { seconds: 15, about: ["src/sandbox/slots/", "src/worker/slots_object.rs"], whole: true },
  toolchains: { seconds: 200, about: ["src/ecosystem/toolchain.rs", "harness/"] },
  worker: { seconds: 120, about: ["src/worker/", "src/cli/remote.rs"] },
};

/** Of a file's slow tests, every `of`-th from `index` on. @typedef {{ name: string, index: number, of: number }} Part */

/** Those of one file are far apart, so that a day takes parts of several. @type {Part[]} */
export const PARTS = Object.entries(SLOW)
  .flatMap(([name, { seconds }]) => Array.from({ length: Math.ceil(seconds / PART_SECONDS) }, (_, index) => ({ name, index, of: Math.ceil(seconds / PART_SECONDS) })))
  .toSorted((one, other) => one.index / one.of - other.index / other.of);

/** @type {(parts: Part[], count: number, day: number) => Part[]} */
const inTurn = (parts, count, day) => parts.filter((_, position) => (position - ((day * count) % parts.length) + parts.length) % parts.length < count);

/** @type {(day: number, changed: string[]) => Part[]} */
export function partsFor(day, changed) {
  const isTouched = (/** @type {Part} */ { name }) => changed.some((path) => path === `tests/${name}.test.js` || SLOW[name]?.about.some((start) => path.startsWith(start)));
  const due = inTurn(PARTS, PARTS_IN_TURN, day);
  return [...due, ...inTurn(PARTS.filter((part) => isTouched(part) && !due.includes(part)), TOUCHED_PARTS, day)];
}

/** By the last commit's day and that day's changes, so that a commit gives the same tests on every machine. */
export function partsForThisCommit() {
  const git = (/** @type {string[]} */ ...args) => spawnSync("git", args, { cwd: ROOT, encoding: "utf8" }).stdout?.split("\n") ?? [];
  const day = Math.floor(Number(git("log", "-1", "--format=%ct")[0] ?? 0) / DAY_SECONDS);
  return partsFor(day, git("log", `--since=@${day * DAY_SECONDS}`, "--format=", "--name-only"));
}
