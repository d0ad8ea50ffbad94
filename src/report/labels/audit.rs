//! Words and figures for an audit, shared by its views.

use super::Tone;
use crate::evidence::audit::{Family, Finding, Speed, Target, Verdict};
use crate::model::Spending;
use crate::receipt::Audit;
use crate::text::{clip, counted};

pub const MODELS_WORDS: &str = "The model's words, unchecked";

impl Audit {
    pub fn family_of(&self, finding: &Finding) -> Option<&Family> {
        let name = finding.family.as_ref()?;
        self.families.iter().find(|family| family.name == *name && family.target == finding.target)
    }
}

pub fn tone(verdict: Verdict) -> Tone {
    match verdict {
        Verdict::Pass => Tone::Good,
        Verdict::Review => Tone::Unsure,
        Verdict::Block => Tone::Bad,
    }
}

/// `1,234,567`.
pub fn grouped(count: u64) -> String {
    let digits = count.to_string();
    let groups = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy);
    groups.collect::<Vec<_>>().join(",")
}

/// `6.24×`, `0.004×`, `312×`.
pub fn times(ratio: f64) -> String {
    let decimals = match ratio {
        ..0.001 => 4,
        ..0.1 => 3,
        ..100.0 => 2,
        _ => 0,
    };
    format!("{ratio:.decimals$}×")
}

/// `6.24× at n = 8,192; linear turns quadratic`.
pub fn cost(family: &Family) -> String {
    let growth = match (family.steepening(), family.base_growth.zip(family.head_growth)) {
        (Some(steepening), _) => format!("; {steepening}"),
        (_, Some((base, head))) if base == head => format!("; {} on both sides", base.name()),
        (_, Some((base, head))) => format!("; {} on base, {} on head", base.name(), head.name()),
        (_, None) => String::new(),
    };
    let origin = if family.proposed_by.is_some() { "; proposed by a model" } else { "" };
    format!("{} at n = {}{growth}{origin}", times(family.ratio), grouped(family.size.into()))
}

/// Whether the speed-up that the change claims holds, in a few words.
pub fn claim(speed: Option<Speed>) -> (&'static str, Tone) {
    match speed {
        None => ("Speed not measured", Tone::Unsure),
        Some(speed) if speed.is_faster() => ("The speed-up holds", Tone::Good),
        Some(speed) if speed.is_faster_when_repeated() => {
            ("Faster only when an input comes again", Tone::Unsure)
        }
        Some(speed) if speed.ratio < 1.0 + Speed::SMALLEST_CHANGE => ("No speed-up", Tone::Unsure),
        Some(_) => ("Slower, not faster", Tone::Bad),
    }
}

/// The figures behind the claim, to follow it after a colon.
pub fn speed(speed: Option<Speed>) -> String {
    let Some(Speed { inputs, base, head, ratio, repeated_ratio }) = speed else {
        return "no ordinary input could be counted.".to_owned();
    };
    let is_cached = (repeated_ratio - ratio).abs() >= Speed::SMALLEST_CHANGE * ratio;
    format!(
        "{} the instructions ({} → {} a call, over {}){}.",
        times(ratio),
        grouped(base),
        grouped(head),
        counted(inputs as usize, "input"),
        if is_cached { format!(", and {} the second time", times(repeated_ratio)) } else { String::new() }
    )
}

/// `2 calls, 2,000 tokens in and 400 out, $0.0032`.
pub fn spending(Spending { calls, tokens, cost_usd, .. }: &Spending) -> String {
    let cost = cost_usd.map_or("cost unknown".to_owned(), |cost| format!("${cost:.4}"));
    let [input, output] = [tokens.input, tokens.output].map(|count| grouped(count.into()));
    format!("{}, {input} tokens in and {output} out, {cost}", counted(*calls as usize, "call"))
}

pub fn coverage(target: &Target) -> String {
    format!("{} of {} inputs valid", grouped(target.valid.into()), grouped(target.inputs.into()))
}

/// The text in three: what it starts with as `other` does, what differs, and what it ends with as `other` does.
pub fn split_at_difference<'a>(text: &'a str, other: &str) -> [&'a str; 3] {
    fn shared(a: impl Iterator<Item = char>, b: impl Iterator<Item = char>) -> usize {
        a.zip(b).take_while(|(a, b)| a == b).map(|(letter, _)| letter.len_utf8()).sum()
    }
    let same = shared(text.chars(), other.chars());
    let ((start, rest), (_, other)) = (text.split_at(same), other.split_at(same));
    let (middle, end) = rest.split_at(rest.len() - shared(rest.chars().rev(), other.chars().rev()));
    [start, middle, end]
}

/// About `limit` bytes of an outcome, which hold the place where it parts from the other side's.
pub fn excerpt(outcome: &str, other: &str, limit: usize) -> String {
    let [start, ..] = split_at_difference(outcome, other);
    if outcome.len().max(other.len()) <= limit || start.len() <= limit * 3 / 4 {
        return clip(outcome, limit);
    }
    let (_, rest) = outcome.split_at(outcome.floor_char_boundary(start.len() - limit / 4));
    format!("{}{}", clip(start, limit / 4), clip(rest, limit * 3 / 4))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_claim_holds_only_when_a_first_call_is_faster() {
        for (ratio, repeated_ratio, expected) in [
            (0.7, 0.7, "The speed-up holds"),
            (1.1, 0.1, "Faster only when an input comes again"),
            (0.99, 0.99, "No speed-up"),
            (1.2, 1.2, "Slower, not faster"),
        ] {
            assert_eq!(claim(Some(Speed { inputs: 1, base: 1, head: 1, ratio, repeated_ratio })).0, expected);
        }
    }

    proptest! {
        #![proptest_config(crate::text::seeded(256))]

        #[test]
        fn excerpts_of_different_outcomes_differ(same in "[aé語]{0,200}", a in "[aé語]{0,60}", b in "[aé語]{0,60}") {
            let (a, b) = (format!("{same}{a}"), format!("{same}{b}"));
            prop_assert_eq!(&split_at_difference(&a, &b).concat(), &a);
            prop_assert_eq!(excerpt(&a, &b, 80) == excerpt(&b, &a, 80), a == b);
            prop_assert!(excerpt(&a, &b, 80).len() <= 90);
        }
    }
}
