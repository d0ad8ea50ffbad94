// Stands between a client and the sandbox server: records what passes, and injects faults.
import { once } from "node:events";
import { createServer, request } from "node:http";
import { Readable } from "node:stream";
import { json } from "node:stream/consumers";

/** Headers for `fetch`. A busy test can miss that workerd has closed an idle connection, and send on it. */
export const NO_REUSE = { Connection: "close" };

/** What Cloudflare lets a Durable Object send in one request. */
const LARGEST_BODY = 100 * 2 ** 20;

export const isSpawn = ({ url }) => url === "/v1/instances";
export const isEvents = ({ url }) => url.includes("/events");

export async function listen(handler) {
  // An idle connection is never closed, as a client could be reusing it just then.
  const server = createServer({ keepAliveTimeout: 0 }, handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    stop() {
      server.closeAllConnections();
      server.close();
    },
  };
}

/**
 * Set `proxy.fault` to a function of the exchange. It may return
 * `{ answer(response) }` to answer without asking the server,
 * `{ hold: promise }` to keep the request from the server until then,
 * `{ rewrite(json) }` to change the request's body, or
 * `{ relay(reply, response) }` to ask it and pass on its reply in some other way.
 */
export async function startProxy(target) {
  const proxy = { exchanges: [], fault: undefined, open: 0, mostOpen: 0 };
  const server = await listen(async (incoming, response) => {
    proxy.mostOpen = Math.max(proxy.mostOpen, ++proxy.open);
    response.once("close", () => proxy.open--);
    const { method, url, headers } = incoming;
    const exchange = { method, url, requestHeaders: headers, requestBody: "", requestBytes: 0, responseBody: "" };
    const fault = proxy.fault?.(exchange);
    if (fault?.answer) return incoming.resume().once("end", () => fault.answer(response));
    if (fault?.hold) {
      await fault.hold;
      if (response.destroyed) return;
    }
    if (fault?.rewrite) {
      const body = Buffer.from(JSON.stringify(fault.rewrite(await json(incoming))));
      headers["content-length"] = body.length;
      incoming = Readable.from([body]);
    }

    proxy.exchanges.push(exchange);
    const outgoing = request(target + url, { method, headers, agent: false }, (reply) => {
      Object.assign(exchange, { status: reply.statusCode, responseHeaders: reply.headers });
      reply.on("data", (chunk) => (exchange.responseBody += chunk)).on("error", () => response.destroy());
      if (fault?.relay) fault.relay(reply, response);
      else reply.pipe(response.writeHead(reply.statusCode, reply.headers));
    });
    incoming.on("data", (chunk) => {
      exchange.requestBytes += chunk.length;
      if (exchange.requestBytes > LARGEST_BODY && !response.headersSent) response.writeHead(413).end();
      if (headers["content-type"] === "application/json") exchange.requestBody += chunk;
    });
    incoming.pipe(outgoing.on("error", () => response.destroy()));
    response.once("close", () => outgoing.destroy());
  });
  return Object.assign(proxy, server, {
    spawns: () => proxy.exchanges.filter(({ url, status }) => url === "/v1/instances" && status === 201).map(({ requestBody }) => JSON.parse(requestBody)),
    reset: () => Object.assign(proxy, { exchanges: [], fault: undefined, mostOpen: proxy.open }),
  });
}
