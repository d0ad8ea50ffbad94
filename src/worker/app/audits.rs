//! Which pull requests are audited. An audit is then followed like any other change.

use serde::{Deserialize, Serialize};

use super::AppObject;
use super::changes::Subject;
use super::store::FOREVER;
use super::tasks::Task;
use crate::fault::Fault;
use crate::github::Purpose;
use crate::github::api::Pull;
use crate::github::{Refusal, Repository, asking};

/// The latest on a pull request. It holds for every push, until that closes.
#[derive(Serialize, Deserialize)]
struct Command {
    comment: u64,
    targets: Vec<String>,
}

fn command_key(repository: &Repository, pull: u64) -> String {
    format!("command/{}/{pull}", repository.id)
}

impl AppObject {
    /// The targets that were named, if this open pull request is to be audited.
    pub(super) fn asked_audit(
        &self,
        repository: &Repository,
        pull: &Pull,
    ) -> Result<Option<Vec<String>>, Fault> {
        let command = self.store.get::<Command>(&command_key(repository, pull.number))?;
        let labels = pull.labels.iter().map(|label| label.name.as_str());
        Ok(command
            .map(|command| command.targets)
            .or(asking::claims_speed(&pull.title, labels).then(Vec::new)))
    }

    /// Most pull requests have no audit, and cost no request for one.
    pub(super) fn notice_audit(
        &self,
        repository: &Repository,
        number: u64,
        open: Option<&Pull>,
    ) -> Result<(), Fault> {
        let is_asked = match open {
            Some(pull) => self.asked_audit(repository, pull)?.is_some(),
            None => self.store.remove(&command_key(repository, number)).map(|()| false)?,
        };
        if is_asked || self.change(repository, &Subject::Audit(number))?.is_some() {
            self.queue_now(repository, Task::Follow(Subject::Audit(number)))?;
        }
        Ok(())
    }

    pub(super) async fn obey(&self, repository: &Repository, pull: u64, comment: u64) -> Result<(), Refusal> {
        let client = self.client_for(repository, Purpose::Report)?;
        let Some((writer, text)) = client.comment(repository, comment).await? else { return Ok(()) };
        if !client.may_write(repository, &writer).await? {
            return Ok(());
        }
        if asking::asks_for_fix(&text) {
            return self.ask_for_fix(repository, pull, comment).await;
        }
        let key = command_key(repository, pull);
        let is_new = self.store.get::<Command>(&key)?.is_none_or(|latest| latest.comment < comment);
        let Some(targets) = asking::command(&text).filter(|_| is_new) else { return Ok(()) };
        self.store.put(&key, &Command { comment, targets }, FOREVER)?;
        let audit = self.change(repository, &Subject::Audit(pull))?;
        match audit.filter(|audit| audit.verdict.conclusion.is_some()) {
            Some(ended) => self.start_again(repository, ended)?,
            // The pull request is read first, as it may be closed.
            None => self.queue_now(repository, Task::Follow(Subject::Pull(pull)))?,
        }
        Ok(())
    }
}
