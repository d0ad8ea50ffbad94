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
    let needs =
        Needs { packages: std::slice::from_ref(&upgrade.name), checks: &project.checks(), ..Needs::NONE };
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
            "Py.YAML[x]>=2; os_name == 'a'  # why\npy-yaml-extra==1\n",
        ),
        ("requirements.txt", "py_yaml==1 \\\n  --hash=sha256:00\n", "py_yaml==2 \\\n  --hash=sha256:00\n"),
        (
            "pyproject.toml",
            "[project]\nkeywords = ['py-yaml']\ndependencies = ['py-yaml', \"py-yaml<2; os_name != \\\"a\\\"\"]\n",
            "[project]\nkeywords = ['py-yaml']\ndependencies = ['py-yaml', \"py-yaml<3; os_name != \\\"a\\\"\"]\n",
        ),
        (
            "setup.py",
            "setup(install_requires=['b[c]', 'py-yaml~=1.0'])",
            "setup(install_requires=['b[c]', 'py-yaml~=2.0'])",
        ),
        (
            "setup.py",
            "# it's\nNEEDS = ('py-yaml==1', 'b==1')\nsetup()",
            "# it's\nNEEDS = ('py-yaml==2', 'b==1')\nsetup()",
        ),
        (
            "setup.cfg",
            "[options]\ninstall_requires: py-yaml==1\n",
            "[options]\ninstall_requires= py-yaml==2\n",
        ),
        (
            "setup.cfg",
            "[options]\ninstall_requires = py-yaml<2\n",
            "[options]\ninstall_requires = py-yaml<3\n",
        ),
        (
            "setup.cfg",
            "[options]\ninstall_requires =\n  py-yaml>=1,<2\n",
            "[options]\ninstall_requires =\n  py-yaml>=2,<3\n",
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

#[test]
fn reads_lines_as_pip_does() {
    for (before, after) in [
        ("# Pins\ra==1\rb==1\r", "# Pins\na==2\nb==1\n"),
        ("b==1\x0ca==1", "b==1\na==2\n"),
        ("# why\u{2028}A\t==\t1\t# x\n", "# why\nA==2\t# x\n"),
        ("a \\\n  ==1 ; \\\n  os_name == 'posix'\nb==1\n", "a==2;   os_name == 'posix'\nb==1\n"),
        ("# C:\\\na==1\\\n# why\nb==1\\\n", "# C:\\\na==2 # why\nb==1\n"),
    ] {
        let edit = upgraded(&[("requirements.txt", before)], "a@2");
        assert_eq!(edit.files, [("requirements.txt".to_owned(), after.to_owned())], "{before:?}");
        assert!(edit.command.contains("tidy_requirements requirements.txt\n"), "{before:?}");
    }
    let included = [("requirements.txt", "b==1\r-r base.txt\r"), ("base.txt", "a==1")];
    assert_eq!(upgraded(&included, "a@2").files, [("base.txt".to_owned(), "a==2\n".to_owned())]);
    let config = upgraded(&[("setup.cfg", "[options]\rinstall_requires =\r  a==1\r  b\r")], "a@2");
    assert_eq!(config.files[0].1, "[options]\ninstall_requires =\n  a==2\n  b\n");
    assert!(!upgraded(&[PINNED], "a@2").command.contains("tidy"));
}

const BY_MARKERS: &str = "a==1; python_version < '3.10'\na==2; python_version >= '3.10' and os_name != 'nt'\na==2.1; os_name == 'nt'\n";

#[test]
fn moves_the_line_whose_marker_holds() {
    let edit = upgraded(&[("requirements.txt", BY_MARKERS)], "a@3");
    assert_eq!(edit.files[0].1, BY_MARKERS.replace("==2;", "==3;"));
    let on_older = "3.7|3.8|3.9)\nset_line ./requirements.txt 1 \"a==3; python_version < '3.10'\"\nset_line ./requirements.txt 2 ";
    assert!(edit.command.contains(on_older), "{}", edit.command);
    let pinned = upgraded(&[("requirements.txt", BY_MARKERS), (".python-version", "3.9.18")], "a@1.5");
    assert_eq!(pinned.files[0].1, BY_MARKERS.replace("==1;", "==1.5;"));
    assert_eq!(upgraded(&[("requirements.txt", BY_MARKERS)], "a@2").files[0].1, BY_MARKERS);
}

#[test]
fn moves_the_constraint_of_poetry_that_holds() {
    for constraints in [
        "a = [\n  { version = \"1\", python = \"~3.8 || ~3.9\" },\n  { version = \"NOW\", python = \"^3.10\" }, # why\n]\n",
        "a = [{ version = \"1\", platform = \"darwin\" }, { version = \"NOW\", markers = \"sys_platform != 'darwin'\" }]\n",
        "[[tool.poetry.dependencies.a]]\nversion = \"NOW\"\npython = \">=3.10,<3.13\"\n[[tool.poetry.dependencies.a]]\nversion = \"4\"\npython = \">=3.13\"\n",
    ] {
        let pyproject = |range| format!("[tool.poetry.dependencies]\n{}", constraints.replace("NOW", range));
        let edit = upgraded(&[("pyproject.toml", &pyproject("^2"))], "a@3");
        assert_eq!(edit.files[0].1, pyproject("==3"));
        let ByHand::AfterFiles(by_hand) = edit.by_hand else { panic!() };
        let words = shlex::split(&by_hand).unwrap();
        assert!(words.iter().any(|line| line.starts_with('+') && line.contains("\"^3\"")), "{by_hand}");
    }
}

fn forked(requirement: &str) -> [(&'static str, String); 2] {
    let fork = |version, marker| {
        format!(
            "[[package]]\nname = \"a\"\nversion = \"{version}\"\nresolution-markers = [\n    \"python_full_version {marker}\",\n]\n\n"
        )
    };
    [
        (
            "pyproject.toml",
            format!("[project]\nrequires-python = '>=3.9'\ndependencies = ['{requirement}']\n"),
        ),
        ("uv.lock", format!("version = 1\n\n{}{}", fork("1.1", "< '3.10'"), fork("1.2", ">= '3.10'"))),
    ]
}

#[test]
fn moves_one_fork_of_a_lockfile_and_leaves_room_for_the_other() {
    for (requirement, upgrade, edited) in [
        ("a>=1.1", "a@1.3", None),
        ("a>=1.1,<1.3", "a@1.3", Some("a>=1.1,<1.4")),
        ("a>=1,<2", "a@>=2", Some("a>=1")),
    ] {
        let files = forked(requirement);
        let edit = upgraded(&files.each_ref().map(|(path, text)| (*path, text.as_str())), upgrade);
        assert_eq!(
            edit.files.first().map(|(_, text)| text.clone()),
            edited.map(|new| forked(new)[0].1.clone())
        );
        let ByHand::AfterFiles(by_hand) = edit.by_hand else { panic!() };
        let asked = format!(
            "--upgrade-package=a{}; ",
            requirement::specifier(upgrade.trim_start_matches("a@")).unwrap()
        );
        let words = shlex::split(&by_hand).unwrap();
        let markers: Vec<_> = words.iter().filter_map(|word| word.strip_prefix(&asked)).collect();
        let split_again = "(python_full_version >= '3.10') and (python_version >= '3.11');";
        assert_eq!(markers, ["python_full_version >= '3.10'", split_again]);
    }
}

#[test]
fn knows_whether_an_older_python_keeps_a_release_of_its_own() {
    let keeps =
        |files: &[(&str, &str)], needed| project(files).keeps_older_releases(&["a".to_owned()], needed);
    let files = forked("a");
    let files = files.each_ref().map(|(path, text)| (*path, text.as_str()));
    assert!(keeps(&files, "3.10") && keeps(&files, "3.12") && !keeps(&files[..1], "3.10"));
    assert!(keeps(&[("requirements.txt", BY_MARKERS)], "3.12"));
    for lines in [
        "a==1",
        "a==1; python_version >= '3.10'",
        "a==1; os_name == 'nt'\na==2; os_name != 'nt'",
        "a==2; python_version < '3.10'\na==2; python_version >= '3.10'",
    ] {
        assert!(!keeps(&[("requirements.txt", lines)], "3.12"), "{lines}");
    }
}

#[test]
fn reads_which_python_a_release_needs() {
    let asked = ["django@6.0".parse::<Upgrade>().unwrap()];
    for (log, expected) in [
        (
            "cause: Because the current Python version (3.11.7) does not satisfy Python>=3.12 and django==6.0 depends on Python>=3.12, we can conclude that django==6.0 cannot be used.",
            Some("3.12"),
        ),
        (
            "cause: Because the requested Python version (>=3.9) does not satisfy Python>=3.10 and click==8.3.0 depends on Python>=3.10, we",
            Some("3.10"),
        ),
        (
            "The current project's supported Python range (>=3.9,<4.0) is not compatible with some of the required packages Python requirement:\n  - click requires Python >=3.10, so it will not be installable for Python >=3.9,<3.10",
            Some("3.10"),
        ),
        (
            "The current project's supported Python range (>=3.9,<4.0) is not compatible with some of the required packages Python requirement:\n  - scipy requires Python <3.13,>=3.9, so it will not be installable for Python >=3.13,<4.0",
            None,
        ),
        ("ERROR: Package 'django' requires a different Python: 3.11.7 not in '<4,>=3.12'", Some("3.12")),
        (
            "hint: You require CPython 3.11 (`cp311`), but we only found wheels for `a` (v2) with the following Python ABI tags: `cp312`, `cp313`",
            Some("3.12"),
        ),
        (
            "hint: You require CPython 3.11 (`cp311`), but we only found wheels for `a` (v2) with the following Python ABI tags: `cp38`, `cp39`",
            None,
        ),
        ("Using CPython 3.11.7 interpreter at: /usr/bin/python3\nResolved 4 packages in 235ms", None),
    ] {
        assert_eq!(Python.toolchain_needed(log).as_deref(), expected, "{log}");
        assert_eq!(Python.diagnose(log, &asked), InstallFailure::Project);
    }
}

#[test]
fn runners_name_tests_and_libraries_do_not() {
    assert!(["pytest", "pytest-asyncio", "parameterized"].iter().all(|name| Python.names_tests(name)));
    assert!(!["requests", "pytest-cov"].iter().any(|name| Python.names_tests(name)));
}
