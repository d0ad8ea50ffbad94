//! The local sandbox server: Token Factory's API over Linux namespaces, with images as overlay layers.

mod api;
mod gateway;
pub mod helper;
mod host;
mod import;
mod instance;
mod ledger;
mod limits;
mod operation;
mod output;
mod registries;
mod scaffold;
mod service;
mod store;
pub mod upkeep;

use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::task::JoinSet;

pub use helper::Privilege;
pub use limits::Limits;
pub use registries::path_tokens_of_this_host;
use service::Service;
pub use store::Life;

pub struct Options {
    /// 0 picks a free one.
    pub port: u16,
    pub token: String,
    /// The folder that holds the store.
    pub home: PathBuf,
    pub life: Life,
    pub max_store_bytes: u64,
    pub max_spawns: usize,
    pub limits: Limits,
    /// Where to pull images from in place of Docker Hub.
    pub registry_mirror: Option<String>,
}

pub struct Server {
    address: SocketAddr,
    service: Arc<Service>,
    tasks: JoinSet<()>,
}

impl Server {
    /// Returns once a sandbox has been seen to work.
    pub async fn start(options: Options) -> Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, options.port)).await;
        let listener = listener.with_context(|| format!("cannot listen on port {}", options.port))?;
        let address = listener.local_addr()?;
        let service = Arc::new(Service::open(options).await?);
        let mut tasks = JoinSet::new();
        let routes = api::routes(Arc::clone(&service));
        let listener = axum::serve::ListenerExt::tap_io(listener, |socket| drop(socket.set_nodelay(true)));
        tasks.spawn(async move { drop(axum::serve(listener, routes).await) });
        // A server for one run sweeps once, as it stops.
        if service.options.life == Life::Lasting {
            let sweeper = Arc::clone(&service);
            tasks.spawn(async move { sweeper.keep_sweeping().await });
        }
        Ok(Self { address, service, tasks })
    }

    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    pub fn privilege(&self) -> Privilege {
        self.service.helper.privilege
    }

    /// Kills what still runs, and starts to delete what does not outlive the server.
    pub async fn stop(mut self) -> Result<()> {
        self.tasks.shutdown().await;
        self.service.close().await
    }
}
