// Projects that an upgrade breaks, with the edits that fix them.
import { call, edit, submit } from "./model.js";
import { SAMPLES } from "./processes.js";
import { IS_NEW, manifest, nodeTest } from "./projects.js";

export const sample = (name) => SAMPLES.find(({ folder }) => folder === name);

/** It reads both versions, fixes a half, submits that, and adds a comment that nothing needs. */
export const ZOD = [
  [
    call("search", { path: "src", pattern: "required_" }),
    call("read", { package: "zod", version: "old", path: "package.json" }),
    call("search", { package: "zod", path: "v4/classic/errors.d.ts", pattern: "issues" }),
  ],
  [edit("src/signup.js", "error.errors", "error.issues"), edit("src/signup.js", 'import { z } from "zod";', '// Now on zod 4.\nimport { z } from "zod";'), submit()],
  [edit("src/signup.js", "required_error", "error"), call("run_check", { name: "typecheck" })],
  [submit("`errors` is `issues` now.")],
];

export const HTTPX = [
  [call("search", { package: "httpx", pattern: "^Version: " }), call("search", { package: "httpx", version: "old", path: "httpx/_client.py", pattern: "app: " })],
  [edit("src/status_client/__init__.py", "app=app", "transport=httpx.WSGITransport(app=app)")],
  [submit()],
];

export const TINY = {
  "package.json": manifest(),
  "lib.js": `${IS_NEW}\nexports.works = () => !isNew;\n`,
  "a.test.js": nodeTest(`test("works", () => assert.ok(require("./lib").works()));\ntest("passes", () => assert.ok(true));`),
};
export const TINY_FIX = [edit("lib.js", "!isNew", "true"), submit()];
