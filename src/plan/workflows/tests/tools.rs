//! Programs that a job downloads or installs.

use super::*;

#[test]
fn a_downloaded_program_is_unpacked_and_put_on_the_path_with_the_install() {
    for (script, expected) in [
        (
            "curl -L https://a.example/m.tgz | tar xvz; sudo mv m.linux /usr/bin/migrate; which migrate",
            "curl -L https://a.example/m.tgz | tar xvz; mv m.linux BIN/migrate",
        ),
        (
            "wget -qO- https://a.example/m.tgz | sudo tar -xz -C /usr/local/bin m",
            "wget -qO- https://a.example/m.tgz | tar -xz -C BIN m",
        ),
        (
            "curl -O https://a.example/m.zip; unzip m.zip; chmod +x m; sudo install -m 755 m /usr/local/bin/",
            "curl -O https://a.example/m.zip; unzip m.zip; chmod +x m; install -m 755 m BIN/",
        ),
        (
            "sudo curl -fsSL -o /usr/local/bin/m https://a.example/m; sudo chmod +x /usr/local/bin/m; m --version",
            "curl -fsSL -o BIN/m https://a.example/m; chmod +x BIN/m",
        ),
        (
            "wget https://a.example/m.tgz' }, { run: 'tar xf m.tgz' }, { run: 'sudo cp m /usr/bin",
            "wget https://a.example/m.tgz; tar xf m.tgz; cp m BIN",
        ),
        ("curl -L https://a.example/m.sh | sh; sudo cp /usr/bin/a /etc/a", ""),
    ] {
        let routine = in_one_job(&[PYTHON], &format!("{{ run: '{script}' }}, {{ run: pytest }}"));
        assert_eq!(routine.fetches.join("; "), expected.replace("BIN", "/home/twinrun/.local/bin"));
        assert_eq!(commands(&routine), ["pytest"]);
    }
}

#[test]
fn a_program_that_the_job_builds_is_put_on_the_path_after_that() {
    let steps = "{ run: go build -o a ./cmd/a }, { run: sudo mv a /usr/local/bin }, { run: go test ./... }";
    let routine = in_one_job(&[("go.mod", "module a")], steps);
    assert_eq!(commands(&routine)[..2], ["go build -o a ./cmd/a", "mv a /home/twinrun/.local/bin"]);
}

#[test]
fn a_driver_in_javascript_needs_no_library() {
    let manifest = ("package.json", r#"{ "dependencies": { "mysql2": "3" }, "scripts": { "test": "a" } }"#);
    assert_eq!(in_one_job(&[manifest], "{ run: npm test }").system, Vec::<String>::new());
}

#[test]
fn an_installed_program_that_runs_before_the_tests_may_prepare_them() {
    for (run, is_taken) in [
        ("uv run site translations compile", true),
        ("python -m site.cli init", true),
        ("flask assets make", true),
        ("my-site init", true),
        ("other-site init", false),
        ("uv run bandit -r .", false),
        ("python -m build", false),
        ("uv run mkdocs build", false),
        ("uv run autopep8 -i -r .", false),
        ("poetry run site --version", false),
        ("uv run site deploy", false),
        ("npx semantic init", false),
    ] {
        let files = [PYTHON, ("src/my_site/__init__.py", "")];
        let first = in_one_job(&files, &format!("{{ run: {run} }}, {{ run: pytest }}"));
        assert_eq!(commands(&first), if is_taken { vec![run, "pytest"] } else { vec!["pytest"] });
        assert_eq!(
            commands(&in_one_job(&files, &format!("{{ run: pytest }}, {{ run: {run} }}"))),
            ["pytest"]
        );
    }
}
