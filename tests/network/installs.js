// Run by network.test.js, which says what the names and addresses here are.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import http from "node:http";
import https from "node:https";
import net from "node:net";
import { join } from "node:path";
import { after, beforeEach, test } from "node:test";
import { newAuthority } from "../support/containers/authority.js";
import { project, step, twinrun, verify } from "../support/processes.js";
import { startSandboxes } from "../support/stack.js";

const SECRET = "login-for-the-private-registry";
const authority = newAuthority();
const SSL_CERT_FILE = join(project({ ca: authority.certificate }), "ca");

/** `HOST/PATH` of each request that arrived, on any port. */
let arrived = [];
beforeEach(() => (arrived = []));

const POSTINSTALL = `const get = (url) => new Promise((done) => require(url.split(":")[0]).get(url, (reply) => done(reply.resume())).on("error", done));
  const always = ["https://public.example/binary"];
  const now = ["https://new.example/hello", "http://intranet.example/admin", "http://127.0.0.1:8080/admin"];
  Promise.all([...always, ...(require("./package.json").version === "1.1.0" ? now : [])].map(get));`;

function answer(request, response) {
  const { url, headers, method } = request;
  arrived.push(`${headers.host}${url}`);
  const version = url.match(/^\/tiny-(.+)\.tgz$/)?.[1];
  if (version) {
    const files = { "package/package.json": { name: "tiny", version, scripts: { postinstall: "node install.js" } }, "package/install.js": POSTINSTALL, "package/index.js": "" };
    response.end(execFileSync("tar", ["-cz", "--mtime=@0", "-C", project(files), "package"]));
  } else if (url === "/tiny") {
    const versions = ["1.0.0", "1.0.1", "1.1.0"].map((one) => [one, { name: "tiny", version: one, hasInstallScript: true, dist: { tarball: `http://${headers.host}/tiny-${one}.tgz` } }]);
    response.setHeader("Content-Type", "application/json").end(JSON.stringify({ name: "tiny", "dist-tags": { latest: "1.1.0" }, versions: Object.fromEntries(versions) }));
  } else if (url === "/private/moved") response.writeHead(302, { Location: "https://public.example/signed?by=registry" }).end();
  else response.setHeader("Content-Type", "text/plain").end(`${method} ${url} ${headers.authorization === `Bearer ${SECRET}` ? `with ${SECRET}` : (headers.authorization ?? "plain")}\n`);
}

const servers = [80, 4873, 8080].map((port) => http.createServer(answer).listen(port));
servers.push(...[443, 8443].map((port) => https.createServer({ SNICallback: authority.SNICallback }, answer).listen(port)));
servers.push(net.createServer(() => arrived.push("abstract")).listen("\0twinrun-tests"));
await Promise.all(servers.map((server) => server.listening || once(server, "listening")));
after(() => servers.forEach((server) => server.close().closeAllConnections?.()));

/** Gives what each line of shell printed, and what the gateway recorded. */
async function inSandbox(sandboxes, lines, more = {}) {
  const prelude = `get() { curl -sSL -m 20 "$@" 2>/dev/null || echo failed; }; direct() { get --noproxy '*' "$@"; }`;
  const ended = await sandboxes.execute([prelude, ...lines].join("\n"), more);
  assert.ok(ended.metadata.result, ended.error);
  const { stdout, refused, hosts } = ended.metadata.result;
  const printed = Buffer.from(stdout.value, stdout.encoding).toString().trim().split("\n").map((line) => line.replace(/^Twinrun refused.*/, "refused"));
  return { printed, refused: refused.requests.map(({ method, url }) => `${method} ${url}`), hosts, image: ended.result_image_uuid };
}

async function sandboxesWith(t, env) {
  const sandboxes = await startSandboxes({ env: { SSL_CERT_FILE, ...env } });
  t.after(sandboxes.stop);
  return sandboxes;
}

test("public addresses and the user's mirror answer, with or without the proxy, and nothing else does", async (t) => {
  const sandboxes = await sandboxesWith(t, { npm_config_registry: "http://localhost:4873" });
  const open = ["https://public.example/a", "http://public.example/b", "http://198.51.100.7/c", "http://localhost:4873/d"];
  const passed = await inSandbox(sandboxes, [...open.flatMap((url) => [`get ${url}`, `direct ${url}`]), "get https://public.example:8443/e", "get -d x http://public.example/f"]);
  assert.deepEqual(passed.printed, [..."aabbccdde"].map((path) => `GET /${path} plain`).concat("POST /f plain"));
  assert.deepEqual([passed.refused, passed.hosts.contacted], [[], ["198.51.100.7", "localhost:4873", "public.example", "public.example:8443"]]);

  arrived = [];
  const closed = ["http://127.0.0.1:8080/", "http://localhost/", "http://[::1]/", "http://2130706433/", "http://disguised.example/", "https://disguised.example/", "http://intranet.example/", "https://10.1.1.1/", "http://203.0.113.9/"];
  const { printed, refused } = await inSandbox(sandboxes, [
    ...closed.flatMap((url) => [`get -k '${url}'`, `direct -k '${url}'`]),
    "get -X PUT http://localhost:4873/publish",
    "get --proxytunnel -X PUT http://localhost:4873/publish",
    "direct -H 'Host: localhost:8080' http://localhost:4873/",
    "direct --abstract-unix-socket twinrun-tests http://socket/",
  ]);
  assert.deepEqual([arrived, printed.filter((line) => !/^(refused|failed)$/.test(line))], [[], []]);
  for (const one of ["GET http://127.0.0.1:8080/", "CONNECT https://disguised.example/", "GET http://203.0.113.9/", "PUT http://localhost:4873/publish"]) assert.ok(refused.includes(one), `${one} in ${refused}`);
});

test("a login goes to its registry's reads alone, and from then on only registries answer", async (t) => {
  const npmrc = `@a:registry=https://intranet.example/private/\n//intranet.example/private/:_authToken=${SECRET}\n@b:registry=http://localhost:4873/T0k3nInTh3Path/b/`;
  const sandboxes = await sandboxesWith(t, { npm_config_userconfig: join(project({ npmrc }), "npmrc") });
  const env = { TWINRUN_LOGINS: "npm" };
  const lines = [
    "get https://public.example/before",
    // A connection that was opened in good time, and is used once the login has been.
    "mkfifo /tmp/go; (cat /tmp/go; sleep 1) | openssl s_client -quiet -no_ign_eof -connect public.example:443 2>/tmp/log >/dev/null &",
    "exec 3>/tmp/go; until grep -qs verify /tmp/log; do sleep 0.05; done",
    "get -H 'Authorization: own' https://intranet.example/private/a",
    String.raw`printf 'GET /late HTTP/1.0\r\n\r\n' >&3; exec 3>&-; wait`,
    "get https://intranet.example/other",
    "get -X PUT https://intranet.example/private/a",
    "get https://intranet.example/private/moved",
    "get https://public.example/after",
    "direct http://public.example/after",
    `get "$(sed -n 's/^@b:registry=//p' /run/twinrun/npmrc)c" | sed 's/hidden-..../hidden/'`,
    "touch /tmp/changed",
  ];
  const first = await inSandbox(sandboxes, lines, { env });
  assert.deepEqual(first.printed, ["GET /before plain", "GET /private/a with hidden", "GET /other plain", "refused", "GET /signed?by=registry plain", "refused", "refused", "GET /hidden/b/c plain"]);
  assert.ok(arrived.includes("localhost:4873/T0k3nInTh3Path/b/c") && !arrived.some((one) => /late|after/.test(one)), String(arrived));

  const later = ["get https://public.example/a", "get https://intranet.example/private/a"];
  assert.deepEqual((await inSandbox(sandboxes, later, { env, image: first.image })).printed, ["refused", "GET /private/a with hidden"]);
  for (const other of [{}, { TWINRUN_LOGINS: "python" }]) assert.deepEqual((await inSandbox(sandboxes, later, { env: other })).printed, ["GET /a plain", "GET /private/a plain"]);
});

test("the user's own proxy is used, with a login that the sandbox does not get", async (t) => {
  const asked = [];
  const note = ({ url, headers }) => asked.push(`${url} ${atob(headers["proxy-authorization"].slice("Basic ".length))}`);
  const proxy = http.createServer((request, response) => note(request) && response.end("by proxy\n")).listen(3128);
  proxy.on("connect", (request, socket) => {
    note(request);
    socket.on("error", () => {}).write("HTTP/1.1 200 OK\r\n\r\n");
    socket.pipe(net.connect(443, "127.0.0.1").on("error", () => {})).pipe(socket);
  });
  t.after(() => proxy.close().closeAllConnections());
  const sandboxes = await sandboxesWith(t, { http_proxy: `http://me:${SECRET}@localhost:3128`, https_proxy: `me:${SECRET}@localhost:3128`, no_proxy: "", NO_PROXY: "" });
  const { printed } = await inSandbox(sandboxes, ["get https://unlisted.example/a", "direct http://public.example/b", "get http://intranet.example/", "get http://wiki/", `env | grep -c ${SECRET.slice(1)}`]);
  assert.deepEqual(printed.map((line) => line.slice(0, 14)), ["GET /a plain", "by proxy", "refused", "Twinrun cannot", "0"]);
  assert.deepEqual(asked, [`unlisted.example:443 me:${SECRET}`, `http://public.example/b me:${SECRET}`]);
});

const FILES = {
  "package.json": { dependencies: { tiny: "1.0.0" }, scripts: { test: "node --test" }, allowScripts: { tiny: true } },
  "a.test.js": `require("tiny");\nrequire("node:test")("a", () => {});`,
};

test("the receipt lists what was refused, and the hosts that only the new install contacted", async () => {
  const receipt = await verify("verified", project(FILES), "tiny@1.1.0", { SSL_CERT_FILE, npm_config_registry: "http://localhost:4873" });
  assert.deepEqual(receipt.side_effects[0].new_hosts, ["intranet.example", "new.example"]);
  assert.deepEqual(step(receipt, "after/install/1").refused.requests.map(({ url }) => url), ["http://intranet.example/admin"]);
  assert.deepEqual(arrived.filter((one) => /admin|hello/.test(one)), ["new.example/hello"]);
});

test("a host that only the new install needs, and that cannot be reached, is named and is no evidence", async () => {
  const scripts = { test: "true", postinstall: "grep -q 1.0.0 node_modules/tiny/package.json || curl -f https://gone.example" };
  const folder = project({ "package.json": { dependencies: { tiny: "1.0.0" }, scripts } });
  const { code, stderr } = await twinrun(["verify", folder, "--upgrade", "tiny@1.0.1"], { SSL_CERT_FILE, npm_config_registry: "http://localhost:4873" });
  assert.deepEqual([code, stderr.includes("`gone.example` cannot be reached")], [4, true], stderr);
});
