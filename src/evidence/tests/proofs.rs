//! Each proof that `verified` needs, and what keeps a failure from being a regression.

use super::Evidence::*;
use super::*;

fn passing() -> Observations {
    steady(ran("a/x=pass"), ran("a/x=pass"))
}

fn leaving(files: &str) -> Attempt {
    let files = files.split_whitespace().map(|file| file.split_once('=').unwrap());
    let rewritten = files.map(|(path, digest)| (path.to_owned(), digest.replace('/', " "))).collect();
    Attempt { rewritten: Fact::Measured(rewritten), ..ran("a/x=pass") }
}

#[test]
fn reach_that_was_not_measured_proves_nothing() {
    use Level::*;
    for (levels, evidence, each) in [
        ([None, None], Unverified, [Unverified; 2]),
        ([Some(Unseen), Some(Unused)], Unverified, [Unverified; 2]),
        ([Some(RunnerOnly), Some(Unused)], NotExercised, [NotExercised; 2]),
        ([Some(Loaded), Some(Unused)], Verified, [Verified, NotExercised]),
        ([Some(Compiled), Some(Unseen)], Verified, [Verified, Unverified]),
    ] {
        let mut seen = passing();
        seen.packages = vec![package("a", "1", "2"), package("b", "1", "2")];
        seen.packages.iter_mut().zip(levels).for_each(|(package, level)| package.reach = level);
        assert!(expect(&seen, evidence).projects[0].packages.values().eq(&each), "{levels:?}");
    }
}

#[test]
fn removing_a_package_is_advised_only_when_nothing_imports_it() {
    let mut seen = passing();
    seen.packages[0].reach = Some(Level::Unused);
    assert!(expect(&seen, NotExercised).next.contains("remove it"));
    seen.packages[0].is_declared = false;
    assert!(!judged(&seen).next.contains("remove it"));
    (seen.packages[0].is_declared, seen.packages[0].importer) = (true, Some("cli.js".into()));
    assert!(judged(&seen).next.ends_with("such as `cli.js`."));
}

#[test]
fn every_member_of_a_group_must_move() {
    let mut seen = passing();
    seen.packages.push(package("held", "1", "1"));
    assert!(expect(&seen, Unverified).reason.ends_with("both sides install `held` 1."));
    seen.is_dependant = true;
    expect(&seen, Verified);
}

#[test]
fn a_dropped_patch_is_named() {
    let seen = Observations { dropped_patches: Fact::Measured(set("dep")), ..passing() };
    assert!(expect(&seen, Unverified).reason.contains("patch of `dep`"));
}

#[test]
fn committed_files_must_be_left_alike() {
    for (before, after, evidence) in [
        (["", ""], ["s=1", "s=1"], Unverified),
        (["s=1", "s=1"], ["", ""], Unverified),
        (["s=1", "s=1"], ["s=2", "s=3"], Unverified),
        (["s=1 time=1", "s=1 time=2"], ["s=2 time=3", "s=2 time=4"], Unverified),
        (["s=1/a", "s=2/a"], ["s=3/b", "s=4/b"], Unverified),
        (["s=1/a", "s=2/a"], ["s=3/a", "s=4/a"], Verified),
        (["s=1", "s=1"], ["s=1", "s=1"], Verified),
        (["s=1", "s=2"], ["s=3", "s=4"], Verified),
    ] {
        let answer = expect(&attempts(before.map(leaving).into(), after.map(leaving).into()), evidence);
        assert_eq!(answer.findings.rewritten_files, Vec::from_iter((evidence == Unverified).then_some("s")));
        assert_eq!(answer.reason.contains("`s`"), evidence == Unverified);
    }
    let by_install = Fact::Measured((Rewritten::new(), [("s".into(), "1".into())].into()));
    assert_eq!(
        expect(&Observations { installs_rewrote: by_install, ..passing() }, Unverified)
            .findings
            .rewritten_files,
        ["s"]
    );
    let wants_more = |before, after| {
        let seen = attempts(vec![leaving(before)], vec![leaving(after)]);
        wants_another_attempt(&seen.checks[0], &seen.checks[0].after, &seen.allowances)
    };
    assert_eq!(
        [wants_more("s=1", "s=2"), wants_more("", "s=2"), wants_more("s=1", "s=1")],
        [true, false, false]
    );
}

#[test]
fn edited_data_is_a_test_file_when_the_checks_need_the_edit() {
    let with_base_data = |attempt: Attempt| {
        let mut seen = passing();
        (seen.allowances.edited_files, seen.allowances.edited_data) = (set("s"), set("s"));
        seen.checks[0].after_with_base_tests = vec![attempt; 2];
        seen
    };
    for held in [ran("a/x=fail"), leaving("s=1")] {
        let answer = expect(&with_base_data(held), TestsChanged);
        assert_eq!(answer.reason, "The change passes only with its own edits to `s`.");
    }
    assert!(expect(&with_base_data(ran("a/x=pass")), Verified).findings.changed_test_files.is_empty());
}

fn python(wanted: Option<&str>, as_wanted: bool) -> Option<Toolchain> {
    let (name, version) = ("Python".into(), "3.11.7".into());
    Some(Toolchain {
        name,
        version,
        wanted: wanted.map(Into::into),
        wanted_by: Some("file".into()),
        as_wanted,
    })
}

#[test]
fn a_newer_toolchain_is_a_regression_only_against_a_promise() {
    for (needed, supported, keeps_older_release, evidence) in [
        ("3.12", None, false, EnvironmentMismatch),
        ("3.12", Some(">=3.9"), false, Regression),
        ("3.12", Some("3.11.7"), false, Regression),
        ("3.12", Some(">=3.9"), true, EnvironmentMismatch),
        ("3.12", Some(">=3.12, <4, !=3.1"), false, EnvironmentMismatch),
        ("20.19", Some("20"), false, EnvironmentMismatch),
        ("20.19", Some("^22 || ^18"), false, Regression),
        ("", Some("3.11"), false, Regression),
        ("", None, false, EnvironmentMismatch),
    ] {
        let (name, version, supported) = ("Python".into(), needed.into(), supported.map(Into::into));
        let toolchain_need =
            Some(ToolchainNeed { name, version, supported, keeps_older_release, is_mere_warning: false });
        let broken = Observations {
            toolchain_need,
            toolchain: python(None, true),
            ..steady(ran("a/x=pass"), ran("a/x=fail"))
        };
        let uninstalled =
            Observations { after_install: Ending::Failed, checks: Vec::new(), ..broken.clone() };
        for seen in [&broken, &uninstalled] {
            let reason = expect(seen, evidence).reason;
            assert!(reason.contains(format!("Python {needed}").trim()), "{reason}");
            assert_eq!(matches!(Effect::confirmed(seen), Effect::Breaks(_)), evidence == Regression);
        }
        let mut warned = broken.clone();
        warned.toolchain_need.iter_mut().for_each(|need| need.is_mere_warning = true);
        assert!(expect(&warned, Regression).reason.starts_with("After the upgrade"));
        let harmless = Observations { checks: passing().checks, ..broken };
        assert!(expect(&harmless, Verified).projects[0].notes[0].contains("Python"));
    }
}

#[test]
fn a_patch_level_of_the_toolchain_is_no_suspect() {
    for (wanted, is_suspect) in [("3.11.2", false), ("3.12.1", true), ("3.9", true)] {
        let seen = Observations {
            toolchain: python(Some(wanted), false),
            ..steady(ran("a/x=fail"), ran("a/x=fail"))
        };
        let answer = judged(&seen);
        assert_eq!([answer.next.contains(wanted), answer.projects[0].notes.is_empty()], [is_suspect; 2]);
    }
}

#[test]
fn twinruns_own_edit_is_never_the_upgrades_fault() {
    let seen =
        Observations { after_install: Ending::Failed, own_edit_fails: true, ..Observations::default() };
    assert!(expect(&seen, Unverified).reason.starts_with("Twinrun's own edit"));
    assert_eq!(Effect::confirmed(&seen), Effect::Unclear);
}

#[test]
fn the_weakest_project_and_any_gap_decide_the_run() {
    let broken = Observations { label: "web".into(), ..steady(ran("a/x=pass"), ran("a/x=fail")) };
    let run = |gap: Gap| RunFacts { gaps: vec![gap], safe_rest: None };
    let [noted, doubted] = [Gap::noted("Left.".into()), Gap::doubted("Left.".into(), "Fetch it.")].map(run);
    assert_eq!(judge([passing(), passing()], &noted).evidence, Verified);
    let partial = judge([passing()], &doubted);
    assert_eq!((partial.evidence, &*partial.next), (Unverified, "Fetch it."));
    assert_eq!(partial.projects[0].packages["dep"], Unverified);
    let answer = judge([&passing(), &broken], &doubted);
    assert!(answer.evidence == Regression && answer.reason.starts_with("In `web`: "));
    assert_eq!(judge(Vec::<Observations>::new(), &noted).evidence, Unverified);

    let searched = RunFacts { safe_rest: Some(SafeRest { held: vec!["dep".into()], upgrades: 2 }), ..noted };
    assert!(judge([&broken], &searched).next.contains("Hold back `dep`"));
    assert!(!judge([&broken, &broken], &searched).next.contains("Hold back"));
}

#[test]
fn a_record_is_judged_by_its_versions_and_not_by_their_label() {
    let mut seen = passing();
    seen.packages[0].versions = package("dep", "1", "1").versions;
    let record = ProjectRecord::of(&seen).unwrap();
    expect(&record.observations(RECORD_FORMAT).unwrap(), Unverified);
}

#[test]
fn an_example_that_depends_on_the_project_counts_unless_it_was_broken_already() {
    for (before, after, is_example, evidence) in [
        ("a/x=fail", "a/x=fail", true, Verified),
        ("a/x=fail", "a/x=fail", false, PreExistingFailure),
        ("a/x=pass", "a/x=fail", true, Regression),
        ("a/x=pass", "a/y=pass", true, Unverified),
    ] {
        let dependant = Observations { is_dependant: true, is_example, ..steady(ran(before), ran(after)) };
        assert_eq!(
            judge([passing(), dependant], &RunFacts::default()).evidence,
            evidence,
            "{before} -> {after}"
        );
    }
}

#[test]
fn a_want_of_memory_on_the_before_side_proves_nothing() {
    let out_of_heap = Attempt { cause: Cause::Memory, ..ended(Ending::Failed) };
    for (before, after) in [(ended(Ending::OutOfMemory), ran("a/x=pass")), (out_of_heap.clone(), out_of_heap)]
    {
        let mut seen = passing();
        seen.checks.push(CheckResults { name: "other".into(), ..steady(before, after).checks.remove(0) });
        assert!(expect(&seen, Unverified).reason.contains("memory"));
    }
}

#[test]
fn a_loss_that_was_not_confirmed_still_prevents_verified() {
    let answer =
        expect(&attempts(vec![ran("a/x=pass a/y=pass")], vec![ran("a/x=pass a/y=skip")]), Unverified);
    assert_eq!(answer.findings.deciding_check.as_deref(), Some("test"));
}

#[test]
fn both_sides_reports_must_be_whole_whichever_tests_ran() {
    let whole = ran("a/x=pass");
    let cut = Attempt {
        tests: Tests::Listed { cases: whole.tests.cases().to_vec().into(), complete: false },
        ..whole.clone()
    };
    let silent = ended(Ending::Passed);
    for (before, after, with_base_tests, evidence) in [
        (&cut, &whole, None, Unverified),
        (&whole, &cut, None, Unverified),
        (&silent, &whole, None, Unverified),
        (&silent, &silent, None, Verified),
        (&whole, &cut, Some(&whole), Unverified),
        (&whole, &whole, Some(&cut), Unverified),
        (&silent, &whole, Some(&whole), Unverified),
        (&silent, &whole, Some(&silent), Verified),
    ] {
        let mut other =
            CheckResults { name: "other".into(), ..steady(before.clone(), after.clone()).checks.remove(0) };
        let mut seen = passing();
        if let Some(held) = with_base_tests {
            other.after_with_base_tests = vec![held.clone(); 2];
            seen.checks[0].after_with_base_tests = vec![whole.clone(); 2];
        }
        seen.checks.push(other);
        expect(&seen, evidence);
    }
}

#[test]
fn each_member_of_a_workspace_needs_a_test_of_its_own() {
    let of = |member: &str, kind, attempt: Attempt| CheckResults {
        name: member.into(),
        member: Some(member.into()),
        kind,
        ..steady(attempt.clone(), attempt).checks.remove(0)
    };
    for (kind, attempt, evidence) in [
        (CheckKind::Test, ran("b/x=pass"), Verified),
        (CheckKind::Test, ran("b/x=skip"), Unverified),
        (CheckKind::Build, ended(Ending::Passed), TypecheckOnly),
    ] {
        let checks = vec![of("a", CheckKind::Test, ran("a/x=pass")), of("b", kind, attempt)];
        expect(&Observations { checks, members: vec!["a".into(), "b".into()], ..passing() }, evidence);
    }
}

#[test]
fn a_package_is_knocked_out_only_when_nothing_else_is_missing() {
    let unmeasured = |mut seen: Observations| {
        seen.packages[0].reach = None;
        seen
    };
    assert_eq!(packages_to_knock_out(unmeasured(passing())), Some(vec!["dep".to_owned()]));
    assert_eq!(packages_to_knock_out(unmeasured(steady(ran("a/x=pass"), ran("a/x=fail")))), None);
    expect(&Observations { is_needed_as_group: true, ..unmeasured(passing()) }, Verified);
    expect(&Observations { is_dependant: true, ..unmeasured(passing()) }, Verified);
}

#[test]
fn files_are_offered_only_where_leaving_them_out_would_help() {
    let offered = |tests: &str, other: Option<Attempt>| {
        let mut seen = steady(ran(tests), ran(tests));
        let other = other.map(|attempt| steady(attempt.clone(), attempt).checks.remove(0));
        seen.checks.extend(other.map(|check| CheckResults { name: "other".into(), ..check }));
        files_to_ignore(&seen)
    };
    assert_eq!(offered("a/x=pass b/y=fail", None), set("b"));
    assert_eq!(offered("a/x=pass b/y=fail", Some(ended(Ending::Passed))), set("b"));
    assert_eq!(offered("a/x=pass b/y=fail", Some(ended(Ending::Failed))), set(""));
    assert_eq!(offered("b/y=fail", None), set(""));
    let many: String = (0..11).map(|number| format!(" b/{number}=fail")).collect();
    assert_eq!(offered(&format!("a/x=pass{many}"), None), set(""));
    let broken = steady(ran("a/x=pass a/z=pass b/y=fail"), ran("a/x=pass a/z=fail b/y=fail"));
    assert_eq!(files_to_ignore(&broken), set(""));
}

#[test]
fn a_test_that_the_upgrade_mends_is_listed_and_one_that_it_stops_skipping_is_not() {
    let answer =
        expect(&steady(ran("a/x=pass a/y=fail a/z=skip"), ran("a/x=pass a/y=pass a/z=pass")), Verified);
    assert_eq!(Vec::from_iter(&answer.findings.tests.fixed), ["a::y"]);
}

#[test]
fn tests_of_the_workflows_that_did_not_run_prevent_verified() {
    let unrun = |seen| Observations { unrun_commands: set("mocha"), ..seen };
    let replayed = ProjectRecord::of(&unrun(passing())).unwrap().observations(RECORD_FORMAT).unwrap();
    assert!(expect(&replayed, Unverified).reason.contains("`mocha`, which did not run"));
    expect(&unrun(steady(ran("a/x=pass"), ran("a/x=fail"))), Regression);
}

#[test]
fn tests_of_the_workflows_that_did_not_run_prevent_not_exercised() {
    let further = |seen| Observations { further_tests: set("cypress"), ..seen };
    expect(&further(passing()), Verified);
    for level in [Level::Unused, Level::Idle] {
        let mut seen = passing();
        seen.packages.iter_mut().for_each(|package| package.reach = Some(level));
        expect(&seen, NotExercised);
        let replayed = ProjectRecord::of(&further(seen)).unwrap().observations(RECORD_FORMAT).unwrap();
        assert!(expect(&replayed, Unverified).reason.contains("`cypress`, which did not run"));
    }
}

#[test]
fn a_groups_direct_packages_that_did_not_run_are_named_first() {
    let mut seen = passing();
    let unused =
        |name| Package { reach: Some(Level::Unused), is_declared: name == "z", ..package(name, "1", "2") };
    seen.packages.extend(["a", "b", "c", "d", "z"].map(unused));
    let Answer { reason, next, .. } = expect(&seen, Verified);
    assert!(reason.ends_with("Nothing exercised `z`, `a`, `b` and 2 more."), "{reason}");
    assert!(next.starts_with("Review `z` yourself"), "{next}");
}
