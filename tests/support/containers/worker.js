// The Worker's main module in tests: the real one, with a stand-in for `ctx.container` that engine.js backs.
import { DurableObject, WorkerEntrypoint } from "cloudflare:workers";
import { ContainerObject as RealObject } from "../../../src/worker/entry.js";

export * from "../../../src/worker/entry.js";
export { default } from "../../../src/worker/entry.js";

/** @typedef {{ ENGINE_URL: string, CONTAINERS: DurableObjectNamespace }} Env */

/** @type {() => never} */
function unused() {
  throw new Error("Twinrun has no use for this");
}

/** Cloudflare's cache, at its keenest: it keeps what it is told to, and an archive that was fetched with a login unless that is `no-store`. @type {Map<string, { body: ArrayBuffer, headers: Headers }>} */
const cache = new Map();
const uncached = globalThis.fetch;
globalThis.fetch = async (request, init) => {
  if (!(request instanceof Request) || request.method !== "GET" || request.cache === "no-store") return uncached(request, init);
  const lives = /** @type {RequestInitCfProperties | undefined} */ (request.cf)?.cacheTtlByStatus;
  if (!(lives ? Number(lives["200-299"]) > 0 : request.headers.has("authorization") && request.url.endsWith(".tgz"))) return uncached(request, init);
  const kept = cache.get(request.url);
  if (kept) return new Response(kept.body, { headers: [...kept.headers, ["cf-cache-status", "HIT"]] });
  const response = await uncached(request, init);
  // Only small files, so that the Worker's memory stays its own.
  if (response.status === 200 && request.url.endsWith(".tgz") && Number(response.headers.get("content-length")) < 100_000) {
    cache.set(request.url, { body: await response.clone().arrayBuffer(), headers: response.headers });
  }
  return response;
};

/** @implements {Container} */
class StandIn {
  #url;
  #running = false;
  /** @type {Record<string, string>} */
  #images = {};
  /** @type {Promise<void>} */
  #stopped = Promise.resolve();
  /** @type {Promise<unknown>} */
  #requested = Promise.resolve();
  /** By protocol. Lost when the object restarts, as the platform's may be. @type {Record<string, Fetcher>} */
  handlers = {};
  /** Lost when the object restarts, as the platform's is. */
  #hasTimeout = false;

  /** @param {string} url */
  constructor(url) {
    this.#url = url;
  }

  /** @type {(action: string, details?: object, body?: ReadableStream) => Promise<any>} */
  async #ask(action, details = {}, body = undefined) {
    const headers = { details: encodeURIComponent(JSON.stringify(details)) };
    const response = await fetch(`${this.#url}/${action}`, { method: "POST", headers, body });
    if (!response.ok) throw new Error(await response.text());
    return response.json();
  }

  async attach() {
    ({ running: this.#running, images: this.#images } = await this.#ask("attach"));
    if (this.#running) this.#watch();
  }

  #watch() {
    const stopped = this.#requested
      .then(() => this.#ask("monitor"))
      .then((failure) => failure && Promise.reject(Object.assign(new Error(failure.message), failure)))
      .finally(() => {
        if (this.#stopped === stopped) this.#running = false;
      });
    stopped.catch(() => {});
    this.#stopped = stopped;
  }

  get running() {
    return this.#running;
  }

  get images() {
    return this.#images;
  }

  /** @param {ContainerStartupOptions} [options] */
  start(options) {
    if (this.#running) throw new Error("start() cannot be called on a container that is already running.");
    this.#running = true;
    this.handlers = {};
    this.#requested = this.#ask("start", options);
    this.#watch();
  }

  monitor() {
    return this.#stopped;
  }

  async destroy() {
    await this.#requested.catch(() => {});
    await this.#ask("destroy");
    this.#running = false;
  }

  /** @type {Container["exec"]} */
  async exec(command, { stdin, stderr, env, cwd, ...others } = {}) {
    if (!this.#running) throw new Error("exec() cannot be called on a container that is not running.");
    if (stdin === "pipe" || stderr !== "combined" || Object.keys(others).length > 0) unused();
    const { pid, code, output } = await this.#ask("exec", { command, env, cwd }, stdin);
    const stdout = new Blob([Uint8Array.from(atob(output), (byte) => byte.charCodeAt(0))]).stream();
    return { pid, stdout, stdin: null, stderr: null, isPty: false, exitCode: Promise.resolve(code), output: unused, kill: unused, resize: unused };
  }

  /** @type {Container["setInactivityTimeout"]} */
  async setInactivityTimeout(durationMs) {
    if (!(durationMs > 0)) throw new TypeError("the duration must be positive");
    this.#hasTimeout = true;
  }

  /** With no timeout, a container stops as soon as its object has nothing to do. */
  async fallIdle() {
    if (this.#running && !this.#hasTimeout) await this.destroy();
  }

  /** @type {Container["interceptAllOutboundHttp"]} */
  async interceptAllOutboundHttp(binding) {
    this.handlers["http:"] = binding;
  }

  /** @type {Container["interceptOutboundHttps"]} */
  async interceptOutboundHttps(hosts, binding) {
    if (hosts !== "*") unused();
    await this.#requested;
    await this.#ask("intercept");
    this.handlers["https:"] = binding;
  }

  /** @type {Container["snapshotContainer"]} */
  snapshotContainer() {
    return this.#ask("snapshot");
  }

  interceptOutboundHttp = unused;
  signal = unused;
  getTcpPort = unused;
  inspect = unused;
}

/** @extends {DurableObject<Env>} */
export class ContainerObject extends DurableObject {
  #container;
  /** @type {Promise<RealObject>} */
  #real;

  /** @param {DurableObjectState} state @param {Env} env */
  constructor(state, env) {
    super(state, env);
    this.#container = new StandIn(`${env.ENGINE_URL}/${state.id}`);
    Object.defineProperty(state, "container", { value: this.#container });
    this.#real = state.blockConcurrencyWhile(() => this.#container.attach().then(() => new RealObject(state, env)));
  }

  /** @param {Request} request */
  fetch(request) {
    return this.#answer(request).finally(() => this.#container.fallIdle());
  }

  /** @param {Request} request */
  async #answer(request) {
    const url = request.headers.get("engine-url");
    if (url === null) return (await this.#real).fetch(request);
    const handler = this.#container.handlers[new URL(url).protocol];
    return handler?.fetch(url, new Request(request, { redirect: "manual" })) ?? new Response("nothing intercepts this", { status: 520 });
  }

  async alarm() {
    return (await this.#real).alarm();
  }
}

/** Takes a container's request to the object that holds its egress handlers. @extends {WorkerEntrypoint<Env>} */
export class Engine extends WorkerEntrypoint {
  /** @param {Request} request */
  fetch(request) {
    const { CONTAINERS } = this.env;
    return CONTAINERS.get(CONTAINERS.idFromString(request.headers.get("engine-object") ?? "")).fetch(request);
  }
}
