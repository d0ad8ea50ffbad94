//! What `make test`, `just test`, `dotenv` or a shell script would run.

use std::collections::BTreeSet;

use regex_lite::Captures;

use super::commands::{split, without_assignments};
use super::functions::commands_of_task;
use crate::ecosystem::Survey;
use crate::ecosystem::paths::{beside, inside};
use crate::text::pattern;

const MOST_WRAPPERS: usize = 20;
const DEEPEST_VARIABLE: usize = 3;

/// The commands below a wrapper, at any depth and in their order. `None` for any other command, or where a part cannot be read.
pub fn commands_below(command: &str, folder: &str, survey: &Survey) -> Option<Vec<String>> {
    let (mut pending, mut seen, mut found) = (vec![command.to_owned()], BTreeSet::new(), Vec::new());
    while let Some(next) = pending.pop() {
        match wrapped_by(without_assignments(&next).1, folder, survey) {
            Some(_) if seen.len() >= MOST_WRAPPERS => return None,
            Some(inner) if seen.insert(next.clone()) => pending.extend(inner?.into_iter().rev()),
            Some(_) => {}
            None => found.push(without_assignments(&next).1.to_owned()),
        }
    }
    (!seen.is_empty()).then_some(found)
}

/// `None` unless it is a wrapper, and then `None` if it cannot be read.
fn wrapped_by(command: &str, folder: &str, survey: &Survey) -> Option<Option<Vec<String>>> {
    let text = |path: &str| survey.texts.get(&beside(&inside(folder, "."), path));
    let command = pattern!(r"^(uv|poetry|pdm|pipenv) run (--\S+ )*|^bundle exec ").replace(command, "");
    if let Some(found) = pattern!(r"^(?:go)?dotenv (?:-[fe] \S+ )*(?:-- )?(\w.*)").captures(&command) {
        return Some(Some(vec![found[1].to_owned()]));
    }
    if let Some(found) = pattern!(r"^(make|just)((?: \S+)*)$").captures(&command) {
        let names: &[&str] = if &found[1] == "make" {
            &["GNUmakefile", "Makefile", "makefile"]
        } else {
            &["justfile", "Justfile", ".justfile"]
        };
        let targets: Vec<&str> = found[2]
            .split_whitespace()
            .filter(|word| !word.contains('=') && !pattern!(r"^-[js]\d*$").is_match(word))
            .collect();
        let file = names.iter().find_map(|name| text(name)).filter(|_| !targets.is_empty());
        let recipes = file.and_then(|file| {
            targets.iter().map(|target| recipe(&found[1], file, target)).collect::<Option<Vec<_>>>()
        });
        return Some(recipes.map(|all| all.concat()));
    }
    let script =
        pattern!(r"^(?:(?:ba)?sh (?:-\w+ )*([\w./-]+)|([\w.-]*/[\w./-]+))(?: |$)").captures(&command)?;
    let path = script.get(1).or(script.get(2))?.as_str();
    let is_shell = |text: &&String| script.get(1).is_some() || pattern!(r"^#!.*sh\b").is_match(text);
    match text(path).filter(is_shell) {
        None if path.ends_with(".sh") => Some(None),
        text => text.map(|text| {
            let arguments = command.strip_prefix(&script[0]).unwrap_or_default();
            Some(commands_of_task(text, arguments).unwrap_or_else(|| split(text)))
        }),
    }
}

/// The commands of one target, after a call for each target that it needs.
fn recipe(program: &str, file: &str, target: &str) -> Option<Vec<String>> {
    // The install has made it, so make finds nothing to do.
    if program == "make" && target == "node_modules" {
        return Some(Vec::new());
    }
    let file = file.replace("\\\n", " ");
    let needs_of = |line: &str| {
        let (names, needs) = line
            .split_once(':')
            .filter(|(_, rest)| !rest.starts_with('=') && !line.starts_with([' ', '\t']))?;
        names.split_whitespace().any(|name| name.trim_start_matches('@') == target).then(|| needs.to_owned())
    };
    let mut lines = file.lines();
    let needs = lines.find_map(needs_of)?;
    let body = lines.take_while(|line| line.starts_with([' ', '\t', '#']) || line.is_empty());
    let calls = needs.split('#').next()?.split_whitespace().map(|needed| format!("{program} {needed}"));
    let body = body.take(50).map(|line| line.trim().trim_start_matches(['@', '-', '+']));
    let body: Vec<_> = body.map(|line| filled_in(line, program, &file, DEEPEST_VARIABLE)).collect();
    Some(calls.chain(split(&body.join("\n"))).collect())
}

/// With the values that the file gives its variables.
fn filled_in(text: &str, program: &str, file: &str, depth: usize) -> String {
    let value_of = |found: &Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        let value = file.lines().find_map(|line| {
            let rest = line.trim_start_matches("export ").strip_prefix(name)?;
            let rest = rest.trim_start().trim_start_matches([':', '?']).strip_prefix('=')?;
            Some(crate::text::clip(rest.trim().trim_matches('"'), 200))
        });
        let looked_up = pattern!(r"^\$\(shell (?:command -v|which) (\w+)[^)]*\)$");
        match value.filter(|_| depth > 0) {
            _ if name == "MAKE" => program.to_owned(),
            Some(value) => filled_in(&looked_up.replace(&value, "$1"), program, file, depth - 1),
            None => String::new(),
        }
    };
    pattern!(r"\$[({](\w+)[)}]|\{\{ *(\w+) *\}\}").replacen(text, 3 * depth + 1, value_of).into_owned()
}
