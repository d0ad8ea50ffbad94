//! The Cloudflare Worker: routes and Durable Objects. Glue only; every decision is made elsewhere.

mod backends;
mod containers;
mod events;
mod fetch;
mod replies;
mod routes;
mod run_object;
mod run_store;
mod settings;
mod slots_object;

use worker::{Context, Env, Request, Response, Result, event};

use crate::fault::Fault;

#[event(start)]
fn start() {
    console_error_panic_hook::set_once();
}

#[event(fetch)]
async fn fetch(request: Request, env: Env, _: Context) -> Result<Response> {
    routes::route(request, &env).await.or_else(|fault| replies::fault(&fault))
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
