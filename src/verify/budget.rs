//! The sandbox time that a run may spend beyond its two sides.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use crate::ecosystem::MOST_EXTRA_SECONDS;
use crate::engine::{Halt, Journal, Runner};
use crate::fault::Fault;
use crate::report::ExtraTime;
use crate::sandbox::Sandbox;

/// A service that gives no times must not make the budget endless.
const LEAST_STEP_SECONDS: f64 = 0.1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// `None` leaves it to the config.
    pub seconds: Option<u32>,
    pub bisect: bool,
}

impl Options {
    pub fn seconds_in(name: &str, text: &str) -> Result<u32, Fault> {
        let seconds = text.trim().parse().ok().filter(|seconds| *seconds <= MOST_EXTRA_SECONDS);
        seconds.ok_or_else(|| Fault::bad_input(format!("{name} must be from 0 to {MOST_EXTRA_SECONDS}")))
    }

    /// The most that a host allows, whatever a request or a config asks for.
    pub fn ceiling(setting: &dyn Fn(&str) -> Option<String>) -> Result<u32, Fault> {
        const NAME: &str = "TWINRUN_MOST_EXTRA_SECONDS";
        setting(NAME).map_or(Ok(MOST_EXTRA_SECONDS), |text| Self::seconds_in(NAME, &text))
    }

    pub fn validate(self) -> Result<(), Fault> {
        match self.seconds {
            Some(0) if self.bisect => Err(Fault::bad_input("bisecting needs more than 0 extra seconds")),
            Some(seconds) => Self::seconds_in("the extra seconds", &seconds.to_string()).map(drop),
            None => Ok(()),
        }
    }
}

pub struct Budget {
    seconds: u32,
    spent: Cell<f64>,
    charges: Cell<usize>,
}

impl Budget {
    pub fn new(seconds: u32) -> Self {
        Self { seconds, spent: Cell::new(0.0), charges: Cell::new(0) }
    }

    /// Work that has begun is finished, so the last of it may overspend.
    pub fn is_spent(&self) -> bool {
        self.spent.get() >= f64::from(self.seconds)
    }

    pub fn time(&self) -> ExtraTime {
        ExtraTime { budget: self.seconds, spent: (self.spent.get() * 10.0).round() / 10.0 }
    }

    /// Nothing else of the run may go on meanwhile. The totals are stored, so each pass reaches the same decisions.
    pub async fn charge<S: Sandbox, J: Journal, T>(
        &self,
        runner: &Runner<'_, S, J>,
        work: impl Future<Output = Result<T, Halt>>,
    ) -> Result<T, Halt> {
        let number = self.charges.replace(self.charges.get() + 1);
        let total = async |moment: &str| {
            let sum = async {
                Ok(runner.steps()?.iter().map(|step| step.seconds.max(LEAST_STEP_SECONDS)).sum::<f64>())
            };
            runner.once(&format!("budget/{number}/{moment}"), sum).await
        };
        let before = total("before").await?;
        let value = Box::pin(work).await?;
        self.spent.set(self.spent.get() + total("after").await? - before);
        Ok(value)
    }
}
