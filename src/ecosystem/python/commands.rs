//! The parts of a workflow's Python command: the manager that starts it, its options, and the program.

use crate::ecosystem::file_name;
use crate::text::pattern;

/// A program and its arguments, without the `uv run` or `python -m` before it.
#[derive(Debug, Default, PartialEq)]
pub struct Call {
    /// That of `MANAGER run`, or empty.
    pub manager: String,
    /// The manager's own.
    pub options: Vec<(String, String)>,
    /// A module, or a file's name.
    pub program: String,
    pub arguments: Vec<String>,
}

/// Of `uv run` and the other managers' `run`. `harness/python/offline-manager` has the same list.
fn takes_value_in_run(option: &str) -> bool {
    pattern!(
        r"^(-[pwPifC]|--(extra|no-extra|(no-|only-)?group|with(-editable|-requirements)?|package|python(-platform|-preference)?|env-file|directory|project|(default-)?index|(extra-)?index-url|index-strategy|find-links|resolution|prerelease|exclude-newer|(upgrade|reinstall|refresh)-package|link-mode|cache-dir|config-(file|setting)|color|venv|from))$"
    )
    .is_match(option)
}

/// The next option with its value, which is empty for a switch. `None` at a word that is no option.
pub fn next_option(words: &mut &[String], takes_value: fn(&str) -> bool) -> Option<(String, String)> {
    let (word, rest) = words.split_first().filter(|(word, _)| word.starts_with('-'))?;
    *words = rest;
    let joined = match word.starts_with("--") {
        true => word.split_once('='),
        // As in `-rbase.txt` and `-dG`.
        false => word.split_at_checked(2).filter(|(name, value)| takes_value(name) && !value.is_empty()),
    };
    if let Some((name, value)) = joined {
        return Some((name.to_owned(), value.to_owned()));
    }
    let value = words.split_first().filter(|_| takes_value(word));
    *words = value.map_or(rest, |(_, rest)| rest);
    Some((word.clone(), value.map(|(value, _)| value.clone()).unwrap_or_default()))
}

impl Call {
    pub fn read(command: &str) -> Option<Self> {
        Self::of(&shlex::split(command)?)
    }

    /// Those of a script's simple commands.
    pub fn all_in(script: &str) -> impl Iterator<Item = Self> {
        let commands = pattern!(r#"(?:[^\n&;|'"]|'[^']*'|"[^"]*")+"#).find_iter(script);
        commands.filter_map(|command| Self::read(command.as_str()))
    }

    fn of(mut words: &[String]) -> Option<Self> {
        let mut call = Self::default();
        while pattern!(r"^([A-Za-z_]\w*=|(env|export)$)").is_match(words.first()?) {
            words = words.get(1..)?;
        }
        let starter = match words {
            [manager, run, rest @ ..] if run == "run" && is_manager(manager) => Some((manager, rest)),
            [manager, rest @ ..] if manager == "uvx" => Some((manager, rest)),
            _ => None,
        };
        if let Some((manager, rest)) = starter {
            (call.manager, words) = (manager.clone(), rest);
            call.options.extend(std::iter::from_fn(|| next_option(&mut words, takes_value_in_run)));
        }
        if pattern!(r"^python[\d.]*$").is_match(file_name(words.first()?)) {
            words = words.get(1..)?;
            while next_option(&mut words, |option| matches!(option, "-W" | "-X" | "-c")).is_some() {}
        }
        let (program, arguments) = words.split_first()?;
        Some(Self { program: file_name(program).to_owned(), arguments: arguments.to_vec(), ..call })
    }

    /// What `coverage run` starts. `None` for any other call.
    pub fn under_coverage(&self) -> Option<Self> {
        let mut words = self.arguments.get(1..).filter(|_| self.is("coverage", "run"))?;
        let takes_value = |option: &str| {
            pattern!(r"^--(source|omit|include|rcfile|data-file|context|concurrency)$").is_match(option)
        };
        while next_option(&mut words, takes_value).is_some() {}
        Self::of(words)
    }

    pub fn is(&self, program: &str, action: &str) -> bool {
        self.program == program && self.arguments.first().is_some_and(|first| first == action)
    }

    pub fn has(&self, option: &regex_lite::Regex) -> bool {
        self.arguments.iter().any(|word| option.is_match(word))
    }

    /// Whether it starts pytest, unittest or Django's runner.
    pub fn runs_tests(&self) -> bool {
        match self.program.as_str() {
            "pytest" | "py.test" | "unittest" => {
                !self.has(pattern!(r"^--(version|help|co|collect-only|snapshot-update)$"))
            }
            program @ ("manage.py" | "manage" | "django-admin" | "django") => self.is(program, "test"),
            _ => self.under_coverage().is_some_and(|inner| inner.runs_tests()),
        }
    }

    /// The packages without which it would not start.
    pub fn tools(&self) -> Vec<&'static str> {
        let plugins = [
            ("--cov", "pytest-cov"),
            ("-n", "pytest-xdist"),
            ("--numprocesses", "pytest-xdist"),
            ("--timeout", "pytest-timeout"),
            ("--reruns", "pytest-rerunfailures"),
            ("--html", "pytest-html"),
        ];
        let has = |flag: &str| self.arguments.iter().any(|word| word.starts_with(flag));
        match self.program.as_str() {
            "pytest" | "py.test" => {
                let needed = plugins.into_iter().filter(|(flag, _)| has(flag)).map(|(_, plugin)| plugin);
                ["pytest"].into_iter().chain(needed).collect()
            }
            "inv" | "invoke" => vec!["invoke"],
            "coverage" => {
                let inner = self.under_coverage().map(|inner| inner.tools());
                ["coverage"].into_iter().chain(inner.unwrap_or_default()).collect()
            }
            _ => Vec::new(),
        }
    }
}

pub fn is_manager(program: &str) -> bool {
    matches!(program, "uv" | "poetry" | "pdm" | "pipenv")
}
