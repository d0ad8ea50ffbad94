//! Holds a running command to its limits.
//!
//! A limit that the kernel enforces would show as a failed fork or write, and so as a test that broke. The
//! command is watched instead, and one that goes over is stopped and has no result.

use std::io;
use std::path::PathBuf;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::process::{Gid, Pid, Resource, Rlimit, Uid, getrlimit, prlimit};
use rustix::thread::{set_thread_res_gid, set_thread_res_uid};

use super::disk::{self, Space};
use super::processes::{Held, Processes};
use super::{Privilege, Run};
use crate::local::limits::{Excess, LEAST_FREE_BYTES, Limits};

const GLANCE: Duration = Duration::from_millis(100);
const GLANCES_PER_FILE_SCAN: u32 = 5;
/// A layer that cannot have grown past its limit is still walked this often, or less if walks are slow.
const WALK_INTERVAL: Duration = Duration::from_secs(2);
const REST_PER_WALK: u32 = 50;
/// The kernel refuses forks only this far above the limit, so that a command is caught before it notices.
const LEAST_FORK_MARGIN: u64 = 1024;

#[derive(Clone)]
pub struct Watch {
    limits: Limits,
    layer: PathBuf,
    free_at_start: Space,
    tmpfs_mounts: Vec<PathBuf>,
}

impl Watch {
    /// Call it before anything is written to `layer`.
    pub fn new(run: &Run, layer: PathBuf) -> io::Result<Self> {
        let tmpfs_mounts = [&["/dev".into(), "/dev/shm".into()], &*run.host.hidden].concat();
        Ok(Self { limits: run.limits, free_at_start: disk::free(&layer)?, layer, tmpfs_mounts })
    }

    /// Returns only when the command has too many processes or too much memory.
    pub fn processes(&self, init: i32) -> Excess {
        let (mut glances, mut in_memory_files) = (0_u32, 0);
        loop {
            sleep(GLANCE);
            let processes = Processes::of(init);
            let held = processes.held_at_most();
            if held.tasks > self.limits.processes {
                return Excess::Processes(self.limits.processes);
            }
            let in_tmpfs = processes.tmpfs_bytes(&self.tmpfs_mounts);
            // A file in memory that is also mapped is the same pages.
            let is_over = |held: Held, in_memory_files: u64| {
                held.private_bytes + held.shared_bytes.max(in_tmpfs + in_memory_files)
                    > self.limits.memory_bytes
            };
            glances = glances.wrapping_add(1);
            let may_be_over = is_over(held, in_memory_files);
            if may_be_over || glances.is_multiple_of(GLANCES_PER_FILE_SCAN) {
                in_memory_files = processes.nameless_files().memory_bytes;
            }
            if may_be_over && is_over(processes.memory_held(), in_memory_files) {
                return Excess::Memory(self.limits.memory_bytes);
            }
        }
    }

    /// Returns only when the command has written too much, or that cannot be told.
    pub fn disk(&self, init: i32) -> io::Result<Excess> {
        let (mut at_most, mut was_free) = (Space::default(), self.free_at_start);
        let mut next_walk = Instant::now() + WALK_INTERVAL;
        loop {
            sleep(GLANCE);
            // Asking the disk is quick, but its answer holds everyone's writes; a walk tells whose they were.
            let free = disk::free(&self.layer)?;
            (at_most, was_free) = (at_most + (was_free - free), free);
            let began = Instant::now();
            if self.excess(at_most, free).is_some() || began >= next_walk {
                at_most = disk::measure(&self.layer)? + Processes::of(init).nameless_files().on_disk;
                if let Some(excess) = self.excess(at_most, free) {
                    return Ok(excess);
                }
                next_walk = Instant::now() + WALK_INTERVAL.max(began.elapsed() * REST_PER_WALK);
            }
        }
    }

    /// What a command that has ended left in its layer.
    pub fn written(&self) -> io::Result<Result<Space, Excess>> {
        let written = disk::measure(&self.layer)?;
        Ok(self.excess(written, disk::free(&self.layer)?).map_or(Ok(written), Err))
    }

    fn excess(&self, written: Space, free: Space) -> Option<Excess> {
        let Self { limits, free_at_start, .. } = self;
        let takes_half = written.bytes > free_at_start.bytes / 2 || written.files > free_at_start.files / 2;
        [
            (written.bytes > limits.disk_bytes, Excess::Disk(limits.disk_bytes)),
            (written.files > limits.files, Excess::Files(limits.files)),
            (free.bytes < LEAST_FREE_BYTES || free.files == 0, Excess::DiskFull),
            (takes_half, Excess::ShareOfDisk),
        ]
        .into_iter()
        .find_map(|(holds, excess)| holds.then_some(excess))
    }
}

/// For what can happen between two glances. Where the system refuses one of these, the watch alone remains.
pub fn set_backstops(init: i32, run: &Run, privilege: Privilege) {
    // A machine that runs out of memory then kills in a sandbox first.
    std::fs::write(format!("/proc/{init}/oom_score_adj"), "1000").ok();

    let wanted = run.limits.processes + run.limits.processes.max(LEAST_FORK_MARGIN);
    let most = Some(getrlimit(Resource::Nproc).current.map_or(wanted, |own| own.min(wanted)));
    // Set on `init`, inside its user namespace, the limit counts this sandbox alone. Set before that namespace
    // is made, it would count every sandbox of the same user.
    let limit = || {
        // Without CAP_SYS_RESOURCE, only a thread with the same real ids may. Each thread has its own.
        if privilege.has_owners() {
            set_thread_res_gid(Gid::from_raw(run.gid), None, None)?;
            set_thread_res_uid(Uid::from_raw(run.uid), None, None)?;
        }
        let init = Pid::from_raw(init).ok_or(rustix::io::Errno::SRCH)?;
        prlimit(Some(init), Resource::Nproc, Rlimit { current: most, maximum: most })
    };
    if counts_processes_by_namespace() {
        std::thread::scope(|scope| drop(scope.spawn(limit)));
    }
}

fn counts_processes_by_namespace() -> bool {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap_or_default();
    let mut numbers = release.split('.').map(|number| number.parse::<u32>().ok());
    (numbers.next().flatten(), numbers.next().flatten()) >= (Some(5), Some(14))
}
