//! The public routes.

use std::cell::RefCell;
use std::rc::Rc;

use futures::{StreamExt, stream};
use worker::{Env, Method, Request, Response};

use super::fetch::byte_stream;
use super::run_object::NewRun;
use super::{backends, call_object, replies, settings, to_json};
use crate::fault::{Fault, FaultKind};
use crate::report::{RECEIPT_SCHEMA, page};
use crate::sandbox::{ByteStream, Sandbox};
use crate::source::{MAX_ARCHIVE_BYTES, Upload, archive_too_large};
use crate::verify;

const HOME: &str = "Start a run with `twinrun verify DIR --upgrade NAME@VERSION --server URL`. It prints the address of its page.";

pub async fn route(request: Request, env: &Env) -> Result<Response, Fault> {
    let (method, path) = (request.method(), request.path());
    let segments: Vec<&str> = path.split('/').skip(1).collect();
    let response = match (&method, segments.as_slice()) {
        (Method::Post, ["api", "runs"])
        | (Method::Delete, ["api", "runs", _])
        | (Method::Get, ["api", "status"])
            if !settings::is_authorised(env, &request) =>
        {
            let mut response =
                replies::error(401, "wrong or missing token; send `Authorization: Bearer <TWINRUN_TOKEN>`")?;
            response.headers_mut().set("WWW-Authenticate", "Bearer")?;
            response
        }
        (Method::Post, ["api", "runs"]) => start(request, env).await?,
        (Method::Delete, ["api", "runs", id]) => ask_run(env, id, Method::Delete, "/").await?,
        (Method::Get, ["api", "runs", id] | ["runs", id, "receipt.json"]) => {
            ask_run(env, id, Method::Get, "/receipt").await?
        }
        (Method::Get, ["api", "runs", id, "events"]) => {
            let after = request.headers().get("last-event-id")?.and_then(|id| id.parse::<u32>().ok());
            ask_run(env, id, Method::Get, &format!("/events/{}", after.unwrap_or(0))).await?
        }
        (Method::Get, ["runs", id]) => ask_run(env, id, Method::Get, "/page").await?,
        (Method::Get, ["api", "status"]) => {
            let backend = backends::route(env, crate::sandbox::Visibility::Public, None).await?.backend;
            let mut ready = Vec::new();
            for other in backends::configured(env)? {
                ready.extend(backends::examine(env, other).await.ok().map(|()| other));
            }
            replies::json(
                200,
                serde_json::json!({ "version": env!("CARGO_PKG_VERSION"), "backend": backend, "ready": ready }).to_string(),
            )?
        }
        (Method::Get | Method::Head, ["healthz"]) => {
            replies::json(200, serde_json::json!({ "ok": true }).to_string())?
        }
        (Method::Get, ["receipt.schema.json"]) => replies::json(200, RECEIPT_SCHEMA.to_owned())?,
        (Method::Get, [""]) => replies::html(200, page::message_page("Twinrun", HOME))?,
        _ => replies::error(404, "no such route")?,
    };
    Ok(response)
}

async fn ask_run(env: &Env, id: &str, method: Method, path: &str) -> worker::Result<Response> {
    if id.len() != 32 || !id.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return replies::no_such_run(path == "/page");
    }
    call_object(env.durable_object("RUNS")?.get_by_name(id)?, method, path, None).await
}

async fn start(mut http: Request, env: &Env) -> Result<Response, Fault> {
    let url = http.url()?;
    let length = http.headers().get("content-length")?.and_then(|length| length.parse::<u64>().ok());
    if length.is_some_and(|length| length > MAX_ARCHIVE_BYTES) {
        return Err(archive_too_large());
    }
    let body =
        Rc::new(RefCell::new(http.stream().map_or_else(|_| stream::empty().boxed_local(), byte_stream)));
    let run = match accept(url.query().unwrap_or_default(), share(&body), env).await {
        Ok(run) => run,
        Err(fault) => {
            // A client that is still sending would see a reset connection in place of the reason.
            if fault.kind != FaultKind::TooLarge {
                drain(share(&body)).await;
            }
            return Err(fault);
        }
    };
    let id = &run.receipt.id;
    let created =
        call_object(env.durable_object("RUNS")?.get_by_name(id)?, Method::Post, "/", Some(to_json(&run)?))
            .await?;
    if created.status_code() != 201 {
        return Ok(created);
    }
    let page = format!("{}/runs/{id}", url.origin().ascii_serialization());
    let mut response = replies::json(201, serde_json::json!({ "id": id, "page": page }).to_string())?;
    response.headers_mut().set("Location", &format!("/api/runs/{id}"))?;
    Ok(response)
}

async fn drain(mut body: ByteStream) {
    let mut left = MAX_ARCHIVE_BYTES;
    while let (Some(Ok(chunk)), 1..) = (body.next().await, left) {
        left = left.saturating_sub(chunk.len() as u64);
    }
}

fn share(body: &Rc<RefCell<ByteStream>>) -> ByteStream {
    let body = Rc::clone(body);
    stream::poll_fn(move |context| body.borrow_mut().poll_next_unpin(context)).boxed_local()
}

async fn accept(query: &str, body: ByteStream, env: &Env) -> Result<NewRun, Fault> {
    let request = verify::Request::from_query(query)?;
    let route = backends::route(env, request.visibility, None).await?;
    let clearance = route.backend.clear(request.visibility)?;
    let receipt = request.open(route.backend, &route.reason);
    let (sandbox, _) = backends::open(env, route.backend, &receipt.id)?;
    let received = async {
        let source = Upload::receive(body, request.layout(), &sandbox, clearance).await?;
        verify::Scope::new(&request, &source).await.map(|_| source)
    };
    match received.await {
        Ok(source) => Ok(NewRun { receipt, request, source }),
        Err(fault) => sandbox.close().await.and(Err(fault)),
    }
}
