//! Puts a sandbox's root filesystem together from layers.

use std::ffi::CString;
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{PermissionsExt, chroot, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::mount::{MountFlags, mount, mount_bind_recursive};
use uuid::Uuid;

use super::{Privilege, Run, coreutil, create_folders, read};

/// Once assembled, the root and the host's parts are here, where any user can reach them.
const STAGE: &str = "/tmp";
pub const STAGED_ROOT: &str = "/tmp/root";
/// The folder whose subfolders must be renamable; see `copy_workspace`.
const WORKSPACE: &str = "work";

pub fn staged_host_part(index: usize) -> PathBuf {
    Path::new(STAGE).join(index.to_string())
}

/// Paths are relative to the images' folder: mount options are short, and split at commas and colons.
fn mount_overlay(
    top: &str,
    layers: &[Uuid],
    options: &str,
    target: &Path,
    privilege: Privilege,
) -> Result<()> {
    let lower: String = layers.iter().map(|layer| format!(":{layer}/layer")).collect();
    let renames = if privilege == Privilege::Root { "redirect_dir=on" } else { "userxattr" };
    let options = CString::new(format!("lowerdir={top}{lower},{options}{renames},index=off,metacopy=off"))?;
    let flags = MountFlags::NOSUID | MountFlags::NODEV;
    mount("overlay", target, "overlay", flags, &*options).context("cannot mount an overlay filesystem")
}

/// Runs `action` with `root` as `/`, so that no link in an image can lead it to the host's files.
pub fn inside<T>(root: &Path, action: impl FnOnce() -> Result<T>) -> Result<T> {
    let (outside, folder) = (File::open("/")?, File::open(".")?);
    chroot(root)?;
    std::env::set_current_dir("/")?;
    let result = action();
    rustix::process::fchdir(outside)?;
    chroot(".")?;
    rustix::process::fchdir(folder)?;
    result
}

/// Leaves the working folder at the images' folder, which `STAGE` may now cover.
pub fn assemble(run: &Run, privilege: Privilege) -> Result<()> {
    std::env::set_current_dir(&run.images)?;
    let scratch = format!("{}/scratch", run.layer);
    let [scaffold, work, stage] = ["scaffold", "work", "stage"].map(|name| Path::new(&scratch).join(name));
    let root = stage.join("root");
    for folder in [&work, &root] {
        fs::create_dir_all(folder)?;
    }
    build_scaffold(run, &scaffold)?;
    if privilege != Privilege::Root {
        copy_workspace(run)?;
    }
    // `volatile`: without it, unmounting syncs the host's whole disk.
    let writable = format!("upperdir={}/layer,workdir={},volatile,", run.layer, work.display());
    mount_overlay(&format!("{scratch}/scaffold"), &run.below, &writable, &root, privilege)?;
    place_files(run, &root, privilege)?;
    for (index, source) in run.host.mounts.values().enumerate() {
        let target = stage.join(index.to_string());
        create_mount_point(&target, source)?;
        mount_bind_recursive(source, target).with_context(|| format!("cannot mount {}", source.display()))?;
    }
    Ok(mount_bind_recursive(stage, STAGE)?)
}

fn create_mount_point(path: &Path, source: &Path) -> io::Result<()> {
    if source.is_dir() { fs::create_dir_all(path) } else { File::create(path).map(drop) }
}

/// A layer above the image for mount points and settings. They stay out of the new image, and nothing that
/// an earlier command put in their place, such as a link, is seen.
fn build_scaffold(run: &Run, scaffold: &Path) -> Result<()> {
    let within = |path: &Path| -> Result<PathBuf> {
        create_folders(scaffold, path.parent().unwrap_or(path))?;
        Ok(scaffold.join(path.strip_prefix("/")?))
    };
    for folder in ["/proc", "/dev"] {
        create_folders(scaffold, Path::new(folder))?;
    }
    for (path, text) in &run.settings {
        fs::write(within(path)?, text)?;
    }
    for (path, source) in &run.host.mounts {
        create_mount_point(&within(path)?, source)?;
    }
    Ok(())
}

/// Without real root, an overlay cannot rename a folder from a lower layer, and a check that does would fail
/// only here. So each layer gets its own whole copy of the workspace, which hides those below.
fn copy_workspace(run: &Run) -> Result<()> {
    let in_layer = |layer: &Uuid| PathBuf::from(format!("{layer}/layer/{WORKSPACE}"));
    let latest =
        run.below.iter().map(in_layer).find_map(|path| Some((path.symlink_metadata().ok()?.is_dir(), path)));
    let Some((true, latest)) = latest else { return Ok(()) };
    let copy = in_layer(&run.layer);
    coreutil("cp", &["-a".as_ref(), "--reflink=auto".as_ref(), latest.as_ref(), copy.as_ref()])?;
    rustix::fs::setxattr(&copy, "user.overlay.opaque", b"y", rustix::fs::XattrFlags::empty())
        .context("the store's filesystem has no extended attributes")
}

fn place_files(run: &Run, root: &Path, privilege: Privilege) -> Result<()> {
    let sources: Vec<File> =
        run.placements.iter().map(|placement| File::open(&placement.from)).collect::<io::Result<_>>()?;
    inside(root, || {
        for (placement, mut source) in run.placements.iter().zip(sources) {
            let mut place = || -> io::Result<()> {
                fs::create_dir_all(placement.to.parent().unwrap_or(Path::new("/")))?;
                // What is there may be a pipe, which would never open.
                fs::remove_file(&placement.to).ok();
                let mut file = File::create_new(&placement.to)?;
                io::copy(&mut source, &mut file)?;
                if privilege.has_owners() {
                    fchown(&file, Some(placement.uid), Some(placement.gid))?;
                }
                file.set_permissions(Permissions::from_mode(placement.mode))
            };
            place().with_context(|| format!("cannot place {}", placement.to.display()))?;
        }
        fs::create_dir_all(&run.cwd).with_context(|| format!("cannot make the working folder {}", run.cwd))
    })
}

pub fn read(images: &Path, layers: &[Uuid], path: &Path, privilege: Privilege) -> Result<()> {
    std::env::set_current_dir(images)?;
    // An overlay that is only read needs two layers, so an empty one goes on top.
    mount("tmpfs", STAGE, "tmpfs", MountFlags::empty(), None)?;
    let empty = format!("{STAGE}/empty");
    [&empty, STAGED_ROOT].iter().try_for_each(fs::create_dir)?;
    mount_overlay(&empty, layers, "", Path::new(STAGED_ROOT), privilege)?;
    inside(Path::new(STAGED_ROOT), || {
        let mut out = io::stdout().lock();
        match fs::metadata(path) {
            Ok(found) if found.is_file() => {
                let mut file = File::open(path)?;
                out.write_all(&[read::FILE])?;
                io::copy(&mut file, &mut out)?;
            }
            Ok(_) => out.write_all(&[read::NOT_A_FILE])?,
            Err(_) => out.write_all(&[read::MISSING])?,
        }
        Ok(out.flush()?)
    })
}
