//! The page's middle: what differs between the sides.

use maud::{Markup, html};

use super::paste::paste;
use super::{class, prose, words};
use crate::ecosystem::CONFIG_PATH;
use crate::evidence::calls::ChangedCall;
use crate::evidence::{CheckSummary, DetailKind, SideSummary};
use crate::receipt::Receipt;
use crate::report::labels;
use crate::report::labels::topics::{Item, Topic};
use crate::text::{counted, last_lines};

/// Of each kind, this many messages are open at first.
const OPEN_MESSAGES: usize = 3;
const LISTED_IDS: usize = 50;

pub fn projects(receipt: &Receipt) -> Markup {
    html! {
        @if receipt.projects.len() > 1 {
            section #projects {
                h2 { "Projects " span.count { (receipt.projects.len()) } }
                div.card {
                    @for project in &receipt.projects {
                        p.row {
                            code.id { (project.title()) }
                            @if let (Some(evidence), Some(reason)) = (project.evidence, &project.reason) {
                                " " span.result.(class(labels::tone(evidence))) { (words(evidence.name())) }
                                br; (prose(reason))
                            }
                        }
                    }
                }
            }
        }
    }
}

pub fn topics(topics: &[Topic]) -> Markup {
    html! {
        @for topic in topics {
            section.topic.(topic.id) {
                h2 { (prose(&topic.heading)) }
                div.card {
                    @for item in &topic.items {
                        @match item {
                            Item::Sentence(sentence) => p.row { (prose(sentence)) },
                            Item::List(caption, lines) => div.row {
                                span.muted { (prose(caption)) }
                                ul { @for line in lines { li { code.id { (line) } } } }
                            },
                            Item::Call(call) => (changed_call(call)),
                            Item::Paste(caption, text, file) => div {
                                p.row.muted { (prose(caption)) }
                                (paste(file, text))
                            },
                        }
                    }
                }
            }
        }
    }
}

fn changed_call(call: &ChangedCall) -> Markup {
    let [before, after] = call.results();
    html! {
        div.row.call {
            code.id { (call.place()) } " " code { (call.title()) }
            del { span.muted { "before " } code { (before) } }
            ins { span.muted { "after " } code { (after) } }
            span.muted { (call.seen_in()) }
        }
    }
}

pub fn details(receipt: &Receipt) -> Markup {
    let findings = &receipt.findings;
    let tests = &findings.tests;
    let shown = findings.details.iter().filter(|detail| detail.kind != DetailKind::NewErrors).count();
    let unshown =
        (tests.broken.len() + tests.vanished.len() + tests.failing_on_both.len()).saturating_sub(shown);
    html! {
        @for (number, group) in findings.details.chunk_by(|a, b| a.kind == b.kind).enumerate() {
            section.details {
                @if let Some(first) = group.first() {
                    h2 { (labels::detail_heading(first.kind)) " " span.count { (labels::detail_count(findings, first.kind)) } }
                }
                div.card {
                    @for (index, detail) in group.iter().enumerate() {
                        @if detail.message.is_empty() {
                            p.row { code.id { (detail.id) } }
                        } @else {
                            details id={ "detail-" (number) "-" (index) } open[index < OPEN_MESSAGES] {
                                summary { code.id { (detail.id) } }
                                pre tabindex="0" { (detail.message) }
                            }
                        }
                    }
                }
            }
        }
        @if unshown > 0 { p.muted { "The receipt lists " (counted(unshown, "more test")) "." } }
        @if let Some(step) = receipt.telling_step() {
            section.details {
                h2 { "End of the log of " (step.side.name()) " " (step.name) }
                div.card { pre tabindex="0" { (last_lines(&step.log, 25)) } }
            }
        }
    }
}

pub fn side_by_side(receipt: &Receipt) -> Markup {
    let checks = &receipt.findings.comparison;
    html! {
        @if !checks.is_empty() {
            section #comparison { h2 { "Before and after" } div.card { (comparison_table(checks, "After")) } }
        }
    }
}

pub fn comparison_table(checks: &[CheckSummary], after: &str) -> Markup {
    let any_held = checks.iter().any(|check| check.after_with_base_tests.is_some());
    html! {
        table {
            thead { tr {
                th scope="col" { "Check" } th scope="col" { "Before" } th scope="col" { (after) }
                @if any_held { th scope="col" { "After, with base's tests" } }
            } }
            tbody {
                @for check in checks {
                    tr {
                        th scope="row" { (check.name) @if check.flaky { small { "varies" } }
                            @if check.reruns > 0 { small { "tests in doubt ran " (counted(check.reruns, "more time")) } } }
                        (cell(&check.before)) (cell(&check.after))
                        @if let Some(held) = &check.after_with_base_tests { (cell(held)) }
                    }
                }
            }
        }
    }
}

fn cell(side: &SideSummary) -> Markup {
    let (ending, tone) = labels::ending(side);
    html! {
        td {
            span.result.(class(tone)) { (ending) }
            @for count in labels::counts(side.tests).split(", ") { small { (count) } }
            @if side.attempts > 1 { small { "run " (side.attempts) " times" } }
        }
    }
}

pub fn remarks(receipt: &Receipt) -> Markup {
    let findings = &receipt.findings;
    html! {
        (ids("Fixed tests", &findings.tests.fixed))
        (ids("Flaky tests, which are not blamed", &findings.tests.flaky))
        (ids("Tests, scripts and runner config that the change edits", &findings.changed_test_files))
        @if let Some(lines) = &findings.suggested_config {
            section {
                h2 { "To leave those tests out" }
                p { "Add this to " code { (CONFIG_PATH) } " on the base branch." }
                div.card { (paste(CONFIG_PATH, lines)) }
            }
        }
        @if !receipt.notes.is_empty() {
            section { h2 { "Notes" } ul.notes { @for note in &receipt.notes { li { (prose(note)) } } } }
        }
    }
}

fn ids(heading: &str, ids: &[String]) -> Markup {
    html! {
        @if !ids.is_empty() {
            section {
                h2 { (heading) " " span.count { (ids.len()) } }
                div.card {
                    @for id in ids.iter().take(LISTED_IDS) { p.row { code.id { (id) } } }
                    @if ids.len() > LISTED_IDS { p.row.muted { "The receipt lists the rest." } }
                }
            }
        }
    }
}
