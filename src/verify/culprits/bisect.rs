//! The newest release of a culprit that still passes, and the first that fails.

use super::search::Subset;
use super::trials::{Depth, Stop, Trials};
use crate::ecosystem::{Upgrade, releases};
use crate::engine::{Halt, Journal};
use crate::evidence::{Effect, Symptoms};
use crate::receipt::{FirstBad, Side};
use crate::sandbox::Sandbox;
use crate::source::Source;
use crate::text::quote_all;
use crate::verify::steps::Mode;

/// Of releases that cannot be judged. Past that, the rest most likely cannot either.
const MOST_SKIPS: usize = 6;

impl<S: Sandbox, J: Journal, R: Source> Trials<'_, S, J, R> {
    /// `beside` stay at their new versions. `found` has the narrowest range so far, should the search stop.
    pub async fn bisect(
        &self,
        culprit: &Upgrade,
        beside: &Subset,
        found: &mut Vec<FirstBad>,
    ) -> Result<(), Stop> {
        let Upgrade { name, version: to } = culprit;
        let from = &self.sides.old_version(self.steps.plan, culprit).unwrap_or_default();
        let unordered =
            || Stop::Because(format!("`{name}` does not move from one numbered release to a later one"));
        releases::between(self.steps.plan.base.ecosystem, &[], from, to).ok_or_else(unordered)?;
        let listed = self.spend(self.releases(name, from, to)).await?;
        if listed.is_empty() {
            return Err(Stop::Because(format!("the registry gave no list of the releases of `{name}`")));
        }
        let untested =
            releases::between(self.steps.plan.base.ecosystem, &listed, from, to).unwrap_or_default();
        found.push(FirstBad {
            name: name.clone(),
            last_good: from.to_owned(),
            first_bad: to.clone(),
            untested,
        });
        let (Some(range), mut skipped) = (found.last_mut(), Vec::new()) else { return Ok(()) };
        while skipped.len() < MOST_SKIPS {
            let open: Vec<_> =
                range.untested.iter().enumerate().filter(|(_, one)| !skipped.contains(*one)).collect();
            let Some((position, version)) =
                open.get(open.len() / 2).map(|(position, one)| (*position, one.to_string()))
            else {
                break;
            };
            let upgrades =
                [self.upgrades(beside), vec![Upgrade { name: name.clone(), version: version.clone() }]]
                    .concat();
            match self.run(vec![(upgrades, Depth::Quick)]).await?.pop().map(|tried| tried.effect) {
                Some(Effect::Holds) => {
                    range.untested.drain(..=position);
                    range.last_good = version;
                }
                // An old release that no longer installs says nothing of when the tests broke.
                Some(Effect::Breaks(symptoms))
                    if symptoms != Symptoms::DoesNotInstall || symptoms == self.whole =>
                {
                    range.untested.truncate(position);
                    range.first_bad = version;
                }
                _ => skipped.push(version),
            }
        }
        Ok(())
    }

    async fn releases(&self, name: &str, from: &str, to: &str) -> Result<Vec<String>, Halt> {
        let (steps, words) = (self.steps, quote_all([name, from, to]));
        let step = steps.plan.step_name(
            Side::After,
            &format!("releases of {name}"),
            format!("/opt/twinrun/packages releases {words}"),
        );
        let start = steps.runner.branch(&self.start().await?, Side::After, &step.id()).await?;
        let ran = steps.step(&start, step, Mode::Resolve, &[]).await?;
        let releases = steps.bundle(&ran).await?.observed.releases.remove(name).unwrap_or_default();
        steps.runner.retire(&ran.snapshot).await.map(|()| releases)
    }
}
