//! What `verified` is made of. Each proof comes from facts that were measured, so a missing fact cannot give one.

use super::comparison::Comparison;
use super::excuses::Excuse;
use super::rules::{Comparisons, Row, judge_project};
use super::{Cause, CheckKind, Ending, Evidence, Level, Observations, VersionChange};

pub struct Proofs {
    _still_passes: StillPasses,
    _moved: Moved,
    _whole: Whole,
    _untouched: Untouched,
    _tested: Tested,
    _same_calls: SameCalls,
    _needed: Needed,
}

/// Each check passes after, and all that passed in it before still does.
struct StillPasses;
/// Every package of the change is at a new version.
struct Moved;
/// Every check ran on both sides, under base's tests too, and its reports are complete. No tests of the workflows
/// are known to be left out.
struct Whole;
/// The project's patches still apply, and the checks leave the committed files alike.
struct Untouched;
/// Some test passed on both sides, in each member of a workspace that must have one.
struct Tested;
/// Where calls were recorded, the recorder held, and each difference was shown to be noise.
struct SameCalls;
/// An upgraded package ran for the repository, and the checks use no copy of it that an earlier build made.
struct Needed;

type Proof<'c, 'a, T> = Result<T, Row<'c, 'a>>;

/// The error is the row for the first proof that is missing.
pub fn gather<'c, 'a>(seen: &'a Observations, comparisons: &'c Comparisons<'a>) -> Proof<'c, 'a, Proofs> {
    Ok(Proofs {
        _still_passes: still_passes(comparisons)?,
        _moved: moved(seen)?,
        _whole: whole(seen, comparisons)?,
        _untouched: untouched(seen, comparisons)?,
        _tested: tested(seen, comparisons)?,
        _same_calls: same_calls(seen, comparisons)?,
        _needed: needed(seen, comparisons)?,
    })
}

fn none_of<'c, 'a>(
    comparisons: &'c Comparisons<'a>,
    is_lacking: impl Fn(&Comparison) -> bool,
    row: impl Fn(&'c Comparison<'a>) -> Row<'c, 'a>,
) -> Proof<'c, 'a, ()> {
    comparisons.all().find(|check| is_lacking(check)).map_or(Ok(()), |check| Err(row(check)))
}

fn still_passes<'c, 'a>(comparisons: &'c Comparisons<'a>) -> Proof<'c, 'a, StillPasses> {
    let is_short_of_memory = |check: &Comparison| {
        check.is_excused_by(Excuse::Memory)
            || check.before.ending == Ending::OutOfMemory
            || (check.fails_on_both() && check.cause == Cause::Memory)
    };
    none_of(comparisons, is_short_of_memory, |_| Row::OutOfMemory)?;
    none_of(comparisons, |check| check.finds_no_tests(), Row::NoTestsFound)?;
    none_of(comparisons, |check| !check.unsteady.is_empty(), Row::Unsteady)?;
    let is_suspect = |check: &Comparison| {
        !check.suspected.is_empty()
            || (check.after.ending != Ending::Passed && !check.fails_beside_the_point())
    };
    none_of(comparisons, is_suspect, Row::Suspect)?;
    none_of(comparisons, |check| check.is_excused_by(Excuse::Swapped), Row::Swapped).map(|()| StillPasses)
}

fn moved<'c, 'a>(seen: &'a Observations) -> Proof<'c, 'a, Moved> {
    if seen.is_dependant {
        return Ok(Moved);
    }
    for package in &seen.packages {
        if let VersionChange::Missed(instead) = &package.change {
            return Err(Row::WrongVersion(&package.name, instead));
        }
    }
    match seen.upgraded().count() {
        0 => Err(Row::NothingMoved),
        count if count < seen.packages.len() => Err(Row::PartlyMoved),
        _ => Ok(Moved),
    }
}

fn whole<'c, 'a>(seen: &Observations, comparisons: &'c Comparisons<'a>) -> Proof<'c, 'a, Whole> {
    if comparisons.own.len() < seen.checks.len() {
        return Err(Row::NoTestPassed);
    }
    let is_incomplete = |Comparison { before, after, .. }: &Comparison| {
        !before.complete || !after.complete || (after.is_reported && !before.is_reported)
    };
    // The change's own scripts may run tests where base's ran none.
    let has_base_run = !comparisons.with_base_tests.is_empty();
    let own =
        comparisons.own.iter().filter(|own| !has_base_run || !own.before.complete || !own.after.complete);
    if let Some(check) = own.chain(&comparisons.with_base_tests).find(|check| is_incomplete(check)) {
        return Err(Row::IncompleteReport(check));
    }
    if seen.allowances.needs_base_tests() && comparisons.with_base_tests.len() < seen.checks.len() {
        return Err(Row::NotMeasured("the change passes with base's tests"));
    }
    if seen.unrun_commands.is_empty() { Ok(Whole) } else { Err(Row::UnrunCommands) }
}

fn untouched<'c, 'a>(seen: &'a Observations, comparisons: &'c Comparisons<'a>) -> Proof<'c, 'a, Untouched> {
    match seen.dropped_patches.measured() {
        None => return Err(Row::NotMeasured("the project's patches still apply")),
        Some(packages) if !packages.is_empty() => return Err(Row::DroppedPatches(packages)),
        Some(_) => {}
    }
    match seen.rewritten_by_installs() {
        None => return Err(Row::NotMeasured("the installs leave the committed files alike")),
        Some(files) if !files.is_empty() => return Err(Row::Rewritten),
        Some(_) => {}
    }
    none_of(comparisons, |check| check.rewritten().next().is_some(), |_| Row::Rewritten)?;
    let unknown = |_| Row::NotMeasured("the checks leave the committed files alike");
    none_of(comparisons, |check| check.rewrites.is_none(), unknown).map(|()| Untouched)
}

fn tested<'c, 'a>(seen: &'a Observations, comparisons: &'c Comparisons<'a>) -> Proof<'c, 'a, Tested> {
    let passes = |check: &Comparison| check.passing_on_both > 0;
    let builds = |check: &Comparison| {
        matches!(check.check.kind, CheckKind::Build | CheckKind::Typecheck) && !check.fails_on_both()
    };
    if !comparisons.own.iter().any(passes) {
        let only_builds =
            comparisons.own.iter().any(builds) && !comparisons.with_base_tests.iter().any(passes);
        return Err(if only_builds { Row::OnlyBuilds } else { Row::NoTestPassed });
    }
    let has = |member: &String, holds: &dyn Fn(&Comparison) -> bool| {
        comparisons.own.iter().any(|own| own.check.member.as_ref() == Some(member) && holds(own))
    };
    let untested = seen.members.iter().filter(|member| !has(member, &passes));
    match untested.map(|member| (has(member, &builds), member)).min() {
        Some((builds, folder)) => Err(Row::UntestedMember { folder, builds }),
        None => Ok(Tested),
    }
}

fn same_calls<'c, 'a>(seen: &'a Observations, comparisons: &Comparisons) -> Proof<'c, 'a, SameCalls> {
    match seen.calls.as_ref().and_then(|calls| calls.crash.as_ref()) {
        Some(message) => Err(Row::RecorderCrashed(message)),
        None if comparisons.calls.unsettled.is_some() => Err(Row::CallUnsettled),
        None => Ok(SameCalls),
    }
}

fn needed<'c, 'a>(seen: &Observations, comparisons: &'c Comparisons<'a>) -> Proof<'c, 'a, Needed> {
    if !seen.unbuilt.is_empty() {
        return Err(Row::Unbuilt);
    }
    let needs = || seen.upgraded().map(|package| package.reach.and_then(Level::is_needed));
    if seen.is_dependant || seen.is_needed_as_group || needs().any(|needed| needed == Some(true)) {
        Ok(Needed)
    } else if let Some(user) = comparisons.own.iter().find(|own| own.fails_on_both() && !own.check.is_apart) {
        Err(Row::FailsOnBoth(user))
    } else if needs().all(|needed| needed == Some(false)) {
        Err(if seen.further_tests.is_empty() { Row::NotNeeded } else { Row::MayBeNeededElsewhere })
    } else {
        Err(Row::ReachNotMeasured)
    }
}

/// The packages whose reach is unknown, when the checks have shown all else that `verified` needs.
pub fn packages_to_knock_out(seen: Observations) -> Option<Vec<String>> {
    let but_for_reach = Observations { is_needed_as_group: true, ..seen };
    let unknown = but_for_reach.upgraded().filter(|package| package.reach.is_none());
    (judge_project(&but_for_reach).evidence == Evidence::Verified)
        .then(|| unknown.map(|package| package.name.clone()).collect())
}
