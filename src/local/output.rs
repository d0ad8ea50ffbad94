//! Turns a command's output into events, of which there is a bounded number however it writes.

use std::time::Duration;

use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::time::{Instant, timeout_at};

use super::operation::{MAIN_PROCESS, Operation, with};
use crate::sandbox::Encoded;

const CHUNK_BYTES: usize = 16 << 10;

#[derive(Default)]
pub struct Captured {
    pub kept: Vec<u8>,
    dropped: usize,
}

impl Captured {
    pub fn describe(&self) -> Value {
        with(json!(Encoded::new(&self.kept)), "truncated", (self.dropped > 0).into())
    }
}

/// Past `limit` the stream is still read, so that the command never blocks.
pub async fn relay(
    operation: &Operation,
    name: &str,
    mut stream: impl AsyncRead + Unpin,
    limit: usize,
) -> Captured {
    let mut captured = Captured::default();
    let mut buffer = vec![0; CHUNK_BYTES];
    let (mut sent, mut events, mut due, mut is_open) = (0, 0, Instant::now(), true);
    while is_open {
        let reading = stream.read(&mut buffer);
        let read =
            if sent < captured.kept.len() { timeout_at(due, reading).await } else { Ok(reading.await) };
        if let Ok(read) = read {
            let read = read.unwrap_or_default();
            let fits = read.min(limit.saturating_sub(captured.kept.len()));
            captured.kept.extend(buffer.iter().take(fits));
            captured.dropped += read - fits;
            is_open = read > 0;
        }
        let waiting = captured.kept.get(sent..).unwrap_or_default();
        if !waiting.is_empty() && (!is_open || waiting.len() >= CHUNK_BYTES || Instant::now() >= due) {
            operation.emit(MAIN_PROCESS, name, json!(Encoded::new(waiting)));
            // Each event waits longer than the last, so an hour of single bytes makes fewer than 3,000.
            (sent, events) = (captured.kept.len(), events + 1);
            due = Instant::now() + Duration::from_millis(events);
        }
    }
    if captured.dropped > 0 {
        let counts = json!({ "stream": name, "bytes_emitted": captured.kept.len(), "bytes_dropped": captured.dropped });
        operation.emit(MAIN_PROCESS, "truncated", counts);
    }
    captured
}
