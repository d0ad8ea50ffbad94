//! Each of a workflow's tests runs once, on its job's toolchain, and nothing runs in the place of what is no test.

use super::*;

fn with_jobs(files: &[(&str, &str)], jobs: &str) -> Routine {
    routine(&[files, &[(CI, &format!("on: push\njobs: {{ {jobs} }}"))]].concat()).0
}

fn tests_of(routine: &Routine) -> Vec<&str> {
    let tests = routine.checks.iter().filter(|check| check.kind == CheckKind::Test);
    tests.map(|check| check.command.as_str()).collect()
}

#[test]
fn a_script_is_read_as_each_entry_of_the_matrix_runs_it() {
    let steps = r#"{ run: "if [ '${{ matrix.db }}' = pg ]; then\n docker pull a\nelse\n echo DB=file >> $GITHUB_ENV\nfi" },
        { run: "case ${{ matrix.db }} in\n sqlite) npm test ;;\n pg) npm run test:unit ;;\nesac" }"#;
    let routine = with_jobs(
        &[NODE],
        &format!("a: {{ strategy: {{ matrix: {{ db: [sqlite, pg] }} }}, steps: [{steps}] }}"),
    );
    assert_eq!(outline(&routine), ["test: DB=file npm test", "test:unit: npm run test:unit"]);
}

#[test]
fn what_a_step_hands_on_replaces_the_jobs_variable_and_is_known_to_expressions() {
    let steps =
        "{ run: echo DB=pg >> $GITHUB_ENV }, { run: npm test, env: { URL: \"${{ env.DB || 'none' }}://\" } }";
    let routine = with_jobs(&[NODE], &format!("a: {{ env: {{ DB: file }}, steps: [{steps}] }}"));
    assert_eq!(tests_of(&routine), ["DB=pg URL=pg:// npm test"]);
}

#[test]
fn a_step_that_an_entry_of_the_matrix_may_fail_is_left_out() {
    let matrix = "{ include: [{ script: test, trial: false }, { script: 'test:unit', trial: true }] }";
    let step = "{ run: 'npm run ${{ matrix.script }}', continue-on-error: '${{ matrix.trial }}' }";
    let routine = with_jobs(&[NODE], &format!("a: {{ strategy: {{ matrix: {matrix} }}, steps: [{step}] }}"));
    assert_eq!(tests_of(&routine), ["npm run test"]);
}

#[test]
fn a_container_that_is_only_named_for_tests_runs_none() {
    for (command, may_test) in [
        ("docker inspect app:test", false),
        ("docker compose -f test.yml logs", false),
        ("docker build -t app-test .", false),
        ("docker build -t app --target test .", true),
        ("docker run app test", true),
        ("docker logs -f a & docker run app test", true),
    ] {
        let routine = in_one_job(&[NODE], &format!("{{ run: npm run test:unit }}, {{ run: '{command}' }}"));
        assert_eq!(tests_of(&routine).contains(&"npm test"), may_test, "{command}");
    }
}

#[test]
fn an_option_does_not_make_a_test_a_preparation() {
    let routine = in_one_job(&[PYTHON], "{ run: just docker-test --migrations }");
    assert_eq!(routine.passed_over, ["just docker-test --migrations"]);
}

#[test]
fn the_toolchain_is_that_of_the_jobs_nearest_to_the_checks() {
    let job = |name: &str, version: &str, run: &str| {
        format!(
            "{name}: {{ steps: [{{ uses: actions/setup-node@v4, with: {{ node-version: {version} }} }}, {{ run: {run} }}] }}"
        )
    };
    let files = [("package.json", r#"{ "scripts": { "test": "a", "lint": "b" } }"#)];
    let (lints, hides) = (job("a", "18", "npm run lint"), job("b", "20", "docker run a test"));
    let tests = job("c", "22", "npm test");
    for (jobs, version) in
        [(vec![&*lints], "18"), (vec![&lints, &hides], "20"), (vec![&lints, &hides, &tests], "22")]
    {
        assert_eq!(with_jobs(&files, &jobs.join(", ")).toolchain.unwrap().version, version);
    }
}

#[test]
fn a_job_of_codeql_is_read_only_if_it_names_tests() {
    for (run, expected) in [
        ("db:migrate", &["npm test"][..]),
        ("db:migrate && npm run test:unit", &["npm run db:migrate", "npm run test:unit"]),
    ] {
        let routine = in_one_job(
            &[NODE],
            &format!("{{ uses: github/codeql-action/init@v3 }}, {{ run: npm run {run} }}"),
        );
        assert_eq!(commands(&routine), expected);
    }
    let files = [("settings.gradle", ""), ("build.gradle", "")];
    let routine = in_one_job(&files, "{ uses: github/codeql-action/init@v3 }, { run: gradle build }");
    assert!(!commands(&routine).contains(&"gradle build"));
}

#[test]
fn a_list_of_go_packages_is_whole_if_it_has_each_one_with_tests() {
    let files = [("go.mod", "module a"), ("a_test.go", ""), ("b/b_test.go", ""), ("c/c.go", "")];
    for (run, is_whole) in [
        ("go test -p 1 . ./b/", true),
        ("go test ./b ./c", false),
        ("go test -run A . ./b", false),
        ("go test -coverpkg ./b .", false),
    ] {
        let routine = in_one_job(&files, &format!("{{ run: {run} }}"));
        assert_eq!(tests_of(&routine), if is_whole { vec![run] } else { vec![run, "go test ./..."] });
    }
}

#[test]
fn go_installs_a_tool_at_the_version_that_the_module_requires() {
    let steps = "{ run: go install example.com/tool }, { run: go test ./... }, { run: npm test }";
    assert_eq!(
        in_one_job(&[("go.mod", "module a\nrequire example.com/tool v1.0.0")], steps).fetches,
        ["go install example.com/tool"]
    );
    assert!(in_one_job(&[("go.mod", "module example.com/tool")], steps).fetches.is_empty());
    assert!(in_one_job(&[NODE], steps).fetches.is_empty());
}

#[test]
fn cargo_tests_a_whole_workspace_that_has_no_package_or_default_at_its_root() {
    let member = |name: &str| format!("[package]\nname = '{name}'\nversion = '1.0.0'");
    for (rest, is_whole) in [("", true), ("default-members = ['a']", false), (&*member("root"), false)] {
        let root = format!("[workspace]\nmembers = ['a', 'b']\n{rest}");
        let files = [("Cargo.toml", &*root), ("a/Cargo.toml", &member("a")), ("b/Cargo.toml", &member("b"))];
        let routine = in_one_job(&files, "{ run: cargo test --all-targets }");
        assert_eq!(tests_of(&routine) == ["cargo test --all-targets"], is_whole, "{rest}");
    }
}

#[test]
fn a_frameworks_own_type_check_stands_for_tsc() {
    let manifest = r#"{ "scripts": { "check": "svelte-kit sync && svelte-check" }, "devDependencies": { "typescript": "5" } }"#;
    let files = [("package.json", manifest), ("tsconfig.json", "{}")];
    for routine in [routine(&files).0, in_one_job(&files, "{ run: npm run check }")] {
        assert_eq!(outline(&routine), ["typecheck: npm run check"]);
    }
}

#[test]
fn tests_in_a_browser_are_known_by_their_steps_title_or_the_member_that_runs_them() {
    let steps = "{ run: npx playwright install chromium }, { run: npm test }, { name: Tests (browser), run: npm run test:unit }";
    assert_eq!(tests_of(&in_one_job(&[NODE], steps)), ["npm test"]);
    for other in [
        steps.replace("(browser)", "(no browser)"),
        steps.replace("test:unit", "test:unit && npx playwright test"),
    ] {
        assert_eq!(tests_of(&in_one_job(&[NODE], &other)), ["npm test", "npm run test:unit"]);
    }

    let root = r#"{ "workspaces": ["web"], "packageManager": "bun@1.2.0", "scripts": { "test": "bun run --filter site test" } }"#;
    for (script, expected) in [("playwright test", &[][..]), ("vitest run", &["bun run test"])] {
        let member = format!(
            r#"{{ "name": "site", "scripts": {{ "test": "{script}" }}, "devDependencies": {{ "@playwright/test": "1" }} }}"#
        );
        let files = [("package.json", root), ("web/package.json", &member), ("web/a.spec.ts", "")];
        assert_eq!(tests_of(&routine(&files).0), expected);
    }
}

#[test]
fn a_substitution_is_one_word_of_an_assignment() {
    let routine = in_one_job(&[PYTHON], "{ run: 'LOG=$(pytest -n 2)' }, { run: 'AT=$(date -u)/a pytest' }");
    assert_eq!(
        (tests_of(&routine), &*routine.passed_over),
        (vec!["AT=$(date -u)/a pytest"], &["LOG=$(pytest -n 2)".to_owned()][..])
    );
}

#[test]
fn mavens_own_file_picks_no_tests() {
    let files = [(
        "pom.xml",
        "<project><groupId>a</groupId><artifactId>b</artifactId><version>1</version></project>",
    )];
    let routine =
        in_one_job(&files, "{ run: mvn verify --file pom.xml }, { run: 'mvn integration-test docker:push' }");
    assert_eq!((tests_of(&routine), routine.passed_over.len()), (vec!["mvn verify --file pom.xml"], 1));
}

#[test]
fn a_target_that_downloads_a_tool_of_go_gives_its_other_commands() {
    let makefile =
        "check: .PHONY\n\twhich a || go install example.com/a@latest\n\ta generate\n\tgo test ./...\n.PHONY:";
    let routine = in_one_job(&[("go.mod", "module a"), ("Makefile", makefile)], "{ run: make check }");
    assert_eq!(
        outline(&routine),
        ["a generate: a generate", "build: go build ./...", "vet: go vet ./...", "test: go test ./..."]
    );
    assert_eq!(routine.fetches, ["which a || go install example.com/a@latest"]);
}

#[test]
fn a_job_gives_its_server_with_its_set_up_and_no_tests_without_one() {
    let job = |name: &str, image: &str, last: &str| {
        format!(
            "{name}: {{ services: {{ db: {{ image: {image}, ports: ['5432:5432'] }} }}, steps: [{{ run: 'psql postgres://{name}@localhost:5432' }}, {{ run: {last} }}] }}"
        )
    };
    let files = [("package.json", r#"{ "scripts": { "test": "a", "build": "b" } }"#)];
    let jobs = [
        job("a", "postgres", "npm run build"),
        "b: { steps: [{ run: npm test }] }".to_owned(),
        job("c", "other", "npm test"),
    ];
    let routine = with_jobs(&files, &jobs.join(", "));
    assert_eq!(
        (commands(&routine), servers(&routine).len()),
        (vec!["psql postgres://a@localhost:5432", "npm run build", "npm test"], 1)
    );
}

#[test]
fn a_test_that_only_a_later_version_in_the_matrix_requires_runs() {
    for key in ["if: matrix.node == 20", "continue-on-error: '${{ matrix.node == 23 }}'"] {
        let steps = format!("{{ run: npm test }}, {{ run: npm run test:unit, {key} }}");
        let routine = with_jobs(
            &[NODE],
            &format!("a: {{ strategy: {{ matrix: {{ node: [23, 20] }} }}, steps: [{steps}] }}"),
        );
        assert_eq!(tests_of(&routine), ["npm test", "npm run test:unit"], "{key}");
    }
}

#[test]
fn a_step_that_may_not_run_switches_no_test_off() {
    let steps = r#"{ if: steps.a.outputs.b, run: "echo SKIP=1 >> $GITHUB_ENV\necho ALL=no >> $GITHUB_ENV\necho NEW=1 >> $GITHUB_ENV" },
        { if: "env.SKIP != '1'", run: npm run test:unit }"#;
    let routine = with_jobs(&[NODE], &format!("a: {{ env: {{ ALL: 'yes' }}, steps: [{steps}] }}"));
    assert_eq!(tests_of(&routine), ["ALL=yes NEW=1 npm run test:unit"]);
}

#[test]
fn the_packages_that_a_list_of_go_filters_out_may_be_another_jobs() {
    let steps = "{ run: 'go test $(go list ./... | grep -v integ)' }, { run: ./api_tests.sh }";
    assert_eq!(tests_of(&in_one_job(&[("go.mod", "module a")], steps)).last(), Some(&"go test ./..."));
}

#[test]
fn a_script_that_looks_for_a_tool_of_go_finds_it_installed() {
    let script = "if ! command -v a; then\n  go install example.com/a@v1\nfi\ngo test -tags all ./...";
    let routine = in_one_job(&[("go.mod", "module a")], &format!("{{ run: {script:?} }}"));
    assert_eq!(
        (tests_of(&routine), &*routine.fetches),
        (vec![script], &["go install example.com/a@v1".to_owned()][..])
    );
}
