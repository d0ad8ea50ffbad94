// How commands end under the harness, at the cost of one run of each.
import { NO_EXTRAS, project, step, twinrun } from "./processes.js";

/**
 * Runs the commands in one check, and gives the names of those that pass, with the log. The check itself passes and
 * reports nothing, so it never runs again, and it does nothing on the side where `manifest` has the new version.
 */
export async function passingAmong(commands, { files, manifest, upgrade, ignored }) {
  const each = Object.entries(commands).map(([name, command]) => `if (${command}) >/tmp/log 2>&1; then echo "passed: ${name}"; fi; tail -n 25 /tmp/log | sed 's/^/${name}| /'`);
  const run = [`if grep -qF ${upgrade.split("@").pop()} ${manifest}; then exit; fi`, ...each, `rm -f "$TWINRUN_REPORTS"/*`, "rm -rf target/surefire-reports"].join("\n");
  const folder = project({ ...files, ".github/twinrun.yml": { checks: [{ name: "test", run }], ignore_tests: ignored } });
  const { stdout } = await twinrun(["verify", folder, "--upgrade", upgrade, "--json"], NO_EXTRAS);
  const { log } = step(JSON.parse(stdout), "before/test/1");
  return { passed: log.match(/(?<=^passed: ).*/gm), log };
}
