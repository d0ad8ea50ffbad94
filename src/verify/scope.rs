//! Which of a repository's projects a change touches. Most bad input is refused here, before any sandbox.

mod bounds;
mod claims;
mod dependants;
mod exports;
mod linked;
mod unread;

use std::collections::BTreeSet;

use super::plan::{Plan, Touch};
use crate::ecosystem::paths::{below, inside};
use crate::ecosystem::{
    self, Discovery, Ecosystem, LATEST, Located, Needs, Survey, Upgrade, discover, is_aside,
};
use crate::evidence::Gap;
use crate::fault::{Fault, FaultKind};
use crate::plan::Config;
use crate::request::{Change, Request, SearchOptions};
use crate::source::{Revision, Source, lfs};
use crate::text::{named, pattern};
use claims::described;
pub(super) use claims::not_a_dependency;
use dependants::Dependants;
use unread::Unread;

const MOST_PROJECTS: usize = 30;

pub struct Scope {
    /// Never empty.
    pub(super) plans: Vec<Plan>,
    pub(super) gaps: Vec<Gap>,
    /// The config's, until `with_search`.
    pub(super) extra_seconds: u32,
    pub(super) bisects: bool,
}

impl Scope {
    pub async fn new(request: &Request, source: &impl Source) -> Result<Self, Fault> {
        let base = source.survey(Revision::Base).await?;
        match &request.change {
            Change::Upgrades(upgrades) => Self::of_upgrades_in(source.focus(), base, upgrades),
            Change::Outdated => Self::of_outdated(source.focus(), base),
            Change::Revisions { .. } => Self::of_revisions(base, source.survey(Revision::Head).await?)
                .map_err(|fault| match source.unseen_upgrade() {
                    Some(note) if fault.kind == FaultKind::NothingToVerify => {
                        Fault::bad_input(format!("the change cannot be read whole. {note}"))
                    }
                    _ => fault,
                }),
        }
    }

    pub(super) fn with_search(mut self, asked: SearchOptions, ceiling: u32) -> Self {
        self.extra_seconds = asked.seconds.unwrap_or(self.extra_seconds).min(ceiling);
        self.bisects |= asked.bisect;
        self
    }

    fn of_upgrades_in(focus: &str, survey: &Survey, asked: &[Upgrade]) -> Result<Self, Fault> {
        let found = within(focus, discover_some(survey)?);
        let (upgrades, mut gaps) = claims::assign(asked, &found, survey)?;
        let mut others = Discovery { projects: found.projects.clone(), unreadable: Vec::new() };
        let mut scope = Self::of_assigned(survey, found, upgrades, Vec::new())?;
        if scope.plans.iter().any(|plan| plan.is_dependant) {
            // No note may say of a dependant that it was left as it is.
            others
                .projects
                .retain(|project| !scope.plans.iter().any(|plan| plan.is_dependant && plan.is_for(project)));
            gaps = claims::assign(asked, &others, survey).map_or(gaps, |(_, gaps)| gaps);
        }
        scope.gaps.splice(..0, gaps);
        Ok(scope)
    }

    /// Every direct dependency from a registry, each at its latest version.
    fn of_outdated(focus: &str, survey: &Survey) -> Result<Self, Fault> {
        let found = within(focus, discover_some(survey)?);
        let has_main = found.projects.iter().any(|one| !is_aside(&one.folder));
        let upgrades_of = |located @ Located { folder, project, .. }: &Located| {
            let is_wanted = (!has_main || !is_aside(folder)) && !found.is_second_build(located);
            let fetched = project.registry_packages().into_iter().filter(|_| is_wanted);
            let upgrades = fetched.filter_map(|name| format!("{name}@{LATEST}").parse::<Upgrade>().ok());
            let needs = Needs::NONE;
            upgrades.filter(|one| project.upgrade(std::slice::from_ref(one), &needs).is_ok()).collect()
        };
        let upgrades = found.projects.iter().map(upgrades_of).collect();
        let others = unread::managers_in(survey, &found.projects);
        let gap = (!others.is_empty())
            .then(|| Gap::noted(format!("Nothing was looked up for {others}, which Twinrun cannot read.")));
        Self::of_assigned(survey, found, upgrades, Vec::from_iter(gap))?
            .unless_empty("no manifest names a package from a registry")
    }

    /// The same projects with other upgrades, which are in the order of the plans.
    pub(super) fn with_upgrades(
        self,
        survey: &Survey,
        mut upgrades: Vec<Vec<Upgrade>>,
    ) -> Result<Self, Fault> {
        let found = Discovery { unreadable: Vec::new(), ..discover(survey) };
        let own = |project: &Located| {
            let position = self.plans.iter().position(|plan| plan.is_for(project) && !plan.is_dependant);
            position.and_then(|position| upgrades.get_mut(position)).map(std::mem::take).unwrap_or_default()
        };
        let upgrades = found.projects.iter().map(own).collect();
        Self::of_assigned(survey, found, upgrades, self.gaps)
    }

    pub(super) fn unless_empty(self, why: &str) -> Result<Self, Fault> {
        if self.plans.is_empty() { Err(Fault::nothing_to_verify(why)) } else { Ok(self) }
    }

    fn of_assigned(
        survey: &Survey,
        found: Discovery,
        upgrades: Vec<Vec<Upgrade>>,
        mut gaps: Vec<Gap>,
    ) -> Result<Self, Fault> {
        let unread = found.unreadable.iter().filter(|(folder, _)| !is_aside(folder));
        gaps.extend(unread.map(|(_, fault)| Gap::noted(format!("A project was not looked at: {fault}"))));
        gaps.extend(lfs::gaps(survey, survey));
        let assigned = || found.projects.iter().zip(&upgrades);
        let declares = |project: &Located, one: &Upgrade| {
            project.project.dependencies().declared.contains_key(&one.name)
        };
        // Such a project has the package only through another's folder, which makes it a dependant.
        let is_passed_on = |project: &Located, one: &Upgrade| {
            !declares(project, one)
                && assigned().any(|(other, its)| {
                    its.contains(one) && declares(other, one) && project.depends_on(other, survey)
                })
        };
        let touches = assigned().map(|(project, own)| {
            (!own.iter().all(|one| is_passed_on(project, one))).then(|| Touch::Upgrades(own.clone()))
        });
        let touches: Vec<_> = touches.collect();
        let dependants = Dependants::new(survey, &found.projects, &moved_packages(&found.projects, &touches));
        let mut scope = Self::of(survey, &found.projects, touches, dependants, gaps)?;
        Plan::share_edits(&mut scope.plans);
        Ok(scope)
    }

    fn of_revisions(base: &Survey, head: &Survey) -> Result<Self, Fault> {
        let Discovery { mut projects, unreadable } = discover(base);
        let edited = base.differences(head);
        let changed = projects.iter_mut().filter(|project| edited.iter().any(|path| project.owns(path)));
        let mut floors: Vec<Gap> = Vec::new();
        let mut by_exports = BTreeSet::new();
        for project in changed {
            if exports::replace_the_lockfile(project, base, &edited) {
                exports::follow(project);
                by_exports.insert((project.folder.clone(), project.ecosystem.name()));
            }
            floors.extend(bounds::start_below_floors(project, head));
        }
        let in_head = |project: &Located| {
            let mut after = Located::at(head, &project.folder, project.ecosystem)?;
            let follows = by_exports.contains(&(project.folder.clone(), project.ecosystem.name()));
            after.iter_mut().filter(|_| follows).for_each(exports::follow);
            Ok::<_, Fault>(after)
        };
        let unread = Unread::new([base, head], &edited, &projects);
        let is_edited = |folder: &str| {
            edited.iter().any(|path| ecosystem::is_manifest(path) && below(folder, path).is_some())
        };
        let mut first_fault =
            unreadable.into_iter().find(|(folder, _)| is_edited(folder)).map(|(_, fault)| fault);
        let mut moved: Vec<(&Located, Located)> = Vec::new();
        for project in projects.iter().filter(|project| edited.iter().any(|path| project.owns(path))) {
            // A project among another's fixtures is one of that project's tests.
            let manifest = inside(&project.folder, project.project.manifest());
            if moved
                .iter()
                .any(|(outer, _)| outer.folder != project.folder && outer.is_part_of_tests(&manifest))
            {
                continue;
            }
            match in_head(project) {
                Ok(None) if edited.iter().any(|path| ecosystem::is_manifest(path) && !base.has(path)) => {
                    first_fault = Some(Fault::bad_input(format!(
                        "the head moves or replaces {}, so its sides cannot be compared",
                        described(project)
                    )));
                }
                Ok(None) => {}
                Ok(Some(after)) => {
                    moved.extend(Plan::is_moved(project, &after).then_some((project, after)));
                }
                Err(fault) => first_fault = Some(Fault { message: format!("in the head, {fault}"), ..fault }),
            }
        }
        if moved.is_empty() {
            return Err(first_fault.unwrap_or_else(|| unread.fault()));
        }
        let widenings: Vec<Gap> = moved
            .iter_mut()
            .filter_map(|(before, after)| bounds::try_newest_if_widened(before, after))
            .collect();
        let touch = |after: &Located| Touch::Head { survey: head, project: after.clone(), edited: &edited };
        let touches = |run: &[(&Located, Located)]| -> Vec<_> {
            let own = |project| run.iter().find(|(before, _)| std::ptr::eq(*before, project));
            projects.iter().map(|project| own(project).map(|(_, after)| touch(after))).collect()
        };
        let mut dependants = Dependants::new(base, &projects, &moved_packages(&projects, &touches(&moved)));
        // One that the head removes, or breaks the manifest of, is among the edits that were not run.
        dependants.positions.retain(|position| {
            let sides = projects.get(*position).and_then(|project| Some((project, in_head(project).ok()??)));
            sides.map(|pair| moved.push(pair)).is_some()
        });
        let is_unrun = |path: &&String| {
            if moved
                .iter()
                .any(|(before, after)| before.owns(path) || after.owns(path) || before.is_part_of_tests(path))
            {
                return false;
            }
            let innermost = projects
                .iter()
                .map(|project| project.folder.as_str())
                .rfind(|folder| below(folder, path).is_some());
            let is_others = innermost.is_some_and(|folder| {
                !is_aside(folder) && moved.iter().all(|(before, _)| before.folder != folder)
            });
            ecosystem::is_manifest(path)
                || (is_others && !pattern!(r"(^|/)(\.|docs?/)|\.(md|rst|txt)$").is_match(path))
        };
        let doubted = unread.doubted_files();
        let unrun = named(edited.iter().filter(is_unrun).filter(|path| !doubted.contains(path.as_str())));
        let gap = Gap::doubted(
            format!("The change also edits {unrun}, of a project that was not run."),
            "Verify that edit apart from the upgrade.",
        );
        let gaps =
            (!unrun.is_empty()).then_some(gap).into_iter().chain(unread.gaps()).chain(lfs::gaps(base, head));
        let unconfirmed = moved.iter().filter_map(|(before, after)| unread.unconfirmed(before, after));
        Self::of(
            base,
            &projects,
            touches(&moved),
            dependants,
            gaps.chain(unconfirmed).chain(widenings).chain(floors).collect(),
        )
    }

    /// A dependant's touch is `None` where Twinrun makes the upgrade.
    fn of(
        survey: &Survey,
        projects: &[Located],
        touches: Vec<Option<Touch>>,
        mut dependants: Dependants,
        mut gaps: Vec<Gap>,
    ) -> Result<Self, Fault> {
        let config = Config::read(survey, projects)?;
        let all = projects.iter().zip(&touches).enumerate();
        let running: Vec<_> = all
            .filter(|(position, (_, touch))| touch.is_some() || dependants.positions.contains(position))
            .collect();
        if running.len() > MOST_PROJECTS {
            return Err(Fault::bad_input(format!(
                "the change touches {} projects, and a run takes up to {MOST_PROJECTS}; verify it folder by folder",
                running.len()
            )));
        }
        let mut plans = Vec::new();
        for &(position, (project, touch)) in &running {
            let folder = &project.folder;
            let label = match running.iter().filter(|(_, (other, _))| other.folder == *folder).count() {
                1 => folder.clone(),
                _ => format!("{folder} ({})", project.ecosystem.name()).trim_start().to_owned(),
            };
            let upstream = dependants
                .upstream_of(position)
                .filter_map(|used| Some((projects.get(used)?, touches.get(used)?.as_ref())));
            let is_dependant = dependants.positions.contains(&position);
            let (base, touch, inherited) =
                linked::link(survey, project, touch.as_ref(), &upstream.collect::<Vec<_>>(), is_dependant);
            plans.push(Plan::new(survey, &config, label, base, touch, inherited)?);
        }
        gaps.append(&mut dependants.gaps);
        // The projects are worked out again once the latest versions are known.
        let mut seen = BTreeSet::new();
        gaps.retain(|gap| seen.insert(gap.note.clone()));
        Ok(Self { plans, gaps, extra_seconds: config.extra_seconds(), bisects: config.bisects() })
    }
}

/// The projects in the folder, and a workspace of which it is a member.
fn within(focus: &str, mut found: Discovery) -> Discovery {
    let is_in = |folder: &str| below(focus, &inside(folder, ".")).is_some();
    found.projects.retain(|one| {
        is_in(&one.folder) || one.owns(&inside(focus, ecosystem::paths::file_name(one.project.manifest())))
    });
    found.unreadable.retain(|(folder, _)| is_in(folder));
    found
}

fn moved_packages(projects: &[Located], touches: &[Option<Touch>]) -> Vec<Option<Vec<String>>> {
    projects.iter().zip(touches).map(|(project, touch)| Some(touch.as_ref()?.packages(project))).collect()
}

pub fn discover_some(survey: &Survey) -> Result<Discovery, Fault> {
    let found = discover(survey);
    if !found.projects.is_empty() {
        return Ok(found);
    }
    let manifests = ecosystem::ALL.map(Ecosystem::manifest_names).join(", ");
    let none = || {
        Fault::bad_input(match unread::managers_in(survey, &[]).as_str() {
            "" => format!("no manifest in any folder; looked for {manifests}"),
            others => format!("no manifest that Twinrun can read, only {others}; looked for {manifests}"),
        })
    };
    Err(found.unreadable.into_iter().next().map_or_else(none, |(_, fault)| fault))
}

#[cfg(test)]
mod tests;
