// A gem server for the Bundler samples and tests, which therefore need no RubyGems.
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { GEMS } from "./paths.js";

/** Bundler takes it for every source when `BUNDLE_MIRROR__ALL` is its `url`. */
export async function startGemServer() {
  const server = createServer(async (request, response) => {
    const file = await readFile(join(GEMS, new URL(request.url ?? "", "http://gems").pathname)).catch(() => undefined);
    response.writeHead(file ? 200 : 404).end(file);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  return { server, url: `http://127.0.0.1:${port}` };
}
