//! What a run may still have in the sandbox service when it ends, and how that is cleared away.

use serde::{Deserialize, Serialize};

use super::job::JOB_KEYS;
use super::record::{Record, Stage};
use super::waiting::SLOT_KEYS;
use super::{Journal, Runner};
use crate::clock;
use crate::fault::Fault;
use crate::receipt::{StepState, Update};
use crate::sandbox::{ImageId, OperationId, Sandbox};

/// A command whose start went unanswered is looked for until this long after it was sent.
const LATEST_START_MS: u64 = 300_000;

/// It holds nothing of the repository, so a host can keep it after the journal is gone.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Leftovers {
    running: Vec<OperationId>,
    unanswered: Vec<Unanswered>,
    holders: Vec<String>,
    is_open: bool,
}

#[derive(Debug, Serialize, Deserialize)]
struct Unanswered {
    image: ImageId,
    marker: String,
    at_ms: u64,
}

impl Leftovers {
    pub fn is_empty(&self) -> bool {
        self.running.is_empty() && self.unanswered.is_empty() && self.holders.is_empty() && !self.is_open
    }

    /// Keeps what it could not clear, for a later call. Goes on past a failure, and returns the first.
    pub async fn clear(&mut self, sandbox: &impl Sandbox) -> Result<(), Fault> {
        let mut first_fault = None;
        let mut is_done =
            |result: Result<(), Fault>| result.map_err(|fault| first_fault.get_or_insert(fault).kind).is_ok();
        for sent in std::mem::take(&mut self.unanswered) {
            let is_last_look = clock::now_ms() > sent.at_ms + LATEST_START_MS;
            match sandbox.find_started(&sent.image, &sent.marker, sent.at_ms).await {
                Ok(Some(operation)) => self.running.push(operation),
                other if is_done(other.clone().map(drop)) && is_last_look => {}
                _ => self.unanswered.push(sent),
            }
        }
        for operation in std::mem::take(&mut self.running) {
            if !is_done(sandbox.cancel(&operation).await) {
                self.running.push(operation);
            }
        }
        // A job that could not be cancelled still counts against the service's limit.
        if self.running.is_empty() {
            for holder in std::mem::take(&mut self.holders) {
                if !is_done(sandbox.release(&holder).await) {
                    self.holders.push(holder);
                }
            }
        }
        self.is_open = self.is_open && !is_done(sandbox.close().await);
        first_fault.map_or(Ok(()), Err)
    }
}

impl<S: Sandbox, J: Journal> Runner<'_, S, J> {
    /// Marks each unfinished step of every round as cancelled, and lists what is to be cleared for that to be true.
    /// The runner of a part does so for its own.
    pub async fn give_up_steps(&self) -> Result<Leftovers, Fault> {
        let (mut leftovers, mut own_holders) = (Leftovers::default(), Vec::new());
        for key in self.journal.keys(JOB_KEYS)? {
            let mut record: Record = match self.load(&key) {
                Ok(Some(record)) if self.owns(&record) => record,
                Err(fault) if !fault.is_loss => return Err(fault),
                _ => continue,
            };
            own_holders.push(self.marker_of(&record.step.id));
            if !self.part.is_empty() && record.step.state == StepState::Waiting {
                self.journal.publish(&Update::Waiting { step: record.step.id.clone(), wait: None })?;
            }
            match (&record.stage, &record.step.image) {
                (Stage::Finished(_), _) => continue,
                (Stage::Running { operation, .. }, _) => {
                    leftovers.running.push(operation.clone());
                    let refused = self.sandbox.refusals(operation).await.ok().flatten();
                    record.step.refused = refused.or(record.step.refused);
                }
                // Where repeats are ignored, an order that nobody follows never runs.
                (&Stage::Sent { at_ms }, Some(image)) if !self.sandbox.ignores_repeats() => {
                    let (image, marker) = (ImageId(image.clone()), self.marker_of(&record.step.id));
                    leftovers.unanswered.push(Unanswered { image, marker, at_ms });
                }
                _ => {}
            }
            record.step.seconds = record.step.seconds_so_far().unwrap_or(0.0);
            record.step.state = StepState::Cancelled;
            self.save(&record)?;
        }
        for key in self.journal.keys(SLOT_KEYS)? {
            let holder = key.trim_start_matches(SLOT_KEYS);
            let is_own = self.part.is_empty() || own_holders.iter().any(|own| own == holder);
            leftovers.holders.extend((is_own && self.may_hold(holder)?).then(|| holder.to_owned()));
        }
        Ok(leftovers)
    }

    /// Cancels whatever still runs, frees every slot and closes the sandbox, as far as that can be done now.
    pub async fn wind_up(&self) -> Result<(Leftovers, Option<Fault>), Fault> {
        let mut leftovers = Leftovers { is_open: true, ..self.give_up_steps().await? };
        let fault = leftovers.clear(self.sandbox).await.err();
        Ok((leftovers, fault))
    }
}
