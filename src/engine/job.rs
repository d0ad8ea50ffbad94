//! Runs each job at most once, however often the pipeline is started again.

use std::cell::RefCell;
use std::time::Duration;

use super::record::{Output, Record, Stage};
use super::{Finished, Halt, Journal, Runner, StepName};
use crate::clock;
use crate::fault::Fault;
use crate::receipt::{Step, Update};
use crate::sandbox::{Command, Job, OperationId, Pool, Sandbox, StartError};

/// How often new output is stored and shown.
const SAVE_PERIOD: Duration = Duration::from_secs(1);
/// A start that went unanswered may take a while to be listed.
const SEARCH_DELAYS: [u64; 5] = [0, 1, 2, 4, 8];
/// How long the service may keep answering "busy".
const BUSY_LIMIT: Duration = Duration::from_secs(3600);
/// How long past its own timeout a job may go on, queueing included.
const OVERRUN: Duration = Duration::from_secs(1800);
/// A job may have ended while the host was down, so it is followed this long before it counts as overdue.
/// That outlasts several requests that get no answer.
const LEAST_FOLLOWING_SECONDS: u64 = 300;
pub const JOB_KEYS: &str = "job/";

fn pool_of(job: &Job) -> Pool {
    match job {
        Job::Import { .. } => Pool::Imports,
        Job::Run(_) => Pool::Spawns,
    }
}

impl<S: Sandbox, J: Journal> Runner<'_, S, J> {
    pub async fn run(&self, name: &StepName, job: &Job) -> Result<Finished, Halt> {
        let id = self.in_round(&name.id());
        let (pool, holder) = (pool_of(job), self.marker_of(&id));
        let mut record =
            self.load(&format!("{JOB_KEYS}{id}"))?.unwrap_or_else(|| Record::new(id, name, job, &self.part));
        let (operation, output) = match &record.stage {
            Stage::Finished(finished) => {
                self.journal.publish(&Update::Step(record.step.clone()))?;
                self.let_go(&holder).await?;
                return Ok(finished.clone());
            }
            Stage::Running { operation, cursor, log } => {
                self.renew(&pool, &holder).await;
                (operation.clone(), Output { cursor: *cursor, bytes: log.bytes().unwrap_or_default() })
            }
            Stage::Sent { .. } => {
                self.renew(&pool, &holder).await;
                let lost = Fault::infrastructure("the run was restarted while it was starting a job");
                let operation = match self.sent_once(job) {
                    Some(command) => self.recover(&record, command, lost).await?,
                    None => self.start(&mut record, job).await?,
                };
                (operation, Output::default())
            }
            Stage::Unsent => {
                self.hold(&pool, &holder, &record.step.id, || self.save(&record)).await?;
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

    /// The steps of this round and this part that have been started, as the receipt shows them.
    pub fn steps(&self) -> Result<Vec<Step>, Fault> {
        let suffix = self.in_round("");
        let keys = self.journal.keys(JOB_KEYS)?.into_iter().filter(|key| key.ends_with(&suffix));
        let step = |key: String| {
            Ok(self.load::<Record>(&key)?.filter(|record| self.owns(record)).map(|record| record.step))
        };
        keys.filter_map(|key| step(key).transpose()).collect()
    }

    pub(super) fn owns(&self, record: &Record) -> bool {
        self.part.is_empty() || self.part == record.part
    }

    /// `None` for a job that is safe to send again. An import runs no code, and a second one gives the same image.
    fn sent_once<'j>(&self, job: &'j Job) -> Option<&'j Command> {
        match job {
            Job::Run(command) if !self.sandbox.ignores_repeats() => Some(command),
            _ => None,
        }
    }

    async fn start(&self, record: &mut Record, job: &Job) -> Result<OperationId, Halt> {
        let (marker, mut delays) = (self.marker_of(&record.step.id), SEARCH_DELAYS.into_iter());
        loop {
            record.stage = Stage::Sent { at_ms: clock::now_ms() };
            self.store_record(record)?;
            let refusal = match self.sandbox.start(job, &marker).await {
                Ok(operation) => return Ok(operation),
                Err(StartError::Unanswered(fault)) => match self.sent_once(job) {
                    Some(command) => return self.recover(record, command, fault).await,
                    None => delays.next().map(Duration::from_secs).ok_or(fault),
                },
                Err(StartError::Refused(fault)) => Err(fault),
                Err(StartError::Busy(wait)) => {
                    record.busy_for += wait;
                    match record.busy_for > BUSY_LIMIT {
                        true => {
                            Err(Fault::infrastructure("the sandbox service has been too busy for an hour"))
                        }
                        false => Ok(wait),
                    }
                }
            };
            record.stage = Stage::Unsent;
            self.save(record)?;
            self.wait(refusal?).await?;
            // The limit may have been lowered, which this tells the other runs.
            self.renew(&pool_of(job), &marker).await;
        }
    }

    /// A command that may have started is adopted or given up, never run again.
    async fn recover(&self, record: &Record, command: &Command, fault: Fault) -> Result<OperationId, Halt> {
        let marker = self.marker_of(&record.step.id);
        let at_ms = if let Stage::Sent { at_ms } = record.stage { at_ms } else { 0 };
        for delay in SEARCH_DELAYS {
            clock::sleep(Duration::from_secs(delay)).await;
            if let Some(operation) = self.sandbox.find_started(&command.image, &marker, at_ms).await? {
                return Ok(operation);
            }
        }
        let step = &record.step.name;
        Err(Fault::infrastructure(format!("cannot tell whether the `{step}` step started: {fault}")).into())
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
        loop {
            let followed = self.unless_halted(clock::within(SAVE_PERIOD, &mut following)).await;
            if let Ok(Some(outcome)) = followed {
                let finished = record.finish(outcome?, &output.borrow());
                self.save(record)?;
                return Ok(finished);
            }
            if output.borrow().cursor != saved {
                saved = output.borrow().cursor;
                record.running(operation, &output.borrow());
                self.save(record)?;
            }
            followed?;
            if Duration::from_millis(record.step.age_ms()) > deadline {
                record.overdue_seconds += SAVE_PERIOD.as_secs();
                self.store_record(record)?;
            }
            if record.overdue_seconds > LEAST_FOLLOWING_SECONDS {
                let message = format!("the sandbox service never ended the `{}` step", record.step.name);
                return Err(Fault::infrastructure(message).into());
            }
        }
    }

    fn store_record(&self, record: &Record) -> Result<(), Fault> {
        self.store(&format!("{JOB_KEYS}{}", record.step.id), record)
    }

    pub(super) fn save(&self, record: &Record) -> Result<(), Fault> {
        let publish = || self.journal.publish(&Update::Step(record.step.clone()));
        // A crash may come between the two. Winding up mends only the steps that are stored as unfinished.
        match record.stage {
            Stage::Finished(_) => publish().and_then(|()| self.store_record(record)),
            _ => self.store_record(record).and_then(|()| publish()),
        }
    }
}
