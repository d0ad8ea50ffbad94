mod flakes;
mod proofs;
mod properties;
mod renames;
mod table;

use super::*;

/// Of a run with this one project.
pub fn judged(seen: &Observations) -> Answer {
    judge([seen], &RunFacts::default())
}

#[track_caller]
fn expect(seen: &Observations, evidence: Evidence) -> Answer {
    let answer = judged(seen);
    assert_eq!(answer.evidence, evidence, "{}", answer.reason);
    answer
}

fn set(words: &str) -> std::collections::BTreeSet<String> {
    words.split_whitespace().map(str::to_owned).collect()
}

/// A package that the checks load.
pub fn package(name: &str, from: &str, to: &str) -> Package {
    let versions = Fact::Measured(Versions {
        before: set(from),
        after: vec![set(to)],
        asked: set(to),
        ..Versions::default()
    });
    let (name, reach) = (name.to_owned(), Some(Level::Loaded));
    Package { name, change: VersionChange::of(&versions), versions, reach, is_declared: true, importer: None }
}

/// `"a/x=pass a/y=fail"`: file `a`, tests `x` and `y`. The attempt fails when a test does.
pub fn ran(tests: &str) -> Attempt {
    let case = |word: &str| {
        let (id, status) = word.split_once('=').unwrap();
        let (file, name) = id.split_once('/').unwrap();
        let (status, message) = match status {
            "pass" => (TestStatus::Passed, ""),
            "skip" => (TestStatus::Skipped, ""),
            "fail" => (TestStatus::Failed, "expected 1, got 2"),
            "offline" => (TestStatus::Failed, "getaddrinfo EAI_AGAIN example.com"),
            "refused" => (TestStatus::Failed, "connect ECONNREFUSED 127.0.0.1:5432"),
            other => panic!("unknown status {other}"),
        };
        TestCase { file: file.into(), name: name.replace('_', " ").into(), status, message: message.into() }
    };
    listing(tests.split_whitespace().map(case).collect())
}

fn listing(cases: Vec<TestCase>) -> Attempt {
    let failed = cases.iter().any(|case| case.status == TestStatus::Failed);
    let ending = if failed { Ending::Failed } else { Ending::Passed };
    Attempt { tests: Tests::Listed { cases: cases.into(), complete: true }, ..ended(ending) }
}

fn ended(ending: Ending) -> Attempt {
    Attempt { ending, seconds: 1.0, rewritten: Fact::Measured(Rewritten::new()), ..Attempt::default() }
}

pub fn attempts(before: Vec<Attempt>, after: Vec<Attempt>) -> Observations {
    let check = CheckResults {
        is_apart: false,
        is_beyond_ci: false,
        lacks_a_service: false,
        name: "test".into(),
        kind: CheckKind::Test,
        member: None,
        timeout_seconds: 100,
        before,
        after,
        after_with_base_tests: Vec::new(),
        reruns: Reruns::default(),
    };
    let dropped_patches = Fact::Measured(set(""));
    Observations {
        checks: vec![check],
        packages: vec![package("dep", "1", "2")],
        dropped_patches,
        installs_rewrote: Fact::Measured(Default::default()),
        ..Observations::default()
    }
}

/// Each side does the same thing twice.
pub fn steady(before: Attempt, after: Attempt) -> Observations {
    attempts(vec![before; 2], vec![after; 2])
}
