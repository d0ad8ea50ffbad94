// The answer to a signed delivery about a pull request, beside `GET /healthz`, while runs keep the Worker busy.
import { createHmac, randomUUID } from "node:crypto";
import { once } from "node:events";
import { join } from "node:path";
import { Worker } from "node:worker_threads";
import { sleeping } from "../canned.js";
import { median, quantile } from "../measure.js";
import { MS, gitHubStandIn, manifest, startStack, tarball } from "../stand-ins.js";

const RUNS = 200;
const DELIVERIES = 1000;
const COMMAND_SECONDS = 3;
/** Enough for no run to end before the last delivery. */
const CHECKS = 12;
const GOAL = 3;

/** @type {import("../measure.js").Row} */
export default async function* (work) {
  const github = await (await gitHubStandIn()).startGitHub();
  const stack = await startStack({ env: { TWINRUN_HOME: join(work, "home") }, flags: ["--max-spawns", "50"], settings: { ...github.site, ...github.credentials } });
  try {
    stack.proxy.fault = sleeping(COMMAND_SECONDS);
    const repository = github.create({ "package.json": manifest() });
    const { body } = github.aboutPull(repository, await github.open(repository, { "README.md": "" }, { quietly: true }), "synchronize");
    github.deliveries.length = 0;
    const signature = `sha256=${createHmac("sha256", github.credentials.GITHUB_WEBHOOK_SECRET).update(body).digest("hex")}`;
    const pair = () => [
      [`${stack.url}/healthz`, {}],
      [`${stack.url}/webhooks/github`, { method: "POST", body, headers: { "X-GitHub-Event": "pull_request", "X-GitHub-Delivery": randomUUID(), "X-Hub-Signature-256": signature } }],
    ];

    const checks = Array.from({ length: CHECKS }, (_, index) => ({ name: `check ${index}`, run: "true" }));
    const archive = tarball({ "package.json": manifest(), ".github/twinrun.yml": { checks } });
    const ids = [];
    for (let number = 0; number < RUNS; number++) {
      ids.push((await (await stack.call(`/api/runs?upgrade=${MS}&name=r${number}`, { method: "POST", body: archive })).json()).id);
    }
    /** @type {number[][]} */
    const [times = []] = await once(new Worker(new URL("../ping.js", import.meta.url), { workerData: Array.from({ length: DELIVERIES }, pair).flat() }), "message");
    for (const id of ids) if ((await stack.receipt(id)).status !== "running") throw new Error("a run ended before the last delivery");

    const [health = [], webhook = []] = [0, 1].map((kind) => times.filter((_, index) => index % 2 === kind));
    const ratio = quantile(webhook, 0.99) / quantile(health, 0.99);
    const described = (/** @type {number[]} */ all) => `${quantile(all, 0.99).toFixed(0)} ms (median ${median(all).toFixed(1)})`;
    const figures = `${described(webhook)}, /healthz ${described(health)}, ${ratio.toFixed(2)}×`;
    yield { what: `webhook answer, p99, with ${RUNS} runs in flight`, figures, goal: `at most ${GOAL}×`, holds: ratio <= GOAL };
  } finally {
    await stack.stop();
    github.stop();
  }
}
