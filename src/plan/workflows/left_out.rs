//! The test commands of a workflow that do not run here, and whose tests may therefore go unrun.

use super::commands::Command;
use super::purposes::{is_other_work, may_fail};
use super::wrappers::with_those_below;
use crate::ecosystem::paths::{below, file_name, from_folder};
use crate::ecosystem::{Located, Survey};
use crate::text::pattern;

const MOST_WORDS: usize = 200;

#[derive(Debug, Clone, PartialEq)]
pub struct LeftOut {
    pub command: String,
    /// The files and folders of tests that it names. Empty where no other check can make up for it.
    pub paths: Vec<String>,
}

impl LeftOut {
    pub(super) fn past_a_limit(command: &Command) -> Self {
        Self { command: command.text.clone(), paths: Vec::new() }
    }

    /// `None` if it names no tests, so that the project's own stand for it, or is left alone on purpose.
    pub(super) fn by_its_paths(command: &Command, located: &Located, survey: &Survey) -> Option<Self> {
        let all = with_those_below(command, survey);
        if may_fail(&command.text) || all.iter().any(|one| is_other_work(one)) {
            return None;
        }
        let is_test = |file: &str| {
            located.ecosystem.is_code(file)
                && (located.is_part_of_tests(file)
                    || pattern!(r"(^|/)(integration|functional)/").is_match(file))
                && !pattern!(r"^(run|manage|setup|settings|server)|conf").is_match(file_name(file))
        };
        let holds_tests = |path: &String| {
            !path.is_empty()
                && ((survey.has(path) && is_test(path)) || survey.below(path).any(|file| is_test(file)))
        };
        let named = all.iter().flat_map(|one| operands(one)).take(MOST_WORDS);
        let paths: Vec<String> =
            named.map(|word| from_folder(&command.folder, word)).filter(holds_tests).collect();
        (!paths.is_empty()).then(|| Self { command: command.text.clone(), paths })
    }

    /// Whether the checks make up for it. `covered` are the files and folders whose tests need not run again.
    pub fn is_covered_by(&self, covered: &[&str]) -> bool {
        let meets = |path: &str, other: &str| {
            path == other || below(path, other).is_some() || below(other, path).is_some()
        };
        !self.paths.is_empty() && self.paths.iter().all(|path| covered.iter().any(|one| meets(path, one)))
    }
}

/// The words that may be paths to run, each without a test's name or a pattern at its end.
fn operands(command: &str) -> impl Iterator<Item = &str> {
    let words = || command.split(' ');
    let takes_other_path =
        pattern!(r"^(-[cfr]|--(ignore|exclude|deselect|cov|config|require|import|setup|source)[\w-]*)$");
    let is_operand =
        move |(earlier, word): &(&str, &str)| !word.starts_with('-') && !takes_other_path.is_match(earlier);
    words().zip(words().skip(1)).filter(is_operand).filter_map(|(_, word)| {
        let word = word.trim_matches(['"', '\'']).split("::").next()?;
        word.split_once(['*', '{', '$']).map_or(Some(word), |(start, _)| Some(start.rsplit_once('/')?.0))
    })
}
