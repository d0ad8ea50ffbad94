//! A new base commit starts from the package and compiler caches of an earlier one. Both sides still run in full.
//!
//! Whatever ran in an image may have written to its caches, and no compiler's cache can be checked. So they come only
//! from a before side that is the default branch's tip, and that itself started with none.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::install::{Setup, check_out, resolve_base};
use super::kept::Reuse;
use super::reuse::is_clean;
use super::sides::Sides;
use super::steps::{Pins, Steps};
use crate::clock;
use crate::ecosystem::Survey;
use crate::engine::{Halt, Journal, Snapshot};
use crate::evidence::Ending;
use crate::fault::Fault;
use crate::receipt::Side;
use crate::sandbox::{ImageId, Sandbox};
use crate::source::{Revision, Source};
use crate::text::{pattern, sha256};

/// Starts their keys among those of the kept sides.
pub const CACHE_KEYS: &str = "caches-";
/// Each check is a layer of the image. A kept before side, a rerun of it and its trials each put as many on top.
const MOST_CHECKS: usize = 10;

#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    at_ms: u64,
    image: ImageId,
    /// Those that its install contacted, which an install with its caches may no longer need.
    hosts: BTreeSet<String>,
}

/// Where one project's caches are kept.
pub struct Caches<'a> {
    reuse: Reuse<'a>,
    key: String,
    is_trusted: bool,
}

/// What both sides start from.
pub struct Checkout {
    pub setup: Setup,
    pub has_caches: bool,
}

/// The files that can give a package's name and version other contents: committed packages, and registries' settings.
fn sources_of_packages(survey: &Survey) -> Vec<(&String, &String)> {
    let packages = pattern!(r"\.(tgz|tar|tar\.\w+|zip|whl|gem|crate|[jwa]ar|pom|module)$");
    let settings = pattern!(
        r"(^|/)(\.npmrc|\.yarnrc(\.yml)?|\.?bunfig\.toml|(uv|poetry|pdm)\.toml|pip\.conf|settings\.xml|(\.cargo|\.mvn|\.bundle)/[^/]+)$"
    );
    survey.files.iter().filter(|(path, _)| packages.is_match(path) || settings.is_match(path)).collect()
}

impl<'a> Caches<'a> {
    /// `None` where the project can have none.
    pub async fn of(
        steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
        reuse: Option<Reuse<'a>>,
        toolchain: &ImageId,
    ) -> Result<Option<Self>, Halt> {
        let Steps { plan, source, .. } = *steps;
        let Some((reuse, lineage)) = reuse.zip(source.lineage()).filter(|_| plan.checks.len() <= MOST_CHECKS)
        else {
            return Ok(None);
        };
        let files = sources_of_packages(source.survey(Revision::Base).await?);
        let parts = json!([reuse.key_of_commands(plan, toolchain), lineage.repository, files]);
        let key = format!("{CACHE_KEYS}{}", sha256(parts.to_string()));
        Ok(Some(Self { reuse, key, is_trusted: lineage.is_trusted }))
    }

    async fn find(&self, sandbox: &impl Sandbox) -> Option<Stored> {
        let stored: Stored = serde_json::from_str(&self.reuse.kept_sides.get(&self.key).await.ok()??).ok()?;
        self.reuse.is_usable(sandbox, &stored.image, stored.at_ms).await.then_some(stored)
    }

    /// Of sides that started with none.
    pub async fn keep(
        &self,
        steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
        sides: &Sides,
    ) -> Result<(), Halt> {
        let Some(image) =
            sides.runs.before.last.clone().filter(|_| self.is_trusted && before_passed(steps, sides))
        else {
            return Ok(());
        };
        let stored = Stored { at_ms: clock::now_ms(), image, hosts: sides.installs.before.hosts.clone() };
        let keep = async {
            Ok(self.reuse.hold(steps.runner.sandbox, &self.key, &stored.image, json!(stored)).await)
        };
        steps.runner.once(&format!("keeping caches/{}", steps.plan.label), Box::pin(keep)).await.map(drop)
    }

    /// For a before side that failed with them. They may be the cause, and must never change the evidence.
    pub async fn give_up(&self) -> Halt {
        self.reuse.kept_sides.put(&self.key, String::new(), self.reuse.life).await.ok();
        Fault::loss("the before side did not pass with the caches of an earlier commit").into()
    }
}

/// As far as it ran. A check that passed at any attempt was not broken by what it started from.
pub fn before_passed(steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>, sides: &Sides) -> bool {
    sides.of(Side::Before).0.ending == Ending::Passed
        && sides
            .results(steps.plan)
            .iter()
            .all(|check| check.before.is_empty() || check.before.iter().any(is_clean))
}

pub async fn check_out_with(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    caches: Option<&Caches<'_>>,
    toolchain: &Snapshot,
) -> Result<Checkout, Halt> {
    let Steps { runner, plan, .. } = *steps;
    // A later round may have been caused by the caches themselves.
    if let Some(caches) = caches.filter(|caches| !caches.reuse.is_fresh && runner.is_first_round()) {
        let (name, find) = (format!("caches/{}{}", plan.label, plan.suffix), async {
            Ok(caches.find(runner.sandbox).await)
        });
        if let Some(Stored { image, hosts, .. }) = runner.once(&name, Box::pin(find)).await?
            && let Some(start) =
                steps.rewind(&Snapshot::of(image), "checkout with caches", Pins::Dropped).await?
        {
            let mut setup = Box::pin(resolve_base(steps, start)).await?;
            setup.hosts.extend(hosts);
            return Ok(Checkout { setup, has_caches: true });
        }
    }
    Ok(Checkout { setup: Box::pin(check_out(steps, toolchain)).await?, has_caches: false })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn committed_packages_and_registry_settings_decide_which_caches_fit() {
        let deciding =
            ["a/.npmrc", ".cargo/config.toml", "libs/a-1.jar", "vendor/a-1.tar.gz", "vendor/a-1.tgz"];
        let others = ["package.json", "Cargo.lock", "src/jar.rs", "src/start"];
        let files = deciding.iter().chain(&others).map(|path| (path.to_string(), String::new())).collect();
        let survey = Survey { files, ..Survey::default() };
        let found: BTreeSet<&str> =
            sources_of_packages(&survey).into_iter().map(|(path, _)| &**path).collect();
        assert_eq!(found, deciding.into());
    }
}
