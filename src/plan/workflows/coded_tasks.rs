//! Tasks that are written in a programming language, as gulp's and Invoke's are. Twinrun cannot take such a task
//! apart, so it runs it whole, if its code starts the project's tests and nothing that cannot run here.

use std::collections::BTreeMap;

use super::commands::{Command, split};
use super::purposes::is_unfit;
use crate::ecosystem::paths::from_folder;
use crate::ecosystem::{Located, Survey, task_files};
use crate::evidence::CheckKind;
use crate::text::pattern;

const MOST_DEFINITIONS: usize = 30;
const MOST_STRINGS: usize = 200;
/// Where a command ends is not known. This is enough for `coverage run -p manage.py test`.
const STRINGS_OF_A_COMMAND: usize = 6;

/// The text to run, for a command that starts tests through such a task.
pub fn testing(command: &Command, located: &Located, survey: &Survey) -> Option<String> {
    if command.folder != located.folder || command.script.is_some() || !command.is_known() {
        return None;
    }
    let started = pattern!(
        r"^(?:(?:uv|poetry|pdm|pipenv) run |python3? -m |npx )?(gulp|inv|invoke|(?:python3? |coverage run (?:-\S+ )*|\./)([\w-]+\.py))((?: [^ |&<>]+)*)$"
    );
    let found = started.captures(&command.text)?;
    let text_of = |name: &str| survey.texts.get(&from_folder(&command.folder, name));
    let tasks = || found[3].split(' ').filter(|word| word.starts_with(char::is_alphabetic));
    let of_tasks = || code_of(tasks(), task_files::of(&found[1]).iter().find_map(|name| text_of(name))?);
    let is_python = located.ecosystem.is_code("a.py");
    let code = match found.get(2) {
        Some(script) => text_of(script.as_str())
            .filter(|_| is_python && task_files::is_test_script(script.as_str()))?
            .clone(),
        None if &found[1] == "gulp" => {
            of_tasks().filter(|_| text_of("package.json").is_some_and(|text| text.contains("\"gulp\"")))?
        }
        None => of_tasks().filter(|_| is_python)?,
    };
    let commands = commands_in(&code)?;
    let by_a_call = pattern!(
        r#"\bpytest\.main\(|\b(get_runner|DiscoverRunner|TextTestRunner)\(|(call_command|execute_from_command_line)\([^)]*["']test["']"#
    );
    let tests = by_a_call.is_match(&code)
        || commands.iter().any(|one| located.project.recognise(one) == Some(CheckKind::Test));
    let does_more = pattern!(r"\b(install|sync|release)\b");
    let is_fit = !commands.iter().chain([&command.text]).any(|one| is_unfit(one) || does_more.is_match(one))
        && !code.contains("warn=True");
    // A job installs gulp's command for the whole machine, and the project has the same.
    (tests && is_fit).then(|| pattern!(r"^gulp ").replace(&command.text, "npx gulp ").into_owned())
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
        let is_composed = pattern!(r"\b(series|parallel)\(|\btask\([^,]*,\s*\[").is_match(&code);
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
    let file = pattern!(r#"(?m)^[ \t]*(?:(?s:/\*.*?\*/)|(?:#|//).*)|(:)\s*\n[ \t]*(?s:""".*?""")"#)
        .replace_all(file, "$1");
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

/// What may be commands: those in each string, and those that it starts as the first in a list of words. `None` past a limit.
fn commands_in(code: &str) -> Option<Vec<String>> {
    let code = pattern!(r"(?m)\b(print|log)\(.*|\bhelp=.*").replace_all(code, "");
    let strings = pattern!(r#"(?s:""".*?""")|"[^"\n]*"|'[^'\n]*'|`[^`]*`"#).find_iter(&code);
    let strings: Vec<&str> = strings.map(|text| text.as_str().trim_matches(['"', '\'', '`'])).collect();
    let from =
        |start| strings.iter().skip(start).take(STRINGS_OF_A_COMMAND).copied().collect::<Vec<_>>().join(" ");
    (strings.len() <= MOST_STRINGS)
        .then(|| (0..strings.len()).flat_map(|start| split(&from(start))).collect())
}
