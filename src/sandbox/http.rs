//! The least HTTP that the clients need, so that one client serves the Worker and the CLI.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use bytes::Bytes;
use futures::future::LocalBoxFuture;
use futures::stream::LocalBoxStream;
use futures::{StreamExt, TryStreamExt};
use sha2::{Digest, Sha256};

use crate::clock;

pub type ByteStream = LocalBoxStream<'static, Result<Bytes, Broken>>;

/// The SHA-256 of a body, to be awaited once all of it has been read.
pub type BodyDigest = LocalBoxFuture<'static, Result<Vec<u8>, Broken>>;

/// No answer, or one that stopped part-way.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Broken(pub String);

pub struct Request {
    pub method: &'static str,
    pub url: String,
    pub headers: Vec<(&'static str, String)>,
    pub body: Body,
}

pub enum Body {
    Empty,
    Whole(Vec<u8>),
    Stream(ByteStream),
}

pub struct Response {
    pub status: u16,
    /// Names are lower case.
    pub headers: Vec<(String, String)>,
    /// Already decompressed. Dropping it closes the connection.
    pub body: ByteStream,
}

pub trait Http {
    /// Follows no redirect and repeats nothing. A body stream that yields an error aborts the request,
    /// so the receiver cannot take it for whole.
    async fn send(&self, request: Request) -> Result<Response, Broken>;

    /// Hashes the body as it passes. A platform may have a faster way.
    fn hashing(&self, body: ByteStream) -> Result<(ByteStream, BodyDigest), Broken> {
        let digest = Rc::new(RefCell::new(Sha256::new()));
        let hashing = Rc::clone(&digest);
        let body = body.inspect_ok(move |chunk| hashing.borrow_mut().update(chunk));
        Ok((body.boxed_local(), Box::pin(async move { Ok(digest.take().finalize().to_vec()) })))
    }
}

const STALL: Duration = Duration::from_secs(30);

impl Response {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// The whole body, or `None` as soon as it passes `limit`.
    pub async fn read(&mut self, limit: usize) -> Result<Option<Vec<u8>>, Broken> {
        let mut whole = Vec::new();
        let stalled = || Broken("the answer stalled".to_owned());
        while let Some(chunk) = clock::within(STALL, self.body.next()).await.ok_or_else(stalled)? {
            let chunk = chunk?;
            let length = whole.len() + chunk.len();
            if length > limit {
                return Ok(None);
            }
            // Doubling must not pass the limit, which is set by the memory there is.
            if length > whole.capacity() {
                whole.reserve_exact(length.saturating_mul(2).min(limit) - whole.len());
            }
            whole.extend_from_slice(&chunk);
        }
        Ok(Some(whole))
    }
}
