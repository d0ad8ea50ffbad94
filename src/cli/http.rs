//! `Http` over reqwest.

use std::time::Duration;

use futures::channel::mpsc;
use futures::{SinkExt, StreamExt, TryStreamExt};

use crate::fault::Fault;
use crate::sandbox::http::{Body, Broken, Http, Request, Response};

pub struct Client(reqwest::Client);

fn broken(error: impl Into<anyhow::Error>) -> Broken {
    Broken(error.into().root_cause().to_string())
}

impl Client {
    /// For requests to the server at `url`.
    pub fn new(url: &str) -> Result<Self, Fault> {
        let mut builder = reqwest::Client::builder()
            .user_agent(concat!("twinrun/", env!("CARGO_PKG_VERSION")))
            .redirect(reqwest::redirect::Policy::none())
            .retry(reqwest::retry::never())
            .connect_timeout(Duration::from_secs(10));
        if url::Url::parse(url).is_ok_and(|url| crate::sandbox::is_loopback(&url)) {
            // A proxy from the environment would see private code and the token.
            builder = builder.no_proxy();
        }
        if url.starts_with("http:") {
            // Loading the system's certificates is slow, and fails where there are none.
            builder = builder.tls_certs_only([]);
        }
        builder
            .build()
            .map(Self)
            .map_err(|error| Fault::infrastructure(format!("cannot set up HTTP: {}", broken(error))))
    }
}

impl Http for Client {
    async fn send(&self, request: Request) -> Result<Response, Broken> {
        let method = reqwest::Method::from_bytes(request.method.as_bytes()).map_err(broken)?;
        let builder = request
            .headers
            .into_iter()
            .fold(self.0.request(method, request.url), |builder, (name, value)| builder.header(name, value));
        let response = match request.body {
            Body::Empty => builder.send().await,
            Body::Whole(bytes) => builder.body(bytes).send().await,
            Body::Stream(chunks) => {
                // reqwest needs a stream that can move between threads, and ours cannot.
                let (mut sender, receiver) = mpsc::channel(4);
                let feed = async move {
                    sender.send_all(&mut chunks.map(Ok)).await.ok();
                    drop(sender);
                    std::future::pending().await
                };
                tokio::select! {
                    response = builder.body(reqwest::Body::wrap_stream(receiver)).send() => response,
                    never = feed => never,
                }
            }
        };
        let response = response.map_err(broken)?;
        let headers = response
            .headers()
            .iter()
            .map(|(name, value)| (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned()));
        Ok(Response {
            status: response.status().as_u16(),
            headers: headers.collect(),
            body: response.bytes_stream().map_err(broken).boxed_local(),
        })
    }
}
