// What a larger suite does to the size of the record, and to the memory of the recorder and of Twinrun.
import { mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { OUT, verify } from "./suites.js";

const SIZES = [300, 3000, 30_000];
const CALLS_IN_A_TEST = 20;

/** No two calls have the same values. Each suite ends by printing its process's peak memory in KB. */
const LANGUAGES = {
  Python: {
    upgrade: { name: "six", from: "1.16.0", to: "1.17.0" },
    test: "python -m unittest",
    files: (/** @type {number} */ tests) => ({
      "requirements.txt": "six==1.16.0",
      "test_all.py": `import atexit, resource, six, unittest
class All(unittest.TestCase): pass
def made(number): return lambda self: [six.ensure_str(f"the text of call {call} in test {number}") for call in range(${CALLS_IN_A_TEST})] and None
for number in range(${tests}): setattr(All, f"test_{number}", made(number))
atexit.register(lambda: print("peak", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss))`,
    }),
  },
  JavaScript: {
    upgrade: { name: "ms", from: "2.1.2", to: "2.1.3" },
    test: "npx mocha --reporter dot all.js",
    files: (/** @type {number} */ tests) => ({
      "package.json": JSON.stringify({ dependencies: { ms: "2.1.2", mocha: "11.1.0" } }),
      "all.js": `const ms = require("ms");
const use = (number) => { for (let call = 0; call < ${CALLS_IN_A_TEST}; call++) ms("the text of call " + call + " in test " + number); };
${Array.from({ length: tests }, (_, number) => `it("${number}", () => use(${number}));`).join("\n")}
process.on("exit", () => console.log("peak", process.resourceUsage().maxRSS));`,
    }),
  },
};

/** @type {(pid: number | undefined) => number} */
function peakKilobytesOf(pid) {
  try {
    return Number(/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1] ?? 0);
  } catch {
    return 0;
  }
}

/** @type {(kilobytes: number) => string} */
const shown = (kilobytes) => `${(kilobytes / 1024).toFixed(1)} MB`;

export async function measureScale() {
  for (const [language, { upgrade, test, files }] of Object.entries(LANGUAGES)) {
    for (const tests of SIZES) {
      const folder = join(OUT, "scale");
      rmSync(folder, { recursive: true, force: true });
      mkdirSync(join(folder, ".github"), { recursive: true });
      const config = { checks: [{ name: "test", run: `${test}\necho record "$(du -sk "$TWINRUN_CALLS")"` }] };
      for (const [name, text] of Object.entries({ ...files(tests), ".github/twinrun.yml": JSON.stringify(config) })) writeFileSync(join(folder, name), text);
      const running = verify(folder, upgrade, ["--fresh"]);
      let own = 0;
      const watch = setInterval(() => (own = Math.max(own, peakKilobytesOf(running.pid))), 20);
      const { steps, evidence, reason } = await running.finally(() => clearInterval(watch));
      const log = steps.find(({ name }) => name === "test")?.log ?? "";
      const [record = 0, peak = 0] = ["record", "peak"].map((word) => Number(new RegExp(`${word} (\\d+)`).exec(log)?.[1]));
      console.log(`${language}, ${tests} tests: a record of ${shown(record)}, ${shown(peak)} for the tests, ${shown(own)} for Twinrun. ${evidence}: ${reason}`);
    }
  }
}
