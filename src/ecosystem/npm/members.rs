//! How the members of a workspace depend on each other.

use std::collections::{BTreeMap, BTreeSet};

use super::manifest::Manifest;

/// For each member, the positions of those that use it directly.
pub struct Users(Vec<Vec<usize>>);

impl Users {
    pub fn among(members: &[Manifest]) -> Self {
        let mut declaring: BTreeMap<&str, BTreeSet<usize>> = BTreeMap::new();
        for (position, member) in members.iter().enumerate() {
            for (name, _) in member.declared() {
                declaring.entry(name).or_default().insert(position);
            }
        }
        let users = members.iter().enumerate().map(|(position, member)| {
            let all = member.field("name").and_then(|name| declaring.get(name)).into_iter().flatten();
            all.copied().filter(|user| *user != position).collect()
        });
        Self(users.collect())
    }

    fn direct(&self, position: usize) -> impl Iterator<Item = usize> {
        self.0.get(position).into_iter().flatten().copied()
    }

    /// The folders of the members that use any of those at these positions, directly or not.
    pub fn of(&self, mut pending: Vec<usize>, members: &[Manifest]) -> Vec<String> {
        let (mut folders, mut seen) = (Vec::new(), BTreeSet::new());
        while let Some(used) = pending.pop() {
            for user in self.direct(used).filter(|user| seen.insert(*user)) {
                folders.extend(members.get(user).map(|member| member.folder.clone()));
                pending.push(user);
            }
        }
        folders
    }
}

/// Each after those that it uses, as far as cycles allow.
pub fn in_build_order(members: Vec<Manifest>) -> Vec<Manifest> {
    let users = Users::among(&members);
    // Each with the number of those that it still waits for.
    let mut waiting: BTreeMap<usize, (Manifest, usize)> =
        members.into_iter().map(|member| (member, 0)).enumerate().collect();
    for user in users.0.iter().flatten() {
        waiting.entry(*user).and_modify(|(_, count)| *count += 1);
    }
    let mut ready: BTreeSet<usize> =
        waiting.iter().filter(|(_, (_, count))| *count == 0).map(|(position, _)| *position).collect();
    let mut ordered = Vec::new();
    while let Some(next) = ready.pop_first().or_else(|| waiting.keys().next().copied()) {
        ordered.extend(waiting.remove(&next).map(|(member, _)| member));
        for user in users.direct(next) {
            let Some((_, count)) = waiting.get_mut(&user) else { continue };
            *count -= 1;
            ready.extend((*count == 0).then_some(user));
        }
    }
    ordered
}
