//! Which packages a run is about, and the versions they are meant to reach.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Ecosystem, Survey, formats, invalid};
use crate::fault::Fault;
use crate::text::{clip, pattern};

/// `NAME@VERSION`. Both parts are safe as arguments: neither can be an option, a path or a URL.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Upgrade {
    pub name: String,
    /// A version, a range or a tag.
    pub version: String,
}

pub const LATEST: &str = "latest";

impl std::str::FromStr for Upgrade {
    type Err = Fault;

    fn from_str(text: &str) -> Result<Self, Fault> {
        let form = pattern!(
            r"^((?:@[\w.-]+/)?[A-Za-z0-9][\w.-]*(?:[/:]\w[\w.~-]*)*)(?:(?:@|==)([A-Za-z0-9^~<>=!*][\w.+!^~<>=*,| -]*))?$"
        );
        let invalid = || {
            Fault::bad_input(format!(
                "{:?} is no upgrade; write NAME@VERSION, as in `left-pad@1.3.0`",
                clip(text, 80)
            ))
        };
        let parts = form.captures(text.trim()).filter(|_| text.len() <= 300).ok_or_else(invalid)?;
        let part = |index| parts.get(index).map(|part| part.as_str().to_owned());
        Ok(Self { name: part(1).ok_or_else(invalid)?, version: part(2).unwrap_or_else(|| LATEST.to_owned()) })
    }
}

impl fmt::Display for Upgrade {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}@{}", self.name, self.version)
    }
}

pub type VersionsByName = BTreeMap<String, BTreeSet<String>>;

/// Reads a lockfile that is a list of `[[package]]` tables, as uv, Poetry and Cargo write.
pub fn locked_in_toml(
    survey: &Survey,
    path: &str,
    canonical: fn(&str) -> String,
) -> Result<Option<VersionsByName>, Fault> {
    let Some(text) = survey.manifest(path)? else { return Ok(None) };
    // Early Poetry ends with every file's hash in one table.
    let text = text.split_once("\n[metadata").map_or(text, |(packages, _)| packages);
    let mut versions = VersionsByName::new();
    // One package at a time, as the whole would take many times its size.
    let (mut start, mut line) = (0, 1);
    for end in text.match_indices("\n[[package]]").map(|(end, _)| end + 1).chain([text.len()]) {
        let part = text.get(start..end).unwrap_or_default();
        let table: toml::Table = formats::toml(path, part).map_err(|fault| match line {
            1 => fault,
            _ => Fault { message: format!("counting from line {line}, {fault}"), ..fault },
        })?;
        for package in table.get("package").and_then(toml::Value::as_array).into_iter().flatten() {
            let [name, version] = ["name", "version"].map(|key| package.get(key)?.as_str());
            let name =
                name.ok_or_else(|| invalid(path, format!("the package at line {line} has no name")))?;
            versions.entry(canonical(name)).or_default().extend(version.map(str::to_owned));
        }
        (start, line) = (end, line + part.lines().count());
    }
    Ok(Some(versions))
}

/// Keyed by canonical name.
#[derive(Debug, Default)]
pub struct Dependencies {
    /// The ranges that the manifests ask for.
    pub declared: VersionsByName,
    /// Every version in the lockfile, if there is one.
    pub locked: Option<VersionsByName>,
    /// Every version that a manifest states, by its place. That includes overrides, git revisions and plugins,
    /// whose moves cannot be read back from an install, and must still not pass for no change.
    pub stated: BTreeMap<String, String>,
}

/// A package that must be at a new version on the after side.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Target {
    pub name: String,
    /// The version must be in one of these, if there are any.
    pub ranges: BTreeSet<String>,
    /// And be one of these, if there are any.
    pub locked: BTreeSet<String>,
    /// The ranges that other manifests go on asking for.
    pub kept_ranges: BTreeSet<String>,
}

impl Target {
    pub fn requested(upgrade: &Upgrade) -> Self {
        Self { name: upgrade.name.clone(), ranges: [upgrade.version.clone()].into(), ..Self::default() }
    }

    pub fn tolerates(&self, version: &str, ecosystem: &dyn Ecosystem) -> bool {
        self.kept_ranges.iter().any(|range| ecosystem.satisfies(version, range) == Some(true))
    }

    pub fn accepts(&self, version: &str, ecosystem: &dyn Ecosystem) -> bool {
        let in_range = |range: &String| ecosystem.satisfies(version, range).unwrap_or(true);
        let is_locked =
            |locked: &String| locked == version || ecosystem.satisfies(version, locked) == Some(true);
        (self.ranges.is_empty() || self.ranges.iter().any(in_range))
            && (self.locked.is_empty() || self.locked.iter().any(is_locked))
    }
}

impl Dependencies {
    /// `None` when only an install can tell.
    pub fn includes(&self, name: &str) -> Option<bool> {
        if self.declared.contains_key(name) {
            return Some(true);
        }
        self.locked.as_ref().map(|locked| locked.contains_key(name))
    }

    pub fn is_restated_in(&self, head: &Self) -> bool {
        self.stated.iter().any(|(place, was)| head.stated.get(place).is_some_and(|is| is != was))
    }

    /// The direct dependencies that `head` moves or, if it moves none, the transitive ones.
    pub fn moved_in(&self, head: &Self) -> Vec<Target> {
        let is_restated = self.is_restated_in(head);
        let moved = |name: &String| {
            let gained =
                |before: Option<&BTreeSet<String>>, after: Option<&BTreeSet<String>>| match (before, after) {
                    (Some(before), Some(after)) => after - before,
                    _ => BTreeSet::new(),
                };
            let ranges = gained(self.declared.get(name), head.declared.get(name));
            let [was, now] =
                [self, head].map(|side| side.locked.as_ref().and_then(|locked| locked.get(name)));
            // A member may move to a version that another has already, which gains nothing.
            let has_lost =
                head.declared.get(name).zip(self.declared.get(name)).is_some_and(|(is, was)| is != was)
                    && is_restated;
            (!ranges.is_empty() || !gained(was, now).is_empty() || has_lost).then(|| Target {
                name: name.clone(),
                kept_ranges: head.declared.get(name).map(|all| all - &ranges).unwrap_or_default(),
                ranges,
                locked: now.cloned().unwrap_or_default(),
            })
        };
        let direct: Vec<Target> = head.declared.keys().filter_map(moved).collect();
        if direct.is_empty() {
            head.locked.iter().flat_map(BTreeMap::keys).filter_map(moved).collect()
        } else {
            direct
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_an_upgrade() {
        for (text, name, version) in [
            ("a@1.2.3", "a", "1.2.3"),
            ("@scope/a.b@^2", "@scope/a.b", "^2"),
            ("Py_YAML==6.0", "Py_YAML", "6.0"),
            ("a", "a", "latest"),
        ] {
            assert_eq!(text.parse(), Ok(Upgrade { name: name.into(), version: version.into() }));
        }
        for text in [
            "",
            "a@",
            "@1",
            "--global@1",
            "a@-1",
            "a@../b",
            "a@file:b",
            "a@user/repo",
            "a@1;id",
            "a@1\nb",
            "$(id)",
        ] {
            assert!(text.parse::<Upgrade>().is_err(), "{text}");
        }
    }

    #[test]
    fn finds_what_a_change_moves() {
        let table = |pairs: &[(&str, &str)]| -> VersionsByName {
            pairs.iter().map(|(name, version)| (name.to_string(), [version.to_string()].into())).collect()
        };
        let side = |range, a, b| Dependencies {
            declared: table(&[("a", range)]),
            locked: Some(table(&[("a", a), ("b", b)])),
            ..Dependencies::default()
        };
        let moved = |head| {
            side("^1", "1.0.0", "1.0.0").moved_in(&head).into_iter().map(|t| t.name).collect::<Vec<_>>()
        };
        assert_eq!(moved(side("^2", "2.0.0", "2.0.0")), ["a"]);
        assert_eq!(moved(side("^2", "1.0.0", "1.0.0")), ["a"]);
        assert_eq!(moved(side("^1", "1.1.0", "1.0.0")), ["a"]);
        assert_eq!(moved(side("^1", "1.0.0", "1.1.0")), ["b"]);
        assert!(moved(side("^1", "1.0.0", "1.0.0")).is_empty());
    }
}
