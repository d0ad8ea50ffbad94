//! The runtime's streams, read and written through one buffer each. The `worker` crate makes a new array of every
//! 4 KB, which is slow, and which the collector frees only some 60 MB later.

use bytes::Bytes;
use futures::{StreamExt, stream};
use worker::js_sys::{Promise, Uint8Array};
use worker::wasm_bindgen::prelude::*;
use worker::wasm_bindgen_futures::{JsFuture, spawn_local};
use worker::web_sys::ReadableStream;

use crate::sandbox::http::{Broken, ByteStream};

/// Most bodies are small, so a buffer grows only once a read has filled it.
const FIRST_BUFFER: u32 = 16 << 10;
const LARGEST_BUFFER: u32 = 256 << 10;

#[wasm_bindgen]
extern "C" {
    #[wasm_bindgen(js_name = ReadableStreamBYOBReader)]
    type RawReader;
    #[wasm_bindgen(constructor, catch, js_class = "ReadableStreamBYOBReader")]
    fn new(stream: &ReadableStream) -> Result<RawReader, JsValue>;
    #[wasm_bindgen(method)]
    fn read(this: &RawReader, buffer: &Uint8Array) -> Promise;
    #[wasm_bindgen(method)]
    fn cancel(this: &RawReader) -> Promise;

    type Read;
    #[wasm_bindgen(method, getter)]
    fn done(this: &Read) -> bool;
    #[wasm_bindgen(method, getter)]
    fn value(this: &Read) -> Uint8Array;

    type Writable;
    #[wasm_bindgen(method, js_name = getWriter)]
    fn writer(this: &Writable) -> RawWriter;

    type RawWriter;
    #[wasm_bindgen(method)]
    fn write(this: &RawWriter, bytes: &Uint8Array) -> Promise;
    #[wasm_bindgen(method)]
    fn close(this: &RawWriter) -> Promise;

    type IdentityTransformStream;
    #[wasm_bindgen(constructor)]
    fn new() -> IdentityTransformStream;
    #[wasm_bindgen(method, getter)]
    fn readable(this: &IdentityTransformStream) -> ReadableStream;
    #[wasm_bindgen(method, getter)]
    fn writable(this: &IdentityTransformStream) -> Writable;

    #[wasm_bindgen(extends = Writable, js_namespace = crypto)]
    type DigestStream;
    #[wasm_bindgen(constructor, catch, js_namespace = crypto)]
    fn new(algorithm: &str) -> Result<DigestStream, JsValue>;
    #[wasm_bindgen(method, getter)]
    fn digest(this: &DigestStream) -> Promise;
}

fn broken(error: JsValue) -> Broken {
    worker::Error::from(error).into()
}

async fn settled(promise: Promise) -> Result<JsValue, Broken> {
    JsFuture::from(promise).await.map_err(broken)
}

/// What has arrived is passed on at once, however little. Empty for a request or response that has no body.
pub fn byte_stream(body: Option<ReadableStream>) -> ByteStream {
    let Some(body) = body else { return stream::empty().boxed_local() };
    let reader = match RawReader::new(&body) {
        Ok(raw) => Reader { raw, buffer: Uint8Array::new_with_length(FIRST_BUFFER), has_ended: false },
        Err(error) => return stream::iter([Err(broken(error))]).boxed_local(),
    };
    let chunks =
        stream::try_unfold(reader, async |mut reader| Ok(reader.next().await?.map(|chunk| (chunk, reader))));
    chunks.fuse().boxed_local()
}

struct Reader {
    raw: RawReader,
    buffer: Uint8Array,
    has_ended: bool,
}

impl Reader {
    async fn next(&mut self) -> Result<Option<Bytes>, Broken> {
        let size = self.buffer.length();
        let read: Read = settled(self.raw.read(&self.buffer)).await?.unchecked_into();
        self.has_ended = read.done();
        if self.has_ended {
            return Ok(None);
        }
        // A read takes the buffer over, and gives it back with the bytes.
        let filled = read.value();
        self.buffer = match filled.length() == size && size < LARGEST_BUFFER {
            true => Uint8Array::new_with_length(size * 4),
            false => Uint8Array::new(&filled.buffer()),
        };
        Ok(Some(filled.to_vec().into()))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        if !self.has_ended {
            let cancelled = settled(self.raw.cancel());
            spawn_local(async { drop(cancelled.await) });
        }
    }
}

pub struct Writer {
    raw: RawWriter,
    buffer: Uint8Array,
}

impl Writer {
    fn to(stream: &Writable) -> Self {
        Self { raw: stream.writer(), buffer: Uint8Array::new_with_length(LARGEST_BUFFER) }
    }

    /// With the stream from which the bytes can be read.
    pub fn pipe() -> (Self, ReadableStream) {
        let pipe = IdentityTransformStream::new();
        (Self::to(&pipe.writable()), pipe.readable())
    }

    /// With the digest, which comes once the writer is closed.
    pub fn sha256() -> Result<(Self, impl Future<Output = Result<Vec<u8>, Broken>>), Broken> {
        let stream = DigestStream::new("SHA-256").map_err(broken)?;
        let writer = Self::to(&stream);
        Ok((writer, async move { Ok(Uint8Array::new(&settled(stream.digest()).await?).to_vec()) }))
    }

    /// Returns once the other end has taken the bytes, so the buffer is free again.
    pub async fn write(&self, bytes: &[u8]) -> Result<(), Broken> {
        for piece in bytes.chunks(LARGEST_BUFFER as usize) {
            let view = self.buffer.subarray(0, piece.len() as u32);
            view.copy_from(piece);
            settled(self.raw.write(&view)).await?;
        }
        Ok(())
    }

    pub async fn close(&self) -> Result<(), Broken> {
        settled(self.raw.close()).await.map(drop)
    }
}
