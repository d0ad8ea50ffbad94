//! One pass of a run's pipeline, a few minutes long, and the clearing up after its last.

use std::pin::pin;
use std::time::Duration;

use futures::future::{Either, select};

use super::kept_object::KeptObjects;
use super::run_object::{Origin, RunObject};
use super::run_store::RunStore;
use super::{app, backends, from_json, run_families, settings, to_json};
use crate::clock;
use crate::engine::{Halt, Identity, Journal, Leftovers, Runner};
use crate::fault::Fault;
use crate::github::GitHubSource;
use crate::receipt::{RunResult, Update};
use crate::request;
use crate::run::{self, Means, Progress};
use crate::sandbox::{Backend, Images, Sandbox};
use crate::source::NoSource;
use crate::verify::Reuse;

/// Everything under this prefix is needed only while the run goes, and is removed when it ends.
const WORKING: &str = "working/";
pub const REQUEST: &str = "working/request";
pub const CLOSED: &str = "working/closed";
/// How many passes began since one last returned or the journal last grew, and its size then.
const UNFINISHED_PASSES: &str = "working/unfinished-passes";
const SURVEYED: &str = "working/surveyed";
/// When the run ended, and what it may still have in the sandbox service.
const LEFTOVERS: &str = "leftovers";

/// A run that crashes its object every time must still end.
const MOST_UNFINISHED_PASSES: u32 = 10;
/// By then every job has met its own timeout, and every lease has run out.
const CLEARING_MS: u64 = 3_600_000;
const SHORTEST_CLEARING_WAIT_MS: u64 = 2000;
/// A run can go over a cap for this long.
const REPORT_PERIOD: Duration = Duration::from_secs(15);
/// Each side holds a request open, and a Worker may have six.
const PROJECTS_AT_ONCE: usize = 2;

impl RunObject {
    pub(super) async fn pass(&self) -> Result<Progress, Fault> {
        let entries = &self.store.entries;
        if !self.store.open()? || self.store.has_ended()? {
            return Ok(Progress::Ended);
        }
        let journaled = self.store.keys("")?.len();
        let unfinished = match entries.read(UNFINISHED_PASSES)?.map(|json| from_json::<(u32, usize)>(&json)) {
            Some(Ok((count, journaled_then))) if journaled_then == journaled => count + 1,
            _ => 1,
        };
        entries.write(UNFINISHED_PASSES, &to_json(&(unfinished, journaled))?)?;
        // A crash in the pipeline must not take the count with it.
        self.state.storage().sync().await?;
        let progress = match Box::pin(self.drive(unfinished > MOST_UNFINISHED_PASSES)).await {
            Ok(progress) => progress,
            // With no backend or no journal, nothing can be cleared away.
            Err(fault) => {
                let finished_at = clock::rfc3339(clock::now_ms());
                self.store.publish(&Update::End { finished_at, result: RunResult::Failed(fault) })?;
                Progress::Ended
            }
        };
        let leftovers = run::leftovers(&self.store)?;
        if progress == Progress::Ended && !leftovers.is_empty() {
            entries.write(LEFTOVERS, &to_json(&(clock::now_ms(), leftovers))?)?;
        }
        entries.remove(if progress == Progress::Ended { WORKING } else { UNFINISHED_PASSES })?;
        Ok(progress)
    }

    async fn drive(&self, give_up: bool) -> Result<Progress, Fault> {
        let opening = self.opening()?;
        let (sandbox, images) = backends::open(&self.env, opening.backend, &opening.id)?;
        let runner = Runner::new(&sandbox, &self.store, Identity::of(&opening))?;
        if give_up {
            return run::abort(
                &runner,
                Fault::infrastructure("the run was restarted too many times in a row"),
            )
            .await;
        }
        let driven = Box::pin(self.drive_pipeline(&runner, opening.backend, images));
        // The watcher goes first, so that a run that is closed already starts nothing.
        let driven = match select(pin!(self.watch(&runner)), driven).await {
            Either::Left(((), driven)) => driven.await,
            Either::Right((driven, _)) => driven,
        };
        match driven {
            Err(fault) => run::abort(&runner, fault).await,
            progress => progress,
        }
    }

    /// Halts the runner when the pass's time is up, at a cap, and when the run is closed.
    async fn watch(&self, runner: &Runner<'_, impl Sandbox, RunStore>) {
        let mut closed = pin!(self.closing.until(|| self.store.entries.read(CLOSED).ok().flatten()));
        let closed_or_reporting = select(&mut closed, Box::pin(self.keep_reporting(runner)));
        if clock::within(settings::pass(&self.env), closed_or_reporting).await.is_none() {
            runner.halt(Halt::Pause);
            closed.await;
        }
        runner.halt(Halt::Closed);
    }

    /// Never ends.
    async fn keep_reporting(&self, runner: &Runner<'_, impl Sandbox, RunStore>) {
        loop {
            clock::sleep(REPORT_PERIOD).await;
            if let Ok(Some(fault)) = self.tell_app().await {
                runner.halt(fault.into());
            }
        }
    }

    async fn drive_pipeline(
        &self,
        runner: &Runner<'_, impl Sandbox, RunStore>,
        backend: Backend,
        images: Images,
    ) -> Result<Progress, Fault> {
        // The App's object restarts at every deploy too, and the next pass asks again.
        if let Some(fault) = self.tell_app().await.unwrap_or(None) {
            return Err(fault);
        }
        let entries = &self.store.entries;
        let (mut request, origin): (request::Request, Origin) =
            from_json(&entries.read(REQUEST)?.unwrap_or_default())?;
        run_families::borrow(&self.env, &self.store, &mut request, &origin).await?;
        let (model, kept_sides) = (settings::model(&self.env).ok(), KeptObjects(&self.env));
        let setting = |name: &str| settings::setting(&self.env, name);
        let unset = |fault| Fault::infrastructure(format!("the server is not set up: {fault}"));
        let reuse = Reuse::new(&kept_sides, &request, backend, &setting).map_err(unset)?;
        let most_extra_seconds = request::SearchOptions::ceiling(&setting).map_err(unset)?;
        let means = &Means {
            images,
            model: model.as_ref(),
            reuse,
            most_extra_seconds,
            projects_at_once: PROJECTS_AT_ONCE,
        };
        let commits = match origin {
            Origin::Upload(upload) => return run::drive(runner, &request, &*upload, means).await,
            Origin::None => return run::drive(runner, &request, &NoSource, means).await,
            Origin::GitHub(commits) => commits,
        };
        let client = &app::run_client(&self.env, &commits.repository)?;
        let surveyed = match entries.read(SURVEYED)? {
            Some(stored) => from_json(&stored)?,
            None => {
                let surveyed = client.survey(&commits).await?.with_config(request.config.as_ref());
                entries.write(SURVEYED, &to_json(&surveyed)?).map(|()| surveyed)?
            }
        };
        let source = GitHubSource { client, repository: &commits.repository, surveyed, backend };
        run::drive(runner, &request, &source, means).await
    }

    /// For a run that has ended: how long until the next try, if one is needed.
    pub(super) async fn clear_leftovers(&self) -> Result<Option<Duration>, Fault> {
        let Some(stored) = self.store.entries.read(LEFTOVERS)? else { return Ok(None) };
        let (ended_ms, mut leftovers): (u64, Leftovers) = from_json(&stored)?;
        let opening = self.opening()?;
        if let Ok((sandbox, _)) = backends::open(&self.env, opening.backend, &opening.id) {
            Box::pin(leftovers.clear(&sandbox)).await.ok();
        }
        let age_ms = clock::now_ms().saturating_sub(ended_ms);
        if leftovers.is_empty() || age_ms > CLEARING_MS {
            return self.store.entries.remove(LEFTOVERS).map(|()| None);
        }
        self.store.entries.write(LEFTOVERS, &to_json(&(ended_ms, leftovers))?)?;
        Ok(Some(Duration::from_millis((age_ms / 2).max(SHORTEST_CLEARING_WAIT_MS))))
    }
}
