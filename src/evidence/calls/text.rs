//! Where two texts differ, word by word, so that a random token in one does not hide a change beside it.

use std::cmp::Reverse;

use super::{Span, traces};
use crate::text::pattern;

/// An old and a new text whose exchange is no change.
pub type Exchange = (String, String);

/// How pages write `"` and `'`.
const HTML_QUOTES: [[&str; 2]; 3] = [["&quot;", "&#39;"], ["&quot;", "&#x27;"], ["&#34;", "&#39;"]];
/// More than a version or a line number that a cut runs through.
const TORN_BYTES: usize = 80;

/// An error's two wordings as they may travel on: whole or by the line, and as they are or in JSON or HTML.
pub fn forms_of_wording(old: &str, new: &str) -> Vec<Exchange> {
    let forms = |text: &str| {
        let json = serde_json::Value::from(text).to_string();
        let tagless = text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;");
        let html = HTML_QUOTES.map(|[double, single]| tagless.replace('"', double).replace('\'', single));
        [text.to_owned(), json.get(1..json.len() - 1).unwrap_or_default().to_owned()].into_iter().chain(html)
    };
    let pairs = old.lines().zip(new.lines()).chain([(old, new)]).filter(|(old, new)| old != new);
    pairs.flat_map(|(old, new)| forms(old).zip(forms(new))).collect()
}

/// Both texts, without what an upgrade may change in them: the exchanges, and stack traces.
pub fn excused<'e>(before: &str, after: &str, exchanges: impl Iterator<Item = &'e Exchange>) -> [String; 2] {
    if traces::is_one(before) && traces::is_one(after) {
        return Default::default();
    }
    let made = exchanges.filter(|(old, new)| {
        !old.is_empty() && !new.is_empty() && before.contains(old) && after.contains(new)
    });
    // From both sides, as the old version may also stand in the text for another reason.
    let mut pieces: Vec<&String> = made.flat_map(|(old, new)| [old, new]).collect();
    pieces.sort_by_key(|piece| Reverse(piece.len()));
    let mask = |text: String, piece: &&String| text.replace(*piece, "\0");
    [before, after].map(|text| pieces.iter().fold(traces::masked(text).into_owned(), mask))
}

/// Of two starts of long texts, what both surely have.
pub fn shared_start(texts: [String; 2]) -> [String; 2] {
    let length = texts[0].len().min(texts[1].len()).saturating_sub(TORN_BYTES);
    texts.map(|text| text.split_at(text.floor_char_boundary(length)).0.to_owned())
}

/// The line, and the word in it, of each difference. Where their numbers differ, the position is that of what holds them.
pub fn differences([before, after]: &[String; 2], [then, now]: [Span; 2]) -> Vec<Vec<usize>> {
    let (before, after) = (then.masked(before), now.masked(after));
    let Some(lines) = unequal(before.split('\n'), after.split('\n')) else { return vec![Vec::new()] };
    let in_line = |(line, before, after)| match unequal(words(before), words(after)) {
        None => vec![vec![line]],
        Some(words) => (words.into_iter())
            .filter(|(_, before, after)| !differ_only_by_chance(before, after))
            .map(|(word, ..)| vec![line, word])
            .collect(),
    };
    lines.into_iter().flat_map(in_line).collect()
}

/// `None` when one side has more pieces.
fn unequal<'t>(
    before: impl Iterator<Item = &'t str>,
    after: impl Iterator<Item = &'t str>,
) -> Option<Vec<(usize, &'t str, &'t str)>> {
    let (before, after): (Vec<_>, Vec<_>) = (before.collect(), after.collect());
    let pairs = before.iter().zip(&after).enumerate().filter(|(_, (before, after))| before != after);
    (before.len() == after.len()).then(|| pairs.map(|(at, (before, after))| (at, *before, *after)).collect())
}

fn words(line: &str) -> impl Iterator<Item = &str> {
    line.split_inclusive(|letter: char| letter.is_whitespace() || "\"'<>=&?,;/()[]{}".contains(letter))
}

pub fn are_digests(before: &str, after: &str) -> bool {
    let is_digest = |text: &str| text.len() >= 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    before.len() == after.len() && is_digest(before) && is_digest(after)
}

/// A random UUID, an address or a local port. Reruns would show as much, at a cost.
fn differ_only_by_chance(before: &str, after: &str) -> bool {
    let moving = pattern!(
        r"[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}|0x[0-9a-fA-F]{12}\b|(localhost|127\.0\.0\.1):[3-6]\d{4}"
    );
    before.len() == after.len()
        && before.len() >= "0x7f0000000000".len()
        && moving.replace_all(before, "") == moving.replace_all(after, "")
}
