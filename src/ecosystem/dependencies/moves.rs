//! Which packages a head moves.

use std::collections::BTreeSet;

use super::{Dependencies, Target, VersionsByName, copies};

type Versions = BTreeSet<String>;

/// A package that is new gains nothing.
fn gained(before: Option<&Versions>, after: Option<&Versions>) -> Versions {
    before.zip(after).map(|(before, after)| after - before).unwrap_or_default()
}

impl Dependencies {
    pub fn is_restated_in(&self, head: &Self) -> bool {
        self.restated_in(head).next().is_some()
    }

    fn restated_in<'a>(&'a self, head: &'a Self) -> impl Iterator<Item = &'a String> {
        let differs =
            |(place, was): &(&String, &String)| head.stated.get(*place).is_some_and(|is| is != *was);
        self.stated.iter().filter(differs).map(|(place, _)| place)
    }

    fn locked_of(&self, name: &str) -> Option<&Versions> {
        self.locked.as_ref()?.get(name)
    }

    /// The packages that `head` moves and that its manifests name or, if there are none, the transitive ones.
    pub fn moved_in(&self, head: &Self) -> Vec<Target> {
        let restated: BTreeSet<&str> =
            self.restated_in(head).filter_map(|place| place.rsplit(' ').next()).collect();
        // An alias stands for its package, unless it takes the place of the package's own name.
        let had_own_name =
            |name: &String| self.declared.contains_key(name) && !self.only_aliased.contains(name);
        let direct =
            head.declared.keys().filter(|name| !head.only_aliased.contains(*name) || had_own_name(name));
        let mut named: Vec<Target> =
            direct.filter_map(|name| self.direct_move(head, name, &restated)).collect();
        for (name, is) in head.forced.iter().filter(|(name, _)| !head.declared.contains_key(*name)) {
            let ranges = gained(self.forced.get(name), Some(is));
            let is_newly_forced = !self.forced.contains_key(name) && self.locked_move(head, name).is_some();
            if !ranges.is_empty() || is_newly_forced {
                let locked = head.locked_of(name).cloned().unwrap_or_default();
                named.push(Target { name: name.clone(), ranges, locked, ..Target::default() });
            }
        }
        if named.is_empty() {
            let locked = head.locked.iter().flat_map(VersionsByName::keys);
            named.extend(locked.filter_map(|name| self.locked_move(head, name)));
        }
        named
    }

    fn direct_move(&self, head: &Self, name: &str, restated: &BTreeSet<&str>) -> Option<Target> {
        let (was, is) = (self.declared.get(name), head.declared.get(name)?);
        let (ranges, versions) = (gained(was, Some(is)), gained(self.locked_of(name), head.locked_of(name)));
        let locked = head.locked_of(name).cloned().unwrap_or_default();
        // The lockfile may gain a version for some other package's sake, beside the project's own.
        let keeps_its_version = |range: &&String| {
            locked.iter().any(|version| copies::serves(version, range))
                && !versions.iter().any(|version| copies::serves(version, range))
        };
        let staying: Versions = is.iter().filter(keeps_its_version).cloned().collect();
        // A member may move to a range that another has already, which gains nothing.
        let has_joined =
            restated.contains(name) || (!restated.is_empty() && was.is_some_and(|was| was != is));
        let kept_ranges = if !ranges.is_empty() {
            is - &ranges
        } else if !versions.is_empty() && staying != *is {
            staying
        } else if has_joined {
            // Which range was joined is not known. With a lockfile, its versions say what may be installed.
            is.iter().filter(|_| locked.is_empty()).cloned().collect()
        } else {
            return None;
        };
        Some(Target { name: name.to_owned(), ranges, locked, kept_ranges })
    }

    fn locked_move(&self, head: &Self, name: &str) -> Option<Target> {
        let (was, is) = (self.locked_of(name)?, head.locked_of(name)?);
        (!is.is_subset(was)).then(|| Target {
            name: name.to_owned(),
            locked: is.clone(),
            kept_ranges: is & was,
            ..Target::default()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each table is words such as `a@^1`. A package is stated once for each word, as by the members of a workspace.
    fn side([declared, locked, forced]: [&str; 3]) -> Dependencies {
        let table = |words: &str| {
            let mut table = VersionsByName::new();
            for (name, version) in words.split(' ').filter_map(|word| word.split_once('@')) {
                table.entry(name.to_owned()).or_default().insert(version.to_owned());
            }
            table
        };
        let stated = declared.split(' ').filter_map(|word| word.split_once('@')).enumerate();
        Dependencies {
            stated: stated.map(|(place, (name, range))| (format!("{place} {name}"), range.into())).collect(),
            declared: table(declared),
            locked: (!locked.is_empty()).then(|| table(locked)),
            forced: table(forced),
            ..Dependencies::default()
        }
    }

    #[test]
    fn finds_what_a_change_moves_and_the_copies_that_stay() {
        let one = ["a@^1", "a@1.0.0 b@1.0.0", ""];
        let two = ["a@^1 a@^2", "a@1.0.0 a@2.0.0", ""];
        for (base, head, names, kept) in [
            (one, one, "", ""),
            (one, ["a@^2", "a@2.0.0 b@2.0.0", ""], "a", ""),
            (one, ["a@^2", "a@1.0.0 b@1.0.0", ""], "a", ""),
            (one, ["a@^1", "a@1.1.0 b@1.0.0", ""], "a", ""),
            (one, ["a@^1", "a@1.0.0 b@1.1.0", ""], "b", ""),
            (one, ["a@^2", "a@2.0.0 b@2.0.0", "b@2.0.0"], "a b", ""),
            (["a@1", "", "b@1"], ["a@2", "", "b@2"], "a b", ""),
            (["a@1 b@1 b@1 b@2", "", ""], ["a@2 b@1 b@2 b@2", "", ""], "a b", ""),
            (["a@^1 b@^1", "a@1.0.0 b@1.0.0", ""], ["a@^2 b@^1", "a@2.0.0 b@1.0.0 b@2.0.0", ""], "a", ""),
            (two, ["a@^1 a@^2", "a@1.1.0 a@2.0.0", ""], "a", "a 2"),
            (two, ["a@^1 a@^3", "a@1.0.0 a@3.0.0", ""], "a", "a 1"),
            (two, ["a@^2 a@^2", "a@1.0.0 a@2.0.0", ""], "a", ""),
            (["a@2.1.2 a@2.1.2", "", ""], ["a@2.1.2 a@2.1.3", "", ""], "a", "a 2.1.2"),
            (["", "b@1.0.0 b@1.2.0", ""], ["", "b@1.0.0 b@1.3.0", ""], "b", "b 1.0.0"),
        ] {
            let targets = side(base).moved_in(&side(head));
            let found: Vec<_> = targets.iter().map(|target| target.name.as_str()).collect();
            assert_eq!((&*found.join(" "), &*Target::kept_copies(&targets)), (names, kept), "{head:?}");
        }
    }
}
