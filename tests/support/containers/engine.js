// Stands in for Cloudflare's container engine. A container is a local sandbox with no network, which lives until it
// is destroyed. Its ports 80 and 443 lead to the Worker's real egress handler. worker.js is the other half.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { processesWith, scratch, until } from "../processes.js";
import { newAuthority } from "./authority.js";
import { startSandboxes } from "./sandboxes.js";

const NO_INSTANCE = "there is no container instance that can be provided to this durable object";
const quote = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

export async function startEngine() {
  const sandboxes = await startSandboxes();
  const authority = newAuthority();
  const socket = join(scratch(), "engine");
  const guest = await sandboxes.file(readFileSync(join(import.meta.dirname, "guest.cjs")));
  /** By the id of their Durable Object. */
  const live = new Map();
  const mistakes = [];

  const relay = (object, protocol) => (request, response) => {
    const headers = { ...request.headers, "engine-object": object, "engine-url": `${protocol}//${request.headers.host}${request.url}` };
    const outgoing = http.request({ socketPath: socket, method: request.method, headers, agent: false }, (reply) => {
      reply.on("error", () => response.destroy()).pipe(response.writeHead(reply.statusCode, reply.headers));
    });
    request.pipe(outgoing.on("error", () => response.destroy()));
  };

  async function boot(container, object, { image, entrypoint }) {
    const name = `guest-${randomUUID()}`;
    const operation = await sandboxes.spawn({
      image: await sandboxes.image(image.replace("registry.example/", "")),
      command: `node /guest.cjs ${name} & exec ${entrypoint.map(quote).join(" ")}`,
      files: { "/guest.cjs": guest },
      // 64 characters, as on Cloudflare.
      hostname: object,
      networking: { enabled: false },
      disposable: true,
    });
    // Unix sockets cross network namespaces, and /proc leads into the sandbox's files.
    const roots = () => processesWith(`/guest.cjs\0${name}`).map((pid) => `/proc/${pid}/root`);
    const root = await until("a container", () => roots().find((path) => existsSync(`${path}/run/engine/exec`)), 60);
    const servers = [
      http.createServer(relay(object, "http:")).listen(`${root}/run/engine/80`),
      https.createServer({ SNICallback: authority.SNICallback }, relay(object, "https:")).listen(`${root}/run/engine/443`),
    ];
    Object.assign(container, { root, operation, servers });
  }

  async function halt(container) {
    await container.booted;
    if (container.operation) await sandboxes.cancel(container.operation);
    for (const server of container.servers ?? []) server.close().closeAllConnections();
  }

  /** Cloudflare says that a container which runs out of memory is restarted, and not what its object hears of that. */
  const mishaps = (object) => ({
    loseHost: () => end(object, { message: "runtime signalled the container to exit: 137", exitCode: 137 }),
    kill: () => end(object, { message: "container exited with unexpected exit code: 137", exitCode: 137 }),
    async restart() {
      const container = live.get(object);
      await halt(container);
      await (container.booted = boot(container, object, container.options));
    },
  });

  async function end(object, error) {
    const container = live.get(object);
    if (!container) return;
    await halt(container);
    if (live.get(object) === container) live.delete(object);
    container.stopped.resolve(error);
  }

  const actions = {
    attach: (object) => ({ running: live.has(object), images: Object.fromEntries(sandboxes.imageNames.map((name) => [name, `registry.example/${name}`])) }),
    start(object, options) {
      if (options.enableInternet !== false || !options.instance || live.has(object)) mistakes.push(`start: ${JSON.stringify(options)}`);
      if (engine.refusedStarts > 0) {
        engine.refusedStarts--;
        throw new Error(NO_INSTANCE);
      }
      const container = { stopped: Promise.withResolvers(), options };
      live.set(object, container);
      engine.starts.push(options);
      engine.mostAtOnce = Math.max(engine.mostAtOnce, live.size);
      container.booted = boot(container, object, options).catch((error) => mistakes.push(error.stack));
    },
    monitor: (object) => live.get(object)?.stopped.promise,
    destroy: (object) => end(object),
    intercept(object) {
      const { root } = live.get(object) ?? {};
      if (!root) throw new Error("the container is not ready");
      mkdirSync(`${root}/etc/cloudflare/certs`, { recursive: true });
      writeFileSync(`${root}/etc/cloudflare/certs/cloudflare-containers-ca.crt`, authority.certificate);
    },
    async exec(object, { command }, request) {
      await engine.beforeExec?.(command, mishaps(object));
      const { root } = live.get(object) ?? {};
      if (!root) throw new Error("the container is not ready");
      const outgoing = http.request({ socketPath: `${root}/run/engine/exec`, method: "POST", headers: { details: request.headers.details }, agent: false });
      const [reply] = await once(request.pipe(outgoing.on("error", () => {})), "response");
      return json(reply);
    },
    snapshot() {
      mistakes.push("a container was snapshotted");
    },
  };

  const secret = randomUUID();
  const server = http.createServer({ maxHeaderSize: 1 << 20 }, async (request, response) => {
    const [, given, object, action] = request.url.split("/");
    try {
      assert.equal(given, secret);
      response.end(JSON.stringify((await actions[action](object, JSON.parse(decodeURIComponent(request.headers.details)), request)) ?? null));
    } catch (error) {
      request.resume();
      response.writeHead(500).end(error.message);
    }
  });
  // A connection that is closed just as the Worker reuses it would be a fault of the stand-in's own.
  server.keepAliveTimeout = 0;
  await once(server.listen(0, "127.0.0.1"), "listening");

  const engine = {
    /** The options of every container that started. */
    starts: [],
    mostAtOnce: 0,
    /** Set it, and this many starts find no instance. */
    refusedStarts: 0,
    /** Set it to a function of each command, and of the `mishaps` that can befall its container. */
    beforeExec: undefined,
    running: () => live.size,
    reset: () => Object.assign(engine, { starts: [], mostAtOnce: live.size, refusedStarts: 0, beforeExec: undefined }),
    // workerd, unlike Cloudflare, must be told of the authorities that this machine trusts.
    settings: { ENGINE_URL: `http://127.0.0.1:${server.address().port}/${secret}`, ...(process.env.SSL_CERT_FILE && { SSL_CERT_FILE: process.env.SSL_CERT_FILE }) },
    forWorkerd() {
      rmSync(socket, { force: true });
      return { main: join(import.meta.dirname, "worker.js"), socket };
    },
    async assertSettled() {
      assert.deepEqual(mistakes, []);
      assert.equal(live.size, 0, "a container is left");
      assert.deepEqual(await sandboxes.running(), []);
    },
    async stop() {
      await Promise.all([...live.keys()].map((object) => end(object)));
      server.close().closeAllConnections();
      await sandboxes.stop();
    },
  };
  return engine;
}
