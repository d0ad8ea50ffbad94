//! Tasks that are written in a programming language, as gulp's and Invoke's are. Twinrun cannot take such a task
//! apart, so it runs it whole, if its code starts the project's tests and nothing that cannot run here.

use std::collections::BTreeMap;

use super::commands::Command;
use super::purposes::is_unfit;
use crate::ecosystem::paths::from_folder;
use crate::ecosystem::{Located, Survey};
use crate::evidence::CheckKind;
use crate::text::pattern;

const GULP_FILES: [&str; 3] = ["gulpfile.js", "gulpfile.mjs", "gulpfile.cjs"];
const INVOKE_FILES: [&str; 1] = ["tasks.py"];
const MOST_DEFINITIONS: usize = 30;
const MOST_WORDS: usize = 300;
/// Where a command ends is not known. This is enough for `coverage run -p manage.py test`.
const WORDS_OF_A_COMMAND: usize = 6;

/// The text to run, for a command that starts tests through such a task.
pub fn testing(command: &Command, located: &Located, survey: &Survey) -> Option<String> {
    if command.folder != located.folder || command.script.is_some() || !command.is_known() {
        return None;
    }
    let started = pattern!(
        r"^(?:(?:uv|poetry|pdm|pipenv) run |python3? -m |npx )?(gulp|inv|invoke|(?:python3? |coverage run (?:-\S+ )*|\./)(run[-_]?tests?\.py))((?: [^ |&<>]+)*)$"
    );
    let found = started.captures(&command.text)?;
    let text_of = |name: &str| survey.texts.get(&from_folder(&command.folder, name));
    let tasks = || found[3].split(' ').filter(|word| word.starts_with(char::is_alphabetic));
    let of_tasks = |files: &[&str]| code_of(tasks(), files.iter().find_map(|name| text_of(name))?);
    let (code, language) = match found.get(2) {
        Some(script) => (text_of(script.as_str())?.clone(), "a.py"),
        None if &found[1] == "gulp" => (of_tasks(&GULP_FILES)?, ""),
        None => (of_tasks(&INVOKE_FILES)?, "a.py"),
    };
    let words = quoted_words(&code);
    let all = words.join(" ");
    let tests = (language.is_empty() || located.ecosystem.is_code(language))
        && !is_unfit(&all)
        && !pattern!(r"\b(install|sync)\b").is_match(&all)
        && starts_a_runner(&code, &words, located);
    // A job installs gulp's command for the whole machine, and the project has the same.
    tests.then(|| pattern!(r"^gulp ").replace(&command.text, "npx gulp ").into_owned())
}

fn starts_a_runner(code: &str, words: &[&str], located: &Located) -> bool {
    let by_a_call = pattern!(
        r#"\bpytest\.main\(|\b(get_runner|DiscoverRunner|TextTestRunner)\(|(call_command|execute_from_command_line)\([^)]*["']test["']"#
    );
    let from = |start: usize| {
        words.iter().skip(start).take(WORDS_OF_A_COMMAND).copied().collect::<Vec<_>>().join(" ")
    };
    by_a_call.is_match(code)
        || (0..words.len().min(MOST_WORDS))
            .any(|start| located.project.recognise(&from(start)) == Some(CheckKind::Test))
}

/// That of the tasks' definitions, and of those that they name, at any depth.
fn code_of<'t>(tasks: impl Iterator<Item = &'t str>, file: &str) -> Option<String> {
    let name = pattern!(
        r#"(?m)^(?:(?:export )?(?:async )?(?:def|function|const|let|var) |exports\.|(?:gulp\.)?task\(\s*["'`])([\w:-]+)|^(\w+) ="#
    );
    let mut named: BTreeMap<String, String> = BTreeMap::new();
    for piece in top_level(file) {
        if let Some(found) = name.captures(&piece).and_then(|found| found.get(1).or(found.get(2))) {
            *named.entry(found.as_str().replace('-', "_")).or_default() += &piece;
        }
    }
    let mut wanted: Vec<String> = tasks.map(|task| task.replace('-', "_")).collect();
    let mut found = Vec::new();
    while let Some(next) = wanted.pop().filter(|_| found.len() <= MOST_DEFINITIONS) {
        let Some(code) = named.remove(&next) else { continue };
        // Quotes hold a task's name only where gulp puts tasks together. Elsewhere they hold a command's words.
        let is_composed = pattern!(r"\b(series|parallel)\(").is_match(&code);
        let names =
            pattern!(r#"["']([\w:-]+)["']|\bf["']|"[^"\n]*"|'[^'\n]*'|\.\w+|(\w+)"#).captures_iter(&code);
        let names = names.filter_map(|found| found.get(1).filter(|_| is_composed).or(found.get(2)));
        wanted.extend(names.map(|name| name.as_str().replace('-', "_")));
        found.push(code);
    }
    (found.len() <= MOST_DEFINITIONS).then(|| found.concat())
}

/// Each statement that starts at the margin, with its decorators, and without comments or docstrings.
fn top_level(file: &str) -> Vec<String> {
    let file = pattern!(r#"(?m)^[ \t]*(?:(?s:/\*.*?\*/|""".*?""")|(?:#|//).*)"#).replace_all(file, "");
    let (mut pieces, mut is_decorated) = (Vec::<String>::new(), false);
    for line in file.lines() {
        if line.starts_with(|first: char| first.is_alphabetic() || first == '@') {
            pieces.extend((!is_decorated).then(String::new));
            is_decorated = line.starts_with('@');
        }
        if let Some(piece) = pieces.last_mut() {
            piece.extend([line, "\n"]);
        }
    }
    pieces
}

/// A command is one string, or a list of its words.
fn quoted_words(code: &str) -> Vec<&str> {
    let strings = pattern!(r#""[^"\n]*"|'[^'\n]*'|`[^`]*`"#).find_iter(code);
    strings.flat_map(|text| text.as_str().trim_matches(['"', '\'', '`']).split_whitespace()).collect()
}
