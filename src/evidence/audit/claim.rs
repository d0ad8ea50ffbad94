//! Whether head is faster, which is what a performance change claims.

use super::{Probed, Speed};
use crate::text::listed;

const MOST_TOLD: usize = 3;

/// The sentence that an audit's reason starts with.
pub fn sentence(probed: &[Probed]) -> String {
    let mut measured: Vec<(&Probed, Speed)> =
        probed.iter().filter_map(|one| Some((one, one.target.speed?))).collect();
    measured.sort_by(|a, b| a.1.ratio.total_cmp(&b.1.ratio));
    let own = measured.iter().filter(|(one, _)| one.is_speed_on_own_calls).count();
    let calls = match own {
        0 => "on made-up calls",
        _ if own == measured.len() => "on the project's own calls",
        _ => "on the project's own calls and on made-up ones",
    };
    match measured.as_slice() {
        [] => "Cost was not measured.".to_owned(),
        [(_, speed)] if speed.is_faster() => format!("Head is faster: {} {calls}.", gain(*speed)),
        [(_, speed)] => {
            let again = if speed.is_faster_when_repeated() { ", unless an input comes again" } else { "" };
            format!("Head is no faster {calls}{again}: it takes {:.2}× the instructions.", speed.ratio)
        }
        [(_, best), ..] if !best.is_faster() => format!("Head is no faster {calls}."),
        several => {
            let (faster, rest): (Vec<_>, Vec<_>) = several.iter().partition(|(_, speed)| speed.is_faster());
            let gains = faster
                .iter()
                .take(MOST_TOLD)
                .map(|(one, speed)| format!("{} for `{}`", gain(*speed), one.target.name));
            let others = listed(rest.iter().map(|(one, _)| format!("`{}`", one.target.name)));
            let but = if rest.is_empty() { String::new() } else { format!(" It is no faster for {others}.") };
            format!("Head is faster {calls}: {}.{but}", listed(gains))
        }
    }
}

fn gain(speed: Speed) -> String {
    format!("a {:.2}× speed-up", speed.base as f64 / speed.head.max(1) as f64)
}
