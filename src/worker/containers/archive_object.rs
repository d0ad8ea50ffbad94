//! One Durable Object for each run keeps its archives, since every new container needs them again.

use futures::{StreamExt, stream};
use worker::{
    DurableObject, Env, Method, Request, RequestInit, Response, Result, State, durable_object, js_sys,
    wasm_bindgen,
};

use super::ABANDONED;
use super::blobs::{Blobs, PART_BYTES};
use super::protocol::TRIES;
use crate::fault::Fault;
use crate::sandbox::ByteStream;
use crate::worker::patiently;

#[durable_object(alarm)]
pub struct ArchiveObject {
    state: State,
    blobs: Blobs,
}

impl DurableObject for ArchiveObject {
    fn new(state: State, _: Env) -> Self {
        Self { blobs: Blobs(state.storage().sql()), state }
    }

    async fn fetch(&self, mut request: Request) -> Result<Response> {
        let path = request.path();
        match request.method() {
            Method::Get => return self.contents(path),
            Method::Delete => return self.empty().await,
            Method::Put => self.blobs.write(&path, &request.bytes().await?)?,
            _ => {}
        }
        self.state.storage().set_alarm(ABANDONED).await?;
        Response::empty()
    }

    async fn alarm(&self) -> Result<Response> {
        self.empty().await
    }
}

impl ArchiveObject {
    async fn empty(&self) -> Result<Response> {
        self.state.storage().delete_all().await?;
        self.state.storage().delete_alarm().await?;
        Response::empty()
    }

    fn contents(&self, path: String) -> Result<Response> {
        if self.blobs.read(&format!("{path}/0"))?.is_none() {
            return Response::error("no such archive", 404);
        }
        let blobs = self.blobs.clone();
        let parts = (0_u32..).map_while(move |part| blobs.read(&format!("{path}/{part}")).transpose());
        Response::from_stream(stream::iter(parts))
    }
}

/// A run's archives, from outside their object.
pub struct Archives<'a> {
    pub env: &'a Env,
    pub run: &'a str,
}

impl Archives<'_> {
    async fn call(
        &self,
        method: Method,
        path: &str,
        body: Option<&[u8]>,
    ) -> std::result::Result<Response, Fault> {
        patiently(TRIES, async || {
            let mut init = RequestInit::new();
            init.with_method(method.clone())
                .with_body(body.map(|bytes| js_sys::Uint8Array::from(bytes).into()));
            let request = Request::new_with_init(&format!("https://object/{path}"), &init)?;
            self.env.durable_object("ARCHIVES")?.get_by_name(self.run)?.fetch_with_request(request).await
        })
        .await
    }

    /// Returns the size. Only one part is in memory at a time.
    pub async fn store(&self, name: &str, mut body: ByteStream) -> std::result::Result<u64, Fault> {
        let (mut pending, mut size, mut part) = (Vec::new(), 0, 0);
        loop {
            let chunk = body.next().await.transpose();
            let chunk =
                chunk.map_err(|broken| Fault::infrastructure(format!("the archive broke off: {broken}")))?;
            pending.extend_from_slice(chunk.as_deref().unwrap_or_default());
            if !pending.is_empty() && (pending.len() >= PART_BYTES || chunk.is_none()) {
                self.call(Method::Put, &format!("{name}/{part}"), Some(&pending)).await?;
                (size, part) = (size + pending.len() as u64, part + 1);
                pending.clear();
            }
            if chunk.is_none() {
                return Ok(size);
            }
        }
    }

    pub async fn read(&self, name: &str) -> std::result::Result<Response, Fault> {
        let response = self.call(Method::Get, name, None).await?;
        let expired =
            || Fault::infrastructure("the run stood still for so long that its archive was deleted");
        (response.status_code() == 200).then_some(response).ok_or_else(expired)
    }

    pub async fn renew(&self) -> std::result::Result<(), Fault> {
        self.call(Method::Post, "", None).await.map(drop)
    }

    pub async fn delete(&self) -> std::result::Result<(), Fault> {
        self.call(Method::Delete, "", None).await.map(drop)
    }
}
