//! Takes a sandbox's connections, and either tunnels them or reads their requests.

use std::convert::Infallible;
use std::io::Cursor;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::FutureExt;
use futures::future::BoxFuture;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::{Method, Request, Response};
use hyper_util::rt::TokioIo;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_rustls::TlsAcceptor;
use url::Url;

use super::outbound::Reach;
use super::requests::{self, Answer};
use super::{Gateway, Stop};

/// More wait their turn. It bounds what a sandbox can take of the host's memory and files.
const MOST_CONNECTIONS: usize = 512;
const TLS_HANDSHAKE: u8 = 22;
const BUFFER_BYTES: usize = 64 << 10;

trait Stream: AsyncRead + AsyncWrite + Unpin + Send {}
impl<T: AsyncRead + AsyncWrite + Unpin + Send> Stream for T {}

/// One connection from the sandbox.
#[derive(Clone)]
struct Connection {
    gateway: Arc<Gateway>,
    _place: Arc<OwnedSemaphorePermit>,
}

/// Where a connection was meant to go.
enum Destination {
    /// The address that the program dialled. Every name resolves to the same.
    Dialled(SocketAddr),
    /// What it asked the proxy for.
    Asked(Url),
}

pub async fn accept(gateway: Arc<Gateway>, listeners: Vec<std::net::TcpListener>) -> Result<()> {
    let places = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let accept_on = async |listener: std::net::TcpListener| -> Result<()> {
        listener.set_nonblocking(true)?;
        let listener = TcpListener::from_std(listener)?;
        loop {
            let place = Arc::new(Arc::clone(&places).acquire_owned().await?);
            let Ok((stream, _)) = listener.accept().await else { continue };
            let (Ok(dialled), Ok(())) = (stream.local_addr(), stream.set_nodelay(true)) else { continue };
            let connection = Connection { gateway: Arc::clone(&gateway), _place: place };
            tokio::spawn(connection.serve(Box::new(stream), Destination::Dialled(dialled)));
        }
    };
    futures::future::try_join_all(listeners.into_iter().map(accept_on)).await.map(drop)
}

/// The stream as it was, and the host that it names: `None` if it is not TLS, and empty if it names none.
async fn greeting(mut stream: Box<dyn Stream>) -> Result<(Box<dyn Stream>, Option<String>)> {
    let (mut seen, mut acceptor) = (Vec::new(), rustls::server::Acceptor::default());
    let name = loop {
        let known = seen.len();
        ensure!(known < BUFFER_BYTES && stream.read_buf(&mut seen).await? > 0, "no greeting");
        if seen.first() != Some(&TLS_HANDSHAKE) {
            break None;
        }
        let mut fresh = seen.get(known..).unwrap_or_default();
        while !fresh.is_empty() && acceptor.read_tls(&mut fresh)? > 0 {}
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| error)? {
            break Some(accepted.client_hello().server_name().unwrap_or_default().to_owned());
        }
    };
    let (reader, writer) = tokio::io::split(stream);
    Ok((Box::new(tokio::io::join(Cursor::new(seen).chain(reader), writer)), name))
}

impl Connection {
    fn serve(self, stream: Box<dyn Stream>, destination: Destination) -> BoxFuture<'static, Result<()>> {
        async move {
            let (stream, name) = greeting(stream).await?;
            let Some(name) = name else { return self.read_requests(stream, "http").await };
            let server = match destination {
                Destination::Asked(server) => server,
                Destination::Dialled(address) if name.is_empty() => format!("https://{address}").parse()?,
                Destination::Dialled(address) => format!("https://{name}:{}", address.port()).parse()?,
            };
            if !self.gateway.reads_requests_to(&server) {
                let upstream = self.dial(&server).await.ok().context("no tunnel")?;
                return self.tunnel(stream, upstream).await;
            }
            let Gateway { rules, certificates, .. } = &*self.gateway;
            let authority = rules.authority.as_ref().context("no authority")?;
            let config = certificates.for_host(server.host_str().unwrap_or_default(), authority)?;
            let stream = TlsAcceptor::from(config).accept(stream).await;
            if stream.is_err() && self.gateway.is_sealed() && !self.gateway.is_registry(&server) {
                // A program with a certificate store of its own hangs up before it has asked for anything.
                self.gateway.record::<()>("CONNECT", &server, &Err(Stop::Refused(requests::SEALED)));
            }
            self.read_requests(Box::new(stream?), "https").await
        }
        .boxed()
    }

    async fn read_requests(self, stream: Box<dyn Stream>, scheme: &'static str) -> Result<()> {
        let service = hyper::service::service_fn(|request| {
            self.clone().answer(request, scheme).map(Ok::<_, Infallible>)
        });
        Ok(http1::Builder::new().serve_connection(TokioIo::new(stream), service).with_upgrades().await?)
    }

    async fn answer(self, request: Request<Incoming>, scheme: &str) -> Answer {
        let Some(url) = address_of(&request, scheme) else {
            return requests::stopped(Stop::Refused("it names no web address"));
        };
        if request.method() != Method::CONNECT {
            return requests::answer(&self.gateway, request, &url).await;
        }
        let upstream = match self.gateway.reads_requests_to(&url) {
            true => None,
            false => match self.dial(&url).await {
                Ok(upstream) => Some(upstream),
                Err(stop) => return requests::stopped(stop),
            },
        };
        tokio::spawn(async move {
            let stream = Box::new(TokioIo::new(hyper::upgrade::on(request).await?));
            match upstream {
                Some(upstream) => self.tunnel(stream, upstream).await,
                None => self.serve(stream, Destination::Asked(url)).await,
            }
        });
        Response::default()
    }

    async fn dial(&self, server: &Url) -> Result<TcpStream, Stop> {
        let reach = if self.gateway.is_registry(server) { Reach::Anywhere } else { Reach::PublicOnly };
        let dialled = self.gateway.outbound.dial(server, reach).await;
        self.gateway.record("CONNECT", server, &dialled);
        dialled
    }

    async fn tunnel(&self, mut inside: Box<dyn Stream>, mut outside: TcpStream) -> Result<()> {
        let copy =
            tokio::io::copy_bidirectional_with_sizes(&mut inside, &mut outside, BUFFER_BYTES, BUFFER_BYTES);
        tokio::select! {
            biased;
            () = self.gateway.sealed.cancelled() => Ok(()),
            copied = copy => Ok(copied.map(drop)?),
        }
    }
}

fn address_of(request: &Request<Incoming>, scheme: &str) -> Option<Url> {
    let uri = request.uri();
    let text = match (uri.scheme(), uri.authority()) {
        (Some(_), _) => uri.to_string(),
        (None, Some(server)) if server.port_u16() == Some(80) => format!("http://{server}"),
        (None, Some(server)) => format!("https://{server}"),
        (None, None) => format!("{scheme}://{}{uri}", request.headers().get("host")?.to_str().ok()?),
    };
    Url::parse(&text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))
}
