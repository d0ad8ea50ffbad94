// Starts the local sandbox server, and the built Worker in workerd.
//
// workerd runs bare, with a config made from wrangler.toml. `wrangler dev` would also open a debugger port
// without a token.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, copyFileSync, mkdirSync, openSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { buildSync } from "esbuild";
import { parse } from "smol-toml";
import { ROOT, TWINRUN, WORKER_BUILD } from "./paths.js";

/** @typedef {{ url: string, pid: number | undefined, stop(signal?: NodeJS.Signals): Promise<void> }} Server */

/**
 * @param {import("node:child_process").ChildProcess} child
 * @param {any} announcements Where it writes one line once it listens.
 * @param {(line: string) => string} urlIn
 * @returns {Promise<Server>}
 */
async function listening(child, announcements, urlIn) {
  const exited = once(child, "exit");
  const terminate = () => child.kill();
  process.once("exit", terminate);
  child.once("exit", () => process.off("exit", terminate));
  const failed = exited.then(([code]) => Promise.reject(new Error(`${child.spawnfile} exited with ${code}`)));
  const [line] = await Promise.race([once(createInterface(announcements), "line"), failed]);
  /** @type {Server["stop"]} */
  const stop = async (signal = "SIGTERM") => {
    child.kill(signal);
    await exited;
  };
  return { url: urlIn(line), pid: child.pid, stop };
}

/**
 * @param {NodeJS.ProcessEnv} env Must hold TWINRUN_LOCAL_TOKEN.
 * @param {string[]} flags
 */
export function startSandboxd(env, flags = []) {
  const child = spawn(TWINRUN, ["sandboxd", ...flags], { env: { ...process.env, ...env }, stdio: ["ignore", "pipe", "inherit"] });
  return listening(child, child.stdout, (line) => line.match(/http:\S+/)?.[0] ?? "");
}

/**
 * workerd has no container engine. Whoever brings one gives a main module that provides `ctx.container`, and a Unix
 * socket on which that module's `Engine` entrypoint is to be served. With no socket, only the main module is replaced.
 * @typedef {{ main: string, socket?: string }} Engine
 */

/** Not by wrangler itself, which takes over a second to load. @type {() => any} */
export const wranglerConfig = () => parse(readFileSync(join(ROOT, "wrangler.toml"), "utf8"));

/** @type {(folder: string, port: number, variables: string[], engine?: Engine) => string} */
function workerdConfig(folder, port, variables, engine) {
  const { main = "", compatibility_date, durable_objects, migrations, containers } = wranglerConfig();
  buildSync({ entryPoints: [engine?.main ?? join(ROOT, main)], outfile: join(folder, "index.js"), bundle: true, format: "esm", external: ["cloudflare:*", "*.wasm"] });
  copyFileSync(join(WORKER_BUILD, "index_bg.wasm"), join(folder, "index_bg.wasm"));
  const canRun = (/** @type {any} */ binding) => engine?.socket || containers?.every((/** @type {any} */ { class_name }) => class_name !== binding.class_name);
  const engineSocket = engine?.socket ? `, (name = "engine", address = "unix:${engine.socket}", http = (), service = (name = "twinrun", entrypoint = "Engine"))` : "";
  /** @type {string[]} */
  const classes = migrations.flatMap((/** @type {any} */ migration) => migration.new_sqlite_classes ?? []);
  const bindings = [
    ...durable_objects.bindings.filter(canRun).map((/** @type {any} */ { name, class_name }) => `(name = "${name}", durableObjectNamespace = "${class_name}")`),
    // By name only, so that no secret is written to disk.
    ...variables.map((name) => `(name = "${name}", fromEnvironment = "${name}")`),
  ];
  return `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "twinrun")${engineSocket}],
  services = [
    (name = "internet", network = (allow = ["local", "public"], tlsOptions = (trustBrowserCas = true))),
    (name = "state", disk = (path = ${JSON.stringify(folder)}, writable = true)),
    (name = "twinrun", worker = (
      compatibilityDate = "${compatibility_date}",
      modules = [(name = "index.js", esModule = embed "index.js"), (name = "index_bg.wasm", wasm = embed "index_bg.wasm")],
      durableObjectNamespaces = [${classes.map((name) => `(className = "${name}", uniqueKey = "${name}", enableSql = true)`)}],
      durableObjectStorage = (localDisk = "state"),
      bindings = [${bindings}],
    )),
  ],
);`;
}

/**
 * @param {string} folder Holds the Durable Objects' data, and `worker.log`. Errors go to standard error.
 * @param {Record<string, string>} settings The Worker's variables and secrets.
 * @param {number} port 0 picks a free one.
 * @param {Engine} [engine]
 */
export async function startWorker(folder, settings, port = 0, engine = undefined) {
  mkdirSync(folder, { recursive: true, mode: 0o700 });
  const config = join(folder, "workerd.capnp");
  writeFileSync(config, workerdConfig(folder, port, Object.keys(settings), engine));
  // @ts-expect-error The package has no types; its default export is the path of the program itself.
  const workerd = (await import("workerd")).default.default;
  const log = openSync(join(folder, "worker.log"), "a");
  const child = spawn(workerd, ["serve", config, "--control-fd=3"], { env: settings, stdio: ["ignore", log, 2, "pipe"] });
  closeSync(log);
  const server = await listening(child, child.stdio[3], (line) => `http://127.0.0.1:${JSON.parse(line).port}`);
  // On SIGTERM workerd waits for open pages and running alarms. Runs are journaled, so a kill loses nothing.
  return { ...server, stop: () => server.stop("SIGKILL") };
}
