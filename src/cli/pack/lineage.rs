//! Whether the before side is the default branch as it stands, whose caches other runs of the folder may start from.

use std::path::Path;

use super::git;
use super::index::Index;
use super::side::{Content, Entry, Side};
use super::store::Store;
use crate::source::Lineage;

/// A file that git has not read since it was touched is compared up to this size.
const LARGEST_COMPARED: u64 = 64 << 20;

/// With no `base`, `before` is the folder as it is now.
pub fn of(folder: &Path, base: Option<&str>, before: &Side) -> Lineage {
    let tip = git::commit_named(folder, base.unwrap_or("HEAD"))
        .ok()
        .filter(|commit| git::is_default_tip(folder, commit));
    let is_trusted = tip.is_some_and(|commit| base.is_some() || is_as_committed(folder, &commit, before));
    Lineage { repository: format!("folder {folder:?}"), is_trusted }
}

fn is_as_committed(folder: &Path, commit: &str, now: &Side) -> bool {
    let Ok(committed) = Side::of_commit(&Store::around(folder), commit, folder) else { return false };
    let index = Index::of(folder);
    let is_same = |path: &Path, was: &Entry, is: &Entry| {
        let is_untouched = index.entries.get(path).is_some_and(|tracked| {
            matches!(&was.content, Content::Committed(blob) if blob.id == tracked.id)
                && folder.join(path).symlink_metadata().is_ok_and(|found| tracked.is_untouched(&found))
        });
        let bytes = |entry: &Entry| entry.content.bytes_up_to(LARGEST_COMPARED);
        was.mode == is.mode && (is_untouched || bytes(was).is_some_and(|was| Some(was) == bytes(is)))
    };
    committed.files.keys().eq(now.files.keys())
        && committed.files.iter().zip(now.files.values()).all(|((path, was), is)| is_same(path, was, is))
}
