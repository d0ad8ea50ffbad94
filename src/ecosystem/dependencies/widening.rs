//! A change that moves a bound of a range, and moves no version itself.

use std::collections::BTreeSet;

use super::{Dependencies, Target, Upgrade, copies};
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

fn admit(ranges: &Ranges, version: &str, ecosystem: &dyn Ecosystem) -> bool {
    // Poetry's carets and tildes are npm's.
    let admits = |range: &String| {
        ecosystem.satisfies(version, range).or_else(|| Npm.satisfies(version, &range.replace(',', " ")))
    };
    ranges.iter().all(|range| range == "*" || admits(range) == Some(true))
}

/// Of the versions at which either may begin or cease to admit one, those that each admits.
fn admitted(ranges: [&Ranges; 2], ecosystem: &dyn Ecosystem) -> [BTreeSet<[u64; 3]>; 2] {
    let next = |number: u64| number.saturating_add(1);
    let probes: BTreeSet<[u64; 3]> = (ranges.into_iter().flat_map(bounds))
        .flat_map(|[major, minor, patch]| {
            [[major, minor, patch], [major, minor, next(patch)], [major, next(minor), 0], [next(major), 0, 0]]
        })
        .chain([[0, 0, 1]])
        .collect();
    ranges.map(|one| {
        probes.iter().copied().filter(|probe| admit(one, &copies::dotted(probe), ecosystem)).collect()
    })
}

impl Dependencies {
    /// The packages that `head` moves, if widening their ranges is all that it does. Else none.
    pub fn widened_in(&self, head: &Self, ecosystem: &dyn Ecosystem) -> Vec<String> {
        let targets = self.moved_in(head);
        let is_all =
            targets.iter().all(|target| self.is_widened(head, &target.name, ecosystem) == Some(true));
        targets.into_iter().filter(|_| is_all).map(|target| target.name).collect()
    }

    fn is_widened(&self, head: &Self, name: &str, ecosystem: &dyn Ecosystem) -> Option<bool> {
        let is = head.declared.get(name)?;
        let [before, after] = admitted([self.declared.get(name)?, is], ecosystem);
        let admits_newer = after.last()? > before.intersection(&after).max()?;
        let [locked, relocked] = [self, head].map(|side| side.locked.as_ref().and_then(|all| all.get(name)));
        let stays =
            locked == relocked && locked.is_none_or(|all| all.iter().any(|one| admit(is, one, ecosystem)));
        Some(admits_newer && stays)
    }

    /// The packages of which `head` only raises the lower bound, each with that bound. Without a lockfile, both sides
    /// would get the same newest release.
    pub fn floors_raised_in(&self, head: &Self, ecosystem: &dyn Ecosystem) -> Vec<Upgrade> {
        let raised = |Target { name, .. }: Target| {
            let [before, after] = admitted([self.declared.get(&name)?, head.declared.get(&name)?], ecosystem);
            let floor = after.first()?;
            (before.first()? < floor && before.last() == after.last())
                .then(|| Upgrade { name, version: copies::dotted(floor) })
        };
        self.moved_in(head).into_iter().filter(|_| self.locked.is_none()).filter_map(raised).collect()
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

    #[test]
    fn a_floor_is_raised_when_both_ranges_have_the_same_newest_release() {
        for (was, is, locked, expected) in [
            (">=5.0.0,<7.0.0", ">=6.5.7,<7.0.0", "", "a@6.5.7"),
            (">=24.0", ">=26.1", "", "a@26.1.0"),
            ("~=1.2", "~=1.4", "", "a@1.4.0"),
            (">=24.0", ">=26.1", "26.1", ""),
            (">=1,<2", ">=1.5,<3", "", ""),
            (">=1.5", ">=1", "", ""),
            ("==1.0", "==1.1", "", ""),
        ] {
            let floors = side(was, locked).floors_raised_in(&side(is, locked), &Python);
            assert_eq!(floors.iter().map(Upgrade::to_string).collect::<String>(), expected, "{was} -> {is}");
        }
    }
}
