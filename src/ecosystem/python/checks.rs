//! Picks the checks of a project that has no config.

use super::manifests::Manifests;
use crate::ecosystem::paths::{folder_of, folders_above, inside};
use crate::ecosystem::{Check, Survey, file_name};
use crate::evidence::CheckKind;
use crate::text::{pattern, quote};

pub const LINTERS: [&str; 5] = ["ruff", "flake8", "pylint", "black", "isort"];

pub fn is_test_file(path: &str) -> bool {
    let name = file_name(path);
    name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
}

pub fn choose(manifests: &Manifests, survey: &Survey) -> Vec<Check> {
    [typecheck(manifests, survey), test(manifests, survey)].into_iter().flatten().collect()
}

/// A workflow's command that runs a test runner, mypy or a linter. One that needs a tool which the project does not
/// declare is passed over: the workflow installs that in a step of its own.
pub fn recognise(command: &str, manifests: &Manifests) -> Option<CheckKind> {
    let form = pattern!(
        r"^(?:(?:uv|poetry) run (?:--(?:locked|frozen|no-sync) )*)?(?:python3? (?:-m )?)?(?<tool>pytest|unittest|mypy|manage\.py test|ruff|flake8|pylint|black|isort)(?: |$)"
    );
    let parts = form.captures(command)?;
    let plugins = [("--cov", "pytest-cov"), (" -n", "pytest-xdist"), ("--timeout", "pytest-timeout")];
    let lacks_plugin =
        plugins.iter().any(|(flag, plugin)| command.contains(flag) && !manifests.declares(plugin));
    match parts.name("tool")?.as_str() {
        _ if lacks_plugin || (command.starts_with("poetry") && !manifests.uses_poetry) => None,
        "mypy" => manifests.declares("mypy").then_some(CheckKind::Typecheck),
        linter if LINTERS.contains(&linter) => {
            let only_checks = matches!(linter, "flake8" | "pylint")
                || (command.contains("check") && !command.contains("--fix"));
            (only_checks && manifests.declares(linter)).then_some(CheckKind::Lint)
        }
        _ => Some(CheckKind::Test),
    }
}

/// Only where mypy is both declared and configured: run on a guess, it would fail on most projects.
fn typecheck(manifests: &Manifests, survey: &Survey) -> Option<Check> {
    let in_pyproject = manifests.setting(&["tool", "mypy"]);
    let in_setup = manifests.text("setup.cfg").contains("[mypy]");
    let origin = (["mypy.ini", ".mypy.ini"].into_iter().find(|path| survey.has(path)))
        .or(in_pyproject.map(|_| "pyproject.toml"))
        .or(in_setup.then_some("setup.cfg"))
        .filter(|_| manifests.declares("mypy"))?;
    let names_targets = in_pyproject
        .is_some_and(|mypy| ["files", "packages", "modules"].iter().any(|key| mypy.get(key).is_some()))
        || (origin.ends_with(".ini")
            && pattern!(r"(?m)^(files|packages|modules)\s*=").is_match(manifests.text(origin)));
    let target = match (names_targets, manifests.has_src_folder) {
        (true, _) => "",
        (false, true) => " src",
        (false, false) => " .",
    };
    Some(Check::new(
        "typecheck",
        CheckKind::Typecheck,
        format!("python -m mypy{target}"),
        format!("mypy's settings in {origin}"),
    ))
}

fn test(manifests: &Manifests, survey: &Survey) -> Option<Check> {
    let test = |command: &str, origin: &str| Some(Check::new("test", CheckKind::Test, command, origin));
    let configured = manifests.setting(&["tool", "pytest"]).is_some()
        || manifests.text("setup.cfg").contains("[tool:pytest]")
        || manifests.text("tox.ini").contains("[pytest]")
        || survey.paths().any(|path| matches!(file_name(path), "pytest.ini" | "pytest.toml" | "conftest.py"));
    let files: Vec<&str> = survey.paths().filter(|path| is_test_file(path)).collect();
    if configured {
        test("python -m pytest", "pytest's settings")
    } else if files.is_empty() {
        None
    } else if manifests.declares("pytest")
        || manifests.declarations.iter().any(|one| one.requirement.name.starts_with("pytest"))
        || manifests.test_requirements().any(|one| one.name.starts_with("pytest"))
    {
        test("python -m pytest", "the dependency on pytest")
    } else if survey.has("manage.py") {
        test("python manage.py test", "manage.py")
    } else if let Some(command) = unittest_command(&files, survey) {
        test(&command, "the test files, which use only unittest")
    } else {
        test("python -m pytest", "the test files' names")
    }
}

/// `None` unless unittest would find every test. pytest runs both kinds.
fn unittest_command(files: &[&str], survey: &Survey) -> Option<String> {
    let needs_pytest =
        pattern!(r"(?m)^((async )?def test|(import|from) pytest|class Test\w*(\(\s*(object)?\s*\))?:)");
    let texts: Vec<&String> = files.iter().map(|path| survey.texts.get(*path)).collect::<Option<_>>()?;
    let all_unittest = files.iter().all(|path| file_name(path).starts_with("test"))
        && texts.iter().any(|text| text.contains("TestCase"))
        && !texts.iter().any(|text| needs_pytest.is_match(text));
    if !all_unittest {
        return None;
    }
    let in_packages =
        |path: &&str| folders_above(path).skip(1).all(|folder| survey.has(&inside(folder, "__init__.py")));
    if files.iter().all(in_packages) {
        return Some("python -m unittest discover -v".to_owned());
    }
    let folder = folder_of(files.first()?);
    let all_there = files.iter().all(|path| folder_of(path) == folder);
    all_there.then(|| format!("python -m unittest discover -v -s {}", quote(&format!("./{folder}"))))
}
