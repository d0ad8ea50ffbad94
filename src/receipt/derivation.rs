//! Applies the rules again to the results that a receipt records.

use serde::Serialize;

use super::{Acceptance, Receipt, Record};
use crate::evidence::calls::Calls;
use crate::evidence::{Answer, Evidence, Gap, RECORD_FORMAT, judge};

#[derive(Debug, PartialEq, Serialize)]
pub struct Derivation {
    pub evidence: Evidence,
    /// The receipt's fields that its record does not bear out.
    pub differing: Vec<&'static str>,
}

impl Record {
    /// `None` for a record that no run could have written. `adjust` may first change each project's calls.
    pub(super) fn answer(&self, adjust: impl Fn(&mut Calls)) -> Option<Answer> {
        let mut run = self.run.clone();
        if self.is_partial && run.gaps.iter().all(|gap| gap.doubt.is_none()) {
            run.gaps.push(Gap::doubted("A part of the change was left out.".to_owned(), "Read the notes."));
        }
        let mut is_damaged = self.projects.is_empty();
        let projects = self.projects.iter().map_while(|project| {
            let mut seen = project.observations(self.format);
            is_damaged |= seen.is_none();
            seen.iter_mut().flat_map(|seen| &mut seen.calls).for_each(&adjust);
            seen
        });
        let answer = judge(projects, &run);
        (!is_damaged).then_some(answer)
    }
}

impl Receipt {
    pub fn is_of_this_release(&self) -> bool {
        self.twinrun_version == env!("CARGO_PKG_VERSION")
            && self.verify.record.as_ref().is_some_and(|record| record.format == RECORD_FORMAT)
    }
}

impl Derivation {
    /// `None` for a record that no run could have written.
    pub fn of(receipt: &Receipt, record: &Record) -> Option<Self> {
        let Answer { evidence, reason, next, findings, projects } = record.answer(|_| {})?;
        let remains = |accepted: &Acceptance| {
            receipt.answer_if_accepted().is_some_and(|rest| rest.evidence == accepted.remaining_evidence)
        };
        let each = receipt.projects.iter().map(|project| project.evidence);
        // Another release may find other words.
        let has_our_words = receipt.is_of_this_release();
        let fields = [
            ("evidence", receipt.evidence == Some(evidence)),
            ("reason", !has_our_words || receipt.reason == Some(reason)),
            ("next", !has_our_words || receipt.next == Some(next)),
            ("projects", each.eq(projects.iter().map(|project| Some(project.evidence)))),
            ("tests", receipt.findings.tests == findings.tests),
            ("changed_calls", receipt.findings.changed_calls == findings.changed_calls),
            ("comparison", receipt.findings.comparison == findings.comparison),
            ("accepted", receipt.accepted.as_ref().is_none_or(remains)),
        ];
        Some(Self {
            evidence,
            differing: fields.iter().filter(|(_, agrees)| !agrees).map(|(name, _)| *name).collect(),
        })
    }
}
