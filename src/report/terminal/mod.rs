//! A run as text for a terminal.

mod audit;
mod comparison;

use std::collections::BTreeSet;

use super::labels::topics::{Item, Topic};
use super::labels::{self, Tone, side};
use crate::receipt::{Confirmed, Fix, Receipt, Step, StepState};
use crate::text::{clip, last_lines, printable};
pub use comparison::comparison;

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

/// Of a step's title, in a line of progress.
pub const TITLE_WIDTH: usize = 36;

pub fn step_line(step: &Step, colour: Colour) -> String {
    let (outcome, tone) = step.outcome();
    let took = if step.state == StepState::Finished { labels::duration(step.seconds) } else { String::new() };
    let start = printable(&format!("{:<7} {:<TITLE_WIDTH$} {took:>8}", step.side.name(), step.title()));
    format!("{start}  {}", paint(&outcome, tone, colour))
}

/// Text under headings, below a first line that gives the result.
struct Screen {
    text: String,
    colour: Colour,
}

impl Screen {
    fn new(headline: &str, tone: Tone, reason: &str, colour: Colour) -> Self {
        Self { text: format!("{}: {}\n", paint(&one_line(headline), tone, colour), one_line(reason)), colour }
    }

    fn line(&mut self, line: &str) {
        self.text += &format!("\n{}\n", one_line(line));
    }

    fn section(&mut self, heading: &str, lines: Vec<String>) {
        self.toned_section(heading, Tone::Plain, lines);
    }

    fn toned_section(&mut self, heading: &str, tone: Tone, lines: Vec<String>) {
        if !lines.is_empty() {
            self.text += &format!("\n{}\n", paint(&one_line(heading), tone, self.colour));
            lines.iter().for_each(|line| self.text += &format!("  {}\n", one_line(line)));
        }
    }
}

/// A value's own line breaks could pass for lines of ours.
fn one_line(text: &str) -> String {
    printable(text).trim_end().replace('\n', "\\n")
}

pub fn confirmed(Confirmed { evidence, reason, broken, pending }: &Confirmed, colour: Colour) -> String {
    let mut screen = Screen::new(evidence.name(), labels::tone(*evidence), reason, colour);
    screen.section("Broken tests", broken.clone());
    screen.line(pending);
    screen.text
}

pub fn summary(receipt: &Receipt, colour: Colour) -> String {
    let (headline, tone) = receipt.headline();
    let mut screen = Screen::new(&headline, tone, receipt.reason.as_deref().unwrap_or_default(), colour);
    match &receipt.audit {
        Some(audit) => audit::sections(&mut screen, audit),
        None => verify_sections(&mut screen, receipt),
    }
    let refused: BTreeSet<String> =
        receipt.refusals().map(|(_, request)| format!("{} {}", request.method, request.url)).collect();
    let more = (refused.len() > DETAILS_PER_KIND).then(|| MORE.to_owned());
    let note = receipt.network_note.clone().filter(|_| !refused.is_empty());
    screen.section(
        "Refused requests",
        refused.into_iter().take(DETAILS_PER_KIND).chain(more).chain(note).collect(),
    );
    screen.section(
        "Suggested config",
        lines_of(receipt.findings.suggested_config.as_deref().unwrap_or_default()),
    );
    screen.section("Notes", receipt.notes.clone());
    screen.section("Next", receipt.next.iter().cloned().collect());
    receipt.fix.iter().for_each(|fix| fix_section(&mut screen, fix));
    screen.text
}

fn fix_section(screen: &mut Screen, fix: &Fix) {
    let (headline, tone) = fix.headline();
    let mut lines = vec![fix.reason.clone()];
    lines.extend(fix.summary.iter().map(|words| format!("The model's words: {words}")));
    let failed = fix.attempts.iter().enumerate().filter(|(_, attempt)| !attempt.passed);
    lines.extend(failed.map(|(index, attempt)| format!("Attempt {}: {}", index + 1, attempt.reason)));
    lines.extend(fix.refused.iter().take(DETAILS_PER_KIND).map(|line| format!("Refused {line}")));
    lines.extend(fix.effort());
    screen.toned_section(headline, tone, lines);
    // Not indented, so that it can be copied or piped.
    fix.patch.iter().for_each(|patch| screen.text += &format!("\n{}", printable(patch)));
}

fn topic_section(screen: &mut Screen, topic: &Topic) {
    screen.text += &format!("\n{}\n", paint(&one_line(&topic.heading), Tone::Plain, screen.colour));
    for item in &topic.items {
        screen.text += &match item {
            Item::Sentence(sentence) => format!("  {}\n", one_line(sentence)),
            Item::List(caption, lines) => {
                let lines: String = lines.iter().map(|line| format!("    {}\n", one_line(line))).collect();
                format!("  {}:\n{lines}", one_line(caption))
            }
            Item::Call(call) => {
                let [before, after] = call.results();
                let lines = [
                    format!("  {}  {}", call.place(), call.title()),
                    format!("    before  {before}"),
                    format!("    after   {after}"),
                    format!("    {}", call.seen_in()),
                ];
                lines.map(|line| one_line(&line) + "\n").concat()
            }
            // Not indented, so that it can be copied.
            Item::Paste(caption, text, _) => {
                format!("  {}:\n\n{}\n\n", one_line(caption), printable(text).trim_end())
            }
        };
    }
    screen.text.truncate(screen.text.trim_end().len() + 1);
}

fn lines_of(text: &str) -> Vec<String> {
    text.lines().map(str::to_owned).collect()
}

fn verify_sections(screen: &mut Screen, receipt: &Receipt) {
    let findings = &receipt.findings;
    screen.section(
        "Upgrades",
        receipt.upgrade_lines().filter(|_| receipt.verify.outdated.is_empty()).collect(),
    );
    let projects = receipt.projects.iter().filter(|_| receipt.projects.len() > 1).filter_map(|project| {
        Some(format!("{}: {}. {}", project.title(), project.evidence?.name(), project.reason.as_ref()?))
    });
    screen.section("Projects", projects.collect());
    receipt.culprit_topics().iter().for_each(|topic| topic_section(screen, topic));
    for group in findings.details.chunk_by(|a, b| a.kind == b.kind) {
        let mut lines = Vec::new();
        for detail in group.iter().take(DETAILS_PER_KIND) {
            lines.push(detail.id.clone());
            let message = detail.message.lines().filter(|line| !line.trim().is_empty()).take(MESSAGE_LINES);
            lines.extend(message.map(|line| format!("    {}", clip(line, 160))));
        }
        lines.extend((group.len() > DETAILS_PER_KIND).then(|| MORE.to_owned()));
        screen.section(group.first().map_or("", |detail| labels::detail_heading(detail.kind)), lines);
    }
    if let Some(step) = receipt.telling_step() {
        screen.section(
            &format!("End of the log of {} {}", step.side.name(), step.name),
            lines_of(&last_lines(&step.log, 15)),
        );
    }
    screen.section("Fixed tests", findings.tests.fixed.iter().take(DETAILS_PER_KIND).cloned().collect());
    screen.section("Flaky tests", findings.tests.flaky.iter().take(DETAILS_PER_KIND).cloned().collect());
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
    screen.section("Checks", checks.collect());
    receipt.other_topics().iter().for_each(|topic| topic_section(screen, topic));
}
