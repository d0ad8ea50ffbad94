// Rewrites what the project's own loaders have compiled. It runs in their thread, and posts what the other must know.
import { fileURLToPath } from "node:url";
import modules from "./modules.cjs";
import origins from "./origins.cjs";

/** @type {import("node:worker_threads").MessagePort | undefined} */
let port;

/** @type {import("node:module").InitializeHook} */
export const initialize = (data) => void (port = data);

/** @type {import("node:module").LoadHook} */
export async function load(url, context, nextLoad) {
  const loaded = await nextLoad(url, context);
  if (loaded.format !== "module" || !loaded.source || !url.startsWith("file:///work/")) return loaded;
  const [path, code] = [fileURLToPath(url), typeof loaded.source === "string" ? loaded.source : new TextDecoder().decode(loaded.source)];
  if (origins.ofFile(path) !== origins.OWN) {
    port?.postMessage({ path, code });
    return loaded;
  }
  const made = modules.rewritten(code, path, "module");
  if (!made) return loaded;
  port?.postMessage({ path, made: { ...made, code: "" } });
  return { ...loaded, source: made.code };
}
