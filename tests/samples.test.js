// The CLI alone, on this machine's toolchains.
import { test } from "node:test";
import { useGemServer } from "./support/gems.js";
import { SAMPLES, slow, verifySample } from "./support/processes.js";

await useGemServer();
for (const sample of SAMPLES) {
  test(`samples/${sample.folder}: ${sample.evidence}`, slow, () => verifySample(sample));
}
