//! Tells GitHub how things stand: for each kind of run, one check run for a commit and one comment for a pull request.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::AppObject;
use super::changes::Subject;
use crate::fault::Fault;
use crate::github::Purpose;
use crate::github::check::{Conclusion, Verdict};
use crate::github::{Refusal, Repository, Sha};
use crate::receipt::Kind;

/// Once forgotten, the next word on a commit makes a new check run, which GitHub shows in place of the old.
const MEMORY: Duration = Duration::from_secs(30 * 86_400);

/// The latest check run of a commit. It is stored before it is sent, since GitHub's answer may be lost.
#[derive(Serialize, Deserialize)]
struct Posted {
    external_id: String,
    page: String,
    /// The round of the change whose verdict completed it.
    completed_for: Option<uuid::Uuid>,
    is_confirmed: bool,
}

fn key_suffix(kind: Kind) -> &'static str {
    if kind == Kind::Audit { "/audit" } else { "" }
}

fn key(repository: &Repository, head: &Sha, kind: Kind) -> String {
    format!("check/{}/{head}{}", repository.id, key_suffix(kind))
}

impl AppObject {
    /// The round whose result this check run shows, while it is the commit's latest.
    pub(super) fn round_shown(
        &self,
        repository: &Repository,
        head: &Sha,
        external_id: &str,
    ) -> Result<Option<uuid::Uuid>, Fault> {
        let posted = self.store.get::<Posted>(&key(repository, head, Kind::Verify))?;
        Ok(posted.filter(|posted| posted.external_id == external_id).and_then(|posted| posted.completed_for))
    }

    pub(super) async fn write_check(
        &self,
        repository: &Repository,
        head: &Sha,
        kind: Kind,
    ) -> Result<(), Refusal> {
        let key = key(repository, head, kind);
        // GitHub counts a commit's latest check run for every pull request that has that head, so the weakest speaks.
        let sharing = self
            .changes(repository)?
            .into_iter()
            .filter(|change| change.head == *head && change.subject.kind() == kind);
        let weakest = sharing.min_by_key(|change| change.verdict.conclusion);
        let posted = self.store.get::<Posted>(&key)?;
        let (verdict, round) = match (weakest, &posted) {
            (Some(change), _) => (change.verdict, change.round),
            (None, Some(posted)) if !posted.is_confirmed || posted.completed_for.is_none() => {
                (Verdict::cancelled(posted.page.clone()), uuid::Uuid::nil())
            }
            (None, _) => return Ok(()),
        };
        let completed_for = verdict.conclusion.map(|_| round);
        let is_current = |posted: &Posted| posted.completed_for == completed_for;
        if posted
            .as_ref()
            .is_some_and(|posted| posted.is_confirmed && is_current(posted) && posted.page == verdict.page)
        {
            return Ok(());
        }
        let client = self.client_for(repository, Purpose::Report)?;
        let existing = match &posted {
            Some(posted) => client.find_check(repository, head, kind, &posted.external_id).await?,
            None => None,
        };
        // A completed check run cannot start again.
        let (existing, external_id) = match posted {
            Some(posted) if is_current(&posted) || !matches!(existing, Some((_, true))) => {
                (existing, posted.external_id)
            }
            _ => (None, uuid::Uuid::new_v4().simple().to_string()),
        };
        let posted = Posted { external_id, page: verdict.page.clone(), completed_for, is_confirmed: false };
        self.store.put(&key, &posted, MEMORY)?;
        match existing {
            // Sending it again would double its annotations.
            Some((_, true)) => {}
            None if round.is_nil() => {}
            Some((id, false)) => {
                client
                    .write_check(repository, Some(id), &verdict.check_run(kind, &posted.external_id, None))
                    .await?
            }
            None => {
                client
                    .write_check(repository, None, &verdict.check_run(kind, &posted.external_id, Some(head)))
                    .await?
            }
        }
        Ok(self.store.put(&key, &Posted { is_confirmed: true, ..posted }, MEMORY)?)
    }

    /// Only a regression or a BLOCK starts one. Later results replace its text.
    pub(super) async fn write_comment(
        &self,
        repository: &Repository,
        pull: u64,
        kind: Kind,
    ) -> Result<(), Refusal> {
        let subject = if kind == Kind::Audit { Subject::Audit(pull) } else { Subject::Pull(pull) };
        let settled = self.change(repository, &subject)?.filter(|change| change.verdict.conclusion.is_some());
        let (Some(change), Some(app)) = (settled.filter(|change| change.settings.comment), self.app()?)
        else {
            return Ok(());
        };
        let key = format!("comment/{}/{pull}{}", repository.id, key_suffix(kind));
        let has_broken = change.verdict.conclusion == Some(Conclusion::Failure);
        if !has_broken && self.store.get::<bool>(&key)?.is_none() {
            return Ok(());
        }
        self.store.put(&key, &true, MEMORY * 12)?;
        let client = self.client_for(repository, Purpose::Report)?;
        let existing = client.find_comment(repository, pull, kind, app.id).await?;
        if existing.is_none() && !has_broken {
            return Ok(());
        }
        match client
            .write_comment(repository, pull, existing, &change.verdict.comment(kind, &change.head))
            .await
        {
            // As in a conversation that is locked. The check run has said it all.
            Err(refusal) if refusal.is_final() => Ok(()),
            written => written,
        }
    }
}
