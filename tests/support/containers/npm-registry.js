// A private npm registry with one package, `@private/tiny`, whose releases a test can add to.
import { execFileSync } from "node:child_process";
import { project } from "../processes.js";
import { listen } from "../proxy.js";

export const REGISTRY = "https://npm.example";
export const REGISTRY_TOKEN = "Bearer registry-token-for-the-tests";

export async function startNpmRegistry() {
  const registry = { requests: [], versions: () => ["1.0.0"] };
  const server = await listen((request, response) => {
    const { method, url, headers } = request;
    registry.requests.push({ method, url, headers });
    const version = url.match(/^\/tiny\/-\/tiny-(.+)\.tgz$/)?.[1];
    if (url.startsWith("/open/")) response.end("open");
    else if (headers.authorization !== REGISTRY_TOKEN) response.writeHead(401).end();
    else if (url.startsWith("/moved/")) response.writeHead(302, { Location: `https://${url.slice("/moved/".length)}/file`, "Set-Cookie": "session=1" }).end();
    else if (version) response.end(execFileSync("tar", ["-cz", "--mtime=@0", "-C", project({ "package/package.json": { name: "@private/tiny", version } }), "package"]));
    else if (url === "/@private%2ftiny") {
      const versions = registry.versions().map((one) => [one, { name: "@private/tiny", version: one, dist: { tarball: `${REGISTRY}/tiny/-/tiny-${one}.tgz` } }]);
      response.setHeader("Content-Type", "application/json").end(JSON.stringify({ name: "@private/tiny", "dist-tags": { latest: versions.at(-1)[0] }, versions: Object.fromEntries(versions) }));
    } else response.writeHead(404).end();
  });
  return Object.assign(registry, server);
}
