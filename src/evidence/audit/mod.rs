//! An audit's rules: what the two sides did with the same inputs in, a verdict out.

mod claim;
mod cost;
mod rules;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use cost::{Family, Growth, Rung, Speed, Thresholds};
pub use rules::{Judgement, Probed, judge};

/// From the best to the worst.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum Verdict {
    Pass,
    Review,
    Block,
}

impl Verdict {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Pass => 0,
            Self::Block => 1,
            Self::Review => 3,
        }
    }

    pub fn name(self) -> &'static str {
        self.into()
    }
}

/// How the sides differ. Cards of one severity are shown in this order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Class {
    Crash,
    Hang,
    Memory,
    Removed,
    Result,
    NewlyRejected,
    NewlyAccepted,
    ExceptionType,
    Str,
    Len,
    Equality,
    Hash,
    Order,
    Pickle,
    Arguments,
    State,
    Cost,
    ExceptionNarrowed,
    Message,
    Repr,
    Unstable,
}

impl Class {
    pub fn title(self) -> &'static str {
        match self {
            Self::Crash => "The interpreter crashes",
            Self::Hang => "The call no longer ends",
            Self::Memory => "The call runs out of memory",
            Self::Removed => "The target is gone",
            Self::Result => "The result changed",
            Self::NewlyRejected => "An accepted input is now rejected",
            Self::NewlyAccepted => "A rejected input is now accepted",
            Self::ExceptionType => "The exception's type changed",
            Self::Str => "The result's `str` changed",
            Self::Len => "The result's `len` changed",
            Self::Equality => "Equality between results changed",
            Self::Hash => "Hashes no longer agree as they did",
            Self::Order => "The order between results changed",
            Self::Pickle => "A pickle no longer works",
            Self::Arguments => "What the call does to its arguments changed",
            Self::State => "The result depends on an earlier call",
            Self::Cost => "Some inputs cost more",
            Self::ExceptionNarrowed => "The exception is now a subclass",
            Self::Message => "The exception's message changed",
            Self::Repr => "The result's `repr` changed",
            Self::Unstable => "A difference that does not repeat",
        }
    }
}

/// One way in which head differs from base, with the smallest input found to show it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Finding {
    pub class: Class,
    /// The verdict that this finding alone would give.
    pub severity: Verdict,
    pub target: String,
    /// An expression in the library's language. For a call that cannot be made again, a comment names its test.
    pub witness: String,
    /// What it gives on base: a value as the language writes it, `raises TYPE: MESSAGE`, or an instruction count.
    pub base: String,
    pub head: String,
    /// How many of the inputs tried differ in this way.
    pub count: u32,
    /// A module with one test, for pytest or `node --test`, which passes on base and fails on head. Empty where none can be written.
    pub test: String,
    /// For the class `cost`: the `name` of its family.
    pub family: Option<String>,
    /// A model's words on the cause, which nothing has checked. Null without a model.
    pub explanation: Option<String>,
}

/// A function or class, and how much was learnt of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Target {
    /// As `pkg.mod:name`, or `PACKAGE:EXPORT`.
    pub name: String,
    pub verdict: Verdict,
    /// How many inputs both sides were given.
    pub inputs: u32,
    /// Those of them that base accepts, and answers the same way each time.
    pub valid: u32,
    /// Null when no ordinary input could be measured.
    pub speed: Option<Speed>,
    /// Why it cannot be PASS although nothing may differ, each as a sentence.
    pub doubts: Vec<String>,
}
