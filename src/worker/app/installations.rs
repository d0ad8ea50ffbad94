//! Follows the App's access to repositories, and asks again for the deliveries that never arrived.

use std::time::Duration;

use super::AppObject;
use super::changes::Subject;
use super::runs::Listed;
use super::store::FOREVER;
use super::tasks::{DELIVERY_LIFE, Task};
use crate::clock;
use crate::fault::Fault;
use crate::github::Purpose;
use crate::github::{Refusal, Repository};
use crate::worker::run_object::RunHandle;
use crate::worker::{log, settings};

/// A delivery is listed only once it has timed out, and a failed one is asked for again in later sweeps.
const SWEEP_OVERLAP_MS: u64 = 3_600_000;
const MOST_REDELIVERIES: u32 = 3;

fn key(repository: u64) -> String {
    format!("repository/{repository}")
}

impl AppObject {
    pub(super) fn repository(&self, id: u64) -> Result<Option<Repository>, Fault> {
        self.store.get(&key(id))
    }

    pub(super) fn repositories(&self) -> Result<Vec<Repository>, Fault> {
        self.store.all("repository/")
    }

    /// Those with the App that have or had this name, which may pass from one to another. Who has it now comes first.
    pub(super) fn repositories_named(&self, name: &str) -> Result<Vec<Repository>, Fault> {
        let named = [self.repositories()?, self.store.all("former-name/")?].concat();
        let named = named.iter().filter(|known| known.name.to_string().eq_ignore_ascii_case(name));
        let now = named.filter_map(|known| self.repository(known.id).transpose());
        now.filter(|now| !matches!(now, Ok(Repository { installation: None, .. }))).collect()
    }

    /// A delivery need not name the installation, and an old one may name an earlier one.
    pub(super) fn remember(&self, repository: &Repository) -> Result<(), Fault> {
        let known = self.repository(repository.id)?;
        if let Some(known) = known.as_ref().filter(|known| known.name != repository.name) {
            self.store.keep(&format!("former-name/{}/{}", known.id, known.name), known)?;
        }
        let installation = repository.installation.max(known.and_then(|known| known.installation));
        self.store.keep(&key(repository.id), &Repository { installation, ..repository.clone() })
    }

    pub(super) async fn review_access(&self, repository: &Repository) -> Result<(), Refusal> {
        self.tokens.borrow_mut().retain(|(id, _), _| *id != repository.id);
        let Some(installation) = self.app_client()?.installation(&repository.name).await? else {
            return self.forget(repository).await;
        };
        let repository = &Repository { installation: Some(installation.id), ..repository.clone() };
        self.drop_families_unless_public(repository).await?;
        if installation.suspended_at.is_some() {
            for change in
                self.changes(repository)?.iter().filter(|change| change.verdict.conclusion.is_none())
            {
                self.retire(repository, change).await?;
            }
            return Ok(());
        }
        self.store.put(&key(repository.id), repository, FOREVER)?;
        // Pull requests that were open before the App came need their check too.
        let open = self.client_for(repository, Purpose::Report)?.open_pulls(repository).await?;
        let known = self.changes(repository)?.into_iter().map(|change| change.subject);
        let mut subjects = open.iter().map(|pull| Subject::Pull(pull.number)).chain(known);
        Ok(subjects.try_for_each(|subject| self.queue_now(repository, Task::Follow(subject)))?)
    }

    /// The App has lost the repository: nothing of it stays.
    async fn forget(&self, repository: &Repository) -> Result<(), Refusal> {
        for run in self
            .store
            .all::<Listed>("run/")?
            .iter()
            .filter(|run| run.access.repository == Some(repository.id))
        {
            RunHandle::new(&self.env, &run.row.id)?.erase().await?;
            self.store.remove(&run.key())?;
        }
        // It may have been added again meanwhile, and its new tasks must stay.
        if self.app_client()?.installation(&repository.name).await?.is_some() {
            return Ok(());
        }
        for kind in
            ["task", "change", "check", "comment", "command", "fix", "families", "ended", "former-name"]
        {
            self.store.remove_all(&format!("{kind}/{}/", repository.id))?;
        }
        Ok(self.store.remove(&key(repository.id))?)
    }

    /// Returns the time of the next sweep; `None` while there is no App.
    pub(super) async fn sweep_if_due(&self) -> Result<Option<u64>, Fault> {
        if self.app()?.is_none() {
            return Ok(None);
        }
        let (now, period) = (clock::now_ms(), settings::sweep_period(&self.env).as_millis() as u64);
        let (tried, swept) = self.store.get::<(u64, u64)>("swept")?.unwrap_or((0, now));
        if now < tried + period {
            return Ok(Some(tried + period));
        }
        self.expire_details()?;
        let oldest = now.saturating_sub((DELIVERY_LIFE - Duration::from_secs(86_400)).as_millis() as u64);
        let result = self.sweep(swept.saturating_sub(SWEEP_OVERLAP_MS).max(oldest)).await;
        let result = result
            .inspect_err(|refusal| log::failure(None, format_args!("the sweep failed: {}", refusal.message)));
        self.store.put("swept", &(now, if result.is_ok() { now } else { swept }), FOREVER)?;
        Ok(Some(now + period))
    }

    async fn sweep(&self, since_ms: u64) -> Result<(), Refusal> {
        let client = self.app_client()?;
        let mut deliveries = client.deliveries_since(since_ms).await?;
        deliveries.sort_by(|a, b| a.guid.cmp(&b.guid));
        deliveries.dedup_by(|a, b| a.guid == b.guid);
        for delivery in deliveries {
            let key = format!("redelivery/{}", delivery.guid);
            let asked = self.store.get::<u32>(&key)?.unwrap_or(0);
            if asked < MOST_REDELIVERIES
                && self.store.get::<bool>(&format!("delivery/{}", delivery.guid))?.is_none()
            {
                self.store.put(&key, &(asked + 1), DELIVERY_LIFE)?;
                client.redeliver(delivery.id).await?;
            }
        }
        Ok(())
    }
}
