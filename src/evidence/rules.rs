//! The evidence table. The first row that holds decides.

use std::collections::BTreeSet;

use super::calls::Changes;
use super::comparison::Comparison;
use super::excuses::Excuse;
use super::proofs::{self, Proofs};
use super::{Cause, Ending, Evidence, Judgement, Observations, ReportLimit, ToolchainNeed, summary, wording};

/// The row that decided, with what its sentence needs.
pub enum Row<'c, 'a> {
    BeforeCannotInstall,
    AfterCannotInstall,
    OwnEditFails,
    Broke,
    /// The release needs a newer toolchain than the project says that it supports.
    DropsToolchain(&'a ToolchainNeed),
    /// It needs a newer one than the sandbox has, and the project promises no older one for it.
    LacksToolchain(&'a ToolchainNeed),
    PassesOnlyWithEdits,
    CallsChanged,
    OverLimit(&'c Comparison<'a>, ReportLimit),
    InstallTimedOut,
    TimedOutBefore(&'c Comparison<'a>),
    NearTimeout(&'c Comparison<'a>),
    NewlyNeedsNetwork(&'c Comparison<'a>),
    FailsOnBoth(&'c Comparison<'a>),
    OutOfMemory,
    NoTestsFound(&'c Comparison<'a>),
    Unsteady(&'c Comparison<'a>),
    Suspect(&'c Comparison<'a>),
    Swapped(&'c Comparison<'a>),
    WrongVersion(&'a str, &'a str),
    NothingMoved,
    PartlyMoved,
    DroppedPatches(&'a BTreeSet<String>),
    Rewritten,
    /// With the end of a sentence that starts "Nothing shows that".
    NotMeasured(&'static str),
    ReachNotMeasured,
    IncompleteReport(&'c Comparison<'a>),
    UntestedMember {
        folder: &'a str,
        builds: bool,
    },
    RecorderCrashed(&'a str),
    CallUnsettled,
    Unbuilt,
    UnrunCommands,
    /// No check needs a package, but tests that did not run may.
    MayBeNeededElsewhere,
    NotNeeded,
    AllStillPass(Proofs),
    OnlyBuilds,
    NoTestPassed,
}

pub struct Comparisons<'a> {
    /// The after side as the change leaves it.
    pub own: Vec<Comparison<'a>>,
    /// The after side under base's tests, where nothing is excused as edited.
    pub with_base_tests: Vec<Comparison<'a>>,
    pub calls: Changes,
}

impl<'a> Comparisons<'a> {
    pub fn all(&self) -> impl Iterator<Item = &Comparison<'a>> {
        self.own.iter().chain(&self.with_base_tests)
    }

    pub fn with_base_tests_of(&self, own: &Comparison) -> Option<&Comparison<'a>> {
        self.with_base_tests.iter().find(|held| std::ptr::eq(held.check, own.check))
    }

    pub fn over_limit(&self) -> Option<(&Comparison<'a>, ReportLimit)> {
        self.all().find_map(|check| Some((check, check.over_limit?)))
    }
}

pub fn judge_project(seen: &Observations) -> Judgement {
    let strict = seen.allowances.without_edits();
    let checks = || seen.checks.iter();
    let comparisons = Comparisons {
        own: checks().filter_map(|check| Comparison::new(check, &check.after, &seen.allowances)).collect(),
        with_base_tests: checks()
            .filter_map(|check| Comparison::new(check, &check.after_with_base_tests, &strict))
            .collect(),
        calls: Changes::of(seen),
    };
    let row = decide(seen, &comparisons);
    let mut judgement = summary::summarise(&row, seen, &comparisons);
    wording::explain(&row, seen, &comparisons, &mut judgement);
    judgement
}

/// Whether a changed call would decide, as no earlier row does and both sides ran to their end.
pub fn is_worth_comparing_calls(seen: &Observations) -> bool {
    let mut firsts =
        seen.checks.iter().flat_map(|check| check.before.first().into_iter().chain(check.after.first()));
    judge_project(seen).evidence > Evidence::BehaviourChanged
        && !firsts.any(|attempt| attempt.ending.is_cut_short())
}

impl Observations {
    /// Whether something other than the upgrade is at fault, if the after side fails.
    pub(super) fn has_alibi(&self) -> bool {
        let lacks =
            |need: &ToolchainNeed| !need.is_mere_warning && !need.breaks_a_promise(self.toolchain.as_ref());
        self.own_edit_fails || self.toolchain_need.as_ref().is_some_and(lacks)
    }
}

fn decide<'c, 'a>(seen: &'a Observations, comparisons: &'c Comparisons<'a>) -> Row<'c, 'a> {
    let row = compare(seen, comparisons);
    let Some(need) = &seen.toolchain_need else { return row };
    match row {
        Row::Broke if need.is_mere_warning => row,
        Row::AfterCannotInstall | Row::Broke if !seen.has_alibi() => Row::DropsToolchain(need),
        Row::AfterCannotInstall
        | Row::Broke
        | Row::WrongVersion(..)
        | Row::NothingMoved
        | Row::PartlyMoved => Row::LacksToolchain(need),
        other => other,
    }
}

fn compare<'c, 'a>(seen: &'a Observations, comparisons: &'c Comparisons<'a>) -> Row<'c, 'a> {
    match (seen.before_install, seen.after_install) {
        (Ending::Passed, Ending::Passed) => {}
        (Ending::Passed, Ending::Failed) if seen.own_edit_fails => return Row::OwnEditFails,
        (Ending::Passed, Ending::Failed) => return Row::AfterCannotInstall,
        (Ending::Passed, Ending::TimedOut) => return Row::InstallTimedOut,
        (Ending::Passed, Ending::OutOfMemory) => return Row::OutOfMemory,
        _ => return Row::BeforeCannotInstall,
    }
    if comparisons.own.iter().any(|own| !own.blamed.is_empty()) {
        return Row::Broke;
    }
    if comparisons.own.iter().any(|own| gains_by_edits(own, comparisons)) {
        return Row::PassesOnlyWithEdits;
    }
    if !comparisons.calls.changed.is_empty() {
        return Row::CallsChanged;
    }
    if let Some((check, limit)) = comparisons.over_limit() {
        return Row::OverLimit(check, limit);
    }
    obstacle(comparisons).unwrap_or_else(|| {
        proofs::gather(seen, comparisons).map_or_else(|missing| missing, Row::AllStillPass)
    })
}

/// Whether the check does better with the change's own tests and data than with base's.
pub fn gains_by_edits(own: &Comparison, comparisons: &Comparisons) -> bool {
    // Without that run, nothing shows that the tests which it removed would still pass.
    let Some(held) = comparisons.with_base_tests_of(own) else { return own.is_excused_by(Excuse::Edited) };
    let lost: BTreeSet<_> = own.blamed.iter().map(|(subject, _)| subject).collect();
    held.blamed.iter().any(|(subject, _)| !lost.contains(subject))
        || (held.fails_on_both() && own.after.ending == Ending::Passed)
        || (held.rewritten().next().is_some() && own.rewritten().next().is_none())
}

/// A check that could not show how the code behaves.
fn obstacle<'c, 'a>(comparisons: &'c Comparisons<'a>) -> Option<Row<'c, 'a>> {
    let find = |holds: &dyn Fn(&Comparison) -> bool| comparisons.all().find(|check| holds(check));
    let failing = |cause| {
        find(&|check| {
            check.fails_on_both()
                && check.cause == cause
                && !check.finds_no_tests()
                && !check.fails_beside_the_point()
        })
        .map(Row::FailsOnBoth)
    };
    (find(&|check| check.before.ending == Ending::TimedOut).map(Row::TimedOutBefore))
        .or_else(|| find(&|check| check.is_excused_by(Excuse::NearTimeout)).map(Row::NearTimeout))
        .or_else(|| find(&|check| check.is_excused_by(Excuse::Network)).map(Row::NewlyNeedsNetwork))
        .or_else(|| failing(Cause::Network))
        .or_else(|| failing(Cause::LocalService))
        .or_else(|| failing(Cause::Code))
}

impl Row<'_, '_> {
    /// The one whose log says most about this row.
    pub fn deciding_check(&self, comparisons: &Comparisons) -> Option<String> {
        let name = |comparison: &Comparison| comparison.check.name.clone();
        match self {
            Self::Broke | Self::DropsToolchain(_) | Self::LacksToolchain(_) => {
                comparisons.own.iter().find(|own| !own.blamed.is_empty()).map(name)
            }
            Self::PassesOnlyWithEdits => {
                comparisons.own.iter().find(|own| gains_by_edits(own, comparisons)).map(name)
            }
            Self::OverLimit(check, _)
            | Self::TimedOutBefore(check)
            | Self::NearTimeout(check)
            | Self::NewlyNeedsNetwork(check)
            | Self::FailsOnBoth(check)
            | Self::NoTestsFound(check)
            | Self::Unsteady(check)
            | Self::Suspect(check)
            | Self::Swapped(check)
            | Self::IncompleteReport(check) => Some(name(check)),
            _ => None,
        }
    }

    pub fn evidence(&self) -> Evidence {
        match self {
            Self::BeforeCannotInstall | Self::LacksToolchain(_) => Evidence::EnvironmentMismatch,
            Self::AfterCannotInstall | Self::Broke | Self::DropsToolchain(_) => Evidence::Regression,
            Self::PassesOnlyWithEdits => Evidence::TestsChanged,
            Self::CallsChanged => Evidence::BehaviourChanged,
            Self::InstallTimedOut | Self::TimedOutBefore(_) | Self::NearTimeout(_) => Evidence::Timeout,
            Self::NewlyNeedsNetwork(_) => Evidence::NeedsLiveAccess,
            Self::FailsOnBoth(check) => match check.cause {
                Cause::Network => Evidence::NeedsLiveAccess,
                Cause::LocalService => Evidence::NeedsLocalService,
                Cause::Code | Cause::Memory => Evidence::PreExistingFailure,
            },
            Self::NotNeeded => Evidence::NotExercised,
            Self::AllStillPass(_) => Evidence::Verified,
            Self::OnlyBuilds | Self::UntestedMember { builds: true, .. } => Evidence::TypecheckOnly,
            Self::OutOfMemory
            | Self::OwnEditFails
            | Self::RecorderCrashed(_)
            | Self::CallUnsettled
            | Self::Unbuilt
            | Self::UnrunCommands
            | Self::MayBeNeededElsewhere
            | Self::NoTestsFound(_)
            | Self::Unsteady(_)
            | Self::Swapped(_)
            | Self::PartlyMoved
            | Self::DroppedPatches(_)
            | Self::Rewritten
            | Self::NotMeasured(_)
            | Self::ReachNotMeasured
            | Self::Suspect(_)
            | Self::WrongVersion(..)
            | Self::NothingMoved
            | Self::UntestedMember { .. }
            | Self::IncompleteReport(_)
            | Self::OverLimit(..)
            | Self::NoTestPassed => Evidence::Unverified,
        }
    }
}
