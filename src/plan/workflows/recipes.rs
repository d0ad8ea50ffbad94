//! What one target of a Makefile or a justfile does.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;

use regex_lite::Captures;

use super::jobs::Variables;
use crate::text::{clip, pattern};

const DEEPEST_VARIABLE: usize = 3;
pub const LONGEST_VALUE: usize = 200;
pub const MOST_LINES: usize = 50;

#[derive(Default)]
pub struct Recipe {
    /// Each starts in a new shell. The first call the targets that this one needs.
    pub scripts: Vec<String>,
    /// Where they start, from the file's folder.
    pub folder: String,
    pub variables: Variables,
    pub env_files: Vec<String>,
    /// Whether the scripts only tell what kind of work it does, and may differ from what it would run.
    pub is_rough: bool,
    /// The variables that were taken for unset, and would change the scripts.
    pub assumed_unset: BTreeSet<String>,
}

/// `program` is `make` or `just`, and `words` are its arguments.
pub fn of_targets(
    program: &str,
    file: &str,
    words: &[&str],
    has_file: &dyn Fn(&str) -> bool,
) -> Option<Recipe> {
    let file = file.replace("\\\n", " ");
    let (given, words): (Vec<&str>, Vec<&str>) =
        words.iter().partition(|word| pattern!(r"^\w+=").is_match(word));
    let targets: Vec<&str> =
        words.into_iter().filter(|word| !pattern!(r"^-[js]\d*$").is_match(word)).collect();
    let new_reader = || Targets {
        program,
        file: &file,
        given: &given,
        has_file,
        is_rough: Cell::default(),
        assumed_unset: RefCell::default(),
    };
    let reader = new_reader();
    let (first, rest) = targets.split_first()?;
    let scripts = match reader.header(first)?.0.as_slice() {
        [] => targets.iter().map(|target| reader.scripts(target, &[])).collect::<Option<Vec<_>>>()?.concat(),
        _ => reader.scripts(first, rest)?,
    };
    let exported = pattern!(r"(?m)^export (\w+) *[:?]?=").captures_iter(&file).take(MOST_LINES);
    let exported = exported.map(|found| {
        let reader = new_reader();
        let value = reader.filled_in(&format!("{{{{{}}}}}", &found[1]), &[], DEEPEST_VARIABLE);
        (!reader.is_rough.get() && !value.contains(['$', '"'])).then(|| (found[1].to_owned(), value))
    });
    let plain = exported.flatten();
    let loads_dotenv =
        pattern!(r"(?m)^(set dotenv-load( := true)?|-?include (\./)?\.env)\s*$").is_match(&file);
    Some(Recipe {
        scripts,
        variables: plain.map(|(name, value)| (name, value.into())).collect(),
        env_files: Vec::from_iter(loads_dotenv.then(|| ".env".to_owned())),
        is_rough: reader.is_rough.get(),
        assumed_unset: reader.assumed_unset.take(),
        ..Recipe::default()
    })
}

struct Targets<'a> {
    program: &'a str,
    file: &'a str,
    /// On the command line, each as `NAME=VALUE`.
    given: &'a [&'a str],
    has_file: &'a dyn Fn(&str) -> bool,
    is_rough: Cell<bool>,
    assumed_unset: RefCell<BTreeSet<String>>,
}

impl<'a> Targets<'a> {
    fn doubt_if(&self, condition: bool) {
        self.is_rough.set(self.is_rough.get() || condition);
    }

    /// A target's parameters, what it needs, and the lines after those.
    fn header(&self, target: &str) -> Option<(Vec<&'a str>, &'a str, std::str::Lines<'a>)> {
        let rule = |line: &'a str| {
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
        };
        let mut lines = self.file.lines();
        let (words, needs) = lines.find_map(rule)?;
        self.doubt_if(lines.clone().any(|line| rule(line).is_some()) || needs.contains(['=', ';']));
        Some((words, needs, lines))
    }

    /// What the command line or the file gives it.
    fn value_of(&self, name: &str) -> Option<String> {
        if let Some(value) = self.given.iter().find_map(|one| one.strip_prefix(name)?.strip_prefix('=')) {
            return Some(value.to_owned());
        }
        let mut all = self.file.lines().filter_map(|line| {
            let rest = line.trim_start().trim_start_matches("export ").strip_prefix(name)?;
            pattern!(r"^ *([:?+!]*)=(.*?)(?: #.*)?$").captures(rest)
        });
        let first = all.next();
        if first.as_ref().is_none_or(|found| &found[1] == "?") {
            self.assumed_unset.borrow_mut().insert(name.to_owned());
            let may_be_set = pattern!(r"(?m)^(-?include|import) ").is_match(self.file)
                || pattern!(r"^(CURDIR|PWD|HOME|PATH|SHELL|USER|CI|RM|CC|GITHUB_\w+)$").is_match(name);
            self.doubt_if(may_be_set && first.is_none());
        }
        let found = first?;
        let is_computed =
            self.program == "just" && !pattern!(r#"^ *("[^"]*"|'[^']*') *$"#).is_match(&found[2]);
        self.doubt_if(all.next().is_some() || found[1].contains(['+', '!']) || is_computed);
        Some(clip(found[2].trim().trim_matches(['"', '\'']), LONGEST_VALUE))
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
        let needs = self.without_sources(needs.split('#').next()?);
        let needs = pattern!(r"\(([\w-]+ [^)]*)\)|([^\s&|]+)").captures_iter(&needs);
        let calls = needs.filter_map(|found| found.get(1).or(found.get(2)));
        // That one only has make run the rule each time.
        let calls = calls.filter(|needed| needed.as_str() != ".PHONY");
        let call = |needed: &str| format!("{} {needed} {}", self.program, self.given.join(" "));
        let mut scripts: Vec<String> = calls.map(|needed| call(needed.as_str())).collect();
        let is_of_the_body = |line: &&str| line.starts_with([' ', '\t', '#']) || line.is_empty();
        let next = lines.clone().take(MOST_LINES).find(|line| !is_of_the_body(line));
        let is_long = next.is_none() && lines.clone().nth(MOST_LINES).is_some();
        self.doubt_if(
            is_long || next.is_some_and(|line| pattern!(r"^(ifn?(def|eq)|else|endif)\b").is_match(line)),
        );
        let body = lines.take_while(is_of_the_body).take(MOST_LINES);
        let body = body.map(|line| line.trim().trim_start_matches(['@', '-', '+']));
        let body: Vec<String> = body.map(|line| self.filled_in(line, &bound, DEEPEST_VARIABLE)).collect();
        self.doubt_if(!self.given.is_empty() && body.iter().any(|line| line.contains("make ")));
        match body.first() {
            Some(first) if first.starts_with("#!") => scripts.push(body.join("\n")),
            _ => scripts.extend(body),
        }
        Some(scripts)
    }

    /// What a target needs, without the repository's files that no rule makes: they only tell make when to run it.
    fn without_sources(&self, needs: &str) -> String {
        // A rule or a variable could then be other than it seems.
        if self.program != "make"
            || pattern!(r"(?m)^-?include |^[^\s:=#]*[%$][^:=\n]*:|\+=").is_match(self.file)
        {
            return needs.to_owned();
        }
        let needs = self.filled_in(needs, &[], DEEPEST_VARIABLE);
        let needs = pattern!(r"\$\((wildcard|shell (find|git ls-files)) [^()]*\)").replace_all(&needs, "");
        let is_source = |word: &&str| (self.has_file)(word) && self.header(word).is_none();
        needs.split_whitespace().filter(|word| !is_source(word)).collect::<Vec<_>>().join(" ")
    }

    /// With the values that the file gives its variables.
    fn filled_in(&self, text: &str, bound: &[(&str, String)], depth: usize) -> String {
        let value_of = |found: &Captures| {
            let Some(name) = found.get(1).or(found.get(2)).map(|name| name.as_str()) else {
                return if self.program == "make" { "$" } else { "$$" }.to_owned();
            };
            let looked_up = pattern!(r"^\$\(shell (?:command -v|which) (\w+)[^)]*\)$");
            match bound.iter().find(|(parameter, _)| *parameter == name) {
                Some((_, argument)) => argument.clone(),
                None if name == "MAKE" => self.program.to_owned(),
                None if self.program == "just" && found.get(1).is_some() => found[0].to_owned(),
                None => {
                    self.doubt_if(depth == 0);
                    let value = self.value_of(name).filter(|_| depth > 0);
                    value.map_or_else(String::new, |value| {
                        self.filled_in(&looked_up.replace(&value, "$1"), &[], depth - 1)
                    })
                }
            }
        };
        let reference = pattern!(r"\$\$|\$[({](\w+)[)}]|\{\{ *(\w+) *\}\}");
        let (most, rest) = (3 * depth + 1, reference.replace_all(text, ""));
        // Functions, and make's automatic variables.
        let has_more = rest.contains("{{") || (self.program == "make" && rest.contains('$'));
        self.doubt_if(has_more || reference.find_iter(text).count() > most);
        reference.replacen(text, most, value_of).into_owned()
    }
}
