//! Decides from the surveys alone what a run will do. Most bad input is refused here, before any sandbox.

use std::collections::BTreeSet;

use super::{Change, Request};
use crate::ecosystem::{
    self, CONFIG_PATH, Check, Config, Ecosystem, Edit, Interest, Needs, Project, Survey, Target, Upgrade,
};
use crate::evidence::Allowances;
use crate::fault::Fault;
use crate::source::{Revision, Source};

pub struct Plan {
    pub(super) ecosystem: &'static dyn Ecosystem,
    pub(super) base: Box<dyn Project>,
    pub(super) after: After,
    pub(super) targets: Vec<Target>,
    /// The targets' names.
    pub(super) packages: Vec<String>,
    /// From the base side, like the config, so that a change cannot weaken what judges it.
    pub(super) checks: Vec<Check>,
    pub(super) config: Config,
    pub(super) allowances: Allowances,
}

pub(super) enum After {
    Upgraded {
        upgrades: Vec<Upgrade>,
        edit: Edit,
    },
    Head {
        project: Box<dyn Project>,
        judges: Judges,
        /// Edited manifests of projects that this run does not install.
        other_manifests: Vec<String>,
    },
}

/// The tests, test scripts and runner config of each side.
pub(super) struct Judges {
    pub in_base: BTreeSet<String>,
    pub in_head: BTreeSet<String>,
    /// The edited files that base has, of which a report may show more to be tests.
    pub base_files: BTreeSet<String>,
}

type Candidate = (&'static dyn Ecosystem, Box<dyn Project>);

impl Plan {
    pub async fn new(request: &Request, source: &impl Source) -> Result<Self, Fault> {
        let base = source.survey(Revision::Base).await?;
        match &request.change {
            Change::Upgrades(upgrades) => Self::for_upgrades(&base, upgrades),
            Change::Revisions { .. } => Self::for_revisions(&base, &source.survey(Revision::Head).await?),
        }
    }

    pub(super) fn needs(&self) -> Needs<'_> {
        Needs { packages: &self.packages, checks: &self.checks }
    }

    pub(super) fn upgrades(&self) -> &[Upgrade] {
        match &self.after {
            After::Upgraded { upgrades, .. } => upgrades,
            After::Head { .. } => &[],
        }
    }

    fn with(survey: &Survey, (ecosystem, base): Candidate, targets: Vec<Target>) -> Result<Self, Fault> {
        let config = Config::read(survey)?;
        Ok(Self {
            after: After::Upgraded { upgrades: Vec::new(), edit: Edit::default() },
            packages: targets.iter().map(|target| target.name.clone()).collect(),
            checks: config.checks().unwrap_or_else(|| ecosystem::workflows::checks(survey, &*base)),
            allowances: Allowances { ignored_tests: config.ignore_tests.clone(), ..Allowances::default() },
            ecosystem,
            base,
            targets,
            config,
        })
    }

    fn for_upgrades(survey: &Survey, asked: &[Upgrade]) -> Result<Self, Fault> {
        let includes = |(ecosystem, project): &Candidate, upgrade: &Upgrade| {
            ecosystem
                .canonical_name(&upgrade.name)
                .map_or(Some(false), |name| project.dependencies().includes(&name))
        };
        let (candidates, unreadable) = detect(survey)?;
        // 2 when the project has every package, 1 when only an install can tell, 0 when it lacks one.
        let sureness = |candidate: &Candidate| {
            asked.iter().map(|upgrade| includes(candidate, upgrade).map_or(1, |has| u8::from(has) * 2)).min()
        };
        let best = candidates.into_iter().rev().max_by_key(sureness);
        let candidate = match (best, unreadable) {
            (Some(best), _) if sureness(&best) == Some(2) => best,
            (_, Some(fault)) => return Err(fault),
            (best, None) => best.ok_or_else(no_project)?,
        };
        if let Some(stranger) = asked.iter().find(|upgrade| includes(&candidate, upgrade) == Some(false)) {
            return Err(not_a_dependency(&stranger.name, candidate.0));
        }
        let canonical = |upgrade: &Upgrade| Upgrade {
            name: candidate.0.canonical_name(&upgrade.name).unwrap_or_default(),
            ..upgrade.clone()
        };
        let upgrades: Vec<Upgrade> = asked.iter().map(canonical).collect();
        let mut seen = BTreeSet::new();
        if let Some(twice) = upgrades.iter().find(|upgrade| !seen.insert(&upgrade.name)) {
            return Err(Fault::bad_input(format!("`{}` is upgraded twice; name it once", twice.name)));
        }
        let mut plan = Self::with(survey, candidate, upgrades.iter().map(Target::requested).collect())?;
        plan.after = After::Upgraded { edit: plan.base.upgrade(&upgrades, &plan.needs())?, upgrades };
        Ok(plan)
    }

    fn for_revisions(base: &Survey, head: &Survey) -> Result<Self, Fault> {
        let (candidates, mut unreadable) = detect(base)?;
        let mut chosen = None;
        for (ecosystem, project) in candidates {
            match ecosystem.detect(head) {
                Ok(Some(after)) => {
                    let targets = project.dependencies().moved_in(after.dependencies());
                    chosen =
                        chosen.or((!targets.is_empty()).then_some(((ecosystem, project), after, targets)));
                }
                Ok(None) => {}
                Err(fault) => unreadable = Some(Fault { message: format!("in the head, {fault}"), ..fault }),
            }
        }
        let nothing = || {
            Fault::bad_input(
                "the head moves no dependency of the base to another version, so there is no upgrade to verify",
            )
        };
        let (candidate, project, targets) = chosen.ok_or_else(|| unreadable.unwrap_or_else(nothing))?;
        let mut plan = Self::with(base, candidate, targets)?;

        let edited = base.differences(head);
        let is_judge = |path: &str| {
            plan.base.is_judge(path)
                || plan.checks.iter().any(|check| ecosystem::mentions_file(&check.command, path))
        };
        let head_sections = project.judging_sections();
        let edited_sections =
            plan.base.judging_sections().into_iter().filter(|section| !head_sections.contains(section));
        let manifests: BTreeSet<String> = edited_sections.map(|(path, _)| path).collect();
        // Manifests that a check merely names stay the head's, as they say what is installed.
        let judges = |survey: &Survey| -> BTreeSet<String> {
            let judges = survey.paths().filter(|path| {
                manifests.contains(*path) || (is_judge(path) && !is_manifest_of(&*project, path))
            });
            judges.map(str::to_owned).collect()
        };
        let (restore, remove) = (judges(base), judges(head));
        let edited_judges = &edited & &(&restore | &remove);
        let is_foreign = |path: &&String| {
            ecosystem::interest_in(path) == Some(Interest::Manifest)
                && !project.owns(path)
                && !plan.base.owns(path)
        };
        let other_manifests =
            edited.iter().filter(is_foreign).filter(|path| !is_judge(path) && *path != CONFIG_PATH);
        let other_manifests = other_manifests.cloned().collect();
        let base_files = edited.iter().filter(|path| base.has(path)).cloned().collect();
        let judges = Judges { in_base: restore, in_head: remove, base_files };
        plan.after = After::Head { project, judges, other_manifests };
        plan.allowances = Allowances { edited_files: edited, edited_judges, ..plan.allowances };
        Ok(plan)
    }
}

fn is_manifest_of(project: &dyn Project, path: &str) -> bool {
    project.owns(path) && !project.is_judge(path)
}

/// The projects at the root, and the first fault among those that cannot be read. That fault matters
/// only if the change is not plainly about another.
fn detect(survey: &Survey) -> Result<(Vec<Candidate>, Option<Fault>), Fault> {
    let (mut candidates, mut unreadable) = (Vec::new(), None);
    for ecosystem in ecosystem::ALL {
        match ecosystem.detect(survey) {
            Ok(project) => candidates.extend(project.map(|project| (ecosystem, project))),
            Err(fault) => unreadable = unreadable.or(Some(fault)),
        }
    }
    if candidates.is_empty() {
        Err(unreadable.unwrap_or_else(no_project))
    } else {
        Ok((candidates, unreadable))
    }
}

fn no_project() -> Fault {
    let manifests = ecosystem::ALL.map(Ecosystem::manifest_names).join(", ");
    Fault::bad_input(format!("no manifest at the project's root; looked for {manifests}"))
}

pub(super) fn not_a_dependency(name: &str, ecosystem: &dyn Ecosystem) -> Fault {
    Fault::bad_input(format!(
        "`{name}` is not a dependency of this {} project, direct or transitive",
        ecosystem.name()
    ))
}
