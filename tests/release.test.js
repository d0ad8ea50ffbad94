// A release's files, around a small program: the installer, the npm packages, and the Action's download.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, chmodSync, cpSync, existsSync, readFileSync, readdirSync } from "node:fs";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../scripts/lib/paths.js";
import { project, run, scratch, until, write } from "./support/processes.js";

const TARGET = `${{ x64: "x86_64", arm64: "aarch64" }[process.arch]}-unknown-linux-musl`;
const ARCHIVE = `twinrun-${TARGET}.tar.gz`;
const VERSION = readFileSync(join(ROOT, "Cargo.toml"), "utf8").match(/^version = "(.*)"/m)[1];
const PROGRAM = `#!/bin/sh
case $1 in
--version) echo twinrun small ;;
wait) trap 'echo stopped; exit 4' TERM; echo waiting; while :; do sleep 0.1; done ;;
*) printf '%s|' "$@"; exit 3 ;;
esac`;

const [built, release] = [project({ twinrun: PROGRAM }), scratch()];
chmodSync(join(built, "twinrun"), 0o755);
execFileSync("tar", ["-czf", join(release, ARCHIVE), "-C", built, "twinrun"]);
execFileSync("node", [join(ROOT, "scripts/release/pack-npm.js"), release, TARGET, join(built, "twinrun")]);
execFileSync("bash", [join(ROOT, "scripts/release/assemble.sh"), release]);

function altered(change) {
  const copy = scratch();
  cpSync(release, copy, { recursive: true });
  change(copy);
  return copy;
}
const damaged = () => altered((copy) => appendFileSync(join(copy, ARCHIVE), "\0"));

test("the installer takes only an archive that has its checksum", async () => {
  const install = async (...from) => {
    const folder = join(scratch(), "a bin");
    const ended = await run("sh", [join(release, "install.sh"), ...from], { TWINRUN_INSTALL_DIR: folder });
    return [ended.code, existsSync(folder) && readdirSync(folder).join(), (ended.stderr || ended.stdout).split(" ").slice(0, 3).join(" ")];
  };
  assert.deepEqual(await install(release), [0, "twinrun", "Installed twinrun small"]);
  assert.deepEqual(await install(damaged()), [1, false, `error: ${ARCHIVE} does`]);
  assert.deepEqual(await install(altered((copy) => write(copy, { SHA256SUMS: "" }))), [1, false, `error: ${ARCHIVE} does`]);
  assert.deepEqual(await install(), [1, false, "error: name the"]);
});

test("the npm package passes on arguments, exit codes and signals, and says when its program is missing", async () => {
  const installed = (...packages) => {
    const folder = project({ "package.json": {} });
    execFileSync("npm", ["install", "--offline", "--no-audit", ...packages.map((name) => join(release, `${name}-${VERSION}.tgz`))], { cwd: folder });
    return join(folder, "node_modules/.bin/twinrun");
  };
  const command = installed("twinrun", `twinrun-linux-${process.arch}`);
  assert.deepEqual(await run(command, ["a b", "$c"]), { code: 3, stdout: "a b|$c|", stderr: "" });
  const waiting = run(command, ["wait"]);
  await until("the program", () => waiting.output.stdout, 30);
  waiting.child.kill("SIGTERM");
  assert.deepEqual(await waiting, { code: 4, stdout: "waiting\nstopped\n", stderr: "" });
  const alone = await run(installed("twinrun"), []);
  assert.deepEqual([alone.code, /@twinrun\/linux-\w+ is not installed/.test(alone.stderr)], [4, true]);
});

test("the Action downloads the release of its own code, compiles where there is none, and fails on a bad one", async (t) => {
  let [served, refusal] = [release, undefined];
  const server = createServer(({ url }, response) => {
    const file = join(served, basename(url));
    const isThere = url.startsWith(`/o/r/releases/download/v${VERSION}/`) && existsSync(file);
    response.writeHead(refusal ?? (isThere ? 200 : 404)).end(isThere ? readFileSync(file) : "");
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  t.after(() => server.close());
  const line = readFileSync(join(ROOT, "action.yml"), "utf8").match(/run: (bash .*download\.sh.*)/)[1];
  const download = async (REPOSITORY = "o/r") => {
    const RUNNER_TEMP = project({ output: "" });
    const runner = { RUNNER_TEMP, GITHUB_OUTPUT: join(RUNNER_TEMP, "output"), GITHUB_ACTION_PATH: ROOT, GITHUB_SERVER_URL: `http://127.0.0.1:${server.address().port}` };
    const { code } = await run("bash", ["-ec", line], { ...runner, REPOSITORY });
    return [code, readFileSync(runner.GITHUB_OUTPUT, "utf8").trim(), existsSync(join(RUNNER_TEMP, "twinrun-program/bin/twinrun"))];
  };
  const [compiles, fails] = [[0, "found=false", false], [4, "", false]];
  assert.deepEqual(await download(), [0, "found=true", true]);
  assert.deepEqual([await download("o/fork"), await download("")], [compiles, compiles]);
  served = altered((copy) => write(copy, { SOURCE: "0".repeat(64) }));
  assert.deepEqual(await download(), compiles);
  served = damaged();
  assert.deepEqual(await download(), fails);
  [served, refusal] = [release, 403];
  assert.deepEqual(await download(), fails);
});
