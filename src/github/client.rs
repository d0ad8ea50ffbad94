//! Requests to GitHub's REST API: credentials, retries, rate limits and paging.

use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::clock;
use crate::fault::Fault;
use crate::sandbox::http::{Body, Http, Request, Response};
use crate::sandbox::is_confidential;
use crate::text::{clip, pattern, printable};

const ANSWER_TIMEOUT: Duration = Duration::from_secs(30);
const LARGEST_REPLY: usize = 24 << 20;
const TRIES: u32 = 4;
pub const WITHOUT_A_TOKEN: &str = "Without a token, GitHub answers 60 requests an hour for each address, which all of \
     Cloudflare's Workers share. Set `GITHUB_TOKEN` to a token with no permissions.";

/// Where GitHub is.
#[derive(Clone)]
pub struct Site {
    pub api: String,
    pub web: String,
}

impl Site {
    pub fn from_settings(setting: &impl Fn(&str) -> Option<String>) -> Result<Self, Fault> {
        let address = |name, usual: &str| match setting(name).unwrap_or_else(|| usual.to_owned()) {
            url if is_safe(&url) => Ok(url.trim_end_matches('/').to_owned()),
            _ => Err(Fault::bad_input(format!("{name} must be an https URL: tokens go to it"))),
        };
        Ok(Self {
            api: address("GITHUB_API_URL", "https://api.github.com")?,
            web: address("GITHUB_SERVER_URL", "https://github.com")?,
        })
    }
}

pub(super) fn is_safe(url: &str) -> bool {
    url::Url::parse(url).is_ok_and(|url| is_confidential(&url))
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Refusal {
    /// `None` when GitHub gave no answer.
    pub status: Option<u16>,
    /// How long a rate limit lasts.
    pub wait: Option<Duration>,
    pub message: String,
}

impl Refusal {
    /// GitHub says the same of what does not exist and of what the credentials may not see.
    pub fn is_missing(&self) -> bool {
        matches!(self.status, Some(404 | 410))
    }

    pub fn is_final(&self) -> bool {
        self.wait.is_none() && self.status.is_some_and(|status| (400..500).contains(&status) && status != 401)
    }

    /// GitHub has said no, and would say so again. After any other refusal the answer is unknown.
    pub fn is_denial(&self) -> bool {
        self.wait.is_none() && matches!(self.status, Some(400..500))
    }

    fn for_want_of_a_token(self) -> Self {
        match self.wait {
            Some(_) => Self { message: format!("GitHub's rate limit is used up. {WITHOUT_A_TOKEN}"), ..self },
            None => self,
        }
    }

    pub fn unanswered(why: impl std::fmt::Display) -> Self {
        Self { status: None, wait: None, message: format!("cannot reach GitHub: {why}") }
    }

    pub(super) async fn of(mut response: Response) -> Self {
        let body = response.read(1 << 16).await.ok().flatten().unwrap_or_default();
        let body: Value = serde_json::from_slice(&body).unwrap_or_default();
        let why = clip(&printable(body.get("message").and_then(Value::as_str).unwrap_or_default()), 300);
        let number = |name| response.header(name)?.parse::<u64>().ok();
        let until_reset = number("x-ratelimit-reset").filter(|_| number("x-ratelimit-remaining") == Some(0));
        let seconds = number("retry-after")
            .or(until_reset.map(|reset| reset.saturating_sub(clock::now_ms() / 1000)))
            .or((response.status == 429 || why.contains("rate limit")).then_some(60));
        let wait = seconds
            .filter(|_| matches!(response.status, 403 | 429))
            .map(|seconds| Duration::from_secs(seconds.clamp(1, 3600)));
        Self {
            status: Some(response.status),
            wait,
            message: format!("GitHub answered {}: {why}", response.status),
        }
    }
}

impl From<Fault> for Refusal {
    fn from(fault: Fault) -> Self {
        Self { status: None, wait: None, message: fault.message }
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self::infrastructure(refusal.message)
    }
}

/// For a call that someone in a browser waits for.
pub async fn within<T, E: From<Refusal>>(
    patience: Duration,
    call: impl Future<Output = Result<T, E>>,
) -> Result<T, E> {
    let late = || Refusal {
        status: None,
        wait: None,
        message: format!("GitHub did not answer within {} s", patience.as_secs()),
    };
    clock::within(patience, Box::pin(call)).await.ok_or_else(late)?
}

pub trait Credentials {
    /// `renew` when GitHub has refused the last one.
    async fn bearer(&self, renew: bool) -> Result<Option<String>, Refusal>;
}

impl Credentials for Option<String> {
    async fn bearer(&self, _: bool) -> Result<Option<String>, Refusal> {
        Ok(self.clone())
    }
}

pub struct Client<H, C> {
    pub http: H,
    pub site: Site,
    pub credentials: C,
    /// A rate limit that lasts longer is not waited out.
    pub patience: Duration,
}

impl<H: Http, C: Credentials> Client<H, C> {
    /// The response has a status below 400. Only a GET is sent again after a failure that may have come late.
    pub(super) async fn send(
        &self,
        method: &'static str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<Response, Refusal> {
        let (mut url, mut renew, mut tries) = (format!("{}{path}", self.site.api), false, 0);
        loop {
            tries += 1;
            let mut headers = vec![
                ("Accept", "application/vnd.github+json".to_owned()),
                ("X-GitHub-Api-Version", "2022-11-28".to_owned()),
            ];
            let token = self.credentials.bearer(renew).await?;
            headers.extend(token.iter().map(|token| ("Authorization", format!("Bearer {token}"))));
            let refusal = match self.exchange(method, url.clone(), headers, body).await {
                // A repository that was renamed.
                Ok(moved) if matches!(moved.status, 301 | 307) && tries < TRIES => {
                    url = self.own_address(moved.header("location"))?;
                    continue;
                }
                Ok(response) if response.status < 400 => return Ok(response),
                Ok(response) if token.is_none() => Refusal::of(response).await.for_want_of_a_token(),
                Ok(response) => Refusal::of(response).await,
                Err(refusal) => refusal,
            };
            let is_first_401 = refusal.status == Some(401) && !renew;
            renew = is_first_401;
            let pause = match (refusal.wait, refusal.status) {
                _ if tries >= TRIES => None,
                (Some(wait), _) => Some(wait).filter(|wait| *wait <= self.patience),
                (_, None | Some(500..)) if method == "GET" => {
                    Some(Duration::from_millis(250 << tries)).filter(|wait| *wait <= self.patience)
                }
                _ => is_first_401.then_some(Duration::ZERO),
            };
            clock::sleep(pause.ok_or(refusal)?).await;
        }
    }

    /// One request, with no credentials but those in `headers`.
    pub(super) async fn exchange(
        &self,
        method: &'static str,
        url: String,
        mut headers: Vec<(&'static str, String)>,
        body: Option<&Value>,
    ) -> Result<Response, Refusal> {
        headers.push(("User-Agent", concat!("twinrun/", env!("CARGO_PKG_VERSION")).to_owned()));
        headers.extend(body.map(|_| ("Content-Type", "application/json".to_owned())));
        let body = body.map_or(Body::Empty, |json| Body::Whole(json.to_string().into_bytes()));
        let answer =
            clock::within(ANSWER_TIMEOUT, self.http.send(Request { method, url, headers, body })).await;
        answer.ok_or_else(|| Refusal::unanswered("no answer"))?.map_err(Refusal::unanswered)
    }

    /// Tokens go to no other host, whatever a header says.
    fn own_address(&self, url: Option<&str>) -> Result<String, Refusal> {
        let own =
            url.filter(|url| url.strip_prefix(&self.site.api).is_some_and(|path| path.starts_with('/')));
        own.map(str::to_owned).ok_or_else(|| Refusal::unanswered("it pointed to another host"))
    }

    pub(super) async fn call<T: DeserializeOwned>(
        &self,
        method: &'static str,
        path: &str,
        body: Option<&Value>,
    ) -> Result<T, Refusal> {
        parse(self.send(method, path, body).await?).await
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Refusal> {
        self.call("GET", path, None).await
    }

    /// Every page of a list, until one has an item that `is_enough`.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        path: &str,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, Refusal> {
        self.list_within(path, |page: Vec<T>| page, is_enough).await
    }

    /// The same, where each page is an object that holds the `items`.
    pub(super) async fn list_within<Page: DeserializeOwned, T>(
        &self,
        path: &str,
        items: impl Fn(Page) -> Vec<T>,
        is_enough: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>, Refusal> {
        const MOST_PAGES: usize = 50;
        let (mut all, mut path) = (Vec::new(), path.to_owned());
        for _ in 0..MOST_PAGES {
            let response = self.send("GET", &path, None).await?;
            let link =
                pattern!(r#"<([^>]+)>; rel="next""#).captures(response.header("link").unwrap_or_default());
            let next = link.map(|link| self.own_address(link.get(1).map(|url| url.as_str()))).transpose()?;
            let page = items(parse(response).await?);
            let next = next.filter(|_| !page.iter().any(&is_enough));
            all.extend(page);
            let Some(next) = next else { break };
            path = next.trim_start_matches(&self.site.api).to_owned();
        }
        Ok(all)
    }
}

pub(super) async fn parse<T: DeserializeOwned>(mut response: Response) -> Result<T, Refusal> {
    let body = response.read(LARGEST_REPLY).await.map_err(Refusal::unanswered)?.unwrap_or_default();
    serde_json::from_slice(&body)
        .map_err(|error| Refusal::unanswered(format!("its answer is unreadable: {error}")))
}
