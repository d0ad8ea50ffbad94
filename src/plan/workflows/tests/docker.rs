//! Workflows that use Docker, which no sandbox has.

use super::*;

#[test]
fn a_script_may_look_after_its_servers_with_docker() {
    let compose = ("compose.yml", "services: { db: { image: 'postgres:16' } }");
    for (docker, runs) in [
        (
            "docker compose -f compose.yml up -d db\ndocker compose exec -T db pg_isready\ndocker compose down",
            true,
        ),
        ("docker run -d -p 5432:5432 postgres:16", true),
        ("docker compose up -d\ndocker compose exec app ./migrate", false),
        ("docker compose up --exit-code-from app", false),
        ("docker run --rm postgres:16 psql -d app -f a.sql", false),
    ] {
        let script = format!("{docker}\nnpm run test:unit");
        let routine = in_one_job(&[NODE, compose, ("ci-test.sh", &script)], "{ run: sh ci-test.sh }");
        assert_eq!(
            [outline(&routine).pop().unwrap()],
            [if runs { "test: PATH=/opt/twinrun/no-docker:$PATH sh ci-test.sh" } else { "test: npm test" }],
            "{docker}"
        );
        assert!(!runs || routine.services.running.len() == 1, "{docker}");
    }
    let manifest = ("package.json", r#"{ "scripts": { "pretest": "docker-compose up -d", "test": "a" } }"#);
    for steps in ["{ run: npm test }", ""] {
        let routine = in_one_job(&[manifest, compose], steps);
        assert_eq!(outline(&routine), ["test: PATH=/opt/twinrun/no-docker:$PATH npm test"]);
        assert_eq!(routine.services.running.len(), 1);
    }
}

const IN_COMPOSE: [(&str, &str); 8] = [
    PYTHON,
    ("src/test_a.py", ""),
    (
        "local.yml",
        "services:
  base: &base
    build: { context: ., dockerfile: docker/Dockerfile, target: dev }
    env_file: [.env, { path: .envs/.db }]
    environment: { LEVEL: '${LEVEL:-1}', ABSENT: , DATA: /app/data }
  app: { <<: *base, depends_on: [db] }
  db: { build: docker/db, env_file: .envs/.db, ports: ['5433:5432'] }
  mail: { image: mailpit }",
    ),
    (
        "docker/Dockerfile",
        "ARG VERSION=3.12\r\nFROM python:${VERSION}-slim AS base\r\nENV PIP_USER=1 \\\r\n  # why\r\n  MODE=base\r\nWORKDIR /app
RUN --mount=type=cache,target=/a apt-get update && apt-get install -y gettext && mkdir -p /vol/media /var/a
COPY ./src .\nCOPY pyproject.toml .\nCOPY docker/entrypoint.sh /start\nENTRYPOINT [\"/start\"]
FROM base AS dev\nENV MODE dev\nFROM base\nENV MODE=live",
    ),
    ("docker/entrypoint.sh", "export URL=\"postgres://${POSTGRES_USER}@db\"\nexport WHO=$(whoami)\nif [ -z \"${A:-}\" ]; then\n  export A=1\nfi\nif b; then\n  export B=1\nfi\nexec \"$@\""),
    ("docker/db/Dockerfile", "FROM docker.io/postgres:16"),
    (".envs/.db", "POSTGRES_USER=me\nPOSTGRES_PASSWORD=pw"),
    (".env-dist", "TOKEN=never-in-a-command"),
];

#[test]
fn tests_in_a_container_of_the_repository_get_its_folder_variables_and_servers() {
    let workflow = "on: push
env: { LEVEL: 2, SHARD: 3, UNSEEN: 4 }
jobs:
  a:
    steps:
      - run: docker compose -f local.yml build
      - run: |
          docker compose -f local.yml run --rm -e SHARD -u root \\
            app sh -c \"
              python manage.py migrate && pytest -k 'a or b'
            \"";
    let (routine, project) = routine(&[&IN_COMPOSE[..], &[(CI, workflow)]].concat());
    let prelude = "cd ./src\n/opt/twinrun/places '/app=/work/src' /vol/media\nexport MODE=dev
. /opt/twinrun/env-files /work/.env-dist /work/.env /work/.envs/.db
export DATA=/work/src/data LEVEL=2 SHARD=3\nexport URL=\"postgres://${POSTGRES_USER}@db\"\n[ -n \"${A:-}\" ] || export A=1\n";
    let commands: Vec<&str> = routine.checks.iter().map(|check| check.command.as_str()).collect();
    assert_eq!(
        commands,
        [format!("{prelude}python manage.py migrate"), format!("{prelude}pytest -k 'a or b'")]
    );
    assert_eq!(servers(&routine), ["postgresql=16 me:pw@db:5432/"]);
    assert_eq!(project.toolchain.unwrap().version, "3.12");
    assert!(routine.system[0].starts_with("gettext") && routine.passed_over.is_empty());
}

#[test]
fn a_container_is_entered_only_for_tests_that_run_nowhere_else() {
    let makefile = (
        "Makefile",
        "DC = docker-compose -f local.yml\ntest:\n\t$(DC) up -d\n\t$(DC) exec -T app pytest -q\n",
    );
    let tasks =
        ("run", "#!/bin/sh\ntest() {\n  docker compose -f local.yml run app pytest \"$@\"\n}\n\"$@\"");
    for (steps, last_line, is_inside) in [
        ("{ run: make test }", "pytest -q", true),
        ("{ run: docker compose run app pytest -q, env: { COMPOSE_FILE: local.yml } }", "pytest -q", true),
        (
            "{ run: docker build --target dev -f docker/Dockerfile -t a . && docker run --rm a:latest pytest -q }",
            "pytest -q",
            true,
        ),
        (
            "{ run: docker build -f docker/Dockerfile -t a . && docker run --rm b pytest -q }",
            "python -m pytest",
            false,
        ),
        ("{ run: ./run test -q }", "pytest -q", true),
        ("{ run: pytest -v }, { run: make test }", "pytest -v", false),
        ("{ run: docker compose -f local.yml run mail pytest -q }", "python -m pytest", false),
        ("{ run: docker compose -f local.yml run app pytest $UNSET }", "python -m pytest", false),
        ("{ run: docker compose -f local.yml run app pytest -q || true }", "python -m pytest", false),
    ] {
        let checks = in_one_job(&[&IN_COMPOSE[..], &[makefile, tasks]].concat(), steps).checks;
        let tests: Vec<&Check> = checks.iter().filter(|check| check.kind == CheckKind::Test).collect();
        let [Check { command, .. }] = tests.as_slice() else { panic!("{steps}") };
        assert_eq!(
            (command.lines().last().unwrap(), command.contains("MODE=dev")),
            (last_line, is_inside),
            "{steps}"
        );
    }
}

#[test]
fn tests_against_the_projects_own_image_give_way_to_those_of_another_job() {
    for (image, checks) in [("app", 1), ("redis", 2)] {
        let workflow = format!(
            "on: push\njobs:
  a: {{ steps: [{{ run: docker build -t app . }}, {{ run: docker run -d {image} }}, {{ run: pytest --live }}] }}
  b: {{ steps: [{{ run: pytest }}] }}"
        );
        let (routine, _) = routine(&[PYTHON, (CI, &workflow)]);
        assert_eq!((routine.checks.len(), routine.passed_over.len()), (checks, 2 - checks), "{image}");
    }
}

#[test]
fn a_container_may_hold_a_project_below_the_folder_of_its_job() {
    let files = [
        ("api/requirements.txt", "pytest"),
        ("api/Dockerfile", "FROM python\nWORKDIR /srv\nENV A=1\nCOPY . ."),
        ("compose.yml", "services: { web: { build: api } }"),
    ];
    let routine = in_one_job(&files, "{ run: docker compose run web pytest }");
    assert_eq!(outline(&routine), ["test: /opt/twinrun/places '/srv=/work/api'\nexport A=1\npytest"]);
    let unread = "docker compose run $SERVICE pytest";
    assert_eq!(in_one_job(&files, &format!("{{ run: {unread} }}")).passed_over, [unread]);
}

#[test]
fn tests_that_hide_behind_compose_get_its_servers_and_the_example_of_its_variables() {
    let files = [
        PYTHON,
        ("test_a.py", ""),
        (".env.example", "A=1"),
        ("compose.yml", "services: { db: { image: 'postgres:9.6' } }"),
    ];
    let routine = in_one_job(&files, "{ run: docker compose run $SERVICE pytest }");
    assert_eq!(outline(&routine), ["copy .env.example: cp .env.example .env", "test: python -m pytest"]);
    assert_eq!(servers(&routine), ["postgresql=10 postgres:@db:5432/"]);
    assert_eq!(outline(&in_one_job(&files, "{ run: pytest $PART }")), ["test: python -m pytest"]);
}

#[test]
fn with_no_workflow_tests_get_the_settings_of_the_container_that_mounts_the_project() {
    let (database, mount) =
        ("db: { image: 'postgres:16', ports: ['5433:5432'] }", "volumes: ['.:/usr/src/app']");
    for (mount, beside, dotenv, is_inside) in [
        (mount, database, None, true),
        (mount, database, Some((".env.example", "A=1")), false),
        (mount, "mail: { image: mailpit }", None, false),
        ("volumes: ['./media:/usr/src/app/media']", database, None, false),
    ] {
        let compose = format!(
            "services: {{ web: {{ build: ., {mount}, env_file: .env.docker, environment: [HOST=db, 'PORT=${{PORT}}'] }}, {beside} }}"
        );
        let files = [
            NODE,
            ("compose.yml", &compose),
            ("Dockerfile", "FROM node\nWORKDIR /usr/src/app\nCOPY . ."),
            (".env.docker-example", "TOKEN=never-in-a-command"),
        ];
        let (routine, _) = routine(&[&files, dotenv.as_slice()].concat());
        let inside = ". /opt/twinrun/env-files /work/.env.docker-example /work/.env.docker
export HOST=db\nunset NODE_ENV RAILS_ENV RACK_ENV\nnpm test";
        assert_eq!(
            commands(&routine).last(),
            Some(if is_inside { &inside } else { &"npm test" }),
            "{compose}"
        );
        let ports: Vec<u16> = routine.services.running.iter().map(|one| one.port).collect();
        assert_eq!(
            ports,
            Vec::from_iter((beside == database).then_some(if is_inside { 5432 } else { 5433 }))
        );
    }
}

#[test]
fn a_development_container_gives_way_to_pytests_settings_and_brings_no_secret_or_clash() {
    let planned = |more_services: &str, more_files: &[(&str, &str)]| {
        let compose = format!(
            "services: {{ web: {{ build: api, volumes: ['./api:/usr/src'], environment: [KEY, DJANGO_SETTINGS_MODULE=dev] }}, \
             db: {{ image: postgres }}, {more_services} }}"
        );
        let files = [
            ("compose.yml", &*compose),
            ("api/Dockerfile", "FROM python\nWORKDIR /usr/src"),
            ("api/pyproject.toml", PYTHON.1),
            ("api/test_a.py", ""),
        ];
        let (routine, _) = routine(&[&files, more_files].concat());
        (commands(&routine).concat(), routine.services.running.len())
    };
    let (bare, settings) = ("python -m pytest".to_owned(), "[pytest]\nDJANGO_SETTINGS_MODULE = tests");
    assert_eq!(
        planned("", &[("api/pytest.ini", settings)]),
        (format!("export DJANGO_SETTINGS_MODULE=dev\nunset DJANGO_SETTINGS_MODULE\n{bare}"), 1)
    );
    assert_eq!(planned("", &[(".env", "KEY=secret")]), (bare.clone(), 1));
    assert_eq!(planned("other: { image: postgres, ports: ['5433:5432'] }", &[]), (bare, 2));
}
