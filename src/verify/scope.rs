//! Which of a repository's projects a change touches. Most bad input is refused here, before any sandbox.

use std::collections::BTreeSet;

use super::Options;
use super::plan::{Plan, Touch};
use crate::ecosystem::paths::{below, inside};
use crate::ecosystem::{self, Config, Discovery, Ecosystem, Located, Survey, Upgrade, discover, is_aside};
use crate::fault::{Fault, FaultKind};
use crate::run::{Change, Request};
use crate::source::{Gap, Revision, Source};
use crate::text::{listed, pattern};

/// They run one after another.
const MOST_PROJECTS: usize = 30;

pub struct Scope {
    /// Never empty.
    pub(super) plans: Vec<Plan>,
    pub(super) gaps: Vec<Gap>,
    /// The config's, until `with_extras`.
    pub(super) extra_seconds: u32,
    pub(super) bisects: bool,
}

/// How surely an upgrade is meant for a project; the surest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Declares,
    Locks,
    AsideDeclares,
    /// With no lockfile, only an install can tell.
    MayInstall,
    AsideLocks,
}

impl Scope {
    pub async fn new(request: &Request, source: &impl Source) -> Result<Self, Fault> {
        let base = source.survey(Revision::Base).await?;
        match &request.change {
            Change::Upgrades(upgrades) => Self::of_upgrades(base, upgrades),
            Change::Revisions { .. } => Self::of_revisions(base, source.survey(Revision::Head).await?)
                .map_err(|fault| {
                    // The upgrade may be in what the source lacks.
                    match source.gaps().iter().find(|gap| gap.doubt.is_some()) {
                        Some(gap) if fault.kind == FaultKind::NothingToVerify => {
                            Fault::bad_input(format!("the change cannot be read whole. {}", gap.note))
                        }
                        _ => fault,
                    }
                }),
        }
    }

    pub(super) fn with_extras(mut self, asked: Options, ceiling: u32) -> Self {
        self.extra_seconds = asked.seconds.unwrap_or(self.extra_seconds).min(ceiling);
        self.bisects |= asked.bisect;
        self.plans.iter_mut().for_each(|plan| plan.is_watched = self.extra_seconds > 0);
        self
    }

    fn of_upgrades(survey: &Survey, asked: &[Upgrade]) -> Result<Self, Fault> {
        let found = discover_some(survey)?;
        let mut upgrades = vec![Vec::<Upgrade>::new(); found.projects.len()];
        let mut gaps = Vec::new();
        for upgrade in asked {
            let mut claims = claims_on(upgrade, &found)?;
            let best = claims.iter().flatten().map(|(claim, _)| *claim).min();
            let chosen: Vec<&Located> = found
                .projects
                .iter()
                .zip(&claims)
                .filter(|(_, claimed)| claimed.as_ref().map(|one| one.0) == best)
                .map(|one| one.0)
                .collect();
            // One that gets the package through a chosen project's folder is touched too.
            for (project, claimed) in found.projects.iter().zip(&mut claims) {
                if let (Some((claim @ Claim::Locks, _)), Some(best)) = (claimed, best)
                    && chosen.iter().any(|other| project.depends_on(other, survey))
                {
                    *claim = best;
                }
            }
            let mut others = Vec::new();
            for ((claimed, own), project) in claims.into_iter().zip(&mut upgrades).zip(&found.projects) {
                match claimed {
                    Some((claim, name)) if Some(claim) == best => {
                        if own.iter().any(|known| known.name == name) {
                            return Err(Fault::bad_input(format!(
                                "`{name}` is upgraded twice; name it once"
                            )));
                        }
                        own.push(Upgrade { name, version: upgrade.version.clone() });
                    }
                    Some((claim, _)) if claim != Claim::MayInstall => others.push(described(project)),
                    _ => {}
                }
            }
            if !others.is_empty() {
                let (name, others) = (&upgrade.name, listed(others));
                gaps.push(Gap::noted(format!("`{name}` was left as it is in {others}: there it is transitive, or serves examples, docs or tests.")));
            }
        }
        let unread = found.unreadable.iter().filter(|(folder, _)| !is_aside(folder));
        gaps.extend(unread.map(|(_, fault)| Gap::noted(format!("A project was not looked at: {fault}"))));
        let touches = upgrades.into_iter().map(|own| (!own.is_empty()).then_some(Touch::Upgrades(own)));
        let mut scope = Self::of(survey, found.projects, touches.collect(), gaps)?;
        Plan::share_edits(&mut scope.plans);
        Ok(scope)
    }

    fn of_revisions(base: &Survey, head: &Survey) -> Result<Self, Fault> {
        let Discovery { projects, unreadable } = discover(base);
        let edited = base.differences(head);
        let is_edited = |folder: &str| {
            edited.iter().any(|path| ecosystem::is_manifest(path) && below(folder, path).is_some())
        };
        let mut first_fault =
            unreadable.into_iter().find(|(folder, _)| is_edited(folder)).map(|(_, fault)| fault);
        let mut moved: Vec<(&Located, Located)> = Vec::new();
        for project in projects.iter().filter(|project| edited.iter().any(|path| project.owns(path))) {
            // A project among another's fixtures is one of that project's tests.
            let manifest = inside(&project.folder, project.project.manifest());
            if moved.iter().any(|(outer, _)| outer.folder != project.folder && outer.is_judge(&manifest)) {
                continue;
            }
            match Located::at(head, &project.folder, project.ecosystem) {
                Ok(None) if edited.iter().any(|path| ecosystem::is_manifest(path) && !base.has(path)) => {
                    first_fault = Some(Fault::bad_input(format!(
                        "the head moves or replaces {}, so its sides cannot be compared",
                        described(project)
                    )));
                }
                Ok(after) => moved.extend(
                    after.filter(|after| Plan::is_moved(project, after)).map(|after| (project, after)),
                ),
                Err(fault) => first_fault = Some(Fault { message: format!("in the head, {fault}"), ..fault }),
            }
        }
        if moved.is_empty() {
            return Err(first_fault.unwrap_or_else(|| {
                Fault::nothing_to_verify("the head moves no dependency of the base to another version")
            }));
        }
        let is_unrun = |path: &&String| {
            if moved
                .iter()
                .any(|(before, after)| before.owns(path) || after.owns(path) || before.is_judge(path))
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
        let unrun = listed(edited.iter().filter(is_unrun).map(|path| format!("`{path}`")));
        let gap = Gap::doubted(
            format!("The change also edits {unrun}, of a project that was not run."),
            "Verify that edit apart from the upgrade.",
        );
        let gaps = Vec::from_iter((!unrun.is_empty()).then_some(gap));
        let mut moved = moved.into_iter().peekable();
        let touches = projects.iter().map(|project| {
            let (_, after) = moved.next_if(|(before, _)| std::ptr::eq(*before, project))?;
            Some(Touch::Head { survey: head, project: after, edited: &edited })
        });
        let touches = touches.collect();
        drop(moved);
        Self::of(base, projects, touches, gaps)
    }

    fn of(
        survey: &Survey,
        projects: Vec<Located>,
        touches: Vec<Option<Touch>>,
        mut gaps: Vec<Gap>,
    ) -> Result<Self, Fault> {
        let config = Config::read(survey, &projects)?;
        let with = |is_touched| {
            projects
                .iter()
                .zip(&touches)
                .filter(move |(_, touch)| touch.is_some() == is_touched)
                .map(|one| one.0)
        };
        for project in with(false).filter(|project| !is_aside(&project.folder)) {
            gaps.extend(with(true).find(|other| project.depends_on(other, survey)).map(|other| {
                let note = format!(
                    "Nothing was run of {}, which depends by path on {}.",
                    described(project),
                    described(other)
                );
                Gap::doubted(note, "Declare or lock the package there too, so that the upgrade touches it.")
            }));
        }
        let touched: Vec<_> = projects
            .into_iter()
            .zip(touches)
            .filter_map(|(project, touch)| Some((project, touch?)))
            .collect();
        if touched.len() > MOST_PROJECTS {
            return Err(Fault::bad_input(format!(
                "the change touches {} projects, and a run takes up to {MOST_PROJECTS}; verify it folder by folder",
                touched.len()
            )));
        }
        let mut seen = BTreeSet::new();
        let shared: BTreeSet<String> = touched
            .iter()
            .map(|(project, _)| project.folder.clone())
            .filter(|folder| !seen.insert(folder.clone()))
            .collect();
        let plans = touched.into_iter().map(|(project, touch)| {
            let label = match (project.folder.as_str(), shared.contains(&project.folder)) {
                (folder, false) => folder.to_owned(),
                (folder, true) => format!("{folder} ({})", project.ecosystem.name()).trim_start().to_owned(),
            };
            Plan::new(survey, &config, label, project, touch)
        });
        Ok(Self {
            plans: plans.collect::<Result<_, _>>()?,
            gaps,
            extra_seconds: config.extra_seconds(),
            bisects: config.bisects(),
        })
    }
}

fn discover_some(survey: &Survey) -> Result<Discovery, Fault> {
    let found = discover(survey);
    if !found.projects.is_empty() {
        return Ok(found);
    }
    let manifests = ecosystem::ALL.map(Ecosystem::manifest_names).join(", ");
    let none = || Fault::bad_input(format!("no manifest in any folder; looked for {manifests}"));
    Err(found.unreadable.into_iter().next().map_or_else(none, |(_, fault)| fault))
}

/// For each project, its claim and its spelling of the package. An error unless the best claims agree.
fn claims_on(upgrade: &Upgrade, found: &Discovery) -> Result<Vec<Option<(Claim, String)>>, Fault> {
    let prefixed = upgrade
        .name
        .split_once(':')
        .filter(|(prefix, _)| ecosystem::ALL.iter().any(|one| one.name() == *prefix));
    let (only, asked) = prefixed.map_or((None, upgrade.name.as_str()), |(prefix, name)| (Some(prefix), name));
    let claim_of = |Located { folder, ecosystem, project, .. }: &Located| {
        let name =
            ecosystem.canonical_name(asked).filter(|_| only.is_none_or(|only| only == ecosystem.name()))?;
        let dependencies = project.dependencies();
        let claim =
            match (dependencies.declared.contains_key(&name), dependencies.includes(&name), is_aside(folder))
            {
                (true, _, false) => Claim::Declares,
                (true, _, true) => Claim::AsideDeclares,
                (_, Some(true), false) => Claim::Locks,
                (_, Some(true), true) => Claim::AsideLocks,
                (_, None, false) => Claim::MayInstall,
                _ => return None,
            };
        Some((claim, name))
    };
    let claims: Vec<_> = found.projects.iter().map(claim_of).collect();
    let best = claims.iter().flatten().map(|(claim, _)| *claim).min();
    let unreadable = found.unreadable.first().filter(|(folder, _)| !is_aside(folder));
    if let Some((_, fault)) = unreadable.filter(|_| best.is_none_or(|best| best > Claim::Locks)) {
        return Err(fault.clone());
    }
    let is_best =
        |claimed: &Option<(Claim, String)>| claimed.as_ref().is_some_and(|(claim, _)| Some(*claim) == best);
    let chosen: Vec<&Located> = found
        .projects
        .iter()
        .zip(&claims)
        .filter(|(_, claimed)| is_best(claimed))
        .map(|(project, _)| project)
        .collect();
    let ecosystems: BTreeSet<&str> = chosen.iter().map(|project| project.ecosystem.name()).collect();
    let places = listed(chosen.iter().map(|project| described(project)));
    match (ecosystems.first(), ecosystems.len()) {
        (None, _) => Err(not_a_dependency(asked, &found.projects)),
        (Some(first), 2..) => Err(Fault::bad_input(format!(
            "`{asked}` may mean a package of {places}; name its ecosystem, as in `{first}:{upgrade}`"
        ))),
        _ if best == Some(Claim::MayInstall) && chosen.len() > 1 => Err(Fault::bad_input(format!(
            "no manifest names `{asked}`, and {places} have no lockfile to tell which needs it; verify that folder alone"
        ))),
        _ => Ok(claims),
    }
}

fn described(project: &Located) -> String {
    let place = if project.folder.is_empty() { String::new() } else { format!(" in `{}`", project.folder) };
    format!("the {} project{place}", project.ecosystem.name())
}

pub(super) fn not_a_dependency(name: &str, projects: &[Located]) -> Fault {
    let projects = listed(projects.iter().map(described));
    Fault::bad_input(format!("`{name}` is not a dependency of {projects}, direct or transitive"))
}

#[cfg(test)]
mod tests;
