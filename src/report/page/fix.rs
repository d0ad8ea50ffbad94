//! A repair: its patch, and each attempt with its diff and its checks.

use maud::{Markup, html};

use super::findings::comparison_table;
use super::paste::with_buttons;
use super::{class, prose};
use crate::receipt::Fix;
use crate::text::printable;

pub fn section(fix: &Fix) -> Markup {
    let (headline, tone) = fix.headline();
    html! {
        section #fix {
            h2 { span.result.(class(tone)) { (headline) } }
            div.card {
                p.row {
                    (prose(&fix.reason))
                    @if let Some(effort) = fix.effort() { small { (prose(&effort)) } }
                }
                @if let Some(summary) = &fix.summary { p.row { span.muted { "The model's words: " } (printable(summary)) } }
                @if let Some(patch) = &fix.patch { (with_buttons("fix.patch", patch, diff(patch))) (comparison_table(&fix.comparison, "With the patch")) }
                @for (index, attempt) in fix.attempts.iter().enumerate() {
                    details id={ "attempt-" (index + 1) } {
                        summary {
                            "Attempt " (index + 1) " "
                            @if attempt.passed { span.result.good { "passes" } } @else { span.result.bad { "fails" } }
                        }
                        p.row { (prose(&attempt.reason)) }
                        (diff(&attempt.diff))
                        @if !attempt.comparison.is_empty() { (comparison_table(&attempt.comparison, "With these edits")) }
                    }
                }
                @if !fix.refused.is_empty() {
                    details #refused-edits {
                        summary { "Edits that the rules refused " span.count { (fix.refused.len()) } }
                        @for line in &fix.refused { p.row { (prose(line)) } }
                    }
                }
            }
        }
    }
}

fn diff(text: &str) -> Markup {
    let tone = |line: &str| match line.bytes().next() {
        Some(b'+') => Some("good"),
        Some(b'-') => Some("bad"),
        Some(b'@') => Some("plain"),
        _ => None,
    };
    html! { pre.diff tabindex="0" { @for line in printable(text).split_inclusive('\n') { span class=[tone(line)] { (line) } } } }
}
