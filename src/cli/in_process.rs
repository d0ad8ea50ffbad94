//! A run driven by this process.

use std::cell::RefCell;

use super::backend::Connected;
use super::interrupted;
use super::progress::Progress;
use crate::engine::{MemoryJournal, Runner};
use crate::fault::Fault;
use crate::report::Receipt;
use crate::sandbox::{Backend, ByteStream, Clearance};
use crate::source::Upload;
use crate::verify::{self, Request};

pub async fn verify(
    request: &Request,
    archive: ByteStream,
    backend: Backend,
    clearance: Clearance,
    progress: &Progress,
    stop: impl Future<Output = ()> + Clone,
) -> Result<Receipt, Fault> {
    let connected = Connected::to(backend).await?;
    let run = async {
        let source = tokio::select! {
            source = Upload::receive(archive, request.layout(), &connected.sandbox, clearance) => source?,
            () = stop.clone() => return Err(interrupted()),
        };
        let receipt = request.open(backend, backend.reason(request.visibility));
        let id = receipt.id.clone();
        let receipt = RefCell::new(receipt);
        let journal = MemoryJournal::new(|update| {
            progress.show(update);
            receipt.borrow_mut().apply(update.clone());
        });
        let close_on_stop = async {
            stop.await;
            journal.close();
            std::future::pending().await
        };
        let runner = Runner::new(&connected.sandbox, &journal, &id);
        tokio::select! {
            ended = verify::drive(&runner, request, &source, connected.images) => ended?,
            never = close_on_stop => never,
        };
        Ok(receipt.into_inner())
    };
    let result = run.await;
    connected.close().await;
    result
}
