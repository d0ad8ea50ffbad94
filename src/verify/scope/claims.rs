//! Which projects a named upgrade is meant for.

use std::collections::BTreeSet;

use crate::ecosystem::{self, Discovery, Located, Survey, Upgrade, is_aside};
use crate::evidence::Gap;
use crate::fault::Fault;
use crate::text::{in_folder, listed};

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

/// For each project its upgrades, and a note on each package that some project keeps as it is.
pub fn assign(
    asked: &[Upgrade],
    found: &Discovery,
    survey: &Survey,
) -> Result<(Vec<Vec<Upgrade>>, Vec<Gap>), Fault> {
    let mut upgrades = vec![Vec::<Upgrade>::new(); found.projects.len()];
    let mut gaps = Vec::new();
    for upgrade in asked {
        let mut claims = claims_on(upgrade, found)?;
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
                Some((claim, meant)) if Some(claim) == best => {
                    let name = &meant.name;
                    if own.iter().any(|known| known.name == *name) {
                        return Err(Fault::bad_input(format!("`{name}` is upgraded twice; name it once")));
                    }
                    own.push(meant);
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
    Ok((upgrades, gaps))
}

/// For each project, its claim and the upgrade as it would name it. An error unless the best claims agree.
fn claims_on(upgrade: &Upgrade, found: &Discovery) -> Result<Vec<Option<(Claim, Upgrade)>>, Fault> {
    let prefixed = upgrade
        .name
        .split_once(':')
        .filter(|(prefix, _)| ecosystem::ALL.iter().any(|one| one.name() == *prefix));
    let (only, asked) = prefixed.map_or((None, upgrade.name.as_str()), |(prefix, name)| (Some(prefix), name));
    let unprefixed = Upgrade { name: asked.to_owned(), version: upgrade.version.clone() };
    let claim_of = |located @ Located { folder, ecosystem, project, .. }: &Located| {
        if only.map_or_else(|| found.is_second_build(located), |only| only != ecosystem.name()) {
            return Ok(None);
        }
        let dependencies = project.dependencies();
        let Some(meant) = dependencies.as_meant(&unprefixed, *ecosystem)? else { return Ok(None) };
        let name = &meant.name;
        let claim =
            match (dependencies.declared.contains_key(name), dependencies.includes(name), is_aside(folder)) {
                (true, _, false) => Claim::Declares,
                (true, _, true) => Claim::AsideDeclares,
                (_, Some(true), false) => Claim::Locks,
                (_, Some(true), true) => Claim::AsideLocks,
                (_, None, false) => Claim::MayInstall,
                _ => return Ok(None),
            };
        Ok(Some((claim, meant)))
    };
    let claims: Vec<_> = found.projects.iter().map(claim_of).collect::<Result<_, Fault>>()?;
    let best = claims.iter().flatten().map(|(claim, _)| *claim).min();
    let unreadable = found.unreadable.first().filter(|(folder, _)| !is_aside(folder));
    if let Some((_, fault)) = unreadable.filter(|_| best.is_none_or(|best| best > Claim::Locks)) {
        return Err(fault.clone());
    }
    let is_best =
        |claimed: &Option<(Claim, Upgrade)>| claimed.as_ref().is_some_and(|(claim, _)| Some(*claim) == best);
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

pub fn described(project: &Located) -> String {
    format!("the {} project{}", project.ecosystem.name(), in_folder(&project.folder))
}

pub fn not_a_dependency(name: &str, projects: &[Located]) -> Fault {
    let projects = listed(projects.iter().map(described));
    Fault::bad_input(format!("`{name}` is not a dependency of {projects}, direct or transitive"))
}
