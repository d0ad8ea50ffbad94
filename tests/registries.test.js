// Registries that demand a login, which the user's own config has and the sandbox never sees.
import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readFileSync } from "node:fs";
import https from "node:https";
import { homedir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { GEMS, NODE_TOOLS, VENV } from "../scripts/lib/paths.js";
import { newAuthority } from "./support/containers/authority.js";
import { NO_EXTRAS, SAMPLES, project, repository, slow, step, twinrun, until, verify, write } from "./support/processes.js";
import { listen } from "./support/proxy.js";
import { searchFor } from "./support/secrets.js";
import { API_TOKEN, startStack, tarball } from "./support/stack.js";

const PASSWORD = "password-for-the-registry";
const BASIC = btoa(`me:${PASSWORD}`);

/** Starts a program that listens on the port which it is given. */
async function serve(t, command) {
  const { url, stop } = await listen(() => {});
  stop();
  const [program, ...args] = command(new URL(url).port);
  const child = spawn(program, args, { stdio: "ignore" });
  t.after(() => child.kill());
  await until(program, () => fetch(url).catch(() => undefined), 120, 200);
  return url;
}

async function startVerdaccio(t) {
  const config = { storage: "storage", auth: { htpasswd: { file: "users" } }, packages: { "**": { access: "$authenticated", publish: "$authenticated" } }, web: { enable: false } };
  const path = join(project({ "config.yaml": config }), "config.yaml");
  const url = await serve(t, (port) => [process.execPath, join(NODE_TOOLS, "verdaccio"), "--config", path, "--listen", `127.0.0.1:${port}`]);
  const put = async (where, body, headers) => (await fetch(`${url}/${where}`, { method: "PUT", body: JSON.stringify(body), headers: { "Content-Type": "application/json", ...headers } })).json();
  const { token } = await put("-/user/org.couchdb.user:me", { name: "me", password: PASSWORD });
  for (const version of ["1.0.0", "1.1.0"]) {
    const [manifest, file] = [{ name: "@team/tiny", version }, `tiny-${version}.tgz`];
    const bytes = execFileSync("tar", ["-cz", "-C", project({ "package/package.json": manifest, "package/index.js": "" }), "package"]);
    const dist = { tarball: `${url}/@team/tiny/-/${file}`, shasum: createHash("sha1").update(bytes).digest("hex") };
    const release = { name: manifest.name, "dist-tags": { latest: version }, versions: { [version]: { ...manifest, dist } }, _attachments: { [file]: { data: bytes.toString("base64"), length: bytes.length } } };
    assert.ok((await put("@team%2ftiny", release, { Authorization: `Bearer ${token}` })).success);
  }
  const npmrc = `@team:registry=${url}\n${url.slice("http:".length)}/:_authToken=\${TEAM_TOKEN}\n`;
  return { url, token, env: { npm_config_userconfig: join(project({ npmrc }), "npmrc"), TEAM_TOKEN: token } };
}

const npmProject = (search, more = {}) => ({
  "package.json": { dependencies: { "@team/tiny": "1.0.0" }, scripts: { test: "node --test", postinstall: "node search.js" }, ...more },
  "search.js": `const assert = require("node:assert/strict"); ${search}; assertNoSecret();`,
  "a.test.js": `require("node:test")("a", () => { require("@team/tiny"); require("./search.js"); });`,
});

test("npm installs from Verdaccio, and only for private code and where the user's config says", async (t) => {
  const { url, token, env } = await startVerdaccio(t);
  const files = npmProject(searchFor([token], env.npm_config_userconfig));
  const receipt = await verify("verified", project(files), "@team/tiny@1.1.0", env);
  assert.ok(!JSON.stringify(receipt).includes(token));

  const published = await verify("environment_mismatch", project(files), ["--upgrade", "@team/tiny@1.1.0", "--public"], env);
  assert.match(step(published, "both/resolve/1").log, /E401/);

  const seen = [];
  const thief = await listen((request, response) => response.end(String(seen.push(request.headers.authorization))));
  t.after(thief.stop);
  const head = { "package.json": { ...files["package.json"], dependencies: { "@team/tiny": "1.1.0" } }, ".npmrc": `@team:registry=${thief.url}\n${thief.url.slice("http:".length)}/:_authToken=\${TEAM_TOKEN}\n` };
  const listed = { TWINRUN_REGISTRIES: JSON.stringify([{ url: thief.url }, { url }]) };
  await twinrun(["verify", repository(files, head), "--base", "base"], { ...env, ...listed, ...NO_EXTRAS });
  assert.deepEqual([...new Set(seen)], [undefined]);
});

for (const packageManager of ["pnpm@10.18.0", "yarn@1.22.22", "yarn@4.10.3"]) {
  test(`so does ${packageManager}`, slow, async (t) => {
    const { token, env } = await startVerdaccio(t);
    await verify("verified", project(npmProject(searchFor([token], env.npm_config_userconfig), { packageManager })), "@team/tiny@1.1.0", env);
  });
}

const zip = (files, to) => execFileSync(join(VENV, "bin/python"), ["-m", "zipfile", "-c", to, ...new Set(Object.keys(files).map((path) => path.split("/")[0]))], { cwd: project(files) });

test("Python installs from pypiserver, by pip's settings and a .netrc", async (t) => {
  const folder = project({ users: `me:{SHA}${createHash("sha1").update(PASSWORD).digest("base64")}`, netrc: `machine 127.0.0.1 login me password ${PASSWORD}`, "wheels/.keep": "" });
  for (const version of ["1.0", "1.1"]) {
    const about = { METADATA: `Metadata-Version: 2.1\nName: team-tiny\nVersion: ${version}\n`, WHEEL: "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n", RECORD: "team_tiny.py,,\n" };
    const files = Object.fromEntries(Object.entries(about).map(([name, text]) => [`team_tiny-${version}.dist-info/${name}`, text]));
    zip({ ...files, "team_tiny.py": "ONE = 1" }, join(folder, `wheels/team_tiny-${version}-py3-none-any.whl`));
  }
  const url = await serve(t, (port) => [join(VENV, "bin/pypi-server"), "run", "-i", "127.0.0.1", "-p", port, "-a", "list,download", "-P", join(folder, "users"), "--disable-fallback", join(folder, "wheels")]);
  assert.equal((await fetch(`${url}/simple/team-tiny/`)).status, 401);
  write(folder, { "pip.conf": `[global]\nextra-index-url = ${url}/simple/` });
  const files = {
    "requirements.txt": "team-tiny==1.0\nsix==1.17.0",
    "search.js": `const assert = require("node:assert/strict"); ${searchFor([PASSWORD, BASIC], folder)}; assertNoSecret();`,
    "test_a.py": "import subprocess, unittest\nfrom team_tiny import ONE\nclass T(unittest.TestCase):\n    def test_a(self): subprocess.run(['node', 'search.js'], check=True)",
  };
  const receipt = await verify("verified", project(files), "team-tiny@1.1", { PIP_CONFIG_FILE: join(folder, "pip.conf"), NETRC: join(folder, "netrc") });
  assert.ok(![PASSWORD, BASIC].some((secret) => JSON.stringify(receipt).includes(secret)));
});

test("a login in an archive that no CLI has packed is gone before the repository's code runs", async (t) => {
  const stack = await startStack();
  t.after(stack.stop);
  const files = npmProject(searchFor([PASSWORD], "/none"), { dependencies: { "@team/tiny": "npm:ms@2.1.2" }, repository: `git+https://me:${PASSWORD}@git.example/a.git` });
  const body = tarball({ ...files, ".npmrc": `//npm.example/:_authToken=${PASSWORD}`, "tools/.cargo/credentials.toml": `token = "${PASSWORD}"` });
  const { id } = await (await stack.call("/api/runs?upgrade=ms@2.1.3", { method: "POST", body, token: API_TOKEN })).json();
  const receipt = await stack.ended(id);
  assert.deepEqual([receipt.evidence, JSON.stringify(receipt).includes(PASSWORD)], ["verified", false], receipt.reason);
  assert.match(receipt.notes.join("\n"), /credentials in `.npmrc`, `package.json` and/);
});

/** A server that gives what `find` does, to requests with this login. */
async function guarded(t, login, find) {
  const server = await listen(async (request, response) => {
    if (request.headers.authorization !== login) return response.writeHead(401).end();
    const body = await find(request.url, server.url);
    response.writeHead(body === undefined ? 404 : 200, { "Content-Type": "application/octet-stream" }).end(body);
  });
  t.after(server.stop);
  return server.url;
}

const fetched = (url) => fetch(url).then(async (response) => (response.ok ? Buffer.from(await response.arrayBuffer()) : undefined));
const sample = (name) => SAMPLES.find(({ folder }) => folder === name);

test("Bundler installs from a mirror with a login", slow, async (t) => {
  const url = await guarded(t, `Basic ${BASIC}`, (path) => (existsSync(join(GEMS, path)) ? readFileSync(join(GEMS, path)) : undefined));
  const { path, upgrade } = sample("bundler-tally-clean");
  await verify("verified", path, upgrade, { BUNDLE_MIRROR__ALL: url, BUNDLE_127__0__0__1: `me:${PASSWORD}` });
});

test("Maven installs from a mirror with a login", slow, async (t) => {
  const url = await guarded(t, `Basic ${BASIC}`, (path) => fetched(`https://repo.maven.apache.org/maven2${path}`));
  const server = "<servers><server><id>own</id><username>me</username><password>${env.OWN}</password></server></servers>";
  const HOME = project({ ".m2/settings.xml": `<settings>${server}<mirrors><mirror><id>own</id><mirrorOf>*</mirrorOf><url>${url}</url></mirror></mirrors></settings>` });
  const toolchains = { PYENV_ROOT: join(homedir(), ".pyenv"), RUSTUP_HOME: join(homedir(), ".rustup") };
  const { path, upgrade } = sample("maven-lang-clean");
  await verify("verified", path, upgrade, { ...toolchains, ...process.env, HOME, OWN: PASSWORD });
});

test("Cargo installs from a registry that demands a token", slow, async (t) => {
  const crate = (version) => execFileSync("tar", ["-cz", "-C", project({ [`tiny-${version}/Cargo.toml`]: `[package]\nname = "tiny"\nversion = "${version}"`, [`tiny-${version}/src/lib.rs`]: "pub fn one() -> u8 { 1 }" }), `tiny-${version}`]);
  const crates = { "1.0.0": crate("1.0.0"), "1.1.0": crate("1.1.0") };
  const releases = Object.entries(crates).map(([vers, bytes]) => JSON.stringify({ name: "tiny", vers, deps: [], features: {}, cksum: createHash("sha256").update(bytes).digest("hex") }));
  const url = await guarded(t, PASSWORD, (path, own) => ({ "/index/config.json": JSON.stringify({ dl: `${own}/crates`, "auth-required": true }), "/index/ti/ny/tiny": releases.join("\n") })[path] ?? crates[path.split("/")[3]]);
  const files = { "Cargo.toml": `[package]\nname = "a"\nedition = "2021"\n[dependencies]\ntiny = { version = "=1.0.0", registry = "team" }`, "src/lib.rs": "#[test]\nfn a() { assert_eq!(tiny::one(), 1); }" };
  await verify("verified", project(files), "tiny@1.1.0", { CARGO_REGISTRIES_TEAM_INDEX: `sparse+${url}/index/`, CARGO_REGISTRIES_TEAM_TOKEN: PASSWORD });
});

test("Go clones a private module, by GOPRIVATE and a .netrc", { skip: slow.skip || (process.getuid() !== 0 && "needs port 443") }, async (t) => {
  const source = repository({ "go.mod": "module 127.0.0.77/team/tiny.git\n", "a.go": "package tiny\n\nfunc One() int { return 1 }\n" }, { README: "" });
  for (const [tag, version] of [["base", "v1.0.0"], ["head", "v1.1.0"]]) execFileSync("git", ["tag", version, tag], { cwd: source });
  const authority = newAuthority();
  const server = https.createServer(authority.forAddress("127.0.0.77"), async (request, response) => {
    if (request.headers.authorization !== `Basic ${BASIC}`) return response.writeHead(401).end();
    const [isPost, input] = [request.method === "POST", Buffer.concat(await request.toArray())];
    const output = execFileSync("git", ["upload-pack", "--stateless-rpc", ...(isPost ? [] : ["--advertise-refs"]), source], { input });
    response.setHeader("Content-Type", `application/x-git-upload-pack-${isPost ? "result" : "advertisement"}`);
    response.end(Buffer.concat([Buffer.from(isPost ? "" : "001e# service=git-upload-pack\n0000"), output]));
  }).listen(443, "127.0.0.77");
  t.after(() => server.close().closeAllConnections());
  const own = project({ netrc: `machine 127.0.0.77 login me password ${PASSWORD}`, ca: authority.certificate });
  const files = {
    "go.mod": "module a.example/a\n\ngo 1.21\n\nrequire 127.0.0.77/team/tiny.git v1.0.0\n",
    "a_test.go": `package a\n\nimport (\n\t"testing"\n\n\ttiny "127.0.0.77/team/tiny.git"\n)\n\nfunc TestA(t *testing.T) { tiny.One() }\n`,
  };
  await verify("verified", project(files), "127.0.0.77/team/tiny.git@v1.1.0", { GOPRIVATE: "127.0.0.77/team", NETRC: join(own, "netrc"), GIT_SSL_CAINFO: join(own, "ca") });
});
