//! The one way out of a sandbox that has the network. It runs outside, so it may hold logins.
//!
//! A command reaches registries wherever they are, and other hosts at public addresses. Once a login has been used it
//! is *sealed*: what it fetched is private, so from then on it only reads from registries.

mod addresses;
mod connections;
mod dns;
mod outbound;
mod redaction;
mod requests;
mod tls;

use std::collections::BTreeSet;
use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;
use url::Url;

use crate::sandbox::egress::{Policy, is_same_server};
use crate::sandbox::{Hosts, Refusal, Refusals, host_of};
use outbound::Outbound;
pub use outbound::Proxies;
pub use redaction::HiddenPath;
pub use tls::Authority;

/// Inside a sandbox: the proxy, the name server, and what every name resolves to. It is reserved for documentation.
pub const ADDRESS: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 53);

/// What one command may reach. Not `Debug`: it holds secrets.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Rules {
    pub policy: Policy,
    pub hidden_paths: Vec<HiddenPath>,
    pub proxies: Proxies,
    /// The certificates that the host trusts, as PEM.
    pub trusted: String,
    /// `None` where no encrypted request has to be read.
    pub authority: Option<Authority>,
    pub seal: Seal,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Seal {
    #[default]
    AtFirstLogin,
    /// An earlier command of this image has used one.
    FromTheStart,
    /// For Twinrun's own commands.
    Never,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Traffic {
    pub refused: Refusals,
    pub hosts: Hosts,
    pub is_sealed: bool,
}

/// They belong to the sandbox's namespace.
pub struct Sockets {
    pub tcp: Vec<std::net::TcpListener>,
    pub dns: std::net::UdpSocket,
}

pub struct Gateway {
    rules: Rules,
    outbound: Outbound,
    sealed: CancellationToken,
    traffic: Mutex<Traffic>,
    /// Where registries have sent the command for their files.
    redirects: Mutex<BTreeSet<String>>,
    certificates: tls::Certificates,
}

/// Why a connection or a request got no further.
enum Stop {
    Refused(&'static str),
    Unreachable(String),
}

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Rules {
    pub fn ports(&self) -> BTreeSet<u16> {
        self.policy.0.iter().filter_map(|registry| registry.prefix.port()).chain([80, 443]).collect()
    }

    pub fn trusted_inside(&self) -> String {
        let own = self.authority.as_ref().map(Authority::certificate);
        format!("{}{}", self.trusted, own.unwrap_or_default())
    }
}

impl Gateway {
    /// On a thread of its own, which serves the sockets that are handed over until the process ends.
    pub fn start(rules: Rules) -> Result<(Arc<Self>, oneshot::Sender<Sockets>)> {
        let gateway = Arc::new(Self {
            outbound: Outbound::new(&rules)?,
            sealed: CancellationToken::new(),
            traffic: Mutex::default(),
            redirects: Mutex::default(),
            certificates: tls::Certificates::default(),
            rules,
        });
        if gateway.rules.seal == Seal::FromTheStart {
            gateway.seal();
        }
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let ((handover, sockets), serving) = (oneshot::channel::<Sockets>(), Arc::clone(&gateway));
        std::thread::spawn(move || {
            runtime.block_on(async {
                let Sockets { tcp, dns } = sockets.await?;
                futures::try_join!(dns::answer(dns), connections::accept(serving, tcp)).map(drop)
            })
        });
        Ok((gateway, handover))
    }

    pub fn traffic(&self) -> Traffic {
        Traffic { is_sealed: self.is_sealed(), ..locked(&self.traffic).clone() }
    }

    /// It ends the open tunnels too, before the command has a byte of what the login fetched.
    fn seal(&self) {
        if self.rules.seal != Seal::Never {
            self.sealed.cancel();
        }
    }

    fn is_sealed(&self) -> bool {
        self.sealed.is_cancelled()
    }

    fn is_registry(&self, server: &Url) -> bool {
        self.rules.policy.0.iter().any(|registry| is_same_server(&registry.prefix, server))
    }

    /// Whether each request to this server is judged, and not only the connection.
    fn reads_requests_to(&self, server: &Url) -> bool {
        let mut registries = self.rules.policy.0.iter().filter(|one| is_same_server(&one.prefix, server));
        self.is_sealed()
            || registries.any(|one| self.rules.authority.is_some() || one.prefix.scheme() == "http")
    }

    fn record<T>(&self, method: &str, url: &Url, result: &Result<T, Stop>) {
        let mut traffic = locked(&self.traffic);
        match result {
            Err(Stop::Refused(reason)) => traffic.refused.add(Refusal::new(method, url.as_str(), reason)),
            _ => traffic.hosts.add(&host_of(url), result.is_ok()),
        }
    }
}
