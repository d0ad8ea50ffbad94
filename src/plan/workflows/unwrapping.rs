//! A wrapper that cannot run whole, such as a `make test` that also installs, gives way to the commands in it.

use std::rc::Rc;

use super::commands::{self, Command};
use super::containers::only_serves;
use super::go_tools;
use super::purposes::{is_of_another_language, is_unfit, may_fail};
use super::roles::{Role, role_of};
use super::wrappers::{by_a_taskfile, with_those_below, wrapped_by};
use crate::ecosystem::paths::from_folder;
use crate::ecosystem::{Located, Survey};
use crate::text::pattern;

/// For one job.
const MOST_WRAPPERS: usize = 30;
const MOST_PARTS: usize = 300;

/// A wrapper stays as it is unless it leads to a test that can run, or comes before one.
pub fn unwrapped<'a>(commands: Vec<Command<'a>>, located: &Located, survey: &Survey) -> Vec<Command<'a>> {
    let mut opener = Opener { located, survey, wrappers_left: MOST_WRAPPERS, parts_left: MOST_PARTS };
    let with_role = |one: Command<'a>| {
        let role = role_of(&one, located, survey);
        (one, role)
    };
    // From the job's last command to its first.
    let (mut later, mut is_before_a_test) = (Vec::<(Command, Role)>::new(), false);
    for (command, role) in commands.into_iter().rev().map(with_role) {
        let parts = opener.parts(&command).map(|parts| parts.into_iter().map(with_role).collect::<Vec<_>>());
        let parts = parts.filter(|parts| {
            // Only its commands can run a task's linter, or lead to tests in a container.
            let is_of_use = |(part, role): &(Command, Role)| part.text.starts_with("docker") || role.judges();
            (command.text.starts_with("task ") && parts.iter().any(is_of_use))
                || parts.iter().any(|(_, role)| role.runs_tests())
                || (is_before_a_test && !role.tests())
        });
        let Some(parts) = parts else {
            is_before_a_test |= role.runs_tests();
            later.push((command, role));
            continue;
        };
        if let Some(first) = parts.iter().position(|(_, role)| role.runs_tests())
            && parts
                .iter()
                .enumerate()
                .any(|(index, (part, role))| may_test(part, role, index < first, located))
        {
            later.push(with_role(Command { may_hide_tests: true, ..command }));
        }
        for (part, role) in parts.into_iter().rev() {
            is_before_a_test |= role.runs_tests();
            let running =
                later.iter().filter(|(_, role)| matches!(role, Role::Check(..) | Role::MayPrepare(_)));
            if !go_tools::is_unused(&part.text, running.flat_map(|(one, _)| with_those_below(one, survey))) {
                later.push((part, role));
            }
        }
    }
    later.into_iter().rev().map(|(command, _)| command).collect()
}

/// Whether a command among a wrapper's tests does not run, and is not known to do something else.
fn may_test(command: &Command, role: &Role, is_before_them: bool, located: &Located) -> bool {
    let is_plumbing = pattern!(
        r"^(echo|printf|rm|mkdir|ls|cat|chmod|touch|sleep|exit|true|test|\[+|curl|wget|git|twine|codecov|coveralls)( |$)|\bcoverage (erase|combine|report|xml|html)\b|^go tool cover|\b(install|sync|venv)\b"
    );
    let is_unknown = matches!(role, Role::None) || (matches!(role, Role::MayPrepare(_)) && !is_before_them);
    is_unknown
        && !is_plumbing.is_match(&command.text)
        && !only_serves(&command.text)
        && !is_of_another_language(&command.text, located)
}

struct Opener<'a> {
    located: &'a Located,
    survey: &'a Survey,
    wrappers_left: usize,
    parts_left: usize,
}

impl Opener<'_> {
    /// `None` for a command that is no wrapper, or that can run as it is.
    fn parts<'a>(&mut self, command: &Command<'a>) -> Option<Vec<Command<'a>>> {
        let Command { text, folder, .. } = command;
        if command.script.is_some() || !command.is_known() || is_unfit(text) || may_fail(text) {
            return None;
        }
        let recipe = by_a_taskfile(text, folder, self.survey).or_else(|| {
            let recipe = wrapped_by(text, folder, self.survey)??;
            let role = role_of(command, self.located, self.survey);
            matches!(role, Role::PassedOver | Role::Unfit(_) | Role::None).then_some(recipe)
        })?;
        let given = command.own_variables();
        if recipe.is_rough || recipe.assumed_unset.iter().any(|name| given.contains_key(name)) {
            return None;
        }
        self.wrappers_left = self.wrappers_left.checked_sub(1)?;
        let place = |path: &String| match path.strip_prefix('/') {
            Some(from_the_root) => from_the_root.to_owned(),
            None => from_folder(folder, path),
        };
        let start = Command {
            folder: place(&recipe.folder),
            variables: Rc::new(recipe.variables.into_iter().chain(given).collect()),
            env_files: command.env_files.iter().cloned().chain(recipe.env_files.iter().map(place)).collect(),
            is_filled: false,
            ..command.clone()
        };
        let inner = recipe.scripts.iter().flat_map(|script| commands::of_script(script, &start));
        // A file that only tells make what is done may lie in a folder that no command here has made.
        let is_a_stamp =
            |part: &Command| text.starts_with("make ") && pattern!(r"^touch \S*/").is_match(&part.text);
        let inner: Vec<Command> = inner.filter(|part| !is_a_stamp(part)).take(MOST_PARTS + 1).collect();
        self.parts_left = self.parts_left.checked_sub(inner.len())?;
        Some(inner.into_iter().flat_map(|part| self.parts(&part).unwrap_or_else(|| vec![part])).collect())
    }
}
