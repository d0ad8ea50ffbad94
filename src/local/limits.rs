//! What one command may use, and the words for one that used more.

use serde::{Deserialize, Serialize};

/// With less than this left on the store's disk, a command's failures may be the disk's.
pub const LEAST_FREE_BYTES: u64 = 16 << 20;

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Limits {
    /// Threads count too.
    pub processes: u64,
    pub memory_bytes: u64,
    /// What it may write, and so the size of a layer.
    pub disk_bytes: u64,
    pub files: u64,
}

impl Default for Limits {
    fn default() -> Self {
        let memory = std::fs::read_to_string("/proc/meminfo").unwrap_or_default();
        Self {
            processes: 4096,
            memory_bytes: proc_field(&memory, "MemTotal").map_or(4 << 30, |kilobytes| kilobytes * 1024 / 2),
            disk_bytes: 12 << 30,
            files: 1_000_000,
        }
    }
}

/// The number after `name:` in one of the tables in `/proc`.
pub fn proc_field(table: &str, name: &str) -> Option<u64> {
    let value = table.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':'))?;
    value.split_whitespace().next()?.parse().ok()
}

/// Why a command has no result. Each holds the limit that was passed.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, thiserror::Error)]
pub enum Excess {
    #[error("it went over the process limit, {0} with threads; TWINRUN_MAX_PROCESSES sets it")]
    Processes(u64),
    #[error("it went over the memory limit, {} MB; TWINRUN_MAX_MEMORY_MB sets it", .0 >> 20)]
    Memory(u64),
    #[error("it went over the disk limit, {} MB; TWINRUN_MAX_DISK_MB sets it", .0 >> 20)]
    Disk(u64),
    #[error("it went over the file limit, {0}; TWINRUN_MAX_FILES sets it")]
    Files(u64),
    #[error("it took half of the room that was left on the store's disk; free some, or move TWINRUN_HOME")]
    ShareOfDisk,
    #[error("the disk that holds the store is full")]
    DiskFull,
}
