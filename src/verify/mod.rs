//! The verify pipeline: does a dependency upgrade break the repository's own checks?
//!
//! ```text
//! image → checkout → resolve ─┬─ before: install ───────────┬─ check → check …
//!                             └─ after:  upgrade → install ─┴─ check → check …
//! ```
//!
//! That runs for each project that the change touches, one after another.

mod checks;
mod conclusion;
mod kept;
mod members;
mod merge;
mod plan;
mod retrial;
mod reuse;
mod scope;
mod setup;
mod steps;

use std::collections::BTreeSet;

use crate::ecosystem::{self, Check};
use crate::engine::{Halt, Journal, Runner, Snapshot};
use crate::evidence::{Allowances, Evidence};
use crate::fault::Fault;
use crate::report::{Conclusion, ProjectSummary, Side, Update};
use crate::run::Request;
use crate::sandbox::{Images, Sandbox};
use crate::source::{Gap, Source};
use checks::Lane;
pub use kept::{Reuse, Shelf};
use plan::Plan;
pub use retrial::{Place, Retrial, Start, Trial};
pub use scope::Scope;
use setup::Setup;

/// The retrial has the sides only if the request asks for a fix.
pub async fn verify<'a, S: Sandbox, J: Journal, R: Source>(
    runner: &'a Runner<'a, S, J>,
    request: &Request,
    source: &'a R,
    images: Images,
    reuse: Option<Reuse<'_>>,
) -> Result<(Conclusion, Retrial<'a, S, J, R>), Halt> {
    let scope = Scope::new(request, source).await?;
    runner.journal.publish(&Update::Plan {
        projects: scope.plans.iter().map(|plan| ProjectSummary::of(&plan.base)).collect(),
        checks: scope.plans.iter().flat_map(|plan| plan.checks.clone()).collect(),
    })?;
    let (mut parts, mut gaps) = (Vec::<Conclusion>::new(), source.gaps().to_vec());
    let mut kept = Vec::new();
    for plan in &scope.plans {
        match Box::pin(Pipeline { runner, plan, source, reuse }.run(images)).await {
            Ok(sides) => {
                parts.push(conclusion::conclude(plan, &sides));
                kept.extend(request.fix.map(|_| sides));
            }
            // Nothing that the other projects could show would outweigh it.
            Err(Halt::Fault(fault))
                if !(fault.is_loss && runner.has_rounds_left())
                    && parts.iter().any(|part| part.evidence == Evidence::Regression) =>
            {
                gaps.push(Gap::noted(format!("The run stopped at `{}`: {fault}", plan.label)));
                break;
            }
            Err(halt) => return Err(halt),
        }
    }
    let conclusion = merge::merge(&scope, parts, &gaps)
        .ok_or_else(|| Fault::bad_input("the change touches no project"))?;
    Ok((conclusion, Retrial { runner, source, scope, gaps, sides: kept, benches: Default::default() }))
}

struct Pipeline<'a, S, J, R> {
    runner: &'a Runner<'a, S, J>,
    plan: &'a Plan,
    source: &'a R,
    reuse: Option<Reuse<'a>>,
}

/// All that the two sides of a project did.
#[derive(Clone, Default)]
struct Sides {
    before_setup: Setup,
    after_setup: Setup,
    /// The plan's, but for those of the members in `untouched`.
    checks: Vec<Check>,
    untouched: BTreeSet<String>,
    before: Lane,
    after: Lane,
    after_with_base_tests: Lane,
    /// The plan's, with what the runs added.
    allowances: Allowances,
    /// When the before side ran, if an earlier run's stands.
    reused_from_ms: Option<u64>,
}

impl<S: Sandbox, J: Journal, R: Source> Pipeline<'_, S, J, R> {
    async fn run(&self, images: Images) -> Result<Sides, Halt> {
        let ecosystem = self.plan.base.ecosystem;
        let image = self.runner.image(ecosystem.name(), &ecosystem::recipe(ecosystem, images)?).await?;
        if let Some(sides) = Box::pin(self.run_on_kept(&image)).await? {
            return Ok(sides);
        }
        let (before_setup, after_setup) = Box::pin(self.set_up(&Snapshot::of(image.clone()))).await?;
        let sides = Box::pin(self.check(self.sides(before_setup, after_setup))).await?;
        self.keep(&sides, &image).await?;
        Ok(sides)
    }

    fn sides(&self, before_setup: Setup, after_setup: Setup) -> Sides {
        let (checks, untouched) = self.plan.narrow(&before_setup, &after_setup);
        let allowances = self.plan.allowances.clone();
        Sides { before_setup, after_setup, checks, untouched, allowances, ..Sides::default() }
    }

    async fn check(&self, mut sides: Sides) -> Result<Sides, Halt> {
        // A side that cannot install decides the evidence.
        let (Some(before), Some(after)) = (sides.before_setup.snapshot(), sides.after_setup.snapshot())
        else {
            return Ok(sides);
        };
        let before = self.first_checks(Lane::new(Side::Before, ""), &sides.checks, before);
        let after = self.first_checks(Lane::new(Side::After, ""), &sides.checks, after);
        (sides.before, sides.after) = self.runner.both(before, after).await?;
        self.check_with_base_tests(&mut sides).await?;
        self.confirm(&mut sides).await?;
        Ok(sides)
    }
}
