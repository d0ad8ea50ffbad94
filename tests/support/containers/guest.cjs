// Runs as root inside a stand-in container, whose only network is loopback. It runs commands for engine.js, answers
// every name with its own address, and passes ports 80 and 443 on to engine.js.
const { spawn } = require("node:child_process");
const dgram = require("node:dgram");
const { mkdirSync, writeFileSync } = require("node:fs");
const http = require("node:http");
const net = require("node:net");

const FOLDER = "/run/engine";
mkdirSync("/run", { recursive: true });
mkdirSync(FOLDER, { mode: 0o700 });

// As on Cloudflare, the host's own name is not listed.
writeFileSync("/etc/hosts", "127.0.0.1 localhost\n");
writeFileSync("/etc/resolv.conf", "nameserver 127.0.0.1\n");
const names = dgram.createSocket("udp4").bind(53, "127.0.0.1");
names.on("message", (query, { port, address }) => {
  const end = query.indexOf(0, 12) + 5;
  const wantsIpv4 = query.readUInt16BE(end - 4) === 1;
  const header = Buffer.from([query[0], query[1], 0x81, 0x80, 0, 1, 0, Number(wantsIpv4), 0, 0, 0, 0]);
  const answer = Buffer.from(wantsIpv4 ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 2] : []);
  names.send(Buffer.concat([header, query.subarray(12, end), answer]), port, address);
});

for (const port of [80, 443]) {
  net
    .createServer((inner) => {
      const outer = net.connect(`${FOLDER}/${port}`).on("error", () => inner.destroy());
      inner.on("error", () => outer.destroy()).pipe(outer).pipe(inner);
    })
    .listen(port, "127.0.0.2");
}

http
  .createServer({ maxHeaderSize: 1 << 20 }, (request, response) => {
    const { command, env, cwd } = JSON.parse(decodeURIComponent(request.headers.details));
    const child = spawn(command[0], command.slice(1), { env: env ?? {}, cwd });
    const chunks = [];
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => chunks.push(chunk));
    request.pipe(child.stdin.on("error", () => request.resume()));
    child.on("error", (error) => chunks.push(Buffer.from(error.message)));
    child.on("close", (code) => response.end(JSON.stringify({ pid: child.pid, code: code ?? 137, output: Buffer.concat(chunks).toString("base64") })));
  })
  .listen(`${FOLDER}/exec`);
