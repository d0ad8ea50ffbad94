// A stand-in for GitHub over real git repositories. Its routes and webhooks are held to GitHub's own schemas,
// and it checks JWTs, tokens and their scopes as GitHub does.
import { execFileSync } from "node:child_process";
import { createHmac, generateKeyPairSync, randomUUID, verify } from "node:crypto";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { exchange, payload } from "./github-spec.js";
import { scratch, until, write } from "./processes.js";
import { NO_REUSE, listen } from "./proxy.js";

const { privateKey, publicKey } = generateKeyPairSync("rsa", { modulusLength: 2048 });
export const APP = {
  id: 7,
  slug: "twinrun-tests",
  pem: privateKey.export({ type: "pkcs1", format: "pem" }),
  webhook_secret: "webhook-secret",
  client_id: "client-id",
  client_secret: "client-secret",
  permissions: { metadata: "read", contents: "read", checks: "write", pull_requests: "write", merge_queues: "read", issues: "read" },
};
const R = "/repos/{owner}/{repo}";
/** Small, so that a short list takes several. */
const PAGE = 2;

class Repository {
  pulls = [];
  checks = [];
  comments = [];
  readers = [];
  formerNames = [];
  writers = [];
  folder = scratch();

  constructor(id, files, { visibility = "public", installation = id } = {}) {
    Object.assign(this, { id, name: `owner/r${id}`, visibility, installation });
    this.git("init", "--quiet", "--initial-branch=main");
    this.commit("main", files);
  }

  rename(name) {
    this.formerNames.push(this.name);
    this.name = name;
  }

  bytes = (...args) => execFileSync("git", ["-c", "user.name=t", "-c", "user.email=t@example.com", ...args], { cwd: this.folder, stdio: "pipe" });
  git = (...args) => this.bytes(...args).toString().trim();

  /** A new branch starts from `main`. `prepare` may change the index. */
  commit(branch, files, prepare = () => {}) {
    if (this.git("branch") !== "") this.git("checkout", "--quiet", ...(this.git("branch", "--list", branch) ? [branch] : ["-b", branch, "main"]));
    write(this.folder, files);
    this.git("add", "--all");
    prepare();
    this.git("commit", "--quiet", "--allow-empty", "--message", randomUUID());
    return this.git("rev-parse", "HEAD");
  }

  described() {
    const { id, name, visibility } = this;
    return { id, full_name: name, default_branch: "main", private: visibility !== "public" && visibility !== "unstated", ...(visibility !== "unstated" && { visibility }) };
  }

  /** Stores a tree that differs from `base` by these files, and touches neither the index nor the working tree. */
  makeTree(base, entries) {
    const options = { cwd: this.folder, env: { ...process.env, GIT_INDEX_FILE: join(scratch(), "index") }, encoding: "utf8" };
    const git = (args, input) => execFileSync("git", args, { ...options, input }).trim();
    if (base) git(["read-tree", base]);
    for (const { path, mode, content } of entries) git(["update-index", "--add", "--cacheinfo", `${mode},${git(["hash-object", "-w", "--stdin"], content)},${path}`]);
    return git(["write-tree"]);
  }

  /** Like GitHub's, its base does not follow the branch. */
  describe({ number, state, title, head, base, forkedAt, isFork, labels = [] }) {
    const branch = (ref) => ({ ref, sha: this.git("rev-parse", ref), repo: { id: isFork ? 0 : this.id } });
    return { number, state, title, labels: labels.map((name) => ({ name })), head: branch(head), base: { ref: base, sha: forkedAt } };
  }
}

function paged({ query, url }, items, size = PAGE) {
  const start = Number(query.get("cursor") ?? (Number(query.get("page") ?? 1) - 1) * size);
  const next = new URL(url);
  next.searchParams.set(...(url.pathname.includes("deliveries") ? ["cursor", start + size] : ["page", start / size + 2]));
  return [200, items.slice(start, start + size), start + size < items.length ? { link: `<${next}>; rel="next"` } : {}];
}

function listOf(call, repositories) {
  const [status, page, headers] = paged(call, repositories, 20);
  return [status, { total_count: repositories.length, repositories: page.map((repository) => repository.described()) }, headers];
}

function saveCheck(check, { output, ...fields }) {
  if (Buffer.byteLength(output.summary) > 65_535 || check.status === "completed") return [422, { message: "Validation Failed" }];
  Object.assign(check, fields, { output: { ...output, annotations: [...(check.output?.annotations ?? []), ...output.annotations] } });
  return [fields.head_sha ? 201 : 200, { id: check.id }];
}

/** Each with the permission that it needs: `jwt`, or one of an installation's. */
function routes(github) {
  let lastId = 0;
  const byApp = (comment) => ({ ...comment, performed_via_github_app: comment.app ? { id: comment.app } : null, app: undefined });
  return {
    "POST /app-manifests/{code}/conversions": [null, ({ code }) => {
      const app = github.manifests.get(code);
      return github.manifests.delete(code) ? [201, app] : [404];
    }],
    "GET /app": ["jwt", ({ token }) => {
      const { id, slug, permissions } = github.apps.get(issuerOf(token));
      return [200, { id, slug, permissions }];
    }],
    "GET /rate_limit": ["token", () => [200, { resources: { core: { limit: 5000 } } }]],
    "GET /installation/repositories": ["token", (call) => listOf(call, github.repositories.filter(({ installation }) => installation === github.tokens.get(call.token).installation))],
    "GET /user/installations/{installation_id}/repositories": ["token", (call) => {
      const own = github.repositories.filter(({ installation, readers }) => installation === Number(call.installation_id) && readers.includes(github.tokens.get(call.token).user));
      return own.length > 0 ? listOf(call, own) : [404];
    }],
    "POST /app/installations/{installation_id}/access_tokens": ["jwt", ({ installation_id, body }) => {
      const [token, expires_at] = [`ghs_${randomUUID().repeat(15)}`, new Date(Date.now() + 3_600_000).toISOString()];
      if (JSON.stringify(body) === JSON.stringify({ permissions: { metadata: "read" } })) {
        if (!github.repositories.some(({ installation }) => installation === Number(installation_id))) return [404];
        github.tokens.set(token, { installation: Number(installation_id) });
        return [201, { token, expires_at }];
      }
      const asked = github.repositories.filter(({ id, name }) => body.repository_ids?.includes(id) || body.repositories?.includes(name.split("/")[1]));
      if (asked.length !== 1) github.faults.push("a token is not for one repository");
      if (asked[0]?.installation !== Number(installation_id)) return [404];
      const { granted } = asked[0];
      if (granted && Object.entries(body.permissions).some(([name, level]) => ![level, "write"].includes(granted[name]))) {
        return [422, { message: "The permissions requested are not granted to this installation." }];
      }
      github.tokens.set(token, { repository: asked[0], permissions: body.permissions });
      return [201, { token, expires_at }];
    }],
    "GET /app/hook/deliveries": ["jwt", (call) => paged(call, github.deliveries.map(({ id, guid, delivered_at }) => ({ id, guid, delivered_at })).toReversed())],
    "POST /app/hook/deliveries/{delivery_id}/attempts": ["jwt", ({ delivery_id }) => {
      github.send(github.deliveries.find(({ id }) => id === Number(delivery_id)));
      return [202, {}];
    }],
    [`GET ${R}/installation`]: ["jwt", ({ repository }) => (repository?.installation ? [200, { id: repository.installation }] : [404])],
    [`GET ${R}`]: ["metadata", ({ repository }) => [200, repository.described()]],
    [`GET ${R}/pulls`]: ["pull_requests", (call) => {
      const { repository, query } = call;
      const isAsked = ({ state, head }) => ["all", state].includes(query.get("state")) && [null, `owner:${head}`].includes(query.get("head"));
      return paged(call, repository.pulls.filter(isAsked).map((pull) => repository.describe(pull)));
    }],
    [`POST ${R}/pulls`]: ["pull_requests:write", ({ repository, body }) => {
      const pull = { ...body, number: repository.pulls.length + 1, state: "open", forkedAt: repository.git("rev-parse", body.base) };
      repository.pulls.push(pull);
      return [201, repository.describe(pull)];
    }],
    [`PATCH ${R}/pulls/{pull_number}`]: ["pull_requests:write", ({ repository, pull_number, body }) => [200, repository.describe(Object.assign(repository.pulls[pull_number - 1], body))]],
    [`GET ${R}/git/commits/{commit_sha}`]: ["contents", ({ repository, commit_sha }) => {
      const [tree, ...parents] = repository.git("show", "--no-patch", "--format=%T %P", commit_sha).split(" ").map((sha) => ({ sha }));
      return [200, { sha: commit_sha, tree, parents }];
    }],
    [`GET ${R}/git/ref/{ref}`]: ["contents", ({ repository, ref }) => [200, { object: { sha: repository.git("rev-parse", "--verify", `refs/${ref}`) } }]],
    [`POST ${R}/git/trees`]: ["contents:write", ({ repository, body }) => [201, { sha: repository.makeTree(body.base_tree, body.tree) }]],
    [`POST ${R}/git/commits`]: ["contents:write", ({ repository, body }) => {
      return [201, { sha: repository.git("commit-tree", body.tree, "-m", body.message, ...body.parents.flatMap((sha) => ["-p", sha])) }];
    }],
    [`POST ${R}/git/refs`]: ["contents:write", ({ repository, body: { ref, sha } }) => {
      if (repository.git("for-each-ref", ref)) return [422, { message: "Reference already exists" }];
      repository.git("update-ref", ref, sha);
      return [201, { ref, object: { sha } }];
    }],
    [`GET ${R}/pulls/{pull_number}`]: ["pull_requests", ({ repository, pull_number }) => [200, repository.describe(repository.pulls[pull_number - 1])]],
    [`GET ${R}/compare/{basehead}`]: ["contents", ({ repository: { git }, basehead }) => {
      const files = git("diff", "--name-only", basehead).split("\n").filter(Boolean).slice(0, 300);
      // GitHub leaves out the patch of a binary file, and of one with a long diff.
      const patchOf = (filename) => {
        const [added] = git("diff", "--numstat", basehead, "--", filename).split("\t");
        const bytes = Number(git("ls-tree", "--format=%(objectsize)", basehead.split("...")[1], "--", filename));
        return added === "-" || bytes > 100_000 ? undefined : git("diff", basehead, "--", filename).match(/^@@[^]*/m)?.[0];
      };
      const described = files.map((filename) => ({ filename, patch: files.length < 300 ? patchOf(filename) : undefined }));
      return [200, { merge_base_commit: { sha: git("merge-base", ...basehead.split("...")) }, files: described }];
    }],
    [`GET ${R}/commits/{ref}`]: ["contents", ({ repository, ref }) => [200, { sha: repository.git("rev-parse", "--verify", decodeURIComponent(ref)) }]],
    [`GET ${R}/contents/{path}`]: ["contents", ({ repository, path, query }) => [200, { type: "file", content: repository.bytes("show", `${query.get("ref")}:${path}`).toString("base64") }]],
    [`GET ${R}/git/blobs/{file_sha}`]: ["contents", ({ repository, file_sha }) => [200, { content: `${repository.bytes("cat-file", "blob", file_sha).toString("base64")}\n` }]],
    [`GET ${R}/git/trees/{tree_sha}`]: ["contents", ({ repository, tree_sha }) => {
      const entries = repository.git("ls-tree", "-rtlz", tree_sha).split("\0").filter(Boolean).map((line) => line.match(/^(\d+) (\w+) (\w+) +(\S+)\t(.*)$/s));
      return [200, { truncated: false, tree: entries.map(([, mode, type, sha, size, path]) => ({ mode, type, sha, path, ...(size !== "-" && { size: Number(size) }) })) }];
    }],
    [`GET ${R}/tarball/{ref}`]: ["contents", ({ repository, ref }) => {
      const secret = randomUUID();
      github.archives.set(`/${secret}`, repository.bytes("archive", "--format=tar.gz", `--prefix=owner-${ref.slice(0, 7)}/`, ref));
      return [302, undefined, { location: `${github.archiveHost.url}/${secret}` }];
    }],
    [`POST ${R}/check-runs`]: ["checks:write", ({ repository, body }) => saveCheck(repository.checks[repository.checks.push({ id: ++lastId }) - 1], body)],
    [`PATCH ${R}/check-runs/{check_run_id}`]: ["checks:write", ({ repository, body, check_run_id }) => saveCheck(repository.checks.find(({ id }) => id === Number(check_run_id)), body)],
    [`GET ${R}/commits/{ref}/check-runs`]: ["checks", ({ repository, ref, query }) => {
      const named = repository.checks.filter(({ head_sha, name }) => head_sha === ref && name === query.get("check_name"));
      return [200, { check_runs: named.map(({ id, external_id, status }) => ({ id, external_id, status })) }];
    }],
    [`GET ${R}/issues/{issue_number}/comments`]: ["pull_requests", (call) => paged(call, call.repository.comments.filter(({ pull }) => pull === Number(call.issue_number)).map(byApp))],
    [`POST ${R}/issues/{issue_number}/comments`]: ["pull_requests:write", ({ repository, issue_number, body }) => {
      repository.comments.push({ id: ++lastId, pull: Number(issue_number), app: APP.id, ...body });
      return [201, { id: lastId }];
    }],
    [`GET ${R}/issues/comments/{comment_id}`]: ["pull_requests", ({ repository, comment_id }) => {
      const comment = repository.comments.find(({ id }) => id === Number(comment_id));
      return comment ? [200, byApp(comment)] : [404];
    }],
    [`GET ${R}/collaborators/{username}/permission`]: ["metadata", ({ repository, username }) => {
      return [200, { permission: repository.writers.includes(username) ? "write" : "read" }];
    }],
    [`PATCH ${R}/issues/comments/{comment_id}`]: ["pull_requests:write", ({ repository, comment_id, body }) => {
      return [200, byApp(Object.assign(repository.comments.find(({ id }) => id === Number(comment_id)), body))];
    }],
  };
}

/** The App's id, if this is its valid JWT. All Apps here have one key. */
function issuerOf(token) {
  const [header, claims, signature] = token.split(".");
  if (!signature || !verify("sha256", Buffer.from(`${header}.${claims}`), publicKey, Buffer.from(signature, "base64url"))) return undefined;
  const { iat, exp, iss } = JSON.parse(Buffer.from(claims, "base64url"));
  const now = Date.now() / 1000;
  return iat <= now && now < exp && exp <= now + 600 ? Number(iss) : undefined;
}

/** The status that refuses a call, if one does. */
function refusal(github, needs, token, repository) {
  if (needs === null) return undefined;
  if (needs === "jwt") return issuerOf(token) ? (github.apps.has(issuerOf(token)) ? undefined : 404) : 401;
  if (needs === "token") return github.tokens.has(token) ? undefined : 401;
  const [permission, level] = needs.split(":");
  const grant = github.tokens.get(token);
  if (token && !grant) return 401;
  if (repository && grant?.repository === repository && repository.installation) {
    return grant.permissions[permission] === "write" || (grant.permissions[permission] && !level) ? undefined : 403;
  }
  return repository && !level && (repository.visibility === "public" || repository.readers.includes(grant?.user)) ? undefined : 404;
}

/** What comes before a route's own answer: the limit on calls with no token, and the way on from a former name. */
function detour(github, { url, token, owner, repo }, needs) {
  if (needs && !token && github.anonymousCallsLeft-- <= 0) {
    return [403, { message: "API rate limit exceeded for 192.0.2.1." }, { "x-ratelimit-remaining": "0", "x-ratelimit-reset": String(Math.floor(Date.now() / 1000) + 3600) }];
  }
  const renamed = github.repositories.find(({ formerNames }) => formerNames.includes(`${owner}/${repo}`));
  return renamed && [301, {}, { location: url.href.replace(`${owner}/${repo}`, renamed.name) }];
}

/** The pages that a browser is sent to. */
function website(github, url, form, response) {
  const back = (address, code) => response.writeHead(302, { location: `${address}?${code ? `code=${code}` : "error=access_denied"}&state=${url.searchParams.get("state")}` }).end();
  if (url.pathname === "/login/oauth/authorize") {
    const code = github.signedIn && randomUUID();
    if (url.searchParams.get("client_id") === APP.client_id) github.codes.set(code, github.signedIn);
    return back(url.searchParams.get("redirect_uri"), code);
  }
  if (url.pathname === "/login/oauth/access_token") {
    const { client_id, client_secret, code } = JSON.parse(form);
    if (client_id !== APP.client_id || client_secret !== github.clientSecret) return response.end(JSON.stringify({ error: "incorrect_client_credentials" }));
    const [access_token, user] = [`ghu_${randomUUID()}`, github.codes.get(code)];
    // A code works once.
    if (!github.codes.delete(code)) return response.end(JSON.stringify({ error: "bad_verification_code" }));
    github.tokens.set(access_token, { user });
    return response.end(JSON.stringify({ access_token }));
  }
  github.manifest = { owner: url.pathname, ...JSON.parse(new URLSearchParams(form).get("manifest")) };
  const [code, nth] = [randomUUID(), github.appsMade++];
  const app = nth === 0 ? APP : { ...APP, id: APP.id + nth, slug: `${APP.slug}-${nth + 1}` };
  github.apps.set(app.id, app);
  github.manifests.set(code, app);
  return back(github.manifest.redirect_url, code);
}

/** Set `github.fault` to a function of a call. It may return a reply to give in place of GitHub's, `"lose"` to drop that, or `"hang"`. With no `github.signedIn`, a sign-in is cancelled. */
export async function startGitHub() {
  const github = { repositories: [], deliveries: [], calls: [], faults: [], tokens: new Map(), codes: new Map(), archives: new Map(), manifests: new Map() };
  Object.assign(github, { apps: new Map([[APP.id, APP]]), appsMade: 0, anonymousCallsLeft: 60, clientSecret: APP.client_secret });
  const table = Object.entries(routes(github)).map(([route, [needs, answer]]) => {
    return { route, needs, answer, pattern: new RegExp(`^${route.replace("{path}", "(?<path>.+)").replace("ref/{ref}", "ref/(?<ref>.+)").replace(/\{(\w+)\}/g, "(?<$1>[^/]+)")}$`) };
  });
  github.archiveHost = await listen((request, response) => {
    if (request.headers.authorization) github.faults.push("a token went to the archives' host");
    const archive = github.archives.get(request.url);
    if (github.fault?.({ route: "archive" }) === "lose") response.write(archive.subarray(0, 50), () => response.destroy());
    else response.end(archive);
  });
  const server = await listen(async (request, response) => {
    const [url, sent] = [new URL(request.url, server.url), await text(request)];
    if (/^\/(login|settings|organizations)\//.test(url.pathname)) return website(github, url, sent, response);
    const line = `${request.method} ${url.pathname}`;
    const { route, needs, answer, pattern } = table.find(({ pattern }) => pattern.test(line)) ?? {};
    if (!route || !request.headers["user-agent"] || !request.headers["x-github-api-version"]) {
      if (url.pathname !== "/favicon.ico") github.faults.push(`unexpected request ${line}`);
      return response.writeHead(400).end();
    }
    const parts = pattern.exec(line).groups ?? {};
    const repository = github.repositories.find(({ name }) => name === `${parts.owner}/${parts.repo}`);
    const token = request.headers.authorization?.replace("Bearer ", "") ?? "";
    const call = { route, url, token, query: url.searchParams, body: sent && JSON.parse(sent), repository, ...parts };
    github.calls.push(call);
    const fault = github.fault?.(call) || detour(github, call, needs);
    if (fault === "hang") return;
    const refused = refusal(github, needs, token, repository);
    let [status, reply, headers] = Array.isArray(fault) ? fault : [refused];
    if (!status) {
      try {
        [status, reply, headers] = answer(call);
      } catch (error) {
        // Only git's failures mean that something is not there.
        if (!error.status) github.faults.push(error.stack);
        status = 404;
      }
      const checked = exchange(route, call, status, reply && JSON.parse(JSON.stringify(reply)));
      github.faults.push(...checked.faults.map((why) => `${route}: ${why}`));
      reply = checked.reply;
    }
    if (fault === "lose") response.destroy();
    else response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(reply ?? { message: "Refused" }));
  });

  return Object.assign(github, {
    url: server.url,
    /** The Worker's settings. Without the App's, it must be created by the set-up page. */
    site: { GITHUB_API_URL: server.url, GITHUB_SERVER_URL: server.url },
    credentials: {
      GITHUB_APP_ID: String(APP.id),
      GITHUB_APP_PRIVATE_KEY: privateKey.export({ type: "pkcs8", format: "pem" }),
      GITHUB_WEBHOOK_SECRET: APP.webhook_secret,
      GITHUB_CLIENT_ID: APP.client_id,
      GITHUB_CLIENT_SECRET: APP.client_secret,
    },
    create: (files, options) => github.repositories[github.repositories.push(new Repository(github.repositories.length + 1, files, options)) - 1],

    /** Records a delivery without sending it. */
    prepare(event, repository, given) {
      const about = event.startsWith("installation") ? {} : { repository: { ...repository.described(), visibility: "public", private: false } };
      const { body, faults } = payload(event, { installation: { id: repository.installation, node_id: "x" }, ...about, ...given });
      github.faults.push(...faults);
      const delivery = { id: github.deliveries.length + 1, guid: randomUUID(), delivered_at: new Date().toISOString(), event, body: JSON.stringify(body) };
      github.deliveries.push(delivery);
      return delivery;
    },
    send({ event, guid, body }, secret = APP.webhook_secret) {
      const signature = `sha256=${createHmac("sha256", secret).update(body).digest("hex")}`;
      const headers = { ...NO_REUSE, "X-GitHub-Event": event, "X-GitHub-Delivery": guid, "X-Hub-Signature-256": signature };
      return fetch(`${github.worker}/webhooks/github`, { method: "POST", headers, body });
    },
    deliver: (...args) => github.send(github.prepare(...args)),
    aboutPull: (repository, { number }, action) => github.prepare("pull_request", repository, { action, number }),

    /** Opens a pull request, and tells the Worker unless `quietly`. */
    async open(repository, files, { quietly, title = "An upgrade", base = "main", head = `b${repository.pulls.length + 1}`, prepare } = {}) {
      const sha = files ? repository.commit(head, files, prepare) : repository.git("rev-parse", head);
      const pull = { number: repository.pulls.length + 1, state: "open", title, head, base, sha, forkedAt: repository.git("rev-parse", base) };
      repository.pulls.push(pull);
      if (!quietly) await github.send(github.aboutPull(repository, pull, "opened"));
      return pull;
    },
    /** Writes a comment on a pull request, and returns its delivery unsent. GitHub calls any member's comment `MEMBER`, a reader's too. */
    comment(repository, { number }, login, body) {
      const comment = { id: 1_000_000 + github.deliveries.length, user: { login }, body, author_association: "MEMBER" };
      repository.comments.push({ ...comment, pull: number });
      return github.prepare("issue_comment", repository, { action: "created", issue: { number, user: {}, pull_request: {} }, comment });
    },
    /** Anyone who sees a check run is taken to be able to press its button. */
    press(repository, { head_sha, external_id, name, actions }, login) {
      const given = { action: "requested_action", check_run: { head_sha, external_id, name }, requested_action: { identifier: actions[0].identifier }, sender: { login } };
      return github.deliver("check_run", repository, given);
    },
    latestCheck: (repository, sha, name = "Twinrun") => repository.checks.findLast((check) => check.head_sha === sha && check.name === name),
    concluded: (repository, sha, seconds) =>
      until(`a finished check (${github.faults})`, () => [github.latestCheck(repository, sha)].find((check) => check?.conclusion), seconds),
    stop() {
      server.stop();
      github.archiveHost.stop();
    },
  });
}
