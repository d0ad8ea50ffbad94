//! The verify pipeline: does a dependency upgrade break the repository's own checks?
//!
//! ```text
//! image → checkout → resolve ─┬─ before: install → check → check …
//!                             └─ after:  upgrade → install → check → check …
//! ```

mod checks;
mod conclusion;
mod plan;
mod request;
mod setup;
mod steps;

use std::cell::Cell;

use crate::engine::{Halt, Journal, Runner, Snapshot};
use crate::evidence::Allowances;
use crate::fault::Fault;
use crate::report::{Conclusion, RunResult, Side, Update};
use crate::sandbox::{Images, Sandbox};
use crate::source::Source;
use crate::{clock, ecosystem};
use checks::Lane;
pub use plan::Plan;
pub use request::{Change, Request};
use setup::Setup;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Call again, with the same journal.
    Paused,
    Ended,
}

/// Takes a run as far as its journal allows. When it ends, its last update is published, nothing of it
/// is still running and it holds no slot.
pub async fn drive<S: Sandbox, J: Journal>(
    runner: &Runner<'_, S, J>,
    request: &Request,
    source: &impl Source,
    images: Images,
) -> Result<Progress, Fault> {
    // The result is stored first: were the run restarted while winding up, its cancelled jobs would change it.
    let result = runner.once("result", async {
        let verified = async {
            let plan = Plan::new(request, source).await?;
            Pipeline { runner, plan, source, moot: Cell::new(false) }.run(images).await
        };
        match verified.await {
            Ok(conclusion) => Ok(RunResult::Finished(Box::new(conclusion))),
            Err(Halt::Fault(fault)) => Ok(RunResult::Failed(fault)),
            Err(Halt::Closed) => Ok(RunResult::Closed),
            Err(Halt::Pause) => Err(Halt::Pause),
        }
    });
    let result = match result.await {
        Ok(result) => result,
        Err(Halt::Fault(fault)) => RunResult::Failed(fault),
        Err(Halt::Pause | Halt::Closed) => return Ok(Progress::Paused),
    };
    let result = match (runner.wind_up().await, result) {
        (Err(fault), RunResult::Closed) => RunResult::Failed(Fault::infrastructure(format!(
            "the run was closed, but a step may still be running: {fault}"
        ))),
        // A job ends at its own timeout, and a slot's lease runs out.
        (_, result) => result,
    };
    runner.journal.publish(&Update::End { finished_at: clock::rfc3339(clock::now_ms()), result })?;
    Ok(Progress::Ended)
}

struct Pipeline<'a, S, J, R> {
    runner: &'a Runner<'a, S, J>,
    plan: Plan,
    source: &'a R,
    /// A side cannot install, which decides the evidence; the other need start no more checks.
    moot: Cell<bool>,
}

/// All that the two sides did.
#[derive(Default)]
struct Sides {
    before_setup: Setup,
    after_setup: Setup,
    before: Lane,
    after: Lane,
    after_with_base_tests: Lane,
    /// The plan's, with what the runs added.
    allowances: Allowances,
}

impl<S: Sandbox, J: Journal, R: Source> Pipeline<'_, S, J, R> {
    async fn run(&self, images: Images) -> Result<Conclusion, Halt> {
        let Plan { ecosystem, checks, .. } = &self.plan;
        self.runner
            .journal
            .publish(&Update::Plan { ecosystem: ecosystem.name().to_owned(), checks: checks.clone() })?;
        let image = self.runner.image(ecosystem.name(), &ecosystem::recipe(*ecosystem, images)?).await?;
        let shared = self.prepare(&Snapshot::of(image)).await?;
        let Some(start) = shared.snapshot() else {
            return Ok(conclusion::conclude(&self.plan, &Sides { before_setup: shared, ..Sides::default() }));
        };
        let before = async {
            let setup = self.install_before(start).await?;
            let lane = self.first_checks(Lane::new(Side::Before, ""), setup.snapshot()).await?;
            Ok((setup, lane))
        };
        let after = async {
            let setup =
                self.install_after(&self.runner.branch(start, Side::After, "the upgrade").await?).await?;
            let lane = self.first_checks(Lane::new(Side::After, ""), setup.snapshot()).await?;
            Ok((setup, lane))
        };
        let ((before_setup, before), (after_setup, after)) = self.runner.both(before, after).await?;
        let allowances = self.plan.allowances.clone();
        let mut sides = Sides { before_setup, after_setup, before, after, allowances, ..Sides::default() };
        self.check_with_base_tests(&mut sides).await?;
        if !self.moot.get() {
            self.confirm(&mut sides).await?;
        }
        Ok(conclusion::conclude(&self.plan, &sides))
    }
}
