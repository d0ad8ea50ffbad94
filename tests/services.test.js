// Real servers beside the checks, and the rest of what a repository's CI gives its tests.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";
import { ROOT } from "../scripts/lib/paths.js";
import { GROUPS } from "./support/groups.js";
import { NO_EXTRAS, project, repository, scratch, slow, twinrun, verify, write } from "./support/processes.js";
import { MS, PASSING, SIX, UPGRADE, manifest, nodeTest } from "./support/projects.js";
import { listen } from "./support/proxy.js";
import { startStack } from "./support/stack.js";

const SAMPLES = { "npm-postgres": "pg@8.16.3", "python-postgres": "pg8000@1.31.2" };
const workflow = (job) => ({ ".github/workflows/ci.yml": { on: "push", jobs: { test: job } } });

test("each side and each rerun starts from the same data, which its set-up left", async () => {
  const sql = (text) => `require("node:child_process").execSync('psql -At -h db -p 5433 -U me app -c "${text}"').toString().trim()`;
  const folder = project({
    "package.json": manifest(),
    "a.test.js": nodeTest(`test("fresh", () => assert.equal(${sql("insert into visits values (1); select count(*) from visits")}.split("\\n").pop(), "1")); test("breaks", () => assert.ok(!isNew && process.env.GITHUB_WORKFLOW));`),
    ...workflow({
      services: { db: { image: "postgres:16", env: { POSTGRES_USER: "me", POSTGRES_DB: "app" }, ports: ["5433:5432"] } },
      steps: [{ name: "Migrate", run: `psql -h db -p 5433 -U me app -c 'create table visits (a int)'` }, { run: "npm test" }],
    }),
  });
  const { tests, projects, steps } = await verify("regression", folder, MS, NO_EXTRAS);
  assert.deepEqual([tests.broken, tests.flaky, tests.passing_on_both], [["a.test.js::breaks"], [], 1]);
  assert.ok(steps.some(({ name, attempt }) => name.startsWith("test") && attempt > 1));
  assert.match(projects[0].services[0].server, /^postgres 16\./);
  assert.match(Object.keys(projects[0].builds).join(" "), /postgresql-16\./);
});

test("Go's reruns start with the first attempt's files and data, and with what that compiled", async () => {
  const { files, culprit } = GROUPS.go;
  const places = "made /tmp/made ~/made";
  const run = `for path in ${places}; do test ! -e $path; touch $path; done; test "$(stat -c '%a %y' 'a note')" = "$(cat stamp)"; rm 'a note' stamp
    psql -h localhost -U postgres -c 'create table once (a int)'
    echo "stale: $(go list -f '{{.Stale}}' -deps -test . | grep -c true)"; go test ./...`;
  const checks = [{ name: "make", kind: "setup", run: "install -m 640 /dev/null 'a note'; stat -c '%a %y' 'a note' >stamp" }, { name: "test", run }];
  const { steps } = await verify("regression", project({ ...files, ".github/twinrun.yml": { checks, services: [{ image: "postgres:16" }] } }), culprit, NO_EXTRAS);
  const [first, ...reruns] = steps.filter(({ side, name }) => side === "before" && name.startsWith("test"));
  const stale = ({ log }) => Number(log.match(/^stale: (\d+)/m)[1]);
  assert.deepEqual(reruns.map((one) => [one.exit, stale(one) < stale(first)]), [[0, true], [0, true], [0, true]]);
});

for (const [name, upgrade] of Object.entries(SAMPLES)) {
  test(`samples/${name} is verified locally and in containers`, slow, async (t) => {
    const folder = join(ROOT, "samples", name);
    await verify("verified", folder, upgrade);
    const stack = await startStack({ backend: "containers", containers: true, settings: { TWINRUN_IMAGES: "host" } });
    t.after(stack.stop);
    const receipt = await stack.ended(await stack.start(folder, `upgrade=${upgrade}`));
    assert.equal(receipt.evidence, "verified", receipt.error?.message ?? receipt.steps.map(({ log }) => log).join("\n"));
  });
}

for (const [image, port, client, use] of [
  ["mysql:8.4", 3306, "pymysql==1.1.1\ncryptography", `import pymysql; pymysql.connect(host="own", user="me", password="pw", database="app").cursor().execute("create table a (b int)")`],
  ["mysql:5.7", 3306, "pymysql==1.1.1", `import pymysql; c = pymysql.connect(host="own", user="me", password="pw").cursor(); c.execute("select hour(convert_tz('2020-01-01', 'UTC', 'Asia/Tokyo')), @@character_set_server, plugin from mysql.user where user = 'me'"); assert c.fetchone() == (9, "utf8mb4", "mysql_native_password")`],
  ["postgis/postgis:15-3.4", 5432, "pg8000", `import pg8000.native; pg8000.native.Connection("me", host="own", password="pw", database="app").run("create extension if not exists postgis")`],
  ["mongo", 27017, "pymongo==4.10.1", `import pymongo; pymongo.MongoClient("mongodb://me:pw@own/app").app.a.insert_one({"_id": 1})`],
  ["redis:7", 6380, "redis==5.2.1", `import redis; assert redis.Redis("own", 6380, password="pw").incr("a") == 1`],
  ["valkey/valkey", 6379, "redis==5.2.1", `import redis; assert redis.Redis("own", password="pw").incr("a") == 1`],
  ["mongo:7", 27017, "pymongo==4.10.1", `import pymongo; pymongo.MongoClient("mongodb://me:pw@own/app").app.a.insert_one({"_id": 1})`],
  ["rabbitmq:4", 5672, "pika==1.3.2", `import pika; pika.BlockingConnection(pika.URLParameters("amqp://me:pw@own/app")).channel().queue_declare("a", durable=True)`],
]) {
  test(`${image} answers at its name, with its login`, slow, async () => {
    const checks = [{ name: "first start", kind: "setup", run: "true" }, { name: "test", run: "python -m unittest" }];
    await verify("verified", project({
      "requirements.txt": `six==1.16.0\n${client}`,
      "test_a.py": `import unittest\nfrom six import PY3\nclass T(unittest.TestCase):\n    def test_a(self): ${use}\n`,
      ".github/twinrun.yml": { checks, services: [{ image, port, host: "own", user: "me", password: "pw", database: "app" }] },
    }), SIX);
  });
}

for (const [image, client, connect] of [
  ["postgres:16", "pg8000==1.31.2", `import pg8000.native; pg8000.native.Connection("me", password=password, database="app").run("select 1")`],
  ["postgres:13", "pg8000==1.31.2", `import pg8000.native; pg8000.native.Connection("me", password=password, database="app").run("select 1")`],
  ["mongo:7", "pymongo==4.10.1", `import pymongo; pymongo.MongoClient(f"mongodb://me:{password}@localhost/app" if password else "localhost").other.a.insert_one({})`],
]) {
  test(`${image} refuses a client that no longer sends its password`, slow, async () => {
    await verify("regression", project({
      "requirements.txt": `six==1.16.0\n${client}`,
      "test_a.py": `import six, unittest\npassword = "pw" if six.__version__ == "1.16.0" else None\nclass T(unittest.TestCase):\n    def test_a(self): ${connect}\n`,
      ".github/twinrun.yml": { services: [{ image, user: "me", password: "pw", database: "app" }] },
    }), SIX, NO_EXTRAS);
  });
}

test("tests that a workflow names, and that cannot run here, prevent `verified` unless another check runs them", slow, async () => {
  const steps = [{ run: "npm test" }, { run: "docker compose run app node --test integration/b.js" }];
  const files = (script) => ({ "package.json": manifest(script), "a.test.js": PASSING, "integration/b.js": PASSING, ...workflow({ steps }) });
  assert.match((await verify("unverified", project(files("node --test a.test.js")), MS)).reason, /integration\/b\.js`, which did not run/);
  await verify("verified", project(files("node --test a.test.js integration/b.js")), MS);
});

test("a service that does not start is named, and is no evidence", slow, async () => {
  const folder = project({ "package.json": manifest(), "a.test.js": PASSING, ".github/twinrun.yml": { services: [{ image: "postgres:16", user: "pg_reserved" }] } });
  const { code, stderr } = await twinrun(["verify", folder, "--upgrade", MS]);
  assert.deepEqual([code, /service `localhost` \(postgres\) does not start/.test(stderr)], [4, true], stderr);
});

test("a service that cannot be had is named, and is no evidence", slow, async () => {
  const folder = project({ "package.json": manifest(), "a.test.js": PASSING, ".github/twinrun.yml": { services: [{ image: "redis:7" }] } });
  const empty = await listen((_, response) => response.writeHead(404).end());
  const env = { TWINRUN_HOME: scratch(), PIP_INDEX_URL: `${empty.url}/simple` };
  const { code, stderr } = await twinrun(["verify", folder, "--upgrade", MS], env).finally(empty.stop);
  assert.deepEqual([code, /the service `redis:7` cannot be had/.test(stderr)], [4, true], stderr);
});

test("a kept before side is not used with another service", slow, async () => {
  const folder = project({ "package.json": manifest(), "a.test.js": PASSING, unique: randomUUID() });
  const reuses = async (password) => {
    const config = join(project({ "own.yml": { services: [{ image: "redis:7", password }] } }), "own.yml");
    const { steps } = await verify("verified", folder, ["--upgrade", MS, "--config", config], { TWINRUN_REUSE_HOURS: "1" });
    return steps.some(({ reused }) => reused);
  };
  assert.deepEqual([await reuses("one"), await reuses("one"), await reuses("other")], [false, true, false]);
});

test("both sides have a clean repository with one commit, the same id and tag, and nothing of the user's", async () => {
  const asked = "git rev-parse HEAD && git describe --dirty && git status --porcelain --untracked-files=no && git ls-files && git log --format=%s && git remote && ! git config user.name";
  const checks = [{ name: "git", kind: "build", run: asked }, { name: "test", run: "node --test" }];
  const folder = repository({ "package.json": manifest(), "a.test.js": PASSING, "old.js": "", ".github/twinrun.yml": { checks } }, { ...UPGRADE, "old.js": null, "new.js": "" });
  const { steps } = await verify("verified", folder, ["--base", "base"]);
  const [before, after] = ["before", "after"].map((side) => steps.find(({ id }) => id === `${side}/git/1`).log);
  assert.match(before, /^[0-9a-f]{40}\nbase\n.github\/twinrun.yml\na.test.js\nold.js\npackage.json\nTwinrun\n$/);
  assert.equal(after, before.replace("old.js", "new.js"));
});

test("what fails alike on both sides, and is apart from the package, hides nothing that comes after it", async () => {
  const checks = [{ name: "lint", run: "echo always wrong; exit 1" }, { name: "test", run: "node --test old.js && node --test a.test.js" }];
  const files = { "package.json": manifest(), "old.js": `require("node:test")("old", () => { throw new Error("wrong"); }); require("node:test")("fine", () => {});`, ".github/twinrun.yml": { checks } };
  const { notes } = await verify("verified", project({ ...files, "a.test.js": PASSING }), MS);
  assert.match(notes.join("\n"), /`lint` check fails alike[^]*ran again without `old.js::old`/);
  await verify("regression", project({ ...files, "a.test.js": nodeTest(`test("a", () => assert.ok(!isNew));`) }), MS, NO_EXTRAS);
  await verify("not_exercised", project({ ...files, "a.test.js": `require("node:test")("a", () => {});` }), MS);
});

test("`plan` says where each part comes from, and its config gives the same plan", async () => {
  const folder = join(ROOT, "samples/npm-postgres");
  const { stdout } = await twinrun(["plan", folder]);
  assert.match(stdout, /Service: postgres:16 at postgres:5432, from the job `test`[^]*Check `Migrate` \(setup\)[^]*Check `test` \(test\)/);
  const config = join(write(project({}), { "own.yml": (await twinrun(["plan", folder, "--yaml"])).stdout }), "own.yml");
  const withoutOrigins = (text) => text.replace(/, from .*/g, "");
  assert.equal(withoutOrigins((await twinrun(["plan", folder, "--config", config])).stdout), withoutOrigins(stdout));
});

test("a job builds its front end with Yarn, and its Makefile starts and sets up the database with Docker", slow, async () => {
  const { steps } = await verify("verified", project({
    "requirements.txt": "six==1.16.0\n",
    "ui/package.json": { dependencies: { ms: "2.1.3" }, scripts: { build: `node -p "require('ms')(1000) + ' ' + process.version" >../built.txt` } },
    "compose.yml": { services: { db: { image: "postgres:16" } } },
    "Makefile": `test:\n\tdocker compose up -d --wait db\n\tdocker-compose exec -T -u postgres db createdb made\n\tpython -m unittest\n`,
    "test_a.py": `import six, subprocess, unittest
class T(unittest.TestCase):
    def test_a(self):
        assert six.ensure_str(open("built.txt").read()).startswith("1s v22.")
        assert subprocess.call("psql -U postgres made -c ''", shell=True) == 0 != subprocess.call("docker info", shell=True)\n`,
    ...workflow({ steps: [{ run: "yarn && yarn build", "working-directory": "ui" }, { run: "make test" }] }),
  }), SIX);
  assert.equal(steps.find(({ id }) => id === "before/test/1").command, "PATH=/opt/twinrun/no-docker:$PATH make test");
});

test("tests that CI runs in the repository's own container get its variables and its database", slow, async () => {
  await verify("verified", project({
    "app/requirements.txt": "six==1.16.0\npg8000\n",
    "app/Dockerfile": "FROM python:3.11-slim\nWORKDIR /app\nENV FROM_IMAGE=1\nCOPY . .\nRUN mkdir -p /vol/media\n",
    "compose.yml": { services: { web: { build: "app", env_file: ".env", environment: ["HOST=db"] }, db: { image: "postgres:16", env_file: ".env", ports: ["5433:5432"] } } },
    ".env.example": "\uFEFFPOSTGRES_PASSWORD=pw # why\r\nWORDS=\"${POSTGRES_PASSWORD} $(id)\"",
    "app/test_a.py": `import os, pg8000, six, unittest
class T(unittest.TestCase):
    def test_a(self):
        assert (os.environ["FROM_IMAGE"], six.ensure_str(os.environ["WORDS"])) == ("1", "pw $(id)")
        open("/vol/media/kept", "w").write(open("/app/Dockerfile").read())
        assert not os.path.exists("/code")
        pg8000.connect("postgres", host=os.environ["HOST"], password=os.environ["POSTGRES_PASSWORD"]).close()\n`,
    ...workflow({ steps: [{ run: "cp .env.example .env" }, { run: "docker compose run --rm web sh -c 'true && python -m unittest'" }] }),
  }), SIX);
});

test("a check has a shell, and is told of GitHub's runner only if its tests ask", slow, async () => {
  const checks = [{ name: "told", kind: "build", run: "printenv SHELL GITHUB_ACTIONS || true" }, { name: "test", run: "node --test" }];
  const base = { "package.json": manifest(), "a.test.js": PASSING, ".github/twinrun.yml": { checks } };
  const { steps } = await verify("verified", repository(base, { ...UPGRADE, "test.md": "GITHUB_ACTIONS" }), ["--base", "base"], NO_EXTRAS);
  assert.deepEqual(["before", "after"].map((side) => steps.find(({ id }) => id === `${side}/told/1`).log), ["/bin/bash\n", "/bin/bash\ntrue\n"]);
});

test("an application that names a build backend, and is no package, is tested from its folder", slow, async () => {
  await verify("verified", project({
    "pyproject.toml": `[project]\nname = "site"\nversion = "1"\ndependencies = ["six==1.16.0"]\n[build-system]\nrequires = ["hatchling"]\nbuild-backend = "hatchling.build"\n`,
    "Taskfile.yml": { env: { WORD: "a" }, tasks: { test: { cmds: ["python -m unittest"] } } },
    "test_a.py": `import os, six, unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert six.ensure_str(os.environ["WORD"]) == "a"\n`,
    ...workflow({ steps: [{ run: "task test" }] }),
  }), SIX);
});

for (const [image, order] of [["postgres:10.8", "aB"], ["postgres:16", "aB"], ["postgres:16-alpine", "Ba"]]) {
  test(`${image} knows time zones, and sorts text as ${order}`, slow, async () => {
    const sql = "set timezone = 'Asia/Tokyo'; select string_agg(x, '' order by x) from unnest(array['a', 'B']) x";
    await verify("verified", project({
      "package.json": manifest(),
      "a.test.js": nodeTest(`test("sql", () => assert.match(require("node:child_process").execSync(\`psql -At -h localhost -U postgres -c "${sql}"\`).toString(), /^${order}$/m));`),
      ...workflow({ services: { db: { image } }, steps: [{ run: "npm test" }] }),
    }), MS);
  });
}

test("MongoDB is a replica set where the workflow asks for one", slow, async () => {
  await verify("verified", project({
    "requirements.txt": "six==1.16.0\npymongo==4.10.1",
    "test_a.py": `import pymongo, six, unittest
class T(unittest.TestCase):
    def test_a(self):
        client = pymongo.MongoClient("mongodb://localhost/?replicaSet=rs0")
        client.start_session().with_transaction(lambda session: client.a.b.insert_one({"_id": six.ensure_str("a")}, session=session))\n`,
    ...workflow({ steps: [{ uses: "supercharge/mongodb-github-action@1", with: { "mongodb-version": "7.0", "mongodb-replica-set": "rs0" } }, { run: "mkdir made" }, { run: "python -m unittest" }] }),
  }), SIX);
});

test("a setuptools that the project did not choose has what the project imports from it", slow, async () => {
  await verify("verified", project({
    "requirements.txt": "six==1.16.0\nzope.deprecation==4.4.0",
    "test_a.py": `import pkg_resources, six, unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert six.ensure_str(pkg_resources.safe_name("a")) == "a"\n`,
    ".python-version": "3.11",
    ...workflow({ steps: [{ run: "pip install --upgrade pip setuptools" }, { run: "python -m unittest" }] }),
  }), SIX);
});

test("a program that the job downloads and installs as root is on the PATH of its tests", slow, async () => {
  const download = "curl -L https://registry.npmjs.org/json/-/json-11.0.0.tgz | tar xz\nchmod +x package/lib/json.js\nsudo mv package/lib/json.js /usr/local/bin/pick";
  await verify("verified", project({
    "package.json": manifest(),
    "a.test.js": nodeTest(`test("picks", () => assert.equal(require("node:child_process").execSync("pick a", { input: '{"a":1}' }).toString(), "1\\n"));`),
    ...workflow({ steps: [{ run: download }, { run: "npm test" }] }),
  }), MS);
});

for (const [runner, files, steps] of [
  ["Invoke", { "tasks.py": `from invoke import task\n\n@task\ndef check(c):\n    c.run("WORD=a python -m unittest")\n` }, ["pip install invoke", "invoke check"]],
  ["gulp", {
    "package.json": { devDependencies: { gulp: "5.0.0" } },
    "gulpfile.js": `exports.check = () => require("node:child_process").spawn("env", ["WORD=a", "python", "-m", "unittest"], { stdio: "inherit" });`,
  }, ["npm install --global gulp-cli", "npm install", "gulp check"]],
]) {
  test(`tests that a task of ${runner} starts are compared one by one`, slow, async () => {
    const { tests } = await verify("regression", project({
      ...files,
      "requirements.txt": "six==1.16.0",
      "test_a.py": `import os, six, unittest\nclass T(unittest.TestCase):\n    def test_a(self): assert os.environ["WORD"] == "a"\n    def test_b(self): assert six.__version__ == "1.16.0"\n`,
      ...workflow({ steps: steps.map((run) => ({ run })) }),
    }), SIX, NO_EXTRAS);
    assert.deepEqual([tests.broken.length, tests.passing_on_both], [1, 1]);
  });
}
