//! The rules and their requests for more runs, against suites that fail by a seed.

use super::*;

/// Runs what the rules ask for. `suite` is told the side, whether the run is whole, and gives words for `ran`.
fn settle(mut suite: impl FnMut(bool, bool) -> String) -> (Judgement, CheckResults) {
    let mut seen = attempts(vec![ran(&suite(false, true))], vec![ran(&suite(true, true))]);
    while let Some(again) = next_attempts(&seen.checks[0], &seen.checks[0].after, &seen.allowances) {
        let check = &mut seen.checks[0];
        match again {
            Again::Whole => {
                check.before.push(ran(&suite(false, true)));
                check.after.push(ran(&suite(true, true)));
            }
            Again::Alone { tests, times } => {
                for _ in 0..times {
                    check.reruns.before.push(Reruns::narrowed(&ran(&suite(false, false)), &tests));
                    check.reruns.after.push(Reruns::narrowed(&ran(&suite(true, false)), &tests));
                }
            }
        }
        assert!(check.after.len() <= 10 && check.reruns.after.len() <= 10);
    }
    (judge(&seen), seen.checks.remove(0))
}

fn result(fails: bool) -> &'static str {
    if fails { "fail" } else { "pass" }
}

#[test]
fn a_steady_break_is_confirmed_by_itself() {
    let (judged, check) = settle(|is_after, _| format!("a/steady=pass a/broken={}", result(is_after)));
    assert_eq!(
        (judged.evidence, judged.findings.tests.broken),
        (Evidence::Regression, vec!["a::broken".to_owned()])
    );
    assert_eq!(
        (check.after.len(), check.reruns.after.len(), check.reruns.after[0].tests.cases().len()),
        (1, 3, 1)
    );
    assert!(judged.findings.details.iter().all(|detail| detail.kind == DetailKind::Broken));
}

#[test]
fn a_test_that_breaks_only_among_the_others_is_blamed() {
    let (judged, check) =
        settle(|is_after, is_whole| format!("a/x=pass a/y={}", result(is_after && is_whole)));
    assert_eq!((judged.evidence, check.after.len()), (Evidence::Regression, 4));
}

#[test]
fn a_test_that_cannot_run_alone_is_judged_by_whole_runs() {
    let (judged, check) =
        settle(|is_after, is_whole| format!("a/x=pass a/y={}", result(is_after || !is_whole)));
    assert_eq!((judged.evidence, check.after.len()), (Evidence::Regression, 4));
}

#[test]
fn a_steady_failure_on_both_sides_runs_once_more() {
    let (judged, check) = settle(|_, _| "a/x=pass a/y=fail".to_owned());
    assert_eq!(
        (judged.evidence, check.after.len(), check.reruns.after.len()),
        (Evidence::PreExistingFailure, 1, 1)
    );
}

#[test]
fn a_flake_that_never_passes_after_prevents_verified() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let (judged, _) =
            settle(|is_after, _| format!("a/x=pass a/y={}", result(is_after || random.f64() < 0.3)));
        assert_ne!(judged.evidence, Evidence::Verified);
    }
}

#[test]
fn a_flake_is_seldom_blamed_and_hides_no_break() {
    const TRIALS: usize = 3000;
    let mut random = fastrand::Rng::with_seed(7);
    for (flakes, chance, most_blamed, least_verified) in
        [(1, 0.3, 12, 2880), (1, 0.5, 24, 2600), (3, 0.3, 24, 2600)]
    {
        let mut flaky = |number| format!("a/flaky{number}={} ", result(random.f64() < chance));
        let mut suite = || (0..flakes).map(&mut flaky).collect::<String>();
        let ends: Vec<_> = (0..TRIALS).map(|_| settle(|_, _| suite() + "a/x=pass").0.evidence).collect();
        let count = |evidence| ends.iter().filter(|end| **end == evidence).count();
        let counts = (count(Evidence::Regression), count(Evidence::Verified));
        assert!(counts.0 <= most_blamed && counts.1 >= least_verified, "{flakes} at {chance}: {counts:?}");
        for _ in 0..TRIALS / 3 {
            let (judged, _) = settle(|is_after, _| format!("{}a/x={}", suite(), result(is_after)));
            assert!(judged.findings.tests.broken.contains(&"a::x".to_owned()), "{judged:?}");
        }
    }
}

#[test]
fn a_flake_that_stops_the_command_never_gets_a_later_break_verified() {
    let mut random = fastrand::Rng::with_seed(3);
    let mut suite = |is_after, _| match random.f64() < 0.3 {
        true => "a/x=pass a/flaky=fail".to_owned(),
        false => format!("a/x=pass a/flaky=pass b/later={}", result(is_after)),
    };
    let ends: Vec<_> = (0..1000).map(|_| settle(&mut suite).0.evidence).collect();
    let found = ends.iter().filter(|end| **end == Evidence::Regression).count();
    assert!(!ends.contains(&Evidence::Verified) && found >= 950, "{found}");
}
