//! How a receipt grows while its run goes on.

use serde::{Deserialize, Serialize};

use super::{
    Acceptance, Audit, Confirmed, Fix, FixOutcome, Image, InstalledUpgrade, ProjectSummary, Reach, Receipt,
    Status, Step, VerifyDetails, Wait,
};
use crate::ecosystem::Check;
use crate::evidence::{Evidence, Findings};
use crate::fault::Fault;
use crate::model::Spending;

/// A change to a receipt, as the journal stores it and the events route sends it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Update {
    Plan {
        projects: Vec<ProjectSummary>,
        checks: Vec<Check>,
    },
    Image(Image),
    Step(Step),
    /// `None` when the wait is over.
    Waiting {
        step: String,
        wait: Option<Wait>,
    },
    Restart {
        round: u32,
        reason: String,
    },
    Confirmed(Confirmed),
    Model(Spending),
    Fix(Box<Fix>),
    End {
        finished_at: String,
        result: RunResult,
    },
    /// The one update that comes after the end.
    Accepted(Acceptance),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RunResult {
    Finished(Box<Conclusion>),
    Audited(Box<AuditConclusion>),
    Failed(Fault),
    Closed,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Conclusion {
    pub evidence: Evidence,
    pub reason: String,
    pub next: String,
    pub findings: Findings,
    pub projects: Vec<ProjectSummary>,
    /// Those that were chosen to run.
    pub checks: Vec<Check>,
    pub upgrades: Vec<InstalledUpgrade>,
    pub culprits: Vec<String>,
    pub reach: Vec<Reach>,
    #[serde(default, rename = "extras")]
    pub verify: VerifyDetails,
    pub notes: Vec<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct AuditConclusion {
    pub audit: Audit,
    pub reason: String,
    pub next: String,
    pub notes: Vec<String>,
}

impl Update {
    pub fn key(&self) -> String {
        match self {
            Self::Plan { .. } => "plan".to_owned(),
            Self::Image(image) => image.tag.clone(),
            Self::Step(step) => step.id.clone(),
            Self::Waiting { step, .. } => format!("waiting/{step}"),
            Self::Restart { round, .. } => format!("restart/{round}"),
            Self::Confirmed(_) => "confirmed".to_owned(),
            Self::Model(_) => "model".to_owned(),
            Self::Fix(_) => "fix".to_owned(),
            Self::End { .. } => "end".to_owned(),
            Self::Accepted(_) => "accepted".to_owned(),
        }
    }
}

impl Receipt {
    pub fn apply(&mut self, update: Update) {
        match update {
            Update::Plan { projects, checks } => (self.projects, self.checks) = (projects, checks),
            Update::Image(image) => {
                self.images.retain(|known| known.tag != image.tag);
                self.images.push(image);
            }
            Update::Step(step) => {
                self.steps.retain(|known| known.id != step.id);
                self.steps.push(step);
                self.steps.sort_by(|a, b| (&a.started_at, a.side).cmp(&(&b.started_at, b.side)));
            }
            Update::Waiting { step, wait } => {
                self.waiting.retain(|known| known.step != step);
                self.waiting.extend(wait);
            }
            Update::Restart { round, reason } => {
                self.waiting.clear();
                self.confirmed = None;
                self.restarts.truncate((round as usize).saturating_sub(2));
                self.restarts.push(reason);
            }
            Update::Confirmed(confirmed) => self.confirmed = Some(confirmed),
            Update::Model(spending) => {
                if let Some(audit) = &mut self.audit {
                    audit.model = Some(spending);
                }
            }
            Update::Fix(fix) => self.fix = Some(*fix),
            Update::Accepted(acceptance) => self.accepted = Some(acceptance),
            // The first end stands, as someone may have acted on it.
            Update::End { .. } if self.status != Status::Running => {}
            Update::End { finished_at, result } => {
                (self.finished_at, self.confirmed) = (Some(finished_at), None);
                self.waiting.clear();
                if let Some(fix) = &mut self.fix {
                    (fix.outcome, fix.reason) =
                        (FixOutcome::Failed, "The run ended before the repair did.".to_owned());
                }
                match result {
                    RunResult::Finished(conclusion) => self.conclude(*conclusion),
                    RunResult::Audited(conclusion) => {
                        let AuditConclusion { audit, reason, next, notes } = *conclusion;
                        (self.status, self.audit, self.notes) = (Status::Finished, Some(audit), notes);
                        (self.reason, self.next) = (Some(reason), Some(next));
                    }
                    RunResult::Failed(fault) => (self.status, self.error) = (Status::Failed, Some(fault)),
                    RunResult::Closed => self.status = Status::Closed,
                }
            }
        }
    }

    fn conclude(&mut self, conclusion: Conclusion) {
        self.status = Status::Finished;
        self.evidence = Some(conclusion.evidence);
        self.reason = Some(conclusion.reason);
        self.next = Some(conclusion.next);
        self.findings = conclusion.findings;
        self.projects = conclusion.projects;
        self.checks = conclusion.checks;
        self.upgrades = conclusion.upgrades;
        self.culprits = conclusion.culprits;
        self.reach = conclusion.reach;
        self.verify = conclusion.verify;
        self.notes = conclusion.notes;
        self.fix = conclusion.fix.or(self.fix.take());
    }
}
