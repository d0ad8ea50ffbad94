//! Short words for a receipt's values, shared by the page and the terminal.

pub mod audit;
mod calls;
mod fix;
pub mod topics;

use crate::evidence::audit::Verdict;
use crate::evidence::{Counts, DetailKind, Ending, Evidence, Findings, MOST_DETAILS, SideSummary};
use crate::fault::FaultKind;
use crate::receipt::{InstalledUpgrade, ProjectSummary, Receipt, Status, Step, StepState, Wait, Wanted};

#[derive(Debug, Clone, Copy)]
pub enum Tone {
    Good,
    Bad,
    Unsure,
    Plain,
}

impl Receipt {
    pub fn upgrade_lines(&self) -> impl Iterator<Item = String> {
        self.upgrades.iter().map(|upgrade| format!("{} {}", upgrade.name, versions(upgrade)))
    }

    pub fn headline(&self) -> (String, Tone) {
        headline(self.evidence, self.verdict(), self.status, self.skipped_because().is_some())
    }

    /// A sentence, for a run that found nothing to do: that is no failure to a reader.
    pub fn skipped_because(&self) -> Option<String> {
        let fault = self.error.as_ref().filter(|fault| fault.kind == FaultKind::NothingToVerify)?;
        Some(format!("There is nothing to try: {fault}."))
    }

    /// The sandboxes' and the model's, as far as they are known.
    pub fn cost_usd(&self) -> Option<f64> {
        let stated = self.steps.iter().filter_map(|step| step.cost_usd);
        stated.chain(self.model_cost_usd()).reduce(|sum, cost| sum + cost)
    }

    /// Of the steps that have finished, and of those that still run.
    pub fn sandbox_seconds(&self) -> f64 {
        self.steps.iter().filter(|step| !step.reused).filter_map(Step::seconds_so_far).sum()
    }
}

/// The name of the evidence or the verdict, or the status of a run that has neither.
pub fn headline(
    evidence: Option<Evidence>,
    verdict: Option<Verdict>,
    status: Status,
    is_skipped: bool,
) -> (String, Tone) {
    match (evidence, verdict, status) {
        (Some(evidence), ..) => (evidence.name().to_owned(), tone(evidence)),
        (_, Some(verdict), _) => (verdict.name().to_owned(), audit::tone(verdict)),
        (.., Status::Running) => ("running".to_owned(), Tone::Plain),
        (.., Status::Closed) => ("closed".to_owned(), Tone::Plain),
        _ if is_skipped => ("skipped".to_owned(), Tone::Plain),
        _ => ("failed".to_owned(), Tone::Unsure),
    }
}

pub fn tone(evidence: Evidence) -> Tone {
    match evidence.exit_code() {
        0 => Tone::Good,
        1 => Tone::Bad,
        _ => Tone::Unsure,
    }
}

impl ProjectSummary {
    pub fn title(&self) -> String {
        format!("{} ({})", if self.folder.is_empty() { "." } else { &self.folder }, self.ecosystem)
    }
}

impl Wait {
    pub fn sentence(&self) -> String {
        let wanted = match self.wanted {
            Wanted::Image => return "Waiting for another run, which builds the same image.".to_owned(),
            Wanted::Sandbox => "a sandbox",
            Wanted::Import => "its turn to import an image",
            Wanted::Containers => "containers",
        };
        match self.ahead {
            0 => format!("Waiting for {wanted}, next in line."),
            ahead => format!("Waiting for {wanted}, with {ahead} ahead. Repositories take turns."),
        }
    }
}

impl Step {
    pub fn title(&self) -> String {
        if self.attempt > 1 { format!("{} (attempt {})", self.name, self.attempt) } else { self.name.clone() }
    }

    pub fn outcome(&self) -> (String, Tone) {
        match (self.state, self.exit) {
            (StepState::Waiting, _) => ("waiting for a slot".to_owned(), Tone::Plain),
            (StepState::Running, _) => ("running".to_owned(), Tone::Plain),
            (StepState::Lost, _) => ("container lost".to_owned(), Tone::Unsure),
            (StepState::Cancelled, _) | (_, None) => ("cancelled".to_owned(), Tone::Unsure),
            (_, Some(0)) if self.reused => ("ok, reused".to_owned(), Tone::Good),
            (_, Some(0)) => ("ok".to_owned(), Tone::Good),
            (_, Some(124)) => ("timed out".to_owned(), Tone::Bad),
            (_, Some(137)) => ("killed".to_owned(), Tone::Bad),
            (_, Some(exit)) => (format!("exit {exit}"), Tone::Bad),
        }
    }
}

pub fn versions(upgrade: &InstalledUpgrade) -> String {
    let [from, to] =
        [&upgrade.from, &upgrade.to].map(|version| version.as_deref().unwrap_or("not installed"));
    let place = if upgrade.folder.is_empty() { String::new() } else { format!(" in {}", upgrade.folder) };
    format!("{from} → {to}{place}")
}

pub fn ending(side: &SideSummary) -> (&'static str, Tone) {
    match side.result {
        Ending::Passed => ("passes", Tone::Good),
        Ending::Failed => ("fails", Tone::Bad),
        Ending::TimedOut => ("times out", Tone::Bad),
        Ending::OutOfMemory => ("is killed", Tone::Unsure),
    }
}

/// Empty when there were no tests.
pub fn counts(counts: Counts) -> String {
    let parts = [(counts.passed, "passed"), (counts.failed, "failed"), (counts.skipped, "skipped")];
    let named = parts.iter().filter(|(count, _)| *count > 0).map(|(count, word)| format!("{count} {word}"));
    named.collect::<Vec<_>>().join(", ")
}

pub fn detail_heading(kind: DetailKind) -> &'static str {
    match kind {
        DetailKind::Broken => "Broken tests",
        DetailKind::NewErrors => "Files with new errors",
        DetailKind::Skipped => "Passed before, now skipped",
        DetailKind::Gone => "Passed before, now gone",
        DetailKind::Inconclusive => "Failing after, but not blamed on the upgrade",
        DetailKind::FailingOnBoth => "Failing on both sides",
    }
}

/// How many there are of a kind, of which the last of `details` may hold only some.
pub fn detail_count(findings: &Findings, kind: DetailKind) -> String {
    let shown = |kind| findings.details.iter().filter(|detail| detail.kind == kind).count();
    let is_cut = findings.details.len() >= MOST_DETAILS
        && findings.details.last().is_some_and(|last| last.kind == kind);
    let whole = match kind {
        _ if !is_cut => shown(kind),
        DetailKind::Broken => findings.tests.broken.len(),
        DetailKind::Gone => findings.tests.vanished.len().saturating_sub(shown(DetailKind::Skipped)),
        DetailKind::FailingOnBoth => findings.tests.failing_on_both.len(),
        // The receipt has no whole list of these alone.
        _ => return format!("{} or more", shown(kind)),
    };
    whole.max(shown(kind)).to_string()
}

pub fn duration(seconds: f64) -> String {
    let whole = seconds.round() as u64;
    if whole < 60 { format!("{seconds:.1} s") } else { format!("{} min {} s", whole / 60, whole % 60) }
}

pub fn side(side: &SideSummary) -> String {
    let (ending, _) = ending(side);
    match counts(side.tests).as_str() {
        "" => ending.to_owned(),
        counts => format!("{ending} ({counts})"),
    }
}
