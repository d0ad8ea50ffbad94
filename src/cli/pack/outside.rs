//! When the folder is a part of its repository, what the change edits in the rest, which no side gets.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::index::Index;
use super::side::{Content, GITLINK, Side};
use super::store::{Blob, Store};
use super::{Untracked, git};
use crate::ecosystem::paths::{below, file_name, folder_of, inside, named_in};
use crate::ecosystem::{self, Interest};
use crate::evidence::Gap;
use crate::fault::Fault;
use crate::source::Packing;
use crate::source::unread::{Manager, Role};
use crate::text::{decode, named, pattern};

const LARGEST_SEARCHED: u64 = 1 << 20;

/// With no `head`, that is the working tree.
pub fn report(
    folder: &Path,
    (base, head): (&str, Option<&str>),
    sides: &[Side],
    untracked: Untracked,
    packing: &mut Packing,
) -> Result<(), Fault> {
    let place = git::line(folder, &["rev-parse", "--show-prefix"]).unwrap_or_default();
    let (Some(place), Some(top)) =
        (place.strip_suffix('/'), git::line(folder, &["rev-parse", "--show-toplevel"]))
    else {
        return Ok(());
    };
    let edited = edited_outside(Path::new(&top), place, (base, head), untracked).map_err(Fault::bad_input)?;
    if edited.is_empty() {
        return Ok(());
    }
    let own: BTreeSet<String> =
        sides.iter().flat_map(|side| side.files.keys()).map(|path| text_of(path)).collect();
    let reached = paths_named(place, sides);
    let is_used = |path: &&String| {
        // An import may leave the file's ending out, and an edited submodule is a folder.
        let is_in = |outer: &str, path: &str| {
            path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['/', '.']))
        };
        reached.iter().any(|name| name.is_empty() || is_in(name, path) || below(path, name).is_some())
            || is_inherited(path, place, &own)
    };
    let (used, other): (Vec<_>, Vec<_>) = edited.iter().partition(is_used);
    if !used.is_empty() {
        let note = format!(
            "The change also edits {}, outside `{place}`, which uses that and ran without it.",
            named(&used)
        );
        if used
            .iter()
            .any(|path| ecosystem::is_manifest(path) || Manager::of(path).any(|one| !one.is_amid_code()))
        {
            packing.unseen_upgrade =
                Some(format!("It edits {}, outside `{place}`; verify the repository's root.", named(&used)));
        }
        packing.gaps.push(Gap::doubted(note, "Verify the change from the repository's root."));
    }
    if !other.is_empty() {
        packing.gaps.push(Gap::noted(format!(
            "The change's edits outside `{place}` were left out: {}.",
            named(other)
        )));
    }
    Ok(())
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn edited_outside(
    top: &Path,
    place: &str,
    (base, head): (&str, Option<&str>),
    untracked: Untracked,
) -> Result<BTreeSet<String>, String> {
    let paths = |arguments: &[&str]| -> Result<Vec<PathBuf>, String> {
        Ok(git::records(&git::output(top, arguments)?).map(git::path_of).collect())
    };
    let mut edited = match head {
        Some(head) => {
            paths(&["diff-tree", "-r", "-z", "--name-only", "--ignore-submodules=none", base, head])?
        }
        None => {
            paths(&["diff-index", "--cached", "-z", "--name-only", "--ignore-submodules=none", base, "--"])?
        }
    };
    if head.is_none() {
        if untracked == Untracked::Go {
            edited.extend(paths(&["ls-files", "-z", "--others", "--exclude-standard"])?);
        }
        let store = Store::around(top);
        for (path, tracked) in Index::of(top).entries {
            let full = top.join(&path);
            let text = |content: Content| content.bytes_up_to(LARGEST_SEARCHED).map(|bytes| decode(&bytes));
            let is_same = match full.symlink_metadata() {
                _ if path.starts_with(place) || tracked.mode == GITLINK => true,
                Err(_) => tracked.is_skipped,
                Ok(found) if tracked.is_untouched(&found) => true,
                Ok(found) => {
                    let now = if found.is_file() { Content::File(full) } else { Content::LinkTarget(full) };
                    let staged = Content::Committed(Blob { store: store.clone(), id: tracked.id });
                    text(now).is_some_and(|now| Some(now) == text(staged))
                }
            };
            edited.extend((!is_same).then_some(path));
        }
    }
    Ok(edited.iter().filter(|path| !path.starts_with(place)).map(|path| text_of(path)).collect())
}

/// The paths outside the folder that its files name, from the repository's root.
fn paths_named(place: &str, sides: &[Side]) -> BTreeSet<String> {
    let mut all = BTreeSet::new();
    for (path, entry) in sides.iter().flat_map(|side| &side.files) {
        let file = inside(place, &text_of(path));
        let text = decode(&entry.content.bytes_up_to(LARGEST_SEARCHED).unwrap_or_default());
        if !text.contains("..") || pattern!(r"(?i)\.(md|rst|adoc)$").is_match(&file) {
            continue;
        }
        // As in `join(__dirname, "..", "shared")` and `__dirname + "/../shared"`.
        let text = pattern!(r#"["']\s*[,/]\s*["']"#).replace_all(&text, |found: &regex_lite::Captures| {
            let start = found.get(0).map_or(0, |whole| whole.start());
            if text.get(..start).is_some_and(|before| before.ends_with("..")) { "/" } else { "\" \"" }
        });
        let text = pattern!(r#"([(`}]|["'}]/)\.\./"#).replace_all(&text, " ../");
        // In code, bare dots are more often an operator than a folder.
        let is_outside = |name: &String| {
            name != place
                && below(place, name).is_none()
                && (below(name, place).is_none() || ecosystem::is_manifest(&file))
        };
        all.extend(named_in(&file, &text).filter(is_outside));
    }
    all
}

/// Whether tools that start in the folder find this file by looking upwards. `own` are the folder's files.
fn is_inherited(path: &str, place: &str, own: &BTreeSet<String>) -> bool {
    let name = file_name(path);
    let is_manifest_of_its_kind = || {
        ecosystem::ALL.iter().any(|ecosystem| {
            let is_manifest = |path: &str| ecosystem.interest_in(path) == Some(Interest::Manifest);
            is_manifest(name) && own.iter().any(|path| !path.contains('/') && is_manifest(path))
        })
    };
    // A member of a workspace has no lockfile of its own, but in Go.
    let stands_alone =
        || name != "go.work" && own.iter().any(|path| pattern!(r"^[^/]*([.-]lock\b|go\.mod)").is_match(path));
    let is_setting = Manager::of(name).any(|manager| manager.role == Role::Toolchain)
        || pattern!(r"^(conftest\.py|pytest\.ini|\.npmrc|\.yarnrc(\.yml)?|babel\.config\.\w+)$")
            .is_match(name);
    below(folder_of(path), place).is_some()
        && ((is_setting && !own.contains(name)) || (is_manifest_of_its_kind() && !stands_alone()))
}
