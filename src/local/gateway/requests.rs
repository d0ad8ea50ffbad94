//! Judges one request, adds its login, and passes it on.

use bytes::Bytes;
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{HeaderMap, HeaderName, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use url::Url;

use super::outbound::{Reach, unreachable};
use super::redaction::{HiddenPath, Redactor, reveal};
use super::{Gateway, Stop, locked};
use crate::sandbox::egress::{Access, FORWARDED_HEADERS, Forward, Login, STRANGER};

pub const SEALED: &str =
    "a login was used, so only registries and the hosts in TWINRUN_REGISTRIES can be reached";
/// An install only fetches, and git's list of what it wants is short.
const LARGEST_REQUEST: usize = 2 << 20;
const MOST_REDIRECTS: usize = 100_000;
const CLONE_HEADERS: [&str; 3] = ["content-type", "content-encoding", "git-protocol"];
/// They are about one hop.
const HOP_HEADERS: [&str; 7] = [
    "connection",
    "host",
    "keep-alive",
    "proxy-authorization",
    "proxy-connection",
    "transfer-encoding",
    "upgrade",
];

pub type Answer = Response<reqwest::Body>;

struct Asked {
    method: Method,
    headers: HeaderMap,
    body: Bytes,
}

pub async fn answer(gateway: &Gateway, request: Request<Incoming>, url: &Url) -> Answer {
    let method = request.method().clone();
    let result = pass(gateway, request, url).await;
    gateway.record(method.as_str(), url, &result);
    result.map_or_else(stopped, |mut answer| {
        HOP_HEADERS.iter().for_each(|name| drop(answer.headers_mut().remove(*name)));
        answer
    })
}

pub fn stopped(stop: Stop) -> Answer {
    let (status, text) = match stop {
        Stop::Refused(reason) => {
            (StatusCode::FORBIDDEN, format!("Twinrun refused this request: {reason}.\n"))
        }
        Stop::Unreachable(cause) => {
            (StatusCode::BAD_GATEWAY, format!("Twinrun cannot reach the server: {cause}.\n"))
        }
    };
    let mut answer = Response::new(text.into());
    *answer.status_mut() = status;
    answer
}

async fn pass(gateway: &Gateway, request: Request<Incoming>, url: &Url) -> Result<Answer, Stop> {
    // Whole before it is judged, or it could go on streaming out after the seal.
    let (head, body) = request.into_parts();
    let body = Limited::new(body, LARGEST_REQUEST).collect().await;
    let body = body.map_err(|_| Stop::Refused("its body is larger than 2 MB, or broke off"))?.to_bytes();
    let asked = Asked { method: head.method, headers: head.headers, body };

    let (revealed, hidden) = reveal(&gateway.rules.hidden_paths, url).unzip();
    // A clone only reads, though it asks by POST.
    let is_clone = asked.method == Method::POST && url.path().ends_with("/git-upload-pack");
    let method = if is_clone { "GET" } else { asked.method.as_str() };
    match gateway.rules.policy.decide(Access::Registries, method, revealed.as_deref().unwrap_or(url.as_str()))
    {
        Ok(forward) => from_registry(gateway, &asked, forward, hidden).await,
        Err(STRANGER) if !gateway.is_sealed() => {
            let mut headers = asked.headers.clone();
            HOP_HEADERS.iter().for_each(|name| drop(headers.remove(*name)));
            Ok(gateway.outbound.send(asked.to(url.as_str(), headers)?, Reach::PublicOnly).await?.into())
        }
        Err(STRANGER)
            if matches!(method, "GET" | "HEAD") && locked(&gateway.redirects).contains(url.as_str()) =>
        {
            let request = asked.to(url.as_str(), asked.reading_headers())?;
            Ok(gateway.outbound.send(request, Reach::PublicOnly).await?.into())
        }
        Err(STRANGER) => Err(Stop::Refused(SEALED)),
        Err(reason) => Err(Stop::Refused(reason)),
    }
}

async fn from_registry(
    gateway: &Gateway,
    asked: &Asked,
    Forward { url, login }: Forward,
    hidden: Option<&HiddenPath>,
) -> Result<Answer, Stop> {
    let send = async |headers| gateway.outbound.send(asked.to(&url, headers)?, Reach::Anywhere).await;
    let is_turned_away = |answer: &reqwest::Response| matches!(answer.status().as_u16(), 401 | 403 | 404);
    let mut public = None;
    if hidden.is_none() && login.as_ref().is_none_or(|login| login.is_spare) {
        let answer = send(asked.reading_headers()).await?;
        if login.is_none() || !is_turned_away(&answer) {
            note_redirect(gateway, &answer);
            return Ok(answer.into());
        }
        public = Some(answer);
    }
    let answer = send(asked.headers_with(login.as_ref())?).await?;
    if let Some(public) = public.filter(|_| is_turned_away(&answer)) {
        return Ok(public.into());
    }
    if login.is_some() || hidden.is_some_and(|path| path.is_login) {
        gateway.seal();
    }
    note_redirect(gateway, &answer);
    Redactor::new(&gateway.rules.hidden_paths, login.as_ref()).clean(answer).await.map_err(unreachable)
}

/// Many registries keep their files at another host, under a signed address.
fn note_redirect(gateway: &Gateway, answer: &reqwest::Response) {
    let location = answer.headers().get("location").and_then(|value| value.to_str().ok());
    let mut redirects = locked(&gateway.redirects);
    if redirects.len() < MOST_REDIRECTS {
        redirects.extend(location.and_then(|location| answer.url().join(location).ok()).map(String::from));
    }
}

impl Asked {
    fn to(&self, url: &str, headers: HeaderMap) -> Result<reqwest::Request, Stop> {
        let mut request = reqwest::Request::new(self.method.clone(), url.parse().map_err(unreachable)?);
        *request.headers_mut() = headers;
        *request.body_mut() =
            (!self.body.is_empty() && !self.method.is_safe()).then(|| self.body.clone().into());
        Ok(request)
    }

    fn reading_headers(&self) -> HeaderMap {
        let passes = |name: &str| FORWARDED_HEADERS.contains(&name) || CLONE_HEADERS.contains(&name);
        let headers = self.headers.iter().filter(|(name, _)| passes(name.as_str()));
        headers.map(|(name, value)| (name.clone(), value.clone())).collect()
    }

    /// For an answer that can be searched for the login: whole, and in no encoding but gzip.
    fn headers_with(&self, login: Option<&Login>) -> Result<HeaderMap, Stop> {
        let mut headers = self.reading_headers();
        headers.remove("range");
        let encodings = headers.remove("accept-encoding");
        if encodings.is_some_and(|value| value.to_str().is_ok_and(|value| value.contains("gzip"))) {
            headers.insert("accept-encoding", HeaderValue::from_static("gzip"));
        }
        if let Some(Login { header, value, .. }) = login {
            headers.insert(
                HeaderName::try_from(header).map_err(unreachable)?,
                value.try_into().map_err(unreachable)?,
            );
        }
        Ok(headers)
    }
}
