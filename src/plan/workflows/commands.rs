//! A job's scripts as single commands, each with the folder and the variables that it starts with.

use std::rc::Rc;

use regex_lite::Captures;
use serde_json::Value;

use super::expressions::text_of;
use super::jobs::{Job, Variables, Work};
use super::own_containers::Inside;
use crate::ecosystem::paths::{from_folder, relative};
use crate::plan::dotenv;
use crate::text::{pattern, quote, squeezed};

const LONGEST_FOLDER: usize = 1000;
const MOST_COMMANDS: usize = 300;
const MOST_VARIABLES: usize = 200;

#[derive(Clone, Default)]
pub struct Command<'a> {
    /// Of its step.
    pub title: &'a str,
    pub step: usize,
    pub folder: String,
    pub variables: Rc<Variables>,
    /// The files from which its wrapper reads more variables.
    pub env_files: Vec<String>,
    /// As in `A=1 B=2 `.
    pub assigned: String,
    pub text: String,
    /// The script that it cannot be taken out of, as for a loop or a condition.
    pub script: Option<Rc<str>>,
    pub is_filled: bool,
    /// Of a wrapper that follows its own commands, as some of those may test in a way that is not known.
    pub may_hide_tests: bool,
    /// The container of the repository's own that it runs in.
    pub inside: Option<Rc<Inside>>,
}

/// The simple commands of a script, without the words of its loops and conditions.
pub fn split(script: &str) -> Vec<String> {
    let script = script.replace("\\\n", " ");
    // What a container's shell is given stays one word.
    let script = pattern!(r#"\bdocker\b.*? \S*sh -\w*c ("[^"]*"|'[^']*')"#).replace_all(
        &script,
        |found: &Captures| {
            let (start, inner) = found[0].split_at(found[0].len() - found[1].len());
            format!("{start}{}", pattern!(r"&&|\n").replace_all(inner, ";"))
        },
    );
    let parts = pattern!(r#"(?:"(?:[^"\\]|\\.)*"|'[^'\n]*'|[^\n;&"']|>&|&>|["']|&[^&\n]|&$)+"#);
    let lines = script.lines().filter(|line| !line.trim_start().starts_with('#'));
    let parts = lines.flat_map(|line| line.split("&&")).flat_map(|line| parts.find_iter(line));
    let plain = parts.map(|part| {
        pattern!(r"^\s*(then|do|else|time|exec)\s+|\s+#[^'\x22]*$")
            .replace_all(part.as_str(), "")
            .into_owned()
    });
    plain.map(|part| squeezed(&part)).filter(|part| !part.is_empty()).take(MOST_COMMANDS).collect()
}

/// The assignments at its start, and the rest.
pub fn without_assignments(command: &str) -> (&str, &str) {
    let assignments = pattern!(r#"^([A-Za-z_]\w*=("[^"]*"|'[^']*'|(\$\([^()]*\)|[^\s(])*) )*"#);
    command.split_at(assignments.find(command).map_or(0, |found| found.end()))
}

fn assignment(text: &str) -> Option<(String, Value)> {
    let [word] = <[String; 1]>::try_from(shlex::split(text)?).ok()?;
    let (name, value) = word.split_once('=')?;
    (!value.contains(['$', '`'])).then(|| (name.to_owned(), value.into()))
}

/// With the values of those variables that are known, and that a shell would not read further.
fn expanded(text: &str, variables: &Variables) -> String {
    let value = |found: &Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        let known = variables
            .get(name)
            .map(text_of)
            .filter(|value| pattern!(r"^[\w:/@.+=-]{0,300}$").is_match(value));
        known.unwrap_or_else(|| found[0].to_owned())
    };
    pattern!(r"\$(?:(\w+)|\{(\w+)\})").replacen(text, 10, value).into_owned()
}

pub fn of(job: &Job) -> Vec<Command<'_>> {
    let mut commands = Vec::new();
    for (index, step) in job.steps.iter().enumerate() {
        let Work::Script { text, folder, is_filled } = &step.work else { continue };
        let start = Command {
            title: &step.title,
            step: index,
            folder: folder.clone(),
            variables: Rc::clone(&step.variables),
            is_filled: *is_filled,
            ..Command::default()
        };
        commands.extend(of_script(text, &start));
        if commands.len() >= MOST_COMMANDS {
            commands.truncate(MOST_COMMANDS);
            break;
        }
    }
    commands
}

/// The variables that a step's script sets for the job's later steps.
pub fn handed_on(text: &str, variables: &Rc<Variables>) -> Variables {
    let mut lasting = Variables::new();
    if text.contains("GITHUB_ENV") {
        read(text, &Command { variables: Rc::clone(variables), ..Command::default() }, &mut lasting);
    }
    lasting
}

/// The commands of a script that starts where `start` does.
pub fn of_script<'a>(text: &str, start: &Command<'a>) -> Vec<Command<'a>> {
    read(text, start, &mut Variables::new())
}

fn read<'a>(text: &str, start: &Command<'a>, lasting: &mut Variables) -> Vec<Command<'a>> {
    // The install's own environment stands for one that the job makes, and is first on the `PATH`.
    let text = pattern!(r"(?m)^([ \t]*)(source|\.) \S*env/bin/activate\b").replace_all(text, "$1:");
    let text = &*pattern!(r"(?m)(^|\s)(?:\./)?\.?v?env/bin/").replace_all(&text, "$1");
    let (mut variables, mut folder) = (Rc::clone(&start.variables), start.folder.clone());
    let parts: Vec<String> = split(text)
        .into_iter()
        .filter(|part| !pattern!(r"^(source|\.) \S*activate$|^set [-+]|^:$").is_match(part))
        .collect();
    // A step may work out a value before it hands that on to the later ones.
    let hands_on = text.contains("GITHUB_ENV");
    let exported = |part: &str| match part.strip_prefix("export ") {
        Some(rest) => assignment(rest),
        None => assignment(part).filter(|_| hands_on && pattern!(r"^[A-Za-z_]\w*=[^(~]").is_match(part)),
    };
    let is_compound = pattern!(
        r"^(if|for|while|until|case|export|source|\.|function) |^[\w:.-]+ ?\(\)|^\w+=(\S*|\x22.*\x22|\$\(.*\))$|<<|^\(|^(cd|pushd) .*[$`]"
    );
    let is_straight = !parts.iter().any(|part| is_compound.is_match(part) && exported(part).is_none());
    let (script, mut commands) = ((!is_straight).then(|| Rc::from(text)), Vec::new());
    for part in parts {
        let for_later = pattern!(r#"^echo (.+?) ?>> ?"?\$\{?GITHUB_ENV\}?"?$"#).captures(&part);
        if folder.len() > LONGEST_FOLDER || variables.len() > MOST_VARIABLES {
            break;
        } else if let Some(found) = for_later {
            lasting.extend(assignment(&expanded(&found[1], &variables)).filter(|_| is_straight));
        } else if let Some((name, value)) = exported(&part) {
            Rc::make_mut(&mut variables).insert(name, value);
        } else if let Some(target) = part.strip_prefix("cd ").or(part.strip_prefix("pushd ")) {
            folder = from_folder(&folder, target.trim_matches(['"', '\'']));
        } else if part == "popd" {
            folder = start.folder.clone();
        } else {
            let (assigned, rest) = without_assignments(&part);
            commands.push(Command {
                folder: if is_straight { folder.clone() } else { start.folder.clone() },
                variables: Rc::clone(&variables),
                assigned: assigned.to_owned(),
                // A copy of the output is no part of the check.
                text: pattern!(r"( 2>&1)? \| tee \S+$| 2>&1$").replace(rest, "").into_owned(),
                script: script.clone(),
                is_filled: start.is_filled || !(if is_straight { &part } else { text }).contains("${{"),
                ..start.clone()
            });
        }
    }
    commands
}

impl Command<'_> {
    /// Whether every variable that it names has a value here too.
    pub fn is_known(&self) -> bool {
        let text = self.script.as_deref().unwrap_or(&self.text);
        let is_set = |name: &str| {
            self.variables.contains_key(name)
                || matches!(name, "HOME" | "PWD" | "PATH" | "CI" | "GITHUB_WORKSPACE")
                || (self.script.is_some()
                    && [format!("{name}="), format!("for {name} ")].iter().any(|set| text.contains(set)))
        };
        let named = [text, &self.assigned]
            .into_iter()
            .flat_map(|text| pattern!(r"\$\{?([A-Za-z_]\w*)").captures_iter(text));
        self.is_filled && named.into_iter().all(|found| is_set(&found[1]))
    }

    /// With those that are assigned at its start.
    pub fn own_variables(&self) -> Variables {
        let assigned = shlex::split(&self.assigned).unwrap_or_default();
        let assigned = assigned.iter().filter_map(|word| word.split_once('='));
        let assigned =
            assigned.map(|(name, value)| (name.to_owned(), expanded(value, &self.variables).into()));
        (*self.variables).clone().into_iter().chain(assigned).collect()
    }

    /// The lines that give another command this one's variables.
    pub fn preamble(&self) -> String {
        let assigned = if self.is_known() && self.script.is_none() { &self.assigned } else { "" };
        match format!("{}{assigned}", self.usable_variables()).trim_end() {
            "" => String::new(),
            all => format!("export {all}\n"),
        }
    }

    /// As in `A=1 B=2 `.
    fn usable_variables(&self) -> String {
        let is_usable = |name: &str| pattern!(r"^[A-Za-z_]\w*$").is_match(name) && !is_the_sandboxes(name);
        let usable = self.variables.iter().filter(|(name, _)| is_usable(name));
        usable.map(|(name, value)| format!("{name}={} ", quote(&text_of(value)))).collect()
    }

    /// A script that runs `text` as the job would run this command, for a start in the project's folder.
    pub fn written(&self, text: &str, project_folder: &str) -> String {
        let mut variables = self.usable_variables();
        let assigned = if self.script.is_some() { "" } else { &self.assigned };
        if [text, assigned].iter().any(|text| text.contains("GITHUB_WORKSPACE")) {
            variables += "GITHUB_WORKSPACE=/work ";
        }
        if !variables.is_empty() && (text.contains(['$', '|', '\n', '&', ';']) || assigned.contains('$')) {
            variables = format!("export {}\n", variables.trim_end());
        }
        let change_folder = match self.folder == project_folder {
            true => String::new(),
            false => format!("cd {}\n", quote(&format!("./{}", relative(project_folder, &self.folder)))),
        };
        let prelude = self.inside.as_ref().map_or("", |inside| &inside.prelude);
        let env_files = dotenv::reading(&self.env_files);
        format!("{change_folder}{prelude}{env_files}{variables}{assigned}{}", text.trim_end())
    }
}

/// A workflow's value of these would undo what the harness has set up, or colour the logs.
pub fn is_the_sandboxes(name: &str) -> bool {
    pattern!(
        r"COLOR|^(TWINRUN_.*|PATH|HOME|VIRTUAL_ENV|UV_(PYTHON|PROJECT_ENVIRONMENT|SYSTEM_PYTHON|CACHE_DIR)|POETRY_(VIRTUALENVS|CACHE).*|CARGO_(HOME|TARGET_DIR)|GO(PATH|CACHE|MODCACHE)|JAVA_HOME|BUNDLE_PATH|GRADLE_USER_HOME)$"
    )
    .is_match(name)
}
