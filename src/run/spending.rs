//! What a run has cost so far, as far as that can be told before the bill.

use crate::clock;
use crate::receipt::{Receipt, Step, StepState};
use crate::sandbox::Backend;

/// For one busy core. The service states no price; this is what one of its users was billed.
const TOKEN_FACTORY_USD_PER_SECOND: f64 = 0.0103;
/// Cloudflare's list prices for a vCPU, a GiB of memory and a GB of disk.
const CONTAINER_USD_PER_SECOND: [f64; 3] = [0.000_02, 0.000_002_5, 0.000_000_07];
/// Each size of container, with its vCPUs, memory and disk.
pub const INSTANCES: [(&str, [f64; 3]); 4] = [
    ("standard-1", [0.5, 4.0, 8.0]),
    ("standard-2", [1.0, 6.0, 12.0]),
    ("standard-3", [2.0, 8.0, 16.0]),
    ("standard-4", [4.0, 12.0, 20.0]),
];

/// Sandboxes and the model together. What the service has not priced yet counts as busy all the time.
pub fn estimate_usd(receipt: &Receipt, instance: &str) -> f64 {
    let own = receipt.steps.iter().filter(|step| !step.reused);
    let sandboxes = match receipt.backend {
        Backend::Local => 0.0,
        Backend::TokenFactory => {
            let by_time = |step: &Step| step.seconds_so_far().unwrap_or(0.0) * TOKEN_FACTORY_USD_PER_SECOND;
            own.map(|step| step.cost_usd.unwrap_or_else(|| by_time(step))).sum()
        }
        // Both are paid for between steps too.
        Backend::Containers => {
            let started = own.filter(|step| step.state != StepState::Waiting && step.container.is_some());
            let end_ms = receipt.finished_at.as_deref().map_or_else(clock::now_ms, clock::epoch_ms);
            let start_ms = started.map(|step| clock::epoch_ms(&step.started_at)).min().unwrap_or(end_ms);
            let size = INSTANCES.iter().filter(|(name, _)| *name == instance).flat_map(|(_, size)| size);
            let price: f64 = size.zip(CONTAINER_USD_PER_SECOND).map(|(amount, price)| amount * price).sum();
            2.0 * price * end_ms.saturating_sub(start_ms) as f64 / 1000.0
        }
    };
    sandboxes + receipt.model_cost_usd().unwrap_or(0.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run_of_100_seconds(backend: Backend, steps: &[(&str, f64, Option<f64>, bool)]) -> Receipt {
        let step = |&(state, seconds, cost_usd, reused): &(&str, f64, Option<f64>, bool)| {
            serde_json::from_value(serde_json::json!({
                "id": "", "side": "after", "name": "", "attempt": 1, "command": "", "network": false, "log": "",
                "started_at": clock::rfc3339(0), "container": (seconds > 0.0).then_some("c"),
                "state": state, "seconds": seconds, "cost_usd": cost_usd, "reused": reused,
            }))
            .unwrap()
        };
        let blank = Receipt::start(String::new(), String::new(), String::new(), backend, "");
        Receipt {
            steps: steps.iter().map(step).collect(),
            finished_at: Some(clock::rfc3339(100_000)),
            ..blank
        }
    }

    #[test]
    fn a_stated_cost_stands_time_is_priced_and_what_never_ran_is_free() {
        let (stated, unstated) = (("finished", 10.0, Some(0.5), false), ("finished", 10.0, None, false));
        let (reused, never_ran) = (("finished", 10.0, Some(9.0), true), ("cancelled", 0.0, None, false));
        for (backend, steps, expected) in [
            (Backend::TokenFactory, vec![stated, unstated, reused, never_ran], 0.603),
            (Backend::TokenFactory, vec![("cancelled", 20.0, None, false)], 0.206),
            (Backend::Containers, vec![unstated, unstated], 0.007_168),
            (Backend::Containers, vec![never_ran], 0.0),
            (Backend::Local, vec![unstated], 0.0),
        ] {
            let estimate = estimate_usd(&run_of_100_seconds(backend, &steps), "standard-2");
            assert!((estimate - expected).abs() < 1e-9, "{backend:?} {steps:?}: {estimate}");
        }
    }
}
