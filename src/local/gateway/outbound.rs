//! The gateway's own connections: direct, or through the host's proxy.

use std::net::SocketAddr;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use hyper::Uri;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use ipnet::IpNet;
use serde::{Deserialize, Serialize};
use tokio::net::TcpStream;
use tower_service::Service;
use url::Url;

use super::{Rules, Stop, addresses, tls};

const NOT_PUBLIC: &str = "this address belongs to the machine that runs Twinrun, or to a private network";
const CONNECT_TIME: Duration = Duration::from_secs(30);

/// As the variables `http_proxy`, `https_proxy` and `no_proxy` have them, with their logins.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Proxies {
    pub http: String,
    pub https: String,
    pub exceptions: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    /// For a server that the user's own config names.
    Anywhere,
    PublicOnly,
}

pub struct Outbound {
    proxies: Proxies,
    matcher: Matcher,
    trusted: String,
    public: PublicAddresses,
    /// Made when first needed: most commands only tunnel.
    anywhere: OnceLock<Result<reqwest::Client, String>>,
    public_only: OnceLock<Result<reqwest::Client, String>>,
}

/// A resolver that gives only what may be dialled, so that a name cannot change its answer after it was judged.
#[derive(Clone)]
struct PublicAddresses(Arc<[IpNet]>);

pub fn unreachable(error: impl Into<anyhow::Error>) -> Stop {
    Stop::Unreachable(error.into().root_cause().to_string())
}

impl PublicAddresses {
    async fn of(&self, host: &str, port: u16) -> Result<Vec<SocketAddr>, Stop> {
        let found =
            tokio::net::lookup_host((host.trim_matches(['[', ']']), port)).await.map_err(unreachable)?;
        let public: Vec<_> = found.filter(|one| addresses::is_public(one.ip(), &self.0)).collect();
        if public.is_empty() { Err(Stop::Refused(NOT_PUBLIC)) } else { Ok(public) }
    }
}

impl reqwest::dns::Resolve for PublicAddresses {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let found = resolver.of(name.as_str(), 0).await.map_err(|_| NOT_PUBLIC)?;
            Ok(Box::new(found.into_iter()) as reqwest::dns::Addrs)
        })
    }
}

impl Outbound {
    pub fn new(rules: &Rules) -> anyhow::Result<Self> {
        let exceptions = format!("localhost,127.0.0.0/8,::1,{}", rules.proxies.exceptions);
        let proxies = Proxies { exceptions, ..rules.proxies.clone() };
        Ok(Self {
            matcher: Matcher::builder()
                .http(&proxies.http)
                .https(&proxies.https)
                .no(&proxies.exceptions)
                .build(),
            proxies,
            trusted: rules.trusted.clone(),
            public: PublicAddresses(addresses::attached_networks()?.into()),
            anywhere: OnceLock::new(),
            public_only: OnceLock::new(),
        })
    }

    /// The addresses that may be dialled; none where the host's proxy or the user's config decides.
    async fn judge(&self, server: &Url, reach: Reach, is_proxied: bool) -> Result<Vec<SocketAddr>, Stop> {
        if reach == Reach::Anywhere {
            return Ok(Vec::new());
        }
        let (host, port) = (server.host_str().unwrap_or_default(), server.port_or_known_default());
        match self.public.of(host, port.unwrap_or_default()).await {
            // Behind a proxy, the internet's names often do not resolve. A name of one label is never the internet's.
            Err(Stop::Unreachable(_)) if is_proxied && host.trim_end_matches('.').contains('.') => {
                Ok(Vec::new())
            }
            judged => judged,
        }
    }

    fn proxy_for(&self, server: &Url) -> Result<(Uri, Option<Intercept>), Stop> {
        let uri: Uri = server.origin().ascii_serialization().parse().map_err(unreachable)?;
        let proxy = self.matcher.intercept(&uri);
        Ok((uri, proxy))
    }

    pub async fn dial(&self, server: &Url, reach: Reach) -> Result<TcpStream, Stop> {
        let (uri, proxy) = self.proxy_for(server)?;
        let allowed = self.judge(server, reach, proxy.is_some()).await?;
        let dialled = async {
            let stream = match proxy {
                Some(proxy) => {
                    let tunnel = Tunnel::new(proxy.uri().clone(), connector(HttpConnector::new()));
                    let mut tunnel = proxy.basic_auth().cloned().into_iter().fold(tunnel, Tunnel::with_auth);
                    tunnel.call(uri).await?
                }
                None if reach == Reach::Anywhere => connector(HttpConnector::new()).call(uri).await?,
                None => connector(HttpConnector::new_with_resolver(Judged(allowed))).call(uri).await?,
            };
            anyhow::Ok(stream.into_inner())
        };
        tokio::time::timeout(CONNECT_TIME, dialled).await.map_err(unreachable)?.map_err(unreachable)
    }

    pub async fn send(&self, request: reqwest::Request, reach: Reach) -> Result<reqwest::Response, Stop> {
        let is_proxied = self.proxy_for(request.url())?.1.is_some();
        self.judge(request.url(), reach, is_proxied).await?;
        let client = match reach {
            Reach::PublicOnly if !is_proxied => {
                self.public_only.get_or_init(|| self.client(Reach::PublicOnly))
            }
            _ => self.anywhere.get_or_init(|| self.client(Reach::Anywhere)),
        };
        let client = client.as_ref().map_err(|error| Stop::Unreachable(error.clone()))?;
        client.execute(request).await.map_err(|error| unreachable(error.without_url()))
    }

    fn client(&self, reach: Reach) -> Result<reqwest::Client, String> {
        let build = || {
            let mut builder = reqwest::Client::builder()
                .tls_backend_preconfigured(tls::client_config(&self.trusted)?)
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_TIME)
                .no_gzip()
                .no_proxy();
            if reach == Reach::PublicOnly {
                return anyhow::Ok(builder.dns_resolver(self.public.clone()).build()?);
            }
            let Proxies { http, https, exceptions } = &self.proxies;
            for proxy in [reqwest::Proxy::http(http), reqwest::Proxy::https(https)].into_iter().flatten() {
                builder = builder.proxy(proxy.no_proxy(reqwest::NoProxy::from_string(exceptions)));
            }
            Ok(builder.build()?)
        };
        build().map_err(|error| error.root_cause().to_string())
    }
}

fn connector<R>(mut connector: HttpConnector<R>) -> HttpConnector<R> {
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector
}

/// Gives the connector the addresses that were judged, which it tries as a browser would.
#[derive(Clone)]
struct Judged(Vec<SocketAddr>);

impl Service<hyper_util::client::legacy::connect::dns::Name> for Judged {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = std::convert::Infallible;
    type Future = std::future::Ready<Result<Self::Response, Self::Error>>;

    fn poll_ready(&mut self, _: &mut std::task::Context<'_>) -> std::task::Poll<Result<(), Self::Error>> {
        Ok(()).into()
    }

    fn call(&mut self, _: hyper_util::client::legacy::connect::dns::Name) -> Self::Future {
        std::future::ready(Ok(self.0.clone().into_iter()))
    }
}
