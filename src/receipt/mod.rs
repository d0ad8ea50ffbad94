//! The record of a run. It starts nearly empty and grows by updates, so a live run has one too.

mod acceptance;
mod audit;
mod blame;
mod confirmed;
mod derivation;
mod details;
pub mod envelope;
#[cfg(test)]
pub mod examples;
mod fix;
mod outdated;
mod reach;
mod update;

use serde::{Deserialize, Serialize};

use crate::clock;
use crate::ecosystem::{Check, Located};
use crate::evidence::audit::Verdict;
use crate::evidence::{Evidence, Findings, Toolchain};
use crate::fault::Fault;
use crate::sandbox::{Backend, Pool, Refusal, Refusals};
pub use acceptance::Acceptance;
pub use audit::{Audit, AuditImage, Audited};
pub use blame::*;
pub use confirmed::Confirmed;
pub use derivation::Derivation;
pub use details::*;
pub use fix::{Fix, FixAttempt, FixOutcome, FixedFile};
pub use outdated::{Outdated, Safety};
pub use reach::*;
pub use update::{AuditConclusion, Conclusion, RunResult, Update};

/// Generated from `Receipt`; a test keeps the file in step.
pub const RECEIPT_SCHEMA: &str = include_str!("../../docs/receipt.schema.json");

/// What Twinrun ran, what it saw, and what its rules made of that.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Receipt {
    /// The format's version. Fields may be added without changing it.
    pub schema: u32,
    pub kind: Kind,
    pub id: String,
    pub twinrun_version: String,
    pub status: Status,
    /// Null unless `status` is `finished`, and in an audit.
    pub evidence: Option<Evidence>,
    /// One sentence on why this is the evidence or the verdict.
    pub reason: Option<String>,
    /// The next thing to do.
    pub next: Option<String>,
    /// Why there is no evidence, when `status` is `failed`.
    pub error: Option<Fault>,
    /// The project's name.
    pub subject: String,
    /// The change as it was asked for.
    pub change: String,
    /// Those of the repository that the change touches.
    pub projects: Vec<ProjectSummary>,
    pub upgrades: Vec<InstalledUpgrade>,
    /// The packages known to be at fault.
    pub culprits: Vec<String>,
    pub reach: Vec<Reach>,
    pub checks: Vec<Check>,
    #[serde(flatten)]
    pub findings: Findings,
    #[serde(flatten)]
    pub verify: VerifyDetails,
    /// When `kind` is `audit`.
    #[serde(flatten)]
    pub audit: Option<Audit>,
    /// Left out unless a fix was asked for and the upgrade is a regression.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
    /// Who accepted `changed_calls` in the GitHub App, after the run had ended. Left out if nobody has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub accepted: Option<Acceptance>,
    pub notes: Vec<String>,
    pub backend: Backend,
    pub backend_reason: String,
    /// Which requests could pass, and which refusals the steps cannot list. Null on Token Factory, which refuses none.
    pub network_note: Option<String>,
    /// One for each ecosystem.
    pub images: Vec<Image>,
    pub started_at: String,
    pub finished_at: Option<String>,
    /// The steps that wait for their turn now. Left out when none does.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<Wait>,
    /// What is certain already, while the run goes on. Left out until then, and once the run has ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub confirmed: Option<Confirmed>,
    /// Why the run started again, once for each time. Steps then have ids that end with the round. Left out if it did not.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub restarts: Vec<String>,
    /// In the order in which they started.
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Verify,
    Audit,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Running,
    Finished,
    Failed,
    Closed,
}

/// The versions that the checks really had: null where the package was not installed, and joined
/// by commas where the project's code resolves several. For a side whose install failed, what it asks for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct InstalledUpgrade {
    pub name: String,
    pub from: Option<String>,
    pub to: Option<String>,
    /// The project's; left out for the root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ProjectSummary {
    /// Empty for the root.
    pub folder: String,
    pub ecosystem: String,
    /// Its own. The run's is the weakest of all.
    pub evidence: Option<Evidence>,
    pub reason: Option<String>,
    pub toolchain: Option<Toolchain>,
    /// The servers that ran beside its checks. Left out when there were none.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub services: Vec<ServiceSummary>,
    /// The SHA-256 of each package that came from conda-forge, by its file's name. Left out when none did.
    #[serde(default, skip_serializing_if = "std::collections::BTreeMap::is_empty")]
    pub builds: std::collections::BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ServiceSummary {
    /// The image that the repository names.
    pub image: String,
    /// The server that ran for it, with its version.
    pub server: String,
    pub host: String,
    pub port: u16,
    /// Where it was found.
    pub origin: String,
}

impl ProjectSummary {
    pub fn of(project: &Located) -> Self {
        let (folder, ecosystem) = (project.folder.clone(), project.ecosystem.name().to_owned());
        Self {
            folder,
            ecosystem,
            evidence: None,
            reason: None,
            toolchain: None,
            services: Vec::new(),
            builds: Default::default(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Wait {
    /// The step's id.
    pub step: String,
    pub wanted: Wanted,
    /// How many steps of this run and of others would get their turn first.
    pub ahead: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Wanted {
    Sandbox,
    Import,
    Containers,
    /// Another run is building the same image.
    Image,
}

impl From<&Pool> for Wanted {
    fn from(pool: &Pool) -> Self {
        match pool {
            Pool::Spawns => Self::Sandbox,
            Pool::Imports => Self::Import,
            Pool::ContainerPairs => Self::Containers,
            Pool::Build(_) => Self::Image,
        }
    }
}

/// The image with the toolchain, from which the run started.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Image {
    pub id: String,
    /// Ends with the hash of the recipe.
    pub tag: String,
    /// `host` for the toolchains of the machine that ran the local server.
    pub base: String,
    /// Whether this run built it.
    pub built: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Step {
    pub id: String,
    pub side: Side,
    pub name: String,
    /// From 1. An install that failed and a check that differs are run again.
    pub attempt: usize,
    pub command: String,
    pub state: StepState,
    pub started_at: String,
    /// Null until the step has finished; 124 for a hang.
    pub exit: Option<i32>,
    pub seconds: f64,
    /// The image that the step started from; for an import, the one it brought.
    pub image: Option<String>,
    /// The image that it left.
    pub result_image: Option<String>,
    /// The container that it ran in, on that backend.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub container: Option<String>,
    /// Whether it could reach other machines; from a container, only package registries.
    pub network: bool,
    /// Its requests that were not let through. Left out where the backend does not see requests.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<Refusals>,
    /// As the sandbox service states it.
    pub cost_usd: Option<f64>,
    /// Whether an earlier run of the same code ran it. Left out if this one did.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reused: bool,
    /// Standard output and error; of a long log, the start and the end.
    pub log: String,
}

#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Side {
    /// Done once, for both sides.
    Both,
    Before,
    After,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum StepState {
    /// For a slot.
    Waiting,
    Running,
    Finished,
    Cancelled,
    /// Its container went away, so its side was started again.
    Lost,
}

impl Receipt {
    pub fn start(
        id: String,
        subject: String,
        change: String,
        backend: Backend,
        backend_reason: &str,
    ) -> Self {
        Self {
            schema: 1,
            kind: Kind::Verify,
            id,
            twinrun_version: env!("CARGO_PKG_VERSION").to_owned(),
            status: Status::Running,
            evidence: None,
            reason: None,
            next: None,
            error: None,
            subject,
            change,
            projects: Vec::new(),
            upgrades: Vec::new(),
            culprits: Vec::new(),
            reach: Vec::new(),
            checks: Vec::new(),
            findings: Findings::default(),
            verify: VerifyDetails::default(),
            audit: None,
            fix: None,
            accepted: None,
            notes: Vec::new(),
            backend,
            backend_reason: backend_reason.to_owned(),
            network_note: backend.network_note().map(str::to_owned),
            images: Vec::new(),
            started_at: clock::rfc3339(clock::now_ms()),
            finished_at: None,
            waiting: Vec::new(),
            confirmed: None,
            restarts: Vec::new(),
            steps: Vec::new(),
        }
    }

    pub fn verdict(&self) -> Option<Verdict> {
        self.audit.as_ref()?.verdict
    }

    pub fn model_cost_usd(&self) -> Option<f64> {
        let audit = self.audit.as_ref().and_then(|audit| audit.model.as_ref()?.cost_usd);
        audit.or_else(|| self.fix.as_ref()?.model.as_ref()?.cost_usd)
    }

    /// Anything short of evidence, a verdict or a named fault is the infrastructure's.
    pub fn exit_code(&self) -> u8 {
        let judged = self.evidence.map(Evidence::exit_code).or(self.verdict().map(Verdict::exit_code));
        judged.or(self.error.as_ref().map(Fault::exit_code)).unwrap_or(4)
    }

    /// Each refused request, with its step.
    pub fn refusals(&self) -> impl Iterator<Item = (&Step, &Refusal)> {
        let listed = self.steps.iter().filter_map(|step| Some((step, &step.refused.as_ref()?.requests)));
        listed.flat_map(|(step, requests)| requests.iter().map(move |request| (step, request)))
    }

    /// The step whose log says most about a bad result that no test's message explains.
    pub fn telling_step(&self) -> Option<&Step> {
        let Findings { details, deciding_check, .. } = &self.findings;
        let is_explained =
            details.iter().any(|one| Some(&one.check) == deciding_check.as_ref() && !one.message.is_empty());
        let side = match self.evidence? {
            Evidence::Verified
            | Evidence::NotExercised
            | Evidence::TypecheckOnly
            | Evidence::BehaviourChanged => return None,
            _ if is_explained => return None,
            Evidence::EnvironmentMismatch => Side::Before,
            _ => Side::After,
        };
        let is_of = |step: &Step, check: &str| {
            step.name.strip_prefix(check).is_some_and(|rest| rest.is_empty() || rest == ", base's tests")
        };
        let failed = self.steps.iter().filter(|step| {
            step.exit.is_some_and(|exit| exit != 0)
                && deciding_check.as_ref().is_none_or(|check| is_of(step, check))
        });
        // With no check to name, it is about an install.
        failed
            .min_by_key(|step| (self.checks.iter().any(|check| is_of(step, &check.name)), step.side != side))
    }
}

impl Side {
    pub fn name(self) -> &'static str {
        self.into()
    }
}

impl Step {
    /// `None` for a step that never ran, or whose time was lost with its container.
    pub fn seconds_so_far(&self) -> Option<f64> {
        match self.state {
            StepState::Running => Some(self.age_ms() as f64 / 1000.0),
            StepState::Finished => Some(self.seconds),
            _ => Some(self.seconds).filter(|seconds| *seconds > 0.0),
        }
    }

    pub fn age_ms(&self) -> u64 {
        clock::now_ms().saturating_sub(clock::epoch_ms(&self.started_at))
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_schema_describes_the_receipt() {
        let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
        let schema = settings.into_generator().into_root_schema_for::<super::Receipt>();
        crate::schemas::assert_current("receipt", schema, super::RECEIPT_SCHEMA);
    }
}
