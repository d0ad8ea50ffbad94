// The certificate authority with which the stand-in opens a container's HTTPS, as Cloudflare does with its own.
import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createSecureContext } from "node:tls";
import { scratch } from "../processes.js";

export function newAuthority() {
  const cwd = scratch();
  const issue = (...args) => execFileSync("openssl", ["req", "-x509", "-days", "2", ...args], { cwd, stdio: "pipe" });
  for (const key of ["authority.key", "host.key"]) execFileSync("openssl", ["ecparam", "-genkey", "-name", "prime256v1", "-out", key], { cwd });
  issue("-key", "authority.key", "-subj", "/CN=Stand-in containers", "-addext", "keyUsage=critical,keyCertSign", "-out", "authority.pem");
  function keysFor(name) {
    const extensions = ["-addext", `subjectAltName=${name}`, "-addext", "basicConstraints=CA:false"];
    const cert = issue("-key", "host.key", "-CA", "authority.pem", "-CAkey", "authority.key", "-subj", "/CN=host", ...extensions);
    return { cert, key: readFileSync(join(cwd, "host.key")) };
  }
  const contexts = new Map();
  return {
    certificate: readFileSync(join(cwd, "authority.pem")),
    forAddress: (address) => keysFor(`IP:${address}`),
    SNICallback(host, done) {
      if (!contexts.has(host)) contexts.set(host, createSecureContext(keysFor(`DNS:${host}`)));
      done(null, contexts.get(host));
    },
  };
}
