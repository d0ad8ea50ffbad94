//! Time, on both targets.

use std::time::Duration;

/// Milliseconds since the Unix epoch.
pub fn now_ms() -> u64 {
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
