//! Hands what the sides did to the rules, and completes their answer for the receipt.

use std::collections::BTreeSet;

use super::plan::After;
use super::side_effects::side_effects;
use super::{Plan, Sides};
use crate::ecosystem::Target;
use crate::ecosystem::output::Installed;
use crate::evidence::{Arrival, Evidence, Findings, Observations, Package, judge};
use crate::report::{Conclusion, Extras, InstalledUpgrade, ProjectSummary, Side, Toolchain};
use crate::text::{counted, listed, named};

type Versions = BTreeSet<String>;

/// Each package that the run is about, as the rules and as the receipt have it.
fn packages(plan: &Plan, sides: &Sides) -> Vec<(Package, InstalledUpgrade)> {
    let before: Vec<_> =
        [&sides.before_setup.bundle.installed].into_iter().chain(&sides.before.installed).collect();
    let checked = sides.after.installed.iter().chain(&sides.after_with_base_tests.installed);
    let after: Vec<_> = [&sides.after_setup.bundle.installed].into_iter().chain(checked).collect();
    let package = |target: &Target| {
        let (from, to) = (ever_seen(&before, &target.name), ever_seen(&after, &target.name));
        let is_direct = plan.base.project.dependencies().declared.contains_key(&target.name);
        // A lockfile also lists packages for other platforms.
        if from.is_empty() && to.is_empty() && !is_direct && plan.upgrades().is_empty() {
            return None;
        }
        let (name, folder) = (target.name.clone(), plan.base.folder.clone());
        let reach = sides.reach(plan, &name).level;
        Some((
            Package { name: name.clone(), arrival: arrival(plan, target, &from, &after), reach },
            InstalledUpgrade { name, from: joined(&from), to: joined(&to), folder },
        ))
    };
    plan.targets.iter().filter_map(package).collect()
}

pub fn observe(plan: &Plan, sides: &Sides) -> Observations {
    Observations {
        before_install: sides.before_setup.ending,
        after_install: sides.after_setup.ending,
        checks: sides.results(plan),
        allowances: sides.allowances.clone(),
        packages: packages(plan, sides).into_iter().map(|(package, _)| package).collect(),
        members: plan.members_to_prove(&sides.untouched),
    }
}

pub fn conclude(plan: &Plan, sides: &Sides, seen: &Observations) -> Conclusion {
    let upgrades: Vec<_> = packages(plan, sides).into_iter().map(|(_, upgrade)| upgrade).collect();
    let reach = upgrades.iter().map(|upgrade| sides.reach(plan, &upgrade.name)).collect();
    let sole_suspect = plan.has_sole_suspect().then(|| plan.packages.clone());
    let judgement = judge(seen);
    let toolchain = toolchain(plan, sides);
    let mut notes = notes(plan, sides, &judgement.findings, &upgrades);
    let mut next = judgement.next;
    match toolchain.as_ref().and_then(Toolchain::mismatch) {
        Some(mismatch) if judgement.evidence == Evidence::Verified => notes.insert(0, mismatch),
        Some(mismatch) => next = format!("{mismatch} Rule that out first. {next}"),
        None => {}
    }
    let (evidence, reason) = (Some(judgement.evidence), Some(judgement.reason.clone()));
    Conclusion {
        culprits: sole_suspect.filter(|_| judgement.evidence == Evidence::Regression).unwrap_or_default(),
        projects: vec![ProjectSummary { evidence, reason, toolchain, ..ProjectSummary::of(&plan.base) }],
        checks: sides.checks.clone(),
        notes,
        evidence: judgement.evidence,
        reason: judgement.reason,
        next,
        findings: judgement.findings,
        upgrades,
        reach,
        extras: Extras { side_effects: side_effects(plan, sides).into_iter().collect(), ..Extras::default() },
        fix: None,
    }
}

/// The after side's, if it came as far as to tell.
fn toolchain(plan: &Plan, sides: &Sides) -> Option<Toolchain> {
    let setups = [(Side::After, &sides.after_setup), (Side::Before, &sides.before_setup)];
    let (side, version) =
        setups.into_iter().find_map(|(side, setup)| Some((side, setup.bundle.toolchain.clone()?)))?;
    let project = plan.on(side);
    let wanted = project.toolchain.as_ref();
    Some(Toolchain {
        name: project.ecosystem.toolchain_name().to_owned(),
        wanted: wanted.map(|wanted| wanted.version.clone()),
        wanted_by: wanted.map(|wanted| wanted.origin.clone()),
        as_wanted: wanted.is_none_or(|wanted| wanted.is_met_by(&version, project.ecosystem)),
        version,
    })
}

fn ever_seen(readings: &[&Option<Installed>], name: &str) -> Versions {
    readings.iter().filter_map(|reading| reading.as_ref()?.get(name)).flatten().cloned().collect()
}

fn joined(versions: &Versions) -> Option<String> {
    versions.iter().cloned().reduce(|all, next| format!("{all}, {next}"))
}

/// `readings` were taken after the install and after each check; a check can bring the old version back.
fn arrival(plan: &Plan, target: &Target, from: &Versions, readings: &[&Option<Installed>]) -> Arrival {
    let missed = |instead: &str| Arrival::Missed(instead.to_owned());
    let Some(readings) = readings.iter().map(|reading| reading.as_ref()).collect::<Option<Vec<_>>>() else {
        return missed("has a version that could not be read");
    };
    let Some(readings) = readings.iter().map(|reading| reading.get(&target.name)).collect::<Option<Vec<_>>>()
    else {
        return missed("was not installed for them");
    };
    let Some(installed) = readings.first() else { return missed("was not installed for them") };
    let mut wrong: Versions =
        readings.iter().copied().flatten().filter(|version| !installed.contains(*version)).cloned().collect();
    let (new, others): (Versions, Versions) =
        installed.iter().cloned().partition(|version| target.accepts(version, plan.base.ecosystem));
    // A part of the project that the change leaves on its old range keeps its old version.
    wrong.extend(
        others
            .into_iter()
            .filter(|version| new.is_empty() || !target.tolerates(version, plan.base.ecosystem)),
    );
    // Asked for by a tag, any version is accepted; but an old copy beside the new one is not.
    let is_loose = target.locked.is_empty() && target.kept_ranges.is_empty();
    let leftover =
        if is_loose && *installed != from { &(*installed & from) - &target.ranges } else { Versions::new() };
    match joined(&(&wrong | &leftover)) {
        Some(versions) => missed(&format!("was {versions} for them, not the new version")),
        None if *installed == from => Arrival::Unchanged(joined(installed).unwrap_or_default()),
        None => Arrival::Upgraded,
    }
}

fn notes(plan: &Plan, sides: &Sides, findings: &Findings, upgrades: &[InstalledUpgrade]) -> Vec<String> {
    let mut notes = Vec::new();
    if let After::Upgraded { edit, .. } = &plan.after {
        notes.extend(edit.notes.iter().cloned());
    }
    if let Some(at_ms) = sides.reused_from_ms {
        let time = crate::clock::rfc3339(at_ms).replace('T', " ");
        notes.push(format!("The before side is that of a run on the same files at {time:.16} UTC."));
    }
    let dependencies = plan.base.project.dependencies();
    if plan.base.project.resolve(&plan.needs(), &[]).is_some() {
        notes.push(
            "With no lockfile, versions were resolved once and both sides started from those.".to_owned(),
        );
    }
    for upgrade in plan.upgrades().iter().filter(|upgrade| !dependencies.declared.contains_key(&upgrade.name))
    {
        notes.push(format!(
            "`{}` is a transitive dependency: no manifest of the project names it.",
            upgrade.name
        ));
    }
    for same in upgrades
        .iter()
        .filter(|upgrade| upgrades.len() > 1 && upgrade.to.is_some() && upgrade.from == upgrade.to)
    {
        notes.push(format!(
            "`{}` has the same version on both sides, so the run says nothing of a newer one.",
            same.name
        ));
    }
    if !sides.untouched.is_empty() {
        let members = named(sides.untouched.iter());
        notes.push(format!(
            "Checks of {members} were left out: the upgrade changes nothing that they depend on."
        ));
    }
    if !plan.passed_over.is_empty() {
        let commands =
            listed(plan.passed_over.iter().map(|command| format!("`{}`", crate::text::clip(command, 80))));
        notes.push(format!(
            "Of what the workflows run, {commands} did not run as written. The config can name any check."
        ));
    }
    let by_counts: Vec<_> = findings.comparison.iter().filter(|check| check.compared_by_counts).collect();
    if !by_counts.is_empty() {
        let names = named(by_counts.iter().map(|check| &check.name));
        notes.push(format!(
            "The runner of {names} gave only totals, so counts were compared, not single tests."
        ));
    }
    if let ignored @ 1.. = plan.allowances.ignored_tests.len() {
        notes.push(format!("The config leaves out {}.", counted(ignored, "test")));
    }
    notes
}
