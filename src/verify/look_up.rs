//! Turns "the latest" into a version, by asking the registry from a sandbox in which the project is installed.

use super::caches::{Caches, Checkout, check_out_with};
use super::install::install_before;
use super::steps::{Mode, Steps};
use super::{Plan, Scope, Settings};
use crate::ecosystem::{LATEST, Upgrade, releases};
use crate::engine::{Halt, Journal, PartEnd, Runner};
use crate::evidence::Ending;
use crate::evidence::Gap;
use crate::fault::Fault;
use crate::receipt::{Outdated, Safety, Side};
use crate::sandbox::Sandbox;
use crate::source::{Revision, Source};
use crate::text::{last_lines, named, quote, quote_all};

/// What was found of one project.
#[derive(Default)]
struct Found {
    outdated: Vec<Outdated>,
    current: Vec<Upgrade>,
    unlisted: Vec<String>,
}

/// With `only_outdated`, what has no newer release is dropped.
pub async fn settle<S: Sandbox, J: Journal, R: Source>(
    runner: &Runner<'_, S, J>,
    source: &R,
    settings: Settings<'_>,
    mut scope: Scope,
    only_outdated: bool,
) -> Result<(Scope, Vec<Outdated>), Halt> {
    let is_open = |plan: &Plan, one: &Upgrade| {
        one.version == LATEST && (only_outdated || !plan.base.ecosystem.knows_latest())
    };
    if !scope.plans.iter().any(|plan| plan.upgrades().iter().any(|one| is_open(plan, one))) {
        return Ok((scope, Vec::new()));
    }
    let (mut upgrades, mut outdated, mut unlisted) = (Vec::new(), Vec::new(), Vec::new());
    let ends = runner.parts(
        "look-up",
        scope.plans.iter().collect(),
        settings.projects_at_once,
        async |runner, plan| {
            let (open, settled): (Vec<_>, Vec<_>) =
                plan.upgrades().iter().cloned().partition(|one| is_open(plan, one));
            let own = Plan { suffix: ", look-up".to_owned(), ..plan.clone() };
            Ok((settled, Box::pin(look_up(&Steps { runner, plan: &own, source }, &open, settings)).await?))
        },
    );
    for end in ends.await? {
        let (mut settled, found) = match end {
            PartEnd::Done(done) => done,
            PartEnd::Failed(fault) => return Err(fault.into()),
            PartEnd::NotBegun => continue,
        };
        settled.extend(
            found.outdated.iter().map(|one| Upgrade { name: one.name.clone(), version: one.to.clone() }),
        );
        settled.extend(found.current.into_iter().filter(|_| !only_outdated));
        upgrades.push(settled);
        outdated.extend(found.outdated.into_iter().filter(|_| only_outdated));
        unlisted.extend(found.unlisted);
    }
    if !unlisted.is_empty() {
        let names = named(unlisted.iter());
        if outdated.is_empty() {
            return Err(Fault::infrastructure(format!("the registry lists no release of {names}")).into());
        }
        scope.gaps.push(Gap::noted(format!("The registry lists no release of {names}, so none was tried.")));
    }
    let scope = scope.with_upgrades(source.survey(Revision::Base).await?, upgrades)?;
    Ok((scope.unless_empty("every direct dependency is at its latest version")?, outdated))
}

async fn look_up(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    open: &[Upgrade],
    settings: Settings<'_>,
) -> Result<Found, Halt> {
    let mut found = Found::default();
    if open.is_empty() {
        return Ok(found);
    }
    let start = Box::pin(super::provide::starting_image(steps, settings.images)).await?;
    let caches = Caches::of(steps, settings.reuse, &start.image).await?;
    let Checkout { mut setup, has_caches } = Box::pin(check_out_with(steps, caches.as_ref(), &start)).await?;
    if let Some(start) = setup.snapshot() {
        setup = Box::pin(install_before(steps, start)).await?;
    }
    let (Some(snapshot), Some(installed)) = (setup.snapshot(), &setup.bundle.installed) else {
        if let Some(caches) = caches.filter(|_| has_caches) {
            return Err(caches.give_up().await);
        }
        let why = &setup.log_end;
        return Err(Fault::bad_input(format!(
            "the project does not install, so its versions are unknown:\n{why}"
        ))
        .into());
    };
    // One that is not installed is for another platform, or of an extra that no check needs.
    let versions: Vec<_> = open
        .iter()
        .filter_map(|one| {
            Some((&one.name, releases::newest(steps.plan.base.ecosystem, installed.get(&one.name)?)?))
        })
        .collect();
    let words = quote_all(versions.iter().flat_map(|(name, version)| [name, version]));
    let oldest = steps.plan.base.project.oldest_toolchain();
    let setting = oldest.map(|version| format!("OLDEST_TOOLCHAIN={} ", quote(version))).unwrap_or_default();
    let command = format!("{setting}/opt/twinrun/packages latest {words}");
    let name = steps.plan.step_name(Side::Before, "releases", command);
    let ran = steps.step(snapshot, name, Mode::Resolve, &[]).await?;
    let all = steps.bundle(&ran).await?.observed.releases;
    steps.runner.retire(&ran.snapshot).await?;
    if ran.ending != Ending::Passed {
        let why = last_lines(&ran.finished.log, 8);
        return Err(
            Fault::infrastructure(format!("the latest versions could not be looked up:\n{why}")).into()
        );
    }
    for (name, from) in versions {
        // Parsed, since it goes into commands, and comes from a sandbox.
        let upgrade = |version: &str| format!("{name}@{version}").parse::<Upgrade>().ok();
        match all.get(name).map(|listed| {
            releases::latest(steps.plan.base.ecosystem, listed, from).as_deref().and_then(upgrade)
        }) {
            None => found.unlisted.push(name.clone()),
            Some(None) => found.current.extend(upgrade(from)),
            Some(Some(Upgrade { name, version: to })) => {
                let (from, folder) = (from.clone(), steps.plan.base.folder.clone());
                found.outdated.push(Outdated { name, from, to, folder, safety: Safety::Unknown });
            }
        }
    }
    Ok(found)
}
