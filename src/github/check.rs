//! What a check run and a comment say. As a required check, only `success`, `skipped` and `neutral` let a change merge.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Sha;
use crate::evidence::calls::ChangedCall;
use crate::evidence::{Detail, DetailKind, Evidence, audit};
use crate::fault::{Fault, FaultKind};
use crate::plan::{Gate, GitHubSettings};
use crate::receipt::{Acceptance, Kind, Receipt};
use crate::report::markdown;
use crate::text::{clip, pattern};

/// Per request, and a second request would add to the first.
const MOST_ANNOTATIONS: usize = 50;

/// What GitHub sends back when the button is pressed.
pub const ACCEPT: &str = "accept";

/// GitHub counts the latest check run of each name, so neither kind can clear the other.
pub fn name(kind: Kind) -> &'static str {
    match kind {
        Kind::Verify => "Twinrun",
        Kind::Audit => "Twinrun audit",
    }
}

pub fn comment_marker(kind: Kind) -> &'static str {
    match kind {
        Kind::Verify => "<!-- twinrun -->",
        Kind::Audit => "<!-- twinrun audit -->",
    }
}

/// From the weakest. `None`, where an `Option` holds one, means that the run goes on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Conclusion {
    Failure,
    ActionRequired,
    Cancelled,
    Neutral,
    Success,
    Skipped,
}

impl From<Gate> for Conclusion {
    fn from(gate: Gate) -> Self {
        match gate {
            Gate::ActionRequired => Self::ActionRequired,
            Gate::Neutral => Self::Neutral,
        }
    }
}

/// The state of one pull request or merge group.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub conclusion: Option<Conclusion>,
    pub evidence: Option<Evidence>,
    pub audit: Option<audit::Verdict>,
    /// A few words of our own.
    pub title: String,
    /// One sentence, with code between backticks.
    pub reason: String,
    pub upgrades: Vec<String>,
    pub page: String,
    /// It has changed calls that nobody has accepted yet.
    #[serde(default)]
    pub can_be_accepted: bool,
    markdown: String,
    annotations: Vec<Value>,
}

impl Verdict {
    fn plain(conclusion: Option<Conclusion>, title: &str, reason: &str, page: String) -> Self {
        let (title, markdown) = (title.to_owned(), markdown::prose(&clip(reason, 4000)));
        Self {
            conclusion,
            evidence: None,
            audit: None,
            title,
            reason: clip(reason, 1000),
            upgrades: Vec::new(),
            page,
            can_be_accepted: false,
            markdown,
            annotations: Vec::new(),
        }
    }

    pub fn running(kind: Kind, page: String) -> Self {
        let reason = match kind {
            Kind::Verify => "Both sides are being installed and checked.",
            Kind::Audit => "Both sides are being probed and measured.",
        };
        Self::plain(None, "Running", reason, page)
    }

    pub fn cancelled(page: String) -> Self {
        Self::plain(
            Some(Conclusion::Cancelled),
            "Cancelled",
            "The run was closed before it had a result.",
            page,
        )
    }

    /// For a change that has no run, or whose run failed.
    pub fn of_fault(kind: Kind, fault: &Fault, settings: GitHubSettings, page: String) -> Self {
        let (lack, verb, participle) = match kind {
            Kind::Verify => ("No evidence", "verify", "verified"),
            Kind::Audit => ("No verdict", "audit", "audited"),
        };
        let (conclusion, title) = match fault.kind {
            FaultKind::NothingToVerify => (Conclusion::Skipped, format!("Nothing to {verb}")),
            FaultKind::Infrastructure => (settings.infrastructure.into(), format!("{lack}: the run failed")),
            // The author of a change decides whether it can be read, or is too large. That never lets it merge.
            FaultKind::BadInput | FaultKind::TooLarge => {
                (Conclusion::ActionRequired, format!("{lack}: the change cannot be {participle}"))
            }
        };
        let reason = format!("{lack}, because {}.", fault.message.trim_end_matches('.'));
        Self::plain(Some(conclusion), &title, &reason, page)
    }

    pub fn of(receipt: &Receipt, settings: GitHubSettings, page: String) -> Self {
        let conclusion = match (receipt.evidence, receipt.verdict(), &receipt.error) {
            (None, None, Some(fault)) => return Self::of_fault(receipt.kind, fault, settings, page),
            (None, None, None) => return Self::cancelled(page),
            (Some(Evidence::Verified), ..) | (_, Some(audit::Verdict::Pass), _) => Conclusion::Success,
            (Some(Evidence::Regression), ..) | (_, Some(audit::Verdict::Block), _) => Conclusion::Failure,
            _ if receipt.accepted.as_ref().is_some_and(Acceptance::is_verified) => Conclusion::Success,
            _ => settings.inconclusive.into(),
        };
        let mut verdict = Self {
            can_be_accepted: false,
            conclusion: Some(conclusion),
            evidence: receipt.evidence,
            audit: receipt.verdict(),
            title: receipt.headline().0,
            reason: clip(receipt.reason.as_deref().unwrap_or_default(), 1000),
            upgrades: receipt.upgrade_lines().take(100).collect(),
            markdown: markdown::summary(receipt, &page),
            annotations: (receipt.findings.changed_calls.iter().map(call_annotation))
                .chain(receipt.findings.details.iter().filter_map(annotation))
                .take(MOST_ANNOTATIONS)
                .collect(),
            page,
        };
        verdict.tell_of_acceptance(receipt);
        verdict
    }

    fn tell_of_acceptance(&mut self, receipt: &Receipt) {
        if let Some(acceptance) = &receipt.accepted {
            self.title += ", accepted";
            self.reason = clip(&acceptance.sentence(), 1000);
            self.lead_with(&markdown::prose(&self.reason));
        } else if let Some(rest) = receipt.answer_if_accepted() {
            self.can_be_accepted = true;
            let then = match rest.evidence {
                Evidence::Verified => "The check then succeeds.".to_owned(),
                other => format!("Even then the evidence is only `{}`. {}", other.name(), rest.reason),
            };
            let offer = "Someone with write access can accept the changed calls for this commit, with the check run's button.";
            self.lead_with(&markdown::prose(&clip(&format!("{offer} {then}"), 1000)));
        }
    }

    /// Puts a line of our own first. It must be short, and is Markdown already.
    pub fn lead_with(&mut self, line: &str) {
        self.markdown = format!("{line}\n\n{}", self.markdown);
    }

    /// Keeps the sentence of why, and drops the logs and messages.
    pub fn shorten(&mut self) {
        (self.markdown, self.annotations) = (markdown::prose(&self.reason), Vec::new());
    }

    /// `head` is for a new check run.
    pub fn check_run(&self, kind: Kind, external_id: &str, head: Option<&Sha>) -> Value {
        let accept = json!({ "label": "Accept the changes", "description": "The listed calls, for this commit only", "identifier": ACCEPT });
        let fields = [
            ("actions", self.can_be_accepted.then(|| json!([accept]))),
            ("name", Some(json!(name(kind)))),
            ("head_sha", head.map(|head| json!(head))),
            ("external_id", Some(json!(external_id))),
            ("details_url", Some(json!(self.page))),
            ("status", Some(json!(if self.conclusion.is_some() { "completed" } else { "in_progress" }))),
            ("conclusion", self.conclusion.map(|conclusion| json!(conclusion))),
            (
                "output",
                Some(
                    json!({ "title": self.title, "summary": self.markdown, "annotations": self.annotations }),
                ),
            ),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }

    pub fn comment(&self, kind: Kind, head: &Sha) -> String {
        let title = &self.title;
        let lead = match (kind, self.conclusion == Some(Conclusion::Failure)) {
            (Kind::Verify, true) => format!("**Twinrun: this upgrade breaks something**, as of {head}."),
            (Kind::Verify, false) => {
                format!("**Twinrun** found a regression in an earlier commit. At {head}: **{title}**.")
            }
            (Kind::Audit, true) => format!("**Twinrun audit: BLOCK**, as of {head}."),
            (Kind::Audit, false) => format!("**Twinrun audit** gave BLOCK earlier. At {head}: **{title}**."),
        };
        format!("{}\n{lead}\n\n{}", comment_marker(kind), self.markdown)
    }
}

fn call_annotation(call: &ChangedCall) -> Value {
    let ([before, after], line) = (call.results(), call.line.max(1));
    json!({
        "path": call.file, "start_line": line, "end_line": line, "annotation_level": "warning",
        "title": clip(&call.title(), 200), "message": format!("before  {before}\nafter   {after}\n{}", call.seen_in()),
    })
}

/// Only where the id starts with a source file's path; some runners give a package or a class.
fn annotation(detail: &Detail) -> Option<Value> {
    let level = match detail.kind {
        DetailKind::Broken | DetailKind::NewErrors | DetailKind::Skipped | DetailKind::Gone => "failure",
        DetailKind::Inconclusive => "warning",
        DetailKind::FailingOnBoth => return None,
    };
    let (path, test) = detail.id.split_once("::").unwrap_or((&detail.id, "New errors"));
    if !pattern!(r"^[^/].*\.([cm]?[jt]sx?|vue|svelte|pyi?|rb|go|rs|java)$").is_match(path) {
        return None;
    }
    let file = regex_lite::escape(crate::ecosystem::paths::file_name(path));
    let place = regex_lite::Regex::new(&format!(r#"{file}(?::\[?|\(|", line )([1-9]\d{{0,6}})"#)).ok()?;
    let line: u32 =
        place.captures(&detail.message).and_then(|found| found.get(1)?.as_str().parse().ok()).unwrap_or(1);
    let message = if detail.message.is_empty() { "It passed before the upgrade." } else { &detail.message };
    Some(json!({
        "path": path, "start_line": line, "end_line": line, "annotation_level": level,
        "title": clip(test, 200), "message": clip(message, 2000),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::Backend;

    #[test]
    fn only_what_is_verified_or_passes_succeeds_and_only_the_config_relaxes_the_rest() {
        let relaxed = GitHubSettings {
            inconclusive: Gate::Neutral,
            infrastructure: Gate::Neutral,
            ..GitHubSettings::default()
        };
        let blank = Receipt::start(String::new(), String::new(), String::new(), Backend::Local, "");
        let with = |evidence| Receipt { evidence: Some(evidence), ..blank.clone() };
        let failed = |fault| Receipt { error: Some(fault), ..blank.clone() };
        let audited = |verdict| {
            let mut receipt = crate::receipt::examples::audit();
            receipt.audit.as_mut().unwrap().verdict = verdict;
            receipt
        };
        let accepted = |remaining_evidence| {
            let [by, at, commit, remaining_reason] = [""; 4].map(str::to_owned);
            let accepted = Some(Acceptance { by, at, commit, remaining_evidence, remaining_reason });
            Receipt { accepted, ..with(Evidence::BehaviourChanged) }
        };
        use Conclusion::*;
        for (receipt, expected) in [
            (with(Evidence::BehaviourChanged), [ActionRequired, Neutral]),
            (accepted(Evidence::Verified), [Success, Success]),
            (accepted(Evidence::Unverified), [ActionRequired, Neutral]),
            (with(Evidence::Verified), [Success, Success]),
            (with(Evidence::Regression), [Failure, Failure]),
            (with(Evidence::TypecheckOnly), [ActionRequired, Neutral]),
            (with(Evidence::TestsChanged), [ActionRequired, Neutral]),
            (audited(Some(audit::Verdict::Pass)), [Success, Success]),
            (audited(Some(audit::Verdict::Review)), [ActionRequired, Neutral]),
            (audited(Some(audit::Verdict::Block)), [Failure, Failure]),
            (audited(None), [Cancelled, Cancelled]),
            (failed(Fault::infrastructure("")), [ActionRequired, Neutral]),
            (failed(Fault::bad_input("")), [ActionRequired, ActionRequired]),
            (failed(Fault::too_large("")), [ActionRequired, ActionRequired]),
            (failed(Fault::nothing_to_verify("")), [Skipped, Skipped]),
            (blank.clone(), [Cancelled, Cancelled]),
        ] {
            let concluded = [GitHubSettings::default(), relaxed]
                .map(|settings| Verdict::of(&receipt, settings, String::new()).conclusion.unwrap());
            assert_eq!(concluded, expected, "{:?} {:?}", receipt.evidence, receipt.error);
        }
    }

    #[test]
    fn annotates_the_line_that_the_message_names() {
        for (id, message, expected) in [
            ("a/b.test.js::x", "at lib.js:9\nat /work/a/b.test.js:12:3", Some(12)),
            ("src/a.ts", "src/a.ts(7,1): error TS1", Some(7)),
            ("t.py::x", "File \"/work/t.py\", line 4", Some(4)),
            ("t.rb::x", "", Some(1)),
            ("example.com/pkg::TestX", "", None),
        ] {
            let detail = Detail {
                kind: DetailKind::Broken,
                check: String::new(),
                id: id.into(),
                message: message.into(),
            };
            assert_eq!(
                annotation(&detail).map(|note| note["start_line"].as_u64().unwrap()),
                expected,
                "{id}"
            );
        }
    }
}
