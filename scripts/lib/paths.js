// Where set-up puts things, and where the other scripts and the tests find them.
import { join, resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const CACHE = join(ROOT, ".cache");
export const NODE_TOOLS = join(ROOT, "node_modules/.bin");
export const VENV = join(CACHE, "venv");
export const DEBIAN_ROOT = join(CACHE, "debian-bookworm.tar.gz");
export const GEMS = join(CACHE, "gems");
export const WORKER_BUILD = join(ROOT, "build");
export const TARGET = resolve(ROOT, process.env.CARGO_TARGET_DIR ?? "target");
export const TWINRUN = join(TARGET, process.env.PROGRAM_PROFILE ?? "debug", "twinrun");

/** The versions of Octokit's packages with GitHub's OpenAPI descriptions. @type {Record<string, string>} */
export const GITHUB_SPECS = { openapi: "24.0.0", "openapi-webhooks": "12.1.0" };
export const gitHubSpec = (/** @type {string} */ name) => join(CACHE, `github-${name}-${GITHUB_SPECS[name]}.json`);
