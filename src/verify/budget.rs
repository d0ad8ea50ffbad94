//! The sandbox time that a run may spend beyond its two sides.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use crate::engine::{Halt, Journal, Runner};
use crate::receipt::ExtraTime;
use crate::sandbox::Sandbox;

/// A service that gives no times must not make the budget endless.
const LEAST_STEP_SECONDS: f64 = 0.1;

pub struct Budget {
    seconds: u32,
    spent: Cell<f64>,
    /// How many each part of the run has made.
    charges: RefCell<BTreeMap<String, usize>>,
}

impl Budget {
    pub fn new(seconds: u32) -> Self {
        Self { seconds, spent: Cell::new(0.0), charges: RefCell::default() }
    }

    /// Work that has begun is finished, so the last of it may overspend.
    pub fn is_spent(&self) -> bool {
        self.spent.get() >= f64::from(self.seconds)
    }

    /// The same for a project beside others. It is stored, as a later pass meets their charges in another order.
    pub async fn is_spent_for(&self, runner: &Runner<'_, impl Sandbox, impl Journal>) -> Result<bool, Halt> {
        runner.once(&format!("{}/is spent", self.next_key(&runner.part)), async { Ok(self.is_spent()) }).await
    }

    fn next_key(&self, part: &str) -> String {
        let number = self.charges.borrow().get(part).copied().unwrap_or(0);
        if part.is_empty() { format!("budget/{number}") } else { format!("budget/{part}/{number}") }
    }

    pub fn time(&self) -> ExtraTime {
        ExtraTime { budget: self.seconds, spent: (self.spent.get() * 10.0).round() / 10.0 }
    }

    /// Nothing else of the runner's part may go on meanwhile. The totals are stored, so each pass reaches the same decisions.
    pub async fn charge<S: Sandbox, J: Journal, T>(
        &self,
        runner: &Runner<'_, S, J>,
        work: impl Future<Output = Result<T, Halt>>,
    ) -> Result<T, Halt> {
        let key = self.next_key(&runner.part);
        *self.charges.borrow_mut().entry(runner.part.clone()).or_default() += 1;
        let total = async |moment: &str| {
            let sum = async {
                Ok(runner.steps()?.iter().map(|step| step.seconds.max(LEAST_STEP_SECONDS)).sum::<f64>())
            };
            runner.once(&format!("{key}/{moment}"), sum).await
        };
        let before = total("before").await?;
        let value = Box::pin(work).await?;
        let seconds = total("after").await? - before;
        self.spent.set(self.spent.get() + seconds);
        Ok(value)
    }
}
