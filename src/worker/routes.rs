//! The routes for programs. All others are pages.

use std::rc::Rc;

use serde_json::json;
use worker::{Env, Method, Request, Response};

use super::app::{self, Access, Call, Viewer};
use super::pages::route_page;
use super::run_object::{RunHandle, is_run_id};
use super::{backends, events, examination, header, parameter, replies, sign_in, signing, start, webhooks};
use crate::fault::Fault;
use crate::plan::CONFIG_SCHEMA;
use crate::receipt::RECEIPT_SCHEMA;
use crate::request;
use crate::sandbox::Visibility;

const OPENAPI: &str = include_str!("../../docs/openapi.json");

pub async fn route(request: Request, env: &Env) -> Result<Response, Fault> {
    let (method, path) = (method_of(&request), request.path());
    let segments: Vec<&str> = path.split('/').filter(|segment| !segment.is_empty()).collect();
    let no_run = || replies::error(404, "no such run");
    let response = match (&method, segments.as_slice()) {
        (Method::Post, ["api", "runs"])
        | (Method::Delete, ["api", "runs", _])
        | (Method::Get, ["api", "status" | "doctor"])
            if !sign_in::has_token(&request, env) =>
        {
            let mut response =
                replies::error(401, "wrong or missing token; send `Authorization: Bearer <TWINRUN_TOKEN>`")?;
            response.headers_mut().set("WWW-Authenticate", "Bearer")?;
            response
        }
        (Method::Post, ["webhooks", "github"]) => webhooks::receive(request, env).await?,
        (Method::Post, ["api", "runs"]) => start::from_api(request, env).await?,
        (Method::Delete, ["api", "runs", id]) => {
            ask_run(&request, env, id, "/").await?.map_or_else(no_run, Ok)?
        }
        (Method::Get, ["api", "runs", id] | ["runs", id, "receipt.json"]) => {
            ask_run(&request, env, id, "/receipt").await?.map_or_else(no_run, Ok)?
        }
        (Method::Get, ["runs", id, "receipt.dsse.json"]) => {
            match ask_run(&request, env, id, "/receipt").await? {
                Some(plain) => signing::envelope(env, plain).await?,
                None => no_run()?,
            }
        }
        (Method::Get, [".well-known", "twinrun-keys.json"]) => signing::public_keys(env).await?,
        (Method::Get, ["api", "runs", id, "events"]) => {
            events_of(request, env, id).await?.map_or_else(no_run, Ok)?
        }
        (Method::Get, ["api", "status"]) => {
            let is_private = parameter(&request, "public").as_deref() == Some("false");
            let asked =
                parameter(&request, "backend").map(|name| request::backend_named(&name)).transpose()?;
            let route = backends::route(
                env,
                if is_private { Visibility::Private } else { Visibility::Public },
                asked,
            )
            .await?;
            replies::json(
                200,
                json!({ "version": env!("CARGO_PKG_VERSION"), "backend": route.backend }).to_string(),
            )?
        }
        (Method::Get, ["api", "doctor"]) => examination::examine(env).await?,
        (Method::Get, ["healthz"]) => replies::json(200, json!({ "ok": true }).to_string())?,
        (Method::Get, ["receipt.schema.json"]) => replies::json(200, RECEIPT_SCHEMA.to_owned())?,
        (Method::Get, ["config.schema.json"]) => replies::json(200, CONFIG_SCHEMA.to_owned())?,
        (Method::Get, ["openapi.json"]) => replies::json(200, OPENAPI.to_owned())?,
        _ => route_page(request, env, &segments).await?,
    };
    Ok(response)
}

/// The runtime leaves the body out of the answer to a `HEAD`.
pub fn method_of(request: &Request) -> Method {
    if request.method() == Method::Head { Method::Get } else { request.method() }
}

/// `None` alike for a run that does not exist and for one that this viewer may not see.
pub async fn ask_run(request: &Request, env: &Env, id: &str, path: &str) -> Result<Option<Response>, Fault> {
    if readable_run(request, env, id).await?.is_none() {
        return Ok(None);
    }
    RunHandle::new(env, id)?.ask(method_of(request), path).await.map(Some)
}

async fn events_of(request: Request, env: &Env, id: &str) -> Result<Option<Response>, Fault> {
    let Some(access) = readable_run(&request, env, id).await? else { return Ok(None) };
    let after = header(&request, "last-event-id").parse::<u32>().unwrap_or(0);
    let events = RunHandle::new(env, id)?.ask(Method::Get, &format!("/events/{after}")).await?;
    let is_for_anyone = access.repository.is_none() && access.visibility == Visibility::Public;
    if events.status_code() != 200 || is_for_anyone || sign_in::has_token(&request, env) {
        return Ok(Some(events));
    }
    let (request, env) = (Rc::new(request), env.clone());
    Ok(Some(events::while_allowed(events, async move || {
        may_read(&request, &env, &access).await.unwrap_or(false)
    })?))
}

async fn readable_run(request: &Request, env: &Env, id: &str) -> Result<Option<Access>, Fault> {
    if !is_run_id(id) {
        return Ok(None);
    }
    let Some(access) = RunHandle::new(env, id)?.access().await? else { return Ok(None) };
    Ok(may_read(request, env, &access).await?.then_some(access))
}

async fn may_read(request: &Request, env: &Env, access: &Access) -> Result<bool, Fault> {
    let (viewer, access) = (sign_in::viewer(request, env).await?, access.clone());
    Ok(viewer == Viewer::Operator || app::ask(env, &Call::MayRead { viewer, access }).await?)
}
