//! The check run's button that accepts changed calls.

use super::AppObject;
use super::changes::Change;
use crate::github::check::Verdict;
use crate::github::{Purpose, Refusal, Repository, Sha};
use crate::worker::run_object::RunHandle;

impl AppObject {
    /// Only what that very check run lists is accepted: a push or a re-run may have found other calls since.
    pub(super) async fn accept(
        &self,
        repository: &Repository,
        head: &Sha,
        check: &str,
        login: &str,
    ) -> Result<(), Refusal> {
        let round = self.round_shown(repository, head, check)?;
        let is_shown = |change: &Change| {
            Some(change.round) == round && change.verdict.can_be_accepted && !change.is_stale
        };
        let Some(change) = self.changes(repository)?.into_iter().find(is_shown) else { return Ok(()) };
        if !self.client_for(repository, Purpose::Report)?.may_write(repository, login).await? {
            return Ok(());
        }
        let receipt = match &change.run {
            Some(run) => RunHandle::new(&self.env, run)?.accept(login, head).await?,
            None => None,
        };
        // With the run gone, no receipt could say who accepted what.
        let Some(receipt) = receipt else { return Ok(self.start_again(repository, change)?) };
        let verdict = Verdict::of(&receipt, change.settings, change.verdict.page.clone());
        let next = receipt.answer_if_accepted().map(|rest| rest.next);
        // A new round gets a new check run, which has no button.
        Ok(self.announce(repository, &Change { verdict, next, round: uuid::Uuid::new_v4(), ..change })?)
    }
}
