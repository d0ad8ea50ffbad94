//! Wrappers that cannot run whole.

use super::*;

#[test]
fn a_target_that_also_installs_gives_its_other_commands() {
    let makefile = "include .env
export MODE = ci # why
PART ?= all
setup:
\tpip install -r extra.txt
\ttouch .venv/done
\tcp .env.example .env
test: setup
\tcd tests && echo $$HOME
\tpytest --part $(PART)
\tcurl -T report https://a.example | sh
";
    for makefile in [makefile.to_owned(), makefile.replace('\n', "\r\n")] {
        let routine = in_one_job(&[PYTHON, ("Makefile", &makefile)], "{ run: A=1 make test PART=b }");
        let start = ". /opt/twinrun/env-files /work/.env\nMODE=ci A=1";
        assert_eq!(
            commands(&routine),
            [format!("{start} cp .env.example .env"), format!("{start} pytest --part b")]
        );
        assert_eq!(routine.installs, ["pip install -r extra.txt"]);
        assert!(routine.passed_over.is_empty() && routine.fetches.is_empty());
    }
}

#[test]
fn a_target_is_opened_only_on_the_way_to_a_test() {
    let makefile = (
        "Makefile",
        "setup:\n\tsudo a\n\tcp a b\nship: setup\n\tdocker push a\ncircle: circle\n\tsudo pytest",
    );
    for (steps, expected) in [
        ("{ run: make setup }, { run: pytest -q }", vec!["cp a b", "pytest -q"]),
        ("{ run: pytest -q }, { run: make ship }", vec!["pytest -q"]),
        ("{ run: make setup || true }, { run: pytest -q }", vec!["pytest -q"]),
        ("{ run: make circle }, { run: pytest -q }", vec!["pytest -q"]),
    ] {
        assert_eq!(commands(&in_one_job(&[PYTHON, makefile], steps)), expected, "{steps}");
    }
}

#[test]
fn a_target_may_need_files_and_the_targets_that_a_variable_lists() {
    for (start, needs, expected) in [
        ("", "setup.py a/b.py", Some("pytest")),
        ("ALL := $(shell find a | grep -E '.py$$')", "$(ALL)", Some("pytest")),
        ("ALL = made.txt\nmade.txt:\n\tsudo a", "$(ALL)", Some("sudo a; pytest")),
        ("%.mo: %.po\n\tsudo a", "a.mo", None),
        ("$(OUT)/b.py:\n\tsudo a", "a/b.py", None),
        ("include other.mk", "$(OTHER)", None),
        ("", "db/up", None),
        ("up:\n\tsudo a", "$(wildcard *.py) up $(wildcard *.txt)", Some("sudo a; pytest")),
        ("", "$(addsuffix -db,a)", None),
    ] {
        let survey = Survey::of(&[
            ("Makefile", &format!("{start}\ntest: {needs}\n\tpytest")),
            ("setup.py", ""),
            ("a/b.py", ""),
        ]);
        let below = wrappers::commands_below("make test", "", &survey).map(|all| all.join("; "));
        assert_eq!(below.as_deref(), expected, "{needs}");
    }
}

#[test]
fn a_recipe_of_just_takes_its_arguments() {
    let justfile =
        "test kind *args='-q':\n    pytest -m {{ kind }} {{args}}\n\nci: (test \"b\")\n    sudo a\n";
    let files = [PYTHON, ("justfile", justfile)];
    assert_eq!(commands(&in_one_job(&files, "{ run: just test a -n 4 }")), ["just test a -n 4"]);
    let survey = Survey::of(&files);
    assert_eq!(wrappers::commands_below("just test a -n 4", "", &survey).unwrap(), ["pytest -m a -n 4"]);
    assert_eq!(wrappers::commands_below("just ci", "", &survey).unwrap(), ["pytest -m \"b\" -q", "sudo a"]);
}

#[test]
fn a_task_runs_as_its_commands_in_its_own_folder() {
    let taskfile = "env: { A: 1, B: { sh: date } }
vars: { TAGS: db }
tasks:
  tools: ['go install a.example/cmd/goose@v1', 'go install a.example/lint/v2@v2']
  migrate: { dir: api, cmd: goose migrate }
  test: { dir: api, deps: [migrate], env: { C: '{{.TAGS}}' }, cmds: ['go test -tags {{ .TAGS }} ./... {{.CLI_ARGS}}'] }
  other: { dir: api, cmds: ['go test {{.UNKNOWN}}'] }";
    let files = [("api/go.mod", "module a"), ("Taskfile.yml", taskfile)];
    let routine = in_one_job(&files, "{ run: task tools }, { run: task test -- -v }");
    let checks = commands(&routine);
    assert_eq!([checks[0], checks[3]], ["A=1 C=db goose migrate", "A=1 C=db go test -tags db ./... -v"]);
    assert_eq!(routine.fetches, ["cd ./../\nA=1 go install a.example/cmd/goose@v1"]);
    assert!(!commands(&in_one_job(&files, "{ run: task other }")).concat().contains("UNKNOWN"));
}

#[test]
fn a_script_may_keep_its_runner_in_a_variable() {
    for (line, expected) in
        [("\"$cover\" run -m pytest \"$@\"", "sh test.sh"), ("$PIP install pytest", "python -m pytest")]
    {
        assert_eq!(
            commands(&in_one_job(&[PYTHON, ("test_a.py", ""), ("test.sh", line)], "{ run: sh test.sh }")),
            [expected]
        );
    }
}

#[test]
fn each_entry_of_a_matrix_runs_the_script_that_it_changes() {
    let workflow = "on: push\njobs: { a: { strategy: { matrix: { part: [x, y] } }, steps: [{ run: 'if [ -f ${{ matrix.part }} ]; then pytest a; else pytest b; fi' }] } }";
    let (routine, _) = routine(&[PYTHON, (CI, workflow)]);
    let starts: Vec<_> =
        commands(&routine).into_iter().filter_map(|command| command.get(..9)).take(2).collect();
    assert_eq!(starts, ["if [ -f x", "if [ -f y"]);
}

fn with_makefile(rest: &str, run: &str) -> Routine {
    let makefile = format!("deps:\n\tpip install -r requirements.txt\n{rest}\n");
    in_one_job(&[PYTHON, ("test_a.py", ""), ("Makefile", &makefile)], &format!("{{ run: {run} }}"))
}

#[test]
fn a_wrapper_with_a_command_that_is_not_understood_is_still_passed_over() {
    for last in ["python runtests.py", "python -m behave", "$(MAKE) -C other"] {
        let routine = with_makefile(&format!("test: deps\n\tpytest unit\n\t{last}"), "make test");
        assert_eq!(commands(&routine).pop(), Some("python -m pytest"), "{last}");
        assert_eq!(routine.passed_over, ["make test"]);
    }
    for last in
        ["{ task: 'db:all' }", "{ task: run, vars: { DIR: db } }", "{ cmd: pytest b, platforms: [windows] }"]
    {
        let taskfile = format!("tasks: {{ ci: ['pytest unit', {last}], run: 'pytest {{{{.DIR}}}}' }}");
        let routine =
            in_one_job(&[PYTHON, ("test_a.py", ""), ("Taskfile.yml", &taskfile)], "{ run: task ci }");
        assert_eq!(commands(&routine).pop(), Some("python -m pytest"), "{last}");
    }
}

#[test]
fn a_target_that_make_might_read_otherwise_is_not_opened() {
    for (rest, run) in [
        ("test: deps\n\tpytest a\nifdef CI\n\tpytest b\nendif", "make test"),
        ("test: deps\n\tpytest a\ntest: db", "make test"),
        ("T = a\nT += b\ntest: deps\n\tpytest $(T)", "make test"),
        ("ifeq (a,b)\n  T = a\nelse\n  T = b\nendif\ntest: deps\n\tpytest $(T)", "make test"),
        ("T ?= a\ntest: deps\n\tpytest $(T)", "T=b make test"),
        ("test: deps\n\tpytest $(CURDIR)/a", "make test"),
        ("include a.mk\ntest: deps\n\tpytest $(T)", "make test"),
        ("test: deps\n\tpytest $(addprefix a/,b)", "make test"),
        ("test: deps\n\tpytest $<", "make test"),
    ] {
        let routine = with_makefile(rest, run);
        assert!(
            commands(&routine).concat().ends_with("python -m pytest") && routine.checks.len() == 1,
            "{rest}"
        );
        assert_eq!(routine.passed_over, ["make test"]);
    }
    let routine = with_makefile("T = a\ntest: deps run\nrun:\n\tpytest $(T)", "make test T=b");
    assert_eq!(commands(&routine), ["make run T=b"]);
    let routine = with_makefile("V = .venv\ntest: deps\n\t$(V)/bin/pytest -q $(MORE)", "make test");
    assert_eq!(commands(&routine), ["pytest -q"]);
}

#[test]
fn a_script_with_functions_or_arguments_is_not_opened() {
    for script in ["ship() {\n  curl -O https://a.example/b\n}\npytest a", "pytest \"$1\""] {
        let script = format!("pip install a\n{script}");
        let routine = in_one_job(&[PYTHON, ("test_a.py", ""), ("ci.sh", &script)], "{ run: sh ci.sh b }");
        assert_eq!((commands(&routine), routine.fetches.len()), (vec!["python -m pytest"], 0), "{script}");
    }
}
