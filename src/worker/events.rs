//! A run's updates as server-sent events.

use std::time::Duration;

use futures::{StreamExt, stream};
use worker::{Response, ResponseBody};

use super::run_store::RunStore;
use super::{replies, streams, to_json};
use crate::clock;
use crate::fault::Fault;

const KEEPALIVE: Duration = Duration::from_secs(10);
const RECHECK: Duration = Duration::from_secs(1);

/// Sends every update after the id `after`, and ends with the run.
pub fn events(store: RunStore, after: u32) -> worker::Result<Response> {
    let frames = stream::try_unfold(after, move |after| {
        let store = store.clone();
        async move { next_frames(&store, after).await.map_err(|fault| worker::Error::from(fault.message)) }
    });
    replies::builder(200, "text/event-stream")?.from_stream(frames)
}

/// Passes a run's events on for as long as the viewer may see them, which is asked again each second.
pub fn while_allowed(
    events: Response,
    is_allowed: impl AsyncFn() -> bool + Clone + 'static,
) -> worker::Result<Response> {
    let ResponseBody::Stream(body) = events.body() else { return Ok(events) };
    let first = (streams::byte_stream(Some(body.clone())), clock::now_ms());
    let frames = stream::unfold(first, move |(mut frames, mut asked_ms)| {
        let is_allowed = is_allowed.clone();
        async move {
            loop {
                let next = clock::within(RECHECK, frames.next()).await;
                if next.is_none()
                    || u128::from(clock::now_ms().saturating_sub(asked_ms)) >= RECHECK.as_millis()
                {
                    is_allowed().await.then_some(())?;
                    asked_ms = clock::now_ms();
                }
                if let Some(next) = next {
                    let next = next?.map(Vec::from).map_err(|broken| worker::Error::from(broken.0));
                    return Some((next, (frames, asked_ms)));
                }
            }
        }
    });
    replies::builder(200, "text/event-stream")?.from_stream(frames)
}

async fn next_frames(store: &RunStore, after: u32) -> Result<Option<(Vec<u8>, u32)>, Fault> {
    loop {
        let updates = store.updates_after(after)?;
        if let Some(&(last, _)) = updates.last() {
            let frames =
                updates.iter().map(|(id, update)| Ok(format!("id: {id}\ndata: {}\n\n", to_json(update)?)));
            return Ok(Some((frames.collect::<Result<String, Fault>>()?.into_bytes(), last)));
        }
        if store.has_ended()? {
            return Ok(None);
        }
        if clock::within(KEEPALIVE, store.news.next()).await.is_none() {
            return Ok(Some((b": keepalive\n\n".to_vec(), after)));
        }
    }
}
