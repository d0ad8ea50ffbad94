//! `twinrun sandboxd`, and the same server inside any other command.

use super::{interruption, print, setting};
use crate::fault::Fault;

const SHORTEST_TOKEN: usize = 16;

#[derive(clap::Args)]
pub struct Arguments {
    /// The port on 127.0.0.1; 0 picks a free one
    #[arg(long, default_value_t = 0)]
    port: u16,
    /// How many commands may run at once [default: the number of cores, and at least 4]
    #[arg(long, value_name = "COUNT", value_parser = clap::value_parser!(u16).range(1..))]
    max_spawns: Option<u16>,
}

pub async fn run(arguments: Arguments) -> Result<u8, Fault> {
    let given = setting("TWINRUN_LOCAL_TOKEN");
    if given.as_ref().is_some_and(|token| token.len() < SHORTEST_TOKEN) {
        return Err(Fault::bad_input(format!(
            "TWINRUN_LOCAL_TOKEN must have at least {SHORTEST_TOKEN} characters"
        )));
    }
    let stop = interruption()?;
    let server = LocalServer::start(arguments.port, given.clone(), arguments.max_spawns).await?;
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

#[cfg(target_os = "linux")]
impl LocalServer {
    pub async fn start(port: u16, token: Option<String>, max_spawns: Option<u16>) -> Result<Self, Fault> {
        use crate::local::{Options, Privilege, Server};
        let token = token.unwrap_or_else(|| uuid::Uuid::new_v4().simple().to_string());
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let options = Options {
            port,
            token: token.clone(),
            home: super::backend::home()?,
            max_spawns: max_spawns.map_or(cores.max(4), usize::from),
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
    pub async fn start(_: u16, _: Option<String>, _: Option<u16>) -> Result<Self, Fault> {
        Err(Fault::bad_input("local sandboxes need Linux; use `--server URL` or `--backend token-factory`"))
    }

    pub async fn stop(self) {}
}
