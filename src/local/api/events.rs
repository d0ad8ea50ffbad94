//! An operation's events, as server-sent events.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{HeaderMap, Uri};
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use futures::{StreamExt, stream};
use serde::Deserialize;

use super::{Answer, Refusal, Shared, operations, query};
use crate::sandbox::token_factory::wire::{self, Status};

const KEEPALIVE: Duration = Duration::from_secs(10);

#[derive(Deserialize)]
struct Wanted {
    follow: Option<String>,
    since: Option<i64>,
    spid: Option<u64>,
}

pub async fn events(State(service): Shared, Path(id): Path<String>, uri: Uri, headers: HeaderMap) -> Answer {
    let wanted: Wanted = query(&uri)?;
    let last_seen = match headers.get("last-event-id") {
        Some(id) => Some(String::from_utf8_lossy(id.as_bytes()).parse::<i64>().map_err(Refusal::bad)?),
        None => wanted.since,
    };
    let first = last_seen.and_then(|id| usize::try_from(id).ok()).map_or(0, |id| id + 1);
    let follow = matches!(wanted.follow.as_deref(), Some("1" | "true"));
    let state = operations::find(&service, &id)?.state.subscribe();

    let batches = stream::unfold(Some((state, first)), move |reading| async move {
        let (mut state, next) = reading?;
        let is_last = |now: &crate::local::operation::State| !follow || now.status != Status::Executing;
        let (batch, was_last): (Vec<wire::Event>, bool) = {
            let now = state.wait_for(|now| is_last(now) || now.events.len() > next).await.ok()?;
            (now.events.get(next..).unwrap_or_default().to_vec(), is_last(&now))
        };
        let next = next + batch.len();
        Some((stream::iter(batch), (!was_last).then_some((state, next))))
    });
    let is_wanted =
        move |event: &wire::Event| wanted.spid.is_none() || event.spid.is_none() || event.spid == wanted.spid;
    let frames = batches.flatten().filter(move |event| std::future::ready(is_wanted(event))).map(|event| {
        let frame = Event::default().id(event.id.to_string()).event(&event.kind);
        Ok::<_, Infallible>(frame.data(serde_json::json!(event).to_string()))
    });
    Ok(Sse::new(frames).keep_alive(KeepAlive::new().interval(KEEPALIVE)).into_response())
}
