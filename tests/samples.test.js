// The CLI alone, on this machine's toolchains. dockerfiles.test.js runs the breaking samples too.
import { test } from "node:test";
import { SAMPLES, verifySample } from "./support/processes.js";

for (const sample of SAMPLES.filter(({ evidence }) => evidence === "verified")) {
  test(`samples/${sample.folder} is verified`, () => verifySample(sample));
}
