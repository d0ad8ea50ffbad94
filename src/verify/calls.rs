//! Compares the calls that the two sides recorded, and runs the tests again that show a difference.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Plan;
use super::anew::{before_side_anew, with_other_manifests};
use super::follow_ups::FollowUps;
use super::observations::observe;
use super::reach::{KnockOuts, reach_of};
use super::side_runs::SideRuns;
use super::sides::Sides;
use super::steps::{Mode, Selection, Steps};
use crate::ecosystem::output::recording;
use crate::engine::{Halt, Journal, StepName};
use crate::evidence::calls::{Calls, Edits, Inquiry, Noise, Recording, Rerun, RerunOf, Setting, Subjects};
use crate::evidence::{Level, is_worth_comparing_calls};
use crate::receipt::Side;
use crate::sandbox::Sandbox;
use crate::source::Source;

/// What the steps that rerun a kept before side's tests are called by.
const WITH_KEPT: &str = ", with the kept side";

/// No calls when a side recorded nothing, or the checks have decided already. `repaired` are the files that a repair edits.
pub async fn compare_calls(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
    repaired: &BTreeSet<String>,
) -> Result<(Option<Calls>, Noise), Halt> {
    let (plan, after) = (steps.plan, compared_after(sides));
    let Some((_, suffix)) = after.label.as_ref().filter(|_| after.calls.is_some()) else {
        return Ok(Default::default());
    };
    let compare = async {
        let Some(mut inquiry) = open(plan, sides, repaired) else { return Ok(Default::default()) };
        let mut number = 0;
        while let Some(rerun) = inquiry.next_rerun() {
            number += 1;
            take_rerun(steps, sides, &mut inquiry, &rerun, suffix, number).await?;
        }
        let (calls, noise) = inquiry.close();
        Ok((Some(calls), noise))
    };
    steps.runner.once(&format!("compared calls/{}{suffix}", plan.label), Box::pin(compare)).await
}

/// With a kept before side, whose tests in doubt run again in the image that it left. `None` unless that clears every
/// difference.
pub async fn compare_with_kept(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
) -> Result<Option<Compared>, Halt> {
    let compare = async {
        let Some(mut inquiry) = open(steps.plan, sides, &BTreeSet::new()).map(Inquiry::never_anew) else {
            return Ok(Some(Compared { calls: None }));
        };
        let mut number = 0;
        while let Some(rerun) = inquiry.next_rerun() {
            // A whole check costs as much as a new before side, and blame needs one.
            if rerun.tests.is_none() || inquiry.has_confirmed() {
                return Ok(None);
            }
            number += 1;
            if rerun.of == RerunOf::Both {
                take_rerun(steps, sides, &mut inquiry, &rerun, WITH_KEPT, number).await?;
                continue;
            }
            let before = (Side::Before, &sides.runs.before);
            let was = Box::pin(run_again(steps, sides, before, &rerun, WITH_KEPT, number)).await?;
            if !inquiry.renew(&rerun, unpacked(&was), &unpacked(&compared_after(sides).calls)) {
                return Ok(None);
            }
        }
        let calls = inquiry.close().0;
        Ok(calls.suspects.is_empty().then_some(Compared { calls: Some(calls) }))
    };
    steps.runner.once(&format!("compared with the kept side/{}", steps.plan.label), Box::pin(compare)).await
}

#[derive(Serialize, Deserialize)]
pub struct Compared {
    pub calls: Option<Calls>,
}

pub(super) fn unpacked(calls: &Option<Rc<[u8]>>) -> Recording {
    calls.as_deref().map(recording).unwrap_or_default()
}

async fn take_rerun(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
    inquiry: &mut Inquiry,
    rerun: &Rerun,
    suffix: &str,
    number: usize,
) -> Result<(), Halt> {
    let again = |side, runs| Box::pin(run_again(steps, sides, (side, runs), rerun, suffix, number));
    let (before, is_of_both) = (again(Side::Before, &sides.runs.before), rerun.of == RerunOf::Both);
    let (was, is) = match is_of_both {
        true => steps.runner.both(before, again(Side::After, compared_after(sides))).await?,
        false => (before.await?, None),
    };
    let (was, is) = (inquiry.read(unpacked(&was)), is_of_both.then(|| inquiry.read(unpacked(&is))));
    inquiry.take(rerun, &was, is.as_ref());
    Ok(())
}

/// Base's tests make the calls that the before side made.
fn compared_after(sides: &Sides) -> &SideRuns {
    Some(&sides.runs.with_base_tests).filter(|runs| !runs.is_empty()).unwrap_or(&sides.runs.after)
}

fn open(plan: &Plan, sides: &Sides, repaired: &BTreeSet<String>) -> Option<Inquiry> {
    if !is_worth_comparing_calls(&observe(plan, sides, &FollowUps::default())) {
        return None;
    }
    let [before, after] = [&sides.runs.before, compared_after(sides)].map(|runs| runs.calls.as_deref());
    let (before, after) = (recording(before?), recording(after?));
    let reach = || plan.packages.iter().map(|name| reach_of(name, plan, sides, &KnockOuts::default()));
    let tools = reach().filter(|one| matches!(one.level, Some(Level::Tool | Level::RunnerOnly)));
    let subjects = Subjects {
        importers: reach().map(|one| (one.name, one.importers.into_iter().collect())).collect(),
        dependents: &sides.installs.after.bundle.observed.dependents,
        tools: tools.map(|one| one.name).collect(),
        is_test_file: &|file| plan.base.is_part_of_tests(file),
    };
    let setting = setting(plan, sides, repaired);
    Some(Inquiry::open(before, &after, setting, &subjects).knowing(&sides.runs.before.noise))
}

pub(super) fn setting(plan: &Plan, sides: &Sides, repaired: &BTreeSet<String>) -> Setting {
    Setting { versions: moved_versions(plan, sides), edits: edits(plan, sides, repaired) }
}

fn edits(plan: &Plan, sides: &Sides, repaired: &BTreeSet<String>) -> Edits {
    let allowances = &sides.runs.allowances;
    let is_undone =
        |file: &String| allowances.edited_tests.contains(file) || allowances.edited_data.contains(file);
    let is_code = |file: &&String| {
        plan.base.ecosystem.is_source(file) && !plan.is_of_the_install(file) && !is_undone(file)
    };
    let by_head: BTreeSet<String> = plan.allowances.edited_files.iter().filter(is_code).cloned().collect();
    Edits { is_repair: by_head.is_empty(), files: &by_head | repaired }
}

/// The packages that came along may name themselves too.
fn moved_versions(plan: &Plan, sides: &Sides) -> Vec<(String, String)> {
    let versions = |side, name: &String| -> BTreeSet<String> {
        let listed = sides.of(side).0.bundle.observed.inventory.iter().filter_map(|all| all.get(name));
        let all = listed.flat_map(|versions| versions.keys().cloned()).chain(sides.versions_seen(side, name));
        all.map(|version| version.trim_start_matches('v').to_owned()).collect()
    };
    let others = sides.installs.after.bundle.observed.inventory.iter().flat_map(|all| all.keys());
    let mut pairs = BTreeSet::new();
    for name in plan.packages.iter().chain(others) {
        let (was, is) = (versions(Side::Before, name), versions(Side::After, name));
        for old in was.difference(&is) {
            pairs.extend(is.difference(&was).map(|new| (old.clone(), new.clone())));
        }
    }
    pairs.into_iter().collect()
}

async fn run_again(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
    (side, runs): (Side, &SideRuns),
    rerun: &Rerun,
    suffix: &str,
    number: usize,
) -> Result<Option<Rc<[u8]>>, Halt> {
    let Some((check, first)) = sides.installs.checks.get(rerun.check).zip(runs.checks.get(rerun.check))
    else {
        return Ok(None);
    };
    let name = StepName::new(side, format!("{}{suffix}, calls in doubt", check.name), &check.command);
    let mut name = StepName { attempt: number, ..name };
    let start = if rerun.of == RerunOf::BeforeAnew {
        name.command = with_other_manifests(&check.command, steps.plan);
        let suffix = format!("{suffix}, anew for {}", check.name);
        Box::pin(before_side_anew(steps, sides, rerun.check, &suffix)).await?
    } else {
        Some(steps.runner.branch(&first.start, side, &name.id()).await?)
    };
    let Some(start) = start else { return Ok(None) };
    let selection = Selection::Again(rerun.tests.as_ref());
    let ran = steps.step(&start, name, Mode::Recorded(rerun.check, selection), &[]).await?;
    let calls = steps.calls(&ran.snapshot).await?.filter(|_| !ran.ending.is_cut_short());
    steps.runner.retire(&ran.snapshot).await?;
    Ok(calls)
}
