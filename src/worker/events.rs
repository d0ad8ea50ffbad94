//! A run's updates as server-sent events.

use std::time::Duration;

use futures::stream;
use worker::Response;

use super::run_store::RunStore;
use super::{replies, to_json};
use crate::clock;
use crate::fault::Fault;

const KEEPALIVE: Duration = Duration::from_secs(10);

/// Sends every update after the id `after`, and ends with the run.
pub fn events(store: RunStore, after: u32) -> worker::Result<Response> {
    let frames = stream::try_unfold(after, move |after| {
        let store = store.clone();
        async move { next_frames(&store, after).await.map_err(|fault| worker::Error::from(fault.message)) }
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
