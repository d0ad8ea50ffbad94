//! A repository's page: which open upgrades can be merged now, which need a look, and why.

use std::cmp::Reverse;

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{Visit, class, document, prose, words};
use crate::evidence::Evidence;
use crate::evidence::audit::Verdict;
use crate::receipt::Kind;
use crate::report::labels::{self, Tone};
use crate::text::{counted, listed};

#[derive(Serialize, Deserialize)]
pub struct OpenChanges {
    pub name: String,
    /// The repository's own, on GitHub.
    pub url: String,
    pub changes: Vec<OpenChange>,
}

/// A pull request's upgrade, or its audit.
#[derive(Clone, Serialize, Deserialize)]
pub struct OpenChange {
    pub number: u64,
    pub title: String,
    pub head: String,
    pub run: Option<String>,
    pub is_running: bool,
    /// Its check is a success, and not only allowed to merge.
    pub has_passed: bool,
    pub kind: Kind,
    pub evidence: Option<Evidence>,
    pub verdict: Option<Verdict>,
    pub reason: String,
    pub next: Option<String>,
    pub upgrades: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Advice {
    Merge,
    Look,
    Hold,
    Wait,
}

/// In the page's order, each with its id, its heading and its tone.
const SECTIONS: [(Advice, &str, &str, Tone); 4] = [
    (Advice::Merge, "merge", "Merge now", Tone::Good),
    (Advice::Look, "look", "Needs a look", Tone::Unsure),
    (Advice::Hold, "hold", "Do not merge", Tone::Bad),
    (Advice::Wait, "wait", "Still running", Tone::Plain),
];

impl OpenChange {
    fn own_advice(&self) -> Advice {
        match (self.evidence, self.verdict) {
            _ if self.is_running => Advice::Wait,
            _ if self.has_passed => Advice::Merge,
            (Some(Evidence::Regression), _) | (_, Some(Verdict::Block)) => Advice::Hold,
            _ => Advice::Look,
        }
    }

    /// What keeps an upgrade that has passed from being merged: GitHub shows all checks of a commit on each pull
    /// request that has it.
    fn obstacle<'a>(&self, all: &'a [Self]) -> Option<&'a Self> {
        let others = all.iter().filter(|other| other.head == self.head && self.own_advice() == Advice::Merge);
        [Advice::Hold, Advice::Look, Advice::Wait]
            .into_iter()
            .find_map(|advice| others.clone().find(|other| other.own_advice() == advice))
    }

    fn advice(&self, all: &[Self]) -> Advice {
        self.obstacle(all).unwrap_or(self).own_advice()
    }
}

fn summary(upgrades: &[(Advice, &OpenChange)]) -> String {
    let count = |wanted| upgrades.iter().filter(|(advice, _)| *advice == wanted).count();
    let all = counted(upgrades.len(), "open upgrade");
    let first = match count(Advice::Merge) {
        _ if upgrades.is_empty() => return "No open pull request upgrades a dependency.".to_owned(),
        ready => format!("{ready} of {all} can be merged now."),
    };
    let others = [
        (Advice::Look, "needs a look", "need a look"),
        (Advice::Hold, "breaks something", "break something"),
        (Advice::Wait, "is still running", "are still running"),
    ];
    let others = others.into_iter().filter_map(|(advice, one, many)| match count(advice) {
        0 => None,
        1 => Some(format!(" 1 {one}.")),
        count => Some(format!(" {count} {many}.")),
    });
    first + &others.collect::<String>()
}

pub fn repository_page(visit: &Visit, open: &OpenChanges) -> String {
    let of_kind = |kind| open.changes.iter().filter(move |change| change.kind == kind);
    let mut upgrades: Vec<_> =
        of_kind(Kind::Verify).map(|upgrade| (upgrade.advice(&open.changes), upgrade)).collect();
    upgrades.sort_by_key(|(_, upgrade)| (upgrade.evidence.map(Evidence::strength), upgrade.number));
    let mut audits: Vec<_> = of_kind(Kind::Audit).collect();
    audits.sort_by_key(|audit| {
        (audit.is_running, Reverse(audit.verdict.unwrap_or(Verdict::Review)), audit.number)
    });
    let content = html! {
        main {
            h1 { (open.name) }
            p.reason #summary { (summary(&upgrades)) }
            @for (wanted, id, heading, tone) in SECTIONS {
                @let own: Vec<_> = upgrades.iter().filter(|(advice, _)| *advice == wanted).collect();
                @if !own.is_empty() {
                    section id=(id) {
                        h2 { span.result.(class(tone)) { (heading) } " " span.count { (own.len()) } }
                        div.card { @for (_, upgrade) in own { (row(open, upgrade)) } }
                    }
                }
            }
            @if !audits.is_empty() {
                section #audits {
                    h2 { "Audits " span.count { (audits.len()) } }
                    div.card { @for audit in audits { (row(open, audit)) } }
                }
            }
            p.muted { "Each was run by itself, at its latest commit. Your other checks, reviews and conflicts are " a href={ (open.url) "/pulls" } { "on GitHub" } "." }
        }
    };
    document(visit, &open.name, content)
}

fn row(open: &OpenChanges, change: &OpenChange) -> Markup {
    let obstacle = change.obstacle(&open.changes).filter(|_| change.kind == Kind::Verify);
    html! {
        div.row.entry {
            div {
                a href={ (open.url) "/pull/" (change.number) } { "#" (change.number) } " " strong { (change.title) }
                @if !change.upgrades.is_empty() { small { (listed(&change.upgrades)) } }
                p.why { (badge(change)) " " @if change.is_running { "It has no result yet." } @else { (prose(&change.reason)) } }
                @if let Some(other) = obstacle {
                    p.why {
                        (badge(other)) " "
                        @if other.kind == Kind::Audit { "Its audit has not passed." } @else { "#" (other.number) " has the same commit, and has not passed." }
                        @if !other.is_running { " " (prose(&other.reason)) }
                    }
                }
                @if let (Some(next), Advice::Look | Advice::Hold) = (&change.next, change.own_advice()) { small { "Next: " (prose(next)) } }
            }
            @if let Some(run) = &change.run { a href={ "/runs/" (run) } { "Run" } }
        }
    }
}

fn badge(change: &OpenChange) -> Markup {
    let (text, tone) = match (change.evidence, change.verdict) {
        _ if change.is_running => ("Running".to_owned(), Tone::Plain),
        (Some(Evidence::BehaviourChanged), _) if change.has_passed => ("Accepted".to_owned(), Tone::Good),
        (Some(evidence), _) => (words(evidence.name()), labels::tone(evidence)),
        (_, Some(verdict)) => return super::audit::badge(verdict),
        _ => ("No result".to_owned(), Tone::Unsure),
    };
    html! { span.badge.(class(tone)) { (text) } }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn change(head: &str, evidence: Option<Evidence>, verdict: Option<Verdict>) -> OpenChange {
        OpenChange {
            number: 1,
            title: String::new(),
            head: head.to_owned(),
            run: None,
            is_running: false,
            has_passed: evidence == Some(Evidence::Verified) || verdict == Some(Verdict::Pass),
            kind: if verdict.is_some() { Kind::Audit } else { Kind::Verify },
            evidence,
            verdict,
            reason: String::new(),
            next: None,
            upgrades: Vec::new(),
        }
    }

    #[test]
    fn only_a_commit_whose_every_check_has_passed_can_be_merged_now() {
        use Advice::*;
        let upgrade = |evidence| change("a", Some(evidence), None);
        let audit = |verdict| change("a", None, Some(verdict));
        let (verified, again) =
            (upgrade(Evidence::Verified), |change| OpenChange { is_running: true, ..change });
        for (index, (all, expected)) in [
            (
                vec![verified.clone(), audit(Verdict::Pass), change("b", Some(Evidence::Regression), None)],
                Merge,
            ),
            (vec![verified.clone(), audit(Verdict::Review)], Look),
            (vec![verified.clone(), audit(Verdict::Block), again(verified.clone())], Hold),
            (vec![verified.clone(), again(audit(Verdict::Pass))], Wait),
            (vec![verified.clone(), upgrade(Evidence::Regression)], Hold),
            (vec![again(verified.clone())], Wait),
            (vec![upgrade(Evidence::NotExercised), verified], Look),
            (vec![change("a", None, None)], Look),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(all[0].advice(&all), expected, "row {index}");
        }
    }
}
