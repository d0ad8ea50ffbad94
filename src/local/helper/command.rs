//! Runs one command under bubblewrap, and waits until nothing of it is left.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::sync::mpsc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use nix::sys::resource::{Resource, UsageWho, getrusage, setrlimit};
use nix::sys::signal::{Signal, kill};
use nix::sys::time::TimeValLike;
use nix::unistd::Pid;
use rustix::fs::{MemfdFlags, memfd_create};
use rustix::io::{FdFlags, fcntl_setfd};
use serde::{Deserialize, Serialize};

use super::watch::{self, Watch};
use super::{Privilege, Run, disk, network, root};
use crate::local::gateway::Traffic;
use crate::local::limits::Excess;
use crate::sandbox::UNPRIVILEGED_ID;

/// What root may do in a sandbox: enough to install packages.
const ROOT_CAPABILITIES: [&str; 8] =
    ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE"];
/// Where every file is the one user's, these are kept from an unprivileged command by mounting them read-only.
const SYSTEM_FOLDERS: [&str; 4] = ["etc", "opt", "root", "usr"];

#[derive(Serialize, Deserialize)]
pub struct Exit {
    /// `None` when it was killed from here. Death by a signal shows as 128 plus its number.
    pub code: Option<i32>,
    pub duration: Duration,
    pub usage: Usage,
    /// 0 when nothing was written.
    pub layer_bytes: u64,
    /// `None` when it had no network.
    pub traffic: Option<Traffic>,
}

/// As the API's `exit` event has it.
#[derive(Serialize, Deserialize)]
pub struct Usage {
    pub user_time_us: i64,
    pub sys_time_us: i64,
    pub max_rss_kb: i64,
    shared_memory: i64,
    unshared_memory: i64,
    swaps: i64,
    minor_faults: i64,
    major_faults: i64,
    voluntary_ctx_switches: i64,
    involuntary_ctx_switches: i64,
    block_input_ops: i64,
    block_output_ops: i64,
    ipc_msgs_sent: i64,
    ipc_msgs_received: i64,
    signals_received: i64,
}

/// Why the wait for a command is over.
enum Ending {
    ByItself,
    /// Its time was up, or our input closed.
    Killed,
    Stopped(Excess),
    Unwatched(io::Error),
}

pub fn run(run: &Run, privilege: Privilege) -> Result<()> {
    // Opened now: assembling the root covers `/tmp`, where the store or bubblewrap may be.
    let mut exit_file = File::create(&run.exit_file)?;
    let bubblewrap = File::open(&run.bubblewrap)?;
    let program = if run.bubblewrap.starts_with("/usr") {
        run.bubblewrap.clone()
    } else {
        format!("/proc/self/fd/{}", bubblewrap.as_raw_fd()).into()
    };
    std::env::set_current_dir(&run.images)?;
    let watch = Watch::new(run, format!("{}/layer", run.layer).into())?;
    root::assemble(run, privilege)?;
    let gateway = run.network.clone().map(network::isolate).transpose()?;

    let mut input = File::from(memfd_create("stdin", MemfdFlags::CLOEXEC)?);
    input.write_all(&run.stdin)?;
    input.rewind()?;
    // bubblewrap inherits one end of each, and closes it in the sandbox.
    let ((status, its_status), (its_gate, gate)) = (io::pipe()?, io::pipe()?);
    fcntl_setfd(&its_status, FdFlags::empty())?;
    fcntl_setfd(&its_gate, FdFlags::empty())?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    // The sandbox's first process outlives bubblewrap by a moment, and is then ours to wait for.
    nix::sys::prctl::set_child_subreaper(true)?;

    let started = Instant::now();
    let mut command = Command::new(program);
    command
        .env_clear()
        .current_dir("/")
        .stdin(input)
        .args(["--json-status-fd", &its_status.as_raw_fd().to_string()])
        .args(["--block-fd", &its_gate.as_raw_fd().to_string()]);
    configure(&mut command, run, privilege);
    let child = command.spawn().context("cannot start bubblewrap")?;
    drop((its_status, its_gate));
    disk::allow_deep_walks();
    let mut reports = BufReader::new(status).lines().map_while(Result::ok);
    let mut reported = |name: &str| {
        let field = |line: String| serde_json::from_str::<serde_json::Value>(&line).ok()?.get(name)?.as_i64();
        reports.find_map(|line| i32::try_from(field(line)?).ok())
    };
    // bubblewrap has said why on standard error.
    let init = reported("child-pid").context("the command did not start")?;
    watch::set_backstops(init, run, privilege);
    drop(gate);
    let ending = supervise(Pid::from_raw(child.id().try_into()?), init, &watch, run.timeout);
    let (duration, code) = (started.elapsed(), reported("exit-code"));

    let written = match ending {
        Ending::ByItself if code.is_none() => bail!("the command did not start"),
        Ending::ByItself | Ending::Killed => watch.written(),
        Ending::Stopped(excess) => Ok(Err(excess)),
        Ending::Unwatched(error) => Err(error),
    };
    let usage = usage()?;
    let exit = written.context("cannot measure what the command wrote")?.map(|written| {
        // Empty files and deletions take no block, but are changes.
        let layer_bytes = if written.files == 0 { 0 } else { written.bytes.max(1024) };
        Exit { code, duration, usage, layer_bytes, traffic: gateway.map(|gateway| gateway.traffic()) }
    });
    Ok(exit_file.write_all(&serde_json::to_vec(&exit)?)?)
}

/// Ubuntu's AppArmor profile for bubblewrap denies every capability to what it starts. Namespaces still work there,
/// but a sandbox's root cannot `chown`, and so no image with several users can be built.
pub fn try_giving_a_file_away(bubblewrap: &Path) -> Result<()> {
    let output = Command::new(bubblewrap)
        .args(["--cap-drop", "ALL", "--cap-add", "CAP_CHOWN", "--dev-bind", "/", "/", "--tmpfs", "/tmp"])
        .args(["--", "chown", &UNPRIVILEGED_ID.to_string(), "/tmp"])
        .output()
        .context("cannot start bubblewrap")?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

fn configure(command: &mut Command, run: &Run, privilege: Privilege) {
    command.args([
        "--die-with-parent",
        "--new-session",
        "--unshare-pid",
        "--unshare-ipc",
        "--unshare-cgroup-try",
    ]);
    command.args(["--unshare-uts", "--hostname", &run.hostname]);
    // With a network, it stays in the namespace that the helper has entered.
    if run.network.is_none() {
        command.arg("--unshare-net");
    }
    command.args(["--cap-drop", "ALL"]);
    if run.uid == 0 {
        command
            .args(ROOT_CAPABILITIES.iter().flat_map(|name| ["--cap-add".to_owned(), format!("CAP_{name}")]));
        if privilege.has_owners() {
            command.gid(run.gid);
        }
    } else {
        command.args(["--unshare-user", "--uid", &run.uid.to_string(), "--gid", &run.gid.to_string()]);
        if privilege.has_owners() {
            command.uid(run.uid).gid(run.gid);
        }
    }
    command.args(["--bind", root::STAGED_ROOT, "/"]);
    if run.uid != 0 && !privilege.has_owners() {
        for name in SYSTEM_FOLDERS {
            let folder = Path::new(root::STAGED_ROOT).join(name);
            if folder.symlink_metadata().is_ok_and(|found| found.is_dir()) {
                command.arg("--ro-bind").arg(folder).arg(format!("/{name}"));
            }
        }
    }
    for path in &run.host.hidden {
        command.arg("--tmpfs").arg(path);
    }
    command.args([
        "--proc", "/proc", "--dev", "/dev", "--perms", "1777", "--tmpfs", "/dev/shm", "--chdir", &run.cwd,
    ]);
    if run.uid == 0 {
        // Real root may write to these with no capability at all.
        for path in ["/proc/sys", "/proc/sysrq-trigger", "/proc/irq", "/proc/bus"] {
            command.args(["--ro-bind-try", path, path]);
        }
    }
    // Not in bubblewrap's own environment, where `LD_PRELOAD` would act outside the sandbox.
    for (name, value) in &run.env {
        command.args(["--setenv", name, value]);
    }
    command.arg("--").args(&run.argv);
}

/// Returns when every process has ended.
fn supervise(bubblewrap: Pid, init: i32, watch: &Watch, timeout: Duration) -> Ending {
    let (sender, endings) = mpsc::channel();
    let await_in_thread = |wait: fn(&Watch, i32) -> Ending| {
        let (sender, watch) = (sender.clone(), watch.clone());
        std::thread::spawn(move || sender.send(wait(&watch, init)).ok());
    };
    await_in_thread(|_, _| {
        while !matches!(nix::sys::wait::wait(), Err(nix::errno::Errno::ECHILD)) {}
        Ending::ByItself
    });
    await_in_thread(|_, _| {
        io::copy(&mut io::stdin(), &mut io::sink()).ok();
        Ending::Killed
    });
    await_in_thread(|watch, init| Ending::Stopped(watch.processes(init)));
    await_in_thread(|watch, init| watch.disk(init).map_or_else(Ending::Unwatched, Ending::Stopped));
    let ending = endings.recv_timeout(timeout).unwrap_or(Ending::Killed);
    if matches!(ending, Ending::ByItself) {
        return ending;
    }
    // A kill in bubblewrap's first moments can miss the process it has just forked, which then becomes our child.
    let mut children = vec![bubblewrap];
    loop {
        for child in children {
            kill(child, Signal::SIGKILL).ok();
        }
        if matches!(endings.recv_timeout(Duration::from_millis(100)), Ok(Ending::ByItself)) {
            return ending;
        }
        let listed = fs::read_to_string(format!("/proc/self/task/{}/children", std::process::id()))
            .unwrap_or_default();
        children = listed.split_whitespace().filter_map(|pid| pid.parse().ok()).map(Pid::from_raw).collect();
    }
}

fn usage() -> Result<Usage> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok(Usage {
        user_time_us: usage.user_time().num_microseconds(),
        sys_time_us: usage.system_time().num_microseconds(),
        max_rss_kb: usage.max_rss(),
        shared_memory: usage.shared_integral(),
        unshared_memory: usage.unshared_data_integral(),
        swaps: usage.full_swaps(),
        minor_faults: usage.minor_page_faults(),
        major_faults: usage.major_page_faults(),
        voluntary_ctx_switches: usage.voluntary_context_switches(),
        involuntary_ctx_switches: usage.involuntary_context_switches(),
        block_input_ops: usage.block_reads(),
        block_output_ops: usage.block_writes(),
        ipc_msgs_sent: usage.ipc_sends(),
        ipc_msgs_received: usage.ipc_receives(),
        signals_received: usage.signals(),
    })
}
