//! A before side that is kept for the next upgrade of the same code, and where a host keeps it.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::LocalBoxFuture;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::Plan;
use crate::clock;
use crate::ecosystem::Check;
use crate::ecosystem::output::Deprecations;
use crate::evidence::Attempt;
use crate::evidence::calls::Noise;
use crate::fault::Fault;
use crate::receipt::{Side, Step};
use crate::request::Request;
use crate::sandbox::{Backend, FLEETING_TAGS, ImageId, Sandbox, Visibility};
use crate::text::sha256;

/// It is part of the key, so another format's entries are never read.
const FORMAT: u32 = 3;
const USUAL_HOURS: f64 = 24.0;

/// Texts by key. An entry may be gone at any time, and a store that fails only costs time.
pub trait KeptSides {
    fn get<'a>(&'a self, key: &'a str) -> LocalBoxFuture<'a, Result<Option<String>, Fault>>;

    fn put<'a>(&'a self, key: &'a str, text: String, life: Duration)
    -> LocalBoxFuture<'a, Result<(), Fault>>;
}

#[derive(Clone, Copy)]
pub struct Reuse<'a> {
    pub(super) kept_sides: &'a dyn KeptSides,
    pub(super) life: Duration,
    pub(super) backend: Backend,
    /// Private code may have fetched packages with a login, which public code must not find in its caches.
    is_public: bool,
    /// A fresh run reuses nothing, and keeps its own before side.
    pub(super) is_fresh: bool,
}

impl<'a> Reuse<'a> {
    /// `None` where nothing may be kept: only public code is, or a folder on the machine that runs it.
    pub fn new(
        kept_sides: &'a dyn KeptSides,
        request: &Request,
        backend: Backend,
        setting: &dyn Fn(&str) -> Option<String>,
    ) -> Result<Option<Self>, Fault> {
        let hours = setting("TWINRUN_REUSE_HOURS").map_or(Ok(USUAL_HOURS), |hours| hours.trim().parse());
        let Ok(hours @ 0.0..=USUAL_HOURS) = hours else {
            return Err(Fault::bad_input(format!("TWINRUN_REUSE_HOURS must be from 0 to {USUAL_HOURS}")));
        };
        let is_public = request.visibility == Visibility::Public;
        let is_allowed = match backend {
            Backend::Local => is_public || request.github.is_none(),
            Backend::TokenFactory => is_public,
            Backend::Containers => false,
        };
        let life = Duration::from_secs_f64(hours * 3600.0);
        // A repair reads the old package from the before side, and judges by it.
        let is_fresh = request.fresh || request.fix.is_some();
        Ok((is_allowed && !life.is_zero()).then_some(Self { kept_sides, life, backend, is_public, is_fresh }))
    }

    /// Of all that can change what the before side does. The upgrade matters only through the commands.
    pub(super) fn key(&self, plan: &Plan, toolchain_image: &ImageId, nearest_tag: Option<&str>) -> String {
        let parts = json!([
            self.key_of_commands(plan, toolchain_image),
            plan.base_digest,
            plan.services.running,
            nearest_tag,
            plan.install_seconds,
            plan.check_seconds,
            plan.allowances.ignored_tests,
            plan.records_calls,
        ]);
        sha256(parts.to_string())
    }

    /// Of what the before side runs and where, whatever its files are.
    pub(super) fn key_of_commands(&self, plan: &Plan, toolchain_image: &ImageId) -> String {
        let (project, needs) = (&plan.base.project, plan.needs());
        let parts = json!([
            FORMAT,
            env!("CARGO_PKG_VERSION"),
            self.backend,
            self.is_public,
            toolchain_image,
            plan.base.folder,
            plan.base.toolchain.as_ref().map(|wanted| &wanted.version),
            project.resolve(&needs, &[]),
            plan.install(Side::Before),
            plan.checks,
        ]);
        sha256(parts.to_string())
    }

    pub(super) async fn is_usable(&self, sandbox: &impl Sandbox, image: &ImageId, kept_at_ms: u64) -> bool {
        let is_recent = u128::from(clock::now_ms().saturating_sub(kept_at_ms)) < self.life.as_millis();
        is_recent && sandbox.has_image(image).await == Ok(true)
    }

    /// Stores an entry that names `image`. Whether that worked.
    pub(super) async fn hold(
        &self,
        sandbox: &impl Sandbox,
        key: &str,
        image: &ImageId,
        entry: serde_json::Value,
    ) -> bool {
        // The local server removes untagged images. Token Factory would never let a tagged one expire.
        let is_held = self.backend != Backend::Local
            || sandbox.tag_image(image, &format!("{FLEETING_TAGS}{key}")).await.is_ok();
        is_held && self.kept_sides.put(key, entry.to_string(), self.life).await.is_ok()
    }
}

/// Only a side on which everything passed at the first attempt is kept.
#[derive(Clone, Serialize, Deserialize)]
pub struct Kept {
    pub at_ms: u64,
    /// As its last check left it.
    pub image: ImageId,
    pub checks: Vec<(Check, Attempt)>,
    pub steps: Vec<Step>,
    /// Of its install and its checks.
    pub deprecations: Deprecations,
    /// Those that its install contacted.
    pub hosts: BTreeSet<String>,
    #[serde(default)]
    pub noise: Noise,
    /// The newer toolchain that its install warned of.
    #[serde(default)]
    pub toolchain_needed: Option<String>,
}
