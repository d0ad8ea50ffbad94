//! Requests to the service: authentication, which of them may be repeated, and its errors in words.

use std::time::Duration;

use serde::de::DeserializeOwned;

use crate::fault::Fault;
use crate::sandbox::Connection;
use crate::sandbox::http::{Body, Broken, Http, Request, Response};
use crate::{clock, text};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const LONGEST_WAIT: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 8 << 20;
/// With `backoff`, about half a minute of trying.
pub const PATIENT: u32 = 8;
/// For first contact, where a wrong address should be reported at once.
pub const BRIEF: u32 = 3;

pub struct Api<H> {
    pub http: H,
    pub connection: Connection,
}

/// A reply, read whole.
pub struct Reply {
    pub status: u16,
    pub location: Option<String>,
    pub retry_after: Option<Duration>,
    /// `None` when it was larger than the limit.
    pub body: Option<Vec<u8>>,
}

/// A request that may be sent any number of times.
pub struct Idempotent<'a> {
    pub method: &'static str,
    pub path: &'a str,
    pub json: Option<serde_json::Value>,
    pub tries: u32,
    pub limit: usize,
}

impl<'a> Idempotent<'a> {
    pub fn get(path: &'a str) -> Self {
        Self { method: "GET", path, json: None, tries: PATIENT, limit: LARGEST_REPLY }
    }
}

impl<H: Http> Api<H> {
    pub fn request(&self, method: &'static str, path: &str, body: Body) -> Request {
        let Connection { url, token, project, .. } = &self.connection;
        let mut headers = vec![("Authorization", format!("Bearer {token}")), ("Project", project.clone())];
        match body {
            Body::Empty => {}
            Body::Whole(_) => headers.push(("Content-Type", "application/json".to_owned())),
            Body::Stream(_) => headers.push(("Content-Type", "application/octet-stream".to_owned())),
        }
        Request { method, url: format!("{url}/v1{path}"), headers, body }
    }

    pub async fn open(&self, request: Request, timeout: Duration) -> Result<Response, Broken> {
        let silent = || Broken(format!("no answer within {} s", timeout.as_secs()));
        clock::within(timeout, self.http.send(request)).await.ok_or_else(silent)?
    }

    pub async fn send_once(&self, request: Request, timeout: Duration) -> Result<Reply, Broken> {
        Reply::read(self.open(request, timeout).await?, LARGEST_REPLY).await
    }

    /// Any reply but a temporary one is returned, errors too.
    pub async fn send(&self, call: Idempotent<'_>) -> Result<Reply, Fault> {
        let mut failures = 0;
        loop {
            let body =
                call.json.as_ref().map_or(Body::Empty, |json| Body::Whole(json.to_string().into_bytes()));
            let answer = match self.open(self.request(call.method, call.path, body), ANSWER_TIMEOUT).await {
                Ok(response) => Reply::read(response, call.limit).await,
                Err(broken) => Err(broken),
            };
            failures += 1;
            let wait = match answer {
                Ok(reply) if !reply.is_temporary() || failures >= call.tries => return Ok(reply),
                Ok(reply) => reply.retry_after,
                Err(broken) if failures >= call.tries => return Err(self.unreachable(&broken)),
                Err(_) => None,
            };
            clock::sleep(wait.unwrap_or(backoff(failures))).await;
        }
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str, purpose: &str) -> Result<T, Fault> {
        self.send(Idempotent::get(path)).await?.parse(purpose)
    }

    pub fn unreachable(&self, broken: &Broken) -> Fault {
        Fault::infrastructure(format!(
            "cannot reach the sandbox service at {}: {broken}",
            self.connection.url
        ))
    }
}

pub fn backoff(failures: u32) -> Duration {
    Duration::from_millis(125 << failures.min(6))
}

impl Reply {
    pub async fn read(mut response: Response, limit: usize) -> Result<Self, Broken> {
        Ok(Self {
            status: response.status,
            location: response.header("location").map(str::to_owned),
            retry_after: response.header("retry-after").and_then(retry_after),
            body: response.read(limit).await?,
        })
    }

    /// The service did not process the request.
    pub fn is_busy(&self) -> bool {
        matches!(self.status, 425 | 429)
    }

    pub fn is_temporary(&self) -> bool {
        self.is_busy() || matches!(self.status, 408 | 410 | 500..)
    }

    pub fn parse<T: DeserializeOwned>(&self, purpose: &str) -> Result<T, Fault> {
        if !(200..300).contains(&self.status) {
            return Err(self.fault(purpose));
        }
        serde_json::from_slice(self.body.as_deref().unwrap_or_default()).map_err(|error| {
            Fault::infrastructure(format!(
                "cannot {purpose}: the sandbox service's reply is unreadable: {error}"
            ))
        })
    }

    pub fn fault(&self, purpose: &str) -> Fault {
        let body: Option<serde_json::Value> =
            self.body.as_ref().and_then(|body| serde_json::from_slice(body).ok());
        // A gateway's error is HTML, and says no more than its status.
        let detail = match body.as_ref().and_then(|body| body.get("error")) {
            Some(serde_json::Value::String(words)) => format!(": {words}"),
            Some(other) => format!(": {other}"),
            None => String::new(),
        };
        let detail = text::clip(&text::printable(&detail), 500);
        let status = self.status;
        match status {
            401 => Fault::bad_input(format!("the sandbox service rejected the token (401){detail}")),
            _ => Fault::infrastructure(format!(
                "cannot {purpose}: the sandbox service answered {status}{detail}"
            )),
        }
    }
}

/// Seconds, or an HTTP date.
fn retry_after(value: &str) -> Option<Duration> {
    let wait = value.trim().parse().map(Duration::from_secs).ok().or_else(|| {
        let date = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(value).ok()?;
        Some(Duration::from_millis(
            u64::try_from(date.as_millisecond()).ok()?.saturating_sub(clock::now_ms()),
        ))
    })?;
    Some(wait.clamp(backoff(0), LONGEST_WAIT))
}
