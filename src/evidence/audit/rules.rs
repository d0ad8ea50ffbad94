//! The verdict, and the sentences that go with it.

use super::{Class, Family, Finding, Target, Verdict, claim};
use crate::text::{counted, listed};

/// With fewer valid inputs, that nothing differs says too little.
const FEWEST_VALID: u32 = 10;

/// All that was learnt of one target, whose own verdict is yet to be set.
#[derive(Debug, Clone)]
pub struct Probed {
    pub target: Target,
    pub findings: Vec<Finding>,
    pub families: Vec<Family>,
    pub is_speed_on_own_calls: bool,
    /// Whether it is too little that its behaviour was compared.
    pub needs_cost: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Judgement {
    pub verdict: Verdict,
    pub reason: String,
    pub next: String,
    pub targets: Vec<Target>,
    pub findings: Vec<Finding>,
    pub families: Vec<Family>,
}

impl Class {
    /// `None` for a cost, which goes by its ratio.
    pub fn severity(self) -> Option<Verdict> {
        match self {
            Self::Cost => None,
            Self::ExceptionNarrowed | Self::Message | Self::Repr | Self::Unstable => Some(Verdict::Review),
            _ => Some(Verdict::Block),
        }
    }
}

impl Probed {
    /// Nothing was found, but too little was seen for PASS.
    pub fn is_only_in_doubt(&self) -> bool {
        let mut settled = self.clone();
        settled.settle();
        self.findings.is_empty() && settled.target.verdict != Verdict::Pass
    }

    fn settle(&mut self) {
        let Target { name, valid, speed, doubts, verdict, .. } = &mut self.target;
        let is_gone = self.findings.iter().any(|finding| finding.class == Class::Removed);
        match *valid {
            _ if is_gone => {}
            0 if doubts.is_empty() => doubts.push(format!("No input was found that `{name}` accepts.")),
            0 => {}
            1..FEWEST_VALID => {
                doubts.push(format!(
                    "`{name}` has only {}, too few to tell.",
                    counted(*valid as usize, "valid input")
                ));
            }
            _ if self.needs_cost && speed.is_none() && self.families.is_empty() => {
                doubts.push(format!("The instructions of `{name}` could not be counted."));
            }
            _ => {}
        }
        let severities =
            self.findings.iter().map(|one| one.severity).chain(self.families.iter().map(|one| one.severity));
        *verdict = severities.chain(doubts.first().map(|_| Verdict::Review)).max().unwrap_or(Verdict::Pass);
    }
}

/// `doubts` are about the change as a whole. Any, or having no target, prevents PASS.
pub fn judge(mut probed: Vec<Probed>, doubts: &[String]) -> Judgement {
    probed.iter_mut().for_each(Probed::settle);
    // No target can pass for a change of which a part went unseen, unless another target shows why.
    if probed.iter().all(|one| one.target.verdict == Verdict::Pass) && !doubts.is_empty() {
        for one in &mut probed {
            one.target.doubts.extend_from_slice(doubts);
            one.settle();
        }
    }
    let claim = claim::sentence(&probed);
    let (mut targets, mut findings, mut families) = (Vec::new(), Vec::new(), Vec::new());
    for one in probed {
        targets.push(one.target);
        findings.extend(one.findings);
        families.extend(one.families);
    }
    findings.sort_by_key(|finding| (std::cmp::Reverse(finding.severity), finding.class));
    families.sort_by(|a, b| b.severity.cmp(&a.severity).then(b.ratio.total_cmp(&a.ratio)));
    let worst =
        targets.iter().map(|target| target.verdict).chain(doubts.first().map(|_| Verdict::Review)).max();
    let verdict = worst.unwrap_or(Verdict::Review);
    let doubt = targets.iter().flat_map(|target| &target.doubts).chain(doubts).next();
    let (reason, next) = match (verdict, findings.is_empty()) {
        (Verdict::Pass, _) => (passing(&targets, &families), "The audit holds nothing against merging."),
        (_, true) => (
            doubt.cloned().unwrap_or_else(|| "No target was audited.".to_owned()),
            "Add a test or an example that calls the changed code, or name another target; \
             else review the change by hand.",
        ),
        (Verdict::Review, false) => (
            differing(&findings, &families, verdict),
            "Read the findings, and merge if no caller relies on what changed.",
        ),
        (Verdict::Block, false) => (
            differing(&findings, &families, verdict),
            "Paste the findings' tests into the suite and make them pass, or say in the change that it alters behaviour.",
        ),
    };
    Judgement {
        verdict,
        reason: format!("{claim} {reason}"),
        next: next.to_owned(),
        targets,
        findings,
        families,
    }
}

fn passing(targets: &[Target], families: &[Family]) -> String {
    let valid: usize = targets.iter().map(|target| target.valid as usize).sum();
    let cost = match families.iter().map(|family| family.ratio).reduce(f64::max) {
        Some(worst) => format!(", and the worst input family takes {worst:.2}× base's instructions"),
        None => String::new(),
    };
    format!("Both sides behave alike on {}{cost}.", counted(valid, "valid input"))
}

fn differing(findings: &[Finding], families: &[Family], verdict: Verdict) -> String {
    let mut classes: Vec<Class> =
        findings.iter().filter(|finding| finding.severity == verdict).map(|finding| finding.class).collect();
    classes.dedup();
    let clause = |class: &Class| match families
        .first()
        .filter(|family| *class == Class::Cost && family.severity == verdict)
    {
        Some(family) => {
            let growth = family.steepening().map(|words| format!(" ({words})")).unwrap_or_default();
            format!("some inputs take {:.2}× the instructions{growth}", family.ratio)
        }
        None => class.title().to_lowercase(),
    };
    let more = classes.len().checked_sub(3).filter(|more| *more > 0).map(|more| format!("{more} more"));
    let clauses = classes.iter().take(3).map(clause).chain(more);
    format!("Head differs from base: {}.", listed(clauses))
}
