//! `Sandbox` over Token Factory's Sandboxes API: the service itself, or the local server.

mod api;
mod follow;
mod parts;
mod translate;
pub mod wire;

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use serde::de::IgnoredAny;

use super::http::{Body, Http};
use super::*;
use crate::clock;
use api::{Api, Idempotent};
use parts::{PART_BYTES, Parts};
use wire::{WhoAmI, limit};

/// A gateway answers for a slow spawn after 60 s; that answer is worth waiting for.
const START_TIMEOUT: Duration = Duration::from_secs(90);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);
const ACCOUNT_FRESH_MS: u64 = 30_000;
const LISTING_PAGE: usize = 1000;

/// The latest answer of `whoami` and its time, which the runs of one account may share.
#[derive(Clone, Default)]
pub struct KnownAccount(Rc<RefCell<Option<(u64, WhoAmI)>>>);

pub struct TokenFactory<H, S> {
    api: Api<H>,
    slots: S,
    known: KnownAccount,
}

impl<H: Http, S: Slots> TokenFactory<H, S> {
    pub fn new(http: H, slots: S, connection: Connection) -> Self {
        Self { api: Api { http, connection }, slots, known: KnownAccount::default() }
    }

    pub fn sharing(self, known: KnownAccount) -> Self {
        Self { known, ..self }
    }

    /// The account's limits and permissions, as the service states them now. A wrong address fails at once.
    pub async fn read_account(&self) -> Result<WhoAmI, Fault> {
        Ok(self.ask_who_am_i(api::BRIEF).await?.1)
    }

    async fn ask_who_am_i(&self, tries: u32) -> Result<(u64, WhoAmI), Fault> {
        let reply = self.api.send(Idempotent { tries, ..Idempotent::get("/whoami") }).await?;
        let read = (clock::now_ms(), reply.parse::<WhoAmI>("read the account's permissions")?);
        self.known.0.replace(Some(read.clone()));
        Ok(read)
    }

    async fn recent_account(&self) -> Result<(u64, WhoAmI), Fault> {
        let known = self.known.0.borrow().clone();
        match known.filter(|(read_at, _)| clock::now_ms() < read_at + ACCOUNT_FRESH_MS) {
            Some(known) => Ok(known),
            None => self.ask_who_am_i(api::PATIENT).await,
        }
    }

    pub async fn account(&self) -> Result<WhoAmI, Fault> {
        Ok(self.recent_account().await?.1)
    }

    /// `fault`, unless the cause is that the image is gone.
    async fn blaming(&self, image: &ImageId, fault: Fault) -> Fault {
        if self.has_image(image).await == Ok(false) { vanished(image) } else { fault }
    }

    async fn permitted(&self, permissions: &[&str]) -> Result<WhoAmI, Fault> {
        let account = self.account().await?;
        match permissions.iter().find(|permission| !account.may(permission)) {
            None => Ok(account),
            Some(missing) => Err(Fault::infrastructure(format!(
                "the sandbox service does not grant `{missing}` to this key; ask for access to Sandboxes, \
                 or use the local backend"
            ))),
        }
    }

    async fn store_file(&self, body: ByteStream) -> Result<String, Fault> {
        let unreachable = |broken| self.api.unreachable(&broken);
        let (body, digest) = self.api.http.hashing(body).map_err(unreachable)?;
        let reply =
            self.api.send_once(self.api.request("POST", "/files", Body::Stream(body)), UPLOAD_TIMEOUT);
        let stored: wire::StoredFile = reply.await.map_err(unreachable)?.parse("upload a file")?;
        if !stored.sha256.eq_ignore_ascii_case(&hex::encode(digest.await.map_err(unreachable)?)) {
            return Err(Fault::infrastructure("the sandbox service stored other bytes than were sent"));
        }
        translate::uuid(&stored.uuid)
    }

    /// A command that could not be followed or cancelled is not worth starting.
    pub async fn able_to_run(&self) -> Result<WhoAmI, Fault> {
        self.permitted(&["spawn", "list", "cancel"]).await
    }
}

impl<H: Http, S: Slots> Sandbox for TokenFactory<H, S> {
    fn can_branch(&self) -> bool {
        true
    }

    async fn upload(&self, body: ByteStream, clearance: Clearance) -> Result<UploadId, Fault> {
        if !clearance.covers(self.api.connection.backend) {
            return Err(Fault::infrastructure("this code is not cleared for this backend"));
        }
        // The service cannot delete a file, so none goes to it for a run that could not start.
        self.able_to_run().await?;
        let (parts, mut files) = (Parts::new(body), Vec::new());
        while files.is_empty() || parts.has_more() {
            files.push(self.store_file(parts.next(PART_BYTES)).await?);
        }
        Ok(parts::upload_of(&files))
    }

    async fn find_image(&self, tag: &str) -> Result<Option<ImageId>, Fault> {
        self.able_to_run().await?;
        let reply = self.api.send(Idempotent::get(&format!("/inspect/?{}", query("tag", tag)))).await?;
        match (reply.status, &reply.location) {
            (404, _) => Ok(None),
            (302, Some(location)) => {
                let last = location.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
                let image = ImageId(translate::uuid(last)?);
                // A tag may outlive its image.
                Ok(self.has_image(&image).await?.then_some(image))
            }
            _ => Err(reply.fault("look up an image")),
        }
    }

    async fn has_image(&self, image: &ImageId) -> Result<bool, Fault> {
        let reply = self.api.send(Idempotent::get(&format!("/inspect/{}/", image.0))).await?;
        if reply.status == 404 { Ok(false) } else { reply.parse("look at an image").map(|IgnoredAny| true) }
    }

    async fn tag_image(&self, image: &ImageId, tag: &str) -> Result<(), Fault> {
        let path = format!("/images/{}/tag", image.0);
        let call = Idempotent {
            method: "PATCH",
            json: Some(serde_json::json!({ "tag": tag })),
            ..Idempotent::get(&path)
        };
        match self.api.send(call).await? {
            reply if reply.status == 404 => Err(vanished(image)),
            reply => reply.parse("tag an image").map(|IgnoredAny| ()),
        }
    }

    async fn reserve(&self, claim: &Claim) -> Result<Turn, Fault> {
        let (read_at_ms, _) = self.recent_account().await?;
        let most = match &claim.pool {
            Pool::Spawns | Pool::ContainerPairs => self.able_to_run().await?.limit(limit::SPAWNS),
            Pool::Imports => self.permitted(&["import"]).await?.limit(limit::IMPORTS),
            Pool::Build(_) => self.permitted(&["set_image_tag"]).await.map(|_| Some(1))?,
        };
        if most == Some(0) {
            let pool = claim.pool.name();
            return Err(Fault::infrastructure(format!("the sandbox service allows this key no {pool}")));
        }
        self.slots.claim(claim, Limit { most: most.unwrap_or(u32::MAX.into()), read_at_ms }).await
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        self.slots.release(holder).await
    }

    async fn start(&self, job: &Job, marker: &str) -> Result<OperationId, StartError> {
        // However old: a restart during another request here would leave it unknown whether the job was sent.
        let known = self.known.0.borrow().clone();
        let account = match known {
            Some((_, account)) => account,
            None => self.account().await.map_err(StartError::Refused)?,
        };
        let (path, body) = match job {
            Job::Import { reference } => {
                ("/images/import", serde_json::to_vec(&translate::import(reference, &account)))
            }
            Job::Run(command) => {
                ("/instances", serde_json::to_vec(&translate::spawn(command, marker, &account)))
            }
        };
        let body = body.map_err(|error| StartError::Refused(Fault::infrastructure(error.to_string())))?;
        let reply =
            self.api.send_once(self.api.request("POST", path, Body::Whole(body)), START_TIMEOUT).await;
        let reply = reply.map_err(|broken| StartError::Unanswered(self.api.unreachable(&broken)))?;
        let purpose = "start a job";
        match reply.status {
            _ if reply.is_busy() => {
                // The limit may have been lowered.
                if let Some((read_at, _)) = self.known.0.borrow_mut().as_mut() {
                    *read_at = read_at.saturating_sub(ACCOUNT_FRESH_MS);
                }
                Err(StartError::Busy(reply.retry_after.unwrap_or(Duration::from_secs(1))))
            }
            400..500 if !reply.is_temporary() => Err(StartError::Refused(match job {
                // No call tells whether an upload is still there.
                Job::Run(command) if matches!(reply.status, 400 | 404) => {
                    let fault = Fault { is_loss: !command.uploads.is_empty(), ..reply.fault(purpose) };
                    self.blaming(&command.image, fault).await
                }
                _ => reply.fault(purpose),
            })),
            _ => (reply.parse::<wire::Created>(purpose))
                .and_then(|created| translate::uuid(&created.uuid).map(OperationId))
                .map_err(StartError::Unanswered),
        }
    }

    async fn find_started(
        &self,
        image: &ImageId,
        marker: &str,
        since_ms: u64,
    ) -> Result<Option<OperationId>, Fault> {
        // An age, unlike a time, does not depend on the two clocks agreeing.
        let age = clock::now_ms().saturating_sub(since_ms) / 1000 + 60;
        for offset in (0..).step_by(LISTING_PAGE).take(20) {
            let path = format!("/operations?kind=instance&since={age}s&limit={LISTING_PAGE}&offset={offset}");
            let page: Vec<wire::Operation> = self.api.get(&path, "list operations").await?;
            // Summaries carry no environment, so each candidate is read in full.
            let candidates =
                page.iter().filter(|summary| summary.image_uuid.as_ref().is_none_or(|id| *id == image.0));
            for uuid in candidates.filter_map(|summary| summary.uuid.as_deref()) {
                let operation = OperationId(translate::uuid(uuid)?);
                let env = match follow::state(&self.api, &operation).await {
                    Err(fault) if fault.is_loss => continue,
                    state => state?.metadata.env,
                };
                if env.get(MARKER_VARIABLE).and_then(Option::as_deref) == Some(marker) {
                    return Ok(Some(operation));
                }
            }
            if page.len() < LISTING_PAGE {
                break;
            }
        }
        Ok(None)
    }

    async fn follow(
        &self,
        job: &Job,
        operation: &OperationId,
        cursor: Option<u64>,
        on_output: &dyn Fn(u64, &[u8]),
    ) -> Result<Outcome, Fault> {
        let api = &self.api;
        let ended = match job {
            Job::Import { .. } => follow::poll(api, operation).await?,
            Job::Run(_) => follow::Follower { api, operation, cursor, on_output }.until_ended().await?,
        };
        match (translate::outcome(job, ended, &self.account().await?), job) {
            (Err(fault), Job::Run(command)) => Err(self.blaming(&command.image, fault).await),
            (outcome, _) => outcome,
        }
    }

    async fn fetch(&self, image: &ImageId, path: &str, limit: usize) -> Result<Fetched, Fault> {
        let route = format!("/inspect/{}/download?{}", image.0, query("path", path));
        let reply = self.api.send(Idempotent { limit, ..Idempotent::get(&route) }).await?;
        match reply.status {
            200 => Ok(reply.body.map_or(Fetched::TooLarge, Fetched::File)),
            422 => Ok(Fetched::Missing),
            // A missing image answers the same, and must not pass for a check that wrote no report.
            404 if self.has_image(image).await? => Ok(Fetched::Missing),
            404 => Err(vanished(image)),
            _ => Err(reply.fault("fetch a file from an image")),
        }
    }

    async fn cancel(&self, operation: &OperationId) -> Result<(), Fault> {
        let path = format!("/operations/{}", operation.0);
        let reply = self.api.send(Idempotent { method: "DELETE", ..Idempotent::get(&path) }).await?;
        match reply.status {
            200..300 | 404 | 409 => Ok(()),
            _ => Err(reply.fault("cancel an operation")),
        }
    }
}

fn vanished(image: &ImageId) -> Fault {
    Fault::loss(format!("the image {} is gone from the sandbox service", image.0))
}

fn query(name: &str, value: &str) -> String {
    format!("{name}={}", crate::text::percent_encoded(value))
}
