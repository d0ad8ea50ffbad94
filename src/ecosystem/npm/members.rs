//! How the members of a workspace depend on each other.

use super::manifest::Manifest;

fn uses(member: &Manifest, other: &Manifest) -> bool {
    member.folder != other.folder && other.field("name").is_some_and(|name| member.declares(name))
}

/// Each after those that it uses, as far as cycles allow.
pub fn in_build_order(mut waiting: Vec<Manifest>) -> Vec<Manifest> {
    let mut ordered = Vec::new();
    while !waiting.is_empty() {
        let is_ready = |member: &Manifest| !waiting.iter().any(|other| uses(member, other));
        ordered.push(waiting.remove(waiting.iter().position(is_ready).unwrap_or(0)));
    }
    ordered
}

/// The folders of the members that use this one, directly or not.
pub fn users_of(member: &Manifest, members: &[Manifest]) -> Vec<String> {
    let (mut users, mut pending) = (Vec::new(), vec![member]);
    while let Some(used) = pending.pop() {
        for user in members.iter().filter(|user| uses(user, used)) {
            if !users.contains(&user.folder) {
                users.push(user.folder.clone());
                pending.push(user);
            }
        }
    }
    users
}
