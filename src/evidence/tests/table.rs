use super::Evidence::*;
use super::*;

#[test]
fn test_by_test() {
    for (before, after, evidence) in [
        ("a/x=pass", "a/x=pass", Verified),
        ("a/x=pass a/y=fail", "a/x=pass a/y=pass", Verified),
        ("a/x=pass", "a/x=fail", Regression),
        ("a/x=pass a/y=fail", "a/x=fail a/y=pass", Regression),
        ("a/x=pass a/y=pass", "a/x=pass a/y=skip", Regression),
        ("a/x=pass a/y=pass", "a/x=pass", Regression),
        ("a/x=pass a/y=fail", "a/x=pass a/y=fail", PreExistingFailure),
        ("a/x=pass a/y=fail", "a/x=pass a/y=fail a/z=fail", Regression),
        ("a/x=pass a/y=offline", "a/x=pass a/y=offline", NeedsLiveAccess),
        ("a/x=pass a/y=refused", "a/x=pass a/y=refused", NeedsLocalService),
        ("a/x=fail a/y=refused", "a/x=fail a/y=refused", PreExistingFailure),
        ("a/x=pass a/y=pass", "a/x=pass a/y=offline", NeedsLiveAccess),
        ("a/x=pass a/y=pass", "a/x=fail a/y=offline", Regression),
        ("a/x=skip", "a/x=skip", Unverified),
        ("a/x=skip helper/=pass", "a/x=skip helper/=pass", Unverified),
        ("script/=pass", "script/=pass", Verified),
        ("a/x=fail", "a/x=pass", Unverified),
        // Ids repeat.
        ("a/x=pass a/x=pass", "a/x=pass", Regression),
        ("a/x=pass a/x=fail", "a/x=fail a/x=pass", PreExistingFailure),
        // Ids move.
        ("a/x=pass a/y=pass", "a/x2=pass a/y2=pass", Unverified),
        ("a/x=pass a/y=pass", "a/x2=pass a/y2=skip", Unverified),
        ("a/x=pass b/y=pass", "a/x=pass a/y=pass", Unverified),
        ("a/x=pass a/y=fail", "a/y=pass", Regression),
        ("a/at_0x7f12ab34=pass a/line_3=fail", "a/at_0x7f99cd00=fail a/line_4=pass", Regression),
        // A file that exits early passes as a whole, without its test.
        ("a/x=pass b/y=pass", "a/=pass b/y=pass", Regression),
    ] {
        let answer = judged(&steady(ran(before), ran(after)));
        assert_eq!(answer.evidence, evidence, "{before} -> {after}: {}", answer.reason);
    }
}

#[test]
fn names_what_broke_what_was_fixed_and_what_vanished() {
    let seen = steady(ran("a/x=pass a/y=fail a/z=pass"), ran("a/x=fail a/y=pass a/z=skip"));
    let answer = expect(&seen, Regression);
    let tests = answer.findings.tests;
    assert_eq!([tests.broken, tests.fixed, tests.vanished], [["a::x"], ["a::y"], ["a::z"]]);
    assert_eq!(
        answer.reason,
        "After the upgrade, 1 test that passed fails and 1 test that passed is skipped or gone."
    );
}

#[test]
fn a_file_that_no_longer_loads_breaks_its_tests() {
    let findings = expect(&steady(ran("a/x=pass a/y=pass"), ran("a/=fail")), Regression).findings;
    assert_eq!(findings.tests.broken, ["a::x", "a::y"]);
    assert_eq!(findings.details[0].message, "expected 1, got 2");
}

#[test]
fn installs() {
    for (before, after, evidence) in [
        (Ending::Failed, Ending::Failed, EnvironmentMismatch),
        (Ending::Failed, Ending::Passed, EnvironmentMismatch),
        (Ending::Passed, Ending::Failed, Regression),
        (Ending::Passed, Ending::TimedOut, Timeout),
        (Ending::Passed, Ending::OutOfMemory, Unverified),
    ] {
        expect(
            &Observations { before_install: before, after_install: after, ..Default::default() },
            evidence,
        );
    }
}

#[test]
fn hangs_and_kills() {
    let slow = Attempt { seconds: 90.0, ..ran("a/x=pass") };
    expect(&steady(ran("a/x=pass"), ended(Ending::TimedOut)), Regression);
    expect(&steady(ran("a/x=fail"), ended(Ending::TimedOut)), Regression);
    expect(&steady(slow, ended(Ending::TimedOut)), Timeout);
    expect(&steady(ended(Ending::TimedOut), ran("a/x=pass")), Timeout);
    let partial = |tests| Attempt { ending: Ending::TimedOut, ..ran(tests) };
    expect(&steady(partial("a/x=pass a/y=pass"), partial("a/x=pass")), Timeout);
    expect(&steady(ran("a/x=pass"), ended(Ending::OutOfMemory)), Unverified);
    let tests = Tests::Listed { cases: Cases::default(), complete: false };
    let out_of_heap = Attempt { tests, cause: Cause::Memory, ..ended(Ending::Failed) };
    expect(&steady(ran("a/x=pass"), out_of_heap), Unverified);
}

#[test]
fn a_refusal_does_not_excuse_a_test_that_breaks_without_it() {
    let refused = |attempt| Attempt { refused: ["https://a.example/".to_owned()].into(), ..attempt };
    for (by_itself, evidence, reruns) in [
        (ran("a/x=fail"), Regression, 3),
        (refused(ran("a/x=fail")), NeedsLiveAccess, 1),
        (ran("a/x=pass"), NeedsLiveAccess, 1),
    ] {
        let mut seen = attempts(vec![ran("a/x=pass a/y=pass")], vec![refused(ran("a/x=fail a/y=pass"))]);
        while let Some(again) = next_attempts(&seen.checks[0], &seen.checks[0].after, &seen.allowances) {
            let Again::Alone { tests, times } = again else { panic!("a whole run") };
            let Reruns { before, after } = &mut seen.checks[0].reruns;
            before.extend(vec![Reruns::narrowed(&ran("a/x=pass"), &tests); times]);
            after.extend(vec![Reruns::narrowed(&by_itself, &tests); times]);
        }
        assert_eq!((judged(&seen).evidence, seen.checks[0].reruns.after.len()), (evidence, reruns));
        expect(&ProjectRecord::of(&seen).unwrap().observations(RECORD_FORMAT).unwrap(), evidence);
    }
}

#[test]
fn an_install_that_was_refused_is_told_where_registries_go() {
    let mut seen = Observations { before_install: Ending::Failed, ..Observations::default() };
    assert!(expect(&seen, EnvironmentMismatch).next.starts_with("Read the log"));
    seen.refused_before.push("`GET https://npm.example/a`".to_owned());
    let next = expect(&seen, EnvironmentMismatch).next;
    assert!(
        ["https://npm.example/a", "~/.npmrc", "TWINRUN_REGISTRIES"].iter().all(|part| next.contains(part))
    );
}

#[test]
fn a_newly_refused_request_is_no_regression() {
    let refused = |attempt| Attempt { refused: ["https://a.example/".to_owned()].into(), ..attempt };
    expect(&steady(refused(ran("a/x=pass")), refused(ran("a/x=fail"))), Regression);
    for after in [ran("a/x=fail"), ran("a/x=skip"), ended(Ending::Failed), ended(Ending::TimedOut)] {
        expect(&steady(ran("a/x=pass"), refused(after)), NeedsLiveAccess);
    }
    expect(&steady(refused(ran("a/x=fail")), refused(ran("a/x=fail"))), NeedsLiveAccess);
    expect(&steady(refused(ran("a/x=pass")), refused(ran("a/x=pass"))), Verified);
}

#[test]
fn one_attempt_is_never_enough_to_blame() {
    let seen = attempts(vec![ran("a/x=pass")], vec![ran("a/x=fail")]);
    expect(&seen, Unverified);
    assert!(wants_another_attempt(&seen.checks[0], &seen.checks[0].after, &seen.allowances));
    let seen = attempts(vec![ran("a/x=pass")], vec![ran("a/x=pass")]);
    assert!(!wants_another_attempt(&seen.checks[0], &seen.checks[0].after, &seen.allowances));
}

#[test]
fn a_test_that_varies_is_listed_and_not_blamed() {
    let (good, bad) = (ran("a/x=pass a/y=pass"), ran("a/x=pass a/y=fail"));
    let seen = attempts(vec![good.clone(), bad.clone()], vec![bad.clone(), good.clone()]);
    let tests = expect(&seen, Verified).findings.tests;
    assert_eq!((tests.flaky, tests.broken), (vec!["a::y".to_owned()], vec![]));

    expect(&attempts(vec![good.clone(), bad.clone()], vec![bad.clone(); 2]), Unverified);
    expect(&attempts(vec![good.clone(); 2], vec![bad, ran("a/x=fail a/y=pass")]), Unverified);
    let seen = attempts(vec![good; 2], vec![ran("a/x=fail a/y=fail"), ran("a/x=fail a/y=pass")]);
    assert_eq!(expect(&seen, Regression).findings.tests.broken, ["a::x"]);
}

#[test]
fn errors_are_compared_by_file_code_and_count() {
    let errors = |all: &[(&str, &str, &str)]| {
        let diagnostic = |&(file, code, text): &(&str, &str, &str)| Diagnostic {
            file: file.into(),
            code: code.into(),
            text: text.into(),
        };
        Attempt { diagnostics: all.iter().map(diagnostic).collect(), ..ended(Ending::Failed) }
    };
    let before = errors(&[("a.ts", "TS1", "line 3: old words")]);
    expect(&steady(before.clone(), errors(&[("a.ts", "TS1", "line 9: new words")])), PreExistingFailure);
    expect(&steady(before.clone(), errors(&[("a.ts", "TS2", "")])), Regression);
    let findings = expect(&steady(ran("a/x=pass"), before.clone()), Regression).findings;
    assert_eq!((findings.tests.broken, findings.tests.vanished), (vec!["a::x".to_owned()], vec![]));
    expect(&steady(before, errors(&[("a.ts", "TS1", ""), ("a.ts", "TS1", "")])), Regression);
}

#[test]
fn counts_are_compared_when_there_are_no_names() {
    let counted = |passed, skipped| Attempt {
        tests: Tests::Counted(Counts { passed, failed: 0, skipped }),
        ..ended(Ending::Passed)
    };
    assert!(
        expect(&steady(counted(3, 0), counted(3, 0)), Verified).findings.comparison[0].compared_by_counts
    );
    expect(&steady(counted(3, 0), counted(2, 1)), Regression);
    let beside =
        |passed| Attempt { other_counts: Some(Counts { passed, ..Counts::default() }), ..ran("a/x=pass") };
    expect(&steady(beside(3), beside(2)), Regression);
}

#[test]
fn a_zero_exit_hides_no_failed_test() {
    let masked = Attempt { ending: Ending::Passed, ..ran("a/x=pass a/y=fail") };
    expect(&steady(masked.clone(), masked), PreExistingFailure);
}

#[test]
fn verified_needs_the_new_version_whole_reports_and_a_test() {
    let good = steady(ran("a/x=pass"), ran("a/x=pass"));
    for change in [VersionChange::Missed("is at 1.0.0".into()), VersionChange::Unchanged("1.0.0".into())] {
        let mut seen = good.clone();
        seen.packages[0].change = change;
        expect(&seen, Unverified);
    }
    let mut seen = good;
    seen.packages[0].reach = Some(Level::Unused);
    expect(&seen, NotExercised);

    let mut cut = ran("a/x=pass");
    if let Tests::Listed { complete, .. } = &mut cut.tests {
        *complete = false;
    }
    expect(&steady(cut.clone(), cut), Unverified);

    let mut seen = steady(ended(Ending::Passed), ended(Ending::Passed));
    expect(&seen, Unverified);
    seen.checks[0].kind = CheckKind::Typecheck;
    expect(&seen, TypecheckOnly);
}

#[test]
fn a_report_over_a_limit_is_named_and_shows_nothing_of_its_tests() {
    for (limit, words) in
        [(ReportLimit::Bytes, "larger than 24 MB"), (ReportLimit::Tests, "more than 100000 tests")]
    {
        let over = |ending| Attempt { tests: Tests::OverLimit(limit), ..ended(ending) };
        let mut once = steady(ran("a/x=pass"), ran("a/x=pass"));
        once.checks[0].after[1] = over(Ending::Passed);
        for seen in [
            steady(ran("a/x=pass"), over(Ending::Passed)),
            steady(over(Ending::Passed), ran("a/x=pass")),
            steady(over(Ending::Failed), ran("a/x=pass a/y=fail")),
            once,
        ] {
            assert!(expect(&seen, Unverified).reason.contains(words));
        }
        let answer = expect(&steady(ran("a/x=pass"), over(Ending::Failed)), Regression);
        assert!(answer.next.contains(words) && answer.findings.tests.vanished.is_empty());
    }
}

#[test]
fn the_checks_of_a_side_share_the_limit_on_tests() {
    let tests = ran("a/x=pass a/y=pass").tests;
    assert_eq!(tests.clone().kept_beside(Some(&ran("a/x=fail").tests), MOST_TESTS - 2), tests);
    assert_eq!(tests.kept_beside(None, MOST_TESTS - 1), Tests::OverLimit(ReportLimit::Tests));
}

#[test]
fn a_change_cannot_pass_by_editing_what_judges_it() {
    let edited = |file: &str, before, after, with_base_tests| {
        let mut seen = steady(ran(before), after);
        seen.checks[0].after_with_base_tests = vec![ran(with_base_tests); 2];
        seen.allowances.edited_files.insert(file.into());
        seen.allowances.edited_tests.insert(file.into());
        seen
    };
    let both = "a/x=pass b/y=pass";
    let answer = expect(&edited("b", both, ran("a/x=pass"), "a/x=pass b/y=fail"), TestsChanged);
    assert_eq!(answer.reason, "The change passes only with its own edits to `b`.");
    assert_eq!(answer.findings.tests.broken, ["b::y"]);
    expect(&edited("b", "a/x=pass b/y=fail", ran("a/x=pass"), "a/x=pass b/y=fail"), TestsChanged);
    expect(&edited("package.json", both, ended(Ending::Passed), "a/x=pass b/y=fail"), TestsChanged);
    expect(&edited("package.json", both, ended(Ending::Passed), both), Unverified);
    expect(&edited("package.json", both, ran("a/x=pass b/y=skip"), "a/x=pass b/y=skip"), Regression);
    // An edit to one test file does not account for another's tests.
    expect(&edited("a", both, ran("a/x=pass b/y=skip"), "a/x=pass b/y=skip"), Regression);
    expect(&edited("b", both, ran("a/x=pass b/y=pass b/z=pass"), both), Verified);

    let mut in_source = steady(ran(both), ran("a/x=pass"));
    in_source.allowances.edited_files.insert("b".into());
    expect(&in_source, TestsChanged);
}

#[test]
fn the_suggested_config_unblocks_the_run() {
    let mut seen = steady(ran("a/x=pass a/y=offline"), ran("a/x=pass a/y=offline"));
    let withheld = expect(&seen, NeedsLiveAccess);
    assert!(withheld.findings.suggested_config.is_none() && withheld.next.contains("could hide a break"));
    seen.files_apart = files_to_ignore(&seen);
    let answer = expect(&seen, NeedsLiveAccess);
    assert!(answer.reason.ends_with("1 test failing, 1 other still passing."), "{}", answer.reason);
    assert_eq!(answer.findings.suggested_config.unwrap(), "ignore_tests:\n  - \"a::y\"\n");
    seen.allowances.ignored_tests.insert("a::y".into());
    // The command still fails, so something else in it does, or never ran.
    expect(&seen, PreExistingFailure);
    let check = &mut seen.checks[0];
    check.before.iter_mut().chain(&mut check.after).for_each(|attempt| attempt.ending = Ending::Passed);
    expect(&seen, Verified);
}

#[test]
fn a_file_that_fails_to_load_is_not_counted_as_one_test() {
    let tests = "a/x=pass a/y=fail b/=fail c/=fail";
    let mut seen = steady(ran(tests), ran(tests));
    seen.files_apart = set("a b");
    let answer = expect(&seen, PreExistingFailure);
    assert!(answer.reason.contains("1 test and 2 whole test files failing"), "{}", answer.reason);
    assert_eq!(answer.findings.suggested_config, None);
    seen.files_apart = set("a b c");
    assert!(judged(&seen).findings.suggested_config.unwrap().contains("\"b\" # a whole file"));
    seen.allowances.ignored_tests = set("a::y b c a::long-gone");
    assert_eq!(judged(&seen).projects[0].notes, ["The config leaves out 1 test and 2 whole test files."]);
}

#[test]
fn a_failure_on_both_sides_is_told_of_its_own_check() {
    let lint = Attempt { why: "eslint: not found".into(), ..ended(Ending::Failed) };
    let mut seen = steady(lint.clone(), lint);
    seen.checks[0].name = "lint".into();
    seen.checks.extend(steady(ran("a/x=pass a/y=fail"), ran("a/x=pass a/y=fail")).checks);
    let answer = expect(&seen, PreExistingFailure);
    assert_eq!(
        answer.reason,
        "The `lint` check fails on both sides, and no worse after. It says `eslint: not found`."
    );
    assert!(!answer.next.contains("offline"), "{}", answer.next);
    assert_eq!(answer.findings.deciding_check.unwrap(), "lint");

    let check = &mut seen.checks[1];
    check.after = vec![ended(Ending::TimedOut); 2];
    assert_eq!(expect(&seen, Regression).findings.deciding_check.unwrap(), "test");
}

#[test]
fn finding_no_tests_is_no_failure() {
    for why in
        ["No tests found, exiting with code 1", "=== no tests ran in 0.01s ===", "Error: no test specified"]
    {
        let none = Attempt { why: why.into(), ..ended(Ending::Failed) };
        assert!(expect(&steady(none.clone(), none.clone()), Unverified).reason.contains("found no tests"));
        expect(&steady(ran("a/x=pass"), none), Regression);
    }
}

#[test]
fn a_linter_that_fails_alike_on_both_sides_says_nothing_of_another_package() {
    let failing = |why: &str| Attempt { why: why.to_owned(), ..ended(Ending::Failed) };
    let with = |kind, is_apart, before, after| {
        let mut seen = steady(ran("a/x=pass"), ran("a/x=pass"));
        seen.checks.push(CheckResults {
            name: "other".into(),
            kind,
            is_apart,
            ..steady(before, after).checks.remove(0)
        });
        seen
    };
    for kind in [CheckKind::Lint, CheckKind::Setup] {
        let answer = expect(&with(kind, true, failing("bad, in 1.2s"), failing("bad, in 3s")), Verified);
        assert!(answer.projects[0].notes[0].starts_with("The `other` check fails alike"));
        expect(&with(kind, false, failing("bad"), failing("bad")), PreExistingFailure);
        expect(&with(kind, true, failing("bad"), failing("worse")), PreExistingFailure);
        expect(&with(kind, true, ended(Ending::Passed), failing("bad")), Regression);
    }
    for kind in [CheckKind::Build, CheckKind::Typecheck, CheckKind::Test] {
        expect(&with(kind, true, failing("bad"), failing("bad")), PreExistingFailure);
        for (is_apart, after) in [(true, "bad"), (true, "worse"), (false, "bad")] {
            let mut seen = with(kind, is_apart, failing("bad"), failing(after));
            seen.checks[1].is_beyond_ci = true;
            let is_excused = after == "bad" && kind != CheckKind::Test;
            expect(&seen, if is_excused { Verified } else { PreExistingFailure });
            // The failing check may be the only one that needs the package.
            let mut unneeded = seen.clone();
            unneeded.packages[0].reach = Some(Level::Unused);
            expect(&unneeded, if is_excused && is_apart { NotExercised } else { PreExistingFailure });
            let mut offline = seen.clone();
            offline.checks[1].after.iter_mut().for_each(|attempt| attempt.cause = Cause::Network);
            expect(&offline, if is_excused && is_apart { Verified } else { NeedsLiveAccess });
            // A build that fails is no ground for `typecheck_only`.
            (seen.checks[0].before, seen.checks[0].after) =
                (vec![ended(Ending::Passed)], vec![ended(Ending::Passed)]);
            expect(&seen, if is_excused { Unverified } else { PreExistingFailure });
        }
    }
}

#[test]
fn tests_of_a_job_that_lacks_a_service_need_it_only_if_they_fail_on_both_sides() {
    for (before, after, evidence) in
        [("fail", "fail", NeedsLocalService), ("pass", "fail", Regression), ("pass", "pass", Verified)]
    {
        let mut seen = steady(ran(&format!("a/x={before}")), ran(&format!("a/x={after}")));
        seen.checks[0].lacks_a_service = true;
        expect(&seen, evidence);
    }
}

#[test]
fn a_test_is_excused_only_if_it_fails_alike_and_is_apart() {
    let excused = |before, after, apart| {
        tests_to_excuse(&Observations { files_apart: set(apart), ..steady(ran(before), ran(after)) })
    };
    assert_eq!(excused("a/x=pass b/y=fail", "a/x=pass b/y=fail", "b"), set("b::y"));
    assert_eq!(excused("a/x=pass b/y=fail", "a/x=pass b/y=offline", "b"), set(""));
    assert_eq!(excused("a/x=pass b/y=fail c/z=fail", "a/x=pass b/y=fail c/z=fail", "b"), set(""));
    assert_eq!(excused("a/x=pass b/=fail", "a/x=pass b/=fail", "b"), set(""));
    assert_eq!(excused("a/x=pass b/y=fail", "a/x=fail b/y=fail", "a b"), set(""));
}

#[test]
fn an_install_that_fails_is_quoted() {
    for (log, line) in [
        (
            "npm warn a\nnpm error code ETARGET\nnpm error notarget No matching version found for a@9.\nnpm error A complete log: b",
            "notarget No matching version found for a@9.",
        ),
        ("Resolved 3 packages\n  × Failed to build `a==1`\n  error: b\n", "Failed to build 'a==1'"),
        ("[INFO] a\n[ERROR] Could not find artifact b\n[ERROR] c", "[ERROR] Could not find artifact b"),
        ("a\nb\n\n", "b"),
    ] {
        let seen = Observations {
            before_install: Ending::Failed,
            install_says: telling_line_of_install(log),
            ..steady(ran("a/x=pass"), ran("a/x=pass"))
        };
        let replayed = ProjectRecord::of(&seen).unwrap().observations(RECORD_FORMAT).unwrap();
        let reason = expect(&replayed, EnvironmentMismatch).reason;
        assert!(reason.ends_with(&format!(" It says `{line}`.")), "{reason}");
    }
}
