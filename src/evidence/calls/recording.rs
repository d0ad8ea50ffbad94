//! The calls of one side, as `harness/calls.md` describes them. Snapshots stay text until two of them differ.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use serde::{Deserialize, Serialize};

use super::Span;
use crate::evidence::TestName;

#[derive(Debug, Default)]
pub struct Recording {
    pub tests: BTreeMap<RecordedTest, TestCalls>,
    /// Where the source calls a package, whether or not that ran.
    pub sites: BTreeSet<Rc<Place>>,
    pub places_cut: usize,
    /// Whether it ends at the limit on its size.
    pub is_partial: bool,
    pub crash: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct RecordedTest {
    /// The check's position.
    pub check: usize,
    pub file: String,
    /// Empty for the calls outside any test.
    pub name: String,
}

#[derive(Debug, Default)]
pub struct TestCalls {
    pub alone: Alone,
    pub span: Span,
    /// In the order in which they ended.
    pub calls: Vec<Call>,
    /// How often a place was given room for a further batch of calls.
    pub extensions: usize,
    /// Whether one was refused that because of what ran earlier, which another run need not share.
    pub is_cut_early: bool,
    /// Whether places that had run often in earlier tests were left out, so that its counts mean nothing.
    pub is_thinned: bool,
}

/// The least that a runner can be asked for to run a test again.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Alone {
    Test,
    File,
    #[default]
    No,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Call {
    pub place: Rc<Place>,
    pub arguments: Rc<str>,
    pub outcome: Rc<str>,
    /// As the call left them.
    pub arguments_after: Rc<str>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Place {
    pub kind: CallKind,
    pub file: String,
    pub line: u32,
    /// Made from the text of the line or the function.
    pub mark: i64,
    pub name: String,
    pub package: String,
    pub callee: String,
    /// Whether the outcome may depend on an object that is not among the arguments.
    pub has_receiver: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum CallKind {
    /// Into a package.
    #[default]
    Call,
    /// Of a field of a package's object.
    Read,
    /// From a package into the repository's code.
    Callback,
    /// Of the repository's own function.
    Own,
}

impl TestCalls {
    /// Whether it may lack calls only because `other` had more room.
    pub fn had_less_room_than(&self, other: &Self) -> bool {
        self.is_cut_early && self.extensions < other.extensions
    }
}

impl Recording {
    pub fn calls(&self) -> impl Iterator<Item = &Call> {
        self.tests.values().flat_map(|test| &test.calls)
    }

    /// What to ask a runner for to have the test run again. `None` where that takes the whole check.
    pub fn alone(&self, test: &RecordedTest) -> Option<TestName> {
        match self.tests.get(test)?.alone {
            Alone::Test => Some((test.file.as_str().into(), test.name.as_str().into())),
            Alone::File => Some((test.file.as_str().into(), "".into())),
            Alone::No => None,
        }
    }
}
