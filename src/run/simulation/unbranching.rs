//! The simulated service made to act as containers do: it cannot branch, and a sandbox may be lost.

use std::rc::Rc;

use super::host::Life;
use super::weather::Trap;
use crate::fault::Fault;
use crate::sandbox::*;

pub struct Unbranching<S>(pub S, pub Rc<Life>);

impl<S: Sandbox> Sandbox for Unbranching<S> {
    fn can_branch(&self) -> bool {
        false
    }

    async fn upload(&self, body: ByteStream, clearance: Clearance) -> Result<UploadId, Fault> {
        self.0.upload(body, clearance).await
    }

    async fn find_image(&self, tag: &str) -> Result<Option<ImageId>, Fault> {
        self.0.find_image(tag).await
    }

    async fn has_image(&self, _: &ImageId) -> Result<bool, Fault> {
        Ok(false)
    }

    async fn tag_image(&self, image: &ImageId, tag: &str) -> Result<(), Fault> {
        self.0.tag_image(image, tag).await
    }

    async fn reserve(&self, claim: &Claim) -> Result<Turn, Fault> {
        self.0.reserve(claim).await
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        self.0.release(holder).await
    }

    async fn start(&self, job: &Job, marker: &str) -> Result<OperationId, StartError> {
        self.0.start(job, marker).await
    }

    async fn find_started(
        &self,
        image: &ImageId,
        marker: &str,
        since_ms: u64,
    ) -> Result<Option<OperationId>, Fault> {
        self.0.find_started(image, marker, since_ms).await
    }

    async fn follow(
        &self,
        job: &Job,
        operation: &OperationId,
        cursor: Option<u64>,
        on_output: &dyn Fn(u64, &[u8]),
    ) -> Result<Outcome, Fault> {
        let outcome = self.0.follow(job, operation, cursor, on_output).await?;
        let is_in_container = matches!(job, Job::Run(command) if command.user == User::Unprivileged);
        let is_lost = is_in_container
            && self.1.world.weather.strikes(Trap::ContainerLost, &format!("{} container", self.1.run.id));
        Ok(if is_lost { Outcome { exit: Exit::Lost, ..outcome } } else { outcome })
    }

    async fn fetch(&self, image: &ImageId, path: &str, limit: usize) -> Result<Fetched, Fault> {
        self.0.fetch(image, path, limit).await
    }

    async fn cancel(&self, operation: &OperationId) -> Result<(), Fault> {
        self.0.cancel(operation).await
    }
}
