//! Following a repository's CI, and the managers beside uv and Poetry.

use super::*;

const PYPROJECT: &str = "[project]\nname = 'p'\ndependencies = ['a<2', 'bare[x]']\n\
    [project.optional-dependencies]\nPost_Gres = ['b']\nfast = ['c']\n[dependency-groups]\nlint = ['flake8']\ndocs = ['d']\n";
const LOCK: &str =
    "[[package]]\nname = 'a'\nversion = '1'\n[[package]]\nname = 'coverage'\nversion = '7.1'\n";

fn project(files: &[(&str, &str)]) -> Box<dyn Project> {
    Python.detect(&Survey::of(files)).unwrap().unwrap()
}

/// The resolve and the install, without their quotes.
fn set_up(files: &[(&str, &str)], installs: &[&str], check: &str) -> String {
    let project = project(files);
    assert!(installs.iter().all(|command| project.is_install(command)), "{installs:?}");
    let installs: Vec<String> = installs.iter().map(|one| (*one).to_owned()).collect();
    let checks = [Check::new("test", CheckKind::Test, check, "")];
    let needs = Needs { packages: &["moved".to_owned()], checks: &checks, installs: &installs };
    let install = project
        .install(&needs)
        .replace("\nadd_implied_setuptools replace", "")
        .replace("\nadd_implied_setuptools", "");
    (project.resolve(&needs, &[]).unwrap_or_default() + "\n" + &install).replace('\'', "")
}

fn upgraded(files: &[(&str, &str)], upgrade: &str) -> Edit {
    project(files).upgrade(&[upgrade.parse().unwrap()], &Needs::NONE).unwrap()
}

#[test]
fn installs_the_extras_groups_and_tools_that_ci_does() {
    let files = [("pyproject.toml", PYPROJECT), ("uv.lock", LOCK)];
    for (install, check, expected) in [
        ("uv sync --locked --python 3.12", "x", ""),
        ("uv sync --all-extras --group=docs", "x", " --extra=Post_Gres --extra=fast --group=docs"),
        ("python -m pip install -U -e '.[post-gres,gone]'", "x", " --extra=Post_Gres"),
        ("uv venv", "A=1 uv run --extra fast --with e x", " --extra=fast\nadd_tools e"),
        (
            "pip3 install flake8==1 a==0.1 moved==1 tox poetry 'e>=2,<3'",
            "x",
            " --group=lint\nadd_tools e>=2,<3",
        ),
        (
            "pip install coverage==5 -r ci/x.txt dist/p.whl",
            "x",
            "\nadd_tools --requirement=./ci/x.txt coverage==7.1",
        ),
        ("uv sync", "coverage run --source p manage.py test", "\nadd_tools coverage==7.1"),
        ("uv sync", "pytest -n2 --cov", "\nadd_tools pytest pytest-cov pytest-xdist"),
    ] {
        let expected = format!("\nuv sync --frozen --all-packages{expected}");
        assert_eq!(set_up(&files, &[install], check), expected, "{install}");
    }
    let lists =
        [("requirements.txt", "a"), ("requirements/local.txt", "b"), ("requirements/production.txt", "c")];
    let command = set_up(&lists, &["pip install -r ./requirements/local.txt"], "x");
    assert!(command.contains("compile requirements.txt requirements/local.txt --quiet"), "{command}");
    let exported =
        [("requirements.txt", "a==1"), ("Pipfile", "[packages]\na = '*'\n[dev-packages]\nb = '~=4.0'")];
    assert!(set_up(&exported, &["pipenv install --dev"], "x").ends_with("\nadd_tools b~=4.0"));
    assert!(!set_up(&exported, &["pip install -r requirements.txt"], "x").contains("add_tools"));
    let groups =
        "[tool.poetry.group.ci.dependencies]\na = '1'\n[tool.poetry.group.docs.dependencies]\nb = '1'";
    let command = set_up(&[("pyproject.toml", groups)], &["poetry install --with ci,gone"], "x");
    assert!(command.ends_with("poetry install --with ci"), "{command}");
    for command in ["pip freeze", "uv run pytest", "poetry publish", "tox", "python setup.py test"] {
        assert!(!project(&files).is_install(command), "{command}");
    }
}

#[test]
fn toxs_requirements_files_are_installed_where_no_workflow_names_any() {
    let tox = "[testenv]\ndeps =\n  -r{toxinidir}/requirements_s3.txt\n  old: -r requirements_old.txt\n  py{38,39}-dj{3,4}: d\n";
    let files = [
        ("tox.ini", tox),
        ("requirements.txt", "a"),
        ("requirements_s3.txt", "b"),
        ("requirements_old.txt", "c"),
    ];
    assert!(set_up(&files, &[], "x").contains("compile requirements.txt requirements_s3.txt --quiet"));
    assert!(!set_up(&files, &["pip install -r requirements.txt"], "x").contains("s3"));
}

#[test]
fn recognises_tests_however_they_are_started() {
    let scripts = "[tool.pdm.scripts]\nunit = {cmd = ['pytest', '-q']}\nall = {composite = ['style', 'unit']}\n\
                   style = 'flake8'\nship = {shell = 'pytest && twine upload'}\nloop = {composite = ['loop']}";
    let project = project(&[("pyproject.toml", &format!("{PYPROJECT}{scripts}"))]);
    let (test, lint) = (Some(CheckKind::Test), Some(CheckKind::Lint));
    for (command, expected) in [
        ("coverage run --source app -m pytest -x", test),
        ("python -m coverage run ./src/manage.py test --parallel", test),
        ("python3.12 -W error -Wd manage.py test", test),
        ("uv run --python 3.12 --all-extras --group x -- pytest --cov", test),
        ("pipenv run python -m unittest", test),
        ("poetry run django-admin test", test),
        ("pdm run all", test),
        ("pdm unit", test),
        ("pdm run style", lint),
        ("pdm run ship", None),
        ("pdm run loop", None),
        ("coverage run manage.py migrate", None),
        ("coverage report", None),
        ("pytest --version", None),
        ("uv run --with pytest serve", None),
        ("uvx pytest", None),
    ] {
        assert_eq!(project.recognise(command), expected, "{command}");
    }
}

const TOX: &str = "[tox]\nenvlist = py3{11,12}-{old,new}\n[base]\ndeps = e\n[testenv]\nextras = fast\n\
    deps =\n  {[base]deps}\n  old: f<2\n  new: f>=2\nsetenv =\n  PYTHONPATH = {toxinidir}/src\n  DB={env:DB:sqlite}\n\
    commands =\n  pip install g\n  pytest -k 'a or $b' \\\n    {posargs:tests}  # why\n  - coverage report\n\
    [testenv:style]\ncommands = flake8\n[testenv:odd]\ncommands = pytest {envsitepackagesdir}\n";

#[test]
fn runs_what_tox_would_and_installs_what_that_needs() {
    let files = [("pyproject.toml", PYPROJECT), ("uv.lock", LOCK), ("tox.ini", TOX)];
    let script = project(&files).translate("uv run tox run -e py312-old,style").unwrap();
    let expected = "export TOX_ENV_NAME=py312-old\nTOX_ROOT=$PWD\nexport PYTHONPATH=\"$TOX_ROOT\"/src\n\
                    export DB=\"${DB-sqlite}\"\npytest -k 'a or $b' tests\ncoverage report || true";
    assert_eq!(script, expected);
    let command = set_up(&files, &[], &script);
    assert!(command.ends_with("--extra=fast\nadd_tools pytest coverage==7.1 e f<2 g"), "{command}");
    assert!(project(&files).translate("tox -- -x 'a b'").unwrap().contains("$b' -x 'a b'\n"));
    assert_eq!(
        project(&files).translate("tox -c ./tox.ini"),
        Some(project(&files).translate("tox").unwrap())
    );
    for command in ["tox -e style", "tox -e odd", "tox -e 'a b'", "tox -c other.ini", "tox -m test", "nox"] {
        assert_eq!(project(&files).translate(command), None, "{command}");
    }
    for (file, text) in [
        ("setup.cfg", "[testenv]\nchange_dir = t\ncommands = {envpython} -m pytest {posargs}"),
        (
            "pyproject.toml",
            "[tool.tox]\nlegacy_tox_ini = '''\n[testenv]\nchangedir = t\ncommands = python -m pytest\n'''",
        ),
        (
            "pyproject.toml",
            "[tool.tox.env_run_base]\nchange_dir = 't'\ncommands = [['python', '-m', 'pytest', {replace = 'posargs'}]]",
        ),
    ] {
        let script = project(&[("requirements.txt", "a"), (file, text)]).translate("python -m tox");
        assert_eq!(script.unwrap(), "export TOX_ENV_NAME=py\ncd -- t\npython -m pytest", "{text}");
    }
    let by_python =
        [("requirements.txt", "a"), ("tox.ini", "[testenv]\ncommands =\n  pytest\n  py39: pytest old")];
    assert_eq!(project(&by_python).translate("tox"), None);
}

#[test]
fn pdm_is_told_each_version_and_its_group() {
    let pyproject = format!("{PYPROJECT}[tool.pdm.dev-dependencies]\nci = ['e>=1']");
    let lock = format!("[metadata]\ngroups = [\"default\", \"ci\", \"fast\"]\n{LOCK}");
    let files = [("pyproject.toml", &*pyproject), ("pdm.lock", &*lock)];
    assert_eq!(set_up(&files, &["pdm install -G:all"], "x"), "\nuse_pdm\npdm sync --group=fast --group=ci");
    for (upgrade, written, command) in [
        ("a@2", "'a==2'", ""),
        ("e@latest", "['e']", "\npdm update --no-sync --dev --group=ci e"),
        ("bare@2", "", "\npdm add --no-sync bare[x]==2"),
        ("coverage@7.2", "", "\npdm add --no-sync coverage==7.2"),
    ] {
        let edit = upgraded(&files, upgrade);
        assert!(edit.files.first().map_or("", |(_, text)| text).contains(written), "{upgrade}");
        assert_eq!(edit.command.replace('\'', ""), format!("{}{command}", pdm::LOCK));
    }
    let unknown = "ERROR: Unable to find a resolution for a\nPlease make sure the package name is correct.";
    let asked = ["a@9".parse::<Upgrade>().unwrap()];
    assert_eq!(Python.diagnose(unknown, &asked), InstallFailure::Unknown(asked[0].clone()));
    let too_new = "all Python versions in the range of the project's `requires-python`: >=3.9.\n\
                   A possible solution is to change the value of `requires-python` in pyproject.toml to >=3.10.";
    assert_eq!(Python.toolchain_needed(too_new).as_deref(), Some("3.10"));
}

#[test]
fn a_pipfile_keeps_its_layout() {
    let pipfile = "[packages]\nPy_A = \"==1.0\" # why\nb = {extras = [\"x\"]}\nown = {path = \".\", editable = true}\n\
                   [dev-packages]\nc = {version = \"~=1.0\", markers = \"os_name == 'posix'\"}\n[requires]\npython_version = \"3.9\"\n";
    let lock = r#"{"_meta": {"pipfile-spec": 6, "sources": []}, "default": {"py_a": {"version": "==1.0"}, "own": {"path": "."}}}"#;
    let files = [("Pipfile", pipfile), ("Pipfile.lock", lock)];
    let locked = serde_json::json!(project(&files).dependencies().locked);
    assert_eq!(locked, serde_json::json!({ "own": [], "py-a": ["1.0"] }));
    assert_eq!(project(&files).registry_packages(), ["b", "c", "py-a"]);
    assert_eq!(Python.wanted_toolchain(&Survey::of(&files)).unwrap().version, "3.9");
    for (upgrade, old, new) in [("py-a@2.1", "==1.0", "==2.1"), ("c@2.1", "~=1.0", "~=2.1")] {
        assert_eq!(upgraded(&files, upgrade).files, [("Pipfile".to_owned(), pipfile.replace(old, new))]);
    }
    assert!(upgraded(&files, "b@>=2").files[0].1.contains("version = \">=2\""));
    assert_eq!(project(&[("Pipfile", pipfile), ("requirements.txt", "a")]).manifest(), "requirements.txt");
}
