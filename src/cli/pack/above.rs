//! A folder whose manifests depend on what is above it, and which therefore cannot be packed alone.

use std::path::{Path, PathBuf};

use super::git;
use crate::ecosystem::{CONFIG_PATH, is_manifest};
use crate::text::{decode, pattern};

/// The nearest folder of its repository that holds those too. `None` when it needs nothing there, or has a config,
/// whose paths start at itself.
pub fn enclosing(folder: &Path) -> Option<PathBuf> {
    let by_path = pattern!(
        r#"(?m)(?:=>|\bpath|file:|link:|portal:|^-[erc]|<relativePath>)[\s=:>"'(]{0,5}((?:\.\./?)+)"#
    );
    let manifests =
        folder.read_dir().ok()?.flatten().filter(|entry| is_manifest(&entry.file_name().to_string_lossy()));
    let levels = manifests.filter_map(|entry| {
        let text = decode(&std::fs::read(entry.path()).ok()?);
        let has_parent = text.contains("<parent>")
            && !text.contains("<relativePath")
            && folder.join("../pom.xml").is_file();
        let ups = by_path.captures_iter(&text).map(|found| found[1].matches("..").count());
        ups.chain(has_parent.then_some(1)).max()
    });
    let above = folder.ancestors().nth(levels.max()?)?;
    let top = PathBuf::from(git::line(folder, &["rev-parse", "--show-toplevel"])?);
    (above.starts_with(top) && !folder.join(CONFIG_PATH).exists()).then(|| above.to_owned())
}
