//! From the toolchain's image to an installed project, on each side.

use super::Pipeline;
use super::plan::{After, not_a_dependency};
use super::steps::{Mode, Ran, Unpack};
use crate::ecosystem::InstallFailure;
use crate::ecosystem::output::Installed;
use crate::engine::{Halt, Journal, Snapshot, StepName};
use crate::evidence::Ending;
use crate::fault::{Fault, FaultKind};
use crate::report::Side;
use crate::sandbox::Sandbox;
use crate::source::{Revision, Source};
use crate::text::last_lines;

/// How far a side's set-up came.
#[derive(Default)]
pub struct Setup {
    pub ending: Ending,
    pub installed: Option<Installed>,
    last: Option<Snapshot>,
}

impl Setup {
    fn ready(snapshot: Snapshot) -> Self {
        Self { last: Some(snapshot), ..Self::default() }
    }

    /// `None` when it failed.
    pub fn snapshot(&self) -> Option<&Snapshot> {
        self.last.as_ref().filter(|_| self.ending == Ending::Passed)
    }
}

impl<S: Sandbox, J: Journal, R: Source> Pipeline<'_, S, J, R> {
    /// With no lockfile, versions are resolved here, once, so that the sides differ by the upgrade alone.
    pub(super) async fn prepare(&self, image: &Snapshot) -> Result<Setup, Halt> {
        let name = StepName::new(Side::Both, "checkout", "unpack the repository into /work");
        let checkout = self.unpack(image, name, Revision::Base, Unpack::All { keep: None }).await?;
        self.resolve(checkout, Side::Both, self.plan.base.resolve(&self.plan.needs(), &[])).await
    }

    pub(super) async fn install_before(&self, start: &Snapshot) -> Result<Setup, Halt> {
        let name = StepName::new(Side::Before, "install", self.plan.base.install(&self.plan.needs()));
        let setup = self.networked(start, name, Mode::Install, &[]).await?;
        if let Some(installed) = &setup.installed {
            let dependencies = self.plan.base.dependencies();
            let is_stranger =
                |name: &&String| dependencies.includes(name).is_none() && !installed.contains_key(*name);
            if let Some(name) = self.plan.upgrades().iter().map(|upgrade| &upgrade.name).find(is_stranger) {
                return Err(not_a_dependency(name, self.plan.ecosystem).into());
            }
        }
        Ok(setup)
    }

    pub(super) async fn install_after(&self, start: &Snapshot) -> Result<Setup, Halt> {
        let needs = self.plan.needs();
        let (changed, project) = match &self.plan.after {
            After::Upgraded { edit, .. } => {
                let name = StepName::new(Side::After, "upgrade", &edit.command);
                (self.networked(start, name, Mode::Resolve, &edit.files).await?, &self.plan.base)
            }
            After::Head { project, .. } => {
                let name = StepName::new(Side::After, "checkout", "replace /work with the head");
                let resolve = project.resolve(&needs, &self.plan.packages);
                let keep = resolve.as_ref().and(project.resolved_file());
                let checkout = self.unpack(start, name, Revision::Head, Unpack::All { keep }).await?;
                (self.resolve(checkout, Side::After, resolve).await?, project)
            }
        };
        let Some(snapshot) = changed.snapshot() else { return Ok(changed) };
        self.networked(
            snapshot,
            StepName::new(Side::After, "install", project.install(&needs)),
            Mode::Install,
            &[],
        )
        .await
    }

    async fn resolve(&self, checkout: Snapshot, side: Side, command: Option<String>) -> Result<Setup, Halt> {
        match command {
            Some(command) => {
                self.networked(&checkout, StepName::new(side, "resolve", command), Mode::Resolve, &[]).await
            }
            None => Ok(Setup::ready(checkout)),
        }
    }

    /// A command that needs a registry. One that fails runs once more, and only then counts.
    async fn networked(
        &self,
        from: &Snapshot,
        mut name: StepName,
        mode: Mode,
        files: &[(String, String)],
    ) -> Result<Setup, Halt> {
        let mut ran = self.step(from, name.clone(), mode, files).await?;
        if ran.ending == Ending::Failed {
            if let Some(fault @ Fault { kind: FaultKind::BadInput, .. }) = self.fault_in(&name, &ran) {
                return Err(fault.into());
            }
            name.attempt += 1;
            let again = self.runner.branch(from, name.side, &name.id()).await?;
            ran = self.step(&again, name.clone(), mode, files).await?;
        }
        if let Some(fault) = self.fault_in(&name, &ran) {
            return Err(fault.into());
        }
        let passed = ran.ending == Ending::Passed;
        self.moot.set(self.moot.get() || !passed);
        let installed =
            if passed && mode == Mode::Install { self.bundle(&name, &ran).await?.installed } else { None };
        Ok(Setup { ending: ran.ending, installed, last: Some(ran.snapshot) })
    }

    /// A failure that is no evidence about the project.
    fn fault_in(&self, name: &StepName, ran: &Ran) -> Option<Fault> {
        let asked = if name.side == Side::After { self.plan.upgrades() } else { &[] };
        match self.plan.ecosystem.diagnose(&ran.finished.log, asked) {
            _ if ran.ending == Ending::Passed => None,
            InstallFailure::Unknown(upgrade) => Some(Fault::bad_input(format!(
                "the registry has no `{upgrade}`; check the name and the version"
            ))),
            InstallFailure::RegistryDown => Some(Fault::infrastructure(format!(
                "the package registry cannot be reached:\n{}",
                last_lines(&ran.finished.log, 8)
            ))),
            InstallFailure::Project => None,
        }
    }
}
