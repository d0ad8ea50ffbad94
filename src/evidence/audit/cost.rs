//! What instruction counts say: a family's ratio, its growth, and the speed on ordinary inputs.

use serde::{Deserialize, Serialize};

use super::Verdict;

/// A gap under this many instructions a call is what one more function call costs, and decides nothing.
const SMALLEST_GAP: u64 = 1500;

/// The ratios of head's instructions to base's from which a family counts against the change.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Thresholds {
    pub review: f64,
    pub block: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self { review: 1.25, block: 2.0 }
    }
}

/// Instructions for one call, at one size.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Rung {
    pub size: u32,
    pub base: u64,
    pub head: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Growth {
    /// Constant or logarithmic.
    Flat,
    /// With or without a logarithmic factor.
    Linear,
    Quadratic,
    /// Cubic or worse.
    Steeper,
}

/// Inputs of one shape, at growing sizes.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Family {
    /// An expression in the size `n`. Families with one name have the same inputs.
    pub name: String,
    pub target: String,
    /// Head's instructions over base's, at `size`.
    pub ratio: f64,
    /// Where head is worst, among the sizes at which the sides differ by more than a function call; else the largest.
    pub size: u32,
    /// The verdict that this family alone would give.
    pub severity: Verdict,
    /// Between the two largest sizes; null with fewer.
    pub base_growth: Option<Growth>,
    pub head_growth: Option<Growth>,
    /// The sizes that both sides accept and could count, in rising order. Never empty.
    pub rungs: Vec<Rung>,
    /// The model that proposed it, in this run or an earlier one.
    pub proposed_by: Option<String>,
    /// The `content` of the audit for which it did.
    pub proposed_for: Option<String>,
}

/// Mean instructions for one call, over inputs like those in the project's own tests and docs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Speed {
    pub inputs: u32,
    pub base: u64,
    pub head: u64,
    /// Head over base: under 1 is faster.
    pub ratio: f64,
    /// The same when each input comes a second time, as it would to a cache.
    pub repeated_ratio: f64,
}

impl Speed {
    /// Nearer to 1 than this, a ratio is told as no change.
    pub const SMALLEST_CHANGE: f64 = 0.03;

    pub fn is_faster(self) -> bool {
        self.ratio <= 1.0 - Self::SMALLEST_CHANGE
    }

    pub fn is_faster_when_repeated(self) -> bool {
        self.repeated_ratio <= 1.0 - Self::SMALLEST_CHANGE
    }
}

impl Rung {
    pub fn ratio(self) -> f64 {
        (self.head as f64 / self.base.max(1) as f64 * 10_000.0).round() / 10_000.0
    }

    fn is_telling(self) -> bool {
        self.base.abs_diff(self.head) >= SMALLEST_GAP
    }
}

impl Thresholds {
    pub fn is_valid(self) -> bool {
        1.0 < self.review && self.review <= self.block && self.block.is_finite()
    }

    pub fn severity(self, rung: Rung) -> Verdict {
        match rung.ratio() {
            _ if !rung.is_telling() => Verdict::Pass,
            ratio if ratio >= self.block => Verdict::Block,
            ratio if ratio >= self.review => Verdict::Review,
            _ => Verdict::Pass,
        }
    }
}

impl Growth {
    pub fn name(self) -> &'static str {
        match self {
            Self::Flat => "flat",
            Self::Linear => "linear",
            Self::Quadratic => "quadratic",
            Self::Steeper => "cubic or worse",
        }
    }

    fn of(rungs: &[Rung], count: fn(&Rung) -> u64) -> Option<Self> {
        let [small, large] = rungs.last_chunk()?;
        let factor = count(large).max(1) as f64 / count(small).max(1) as f64;
        Some(match factor.log(f64::from(large.size) / f64::from(small.size.max(1))) {
            ..0.5 => Self::Flat,
            ..1.5 => Self::Linear,
            ..2.5 => Self::Quadratic,
            _ => Self::Steeper,
        })
    }
}

impl Family {
    /// `None` with no rung.
    pub fn of(name: String, target: String, rungs: Vec<Rung>, thresholds: Thresholds) -> Option<Self> {
        let telling = rungs.iter().filter(|rung| rung.is_telling());
        let worst = *telling.max_by(|a, b| a.ratio().total_cmp(&b.ratio())).or(rungs.last())?;
        Some(Self {
            name,
            target,
            ratio: worst.ratio(),
            size: worst.size,
            severity: thresholds.severity(worst),
            base_growth: Growth::of(&rungs, |rung| rung.base),
            head_growth: Growth::of(&rungs, |rung| rung.head),
            rungs,
            proposed_by: None,
            proposed_for: None,
        })
    }

    /// For counts whose constant factors say little: only growing faster, and at least quadratically, counts against head.
    pub fn by_growth_alone(self) -> Self {
        let is_steeper = self.steepening().is_some() && self.head_growth >= Some(Growth::Quadratic);
        Self { severity: if is_steeper { self.severity } else { Verdict::Pass }, ..self }
    }

    /// As in "linear turns quadratic", when head grows faster than base.
    pub fn steepening(&self) -> Option<String> {
        let (base, head) = (self.base_growth?, self.head_growth?);
        (head > base && self.ratio > 1.0).then(|| format!("{} turns {}", base.name(), head.name()))
    }
}
