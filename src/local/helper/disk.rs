//! How much a folder holds, and how much its disk has left.

use std::collections::HashSet;
use std::io;
use std::path::Path;

use rustix::fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, openat, statat};
use rustix::io::Errno;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Space {
    pub bytes: u64,
    pub files: u64,
}

impl std::ops::Add for Space {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_add(other.bytes), files: self.files.saturating_add(other.files) }
    }
}

/// Never below zero.
impl std::ops::Sub for Space {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { bytes: self.bytes.saturating_sub(other.bytes), files: self.files.saturating_sub(other.files) }
    }
}

pub fn free(path: &Path) -> io::Result<Space> {
    let disk = rustix::fs::statvfs(path)?;
    // Some filesystems make inodes as they need them, and state none.
    let files = if disk.f_files == 0 { u64::MAX } else { disk.f_favail };
    Ok(Space { bytes: disk.f_bavail.saturating_mul(disk.f_frsize), files })
}

/// What is inside `folder`. A running command may change the tree and make it deeper than a path can be, so
/// the walk goes by descriptors and follows no link.
pub fn measure(folder: &Path) -> io::Result<Space> {
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    let mut open = vec![Dir::new(openat(CWD, folder, flags, Mode::empty())?)?];
    let (mut total, mut linked) = (Space::default(), HashSet::new());
    while let Some(folder) = open.last_mut() {
        let Some(entry) = unless_changed(folder.read().transpose())?.flatten() else {
            open.pop();
            continue;
        };
        let name = entry.file_name();
        if name == c"." || name == c".." {
            continue;
        }
        let Some(found) = unless_changed(statat(folder.fd()?, name, AtFlags::SYMLINK_NOFOLLOW))? else {
            continue;
        };
        let is_folder = FileType::from_raw_mode(found.st_mode).is_dir();
        let is_counted = !is_folder && found.st_nlink > 1 && !linked.insert(found.st_ino);
        let blocks = if is_counted { 0 } else { u64::try_from(found.st_blocks).unwrap_or_default() };
        total = total + Space { bytes: blocks * 512, files: 1 };
        if is_folder && let Some(inner) = unless_changed(openat(folder.fd()?, name, flags, Mode::empty()))? {
            open.push(Dir::new(inner)?);
        }
    }
    Ok(total)
}

/// A walk holds a descriptor for each level. Children inherit the raised limit.
pub fn allow_deep_walks() {
    let limit = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).ok();
}

fn unless_changed<T>(result: Result<T, Errno>) -> Result<Option<T>, Errno> {
    match result {
        Err(Errno::NOENT | Errno::NOTDIR | Errno::LOOP) => Ok(None),
        result => result.map(Some),
    }
}
