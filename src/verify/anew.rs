//! A second before side. What an install or a set-up step leaves to chance, such as a file's time or a seeded row, is
//! the same in every rerun of one side, and so would pass for a change.

use super::checks::run_checks;
use super::install::install_before;
use super::side_runs::SideRuns;
use super::sides::Sides;
use super::steps::{Pins, Steps, Unpack};
use crate::engine::{Halt, Journal, Snapshot};
use crate::receipt::Side;
use crate::sandbox::Sandbox;
use crate::source::{Revision, Source};
use crate::text::quote_all;

/// Up to the check at this position. `None` unless all went as it did the first time.
pub async fn before_side_anew(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
    check: usize,
    suffix: &str,
) -> Result<Option<Snapshot>, Halt> {
    let Some(start) = &sides.installs.start else { return Ok(None) };
    let plan = super::Plan { suffix: suffix.to_owned(), records_calls: false, ..steps.plan.clone() };
    let (steps, base) = (&steps.with(&plan), &plan.base);
    // A check can be undone only where the caches leave nothing to chance, and a build without them takes minutes.
    let before = &sides.runs.before;
    let warm = match before.last.clone().filter(|_| before.observed.iter().any(|seen| seen.is_undoable)) {
        Some(last) => steps.rewind(&Snapshot::of(last), "rewind", Pins::Restored).await?,
        None => None,
    };
    let checkout = match warm {
        Some(checkout) => checkout,
        None => {
            let name = plan.step_name(Side::Before, "checkout", "unpack the repository into /work");
            let start = steps.runner.branch(start, Side::Before, &name.id()).await?;
            let keep = base.project.resolve(&plan.needs(), &[]).and(base.resolved_path());
            steps.unpack(&start, name, Revision::Base, Unpack::All { keep }).await?
        }
    };
    let setup = install_before(steps, &checkout).await?;
    let (Some(installed), mut runs) = (setup.snapshot(), SideRuns::new(Side::Before, suffix)) else {
        return Ok(None);
    };
    let earlier = sides.installs.checks.get(..check).unwrap_or_default();
    let last = run_checks(steps, &mut runs, earlier, installed.clone(), 0..=check).await?;
    let is_as_before = runs.endings().zip(before.endings()).all(|(now, then)| now.0 == then.0);
    if is_as_before { Ok(Some(last)) } else { steps.runner.retire(&last).await.map(|()| None) }
}

/// `command`, after the manifests and lockfiles got another size and time, as any upgrade gives them.
pub fn with_other_manifests(command: &str, plan: &super::Plan) -> String {
    let resolved = plan.base.resolved_path();
    let files = quote_all(plan.manifests.iter().chain(&resolved));
    format!(
        "(cd /work; for file in {files}; do ! grep -qsI . \"$file\" || yes '' | head -n 2000 >>\"$file\"; done)\n{command}"
    )
}
