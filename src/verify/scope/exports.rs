//! A bot may move only a file that was exported from the lockfile. Where CI installs that file, both sides do.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::ecosystem::paths::below;
use crate::ecosystem::{Located, Needs, Survey};
use crate::plan::{Config, Routine};

/// `project` is the base's, which decides for both sides.
pub fn replace_the_lockfile(project: &Located, base: &Survey, edited: &BTreeSet<String>) -> bool {
    project.project.has_exports() && {
        let Routine { checks, installs, .. } = Routine::of(base, &Config::default(), project, &[]);
        let edited: Vec<&str> = edited.iter().filter_map(|path| below(&project.folder, path)).collect();
        project
            .project
            .is_moved_by_exports(&Needs { packages: &[], checks: &checks, installs: &installs }, &edited)
    }
}

pub fn follow(project: &mut Located) {
    if let Some(project) = Rc::get_mut(&mut project.project) {
        project.forget_lockfile();
    }
}
