//! Runs each job at most once, however often the pipeline is started again.

use std::cell::RefCell;
use std::time::Duration;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::record::{Output, Record, Stage};
use super::{Finished, Halt, Journal, StepName};
use crate::fault::Fault;
use crate::report::{StepState, Update};
use crate::sandbox::{ImageId, Job, OperationId, Pool, Sandbox, StartError};
use crate::{clock, text};

/// How often a waiting step looks for a free slot or a reason to stop.
const TICK: Duration = Duration::from_millis(250);
/// New output is stored and shown every this many ticks.
const TICKS_PER_SAVE: u32 = 4;
/// A start that went unanswered may take a while to be listed.
const SEARCH_DELAYS: [u64; 5] = [0, 1, 2, 4, 8];
/// How long the service may keep answering "busy".
const BUSY_LIMIT_MS: u64 = 3_600_000;
/// How long past its own timeout a job may go on, queueing included.
const OVERRUN: Duration = Duration::from_secs(1800);
const JOB_KEYS: &str = "job/";
const SLOT_KEYS: &str = "slot/";

pub struct Runner<'a, S, J> {
    pub sandbox: &'a S,
    pub journal: &'a J,
    run_id: &'a str,
    /// Set by the first branch of the pipeline that cannot go on, so that the others stop too.
    stop: RefCell<Option<Halt>>,
}

impl<'a, S: Sandbox, J: Journal> Runner<'a, S, J> {
    pub fn new(sandbox: &'a S, journal: &'a J, run_id: &'a str) -> Self {
        Self { sandbox, journal, run_id, stop: RefCell::new(None) }
    }

    /// Unique to the run and the step. Sandboxes see it, so it does not give the run's id away.
    pub fn marker(&self, step_id: &str) -> String {
        format!("{:.32}", text::sha256(format!("{}\n{step_id}", self.run_id)))
    }

    /// An effect that is safe to repeat. Its first result is stored and returned from then on.
    pub async fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        effect: impl Future<Output = Result<T, Halt>>,
    ) -> Result<T, Halt> {
        if let Some(stored) = self.load(key)? {
            return Ok(stored);
        }
        let value = effect.await?;
        self.store(key, &value)?;
        Ok(value)
    }

    /// An effect that is paid for once begun. None begins when the run must stop, and a pause waits for its end.
    pub async fn costly<T>(&self, effect: impl Future<Output = T>) -> Result<T, Halt> {
        self.may_continue()?;
        let mut effect = std::pin::pin!(effect);
        loop {
            if let Some(value) = clock::within(TICK, &mut effect).await {
                return Ok(value);
            }
            if let Err(halt @ (Halt::Closed | Halt::Fault(_))) = self.may_continue() {
                return Err(halt);
            }
        }
    }

    /// Runs two branches at once. Neither is dropped part-way: when one halts, the other stops where it safely can.
    pub async fn both<A, B>(
        &self,
        first: impl Future<Output = Result<A, Halt>>,
        second: impl Future<Output = Result<B, Halt>>,
    ) -> Result<(A, B), Halt> {
        match futures::join!(self.noting_halt(Box::pin(first)), self.noting_halt(Box::pin(second))) {
            (Ok(first), Ok(second)) => Ok((first, second)),
            (Err(halt), _) | (_, Err(halt)) => Err(self.stop.borrow().clone().unwrap_or(halt)),
        }
    }

    async fn noting_halt<T>(&self, branch: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        branch.await.inspect_err(|halt| {
            let mut stop = self.stop.borrow_mut();
            if matches!(*stop, None | Some(Halt::Pause)) {
                *stop = Some(halt.clone());
            }
        })
    }

    pub async fn run(&self, name: &StepName, job: &Job) -> Result<Finished, Halt> {
        let mut record =
            self.load(&format!("{JOB_KEYS}{}", name.id()))?.unwrap_or_else(|| Record::new(name, job));
        let holder = self.marker(&name.id());
        let pool = match job {
            Job::Import { .. } => Pool::Imports,
            Job::Run(_) => Pool::Spawns,
        };
        let (operation, output) = match &record.stage {
            Stage::Finished(finished) => return Ok(finished.clone()),
            Stage::Running { operation, cursor, log } => {
                // The job is running whatever the answer; this only renews its lease.
                self.sandbox.reserve(&pool, &holder).await?;
                (operation.clone(), Output { cursor: *cursor, bytes: log.bytes().unwrap_or_default() })
            }
            Stage::Sent { .. } => {
                let lost = Fault::infrastructure("the run was restarted while it was starting a job");
                (self.recover(&mut record, job, lost).await?, Output::default())
            }
            Stage::Unsent => {
                self.hold(&pool, &holder, || self.save(&record)).await?;
                (self.start(&mut record, job).await?, Output::default())
            }
        };
        record.step.container = self.sandbox.container_of(&operation);
        record.running(&operation, &output);
        self.save(&record)?;
        let finished = self.follow(&mut record, job, &operation, output).await?;
        self.let_go(&holder).await?;
        Ok(finished)
    }

    /// Waits for a slot. `on_wait` is called if there is none at first.
    pub(super) async fn hold(
        &self,
        pool: &Pool,
        holder: &str,
        on_wait: impl FnOnce() -> Result<(), Fault>,
    ) -> Result<(), Halt> {
        self.may_continue()?;
        self.store(&format!("{SLOT_KEYS}{holder}"), &true)?;
        let mut on_wait = Some(on_wait);
        while !self.sandbox.reserve(pool, holder).await? {
            on_wait.take().map_or(Ok(()), |announce| announce())?;
            self.wait(TICK).await?;
        }
        Ok(())
    }

    pub(super) async fn let_go(&self, holder: &str) -> Result<(), Fault> {
        self.sandbox.release(holder).await?;
        self.store(&format!("{SLOT_KEYS}{holder}"), &false)
    }

    async fn start(&self, record: &mut Record, job: &Job) -> Result<OperationId, Halt> {
        loop {
            record.stage = Stage::Sent { at_ms: clock::now_ms() };
            self.store(&format!("{JOB_KEYS}{}", record.step.id), record)?;
            let refusal = match self.sandbox.start(job, &self.marker(&record.step.id)).await {
                Ok(operation) => return Ok(operation),
                Err(StartError::Unanswered(fault)) => return self.recover(record, job, fault).await,
                Err(StartError::Refused(fault)) => Err(fault),
                Err(StartError::Busy(_)) if record.step.age_ms() > BUSY_LIMIT_MS => {
                    Err(Fault::infrastructure("the sandbox service has been too busy for an hour"))
                }
                Err(StartError::Busy(wait)) => Ok(wait),
            };
            record.stage = Stage::Unsent;
            self.save(record)?;
            self.wait(refusal?).await?;
        }
    }

    /// A command that may have started is adopted or given up, never run again.
    async fn recover(&self, record: &mut Record, job: &Job, fault: Fault) -> Result<OperationId, Halt> {
        for delay in SEARCH_DELAYS {
            clock::sleep(Duration::from_secs(delay)).await;
            let found = match job {
                Job::Run(_) if !self.sandbox.ignores_repeats() => self.find_sent(record).await?,
                // An import runs no code, and a second one gives the same image.
                _ => self.sandbox.start(job, &self.marker(&record.step.id)).await.ok(),
            };
            if let Some(operation) = found {
                return Ok(operation);
            }
        }
        let step = &record.step.name;
        Err(Fault::infrastructure(format!("cannot tell whether the `{step}` step started: {fault}")).into())
    }

    async fn find_sent(&self, record: &Record) -> Result<Option<OperationId>, Fault> {
        let (Stage::Sent { at_ms }, Some(image)) = (&record.stage, &record.step.image) else {
            return Ok(None);
        };
        self.sandbox.find_started(&ImageId(image.clone()), &self.marker(&record.step.id), *at_ms).await
    }

    async fn follow(
        &self,
        record: &mut Record,
        job: &Job,
        operation: &OperationId,
        output: Output,
    ) -> Result<Finished, Halt> {
        let deadline = OVERRUN + if let Job::Run(command) = job { command.timeout } else { Duration::ZERO };
        let mut saved = output.cursor;
        let output = RefCell::new(output);
        let on_output = |cursor, chunk: &[u8]| output.borrow_mut().push(cursor, chunk);
        let mut following = std::pin::pin!(self.sandbox.follow(job, operation, saved, &on_output));
        let mut ticks = 0_u32;
        loop {
            if let Some(outcome) = clock::within(TICK, &mut following).await {
                let finished = record.finish(outcome?, &output.borrow());
                self.save(record)?;
                return Ok(finished);
            }
            ticks = ticks.wrapping_add(1);
            let going_on = self.may_continue();
            if output.borrow().cursor != saved && (ticks.is_multiple_of(TICKS_PER_SAVE) || going_on.is_err())
            {
                saved = output.borrow().cursor;
                record.running(operation, &output.borrow());
                self.save(record)?;
            }
            going_on?;
            if Duration::from_millis(record.step.age_ms()) > deadline {
                let step = &record.step.name;
                return Err(Fault::infrastructure(format!(
                    "the sandbox service never ended the `{step}` step"
                ))
                .into());
            }
        }
    }

    /// Cancels whatever still runs, frees every slot and closes the sandbox. Goes on past a failure, and
    /// returns the first.
    pub async fn wind_up(&self) -> Result<(), Fault> {
        let ended = self.end_jobs().await;
        ended.and(self.sandbox.close().await)
    }

    async fn end_jobs(&self) -> Result<(), Fault> {
        let mut result = Ok(());
        for key in self.journal.keys(JOB_KEYS)? {
            if let Some(record) = self.load::<Record>(&key)? {
                result = result.and(self.abandon(record).await);
            }
        }
        for key in self.journal.keys(SLOT_KEYS)? {
            if self.load(&key)? == Some(true) {
                result = result.and(self.let_go(key.trim_start_matches(SLOT_KEYS)).await);
            }
        }
        result
    }

    async fn abandon(&self, mut record: Record) -> Result<(), Fault> {
        if matches!(record.stage, Stage::Finished(_)) {
            return Ok(());
        }
        record.step.state = StepState::Cancelled;
        self.save(&record)?;
        let operation = match &record.stage {
            Stage::Running { operation, .. } => Some(operation.clone()),
            _ => self.find_sent(&record).await?,
        };
        let Some(operation) = operation else { return Ok(()) };
        self.sandbox.cancel(&operation).await?;
        if let Some(refused) = self.sandbox.refusals(&operation).await? {
            record.step.refused = Some(refused);
            self.save(&record)?;
        }
        Ok(())
    }

    fn may_continue(&self) -> Result<(), Halt> {
        self.stop.borrow().clone().or_else(|| self.journal.interruption()).map_or(Ok(()), Err)
    }

    async fn wait(&self, mut remaining: Duration) -> Result<(), Halt> {
        while !remaining.is_zero() {
            clock::sleep(remaining.min(TICK)).await;
            remaining = remaining.saturating_sub(TICK);
            self.may_continue()?;
        }
        Ok(())
    }

    fn save(&self, record: &Record) -> Result<(), Fault> {
        self.store(&format!("{JOB_KEYS}{}", record.step.id), record)?;
        self.journal.publish(&Update::Step(record.step.clone()))
    }

    fn load<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Fault> {
        let unreadable =
            |error| Fault::infrastructure(format!("the journal's entry `{key}` is unreadable: {error}"));
        self.journal.read(key)?.map(|json| serde_json::from_str(&json).map_err(unreadable)).transpose()
    }

    fn store(&self, key: &str, value: &impl Serialize) -> Result<(), Fault> {
        let json = serde_json::to_string(value).map_err(|error| Fault::infrastructure(error.to_string()))?;
        self.journal.write(key, &json)
    }
}
