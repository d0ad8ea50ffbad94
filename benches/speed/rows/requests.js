// Counts all that one pull request's run asks of each service. It has no goal: capacity and cost follow from it.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { BREAKING, PASSING, UPGRADE, gitHubStandIn, manifest, startStack } from "../stand-ins.js";

/** For the App's last writes. */
const SETTLING_MS = 2000;

/** @type {import("../measure.js").Row} */
export default async function* (work) {
  const github = await (await gitHubStandIn()).startGitHub();
  const main = fileURLToPath(new URL("../counting-worker.js", import.meta.url));
  const stack = await startStack({ main, env: { TWINRUN_HOME: join(work, "home") }, settings: { ...github.site, ...github.credentials, TWINRUN_REUSE_HOURS: "24" } });
  github.worker = stack.url;
  const count = async (/** @type {string} */ test) => {
    const repository = github.create({ "package.json": manifest(), "a.test.js": test, name: String(github.repositories.length) });
    const [calls, earlier] = [github.calls.length, (await stack.operations()).length];
    stack.proxy.reset();
    await stack.call("/counts");
    await github.concluded(repository, (await github.open(repository, UPGRADE)).sha);
    await sleep(SETTLING_MS);
    const { rows, ...objects } = await (await stack.call("/counts")).json();
    const spawns = (await stack.operations()).slice(earlier);
    /** @type {string[]} */
    const routes = github.calls.slice(calls).map((/** @type {{ route: string }} */ { route }) => route);
    const writes = routes.filter((route) => !route.startsWith("GET") && !route.endsWith("access_tokens")).length;
    const sum = (/** @type {"duration" | "consumed_cpu"} */ field) => spawns.reduce((total, spawn) => total + (spawn[field] ?? 0), 0).toFixed(1);
    return [
      `${spawns.length} spawns of ${sum("duration")} s and ${sum("consumed_cpu")} CPU-seconds`,
      `${stack.proxy.exchanges.length} sandbox requests`,
      `${routes.length} to GitHub, ${writes} of them writes`,
      `to objects ${Object.entries(objects).sort().map((entry) => entry.join(" ")).join(", ")}`,
      `${rows} rows written`,
    ].join("; ");
  };
  try {
    await count(PASSING);
    for (const [evidence, test] of Object.entries({ verified: PASSING, regression: BREAKING })) {
      yield { what: `a pull request that ends as ${evidence}`, figures: await count(test) };
    }
  } finally {
    await stack.stop();
    github.stop();
  }
}
