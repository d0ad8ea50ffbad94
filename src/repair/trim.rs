//! Drops the hunks that a fix passes without.

use std::collections::BTreeSet;

use super::patch::HunkId;

/// Each is a run of all the checks.
pub const MOST_TRIALS: usize = 16;

pub struct Trimmed {
    pub kept: BTreeSet<HunkId>,
    /// False when the trials ran out before each hunk was shown to be needed.
    pub is_minimal: bool,
}

/// `passes` is told the number of the trial. Hunks that may only go together are tried together first: those in
/// tests, then each file's.
pub async fn trim<E>(
    all: &BTreeSet<HunkId>,
    is_test: impl Fn(&str) -> bool,
    passes: impl AsyncFn(usize, &BTreeSet<HunkId>) -> Result<bool, E>,
) -> Result<Trimmed, E> {
    let among = |holds: &dyn Fn(&str) -> bool| all.iter().filter(|(path, _)| holds(path)).cloned().collect();
    let paths: BTreeSet<&String> = all.iter().map(|(path, _)| path).collect();
    let mut groups: Vec<BTreeSet<HunkId>> = vec![among(&is_test)];
    groups.extend(paths.iter().map(|own| among(&|path| path == *own)));
    // From the last, as a use mostly comes after what it uses.
    groups.extend(all.iter().rev().map(|hunk| BTreeSet::from([hunk.clone()])));

    let (mut kept, mut tried) = (all.clone(), BTreeSet::new());
    loop {
        let size = kept.len();
        for group in &groups {
            let rest = &kept - group;
            if rest.is_empty() || rest.len() == kept.len() || tried.contains(&rest) {
                continue;
            }
            if tried.len() == MOST_TRIALS {
                return Ok(Trimmed { kept, is_minimal: false });
            }
            tried.insert(rest.clone());
            if passes(tried.len(), &rest).await? {
                kept = rest;
            }
        }
        if kept.len() == size {
            return Ok(Trimmed { kept, is_minimal: true });
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::executor::block_on;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::text::seeded(256))]

        /// `user` does not build without `used`.
        #[test]
        fn keeps_what_is_needed_and_no_more(count in 1..12usize, needed in 1..4096usize, user in 0..12usize, used in 0..12usize) {
            let id = |index: usize| (format!("file{}", index % 3), index);
            let all: BTreeSet<HunkId> = (0..count).map(id).collect();
            let (user, used) = (id(user % count), id(used % count));
            let mut wanted: BTreeSet<HunkId> = (0..count).filter(|index| needed >> index & 1 == 1).chain([needed % count]).map(id).collect();
            wanted.extend(wanted.contains(&user).then(|| used.clone()));
            let passes = async |trial, kept: &BTreeSet<HunkId>| {
                assert!(trial <= MOST_TRIALS);
                Ok::<_, ()>(kept.is_superset(&wanted) && (!kept.contains(&user) || kept.contains(&used)))
            };
            let Trimmed { kept, is_minimal } = block_on(trim(&all, |path| path == "file0", passes)).unwrap();
            prop_assert!(kept.is_superset(&wanted) && (is_minimal || count > 5));
            prop_assert!(!is_minimal || kept == wanted);
        }
    }
}
