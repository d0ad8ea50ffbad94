//! `twinrun store`: what Twinrun keeps on this machine.

use std::path::Path;
use std::{fs, io};

use indicatif::DecimalBytes;
use serde::Serialize;

use super::backend::home;
use super::{print, print_json};
use crate::fault::Fault;
#[cfg(target_os = "linux")]
use crate::local::upkeep;
use crate::verify::CACHE_KEYS;

pub const KEPT: &str = "kept-v1";
pub const FAMILIES: &str = "families-v1";
pub const EXAMPLES: &str = "Examples:\n  twinrun store\n  twinrun store clear";

#[derive(clap::Args)]
pub struct Arguments {
    #[arg(value_enum, default_value = "show")]
    action: Action,
    /// Print the result as JSON, alone on standard output
    #[arg(long)]
    pub json: bool,
}

#[derive(Clone, PartialEq, clap::ValueEnum)]
enum Action {
    /// Where it is and what it holds
    Show,
    /// Removes all of it; the next run builds its image again
    Clear,
}

#[derive(Serialize)]
struct Usage {
    folder: String,
    images: usize,
    image_bytes: u64,
    before_sides: usize,
    project_caches: usize,
    family_archives: usize,
}

pub async fn run(arguments: &Arguments) -> Result<u8, Fault> {
    let home = home()?;
    let failed = |verb: &str, error| {
        Fault::infrastructure(format!("cannot {verb} the store in {}: {error:#}", home.display()))
    };
    if arguments.action == Action::Clear {
        clear(&home).await.map_err(|error| failed("clear", error))?;
    }
    let (images, image_bytes) = upkeep::usage(&home).await.map_err(|error| failed("read", error))?;
    let entries = |name| fs::read_dir(home.join(name)).into_iter().flatten().flatten();
    let project_caches =
        entries(KEPT).filter(|entry| entry.file_name().to_string_lossy().starts_with(CACHE_KEYS)).count();
    let before_sides = entries(KEPT).count().saturating_sub(project_caches);
    let family_archives = entries(FAMILIES).count();
    let folder = home.display().to_string();
    match arguments.json {
        true => {
            print_json(&Usage { folder, images, image_bytes, before_sides, project_caches, family_archives })
        }
        false => print(&format!(
            "{folder}\n  Images: {images}, in {}\n  Before sides kept for reuse: {before_sides}\n  Projects with kept caches: {project_caches}\n  Projects with audits' input families: {family_archives}\n",
            DecimalBytes(image_bytes)
        )),
    }
    Ok(0)
}

/// Only Twinrun's own folders, as TWINRUN_HOME may name any place.
async fn clear(home: &Path) -> anyhow::Result<()> {
    upkeep::clear(home).await?;
    for name in [KEPT, FAMILIES] {
        fs::remove_dir_all(home.join(name))
            .or_else(|error| if error.kind() == io::ErrorKind::NotFound { Ok(()) } else { Err(error) })?;
    }
    Ok(())
}

/// Only Linux has local images.
#[cfg(not(target_os = "linux"))]
mod upkeep {
    pub async fn usage(_: &std::path::Path) -> anyhow::Result<(usize, u64)> {
        Ok((0, 0))
    }

    pub async fn clear(_: &std::path::Path) -> anyhow::Result<()> {
        Ok(())
    }
}
