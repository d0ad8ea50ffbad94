//! The store as its owner sees it, with no server running.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::helper::{Helper, Task};
use super::store::{FOLDER, Life, Store};

/// One for each kind of privilege that was used.
fn stores(home: &Path) -> Vec<PathBuf> {
    let entries = std::fs::read_dir(home.join(FOLDER)).into_iter().flatten().flatten();
    entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
}

/// How many images there are, and the bytes of all that is stored.
pub async fn usage(home: &Path) -> Result<(usize, u64)> {
    let (mut images, mut bytes) = (0, 0);
    for folder in stores(home) {
        images += std::fs::read_dir(folder.join("images")).map_or(0, Iterator::count);
        bytes += Helper::find().await?.measure(&folder.canonicalize()?).await?;
    }
    Ok((images, bytes))
}

pub async fn clear(home: &Path) -> Result<()> {
    for folder in stores(home) {
        let helper = Helper::find().await?;
        let store = Store::open(&folder, Life::OneRun, 0).with_context(|| folder.display().to_string())?;
        let emptied = store.empty();
        emptied.and(helper.remove(store.session_folder()).await)?;
        helper.complete(Task::Empty(store.refuse_folder())).await?;
    }
    Ok(())
}
