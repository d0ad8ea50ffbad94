//! What a model's calls cost.

use serde::{Deserialize, Serialize};

use super::settings::NEMOTRON;

/// US dollars for a million tokens, in and out. No reply states a price.
const PRICES: [(&str, f64, f64); 2] = [(NEMOTRON, 1.0, 3.0), ("nvidia/Nemotron-3.5-Super-VL", 0.3, 0.9)];

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Tokens {
    pub input: u32,
    /// With those spent on reasoning.
    pub output: u32,
}

/// A run's use of a model.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Spending {
    pub name: String,
    /// With those that failed.
    pub calls: u32,
    /// As the replies state them.
    pub tokens: Tokens,
    /// The tokens at the list price. Null when that is not known, or a call that may be billed stated no tokens.
    pub cost_usd: Option<f64>,
}

impl Spending {
    pub fn none(name: &str) -> Self {
        Self { name: name.to_owned(), calls: 0, tokens: Tokens::default(), cost_usd: Some(0.0) }
    }

    pub fn add_call(&mut self, tokens: Option<Tokens>) {
        self.calls = self.calls.saturating_add(1);
        self.tokens = self.tokens.plus(tokens.unwrap_or_default());
        self.cost_usd =
            self.cost_usd.and(tokens).and(price(&self.name)).map(|price| dollars(self.tokens, price));
    }
}

impl Tokens {
    pub(super) fn plus(self, more: Self) -> Self {
        Self { input: self.input.saturating_add(more.input), output: self.output.saturating_add(more.output) }
    }
}

fn price(model: &str) -> Option<(f64, f64)> {
    PRICES.iter().find(|(name, ..)| *name == model).map(|(_, input, output)| (*input, *output))
}

pub(super) fn price_or_highest(model: &str) -> (f64, f64) {
    price(model).or_else(|| price(NEMOTRON)).unwrap_or_default()
}

pub(super) fn dollars(tokens: Tokens, (input, output): (f64, f64)) -> f64 {
    (f64::from(tokens.input) * input + f64::from(tokens.output) * output).round() / 1e6
}
