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
  #real;

  /** @param {DurableObjectState} state @param {Env} env */
  constructor(state, env) {
    super(state, env);
    this.#container = new StandIn(`${env.ENGINE_URL}/${state.id}`);
    Object.defineProperty(state, "container", { value: this.#container });
    void state.blockConcurrencyWhile(() => this.#container.attach());
    this.#real = new RealObject(state, env);
  }

  /** @param {Request} request */
  fetch(request) {
    const url = request.headers.get("engine-url");
    if (url === null) return this.#real.fetch(request);
    const handler = this.#container.handlers[new URL(url).protocol];
    return handler?.fetch(url, new Request(request, { redirect: "manual" })) ?? new Response("nothing intercepts this", { status: 520 });
  }

  alarm() {
    return this.#real.alarm();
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
