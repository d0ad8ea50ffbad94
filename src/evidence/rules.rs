//! The evidence table. The first row that holds decides.

use super::comparison::Comparison;
use super::excuses::Excuse;
use super::{Allowances, Arrival, Cause, CheckKind, Ending, Evidence, Judgement, Observations, ReportLimit};
use super::{summary, wording};

/// The row that decided, with what its sentence needs.
pub enum Ground<'c, 'a> {
    BeforeCannotInstall,
    AfterCannotInstall,
    Broke,
    PassesOnlyWithEdits,
    OverLimit(&'c Comparison<'a>, ReportLimit),
    InstallTimedOut,
    TimedOutBefore(&'c Comparison<'a>),
    NearTimeout(&'c Comparison<'a>),
    NewlyNeedsNetwork(&'c Comparison<'a>),
    FailsOnBoth(&'c Comparison<'a>),
    OutOfMemory,
    Suspect(&'c Comparison<'a>),
    WrongVersion(&'a str, &'a str),
    NothingMoved,
    IncompleteReport(&'c Comparison<'a>),
    UntestedMember { folder: &'a str, builds: bool },
    NotNeeded,
    AllStillPass,
    OnlyBuilds,
    NoTestPassed,
}

pub struct Comparisons<'a> {
    /// The after side as the change leaves it.
    pub own: Vec<Comparison<'a>>,
    /// The after side under base's tests, where nothing is excused as edited.
    pub with_base_tests: Vec<Comparison<'a>>,
}

impl<'a> Comparisons<'a> {
    pub fn all(&self) -> impl Iterator<Item = &Comparison<'a>> {
        self.own.iter().chain(&self.with_base_tests)
    }

    pub fn over_limit(&self) -> Option<(&Comparison<'a>, ReportLimit)> {
        self.all().find_map(|check| Some((check, check.over_limit?)))
    }
}

pub fn judge(seen: &Observations) -> Judgement {
    let strict = seen.allowances.without_edits();
    let checks = || seen.checks.iter();
    let comparisons = Comparisons {
        own: checks().filter_map(|check| Comparison::new(check, &check.after, &seen.allowances)).collect(),
        with_base_tests: checks()
            .filter_map(|check| Comparison::new(check, &check.after_with_base_tests, &strict))
            .collect(),
    };
    let ground = decide(seen, &comparisons);
    let mut judgement = summary::summarise(ground.evidence(), seen, &comparisons);
    (judgement.reason, judgement.next) = wording::explain(&ground, seen, &comparisons, &judgement);
    judgement
}

impl Allowances {
    /// For the run under base's tests, where the change's edits are undone.
    pub fn without_edits(&self) -> Self {
        Self { ignored_tests: self.ignored_tests.clone(), ..Self::default() }
    }
}

fn decide<'c, 'a>(seen: &'a Observations, comparisons: &'c Comparisons<'a>) -> Ground<'c, 'a> {
    match (seen.before_install, seen.after_install) {
        (Ending::Passed, Ending::Passed) => {}
        (Ending::Passed, Ending::Failed) => return Ground::AfterCannotInstall,
        (Ending::Passed, Ending::TimedOut) => return Ground::InstallTimedOut,
        (Ending::Passed, Ending::OutOfMemory) => return Ground::OutOfMemory,
        _ => return Ground::BeforeCannotInstall,
    }
    if comparisons.own.iter().any(|own| !own.blamed.is_empty()) {
        return Ground::Broke;
    }
    if passes_only_with_edits(comparisons) {
        return Ground::PassesOnlyWithEdits;
    }
    if let Some((check, limit)) = comparisons.over_limit() {
        return Ground::OverLimit(check, limit);
    }
    if let Some(ground) = obstacle(comparisons).or_else(|| doubt(seen, comparisons)) {
        return ground;
    }
    let tests_passed = |side: &[Comparison]| side.iter().any(|check| check.passing_on_both > 0);
    let builds = |own: &Comparison| matches!(own.check.kind, CheckKind::Build | CheckKind::Typecheck);
    if tests_passed(&comparisons.own) {
        let has = |member: &String, holds: &dyn Fn(&Comparison) -> bool| {
            comparisons.own.iter().any(|own| own.check.member.as_ref() == Some(member) && holds(own))
        };
        let untested = seen.members.iter().filter(|member| !has(member, &|own| own.passing_on_both > 0));
        if let Some((builds, folder)) = untested.map(|member| (has(member, &builds), member)).min() {
            return Ground::UntestedMember { folder, builds };
        }
        let mut upgraded = seen.packages.iter().filter(|package| package.arrival == Arrival::Upgraded);
        let unneeded = upgraded.all(|package| package.reach.is_some_and(|level| !level.is_needed()));
        if unneeded { Ground::NotNeeded } else { Ground::AllStillPass }
    } else if comparisons.own.iter().any(builds) && !tests_passed(&comparisons.with_base_tests) {
        Ground::OnlyBuilds
    } else {
        Ground::NoTestPassed
    }
}

fn passes_only_with_edits(comparisons: &Comparisons) -> bool {
    comparisons.own.iter().any(|own| {
        match comparisons.with_base_tests.iter().find(|held| std::ptr::eq(held.check, own.check)) {
            Some(held) => {
                !held.blamed.is_empty() || (held.fails_on_both() && own.after.ending == Ending::Passed)
            }
            // Nothing shows that the tests it removed would still pass.
            None => own.is_excused_by(Excuse::Edited),
        }
    })
}

/// A check that could not show how the code behaves.
fn obstacle<'c, 'a>(comparisons: &'c Comparisons<'a>) -> Option<Ground<'c, 'a>> {
    let find = |holds: &dyn Fn(&Comparison) -> bool| comparisons.all().find(|check| holds(check));
    let failing =
        |cause| find(&|check| check.fails_on_both() && check.cause == cause).map(Ground::FailsOnBoth);
    (find(&|check| check.before.ending == Ending::TimedOut).map(Ground::TimedOutBefore))
        .or_else(|| find(&|check| check.is_excused_by(Excuse::NearTimeout)).map(Ground::NearTimeout))
        .or_else(|| find(&|check| check.is_excused_by(Excuse::Network)).map(Ground::NewlyNeedsNetwork))
        .or_else(|| failing(Cause::Network))
        .or_else(|| failing(Cause::LocalService))
        .or_else(|| failing(Cause::Code))
}

/// What keeps checks that show no regression from counting as proof.
fn doubt<'c, 'a>(seen: &'a Observations, comparisons: &'c Comparisons<'a>) -> Option<Ground<'c, 'a>> {
    let short_of_memory = |check: &Comparison| {
        check.is_excused_by(Excuse::Memory)
            || check.before.ending == Ending::OutOfMemory
            || (check.fails_on_both() && check.cause == Cause::Memory)
    };
    if comparisons.all().any(short_of_memory) {
        return Some(Ground::OutOfMemory);
    }
    let in_doubt = |check: &&Comparison| !check.suspected.is_empty() || check.after.ending != Ending::Passed;
    if let Some(check) = comparisons.all().find(in_doubt) {
        return Some(Ground::Suspect(check));
    }
    for package in &seen.packages {
        if let Arrival::Missed(instead) = &package.arrival {
            return Some(Ground::WrongVersion(&package.name, instead));
        }
    }
    if !seen.packages.iter().any(|package| package.arrival == Arrival::Upgraded) {
        return Some(Ground::NothingMoved);
    }
    if comparisons.own.len() < seen.checks.len() {
        return Some(Ground::NoTestPassed);
    }
    comparisons
        .all()
        .find(|check| !check.before.complete || !check.after.complete)
        .map(Ground::IncompleteReport)
}

impl Ground<'_, '_> {
    fn evidence(&self) -> Evidence {
        match self {
            Self::BeforeCannotInstall => Evidence::EnvironmentMismatch,
            Self::AfterCannotInstall | Self::Broke => Evidence::Regression,
            Self::PassesOnlyWithEdits => Evidence::TestsChanged,
            Self::InstallTimedOut | Self::TimedOutBefore(_) | Self::NearTimeout(_) => Evidence::Timeout,
            Self::NewlyNeedsNetwork(_) => Evidence::NeedsLiveAccess,
            Self::FailsOnBoth(check) => match check.cause {
                Cause::Network => Evidence::NeedsLiveAccess,
                Cause::LocalService => Evidence::NeedsLocalService,
                Cause::Code | Cause::Memory => Evidence::PreExistingFailure,
            },
            Self::NotNeeded => Evidence::NotExercised,
            Self::AllStillPass => Evidence::Verified,
            Self::OnlyBuilds | Self::UntestedMember { builds: true, .. } => Evidence::TypecheckOnly,
            Self::OutOfMemory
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
