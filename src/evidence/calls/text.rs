//! Where two texts differ, word by word, so that a random token in one does not hide a change beside it.

use super::Span;
use crate::text::pattern;

/// Pairs of an old and a new text whose exchange is no change.
pub type Exchanges = [(String, String)];

/// The line, and the word in it, of each difference. Where their numbers differ, the position is that of what holds them.
pub fn differences<'e>(
    before: &str,
    after: &str,
    exchanges: impl Iterator<Item = &'e (String, String)>,
    [then, now]: [Span; 2],
) -> Vec<Vec<usize>> {
    if is_stack_trace(before) && is_stack_trace(after) {
        return Vec::new();
    }
    // On both sides, as the old version may also stand in the text for another reason.
    let (mut before, mut after) = (before.to_owned(), after.to_owned());
    for (old, new) in exchanges {
        if !old.is_empty() && !new.is_empty() && before.contains(old) && after.contains(new) {
            let (longer, shorter) = if old.len() > new.len() { (old, new) } else { (new, old) };
            let masked = |text: &str| text.replace(longer, "\0").replace(shorter, "\0");
            (before, after) = (masked(&before), masked(&after));
        }
    }
    let (before, after) = (then.masked(&before), now.masked(&after));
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

/// It tells of the package's files, and is part of an error's wording.
fn is_stack_trace(text: &str) -> bool {
    // Also as JSON and as HTML have it.
    let signs =
        ["\n    at ", "\n\tat ", r"\n    at ", r"\n\tat ", "&nbsp;at ", "Traceback (most recent call last)"];
    signs.iter().any(|sign| text.contains(sign))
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
