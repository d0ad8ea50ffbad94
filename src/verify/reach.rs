//! Whether the checks need each upgraded package: from what they were seen to load, and else by trying them without it.

use std::collections::{BTreeMap, BTreeSet};

use super::Plan;
use super::budget::Budget;
use super::checks::run_checks;
use super::follow_ups::FollowUps;
use super::observations::observe;
use super::side_runs::SideRuns;
use super::sides::Sides;
use super::steps::{Mode, Steps};
use crate::ecosystem::Check;
use crate::engine::{Halt, Journal, Snapshot};
use crate::evidence::{
    Attempt, CheckKind, CheckResults, Ending, Level, Reruns, Sighting, TestStatus, Use, lost_ids,
    packages_to_knock_out,
};
use crate::receipt::{Reach, Side};
use crate::sandbox::Sandbox;
use crate::source::Source;
use crate::text::quote_all;

/// A test that fails without the package must do so this often, or it may be a flake.
const RUNS_TO_BELIEVE: usize = 3;
/// The budget cannot stop a trial that has begun, so this does.
const MOST_IN_A_TRIAL: usize = 7;
/// Telling more apart takes many runs, which are not worth the wait where they cannot change the answer.
const MOST_TOLD_APART_IN_PASSING: usize = 4;

/// What the checks showed without the packages that they were not seen to load.
#[derive(Default)]
pub struct KnockOuts {
    levels: BTreeMap<String, Level>,
    /// Whether the checks went far enough for what they did not load to count.
    went_far_enough: bool,
    /// Whether they were shown to need some upgraded package, though not which.
    pub is_needed_as_group: bool,
}

impl KnockOuts {
    /// The upgrade broke something, so the checks need it, wherever a fix leaves its use.
    pub fn of_a_regression() -> Self {
        Self { is_needed_as_group: true, ..Self::default() }
    }
}

/// What the harness must see used, or take away, for this package. A parent or a BOM has no code, and stands for the
/// packages that it moved.
fn code_of(name: &str, sides: &Sides) -> Vec<String> {
    let [before, after] = [Side::Before, Side::After].map(|side| &sides.of(side).0.bundle.observed);
    let before = before.inventory.as_ref().filter(|all| all.contains_key(name));
    let Some((managed, before)) = after.managed.get(name).zip(before) else { return vec![name.to_owned()] };
    let moved = managed
        .iter()
        .filter(|(package, version)| before.get(package).is_none_or(|had| !had.contains_key(version)));
    moved.map(|(package, version)| format!("{package}@{version}")).collect()
}

pub fn reach_of(name: &str, plan: &Plan, sides: &Sides, knock_outs: &KnockOuts) -> Reach {
    let (setup, runs) = sides.of(Side::After);
    let code = code_of(name, sides);
    // The failure of a check that CI does not run may be excused, and what only that one uses is then untried.
    let telling = || {
        let all = runs.observed.iter().zip(&sides.installs.checks).zip(runs.endings());
        let is_telling = |check: &Check, ending| {
            ending == Ending::Passed || !check.is_beyond_ci || check.kind == CheckKind::Test
        };
        all.filter_map(move |((seen, check), (ending, _))| is_telling(check, ending).then_some(seen))
    };
    let uses_in = |is_recorded: bool| -> BTreeSet<Use> {
        let checks = telling().filter(|seen| seen.is_recorded == is_recorded);
        checks.flat_map(|seen| code.iter().filter_map(|one| seen.uses.get(one))).flatten().copied().collect()
    };
    let uses = Use::together(uses_in(true), uses_in(false));
    let importers = setup.bundle.observed.importers.get(name).cloned().unwrap_or_default();
    let is_declared = plan.on(Side::After).project.dependencies().declared.contains_key(name);
    let level = Level::watched(Sighting { uses: &uses, is_declared, is_imported: !importers.is_empty() });
    // A check that stops early has not loaded all that it would.
    let is_whole = runs.endings().all(|(ending, _)| ending == Ending::Passed) || knock_outs.went_far_enough;
    let level = level.filter(|level| is_whole || level.is_needed() == Some(true));
    // Where no compiler makes code of it, what a file imports and no check loads is code that never ran.
    let is_idle = |level: Level| {
        level == Level::Compiled && !importers.is_empty() && plan.base.ecosystem.is_interpreted()
    };
    let knocked_out =
        knock_outs.levels.get(name).map(|level| if is_idle(*level) { Level::Idle } else { *level });
    let level = level.or(knocked_out);
    let callers = runs.observed.iter().filter_map(|seen| seen.callers.get(name).copied());
    Reach {
        name: name.to_owned(),
        needed: level.and_then(Level::is_needed),
        level,
        calls: None,
        tests_calling: callers.max().filter(|_| level == Some(Level::Loaded)),
        importers: importers.into_iter().collect(),
        folder: plan.base.folder.clone(),
    }
}

/// `budget` is `None` within work that is being charged already.
pub async fn knock_out(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
    budget: Option<&Budget>,
) -> Result<KnockOuts, Halt> {
    let knock_outs = KnockOuts { went_far_enough: true, ..KnockOuts::default() };
    let as_watched = observe(steps.plan, sides, &FollowUps { knock_outs, ..FollowUps::default() });
    let Some(unseen) = packages_to_knock_out(as_watched) else { return Ok(KnockOuts::default()) };
    let mut levels: BTreeMap<_, _> = unseen.iter().map(|name| (name.clone(), Level::Unseen)).collect();
    let is_seen_to_run =
        |name: &String| reach_of(name, steps.plan, sides, &KnockOuts::default()).needed == Some(true);
    let tells_apart =
        unseen.len() <= MOST_TOLD_APART_IN_PASSING || !steps.plan.packages.iter().any(is_seen_to_run);
    let mut is_needed_as_group = false;
    // All at once first, as that settles it when none is needed.
    let (mut groups, mut tried) = (Vec::from_iter((!unseen.is_empty()).then_some(unseen.as_slice())), 0);
    while !groups.is_empty()
        && match budget {
            Some(budget) => !budget.is_spent_for(steps.runner).await?,
            None => tried + groups.len() <= MOST_IN_A_TRIAL,
        }
    {
        let runs = groups.iter().zip(tried + 1..).map(|(names, number)| without(steps, sides, names, number));
        let found = match budget {
            Some(budget) => budget.charge(steps.runner, steps.runner.branches(runs)).await?,
            None => steps.runner.branches(runs).await?,
        };
        tried += groups.len();
        for (names, level) in std::mem::take(&mut groups).into_iter().zip(found) {
            if names.len() == 1 || level == Level::Unused {
                levels.extend(names.iter().map(|name| (name.clone(), level)));
            } else {
                is_needed_as_group |= level.is_needed() == Some(true);
                groups.extend(names.chunks(names.len().div_ceil(2)).filter(|_| tells_apart));
            }
        }
    }
    Ok(KnockOuts { levels, went_far_enough: true, is_needed_as_group })
}

/// Knocks the packages out of what the after side installed, and runs the checks until one does worse.
async fn without(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
    names: &[String],
    number: usize,
) -> Result<Level, Halt> {
    let Some(installed) = sides.installs.after.snapshot() else { return Ok(Level::Unseen) };
    let unrecorded = steps.plan.unrecorded("");
    let steps = &steps.with(&unrecorded);
    let code: Vec<String> = names.iter().flat_map(|name| code_of(name, sides)).collect();
    let command = format!("/opt/twinrun/packages knock_out {}", quote_all(&code));
    let name = steps.plan.step_name(Side::After, &format!("knock-out {number}"), command);
    let start = steps.runner.branch(installed, Side::After, &name.id()).await?;
    let ran = steps.step(&start, name, Mode::Rebuild, &[]).await?;
    let mut side_runs = SideRuns::new(Side::After, &format!(", knock-out {number}{}", steps.plan.suffix));
    let (mut last, mut level) = (ran.snapshot, (ran.ending != Ending::Passed).then_some(Level::Unseen));
    for index in 0..sides.installs.checks.len() {
        if level.is_none() {
            (last, level) = Box::pin(check_without(steps, sides, &mut side_runs, last, index)).await?;
        }
    }
    steps.runner.retire(&last).await.map(|()| level.unwrap_or(Level::Unused))
}

/// What the check left, and a level if it needs the packages or cannot tell.
async fn check_without(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
    side_runs: &mut SideRuns,
    start: Snapshot,
    index: usize,
) -> Result<(Snapshot, Option<Level>), Halt> {
    let (mut from, mut always_lost) = (start.clone(), None::<BTreeSet<String>>);
    let Some((check, with)) = sides.result(steps.plan, index).zip(sides.runs.after.checks.get(index)) else {
        return Ok((start, None));
    };
    for run in 1.. {
        from = run_checks(steps, side_runs, &sides.installs.checks, from, index..=index).await?;
        let Some(attempt) = side_runs.checks.get(index).and_then(|runs| runs.attempts.last()) else { break };
        let (before, after) = (with.best().into_iter().collect(), vec![attempt.clone()]);
        // A test whose name differs from run to run would seem lost each time.
        let passed =
            |one: &Attempt| one.tests.cases().iter().filter(|case| case.status == TestStatus::Passed).count();
        let is_no_worse = with.best().is_some_and(|best| passed(attempt) >= passed(&best));
        let pair = CheckResults { before, after, reruns: Reruns::default(), ..check.clone() };
        let lost: BTreeSet<String> = lost_ids(&pair, &sides.runs.allowances).into_iter().collect();
        let (has_lost, level) = (!lost.is_empty(), Level::missed_by(check.kind, attempt));
        let common = always_lost.take().map_or_else(|| lost.clone(), |earlier| &earlier & &lost);
        let always = always_lost.insert(common);
        match attempt.ending {
            // It fails with the package too.
            _ if with.best().is_some_and(|best| best.ending != Ending::Passed) => break,
            Ending::TimedOut | Ending::OutOfMemory => return Ok((from, Some(Level::Unseen))),
            Ending::Passed if is_no_worse || !has_lost => break,
            _ if has_lost && always.is_empty() => break,
            _ if level == Level::Compiled || run == RUNS_TO_BELIEVE => return Ok((from, Some(level))),
            _ => {}
        }
        let purpose = format!("{}, attempt {}", from.step_id, run + 1);
        from = steps.runner.branch(&start, Side::After, &purpose).await?;
    }
    Ok((from, None))
}
