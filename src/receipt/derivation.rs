//! Applies the rules again to the results that a receipt records.

use serde::Serialize;

use super::{Receipt, Record};
use crate::evidence::{Answer, Evidence, Gap, RECORD_FORMAT, judge};

#[derive(Debug, PartialEq, Serialize)]
pub struct Derivation {
    pub evidence: Evidence,
    /// The receipt's fields that its record does not bear out.
    pub differing: Vec<&'static str>,
}

impl Derivation {
    /// `None` for a record that no run could have written.
    pub fn of(receipt: &Receipt, record: &Record) -> Option<Self> {
        let mut run = record.run.clone();
        if record.is_partial && run.gaps.iter().all(|gap| gap.doubt.is_none()) {
            run.gaps.push(Gap::doubted("A part of the change was left out.".to_owned(), "Read the notes."));
        }
        let mut is_damaged = record.projects.is_empty();
        let projects = record.projects.iter().map_while(|project| {
            let seen = project.observations(record.format);
            is_damaged |= seen.is_none();
            seen
        });
        let Answer { evidence, reason, next, findings, projects } = judge(projects, &run);
        let each = receipt.projects.iter().map(|project| project.evidence);
        // Another release may find other words.
        let has_our_words =
            record.format == RECORD_FORMAT && receipt.twinrun_version == env!("CARGO_PKG_VERSION");
        let fields = [
            ("evidence", receipt.evidence == Some(evidence)),
            ("reason", !has_our_words || receipt.reason == Some(reason)),
            ("next", !has_our_words || receipt.next == Some(next)),
            ("projects", each.eq(projects.iter().map(|project| Some(project.evidence)))),
            ("tests", receipt.findings.tests == findings.tests),
            ("changed_calls", receipt.findings.changed_calls == findings.changed_calls),
            ("comparison", receipt.findings.comparison == findings.comparison),
        ];
        (!is_damaged).then(|| Self {
            evidence,
            differing: fields.iter().filter(|(_, agrees)| !agrees).map(|(name, _)| *name).collect(),
        })
    }
}
