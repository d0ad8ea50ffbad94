// What a check can and cannot see, asserted from inside one.
import assert from "node:assert/strict";
import { chmodSync, chownSync, copyFileSync, cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { TWINRUN } from "../scripts/lib/paths.js";
import { pathWithoutCapabilities } from "./support/bubblewrap.js";
import { assertEvidence, project, repository, run, slow, step, twinrun, verify, write } from "./support/processes.js";
import { MS, manifest, nodeTest, npmFiles } from "./support/projects.js";
import { searchFor } from "./support/secrets.js";
import { API_TOKEN, SANDBOX_TOKEN, startSandboxes, startStack } from "./support/stack.js";

const SECRET = "hunter2-in-the-wrong-place";

function insideChecks(secrets, hostFolder) {
  const search = searchFor(secrets, hostFolder);
  return {
    "package.json": manifest("node --test", { scripts: { postinstall: "node install.js", build: "mkdir dist && echo built > dist/out" } }),
    "install.js": `const assert = require("node:assert/strict"); ${search}
      assertNoSecret();
      assert.equal(process.getuid(), 10001);`,
    "src/kept.txt": "",
    "inside.test.js": nodeTest(`${search}
      test("uid", () => assert.deepEqual([process.getuid(), process.getgid(), require("node:os").userInfo().username], [10001, 10001, "twinrun"]));
      test("interfaces", () => assert.deepEqual(fs.readFileSync("/proc/net/dev", "utf8").match(/\\w+(?=:)/g), ["lo"]));
      test("secrets", assertNoSecret);
      test("build output", () => assert.equal(fs.readFileSync("dist/out", "utf8"), "built\\n"));
      test("system files", () => {
        for (const path of ["/etc/x", "/usr/x", "/opt/twinrun/step"]) assert.throws(() => fs.writeFileSync(path, ""));
      });
      test("a folder of an earlier step renames", () => fs.renameSync("src", "moved"));`),
  };
}

test("through the Worker: uid 10001, loopback only, no secret, and the build's output", async (t) => {
  const home = project({ ".npmrc": `//registry.npmjs.org/:_authToken=${SECRET}`, ".ssh/id_rsa": SECRET });
  const stack = await startStack({ env: { NPM_TOKEN: SECRET, npm_config_userconfig: join(home, ".npmrc") } });
  t.after(stack.stop);
  // A new folder in a repository whose root says what to ignore.
  const folder = write(join(repository({ ".gitignore": "local.json\n" }, {}), "new"), {
    ...insideChecks([SECRET, API_TOKEN, SANDBOX_TOKEN], home),
    ".env": `KEY=${SECRET}`,
    ".npmrc": `fund=false\n//registry.example/:_authToken=${SECRET}\n`,
    "prod.env": SECRET,
    ".env-live": SECRET,
    ".envs/.production/.django": SECRET,
    "local.json": SECRET,
  });
  const receipt = await verify("verified", folder, ["--upgrade", MS, "--server", stack.url], { TWINRUN_TOKEN: API_TOKEN });
  assert.equal(receipt.tests.after.passed, 6);
  for (const side of ["before", "after"]) {
    const [install, build, tests] = ["install", "build", "test"].map((name) => step(receipt, `${side}/${name}/1`));
    assert.deepEqual([install.network, build.network, tests.network], [true, false, false]);
    assert.deepEqual([build.image, tests.image], [install.result_image, build.result_image]);
  }
  const sent = JSON.stringify(stack.proxy.spawns()) + JSON.stringify(receipt.steps);
  assert.deepEqual([SECRET, API_TOKEN, SANDBOX_TOKEN, receipt.id].filter((secret) => sent.includes(secret)), []);
});

test("a step that has capabilities does not run, and gives no evidence", async (t) => {
  const { proxy, stop } = await startSandboxes();
  t.after(stop);
  proxy.fault = ({ url }) => url === "/v1/instances" && { rewrite: (spawn) => (spawn.command.includes("/step ") ? { ...spawn, uid: 0 } : spawn) };
  const { code, stderr } = await twinrun(["verify", project(npmFiles("")), "--upgrade", MS], { TWINRUN_LOCAL_URL: proxy.url, TWINRUN_LOCAL_TOKEN: SANDBOX_TOKEN });
  assert.deepEqual([code, /capabilities Cap.*does not run/.test(stderr)], [4, true], stderr);
});

// For any other user, the whole suite runs without root.
for (const [name, subordinateIds] of [["one user id", ""], ["subordinate ids", "nobody:300000:65536\n"]]) {
  test(`the same holds without root, with ${name}`, { skip: process.getuid() !== 0 }, async (t) => {
    const NOBODY = 65534;
    const home = mkdtempSync(join(tmpdir(), "twinrun-rootless-"));
    t.after(() => rmSync(home, { recursive: true }));
    cpSync(project(insideChecks([SECRET], join(home, "secret"))), join(home, "project"), { recursive: true });
    write(home, { secret: SECRET, subids: subordinateIds });
    copyFileSync(TWINRUN, join(home, "twinrun"));
    chmodSync(join(home, "project"), 0o755);
    chownSync(home, NOBODY, NOBODY);
    // The id ranges are this process's own: the machine's files stay as they are.
    const script = `mount --bind "$HOME/subids" /etc/subuid && mount --bind "$HOME/subids" /etc/subgid && cd &&
      exec setpriv --reuid ${NOBODY} --regid ${NOBODY} --clear-groups ./twinrun "$@"`;
    const env = { HOME: home, TWINRUN_HOME: join(home, "store"), PATH: "/usr/local/bin:/usr/bin:/bin", NPM_TOKEN: SECRET };
    const asNobody = (...args) => run("unshare", ["--mount", "sh", "-c", script, "sh", ...args], env);
    assert.equal(assertEvidence(await asNobody("verify", "project", "--upgrade", MS, "--json"), "verified").tests.after.passed, 6);
    assert.match((await asNobody("doctor", "--only", "npm")).stdout, new RegExp(`^ok +backend +local, without root.* with ${name}`));
  });
}

test("where AppArmor leaves a sandbox no capability, it runs with one user id", async () => {
  const { code, stdout } = await twinrun(["doctor", "--only", "npm"], { PATH: pathWithoutCapabilities() });
  assert.equal(code, 0, stdout);
  assert.match(stdout, /^ok +backend .* with one user id/);
});

for (const [name, hang, options = {}] of [
  ["a hang", "setInterval(() => {}, 1000)", slow],
  ["a hang that ignores SIGTERM", "process.on('SIGTERM', () => {}); setInterval(() => {}, 1000)"],
]) {
  test(`${name} is exit 124, and a regression`, options, async () => {
    const config = "timeouts:\n  check: 6\nchecks:\n  - name: test\n    run: node a.test.js\n";
    const folder = project(npmFiles(`test("a", () => {}); if (isNew) { ${hang} }`, { ".github/twinrun.yml": config }));
    const receipt = await verify("regression", folder, MS);
    assert.deepEqual([step(receipt, "before/test/1").exit, step(receipt, "after/test/1").exit], [0, 124]);
    assert.equal(receipt.reason, "After the upgrade, the `test` check hangs.");
  });
}

test("a flood of output keeps its start and end, and a process left behind holds nothing up", slow, async () => {
  const script = "echo first; setsid sleep 600 >/dev/null 2>&1 & sleep 600 & yes flood | head -c 30000000; echo '# pass 1'";
  const receipt = await verify("not_exercised", project({ "package.json": manifest(script) }), MS);
  const { log } = step(receipt, "after/test/1");
  assert.ok(log.length < 40_000 && log.includes("\nfirst\n") && log.endsWith("# pass 1\n"), log.slice(-100));
});
