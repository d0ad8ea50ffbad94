//! The `--json` report of Jest, which Vitest writes too.

use serde::Deserialize;

use super::{Report, case};
use crate::evidence::TestStatus;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestReport {
    test_results: Vec<JestFile>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestFile {
    name: String,
    status: Option<String>,
    message: Option<String>,
    assertion_results: Vec<JestTest>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct JestTest {
    ancestor_titles: Vec<String>,
    title: String,
    status: Option<String>,
    failure_messages: Option<Vec<Option<String>>>,
}

/// The file is made empty when the runner starts, so one that does not parse never finished.
pub fn read(json: &str) -> Report {
    let Ok(report) = serde_json::from_str::<JestReport>(&without_lone_surrogates(json)) else {
        return Report { cases: Vec::new(), complete: false };
    };
    let mut cases = Vec::new();
    for file in report.test_results {
        let mut any_failed = false;
        for test in file.assertion_results {
            let status = match test.status.as_deref() {
                Some("passed") => TestStatus::Passed,
                Some("failed") => TestStatus::Failed,
                _ => TestStatus::Skipped,
            };
            any_failed |= status == TestStatus::Failed;
            // Early Vitest names the file's own suite "".
            let mut titles: Vec<_> =
                test.ancestor_titles.into_iter().filter(|title| !title.is_empty()).collect();
            titles.push(if test.title.is_empty() { "(unnamed)".to_owned() } else { test.title });
            let messages: Vec<_> = test.failure_messages.into_iter().flatten().flatten().collect();
            cases.push(case(&file.name, &titles.join(" > "), status, &messages.join("\n")));
        }
        if file.status.as_deref() == Some("failed") && !any_failed {
            cases.push(case(&file.name, "", TestStatus::Failed, &file.message.unwrap_or_default()));
        }
    }
    Report { cases, complete: true }
}

/// JavaScript strings may hold half a surrogate pair, which Rust's cannot. `JSON.stringify` escapes only those.
fn without_lone_surrogates(json: &str) -> std::borrow::Cow<'_, str> {
    if !json.contains("\\ud") {
        return json.into();
    }
    crate::text::pattern!(r"\\ud[89a-f][0-9a-f]{2}").replace_all(json, r"\ufffd")
}
