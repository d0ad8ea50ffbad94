// Runs as a check on a server's backend, and tries what the harness takes for granted there. Prints a line of JSON for each.
const { execFileSync } = require("node:child_process");
const { lookup } = require("node:dns/promises");
const { once } = require("node:events");
const { readFileSync } = require("node:fs");
const { connect, createServer } = require("node:net");
const { hostname, userInfo } = require("node:os");

/** @type {(holds: boolean, otherwise: string) => void} */
function expect(holds, otherwise) {
  if (!holds) throw new Error(otherwise);
}

/** Each says what it found, or throws. @type {Record<string, () => Promise<string>>} */
const PROBES = {
  async loopback() {
    const server = createServer((socket) => socket.end()).listen(0, "127.0.0.1").unref();
    await once(server, "listening");
    const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
    await once(connect({ port, host: "127.0.0.1", signal: AbortSignal.timeout(5000) }).unref(), "connect");
    return "a check can listen on 127.0.0.1 and connect to it";
  },
  async "/etc/hosts"() {
    expect(hostname().split(".").every((label) => label.length < 64), `the host's name \`${hostname()}\` is too long for Python`);
    const listed = readFileSync("/etc/hosts", "utf8").replaceAll(/#.*/g, "").split(/\s+/);
    for (const name of ["localhost", hostname()]) {
      expect(listed.includes(name), `it lacks \`${name}\``);
      const { address } = await lookup(name, 4);
      expect(address.startsWith("127."), `\`${name}\` resolves to ${address}`);
    }
    return `\`localhost\` and \`${hostname()}\` resolve to loopback`;
  },
  async "/dev/fd"() {
    expect(String(execFileSync("bash", ["-c", "cat <(printf piped)"], { stdio: "pipe" })) === "piped", "it passes nothing on");
    return "a shell can pass a pipe as a file";
  },
  async user() {
    const { uid, username } = userInfo();
    expect(uid === 10001, `checks run as uid ${uid}`);
    return `checks run as \`${username}\`, uid ${uid}`;
  },
};

(async () => {
  for (const [name, probe] of Object.entries(PROBES)) {
    const result = await probe().then((detail) => ({ ok: true, detail }), (error) => ({ ok: false, detail: error.message }));
    console.log(JSON.stringify({ name, ...result }));
  }
})();
