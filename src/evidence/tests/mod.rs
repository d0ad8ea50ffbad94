mod flakes;
mod properties;
mod table;

use super::*;

/// `"a/x=pass a/y=fail"`: file `a`, tests `x` and `y`. The attempt fails when a test does.
fn ran(tests: &str) -> Attempt {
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
    Attempt {
        ending,
        seconds: 1.0,
        tests: Tests::Listed { cases: cases.into(), complete: true },
        ..Attempt::default()
    }
}

fn ended(ending: Ending) -> Attempt {
    Attempt { ending, seconds: 1.0, ..Attempt::default() }
}

fn attempts(before: Vec<Attempt>, after: Vec<Attempt>) -> Observations {
    let check = CheckResults {
        name: "test".into(),
        kind: CheckKind::Test,
        member: None,
        timeout_seconds: 100,
        before,
        after,
        after_with_base_tests: Vec::new(),
        reruns: Reruns::default(),
    };
    let package = Package { name: "dep".into(), arrival: Arrival::Upgraded, reach: None };
    Observations { checks: vec![check], packages: vec![package], ..Observations::default() }
}

/// Each side does the same thing twice.
fn steady(before: Attempt, after: Attempt) -> Observations {
    attempts(vec![before; 2], vec![after; 2])
}
