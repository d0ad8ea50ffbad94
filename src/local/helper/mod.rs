//! The helper: a short-lived copy of this program that does what needs its own namespaces or root.
//! Its mounts are private, so they end with it, however it ends.

mod command;
mod disk;
mod layer;
mod namespace;
mod network;
mod processes;
mod root;
mod watch;

pub use crate::sandbox::SYSTEM_PATH;
use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tokio::io::AsyncWriteExt;
use tokio::process::{Child, Command};
use uuid::Uuid;

use super::gateway::Rules;
use super::limits::Limits;
pub use command::Exit;
pub use namespace::Privilege;

/// The hidden subcommand that makes this program the helper.
pub const SUBCOMMAND: &str = "sandbox-helper";
/// This name stays good when the program's file is replaced.
const OWN_PROGRAM: &str = "/proc/self/exe";

/// The first byte that `Task::Read` writes.
pub mod read {
    pub const FILE: u8 = b'f';
    pub const MISSING: u8 = b'm';
    pub const NOT_A_FILE: u8 = b'n';
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    /// Enters the namespaces, and tries what this privilege promises of a sandbox.
    Probe {
        bubblewrap: PathBuf,
    },
    Run(Box<Run>),
    Read {
        images: PathBuf,
        layers: Vec<Uuid>,
        path: PathBuf,
    },
    /// Applies one layer of a container image to a folder.
    Unpack {
        archive: PathBuf,
        into: PathBuf,
    },
    Remove(PathBuf),
    /// Removes all that is in a folder, once no other helper is doing so.
    Empty(PathBuf),
    /// Prints the bytes that a folder holds.
    Measure(PathBuf),
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Run {
    pub images: PathBuf,
    /// Topmost first.
    pub below: Vec<Uuid>,
    /// Takes what the command writes.
    pub layer: Uuid,
    pub host: HostView,
    /// A layer that the command sees and its image does not keep.
    pub scaffold: PathBuf,
    pub placements: Vec<Placement>,
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    pub cwd: String,
    pub hostname: String,
    pub uid: u32,
    pub gid: u32,
    /// `None` for no network.
    pub network: Option<Rules>,
    pub timeout: Duration,
    pub limits: Limits,
    pub stdin: Vec<u8>,
    pub bubblewrap: PathBuf,
    /// Takes a `Result<Exit, Excess>`.
    pub exit_file: PathBuf,
}

/// What an image shows of the host, read-only.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct HostView {
    /// The host's paths, by their path in the sandbox.
    pub mounts: BTreeMap<PathBuf, PathBuf>,
    /// Folders inside those that are shown empty.
    pub hidden: Vec<PathBuf>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Placement {
    pub from: PathBuf,
    pub to: PathBuf,
    pub uid: u32,
    pub gid: u32,
    pub mode: u32,
}

/// The server's handle for starting helpers.
pub struct Helper {
    pub privilege: Privilege,
    pub bubblewrap: PathBuf,
}

impl Helper {
    pub async fn find() -> Result<Self> {
        let bubblewrap = on_path("bwrap").context(
            "the local sandbox needs bubblewrap; install it with `sudo apt-get install bubblewrap` or your system's like",
        )?;
        let mut failure = anyhow!("no way to make a namespace");
        for privilege in Privilege::candidates() {
            let helper = Self { privilege, bubblewrap: bubblewrap.clone() };
            match helper.complete(Task::Probe { bubblewrap: bubblewrap.clone() }).await {
                Ok(_) => return Ok(helper),
                Err(error) => failure = error,
            }
        }
        Err(anyhow!("sandboxes do not work here: {failure:#}\n{}", Privilege::advice()))
    }

    /// The child's input is left open: a running command is killed when it closes.
    pub async fn start(&self, task: Task) -> Result<Child> {
        self.spawn(
            Command::new(OWN_PROGRAM).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true),
            task,
        )
        .await
    }

    /// Nobody waits for it, and it may outlive this process. It holds none of our output open, as a reader would wait for that.
    pub async fn empty_in_the_background(&self, folder: &Path) -> Result<()> {
        let mut command = Command::new(OWN_PROGRAM);
        self.spawn(command.stdout(Stdio::null()).stderr(Stdio::null()), Task::Empty(folder.to_owned()))
            .await
            .map(drop)
    }

    async fn spawn(&self, command: &mut Command, task: Task) -> Result<Child> {
        command.arg0("twinrun").arg(SUBCOMMAND).env_clear().env("PATH", SYSTEM_PATH).current_dir("/");
        // Its own process group, so that Ctrl-C reaches only the server, which then stops it in order.
        command.process_group(0).stdin(Stdio::piped());
        let mut child = command.spawn().context("cannot start the sandbox helper")?;
        let line = serde_json::to_string(&(self.privilege, task))? + "\n";
        child.stdin.as_mut().context("the helper has no input")?.write_all(line.as_bytes()).await?;
        Ok(child)
    }

    /// Returns what the helper printed.
    pub async fn complete(&self, task: Task) -> Result<String> {
        let output = self.start(task).await?.wait_with_output().await?;
        ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Layers hold files that only the sandbox's root may remove.
    pub async fn remove(&self, folder: &Path) -> Result<()> {
        self.complete(Task::Remove(folder.to_owned())).await.map(drop)
    }

    pub async fn measure(&self, folder: &Path) -> Result<u64> {
        Ok(self.complete(Task::Measure(folder.to_owned())).await?.trim().parse()?)
    }
}

/// Must be called before the process has a second thread.
pub fn main() -> ExitCode {
    match perform() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("{error:#}");
            ExitCode::FAILURE
        }
    }
}

fn perform() -> Result<()> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    let (privilege, task): (Privilege, Task) = serde_json::from_str(&line)?;
    privilege.enter()?;
    rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o022));
    match task {
        Task::Probe { bubblewrap } => {
            network::enter()?;
            if privilege.has_owners() { command::try_giving_a_file_away(&bubblewrap) } else { Ok(()) }
        }
        Task::Run(run) => command::run(&run, privilege),
        Task::Read { images, layers, path } => root::read(&images, &layers, &path, privilege),
        Task::Unpack { archive, into } => layer::unpack(&archive, &into, privilege),
        Task::Remove(folder) => remove(&folder),
        Task::Empty(folder) => {
            let turn = fs::File::open(&folder)?;
            turn.lock()?;
            // One that cannot be removed must not keep the others.
            let removals: Vec<_> = fs::read_dir(&folder)?.map(|entry| remove(&entry?.path())).collect();
            removals.into_iter().collect()
        }
        Task::Measure(folder) => {
            disk::allow_deep_walks();
            Ok(write!(std::io::stdout(), "{}", disk::measure(&folder)?.bytes)?)
        }
    }
}

fn remove(folder: &Path) -> Result<()> {
    coreutil("rm", &["-rf".as_ref(), "--".as_ref(), folder.as_ref()])
}

/// For work on whole trees, which a sandbox can make as deep as it likes.
fn coreutil(program: &str, arguments: &[&std::ffi::OsStr]) -> Result<()> {
    let output = std::process::Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run `{program}`"))?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

pub fn on_path(program: &str) -> Option<PathBuf> {
    let path = std::env::var_os("PATH")?;
    std::env::split_paths(&path)
        .filter(|folder| folder.is_absolute())
        .map(|folder| folder.join(program))
        .find(|file| file.is_file())
}

/// Makes `path` below `root`, each folder with the mode that it has on a Linux system.
pub fn create_folders(root: &Path, path: &Path) -> Result<()> {
    let path = path.strip_prefix("/").unwrap_or(path);
    fs::create_dir_all(root.join(path))?;
    for folder in path.ancestors() {
        let is_shared = folder == Path::new("tmp") || folder == Path::new("var/tmp");
        fs::set_permissions(
            root.join(folder),
            Permissions::from_mode(if is_shared { 0o1777 } else { 0o755 }),
        )?;
    }
    Ok(())
}
