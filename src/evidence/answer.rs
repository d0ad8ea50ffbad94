//! The answer of a whole run. Every host, trial and replay gets its evidence here, and none changes it afterwards.

use std::borrow::Borrow;

use serde::{Deserialize, Serialize};

use super::rules::judge_project;
use super::{Evidence, Findings, Gap, Judgement, Observations};
use crate::text::{counted, in_folder, listed, named};

/// What is known of a run, beside what its projects did.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct RunFacts {
    /// What was left out.
    pub gaps: Vec<Gap>,
    /// What the search for culprits has shown.
    pub safe_rest: Option<SafeRest>,
}

/// A run of its own verified the group without these packages.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SafeRest {
    pub held: Vec<String>,
    /// How many upgrades that run had.
    pub upgrades: usize,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Answer {
    pub evidence: Evidence,
    /// One plain sentence of why.
    pub reason: String,
    /// The next thing to do.
    pub next: String,
    pub findings: Findings,
    /// Each one's own. Their findings are among the run's.
    pub projects: Vec<Judgement>,
}

/// The weakest project decides.
pub fn judge(projects: impl IntoIterator<Item = impl Borrow<Observations>>, run: &RunFacts) -> Answer {
    let mut projects: Vec<Judgement> =
        projects.into_iter().map(|seen| judge_project(seen.borrow())).collect();
    let doubt = run.gaps.iter().find_map(|gap| Some((&gap.note, gap.doubt.as_ref()?)));
    if doubt.is_some() {
        let packages = projects.iter_mut().flat_map(|project| project.packages.values_mut());
        packages.for_each(|evidence| *evidence = Evidence::Unverified);
    }
    let counting: Vec<&Judgement> = projects.iter().filter(|project| project.counts).collect();
    let weakest = counting.iter().min_by_key(|project| project.evidence.strength());
    let (evidence, reason, next) = match (weakest, doubt) {
        (None, _) => (Evidence::Unverified, "No project was run.".to_owned(), "Run again.".to_owned()),
        (Some(Judgement { evidence: Evidence::Verified, .. }), Some((note, next))) => (
            Evidence::Unverified,
            format!("All that ran still passes, but that is not all. {note}"),
            next.clone(),
        ),
        (Some(weakest), _) => {
            let is_only_fault = counting.iter().filter(|one| one.evidence != Evidence::Verified).count() == 1;
            let rest = run.safe_rest.as_ref().filter(|_| is_only_fault && doubt.is_none());
            (
                weakest.evidence,
                reason_of(weakest, &counting),
                rest.map_or(weakest.next.clone(), SafeRest::next),
            )
        }
    };
    let findings =
        Findings::joined(projects.iter_mut().map(|one| (one.evidence, std::mem::take(&mut one.findings))));
    Answer { evidence, reason, next, findings, projects }
}

impl SafeRest {
    fn next(&self) -> String {
        format!(
            "Do not merge as it is. Hold back {}, and apply the rest: a run of its own verified {}.",
            named(&self.held),
            counted(self.upgrades, "upgrade"),
        )
    }
}

impl Judgement {
    /// The start of a sentence about this project among others.
    pub fn place(&self) -> String {
        if self.label.is_empty() { "At the root".to_owned() } else { format!("In `{}`", self.label) }
    }
}

fn reason_of(weakest: &Judgement, projects: &[&Judgement]) -> String {
    match projects {
        [only] if only.label.is_empty() => only.reason.clone(),
        [_, _, ..] if weakest.evidence == Evidence::Verified => {
            let with = |opening: &str, evidence: Evidence| {
                let names = projects.iter().flat_map(|project| {
                    let own = project.packages.iter().filter(move |(_, own)| **own == evidence);
                    own.map(|(name, _)| format!("`{name}`{}", in_folder(&project.label)))
                });
                Some(listed(names))
                    .filter(|names| !names.is_empty())
                    .map(|names| format!(" {opening} {names}."))
            };
            format!(
                "In each of {} projects the new version is installed, and all that passed still passes: {} tests on both sides. {}{}{}",
                projects.len(),
                projects.iter().map(|project| project.findings.tests.passing_on_both).sum::<usize>(),
                match projects.iter().filter(|project| !project.has_calls).count() {
                    0 => "The calls that were compared give the same results.".to_owned(),
                    count => format!("In {}, calls were not compared.", counted(count, "project")),
                },
                with("Nothing exercised", Evidence::NotExercised).unwrap_or_default(),
                with("No check is known to need", Evidence::Unverified).unwrap_or_default(),
            )
        }
        _ => format!("{}: {}", weakest.place(), weakest.reason),
    }
}
