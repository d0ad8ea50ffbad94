//! The `--json` report of Jest, which Vitest writes too.

use std::borrow::Cow;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::Collector;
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
    ancestor_titles: Joined<'>'>,
    title: String,
    status: Option<String>,
    failure_messages: Option<Joined<'\n'>>,
}

/// A list of texts, joined as it is read: a list of many short ones would take many times its size.
#[derive(Default)]
struct Joined<const SEPARATOR: char>(String);

impl<'de, const SEPARATOR: char> Deserialize<'de> for Joined<SEPARATOR> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self::default())
    }
}

impl<'de, const SEPARATOR: char> Visitor<'de> for Joined<SEPARATOR> {
    type Value = Self;

    fn expecting(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str("a list of texts")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut texts: A) -> Result<Self, A::Error> {
        while let Some(text) = texts.next_element::<Option<String>>()? {
            // Early Vitest names the file's own suite "".
            text.iter().filter(|text| !text.is_empty()).for_each(|text| self.push(text));
        }
        self.0.shrink_to_fit();
        Ok(self)
    }
}

impl<const SEPARATOR: char> Joined<SEPARATOR> {
    fn push(&mut self, text: &str) {
        let separator = if SEPARATOR == '>' { " > " } else { "\n" };
        self.0.extend([if self.0.is_empty() { "" } else { separator }, text]);
    }
}

/// The file is made empty when the runner starts, so one that does not parse never finished.
pub fn read(json: &str, tests: &mut Collector) -> bool {
    let Ok(report) = serde_json::from_str::<JestReport>(&without_lone_surrogates(json)) else { return false };
    for file in report.test_results {
        let mut any_failed = false;
        for test in file.assertion_results {
            let status = match test.status.as_deref() {
                Some("passed") => TestStatus::Passed,
                Some("failed") => TestStatus::Failed,
                _ => TestStatus::Skipped,
            };
            any_failed |= status == TestStatus::Failed;
            let mut titles = test.ancestor_titles;
            titles.push(if test.title.is_empty() { "(unnamed)" } else { &test.title });
            tests.add(&file.name, &titles.0, status, &test.failure_messages.unwrap_or_default().0);
        }
        if file.status.as_deref() == Some("failed") && !any_failed {
            tests.add(&file.name, "", TestStatus::Failed, &file.message.unwrap_or_default());
        }
    }
    true
}

/// JavaScript strings may hold half a surrogate pair, which Rust's cannot. `JSON.stringify` escapes only those.
fn without_lone_surrogates(json: &str) -> Cow<'_, str> {
    let mut json = Cow::Borrowed(json);
    let mut from = 0;
    while let Some(start) = json.get(from..).and_then(|rest| rest.find("\\ud")).map(|place| from + place) {
        from = start + 3;
        let is_surrogate = |digits: &str| u16::from_str_radix(digits, 16).is_ok_and(|unit| unit >= 0x800);
        if json.get(from..from + 3).is_some_and(is_surrogate) {
            json.to_mut().replace_range(start..from + 3, "\\ufffd");
        }
    }
    json
}
