// The stand-in's own local sandbox server, and the images of wrangler.toml on it.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { ROOT } from "../../../scripts/lib/paths.js";
import { startSandboxd, wranglerConfig } from "../../../scripts/lib/servers.js";
import { pathWithHostNaming } from "../bubblewrap.js";
import { SHARED_HOME, until } from "../processes.js";

export async function startSandboxes() {
  const token = randomUUID();
  const server = await startSandboxd({ TWINRUN_HOME: SHARED_HOME, TWINRUN_LOCAL_TOKEN: token, PATH: pathWithHostNaming() }, ["--max-spawns", "32"]);
  const send = (method, path, body) => {
    const isFile = Buffer.isBuffer(body);
    const headers = { Authorization: `Bearer ${token}`, Project: "containers", "Content-Type": isFile ? "application/octet-stream" : "application/json" };
    return fetch(`${server.url}/v1${path}`, { method, headers, redirect: "manual", body: isFile ? body : JSON.stringify(body) });
  };
  const ask = async (...request) => {
    const response = await send(...request);
    assert.ok(response.ok, await response.clone().text());
    return response.json();
  };
  const file = async (bytes) => ({ uuid: (await ask("POST", "/files", bytes)).uuid, uid: 0, gid: 0 });
  const spawn = async (request) => (await ask("POST", "/instances", { shell: true, uid: 0, gid: 0, cwd: "/", ...request })).uuid;
  const ended = (id) => until("a sandbox's end", () => ask("GET", `/operations/${id}`).then((one) => !/PENDING|ASSIGNED|EXECUTING/.test(one.status) && one), 900);
  const find = async (tag) => (await send("GET", `/inspect/?tag=${tag}`)).headers.get("location")?.split("/").findLast(Boolean);

  /** The Dockerfile from its first COPY on, over this machine's toolchains. */
  async function build({ dockerfile, build_context }) {
    const steps = readFileSync(join(ROOT, dockerfile), "utf8").split(/\n(?=COPY )/).slice(1).join("\n");
    // Compiling Go's standard library ahead takes a minute, and only saves time.
    const script = steps.replace(/\S+\/warm-cache/, "true").replaceAll(/^COPY (\S+) (\S+)$/gm, "mkdir -p $2 && cp -R /context/$1. $2").replaceAll(/^RUN (.*)/gm, "($1)");
    const command = `set -e; mkdir /context; tar -xf /context.tar -C /context\n${script}\nmkdir -p /opt/twinrun/bin; cp -dn /opt/host/bin/* /opt/twinrun/bin/`;
    const context = execFileSync("tar", ["-c", "--sort=name", "--mtime=@0", "--owner=0", "--group=0", "-C", join(ROOT, build_context), "."], { maxBuffer: Infinity });
    const host = await find("host");
    const tag = `stand-in/image:${createHash("sha256").update(host + command).update(context).digest("hex").slice(0, 24)}`;
    const found = await find(tag);
    if (found) return found;
    const built = await ended(await spawn({ image: host, command, disposable: false, networking: { enabled: true }, files: { "/context.tar": await file(context) } }));
    assert.equal(built.metadata.result.state.exit_code, 0, JSON.stringify(built.metadata.result));
    await ask("PATCH", `/images/${built.result_image_uuid}/tag`, { tag });
    return built.result_image_uuid;
  }

  const [{ images }] = wranglerConfig().containers;
  const builds = {};
  return {
    imageNames: Object.keys(images),
    image: (name) => (builds[name] ??= build(images[name])),
    file,
    spawn,
    ended,
    cancel: (id) => send("DELETE", `/operations/${id}`),
    running: () => ask("GET", "/operations?status=EXECUTING"),
    stop: server.stop,
  };
}
