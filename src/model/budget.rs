//! Bounds on one conversation's tokens and money, which hold even where a reply states no tokens.

use super::spending::{dollars, price_or_highest};
use super::{MOST_OUTPUT_TOKENS, Tokens};
use crate::fault::Fault;

#[derive(Debug, Clone, Copy)]
pub struct Budget {
    most_tokens: f64,
    most_usd: f64,
    price: (f64, f64),
    spent: Tokens,
    /// The last prompt whose tokens were stated: those, and its bytes.
    measured: (u32, usize),
}

impl Budget {
    pub(super) fn read(model: &str, given: &impl Fn(&str) -> Option<String>) -> Result<Self, Fault> {
        let number = |name: &str, usual: f64| {
            let number = given(name).map_or(Ok(usual), |text| text.parse()).ok();
            let invalid = || Fault::bad_input(format!("{name} must be a number above 0"));
            number.filter(|number| *number > 0.0 && number.is_finite()).ok_or_else(invalid)
        };
        Ok(Self {
            most_tokens: number("TWINRUN_FIX_MAX_TOKENS", 800_000.0)?,
            most_usd: number("TWINRUN_FIX_MAX_USD", 1.0)?,
            price: price_or_highest(model),
            spent: Tokens::default(),
            measured: (0, 0),
        })
    }

    /// A conversation only grows, and no token is shorter than a byte.
    fn worst_case(&self, prompt_bytes: usize) -> Tokens {
        let added = u32::try_from(prompt_bytes.saturating_sub(self.measured.1)).unwrap_or(u32::MAX);
        Tokens { input: self.measured.0.saturating_add(added), output: MOST_OUTPUT_TOKENS }
    }

    /// The bound that a call with this prompt could pass, in words.
    pub fn obstacle(&self, prompt_bytes: usize) -> Option<String> {
        let total = self.spent.plus(self.worst_case(prompt_bytes));
        if f64::from(total.input) + f64::from(total.output) > self.most_tokens {
            return Some(format!("{} tokens (TWINRUN_FIX_MAX_TOKENS)", self.most_tokens));
        }
        (dollars(total, self.price) > self.most_usd)
            .then(|| format!("${} (TWINRUN_FIX_MAX_USD)", self.most_usd))
    }

    pub fn charge(&mut self, prompt_bytes: usize, stated: Option<Tokens>) {
        self.spent = self.spent.plus(stated.unwrap_or_else(|| self.worst_case(prompt_bytes)));
        if let Some(Tokens { input: input @ 1.., .. }) = stated {
            self.measured = (input, prompt_bytes);
        }
    }
}
