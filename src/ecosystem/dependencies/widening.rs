//! A change that lets a range take newer releases, and moves no version itself.

use std::collections::BTreeSet;

use super::{Dependencies, Target, copies};
use crate::ecosystem::Ecosystem;
use crate::ecosystem::npm::Npm;
use crate::text::pattern;

type Ranges = BTreeSet<String>;

/// More than any project has, and the work grows with their square.
const MOST_BOUNDS: usize = 50;

/// The versions that the ranges mention.
fn bounds(ranges: &Ranges) -> impl Iterator<Item = [u64; 3]> {
    let written = ranges.iter().flat_map(|range| pattern!(r"\d+(\.\d+){0,2}").find_iter(range));
    written.filter_map(|version| copies::floors(version.as_str()).next()).take(MOST_BOUNDS)
}

impl Dependencies {
    /// The packages that `head` moves, if widening their ranges is all that it does. Else none.
    pub fn widened_in(&self, head: &Self, ecosystem: &dyn Ecosystem) -> Vec<String> {
        let targets = self.moved_in(head);
        let is_all = targets.iter().all(|target| self.is_widened(head, target, ecosystem) == Some(true));
        targets.into_iter().filter(|_| is_all).map(|target| target.name).collect()
    }

    fn is_widened(
        &self,
        head: &Self,
        Target { name, .. }: &Target,
        ecosystem: &dyn Ecosystem,
    ) -> Option<bool> {
        let (was, is) = (self.declared.get(name)?, head.declared.get(name)?);
        let admit = |ranges: &Ranges, version: &str| {
            // Poetry's carets and tildes are npm's.
            let admits = |range: &String| {
                ecosystem
                    .satisfies(version, range)
                    .or_else(|| Npm.satisfies(version, &range.replace(',', " ")))
            };
            ranges.iter().all(|range| range == "*" || admits(range) == Some(true))
        };
        // Whether a range admits a version changes only at a bound, or where the next line starts.
        let probes: Vec<[u64; 3]> = bounds(was)
            .chain(bounds(is))
            .flat_map(|[major, minor, patch]| {
                let next = |number: u64| number.saturating_add(1);
                [
                    [major, minor, patch],
                    [major, minor, next(patch)],
                    [major, next(minor), 0],
                    [next(major), 0, 0],
                ]
            })
            .chain([[0, 0, 1]])
            .collect();
        let in_range = |ranges, probe: &&[u64; 3]| admit(ranges, &copies::dotted(*probe));
        let shared = probes.iter().filter(|probe| in_range(was, probe) && in_range(is, probe)).max()?;
        let admits_newer = probes.iter().any(|probe| probe > shared && in_range(is, &probe));
        let [locked, relocked] = [self, head].map(|side| side.locked.as_ref().and_then(|all| all.get(name)));
        let stays = locked == relocked && locked.is_none_or(|all| all.iter().any(|one| admit(is, one)));
        Some(admits_newer && stays)
    }

    /// The lockfile no longer says which versions these packages have.
    pub fn unlock(&mut self, packages: &[String]) {
        self.locked.iter_mut().for_each(|locked| locked.retain(|name, _| !packages.contains(name)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecosystem::Python;

    fn side(ranges: &str, locked: &str) -> Dependencies {
        let table = |words: &str| [("a".to_owned(), words.split(';').map(str::to_owned).collect())].into();
        Dependencies {
            declared: table(ranges),
            locked: (!locked.is_empty()).then(|| table(locked)),
            ..Dependencies::default()
        }
    }

    #[test]
    fn a_range_is_widened_when_it_keeps_its_version_and_admits_newer_ones() {
        let (python, npm): (&dyn Ecosystem, &dyn Ecosystem) = (&Python, &Npm);
        for (ecosystem, was, is, [locked, relocked], expected) in [
            (python, ">=7.1,<8", ">=7.1,<9", ["7.4.2"; 2], true),
            (python, "<8", "<9", [""; 2], true),
            (python, "~=1.2", ">=1.2,<3.0", ["1.4"; 2], true),
            (python, "<=7.4", "", ["7.4"; 2], true),
            (python, "^1.2", ">=1.2,<3.0", ["1.4.0"; 2], true),
            (npm, "^1.2.0", "^1.2.0 || ^2.0.0", ["1.4.0"; 2], true),
            (python, ">=7.1,<8", ">=7.1,<9", ["7.4.2", "8.0"], false),
            (python, ">=7.1,<8", ">=7.4,<8", ["7.4.2"; 2], false),
            (python, ">=7.1", ">=7.4", ["7.4.2"; 2], false),
            (python, ">=7.1,<8", ">=6,<8", ["7.4.2"; 2], false),
            (python, ">=7.1,<8", ">=8,<9", [""; 2], false),
            (python, ">=7.1,<8", ">=7.5,<9", ["7.4.2"; 2], false),
            (python, "<8;==7.4.2", "<9;==7.4.2", [""; 2], false),
            (npm, "^17;^16 || ^17", "^17;^16 || ^17 || ^18", ["17.0.2"; 2], false),
        ] {
            let widened = side(was, locked).widened_in(&side(is, relocked), ecosystem);
            assert_eq!(!widened.is_empty(), expected, "{was} -> {is}");
        }
    }
}
