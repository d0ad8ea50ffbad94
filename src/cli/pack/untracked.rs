//! What git does not track is not public, whatever the repository is.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::side::Side;
use crate::evidence::Gap;
use crate::fault::Fault;
use crate::source::Packing;
use crate::text::counted;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Untracked {
    Go,
    /// For a service that may keep the code, or show it.
    Stay,
}

/// Returns what to tell the user. The names of the files that stay are in no archive or receipt either.
pub fn hold_back(folder: &Path, side: &mut Side, packing: &mut Packing) -> Result<Vec<String>, Fault> {
    let (mut staying, mut remarks) = (std::mem::take(&mut side.secrets), Vec::new());
    if side.is_loose && folder.ancestors().any(|above| above.join(".git").exists()) {
        return Err(Fault::bad_input(
            "git cannot read this repository, and with `--public` only the files that it tracks are sent; \
             `git status` says why",
        ));
    } else if side.is_loose {
        remarks.push(list(
            "No git repository says which files are public, so these are sent: all that no `.gitignore` excludes \
             and that do not look like secrets.",
            side.files.keys(),
        ));
    } else if !side.untracked.is_empty() {
        let untracked: BTreeSet<_> = std::mem::take(&mut side.untracked);
        side.files.retain(|path, _| !untracked.contains(path));
        staying.extend(untracked);
        if side.files.is_empty() {
            return Err(Fault::bad_input(
                "git tracks no file in this folder, and with `--public` only tracked files are sent; \
                 `git add` them, or use the local backend",
            ));
        }
    }
    if !staying.is_empty() {
        let count = counted(staying.len(), "file");
        packing.gaps.push(Gap::noted(format!("The run lacked {count} that git does not track.")));
        remarks.push(list("These stay on this machine. To send one, `git add` it.", staying.iter()));
    }
    Ok(remarks)
}

fn list<'a>(heading: &str, paths: impl Iterator<Item = &'a PathBuf>) -> String {
    paths.fold(heading.to_owned(), |text, path| format!("{text}\n  {}", path.display()))
}
