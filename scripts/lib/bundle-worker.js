// Joins the wasm's bindings to Cloudflare's shim, which restarts the wasm after a panic. `worker-build` does the same,
// but it can only be had by compiling it, which takes longer than compiling the Worker.
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { WORKER_BUILD } from "./paths.js";

/** The runtime passes these one argument, and Rust takes the bindings and the context too. */
const EVENTS = ["fetch", "scheduled"];

/** @param {string} name */
function handler(name) {
  const method = EVENTS.includes(name) ? `function ${name}(event) { return exports.${name}.call(this, event, this.env, this.ctx); }` : `exports.${name}`;
  return `Entrypoint.prototype.${name} = ${method};\n`;
}

/** @type {(bindings: string, shimFile: string) => void} */
export function bundleWorker(bindings, shimFile) {
  const code = readFileSync(join(bindings, "index.js"), "utf8");
  const exported = (/** @type {string} */ kind) => Array.from(code.matchAll(new RegExp(`^export ${kind} ([a-zA-Z]\\w*)`, "gm")), ([, name = ""]) => name);
  const classes = exported("class").map((name) => `export const ${name} = new Proxy(exports.${name}, classProxyHooks);\n`);
  const shim = readFileSync(shimFile, "utf8").replace("$HANDLERS", exported("function").map(handler).join("")) + classes.join("");
  const { outputFiles } = buildSync({
    stdin: { contents: shim, resolveDir: bindings },
    bundle: true,
    minify: true,
    format: "esm",
    external: ["cloudflare:*", "./index_bg.wasm"],
    write: false,
  });
  mkdirSync(WORKER_BUILD, { recursive: true });
  // In workerd a plain import of wasm gives the compiled module.
  writeFileSync(join(WORKER_BUILD, "index.js"), outputFiles[0]?.text.replace("import source ", "import ") ?? "");
  copyFileSync(join(bindings, "index_bg.wasm"), join(WORKER_BUILD, "index_bg.wasm"));
}
