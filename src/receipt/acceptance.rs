//! A maintainer's word that the changed calls are wanted. It is kept beside the evidence, and changes none of it.

use serde::{Deserialize, Serialize};

use super::Receipt;
use crate::evidence::calls::Calls;
use crate::evidence::{Answer, Evidence};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Acceptance {
    /// The login on GitHub of someone who had write access.
    pub by: String,
    pub at: String,
    /// It holds for no other.
    pub commit: String,
    /// What the rules make of the run apart from `changed_calls`. Only `verified` lets the check succeed.
    pub remaining_evidence: Evidence,
    pub remaining_reason: String,
}

impl Receipt {
    /// Changed calls come before most other evidence, and so may hide that a run shows too little. This is the answer
    /// without them; `None` where there are none to accept.
    pub fn answer_if_accepted(&self) -> Option<Answer> {
        let record =
            self.verify.record.as_ref().filter(|_| self.evidence == Some(Evidence::BehaviourChanged))?;
        record.answer(Calls::accept_changes)
    }
}

impl Acceptance {
    pub fn is_verified(&self) -> bool {
        self.remaining_evidence == Evidence::Verified
    }

    pub fn sentence(&self) -> String {
        let Self { by, commit, remaining_evidence, remaining_reason, .. } = self;
        let why = if self.is_verified() { String::new() } else { format!(" {remaining_reason}") };
        format!(
            "`{by}` accepted the changed calls for commit `{commit:.7}`. Apart from them, the evidence is `{}`.{why}",
            remaining_evidence.name()
        )
    }
}
