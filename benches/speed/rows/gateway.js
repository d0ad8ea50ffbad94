// An install through the gateway, beside the same under bubblewrap on the host's network. Both write to memory.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { medians, secondsOf } from "../measure.js";
import { startSandboxes } from "../stand-ins.js";

const START = "set -e; cd /dev/shm; export HOME=$PWD CARGO_HOME=$PWD/cargo";
const INSTALLS = {
  npm: "npm install --no-audit --no-fund jest@29.7.0",
  cargo: "cargo new -q --vcs none a; cd a; cargo add -q reqwest@0.12 tokio@1; cargo fetch -q",
};
/** With it, the gateway reads each request to a registry. It is never sent, as the packages are public. */
const LOGIN = { "npm_config_//registry.npmjs.org/:_authToken": "unused" };

/** @type {import("../measure.js").Row} */
export default async function* (home) {
  const sandboxes = await startSandboxes({ env: { ...LOGIN, TWINRUN_HOME: home } });
  const PATH = `${(await promisify(execFile)("rustc", ["--print", "sysroot"])).stdout.trim()}/bin:${process.env.PATH}`;
  try {
    for (const [name, install] of Object.entries(INSTALLS)) {
      const script = `${START}; ${install}`;
      const isolated = (/** @type {object} */ env) => () =>
        secondsOf(async () => {
          const { state, stderr } = (await sandboxes.execute(script, { env, disposable: true })).metadata.result;
          if (state.exit_code !== 0) throw new Error(stderr.value);
        });
      const flags = ["--ro-bind", "/", "/", "--dev", "/dev", "--tmpfs", "/dev/shm", "--tmpfs", "/tmp"];
      const shared = () => secondsOf(() => promisify(execFile)("bwrap", [...flags, "sh", "-c", script], { env: { ...process.env, PATH } }));
      const contenders = { shared, "": isolated({}), ...(name === "npm" && { " with a login": isolated({ TWINRUN_LOGINS: name }) }) };
      const { shared: bare, ...others } = await medians(5, /** @type {Record<"shared" | "", typeof shared>} */ (contenders));
      for (const [how, seconds] of Object.entries(others)) {
        const figures = `${seconds.toFixed(1)} s, against ${bare.toFixed(1)} s: ${(seconds / bare).toFixed(2)}×`;
        yield { what: `gateway, ${name}${how}`, figures, goal: "at most 1.1×", holds: seconds <= 1.1 * bare };
      }
    }
  } finally {
    await sandboxes.stop();
  }
}
