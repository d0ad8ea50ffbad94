//! A shell script that is a list of tasks: `./run test` calls its function `test`.

use std::collections::BTreeMap;

use regex_lite::Captures;

use super::commands::{split, without_assignments};
use crate::plan::dotenv::{self, Values};
use crate::text::{clip, pattern, squeezed};

const MOST_CALLS: usize = 60;
const LONGEST_ARGUMENTS: usize = 500;

/// The simple commands that the script comes to with these arguments. `None` unless it hands them to a function
/// of its own, and that can be followed.
pub fn commands_of_task(script: &str, arguments: &str) -> Option<Vec<String>> {
    let definition =
        pattern!(r"(?ms)^(?:function +([\w:.-]+)(?: *\(\))?|([\w:.-]+) *\(\))\s*\{[ \t\r]*$(.*?)^\}");
    let bodies = definition
        .captures_iter(script)
        .filter_map(|found| Some((found.get(1).or(found.get(2))?.as_str(), found.get(3)?.as_str())));
    let bodies: BTreeMap<&str, &str> = bodies.collect();
    let outside = definition.replace_all(script, "");
    let dispatches = |command: &String| pattern!(r#"^"?\$(@|\{@(:-\w+)?\})"?$"#).is_match(command);
    let start = split(&outside);
    if !bodies.contains_key(arguments.split(' ').next()?) || !start.iter().any(dispatches) {
        return None;
    }
    let values = first_values(&outside);
    let given = |commands: Vec<String>, arguments: &str| -> Vec<String> {
        commands.iter().rev().map(|command| filled_in(command, arguments, &values)).collect()
    };
    let (mut pending, mut found, mut calls) = (given(start, arguments), Vec::new(), 0..MOST_CALLS);
    while let Some(command) = pending.pop() {
        let call = pattern!(r"^((if|while|until|!) )+").replace(without_assignments(&command).1, "");
        let (name, arguments) = call.split_once(' ').unwrap_or((&call, ""));
        if let Some(body) = bodies.get(name) {
            calls.next()?;
            pending.extend(given(split(body), &clip(arguments, LONGEST_ARGUMENTS)));
            continue;
        }
        // What a function does inside a longer command cannot be told apart.
        let mut inner = pattern!(r#"(?:[|(`]|^trap ['"]?) *([\w:.-]+)"#).captures_iter(&command);
        if inner.any(|word| bodies.contains_key(&word[1])) {
            return None;
        }
        found.push(command);
    }
    Some(found)
}

/// What the script's own variables start as.
fn first_values(script: &str) -> Values {
    let mut values = Values::new();
    for found in pattern!(r#"(?m)^(\w+)=(?:"([^"`(\n]*)"|([\w$:/{}.-]*))\r?$"#).captures_iter(script).take(50)
    {
        let value = found.get(2).or(found.get(3)).map_or("", |value| value.as_str());
        let value = dotenv::expand(value, &values);
        values.entry(found[1].to_owned()).or_insert(value);
    }
    values
}

fn filled_in(command: &str, arguments: &str, values: &Values) -> String {
    let reference = pattern!(r#""\$(?:(@|\w+)|\{(@|\w+)(?::-\w+)?\})"|\$(?:(@|\w+)|\{(@|\w+)\})"#);
    let value_of = |found: &Captures| match found.iter().skip(1).flatten().next().map(|name| name.as_str()) {
        Some("@") => arguments.to_owned(),
        name => name.and_then(|name| values.get(name)).cloned().unwrap_or_else(|| found[0].to_owned()),
    };
    squeezed(&reference.replacen(command, 10, value_of))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCRIPT: &str = r#"#!/bin/bash
DC="${DC:-exec}"
TTY=""
_dc() {
  docker compose "${DC}" ${TTY} "${@}"
}
function test {
  _dc web pytest "$@"
}
ci:test() {
  cp a b
  if ! test -q; then exit 1; fi
}
deploy() {
  ssh host "$(test)"
}
circle() {
  circle "$@" "$@"
}
time "${@:-help}"
"#;

    #[test]
    fn only_the_functions_that_a_task_calls_are_read() {
        for script in [SCRIPT.to_owned(), SCRIPT.replace('\n', "\r\n")] {
            let of = |arguments| commands_of_task(&script, arguments).map(|all| all[2..].join("; "));
            assert_eq!(of("test tests/a").unwrap(), "docker compose exec web pytest tests/a");
            assert_eq!(of("ci:test").unwrap(), "cp a b; docker compose exec web pytest -q; exit 1; fi");
            assert_eq!([of("deploy"), of("circle x"), of("other"), of("")], [None, None, None, None]);
        }
        assert_eq!(commands_of_task(&SCRIPT.replace("time \"${@:-help}\"", "deploy"), "test"), None);
    }
}
