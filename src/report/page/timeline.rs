//! The steps on a time axis, each with its command, images and log.

use maud::{Markup, html};

use super::class;
use crate::receipt::{Receipt, Step};
use crate::report::labels;
use crate::{clock, text};

pub fn steps(receipt: &Receipt) -> Markup {
    let origin = clock::epoch_ms(&receipt.started_at);
    let end = receipt.finished_at.as_deref().map_or_else(clock::now_ms, clock::epoch_ms);
    let span = end.saturating_sub(origin).max(1) as f64;
    let percent = |ms: f64| (ms / span * 100.0).clamp(0.0, 100.0);
    html! {
        section #timeline {
            h2 { "Steps" }
            div.card {
                @if receipt.steps.is_empty() { p.row.muted { "No step has started." } }
                @for step in &receipt.steps {
                    @let start = clock::epoch_ms(&step.started_at);
                    @let seconds = step.seconds_so_far();
                    (row(step, seconds, percent(start.saturating_sub(origin) as f64), percent(seconds.unwrap_or(0.0) * 1000.0)))
                }
            }
            @if let Some(note) = &receipt.network_note { (refusals(receipt, note)) }
        }
    }
}

fn refusals(receipt: &Receipt, note: &str) -> Markup {
    let unlisted: u64 = receipt.steps.iter().flat_map(|step| &step.refused).map(|all| all.unlisted).sum();
    html! {
        h2 { "Refused requests" }
        div.card #refused {
            @for (step, request) in receipt.refusals() {
                p.row {
                    code { (request.method) " " (request.url) }
                    @if request.count > 1 { " " span.count { (request.count) " times" } }
                    small { (step.side.name()) ", " (step.title()) ": " (request.reason) }
                }
            }
            @if unlisted > 0 { p.row { "And " (unlisted) " more, to other addresses." } }
            @if receipt.refusals().next().is_none() { p.row { "None." } }
            p.row.muted { (note) }
        }
    }
}

fn row(step: &Step, seconds: Option<f64>, left: f64, width: f64) -> Markup {
    let (outcome, tone) = step.outcome();
    let network = match (step.network, &step.container) {
        (true, None) => "on",
        (false, None) => "none",
        (true, Some(_)) => "package registries only",
        (false, Some(_)) => "every request is refused",
    };
    html! {
        details.step id=(format!("step-{:.12}", text::sha256(&step.id))) {
            summary {
                span.side { (step.side.name()) }
                span.name { (step.name) @if step.attempt > 1 { " " span.attempt { "attempt " (step.attempt) } } }
                svg.bar.(class(tone)) aria-hidden="true" {
                    @if seconds.is_some() {
                        rect x=(format!("{:.2}%", left.min(99.0))) width=(format!("{:.2}%", width.max(1.0))) height="100%" rx="3" {}
                    }
                }
                span.took { @if let Some(seconds) = seconds { (labels::duration(seconds)) } }
                span.result.(class(tone)) { (outcome) }
            }
            dl {
                dt { "Command" } dd { code.command { (step.command) } }
                dt { "Network" } dd { (network) }
                @if let Some(container) = &step.container { dt { "Container" } dd { code { (container) } } }
                @if let Some(image) = &step.image { dt { "From image" } dd { code { (image) } } }
                @if let Some(image) = &step.result_image { dt { "To image" } dd { code { (image) } } }
            }
            @if step.log.trim().is_empty() { p.row.muted { "No output." } } @else { pre tabindex="0" { (step.log) } }
        }
    }
}
