//! One check, compared over all its attempts: confirm before blame.

use std::collections::{BTreeMap, BTreeSet};

use super::difference::{Change, Indexed, Loss, Losses, Subject};
use super::doubt::Alone;
use super::excuses::{Excuse, Excuses};
use super::renames::{Swap, pool_varying_ids};
use super::rewrites::Rewrites;
use super::telling_line::{is_same_failure, says_no_tests};
use super::unsteady::{self, Unsteady};
use super::{Allowances, Attempt, Cause, CheckKind, CheckResults, Counts, Ending, ReportLimit, Tests};

/// A loss must show in this many attempts on each side before it is blamed. `doubt` asks for more.
const ATTEMPTS_TO_BLAME: usize = 2;

/// The best that a side did over its attempts.
#[derive(Debug, Clone, Copy)]
pub struct Best {
    pub ending: Ending,
    pub counts: Counts,
    pub complete: bool,
    pub is_reported: bool,
}

pub struct Comparison<'a> {
    pub check: &'a CheckResults,
    pub before: Best,
    pub after: Best,
    pub blamed: Vec<(Subject, Loss)>,
    pub excused: Vec<(Excuse, Loss)>,
    /// Losses that prevent `verified` but cannot be blamed, as the before side had them too at times.
    pub suspected: Vec<(Subject, Loss)>,
    /// What never failed before and does at times after, while that may yet be chance. It prevents `verified`.
    pub unsteady: BTreeMap<Subject, Unsteady>,
    /// `None` when that was not measured.
    pub rewrites: Option<Rewrites>,
    /// What the tests in doubt did when they ran by themselves.
    pub alone: BTreeMap<Subject, Alone>,
    pub flaky_tests: BTreeSet<String>,
    pub is_flaky: bool,
    pub fixed: Vec<String>,
    pub failing_on_both: Vec<Loss>,
    pub passing_on_both: usize,
    pub cause: Cause,
    pub why: String,
    pub by_counts: bool,
    /// The limit that the reports of some attempt passed.
    pub over_limit: Option<ReportLimit>,
}

/// The tests that passed in the first attempt before, and not under the same id in the first after. No rename excuses one.
pub fn lost_ids(check: &CheckResults, allowances: &Allowances) -> Vec<String> {
    let [before, after] =
        [&check.before, &check.after].map(|side| Some(Indexed::new(side.first()?, allowances)));
    before.zip(after).map(|(before, after)| before.ids_not_passing_in(&after)).unwrap_or_default()
}

impl<'a> Comparison<'a> {
    /// `None` when a side has no attempt.
    pub fn new(check: &'a CheckResults, after: &'a [Attempt], allowances: &Allowances) -> Option<Self> {
        if after.is_empty() {
            return None;
        }
        let over_limit = check.before.iter().chain(after).find_map(|attempt| match attempt.tests {
            Tests::OverLimit(limit) => Some(limit),
            _ => None,
        });
        let alone =
            if std::ptr::eq(after, check.after.as_slice()) { check.reruns.tally() } else { BTreeMap::new() };
        let index = |attempts: &'a [Attempt]| -> Vec<Indexed> {
            attempts.iter().map(|attempt| Indexed::new(attempt, allowances)).collect()
        };
        let rewrites = Rewrites::of_checks(&check.before, after, allowances);
        let (mut before, mut after) = (index(&check.before), index(after));
        pool_varying_ids(&mut before, &mut after);
        let (best_before, best_after) = (best(&before)?, best(&after)?);

        let persistent = persistent_losses(&before, &after);
        let mut varying = varying_within(&before);
        varying.extend(varying_within(&after));
        varying.extend(
            alone
                .iter()
                .filter(|(_, alone)| alone.varies())
                .map(|(subject, alone)| (subject.clone(), alone.loss.clone())),
        );
        let failed_before: BTreeSet<Subject> = best_before.failures().map(|(subject, _)| subject).collect();
        let mut comparison = Self {
            check,
            over_limit,
            before: Best::of(best_before),
            after: Best::of(best_after),
            blamed: Vec::new(),
            excused: Vec::new(),
            suspected: Vec::new(),
            unsteady: unsteady::find(best_before, &before, &after, &alone),
            rewrites,
            alone,
            is_flaky: !varying.is_empty(),
            fixed: lost_in_all(best_after, &before)
                .into_iter()
                .filter(|(subject, loss)| is_broken_test(subject, loss) && !varying.contains_key(subject))
                .map(|(_, loss)| loss.id())
                .collect(),
            flaky_tests: varying
                .into_iter()
                .filter(|(subject, _)| matches!(subject, Subject::Test { .. }))
                .map(|(_, loss)| loss.id())
                .collect(),
            failing_on_both: best_after
                .failures()
                .filter(|(subject, _)| failed_before.contains(subject))
                .map(|(_, case)| Loss::of(Change::Fails, case))
                .collect(),
            passing_on_both: best_before.passing_in_both(best_after),
            cause: match best_after.cause() {
                // An application may turn a refused connection into an error of its own.
                Cause::Code if check.lacks_a_service && check.kind == CheckKind::Test => Cause::LocalService,
                cause => cause,
            },
            why: best_after.attempt.why.clone(),
            by_counts: [best_before, best_after]
                .iter()
                .any(|best| best.is_counted() || best.attempt.other_counts.is_some()),
        };
        let lost_with_base_tests = lost_in_all(best_before, &index(&check.after_with_base_tests));
        let swap = Swap::between(best_before, best_after);
        let excuses =
            Excuses::new(check, &before, &after, allowances, lost_with_base_tests, swap, &comparison.alone);
        comparison.blame_new_flakes(&excuses);
        comparison.sort_losses(persistent, &excuses);
        Some(comparison)
    }

    fn blame_new_flakes(&mut self, excuses: &Excuses) {
        let is_blamed = |subject: &Subject, one: &mut Unsteady| {
            one.is_made_flaky() && excuses.find(subject, &one.loss).is_none()
        };
        for (subject, Unsteady { loss, failures, runs, .. }) in self.unsteady.extract_if(.., is_blamed) {
            self.flaky_tests.remove(&loss.id());
            let message = format!(
                "It never failed before, and failed {failures} of {runs} runs after.\n{}",
                &*loss.message
            );
            self.blamed.push((subject, Loss { change: Change::Flaky, message: message.into(), ..loss }));
        }
    }

    fn sort_losses(&mut self, persistent: BTreeMap<Subject, (Loss, usize)>, excuses: &Excuses) {
        // `Subject::Check` sorts last, so the tests that may explain it are settled by then.
        for (subject, (loss, times)) in persistent {
            let alone = self.alone.get(&subject);
            if alone.is_some_and(Alone::is_cleared) {
                continue;
            }
            let always = times + excuses.never_reached(&subject) >= excuses.before.len()
                && !alone.is_some_and(Alone::varies);
            let repeated = times.min(excuses.after.len()) >= ATTEMPTS_TO_BLAME
                || alone.is_some_and(Alone::shows_the_loss)
                || (subject == Subject::Check && !self.blamed.is_empty());
            // Tests that failed account for the check's failure, and each is judged for itself.
            let follows_from_tests = loss.change == Change::Ended(Ending::Failed)
                && self.blamed.is_empty()
                && excuses.after.iter().all(|attempt| attempt.counts.failed > 0);
            if let Some(excuse) = excuses.find(&subject, &loss) {
                self.excused.push((excuse, loss));
            } else if always && repeated && !follows_from_tests {
                self.blamed.push((subject, loss));
            } else if !follows_from_tests || self.excused.iter().all(|(excuse, _)| *excuse == Excuse::Edited)
            {
                self.suspected.push((subject, loss));
            }
        }
    }

    pub fn is_excused_by(&self, excuse: Excuse) -> bool {
        self.excused.iter().any(|(given, _)| *given == excuse)
    }

    /// The committed files that the two sides leave different.
    pub fn rewritten(&self) -> impl Iterator<Item = &String> {
        self.rewrites.iter().flat_map(|rewrites| &rewrites.differing)
    }

    /// Runners fail when there is nothing to run, which is no failure of the project.
    pub fn finds_no_tests(&self) -> bool {
        self.fails_on_both()
            && self.before.counts.total() + self.after.counts.total() == 0
            && says_no_tests(&self.why)
    }

    /// When it fails alike on both sides, a linter or a set-up step says nothing of a package that it does not use. A
    /// check that CI does not run may never have passed.
    pub fn fails_beside_the_point(&self) -> bool {
        let CheckResults { kind, is_apart, is_beyond_ci, before, .. } = self.check;
        // One that only the sandbox keeps from passing may well run in CI, as in the build of an image.
        let is_added = *is_beyond_ci && *kind != CheckKind::Test && (*is_apart || self.cause == Cause::Code);
        (is_added || (*is_apart && matches!(kind, CheckKind::Lint | CheckKind::Setup)))
            && self.fails_on_both()
            && self.cause != Cause::Memory
            && self.before.counts.total() + self.after.counts.total() == 0
            && before.iter().any(|attempt| is_same_failure(&attempt.why, &self.why))
    }

    pub fn fails_on_both(&self) -> bool {
        self.before.ending == Ending::Failed && self.after.ending == Ending::Failed
    }
}

impl Best {
    fn of(attempt: &Indexed) -> Self {
        let is_reported = attempt.attempt.tests != Tests::NotReported;
        Self { ending: attempt.ending, counts: attempt.counts, complete: attempt.is_complete(), is_reported }
    }
}

pub fn is_broken_test(subject: &Subject, loss: &Loss) -> bool {
    matches!(subject, Subject::Test { .. }) && loss.change == Change::Fails
}

fn best<'i, 'a>(attempts: &'i [Indexed<'a>]) -> Option<&'i Indexed<'a>> {
    attempts.iter().min_by_key(|attempt| (attempt.ending, std::cmp::Reverse(attempt.counts.passed)))
}

/// What every after attempt lost against some before attempt, and against how many of those.
fn persistent_losses(before: &[Indexed], after: &[Indexed]) -> BTreeMap<Subject, (Loss, usize)> {
    let mut all = BTreeMap::new();
    for (subject, loss) in before.iter().rev().flat_map(|earlier| lost_in_all(earlier, after)) {
        all.entry(subject).or_insert((loss, 0)).1 += 1;
    }
    all
}

fn lost_in_all(earlier: &Indexed, later: &[Indexed]) -> Losses {
    let each = later.iter().map(|attempt| earlier.losses_in(attempt));
    let common = each.reduce(|mut common, next| {
        common.retain(|subject, _| next.contains_key(subject));
        common
    });
    common.unwrap_or_default()
}

fn varying_within(side: &[Indexed]) -> Losses {
    let pairs = side.iter().flat_map(|one| side.iter().map(move |other| (one, other)));
    let distinct = pairs.filter(|(one, other)| !std::ptr::eq(*one, *other));
    let mut varying = Losses::new();
    // Collecting would hold every pair's losses at once.
    varying.extend(distinct.flat_map(|(one, other)| one.losses_in(other)));
    varying
}
