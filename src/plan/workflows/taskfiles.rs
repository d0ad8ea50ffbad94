//! What one task of a Taskfile does.

use std::collections::BTreeSet;

use regex_lite::Captures;
use serde_json::Value;

use super::expressions::text_of;
use super::recipes::{LONGEST_VALUE, MOST_LINES, Recipe};
use crate::text::{clip, pattern};

/// `words` are the arguments of `task`.
pub fn of_tasks(file: &Value, words: &[&str]) -> Option<Recipe> {
    let (names, passed_on) =
        words.split_at(words.iter().position(|word| *word == "--").unwrap_or(words.len()));
    if names.iter().any(|word| word.starts_with('-') || word.contains('=')) {
        return None;
    }
    let [name] = names else {
        let calls = names.iter().map(|name| format!("task {name} {}", passed_on.join(" ")));
        return Some(Recipe { scripts: calls.collect(), ..Recipe::default() });
    };
    let task = file.get("tasks")?.get(name)?;
    let of_both = |key| [file, task].into_iter().filter_map(move |one| one.get(key));
    let table =
        |key| of_both(key).filter_map(Value::as_object).flatten().filter(|(_, value)| !value.is_object());
    let filled_in = |text: &Value| {
        let value_of = |found: &Captures| match table("vars").rfind(|(name, _)| **name == found[1]) {
            Some((_, value)) if !text_of(value).contains("{{") => clip(&text_of(value), LONGEST_VALUE),
            None if &found[1] == "CLI_ARGS" => passed_on.get(1..).unwrap_or_default().join(" "),
            None if matches!(&found[1], "ROOT_DIR" | "TASKFILE_DIR") && task.get("dir").is_none() => {
                ".".to_owned()
            }
            // As in a workflow, which marks the command as one that cannot be known.
            _ => format!("${}", &found[0]),
        };
        pattern!(r"\{\{ *\.?([^{}]*?) *\}\}").replacen(&text_of(text), 10, value_of).into_owned()
    };
    let items = |list: Option<&Value>| match list {
        Some(Value::Array(items)) => items.iter().take(MOST_LINES).cloned().collect(),
        one => Vec::from_iter(one.filter(|one| one.is_string()).cloned()),
    };
    let call = |item: &Value| format!("task {}", filled_in(item.get("task").unwrap_or(item)));
    let commands = items(task.get("cmds").or(task.get("cmd")).or(Some(task)));
    let needed = items(task.get("deps"));
    let is_special = |one: &Value| ["platforms", "for", "if"].iter().any(|key| one.get(key).is_some());
    let is_rough = is_special(task)
        || commands.iter().chain(&needed).any(|item| is_special(item) || item.get("vars").is_some());
    let commands = commands.iter().filter_map(|item| match item.get("task") {
        Some(_) => Some(call(item)),
        None => item.get("cmd").or(Some(item).filter(|item| item.is_string())).map(filled_in),
    });
    let variables = table("env").take(MOST_LINES).map(|(name, value)| (name.clone(), filled_in(value)));
    Some(Recipe {
        scripts: needed.iter().map(call).chain(commands).collect(),
        folder: task.get("dir").map(filled_in).unwrap_or_default(),
        variables: variables
            .filter(|(_, value)| !value.contains("${{"))
            .map(|(name, value)| (name, value.into()))
            .collect(),
        env_files: of_both("dotenv")
            .flat_map(|files| items(Some(files)))
            .map(|file| filled_in(&file))
            .collect(),
        is_rough,
        assumed_unset: BTreeSet::new(),
    })
}
