//! tox makes environments of its own, from the network. This reads what it would run in one, and what it would install.

use toml::Value;

use super::commands::{Call, next_option};
use super::manifests::{Manifests, PYPROJECT, ini_values};
use super::requirement::canonical_name;
use super::workflow::is_install;
use crate::ecosystem::formats;
use crate::text::{pattern, quote, quote_all};

/// Stands on both sides of the shell that takes the place of a substitution.
const SHELL: char = '\x01';
/// What a word is when it stands for the arguments after `--`, of which there may be none or several.
const ARGUMENTS: &str = "\x02";
/// References may be circular, and each may double the text.
const DEEPEST: usize = 3;
const LONGEST: usize = 20_000;
const LONGEST_CONDITION: usize = 120;

/// The values of each section's keys, line by line. Those of TOML are written as the INI form has them.
type Settings = Vec<(String, String, String)>;

pub struct Environment {
    name: String,
    settings: Settings,
    arguments: Vec<String>,
}

/// `None` unless the command runs tox, one of its environments runs tests, and all that it says is understood.
pub fn translate(command: &str, manifests: &Manifests) -> Option<String> {
    let call = Call::read(command).filter(|call| call.program == "tox")?;
    let mut parts = call.arguments.splitn(2, |word| word == "--");
    let (mut words, arguments) = (parts.next()?, parts.next().unwrap_or_default());
    if words.first().is_some_and(|action| matches!(action.as_str(), "run" | "r" | "run-parallel" | "p")) {
        words = words.get(1..)?;
    }
    let (mut names, mut config) = (Vec::new(), None);
    while !words.is_empty() {
        let takes_value = |option: &str| {
            matches!(option, "-e" | "-c" | "--conf" | "--skip-missing-interpreters" | "--colored")
        };
        match next_option(&mut words, takes_value)? {
            (option, file) if matches!(&*option, "-c" | "--conf") => config = Some(file),
            (option, list) if option == "-e" => names.extend(list.split(',').map(str::to_owned)),
            (option, _) if takes_value(&option) => {}
            (option, _)
                if pattern!(r"^(-[vqpr]+|--(skip-pkg-install|parallel.*|recreate))$").is_match(&option) => {}
            _ => return None,
        }
    }
    let (file, settings) = settings(manifests)?;
    if config.is_some_and(|named| named.trim_start_matches("./") != file) {
        return None;
    }
    if names.is_empty() {
        // Which of the list's environments run is decided by the interpreter, and so cannot be told here.
        let varies = |(title, key, line): &(String, String, String)| {
            title == "testenv" && key != "deps" && condition_of(line).is_some()
        };
        names.extend((!settings.iter().any(varies)).then(|| "py".to_owned()));
    }
    let mut scripts: Vec<(String, String)> = Vec::new();
    for name in names {
        let environment = Environment::new(&name, settings.clone(), arguments.to_vec())?;
        let commands = environment.commands("commands")?;
        if commands.iter().any(|(_, words)| Call::read(&quote_all(words)).is_some_and(|one| one.runs_tests()))
        {
            let script = environment.script()?;
            if scripts.iter().all(|(_, known)| *known != script) {
                scripts.push((name, script));
            }
        }
    }
    let named = scripts.iter().map(|(name, script)| format!("export TOX_ENV_NAME={name}\n{script}"));
    match named.collect::<Vec<_>>().as_slice() {
        [] => None,
        [one] => Some(one.clone()),
        several => Some(format!("(\n{}\n)", several.join("\n)\n(\n"))),
    }
}

/// With the file that they are from, which tox reads unless it is told of another.
fn settings(manifests: &Manifests) -> Option<(&'static str, Settings)> {
    let in_pyproject = manifests.setting(&["tool", "tox"]);
    let legacy = in_pyproject.and_then(|tox| tox.get("legacy_tox_ini")?.as_str()).unwrap_or_default();
    let ini = ["tox.ini", "setup.cfg"].map(|file| (file, manifests.text(file)));
    let mut ini = ini.into_iter().chain([(PYPROJECT, legacy)]);
    if let Some((file, text)) = ini.find(|(_, text)| text.contains("[testenv")) {
        let text = pattern!(r"\\\r?\n\s*").replace_all(text, " ");
        let owned = |(title, key, line): (&str, &str, &str)| {
            let line = pattern!(r"\s#.*").replace(line, "");
            (title.to_owned(), key.replace('_', ""), line.trim().to_owned())
        };
        return Some((file, ini_values(&text).map(owned).collect()));
    }
    let own: toml::Table = formats::toml(PYPROJECT, manifests.text("tox.toml")).ok()?;
    let (file, tox) =
        in_pyproject.and_then(Value::as_table).map_or(("tox.toml", &own), |tox| (PYPROJECT, tox));
    let named = tox.get("env").and_then(Value::as_table).into_iter().flatten();
    let sections = named.map(|(name, table)| (format!("testenv:{name}"), table));
    let mut settings = Settings::new();
    for (title, table) in sections.chain(tox.get("env_run_base").map(|base| ("testenv".to_owned(), base))) {
        for (key, value) in table.as_table()? {
            let lines = lines_of(value).unwrap_or_else(|| vec!["{unknown}".to_owned()]);
            let lines = [String::new()].into_iter().chain(lines);
            settings.extend(lines.map(|line| (title.clone(), key.replace('_', ""), line)));
        }
    }
    Some((file, settings))
}

fn lines_of(value: &Value) -> Option<Vec<String>> {
    let word = |word: &Value| match word {
        Value::String(text) if text.starts_with("{posargs") => Some(text.clone()),
        Value::String(text) => Some(format!("'{}'", text.replace('\'', r"'\''"))),
        _ if word.get("replace")?.as_str()? == "posargs" => {
            let default = word.get("default").and_then(Value::as_array).into_iter().flatten();
            Some(format!("{{posargs:{}}}", quote_all(default.filter_map(Value::as_str))))
        }
        _ => None,
    };
    let line = |item: &Value| match item {
        Value::Array(words) => Some(words.iter().map(word).collect::<Option<Vec<_>>>()?.join(" ")),
        _ => item.as_str().map(str::to_owned),
    };
    match value {
        Value::Array(items) => items.iter().map(line).collect(),
        Value::Table(all) => {
            all.iter().map(|(name, text)| Some(format!("{name}={}", text.as_str()?))).collect()
        }
        _ => Some(vec![line(value)?]),
    }
}

/// The factors that a line is for, and the rest of it.
fn condition_of(line: &str) -> Option<[&str; 2]> {
    Some(pattern!(r"^([\w{}.!,-]+):\s+(.*)$").captures(line)?.extract().1)
}

/// A word in which only the substitutions are shell.
fn in_shell(word: &str) -> String {
    let part = |(index, part): (usize, &str)| match index % 2 {
        0 if part.is_empty() => String::new(),
        0 => quote(part),
        _ => format!("\"{part}\""),
    };
    if word.is_empty() { quote(word) } else { word.split(SHELL).enumerate().map(part).collect() }
}

impl Environment {
    fn new(name: &str, settings: Settings, arguments: Vec<String>) -> Option<Self> {
        let is_marked = |text: &str| text.contains(|one| (SHELL..='\x04').contains(&one));
        let is_plain = pattern!(r"^[\w.-]+$").is_match(name)
            && settings.iter().all(|(_, key, line)| key != "base" && !is_marked(line))
            && !arguments.iter().any(|word| is_marked(word));
        is_plain.then(|| Self { name: name.to_owned(), settings, arguments })
    }

    /// The one that has only what all of them share.
    pub fn plain(manifests: &Manifests) -> Option<Self> {
        Self::new("py", settings(manifests)?.1, Vec::new())
    }

    /// Those that a script of `translate` stands for.
    pub fn of_script(script: &str, manifests: &Manifests) -> Vec<Self> {
        let names = pattern!(r"\bTOX_ENV_NAME=(\S+)").captures_iter(script);
        names
            .filter_map(|name| Self::new(name.get(1)?.as_str(), settings(manifests)?.1, Vec::new()))
            .collect()
    }

    /// `None` for a condition with braces that cannot be expanded.
    fn holds(&self, condition: &str) -> Option<bool> {
        let is_small = condition.len() <= LONGEST_CONDITION && condition.matches('{').count() <= DEEPEST;
        if let Some(parts) = pattern!(r"^([^{}]*)\{([^{}]*)\}(.*)$").captures(condition).filter(|_| is_small)
        {
            let (_, [before, choices, after]) = parts.extract();
            return Some(
                choices.split(',').any(|one| self.holds(&format!("{before}{one}{after}")) == Some(true)),
            );
        }
        let has = |factor: &str| self.name.split('-').chain(["linux"]).any(|own| own == factor);
        let is_met = |factor: &str| factor.strip_prefix('!').map_or_else(|| has(factor), |other| !has(other));
        (!condition.contains('{')).then(|| condition.split(',').any(|all| all.split('-').all(is_met)))
    }

    fn lines(&self, key: &str) -> Option<Vec<String>> {
        let is_own = |title: &str| {
            title.strip_prefix("testenv:").is_some_and(|names| {
                names == self.name || (names.contains(['{', ',']) && self.holds(names) == Some(true))
            })
        };
        let own = self.settings.iter().find(|(title, name, _)| name == key && is_own(title));
        self.lines_in(own.map_or("testenv", |(title, ..)| title), key, 0)
    }

    fn lines_in(&self, section: &str, key: &str, depth: usize) -> Option<Vec<String>> {
        let mut lines = Vec::new();
        for (.., line) in self.settings.iter().filter(|(title, name, _)| title == section && name == key) {
            let line = match condition_of(line) {
                Some([condition, _]) if !self.holds(condition)? => continue,
                Some([_, rest]) => rest,
                None => line,
            };
            match pattern!(r"^\{\[([^\]]+)\](\w+)\}$").captures(line).map(|parts| parts.extract().1) {
                Some(_) if depth == DEEPEST => return None,
                Some([section, key]) => {
                    lines.extend(self.lines_in(section, &key.replace('_', ""), depth + 1)?)
                }
                None => lines.extend((!line.is_empty()).then(|| line.to_owned())),
            }
            if lines.iter().map(String::len).sum::<usize>() > LONGEST {
                return None;
            }
        }
        Some(lines)
    }

    fn substituted(&self, line: &str) -> Option<String> {
        let mut line = line.to_owned();
        // The innermost first. What takes its place has no braces, so this ends.
        while let Some(found) = pattern!(r"\{[^{}]*\}").find(&line).filter(|_| line.len() < LONGEST) {
            let (range, inner) = (found.range(), found.as_str().trim_matches(['{', '}']));
            let (name, rest) = inner.split_once(':').unwrap_or((inner, ""));
            let shell = |code: &str| format!("{SHELL}{code}{SHELL}");
            let value = match name.replace('_', "").as_str() {
                "posargs" if self.arguments.is_empty() => rest.to_owned(),
                "posargs" => ARGUMENTS.to_owned(),
                "toxinidir" | "toxroot" => shell("$TOX_ROOT"),
                "envtmpdir" | "envlogdir" | "tempdir" | "toxworkdir" | "workdir" => shell("$TOX_WORK_DIR"),
                "envdir" => shell("$VIRTUAL_ENV"),
                "envbindir" => shell("$VIRTUAL_ENV/bin"),
                "envpython" => "python".to_owned(),
                "envname" => self.name.clone(),
                "/" => "/".to_owned(),
                "" if inner == ":" => ":".to_owned(),
                "tty" => rest.split_once(':').map_or("", |(_, without)| without).to_owned(),
                "env" => {
                    let (variable, default) = rest.split_once(':').unwrap_or((rest, ""));
                    let is_plain = pattern!(r"^[A-Za-z_]\w*$").is_match(variable)
                        && pattern!(r"^[\w./:@=,+-]*$").is_match(default);
                    // These two stand for braces until the loop has ended.
                    is_plain.then(|| shell(&format!("$\x03{variable}-{default}\x04")))?
                }
                _ => return None,
            };
            line.replace_range(range, &value);
        }
        (!line.contains(['{', '}'])).then(|| line.replace('\x03', "{").replace('\x04', "}"))
    }

    fn words(&self, line: &str) -> Option<Vec<String>> {
        let spread = |word: String| if word == ARGUMENTS { self.arguments.clone() } else { vec![word] };
        let words: Vec<String> =
            shlex::split(&self.substituted(line)?)?.into_iter().flat_map(spread).collect();
        words.iter().all(|word| !word.contains(ARGUMENTS)).then_some(words)
    }

    /// Each with whether it may fail.
    fn commands(&self, key: &str) -> Option<Vec<(bool, Vec<String>)>> {
        let command =
            |line: &String| Some((line.starts_with('-'), self.words(line.trim_start_matches('-'))?));
        self.lines(key)?.iter().map(command).collect()
    }

    fn script(&self) -> Option<String> {
        let mut lines = Vec::new();
        for line in self.lines("setenv")? {
            let (_, [name, value]) = pattern!(r"^([A-Za-z_]\w*)\s*=\s*(.*)$").captures(&line)?.extract();
            lines.push(format!("export {name}={}", in_shell(&self.substituted(value)?)));
        }
        for folder in self.lines("changedir")? {
            lines.push(format!("cd -- {}", in_shell(&self.substituted(&folder)?)));
        }
        for (may_fail, words) in [self.commands("commandspre")?, self.commands("commands")?].concat() {
            let command = words.iter().map(|word| in_shell(word)).collect::<Vec<_>>().join(" ");
            if !is_install(&command) {
                lines.push(if may_fail { command + " || true" } else { command });
            }
        }
        let script = lines.join("\n");
        let variables = [("$TOX_ROOT", "TOX_ROOT=$PWD\n"), ("$TOX_WORK_DIR", "TOX_WORK_DIR=$(mktemp -d)\n")];
        let used = variables.into_iter().filter(|(name, _)| script.contains(name));
        Some(used.map(|(_, line)| line).collect::<String>() + &script)
    }

    fn names_in(&self, key: &str) -> Vec<String> {
        let lines = self.lines(key).unwrap_or_default();
        lines.iter().flat_map(|line| line.split(',')).map(|name| canonical_name(name.trim())).collect()
    }

    pub fn extras(&self) -> Vec<String> {
        self.names_in("extras")
    }

    pub fn groups(&self) -> Vec<String> {
        self.names_in("dependencygroups")
    }

    /// Its `deps` and the installs among its commands, as commands.
    pub fn installs(&self) -> Vec<String> {
        let in_root = |line: &str| pattern!(r"\{tox_?(ini_?dir|root)\}").replace_all(line, ".").into_owned();
        let lines = |key| self.lines(key).unwrap_or_default().into_iter().map(|line| in_root(&line));
        let install =
            |line: String| format!("pip install {}", if line.starts_with('-') { line } else { quote(&line) });
        let commands = lines("commandspre").chain(lines("commands")).filter(|line| is_install(line));
        lines("deps").map(install).chain(commands).collect()
    }
}
