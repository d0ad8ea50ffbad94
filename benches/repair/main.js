// How many of the breaking samples a real model repairs. It spends money. docs/repair.md has the method.
import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { startGemServer } from "../../scripts/lib/gems.js";
import { CACHE, ROOT, TWINRUN } from "../../scripts/lib/paths.js";

/** @typedef {{ outcome: string, reason: string, steps: number, attempts: object[], model: { name: string, tokens: { output: number }, cost_usd: number | null } | null }} Fix */

/** @type {(message: string) => never} */
function refuse(message) {
  console.error(`error: ${message}`);
  process.exit(2);
}

/** @type {{ folder: string, upgrade: string, evidence: string }[]} */
const all = JSON.parse(readFileSync(join(ROOT, "samples/samples.json"), "utf8"));
const breaking = all.filter(({ evidence }) => evidence === "regression");
const named = process.argv.slice(2).map((name) => breaking.find(({ folder }) => folder === name) ?? refuse(`\`${name}\` is no breaking sample`));
const samples = named.length > 0 ? named : breaking;
if (!process.env.TOKEN_FACTORY_API_KEY?.trim()) refuse("set TOKEN_FACTORY_API_KEY: only a real model has a repair rate");

const out = join(CACHE, "repairs");
mkdirSync(out, { recursive: true });
const gems = await startGemServer();
let [proved, unmeasured] = [0, 0];
for (const { folder, upgrade } of samples) {
  const flags = ["verify", join(ROOT, "samples", folder), "--upgrade", upgrade, "--public", "--fix", "--json"];
  const child = spawn(TWINRUN, flags, { env: { ...process.env, BUNDLE_MIRROR__ALL: gems.url }, stdio: ["ignore", "pipe", "ignore"] });
  const json = await text(child.stdout);
  writeFileSync(join(out, `${folder}.json`), json);
  /** @type {{ fix?: Fix, reason?: string, error?: { message: string } }} */
  const { fix, reason, error } = JSON.parse(json);
  proved += Number(fix?.outcome === "proved");
  unmeasured += Number(!fix?.model?.tokens.output);
  const effort = fix?.model ? `, by ${fix.model.name} in ${fix.steps} steps and ${fix.attempts.length} attempts, for $${fix.model.cost_usd ?? "?"}` : "";
  console.log(`${folder}: ${fix?.outcome ?? "no regression"}${effort}. ${fix?.reason ?? error?.message ?? reason}`);
}
gems.server.close();
const rate = unmeasured > 0 ? `No rate: ${unmeasured} of ${samples.length} never got a reply from the model` : `${proved} of ${samples.length} proved`;
console.log(`${rate}. The receipts are in ${out}.`);
if (unmeasured > 0) process.exitCode = 4;
