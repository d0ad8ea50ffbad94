// A hundred runs with a test that fails at random 30% of the time, and a hundred with a real break beside it.
import { join } from "node:path";
import { median } from "../measure.js";
import { WITH_EXTRAS, project, twinrun } from "../stand-ins.js";

const TRIALS = 100;
const MOST_FALSE = 2;

/** @param {boolean} breaks */
const files = (breaks) => ({
  "requirements.txt": "six==1.16.0\n",
  ".github/twinrun.yml": { checks: [{ name: "test", run: "python -m unittest" }] },
  "test_a.py": `import random, six, unittest
class Suite(unittest.TestCase):
    def test_flaky(self): self.assertGreaterEqual(random.random(), 0.3)
    def test_real(self): self.assertTrue(${breaks ? `six.__version__ == "1.16.0"` : "six.PY3"})
`,
});

/** @type {(breaks: boolean, home: string) => Promise<import("../stand-ins.js").Receipt[]>} */
async function receipts(breaks, home) {
  const command = ["verify", project(files(breaks)), "--upgrade", "six@1.17.0", "--json"];
  const all = [];
  while (all.length < TRIALS) all.push(JSON.parse((await twinrun(command, { TWINRUN_HOME: home, ...WITH_EXTRAS })).stdout));
  return all;
}

/** @param {import("../stand-ins.js").Receipt[]} all */
function tally(all) {
  const answers = [...new Set(all.map(({ evidence }) => evidence))].map((answer) => `${all.filter(({ evidence }) => evidence === answer).length} ${answer}`);
  const checks = all.map(({ steps }) => steps.filter(({ name }) => name.startsWith("test")).length);
  return `${answers.join(", ")}; ${median(checks)} check steps as a rule, ${Math.max(...checks)} at most`;
}

/** @type {import("../measure.js").Row} */
export default async function* (work) {
  const [harmless, broken] = await Promise.all([receipts(false, join(work, "one")), receipts(true, join(work, "other"))]);
  const wrong = harmless.filter(({ evidence }) => evidence === "regression" || !evidence).length;
  yield { what: "a 30% flake", figures: tally(harmless), goal: `at most ${MOST_FALSE} regressions`, holds: wrong <= MOST_FALSE };
  const found = broken.filter(({ evidence, tests }) => evidence === "regression" && tests.broken.some((id) => id.endsWith("test_real")));
  const blamed = broken.filter(({ tests }) => tests.broken.some((id) => id.endsWith("test_flaky"))).length;
  const figures = `${tally(broken)}; the flake is blamed too in ${blamed}`;
  yield { what: "a real break beside it", figures, goal: "never missed", holds: found.length === TRIALS };
}
