//! What the home page and a repository's page show to one viewer.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;

use super::access::Sight;
use super::changes::Change;
use super::runs::Listed;
use super::{Access, AppObject, Viewer};
use crate::clock;
use crate::fault::Fault;
use crate::github::Repository;
use crate::github::check::Conclusion;
use crate::report::page::{OpenChange, OpenChanges, Operation, Overview};
use crate::sandbox::Visibility;
use crate::worker::settings;

const RUNS_SHOWN: usize = 30;
const RUNS_READ_AT_ONCE: u32 = 200;

impl AppObject {
    /// `before` is the `older` of the page before.
    pub(super) async fn overview(&self, viewer: &Viewer, before: Option<&str>) -> Result<Overview, Fault> {
        let mut sights = self.sights(viewer).await?;
        let (installed, others): (Vec<_>, Vec<_>) =
            self.repositories()?.into_iter().partition(|known| known.installation.is_some());
        let seen = installed.iter().filter(|known| sights.contains_key(&known.id));
        let mut overview = Overview {
            repositories: seen.map(|known| known.name.to_string()).collect(),
            operation: (*viewer == Viewer::Operator).then(|| self.operation()).transpose()?,
            is_first_page: before.is_none(),
            ..Overview::default()
        };
        let mut unasked: BTreeSet<u64> = others.iter().map(|known| known.id).collect();
        let kept_ms = settings::keep(&self.env).as_millis() as u64;
        let first = format!("run/{}", clock::rfc3339(clock::now_ms().saturating_sub(kept_ms)));
        let mut last = format!("run/{}", before.unwrap_or("~"));
        while overview.runs.len() <= RUNS_SHOWN {
            let mut runs: Vec<Listed> = self.store.between(&first, &last, RUNS_READ_AT_ONCE)?;
            runs.retain(|run| run.key() != last);
            let Some(oldest) = runs.last() else { break };
            last = oldest.key();
            // Once GitHub has failed, the page does not wait for it again.
            if *viewer != Viewer::Operator && !overview.is_incomplete {
                let due = runs.iter().filter_map(|run| run.access.repository).filter(|id| unasked.remove(id));
                overview.is_incomplete = !self.add_uninstalled(due.collect(), &mut sights).await;
            }
            let is_listed = |Access { repository, visibility }: &Access| match repository
                .and_then(|id| sights.get(&id))
            {
                Some(sight) => *sight == Sight::All || *visibility == Visibility::Public,
                // The address of a public upload is for whoever was given it.
                None => *viewer == Viewer::Operator,
            };
            overview.runs.extend(runs.into_iter().filter(|run| is_listed(&run.access)).map(|run| run.row));
        }
        let has_older = overview.runs.len() > RUNS_SHOWN;
        overview.runs.truncate(RUNS_SHOWN);
        overview.older = overview.runs.last().filter(|_| has_older).map(|row| row.position());
        Ok(overview)
    }

    /// These repositories of dry runs are in no installation's list. `false` when GitHub left one of them unknown.
    async fn add_uninstalled(&self, ids: Vec<u64>, sights: &mut BTreeMap<u64, Sight>) -> bool {
        let is_public = async |id| {
            self.may_read(
                &Viewer::Anonymous,
                &Access { visibility: Visibility::Public, repository: Some(id) },
            )
            .await
        };
        let answers = join_all(ids.iter().map(|id| is_public(*id))).await;
        sights.extend(
            ids.iter()
                .zip(&answers)
                .filter(|(_, answer)| **answer == Ok(true))
                .map(|(id, _)| (*id, Sight::Public)),
        );
        answers.iter().all(Result::is_ok)
    }

    fn operation(&self) -> Result<Operation, Fault> {
        let has_github_token = settings::github_token(&self.env).is_some();
        Ok(Operation { has_app: self.app()?.is_some(), has_github_token, budget: self.budget()? })
    }

    /// `None` for a repository that is unknown, or that the viewer may not read. It may have another name by now.
    pub(super) async fn open_changes(
        &self,
        viewer: &Viewer,
        name: &str,
    ) -> Result<Option<OpenChanges>, Fault> {
        // Whatever the name: a failure of GitHub's must not tell which names exist.
        let sights = self.sights(viewer).await?;
        for repository in self.repositories_named(name)? {
            // A user's list lacks what they read only as a member of its enterprise.
            let access = Access { visibility: Visibility::Private, repository: Some(repository.id) };
            if sights.contains_key(&repository.id) || self.may_read(viewer, &access).await == Ok(true) {
                return self.changes_of(&repository).map(Some);
            }
        }
        Ok(None)
    }

    fn changes_of(&self, repository: &Repository) -> Result<OpenChanges, Fault> {
        let url = format!("{}/{}", settings::github(&self.env)?.web, repository.name);
        let changes = self.changes(repository)?;
        let shown = changes.iter().filter(|change| change.verdict.conclusion != Some(Conclusion::Skipped));
        let open = |change: &Change| {
            Some(OpenChange {
                number: change.subject.pull()?,
                title: change.title.clone(),
                head: change.head.to_string(),
                run: change.run.clone(),
                is_running: change.verdict.conclusion.is_none() || change.is_stale,
                has_passed: change.verdict.conclusion == Some(Conclusion::Success),
                kind: change.subject.kind(),
                evidence: change.verdict.evidence,
                verdict: change.verdict.audit,
                reason: change.verdict.reason.clone(),
                next: change.next.clone(),
                upgrades: change.verdict.upgrades.clone(),
            })
        };
        Ok(OpenChanges { name: repository.name.to_string(), url, changes: shown.filter_map(open).collect() })
    }
}
