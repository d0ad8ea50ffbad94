// A stand-in for a container registry, by the OCI distribution spec. Its one image is a real Debian root.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { DEBIAN_ROOT } from "../../scripts/lib/paths.js";
import { project } from "./processes.js";
import { listen } from "./proxy.js";

export const DEBIAN = "docker.io/library/debian:bookworm-slim";

export function startRegistry() {
  const blobs = new Map();
  const describe = (type, content, more = {}) => {
    const bytes = Buffer.isBuffer(content) ? content : Buffer.from(JSON.stringify(content));
    const digest = `sha256:${createHash("sha256").update(bytes).digest("hex")}`;
    const mediaType = `application/vnd.oci.image.${type}`;
    blobs.set(digest, { bytes, mediaType, digest });
    return { mediaType, digest, size: bytes.length, ...more };
  };
  // A second layer, which adds one file and deletes another.
  const changes = project({ "etc/second-layer": "here\n", "etc/.wh.issue.net": "" });
  const platform = { os: "linux", architecture: process.arch === "x64" ? "amd64" : process.arch };
  const manifest = {
    schemaVersion: 2,
    mediaType: "application/vnd.oci.image.manifest.v1+json",
    config: describe("config.v1+json", { ...platform, config: { Env: ["FROM_IMAGE=yes"] }, rootfs: { type: "layers", diff_ids: [] } }),
    layers: [
      describe("layer.v1.tar+gzip", readFileSync(DEBIAN_ROOT)),
      describe("layer.v1.tar", execFileSync("tar", ["-c", "--owner=0", "--group=0", "-C", changes, "etc"])),
    ],
  };
  const index = describe("index.v1+json", {
    schemaVersion: 2,
    mediaType: "application/vnd.oci.image.index.v1+json",
    manifests: [describe("manifest.v1+json", manifest, { platform })],
  });
  return listen((request, response) => {
    const [, name] = request.url.match(/^\/v2\/library\/debian\/(?:manifests|blobs)\/([^?]+)/) ?? [];
    const blob = blobs.get(name === "bookworm-slim" ? index.digest : name);
    if (blob) response.writeHead(200, { "Content-Type": blob.mediaType, "Docker-Content-Digest": blob.digest }).end(blob.bytes);
    else if (request.url === "/v2/") response.end("{}");
    else response.writeHead(404).end(JSON.stringify({ errors: [{ code: "MANIFEST_UNKNOWN", message: "manifest unknown" }] }));
  });
}
