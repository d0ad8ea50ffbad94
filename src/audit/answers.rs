//! What the harness's jobs answer. `harness/audit/` has the other half.

use serde::Deserialize;
use serde_json::Value;

use crate::evidence::audit::Class;
use crate::text::{clip, printable};

/// Enough for a test that holds a pickle.
const LONGEST_TEXT: usize = 24_000;

#[derive(Deserialize)]
pub struct Envelope {
    /// The marker of the step that wrote it.
    pub step: String,
    pub answer: Value,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Answer<T> {
    Done(T),
    /// The request or the project is at fault.
    Refused(String),
}

#[derive(Deserialize)]
pub struct Plan {
    pub architecture: String,
    pub python: String,
    pub node: Option<String>,
    pub valgrind: String,
    pub targets: Vec<Planned>,
    /// The nearest to some change, but past the limit on targets.
    pub nearest_left_out: Vec<String>,
    pub further_left_out: Vec<String>,
    /// Empty when the targets were named.
    pub changes: Vec<Change>,
    pub differing_dependencies: Vec<String>,
}

/// An edited function, method or class.
#[derive(Deserialize)]
pub struct Change {
    pub name: String,
    /// Some public callable reaches it.
    #[serde(default)]
    pub is_used: bool,
    pub new_lines: Vec<String>,
    /// Those of them that give a result.
    #[serde(default)]
    pub new_returns: Vec<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Planned {
    pub name: String,
    pub missing: Option<Missing>,
    pub inputs: u32,
    /// The changed methods for which no valid input was found.
    pub without_inputs: Vec<String>,
    pub is_reached: bool,
    /// Another target is nearer to each change that this one reaches.
    pub is_further: bool,
    /// As `file:line`.
    pub new_lines: Vec<String>,
    /// The edited functions that it calls.
    pub edits: Vec<Change>,
    pub brief: Brief,
    /// The calls that its speed is measured on are the project's own, and not made up.
    pub is_ordinary_own: bool,
    /// The calls of the project's tests that cannot be made again.
    pub recorded: Option<Batch>,
    pub notes: Vec<String>,
}

/// What a model is shown of a target. Empty in a run without one.
#[derive(Deserialize, Default)]
#[serde(default)]
pub struct Brief {
    /// The changed definitions that the target reaches.
    pub base: String,
    pub head: String,
    pub calls: Vec<String>,
}

#[derive(Deserialize)]
pub struct Missing {
    pub side: String,
    pub cause: String,
    /// That it is there.
    #[serde(default)]
    pub test: String,
}

#[derive(Deserialize, Clone)]
pub struct Batch {
    pub inputs: u32,
    pub valid: u32,
    /// Accepted, with a result that shows nothing to compare.
    pub opaque: u32,
    pub is_cut_short: bool,
    /// Head's run of the tests lacks a call that base's made.
    #[serde(default)]
    pub is_unfinished: bool,
    pub cards: Vec<Card>,
    pub lines_run: Vec<String>,
}

#[derive(Deserialize, Clone)]
pub struct Card {
    pub class: Class,
    /// Cards of different batches that share it are one finding.
    pub cause: String,
    /// The witness's size.
    pub weight: u32,
    pub witness: String,
    pub base: String,
    pub head: String,
    pub count: u32,
    pub test: String,
}

#[derive(Deserialize)]
pub struct Search {
    pub families: Vec<String>,
    /// The behaviour on the families' inputs.
    pub probed: Batch,
}

#[derive(Deserialize)]
pub struct Counts {
    pub ordinary: Vec<Count>,
    /// For all the ordinary inputs together, the second time.
    pub repeated: Option<u64>,
    /// In the order in which they were asked for.
    pub families: Vec<Vec<Count>>,
}

#[derive(Deserialize)]
pub struct Count {
    pub size: u32,
    /// `None` when the call raised, or was not counted.
    pub count: Option<u64>,
    /// It runs too long to be counted.
    #[serde(default)]
    pub is_too_costly: bool,
    pub witness: String,
    /// With `LIMIT` to be filled in.
    pub test: String,
}

/// The code under audit shares the sandbox with the harness, so any text may be its own.
pub fn make_harmless(value: &mut Value) {
    match value {
        Value::String(text) => *text = clip(&printable(text), LONGEST_TEXT),
        Value::Array(items) => items.iter_mut().for_each(make_harmless),
        Value::Object(fields) => fields.values_mut().for_each(make_harmless),
        _ => {}
    }
}
