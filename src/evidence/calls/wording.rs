//! What an answer says of the calls.

use super::{CallKind, Calls, ChangedCall, Changes};
use crate::text::{counted, listed, named};

/// The end of a sentence that starts with what the tests did.
pub fn what_changed(changed: &[ChangedCall]) -> String {
    let packages: Option<std::collections::BTreeSet<_>> =
        changed.iter().map(|call| call.package.as_ref()).collect();
    let is_direct = changed.iter().all(|call| call.kind != CallKind::Own);
    let (calls, gives) = (counted(changed.len(), "call"), if changed.len() == 1 { "gives" } else { "give" });
    match packages.map(named) {
        Some(names) if is_direct => format!("{calls} into {names} {gives} another result"),
        Some(names) => format!("{calls} {gives} another result with the new {names}"),
        None => format!("{calls} {gives} another result"),
    }
}

/// Whole sentences, for an upgrade in which no call differs.
pub fn what_stayed(calls: Option<&Calls>) -> String {
    let Some(calls) = calls.filter(|calls| calls.compared > 0) else {
        return "Calls were not compared.".to_owned();
    };
    let called = || calls.packages.iter().filter(|(_, into)| into.calls > 0);
    let (count, places) = called().fold((0, 0), |(count, places), (_, into)| {
        (into.calls.saturating_add(count), into.places.saturating_add(places))
    });
    let give = |count| if count == 1 { "gives the same result" } else { "give the same results" };
    let same = match named(called().map(|(name, _)| name)) {
        _ if count == 0 => {
            format!("{} of the repository's code {}.", counted(calls.compared, "call"), give(calls.compared))
        }
        names => format!(
            "{} into {names} from {} {}.",
            counted(count, "call"),
            counted(places, "place"),
            give(count)
        ),
    };
    let is_cut = calls.places_cut > 0 || calls.is_partial;
    let same =
        if is_cut { format!("{same} Calls past the recorder's limits were not compared.") } else { same };
    let them = if calls.packages.len() == 1 { "it" } else { "them" };
    match calls.packages.values().map(|into| into.never_ran).fold(0, usize::saturating_add) {
        0 => same,
        1 => format!("{same} 1 place that calls {them} never ran."),
        count => format!("{same} {count} places that call {them} never ran."),
    }
}

pub fn notes(calls: &Calls, changes: &Changes) -> Vec<String> {
    let of_the_tests = listed(changes.of_the_tests.iter().map(|call| format!("`{}`", call.place())));
    let notes = [
        (!of_the_tests.is_empty()).then(|| {
            format!("A package that only tests use gives other results at {of_the_tests}. The repository's own functions give the same results for the same arguments.")
        }),
        calls.has_edits.then(|| "The change edits code too, so only the calls that it leaves alone were compared.".to_owned()),
        (calls.places_cut > 0).then(|| {
            let times = counted(calls.places_cut, "time");
            format!("Of a place that runs very often in one test, only the first calls were compared. That happened {times}.")
        }),
        calls.is_partial.then(|| "The calls were too many to keep, so those of some tests were not compared.".to_owned()),
    ];
    notes.into_iter().flatten().collect()
}
