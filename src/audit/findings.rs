//! From the jobs' answers to what the rules take.

use std::collections::BTreeSet;

use super::Language;
use super::answers::{Batch, Card, Count, Counts, Planned};
use super::scope::Scope;
use crate::evidence::audit::{Class, Family, Finding, Probed, Rung, Speed, Target, Verdict};
use crate::text::{clip, listed, pattern};

const CARDS_PER_CLASS: usize = 3;
const COST_CARDS: usize = 2;
/// Under half of what the fewest lines that are too many to count would take.
const CHEAP: u64 = 30_000_000;
/// A card's test runs on another heap than the audit did, which may move its count by some thousand instructions.
const CLEAR_GAP: u64 = 30_000;

/// Of two functions with one name in a file, pytest runs only the last.
pub fn name_tests_apart<'a>(tests: impl Iterator<Item = &'a mut String>) {
    let mut taken = BTreeSet::new();
    for test in tests {
        let Some(own) = pattern!(r"(?m)^def test_\w+").find(test) else { continue };
        let numbered = (2..).map(|number| format!("{}_{number}", own.as_str()));
        let free =
            [own.as_str().to_owned()].into_iter().chain(numbered).find(|name| taken.insert(name.clone()));
        test.replace_range(own.range(), &free.unwrap_or_default());
    }
}

fn empty(planned: &Planned) -> Probed {
    let target = Target {
        name: planned.name.clone(),
        verdict: Verdict::Review,
        inputs: 0,
        valid: 0,
        speed: None,
        doubts: Vec::new(),
    };
    let (findings, families) = (Vec::new(), Vec::new());
    Probed { target, findings, families, is_speed_on_own_calls: planned.is_ordinary_own, needs_cost: true }
}

pub fn unprobed(planned: &Planned) -> Probed {
    let (mut probed, name) = (empty(planned), &planned.name);
    match &planned.missing {
        Some(missing) if missing.side == "head" => {
            probed.findings.push(Finding {
                class: Class::Removed,
                severity: Verdict::Block,
                target: name.clone(),
                test: missing.test.clone(),
                witness: name.clone(),
                base: "can be called".to_owned(),
                head: format!("raises {}", missing.cause),
                count: 1,
                family: None,
                explanation: None,
            });
        }
        Some(missing) => {
            probed.target.doubts.push(format!("`{name}` cannot be imported on base: {}.", missing.cause))
        }
        None => {}
    }
    probed
}

pub fn of_behaviour(planned: &Planned, batches: &[Batch]) -> Probed {
    let (mut probed, name) = (empty(planned), &planned.name);
    let total = |count: fn(&Batch) -> u32| batches.iter().map(count).fold(0, u32::saturating_add);
    let target = &mut probed.target;
    (target.inputs, target.valid) = (total(|batch| batch.inputs), total(|batch| batch.valid));
    if total(|batch| batch.opaque) > target.valid {
        target
            .doubts
            .push(format!("Most results of `{name}` have no value, text or public field to compare."));
    }
    if !planned.without_inputs.is_empty() {
        let methods = listed(
            planned.without_inputs.iter().map(|method| format!("`{}`", method.trim_start_matches('.'))),
        );
        target
            .doubts
            .push(format!("The change reaches {methods} of `{name}`, for which no valid input was found."));
    }
    if batches.iter().any(|batch| batch.is_cut_short) {
        target.doubts.push(format!("`{name}` is too slow for all its inputs to be tried."));
    }
    if batches.iter().any(|batch| batch.is_unfinished) {
        target
            .doubts
            .push(format!("On head, the project's tests did not get to the end of some calls of `{name}`."));
    }
    let cards = merged(batches.iter().flat_map(|batch| &batch.cards).collect());
    probed.findings.extend(cards.into_iter().filter_map(|card| {
        let Card { class, witness, base, head, count, test, .. } = card;
        Some(Finding {
            class,
            severity: class.severity()?,
            target: name.clone(),
            witness,
            base,
            head,
            count,
            test,
            family: None,
            explanation: None,
        })
    }));
    probed
}

/// One card for each cause, with the smallest witness. Those past a class's limit add to its first.
fn merged(mut cards: Vec<&Card>) -> Vec<Card> {
    cards.sort_by_key(|card| (card.class, card.weight, card.witness.len(), &card.witness));
    let mut kept = Vec::<Card>::new();
    for card in cards {
        let is_full = kept.iter().filter(|one| one.class == card.class).count() >= CARDS_PER_CLASS;
        let same = kept.iter().position(|one| {
            one.class == card.class && (one.cause == card.cause || one.witness == card.witness)
        });
        let first = kept.iter().position(|one| one.class == card.class).filter(|_| is_full);
        match same.or(first).and_then(|index| kept.get_mut(index)) {
            Some(known) => known.count = known.count.saturating_add(card.count),
            None => kept.push(card.clone()),
        }
    }
    kept
}

/// The inputs that both sides accept, each with base's account of it.
fn paired<'a>(base: &'a [Count], head: &[Count]) -> Vec<(Rung, &'a Count)> {
    let rung = |(one, other): (&'a Count, &Count)| {
        Some((Rung { size: one.size, base: one.count?, head: other.count? }, one))
            .filter(|_| one.witness == other.witness)
    };
    base.iter().zip(head).filter_map(rung).collect()
}

/// An input that is cheap on base and too costly to count on head has no ratio, and must not pass for want of one.
fn beyond_counting(base: &Counts, head: &Counts) -> Option<String> {
    let ladders = base.families.iter().zip(&head.families).chain([(&base.ordinary, &head.ordinary)]);
    ladders.flat_map(|(base, head)| base.iter().zip(head)).find_map(|(base, head)| {
        let count = base.count.filter(|count| head.is_too_costly && *count < CHEAP)?;
        let witness = clip(&base.witness, 200);
        Some(format!(
            "Head runs too long to be counted near `{witness}`, which takes {count} instructions on base."
        ))
    })
}

fn cost_finding(
    target: &str,
    rung: Rung,
    input: &Count,
    severity: Verdict,
    count: usize,
    family: Option<String>,
) -> Finding {
    let limit = (rung.base as f64 * rung.head as f64).sqrt() as u64;
    let (start, end) = input.test.rsplit_once("LIMIT").unwrap_or_default();
    Finding {
        class: Class::Cost,
        severity,
        target: target.to_owned(),
        witness: input.witness.clone(),
        base: format!("{} instructions", rung.base),
        head: format!("{} instructions ({:.2}×)", rung.head, rung.ratio()),
        count: count as u32,
        test: format!("{start}{limit}{end}"),
        family,
        explanation: None,
    }
}

pub fn add_costs(probed: &mut Probed, names: &[String], base: &Counts, head: &Counts, scope: &Scope) {
    let thresholds = scope.thresholds;
    let target = probed.target.name.clone();
    probed.target.doubts.extend(beyond_counting(base, head));
    probed.needs_cost = scope.language == Language::Python;
    let mut costly = Vec::new();
    for (name, (before, after)) in names.iter().zip(base.families.iter().zip(&head.families)) {
        let pairs = paired(before, after);
        let accepted = before.iter().filter(|rung| rung.count.is_some() || rung.is_too_costly);
        let is_mostly_valid = accepted.count() * 2 >= before.len();
        let rungs = pairs.iter().map(|(rung, _)| *rung).collect();
        let Some(family) =
            Family::of(name.clone(), target.clone(), rungs, thresholds).filter(|_| is_mostly_valid)
        else {
            continue;
        };
        // Counted without the optimising compiler, a loop looks far dearer than the built-in that it replaces.
        let family = if scope.language == Language::JavaScript { family.by_growth_alone() } else { family };
        let showing: Vec<_> =
            pairs.iter().filter(|(rung, _)| thresholds.severity(*rung) == family.severity).collect();
        let shown = showing.iter().find(|(rung, _)| rung.head >= rung.base.saturating_add(CLEAR_GAP));
        if let Some((rung, input)) = shown.or(showing.last()).filter(|_| family.severity != Verdict::Pass) {
            let finding =
                cost_finding(&target, *rung, input, family.severity, showing.len(), Some(name.clone()));
            costly.push((family.ratio, finding));
        }
        probed.families.push(family);
    }
    costly.sort_by(|a, b| b.0.total_cmp(&a.0));
    probed.findings.extend(costly.into_iter().take(COST_CARDS).map(|(_, finding)| finding));

    let ordinary = paired(&base.ordinary, &head.ordinary);
    let Some((worst, input)) = ordinary.iter().max_by(|a, b| a.0.ratio().total_cmp(&b.0.ratio())) else {
        return;
    };
    let mean = |count: fn(&Rung) -> u64| {
        ordinary.iter().map(|(rung, _)| count(rung)).fold(0, u64::saturating_add) / ordinary.len() as u64
    };
    let usual = Rung { size: 1, base: mean(|rung| rung.base), head: mean(|rung| rung.head) };
    let repeated =
        base.repeated.zip(head.repeated).map_or(usual, |(base, head)| Rung { size: 1, base, head });
    let (inputs, ratio) = (ordinary.len() as u32, usual.ratio());
    probed.target.speed =
        Some(Speed { inputs, base: usual.base, head: usual.head, ratio, repeated_ratio: repeated.ratio() });
    let severity = thresholds.severity(usual);
    if severity != Verdict::Pass {
        probed.findings.push(cost_finding(&target, *worst, input, severity, ordinary.len(), None));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn no_two_tests_share_a_name() {
        let test = |name| format!("import os\n\ndef test_{name}(tmp_path):\n    code = 'def test_cost'\n");
        let mut tests = ["cost", "value", "cost", "cost_2", "cost"].map(test);
        super::name_tests_apart(tests.iter_mut());
        assert_eq!(tests, ["cost", "value", "cost_2", "cost_2_2", "cost_3"].map(test));
    }
}
