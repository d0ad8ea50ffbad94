//! A run driven by a Twinrun Worker.

use std::time::Duration;

use futures::StreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use sse_stream::SseStream;

use super::doctor::Finding;
use super::http::Client;
use super::progress::Progress;
use super::{interrupted, setting};
use crate::clock;
use crate::fault::{Fault, FaultKind};
use crate::receipt::envelope::{Envelope, KeyList};
use crate::receipt::{Receipt, Update};
use crate::request;
use crate::sandbox::http::{Body, Http, Request, Response};
use crate::sandbox::{Backend, ByteStream, Visibility};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(45);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(900);
/// Cloudflare refuses an address of more than 16 KB.
const LONGEST_QUERY: usize = 15_000;
const LARGEST_REPLY: usize = 256 << 20;
/// A server that restarts takes its runs up again, so it is waited for: this many tries, a second apart.
const RECONNECTS: u32 = 60;
const STOPPED_ON_THE_WAY: &str = "the archive was stopped before it reached Twinrun. Cloudflare takes uploads of up to 100 MB on most \
     plans; push the code and name it as `github:OWNER/REPO`, or run without `--server`";

pub struct Remote {
    client: Client,
    url: String,
    token: Option<String>,
}

/// The server's own look at its credentials.
#[derive(Deserialize)]
pub struct Examination {
    pub version: String,
    pub findings: Vec<Finding>,
    /// Those that work.
    pub backends: Vec<Backend>,
}

impl Remote {
    pub fn new(url: &str) -> Result<Self, Fault> {
        Some(Self::to_read(url)?)
            .filter(|remote| remote.token.is_some())
            .ok_or_else(|| Fault::bad_input("`--server` needs the server's token in TWINRUN_TOKEN"))
    }

    /// What is public needs no token.
    pub fn to_read(url: &str) -> Result<Self, Fault> {
        let parsed = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let parsed =
            parsed.ok_or_else(|| Fault::bad_input(format!("`--server {url}` is no http or https URL")))?;
        if !crate::sandbox::is_confidential(&parsed) {
            return Err(Fault::bad_input(
                "`--server` must use https unless it is on this machine: your code and token go to it",
            ));
        }
        Ok(Self {
            client: Client::new(url)?,
            url: url.trim_end_matches('/').to_owned(),
            token: setting("TWINRUN_TOKEN").map(|token| token.trim().to_owned()),
        })
    }

    pub async fn examine(&self) -> Result<Examination, Fault> {
        self.call("GET", "/api/doctor", Body::Empty).await
    }

    pub async fn keys(&self) -> Result<KeyList, Fault> {
        self.call("GET", "/.well-known/twinrun-keys.json", Body::Empty).await
    }

    /// `None` when the server does not have the run, or does not show it.
    pub async fn envelope(&self, id: uuid::Uuid) -> Result<Option<Envelope>, Fault> {
        match self.call("GET", &format!("/runs/{}/receipt.dsse.json", id.simple()), Body::Empty).await {
            Err(fault) if fault.kind == FaultKind::BadInput => Ok(None),
            answer => answer,
        }
    }

    /// The backend that such a run would get.
    pub async fn backend(&self, request: &request::Request) -> Result<Backend, Fault> {
        #[derive(Deserialize)]
        struct Status {
            backend: Backend,
        }
        let asked = request.backend.map(|backend| format!("&backend={}", backend.name())).unwrap_or_default();
        let path = format!("/api/status?public={}{asked}", request.visibility == Visibility::Public);
        Ok(self.call::<Status>("GET", &path, Body::Empty).await?.backend)
    }

    /// The final receipt, and the address of the run's page.
    pub async fn run(
        &self,
        request: &request::Request,
        archive: Option<ByteStream>,
        progress: &Progress,
        stop: impl Future<Output = ()> + Clone,
    ) -> Result<(Receipt, String), Fault> {
        #[derive(Deserialize)]
        struct Started {
            id: uuid::Uuid,
        }
        let start = format!("/api/runs?{}", request.to_query());
        if let Some(config) = request.config.as_ref().filter(|_| start.len() > LONGEST_QUERY) {
            return Err(Fault::too_large(format!(
                "`{}` is too long to send to a server with `--config`; commit it to the base side",
                config.name
            )));
        }
        let Started { id } = tokio::select! {
            started = self.call("POST", &start, archive.map_or(Body::Empty, Body::Stream)) => started?,
            () = stop.clone() => return Err(interrupted()),
        };
        let (path, page) =
            (format!("/api/runs/{}", id.simple()), format!("{}/runs/{}", self.url, id.simple()));
        progress.say(&format!("Follow it at {page}"));
        let method = tokio::select! {
            followed = self.follow(&path, progress) => followed.map(|()| "GET")?,
            () = stop => "DELETE",
        };
        Ok((self.call(method, &path, Body::Empty).await?, page))
    }

    async fn follow(&self, path: &str, progress: &Progress) -> Result<(), Fault> {
        let (mut last_id, mut failures) = (None, 0);
        loop {
            let mut request = self.request("GET", &format!("{path}/events"), Body::Empty);
            request.headers.extend(last_id.clone().map(|id| ("Last-Event-ID", id)));
            match self.send(request, ANSWER_TIMEOUT).await {
                Ok(response) => {
                    let mut frames = std::pin::pin!(SseStream::from_bytes_stream(response.body));
                    // A stream with no news may be dead, and asking again costs little.
                    while let Some(Some(Ok(frame))) = clock::within(ANSWER_TIMEOUT, frames.next()).await {
                        last_id = frame.id.or(last_id);
                        // A newer server may send updates that this program does not know.
                        let update: serde_json::Value =
                            serde_json::from_str(&frame.data.unwrap_or_default()).unwrap_or_default();
                        if update.get("type").is_some_and(|kind| kind == "end") {
                            return Ok(());
                        }
                        serde_json::from_value::<Update>(update)
                            .iter()
                            .for_each(|update| progress.show(update));
                    }
                    failures = 0;
                }
                Err(fault) if failures >= RECONNECTS || fault.exit_code() == 2 => {
                    return Err(Fault::infrastructure(fault.message));
                }
                Err(_) => failures += 1,
            }
            clock::sleep(Duration::from_secs(1)).await;
        }
    }

    fn request(&self, method: &'static str, path: &str, body: Body) -> Request {
        Request {
            method,
            url: format!("{}{path}", self.url),
            headers: self.token.iter().map(|token| ("Authorization", format!("Bearer {token}"))).collect(),
            body,
        }
    }

    fn unreachable(&self, why: impl std::fmt::Display) -> Fault {
        Fault::infrastructure(format!("cannot reach the server at {}: {why}", self.url))
    }

    /// A response with any status but success becomes the fault that it states.
    async fn send(&self, request: Request, timeout: Duration) -> Result<Response, Fault> {
        let answer = clock::within(timeout, self.client.send(request))
            .await
            .ok_or_else(|| self.unreachable("no answer"))?;
        let mut response = answer.map_err(|broken| self.unreachable(broken))?;
        if (200..300).contains(&response.status) {
            return Ok(response);
        }
        let body = response.read(1 << 16).await.ok().flatten().unwrap_or_default();
        let body: serde_json::Value = serde_json::from_slice(&body).unwrap_or_default();
        let unexplained = if response.status == 413 { STOPPED_ON_THE_WAY } else { "is it a Twinrun server?" };
        let why = body.get("error").and_then(|error| error.as_str()).unwrap_or(unexplained);
        let message = format!("the server answered {}: {why}", response.status);
        Err(if (400..429).contains(&response.status) {
            Fault::bad_input(message)
        } else {
            Fault::infrastructure(message)
        })
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        path: &str,
        body: Body,
    ) -> Result<T, Fault> {
        let timeout = if matches!(body, Body::Stream(_)) { UPLOAD_TIMEOUT } else { ANSWER_TIMEOUT };
        let mut response = self.send(self.request(method, path, body), timeout).await?;
        let body = response.read(LARGEST_REPLY).await.map_err(|broken| self.unreachable(broken))?;
        serde_json::from_slice(&body.unwrap_or_default())
            .map_err(|error| Fault::infrastructure(format!("the server's reply is unreadable: {error}")))
    }
}
