use super::*;

const UNITTEST: &str = "import unittest\nclass TestA(unittest.TestCase):\n    def test_a(self): pass\n";
const PINNED: (&str, &str) = ("requirements.txt", "a==1\n");

fn project(files: &[(&str, &str)]) -> Box<dyn Project> {
    Python.detect(&Survey::of(files)).unwrap().unwrap()
}

fn commands(files: &[(&str, &str)]) -> Vec<String> {
    project(files).checks().into_iter().map(|check| check.command).collect()
}

fn upgraded(files: &[(&str, &str)], upgrade: &str) -> Edit {
    let upgrade: Upgrade = upgrade.parse().unwrap();
    let project = project(files);
    let needs = Needs { packages: std::slice::from_ref(&upgrade.name), checks: &project.checks() };
    project.upgrade(std::slice::from_ref(&upgrade), &needs).unwrap()
}

#[test]
fn uses_unittest_only_where_it_finds_every_test() {
    for (files, expected) in [
        (vec![("test_a.py", UNITTEST)], "python -m unittest discover -v"),
        (vec![("t/__init__.py", ""), ("t/test_a.py", UNITTEST)], "python -m unittest discover -v"),
        (vec![("t/test_a.py", UNITTEST)], "python -m unittest discover -v -s ./t"),
        (vec![("t/test_a.py", UNITTEST), ("u/test_b.py", UNITTEST)], "python -m pytest"),
        (vec![("test_a.py", UNITTEST), ("test_b.py", "def test_b(): pass")], "python -m pytest"),
        (vec![("test_a.py", UNITTEST), ("b_test.py", UNITTEST)], "python -m pytest"),
        (vec![("test_a.py", UNITTEST), ("conftest.py", "")], "python -m pytest"),
    ] {
        assert_eq!(commands(&[files.as_slice(), &[PINNED]].concat()), [expected], "{files:?}");
    }
    assert!(commands(&[PINNED]).is_empty());
}

#[test]
fn runs_mypy_where_it_is_declared_and_configured() {
    let declared = ("requirements-lint.txt", "mypy\n");
    assert!(commands(&[declared]).is_empty());
    assert!(commands(&[PINNED, ("mypy.ini", "[mypy]\n")]).is_empty());
    assert_eq!(commands(&[declared, ("mypy.ini", "[mypy]\nfiles = a\n")]), ["python -m mypy"]);
    assert_eq!(
        commands(&[declared, ("pyproject.toml", "[tool.mypy]"), ("src/a.py", "")]),
        ["python -m mypy src"]
    );
}

#[test]
fn edits_the_requirement_and_nothing_else() {
    for (file, before, after) in [
        (
            "requirements.txt",
            "Py.YAML[x] >= 1 ; os_name == 'a'  # why\npy-yaml-extra==1\n",
            "Py.YAML[x]==2; os_name == 'a'  # why\npy-yaml-extra==1\n",
        ),
        ("requirements.txt", "py_yaml==1 \\\n  --hash=sha256:00\n", "py_yaml==2 \\\n  --hash=sha256:00\n"),
        (
            "pyproject.toml",
            "[project]\nkeywords = ['py-yaml']\ndependencies = ['py-yaml', \"py-yaml<2; os_name == \\\"a\\\"\"]\n",
            "[project]\nkeywords = ['py-yaml']\ndependencies = ['py-yaml', \"py-yaml==2; os_name == \\\"a\\\"\"]\n",
        ),
        (
            "setup.py",
            "setup(install_requires=['b[c]', 'py-yaml~=1.0'])",
            "setup(install_requires=['b[c]', 'py-yaml==2'])",
        ),
        (
            "setup.cfg",
            "[options]\ninstall_requires = py-yaml<2\n",
            "[options]\ninstall_requires = py-yaml==2\n",
        ),
        (
            "setup.cfg",
            "[options]\ninstall_requires =\n  py-yaml>=1,<2\n",
            "[options]\ninstall_requires =\n  py-yaml==2\n",
        ),
    ] {
        assert_eq!(upgraded(&[(file, before)], "py-yaml@2").files, [(file.to_owned(), after.to_owned())]);
    }
}

#[test]
fn installs_what_the_checks_and_the_upgrade_need() {
    let pyproject = "[project]\nname = 'p'\n[project.optional-dependencies]\ntest = ['b']\nfast = ['a']\ndocs = ['c']\n\
                     [dependency-groups]\ndev = [{include-group = 'x'}]\nx = ['d']";
    let files =
        [("pyproject.toml", pyproject), ("docs/requirements.txt", "e"), ("test_a.py", "def test_a(): pass")];
    let command = upgraded(&files, "a@2").command;
    assert!(
        command.contains(
            "uv pip compile pyproject.toml <(printf '%s\\n' pytest) --extra=fast --extra=test --group=dev --quiet"
        ),
        "{command}"
    );
    let compiled = [("requirements.in", "a"), ("requirements.txt", "a==1\nb==1")];
    assert!(upgraded(&compiled, "a@2").command.contains("\nuv pip compile requirements.in --quiet"));
}

#[test]
fn tells_failures_apart() {
    let asked = ["a@9".parse::<Upgrade>().unwrap()];
    let unknown = || InstallFailure::Unknown(asked[0].clone());
    for (log, expected) in [
        ("Because there is no version of a==9 and you require a==9", unknown()),
        ("Because there is no version of a[x]{os_name == 'b'}==9 and", unknown()),
        ("Because there is no version of data==1 and a==9 depends on data==1", InstallFailure::Project),
        ("Because b==1 depends on a<2 and you require a==9", InstallFailure::Project),
        ("error: Request failed after 3 retries", InstallFailure::RegistryDown),
    ] {
        assert_eq!(Python.diagnose(log, &asked), expected, "{log}");
    }
}

#[test]
fn compares_versions_as_pep_440_does() {
    assert_eq!(Python.satisfies("0.28.0", "0.28"), Some(true));
    assert_eq!(Python.satisfies("0.27.2", ">=0.28,<1"), Some(false));
    assert_eq!(Python.satisfies("1.0", "latest"), Some(true));
    assert_eq!(Python.satisfies("a copy in /work", "latest"), Some(false));
}

#[test]
fn follows_includes_and_moves_overrides() {
    let files = [
        ("requirements.txt", "-r deps/all.txt"),
        ("deps/all.txt", "-r ../base.txt\n-r all.txt"),
        ("base.txt", "a==1\n"),
    ];
    let edit = upgraded(&files, "a@2");
    assert_eq!(edit.files, [("base.txt".to_owned(), "a==2\n".to_owned())]);
    assert!(edit.command.contains("\nuv pip compile requirements.txt --quiet"), "{}", edit.command);

    let pinned = "[project]\ndependencies = ['a']\n[tool.uv]\noverride-dependencies = ['a==1']";
    assert_eq!(upgraded(&[("pyproject.toml", pinned)], "a@2").files[0].1, pinned.replace("==1", "==2"));
}

#[test]
fn takes_a_workflows_linter_if_it_is_declared_and_only_checks() {
    let project = project(&[("requirements.txt", "ruff==1\nblack")]);
    for (command, is_taken) in [
        ("uv run --locked ruff check .", true),
        ("ruff format --check", true),
        ("ruff check --fix", false),
        ("black .", false),
        ("flake8", false),
    ] {
        assert_eq!(project.recognise(command), is_taken.then_some(CheckKind::Lint), "{command}");
    }
}

#[test]
fn the_oldest_python_is_the_lower_bound_and_no_pin() {
    for (statement, expected) in [
        ("[project]\nrequires-python = '>=3.9'", Some("3.9")),
        ("[project]\nrequires-python = '<3.14, !=3.9.1, >= 3.8.1'", Some("3.8.1")),
        ("[project]\nrequires-python = '==3.10.*'", Some("3.10")),
        ("[project]\nrequires-python = '>=2.7, !=3.0.*, <=3.12'", None),
        ("[tool.poetry.dependencies]\npython = '^3.9'", Some("3.9")),
        ("[tool.poetry.dependencies]\npython = '~3.10'", Some("3.10")),
        ("[project]\nname = 'a'", None),
    ] {
        let project = project(&[PINNED, ("pyproject.toml", statement), (".python-version", "3.11")]);
        assert_eq!(project.oldest_toolchain(), expected, "{statement}");
    }
}
