// The built Worker in workerd, talking to the real sandbox server through the recording proxy.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { after, afterEach, before, beforeEach } from "node:test";
import { startSandboxd, startWorker } from "../../scripts/lib/servers.js";
import { VENV } from "../../scripts/lib/paths.js";
import { startEngine } from "./containers/engine.js";
import { SHARED_HOME, assertReceipt, project, scratch, until } from "./processes.js";
import { NO_REUSE, startProxy } from "./proxy.js";
import { violations } from "./spec.js";
import { upload } from "./upload.js";

export const API_TOKEN = "api-token-for-the-tests";
export const SANDBOX_TOKEN = "sandbox-token-for-the-tests";

export const tarball = (files) => execFileSync("tar", ["-cz", "-C", typeof files === "string" ? files : project(files), "."], { maxBuffer: Infinity });

const COUNT_ROWS = `import sqlite3, sys
table, *paths = sys.argv[1:]
databases = [sqlite3.connect(f"file:{path}?mode=ro", uri=True) for path in paths]
having = [one for one in databases if one.execute("select 1 from sqlite_master where name = ?", [table]).fetchone()]
print(sum(one.execute(f"select count(*) from {table}").fetchone()[0] for one in having))`;

/** A stack for the tests of a file or a suite, each of which must leave it settled. */
export function withStack(options) {
  const context = {};
  before(async () => Object.assign(context, await startStack(options)));
  after(() => context.stop());
  beforeEach(() => context.proxy.reset());
  afterEach(() => context.assertSettled());
  return context;
}

/** Read from the own databases of all the Durable Objects of one class. */
function rows(folder, table) {
  const databases = existsSync(folder) ? readdirSync(folder).filter((name) => /^[0-9a-f]{64}\.sqlite$/.test(name)) : [];
  if (databases.length === 0) return 0;
  return Number(execFileSync(join(VENV, "bin/python"), ["-c", COUNT_ROWS, table, ...databases.map((name) => join(folder, name))]));
}

export async function startSandboxes({ env = {}, flags = [] } = {}) {
  const boot = (...more) => startSandboxd({ TWINRUN_HOME: SHARED_HOME, TWINRUN_LOCAL_TOKEN: SANDBOX_TOKEN, ...env }, [...flags, ...more]);
  const sandboxd = await boot();
  const proxy = await startProxy(sandboxd.url);
  const headers = { ...NO_REUSE, Authorization: `Bearer ${SANDBOX_TOKEN}`, Project: "tests" };
  /** Past the proxy. A body that is no Buffer is sent as JSON. */
  const ask = (path, body, method = body ? "POST" : "GET") =>
    fetch(`${sandboxd.url}/v1/${path}`, { method, headers, ...(body && { body: Buffer.isBuffer(body) ? body : JSON.stringify(body) }) });
  return {
    sandboxd,
    proxy,
    ask,
    operations: async (query = "") => (await ask(`operations?limit=1000&${query}`)).json(),
    /** Gives the operation once it has ended. */
    async execute(command, more = {}) {
      const { uuid, error } = await (await ask("instances", { image: "tag:host", shell: true, command, uid: 10001, gid: 10001, ...more })).json();
      assert.ok(uuid, error);
      await (await ask(`operations/${uuid}/events?follow=1`)).text();
      return (await ask(`operations/${uuid}`)).json();
    },
    async restartSandboxd(signal) {
      await sandboxd.stop(signal);
      Object.assign(sandboxd, await boot("--port", new URL(sandboxd.url).port));
    },
    async stop() {
      proxy.stop();
      await sandboxd.stop();
    },
  };
}

/**
 * `containers` gives the Worker a stand-in for Cloudflare's, as `stack.containers`. An empty setting is an unset one.
 * `state` is the folder of the Durable Objects' data, and `main` replaces the main module.
 */
export async function startStack({ backend = "local", containers = false, settings = {}, state = scratch(), main, ...options } = {}) {
  const sandboxes = await startSandboxes(options);
  const engine = containers ? await startEngine() : undefined;
  const { proxy } = sandboxes;
  const connection =
    backend === "local"
      ? { TWINRUN_LOCAL_URL: proxy.url, TWINRUN_LOCAL_TOKEN: SANDBOX_TOKEN }
      : { TOKEN_FACTORY_URL: proxy.url, TOKEN_FACTORY_API_KEY: SANDBOX_TOKEN, TOKEN_FACTORY_PROJECT: "tests" };
  const variables = { TWINRUN_TOKEN: API_TOKEN, TWINRUN_BACKEND: backend, TWINRUN_REUSE_HOURS: "0", TWINRUN_MONTHLY_USD: backend === "local" ? "" : "1000", TWINRUN_MOST_EXTRA_SECONDS: process.env.TWINRUN_MOST_EXTRA_SECONDS ?? "", ...connection, ...engine?.settings, ...settings };
  const boot = (port) => startWorker(state, variables, port, engine?.forWorkerd() ?? (main && { main }));
  let worker = await boot(0);
  const { url } = worker;
  function call(path, { token = API_TOKEN, ...init } = {}) {
    const headers = { ...(token && { Authorization: `Bearer ${token}` }), ...init.headers };
    const isUpload = init.method === "POST" && (Buffer.isBuffer(init.body) || init.body?.[Symbol.asyncIterator]);
    return isUpload ? upload(url + path, init.body, headers) : fetch(url + path, { ...init, headers: { ...NO_REUSE, ...headers } });
  }

  const stack = {
    ...sandboxes,
    containers: engine,
    url,
    call,
    workerPid: () => worker.pid,
    receipt: async (id) => assertReceipt(await (await call(`/api/runs/${id}`)).json()),
    // Asked more often, the Worker would take the processor from the run.
    ended: (id, seconds) => until("the run's end", () => stack.receipt(id).then((receipt) => receipt.status !== "running" && receipt), seconds, 300),
    async start(files, query) {
      const response = await call(`/api/runs?${query}`, { method: "POST", body: tarball(files) });
      assert.equal(response.status, 201, await response.clone().text());
      return (await response.json()).id;
    },
    /** The lines that the Worker has logged, other than errors. */
    logged: () => readFileSync(join(state, "worker.log"), "utf8").split("\n").filter(Boolean).map((line) => JSON.parse(line)),
    /** `meanwhile` gets the Worker's settings, and may change them. */
    async crashAndRestart(meanwhile = () => {}) {
      await worker.stop();
      await meanwhile(variables);
      worker = await boot(Number(new URL(url).port));
    },
    /** Whether any row of any Durable Object holds this text. */
    stores(text) {
      const search = `import glob, sqlite3, sys; print(any(sys.argv[2] in line for path in glob.glob(sys.argv[1] + "/*/*.sqlite") for line in sqlite3.connect(f"file:{path}?mode=ro", uri=True).iterdump()))`;
      return execFileSync(join(VENV, "bin/python"), ["-c", search, state, text]).includes("True");
    },
    leases: () => rows(join(state, "SlotsObject"), "leases_v1"),
    /** The parts of archives, orders, logs and results that the containers backend holds. */
    blobs: () => rows(join(state, "ArchiveObject"), "blobs_v1") + rows(join(state, "ContainerObject"), "blobs_v1"),
    /** Nothing runs or is kept, no slot is held, no command was sent twice, and all traffic kept to the vendor's spec. */
    async assertSettled() {
      assert.deepEqual(await sandboxes.operations("status=EXECUTING"), []);
      assert.equal(stack.leases(), 0);
      await engine?.assertSettled();
      assert.equal(stack.blobs(), 0);
      const markers = proxy.spawns().map((spawn) => spawn.env.TWINRUN_STEP);
      assert.equal(new Set(markers).size, markers.length, "a command was sent twice");
      assert.deepEqual(violations(proxy.exchanges), []);
    },
    async stop() {
      await worker.stop();
      await engine?.stop();
      await sandboxes.stop();
    },
  };
  return stack;
}
