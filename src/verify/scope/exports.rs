//! A bot may move only a file that was exported from the lockfile. Where CI installs that file, both sides do.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::ecosystem::paths::below;
use crate::ecosystem::{Located, Needs, Survey};
use crate::plan::{Config, Routine};

/// `project` is of either side, and the base's workflows decide.
pub fn follow(project: &mut Located, base: &Survey, edited: &BTreeSet<String>) {
    if !project.project.has_exports() {
        return;
    }
    let Routine { checks, installs, .. } = Routine::of(base, &Config::default(), project, &[]);
    let edited: Vec<&str> = edited.iter().filter_map(|path| below(&project.folder, path)).collect();
    if let Some(project) = Rc::get_mut(&mut project.project) {
        project.follow_exports(&Needs { packages: &[], checks: &checks, installs: &installs }, &edited);
    }
}
