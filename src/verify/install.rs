//! From the toolchain's image to an installed project, on each side.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::Plan;
use super::plan::After;
use super::scope::not_a_dependency;
use super::steps::{Mode, Ran, Steps, Unpack};
use crate::ecosystem::output::{Bundle, Deprecations, deprecations};
use crate::ecosystem::{Check, InstallFailure};
use crate::engine::{Halt, Journal, Snapshot, StepName};
use crate::evidence::Ending;
use crate::fault::{Fault, FaultKind};
use crate::receipt::Side;
use crate::sandbox::{Sandbox, host_of};
use crate::source::{Revision, Source};
use crate::text::{last_lines, listed, named};

/// Both sides, as far as they installed, and what is to run on them.
#[derive(Clone, Default)]
pub struct Installs {
    /// What both sides started from.
    pub start: Option<Snapshot>,
    pub before: Setup,
    pub after: Setup,
    /// The plan's, but for those of the members in `untouched`.
    pub checks: Vec<Check>,
    pub untouched: BTreeSet<String>,
}

impl Installs {
    pub fn new(plan: &Plan, start: Option<&Snapshot>, before: Setup, after: Setup) -> Self {
        let (checks, untouched) = plan.narrow(&before, &after);
        Self { start: start.cloned(), before, after, checks, untouched }
    }
}

/// When a command that needs a registry, and fails, runs once more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Retry {
    Always,
    IfTheRegistryIsDown,
}

/// How far a side's set-up came.
#[derive(Clone, Default)]
pub struct Setup {
    pub ending: Ending,
    /// What its last step left.
    pub bundle: Bundle,
    pub last: Option<Snapshot>,
    pub deprecations: Deprecations,
    pub log_end: String,
    /// Of all its steps.
    pub log: Rc<str>,
    /// Those that any of its steps contacted, or tried to.
    pub hosts: BTreeSet<String>,
    /// The requests that its last step was refused, if that step failed.
    pub refused: Vec<String>,
    /// The newer toolchain that its log asks for.
    pub toolchain_needed: Option<String>,
}

impl Setup {
    fn ready(snapshot: Snapshot) -> Self {
        Self { last: Some(snapshot), ..Self::default() }
    }

    /// Of a side that an earlier run installed.
    pub fn read(bundle: Bundle) -> Self {
        Self { bundle, ..Self::default() }
    }

    fn following(self, earlier: &Self, plan: &Plan) -> Self {
        let log: Rc<str> = format!("{}\n{}", earlier.log, self.log).into();
        Self {
            toolchain_needed: plan.base.ecosystem.toolchain_needed(&log),
            log,
            hosts: &self.hosts | &earlier.hosts,
            ..self
        }
    }

    pub fn was_refused(&self) -> bool {
        !self.refused.is_empty()
    }

    /// `None` when it failed.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.last.as_ref().filter(|_| self.ending == Ending::Passed)
    }
}

fn refused_in(ran: &Ran) -> Vec<String> {
    let refused = ran.finished.outcome.refused.iter().filter(|_| ran.ending != Ending::Passed);
    refused.flat_map(|all| &all.requests).map(|one| format!("`{} {}`", one.method, one.url)).collect()
}

fn hosts_of(ran: &Ran) -> BTreeSet<String> {
    let outcome = &ran.finished.outcome;
    let refused = outcome.refused.iter().flat_map(|all| &all.requests).filter_map(|one| one.url.parse().ok());
    refused.map(|url| host_of(&url)).chain(outcome.hosts.contacted.iter().cloned()).collect()
}

/// What both sides start from.
pub async fn check_out(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    image: &Snapshot,
) -> Result<Setup, Halt> {
    let plan = steps.plan;
    let name = plan.step_name(Side::Both, "checkout", "unpack the repository into /work");
    let checkout = steps.unpack(image, name, Revision::Base, Unpack::All { keep: None }).await?;
    resolve_base(steps, checkout).await
}

/// With no lockfile, versions are resolved here, once, so that the sides differ by the upgrade alone.
pub async fn resolve_base(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    checkout: Snapshot,
) -> Result<Setup, Halt> {
    let plan = steps.plan;
    resolve(steps, checkout, Side::Both, plan.base.project.resolve(&plan.needs(), &[]), Retry::Always).await
}

pub async fn install_both(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    shared: Setup,
) -> Result<Installs, Halt> {
    let Some(start) = shared.snapshot() else {
        return Ok(Installs::new(steps.plan, None, shared, Setup::default()));
    };
    let after = async {
        install_after(steps, &steps.runner.branch(start, Side::After, "the upgrade").await?, Retry::Always)
            .await
    };
    let (before, after) = steps.runner.both(install_before(steps, start), after).await?;
    require_comparable(steps.plan, &before, &after)?;
    Ok(Installs::new(steps.plan, Some(start), before.following(&shared, steps.plan), after))
}

pub fn require_comparable(plan: &Plan, before: &Setup, after: &Setup) -> Result<(), Halt> {
    // Twinrun's own rules may be all that stopped it, which says nothing about the upgrade.
    if before.ending == Ending::Passed && !after.refused.is_empty() {
        return Err(Fault::infrastructure(format!(
            "the after side did not install, and was refused {}; if it needs that, add the address to \
             your own registry config or to TWINRUN_REGISTRIES",
            listed(&after.refused)
        ))
        .into());
    }
    match (&before.bundle.toolchain, &after.bundle.toolchain) {
        // Fetching one can fail, and a side then goes on with the image's own.
        (Some(one), Some(other)) if one != other && wants_one_toolchain(plan) => {
            let name = plan.base.ecosystem.toolchain_name();
            Err(Fault::infrastructure(format!(
                "the two sides got different versions of {name}, {one} and {other}; run again"
            ))
            .into())
        }
        _ => Ok(()),
    }
}

fn wants_one_toolchain(plan: &Plan) -> bool {
    plan.base.toolchain.is_some() && plan.base.toolchain == plan.on(Side::After).toolchain
}

async fn install(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    from: &Snapshot,
    side: Side,
    retry: Retry,
) -> Result<Setup, Halt> {
    let command = steps.plan.install(side);
    networked(steps, from, steps.plan.step_name(side, "install", command), Mode::Install, &[], retry).await
}

pub async fn install_before(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    start: &Snapshot,
) -> Result<Setup, Halt> {
    let setup = install(steps, start, Side::Before, Retry::Always).await?;
    require_dependencies(steps.plan, &setup).map(|()| setup)
}

/// With no lockfile, only the install tells whether the project has a package at all.
pub fn require_dependencies(plan: &Plan, setup: &Setup) -> Result<(), Halt> {
    if let Some(installed) = &setup.bundle.installed {
        let dependencies = plan.base.project.dependencies();
        let is_stranger =
            |name: &&String| dependencies.includes(name).is_none() && !installed.contains_key(*name);
        if let Some(name) = plan.upgrades().iter().map(|upgrade| &upgrade.name).find(is_stranger) {
            return Err(not_a_dependency(name, std::slice::from_ref(&plan.base)).into());
        }
    }
    Ok(())
}

pub async fn install_after(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    start: &Snapshot,
    retry: Retry,
) -> Result<Setup, Halt> {
    let changed = match &steps.plan.after {
        After::Upgraded { edit, .. } => {
            let name = steps.plan.step_name(Side::After, "upgrade", &edit.command);
            networked(steps, start, name, Mode::Resolve, &edit.files, retry).await?
        }
        After::Head { head, .. } => {
            let name = steps.plan.step_name(Side::After, "checkout", "replace /work with the head");
            let command = head.project.resolve(&steps.plan.needs(), &steps.plan.packages);
            let keep = command.as_ref().and(head.resolved_path());
            let checkout = steps.unpack(start, name, Revision::Head, Unpack::All { keep }).await?;
            resolve(steps, checkout, Side::After, command, retry).await?
        }
    };
    let Some(snapshot) = changed.snapshot() else { return Ok(changed) };
    Ok(install(steps, snapshot, Side::After, retry).await?.following(&changed, steps.plan))
}

async fn resolve(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    checkout: Snapshot,
    side: Side,
    command: Option<String>,
    retry: Retry,
) -> Result<Setup, Halt> {
    match command {
        Some(command) => {
            networked(
                steps,
                &checkout,
                steps.plan.step_name(side, "resolve", command),
                Mode::Resolve,
                &[],
                retry,
            )
            .await
        }
        None => Ok(Setup::ready(checkout)),
    }
}

/// A command that needs a registry. One that fails runs once more, and only then counts.
async fn networked(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    from: &Snapshot,
    mut name: StepName,
    mode: Mode<'_>,
    files: &[(String, String)],
    retry: Retry,
) -> Result<Setup, Halt> {
    let mut ran = steps.step(from, name.clone(), mode, files).await?;
    let mut fault = fault_in(steps.plan, &name, &ran);
    let may_retry = fault.as_ref().map_or(retry == Retry::Always, |fault| fault.kind != FaultKind::BadInput);
    if ran.ending == Ending::Failed && may_retry {
        name.attempt += 1;
        let again = steps.runner.branch(from, name.side, &name.id()).await?;
        ran = steps.step(&again, name.clone(), mode, files).await?;
        fault = fault_in(steps.plan, &name, &ran);
    }
    if let Some(fault) = fault {
        return Err(fault.into());
    }
    let passed = ran.ending == Ending::Passed;
    let mut bundle =
        if passed && mode == Mode::Resolve { Bundle::default() } else { steps.bundle(&ran).await? };
    bundle.installed = bundle.installed.filter(|_| passed);
    let deprecations = deprecations(&ran.finished.log);
    Ok(Setup {
        toolchain_needed: steps.plan.base.ecosystem.toolchain_needed(&ran.finished.log),
        ending: ran.ending,
        bundle,
        deprecations,
        log_end: last_lines(&ran.finished.log, 8),
        log: ran.finished.log.as_str().into(),
        hosts: hosts_of(&ran),
        refused: refused_in(&ran),
        last: Some(ran.snapshot),
    })
}

/// A failure that is no evidence about the project.
fn fault_in(plan: &Plan, name: &StepName, ran: &Ran) -> Option<Fault> {
    if ran.ending == Ending::Passed || !refused_in(ran).is_empty() {
        return None;
    }
    let asked = if name.side == Side::After { plan.upgrades() } else { &[] };
    let unreachable = &ran.finished.outcome.hosts.unreachable;
    match plan.base.ecosystem.diagnose(&ran.finished.log, asked) {
        // The release is there, for another toolchain.
        InstallFailure::Unknown(_) if plan.base.ecosystem.toolchain_needed(&ran.finished.log).is_some() => {
            None
        }
        InstallFailure::Unknown(upgrade) => {
            Some(Fault::bad_input(format!("the registry has no `{upgrade}`; check the name and the version")))
        }
        _ if !unreachable.is_empty() => Some(Fault::infrastructure(format!(
            "the install failed, and {} cannot be reached:\n{}",
            named(unreachable),
            last_lines(&ran.finished.log, 8)
        ))),
        InstallFailure::RegistryDown => Some(Fault::infrastructure(format!(
            "the package registry cannot be reached:\n{}",
            last_lines(&ran.finished.log, 8)
        ))),
        InstallFailure::Project => None,
    }
}
