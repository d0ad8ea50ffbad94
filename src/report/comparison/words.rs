//! A comparison in words, shared by the terminal and the page.

use super::{Comparison, Difference, Pair, Run, SharedFamily, Totals};
use crate::report::labels::audit::{excerpt, grouped, times};
use crate::report::labels::{Tone, duration};
use crate::text::counted;

const LONGEST_OUTCOME: usize = 300;

/// A gap that is not zero never reads as zero.
fn percent(gap: f64) -> String {
    match gap * 100.0 {
        ..=0.0 => "0%".to_owned(),
        ..0.01 => "under 0.01%".to_owned(),
        share @ ..0.1 => format!("{share:.2}%"),
        share => format!("{share:.1}%"),
    }
}

impl Comparison {
    pub fn headline(&self) -> (&'static str, Tone) {
        match self.exit_code() {
            0 => ("Same verdicts", Tone::Good),
            1 => ("Verdicts differ", Tone::Bad),
            _ => ("Incomplete", Tone::Unsure),
        }
    }

    /// `8 of 8 same verdicts, largest gap 0.3%, …`
    pub fn summary(&self) -> String {
        let Totals { pairs, same_verdicts, different_verdicts, same_findings, unpaired, comparable, .. } =
            self.totals;
        let unjudged = pairs - same_verdicts - different_verdicts;
        let incomparable = self.pairs.iter().filter(|pair| !pair.caveats.is_empty()).count();
        let parts = [
            Some(format!("{same_verdicts} of {pairs} same verdicts")),
            self.totals.largest_gap.map(|gap| format!("largest gap {}", percent(gap))),
            (pairs > 0).then(|| format!("same findings in {same_findings}")),
            (comparable > 0).then(|| format!("identical counts in {}", self.totals.identical_counts)),
            (incomparable > 0).then(|| format!("counts that cannot be compared in {incomparable}")),
            (unjudged > 0).then(|| format!("a run without a verdict in {unjudged}")),
            (unpaired > 0).then(|| format!("{} unpaired", counted(unpaired, "receipt"))),
        ];
        format!("{}.", parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
    }

    /// Each run without a partner, after the letter of its set.
    pub fn unpaired(&self) -> impl Iterator<Item = (&'static str, &Run)> {
        self.only_in_a.iter().map(|run| ("A", run)).chain(self.only_in_b.iter().map(|run| ("B", run)))
    }
}

impl Pair {
    pub fn headline(&self) -> (String, Tone) {
        let (a, b) = (&self.a.headline.0, &self.b.headline.0);
        match self.same_verdict {
            Some(true) => (format!("Both {a}"), Tone::Good),
            Some(false) => (format!("{a} in A, {b} in B"), Tone::Bad),
            None => (format!("{a} in A, {b} in B"), Tone::Unsure),
        }
    }

    pub fn sentences(&self) -> Vec<String> {
        let findings = match (self.same_findings, self.a.findings) {
            (None, _) => "A run has no verdict, so findings are not compared".to_owned(),
            (Some(true), 0) => "No findings in either".to_owned(),
            (Some(true), count) => format!("Same findings ({count})"),
            (Some(false), _) => {
                format!("The runs disagree on {}", counted(self.differences.len(), "finding"))
            }
        };
        let counts = self.counts.as_ref().map(|counts| {
            let shared = match counts.shared_families.len() {
                0 => "ordinary inputs; no family is shared".to_owned(),
                1 => "1 shared family".to_owned(),
                count => format!("{count} shared families"),
            };
            let unshared = match counts.unshared_families {
                0 => String::new(),
                count => format!(" ({count} more in one run only)"),
            };
            match counts.largest_gap {
                _ if counts.identical => format!("Identical counts on {shared}{unshared}"),
                Some(gap) => {
                    format!("Counts differ; largest ratio gap {} on {shared}{unshared}", percent(gap))
                }
                None => format!("Counts differ on {shared}{unshared}"),
            }
        });
        let caveats = (!self.caveats.is_empty())
            .then(|| format!("Counts cannot be compared: {}", self.caveats.join("; ")));
        let notes = self.notes.iter().map(|note| format!("Note: {note}"));
        [findings].into_iter().chain(caveats).chain(counts).chain(notes).map(|text| text + ".").collect()
    }

    /// The shared families whose counts differ, the largest gap first.
    pub fn gaps(&self) -> impl Iterator<Item = &SharedFamily> {
        self.counts.iter().flat_map(|counts| &counts.shared_families).filter(|family| !family.identical)
    }
}

impl Run {
    /// `local, x86_64`.
    pub fn place(&self) -> String {
        [self.backend.name()].into_iter().chain(self.architecture.as_deref()).collect::<Vec<_>>().join(", ")
    }

    pub fn cost(&self) -> String {
        let dollars = self.cost_usd.map(|cost| format!(", ${cost:.4}")).unwrap_or_default();
        format!("{} in sandboxes{dollars}", duration(self.sandbox_seconds))
    }
}

impl Difference {
    /// What A saw, and what B saw.
    pub fn outcomes(&self) -> [String; 2] {
        [(&self.a, &self.b), (&self.b, &self.a)].map(|(own, other)| match own {
            Some(own) => excerpt(own, other.as_deref().unwrap_or_default(), LONGEST_OUTCOME),
            None => "not found".to_owned(),
        })
    }
}

impl SharedFamily {
    pub fn describe(&self) -> String {
        let Self { size, a, b, gap, .. } = *self;
        format!("gap {} at n = {}: {} in A, {} in B", percent(gap), grouped(size.into()), times(a), times(b))
    }
}
