//! What a running sandbox's processes hold, as its own `/proc` shows it.

use std::collections::HashSet;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use super::disk::Space;
use crate::local::limits::proc_field;

/// What the kernel keeps for each file of a tmpfs, roughly.
const INODE_BYTES: u64 = 1024;

/// The processes of one moment.
pub struct Processes {
    root: PathBuf,
    folders: Vec<PathBuf>,
}

#[derive(Default)]
pub struct Held {
    /// Processes and threads.
    pub tasks: u64,
    pub private_bytes: u64,
    /// Shared memory that is mapped, from a file or not.
    pub shared_bytes: u64,
}

/// Files that are open and have no name.
#[derive(Default)]
pub struct Nameless {
    pub on_disk: Space,
    pub memory_bytes: u64,
}

impl Processes {
    /// Those of the sandbox whose first process is `init`. None before it is set up, or after its end.
    pub fn of(init: i32) -> Self {
        let root = PathBuf::from(format!("/proc/{init}/root"));
        let device = |path: &Path| fs::metadata(path).ok().map(|found| found.dev());
        // Until bubblewrap has changed its root, that is the host's.
        if device(&root.join("proc")).is_none_or(|inside| Some(inside) == device(Path::new("/proc"))) {
            return Self { root, folders: Vec::new() };
        }
        let entries = fs::read_dir(root.join("proc")).into_iter().flatten().flatten();
        let numbered =
            entries.filter(|entry| entry.file_name().as_encoded_bytes().iter().all(u8::is_ascii_digit));
        Self { folders: numbered.map(|entry| entry.path()).collect(), root }
    }

    /// Quick, but counts a page once for each process that has it.
    pub fn held_at_most(&self) -> Held {
        self.sum("status", ["RssAnon", "VmSwap", "RssShmem"])
    }

    /// Memory alone, with each page counted once. The kernel walks the page tables for it.
    pub fn memory_held(&self) -> Held {
        self.sum("smaps_rollup", ["Pss_Anon", "SwapPss", "Pss_Shmem"])
    }

    fn sum(&self, file: &str, [resident, swapped, shared]: [&str; 3]) -> Held {
        let mut held = Held::default();
        for table in self.folders.iter().filter_map(|folder| fs::read(folder.join(file)).ok()) {
            // A process chooses its own name, which need not be text.
            let table = String::from_utf8_lossy(&table);
            let field = |name| proc_field(&table, name).unwrap_or_default();
            held.tasks += field("Threads");
            held.private_bytes += (field(resident) + field(swapped)) * 1024;
            held.shared_bytes += field(shared) * 1024;
        }
        held
    }

    /// The memory that the files in these tmpfs mounts of the sandbox take.
    pub fn tmpfs_bytes(&self, mounts: &[PathBuf]) -> u64 {
        let used = |mount: &PathBuf| {
            let tmpfs = rustix::fs::statvfs(self.root.join(mount.strip_prefix("/").ok()?)).ok()?;
            let inodes = tmpfs.f_files.saturating_sub(tmpfs.f_ffree);
            Some(tmpfs.f_blocks.saturating_sub(tmpfs.f_bfree) * tmpfs.f_frsize + inodes * INODE_BYTES)
        };
        if self.folders.is_empty() { 0 } else { mounts.iter().filter_map(used).sum() }
    }

    pub fn nameless_files(&self) -> Nameless {
        let (mut nameless, mut counted) = (Nameless::default(), HashSet::new());
        let descriptors = self.folders.iter().filter_map(|folder| fs::read_dir(folder.join("fd")).ok());
        for link in descriptors.flatten().flatten().map(|entry| entry.path()) {
            let Ok(file) = fs::metadata(&link) else { continue };
            if !file.is_file() || file.nlink() > 0 || !counted.insert((file.dev(), file.ino())) {
                continue;
            }
            let (bytes, Ok(name)) = (file.blocks() * 512, fs::read_link(link)) else { continue };
            if name.as_os_str().as_encoded_bytes().starts_with(b"/memfd:") {
                nameless.memory_bytes += bytes;
            } else if !name.starts_with("/dev") {
                nameless.on_disk = nameless.on_disk + Space { bytes, files: 1 };
            }
        }
        nameless
    }
}
