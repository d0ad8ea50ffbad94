//! How far the checks reach into an upgraded package.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Attempt, CheckKind};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Level {
    /// A check runs it for the repository's code.
    Loaded,
    /// A check runs it as a program, or as a plugin of one.
    Tool,
    /// It was not seen to be loaded, but a check fails without it.
    Needed,
    /// A check compiles or type-checks against it, and no test was seen to run it.
    Compiled,
    /// A check loads it, or compiles against it, for the repository's code, and none of it ran.
    Idle,
    /// Only a test runner or another tool loads it, for itself.
    RunnerOnly,
    /// No check was seen to load it, and they could not be tried without it.
    Unseen,
    /// No check loads it, and all pass without it.
    Unused,
}

/// What the harness saw a check do with a package.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Use {
    Code,
    Program,
    /// A tool loaded it without depending on it.
    Plugin,
    Compiled,
    Idle,
    Runner,
}

impl Use {
    /// A check that is not recorded, such as a migration, shows only that a package was loaded.
    pub fn together(recorded: BTreeSet<Self>, mut others: BTreeSet<Self>) -> BTreeSet<Self> {
        if recorded.contains(&Self::Idle) {
            others.remove(&Self::Code);
        }
        &recorded | &others
    }
}

pub struct Sighting<'a> {
    pub uses: &'a BTreeSet<Use>,
    pub is_declared: bool,
    /// Whether any file of the repository imports it.
    pub is_imported: bool,
}

impl Level {
    /// `None` where that was not measured.
    pub fn is_needed(self) -> Option<bool> {
        (self != Self::Unseen).then_some(self <= Self::Compiled)
    }

    /// `None` when no check was seen to touch it.
    pub fn watched(Sighting { uses, is_declared, is_imported }: Sighting) -> Option<Self> {
        let level = |one: &Use| match one {
            Use::Code => Self::Loaded,
            Use::Program => Self::Tool,
            // A library may bring a plugin along, which a runner loads unasked.
            Use::Plugin if is_declared && !is_imported => Self::Tool,
            Use::Compiled => Self::Compiled,
            Use::Idle => Self::Idle,
            Use::Plugin | Use::Runner => Self::RunnerOnly,
        };
        uses.iter().map(level).min()
    }

    /// Of a package without which a check of this kind did worse.
    pub fn missed_by(kind: CheckKind, attempt: &Attempt) -> Self {
        match kind {
            CheckKind::Setup | CheckKind::Build | CheckKind::Typecheck => Self::Compiled,
            _ if !attempt.diagnostics.is_empty() => Self::Compiled,
            CheckKind::Lint | CheckKind::Test => Self::Needed,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loading_in_a_set_up_step_does_not_make_an_idle_package_run() {
        assert_eq!(Use::together([Use::Idle].into(), [Use::Code].into()), [Use::Idle].into());
        assert!(Use::together([Use::Idle].into(), [Use::Program].into()).contains(&Use::Program));
        assert_eq!(Use::together([].into(), [Use::Code].into()), [Use::Code].into());
    }

    #[test]
    fn a_runners_own_use_does_not_count() {
        let level = |uses: &[Use], is_declared, is_imported| {
            Level::watched(Sighting { uses: &uses.iter().copied().collect(), is_declared, is_imported })
        };
        assert_eq!(level(&[], true, true), None);
        assert_eq!(level(&[Use::Runner], true, true), Some(Level::RunnerOnly));
        assert_eq!(level(&[Use::Runner, Use::Code], false, false), Some(Level::Loaded));
        assert_eq!(level(&[Use::Runner, Use::Compiled], true, true), Some(Level::Compiled));
        assert_eq!(level(&[Use::Idle, Use::Runner], true, true).and_then(Level::is_needed), Some(false));
        assert_eq!(level(&[Use::Idle, Use::Code], true, true), Some(Level::Loaded));
        assert_eq!(level(&[Use::Plugin], true, false), Some(Level::Tool));
        assert_eq!(level(&[Use::Plugin], true, true), Some(Level::RunnerOnly));
        assert_eq!(level(&[Use::Plugin], false, false), Some(Level::RunnerOnly));
    }
}
