//! After a regression: which upgrades are at fault, from which release on, and which can be merged without them.

mod bisect;
mod hints;
mod search;
mod trials;

use std::collections::BTreeMap;

use super::budget::Budget;
use super::checks::first_checks;
use super::conclusion::answer;
use super::plan::After;
use super::side_runs::SideRuns;
use super::sides::{Runs, Sides};
use super::steps::Steps;
use super::{FinishedRun, Plan};
use crate::ecosystem::{Target, Upgrade, advice, releases};
use crate::engine::{Halt, Journal};
use crate::evidence::{Effect, Evidence, Observations, RunFacts, SafeRest};
use crate::receipt::{Blame, Conclusion, CulpritKind, CulpritSet, FirstBad, SafeSubset, Safety, Side};
use crate::sandbox::Sandbox;
use crate::source::{Revision, Source};
use search::{Search, Subset};
use trials::{Stop, Trials, Tried};

/// The version that the change gives each package that it moves: as installed, or else as asked for.
fn new_versions(plan: &Plan, sides: &Sides) -> BTreeMap<String, String> {
    let version = |target: &Target| {
        let [was, is] = [&sides.installs.before, &sides.installs.after]
            .map(|setup| setup.bundle.installed.as_ref()?.get(&target.name));
        let is_direct = plan.base.project.dependencies().declared.contains_key(&target.name);
        if (was.is_some() && was == is) || (was.is_none() && !is_direct) {
            return None;
        }
        let accepted =
            is.into_iter().flatten().filter(|version| target.accepts(version, plan.base.ecosystem));
        let version = releases::newest(plan.base.ecosystem, accepted)
            .or(releases::newest(plan.base.ecosystem, &target.locked))
            .or(target.ranges.last())?;
        // Parsed, since it goes into commands, and may come from a sandbox.
        let Upgrade { name, version } = format!("{}@{version}", target.name).parse().ok()?;
        (name == target.name).then_some((name, version))
    };
    plan.targets.iter().filter_map(version).collect()
}

/// `None` when it went to its end.
fn cause_of(stopped: Result<(), Stop>) -> Result<Option<String>, Halt> {
    match stopped {
        Ok(()) => Ok(None),
        Err(Stop::Because(cause)) => Ok(Some(cause.trim_end_matches('.').to_owned())),
        Err(Stop::Halt(halt)) => Err(halt),
    }
}

/// The positions of the projects in which a test or a call does worse.
fn regressed(conclusion: &Conclusion) -> Vec<usize> {
    let projects = conclusion.projects.iter().enumerate();
    projects
        .filter(|(_, one)| one.evidence.is_some_and(Evidence::has_culprits))
        .map(|(index, _)| index)
        .collect()
}

/// Whether `find_culprits` may run anything.
pub fn will_search<S, J, R>(run: &FinishedRun<'_, S, J, R>, conclusion: &Conclusion) -> bool {
    let mut plans = regressed(conclusion).into_iter().filter_map(|index| run.scope.plans.get(index));
    run.scope.extra_seconds > 0 && plans.any(|plan| run.scope.bisects || !plan.has_sole_suspect())
}

/// A regression, with all that its trials find.
pub async fn find_culprits<S: Sandbox, J: Journal, R: Source>(
    run: &FinishedRun<'_, S, J, R>,
    mut conclusion: Conclusion,
) -> Result<Conclusion, Halt> {
    if run.scope.extra_seconds == 0 {
        let note = "Nothing was bisected, as the run has no extra sandbox time.";
        conclusion.notes.extend(run.scope.bisects.then(|| note.to_owned()));
        return Ok(conclusion);
    }
    for index in regressed(&conclusion) {
        let (steps, sides) = run.project(index)?;
        let Some(part) = run.parts.get(index) else { continue };
        let Some((blame, rest)) = Box::pin(blame(run, &steps, sides, &part.seen())).await? else { continue };
        for one in conclusion.verify.outdated.iter_mut().filter(|one| one.folder == blame.folder) {
            one.safety = match rest.get(&one.name) {
                _ if blame.culprits.iter().any(|set| set.packages.contains(&one.name)) => Safety::Breaks,
                _ if blame.held.contains(&one.name) => Safety::Held,
                None => one.safety,
                evidence => Safety::of(evidence),
            };
        }
        for name in blame.culprits.iter().flat_map(|set| &set.packages) {
            conclusion.culprits.extend((!conclusion.culprits.contains(name)).then(|| name.clone()));
        }
        conclusion.verify.blame.push(blame);
    }
    conclusion.verify.extra_time = Some(run.budget.time());
    if let [Blame { safe: Some(safe @ SafeSubset { evidence: Evidence::Verified, .. }), held, .. }] =
        &conclusion.verify.blame[..]
    {
        let safe_rest = Some(SafeRest { held: held.clone(), upgrades: safe.upgrades.len() });
        let facts = RunFacts { safe_rest, ..run.facts.clone() };
        conclusion.next = answer(&run.parts, &facts).next;
        conclusion.verify.record.iter_mut().for_each(|record| record.run = facts.clone());
    }
    Ok(conclusion)
}

/// With the evidence for each package of the safe subset.
async fn blame<S: Sandbox, J: Journal, R: Source>(
    run: &FinishedRun<'_, S, J, R>,
    steps: &Steps<'_, S, J, R>,
    sides: &Sides,
    seen: &Observations,
) -> Result<Option<(Blame, BTreeMap<String, Evidence>)>, Halt> {
    let (plan, versions) = (steps.plan, new_versions(steps.plan, sides));
    let (Effect::Breaks(whole), false) = (Effect::confirmed(seen), versions.is_empty()) else {
        return Ok(None);
    };
    let needs_trials = run.scope.bisects || !plan.has_sole_suspect();
    let sides =
        &if needs_trials { with_before_checked(steps, sides, &run.budget).await? } else { sides.clone() };
    let (plans, budget, all) = (&run.scope.plans, &run.budget, versions.keys().cloned().collect::<Subset>());
    let trials = Trials {
        steps,
        sides,
        plans,
        budget,
        run: &run.facts,
        versions,
        whole: whole.clone(),
        telltales: needs_trials
            .then(|| hints::Telltales::of(steps.runner.sandbox, sides, seen))
            .flatten()
            .into(),
        noise: sides.runs.before.noise.clone().into(),
        hints_taken: Default::default(),
        start: Default::default(),
        done: Default::default(),
    };
    let mut search = Search::new(&trials, all, whole, plan.has_sole_suspect() || !plan.upgrades().is_empty());
    let stopped = cause_of(Box::pin(search.run()).await)?;

    let mut blame =
        Blame { folder: plan.base.folder.clone(), culprits: search.culprits(), ..Blame::default() };
    blame.notes.extend(match stopped {
            Some(cause) => Some(format!("The search for culprits stopped: {cause}.")),
            None if search.is_unclear => Some("The other upgrades could not be shown to be safe.".to_owned()),
            None if blame.culprits.is_empty() => Some(
                "On base's code the upgrades alone do not break the same, so look at the change's other edits, its lockfile included.".to_owned(),
            ),
            None => None,
        });
    let safe = search.safe.as_ref().map(|safe| trials.upgrades(safe)).unwrap_or_default();
    let proof = trials.proof_of(&safe);
    if let Some(proof) = &proof {
        blame.safe = safe_subset(run.source, plan, safe, proof).await?;
    }
    let held = trials.upgrades(&search.held());
    if run.scope.bisects {
        Box::pin(bisect_each(&trials, &held, &mut blame)).await?;
    }
    let (holds, open): (Vec<_>, Vec<_>) =
        (held.iter().map(|one| hold_for(one, plan, sides, &blame.first_bad)))
            .partition(|hold| hold.is_bounded());
    blame.notes.extend(open.iter().map(|hold| {
        format!(
            "No rule holds `{}` back, as the release that `{}` stands for is unknown.",
            hold.bad.name, hold.bad.version
        )
    }));
    if !holds.is_empty() {
        blame.dependabot = Some(advice::dependabot_rule(plan.base.ecosystem, &holds));
        blame.renovate = Some(advice::renovate_rule(plan.base.ecosystem, &holds));
    }
    let blame =
        Blame { held: held.into_iter().map(|one| one.name).collect(), trials: trials.summaries(), ..blame };
    Ok(Some((blame, proof.map(|proof| proof.packages).unwrap_or_default())))
}

/// When the after side does not install no check runs, and trials need the before side's results.
async fn with_before_checked(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
    budget: &Budget,
) -> Result<Sides, Halt> {
    let Sides { installs, runs } = sides.clone();
    let Some(installed) = installs.before.snapshot().filter(|_| runs.before.is_empty() && !budget.is_spent())
    else {
        return Ok(Sides { installs, runs });
    };
    let checked = async {
        let purpose = steps.plan.step_name(Side::Before, "the trials", "").name;
        let start = steps.runner.branch(installed, Side::Before, &purpose).await?;
        first_checks(steps, SideRuns::new(Side::Before, ""), &installs.checks, &start).await
    };
    let before = budget.charge(steps.runner, checked).await?;
    Ok(Sides { installs, runs: Runs { before, ..runs } })
}

async fn safe_subset(
    source: &impl Source,
    plan: &Plan,
    upgrades: Vec<Upgrade>,
    proof: &Tried,
) -> Result<Option<SafeSubset>, Halt> {
    let After::Upgraded { edit, upgrades } = plan.with_only(upgrades, String::new())?.after else {
        return Ok(None);
    };
    let unexercised = proof.packages.iter().filter(|(_, own)| **own == Evidence::NotExercised);
    Ok(Some(SafeSubset {
        upgrades: upgrades.iter().map(ToString::to_string).collect(),
        evidence: proof.evidence,
        reason: proof.reason.clone(),
        unexercised: unexercised.map(|(name, _)| name.clone()).collect(),
        command: advice::command_for(&edit, &plan.base.folder, source.survey(Revision::Base).await?),
    }))
}

/// Releases that were not judged are held too.
fn hold_for(bad: &Upgrade, plan: &Plan, sides: &Sides, bisected: &[FirstBad]) -> advice::Hold {
    let passing = bisected.iter().find(|range| range.name == bad.name).map(|range| &range.last_good);
    advice::Hold { bad: bad.clone(), last_good: passing.cloned().or(sides.old_version(plan, bad)) }
}

async fn bisect_each<S: Sandbox, J: Journal, R: Source>(
    trials: &Trials<'_, S, J, R>,
    held: &[Upgrade],
    blame: &mut Blame,
) -> Result<(), Halt> {
    for culprit in held {
        let Some(CulpritSet { packages, kind }) =
            blame.culprits.iter().find(|set| set.packages.contains(&culprit.name))
        else {
            continue;
        };
        let beside = packages.iter().filter(|name| **name != culprit.name).cloned().collect();
        let stopped = match kind {
            CulpritKind::Inseparable => Some("it cannot move by itself".to_owned()),
            _ => cause_of(trials.bisect(culprit, &beside, &mut blame.first_bad).await)?,
        };
        blame.notes.extend(stopped.map(|cause| format!("Bisecting `{}` stopped: {cause}.", culprit.name)));
    }
    Ok(())
}
