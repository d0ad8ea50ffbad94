//! What a workflow's command is to a project. Only what is known to check or to prepare runs, so never a deploy.

use super::commands::{Command, split};
use super::wrappers::commands_below;
use crate::ecosystem::paths::{below, folder_of, folders_above};
use crate::ecosystem::{Located, Survey, is_manifest};
use crate::evidence::CheckKind;
use crate::text::pattern;

pub enum Role {
    /// With the text to run.
    Check(CheckKind, String),
    Install,
    /// It starts a server in the background, or waits for one.
    Serve,
    /// It downloads something, and so runs with the install.
    Fetch,
    /// It seems to run tests, but cannot run here.
    PassedOver,
    /// The same, but the project's own tests would not make up for these.
    InABrowser,
    /// A check of another kind that cannot run here.
    Unfit(CheckKind),
    None,
}

pub fn role_of(command: &Command, located: &Located, survey: &Survey) -> Role {
    let (project, ecosystem, folder) = (&located.project, located.ecosystem, located.folder.as_str());
    let (text, is_at_home) = (command.text.as_str(), command.folder == folder);
    if let Some(head) = without_its_pipe(command)
        && let role @ Role::Check(CheckKind::Test, _) = role_of(&head, located, survey)
    {
        return role;
    }
    let is_within = is_at_home || below(folder, &command.folder).is_some();
    if !is_at_home && is_in_another_project(&command.folder, located, survey) {
        return Role::None;
    }
    let may_check = is_at_home || (is_within && ecosystem.checks_from_any_folder());
    if may_check && command.is_filled && project.is_install(text) {
        return if is_at_home { Role::Install } else { Role::None };
    }
    let translated = project.translate(text).filter(|_| is_at_home && command.script.is_none());
    let inner = commands_below(text, &command.folder, survey);
    let by_wrapper = || inner.iter().flatten().filter_map(|one| project.recognise(one)).max();
    let kind =
        translated.as_ref().map(|_| CheckKind::Test).or_else(|| project.recognise(text)).or_else(by_wrapper);
    let kind = kind.filter(|_| may_check);

    // The image has what those install.
    let by_apt = pattern!(r"(?m)^([ \t]*)(sudo )?apt(-get)? (\\\n|[^\n;&|]|&& *(sudo )?apt(-get)? )*");
    let script = command.script.map(|script| by_apt.replace_all(script, "$1: ").into_owned());
    let whole = script.as_deref().map_or_else(|| vec![text.to_owned()], split);
    let all = || whole.iter().filter(|_| translated.is_none()).chain(inner.iter().flatten());
    // In a check, the harness makes these managers' installs do nothing.
    let installs = |one: &str| {
        project.is_install(one) && !pattern!(r"^(uv|poetry|pdm|pipenv) (sync|install)\b").is_match(one)
    };
    let hides_a_check = |one: &str| in_front(one).is_some() && project.recognise(one).is_some();
    let is_fit = command.is_known() && !all().any(|one| is_unfit(one) || installs(one) || hides_a_check(one));
    let to_run = || translated.clone().or(script.clone()).unwrap_or_else(|| text.to_owned());
    let drives_a_browser = |one: &str| {
        pattern!(r"\b(playwright|cypress)\b|\btest:system\b").is_match(one)
            || pattern!(r"\b(playwright test|cypress run)\b").is_match(&project.script_of(one))
    };
    match kind {
        // A pipe, an `||` or an `&` would hide its failure.
        Some(kind) if is_fit && before_a_pipe(text) == text && in_front(text).is_none() => {
            Role::Check(kind, to_run())
        }
        Some(CheckKind::Test) => Role::PassedOver,
        Some(kind) => Role::Unfit(kind),
        None if is_fit
            && command.script.is_none()
            && serves(text)
            && !is_of_another_language(text, located) =>
        {
            Role::Serve
        }
        None if command.is_known() && command.script.is_none() && fetches(text) => Role::Fetch,
        None if is_fit && prepares(text) && !is_of_another_language(text, located) => {
            Role::Check(CheckKind::Setup, to_run())
        }
        None if !is_at_home || is_of_another_language(text, located) || !seems_to_test(text) => Role::None,
        None if drives_a_browser(text) => Role::InABrowser,
        None => Role::PassedOver,
    }
}

/// Up to its first `|` outside quotes.
fn before_a_pipe(text: &str) -> &str {
    pattern!(r#"^(?:"[^"]*"|'[^']*'|[^|])*"#).find(text).map_or(text, |found| found.as_str())
}

/// Whether CI passes whatever the command does.
pub fn may_fail(text: &str) -> bool {
    pattern!(r"\|\| ?(true|:|exit 0|echo\b[^|;&]*)$").is_match(text)
}

/// A test needs no filter of its output, and no second try.
fn without_its_pipe<'a>(command: &Command<'a>) -> Option<Command<'a>> {
    let (text, head) = (command.text.as_str(), before_a_pipe(&command.text));
    let only_lists = pattern!(r"\bxargs\b|-(list|collect|co\b)").is_match(text);
    let is_whole = !head.contains(['(', '`']) && command.script.is_none();
    (head != text && is_whole && !may_fail(text) && !only_lists)
        .then(|| Command { text: head.trim_end().trim_end_matches(" 2>&1").to_owned(), ..command.clone() })
}

/// Whether the folder, or one above it that is not above the project too, has a manifest which is not the project's.
fn is_in_another_project(folder: &str, located: &Located, survey: &Survey) -> bool {
    let is_shared = |above: &&str| *above == located.folder || below(above, &located.folder).is_some();
    folders_above(folder).chain([folder]).filter(|above| !is_shared(above)).any(|above| {
        survey.below(above).any(|path| folder_of(path) == above && is_manifest(path) && !located.owns(path))
    })
}

/// What follows its first `&`. `None` if it starts nothing in the background.
fn in_front(command: &str) -> Option<&str> {
    Some(
        pattern!(r#"^(?:"[^"]*"|'[^']*'|[^"'])*? &( .*)?$"#)
            .captures(command)?
            .get(1)
            .map_or("", |rest| rest.as_str()),
    )
}

fn serves(command: &str) -> bool {
    let waits = pattern!(r"^(sleep [\d.]+s?$|(timeout \S+ )?(npx )?(\S*/)?wait-(on|for|port)\S* )");
    in_front(command)
        .map_or_else(|| waits.is_match(command) || asks_this_machine(command), |rest| !seems_to_test(rest))
}

fn asks_this_machine(command: &str) -> bool {
    pattern!(r"^(timeout \S+ )?(curl|wget) [^|]*\b(localhost|127\.0\.0\.1)\b[^|]*$").is_match(command)
}

/// It ships something, needs a daemon, root or the network, or never ends.
fn is_unfit(command: &str) -> bool {
    let bare = pattern!(r"^((while|until|if|!) )+").replace(command, "");
    if asks_this_machine(&bare) {
        return false;
    }
    let command = pattern!(r"migrat\w*[ :]deploy").replace_all(command, "migrate");
    pattern!(
        r"(^|[ :])(deploy|publish|upload)\b|--watch\b|(^|[ (|/])(sudo|docker(-compose)?|podman|kubectl|helm|apt(-get)?|brew|curl|wget|ssh|gh|aws|gcloud|tox|nox|virtualenv|venv|codecov|coveralls|pre-commit)( |$)|^git (push|fetch|pull|clone|submodule)|\$GITHUB_(OUTPUT|PATH|STEP)"
    )
    .is_match(&command)
}

fn fetches(command: &str) -> bool {
    let by_tool = pattern!(
        r"(^| )(prisma generate|playwright install( \w+)*$|spacy download|nltk\.downloader)|^go install \S+@"
    );
    let download = pattern!(
        r#"^(curl|wget)( (-[fsSLOoqP]+|--(fail|silent|location|output|quiet)|[\w./:%@~+=?"'][\w./:%@~+=?"'-]*))+$"#
    );
    by_tool.is_match(command)
        || (download.is_match(command) && command.contains("https://") && !command.contains("codecov"))
}

fn prepares(command: &str) -> bool {
    pattern!(
        r"(?x)^(cp|mv|mkdir|touch|ln|tar|unzip|psql|createdb|createuser|mysql|mysqladmin)\  | ^git\ config\ 
        | ^sed\ -i | ^(echo|printf|cat)\ .*>
        | (^|[\ :/_-])(migrate|migrations?|alembic|prisma|generate|codegen|seed|collectstatic|createcachetable|loaddata|pybabel|prestart|precompile|build_ext|init[_-]?db)(\b|_)
        | (manage\.py|django-admin)\ compile
        | \ db[:\ ]\w | \ build:\w"
    )
    .is_match(command)
        && !pattern!(r"(\b|_)(docs?|coverage|report|changelog|release.notes|badge|storybook)(\b|_)").is_match(command)
        && !pattern!(r"(^|[^/\w])(check|lint)\b").is_match(command)
}

/// That language's packages are not installed in this project's sandbox.
fn is_of_another_language(command: &str, located: &Located) -> bool {
    let language = match command.split(' ').next().unwrap_or_default() {
        "npm" | "npx" | "pnpm" | "yarn" | "bun" | "bunx" | "node" => "a.js",
        "python" | "python3" | "uv" | "poetry" | "pdm" | "pipenv" => "a.py",
        "bundle" | "bin/rails" | "rake" => "a.rb",
        "go" => "a.go",
        "cargo" => "a.rs",
        _ => return false,
    };
    !located.ecosystem.is_code(language)
}

fn seems_to_test(command: &str) -> bool {
    pattern!(r"\b(tests?|r?spec|pytest|unittest|tox|nox|jest|vitest|mocha|nextest|verify|e2e)\b|^(\S+ )?[^\s=]*_tests?\b|^\S+ coverage$")
        .is_match(command)
        && !pattern!(
            r"^(echo|test|if|for|mkdir|cp|mv|rm|ls|cat|git|curl|sudo|chmod|go mod)\b|\b(install|sync|add)\b|\b[tn]ox( \w+)? -[es] ?(lint|typ|mypy|doc|style|flake|ruff|format|pre-commit|packag|build)[\w-]*$"
        )
        .is_match(command)
}
