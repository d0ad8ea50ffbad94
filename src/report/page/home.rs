//! The home page: dry runs, repositories and runs.

use std::collections::BTreeSet;

use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use super::{Role, Visit, class, document, prose, sentence, words};
use crate::evidence::Evidence;
use crate::evidence::audit::Verdict;
use crate::receipt::{Receipt, Status};
use crate::report::labels;
use crate::text::percent_encoded;

#[derive(Serialize, Deserialize)]
pub struct RunRow {
    pub id: String,
    pub status: Status,
    pub started_at: String,
    subject: String,
    change: String,
    evidence: Option<Evidence>,
    #[serde(default)]
    is_audit: bool,
    verdict: Option<Verdict>,
    #[serde(default)]
    is_skipped: bool,
}

impl RunRow {
    /// Sorts as the runs started.
    pub fn position(&self) -> String {
        format!("{}/{}", self.started_at, self.id)
    }

    pub fn of(receipt: &Receipt) -> Self {
        let Receipt { id, status, started_at, subject, change, evidence, .. } = receipt;
        let upgrades = crate::text::listed(receipt.upgrade_lines());
        let change = if upgrades.is_empty() { change.clone() } else { upgrades };
        Self {
            id: id.clone(),
            status: *status,
            started_at: started_at.clone(),
            subject: subject.clone(),
            change,
            evidence: *evidence,
            is_audit: receipt.audit.is_some(),
            verdict: receipt.verdict(),
            is_skipped: receipt.skipped_because().is_some(),
        }
    }
}

/// What one viewer may see.
#[derive(Default, Serialize, Deserialize)]
pub struct Overview {
    pub repositories: BTreeSet<String>,
    pub runs: Vec<RunRow>,
    pub is_first_page: bool,
    /// The position of the last run here, if there are older ones.
    pub older: Option<String>,
    /// GitHub did not say whether some dry run's repository is public.
    pub is_incomplete: bool,
    /// For the operator alone.
    pub operation: Option<Operation>,
}

#[derive(Serialize, Deserialize)]
pub struct Operation {
    pub has_app: bool,
    pub has_github_token: bool,
    pub budget: Budget,
}

/// Of all runs together, over 30 days.
#[derive(Serialize, Deserialize)]
pub struct Budget {
    pub spent_usd: f64,
    pub most_usd: f64,
}

impl Budget {
    pub fn is_spent(&self) -> bool {
        self.spent_usd >= self.most_usd
    }

    pub fn sentence(&self) -> String {
        let Self { spent_usd, most_usd } = self;
        let end = if self.is_spent() { ", so none starts" } else { "" };
        format!(
            "Runs have cost about ${spent_usd:.2} in 30 days, of the ${most_usd:.2} that `TWINRUN_MONTHLY_USD` allows{end}."
        )
    }
}

/// As it was typed.
#[derive(Default)]
pub struct DryRun {
    pub repository: String,
    pub upgrades: String,
}

pub fn home_page(visit: &Visit, overview: &Overview) -> String {
    let content = html! {
        main {
            @if overview.is_first_page {
                h1 { "Does the code still behave?" }
                p.muted { "Both sides of a change run in sandboxes, and rules decide." }
                @if let Some(operation) = &overview.operation { (for_the_operator(operation)) }
                @if !overview.repositories.is_empty() {
                    section #repositories {
                        h2 { "Repositories " span.count { (overview.repositories.len()) } }
                        ul.card.names { @for name in &overview.repositories { li { a href={ "/repos/" (name) } { (name) } } } }
                    }
                }
            } @else {
                h1 { "Older runs" }
            }
            (runs(visit, overview))
        }
    };
    document(visit, "Runs", content)
}

fn for_the_operator(Operation { has_app, has_github_token, budget }: &Operation) -> Markup {
    html! {
        @if !has_app { p { a href="/setup" { "Create the GitHub App" } " to have pull requests checked." } }
        p #budget class=(if budget.is_spent() { "problem" } else { "muted" }) { (prose(&budget.sentence())) }
        section {
            h2 { "Dry run" }
            (dry_run_form(&DryRun::default()))
            @if !has_github_token {
                small { (prose("This Worker has no `GITHUB_TOKEN`, so GitHub may refuse a repository that does not have the App.")) }
            }
        }
    }
}

fn runs(visit: &Visit, overview: &Overview) -> Markup {
    html! {
        section #runs {
            h2 { "Runs" }
            @if overview.is_incomplete {
                p.problem { "GitHub did not answer about some repositories that do not have the App, so their dry runs are left out." }
            }
            div.card {
                @if overview.runs.is_empty() {
                    p.row.muted { @if visit.role == Role::Operator { "None." } @else { "None that you may see." } }
                }
                @for run in &overview.runs {
                    @let (headline, tone) = labels::headline(run.evidence, run.verdict, run.status, run.is_skipped);
                    div.row.entry {
                        span { a href={ "/runs/" (run.id) } { (run.subject) } small { @if run.is_audit { "Audit of " } (run.change) } }
                        span {
                            span.result.(class(tone)) { (words(&headline)) }
                            small { time datetime=(run.started_at) { (format!("{:.16} UTC", run.started_at.replace('T', " "))) } }
                        }
                    }
                }
            }
            p.actions {
                @if !overview.is_first_page { a href="/" { "Newest runs" } }
                @if let Some(position) = &overview.older { a rel="next" href={ "/?before=" (percent_encoded(position)) } { "Older runs" } }
            }
        }
    }
}

/// The form again, with why it started nothing.
pub fn dry_run_page(visit: &Visit, typed: &DryRun, problem: &str) -> String {
    let content = html! { main { h1 { "Dry run" } p.problem role="alert" { (prose(&sentence(problem))) } (dry_run_form(typed)) } };
    document(visit, "Dry run", content)
}

fn dry_run_form(typed: &DryRun) -> Markup {
    html! {
        form.card.fields method="post" action="/dry-runs" {
            input type="hidden" name="key" value=(uuid::Uuid::new_v4().simple());
            label { "Repository" input name="repository" value=(typed.repository) required placeholder="OWNER/NAME, or its address" autocapitalize="off"; }
            label { "Upgrades" input name="upgrades" value=(typed.upgrades) required placeholder="NAME@VERSION, …" autocapitalize="off"; }
            button { "Verify" }
            small { "It runs on the default branch, and writes nothing to GitHub." }
        }
    }
}
