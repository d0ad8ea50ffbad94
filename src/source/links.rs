//! Keeps an archive's paths and links inside the repository.

use std::collections::BTreeMap;

use crate::fault::Fault;

/// As many as Linux follows.
const MOST_HOPS: usize = 40;
/// The bytes of path to look up for all links together. Each of many may lead through the same long chain.
const MOST_WORK: usize = 256 << 20;
const LEAST_WORK: usize = 32;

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
    let mut work = 0;
    for (path, target) in symlinks {
        if escapes(path, symlinks, &mut work) {
            return Err(Fault::bad_input(format!(
                "the link {path:?} points to {target:?}, outside the repository"
            )));
        }
        if work > MOST_WORK {
            return Err(Fault::too_large("the archive has too many links that lead through other links"));
        }
    }
    match paths.find(behind_link) {
        Some(path) => Err(Fault::bad_input(format!("the archive writes {path:?} through a link"))),
        None => Ok(()),
    }
}

/// Resolves the path as the kernel would: through `a -> .`, the harmless-looking `a/..` leaves.
fn escapes(path: &str, symlinks: &BTreeMap<String, String>, work: &mut usize) -> bool {
    let mut pending: Vec<&str> = path.rsplit('/').collect();
    let mut resolved = String::new();
    let go_up = |resolved: &mut String| resolved.truncate(resolved.rfind('/').unwrap_or(0));
    let mut hops = 0;
    while let Some(part) = pending.pop() {
        *work = work.saturating_add(LEAST_WORK + resolved.len());
        match part {
            "" | "." => {}
            ".." if resolved.is_empty() => return true,
            ".." => go_up(&mut resolved),
            name => {
                resolved.extend([if resolved.is_empty() { "" } else { "/" }, name]);
                let Some(target) = symlinks.get(&resolved) else { continue };
                hops += 1;
                if target.starts_with('/') || hops > MOST_HOPS {
                    // A loop leads nowhere.
                    return target.starts_with('/');
                }
                go_up(&mut resolved);
                pending.extend(target.rsplit('/'));
            }
        }
    }
    false
}
