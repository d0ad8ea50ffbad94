//! Do two sets of runs say the same? Receipts in, agreements and gaps out, with no I/O.

mod counts;
mod pairing;
#[cfg(test)]
mod tests;
mod words;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

use crate::evidence::DetailKind;
use crate::evidence::audit::{Class, Family, Finding};
use crate::receipt::{Audit, AuditImage, Kind, Receipt};
use crate::sandbox::Backend;
pub use counts::{Counts, SharedFamily};

/// A receipt, and the file that it came from.
#[derive(Debug, Clone)]
pub struct Saved {
    pub file: String,
    pub receipt: Receipt,
}

#[derive(Debug, Serialize)]
pub struct Comparison {
    /// The names of the two files or folders.
    pub a: String,
    pub b: String,
    pub totals: Totals,
    pub pairs: Vec<Pair>,
    pub only_in_a: Vec<Run>,
    pub only_in_b: Vec<Run>,
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Totals {
    pub pairs: usize,
    pub same_verdicts: usize,
    pub different_verdicts: usize,
    pub same_findings: usize,
    pub unpaired: usize,
    /// The pairs that share counts, and have no caveat. The next two are of these alone.
    pub comparable: usize,
    pub identical_counts: usize,
    pub largest_gap: Option<f64>,
}

#[derive(Debug, Serialize)]
pub struct Pair {
    pub a: Run,
    pub b: Run,
    /// Null when a run has none.
    pub same_verdict: Option<bool>,
    pub same_findings: Option<bool>,
    pub differences: Vec<Difference>,
    /// Null unless both are audits that counted some same inputs.
    pub counts: Option<Counts>,
    /// Why the counts cannot be compared, as in "the seeds differ (0 and 1)".
    pub caveats: Vec<String>,
    /// What else differs between the runs.
    pub notes: Vec<String>,
}

/// What is shown of one receipt.
#[derive(Debug, Serialize)]
pub struct Run {
    pub file: String,
    /// What was audited or verified.
    pub title: String,
    /// Or the evidence. Null when the run has neither.
    pub verdict: Option<String>,
    pub error: Option<String>,
    pub findings: usize,
    pub worst_family: Option<Family>,
    pub backend: Backend,
    pub architecture: Option<String>,
    /// The audit's own, or else those with the toolchains.
    pub images: Vec<String>,
    pub sandbox_seconds: f64,
    pub cost_usd: Option<f64>,
    #[serde(skip)]
    pub(super) headline: (String, super::labels::Tone),
}

/// A finding that one run lacks, or for which the two have other outcomes.
#[derive(Debug, PartialEq, Serialize)]
pub struct Difference {
    pub finding: String,
    /// A witness, a family or a test.
    pub subject: String,
    /// What that run saw; null where it has no such finding.
    pub a: Option<String>,
    pub b: Option<String>,
}

impl Comparison {
    /// Pairs the runs by what they ran.
    pub fn of_sets(names: [String; 2], a: &[Saved], b: &[Saved]) -> Self {
        let (pairs, only_in_a, only_in_b) = pairing::pair(a, b);
        let runs = |saved: Vec<&Saved>| saved.into_iter().map(Run::of).collect();
        let pairs = pairs.into_iter().map(|(a, b)| Pair::of(a, b)).collect();
        Self::new(names, pairs, runs(only_in_a), runs(only_in_b))
    }

    /// Two runs that were chosen for each other, whatever they ran.
    pub fn of_two(a: &Saved, b: &Saved) -> Self {
        Self::new([a.file.clone(), b.file.clone()], vec![Pair::of(a, b)], Vec::new(), Vec::new())
    }

    fn new([a, b]: [String; 2], pairs: Vec<Pair>, only_in_a: Vec<Run>, only_in_b: Vec<Run>) -> Self {
        let count = |holds: fn(&Pair) -> bool| pairs.iter().filter(|pair| holds(pair)).count();
        let comparable =
            pairs.iter().filter(|pair| pair.caveats.is_empty()).filter_map(|pair| pair.counts.as_ref());
        let totals = Totals {
            pairs: pairs.len(),
            same_verdicts: count(|pair| pair.same_verdict == Some(true)),
            different_verdicts: count(|pair| pair.same_verdict == Some(false)),
            same_findings: count(|pair| pair.same_findings == Some(true)),
            unpaired: only_in_a.len() + only_in_b.len(),
            comparable: comparable.clone().count(),
            identical_counts: comparable.clone().filter(|counts| counts.identical).count(),
            largest_gap: comparable.filter_map(|counts| counts.largest_gap).reduce(f64::max),
        };
        Self { a, b, totals, pairs, only_in_a, only_in_b }
    }

    pub fn exit_code(&self) -> u8 {
        match self.totals {
            Totals { different_verdicts: 1.., .. } => 1,
            Totals { unpaired: 0, pairs: pairs @ 1.., same_verdicts, .. } if pairs == same_verdicts => 0,
            _ => 3,
        }
    }
}

impl Pair {
    fn of(a: &Saved, b: &Saved) -> Self {
        let (run_a, run_b, a, b) = (Run::of(a), Run::of(b), &a.receipt, &b.receipt);
        let same_verdict = run_a.verdict.as_ref().zip(run_b.verdict.as_ref()).map(|(a, b)| a == b);
        // A run that did not finish lacks every finding, which says nothing.
        let differences = same_verdict.map(|_| differences(&findings(a), &findings(b)));
        let audits = a.audit.as_ref().zip(b.audit.as_ref());
        let thresholds = |audit: &Audit| format!("{}/{}", audit.thresholds.review, audit.thresholds.block);
        let installed = |receipt: &Receipt| receipt.upgrade_lines().collect::<Vec<_>>().join(", ");
        let notes = [
            (!pairing::are_alike(a, b)).then(|| format!("B ran something else ({})", run_b.title)),
            audits.and_then(|(a, b)| differing("thresholds", thresholds(a), thresholds(b))),
            differing("installed versions", installed(a), installed(b)).filter(|_| same_verdict.is_some()),
            differing("versions of Twinrun", &a.twinrun_version, &b.twinrun_version),
        ];
        Self {
            same_verdict,
            same_findings: differences.as_ref().map(Vec::is_empty),
            differences: differences.unwrap_or_default(),
            counts: audits.and_then(|(a, b)| Counts::of(a, b)),
            caveats: audits.map(|(a, b)| caveats(a, b)).unwrap_or_default(),
            notes: notes.into_iter().flatten().collect(),
            a: run_a,
            b: run_b,
        }
    }
}

impl Run {
    fn of(Saved { file, receipt }: &Saved) -> Self {
        let audit = receipt.audit.as_ref();
        let audit_image = audit.and_then(|audit| audit.audit_image.as_ref());
        let targets = audit.map(|audit| crate::text::listed(pairing::targets(audit))).unwrap_or_default();
        let headline = receipt.headline();
        Self {
            file: file.clone(),
            title: format!(
                "{} {}{}{targets}",
                receipt.subject,
                receipt.change,
                if targets.is_empty() { "" } else { ", " }
            ),
            verdict: (receipt.evidence.is_some() || receipt.verdict().is_some()).then(|| headline.0.clone()),
            error: receipt.error.as_ref().map(|fault| fault.message.clone()),
            findings: audit.map_or_else(|| findings(receipt).len(), |audit| audit.findings.len()),
            worst_family: audit.and_then(|audit| audit.families.first().cloned()),
            backend: receipt.backend,
            architecture: audit_image.map(|audit_image| audit_image.architecture.clone()),
            images: match audit_image {
                Some(audit_image) => vec![audit_image.image.clone()],
                None => receipt.images.iter().map(|image| image.id.clone()).collect(),
            },
            sandbox_seconds: receipt.sandbox_seconds(),
            cost_usd: receipt.cost_usd(),
            headline,
        }
    }
}

fn differing<T: PartialEq + std::fmt::Display>(what: &str, a: T, b: T) -> Option<String> {
    (a != b).then(|| format!("the {what} differ ({a} and {b})"))
}

fn caveats(a: &Audit, b: &Audit) -> Vec<String> {
    let images = a.audit_image.as_ref().zip(b.audit_image.as_ref());
    let of_image = |what, field: fn(&AuditImage) -> &String| {
        images.and_then(|(a, b)| differing(what, field(a), field(b)))
    };
    let caveats = [
        of_image("architectures", |audit_image| &audit_image.architecture),
        images.and_then(|(a, b)| differing("runtimes", a.runtime(), b.runtime())),
        of_image("versions of Valgrind", |audit_image| &audit_image.valgrind),
        of_image("contents of the images", |audit_image| &audit_image.content),
        differing("seeds", a.seed, b.seed),
    ];
    caveats.into_iter().flatten().collect()
}

/// What a run saw, by the kind of finding and its subject.
type Seen = BTreeMap<(String, String), BTreeSet<String>>;

fn findings(receipt: &Receipt) -> Seen {
    let mut seen = Seen::new();
    let mut add = |finding: &str, subject: &str, outcome: &str| {
        seen.entry((finding.to_owned(), subject.to_owned())).or_default().insert(outcome.to_owned());
    };
    for Finding { class, severity, witness, base, head, family, .. } in
        receipt.audit.iter().flat_map(|audit| &audit.findings)
    {
        match class {
            // Counts are compared apart, and what does not repeat has no outcome to agree on.
            Class::Cost | Class::Unstable => {
                add(class.title(), family.as_ref().unwrap_or(witness), severity.name())
            }
            _ => add(class.title(), witness, &format!("{base} → {head}")),
        }
    }
    if receipt.kind == Kind::Verify {
        let tests = &receipt.findings.tests;
        let lists = [(&tests.broken, "broken"), (&tests.vanished, "vanished"), (&tests.fixed, "fixed")];
        for (ids, outcome) in lists.into_iter().chain([(&tests.failing_on_both, "failing on both sides")]) {
            ids.iter().for_each(|id| add("Test", id, outcome));
        }
        let details = receipt.findings.details.iter();
        details
            .filter(|detail| detail.kind == DetailKind::NewErrors)
            .for_each(|detail| add("File", &detail.id, "new errors"));
    }
    seen
}

fn differences(a: &Seen, b: &Seen) -> Vec<Difference> {
    let keys: BTreeSet<_> = a.keys().chain(b.keys()).filter(|key| a.get(key) != b.get(key)).collect();
    let outcome = |seen: &Seen, key| Some(seen.get(key)?.iter().cloned().collect::<Vec<_>>().join("; "));
    keys.into_iter()
        .map(|key| Difference {
            finding: key.0.clone(),
            subject: key.1.clone(),
            a: outcome(a, key),
            b: outcome(b, key),
        })
        .collect()
}
