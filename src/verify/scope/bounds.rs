//! A head that moves only a bound of a range would install what the base does. Each note says what is tried instead.

use std::rc::Rc;

use super::Gap;
use crate::ecosystem::{Located, Survey};
use crate::text::named;

pub fn try_newest_if_widened(before: &Located, after: &mut Located) -> Option<Gap> {
    let widened = before.project.dependencies().widened_in(after.project.dependencies(), before.ecosystem);
    (!widened.is_empty() && Rc::get_mut(&mut after.project)?.unlock(&widened)).then(|| {
        Gap::noted(format!(
            "The change only widens the range of {}, so the after side has the newest release that the range and all other constraints allow.",
            named(&widened)
        ))
    })
}

pub fn start_below_floors(before: &mut Located, head: &Survey) -> Option<Gap> {
    let after = Located::at(head, &before.folder, before.ecosystem).ok()??;
    let floors =
        before.project.dependencies().floors_raised_in(after.project.dependencies(), before.ecosystem);
    (!floors.is_empty() && Rc::get_mut(&mut before.project)?.hold_below(&floors)).then(|| {
        Gap::noted(format!(
            "The change only raises the lower bound of {}, so the before side has the newest release below the new bound, where all other constraints allow one.",
            named(floors.iter().map(|floor| &floor.name))
        ))
    })
}
