//! One type for a sandbox that is chosen at run time, as a trait with `async fn` has no `dyn`.

use super::*;

pub enum Either<L, R> {
    Left(L),
    Right(R),
}

macro_rules! on_either {
    ($either:ident.$($call:tt)*) => {
        match $either {
            Either::Left(sandbox) => sandbox.$($call)*,
            Either::Right(sandbox) => sandbox.$($call)*,
        }
    };
}

// A method that is left out here would silently get the trait's default.
#[deny(clippy::missing_trait_methods)]
impl<L: Sandbox, R: Sandbox> Sandbox for Either<L, R> {
    fn can_branch(&self) -> bool {
        on_either!(self.can_branch())
    }

    async fn upload(&self, body: ByteStream, clearance: Clearance) -> Result<UploadId, Fault> {
        on_either!(self.upload(body, clearance).await)
    }

    async fn find_image(&self, tag: &str) -> Result<Option<ImageId>, Fault> {
        on_either!(self.find_image(tag).await)
    }

    async fn has_image(&self, image: &ImageId) -> Result<bool, Fault> {
        on_either!(self.has_image(image).await)
    }

    async fn tag_image(&self, image: &ImageId, tag: &str) -> Result<(), Fault> {
        on_either!(self.tag_image(image, tag).await)
    }

    async fn reserve(&self, claim: &Claim) -> Result<Turn, Fault> {
        on_either!(self.reserve(claim).await)
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        on_either!(self.release(holder).await)
    }

    async fn start(&self, job: &Job, marker: &str) -> Result<OperationId, StartError> {
        on_either!(self.start(job, marker).await)
    }

    async fn find_started(
        &self,
        image: &ImageId,
        marker: &str,
        since_ms: u64,
    ) -> Result<Option<OperationId>, Fault> {
        on_either!(self.find_started(image, marker, since_ms).await)
    }

    async fn follow(
        &self,
        job: &Job,
        operation: &OperationId,
        cursor: Option<u64>,
        on_output: &dyn Fn(u64, &[u8]),
    ) -> Result<Outcome, Fault> {
        on_either!(self.follow(job, operation, cursor, on_output).await)
    }

    async fn fetch(&self, image: &ImageId, path: &str, limit: usize) -> Result<Fetched, Fault> {
        on_either!(self.fetch(image, path, limit).await)
    }

    async fn cancel(&self, operation: &OperationId) -> Result<(), Fault> {
        on_either!(self.cancel(operation).await)
    }

    fn deployed_image(&self, name: &str) -> Option<ImageId> {
        on_either!(self.deployed_image(name))
    }

    fn ignores_repeats(&self) -> bool {
        on_either!(self.ignores_repeats())
    }

    fn container_of(&self, operation: &OperationId) -> Option<String> {
        on_either!(self.container_of(operation))
    }

    async fn refusals(&self, operation: &OperationId) -> Result<Option<Refusals>, Fault> {
        on_either!(self.refusals(operation).await)
    }

    async fn discard(&self, image: &ImageId) -> Result<(), Fault> {
        on_either!(self.discard(image).await)
    }

    async fn close(&self) -> Result<(), Fault> {
        on_either!(self.close().await)
    }
}
