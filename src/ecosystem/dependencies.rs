//! Which packages a run is about, and the versions they are meant to reach.

pub(super) mod by_hand;
pub(super) mod copies;
mod moves;
mod widening;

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
    /// A place that ends in a package's name, after a space, is that package's.
    pub stated: BTreeMap<String, String>,
    /// The ranges that the manifests set for packages which they need not declare, as overrides do.
    pub forced: VersionsByName,
    /// For each package that is installed under other names, those. They are `declared` as packages of their own.
    pub aliases: BTreeMap<String, BTreeSet<String>>,
    /// The packages that are `declared` only for their aliases' sake.
    pub only_aliased: BTreeSet<String>,
    /// What else a user may call a package, by `folded` spelling.
    pub other_names: BTreeMap<String, OtherName>,
}

#[derive(Debug)]
pub struct OtherName {
    pub package: String,
    /// That of the copy, if the name is one copy's alone.
    pub range: Option<String>,
}

/// For registries that take `-` and `_` for the same, and capitals for small letters.
pub fn folded(name: &str) -> String {
    name.replace('_', "-").to_lowercase()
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

    /// For the harness's `TWINRUN_KEPT`: on each line a package, and the version of a copy that stays or its start.
    /// That the checks use such a copy says nothing of the upgrade.
    pub fn kept_copies(targets: &[Self]) -> String {
        let lines = targets.iter().flat_map(|target| {
            target.kept_versions().into_iter().map(|version| format!("{} {version}", target.name))
        });
        lines.collect::<Vec<_>>().join("\n")
    }

    fn kept_versions(&self) -> BTreeSet<String> {
        let relocked = self.locked.iter().filter(|version| {
            self.ranges.is_empty() && !self.kept_ranges.iter().any(|range| copies::serves(version, range))
        });
        let moved: Vec<&String> = self.ranges.iter().chain(relocked).collect();
        let is_shared =
            |line: &String| moved.iter().flat_map(|one| copies::lines(one)).any(|own| own == *line);
        let of_range = |range: &String| -> Vec<String> {
            let pin = copies::pinned(range).map(str::to_owned);
            copies::lines(range)
                .filter_map(|line| if is_shared(&line) { pin.clone() } else { Some(line) })
                .collect()
        };
        self.kept_ranges.iter().filter(|_| !moved.is_empty()).flat_map(of_range).collect()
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

    /// The upgrade under the name that the project has for the copy that is meant. `None` when no package here can
    /// have the name.
    pub fn as_meant(&self, asked: &Upgrade, ecosystem: &dyn Ecosystem) -> Result<Option<Upgrade>, Fault> {
        let Some(name) = ecosystem.canonical_name(&asked.name) else { return Ok(None) };
        let version = asked.version.clone();
        let Some(OtherName { package, range }) = self.other_names.get(&folded(&asked.name)) else {
            let name = self.alias_for(&name, &version, ecosystem).cloned().unwrap_or(name);
            return Ok(Some(Upgrade { name, version }));
        };
        let kept = self.kept_by(&Upgrade { name: package.clone(), version: version.clone() }, ecosystem);
        let version = match range.as_ref().filter(|range| kept.contains(*range)) {
            None => version,
            // The latest of all would be the other copy's.
            Some(range) if version == LATEST => copies::lines(range).next().unwrap_or(version),
            Some(range) => {
                return Err(Fault::bad_input(format!(
                    "`{}` is the copy of `{package}` at {range}, and {version} succeeds another that the project has; \
                     to move that one, write `{package}@{version}`",
                    asked.name
                )));
            }
        };
        Ok(Some(Upgrade { name: package.clone(), version }))
    }

    /// The alias that `version` succeeds, of a package that is declared under its own name too, on another line.
    pub(super) fn alias_for(&self, name: &str, version: &str, ecosystem: &dyn Ecosystem) -> Option<&String> {
        let (aliases, own) = (self.aliases.get(name)?, self.declared.get(name)?);
        let all = aliases.iter().filter_map(|alias| self.declared.get(alias)).flatten().chain(own);
        let kept = copies::kept(version, &all.cloned().collect(), ecosystem);
        let moves =
            |alias: &&String| self.declared.get(*alias).is_some_and(|ranges| !ranges.is_subset(&kept));
        aliases.iter().filter(|_| own.is_subset(&kept)).find(moves)
    }

    /// The declared ranges that the upgrade leaves alone or, of a transitive package, the locked versions.
    pub(super) fn kept_by(&self, upgrade: &Upgrade, ecosystem: &dyn Ecosystem) -> BTreeSet<String> {
        let all = self.declared.get(&upgrade.name).or_else(|| self.locked.as_ref()?.get(&upgrade.name));
        all.map(|all| copies::kept(&upgrade.version, all, ecosystem)).unwrap_or_default()
    }
}

/// The packages that an install's log says have lost their patch, in the harness's words.
pub(super) fn unpatched_in(log: &str) -> impl Iterator<Item = &str> {
    log.lines()
        .filter_map(|line| line.strip_prefix("twinrun: ")?.strip_suffix(" is installed without its patch"))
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
}
