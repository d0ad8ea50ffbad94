//! A package that a project has several times: on lines with different markers, or in forks of its lockfile.

use std::collections::BTreeSet;

use toml::Value;

use super::manifests::Manifests;
use super::marker::{Minor, joined, may_hold};
use super::requirement::canonical_name;
use crate::ecosystem::dependencies::VersionsByName;
use crate::ecosystem::formats;
use crate::text::pattern;

/// Stands for all the Pythons to come.
const FUTURE: Minor = 99;

/// What a manifest or a lockfile says of a package, for where the marker holds.
#[derive(Debug, Clone)]
pub struct Marked {
    pub name: String,
    /// A range in a manifest, a version in a lockfile.
    pub versions: String,
    pub marker: String,
}

/// The entries of `uv.lock`, `poetry.lock` or `pdm.lock` for the packages that have several versions there.
pub fn forks_in(lockfile: &str, locked: &VersionsByName) -> Vec<Marked> {
    let fork = |entry: &str| {
        let name = canonical_name(pattern!(r#"(?m)^name = "(.+)""#).captures(entry)?.get(1)?.as_str());
        locked.get(&name).filter(|versions| versions.len() > 1)?;
        let own_keys = entry.split("\n[").next()?;
        let entry: toml::Table = formats::toml("", own_keys).ok()?;
        let markers: Vec<&Value> =
            match entry.get("resolution-markers").or(entry.get("markers")).or(entry.get("marker")) {
                Some(Value::Array(markers)) => markers.iter().collect(),
                Some(Value::Table(by_group)) => by_group.values().collect(),
                marker => marker.into_iter().collect(),
            };
        let marker = joined(markers.into_iter().filter_map(Value::as_str), "or");
        Some(Marked { name, versions: entry.get("version")?.as_str()?.to_owned(), marker })
    };
    lockfile.split("[[package]]").skip(1).filter_map(fork).collect()
}

pub struct Copies {
    stated: Vec<Marked>,
    locked: Vec<Marked>,
}

impl Copies {
    pub fn of(manifests: &Manifests, name: &str) -> Self {
        let requirements = (manifests.declarations.iter().map(|place| &place.requirement))
            .filter(|one| one.name == name)
            .cloned()
            .chain(manifests.restrictions().filter(|one| one.name == name))
            .map(|one| Marked { marker: one.marker().to_owned(), name: one.name, versions: one.range });
        let named = |all: &[Marked]| all.iter().filter(|one| one.name == name).cloned().collect::<Vec<_>>();
        Self {
            stated: requirements.chain(named(&manifests.poetry_dependencies)).collect(),
            locked: named(&manifests.forks),
        }
    }

    pub fn has_markers(&self) -> bool {
        self.stated.iter().chain(&self.locked).any(|one| !one.marker.is_empty())
    }

    /// Whether an upgrade on this Python leaves a line with this marker alone.
    pub fn keeps(&self, marker: &str, python: Minor) -> bool {
        !may_hold(marker, python) && self.stated.iter().any(|one| may_hold(&one.marker, python))
    }

    /// Whether an upgrade on this Python leaves any copy alone.
    pub fn are_split(&self, python: Minor) -> bool {
        moving(&self.stated, python).or(moving(&self.locked, python)).is_some()
    }

    /// The marker of what an upgrade on this Python moves. Empty when that is all.
    pub fn moving_marker(&self, python: Minor) -> String {
        joined([&self.stated, &self.locked].into_iter().filter_map(|all| moving(all, python)), "and")
    }

    pub fn is_locked_by_python(&self) -> bool {
        self.locked.iter().any(|one| one.marker.contains("python_"))
    }

    /// Whether this Python gets versions of its own, which the newest Pythons do not.
    pub fn are_held_back_for(&self, python: Minor) -> bool {
        [&self.stated, &self.locked].into_iter().any(|all| {
            let versions = |python| -> BTreeSet<&String> {
                all.iter().filter(|one| may_hold(&one.marker, python)).map(|one| &one.versions).collect()
            };
            let newest = versions(FUTURE);
            !newest.is_empty() && !versions(python).is_subset(&newest)
        })
    }
}

/// The marker of those that hold, if some do and some do not.
fn moving(all: &[Marked], python: Minor) -> Option<String> {
    let markers: Vec<&String> =
        all.iter().map(|one| &one.marker).filter(|one| may_hold(one, python)).collect();
    (!markers.is_empty() && markers.len() < all.len()).then(|| joined(markers, "or"))
}
