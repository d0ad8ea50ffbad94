//! A run as text for a terminal.

use std::collections::BTreeSet;

use super::labels::{self, Tone, side};
use super::{Receipt, Step, StepState};
use crate::text::{clip, last_lines, printable};

const DETAILS_PER_KIND: usize = 10;
const MESSAGE_LINES: usize = 6;
const MORE: &str = "… and more, in the receipt (`--json`)";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Colour {
    On,
    Off,
}

/// A receipt may come from any server, so its text is made harmless before our own colours are added.
fn paint(text: &str, tone: Tone, colour: Colour) -> String {
    let code = match tone {
        Tone::Good => "1;32",
        Tone::Bad => "1;31",
        Tone::Unsure => "1;33",
        Tone::Plain => "1",
    };
    let text = printable(text);
    if colour == Colour::On { format!("\x1b[{code}m{text}\x1b[0m") } else { text }
}

pub fn step_line(step: &Step, colour: Colour) -> String {
    let (outcome, tone) = step.outcome();
    let took = if step.state == StepState::Finished { labels::duration(step.seconds) } else { String::new() };
    let start = printable(&format!("{:<7} {:<28} {took:>8}", step.side.name(), step.title()));
    format!("{start}  {}", paint(&outcome, tone, colour))
}

pub fn summary(receipt: &Receipt, colour: Colour) -> String {
    let (headline, tone) = receipt.headline();
    let findings = &receipt.findings;
    let mut text = format!(
        "{}: {}\n",
        paint(&headline, tone, colour),
        printable(receipt.reason.as_deref().unwrap_or_default())
    );
    let mut section = |heading: &str, lines: Vec<String>| {
        if !lines.is_empty() {
            text += &format!("\n{}\n", paint(heading, Tone::Plain, colour));
            lines.iter().for_each(|line| text += &format!("  {}\n", printable(line).trim_end()));
        }
    };
    let owned = |text: &str| text.lines().map(str::to_owned).collect();

    section("Upgrades", receipt.upgrade_lines().collect());
    let projects = receipt.projects.iter().filter(|_| receipt.projects.len() > 1).filter_map(|project| {
        Some(format!("{}: {}. {}", project.title(), project.evidence?.name(), project.reason.as_ref()?))
    });
    section("Projects", projects.collect());
    for group in findings.details.chunk_by(|a, b| a.kind == b.kind) {
        let mut lines = Vec::new();
        for detail in group.iter().take(DETAILS_PER_KIND) {
            lines.push(detail.id.clone());
            let message = detail.message.lines().filter(|line| !line.trim().is_empty()).take(MESSAGE_LINES);
            lines.extend(message.map(|line| format!("    {}", clip(line, 160))));
        }
        lines.extend((group.len() > DETAILS_PER_KIND).then(|| MORE.to_owned()));
        section(group.first().map_or("", |detail| labels::detail_heading(detail.kind)), lines);
    }
    if let Some(step) = receipt.telling_step() {
        section(
            &format!("End of the log of {} {}", step.side.name(), step.name),
            owned(&last_lines(&step.log, 15)),
        );
    }
    section("Fixed tests", findings.tests.fixed.iter().take(DETAILS_PER_KIND).cloned().collect());
    section("Flaky tests", findings.tests.flaky.iter().take(DETAILS_PER_KIND).cloned().collect());
    let checks = findings.comparison.iter().map(|check| {
        let held =
            check.after_with_base_tests.as_ref().map(|held| format!("; with base's tests {}", side(held)));
        format!(
            "{}: before {}; after {}{}",
            check.name,
            side(&check.before),
            side(&check.after),
            held.unwrap_or_default()
        )
    });
    section("Checks", checks.collect());
    let refused: BTreeSet<String> =
        receipt.refusals().map(|(_, request)| format!("{} {}", request.method, request.url)).collect();
    let more = (refused.len() > DETAILS_PER_KIND).then(|| MORE.to_owned());
    let note = receipt.network_note.clone().filter(|_| !refused.is_empty());
    section("Refused requests", refused.into_iter().take(DETAILS_PER_KIND).chain(more).chain(note).collect());
    section("Suggested config", owned(findings.suggested_config.as_deref().unwrap_or_default()));
    section("Notes", receipt.notes.clone());
    section("Next", receipt.next.iter().cloned().collect());
    text
}
