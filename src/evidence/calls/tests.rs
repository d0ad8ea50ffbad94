use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::evidence::tests::{judged, package, ran, steady};
use crate::evidence::{Answer, Effect, Evidence, ProjectRecord, RECORD_FORMAT};

/// `"KIND FILE:LINE PACKAGE NAME"`. A read's name is `CLASS.FIELD`.
fn call(place: &str, arguments: Value, outcome: Value) -> Call {
    let [kind, spot, package, name] = place.split(' ').collect::<Vec<_>>()[..] else { panic!("{place}") };
    let ((file, line), (callee, name)) =
        (spot.split_once(':').unwrap(), name.split_once('.').unwrap_or((name, name)));
    let place = json!({
        "kind": kind, "file": file, "line": line.parse::<u32>().unwrap(), "mark": name.len(),
        "package": package.trim_matches('-'), "callee": callee, "name": name,
    });
    let arguments: std::rc::Rc<str> = arguments.to_string().into();
    Call {
        place: serde_json::from_value::<Place>(place).unwrap().into(),
        arguments_after: arguments.clone(),
        arguments,
        outcome: outcome.to_string().into(),
    }
}

fn gives(outcome: Value) -> Vec<Call> {
    vec![call("call app.py:1 dep f", json!([]), outcome)]
}

fn object(class: &str, rest: Value) -> Value {
    let mut object = json!({ "$": "object", "class": class, "fields": {} });
    object.as_object_mut().unwrap().extend(rest.as_object().unwrap().clone());
    object
}

fn throws(family: &[&str], message: &str) -> Value {
    json!({ "$": "throws", "class": family[0], "family": family, "message": message })
}

/// A text that starts so, and is cut.
fn long(start: &str, digest: u32) -> Value {
    let text = format!("{start}{}", "some words ".repeat(30));
    json!({ "$": "typed", "type": "text", "value": { "start": text.get(..300), "rest": digest } })
}

fn recorded(calls: Vec<Call>) -> Recording {
    let test = RecordedTest { check: 0, file: "test.py".into(), name: "x".into() };
    let sites = calls.iter().map(|call| call.place.clone()).collect();
    Recording {
        tests: [(test, TestCalls { alone: Alone::Test, calls, ..TestCalls::default() })].into(),
        sites,
        ..Recording::default()
    }
}

fn opened(edits: Edits, before: Recording, after: &Recording) -> Inquiry {
    let moved = [("1.9.0", "1.10.0"), ("1.9.0", "1.9.7"), ("5.1.4", "5.2")];
    let setting = Setting { versions: moved.map(|(old, new)| (old.into(), new.into())).into(), edits };
    let subjects = Subjects {
        importers: ["dep", "other"].map(|name| (name.to_owned(), BTreeSet::new())).into(),
        dependents: &[("dep".to_owned(), ["framework".to_owned()].into())].into(),
        tools: BTreeSet::new(),
        is_test_file: &|_| false,
    };
    Inquiry::open(before, after, setting, &subjects)
}

/// Each side is a function of the run's number. With how many reruns it took.
fn inquire(
    edits: Edits,
    before: impl Fn(usize) -> Recording,
    after: impl Fn(usize) -> Recording,
) -> (Calls, usize) {
    let (mut inquiry, mut runs) = (opened(edits, before(0), &after(0)), 0);
    while let Some(rerun) = inquiry.next_rerun() {
        runs += 1;
        let (was, is) =
            (inquiry.read(before(runs)), (rerun.of == RerunOf::Both).then(|| inquiry.read(after(runs))));
        inquiry.take(&rerun, &was, is.as_ref());
    }
    (inquiry.close().0, runs)
}

/// The record must give the same answer as the facts that it was made from.
fn answer(calls: Calls) -> Answer {
    let mut seen = steady(ran("test.py/x=pass"), ran("test.py/x=pass"));
    seen.packages.push(package("other", "1", "2"));
    seen.calls = Some(calls);
    let answer = judged(&seen);
    let stored = serde_json::to_string(&ProjectRecord::of(&seen).unwrap()).unwrap();
    let replayed =
        serde_json::from_str::<ProjectRecord>(&stored).unwrap().observations(RECORD_FORMAT).unwrap();
    assert_eq!(judged(&replayed), answer);
    let is_changed = answer.evidence == Evidence::BehaviourChanged;
    assert_eq!(matches!(Effect::confirmed(&seen), Effect::Breaks(_)), is_changed);
    answer
}

fn varying(before: impl Fn(usize) -> Vec<Call>, after: impl Fn(usize) -> Vec<Call>) -> Answer {
    answer(inquire(Edits::default(), |run| recorded(before(run)), |run| recorded(after(run))).0)
}

fn compared(before: Vec<Call>, after: Vec<Call>) -> Answer {
    varying(|_| before.clone(), |_| after.clone())
}

fn findings(answer: &Answer) -> Vec<String> {
    let line =
        |call: &ChangedCall| format!("{} {} {} > {}", call.place(), call.part, call.before, call.after);
    answer.findings.changed_calls.iter().map(line).collect()
}

#[test]
fn these_differences_count() {
    let url = |text| object("URL", json!({ "text": text }));
    let request = |path: &str| {
        object(
            "Request",
            json!({ "label": format!("<Request {path}>"), "fields": { "url": url(path.to_owned()) } }),
        )
    };
    let table = [
        (json!("a"), json!("b"), r#" "a" > "b""#),
        (json!(12), json!(12.0), " 12 > 12.0"),
        (json!([1]), json!({ "$": "typed", "type": "tuple", "value": [1] }), " [1] > tuple([1])"),
        (json!([1]), json!([1, 2]), " [1] > [1, 2]"),
        (json!({ "a": 1 }), json!({ "a": 1, "b c": 2 }), r#"["b c"] absent > 2"#),
        (json!({ "a": 1, "z": [1] }), json!({ "b": 1, "z": [2] }), ".z[0] 1 > 2"),
        (json!(1), throws(&["E"], "no"), r#" 1 > throws E("no")"#),
        (throws(&["A", "B"], ""), throws(&["B"], ""), r#" throws A("") > throws B("")"#),
        (url("a".into()), json!("a"), r#" URL("a") > "a""#),
        (url("a/".into()), url("a".into()), r#" "a/" > "a""#),
        (request("/a?b"), request("/a"), r#".url "/a?b" > "/a""#),
        (
            object("Span", json!({ "label": "Span()", "fields": { "days": 0 } })),
            object("Span", json!({ "label": "Span(days=2)", "fields": { "days": 2 } })),
            ".days 0 > 2",
        ),
        (long("a", 1), long("a", 2), ".rest 1 > 2"),
        (json!("a.js:1"), json!("a.js:2"), r#" "a.js:1" > "a.js:2""#),
        (
            json!({ "$": "opaque", "type": "None" }),
            json!({ "$": "opaque", "type": "coroutine" }),
            " None > <coroutine>",
        ),
        (json!({ "patch": 9 }), json!({ "patch": 10 }), ".patch 9 > 10"),
        (json!("v 1.9.0 a"), json!("v 1.10.0 b"), r#" "v 1.9.0 a" > "v 1.10.0 b""#),
    ];
    for (before, after, expected) in table {
        let answer = compared(gives(before), gives(after));
        assert_eq!(
            (answer.evidence, answer.evidence.exit_code()),
            (Evidence::BehaviourChanged, 3),
            "{expected}"
        );
        assert_eq!(findings(&answer), [format!("app.py:1 {expected}")]);
        assert_eq!(answer.reason, "The one test passes, but 1 call into `dep` gives another result.");
    }
}

#[test]
fn these_do_not_and_cost_no_rerun() {
    let table = [
        (
            object("A", json!({ "fields": { "x": 1, "y": 1 } })),
            object("B", json!({ "fields": { "x": 2, "z": 1 } })),
        ),
        (
            object("A", json!({ "label": "<A>", "fields": { "x": 1 } })),
            object("A", json!({ "label": "A()", "fields": { "x": 2 } })),
        ),
        (throws(&["E"], "old words"), throws(&["F", "E"], "new words")),
        (json!({ "agent": "dep/1.9.0" }), json!({ "agent": "dep/1.10.0" })),
        (json!("https://dep.example/1.9/errors"), json!("https://dep.example/1.10/errors")),
        (json!("<p>No<br> &nbsp; &nbsp;at f (a.js:1:1)"), json!("<p>No<br> &nbsp; &nbsp;at g (a.js:2:1)")),
        (json!(r#"{"e":"No\n    at f (a.js:1:1)"}"#), json!(r#"{"e":"No\n    at f (a.js:2:1)"}"#)),
        (json!([1, 9, 0]), json!([1, 10, 0])),
        (json!([5, 1, 4, "final", 0]), json!([5, 2, 0, "final", 0])),
        (json!("https://dep.example/5.1/"), json!("https://dep.example/5.2/")),
        (json!("dep/1.9.0 core/1.9.0"), json!("dep/1.10.0 core/1.9.7")),
        (json!("up\nbad\n    at f (a.js:1:1)\ndown"), json!("up\nno\n    at g (a.js:2:1)\n    at h\ndown")),
        (
            json!("up\nTraceback (most recent call last):\n  a\nE: x"),
            json!("up\nTraceback (most recent call last):\n  b\n  c\nE: y"),
        ),
        (json!("/v/gems/dep-1.9.0/a.rb:12:in `f'"), json!("/v/gems/dep-1.10.0/a.rb:14:in `f'")),
        (json!("/pkg/mod/dep@v1.9.0/a.go:12 +0x1a"), json!("/pkg/mod/dep@v1.10.0/a.go:9 +0x2b")),
        (json!(r#"File "/v/site-packages/a.py", line 12"#), json!(r#"File "/v/site-packages/a.py", line 9"#)),
        (long("dep/1.9.0 ", 1), long("dep/1.10.0 ", 2)),
        (long("Error: no\n    at f:1 ", 1), long("Error: no\n    at f:1 ", 2)),
        (json!({ "major": 1, "minor": 9 }), json!({ "major": 1, "minor": 10 })),
        (
            object("V", json!({ "label": "V(1.9.0)", "fields": { "second": 9 } })),
            object("V", json!({ "label": "V(1.10.0)", "fields": { "second": 10 } })),
        ),
        (json!({ "$": "opaque", "type": "generator" }), object("Iterator", json!({}))),
        (json!({ "a": 1 }), object("Object", json!({ "fields": { "a": 1, "close": { "$": "opaque" } } }))),
        (json!([{ "$": "cut" }]), json!([[1]])),
        (
            json!("id=123e4567-e89b-42d3-a456-426614174000&"),
            json!("id=923e4567-e89b-42d3-b456-426614174001&"),
        ),
    ];
    for (before, after) in table {
        let (calls, reruns) = inquire(
            Edits::default(),
            |_| recorded(gives(before.clone())),
            |_| recorded(gives(after.clone())),
        );
        assert_eq!((answer(calls).evidence, reruns), (Evidence::Verified, 0), "{before}");
    }
}

#[test]
fn a_field_counts_once_the_repository_reads_it_anywhere() {
    let side = |value: u8| {
        let made = gives(object("A", json!({ "fields": { "x": value } })));
        [made, vec![call("read app.py:2 dep A.x", json!([]), json!(0))]].concat()
    };
    assert_eq!(findings(&compared(side(1), side(2))), ["app.py:1 .x 1 > 2"]);
}

#[test]
fn an_errors_wording_may_travel_on() {
    let forms: [fn(&str) -> String; 4] = [
        |words| format!("failed: {words}"),
        |words| json!({ "error": words }).to_string(),
        |words| format!("<p>{}</p>", words.replace('"', "&quot;")),
        |words| words.lines().take(1).collect(),
    ];
    for form in forms {
        let side = |words: &str| {
            [gives(throws(&["E"], words)), vec![call("own app.py:5 - load", json!([]), json!(form(words)))]]
                .concat()
        };
        let answer = compared(side("bad \"a\"\nsee /1.9/"), side("\"a\" is bad\nsee /1.10/"));
        assert_eq!(answer.evidence, Evidence::Verified, "{}", form("a"));
    }
}

#[test]
fn what_stands_beside_a_trace_or_a_version_still_counts() {
    let forms: [fn(&str, &str) -> Value; 5] = [
        |code, _| json!(format!("<p>{code}\n    at least</p>")),
        |code, _| json!(json!({ "code": code, "stack": "Error: no\n    at f (a.js:1:1)" }).to_string()),
        |code, _| json!(format!("log\nno\n\tat a.B(B.java:1)\n{code}")),
        |code, _| json!(format!("log\nTraceback (most recent call last):\n  a\nE: no\n{code}")),
        |code, version| long(&format!("{version} {code} "), 1),
    ];
    for form in forms {
        let answer = compared(gives(form("A", "1.9.0")), gives(form("B", "1.10.0")));
        assert_eq!(answer.evidence, Evidence::BehaviourChanged, "{}", form("A", ""));
    }
}

#[test]
fn a_responses_length_and_tag_may_follow_from_a_version_in_it() {
    let side = |body: &str, length: &str, tag: &str| {
        let headers =
            call("read app.py:5 dep R.headers", json!([]), json!({ "Content-Length": length, "etag": tag }));
        [vec![headers], gives(json!(body))].concat()
    };
    let with = |before, after, length| findings(&compared(side(before, "9", "a"), side(after, length, "b")));
    assert_eq!(with("dep/1.9.0", "dep/1.10.0", "10"), [""; 0]);
    assert_eq!(with("dep/1.9.0", "dep/1.10.0", "11"), [r#"app.py:5 ["Content-Length"] "9" > "11""#]);
    assert_eq!(with("dep", "dep", "9"), [r#"app.py:5 .etag "a" > "b""#]);
}

#[test]
fn a_digest_may_be_of_a_version_that_was_seen_before_it() {
    let side = |agent: &str, digit: &str| {
        [gives(json!(agent)), vec![call("own app.py:5 - id", json!([]), json!(digit.repeat(40)))]].concat()
    };
    assert_eq!(compared(side("dep/1.9.0", "a"), side("dep/1.10.0", "b")).evidence, Evidence::Verified);
    assert_eq!(compared(side("dep", "a"), side("dep", "b")).evidence, Evidence::BehaviourChanged);
}

#[test]
fn code_may_ask_which_version_it_has() {
    let side = |version: &str, minor: u8, is_new: bool| {
        vec![
            call("read app.py:1 other Version.minor", json!([]), json!(minor)),
            call("call app.py:2 other at_least", json!([version, "1.9.5"]), json!(is_new)),
        ]
    };
    assert_eq!(compared(side("1.9.0", 9, false), side("1.10.0", 10, true)).evidence, Evidence::Verified);
    assert_eq!(findings(&compared(side("1.9.0", 9, false), side("1.10.0", 1, true))), ["app.py:1  9 > 1"]);
    for (old, new) in [("3", "3"), ("dep/1.9.0", "dep/1.10.0")] {
        assert_eq!(findings(&compared(side(old, 9, false), side(new, 9, true))), ["app.py:2  false > true"]);
    }
}

#[test]
fn changed_arguments_and_calls_on_one_side_count() {
    let filling = |after: &str| {
        vec![Call { arguments_after: after.into(), ..call("call app.py:1 dep f", json!([[]]), json!(null)) }]
    };
    assert_eq!(findings(&compared(filling("[[1]]"), filling("[[2]]"))), ["app.py:1 arguments[0][0] 1 > 2"]);
    let (callback, own) = (
        call("callback app.py:3 dep step", json!([]), json!([1])),
        call("own app.py:3 - step", json!([1]), json!(0)),
    );
    let handed = |times| vec![vec![callback.clone(), own.clone()]; times].concat();
    assert_eq!(findings(&compared(handed(2), handed(1))), ["app.py:3  called 2 times > called 1 time"]);
    assert_eq!(findings(&compared(vec![], gives(json!(1)))), ["app.py:1  never called > called 1 time"]);
    // It ran on both sides, and only its caller is not seen to be the package.
    assert_eq!(compared(handed(1), vec![own.clone()]).evidence, Evidence::Verified);
}

#[test]
fn calls_are_paired_by_their_arguments() {
    let [one, two] = [1, 2].map(|number| call("call app.py:1 dep f", json!([number]), json!(number)));
    let answer = compared(vec![one.clone(), two.clone()], vec![two, one]);
    assert!(
        answer.reason.ends_with("2 calls into `dep` from 1 place give the same results."),
        "{}",
        answer.reason
    );
}

#[test]
fn noise_hides_only_its_own_part() {
    let side = |run: usize, word: &str| gives(json!({ "id": run, "link": format!("/a?t={run}&to={word}") }));
    assert_eq!(varying(|run| side(run, "x"), |run| side(run + 99, "x")).evidence, Evidence::Verified);
    let answer = varying(|run| side(run, "x"), |run| side(run + 99, "y"));
    assert_eq!(findings(&answer), [r#"app.py:1 .link "/a?t=0&to=x" > "/a?t=99&to=y""#]);
}

#[test]
fn random_items_do_not_confirm_a_length_that_differed_once() {
    let after = |run| gives(if run == 0 { json!([0, 0]) } else { json!([run + 99]) });
    assert_eq!(varying(|run| gives(json!([run])), after).evidence, Evidence::Verified);
}

#[test]
fn what_was_steady_and_now_varies_has_changed() {
    let answer = varying(|_| gives(json!(0)), |run| gives(json!((run + 1) % 2)));
    assert!(answer.findings.changed_calls[0].is_unsteady);
    assert_eq!(
        varying(|_| gives(json!(0)), |run| gives(json!(usize::from(run == 0)))).evidence,
        Evidence::Verified
    );
}

#[test]
fn a_difference_at_times_is_dropped_only_while_it_is_rare() {
    let evidence = |runs: &'static [usize]| {
        // The first rerun and the one installed anew are of the before side alone.
        varying(|_| gives(json!(0)), |run| gives(json!(u8::from(runs.contains(&run))))).evidence
    };
    assert_eq!(evidence(&[0, 4]), Evidence::Verified);
    assert_eq!(evidence(&[0, 4, 6, 8]), Evidence::Unverified);
    assert_eq!(evidence(&[0, 4, 6, 8, 10, 12, 14]), Evidence::BehaviourChanged);
}

#[test]
fn the_calls_of_a_shared_fixture_hide_no_change_when_a_test_runs_alone() {
    let side = |run, arguments: Value, result: u8| {
        let of_the_fixture = (run > 0).then(|| call("call app.py:1 dep f", json!(["shared"]), json!(0)));
        of_the_fixture.into_iter().chain([call("call app.py:1 dep f", arguments, json!(result))]).collect()
    };
    let answer = varying(|run| side(run, json!(["own"]), 1), |run| side(run, json!(["own"]), 2));
    assert_eq!(findings(&answer), ["app.py:1  1 > 2"]);
    // With no arguments, a further call may be taken for it.
    assert_eq!(
        varying(|run| side(run, json!([]), 1), |run| side(run, json!([]), 2)).evidence,
        Evidence::Verified
    );
}

#[test]
fn a_random_pick_of_two_seldom_passes_for_a_change() {
    let mut random = fastrand::Rng::with_seed(7);
    let mut blamed = 0;
    for _ in 0..2000 {
        let chance = random.f64();
        let mut picks = || (0..32).map(|_| random.f64() < chance).collect::<Vec<_>>();
        let (before, after) = (picks(), picks());
        let side = |picks: &[bool], run: usize| recorded(gives(json!(picks[run])));
        let (calls, _) = inquire(Edits::default(), |run| side(&before, run), |run| side(&after, run));
        blamed += calls.suspects.len();
    }
    assert!(blamed <= 3, "{blamed}");
}

#[test]
fn one_cause_is_one_finding_and_each_package_has_its_own() {
    let side = |value: u8| {
        vec![
            call("call app.py:1 dep f", json!([]), json!(value)),
            call("call app.py:2 other g", json!([value]), json!(value)),
            call("call app.py:3 other h", json!([]), json!(value)),
            call("own app.py:4 - main", json!([]), json!(value)),
        ]
    };
    let answer = compared(side(1), side(2));
    let named: Vec<_> =
        answer.findings.changed_calls.iter().map(|call| (call.line, call.package.as_deref())).collect();
    assert_eq!(named, [(1, Some("dep")), (3, Some("other"))]);
}

#[test]
fn a_package_that_only_tests_use_gives_a_note() {
    let side = |made: u8, given: u8, result: u8| {
        vec![
            call("call test.py:1 dep fake", json!([]), json!(made)),
            call("own app.py:4 - main", json!([given]), json!(result)),
        ]
    };
    let answer = compared(side(1, 1, 1), side(2, 2, 2));
    assert_eq!(answer.evidence, Evidence::Verified);
    assert!(answer.projects[0].notes[0].contains("`test.py:1`"));
    assert_eq!(findings(&compared(side(1, 0, 1), side(2, 0, 2))), ["app.py:4  1 > 2"]);
    let unseen = |made| {
        vec![side(made, 0, 0).remove(0), call("own app.py:4 - main", json!([{ "$": "cut" }]), json!(made))]
    };
    assert_eq!(compared(unseen(1), unseen(2)).evidence, Evidence::Verified);
}

#[test]
fn a_package_is_not_only_for_tests_if_the_code_calls_one_that_depends_on_it() {
    let evidence = |called: &str| {
        let side = |value: u8| {
            let in_code = call(&format!("call app.py:4 {called} send"), json!([]), json!(0));
            vec![in_code, call("call test.py:1 dep get", json!([]), json!(value))]
        };
        compared(side(1), side(2)).evidence
    };
    assert_eq!(
        [evidence("framework"), evidence("stranger")],
        [Evidence::BehaviourChanged, Evidence::Verified]
    );
}

#[test]
fn a_repair_must_keep_the_results_of_the_function_that_it_edits() {
    let evidence = |is_repair| {
        let before = call("own app.py:1 - load", json!(["80"]), json!(80));
        let mut after = call("own app.py:2 - load", json!(["80"]), json!("80"));
        after.place = Place { mark: 7, ..(*after.place).clone() }.into();
        let edits = Edits { files: ["app.py".to_owned()].into(), is_repair };
        answer(inquire(edits, |_| recorded(vec![before.clone()]), |_| recorded(vec![after.clone()])).0)
            .evidence
    };
    assert_eq!([evidence(true), evidence(false)], [Evidence::BehaviourChanged, Evidence::Verified]);
}

#[test]
fn beside_an_edit_only_what_it_leaves_alone_is_compared() {
    let judge = |is_repair, after: Call| {
        let edits = Edits { files: ["app.py".to_owned()].into(), is_repair };
        let before = vec![
            call("call app.py:1 dep f", json!([1]), json!(1)),
            call("own lib.py:1 - g", json!([]), json!(1)),
        ];
        answer(inquire(edits, |_| recorded(before.clone()), |_| recorded(vec![after.clone()])).0).evidence
    };
    assert_eq!(judge(false, call("call app.py:9 dep f", json!([1]), json!(2))), Evidence::BehaviourChanged);
    assert_eq!(judge(false, call("call app.py:9 dep f", json!([2]), json!(2))), Evidence::Verified);
    assert_eq!(judge(false, call("own lib.py:1 - g", json!([]), json!(2))), Evidence::Verified);
    assert_eq!(judge(true, call("own lib.py:1 - g", json!([]), json!(2))), Evidence::BehaviourChanged);
}

#[test]
fn a_fault_of_the_recorder_neither_blames_nor_verifies() {
    let crashed = |_| Recording { crash: Some("boom".into()), ..recorded(gives(json!(2))) };
    let answer_to = |after: &dyn Fn(usize) -> Recording| {
        answer(inquire(Edits::default(), |_| recorded(gives(json!(1))), after).0)
    };
    assert_eq!(answer_to(&crashed).evidence, Evidence::Unverified);
    let lost = answer_to(&|run| if run == 0 { recorded(gives(json!(2))) } else { Recording::default() });
    assert_eq!(lost.evidence, Evidence::Unverified);
    assert!(lost.reason.contains("neither confirm nor clear"));
}

#[test]
fn a_broken_test_comes_first_and_a_failure_on_both_sides_after() {
    let (calls, _) = inquire(Edits::default(), |_| recorded(gives(json!(1))), |_| recorded(gives(json!(2))));
    let evidence = |before, after| {
        let seen = crate::evidence::tests::attempts(vec![ran(before); 6], vec![ran(after); 6]);
        judged(&crate::evidence::Observations { calls: Some(calls.clone()), ..seen }).evidence
    };
    assert_eq!(evidence("a/x=pass", "a/x=fail"), Evidence::Regression);
    assert_eq!(evidence("a/x=fail", "a/x=fail"), Evidence::BehaviourChanged);
}

/// A loop over 200 cases, of which every tenth makes a second call, recorded for so many batches.
fn table(batches: usize, changed: Option<usize>) -> Recording {
    let case = |number: usize| {
        let rare = call("call app.py:2 dep g", json!([number]), json!(changed == Some(number)));
        [call("call app.py:1 dep f", json!([number]), json!(0))]
            .into_iter()
            .chain(number.is_multiple_of(10).then_some(rare))
    };
    let mut recording = recorded((0..batches * 50).flat_map(case).collect());
    recording.places_cut = usize::from(batches < 4);
    for test in recording.tests.values_mut() {
        (test.extensions, test.is_cut_early) = (batches - 1, batches < 4);
    }
    recording
}

#[test]
fn runs_with_unequal_room_are_compared_on_what_both_have() {
    // The batches of each side's first run and of its reruns, and the case that changes.
    for (before, after, changed, evidence) in [
        ([1, 1], [4, 4], None, Evidence::Verified),
        ([4, 4], [2, 2], None, Evidence::Verified),
        ([1, 4], [1, 4], Some(10), Evidence::BehaviourChanged),
        ([4, 4], [2, 4], Some(90), Evidence::BehaviourChanged),
        ([4, 4], [4, 4], Some(190), Evidence::BehaviourChanged),
    ] {
        let (calls, _) = inquire(
            Edits::default(),
            |run| table(before[run.min(1)], None),
            |run| table(after[run.min(1)], changed),
        );
        assert_eq!(answer(calls).evidence, evidence, "{before:?} {after:?}");
    }
}

#[test]
fn what_differs_between_two_installs_of_the_before_side_is_noise() {
    for (anew, evidence) in [("other", Evidence::Verified), ("first", Evidence::BehaviourChanged)] {
        let run = |outcome: &str| recorded(gives(json!(outcome)));
        let mut inquiry = opened(Edits::default(), run("first"), &run("second"));
        while let Some(rerun) = inquiry.next_rerun() {
            let was = inquiry.read(run(if rerun.of == RerunOf::BeforeAnew { anew } else { "first" }));
            inquiry.take(
                &rerun,
                &was,
                (rerun.of == RerunOf::Both).then(|| inquiry.read(run("second"))).as_ref(),
            );
        }
        assert_eq!(answer(inquiry.close().0).evidence, evidence);
    }
}

#[test]
fn a_test_that_left_out_busy_places_is_compared_on_its_other_calls() {
    let busy = || call("call app.py:2 dep g", json!([]), json!(0));
    let thinned = |_| {
        let mut recording = recorded(gives(json!(1)));
        recording.tests.values_mut().for_each(|test| test.is_thinned = true);
        recording
    };
    for (outcome, evidence) in [(1, Evidence::Verified), (2, Evidence::BehaviourChanged)] {
        let after = |_| recorded([vec![busy()], gives(json!(outcome))].concat());
        assert_eq!(answer(inquire(Edits::default(), thinned, after).0).evidence, evidence);
    }
}

#[test]
fn verified_claims_only_the_calls_that_were_compared() {
    let cut = " Calls past the recorder's limits were not compared.";
    for (batches, is_partial, count, end) in [(4, false, 220, ""), (1, false, 55, cut), (4, true, 220, cut)] {
        let before = |_| Recording { is_partial, ..table(batches, None) };
        let reason = answer(inquire(Edits::default(), before, |_| table(4, None)).0).reason;
        assert!(
            reason.ends_with(&format!(" {count} calls into `dep` from 2 places give the same results.{end}")),
            "{reason}"
        );
    }
}

fn plain() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::from),
        (0..9).prop_map(Value::from),
        "[aé \n/]{0,400}".prop_map(Value::from)
    ];
    leaf.prop_recursive(3, 12, 3, |inner| {
        let map = prop::collection::btree_map("[a-c]", inner.clone(), 0..3).prop_map(|map| json!(map));
        prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), map]
    })
}

proptest! {
    #![proptest_config(crate::text::seeded(200))]

    #[test]
    fn plain_data_has_changed_exactly_when_it_is_not_equal(before in plain(), after in plain()) {
        let answer = compared(gives(before.clone()), gives(after.clone()));
        prop_assert_eq!(answer.evidence == Evidence::BehaviourChanged, before != after);
        prop_assert!(answer.findings.changed_calls.iter().all(|call| call.before != call.after));
    }
}

#[test]
fn readings_of_the_clock_need_no_rerun() {
    // 2030-01-01 at midnight, and an hour later.
    const THEN: i64 = 1_893_456_000;
    const NOW: i64 = THEN + 3600;
    let at = |from: i64, outcome: &Value| {
        let mut recording = recorded(gives(outcome.clone()));
        recording.tests.values_mut().for_each(|test| test.span = Span { from, to: from + 60 });
        recording
    };
    let table = [
        (json!(THEN + 1), json!(NOW + 59), false),
        (json!(THEN as f64 + 0.25), json!(NOW as f64 + 0.5), false),
        (json!(THEN * 1000), json!(NOW * 1000), false),
        (json!(format!("id={THEN}123")), json!(format!("id={NOW}456")), false),
        (json!("2030-01-01T00:00:01.5Z"), json!("2030-01-01T01:00:07Z"), false),
        (json!("at 2030-01-01 00:00:01"), json!("at 2030-01-01 01:00:07"), false),
        (json!("Tue, 01 Jan 2030 00:00:01 GMT"), json!("Tue, 01 Jan 2030 01:00:02 GMT"), false),
        (json!(THEN), json!(NOW * 1000), true),
        (json!(THEN), json!(NOW + 61), true),
        (json!(THEN - 1), json!(NOW), true),
        (json!("2030-01-01T00:00:01"), json!("2030-01-01 01:00:01"), true),
        (json!("2030-01-01T00:00:01Z"), json!("2030-01-01T01:00:01+00:00"), true),
        (json!("2030-01-01T00:00:01 a"), json!("2030-01-01T01:00:01 b"), true),
        (json!("2020-01-01T00:00:01"), json!("2030-01-01T01:00:01"), true),
    ];
    for (before, after, is_in_doubt) in table {
        let inquiry = opened(Edits::default(), at(THEN, &before), &at(NOW, &after));
        assert_eq!(inquiry.next_rerun().is_some(), is_in_doubt, "{before} {after}");
    }
}

#[test]
fn noise_that_one_upgrade_met_is_known_to_the_next() {
    let run = |random: usize, steady: &str| recorded(gives(json!({ "random": random, "steady": steady })));
    let mut first = opened(Edits::default(), run(0, "a"), &run(99, "a"));
    first.take(&first.next_rerun().unwrap(), &first.read(run(1, "a")), None);
    assert_eq!(first.next_rerun(), None);
    let noise: Noise = serde_json::from_str(&serde_json::to_string(&first.close().1).unwrap()).unwrap();
    let next = |steady| opened(Edits::default(), run(0, "a"), &run(7, steady)).knowing(&noise).next_rerun();
    assert_eq!((next("a").is_some(), next("b").is_some()), (false, true));
}

/// As `inquire`, where run 0 of the before side is kept from another day. Whether all is cleared, and in how many reruns.
fn with_kept(before: impl Fn(usize) -> Value, after: impl Fn(usize) -> Value) -> (bool, usize) {
    let (before, after) = (|run| recorded(gives(before(run))), |run| recorded(gives(after(run))));
    let (mut inquiry, mut runs) = (opened(Edits::default(), before(0), &after(0)).never_anew(), 0);
    while let Some(rerun) = inquiry.next_rerun().filter(|_| !inquiry.has_confirmed()) {
        runs += 1;
        match rerun.of {
            RerunOf::Before => assert!(inquiry.renew(&rerun, before(runs), &after(0))),
            _ => inquiry.take(&rerun, &inquiry.read(before(runs)), Some(&inquiry.read(after(runs)))),
        }
    }
    (inquiry.close().0.suspects.is_empty(), runs)
}

#[test]
fn a_kept_sides_tests_clear_noise_and_the_passing_of_time_but_no_change_behind_those() {
    let weekday = |run| json!(if run == 0 { "Monday" } else { "Tuesday" });
    assert_eq!(with_kept(weekday, |_| json!("Tuesday")), (true, 1));
    assert_eq!(with_kept(weekday, |_| json!("TUESDAY")), (false, 6));
    assert_eq!(with_kept(|run| json!(run), |run| json!(100 + run)), (true, 2));
    assert_eq!(with_kept(|_| json!(false), |run| json!(run == 0)), (true, 5));
    assert!(!with_kept(|_| json!(false), |run| json!(run % 2 == 0)).0);

    let after = || recorded(gives(json!(2)));
    for lacking in [Recording::default(), recorded(Vec::new()), Recording { is_partial: true, ..after() }] {
        let mut inquiry = opened(Edits::default(), recorded(gives(json!(1))), &after());
        assert!(!inquiry.renew(&inquiry.next_rerun().unwrap(), lacking, &after()));
    }
}
