//! What a run that still goes on has shown already.

use serde::{Deserialize, Serialize};

use crate::evidence::{Evidence, Findings};

const MOST_TESTS: usize = 10;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Confirmed {
    /// `regression` or `behaviour_changed`.
    pub evidence: Evidence,
    pub reason: String,
    /// The first ten of the tests that broke.
    pub broken: Vec<String>,
    /// One sentence on why the run goes on.
    pub pending: String,
}

impl Confirmed {
    pub fn new(evidence: Evidence, reason: String, findings: &Findings, pending: &str) -> Self {
        let broken = findings.tests.broken.iter().take(MOST_TESTS).cloned().collect();
        Self { evidence, reason, broken, pending: pending.to_owned() }
    }
}
