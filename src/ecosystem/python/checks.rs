//! Picks the checks of a project that has no config.

use super::commands::Call;
use super::manifests::{Manager, Manifests, ini_values};
use super::pdm;
use crate::ecosystem::paths::{folder_of, folders_above, inside};
use crate::ecosystem::{Check, Survey, file_name};
use crate::evidence::CheckKind;
use crate::text::{pattern, quote};

pub const LINTERS: [&str; 5] = ["ruff", "flake8", "pylint", "black", "isort"];
/// Scripts may call each other in a circle.
const DEEPEST_SCRIPT: usize = 3;

pub fn is_test_file(path: &str) -> bool {
    let name = file_name(path);
    name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
}

pub fn choose(manifests: &Manifests, survey: &Survey) -> Vec<Check> {
    [typecheck(manifests, survey), test(manifests, survey)].into_iter().flatten().collect()
}

/// A workflow's command that runs a test runner, mypy or a linter, by itself or through a manager's script. The install
/// adds a runner and its usual plugins, but mypy and the linters count only at a version that the project declares.
pub fn recognise(command: &str, manifests: &Manifests) -> Option<CheckKind> {
    kind_of(&Call::read(command)?, manifests, 0)
}

fn kind_of(call: &Call, manifests: &Manifests, depth: usize) -> Option<CheckKind> {
    // What `uvx` starts does not see the project's packages.
    if call.manager == "uvx" || depth > DEEPEST_SCRIPT {
        return None;
    }
    if let Some(commands) = script_of(call, manifests) {
        let calls: Vec<Call> = commands.iter().flat_map(|command| Call::all_in(command)).take(20).collect();
        let kinds: Vec<_> = calls.iter().map(|call| kind_of(call, manifests, depth + 1)).collect();
        let ships =
            commands.iter().any(|command| pattern!(r"\b(deploy|publish|upload|watch)\b").is_match(command));
        // Beside tests may stand what prepares or reports on them. Beside a linter it may be a fix.
        let whole =
            kinds.iter().copied().collect::<Option<Vec<_>>>().and_then(|kinds| kinds.first().copied());
        return kinds
            .contains(&Some(CheckKind::Test))
            .then_some(CheckKind::Test)
            .or(whole)
            .filter(|_| !ships);
    }
    match call.program.as_str() {
        "mypy" => manifests.declares("mypy").then_some(CheckKind::Typecheck),
        linter if LINTERS.contains(&linter) => {
            let only_checks = matches!(linter, "flake8" | "pylint")
                || (call.has(pattern!("check")) && !call.has(pattern!("^--fix")));
            (only_checks && manifests.declares(linter)).then_some(CheckKind::Lint)
        }
        _ => call.runs_tests().then_some(CheckKind::Test),
    }
}

/// The commands of the script that the call starts: PDM's, Pipenv's, Poe's or taskipy's.
fn script_of(call: &Call, manifests: &Manifests) -> Option<Vec<String>> {
    let of_runner = |package: &str, tool| {
        let task = manifests.setting(&["tool", tool, "tasks", call.arguments.first()?])?;
        let command = ["cmd", "shell"].iter().find_map(|key| task.get(key)).unwrap_or(task).as_str()?;
        manifests.declares(package).then(|| vec![command.to_owned()])
    };
    match (call.manager.as_str(), call.program.as_str()) {
        (_, "poe") => of_runner("poethepoet", "poe"),
        (_, "task") => of_runner("taskipy", "taskipy"),
        ("", "pdm") => pdm::script(manifests, call.arguments.first()?),
        ("pdm", name) => pdm::script(manifests, name),
        ("pipenv", name) if manifests.manager == Manager::Pipenv => {
            Some(vec![manifests.pipfile.get("scripts")?.get(name)?.as_str()?.to_owned()])
        }
        _ => None,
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
        || ini_values(manifests.text(origin))
            .any(|(title, key, _)| title == "mypy" && matches!(key, "files" | "packages" | "modules"));
    let target = match (names_targets, manifests.has_src_folder) {
        (true, _) => "",
        (false, true) => " src",
        (false, false) => " .",
    };
    let (command, origin) = (format!("python -m mypy{target}"), format!("mypy's settings in {origin}"));
    Some(Check {
        is_beyond_ci: !names_targets,
        ..Check::new("typecheck", CheckKind::Typecheck, command, origin)
    })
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
