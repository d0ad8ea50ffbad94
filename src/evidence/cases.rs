//! The tests that a runner listed. A run holds up to nine lists of each check in a Worker's 128 MB, and many
//! findings about them, so they share their texts.

use std::borrow::Borrow;
use std::collections::HashSet;
use std::ops::Deref;
use std::sync::Arc;

use serde::{Deserialize, Serialize, Serializer};

use super::Cause;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct TestCase {
    pub file: Text,
    /// Empty for a result of the whole file, such as a failure to load it.
    pub name: Text,
    pub status: TestStatus,
    #[serde(default, skip_serializing_if = "str::is_empty")]
    pub message: Text,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    Skipped,
}

/// A clone shares the list.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(from = "Vec<TestCase>")]
pub struct Cases(Arc<Vec<TestCase>>);

impl Cases {
    /// Node.js puts why a `fetch` failed into the error's `cause`, which runners print and do not report.
    pub fn explain_failed_fetches(&mut self, by_the_log: Cause) {
        let is_unexplained = |case: &TestCase| {
            case.message.contains("TypeError: fetch failed") && Cause::of(&case.message) == Cause::Code
        };
        if matches!(by_the_log, Cause::Network | Cause::LocalService) && self.iter().any(is_unexplained) {
            for case in Arc::make_mut(&mut self.0).iter_mut().filter(|case| is_unexplained(case)) {
                case.message =
                    format!("{}\nThe log says: {}", case.message.as_str(), by_the_log.sign()).into();
            }
        }
    }

    /// Gives up each text that `earlier` has too, for that one.
    pub fn share_with(&mut self, earlier: &Self) {
        let mut known: HashSet<&Text> = HashSet::with_capacity(earlier.len());
        for case in earlier.iter() {
            known.extend([&case.file, &case.name, &case.message]);
        }
        for case in Arc::make_mut(&mut self.0) {
            for text in [&mut case.file, &mut case.name, &mut case.message] {
                if let Some(same) = known.get(text) {
                    *text = Text::clone(same);
                }
            }
        }
    }
}

impl From<Vec<TestCase>> for Cases {
    fn from(mut cases: Vec<TestCase>) -> Self {
        let mut file = Text::default();
        for case in &mut cases {
            if case.file == file { case.file = file.clone() } else { file = case.file.clone() }
        }
        cases.shrink_to_fit();
        Self(Arc::new(cases))
    }
}

impl Deref for Cases {
    type Target = Vec<TestCase>;

    fn deref(&self) -> &Vec<TestCase> {
        &self.0
    }
}

impl Serialize for Cases {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.as_slice().serialize(serializer)
    }
}

/// A clone shares the text. Unlike an empty `Rc`, an empty `Arc` allocates nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
#[serde(from = "String")]
pub struct Text(Arc<str>);

impl Text {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for Text {
    fn from(text: &str) -> Self {
        if text.is_empty() { Self::default() } else { Self(text.into()) }
    }
}

impl From<String> for Text {
    fn from(text: String) -> Self {
        text.as_str().into()
    }
}

impl Deref for Text {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl Borrow<str> for Text {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl Serialize for Text {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_failed_fetch_takes_its_cause_from_the_log() {
        for by_the_log in [Cause::Code, Cause::Network, Cause::LocalService] {
            let case = |message: &str| TestCase {
                file: "a".into(),
                name: "b".into(),
                status: TestStatus::Failed,
                message: message.into(),
            };
            let mut cases = Cases::from(vec![case("TypeError: fetch failed"), case("1 is not 2")]);
            cases.explain_failed_fetches(by_the_log);
            assert_eq!(
                cases.iter().map(|case| Cause::of(&case.message)).collect::<Vec<_>>(),
                [by_the_log, Cause::Code]
            );
        }
    }
}
