//! Follows an operation to its end, by its events and its state. Holds one request open at a time.

use std::time::Duration;

use futures::StreamExt;
use sse_stream::SseStream;

use super::api::{Api, Idempotent, PATIENT, Reply, backoff};
use super::wire::{Event, Operation};
use crate::clock;
use crate::fault::Fault;
use crate::sandbox::Encoded;
use crate::sandbox::OperationId;
use crate::sandbox::http::{Body, Http};

/// A stream with no event for this long may be dead, so the operation's state is asked for.
const QUIET: Duration = Duration::from_secs(15);
const UNKNOWN_TRIES: u32 = 3;

pub struct Follower<'a, H> {
    pub api: &'a Api<H>,
    pub operation: &'a OperationId,
    /// The id of the last event seen. Ids start at 0, so `Some(0)` differs from `None`.
    pub cursor: Option<u64>,
    pub on_output: &'a dyn Fn(u64, &[u8]),
}

enum StreamEnd {
    Completed,
    Quiet,
    Closed,
    /// Temporarily refused, with the wait that the service asked for.
    Refused(Option<Duration>),
}

impl<H: Http> Follower<'_, H> {
    pub async fn until_ended(mut self) -> Result<Operation, Fault> {
        let mut fruitless = 0;
        loop {
            let cursor = self.cursor;
            let end = self.read_events(true).await?;
            if matches!(end, StreamEnd::Completed) {
                return poll(self.api, self.operation).await;
            }
            let state = state(self.api, self.operation).await?;
            if state.has_ended() {
                if state.status == Some(super::wire::Status::Success) {
                    self.drain().await?;
                }
                return Ok(state);
            }
            fruitless = if self.cursor == cursor { fruitless + 1 } else { 0 };
            match end {
                StreamEnd::Refused(Some(wait)) => clock::sleep(wait).await,
                StreamEnd::Refused(None) | StreamEnd::Closed => clock::sleep(backoff(fruitless)).await,
                StreamEnd::Quiet | StreamEnd::Completed => {}
            }
        }
    }

    /// The rules read the output too, so a log with its end missing will not do.
    async fn drain(&mut self) -> Result<(), Fault> {
        let mut fruitless = 0;
        while fruitless < PATIENT {
            let cursor = self.cursor;
            let wait = match self.read_events(false).await? {
                StreamEnd::Completed => return Ok(()),
                StreamEnd::Refused(wait) => wait,
                StreamEnd::Quiet | StreamEnd::Closed => None,
            };
            fruitless = if self.cursor == cursor { fruitless + 1 } else { 0 };
            clock::sleep(wait.unwrap_or(backoff(fruitless))).await;
        }
        // If the service has forgotten the operation meanwhile, starting again helps.
        state(self.api, self.operation).await?;
        Err(Fault::infrastructure(
            "a command ended, but the sandbox service does not give the end of its log",
        ))
    }

    async fn read_events(&mut self, follow: bool) -> Result<StreamEnd, Fault> {
        let since = self.cursor.map(|id| format!("&since={id}")).unwrap_or_default();
        let path = format!("/operations/{}/events?follow={}{since}", self.operation.0, u8::from(follow));
        let Ok(response) = self.api.open(self.api.request("GET", &path, Body::Empty), QUIET).await else {
            return Ok(StreamEnd::Closed);
        };
        if response.status != 200 {
            return match Reply::read(response, 1 << 16).await {
                // A cancelled operation's events are dropped; its state tells.
                Ok(reply) if reply.is_temporary() || reply.status == 404 => {
                    Ok(StreamEnd::Refused(reply.retry_after))
                }
                Ok(reply) => Err(reply.fault("follow a command")),
                Err(_) => Ok(StreamEnd::Closed),
            };
        }
        let mut frames = std::pin::pin!(SseStream::from_bytes_stream(response.body));
        loop {
            let frame = match clock::within(QUIET, frames.next()).await {
                None => return Ok(StreamEnd::Quiet),
                Some(Some(Ok(frame))) if frame.event.as_deref() != Some("sse_error") => frame,
                Some(_) => return Ok(StreamEnd::Closed),
            };
            let Some(data) = frame.data else { continue };
            let Ok(event) = serde_json::from_str::<Event>(&data) else { return Ok(StreamEnd::Closed) };
            if event.kind == "completion" {
                return Ok(StreamEnd::Completed);
            }
            if Some(event.id) > self.cursor {
                self.cursor = Some(event.id);
                (self.on_output)(event.id, &output_of(event));
            }
        }
    }
}

fn output_of(event: Event) -> Vec<u8> {
    match event.kind.as_str() {
        "stdout" | "stderr" => serde_json::from_value::<Encoded>(event.data)
            .ok()
            .and_then(|chunk| chunk.bytes())
            .unwrap_or_default(),
        "truncated" | "size_cap" => b"\n[the sandbox service dropped further output]\n".to_vec(),
        _ => Vec::new(),
    }
}

pub async fn state<H: Http>(api: &Api<H>, operation: &OperationId) -> Result<Operation, Fault> {
    let path = format!("/operations/{}", operation.0);
    // A new operation may not be known everywhere yet.
    for failures in 1..=UNKNOWN_TRIES {
        match api.send(Idempotent::get(&path)).await? {
            reply if reply.status == 404 => clock::sleep(backoff(failures)).await,
            reply => return reply.parse("read an operation's state"),
        }
    }
    Err(Fault::loss(format!("the sandbox service no longer knows the operation {}", operation.0)))
}

pub async fn poll<H: Http>(api: &Api<H>, operation: &OperationId) -> Result<Operation, Fault> {
    let mut polls = 0;
    loop {
        let state = state(api, operation).await?;
        if state.has_ended() {
            return Ok(state);
        }
        clock::sleep(backoff(polls)).await;
        polls = (polls + 1).min(4);
    }
}
