//! The variables and the files of the user who runs the server.

use std::collections::BTreeMap;

use crate::text::{decode, pattern};

type ReadFile = Box<dyn Fn(&str) -> Option<String>>;

pub struct User {
    pub variables: BTreeMap<String, String>,
    pub read: ReadFile,
}

impl User {
    pub fn of_this_host() -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self {
            variables: variables.collect(),
            read: Box::new(|path| Some(decode(&std::fs::read(path).ok()?))),
        }
    }

    pub fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).filter(|value| !value.is_empty()).cloned()
    }

    pub fn either_case(&self, name: &str) -> Option<String> {
        self.variable(name).or_else(|| self.variable(&name.to_uppercase()))
    }

    /// Empty when there is none.
    pub fn file(&self, path: &str) -> String {
        (self.read)(path).unwrap_or_default()
    }

    /// The path in `variable`, or else the usual one in the home folder.
    pub fn path(&self, variable: &str, in_home: &str) -> String {
        self.either_case(variable).unwrap_or_else(|| self.in_home(in_home))
    }

    pub fn in_home(&self, path: &str) -> String {
        format!("{}/{path}", self.variable("HOME").unwrap_or_default())
    }

    pub fn in_config(&self, path: &str) -> String {
        format!("{}/{path}", self.path("XDG_CONFIG_HOME", ".config"))
    }

    pub fn toml(&self, path: &str) -> toml::Table {
        self.file(path).parse().unwrap_or_default()
    }

    /// Fills in variables as npm, Yarn and Maven write them. `None` when one has no value, or the text is empty.
    pub fn expand(&self, text: &str) -> Option<String> {
        let mut is_whole = true;
        let reference = pattern!(r"\$\{(?:env\.)?(\w+)(?:\?|:?-([^}]*))?\}");
        let expanded = reference.replace_all(text, |found: &regex_lite::Captures| {
            let value =
                self.variable(&found[1]).or(found.get(2).map(|fallback| fallback.as_str().to_owned()));
            is_whole &= value.is_some();
            value.unwrap_or_default()
        });
        (is_whole && !expanded.is_empty()).then(|| expanded.into_owned())
    }
}

/// The text at this path in a TOML table.
pub fn text_at<'a>(table: &'a toml::Table, path: &[&str]) -> Option<&'a str> {
    let (first, rest) = path.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get(key))?.as_str()
}
