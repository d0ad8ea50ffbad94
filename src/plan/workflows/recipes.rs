//! What one target of a Makefile, a justfile or a Taskfile does.

use regex_lite::Captures;
use serde_json::Value;

use super::expressions::text_of;
use super::jobs::Variables;
use crate::text::{clip, pattern};

const DEEPEST_VARIABLE: usize = 3;
const LONGEST_VALUE: usize = 200;
const MOST_LINES: usize = 50;

#[derive(Default)]
pub struct Recipe {
    /// Each starts in a new shell. The first call the targets that this one needs.
    pub scripts: Vec<String>,
    /// Where they start, from the file's folder.
    pub folder: String,
    pub variables: Variables,
    pub env_files: Vec<String>,
}

/// `program` is `make` or `just`, and `words` are its arguments.
pub fn of_targets(program: &str, file: &str, words: &[&str]) -> Option<Recipe> {
    let file = file.replace("\\\n", " ");
    let (given, words): (Vec<&str>, Vec<&str>) =
        words.iter().partition(|word| pattern!(r"^\w+=").is_match(word));
    let targets: Vec<&str> =
        words.into_iter().filter(|word| !pattern!(r"^-[js]\d*$").is_match(word)).collect();
    let reader = Targets { program, file: &format!("{}\n{file}", given.join("\n").replace('=', " = ")) };
    let (first, rest) = targets.split_first()?;
    let scripts = match reader.header(first)?.0.as_slice() {
        [] => targets.iter().map(|target| reader.scripts(target, &[])).collect::<Option<Vec<_>>>()?.concat(),
        _ => reader.scripts(first, rest)?,
    };
    let exported = pattern!(r"(?m)^export (\w+) *[:?]?=").captures_iter(&file).take(MOST_LINES);
    let exported = exported.map(|found| {
        (found[1].to_owned(), reader.filled_in(&format!("{{{{{}}}}}", &found[1]), &[], DEEPEST_VARIABLE))
    });
    // A value that is worked out as the file is read is not known.
    let plain = exported.filter(|(_, value)| !value.contains(['(', '`', '$', '"']));
    let loads_dotenv =
        pattern!(r"(?m)^(set dotenv-load( := true)?|-?include (\./)?\.env)\s*$").is_match(&file);
    Some(Recipe {
        scripts,
        variables: plain.map(|(name, value)| (name, value.into())).collect(),
        env_files: Vec::from_iter(loads_dotenv.then(|| ".env".to_owned())),
        ..Recipe::default()
    })
}

struct Targets<'a> {
    program: &'a str,
    file: &'a str,
}

impl<'a> Targets<'a> {
    /// A target's parameters, what it needs, and the lines after those.
    fn header(&self, target: &str) -> Option<(Vec<&'a str>, &'a str, std::str::Lines<'a>)> {
        let mut lines = self.file.lines();
        let (words, needs) = lines.find_map(|line| {
            let (head, needs) = line
                .split_once(':')
                .filter(|(_, rest)| !rest.starts_with('=') && !line.starts_with([' ', '\t', '#']))?;
            let words: Vec<&str> = head.trim_start_matches('@').split_whitespace().collect();
            match self.program {
                "make" => words.contains(&target).then(|| (Vec::new(), needs)),
                _ => words
                    .split_first()
                    .filter(|(name, _)| **name == target)
                    .map(|(_, rest)| (rest.to_vec(), needs)),
            }
        })?;
        Some((words, needs, lines))
    }

    fn scripts(&self, target: &str, arguments: &[&str]) -> Option<Vec<String>> {
        // The install has made it, so make finds nothing to do.
        if self.program == "make" && target == "node_modules" {
            return Some(Vec::new());
        }
        let (parameters, needs, lines) = self.header(target)?;
        let bound = parameters.iter().enumerate().map(|(index, parameter)| {
            let (name, default) = parameter.split_once('=').unwrap_or((parameter, ""));
            let given =
                arguments.iter().skip(index).take(if name.starts_with(['*', '+']) { MOST_LINES } else { 1 });
            let given = given.copied().collect::<Vec<_>>().join(" ");
            let value = if given.is_empty() { default.trim_matches(['"', '\'']).to_owned() } else { given };
            (name.trim_start_matches(['*', '+', '$']), value)
        });
        let bound: Vec<(&str, String)> = bound.collect();
        let needs = pattern!(r"\(([\w-]+ [^)]*)\)|([^\s&|]+)").captures_iter(needs.split('#').next()?);
        let calls = needs.filter_map(|found| found.get(1).or(found.get(2)));
        let mut scripts: Vec<String> =
            calls.map(|needed| format!("{} {}", self.program, needed.as_str())).collect();
        let body = lines.take_while(|line| line.starts_with([' ', '\t', '#']) || line.is_empty());
        let body = body.take(MOST_LINES).map(|line| line.trim().trim_start_matches(['@', '-', '+']));
        let body: Vec<String> = body.map(|line| self.filled_in(line, &bound, DEEPEST_VARIABLE)).collect();
        match body.first() {
            Some(first) if first.starts_with("#!") => scripts.push(body.join("\n")),
            _ => scripts.extend(body),
        }
        Some(scripts)
    }

    /// With the values that the file gives its variables.
    fn filled_in(&self, text: &str, bound: &[(&str, String)], depth: usize) -> String {
        let value_of = |found: &Captures| {
            let Some(name) = found.get(1).or(found.get(2)).map(|name| name.as_str()) else {
                return if self.program == "make" { "$" } else { "$$" }.to_owned();
            };
            let value = self.file.lines().find_map(|line| {
                let rest = line.trim_start_matches("export ").strip_prefix(name)?;
                let rest = rest.trim_start().trim_start_matches([':', '?']).strip_prefix('=')?;
                Some(clip(rest.split(" #").next()?.trim().trim_matches('"'), LONGEST_VALUE))
            });
            let looked_up = pattern!(r"^\$\(shell (?:command -v|which) (\w+)[^)]*\)$");
            match (bound.iter().find(|(parameter, _)| *parameter == name), value.filter(|_| depth > 0)) {
                (Some((_, argument)), _) => argument.clone(),
                _ if name == "MAKE" => self.program.to_owned(),
                _ if self.program == "just" && found.get(1).is_some() => found[0].to_owned(),
                (_, Some(value)) => self.filled_in(&looked_up.replace(&value, "$1"), &[], depth - 1),
                (_, None) => String::new(),
            }
        };
        let filled =
            pattern!(r"\$\$|\$[({](\w+)[)}]|\{\{ *(\w+) *\}\}").replacen(text, 3 * depth + 1, value_of);
        filled.replace("$(shell ", "$(")
    }
}

/// `words` are the arguments of `task`.
pub fn of_tasks(file: &Value, words: &[&str]) -> Option<Recipe> {
    let (names, passed_on) =
        words.split_at(words.iter().position(|word| *word == "--").unwrap_or(words.len()));
    let names: Vec<&str> = names.iter().copied().filter(|word| !word.starts_with('-')).collect();
    let [name] = names.as_slice() else {
        let calls = names.iter().map(|name| format!("task {name}"));
        return Some(Recipe { scripts: calls.collect(), ..Recipe::default() });
    };
    let task = file.get("tasks")?.get(name)?;
    let of_both = |key| [file, task].into_iter().filter_map(move |one| one.get(key));
    let table =
        |key| of_both(key).filter_map(Value::as_object).flatten().filter(|(_, value)| !value.is_object());
    let filled_in = |text: &Value| {
        let value_of = |found: &Captures| match table("vars").rfind(|(name, _)| **name == found[1]) {
            Some((_, value)) => clip(&text_of(value), LONGEST_VALUE),
            None if &found[1] == "CLI_ARGS" => passed_on.get(1..).unwrap_or_default().join(" "),
            None if matches!(&found[1], "ROOT_DIR" | "TASKFILE_DIR") => ".".to_owned(),
            // As in a workflow, which marks the command as one that cannot be known.
            None => format!("${}", &found[0]),
        };
        pattern!(r"\{\{ *\.?([^{}]*?) *\}\}").replacen(&text_of(text), 10, value_of).into_owned()
    };
    let items = |list: Option<&Value>| match list {
        Some(Value::Array(items)) => items.iter().take(MOST_LINES).cloned().collect(),
        one => Vec::from_iter(one.filter(|one| one.is_string()).cloned()),
    };
    let call = |item: &Value| format!("task {}", filled_in(item.get("task").unwrap_or(item)));
    let commands = items(task.get("cmds").or(task.get("cmd")).or(Some(task)));
    let commands = commands.iter().filter_map(|item| match item.get("task") {
        Some(_) => Some(call(item)),
        None => item.get("cmd").or(Some(item).filter(|item| item.is_string())).map(filled_in),
    });
    let variables = table("env").take(MOST_LINES).map(|(name, value)| (name.clone(), filled_in(value)));
    Some(Recipe {
        scripts: items(task.get("deps")).iter().map(call).chain(commands).collect(),
        folder: task.get("dir").map(filled_in).unwrap_or_default(),
        variables: variables
            .filter(|(_, value)| !value.contains("${{"))
            .map(|(name, value)| (name, value.into()))
            .collect(),
        env_files: of_both("dotenv")
            .flat_map(|files| items(Some(files)))
            .map(|file| filled_in(&file))
            .collect(),
    })
}
