//! In a workspace whose members have checks of their own, only those of the members that the change touches run.

use std::collections::BTreeSet;

use super::Plan;
use super::setup::Setup;
use crate::ecosystem::Check;
use crate::ecosystem::paths::{below, inside};
use crate::evidence::CheckKind;

impl Plan {
    /// Those whose dependencies the installs must describe.
    pub fn members(&self) -> BTreeSet<&String> {
        self.checks.iter().flat_map(|check| check.member.iter().chain(&check.needed_by)).collect()
    }

    /// The checks to run, and the members that are left out.
    pub(super) fn narrow(&self, before: &Setup, after: &Setup) -> (Vec<Check>, BTreeSet<String>) {
        let is_untouched = |member: &String| {
            let folder = inside(&self.base.folder, member);
            let [was, is] = [before, after].map(|side| side.bundle.members.get(member));
            was.is_some()
                && was == is
                && !self.allowances.edited_files.iter().any(|path| below(&folder, path).is_some())
        };
        // Edited code can reach any member, and so can a package that only tools at the root use.
        let can_narrow = self.edits_only_manifests() && !self.members().into_iter().all(is_untouched);
        let is_spared = |check: &Check| {
            can_narrow
                && check.member.as_ref().is_some_and(is_untouched)
                && check.needed_by.iter().all(is_untouched)
        };
        let (spared, checks): (Vec<Check>, _) = self.checks.iter().cloned().partition(is_spared);
        (
            checks,
            spared
                .iter()
                .filter_map(|check| Some(inside(&self.base.folder, check.member.as_ref()?)))
                .collect(),
        )
    }

    /// The members that must each pass a test of their own, as no check tests the workspace as a whole.
    pub(super) fn members_to_prove(&self) -> Vec<String> {
        let is_whole = |check: &Check| check.kind == CheckKind::Test && check.member.is_none();
        if self.checks.iter().any(is_whole) {
            Vec::new()
        } else {
            self.base.project.members_using(&self.packages)
        }
    }
}
