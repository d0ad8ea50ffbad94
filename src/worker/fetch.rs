//! `Http` over the Worker's `fetch`.

use futures::channel::oneshot;
use futures::future::{Either, select};
use futures::{StreamExt, TryStreamExt, stream};
use worker::{AbortController, Fetch, Headers, Method, RequestInit, RequestRedirect, ResponseBody, js_sys};

use crate::sandbox::http::{Body, Broken, ByteStream, Http, Request, Response};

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

/// Empty for a request or response that has no body.
pub fn byte_stream(body: worker::Result<worker::ByteStream>) -> ByteStream {
    let Ok(body) = body else { return stream::empty().boxed_local() };
    body.map_ok(Into::into).map_err(Broken::from).fuse().boxed_local()
}

impl Http for Fetcher {
    async fn send(&self, request: Request) -> Result<Response, Broken> {
        let headers = Headers::new();
        request.headers.iter().try_for_each(|(name, value)| headers.set(name, value))?;
        let (report_break, body_broke) = oneshot::channel();
        let body = match request.body {
            Body::Empty => None,
            Body::Whole(bytes) => Some(js_sys::Uint8Array::from(bytes.as_slice()).into()),
            Body::Stream(chunks) => {
                match worker::Response::from_stream(stalling(chunks, report_break))?.body() {
                    ResponseBody::Stream(stream) => Some(stream.into()),
                    _ => return Err(Broken("the runtime made no stream of the body".to_owned())),
                }
            }
        };
        let mut init = RequestInit::new();
        init.with_method(Method::from(request.method.to_owned()));
        init.with_headers(headers).with_redirect(RequestRedirect::Manual).with_body(body);
        let fetch = Fetch::Request(worker::Request::new_with_init(&request.url, &init)?);

        let controller = AbortController::default();
        let signal = controller.signal();
        let guard = AbortOnDrop(Some(controller));
        let mut response = match select(std::pin::pin!(fetch.send_with_signal(&signal)), body_broke).await {
            Either::Right((Ok(broken), _)) => return Err(broken),
            Either::Right((Err(oneshot::Canceled), sending)) => sending.await?,
            Either::Left((response, _)) => response?,
        };
        let body = byte_stream(response.stream());
        let body = body.inspect(move |_| {
            let _alive_while_read = &guard;
        });
        Ok(Response {
            status: response.status_code(),
            headers: response.headers().entries().collect(),
            body: body.boxed_local(),
        })
    }
}

/// workerd ends a chunked upload cleanly when its stream fails, and the receiver takes it for whole.
/// So a failure is reported aside, and the stream stays open until the request is aborted.
fn stalling(
    chunks: ByteStream,
    report: oneshot::Sender<Broken>,
) -> impl futures::Stream<Item = worker::Result<Vec<u8>>> {
    stream::unfold((chunks, report), |(mut chunks, report)| async move {
        match chunks.next().await? {
            Ok(chunk) => Some((Ok(chunk.into()), (chunks, report))),
            Err(broken) => {
                report.send(broken).ok();
                std::future::pending().await
            }
        }
    })
}
