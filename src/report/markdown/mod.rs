//! A run as Markdown for GitHub. What comes from a repository stays text, links nowhere and mentions nobody.

mod audit;
mod fix;

use super::labels;
use super::labels::topics::{Item, Topic};
use crate::receipt::Receipt;
use crate::text::{clip, last_lines, printable, squeezed};
pub use fix::proposal;

/// GitHub takes 65,535 bytes, and a comment adds a line of its own.
const MOST_BYTES: usize = 60_000;
const DETAILS_PER_KIND: usize = 20;
const MESSAGE_LINES: usize = 15;

fn one_line(text: &str) -> String {
    squeezed(&printable(text))
}

/// A run of backticks longer than any in the text.
fn fence(text: &str, least: usize) -> String {
    "`".repeat(text.split(|c| c != '`').map(|run| run.len() + 1).fold(least, usize::max))
}

/// Spaces stay as they are: in an input they matter.
fn code(text: &str) -> String {
    let text = printable(text).trim().replace('\n', " ");
    if text.is_empty() { text } else { format!("{0} {text} {0}", fence(&text, 1)) }
}

fn block(text: &str) -> String {
    block_in("text", text)
}

fn block_in(language: &str, text: &str) -> String {
    let text = printable(text);
    format!("{0}{language}\n{text}\n{0}", fence(&text, 3))
}

/// Our own sentence, with names between backticks. A name may hold one too, so the rest is disarmed as well.
pub fn prose(text: &str) -> String {
    let mut out = String::new();
    for (index, part) in one_line(text).split('`').enumerate() {
        if index % 2 == 1 {
            // The spaces keep its backticks from joining a neighbour's.
            out += &format!("{}{}", if out.ends_with('`') { " " } else { "" }, code(part));
            continue;
        }
        for (at, letter) in part.char_indices() {
            out.extend(letter.is_ascii_punctuation().then_some('\\').into_iter().chain([letter]));
            // GitHub finds mentions, references and addresses after it has undone the escapes.
            let joins =
                part.get(at + 1..).is_some_and(|rest| rest.starts_with(|next: char| !next.is_whitespace()));
            out.extend((matches!(letter, '@' | '#' | ':' | '.' | '-') && joins).then_some('\u{200B}'));
        }
    }
    out
}

fn bullets(items: impl Iterator<Item = String>) -> String {
    items.take(30).map(|item| format!("- {item}\n")).collect()
}

/// With a heading, for a place that shows no title of its own and for a run that has no page.
pub fn document(receipt: &Receipt) -> String {
    let body = match &receipt.error {
        Some(fault) => receipt.skipped_because().map_or_else(|| block(&fault.message), |why| prose(&why)),
        None => with_footer(receipt, "It ran"),
    };
    format!("## Twinrun: {}\n\n{body}\n", code(&receipt.headline().0))
}

pub fn summary(receipt: &Receipt, page: &str) -> String {
    with_footer(receipt, &format!("[The whole run]({page}),"))
}

fn with_footer(receipt: &Receipt, opening: &str) -> String {
    let mut parts = vec![prose(receipt.reason.as_deref().unwrap_or_default())];
    parts.push(bullets(receipt.upgrade_lines().map(|line| code(&line))));
    parts.extend(receipt.next.iter().map(|next| format!("**Next:** {}", prose(next))));
    parts.push(bullets(receipt.notes.iter().map(|note| prose(note))));
    parts.extend(receipt.fix.iter().flat_map(fix::parts));
    parts.extend(receipt.audit.as_ref().map_or_else(|| verify_parts(receipt), audit::parts));
    let footer = format!(
        "{opening} on {}: {}",
        code(receipt.backend.name()),
        prose(&format!("{}.", receipt.backend_reason))
    );
    // Whole parts only: one that was cut could leave a fence open.
    let mut text = String::new();
    for part in parts.iter().filter(|part| !part.is_empty()) {
        if text.len() + part.len() + footer.len() < MOST_BYTES {
            text += &format!("{}\n\n", part.trim_end());
        }
    }
    text + &footer
}

fn topic_parts(topic: &Topic) -> Vec<String> {
    let part = |item: &Item| match item {
        Item::Sentence(sentence) => prose(sentence),
        Item::List(caption, lines) => {
            format!("{}:\n\n{}", prose(caption), bullets(lines.iter().map(|line| code(line))))
        }
        Item::Call(call) => {
            let [before, after] = call.results().map(|result| result.replace('\n', " "));
            let diff = block_in("diff", &format!("- {before}\n+ {after}"));
            format!("{} {}\n\n{diff}\n\n{}", code(&call.place()), code(&call.title()), code(&call.seen_in()))
        }
        Item::Paste(caption, text, _) => format!("{}:\n\n{}", prose(caption), block(text.trim_end())),
    };
    [format!("### {}", prose(&topic.heading))].into_iter().chain(topic.items.iter().map(part)).collect()
}

fn verify_parts(receipt: &Receipt) -> Vec<String> {
    let findings = &receipt.findings;
    let mut parts: Vec<String> = receipt.culprit_topics().iter().flat_map(topic_parts).collect();
    parts.push("### Checks".to_owned());
    parts.push(bullets(findings.comparison.iter().map(|check| {
        format!(
            "{}: before {}; after {}",
            code(&check.name),
            labels::side(&check.before),
            labels::side(&check.after)
        )
    })));
    parts.extend(receipt.other_topics().iter().flat_map(topic_parts));
    if !findings.tests.flaky.is_empty() {
        parts.push(format!(
            "### Flaky tests, which are not blamed\n\n{}",
            bullets(findings.tests.flaky.iter().map(|id| code(id)))
        ));
    }
    if let Some(lines) = &findings.suggested_config {
        parts.push(format!("### To leave those tests out\n\n{}", block(lines)));
    }
    for group in findings.details.chunk_by(|a, b| a.kind == b.kind) {
        parts.extend(group.first().map(|first| {
            format!(
                "### {} ({})",
                labels::detail_heading(first.kind),
                labels::detail_count(findings, first.kind)
            )
        }));
        for detail in group.iter().take(DETAILS_PER_KIND) {
            let message =
                clip(&detail.message.lines().take(MESSAGE_LINES).collect::<Vec<_>>().join("\n"), 1500);
            parts.push(code(&detail.id));
            parts.extend((!message.is_empty()).then(|| block(&message)));
        }
    }
    if let Some(step) = receipt.telling_step() {
        parts.push(format!(
            "### End of the log of {}\n\n{}",
            code(&step.id),
            block(&last_lines(&step.log, 25))
        ));
    }
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

    use super::*;
    use crate::evidence::{Detail, DetailKind};
    use crate::receipt::examples;
    use crate::sandbox::Backend;

    fn receipt_of(text: &str, details: usize) -> Receipt {
        let mut receipt = Receipt::start(String::new(), String::new(), String::new(), Backend::Local, "why");
        receipt.reason = Some(format!("The `{text}` check fails."));
        receipt.notes = vec![text.to_owned()];
        let said = Some(text.to_owned());
        receipt.fix = Some(crate::receipt::Fix {
            reason: text.into(),
            summary: said.clone(),
            patch: said,
            ..Default::default()
        });
        examples::with_extras_saying(&mut receipt, text);
        let kinds = [DetailKind::Broken, DetailKind::Gone].into_iter().flat_map(|kind| vec![kind; details]);
        receipt.findings.details = kinds
            .map(|kind| Detail { kind, check: String::new(), id: text.into(), message: text.into() })
            .collect();
        receipt
    }

    proptest! {
        #![proptest_config(crate::text::seeded(400))]

        #[test]
        fn text_stays_text(text in "(`|```|\n|\n\n| |    |@evil|#1|<b>|\\[x\\]\\(y\\)|https://evil|www\\.evil|\\\\|\\*|# |é){0,14}", is_audit: bool) {
            let receipt = if is_audit { examples::audit_saying(&text) } else { receipt_of(&text, 2) };
            let markdown = summary(&receipt, "https://own");
            let (mut visible, mut in_block, mut links) = (String::new(), false, 0);
            for event in Parser::new_ext(&markdown, Options::all()) {
                match event {
                    Event::Start(Tag::CodeBlock(_)) => in_block = true,
                    Event::End(TagEnd::CodeBlock) => in_block = false,
                    Event::Start(Tag::Link { .. } | Tag::Image { .. }) => links += 1,
                    Event::Html(own) if ["<details><summary>A test to paste</summary>", "</details>"].contains(&own.trim()) => {}
                    Event::Html(_) | Event::InlineHtml(_) => prop_assert!(false, "{markdown}"),
                    Event::Text(words) if !in_block => visible += &words,
                    _ => visible.push(' '),
                }
            }
            prop_assert_eq!(links, 1, "{}", markdown);
            for live in ["@evil", "#1", "://", "www.evil"] {
                prop_assert!(!visible.contains(live), "{markdown}");
            }
        }
    }

    #[test]
    fn an_audit_shows_each_witness_with_its_outcomes_and_its_test() {
        let markdown = summary(&examples::audit(), "https://own");
        for expected in [
            "### BLOCK: The result changed\n\n```text\nnames.tidy('É')\nbase: 'é'\nhead: 'É'\n```",
            "def test_tidy():\n    assert",
            "**The speed-up holds:** 0.70×",
            "- ` names.tidy('_.' * n) `: 30.00× at n = 512; linear turns quadratic",
        ] {
            assert!(markdown.contains(expected), "{markdown}");
        }
    }

    #[test]
    fn fits_in_bytes_and_keeps_its_link() {
        let markdown = summary(&receipt_of(&"語".repeat(900), 100), "https://own");
        assert!((50_000..=MOST_BYTES + 2).contains(&markdown.len()) && markdown.contains("(https://own)"));
    }
}
