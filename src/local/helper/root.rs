//! Puts a sandbox's root filesystem together from layers.

use std::ffi::{CString, OsString};
use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{PermissionsExt, chroot, fchown};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustix::fs::StatVfsMountFlags;
use rustix::io::Errno;
use rustix::mount::{MountFlags, mount, mount_bind_recursive, mount_move, mount_remount};
use uuid::Uuid;

use super::{Privilege, Run, coreutil, read};

/// Once assembled, the root is here, where any user can reach it.
const STAGE: &str = "/tmp";
pub const STAGED_ROOT: &str = "/tmp/root";
/// The folder whose subfolders must be renamable; see `copy_workspace`.
const WORKSPACE: &str = "work";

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

/// The working folder must be the images' folder, which `STAGE` may cover afterwards.
pub fn assemble(run: &Run, privilege: Privilege) -> Result<()> {
    let [work, stage] = ["work", "stage"].map(|name| PathBuf::from(format!("{}/{name}", run.layer)));
    [&work, &stage].iter().try_for_each(fs::create_dir)?;
    // A mount of its own, so that it can be moved with all that is on it.
    mount("tmpfs", &stage, "tmpfs", MountFlags::empty(), None)?;
    let root = stage.join("root");
    fs::create_dir(&root)?;
    if privilege != Privilege::Root {
        copy_workspace(run)?;
    }
    let scaffold =
        Path::new("..").join(run.scaffold.strip_prefix(run.images.parent().unwrap_or(&run.images))?);
    // `volatile`: without it, unmounting syncs the host's whole disk.
    let writable = format!("upperdir={}/layer,workdir={},volatile,", run.layer, work.display());
    mount_overlay(&scaffold.to_string_lossy(), &run.below, &writable, &root, privilege)?;
    place_files(run, &root, privilege)?;
    // Here and not by bubblewrap, which would read the whole mount table again for each.
    for (path, source) in &run.host.mounts {
        mount_bind_recursive(source, root.join(path.strip_prefix("/")?))
            .with_context(|| format!("cannot mount {}", source.display()))?;
    }
    let host_parts = mounts_below(&root.canonicalize()?)?;
    host_parts.iter().try_for_each(|path| make_read_only(path))?;
    Ok(mount_move(stage, STAGE)?)
}

fn mounts_below(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let table = fs::read("/proc/self/mountinfo")?;
    let points =
        table.split(|byte| *byte == b'\n').filter_map(|line| line.split(|byte| *byte == b' ').nth(4));
    Ok(points.map(unescaped).filter(|point| point.starts_with(folder) && point != folder).collect())
}

/// The mount table writes white space and the backslash as a backslash and three octal digits.
fn unescaped(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|byte| *byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        path.extend(u8::from_str_radix(&String::from_utf8_lossy(digits), 8));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

fn make_read_only(mount: &Path) -> Result<()> {
    let remount = || {
        // In a user namespace, a mount cannot lose a flag that it has.
        let keeps_noexec = rustix::fs::statvfs(mount)?.f_flag.contains(StatVfsMountFlags::NOEXEC);
        let mut flags = MountFlags::BIND | MountFlags::RDONLY | MountFlags::NOSUID | MountFlags::NODEV;
        flags.set(MountFlags::NOEXEC, keeps_noexec);
        mount_remount(mount, flags, "")
    };
    match remount() {
        // Another mount covers it, or it is closed to root here, and so to the command too.
        Err(Errno::NOENT | Errno::ACCESS) => Ok(()),
        result => result.with_context(|| format!("cannot make {} read-only", mount.display())),
    }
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
