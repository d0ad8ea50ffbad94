//! Applies the rules again to the results that a receipt records.

use serde::Serialize;

use super::{Receipt, Record};
use crate::evidence::{Evidence, Findings, Judgement, judge};

#[derive(Debug, PartialEq, Serialize)]
pub struct Derivation {
    pub evidence: Evidence,
    /// The receipt's fields that its record does not bear out.
    pub differing: Vec<&'static str>,
}

impl Derivation {
    /// `None` for a record that no run could have written.
    pub fn of(receipt: &Receipt, record: &Record) -> Option<Self> {
        let judged = record.projects.iter().map(|project| Some(judge(&project.observations()?)));
        let parts: Vec<Judgement> = judged.collect::<Option<_>>()?;
        let evidence = match parts.iter().map(|part| part.evidence).min_by_key(|one| one.strength())? {
            Evidence::Verified if record.is_partial => Evidence::Unverified,
            weakest => weakest,
        };
        let projects_agree = receipt
            .projects
            .iter()
            .map(|project| project.evidence)
            .eq(parts.iter().map(|part| Some(part.evidence)));
        let findings = Findings::joined(parts.into_iter().map(|part| part.findings));
        let fields = [
            ("evidence", receipt.evidence == Some(evidence)),
            ("projects", projects_agree),
            ("tests", receipt.findings.tests == findings.tests),
            ("comparison", receipt.findings.comparison == findings.comparison),
        ];
        Some(Self {
            evidence,
            differing: fields.iter().filter(|(_, agrees)| !agrees).map(|(name, _)| *name).collect(),
        })
    }
}
