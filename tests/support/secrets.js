// Code for a sandbox that looks for secrets in all that it can read.

/** Defines `assertNoSecret`, and needs `assert`. The sandbox gets the secrets backwards, or the search would find its own source. */
export function searchFor(secrets, hostFolder) {
  const backwards = JSON.stringify(secrets.map((secret) => [...secret].toReversed().join("")));
  return `
    const secrets = ${backwards}.map((secret) => [...secret].reverse().join(""));
    const fs = require("node:fs");
    const { spawnSync } = require("node:child_process");
    function assertNoSecret() {
      const processes = fs.readdirSync("/proc").filter((name) => /^\\d+$/.test(name));
      const read = (path) => { try { return fs.readFileSync(path, "latin1"); } catch { return ""; } };
      const seen = JSON.stringify(process.env) + processes.map((pid) => read("/proc/" + pid + "/environ") + read("/proc/" + pid + "/cmdline"));
      assert.deepEqual(secrets.filter((secret) => seen.includes(secret)), []);
      fs.writeFileSync("/tmp/decoy", secrets[0]);
      const folders = ["/etc", "/home", "/run", "/tmp", "/var", "/work", "/opt/twinrun"];
      const found = spawnSync("grep", ["-rlsF", "-D", "skip", "-f", "-", ...folders], { input: secrets.join("\\n"), encoding: "utf8" });
      fs.rmSync("/tmp/decoy");
      assert.equal(found.stdout, "/tmp/decoy\\n");
      assert.ok(!fs.existsSync(${JSON.stringify(hostFolder)}));
    }`;
}
