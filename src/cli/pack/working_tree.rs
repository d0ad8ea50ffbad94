//! A folder as it is now: what git tracks, and what it would offer to add.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use super::{Packer, git, secrets, unreadable};
use crate::fault::Fault;

/// What an install or a test run leaves, in a folder with no `.gitignore` to say so.
const LEFTOVERS: [&str; 9] = [
    ".git",
    ".hg",
    "node_modules",
    "__pycache__",
    ".mypy_cache",
    ".pytest_cache",
    ".ruff_cache",
    ".tox",
    ".nox",
];

pub fn add(packer: &mut Packer, folder: &Path) -> Result<(), Fault> {
    let mut paths: BTreeSet<PathBuf> = git::tracked(folder).into_iter().collect();
    let in_repository = !paths.is_empty() || git::would_add(folder);
    let mut walk = ignore::WalkBuilder::new(folder);
    walk.hidden(false).ignore(false).require_git(in_repository).parents(in_repository).filter_entry(
        |entry| {
            let is_leftover = LEFTOVERS.iter().any(|name| entry.file_name() == *name)
                || entry.path().join("pyvenv.cfg").exists();
            entry.depth() == 0 || !is_leftover
        },
    );
    for entry in walk.build() {
        let entry = entry.map_err(|error| Fault::bad_input(format!("cannot list the folder: {error}")))?;
        let Ok(path) = entry.path().strip_prefix(folder) else { continue };
        if entry.file_type().is_some_and(|kind| kind.is_dir()) || paths.contains(path) {
            continue;
        }
        if secrets::is_secret_file(path) {
            packer.notes.insert(format!(
                "`{}` may hold secrets and git does not track it, so it stays out",
                path.display()
            ));
        } else {
            paths.insert(path.to_owned());
        }
    }
    paths.iter().try_for_each(|path| add_path(packer, folder, path).map_err(|error| unreadable(path, &error)))
}

fn add_path(packer: &mut Packer, folder: &Path, path: &Path) -> io::Result<()> {
    let full = folder.join(path);
    // A tracked file may have been deleted, or its folder replaced by a link to somewhere else.
    let is_in_place =
        full.parent().is_some_and(|parent| parent.canonicalize().is_ok_and(|real| real == parent));
    match full.symlink_metadata() {
        _ if !is_in_place => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        Err(error) => Err(error),
        Ok(found) if found.is_symlink() => packer.add_link(path, &fs::read_link(full)?),
        Ok(found) if found.is_file() => {
            packer.add_file(path, found.permissions().mode() & 0o100 != 0, found.len(), File::open(full)?)
        }
        Ok(_) => Ok(()),
    }
}
