//! `twinrun sandboxd`, and the same server inside any other command.

use std::num::NonZeroU32;

use super::{interruption, print, setting};
use crate::fault::Fault;

const SHORTEST_TOKEN: usize = 16;

#[derive(clap::Args, Default)]
pub struct Arguments {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// How many commands may run at once [default: the number of cores, and at least 4]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    max_spawns: Option<u16>,
    /// A command's processes and threads [default: TWINRUN_MAX_PROCESSES, or 4096]
    #[arg(long, value_name = "COUNT")]
    max_processes: Option<NonZeroU32>,
    /// A command's memory [default: TWINRUN_MAX_MEMORY_MB, or half of this machine's]
    #[arg(long, value_name = "MB")]
    max_memory_mb: Option<NonZeroU32>,
    /// What a command may write [default: TWINRUN_MAX_DISK_MB, or 12288]
    #[arg(long, value_name = "MB")]
    max_disk_mb: Option<NonZeroU32>,
    /// The files and folders that a command may make [default: TWINRUN_MAX_FILES, or 1000000]
    #[arg(long, value_name = "COUNT")]
    max_files: Option<NonZeroU32>,
    /// The store's size, past which the least recently used images go [default: TWINRUN_MAX_STORE_MB, or 20480]
    #[arg(long, value_name = "MB")]
    max_store_mb: Option<NonZeroU32>,
}

pub async fn run(arguments: Arguments) -> Result<u8, Fault> {
    let given = setting("TWINRUN_LOCAL_TOKEN");
    if given.as_ref().is_some_and(|token| token.len() < SHORTEST_TOKEN) {
        return Err(Fault::bad_input(format!(
            "TWINRUN_LOCAL_TOKEN must have at least {SHORTEST_TOKEN} characters"
        )));
    }
    let stop = interruption()?;
    let server = LocalServer::lasting(&arguments, given.clone()).await?;
    let token =
        if given.is_none() { format!(" TWINRUN_LOCAL_TOKEN={}", server.token) } else { String::new() };
    print(&format!("export TWINRUN_LOCAL_URL={}{token}\n", server.url));
    stop.await;
    server.stop().await;
    Ok(0)
}

pub struct LocalServer {
    pub url: String,
    pub token: String,
    /// How the sandboxes are made, for `doctor`.
    pub description: String,
    #[cfg(target_os = "linux")]
    server: crate::local::Server,
}

/// The flag's value, or else the variable's.
#[cfg(target_os = "linux")]
fn number(flag: Option<NonZeroU32>, variable: &str) -> Result<Option<u64>, Fault> {
    let invalid = |_| Fault::bad_input(format!("{variable} must be a whole number from 1 to {}", u32::MAX));
    let number = flag.map(Ok).or_else(|| setting(variable).map(|text| text.parse())).transpose();
    Ok(number.map_err(invalid)?.map(|number| number.get().into()))
}

#[cfg(target_os = "linux")]
impl LocalServer {
    pub async fn for_one_run() -> Result<Self, Fault> {
        Self::start(&Arguments::default(), None, crate::local::Life::OneRun).await
    }

    async fn lasting(arguments: &Arguments, token: Option<String>) -> Result<Self, Fault> {
        Self::start(arguments, token, crate::local::Life::Lasting).await
    }

    async fn start(
        given: &Arguments,
        token: Option<String>,
        life: crate::local::Life,
    ) -> Result<Self, Fault> {
        use crate::local::{Limits, Options, Privilege, Server};
        const DEFAULT_STORE_BYTES: u64 = 20 << 30;
        let bytes =
            |flag, variable| number(flag, variable).map(|number| number.map(|megabytes| megabytes << 20));
        let usual = Limits::default();
        let limits = Limits {
            processes: number(given.max_processes, "TWINRUN_MAX_PROCESSES")?.unwrap_or(usual.processes),
            memory_bytes: bytes(given.max_memory_mb, "TWINRUN_MAX_MEMORY_MB")?.unwrap_or(usual.memory_bytes),
            disk_bytes: bytes(given.max_disk_mb, "TWINRUN_MAX_DISK_MB")?.unwrap_or(usual.disk_bytes),
            files: number(given.max_files, "TWINRUN_MAX_FILES")?.unwrap_or(usual.files),
        };
        let token = token.unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let options = Options {
            port: given.port,
            token: token.clone(),
            home: super::backend::home()?,
            life,
            max_store_bytes: bytes(given.max_store_mb, "TWINRUN_MAX_STORE_MB")?
                .unwrap_or(DEFAULT_STORE_BYTES),
            max_spawns: given.max_spawns.map_or(cores.max(4), usize::from),
            limits,
            registry_mirror: setting("TWINRUN_REGISTRY_MIRROR"),
        };
        let server =
            Server::start(options).await.map_err(|error| Fault::infrastructure(format!("{error:#}")))?;
        let description = match server.privilege() {
            Privilege::Root => "as root",
            Privilege::SubordinateIds { .. } => "without root, with subordinate ids",
            Privilege::SingleUser => {
                "without root and with one user id, which is enough for the host's toolchains"
            }
        };
        Ok(Self { url: server.url(), token, description: description.to_owned(), server })
    }

    pub async fn stop(self) {
        if let Err(error) = self.server.stop().await {
            super::tell(&format!("warning: cannot clean the local store: {error:#}"));
        }
    }
}

#[cfg(not(target_os = "linux"))]
impl LocalServer {
    async fn lasting(_: &Arguments, _: Option<String>) -> Result<Self, Fault> {
        Self::for_one_run().await
    }

    pub async fn for_one_run() -> Result<Self, Fault> {
        Err(Fault::bad_input("local sandboxes need Linux; use `--server URL` or `--backend token-factory`"))
    }

    pub async fn stop(self) {}
}
