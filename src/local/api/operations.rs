//! Starting, listing and cancelling operations.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use serde::Deserialize;
use serde_json::{Value, json};

use super::images::check_tag;
use super::{Answer, Refusal, Shared, body, query, uuid};
use crate::clock;
use crate::local::operation::{Kind, Operation, with};
use crate::local::service::{MAX_SECONDS, Service};
use crate::local::{import, instance};
use crate::sandbox::token_factory::wire::{ImportRequest, SpawnRequest};
use crate::text::pattern;

const MOST_OUTPUT_BYTES: usize = 10 << 20;

fn admit(service: &Service, operation: Operation) -> Answer<Arc<Operation>> {
    service
        .admit(operation)
        .ok_or(Refusal(StatusCode::TOO_MANY_REQUESTS, "Too many operations are running".to_owned()))
}

fn created(operation: &Operation, echo: Value) -> Response {
    let location = [(header::LOCATION, format!("/v1/operations/{}", operation.uuid))];
    (StatusCode::CREATED, location, Json(with(echo, "uuid", json!(operation.uuid)))).into_response()
}

fn check_spawn(service: &Service, request: &SpawnRequest) -> Answer<()> {
    let require = |holds: bool, rule: &str| holds.then_some(()).ok_or_else(|| Refusal::bad(rule));
    require(!request.command.is_empty(), "`command` must not be empty")?;
    require(request.cwd.is_empty() || request.cwd.starts_with('/'), "`cwd` must be absolute")?;
    require(
        request.timeout.is_none_or(|seconds| (1..=MAX_SECONDS).contains(&seconds)),
        "`timeout` is out of range",
    )?;
    require(
        request.truncate_output_at.is_none_or(|bytes| bytes <= MOST_OUTPUT_BYTES),
        "`truncate_output_at` is too large",
    )?;
    require(request.uid.max(request.gid) <= u16::MAX.into(), "`uid` and `gid` must be below 65536")?;
    require(
        request.stdin.as_ref().is_none_or(|stdin| stdin.bytes().is_some()),
        "`stdin` is no valid base64",
    )?;
    require(
        request.env.keys().all(|name| !name.is_empty() && !name.contains('=')),
        "a name in `env` is invalid",
    )?;
    for (path, file) in &request.files {
        require(path.starts_with('/'), "the paths in `files` must be absolute")?;
        require(
            file.mode.as_ref().is_none_or(|mode| pattern!("^[0-7]{1,5}$").is_match(mode)),
            "`mode` must be octal",
        )?;
        require(service.store.use_upload(uuid(&file.uuid)?).is_some(), "a file in `files` was not uploaded")?;
    }
    Ok(())
}

pub async fn spawn(State(service): Shared, json: Bytes) -> Answer {
    let mut request: SpawnRequest = body(&json)?;
    check_spawn(&service, &request)?;
    let image = match request.image.strip_prefix("tag:") {
        Some(tag) => service.find_tag(tag),
        None => Some(uuid(&request.image)?).filter(|id| service.store.use_image(*id).is_some()),
    };
    let image = image.ok_or_else(|| Refusal::bad("Image not found"))?;
    request.image = image.to_string();
    let operation = admit(&service, Operation::new(Kind::Instance, Some(image), json!(request)))?;
    let response = created(&operation, json!(request));
    tokio::spawn(async move { operation.finish(instance::run(&service, &operation, &request, image).await) });
    Ok(response)
}

pub async fn import(State(service): Shared, json: Bytes) -> Answer {
    let request: ImportRequest = body(&json)?;
    import::reference(&request.registry.url).map_err(Refusal::bad)?;
    request.tag.as_deref().map_or(Ok(()), check_tag)?;
    let operation = admit(&service, Operation::new(Kind::ImageImport, None, json!(request)))?;
    let response = created(&operation, json!({}));
    tokio::spawn(async move { operation.finish(import::run(&service, &operation, &request).await) });
    Ok(response)
}

pub fn find(service: &Service, id: &str) -> Answer<Arc<Operation>> {
    let id = uuid(id)?;
    service.ledger().as_ref().and_then(|ledger| ledger.find(id)).ok_or(Refusal::missing("Operation"))
}

pub async fn show(State(service): Shared, Path(id): Path<String>) -> Answer<Json<Value>> {
    Ok(Json(find(&service, &id)?.in_full()))
}

/// Answers once the sandbox is gone, so that whoever cancels can count on its slot being free.
pub async fn cancel(State(service): Shared, Path(id): Path<String>) -> Answer<StatusCode> {
    let operation = find(&service, &id)?;
    if operation.has_ended() {
        return Err(Refusal(StatusCode::CONFLICT, "The operation has already ended".to_owned()));
    }
    operation.cancel.cancel();
    clock::within(std::time::Duration::from_secs(10), operation.ended()).await;
    Ok(StatusCode::ACCEPTED)
}

#[derive(Deserialize)]
struct Listing {
    limit: Option<usize>,
    #[serde(default)]
    offset: usize,
    status: Option<String>,
    kind: Option<Kind>,
    since: Option<String>,
    until: Option<String>,
}

/// A Unix time, an ISO time, or an age such as `15m`.
fn moment_ms(text: &str) -> Answer<u64> {
    let units = [("s", 1), ("m", 60), ("h", 3600), ("d", 86_400), ("w", 604_800)];
    let age = units.iter().find_map(|(unit, seconds)| {
        text.strip_suffix(unit)?.parse::<u64>().ok()?.checked_mul(seconds * 1000)
    });
    (age.map(|age| clock::now_ms().saturating_sub(age)))
        .or_else(|| text.parse::<f64>().ok().map(|seconds| (seconds * 1000.0) as u64))
        .or_else(|| Some(clock::epoch_ms(text)).filter(|ms| *ms > 0))
        .ok_or_else(|| Refusal::bad(format!("{text:?} is no time or age")))
}

pub async fn list(State(service): Shared, uri: Uri) -> Answer<Json<Vec<Value>>> {
    let listing: Listing = query(&uri)?;
    let limit = Some(listing.limit.unwrap_or(100)).filter(|limit| (1..=1000).contains(limit));
    let limit = limit.ok_or_else(|| Refusal::bad("`limit` must be from 1 to 1000"))?;
    let period = listing.since.as_deref().map_or(Ok(0), moment_ms)?
        ..=listing.until.as_deref().map_or(Ok(u64::MAX), moment_ms)?;
    let guard = service.ledger();
    let Some(ledger) = guard.as_ref() else { return Ok(Json(Vec::new())) };
    let candidates: Box<dyn Iterator<Item = &Arc<Operation>>> = match listing.status.as_deref() {
        Some("EXECUTING") => Box::new(ledger.running()),
        _ => Box::new(ledger.created_in(period.clone())),
    };
    let matching = candidates.filter(|operation| {
        period.contains(&operation.created_ms)
            && listing.kind.is_none_or(|kind| kind == operation.kind)
            && listing.status.as_ref().is_none_or(|status| json!(operation.status()) == **status)
    });
    Ok(Json(matching.skip(listing.offset).take(limit).map(|operation| operation.summary()).collect()))
}
