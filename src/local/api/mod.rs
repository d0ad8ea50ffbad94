//! The routes of Token Factory's Sandboxes API that the local server answers.

mod events;
mod files;
mod images;
mod operations;

use std::sync::Arc;

use axum::extract::{DefaultBodyLimit, Request, State};
use axum::http::{StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, patch, post};
use axum::{Json, Router};
use serde_json::{Value, json};
use subtle::ConstantTimeEq;
use uuid::Uuid;

use super::operation::Kind;
use super::service::{MAX_IMPORTS, MAX_SECONDS, Service};
use crate::sandbox::token_factory::wire::limit;
use crate::text::sha256;

const LARGEST_JSON: usize = 64 << 20;

type Shared = State<Arc<Service>>;
type Answer<T = Response> = Result<T, Refusal>;

struct Refusal(StatusCode, String);

impl Refusal {
    fn bad(why: impl std::fmt::Display) -> Self {
        Self(StatusCode::BAD_REQUEST, format!("{why:#}"))
    }

    fn missing(what: &str) -> Self {
        Self(StatusCode::NOT_FOUND, format!("{what} not found"))
    }
}

impl<E: Into<anyhow::Error>> From<E> for Refusal {
    fn from(error: E) -> Self {
        Self(StatusCode::INTERNAL_SERVER_ERROR, format!("{:#}", error.into()))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(status, error) = self;
        let retry = (status == StatusCode::TOO_MANY_REQUESTS).then_some([(header::RETRY_AFTER, "1")]);
        (status, retry, Json(json!({ "error": error, "status": status.as_u16() }))).into_response()
    }
}

pub fn routes(service: Arc<Service>) -> Router {
    Router::new()
        .route("/v1/whoami", get(whoami))
        .route("/v1/files", post(files::upload))
        .route("/v1/files/{sha256}", get(files::find))
        .route("/v1/images/import", post(operations::import))
        .route("/v1/images/{image}/tag", patch(images::tag))
        .route("/v1/inspect/", get(images::find))
        .route("/v1/inspect/{image}/", get(images::inspect))
        .route("/v1/inspect/{image}/download", get(images::download))
        .route("/v1/instances", post(operations::spawn))
        .route("/v1/operations", get(operations::list))
        .route("/v1/operations/{operation}", get(operations::show).delete(operations::cancel))
        .route("/v1/operations/{operation}/events", get(events::events))
        .fallback(async || Refusal::missing("Route"))
        .layer(DefaultBodyLimit::max(LARGEST_JSON))
        .layer(middleware::from_fn_with_state(Arc::clone(&service), authenticate))
        .with_state(service)
}

/// Loopback is no guard: other users can reach it, and so can a sandbox that is installing.
async fn authenticate(State(service): Shared, request: Request, next: Next) -> Answer {
    let given = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.as_bytes().strip_prefix(b"Bearer "));
    if !bool::from(
        sha256(given.unwrap_or_default()).as_bytes().ct_eq(sha256(&service.options.token).as_bytes()),
    ) {
        return Err(Refusal(StatusCode::UNAUTHORIZED, "Invalid token".to_owned()));
    }
    if !request.headers().contains_key("project") {
        return Err(Refusal(
            StatusCode::UNAUTHORIZED,
            "The Project header is missing; any value will do".to_owned(),
        ));
    }
    Ok(next.run(request).await)
}

async fn whoami(State(service): Shared) -> Json<Value> {
    let permissions = ["import", "spawn", "spawn_disposable", "list", "cancel", "set_image_tag"];
    Json(json!({
        "token_uuid": Uuid::nil(),
        "token_expiration": null,
        "permissions": permissions.iter().map(|name| (*name, true)).collect::<Value>(),
        "limits": {
            limit::SPAWNS: service.options.max_spawns, limit::SPAWN_SECONDS: MAX_SECONDS,
            limit::LAYER_BYTES: service.options.limits.disk_bytes,
            limit::IMPORTS: MAX_IMPORTS, limit::IMPORT_SECONDS: MAX_SECONDS,
        },
        "operations_stat": {
            "running_instances": service.running(Kind::Instance), "running_imports": service.running(Kind::ImageImport),
        },
    }))
}

// axum's own extractors would refuse in plain text, and the API's errors are JSON.

fn body<T: serde::de::DeserializeOwned>(bytes: &[u8]) -> Answer<T> {
    serde_json::from_slice(bytes).map_err(Refusal::bad)
}

fn query<T: serde::de::DeserializeOwned>(uri: &axum::http::Uri) -> Answer<T> {
    axum::extract::Query::try_from_uri(uri).map(|query| query.0).map_err(Refusal::bad)
}

fn uuid(text: &str) -> Answer<Uuid> {
    Uuid::try_parse(text).map_err(|_| Refusal::bad(format!("{text:?} is no UUID")))
}
