//! The patches that a project applies to its packages, and which of them an install passed over.

use std::collections::BTreeSet;

use super::Npm;
use super::manifest::Manifest;
use super::settings::Settings;
use crate::ecosystem::Ecosystem;
use crate::ecosystem::dependencies::{VersionsByName, copies};
use crate::ecosystem::output::Installed;
use crate::text::pattern;

/// For each patched package, the ranges that its patches are meant for. An empty one is for every version.
pub struct Patches(VersionsByName);

/// Yarn's `patch:NAME@npm%3ARANGE#FILE`, as what comes before the range, the range, and the rest.
pub fn split(range: &str) -> Option<[&str; 3]> {
    Some(pattern!(r"^(patch:@?[^@]+@(?:npm(?::|%3A))?)([^#]*)(#.*)$").captures(range)?.extract().1)
}

/// `NAME` or `NAME@RANGE`.
pub fn split_selector(selector: &str) -> (&str, &str) {
    let end = selector.match_indices('@').map(|(end, _)| end).find(|end| *end > 0).unwrap_or(selector.len());
    let (name, range) = selector.split_at(end);
    (name, range.trim_start_matches('@'))
}

impl Patches {
    pub fn of(root: &Manifest, settings: &Settings) -> Self {
        let in_settings = settings.strings_in("patchedDependencies").map(|(selector, _)| selector);
        let for_pnpm = root.patched().chain(in_settings).map(split_selector);
        // A resolution for one range falls silent when that range is gone. Any other `patch:` moves with the upgrade,
        // and Yarn fails if it no longer applies.
        let for_yarn = root.overrides().filter_map(|(selector, range)| {
            let ([_, version, _], (name, selected)) = (split(range)?, split_selector(selector));
            (!selected.is_empty()).then_some((name, version))
        });
        let mut patches = VersionsByName::new();
        for (name, range) in for_pnpm.chain(for_yarn) {
            patches.entry(name.to_owned()).or_default().insert(range.to_owned());
        }
        Self(patches)
    }

    pub fn packages(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn unapplied(&self, installed: &Installed, log: &str) -> Vec<String> {
        // `installed` has only the upgraded packages, and others move with them.
        let mut installed = installed.clone();
        for found in pattern!(r"(?m)^twinrun: (\S+) is installed at (\S+)$").captures_iter(log) {
            let (_, [name, version]) = found.extract();
            installed.entry(name.to_owned()).or_default().insert(version.to_owned());
        }
        let passed_by = self.0.iter().filter(|(name, ranges)| {
            installed.get(*name).is_some_and(|versions| is_passed_by(ranges, versions))
        });
        // pnpm's words, then patch-package's.
        let failure = pattern!(
            r"(?m)Could not apply patch .*/node_modules/(\S+)$|Failed to apply patch for package (\S+)|Patch file found for package (\S+) which is not present"
        );
        let failed = failure.captures_iter(log).map(|found| found.extract::<1>().1.concat());
        passed_by.map(|(name, _)| name.clone()).chain(failed).collect::<BTreeSet<_>>().into_iter().collect()
    }
}

/// Whether no copy has a patch, or one has none though it is on a line that has.
fn is_passed_by(ranges: &BTreeSet<String>, versions: &BTreeSet<String>) -> bool {
    let is_patched =
        |version: &&String| ranges.iter().any(|range| Npm.satisfies(version, range) != Some(false));
    let (patched, bare): (Vec<_>, Vec<_>) = versions.iter().partition(is_patched);
    let lines: BTreeSet<String> = ranges.iter().flat_map(|range| copies::lines(range)).collect();
    let newest = ranges.iter().flat_map(|range| copies::floors(range)).max();
    // An older copy on the same line never had the patch.
    let has_outgrown = |version: &&String| {
        copies::floors(version).next() > newest && copies::lines(version).any(|line| lines.contains(&line))
    };
    (patched.is_empty() && !bare.is_empty()) || bare.iter().any(has_outgrown)
}
