//! The App's queue. A task brings one thing in line with what is true now, so it can be repeated at any time.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::AppObject;
use super::changes::{Change, Subject};
use crate::clock;
use crate::fault::Fault;
use crate::github::webhook::{News, Notice};
use crate::github::{Refusal, Repository, Sha};
use crate::receipt::Kind;
use crate::worker::log;

/// GitHub keeps deliveries for three days.
pub const DELIVERY_LIFE: Duration = Duration::from_secs(4 * 86_400);
const LONGEST_TURN_MS: u64 = 120_000;
const LONGEST_BACKOFF_MS: u64 = 900_000;
/// A task that has failed for this long is given up. Its check then stays unfinished, and goes on blocking.
const TASK_LIFE: Duration = Duration::from_secs(3 * 86_400);

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Task {
    /// Starts, replaces or closes its run.
    Follow(Subject),
    /// Takes the result of its run, if that has ended.
    Collect(Subject),
    Rerun(Sha, Kind),
    /// Both of the commit's check runs.
    Check(Sha),
    Comment(u64, Kind),
    Command {
        pull: u64,
        comment: u64,
    },
    Accept {
        head: Sha,
        check: String,
        login: String,
    },
    Access,
}

#[derive(PartialEq, Serialize, Deserialize)]
struct Queued {
    repository: u64,
    task: Task,
    due_ms: u64,
    failures: u32,
    /// Tells a task that was queued again while it ran from the one that ran.
    ticket: uuid::Uuid,
}

impl Queued {
    fn key(&self) -> String {
        let name = match &self.task {
            Task::Follow(subject) => format!("follow/{}", subject.key()),
            Task::Collect(subject) => format!("collect/{}", subject.key()),
            Task::Rerun(head, kind) => format!("rerun/{kind:?}/{head}"),
            Task::Check(head) => format!("check/{head}"),
            Task::Comment(pull, kind) => format!("comment/{kind:?}/{pull}"),
            Task::Command { comment, .. } => format!("command/{comment}"),
            // A reader's click must not take the place of a writer's.
            Task::Accept { check, login, .. } => format!("accept/{check}/{login}"),
            Task::Access => "access".to_owned(),
        };
        format!("task/{}/{name}", self.repository)
    }
}

impl AppObject {
    pub(super) fn queue(&self, repository: u64, task: Task, delay: Duration) -> Result<(), Fault> {
        let due_ms = clock::now_ms() + delay.as_millis() as u64;
        let queued = Queued { repository, task, due_ms, failures: 0, ticket: uuid::Uuid::new_v4() };
        self.store.put(&queued.key(), &queued, TASK_LIFE)
    }

    pub(super) fn queue_now(&self, repository: &Repository, task: Task) -> Result<(), Fault> {
        self.queue(repository.id, task, Duration::ZERO)
    }

    pub(super) fn take_notice(&self, notice: Notice, delivery: &str) -> Result<(), Fault> {
        let key = format!("delivery/{delivery}");
        if self.store.get::<bool>(&key)?.is_some() {
            return Ok(());
        }
        self.store.put(&key, &true, DELIVERY_LIFE)?;
        let known = if notice.installation.is_some() { self.repositories()? } else { Vec::new() };
        let of_installation = known
            .into_iter()
            .filter(|known| known.installation == notice.installation)
            .map(|known| (known, News::Access));
        for (repository, news) in of_installation.chain(notice.news) {
            self.remember(&repository)?;
            let task = match news {
                News::Pull(number) => Task::Follow(Subject::Pull(number)),
                News::MergeGroup { target, head } => {
                    Task::Follow(Subject::MergeGroup { head, target: Some(target) })
                }
                News::MergeGroupEnded { head } => {
                    // GitHub cannot be asked about a merge group, and its two deliveries may come in either order.
                    self.store.put(&format!("ended/{}/{head}", repository.id), &true, DELIVERY_LIFE)?;
                    Task::Follow(Subject::MergeGroup { head, target: None })
                }
                News::Rerun { head, kind } => Task::Rerun(head, kind),
                News::Command { pull, comment } => Task::Command { pull, comment },
                News::Accept { head, check, login } => Task::Accept { head, check, login },
                News::Access => {
                    self.answers.forget();
                    Task::Access
                }
            };
            self.queue_now(&repository, task)?;
        }
        Ok(())
    }

    /// Does what is due. Returns how long until more is.
    pub(super) async fn work(&self) -> Result<Option<Duration>, Fault> {
        self.store.create()?;
        self.store.remove_expired()?;
        let next_sweep = self.sweep_if_due().await?;
        let started = clock::now_ms();
        loop {
            let next = self.store.first_due::<Queued>("task/")?;
            let now = clock::now_ms();
            match next {
                Some(queued) if queued.due_ms <= now && now < started + LONGEST_TURN_MS => {
                    self.attempt(queued).await?
                }
                next => {
                    let due = next.map(|queued| queued.due_ms).into_iter().chain(next_sweep).min();
                    return Ok(due.map(|due| Duration::from_millis(due.saturating_sub(now))));
                }
            }
        }
    }

    async fn attempt(&self, mut queued: Queued) -> Result<(), Fault> {
        let Some(repository) = self.repository(queued.repository)? else {
            return self.store.remove(&queued.key());
        };
        // A rate limit holds for the whole installation.
        let limit_key = format!("limited/{}", repository.installation.unwrap_or_default());
        if let Some(until) = self.store.get::<u64>(&limit_key)? {
            queued.due_ms = until;
            return self.store.put(&queued.key(), &queued, TASK_LIFE);
        }
        let result = self.perform(&repository, &queued).await;
        if let Err(Refusal { wait: Some(wait), .. }) = &result {
            self.store.put(&limit_key, &(clock::now_ms() + wait.as_millis() as u64), *wait)?;
        }
        if self.store.get::<Queued>(&queued.key())?.is_none_or(|stored| stored.ticket != queued.ticket) {
            return Ok(());
        }
        let Err(refusal) = result else { return self.store.remove(&queued.key()) };
        let run = self.run_of(&repository, &queued.task)?;
        log::failure(run.as_deref(), format_args!("{} failed: {}", queued.key(), refusal.message));
        queued.failures += u32::from(refusal.wait.is_none());
        let backoff = 250_u64.saturating_mul(2_u64.saturating_pow(queued.failures)).min(LONGEST_BACKOFF_MS);
        queued.due_ms = clock::now_ms() + backoff;
        let has_given_up = u64::from(queued.failures) * LONGEST_BACKOFF_MS > TASK_LIFE.as_millis() as u64;
        if has_given_up {
            self.store.remove(&queued.key())
        } else {
            self.store.put(&queued.key(), &queued, TASK_LIFE)
        }
    }

    fn run_of(&self, repository: &Repository, task: &Task) -> Result<Option<String>, Fault> {
        let is_about = |change: &Change| match task {
            Task::Follow(subject) | Task::Collect(subject) => change.subject.key() == subject.key(),
            Task::Rerun(head, _) | Task::Check(head) | Task::Accept { head, .. } => change.head == *head,
            Task::Comment(pull, _) | Task::Command { pull, .. } => change.subject.pull() == Some(*pull),
            Task::Access => false,
        };
        Ok(self.changes(repository)?.into_iter().filter(is_about).find_map(|change| change.run))
    }

    async fn perform(&self, repository: &Repository, queued: &Queued) -> Result<(), Refusal> {
        match &queued.task {
            Task::Access => self.review_access(repository).await,
            _ if repository.installation.is_none() => {
                let found = self.app_client()?.installation(&repository.name).await?;
                let Some(installation) = found.map(|found| found.id) else { return Ok(()) };
                self.remember(&Repository { installation: Some(installation), ..repository.clone() })?;
                Ok(self.queue_now(repository, queued.task.clone())?)
            }
            Task::Follow(subject) => self.follow(repository, subject, queued.failures).await,
            Task::Collect(subject) => self.collect(repository, subject, queued.failures).await,
            Task::Rerun(head, kind) => Ok(self.rerun(repository, head, *kind)?),
            Task::Check(head) => {
                let upgrade = self.write_check(repository, head, Kind::Verify).await;
                // A rate limit holds for both; after any other refusal, the other is still told.
                if let Err(Refusal { wait: Some(_), .. }) = upgrade {
                    return upgrade;
                }
                self.write_check(repository, head, Kind::Audit).await.and(upgrade)
            }
            Task::Accept { head, check, login } => self.accept(repository, head, check, login).await,
            Task::Comment(pull, kind) => self.write_comment(repository, *pull, *kind).await,
            Task::Command { pull, comment } => self.obey(repository, *pull, *comment).await,
        }
    }
}
