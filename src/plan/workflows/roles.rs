//! What a workflow's command is to a project. Only what is known to check or to prepare runs, so never a deploy.

use std::collections::BTreeMap;

use super::commands::{Command, split};
use super::purposes::{
    before_a_pipe, fetches, in_front, is_no_preparation, is_of_another_language, is_unfit,
    makes_with_a_program, may_fail, picked_by, prepares, runs_own_code, seems_to_test, serves,
};
use super::wrappers::{commands_below, simple_commands};
use super::{coded_tasks, containers, front_end, go_tools, tools};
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
    /// It downloads something or puts that in place, and so runs with the install.
    Fetch,
    /// It installs or builds JavaScript for a project in another language, with this text.
    FrontEnd(String),
    /// It runs the repository's own code or one of its programs, with this text, and so may prepare the tests that follow it.
    MayPrepare(String),
    /// It seems to run tests, but cannot run here.
    PassedOver,
    /// The same, but the project's own tests would not make up for these.
    InABrowser,
    /// A check of another kind that cannot run here.
    Unfit(CheckKind),
    None,
}

impl Role {
    /// Whether it is a check that does more than prepare others.
    pub fn judges(&self) -> bool {
        matches!(self, Self::Check(kind, _) if *kind != CheckKind::Setup)
    }

    pub fn runs_tests(&self) -> bool {
        matches!(self, Self::Check(CheckKind::Test, _))
    }

    /// Whether or not it can here.
    pub fn tests(&self) -> bool {
        self.runs_tests() || matches!(self, Self::PassedOver)
    }
}

pub fn role_of(command: &Command, located: &Located, survey: &Survey) -> Role {
    let (project, ecosystem, folder) = (&located.project, located.ecosystem, located.folder.as_str());
    let (text, is_at_home) = (command.text.as_str(), command.folder == folder);
    if command.may_hide_tests {
        return Role::PassedOver;
    }
    if let Some(head) = without_its_pipe(command)
        && let role @ Role::Check(CheckKind::Test, _) = role_of(&head, located, survey)
    {
        return role;
    }
    if let Some(text) = coded_tasks::testing(command, located, survey) {
        return Role::Check(CheckKind::Test, text);
    }
    if let Some(role) = by_a_node_manager(command, located, survey) {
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
    let by_wrapper = || inner.iter().flatten().filter_map(|one| kind_in_a_script(one, located)).max();
    let kind =
        translated.as_ref().map(|_| CheckKind::Test).or_else(|| project.recognise(text)).or_else(by_wrapper);
    let kind = kind.filter(|_| may_check);

    // The image has what those install.
    let by_apt = pattern!(r"(?m)^([ \t]*)(sudo )?apt(-get)? (\\\n|[^\n;&|]|&& *(sudo )?apt(-get)? )*");
    let script = command.script.as_ref().map(|script| by_apt.replace_all(script, "$1: ").into_owned());
    let whole = script.as_deref().map_or_else(|| vec![text.to_owned()], split);
    let in_script = split(&project.script_of(text));
    let all = || whole.iter().filter(|_| translated.is_none()).chain(inner.iter().flatten());
    // The script then finds what the install has brought.
    let is_fetched_before =
        script.as_ref().is_some_and(|script| pattern!(r"\b(which|command -v) ").is_match(script));
    // In a check, the harness makes these managers' installs do nothing.
    let installs = |one: &str| {
        (project.is_install(one) && !pattern!(r"^(uv|poetry|pdm|pipenv) (sync|install)\b").is_match(one))
            || (go_tools::is_downloaded_by(one) && one != text && !is_fetched_before)
    };
    let hides_a_check = |one: &str| in_front(one).is_some() && project.recognise(one).is_some();
    // Tests may build their front end, but not check or install it.
    let is_of_the_front_end = |one: &str| {
        front_end::starts_a_manager(one)
            && !ecosystem.is_code("a.js")
            && (kind != Some(CheckKind::Test) || seems_to_test(one) || front_end::installs(one))
    };
    // A script may look after its servers, if it does more than that.
    let cannot_run = |one: &str| is_unfit(one) && !(one != text && containers::only_serves(one));
    let needs_task = text.starts_with("task ") && project.recognise(text).is_none();
    let is_fit = command.is_known()
        && !needs_task
        && !all()
            .any(|one| cannot_run(one) || installs(one) || hides_a_check(one) || is_of_the_front_end(one));
    let to_run = || {
        let own = translated.clone().or(script.clone()).unwrap_or_else(|| text.to_owned());
        containers::with_stand_in(own, all().chain(&in_script))
    };
    let drives_a_browser = |one: &str| {
        pattern!(r"\b(playwright|cypress)\b|\btest:system\b").is_match(one)
            || in_script.iter().any(|inner| pattern!(r"\b(playwright test|cypress run)\b").is_match(inner))
    };
    // A container has a working directory of its own.
    let may_enter_it = text.starts_with("docker") && below(&command.folder, folder).is_some();
    let is_plain = before_a_pipe(text) == text && in_front(text).is_none();
    match kind {
        // A pipe, an `||` or an `&` would hide its failure.
        Some(kind) if is_fit && is_plain => Role::Check(kind, to_run()),
        Some(CheckKind::Test) => Role::PassedOver,
        Some(kind) => Role::Unfit(kind),
        None if is_fit
            && command.script.is_none()
            && serves(text)
            && !is_of_another_language(text, located) =>
        {
            Role::Serve
        }
        None if is_a_download(command, located) => Role::Fetch,
        None if is_fit && prepares(text) && !is_of_another_language(text, located) => {
            Role::Check(CheckKind::Setup, to_run())
        }
        None if is_fit
            && is_plain
            && command.script.is_none()
            && (runs_own_code(text, inner.is_some()) || makes_with_a_program(text, located, survey))
            && !is_of_another_language(text, located)
            && !all().chain(&in_script).any(|one| seems_to_test(one) || is_no_preparation(one)) =>
        {
            Role::MayPrepare(to_run())
        }
        None if !(is_within || may_enter_it)
            || is_of_another_language(text, located)
            || !seems_to_test(text) =>
        {
            Role::None
        }
        None if tests_another_language(inner.as_deref().unwrap_or_default(), located) => Role::None,
        None if drives_a_browser(text) => Role::InABrowser,
        None => Role::PassedOver,
    }
}

fn is_a_download(command: &Command, located: &Located) -> bool {
    let text = command.text.as_str();
    let stands_alone = command.script.is_none() || (go_tools::is_downloaded_by(text) && !text.contains('$'));
    command.is_known()
        && stands_alone
        && (fetches(text) || go_tools::is_required_by(text, located))
        && !is_of_another_language(text, located)
}

/// A script may keep what starts its runner in a variable, as in `$PYTHON -m pytest`.
fn kind_in_a_script(command: &str, located: &Located) -> Option<CheckKind> {
    let ends = command.match_indices(' ').take(6).filter_map(|(at, _)| command.get(at + 1..));
    let mut ends = ends.filter(|_| pattern!(r#"^"?\$"#).is_match(command) && !command.contains("install"));
    let tests = |end: &str| located.project.recognise(end) == Some(CheckKind::Test);
    located.project.recognise(command).or_else(|| ends.any(tests).then_some(CheckKind::Test))
}

/// Of the commands below a wrapper.
fn tests_another_language(commands: &[String], located: &Located) -> bool {
    let mut tests = commands.iter().filter(|one| seems_to_test(one)).peekable();
    tests.peek().is_some() && tests.all(|one| is_of_another_language(one, located))
}

/// For a project in another language.
fn by_a_node_manager(command: &Command, located: &Located, survey: &Survey) -> Option<Role> {
    if located.ecosystem.is_code("a.js") {
        return None;
    }
    let text = command.script.as_deref().unwrap_or(&command.text);
    let below = |one: String| simple_commands(&one, &command.folder, survey);
    let (managers, others): (Vec<String>, Vec<String>) =
        split(text).into_iter().flat_map(below).partition(|one| front_end::starts_a_manager(one));
    let scripts: Vec<String> =
        managers.iter().flat_map(|one| front_end::commands_below(one, &command.folder, survey)).collect();
    let kinds = || scripts.iter().filter_map(|one| located.project.recognise(one.split(" $").next()?));
    if command.folder == located.folder && kinds().max() == Some(CheckKind::Test) {
        return Some(Role::PassedOver);
    }
    // It will have the network, so nothing else may come along.
    let does_no_more = managers.iter().all(|one| front_end::installs(one) || front_end::builds(one))
        && others.iter().all(|one| pattern!(r"^\(?(cd|mkdir|cp|mv|rm|touch|echo) [^|`]*$").is_match(one))
        && !scripts.iter().any(|one| is_unfit(one));
    (!managers.is_empty() && does_no_more && command.is_known()).then(|| Role::FrontEnd(text.to_owned()))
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

/// Of a command and those after it that only move files. If they put a download on the `PATH`, they go with it.
fn unpack_with_the_download(commands: &mut [(&Command, Role)]) {
    if let Some(((_, Role::Fetch), rest)) = commands.split_first_mut()
        && let Some(last) = rest.iter().rposition(|(command, _)| tools::places_one(&command.text))
    {
        rest.iter_mut().take(last + 1).for_each(|(_, role)| *role = Role::Fetch);
    }
}

/// What a job's commands are, once it is known which of them come before its tests. None stays in doubt.
pub fn settled<'c, 'a>(roles: Vec<(&'c Command<'a>, Role)>) -> Vec<(&'c Command<'a>, Role)> {
    let has_browser = roles.iter().any(|(command, _)| command.text.contains("playwright install"));
    let has_one_test = roles.iter().filter(|(_, role)| role.tests()).count() == 1;
    let names_only_outer_tests =
        pattern!(r"(pytest|run|test)( -\S+)* \S*(integ|functional|acceptance)\S*( -\S+)*$");
    let is_titled_so = |title: &str| {
        pattern!(r"(?i)\bbrowser\b").is_match(title)
            && !pattern!(r"(?i)\b(no[nt]?|without|and)\b|[&+,]").is_match(title)
    };
    let mut tests_in = BTreeMap::<usize, usize>::new();
    for (command, _) in roles.iter().filter(|(_, role)| role.tests() || matches!(role, Role::InABrowser)) {
        *tests_in.entry(command.step).or_default() += 1;
    }
    let in_a_browser = |(command, role): (&'c Command<'a>, Role)| {
        let picked = picked_by(&command.text);
        // Some test of the job needs the browser that it installs.
        let names_it = pattern!(r"(\b|_)(e2e|browser|playwright)(\b|_)").is_match(&picked)
            || (is_titled_so(command.title) && tests_in.get(&command.step) == Some(&1))
            || (has_one_test && names_only_outer_tests.is_match(&picked));
        (command, if has_browser && names_it && role.tests() { Role::InABrowser } else { role })
    };
    let mut roles: Vec<_> = roles.into_iter().map(in_a_browser).collect();
    let only_moves_files =
        |one: &Command| one.script.is_none() && one.is_known() && tools::only_moves_files(&one.text);
    roles.chunk_by_mut(|_, (next, _)| only_moves_files(next)).for_each(unpack_with_the_download);
    let last_test = roles.iter().rposition(|(_, role)| role.tests()).unwrap_or(0);
    let settle = |(index, (command, role))| match role {
        Role::MayPrepare(_) | Role::FrontEnd(_) if index >= last_test => None,
        Role::MayPrepare(text) => Some((command, Role::Check(CheckKind::Setup, text))),
        Role::None => None,
        role => Some((command, role)),
    };
    roles.into_iter().enumerate().filter_map(settle).collect()
}
