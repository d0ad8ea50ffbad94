//! The Cloudflare Worker: routes and Durable Objects. Evidence and verdicts are decided elsewhere.

mod app;
mod backends;
mod containers;
mod entries;
mod events;
mod examination;
mod fetch;
mod kept_object;
mod log;
mod pages;
mod replies;
mod routes;
mod run_families;
mod run_object;
mod run_pass;
mod run_store;
mod settings;
mod setup;
mod sign_in;
mod signing;
mod slots_object;
mod start;
mod streams;
mod webhooks;

use worker::{Context, Env, Request, Response, Result, event};

use crate::fault::Fault;

#[event(start)]
fn start() {
    console_error_panic_hook::set_once();
}

#[event(fetch)]
async fn fetch(request: Request, env: Env, _: Context) -> Result<Response> {
    let path = request.path();
    routes::route(request, &env).await.or_else(|fault| {
        log::failed_request(&path, &fault);
        replies::fault(&fault)
    })
}

/// The App's alarm keeps its own time. This starts it, or starts it again.
#[event(scheduled)]
async fn scheduled(_: worker::ScheduledEvent, env: Env, _: worker::ScheduleContext) {
    if let Err(refusal) = app::ask::<()>(&env, &app::Call::Wake).await {
        log::failure(None, format_args!("cannot wake the App: {}", refusal.message));
    }
}

fn origin(request: &Request) -> std::result::Result<String, Fault> {
    Ok(request.url()?.origin().ascii_serialization())
}

fn header(request: &Request, name: &str) -> String {
    request.headers().get(name).ok().flatten().unwrap_or_default()
}

fn parameter(request: &Request, name: &str) -> Option<String> {
    request.url().ok()?.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned())
}

/// The fields of a form that a browser has sent. One that is missing reads as empty.
async fn read_form(request: &mut Request) -> std::result::Result<impl Fn(&str) -> String + use<>, Fault> {
    let body = read_body(request, 1 << 16).await?;
    Ok(move |name: &str| {
        url::form_urlencoded::parse(&body)
            .find(|(key, _)| key == name)
            .unwrap_or_default()
            .1
            .trim()
            .to_owned()
    })
}

async fn read_body(request: &mut Request, limit: usize) -> std::result::Result<Vec<u8>, Fault> {
    let body = streams::byte_stream(request.inner().body());
    let read = crate::sandbox::http::Response { status: 0, headers: Vec::new(), body }.read(limit).await;
    let body = read.map_err(|broken| Fault::bad_input(format!("the request broke off: {broken}")))?;
    body.ok_or_else(|| Fault::too_large(format!("the request is larger than {limit} bytes")))
}

impl From<worker::Error> for Fault {
    fn from(error: worker::Error) -> Self {
        Self::infrastructure(format!("the Worker's runtime failed: {error}"))
    }
}

fn to_json(value: &impl serde::Serialize) -> std::result::Result<String, Fault> {
    serde_json::to_string(value).map_err(|error| worker::Error::from(error).into())
}

fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> std::result::Result<T, Fault> {
    serde_json::from_str(json).map_err(|error| worker::Error::from(error).into())
}

/// A request to one of our own Durable Objects.
async fn call_object(
    stub: worker::Stub,
    method: worker::Method,
    path: &str,
    body: Option<String>,
) -> Result<Response> {
    let mut init = worker::RequestInit::new();
    init.with_method(method).with_body(body.map(Into::into));
    stub.fetch_with_request(Request::new_with_init(&format!("https://object{path}"), &init)?).await
}

/// Repeats a call to one of our objects, which restart at every deploy. Each wait is twice the one before.
async fn patiently<T, E: Into<Fault>>(
    tries: u32,
    attempt: impl AsyncFn() -> std::result::Result<T, E>,
) -> std::result::Result<T, Fault> {
    for tried in 1..tries {
        match attempt().await {
            Ok(answer) => return Ok(answer),
            Err(_) => crate::clock::sleep(std::time::Duration::from_millis(125 << tried)).await,
        }
    }
    attempt().await.map_err(Into::into)
}
