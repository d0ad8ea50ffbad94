mod coded_tasks;
mod coverage;
mod docker;
mod tools;
mod unwrapping;

use super::*;
use crate::ecosystem::discover;
use crate::ecosystem::paths::inside;
use crate::plan::{Config, Routine};

fn commands(routine: &Routine) -> Vec<&str> {
    routine.checks.iter().map(|check| check.command.as_str()).collect()
}

fn chosen(workflow: &str) -> Vec<(String, CheckKind)> {
    chosen_in("", workflow)
}

fn chosen_in(folder: &str, workflow: &str) -> Vec<(String, CheckKind)> {
    let scripts = r#"{ "scripts": {
            "build": "a", "lint": "b", "test": "c", "test:ci": "d", "test:ship": "npm publish", "deploy": "e",
            "tests-only": "f", "specs": "mocha --bail", "snapshots": "jest -u", "ship": "jest && g"
        } }"#;
    let survey =
        Survey::of(&[(&inside(folder, "package.json"), scripts), (".github/workflows/ci.yml", workflow)]);
    let Routine { checks, .. } =
        Routine::of(&survey, &Config::default(), &discover(&survey).projects[0], &[]);
    checks.into_iter().map(|check| (check.command, check.kind)).collect()
}

#[test]
fn takes_the_checks_and_nothing_else() {
    let workflow = "
on: [push]
env: { TZ: Asia/Tokyo, TOKEN: '${{ secrets.TOKEN }}', FORCE_COLOR: 1 }
jobs:
  check:
    steps:
      - run: npm ci && npm run test:ci -- --silent
      - run: |
          npm run lint
          npm run deploy
          npm run test:ship
      - { run: npm test, working-directory: site }
      - run: cd site && npm test
  windows: { runs-on: windows-latest, steps: [{ run: npm test }] }
  release: { steps: [{ run: npm test }] }";
    let expected = [
        ("npm run build", CheckKind::Build),
        ("TZ=Asia/Tokyo npm run lint", CheckKind::Lint),
        ("TZ=Asia/Tokyo npm run test:ci -- --silent", CheckKind::Test),
        ("export TZ=Asia/Tokyo\nnpm test", CheckKind::Test),
    ];
    assert_eq!(chosen(workflow), expected.map(|(command, kind)| (command.to_owned(), kind)));
}

#[test]
fn a_script_is_a_test_by_its_name_or_by_the_runner_that_it_starts() {
    for (script, taken) in
        [("tests-only", "run tests-only"), ("specs", "run specs"), ("snapshots", "test"), ("ship", "test")]
    {
        let workflow = format!("on: push\njobs: {{ a: {{ steps: [{{ run: npm run {script} }}] }} }}");
        assert_eq!(chosen(&workflow)[1..], [(format!("npm {taken}"), CheckKind::Test)]);
    }
}

#[test]
fn tests_that_cannot_be_taken_bring_in_the_projects_own() {
    let workflow = "on: push\njobs: { a: { strategy: { matrix: { part: '${{ fromJSON(needs.a.outputs.b) }}' } }, steps: [{ run: 'npm run test:ci' }, { run: 'npm test -- ${{ matrix.part }}' }] } }";
    let commands: Vec<_> = chosen(workflow).into_iter().map(|(command, _)| command).collect();
    assert_eq!(commands, ["npm run build", "npm run test:ci", "npm test"]);
}

#[test]
fn a_project_in_a_folder_gets_the_commands_that_start_there() {
    let workflow = "
on: push
jobs:
  a: { defaults: { run: { working-directory: ./apps/web/ } }, steps: [{ run: npm run lint }] }
  b: { steps: [{ run: npm test }, { run: 'cd apps && cd web && npm run test:ci && cd ../.. && npm test' }] }";
    let commands: Vec<_> = chosen_in("apps/web", workflow).into_iter().map(|(command, _)| command).collect();
    assert_eq!(commands, ["npm run build", "npm run lint", "npm run test:ci"]);
}

#[test]
fn no_test_command_goes_unrun_for_its_form() {
    let commands = |steps: &str| -> Vec<String> {
        chosen(&format!("on: push\njobs: {{ a: {{ steps: [{steps}] }} }}"))
            .into_iter()
            .skip(1)
            .map(|(command, _)| command)
            .collect()
    };
    assert_eq!(commands("{ run: 'npm run test:ci' }, { run: make test }"), ["npm run test:ci", "npm test"]);
    assert_eq!(
        commands("{ run: npm test }, { run: npm test, env: { FULL: 1 } }"),
        ["npm test", "FULL=1 npm test"]
    );
    assert_eq!(commands("{ run: 'A=1 B=\"x y\" npm run test:ci' }"), ["A=1 B=\"x y\" npm run test:ci"]);
}

#[test]
fn falls_back_on_the_scripts() {
    let on = |trigger| format!("on: {trigger}\njobs: {{ a: {{ steps: [{{ run: 'npm run test:ci' }}] }} }}");
    for workflow in [&on("schedule"), &on("{ push: { tags: [v1] } }"), "{ broken"] {
        assert_eq!(chosen(workflow)[1].0, "npm test");
    }
}

fn routine(files: &[(&str, &str)]) -> (Routine, Located) {
    let survey = Survey::of(files);
    let project = discover(&survey).projects.remove(0);
    let routine =
        Routine::of(&survey, &Config::read(&survey, std::slice::from_ref(&project)).unwrap(), &project, &[]);
    let project = routine.on_its_toolchain(project);
    (routine, project)
}

const CI: &str = ".github/workflows/ci.yml";
const NODE: (&str, &str) =
    ("package.json", r#"{ "scripts": { "test": "a", "test:unit": "b", "db:migrate": "c" } }"#);
const PYTHON: (&str, &str) =
    ("pyproject.toml", "[project]\nname = 'a'\nrequires-python = '>=3.9'\ndependencies = ['pytest']");

fn outline(routine: &Routine) -> Vec<String> {
    routine.checks.iter().map(|check| format!("{}: {}", check.name, check.command)).collect()
}

fn servers(routine: &Routine) -> Vec<String> {
    let line = |one: &crate::plan::Service| {
        format!("{} {}:{}@{}:{}/{}", one.packages, one.user, one.password, one.host, one.port, one.database)
    };
    routine.services.running.iter().map(line).collect()
}

#[test]
fn a_job_gives_its_toolchain_services_variables_and_set_up() {
    let workflow = "
on: pull_request
jobs:
  test:
    runs-on: ${{ matrix.os }}
    strategy:
      matrix:
        os: [windows-latest, ubuntu-latest]
        node: [24, 22.x, 18]
        db: ['postgres:16-alpine', 'mysql:8']
        exclude: [{ node: 18 }]
    services:
      db: { image: '${{ matrix.db }}', env: { POSTGRES_PASSWORD: pw, POSTGRES_DB: app }, ports: ['5433:5432'] }
      mail: { image: mailhog/mailhog }
    env: { KEY: '${{ secrets.KEY || ''none'' }}', PATH: /wrong }
    steps:
      - { uses: actions/setup-node@v4, with: { node-version: '${{ matrix.node }}' } }
      - run: sudo apt-get install -y a; npx prisma generate
      - run: echo \"PORT=${{ job.services.db.ports[5432] }}\" >> $GITHUB_ENV
      - { name: Migrate, run: \"cp .env.example .env\\nnpm run db:migrate\" }
      - { if: github.event_name == 'push', run: npm run test:unit }
      - run: npm run test 2>&1 | tee log
      - run: cp coverage/a b";
    let (routine, project) = routine(&[NODE, (CI, workflow)]);
    assert_eq!(
        outline(&routine),
        [
            "Migrate: KEY=none PORT=5433 cp .env.example .env\nKEY=none PORT=5433 npm run db:migrate",
            "test: KEY=none PORT=5433 npm run test"
        ]
    );
    assert_eq!(routine.fetches, ["KEY=none npx prisma generate"]);
    assert_eq!(servers(&routine), ["postgresql=16 postgres:pw@db:5433/app"]);
    assert_eq!(
        (&*routine.services.missing[0].0, &*project.toolchain.unwrap().version),
        ("mailhog/mailhog", "22 || 24")
    );
}

#[test]
fn every_shard_of_a_matrix_runs_or_the_projects_own_tests_do() {
    let commands = |shards: &str| -> Vec<String> {
        let job = format!(
            "{{ strategy: {{ matrix: {{ shard: {shards} }} }}, steps: [{{ run: 'npm run test:unit -- --shard=${{{{ matrix.shard }}}}' }}] }}"
        );
        let (routine, _) = routine(&[NODE, (CI, &format!("on: push\njobs: {{ a: {job} }}"))]);
        routine.checks.into_iter().map(|check| check.name).collect()
    };
    assert_eq!(commands("[1, 2]"), ["test:unit -- --shard=1", "test:unit -- --shard=2"]);
    assert_eq!(commands("[1, 2, 3, 4]").last().unwrap(), "test:unit -- --shard=4");
    assert_eq!(commands(&format!("{:?}", Vec::from_iter(1..30)))[9..], ["test:unit -- --shard=10", "test"]);
}

#[test]
fn local_actions_and_reusable_workflows_are_followed() {
    let (routine, project) = routine(&[
        PYTHON,
        (CI, "on: push\njobs: { a: { uses: ./.github/workflows/inner.yml, with: { part: api } } }"),
        (
            ".github/workflows/inner.yml",
            "on: { workflow_call: { inputs: { part: { default: none } } } }
jobs: { b: { steps: [{ uses: ./.github/actions/test, with: { folder: '${{ inputs.part }}' } }] } }",
        ),
        (
            ".github/actions/test/action.yml",
            "inputs: { python: { default: '3.13' } }
runs:
  steps:
  - { uses: actions/setup-python@v5, with: { python-version: '${{ inputs.python }}' } }
  - { run: \"export A=1\\npytest $A\", shell: bash, working-directory: '${{ inputs.folder }}' }",
        ),
    ]);
    assert_eq!(outline(&routine), ["test: cd ./api\nexport A=1\npytest $A"]);
    assert_eq!(project.toolchain.unwrap().version, "3.13");
}

#[test]
fn a_wrapper_runs_if_all_that_it_would_do_can() {
    let makefile = "PY ?= python3\ntest: clean\n\t@$(PY) -m pytest\nclean:\n\trm -rf build\nall: test up\nup:\n\tdocker compose up\n";
    for (command, instead) in [
        ("make test", None),
        ("uv run bash scripts/ci.sh", None),
        ("make all", Some("make test")),
        ("make test unknown", Some("python -m pytest")),
        ("./scripts/test-and-ship.sh", Some("pytest")),
        ("if true; then pytest; fi", None),
        ("if true; then pytest $UNSET; fi", Some("python -m pytest")),
        ("pytest || true", Some("python -m pytest")),
    ] {
        let (routine, _) = routine(&[
            PYTHON,
            ("test_a.py", ""),
            ("Makefile", makefile),
            ("scripts/ci.sh", "set -e\nmake test"),
            ("scripts/test-and-ship.sh", "#!/bin/sh\npytest\ntwine upload dist/*"),
            (CI, &format!("on: push\njobs: {{ a: {{ steps: [{{ run: '{command}' }}] }} }}")),
        ]);
        assert_eq!(outline(&routine), [format!("test: {}", instead.unwrap_or(command))]);
    }
}

#[test]
fn a_version_file_outranks_the_workflow_which_outranks_a_range_that_allows_it() {
    let workflow = |version| {
        format!(
            "on: push\njobs: {{ a: {{ steps: [{{ uses: a/b@1, with: {{ python-version: '{version}' }} }}, {{ run: pytest }}] }} }}"
        )
    };
    for (tested, pinned, expected) in
        [("3.12", "", "3.12"), ("3.12", "3.10", "3.10"), ("3.8", "", ">=3.9"), ("3.x", "", ">=3.9")]
    {
        let (_, project) = routine(&[PYTHON, (".python-version", pinned), (CI, &workflow(tested))]);
        assert_eq!(project.toolchain.unwrap().version, expected);
    }
}

#[test]
fn services_come_from_steps_compose_files_examples_and_the_config() {
    let compose = "services:
  app: { build: . }
  db: { image: 'mysql:8.4', environment: ['MYSQL_USER=${NAME?unset}', 'MYSQL_PASSWORD=${NONE:-pw}'], ports: ['127.0.0.1:3307:3306'] }
  cache: { image: 'valkey/valkey:9', command: [valkey-server, --requirepass, pw] }
  documents: { image: 'mongo:6.0.1' }";
    let (mysql, valkey) = ("mysql-server=8.4+mysql-client me:pw@db:3307/", "valkey-server=9 :pw@cache:6379/");
    let example =
        (".env.example", "NAME=me\nURL=mongodb://127.0.0.1:27018/${NAME}\nOTHER=redis://cache.example");
    let with = |more: (&str, &str)| routine(&[NODE, ("compose.yml", compose), example, more]).0;
    let in_job = |step: &str| {
        servers(&with((CI, &format!("on: push\njobs: {{ a: {{ steps: [{step}, {{ run: npm test }}] }} }}"))))
    };

    let guessed = with(("README.md", ""));
    assert_eq!(servers(&guessed), ["mongodb=6.0 :@localhost:27018/me", mysql, valkey]);
    assert_eq!(outline(&guessed)[0], "copy .env.example: cp .env.example .env");
    assert_eq!(in_job("{ run: ls }"), [""; 0]);
    assert_eq!(in_job("{ run: docker compose up -d --wait db }"), [mysql]);
    assert_eq!(in_job("{ run: docker compose run -d --name a db }"), [mysql]);
    assert_eq!(in_job("{ run: docker compose run --rm db ls }"), [""; 0]);
    assert_eq!(
        in_job("{ run: 'docker run -d -p 5673:5672 -e RABBITMQ_DEFAULT_USER=a rabbitmq:4-management' }"),
        ["rabbitmq-server=4 a:@localhost:5673/"]
    );
    assert_eq!(
        in_job("{ uses: a/mongodb-github-action@1, with: { mongodb-version: '7.0' } }"),
        ["mongodb=7.0 :@localhost:27017/"]
    );
    let config = ".github/twinrun.yml";
    assert_eq!(
        servers(&with((
            config,
            "services: [{ image: 'pgvector/pgvector:pg17', port: '6000', password: 123 }]"
        ))),
        ["postgresql=17+pgvector postgres:123@localhost:6000/"]
    );
    assert_eq!(servers(&with((config, "services: []"))), [""; 0]);
}

#[test]
fn a_workflow_of_any_size_is_read_within_a_budget() {
    let axis = format!("[{}]", (0..200).map(|number| number.to_string()).collect::<Vec<_>>().join(","));
    let workflow = format!(
        "on: push\njobs: {{ a: {{ strategy: {{ matrix: {{ a: {axis}, b: {axis} }} }}, uses: ./{CI} }} }}"
    );
    let (routine, _) = routine(&[NODE, (CI, &workflow)]);
    assert_eq!(outline(&routine), ["test: npm test"]);
    assert!(routine.passed_over[0].contains("too large"));
}

#[test]
fn the_projects_own_tests_are_not_added_to_a_run_of_them_all() {
    for (taken, is_whole) in [
        ("pytest", true),
        ("pytest -v -x --cov=app --cov-report=xml", true),
        ("bash test.sh", true),
        ("uv run --extra dev pytest .", true),
        ("pytest tests/quick", false),
        ("pytest -v -m quick", false),
        ("pytest --ignore=tests/slow", false),
    ] {
        let workflow = format!(
            "on: push\njobs: {{ a: {{ steps: [{{ run: {taken} }}, {{ run: docker compose run a pytest }}, {{ run: tox -e docs }}] }} }}"
        );
        let (routine, _) =
            routine(&[PYTHON, ("pytest.ini", "[pytest]"), ("test.sh", "pytest -q \"$@\""), (CI, &workflow)]);
        assert_eq!(routine.checks.len(), if is_whole { 1 } else { 2 }, "{taken}");
        assert_eq!(routine.passed_over, ["docker compose run a pytest"]);
    }
}

#[test]
fn what_a_wrapper_installs_and_runs_is_passed_to_the_install() {
    let workflow =
        "on: push\njobs: { a: { steps: [{ run: make test }, { run: uv run --extra a --frozen pytest b }] } }";
    let makefile = "test:\n\tuv sync --group ci\n\tuv run --extra db pytest";
    let (routine, _) = routine(&[PYTHON, ("Makefile", makefile), (CI, workflow)]);
    assert_eq!(outline(&routine), ["make test: make test", "pytest b: uv run --extra a --frozen pytest b"]);
    assert!(
        ["uv sync --group ci", "uv run --extra db pytest"]
            .iter()
            .all(|one| routine.installs.contains(&one.to_string()))
    );
}

#[test]
fn a_job_that_checks_gives_its_libraries_and_a_longer_time() {
    for (minutes, seconds) in [("5", 900), ("40", 2400), ("360", 3300), ("'${{ vars.A }}'", 900)] {
        let workflow = format!(
            "on: push
jobs:
  a: {{ timeout-minutes: {minutes}, steps: [{{ run: sudo apt update && sudo apt install -y gettext }}, {{ run: pytest }}] }}
  docs: {{ timeout-minutes: 50, steps: [{{ run: sudo apt install graphviz }}] }}"
        );
        let (routine, _) = routine(&[PYTHON, (CI, &workflow)]);
        assert_eq!((routine.check_seconds, &*routine.system.join(" ")), (seconds, "gettext?msgfmt"));
    }
}

#[test]
fn only_a_check_that_ci_has_in_no_form_is_beyond_it() {
    let manifest = ("package.json", r#"{ "scripts": { "build": "a", "test": "b" } }"#);
    for (steps, expected) in [
        ("{ run: npm test }", true),
        ("{ run: npm run build }, { run: npm test }", false),
        ("{ run: npm run build -- $UNKNOWN }, { run: npm test }", false),
        ("{ run: echo }", false),
    ] {
        let (routine, _) =
            routine(&[manifest, (CI, &format!("on: push\njobs: {{ a: {{ steps: [{steps}] }} }}"))]);
        let beyond: Vec<bool> = routine.checks.iter().map(|check| check.is_beyond_ci).collect();
        assert_eq!(beyond, [expected, false], "{steps}");
    }
}

#[test]
fn a_type_check_on_guessed_folders_is_beyond_ci() {
    let requirements = ("requirements.txt", "mypy\npytest");
    for (file, settings, expected) in [
        ("mypy.ini", "[mypy]\nstrict = true", true),
        ("mypy.ini", "[mypy]\nfiles = app", false),
        ("setup.cfg", "[mypy]\nfiles =\n  app", false),
        ("setup.cfg", "[options]\npackages = app\n[mypy]\nstrict = true", true),
    ] {
        let (routine, _) = routine(&[requirements, (file, settings), ("test_a.py", "")]);
        let beyond: Vec<bool> = routine.checks.iter().map(|check| check.is_beyond_ci).collect();
        assert_eq!(beyond, [expected, false], "{settings}");
    }
}

#[test]
fn a_client_suggests_its_server_only_where_no_job_tests() {
    let requirements = ("requirements.txt", "redis==5.0.0\npytest");
    assert_eq!(routine(&[requirements]).0.services.running[0].port, 6379);
    let workflow = "on: push\njobs: { a: { steps: [{ run: pytest }] } }";
    assert!(routine(&[requirements, (CI, workflow)]).0.services.running.is_empty());
}

fn running(steps: &[String]) -> Routine {
    let steps: Vec<_> = steps.iter().map(|run| serde_json::json!({ "run": run })).collect();
    let workflow = serde_json::json!({ "on": "push", "jobs": { "a": { "steps": steps } } }).to_string();
    let tests = ["tests/unit/test_a.py", "tests/db/test_b.py", "tests/runtests.py", "app/c.py", "manage.py"];
    let files =
        [PYTHON, (CI, &workflow), ("Makefile", "test-db:\n\tdocker compose run app pytest tests/db\n")];
    routine(&[&files[..], &tests.map(|path| (path, ""))].concat()).0
}

#[test]
fn each_test_command_runs_and_one_past_the_limit_is_left_out() {
    let steps: Vec<String> =
        (0..=MOST_TEST_COMMANDS).map(|number| format!("pytest -k part{number}")).collect();
    let Routine { checks, left_out, .. } = running(&steps);
    assert!(
        checks.iter().map(|check| &check.command).take(MOST_TEST_COMMANDS).eq(&steps[..MOST_TEST_COMMANDS])
    );
    assert_eq!(Vec::from_iter(left_out.iter().map(|one| &one.command)), [&steps[MOST_TEST_COMMANDS]]);
    assert!(!left_out[0].is_covered_by(&[""]));
}

#[test]
fn a_test_runs_without_what_its_output_is_piped_to() {
    for (written, run) in [
        ("pytest tests/db 2>&1 | grep -v DEBUG", "pytest tests/db"),
        ("pytest tests/db || pytest --lf", "pytest tests/db"),
        ("pytest -k 'a|b'", "pytest -k 'a|b'"),
        ("pytest tests/db || echo failed", "python -m pytest"),
        ("pytest --collect-only | wc -l", "python -m pytest"),
    ] {
        assert_eq!(outline(&running(&[written.to_owned()])), [format!("test: {run}")]);
    }
}

#[test]
fn a_command_that_cannot_run_is_missed_only_for_the_tests_that_it_names() {
    for (command, is_missed) in [
        ("docker compose run app pytest -v tests/db", true),
        ("make test-db", true),
        ("pytest tests/db/test_b.py::test_one --url $UNKNOWN", true),
        ("pytest 'tests/db/*.py' $UNKNOWN", true),
        ("docker compose run app pytest tests", false),
        ("docker compose run app pytest --cov app --ignore tests/db", false),
        ("docker compose run app python manage.py test", false),
        ("python tests/runtests.py", false),
        ("pytest tests/db || true", false),
        ("docker compose run selenium pytest tests/db", false),
        ("npx playwright test tests/db", false),
    ] {
        let Routine { left_out, .. } = running(&["pytest tests/unit".to_owned(), command.to_owned()]);
        assert_eq!(
            left_out.iter().any(|one| !one.is_covered_by(&["tests/unit/test_a.py"])),
            is_missed,
            "{command}"
        );
        assert!(left_out.iter().all(|one| one.is_covered_by(&["tests/db/test_b.py"])), "{command}");
    }
}

#[test]
fn a_server_asks_for_the_password_that_its_image_would() {
    let job = |image: &str, env: &str| {
        format!(
            "{{ services: {{ db: {{ image: '{image}', env: {{ {env} }} }} }}, steps: [{{ run: npm test }}] }}"
        )
    };
    let postgres = |env| job("postgres:16", env);
    for (jobs, expected) in [
        (postgres("POSTGRES_PASSWORD: pw, REDIS_PASSWORD: other"), Some("pw")),
        (postgres("POSTGRES_PASSWORD: pw, POSTGRES_HOST_AUTH_METHOD: trust"), None),
        (postgres("ALLOW_EMPTY_PASSWORD: 'yes'"), None),
        (
            format!("{}, b: {}", postgres("POSTGRES_PASSWORD: pw"), postgres("POSTGRES_PASSWORD: pw")),
            Some("pw"),
        ),
        (format!("{}, b: {}", postgres("POSTGRES_PASSWORD: pw"), postgres("POSTGRES_PASSWORD: other")), None),
        ("{ steps: [{ run: sudo systemctl start postgresql }, { run: npm test }] }".to_owned(), None),
        (job("mongo:7", "MONGO_INITDB_ROOT_USERNAME: me, MONGO_INITDB_ROOT_PASSWORD: pw"), Some("pw")),
        (job("mongo:7", "MONGO_INITDB_ROOT_PASSWORD: pw"), None),
    ] {
        let (routine, _) = routine(&[NODE, (CI, &format!("on: push\njobs: {{ a: {jobs} }}"))]);
        let server = &routine.services.running[0];
        assert_eq!(server.needs_password.then_some(&*server.password), expected, "{jobs}");
    }
}

fn in_one_job(files: &[(&str, &str)], steps: &str) -> Routine {
    routine(&[files, &[(CI, &format!("on: push\njobs: {{ a: {{ steps: [{steps}] }} }}"))]].concat()).0
}

#[test]
fn each_test_starts_the_servers_that_its_job_has_in_the_background() {
    let steps = "{ run: sleep 9 }, { run: 'npm start &', env: { PORT: 81 } }, { run: sleep 5 },
        { run: 'curl --retry 9 http://localhost:81' }, { run: 'docker run a &' }, { run: npm test }";
    assert_eq!(
        outline(&in_one_job(&[NODE], steps)),
        [
            "test: (export PORT=81\nnpm start &) || true\n(sleep 5) || true\n(curl --retry 9 http://localhost:81) || true\nnpm test"
        ]
    );
    let script = ("test.sh", "node server.js &\nuntil curl -s localhost:81; do sleep 1; done\nnpm test");
    assert_eq!(outline(&in_one_job(&[NODE, script], "{ run: bash test.sh }")), ["test: bash test.sh"]);
}

#[test]
fn the_projects_own_tests_get_what_the_job_gave_those_that_they_stand_for() {
    let steps = "{ run: make migrate_dev }, { run: cp ci/check/a.yml config }, { run: A=1 ./run_tests.sh, env: { URL: db } }";
    let routine = in_one_job(&[NODE], steps);
    let commands: Vec<_> = routine.checks.iter().map(|check| &*check.command).collect();
    assert_eq!(commands, ["make migrate_dev", "cp ci/check/a.yml config", "export URL=db A=1\nnpm test"]);
    assert_eq!(routine.passed_over, ["./run_tests.sh"]);
}

#[test]
fn each_set_up_command_starts_in_its_own_folder() {
    let routine =
        in_one_job(&[NODE], "{ run: 'touch a; touch b; touch c', working-directory: x }, { run: npm test }");
    assert_eq!(
        routine.checks[0].command,
        ["a", "b", "c"].map(|name| format!("(cd ./x\ntouch {name})")).join("\n")
    );
}

#[test]
fn each_ecosystem_takes_the_test_commands_that_people_write() {
    let scripts = r#"{ "scripts": { "test": "a", "test:unit": "b", "test:e2e": "jest -c e2e.json", "e2e": "playwright test" } }"#;
    let (node, go) = (("package.json", scripts), ("go.mod", "module a"));
    let (cargo, gems) = (("Cargo.toml", "[package]\nname = 'a'"), ("Gemfile", "gem 'rake'"));
    type All<'a, T> = &'a [T];
    let table: [(All<_>, All<&str>, All<&str>); 28] = [
        (&[node], &["npm run test:e2e"], &["npm run test:e2e"]),
        (&[node], &["npm run test:unit", "npm run e2e"], &["npm run test:unit"]),
        (&[go], &["go test ./api"], &["go test ./api", "go test ./..."]),
        (&[go], &["go test ./...", "go test -tags db ./api"], &["go test ./...", "go test -tags db ./api"]),
        (&[go], &["go test ./... -p 1 -race", "./e2e.sh"], &["go test ./... -p 1 -race"]),
        (&[go], &["godotenv -f .test.env go test ./..."], &["godotenv -f .test.env go test ./..."]),
        (&[go], &["gotestsum --format testname -- -tags db ./..."], &["go test -tags db ./..."]),
        (&[cargo], &["cargo nextest run --all-features --profile ci"], &["cargo test --all-features"]),
        (
            &[gems, ("Rakefile", "task default: %i[rubocop spec]")],
            &["bundle exec rake"],
            &["bundle exec rake"],
        ),
        (&[gems, ("Rakefile", "task default: :docs")], &["bundle exec rake"], &[]),
        (&[PYTHON], &["coverage run --module manage test"], &["coverage run --module manage test"]),
        (&[PYTHON], &["sudo apt-get install a\nif true; then pytest; fi"], &[": \nif true; then pytest; fi"]),
        (
            &[PYTHON],
            &["if true; then\napt-get install a && pytest db; fi"],
            &["if true; then\n: && pytest db; fi"],
        ),
        (&[node, ("ci.sh", "npm run test:unit &\nwait")], &["bash ci.sh"], &["npm test"]),
        (&[node], &["docker run -e DB=a_test postgres", "npm run test:unit"], &["npm run test:unit"]),
        (&[node], &["npm run test:unit -- -g 'a & b'"], &["npm run test:unit -- -g 'a & b'"]),
        (&[node], &["URL=a ./e2e.sh"], &["npm test"]),
        (
            &[("settings.gradle", ""), ("build.gradle", "plugins { id 'java' }")],
            &["gradle build", "./e2e.sh"],
            &["gradle build"],
        ),
        (&[PYTHON], &["pytest", "cp pg.env .env", "python -m pytest"], &["pytest", "python -m pytest"]),
        (
            &[PYTHON],
            &["playwright install", "pytest --ignore=tests/e2e -m 'not e2e'"],
            &["pytest --ignore=tests/e2e -m 'not e2e'"],
        ),
        (&[PYTHON], &["A=(-v)\npytest ${A[@]}"], &["A=(-v)\npytest ${A[@]}"]),
        (
            &[go, ("Makefile", "it:\n\tnpm ci\n\tgo test ./db")],
            &["go test ./a", "make it"],
            &["go test ./a", "go test ./db", "go test ./..."],
        ),
        (&[go], &["go test -run '^$' ./...", "go test ./..."], &["go test ./..."]),
        (
            &[cargo],
            &["cargo llvm-cov --lcov --output-path a -- --test-threads 1"],
            &["cargo test -- --test-threads 1"],
        ),
        (
            &[PYTHON],
            &["coverage run -m pytest", "python -m pytest", "py.test --cov"],
            &["coverage run -m pytest"],
        ),
        (&[PYTHON], &["./manage.py test", "coverage run --source=a manage.py test"], &["./manage.py test"]),
        (
            &[node],
            &["A=$(openssl rand -hex 2)\necho \"KEY=k$A\" >> $GITHUB_ENV", "npm test"],
            &["KEY=k1234 npm test"],
        ),
        (
            &[node],
            &["echo KEY=$(openssl rand -base64 4) >> $GITHUB_ENV", "npm test"],
            &["KEY='123456==' npm test"],
        ),
    ];
    for (files, steps, expected) in table {
        let steps: Vec<_> = steps.iter().map(|run| serde_json::json!({ "run": run }).to_string()).collect();
        let Routine { checks, .. } = in_one_job(files, &steps.join(", "));
        let tests = checks.iter().filter(|check| check.kind == CheckKind::Test);
        assert_eq!(tests.map(|check| &*check.command).collect::<Vec<_>>(), expected, "{steps:?}");
    }
}

#[test]
fn tests_that_need_a_missing_server_run_only_if_there_are_no_others() {
    let lacking = "a: { services: { s: { image: rqlite/rqlite, ports: ['4001:4001'] } }, env: { DB: 'http://localhost:4001' }, steps: [{ run: npm test }] }";
    let of = |others| routine(&[NODE, (CI, &format!("on: push\njobs: {{ {lacking}, {others} }}"))]).0;
    assert_eq!(outline(&of("")), ["test: DB=http://localhost:4001 npm test"]);
    assert_eq!(outline(&of("b: { steps: [{ run: npm test }] }")), ["test: npm test"]);
}

#[test]
fn go_is_compiled_once_for_tests_that_look_for_races() {
    let files = [("go.mod", "module a"), ("Makefile", "test:\n\tgo test -race ./...")];
    let expected = ["build: go build -race ./...", "vet: go vet -race ./...", "test: make test"];
    assert_eq!(outline(&in_one_job(&files, "{ run: make test }")), expected);
}

#[test]
fn go_may_list_the_packages_to_test_and_is_compiled_once_without_c() {
    for list in ["$(go list ./... | grep -v mocks)", "`go list ./... | grep -v mocks`"] {
        let steps = format!("{{ run: 'CGO_ENABLED=0 go test {list}' }}, {{ run: ./api_tests.sh }}");
        let routine = in_one_job(&[("go.mod", "module a")], &steps);
        assert_eq!(routine.passed_over, ["./api_tests.sh"]);
        let expected = ["build ./...", "vet ./...", &format!("test {list}")]
            .map(|rest| format!("CGO_ENABLED=0 go {rest}"));
        assert_eq!(commands(&routine), expected);
    }
}

#[test]
fn the_repositorys_own_scripts_run_if_they_come_before_its_tests() {
    let scripts = r#"{ "scripts": { "test": "a", "fixtures": "node a.js", "unused": "knip", "e2e": "playwright test" } }"#;
    let files = [
        ("package.json", scripts),
        ("Makefile", "keys: node_modules\n\topenssl genrsa\nnode_modules:\n\tnpm ci"),
    ];
    for (command, expected) in [
        ("node bin/create-tables.js", "node bin/create-tables.js"),
        ("npm run fixtures", "npm run fixtures"),
        ("make keys", "make keys"),
        ("sudo -u postgres createuser app", "PGUSER=postgres createuser app"),
        ("npm run unused", ""),
        ("npm run e2e", ""),
        ("node bin/check-links.js", ""),
        ("node bin/publish.js", ""),
        ("make unknown", ""),
        ("python3 a.py", ""),
    ] {
        let set_up = |steps: String| -> String {
            let checks = in_one_job(&files, &steps).checks.into_iter();
            checks.filter(|check| check.kind == CheckKind::Setup).map(|check| check.command).collect()
        };
        assert_eq!(set_up(format!("{{ run: {command} }}, {{ run: npm test }}")), expected);
        assert_eq!(set_up(format!("{{ run: npm test }}, {{ run: {command} }}")), "");
    }
}

#[test]
fn a_front_end_is_built_with_the_install_of_the_project_that_needs_it() {
    let makefile = "ui:\n\t(cd ui && yarn build)\ntest:\n\tgo test ./...\n\tcd ui && yarn test";
    let files = [("go.mod", "module a"), ("Makefile", makefile), ("ui/package.json", "{}")];
    let steps = "{ uses: actions/setup-node@v4, with: { node-version: 20.x } }, { run: '(cd ui && yarn)' }, { run: make ui },
        { run: npm run lint, working-directory: ui }, { run: npm run build:css, working-directory: ui },
        { run: \"(cd ui && npm ci)\\nmake push\" }, { run: make test }, { run: npm run build }";
    let routine = in_one_job(&files, steps);
    let expected = ["(cd ui && yarn)", "make ui", "cd ./ui\nnpm run build:css"];
    assert_eq!(routine.fetches, expected.map(|script| format!("use_node_managers\n{script}")));
    assert_eq!(routine.system, ["nodejs=20"]);
    assert_eq!(outline(&routine).pop().unwrap(), "test: go test ./...");
}

#[test]
fn tests_that_a_script_of_another_language_starts_are_named() {
    let manifest =
        r#"{ "scripts": { "ci": "npm run back", "back": "go test -tags db ./...", "front": "jest" } }"#;
    let workflow = "on: push\njobs: { a: { steps: [{ run: npm run ci }, { run: npm run front }] } }";
    let survey = Survey::of(&[("go.mod", "module a"), ("package.json", manifest), (CI, workflow)]);
    let go = discover(&survey).projects.into_iter().find(|one| one.ecosystem.name() == "go").unwrap();
    assert_eq!(read(&survey, &go, &[]).passed_over, ["npm run ci"]);
}

#[test]
fn a_job_for_a_browser_adds_no_check() {
    let of = |project, unit: &str, browser: &str| {
        let workflow = format!(
            "on: push\njobs: {{ a: {{ steps: [{unit}] }}, b: {{ env: {{ A: 1 }}, steps: [{{ run: playwright install chromium }}, {browser}] }} }}"
        );
        let (routine, _) = routine(&[project, (CI, &workflow)]);
        (outline(&routine), routine.fetches, routine.passed_over)
    };
    let (checks, fetches, passed_over) = of(PYTHON, "{ run: pytest }", "{ run: pytest tests_e2e }");
    assert_eq!([checks, fetches, passed_over], [vec!["test: pytest"], vec![], vec!["pytest tests_e2e"]]);
    assert_eq!(of(PYTHON, "{ run: pytest }", "{ run: pytest unit integration }").0.len(), 2);
    assert_eq!(of(PYTHON, "{ run: pytest }", "{ run: pytest integ_tests }").0, ["test: pytest"]);
    assert_eq!(of(PYTHON, "{ run: pytest }", "{ run: pytest integration }, { run: pytest e2e }").0.len(), 2);
    let node =
        ("package.json", r#"{ "scripts": { "build": "a", "test:unit": "b", "test": "playwright test" } }"#);
    let (checks, _, passed_over) =
        of(node, "{ run: 'npm run build; npm run test:unit' }", "{ run: 'npm run build; npm test' }");
    assert_eq!(
        [checks, passed_over],
        [vec!["build: npm run build", "test: npm run test:unit"], vec!["npm test"]]
    );
}

#[test]
fn a_matrix_of_databases_gives_the_entry_for_an_upgraded_driver_and_the_servers_of_each_test() {
    let of = |test: &str, package: &str| {
        let workflow = format!(
            "on: push\njobs: {{ a: {{ strategy: {{ matrix: {{ db: [mysql, postgres] }} }}, services: {{ db: {{ image: '${{{{ matrix.db }}}}' }} }},
                env: {{ DB: '${{{{ matrix.db }}}}' }}, steps: [{{ run: '{test}' }}] }} }}"
        );
        let survey = Survey::of(&[PYTHON, (CI, &workflow)]);
        let routine =
            Routine::of(&survey, &Config::default(), &discover(&survey).projects[0], &[package.to_owned()]);
        (routine.checks[0].command.clone(), routine.services.running.len())
    };
    assert_eq!(of("pytest", "django"), ("DB=mysql pytest".to_owned(), 1));
    assert_eq!(of("pytest", "psycopg2-binary"), ("DB=postgres pytest".to_owned(), 1));
    assert_eq!(of("pytest --db ${{ matrix.db }}", "django").1, 2);
}

#[test]
fn cargo_builds_as_its_tests_do() {
    let steps = "{ run: cargo check --tests }, { uses: actions-rs/cargo@v1, with: { command: test, args: --all-features }, env: { RUSTFLAGS: -D warnings } }";
    let routine = in_one_job(&[("Cargo.toml", "[package]\nname = 'a'")], steps);
    let expected = [
        "build: RUSTFLAGS='-D warnings' cargo build --workspace --tests --examples --all-features",
        "test: RUSTFLAGS='-D warnings' cargo test --all-features",
    ];
    assert_eq!(outline(&routine), expected);
    assert!(routine.passed_over.is_empty());
}

#[test]
fn a_makefile_may_look_a_program_up_and_build_one_variable_from_another() {
    let makefile = "SHELL_OF ?= $(shell command -v bash 2> /dev/null)\nRUN = $(SHELL_OF) -e\nLOOP = $(LOOP)\ntest:\n\t$(RUN) test.sh $(LOOP)\n";
    let routine = in_one_job(&[PYTHON, ("Makefile", makefile), ("test.sh", "pytest")], "{ run: make test }");
    assert_eq!(outline(&routine), ["test: make test"]);
}

#[test]
fn the_projects_own_tests_stand_in_for_no_end_to_end_tests_and_none_of_another_language() {
    let makefile = ("Makefile", "unit:\n\tgo test $$PACKAGES\ntest:\n\tgo test ./a\n");
    for (manifest, steps, checks, passed_over) in [
        (("go.mod", "module a"), "{ run: make unit }, { run: make e2e }", vec!["make unit"], 1),
        (
            PYTHON,
            "{ run: pytest a }, { run: pytest --ignore e2e $B }",
            vec!["pytest a", "python -m pytest"],
            1,
        ),
        (NODE, "{ run: make test }, { run: docker compose run a sh -c 'pytest' }", vec!["npm test"], 0),
        (NODE, "{ run: docker compose run a npm test }", vec!["npm test"], 1),
    ] {
        let routine = in_one_job(&[manifest, makefile, ("test_a.py", "")], steps);
        let tests = routine.checks.iter().filter(|check| check.kind == CheckKind::Test);
        assert_eq!(tests.map(|check| &check.command).collect::<Vec<_>>(), checks, "{steps}");
        assert_eq!(routine.passed_over.len(), passed_over, "{steps}");
    }
}

#[test]
fn a_job_that_ships_counts_up_to_its_last_test_if_no_other_job_tests() {
    let release = "release: { services: { db: { image: 'postgres:16' } },
        steps: [{ run: npx prisma migrate deploy }, { run: 'npm run test:unit' }, { run: npx eslint . }, { run: npm publish }] }";
    let calls = "deploy: { uses: ./.github/workflows/ship.yml }";
    let called = format!("on: workflow_call\njobs: {{ {} }}", release.replace("release", "a"));
    let tested = "a: { steps: [{ run: npm test }] }";
    let its_own = vec!["npx prisma migrate deploy", "npm run test:unit"];
    for (jobs, expected) in [
        (release.to_owned(), its_own.clone()),
        (calls.to_owned(), its_own),
        (format!("{release}, {tested}"), vec!["npm test"]),
        (format!("{calls}, {tested}"), vec!["npm test"]),
        ("publish: { steps: [{ run: npx eslint . }, { run: npm publish }] }".to_owned(), vec!["npm test"]),
    ] {
        let workflow = format!("on: push\njobs: {{ {jobs} }}");
        let called = (".github/workflows/ship.yml", if jobs.contains("uses") { called.as_str() } else { "" });
        let (routine, _) = routine(&[NODE, (CI, &workflow), called]);
        let checks = routine.checks.iter().filter(|check| check.kind != CheckKind::Build);
        assert_eq!(checks.map(|check| &check.command).collect::<Vec<_>>(), expected, "{jobs}");
        assert_eq!(routine.services.running.len(), expected.len() - 1, "{jobs}");
    }
}

#[test]
fn end_to_end_tests_run_if_a_plain_runner_starts_them_and_nothing_drives_a_browser() {
    for (script, dependency, runs) in [
        ("A=1 cucumber-js --exit", "supertest", true),
        ("dotenv -e .env.test -- jest -i", "supertest", true),
        ("node --env-file=.env --import tsx --test e2e", "supertest", true),
        ("tsx --test e2e/a.ts", "supertest", true),
        ("ava e2e", "supertest", true),
        ("cucumber-js", "nightwatch", false),
        ("ava --update-snapshots", "supertest", false),
        ("node serve.js --test", "supertest", false),
        ("taplo check", "supertest", false),
    ] {
        let manifest = serde_json::json!({ "scripts": { "test": "a", "test:e2e": script }, "devDependencies": { dependency: "1" } });
        let routine = in_one_job(&[("package.json", &manifest.to_string())], "{ run: 'npm run test:e2e' }");
        let is_taken = routine.checks.iter().any(|check| check.command == "npm run test:e2e");
        assert_eq!((is_taken, routine.passed_over.is_empty()), (runs, runs), "{script}");
    }
}

#[test]
fn only_true_and_false_are_booleans() {
    let routine = in_one_job(&[PYTHON], "{ run: pytest, env: { A: off, B: yes, C: n, D: True } }");
    assert_eq!(outline(&routine), ["test: A=off B=yes C=n D=true pytest"]);
}
