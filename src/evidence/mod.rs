//! The rules: both sides' results in, evidence out. No I/O, clock or model.

mod answer;
pub mod audit;
pub mod calls;
mod cases;
mod cause;
mod comparison;
mod difference;
mod doubt;
mod excuses;
mod fact;
mod gap;
mod ignoring;
mod observations;
mod proofs;
mod reach;
mod record;
mod renames;
mod rewrites;
mod rules;
mod summary;
mod symptoms;
mod telling_line;
mod test_id;
mod toolchain;
mod unsteady;
mod versions;
mod wording;

#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

pub use answer::{Answer, RunFacts, SafeRest, judge};
pub use cases::{Cases, TestCase, TestStatus, Text};
pub use cause::Cause;
pub use comparison::lost_ids;
pub use doubt::{Again, Reruns, TestName, next_attempts, wants_another_attempt};
pub use fact::{Fact, Unmeasured};
pub use gap::Gap;
pub use ignoring::{files_to_ignore, tests_to_excuse};
pub use observations::*;
pub use proofs::packages_to_knock_out;
pub use reach::{Level, Sighting, Use};
pub use record::{ProjectRecord, RECORD_FORMAT};
pub use rewrites::Rewritten;
pub use rules::is_worth_comparing_calls;
pub use summary::*;
pub use symptoms::{Effect, Symptoms};
pub use telling_line::telling_line_of_install;
pub use toolchain::{Toolchain, ToolchainNeed};
pub use versions::{Package, VersionChange, Versions, joined};

/// The variants are in the order in which the rules try them.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Evidence {
    EnvironmentMismatch,
    Regression,
    TestsChanged,
    BehaviourChanged,
    Timeout,
    NeedsLiveAccess,
    NeedsLocalService,
    PreExistingFailure,
    NotExercised,
    Verified,
    TypecheckOnly,
    Unverified,
}

impl Evidence {
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Verified => 0,
            Self::Regression => 1,
            _ => 3,
        }
    }

    /// Among the projects of a repository, the least decides.
    pub fn strength(self) -> impl Ord {
        let rank = match self {
            Self::Regression => 0,
            Self::Unverified => 2,
            Self::TypecheckOnly => 3,
            Self::NotExercised => 4,
            Self::Verified => 5,
            _ => 1,
        };
        (rank, self)
    }

    /// Whether an upgrade is to blame for it, which trials can find.
    pub fn has_culprits(self) -> bool {
        matches!(self, Self::Regression | Self::BehaviourChanged)
    }

    /// The name that the receipt uses.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
