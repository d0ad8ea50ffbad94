//! Keeps an archive's paths and links inside the repository.

use std::collections::BTreeMap;

use crate::fault::Fault;

/// As many as Linux follows.
const MOST_HOPS: usize = 40;

/// The path without `.` and empty parts.
pub fn contained(path: &str) -> Result<String, Fault> {
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    if path.starts_with('/') || path.contains('\0') || parts.contains(&"..") {
        return Err(Fault::bad_input(format!("the path {path:?} in the archive leaves the repository")));
    }
    Ok(parts.join("/"))
}

/// `symlinks` maps each link's path to its target; `paths` are all the entries.
pub fn check<'a>(
    symlinks: &BTreeMap<String, String>,
    mut paths: impl Iterator<Item = &'a str>,
) -> Result<(), Fault> {
    let behind_link = |path: &&str| {
        path.match_indices('/').any(|(end, _)| path.get(..end).is_some_and(|up| symlinks.contains_key(up)))
    };
    if let Some((path, target)) = symlinks.iter().find(|(path, _)| escapes(path, symlinks)) {
        return Err(Fault::bad_input(format!(
            "the link {path:?} points to {target:?}, outside the repository"
        )));
    }
    match paths.find(behind_link) {
        Some(path) => Err(Fault::bad_input(format!("the archive writes {path:?} through a link"))),
        None => Ok(()),
    }
}

/// Resolves the path as the kernel would: through `a -> .`, the harmless-looking `a/..` leaves.
fn escapes(path: &str, symlinks: &BTreeMap<String, String>) -> bool {
    let mut pending: Vec<&str> = path.rsplit('/').collect();
    let mut resolved: Vec<&str> = Vec::new();
    let mut hops = 0;
    while let Some(part) = pending.pop() {
        match part {
            "" | "." => {}
            ".." if resolved.pop().is_none() => return true,
            ".." => {}
            name => {
                resolved.push(name);
                let Some(target) = symlinks.get(&resolved.join("/")) else { continue };
                hops += 1;
                if target.starts_with('/') || hops > MOST_HOPS {
                    // A loop leads nowhere.
                    return target.starts_with('/');
                }
                resolved.pop();
                pending.extend(target.rsplit('/'));
            }
        }
    }
    false
}
