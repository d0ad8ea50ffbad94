//! What a run will do with one project, decided from the surveys alone. Paths start at the repository's root.

use std::collections::BTreeSet;

use super::test_files::TestFiles;
use crate::ecosystem::paths::{below, from_folder};
use crate::ecosystem::{Check, Edit, Located, Needs, Survey, Target, Upgrade};
use crate::engine::StepName;
use crate::evidence::Allowances;
use crate::fault::Fault;
use crate::plan::{Config, LeftOut, Routine, Services};
use crate::receipt::Side;

/// Their names travel in one command.
const MOST_MANIFESTS: usize = 200;

#[derive(Clone)]
pub struct Plan {
    /// Tells its steps and checks from those of the run's other projects. Empty at the root.
    pub label: String,
    pub base: Located,
    /// Of every file in the base revision.
    pub base_digest: String,
    /// Base's, with its lockfiles.
    pub manifests: Vec<String>,
    pub after: After,
    /// Whether it runs only because it depends by path on a touched project. It need not move to the new versions.
    pub is_dependant: bool,
    pub targets: Vec<Target>,
    /// The targets' names.
    pub packages: Vec<String>,
    /// From the base side, like the config, so that a change cannot weaken what judges it.
    pub checks: Vec<Check>,
    /// The workflows' test commands that are not among them.
    pub passed_over: Vec<String>,
    /// Those of them whose tests must have run in another check.
    pub left_out: Vec<LeftOut>,
    /// The workflows' install commands, and their scripts that download what the checks need.
    pub installs: Vec<String>,
    pub fetches: Vec<String>,
    pub services: Services,
    /// The libraries and programs that the image must have.
    pub system: Vec<String>,
    pub install_seconds: u32,
    pub check_seconds: u32,
    pub allowances: Allowances,
    pub records_calls: bool,
    /// What the names of its steps end with, if it is a trial of a part of another plan.
    pub suffix: String,
}

/// What a change does to one project.
#[derive(Clone)]
pub enum Touch<'a> {
    Upgrades(Vec<Upgrade>),
    Head { survey: &'a Survey, project: Located, edited: &'a BTreeSet<String> },
}

/// What a change does to the projects that one depends on by path.
#[derive(Default)]
pub struct Inherited {
    /// Whether that is all that it does to this one.
    pub is_all: bool,
    pub targets: Vec<Target>,
    pub upgrades: Vec<Upgrade>,
}

#[derive(Clone)]
pub enum After {
    Upgraded { upgrades: Vec<Upgrade>, edit: Edit },
    Head { head: Located, test_files: TestFiles },
}

impl Touch<'_> {
    pub fn targets(&self, base: &Located) -> Vec<Target> {
        match self {
            Self::Upgrades(upgrades) => upgrades.iter().map(|one| base.project.target(one)).collect(),
            Self::Head { project, .. } => Plan::targets_between(base, project),
        }
    }

    pub fn packages(&self, base: &Located) -> Vec<String> {
        self.targets(base).into_iter().map(|target| target.name).collect()
    }
}

fn labelled(label: &str, name: &str) -> String {
    if label.is_empty() { name.to_owned() } else { format!("{label}: {name}") }
}

impl Plan {
    pub fn new(
        survey: &Survey,
        config: &Config,
        label: String,
        base: Located,
        touch: Touch,
        inherited: Inherited,
    ) -> Result<Self, Fault> {
        let may_have = |target: &Target| base.project.dependencies().includes(&target.name) != Some(false);
        let targets = match inherited.is_all {
            true => inherited.targets.into_iter().filter(may_have).collect(),
            false => touch.targets(&base),
        };
        let packages: Vec<String> = targets.iter().map(|target| target.name.clone()).collect();
        let routine = Routine::of(survey, config, &base, &packages);
        let base = routine.on_its_toolchain(base);
        let touch = match touch {
            Touch::Head { survey, project, edited } => {
                Touch::Head { survey, project: routine.on_its_toolchain(project), edited }
            }
            upgrades => upgrades,
        };
        let Routine {
            mut checks,
            passed_over,
            left_out,
            installs,
            fetches,
            services,
            system,
            check_seconds,
            ..
        } = routine;
        checks.iter_mut().for_each(|check| check.name = labelled(&label, &check.name));

        let mut allowances =
            Allowances { ignored_tests: config.ignore_tests.clone(), ..Allowances::default() };
        let after = match touch {
            Touch::Upgrades(upgrades) => {
                let mut all = inherited.upgrades;
                all.retain(|other| upgrades.iter().all(|own| own.name != other.name));
                all.splice(..0, upgrades.clone());
                let edit = edit_for(
                    &base,
                    &all,
                    &Needs { packages: &packages, checks: &checks, installs: &installs },
                )?;
                After::Upgraded { upgrades, edit }
            }
            Touch::Head { survey: head_survey, project: head, edited } => {
                let test_files = TestFiles::new([survey, head_survey], [&base, &head], &checks, edited);
                test_files.allow_for(edited, &mut allowances);
                After::Head { head, test_files }
            }
        };
        let install_seconds = config.install_seconds(&base, &fetches);
        Ok(Self {
            label,
            manifests: survey
                .paths()
                .filter(|path| base.owns(path))
                .take(MOST_MANIFESTS)
                .map(str::to_owned)
                .collect(),
            base,
            base_digest: survey.digest(),
            after,
            is_dependant: inherited.is_all,
            targets,
            packages,
            checks,
            passed_over,
            left_out,
            installs,
            fetches,
            services,
            system,
            install_seconds,
            check_seconds,
            allowances,
            records_calls: config.calls.unwrap_or(true),
            suffix: String::new(),
        })
    }

    /// Base's code with these upgrades alone. It installs and reads the versions of all that this plan does.
    pub fn with_only(&self, upgrades: Vec<Upgrade>, suffix: String) -> Result<Self, Fault> {
        Ok(Self {
            targets: upgrades.iter().map(|one| self.base.project.target(one)).collect(),
            after: After::Upgraded { edit: edit_for(&self.base, &upgrades, &self.needs())?, upgrades },
            allowances: self.allowances.without_edits(),
            suffix,
            ..self.clone()
        })
    }

    pub fn is_for(&self, project: &Located) -> bool {
        self.base.folder == project.folder && self.base.ecosystem.name() == project.ecosystem.name()
    }

    pub fn is_moved(base: &Located, head: &Located) -> bool {
        !Self::targets_between(base, head).is_empty()
            || base.project.dependencies().is_restated_in(head.project.dependencies())
    }

    fn targets_between(base: &Located, head: &Located) -> Vec<Target> {
        base.project.dependencies().moved_in(head.project.dependencies())
    }

    /// One project may depend on another by path, and must then see that one upgraded too.
    pub fn share_edits(plans: &mut [Self]) {
        let mut edits: Vec<&mut Edit> = (plans.iter_mut())
            .filter_map(|plan| match &mut plan.after {
                After::Upgraded { edit, .. } => Some(edit),
                After::Head { .. } => None,
            })
            .collect();
        let all: Vec<_> = edits.iter().flat_map(|edit| edit.files.clone()).collect();
        for edit in &mut edits {
            let others: Vec<_> = all
                .iter()
                .filter(|(path, _)| edit.files.iter().all(|(own, _)| own != path))
                .cloned()
                .collect();
            edit.files.extend(others);
        }
    }

    pub fn step_name(&self, side: Side, name: &str, command: impl Into<String>) -> StepName {
        StepName::new(side, labelled(&self.label, name) + &self.suffix, command)
    }

    /// The project as this side has it.
    pub fn on(&self, side: Side) -> &Located {
        match (&self.after, side) {
            (After::Head { head, .. }, Side::After) => head,
            _ => &self.base,
        }
    }

    pub fn needs(&self) -> Needs<'_> {
        Needs { packages: &self.packages, checks: &self.checks, installs: &self.installs }
    }

    /// A download that fails twice is left for the checks to miss: it may be of no use to them.
    pub fn install(&self, side: Side) -> String {
        let fetches = self.fetches.iter().map(|script| format!("\n({script}) || ({script}) || true"));
        self.on(side).project.install(&self.needs()) + &fetches.collect::<String>()
    }

    /// The same without these tests, for checks that run once more.
    pub fn excusing(&self, tests: BTreeSet<String>) -> Self {
        let ignored_tests = &self.allowances.ignored_tests | &tests;
        let allowances = Allowances { ignored_tests, excused_tests: tests, ..self.allowances.clone() };
        Self { allowances, suffix: format!("{}, without failing tests", self.suffix), ..self.clone() }
    }

    pub fn unrecorded(&self, suffix: &str) -> Self {
        Self { records_calls: false, suffix: format!("{}{suffix}", self.suffix), ..self.clone() }
    }

    pub fn upgrades(&self) -> &[Upgrade] {
        match &self.after {
            After::Upgraded { upgrades, .. } => upgrades,
            After::Head { .. } => &[],
        }
    }

    /// With code edited too, the package may be innocent.
    pub fn has_sole_suspect(&self) -> bool {
        self.packages.len() == 1 && self.edits_only_manifests()
    }

    /// Whether the change edits nothing in the project's folder but its manifests.
    pub fn edits_only_manifests(&self) -> bool {
        self.allowances
            .edited_files
            .iter()
            .all(|path| self.base.owns(path) || below(&self.base.folder, path).is_none())
    }
}

fn edit_for(base: &Located, upgrades: &[Upgrade], needs: &Needs) -> Result<Edit, Fault> {
    let mut edit = base.project.upgrade(upgrades, needs)?;
    edit.files.iter_mut().for_each(|(path, _)| *path = from_folder(&base.folder, path));
    Ok(edit)
}
