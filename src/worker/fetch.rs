//! `Http` over the Worker's `fetch`.

use std::pin::pin;
use std::rc::Rc;

use futures::future::{Either, pending, select};
use futures::{StreamExt, TryStreamExt};
use worker::{AbortController, Fetch, Headers, Method, RequestInit, RequestRedirect, ResponseBody, js_sys};

use super::streams::{Writer, byte_stream};
use crate::sandbox::http::{Body, BodyDigest, Broken, ByteStream, Http, Request, Response};

pub struct Fetcher;

/// Dropping a future does not end the request behind it, and a Worker may have only six open.
struct AbortOnDrop(Option<AbortController>);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.take().into_iter().for_each(AbortController::abort);
    }
}

impl From<worker::Error> for Broken {
    fn from(error: worker::Error) -> Self {
        Self(error.to_string())
    }
}

impl Http for Fetcher {
    async fn send(&self, request: Request) -> Result<Response, Broken> {
        let headers = Headers::new();
        request.headers.iter().try_for_each(|(name, value)| headers.set(name, value))?;
        let (body, streamed) = match request.body {
            Body::Empty => (None, None),
            Body::Whole(bytes) => (Some(js_sys::Uint8Array::from(bytes.as_slice()).into()), None),
            Body::Stream(chunks) => {
                let (writer, readable) = Writer::pipe();
                (Some(readable.into()), Some((chunks, writer)))
            }
        };
        let mut init = RequestInit::new();
        init.with_method(Method::from(request.method.to_owned()));
        init.with_headers(headers).with_redirect(RequestRedirect::Manual).with_body(body);
        let fetch = Fetch::Request(worker::Request::new_with_init(&request.url, &init)?);

        let controller = AbortController::default();
        let signal = controller.signal();
        let guard = AbortOnDrop(Some(controller));
        let response = match select(pin!(fetch.send_with_signal(&signal)), pin!(feed(streamed))).await {
            Either::Left((response, _)) => response?,
            Either::Right((broken, _)) => return Err(broken),
        };
        let body = byte_stream(match response.body() {
            ResponseBody::Stream(stream) => Some(stream.clone()),
            ResponseBody::Empty | ResponseBody::Body(_) => None,
        });
        let body = body.inspect(move |_| {
            let _alive_while_read = &guard;
        });
        Ok(Response {
            status: response.status_code(),
            headers: response.headers().entries().collect(),
            body: body.boxed_local(),
        })
    }

    fn hashing(&self, body: ByteStream) -> Result<(ByteStream, BodyDigest), Broken> {
        let (writer, digest) = Writer::sha256()?;
        let writer = Rc::new(writer);
        let hashing = Rc::clone(&writer);
        let body = body.and_then(move |chunk| {
            let writer = Rc::clone(&hashing);
            async move { writer.write(&chunk).await.map(|()| chunk) }
        });
        let digest = async move {
            writer.close().await?;
            digest.await
        };
        Ok((body.boxed_local(), Box::pin(digest)))
    }
}

/// Returns only when the body breaks. workerd ends a chunked upload cleanly when its stream fails, and the
/// receiver takes it for whole. So the stream then stays open, until the request is aborted.
async fn feed(streamed: Option<(ByteStream, Writer)>) -> Broken {
    let Some((mut chunks, writer)) = streamed else { return pending().await };
    while let Some(chunk) = chunks.next().await {
        match chunk {
            Ok(chunk) if writer.write(&chunk).await.is_ok() => {}
            // The receiver has stopped reading, and the request's own end says why.
            Ok(_) => return pending().await,
            Err(broken) => return broken,
        }
    }
    writer.close().await.ok();
    pending().await
}
