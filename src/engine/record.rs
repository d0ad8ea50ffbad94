//! What the journal holds for one job.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::receipt::{Side, Step, StepState};
use crate::sandbox::Encoded;
use crate::sandbox::{Exit, Job, Network, OperationId, Outcome};
use crate::{clock, text};

/// Kept for the rules to read. The step script passes on less than this.
const LOG_BYTES: usize = 512 << 10;
/// Kept in the receipt.
const SHOWN_LOG_BYTES: usize = 32 << 10;

/// How a step is known in the journal and shown in the receipt.
#[derive(Debug, Clone)]
pub struct StepName {
    pub side: Side,
    pub name: String,
    pub attempt: usize,
    /// The command as a person would type it.
    pub command: String,
}

impl StepName {
    pub fn new(side: Side, name: impl Into<String>, command: impl Into<String>) -> Self {
        Self { side, name: name.into(), attempt: 1, command: command.into() }
    }

    pub fn id(&self) -> String {
        format!("{}/{}/{}", self.side.name(), self.name, self.attempt)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finished {
    pub outcome: Outcome,
    pub log: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Record {
    pub step: Step,
    pub stage: Stage,
    /// The part of the run that it belongs to, if any.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub part: String,
    /// How long it has waited for a busy service. Time in which the host was down does not count.
    #[serde(default)]
    pub busy_for: Duration,
    /// How long it has been followed past its deadline, in all passes together.
    #[serde(default)]
    pub overdue_seconds: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub enum Stage {
    /// Nothing has started. It may hold a slot.
    Unsent,
    /// Written before the job is sent, so that a restart knows it may have started.
    Sent {
        at_ms: u64,
    },
    Running {
        operation: OperationId,
        cursor: Option<u64>,
        log: Encoded,
    },
    Finished(Finished),
}

impl Record {
    pub fn new(id: String, name: &StepName, job: &Job, part: &str) -> Self {
        let (image, network) = match job {
            Job::Import { .. } => (None, true),
            Job::Run(command) => (Some(command.image.0.clone()), command.network == Network::On),
        };
        let step = Step {
            id,
            side: name.side,
            name: name.name.clone(),
            attempt: name.attempt,
            command: name.command.clone(),
            state: StepState::Waiting,
            started_at: clock::rfc3339(clock::now_ms()),
            exit: None,
            seconds: 0.0,
            image,
            result_image: None,
            container: None,
            network,
            refused: None,
            cost_usd: None,
            reused: false,
            log: String::new(),
        };
        Self {
            step,
            stage: Stage::Unsent,
            part: part.to_owned(),
            busy_for: Duration::ZERO,
            overdue_seconds: 0,
        }
    }

    pub fn running(&mut self, operation: &OperationId, output: &Output) {
        if self.step.state == StepState::Waiting {
            self.step.state = StepState::Running;
            self.step.started_at = clock::rfc3339(clock::now_ms());
        }
        self.step.log = text::abridge(&output.text(), SHOWN_LOG_BYTES);
        let (operation, log) = (operation.clone(), Encoded::new(&output.bytes));
        self.stage = Stage::Running { operation, cursor: output.cursor, log };
    }

    pub fn finish(&mut self, outcome: Outcome, output: &Output) -> Finished {
        let finished = Finished { outcome, log: output.text() };
        let step = &mut self.step;
        let ran = finished.outcome.exit != Exit::Lost;
        step.state = if ran { StepState::Finished } else { StepState::Lost };
        step.exit = ran.then_some(finished.outcome.exit.code());
        step.refused.clone_from(&finished.outcome.refused);
        step.seconds = (finished.outcome.seconds * 1000.0).round() / 1000.0;
        step.result_image = ran.then(|| finished.outcome.image.0.clone());
        // An import starts from no image, and is known by the one it brings.
        step.image = step.image.take().or_else(|| step.result_image.clone());
        step.cost_usd = finished.outcome.cost_usd;
        step.log = text::abridge(&finished.log, SHOWN_LOG_BYTES);
        self.stage = Stage::Finished(finished.clone());
        finished
    }
}

/// A job's output so far. It stays bytes until shown, as a character may be split between events.
#[derive(Default)]
pub struct Output {
    pub cursor: Option<u64>,
    pub bytes: Vec<u8>,
}

impl Output {
    pub fn push(&mut self, cursor: u64, chunk: &[u8]) {
        self.cursor = Some(cursor);
        self.bytes.extend_from_slice(chunk);
        if self.bytes.len() > LOG_BYTES {
            let middle = LOG_BYTES / 4..self.bytes.len() - LOG_BYTES / 4;
            self.bytes.splice(middle, "\n[… output left out …]\n".bytes());
        }
    }

    fn text(&self) -> String {
        text::printable(&String::from_utf8_lossy(&self.bytes))
    }
}
