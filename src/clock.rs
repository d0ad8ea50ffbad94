//! Time, on both targets.

use std::time::Duration;

#[cfg(test)]
const SIMULATED_EPOCH_MS: u64 = 1_800_000_000_000;

#[cfg(test)]
thread_local! {
    static SIMULATED: std::cell::Cell<Option<tokio::time::Instant>> = const { std::cell::Cell::new(None) };
}

/// From here on, this thread's `now_ms` follows the paused clock of its runtime.
#[cfg(test)]
pub fn simulate() {
    SIMULATED.set(Some(tokio::time::Instant::now()));
}

/// Milliseconds since the Unix epoch.
pub fn now_ms() -> u64 {
    #[cfg(test)]
    if let Some(origin) = SIMULATED.get() {
        return SIMULATED_EPOCH_MS + origin.elapsed().as_millis() as u64;
    }
    #[cfg(target_arch = "wasm32")]
    return ::worker::Date::now().as_millis();
    #[cfg(not(target_arch = "wasm32"))]
    std::time::UNIX_EPOCH.elapsed().map_or(0, |elapsed| elapsed.as_millis() as u64)
}

pub async fn sleep(duration: Duration) {
    #[cfg(target_arch = "wasm32")]
    ::worker::Delay::from(duration).await;
    #[cfg(not(target_arch = "wasm32"))]
    tokio::time::sleep(duration).await;
}

/// `None` when `limit` passes first; the future is then dropped.
pub async fn within<T>(limit: Duration, future: impl Future<Output = T>) -> Option<T> {
    use futures::future::{Either, select};
    match select(std::pin::pin!(future), std::pin::pin!(sleep(limit))).await {
        Either::Left((value, _)) => Some(value),
        Either::Right(_) => None,
    }
}

pub fn rfc3339(epoch_ms: u64) -> String {
    let time = jiff::Timestamp::from_millisecond(epoch_ms as i64).unwrap_or_default();
    format!("{time:.3}")
}

/// The reverse of `rfc3339`; 0 for any other text.
pub fn epoch_ms(rfc3339: &str) -> u64 {
    rfc3339.parse::<jiff::Timestamp>().map_or(0, |time| time.as_millisecond().unsigned_abs())
}
