//! The pages, each one file that needs nothing else. `maud` escapes all that it is given.

mod audit;
mod comparison;
mod findings;
mod fix;
mod forms;
mod frame;
mod home;
mod paste;
mod plot;
mod repository;
mod timeline;

use maud::{Markup, html};

use super::labels::{self, Tone};
use crate::clock;
use crate::receipt::{Receipt, Status};
use crate::sandbox::recipe::HOST_BASE;
use crate::text::printable;
pub use comparison::comparison_page;
pub use forms::*;
use frame::{Home, document, document_at};
pub use frame::{Role, Visit, content_security_policy};
pub use home::*;
pub use repository::*;

pub fn run_page(visit: &Visit, receipt: &Receipt) -> String {
    run_page_at(Home::Server(visit), receipt)
}

/// The run's page as a file to keep.
pub fn saved_page(receipt: &Receipt) -> String {
    run_page_at(Home::File, receipt)
}

fn run_page_at(home: Home, receipt: &Receipt) -> String {
    let (headline, tone) = match &receipt.confirmed {
        Some(confirmed) => (confirmed.evidence.name().to_owned(), labels::tone(confirmed.evidence)),
        None => receipt.headline(),
    };
    let live = receipt.status == Status::Running && matches!(home, Home::Server(_));
    let content = html! {
        main data-events=[live.then(|| format!("/api/runs/{}/events", receipt.id))] {
            header {
                p.subject { strong { (printable(&receipt.subject)) } " " span.muted { @if receipt.audit.is_some() { "audit of " } (receipt.change) } }
                (verdict(receipt, &headline, tone))
                @if live { p #connection .muted role="status" { "This page updates itself." } }
            }
            @if let Some(audit) = &receipt.audit { (audit::sections(audit)) }
            @if let Some(fix) = &receipt.fix { (fix::section(fix)) }
            (findings::projects(receipt))
            (findings::topics(&receipt.culprit_topics()))
            (findings::details(receipt))
            (findings::side_by_side(receipt))
            (findings::topics(&receipt.other_topics()))
            (findings::remarks(receipt))
            (timeline::steps(receipt))
            (about(receipt, home))
        }
        @if live { (frame::live_script()) }
    };
    document_at(home, &format!("{} · {}", words(&headline), receipt.subject), content)
}

pub fn message_page(visit: &Visit, heading: &str, message: &str) -> String {
    document(
        visit,
        heading,
        html! { main { div.verdict.plain { h1 { (heading) } p { (prose(&sentence(message))) } } } },
    )
}

fn verdict(receipt: &Receipt, headline: &str, tone: Tone) -> Markup {
    let (result, change, work) = match receipt.audit {
        Some(_) => ("a verdict", "change", "probed and measured"),
        None => ("evidence", "upgrade", "installed and checked"),
    };
    html! {
        div.verdict.(class(tone)) role="status" {
            h1 { (words(headline)) }
            @match (receipt.reason.clone().or_else(|| receipt.skipped_because()), &receipt.error) {
                (Some(reason), _) => p.reason { (prose(&reason)) },
                (_, Some(fault)) => {
                    p.reason { "The run ended without " (result) ". This says nothing about the " (change) "." }
                    pre { (fault.message) }
                },
                _ if receipt.status == Status::Closed => p.reason { "The run was closed before it had " (result) "." },
                _ if receipt.fix.is_some() => p.reason { "The upgrade is a regression, and is being repaired." },
                _ => @match &receipt.confirmed {
                    Some(confirmed) => {
                        p.reason { (prose(&confirmed.reason)) }
                        @for id in &confirmed.broken { p { code.id { (printable(id)) } } }
                        p #pending { (prose(&confirmed.pending)) }
                    },
                    None => p.reason { "Both sides are being " (work) "." },
                },
            }
            @if let Some(wait) = receipt.waiting.iter().min_by_key(|wait| wait.ahead) { p #waiting { (wait.sentence()) } }
            @if !receipt.upgrades.is_empty() {
                ul.upgrades {
                    @for upgrade in &receipt.upgrades { li { strong { (upgrade.name) } " " (labels::versions(upgrade)) } }
                }
            }
            @if let Some(acceptance) = &receipt.accepted {
                p #accepted { (prose(&acceptance.sentence())) }
            } @else if let Some(next) = &receipt.next {
                p.next { strong { "Next: " } (prose(next)) }
            }
        }
    }
}

fn about(receipt: &Receipt, home: Home) -> Markup {
    let took = |end: &String| {
        clock::epoch_ms(end).saturating_sub(clock::epoch_ms(&receipt.started_at)) as f64 / 1000.0
    };
    html! {
        section #about {
            h2 { "About this run" }
            dl {
                dt { "Backend" } dd { code { (receipt.backend.name()) } ": " (receipt.backend_reason) }
                @for project in &receipt.projects {
                    @if let Some(toolchain) = &project.toolchain {
                        dt { "Toolchain" }
                        dd {
                            (toolchain.name) " " (toolchain.version)
                            @if receipt.projects.len() > 1 { " in " (project.title()) }
                            @if let (Some(wanted), Some(file)) = (&toolchain.wanted, &toolchain.wanted_by) {
                                "; " code { (file) } " asks for " (wanted)
                            }
                        }
                    }
                }
                @for service in receipt.projects.iter().flat_map(|project| &project.services) {
                    dt { "Service" }
                    dd { (service.server) " at " code { (service.host) ":" (service.port) } ", for " code { (service.image) } " of " (prose(&service.origin)) }
                }
                @for image in &receipt.images {
                    dt { "Image" }
                    dd {
                        code { (image.id) } br; code { (image.tag) } ", from "
                        @if image.base == HOST_BASE { "the host's toolchains" } @else { code { (image.base) } }
                        @if image.built { ", built by this run" }
                    }
                }
                @if let Some(audit) = &receipt.audit { (audit::about(audit)) }
                @for check in &receipt.checks {
                    dt { "Check " (check.name) } dd { code { (check.command) } ", from " (prose(&check.origin)) }
                }
                dt { "Started" }
                dd {
                    time datetime=(receipt.started_at) { (format!("{:.19} UTC", receipt.started_at.replace('T', " "))) }
                    @if let Some(end) = &receipt.finished_at { ", took " (labels::duration(took(end))) }
                }
                @if let Some(time) = receipt.verify.extra_time.filter(|time| time.budget > 0) {
                    dt { "Extra time" }
                    dd { (labels::duration(time.spent)) " for culprits and reach, of " (labels::duration(time.budget.into())) }
                }
                @for reason in &receipt.restarts { dt { "Started again" } dd { (prose(reason)) } }
                @if let Some(cost) = receipt.cost_usd() { dt { "Cost" } dd { (format!("${cost:.4}")) } }
                dt { "Receipt" }
                dd {
                    @match home {
                        Home::Server(_) => {
                            a href={ "/runs/" (receipt.id) "/receipt.json" } { "receipt.json" } " and its "
                            a href="/receipt.schema.json" { "schema" }
                            @if receipt.status != Status::Running {
                                "; " a href={ "/runs/" (receipt.id) "/receipt.dsse.json" } { "signed" }
                            }
                        },
                        Home::File => { code { "--json" } " prints it; run " code { (receipt.id) } },
                    }
                    ", by Twinrun " (receipt.twinrun_version)
                }
            }
        }
    }
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Unsure => "unsure",
        Tone::Plain => "plain",
    }
}

/// `tests_changed` as `Tests changed`.
fn words(name: &str) -> String {
    let name = name.replace("pre_", "pre-");
    let mut letters = name.chars();
    letters
        .next()
        .map(|first| first.to_ascii_uppercase())
        .into_iter()
        .chain(letters)
        .collect::<String>()
        .replace('_', " ")
}

/// A fault's message, which may start in lower case and have no full stop.
fn sentence(message: &str) -> String {
    let (first, rest) = message.split_at(message.ceil_char_boundary(1));
    format!("{}{}.", first.to_ascii_uppercase(), rest.trim_end_matches('.'))
}

/// Shows what stands between backticks as code.
fn prose(text: &str) -> Markup {
    html! { @for (index, part) in printable(text).split('`').enumerate() { @if index % 2 == 1 { code { (part) } } @else { (part) } } }
}
