//! The fields that only an audit's receipt has.

use serde::{Deserialize, Serialize};

use crate::evidence::audit::{Family, Finding, Target, Thresholds, Verdict};
use crate::model::Spending;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Audit {
    /// Null unless `status` is `finished`.
    pub verdict: Option<Verdict>,
    pub seed: u32,
    pub audited: Audited,
    pub targets: Vec<Target>,
    /// The worst first.
    pub findings: Vec<Finding>,
    /// The worst first.
    pub families: Vec<Family>,
    pub thresholds: Thresholds,
    /// Null until both sides are installed.
    #[serde(rename = "bench")]
    pub audit_image: Option<AuditImage>,
    /// Null when no model was called.
    pub model: Option<Spending>,
}

/// The two sides, as they were asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Audited {
    /// The package on PyPI, when `base` and `head` are its releases. With neither this nor `npm`, they are revisions.
    pub pypi: Option<String>,
    /// The package on npm, in the same way.
    pub npm: Option<String>,
    pub base: String,
    pub head: String,
    /// Empty when the diff chose them.
    pub targets: Vec<String>,
}

/// Where the probes ran.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct AuditImage {
    /// The image that holds base, head and the harness.
    pub image: String,
    /// The hash of the two sides' sources and the harness, which is the same on every backend.
    pub content: String,
    /// Whether an earlier run had made the image.
    pub reused: bool,
    /// As `uname -m` prints it. Counts from different architectures cannot be compared.
    pub architecture: String,
    pub python: String,
    /// The version that ran a JavaScript library. Null for a Python library.
    pub node: Option<String>,
    /// Empty where there is none, and cost was not measured.
    pub valgrind: String,
}

impl Audited {
    pub fn is_of_releases(&self) -> bool {
        self.pypi.is_some() || self.npm.is_some()
    }
}

impl AuditImage {
    /// What ran the library, as in `Python 3.11.7`.
    pub fn runtime(&self) -> String {
        self.node.as_ref().map_or(format!("Python {}", self.python), |version| format!("Node.js {version}"))
    }
}
