//! `Sandbox` over Token Factory's Sandboxes API: the service itself, or the local server.

mod api;
mod follow;
mod translate;
pub mod wire;

#[cfg(test)]
mod tests;

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Duration;

use futures::TryStreamExt;
use sha2::{Digest, Sha256};

use super::http::{Body, Http};
use super::*;
use crate::clock;
use api::{Api, Idempotent};
use wire::{WhoAmI, limit};

/// A gateway answers for a slow spawn after 60 s; that answer is worth waiting for.
const START_TIMEOUT: Duration = Duration::from_secs(90);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(600);
const ACCOUNT_FRESH_MS: u64 = 30_000;
const LISTING_PAGE: usize = 1000;

pub struct TokenFactory<H, S> {
    api: Api<H>,
    slots: S,
    account: RefCell<Option<(u64, WhoAmI)>>,
}

impl<H: Http, S: Slots> TokenFactory<H, S> {
    pub fn new(http: H, slots: S, connection: Connection) -> Self {
        Self { api: Api { http, connection }, slots, account: RefCell::new(None) }
    }

    /// The account's limits and permissions, as the service states them now.
    pub async fn account(&self) -> Result<WhoAmI, Fault> {
        let known = self.account.borrow().clone();
        let tries = match known {
            Some((read_at, account)) if clock::now_ms() < read_at + ACCOUNT_FRESH_MS => return Ok(account),
            Some(_) => api::PATIENT,
            None => api::BRIEF,
        };
        let reply = self.api.send(Idempotent { tries, ..Idempotent::get("/whoami") }).await?;
        let account: WhoAmI = reply.parse("read the account's permissions")?;
        self.account.replace(Some((clock::now_ms(), account.clone())));
        Ok(account)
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
        let digest = Rc::new(RefCell::new(Sha256::new()));
        let hashing = Rc::clone(&digest);
        let body = Body::Stream(Box::pin(body.inspect_ok(move |chunk| hashing.borrow_mut().update(chunk))));
        let reply = self.api.send_once(self.api.request("POST", "/files", body), UPLOAD_TIMEOUT).await;
        let stored: wire::StoredFile =
            reply.map_err(|broken| self.api.unreachable(&broken))?.parse("upload a file")?;
        if !stored.sha256.eq_ignore_ascii_case(&hex::encode(digest.take().finalize())) {
            return Err(Fault::infrastructure("the sandbox service stored other bytes than were sent"));
        }
        Ok(UploadId(translate::uuid(&stored.uuid)?))
    }

    async fn find_image(&self, tag: &str) -> Result<Option<ImageId>, Fault> {
        self.able_to_run().await?;
        let reply = self.api.send(Idempotent::get(&format!("/inspect/?{}", query("tag", tag)))).await?;
        match (reply.status, &reply.location) {
            (404, _) => Ok(None),
            (302, Some(location)) => {
                let last = location.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
                Ok(Some(ImageId(translate::uuid(last)?)))
            }
            _ => Err(reply.fault("look up an image")),
        }
    }

    async fn tag_image(&self, image: &ImageId, tag: &str) -> Result<(), Fault> {
        let path = format!("/images/{}/tag", image.0);
        let call = Idempotent {
            method: "PATCH",
            json: Some(serde_json::json!({ "tag": tag })),
            ..Idempotent::get(&path)
        };
        self.api.send(call).await?.parse::<serde::de::IgnoredAny>("tag an image").map(drop)
    }

    async fn reserve(&self, pool: &Pool, holder: &str) -> Result<bool, Fault> {
        let limit = match pool {
            Pool::Spawns | Pool::ContainerPairs => self.able_to_run().await?.limit(limit::SPAWNS),
            Pool::Imports => self.permitted(&["import"]).await?.limit(limit::IMPORTS),
            Pool::Build(_) => self.permitted(&["set_image_tag"]).await.map(|_| Some(1))?,
        };
        match limit {
            Some(0) => {
                Err(Fault::infrastructure(format!("the sandbox service allows this key no {}", pool.name())))
            }
            Some(limit) => self.slots.acquire(pool, holder, limit).await,
            None => Ok(true),
        }
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        self.slots.release(holder).await
    }

    async fn start(&self, job: &Job, marker: &str) -> Result<OperationId, StartError> {
        let account = self.account().await.map_err(StartError::Refused)?;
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
                Err(StartError::Busy(reply.retry_after.unwrap_or(Duration::from_secs(1))))
            }
            400..500 if !reply.is_temporary() => Err(StartError::Refused(reply.fault(purpose))),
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
                let env = follow::state(&self.api, &operation).await?.metadata.env;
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
        translate::outcome(job, ended, &self.account().await?)
    }

    async fn fetch(&self, image: &ImageId, path: &str, limit: usize) -> Result<Fetched, Fault> {
        let route = format!("/inspect/{}/download?{}", image.0, query("path", path));
        let reply = self.api.send(Idempotent { limit, ..Idempotent::get(&route) }).await?;
        match reply.status {
            200 => Ok(reply.body.map_or(Fetched::TooLarge, Fetched::File)),
            422 => Ok(Fetched::Missing),
            // A missing image answers the same, and must not pass for a check that wrote no report.
            404 => {
                let image = format!("/inspect/{}/", image.0);
                self.api
                    .get::<serde::de::IgnoredAny>(&image, "find a step's image")
                    .await
                    .map(|_| Fetched::Missing)
            }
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

fn query(name: &str, value: &str) -> String {
    format!("{name}={}", crate::text::percent_encoded(value))
}
