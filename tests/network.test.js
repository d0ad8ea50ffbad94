// What an install can reach. The tests run in a network of their own, where every address is one of their servers.
import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { project, run } from "./support/processes.js";

const HOSTS = "127.0.0.1 localhost\n198.51.100.1 public.example new.example\n127.0.0.1 disguised.example\n10.1.1.1 intranet.example\n";
// A route makes addresses answer without being an interface's. 203.0.113.9 is this machine's own public address.
const SET_UP = `ip link set lo up && ip address add 203.0.113.9 dev lo && ip route add local 198.51.100.0/24 dev lo &&
  ip route add local 10.0.0.0/8 dev lo && mount --bind "$0" /etc/hosts && exec "$@"`;

test("an install reaches the internet, and not the machine", { skip: process.getuid() !== 0 && "needs root" }, async () => {
  const [hosts, tests] = [join(project({ hosts: HOSTS }), "hosts"), join(import.meta.dirname, "network/installs.js")];
  const { code, stdout, stderr } = await run("unshare", ["--net", "--mount", "sh", "-c", SET_UP, hosts, process.execPath, "--test-reporter=spec", tests], { NODE_TEST_CONTEXT: "" });
  assert.deepEqual([code, /ℹ pass [1-9]/.test(stdout)], [0, true], stdout + stderr);
});
