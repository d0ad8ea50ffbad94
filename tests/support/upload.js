// A client for a body that the server may refuse before it has all arrived.
//
// A server that closes on a client that is still writing resets the connection. `fetch` then reports whichever it
// meets first: the answer, or the write's error.
import { once } from "node:events";
import { request } from "node:http";
import { Socket } from "node:net";
import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";

/** A failed write does not destroy it, so what the server has sent is still read. */
const patientSocket = () => {
  const socket = new Socket();
  for (const method of ["_write", "_writev"]) {
    const write = socket[method].bind(socket);
    socket[method] = (...args) => write(...args.slice(0, -1), () => args.at(-1)());
  }
  return socket;
};

/** Posts a Buffer, or an async iterable of them, until it is answered. Gives a `Response`. */
export async function upload(url, body, headers) {
  const outgoing = request(url, { method: "POST", headers, createConnection: ({ host, port }) => patientSocket().connect(port, host) });
  const answered = once(outgoing, "response");
  if (Buffer.isBuffer(body)) outgoing.end(body);
  else Readable.from(body).pipe(outgoing);
  try {
    const [reply] = await answered;
    return new Response(await buffer(reply), { status: reply.statusCode, headers: reply.headers });
  } finally {
    outgoing.destroy();
  }
}
