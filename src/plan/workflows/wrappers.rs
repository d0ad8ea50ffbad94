//! What `make test`, `just test`, `task test`, `dotenv` or a shell script would run.

use std::collections::BTreeSet;

use regex_lite::NoExpand;

use super::commands::{Command, split, without_assignments};
use super::functions::commands_of_task;
use super::recipes::{self, Recipe};
use super::taskfiles;
use crate::ecosystem::paths::{folders_above, from_folder, inside};
use crate::ecosystem::{Survey, formats, task_files};
use crate::text::pattern;

const MOST_WRAPPERS: usize = 20;

/// The commands below a wrapper, at any depth and in their order. `None` for any other command, or where a part cannot be read.
pub fn commands_below(command: &str, folder: &str, survey: &Survey) -> Option<Vec<String>> {
    let (mut pending, mut seen, mut found) = (vec![command.to_owned()], BTreeSet::new(), Vec::new());
    while let Some(next) = pending.pop() {
        match wrapped_by(without_assignments(&next).1, folder, survey) {
            Some(_) if seen.len() >= MOST_WRAPPERS => return None,
            Some(inner) if seen.insert(next.clone()) => {
                pending.extend(inner?.scripts.iter().flat_map(|script| split(script)).rev())
            }
            Some(_) => {}
            None => found.push(without_assignments(&next).1.to_owned()),
        }
    }
    (!seen.is_empty()).then_some(found)
}

/// The commands below a wrapper that can be read, or else the command itself.
pub fn simple_commands(command: &str, folder: &str, survey: &Survey) -> Vec<String> {
    commands_below(command, folder, survey).unwrap_or_else(|| vec![command.to_owned()])
}

pub fn with_those_below(Command { text, folder, .. }: &Command, survey: &Survey) -> Vec<String> {
    commands_below(text, folder, survey).into_iter().flatten().chain([text.clone()]).collect()
}

/// `None` unless it is a wrapper that a sandbox has the program for, and then `None` if it cannot be read.
pub fn wrapped_by(command: &str, folder: &str, survey: &Survey) -> Option<Option<Recipe>> {
    let text = |path: &str| survey.texts.get(&from_folder(folder, path));
    let of_one = |script: String| Recipe { scripts: vec![script], ..Recipe::default() };
    let command = pattern!(r"^(uv|poetry|pdm|pipenv) run (--\S+ )*|^bundle exec ").replace(command, "");
    if let Some(found) = pattern!(r"^(?:go)?dotenv ((?:-[fe] \S+ )*)(?:-- )?(\w.*)").captures(&command) {
        let named: Vec<String> = found[1].split(' ').skip(1).step_by(2).map(str::to_owned).collect();
        let env_files = if named.is_empty() { vec![".env".to_owned()] } else { named };
        return Some(Some(Recipe { env_files, ..of_one(found[2].to_owned()) }));
    }
    if let Some(found) = pattern!(r"^(make|just)((?: \S+)*)$").captures(&command) {
        let words: Vec<&str> = found[2].split_whitespace().collect();
        let has_file = |path: &str| survey.has(&from_folder(folder, path));
        let file = task_files::of(&found[1]).iter().find_map(|name| text(name));
        return Some(file.and_then(|file| recipes::of_targets(&found[1], file, &words, &has_file)));
    }
    let script =
        pattern!(r"^(?:(?:ba)?sh (?:-\w+ )*([\w./-]+)|([\w.-]*/[\w./-]+))(?: |$)").captures(&command)?;
    let path = script.get(1).or(script.get(2))?.as_str();
    let is_shell = |text: &&String| script.get(1).is_some() || pattern!(r"^#!.*sh\b").is_match(text);
    match text(path).filter(is_shell) {
        None if path.ends_with(".sh") => Some(None),
        text => text.map(|text| {
            let arguments = command.strip_prefix(&script[0]).unwrap_or_default();
            let whole = pattern!(r#""\$\{?@\}?"|\$\{?@\}?"#).replacen(text, 5, NoExpand(arguments));
            Some(Recipe {
                // It has functions, or looks at its arguments or at where it lies.
                is_rough: pattern!(r"(?m)^\s*(function |[\w:.-]+ *\(\))|\$\{?([\d*#@]|BASH_SOURCE)")
                    .is_match(&whole),
                scripts: commands_of_task(text, arguments).unwrap_or_else(|| vec![whole.into_owned()]),
                ..Recipe::default()
            })
        }),
    }
}

/// What a call of Task does, with its folder as the repository's path. No sandbox has that program.
pub fn by_a_taskfile(command: &str, folder: &str, survey: &Survey) -> Option<Recipe> {
    let words: Vec<&str> = command.strip_prefix("task ")?.split(' ').collect();
    let folders: Vec<&str> = folders_above(folder).chain([folder]).collect();
    let (home, (path, text)) = folders.into_iter().rev().find_map(|home| {
        let mut paths = task_files::of("task").iter().map(|name| inside(home, name));
        Some((home, paths.find_map(|path| survey.texts.get_key_value(&path))?))
    })?;
    let recipe = taskfiles::of_tasks(&formats::yaml(path, text).ok()?, &words)?;
    let in_repository = |path: &String| format!("/{}", from_folder(home, path));
    Some(Recipe {
        folder: in_repository(&recipe.folder),
        env_files: recipe.env_files.iter().map(in_repository).collect(),
        ..recipe
    })
}
