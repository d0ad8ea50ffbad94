//! Each open pull request, its audit, and each merge group has one run at a time, for its current head.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::runs::Listed;
use super::store::FOREVER;
use super::tasks::Task;
use super::{Access, AppObject};
use crate::audit;
use crate::ecosystem::CONFIG_PATH;
use crate::fault::Fault;
use crate::github::Purpose;
use crate::github::check::Verdict;
use crate::github::{Commits, Refusal, Repository, Sha};
use crate::plan::{FixSettings, GitHubSettings};
use crate::receipt::{Kind, Status};
use crate::request;
use crate::sandbox::{Backend, Visibility};
use crate::text;
use crate::worker::run_object::{NewRun, Origin, RunHandle};
use crate::worker::{backends, settings};

/// A run says when it ends; this is for when that word is lost.
const POLL: Duration = Duration::from_secs(60);
/// After this many, the failure is reported in place of a result.
const MOST_FAILURES: u32 = 6;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Subject {
    Pull(u64),
    /// Of that pull request, while it asks for one.
    Audit(u64),
    /// Without a target once it has ended.
    MergeGroup {
        head: Sha,
        target: Option<String>,
    },
}

impl Subject {
    pub fn key(&self) -> String {
        match self {
            Self::Pull(number) => format!("pull-{number:010}"),
            Self::Audit(number) => format!("audit-{number:010}"),
            Self::MergeGroup { head, .. } => format!("group-{head}"),
        }
    }

    pub fn kind(&self) -> Kind {
        if matches!(self, Self::Audit(_)) { Kind::Audit } else { Kind::Verify }
    }

    pub fn pull(&self) -> Option<u64> {
        match self {
            Self::Pull(number) | Self::Audit(number) => Some(*number),
            Self::MergeGroup { .. } => None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Change {
    pub subject: Subject,
    pub title: String,
    pub head: Sha,
    /// The branch that it would be merged into.
    pub target: String,
    /// The functions and classes that a command named for an audit.
    #[serde(default)]
    pub callables: Vec<String>,
    /// The head's branch, if that is in this repository.
    pub branch: Option<String>,
    /// `Some` when its run repairs a regression.
    pub fix: Option<FixSettings>,
    pub run: Option<String>,
    pub verdict: Verdict,
    /// What its run says to do.
    pub next: Option<String>,
    pub settings: GitHubSettings,
    /// Unique to this try at this head.
    pub round: uuid::Uuid,
    /// It must start again.
    pub is_stale: bool,
    pub started_ms: u64,
}

/// What GitHub says of it now.
struct Current {
    title: String,
    head: Sha,
    target: String,
    callables: Vec<String>,
    branch: Option<String>,
}

impl AppObject {
    pub(super) fn changes(&self, repository: &Repository) -> Result<Vec<Change>, Fault> {
        self.store.all(&format!("change/{}/", repository.id))
    }

    pub(super) fn change(&self, repository: &Repository, subject: &Subject) -> Result<Option<Change>, Fault> {
        self.store.get(&format!("change/{}/{}", repository.id, subject.key()))
    }

    fn save(&self, repository: &Repository, change: &Change) -> Result<(), Fault> {
        self.store.put(&format!("change/{}/{}", repository.id, change.subject.key()), change, FOREVER)
    }

    pub(super) fn announce(&self, repository: &Repository, change: &Change) -> Result<(), Fault> {
        self.save(repository, change)?;
        self.queue_now(repository, Task::Check(change.head.clone()))?;
        match (&change.subject, change.verdict.conclusion) {
            (subject, None) => self.queue_now(repository, Task::Collect(subject.clone())),
            (Subject::Pull(number) | Subject::Audit(number), Some(_)) => {
                self.queue_now(repository, Task::Comment(*number, change.subject.kind()))
            }
            (Subject::MergeGroup { .. }, Some(_)) => Ok(()),
        }
    }

    async fn current(&self, repository: &Repository, subject: &Subject) -> Result<Option<Current>, Refusal> {
        Ok(match subject {
            Subject::Pull(number) | Subject::Audit(number) => {
                let pull = self.client_for(repository, Purpose::Report)?.pull(repository, *number).await?;
                let open = pull.filter(|pull| pull.state == "open");
                let callables = match (subject.kind(), &open) {
                    (Kind::Audit, Some(pull)) => self.asked_audit(repository, pull)?,
                    (Kind::Audit, None) => None,
                    (Kind::Verify, open) => {
                        self.notice_audit(repository, *number, open.as_ref())?;
                        Some(Vec::new())
                    }
                };
                open.zip(callables).map(|(pull, callables)| Current {
                    callables,
                    title: text::clip(&text::printable(&pull.title), 300),
                    branch: pull.head.is_in(repository).then_some(pull.head.name),
                    head: pull.head.sha,
                    target: format!("refs/heads/{}", pull.base.name),
                })
            }
            Subject::MergeGroup { head, target } => {
                let has_ended = self.store.get::<bool>(&format!("ended/{}/{head}", repository.id))?.is_some();
                let target = target.clone().filter(|_| !has_ended);
                target.map(|target| Current {
                    title: String::new(),
                    head: head.clone(),
                    target,
                    callables: Vec::new(),
                    branch: None,
                })
            }
        })
    }

    pub(super) async fn follow(
        &self,
        repository: &Repository,
        subject: &Subject,
        failures: u32,
    ) -> Result<(), Refusal> {
        let current = self.current(repository, subject).await?;
        let known = self.change(repository, subject)?;
        // Whoever asks for a re-run doubts the last one.
        let fresh = known.as_ref().is_some_and(|known| known.is_stale);
        match (known, &current) {
            (Some(known), Some(now))
                if (&known.head, &known.target, &known.callables)
                    == (&now.head, &now.target, &now.callables)
                    && !known.is_stale =>
            {
                return Ok(self.save(repository, &Change { title: now.title.clone(), ..known })?);
            }
            (Some(old), _) => self.retire(repository, &old).await?,
            (None, _) => {}
        }
        let Some(current) = current else { return Ok(()) };
        let kind = subject.kind();
        let mut change = Change {
            subject: subject.clone(),
            title: current.title.clone(),
            head: current.head.clone(),
            target: current.target.clone(),
            callables: current.callables,
            branch: current.branch,
            fix: None,
            run: None,
            verdict: Verdict::running(kind, self.page(format_args!("/repos/{}", repository.name))?),
            next: None,
            settings: GitHubSettings::default(),
            round: uuid::Uuid::new_v4(),
            is_stale: true,
            started_ms: crate::clock::now_ms(),
        };
        // Should the start have to be tried again, an earlier pass of this commit does not stand meanwhile.
        self.save(repository, &change)?;
        self.queue_now(repository, Task::Check(change.head.clone()))?;
        let started = match self.start(repository, &mut change, failures, fresh).await {
            Err(refusal) if refusal.wait.is_some() || (!refusal.is_final() && failures < MOST_FAILURES) => {
                return Err(refusal);
            }
            Err(refusal) => Err(refusal.into()),
            Ok(started) => started,
        };
        change.verdict = match &started {
            Ok(run) => Verdict::running(kind, self.page(format_args!("/runs/{run}"))?),
            Err(fault) => Verdict::of_fault(kind, fault, change.settings, change.verdict.page),
        };
        (change.run, change.is_stale) = (started.ok(), false);
        Ok(self.announce(repository, &change)?)
    }

    pub(super) async fn retire(&self, repository: &Repository, change: &Change) -> Result<(), Fault> {
        if let (Some(run), None) = (&change.run, change.verdict.conclusion) {
            RunHandle::new(&self.env, run)?.close_soon().await?;
        }
        self.store.remove(&format!("change/{}/{}", repository.id, change.subject.key()))?;
        self.queue_now(repository, Task::Check(change.head.clone()))
    }

    /// The run's id, or why there is none.
    async fn start(
        &self,
        repository: &Repository,
        change: &mut Change,
        failures: u32,
        fresh: bool,
    ) -> Result<Result<String, Fault>, Refusal> {
        let client = self.client_for(repository, Purpose::Report)?;
        let Some(tip) = client.commit(repository, &change.target).await? else {
            return Ok(Err(Fault::bad_input("the target branch is gone")));
        };
        let comparison = client.compare(repository, &tip, &change.head).await?;
        let options = (change.subject.kind() == Kind::Audit).then(|| audit::Options {
            targets: change.callables.clone(),
            model: settings::app_uses_model(&self.env),
            ..audit::Options::default()
        });
        let reason_to_skip = match change.subject.kind() {
            Kind::Verify => client.reason_to_skip(repository, &change.head, &comparison).await?,
            // A named target may rest on C code or on data.
            Kind::Audit => (change.callables.is_empty()
                && !comparison.may_edit(|path| path.ends_with(".py")))
            .then(|| "the change edits no Python file".to_owned()),
        };
        if let Some(reason) = reason_to_skip {
            return Ok(Err(Fault::nothing_to_verify(reason)));
        }
        if let Some(Err(fault)) = options.as_ref().map(audit::Options::validate) {
            return Ok(Err(fault));
        }
        // From the branch as it is now: an author can choose the merge base.
        let config = client.file(repository, CONFIG_PATH, &tip).await?;
        let config = text::decode(&config.unwrap_or_default());
        change.settings = GitHubSettings::in_config(&config);
        change.fix = self.wanted_fix(repository, change, FixSettings::in_config(&config))?;
        if let Some(fault) = self.cap_reached(repository.installation, 1)? {
            return Ok(Err(fault));
        }
        let described = match client.describe(&repository.name).await {
            Err(refusal) if failures < MOST_FAILURES / 2 => return Err(refusal),
            answer => answer.ok().flatten().filter(|described| described.id == repository.id),
        };
        let visibility = described.as_ref().map_or(Visibility::Private, |described| described.visibility());
        let route = match backends::route(&self.env, visibility, None).await {
            Ok(route) => route,
            Err(fault) => return Ok(Err(Fault::infrastructure(fault.message))),
        };
        let base = comparison.merge_base_commit.sha;
        let is_at_tip = base == tip
            && described
                .is_some_and(|described| change.target == format!("refs/heads/{}", described.default_branch));
        let request = request::Request {
            audit: options,
            subject: match change.subject.pull() {
                Some(number) => format!("{}#{number}", repository.name),
                None => format!("{}, merge queue", repository.name),
            },
            change: request::Change::Revisions {
                base: format!("{base:.7}"),
                head: format!("{:.7}", change.head),
            },
            visibility,
            github: Some(repository.name.clone()),
            backend: None,
            fresh,
            search: Default::default(),
            config: None,
            fix: change.fix.map(|settings| request::FixOptions { private: Some(settings.private) }),
        };
        let receipt = request.open(route.backend, &route.reason);
        let access = Access { visibility, repository: Some(repository.id) };
        self.list(&Listed::of(&self.env, &receipt, &access, repository.installation))?;
        let origin = Origin::GitHub(Commits {
            repository: repository.clone(),
            base,
            head: Some(change.head.clone()),
            is_at_tip,
        });
        let id = receipt.id.clone();
        // First, so that a second try closes this run.
        change.run = Some(id.clone());
        self.save(repository, change)?;
        RunHandle::new(&self.env, &id)?
            .create(&NewRun { receipt, request, origin, access, payer: repository.installation })
            .await?;
        Ok(Ok(id))
    }

    /// Private unless GitHub says otherwise.
    pub(super) async fn visibility(&self, repository: &Repository) -> Visibility {
        let Ok(client) = self.client_for(repository, Purpose::ReadCode) else { return Visibility::Private };
        client.visibility(repository).await.ok().flatten().unwrap_or(Visibility::Private)
    }

    pub(super) async fn collect(
        &self,
        repository: &Repository,
        subject: &Subject,
        failures: u32,
    ) -> Result<(), Refusal> {
        let running = self
            .change(repository, subject)?
            .filter(|change| change.verdict.conclusion.is_none() && !change.is_stale);
        let Some((run, mut change)) = running.and_then(|change| Some((change.run.clone()?, change))) else {
            return Ok(());
        };
        let page = change.verdict.page.clone();
        change.verdict = match RunHandle::new(&self.env, &run)?.receipt().await? {
            Some(receipt) if receipt.status == Status::Running => {
                return Ok(self.queue(repository.id, Task::Collect(subject.clone()), POLL)?);
            }
            // It turned private on the way, and so belongs on another backend.
            Some(receipt)
                if (receipt.status, receipt.backend) == (Status::Failed, Backend::TokenFactory)
                    && self.visibility(repository).await == Visibility::Private =>
            {
                return Ok(self.start_again(repository, change)?);
            }
            Some(receipt) => {
                change.next = receipt.next.as_deref().map(|next| text::clip(next, 1000));
                let mut verdict = Verdict::of(&receipt, change.settings, page);
                let line = Box::pin(self.deliver_fix(repository, &change, &receipt, failures)).await?;
                line.iter().for_each(|line| verdict.lead_with(line));
                verdict
            }
            None => Verdict::cancelled(page),
        };
        Ok(self.announce(repository, &change)?)
    }

    pub(super) fn rerun(&self, repository: &Repository, head: &Sha, kind: Kind) -> Result<(), Fault> {
        let mut ended = self.changes(repository)?.into_iter().filter(|change| {
            change.head == *head && change.subject.kind() == kind && change.verdict.conclusion.is_some()
        });
        ended.try_for_each(|change| self.start_again(repository, change))
    }

    /// A pull request can stay open for longer than its run is kept.
    pub(super) fn expire_details(&self) -> Result<(), Fault> {
        let oldest_ms = crate::clock::now_ms().saturating_sub(settings::keep(&self.env).as_millis() as u64);
        for repository in self.store.all::<Repository>("repository/")? {
            for mut change in self.changes(&repository)? {
                if change.started_ms < oldest_ms
                    && change.verdict.conclusion.is_some()
                    && change.run.take().is_some()
                {
                    change.verdict.shorten();
                    self.save(&repository, &change)?;
                }
            }
        }
        Ok(())
    }

    pub(super) fn start_again(&self, repository: &Repository, change: Change) -> Result<(), Fault> {
        self.queue_now(repository, Task::Follow(change.subject.clone()))?;
        self.save(repository, &Change { is_stale: true, ..change })
    }
}
