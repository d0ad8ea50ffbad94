// The Worker signs a receipt, and `twinrun replay` checks it.
import assert from "node:assert/strict";
import { createPublicKey, randomBytes, verify as verifySignature } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";
import { project, slow, twinrun, write } from "./support/processes.js";
import { BREAKING, MS, PASSING, hangingFiles, manifest } from "./support/projects.js";
import { API_TOKEN, startStack, withStack } from "./support/stack.js";

const FILES = { "package.json": manifest(), "a.test.js": BREAKING, "b.test.js": PASSING };
const stack = withStack();
const keysOf = async (server) => (await server.call("/.well-known/twinrun-keys.json", { token: null })).json();

async function signedRun() {
  const id = await stack.start(FILES, `upgrade=${MS}`);
  await stack.ended(id);
  const [plain, envelope] = await Promise.all(["json", "dsse.json"].map(async (ending) => (await stack.call(`/runs/${id}/receipt.${ending}`)).text()));
  return { id, plain, receipt: JSON.parse(plain), envelope: JSON.parse(envelope) };
}
let made;
const signed = () => (made ??= signedRun());

/** Replays the first of the files. */
async function replay(files, flags = [], env = {}) {
  const { code, stdout } = await twinrun(["replay", join(project(files), Object.keys(files)[0]), ...flags, "--json"], env);
  return { code, ...JSON.parse(stdout) };
}
const outcome = async (...all) => replay(...all).then(({ code, signature }) => [code, signature.status]);

test("the envelope holds the plain receipt's bytes, is as private, and passes another library's check", async () => {
  const { id, plain, envelope } = await signed();
  const { payloadType, payload, signatures } = envelope;
  assert.equal(Buffer.from(payload, "base64").toString(), plain);
  const x = Buffer.from((await keysOf(stack)).keys[0].public_key, "base64").toString("base64url");
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x } });
  const message = Buffer.from(`DSSEv1 ${payloadType.length} ${payloadType} ${Buffer.byteLength(plain)} ${plain}`);
  assert.ok(verifySignature(null, message, key, Buffer.from(signatures[0].sig, "base64")));
  assert.equal((await stack.call(`/runs/${id}/receipt.dsse.json`, { token: null })).status, 404);
});

test("a run that goes on is not signed, and the key outlives a restart", async () => {
  const id = await stack.start(hangingFiles("unsigned"), `upgrade=${MS}`);
  assert.equal((await stack.call(`/runs/${id}/receipt.dsse.json`)).status, 409);
  await stack.call(`/api/runs/${id}`, { method: "DELETE" });
  await stack.ended(id);
  const keys = await keysOf(stack);
  await stack.crashAndRestart();
  assert.deepEqual(await keysOf(stack), keys);
});

test("a receipt outlasts a change of key, until its own is revoked", async (t) => {
  const { envelope } = await signed();
  const change = (settings) => stack.crashAndRestart((all) => Object.assign(all, settings));
  const listed = async () => (await keysOf(stack)).keys.map(({ public_key }) => public_key);
  t.after(() => change({ TWINRUN_SIGNING_KEY: "", TWINRUN_REVOKED_KEYS: "" }));
  const used = await listed();
  for (const _ of [1, 2]) {
    await change({ TWINRUN_SIGNING_KEY: randomBytes(32).toString("base64") });
    used.unshift((await listed())[0]);
  }
  assert.deepEqual([await listed(), new Set(used).size], [used, 3]);
  assert.deepEqual(await outcome({ "e.json": envelope }, ["--server", stack.url]), [0, "valid"]);
  await change({ TWINRUN_REVOKED_KEYS: used[2] });
  assert.deepEqual([await listed(), await outcome({ "e.json": envelope }, ["--server", stack.url])], [used.slice(0, 2), [1, "wrong_signer"]]);
});

test("a secret may be the key, and a bad one is named but not shown", async (t) => {
  // The first test vector of RFC 8032.
  const base64 = (hex) => Buffer.from(hex, "hex").toString("base64");
  const own = await startStack({ settings: { TWINRUN_SIGNING_KEY: base64("9d61b19deffd5a60ba844af492ec2cc44449c5697b326919703bac031cae7f60") } });
  t.after(() => own.stop());
  assert.equal((await keysOf(own)).keys[0].public_key, base64("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a"));
  const bad = await startStack({ settings: { TWINRUN_SIGNING_KEY: "hunter2" } });
  t.after(() => bad.stop());
  assert.match((await keysOf(bad)).error, /^(?!.*hunter2).*TWINRUN_SIGNING_KEY must be 32 bytes/);
});

test("replay finds the key and the envelope wherever they are given", async () => {
  const { receipt, envelope } = await signed();
  const [keys, server] = [await keysOf(stack), ["--server", stack.url]];
  assert.deepEqual(await outcome({ "e.json": envelope }, server), [0, "valid"]);
  assert.deepEqual(await outcome({ "e.json": envelope }, ["--key", join(project({ keys }), "keys")]), [0, "valid"]);
  assert.deepEqual(await outcome({ "r.json": receipt, "r.dsse.json": envelope }, ["--key", keys.keys[0].public_key]), [0, "valid"]);
  assert.deepEqual(await outcome({ "r.json": receipt }, server, { TWINRUN_TOKEN: API_TOKEN }), [0, "valid"]);
  assert.deepEqual(await outcome({ "e.json": envelope }), [0, "unknown_signer"]);
  assert.deepEqual(await outcome({ "r.json": receipt }), [0, "unsigned"]);
});

test("an altered receipt, another's key and a missing signature all fail", async () => {
  const { receipt, envelope } = await signed();
  const [altered, server] = [{ ...receipt, subject: "another" }, ["--server", stack.url]];
  const other = Buffer.from("d75a980182b10ab7d54bfed3c964073a0ee172f3daa62325af021a68f707511a", "hex").toString("base64");
  assert.deepEqual(await outcome({ "e.json": { ...envelope, payload: Buffer.from(JSON.stringify(altered)).toString("base64") } }), [1, "altered"]);
  assert.deepEqual(await outcome({ "r.json": altered, "r.dsse.json": envelope }), [1, "altered"]);
  assert.deepEqual(await outcome({ "e.json": envelope }, ["--key", other]), [1, "wrong_signer"]);
  assert.deepEqual(await outcome({ "r.json": { ...receipt, id: randomBytes(16).toString("hex") } }, server), [1, "unsigned"]);
  assert.equal((await replay({ "e.json": envelope }, ["--key", "no key"])).code, 2);
  assert.equal((await replay({ "e.json": { ...envelope, payloadType: "text/plain" } })).code, 2);
});

test("evidence that the recorded results do not bear out is found without any signature", async () => {
  const { receipt } = await signed();
  const { code, derived } = await replay({ "r.json": { ...receipt, evidence: "verified", tests: { ...receipt.tests, broken: [] } } });
  assert.deepEqual([code, derived], [1, { evidence: "regression", differing: ["evidence", "tests"] }]);
});

test("with the repository it runs again, and says what no longer agrees", slow, async () => {
  const [{ envelope }, folder] = [await signed(), project(FILES)];
  const { code, rerun } = await replay({ "e.json": envelope }, [folder]);
  assert.deepEqual([code, rerun.evidence, rerun.same_content, rerun.commands_not_run], [0, "regression", true, []]);

  const { receipt } = await signed();
  const steps = receipt.steps.map((one) => (one.name === "install" ? { ...one, command: "npm clean-install" } : one));
  const notRun = async (twinrun_version) => (await replay({ "r.json": { ...receipt, steps, twinrun_version } }, [folder])).rerun.commands_not_run;
  assert.deepEqual([await notRun(receipt.twinrun_version), await notRun("0.0.1")], [["npm clean-install"], []]);

  write(folder, { "a.test.js": null, ".github/twinrun.yml": "checks: [{name: test, run: node --test}]" });
  const changed = await twinrun(["replay", join(project({ envelope }), "envelope"), folder]);
  assert.equal(changed.code, 1);
  assert.match(changed.stdout, /^Not reproduced[^]*Run again: verified. The receipt DIFFERS in `evidence`[^]*NOT RUN.*npm[^]*not all those/);
});
