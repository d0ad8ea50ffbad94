//! What the sides of a project did, as facts for the rules.

use std::collections::{BTreeMap, BTreeSet};

use super::Plan;
use super::follow_ups::FollowUps;
use super::install::{Installs, Setup};
use super::reach::{KnockOuts, reach_of};
use super::sides::Sides;
use crate::ecosystem::output::Installed;
use crate::ecosystem::{Target, Upgrade, is_manifest, is_seldom_built, releases};
use crate::evidence::{
    Allowances, CheckResults, Ending, Fact, Observations, Package, Rewritten, Toolchain, ToolchainNeed,
    VersionChange, Versions, telling_line_of_install,
};
use crate::receipt::Side;

pub fn observe(plan: &Plan, sides: &Sides, asked: &FollowUps) -> Observations {
    let [was, is] = [Side::Before, Side::After].map(|side| sides.unapplied_patches(plan, side));
    let checks = sides.results(plan);
    let (unrun_commands, further_tests) = unrun_and_further(plan, sides, &checks);
    Observations {
        label: plan.label.clone(),
        before_install: sides.installs.before.ending,
        after_install: sides.installs.after.ending,
        refused_before: sides.installs.before.refused.clone(),
        install_says: [&sides.installs.before, &sides.installs.after]
            .into_iter()
            .find(|install| install.ending == Ending::Failed)
            .map(|install| telling_line_of_install(&install.log_end))
            .unwrap_or_default(),
        unrun_commands,
        further_tests,
        checks,
        allowances: Allowances { moves_runner: moves_runner(plan, sides), ..sides.runs.allowances.clone() },
        packages: plan
            .targets
            .iter()
            .filter_map(|target| package(plan, sides, &asked.knock_outs, target))
            .collect(),
        members: plan.members_to_prove(&sides.installs.untouched),
        toolchain: toolchain(plan, sides),
        toolchain_need: sides.toolchain_need(plan),
        dropped_patches: Fact::reported(is.map(|is| &is - &was.unwrap_or_default())),
        installs_rewrote: Fact::reported(
            sides.rewritten_by_install(plan, Side::Before).zip(sides.rewritten_by_install(plan, Side::After)),
        ),
        own_edit_fails: asked.own_edit_fails,
        is_needed_as_group: asked.knock_outs.is_needed_as_group,
        is_dependant: plan.is_dependant,
        is_example: plan.is_dependant && is_seldom_built(&plan.base.folder),
        files_apart: asked.files_apart.clone(),
        calls: asked.calls.clone(),
        unbuilt: sides.runs.after.observed.iter().flat_map(|seen| &seen.unbuilt).cloned().collect(),
    }
}

/// Of the workflows' test commands that did not run: those whose tests no check reported, and all that are not
/// known to be made up for.
fn unrun_and_further(
    plan: &Plan,
    sides: &Sides,
    checks: &[CheckResults],
) -> (BTreeSet<String>, BTreeSet<String>) {
    if plan.passed_over.is_empty() && plan.left_out.is_empty() {
        return Default::default();
    }
    let cases = checks.iter().filter_map(|check| check.before.first()).flat_map(|first| first.tests.cases());
    let files: BTreeSet<&str> = cases.map(|case| case.file.as_str()).collect();
    let mut covered: Vec<&str> = files.into_iter().filter(|file| plan.base.ecosystem.is_code(file)).collect();
    // Totals, or the names of classes or packages, cannot tell which files ran.
    if covered.is_empty() {
        covered.push("");
    }
    covered.extend(sides.installs.untouched.iter().map(String::as_str));
    let (made_up_for, unrun): (Vec<_>, Vec<_>) =
        plan.left_out.iter().partition(|one| one.is_covered_by(&covered));
    let further =
        plan.passed_over.iter().filter(|one| !made_up_for.iter().any(|known| known.command == **one));
    let shown = |command: &String| crate::text::clip(command, 80).replace('`', "'");
    (unrun.iter().map(|one| shown(&one.command)).collect(), further.map(shown).collect())
}

/// Whether a runner that the checks use, or one that an upgraded package brings, has moved.
fn moves_runner(plan: &Plan, sides: &Sides) -> bool {
    let Installs { before, after, .. } = &sides.installs;
    let is_used = |name: &String| sides.runs.after.observed.iter().any(|seen| seen.uses.contains_key(name));
    let [was, is] = [before, after].map(|setup| setup.bundle.observed.inventory.as_ref());
    let has_moved = |(name, own): (&String, _)| {
        plan.base.ecosystem.names_tests(name)
            && was.and_then(|was| was.get(name)).is_some_and(|old| old != own)
            && (is_used(name) || !plan.packages.contains(name))
    };
    is.into_iter().flatten().any(has_moved)
}

impl Sides {
    /// Those of the package after the install, and after each check.
    fn readings(&self, side: Side) -> impl Iterator<Item = &Option<Installed>> {
        let (setup, side_runs) = self.of(side);
        let with_base_tests = self.runs.with_base_tests.installed.iter().filter(move |_| side == Side::After);
        [&setup.bundle.installed].into_iter().chain(&side_runs.installed).chain(with_base_tests)
    }

    pub fn versions_seen(&self, side: Side, name: &str) -> BTreeSet<String> {
        self.readings(side).filter_map(|reading| reading.as_ref()?.get(name)).flatten().cloned().collect()
    }

    /// That of the copy which the upgrade moves.
    pub fn old_version(&self, plan: &Plan, upgrade: &Upgrade) -> Option<String> {
        let (all, target) =
            (self.versions_seen(Side::Before, &upgrade.name), plan.base.project.target(upgrade));
        releases::newest(
            plan.base.ecosystem,
            all.iter().filter(|version| !target.tolerates(version, plan.base.ecosystem)),
        )
        .cloned()
    }

    pub fn rewritten_by_install(&self, plan: &Plan, side: Side) -> Option<Rewritten> {
        let mut files = self.of(side).0.bundle.observed.rewritten.clone()?;
        files.retain(|path, _| !plan.is_of_the_install(path) && !is_manifest(path));
        Some(files)
    }

    /// Whether a group's install only warned of the need, and of no package that a failing check's log leads into.
    fn is_mere_warning(&self, plan: &Plan) -> bool {
        let (setup, runs) = self.of(Side::After);
        let installed = setup.bundle.observed.inventory.iter().flat_map(BTreeMap::keys);
        let mut warned = installed.filter(|name| setup.log.contains(&format!("{name}@")));
        let failures = || runs.endings().filter(|(ending, _)| *ending != Ending::Passed).map(|(_, log)| log);
        setup.ending == Ending::Passed
            && plan.packages.len() > 1
            && failures().all(|log| plan.base.ecosystem.toolchain_needed(log).is_none())
            && !warned.any(|name| failures().any(|log| log.contains(&format!("/{name}/"))))
    }

    /// `None` when the side's versions are unknown.
    pub fn unapplied_patches(&self, plan: &Plan, side: Side) -> Option<BTreeSet<String>> {
        let Setup { bundle, log, .. } = self.of(side).0;
        Some(plan.on(side).project.unapplied_patches(bundle.installed.as_ref()?, log).into_iter().collect())
    }

    pub fn toolchain_need(&self, plan: &Plan) -> Option<ToolchainNeed> {
        let head = plan.on(Side::After);
        let needs = |side: Side| -> Vec<String> {
            let (setup, side_runs) = self.of(side);
            let failed =
                side_runs.endings().filter(|(ending, _)| *ending == Ending::Failed).map(|(_, log)| log);
            let by_checks = failed.filter_map(|log| head.ecosystem.toolchain_needed(log));
            setup.toolchain_needed.iter().cloned().chain(by_checks).collect()
        };
        let version =
            needs(Side::After).into_iter().find(|version| !needs(Side::Before).contains(version))?;
        let wanted = head.toolchain.as_ref().map(|wanted| wanted.version.as_str());
        Some(ToolchainNeed {
            name: head.ecosystem.toolchain_name().to_owned(),
            supported: head.project.oldest_toolchain().or(wanted).map(str::to_owned),
            keeps_older_release: head.project.keeps_older_releases(&plan.packages, &version),
            is_mere_warning: self.is_mere_warning(plan),
            version,
        })
    }
}

/// `None` for what is no member of the change on this platform.
fn package(plan: &Plan, sides: &Sides, knock_outs: &KnockOuts, target: &Target) -> Option<Package> {
    let (name, ecosystem) = (&target.name, plan.base.ecosystem);
    let [from, to] = [Side::Before, Side::After].map(|side| sides.versions_seen(side, name));
    let is_direct = plan.base.project.dependencies().declared.contains_key(name);
    // A lockfile also lists packages, and versions of them, for other platforms.
    let is_for_others =
        from == to && (from.is_empty() || (target.locked.len() > to.len() && target.locked.is_superset(&to)));
    if is_for_others && !is_direct && plan.upgrades().is_empty() {
        return None;
    }
    let among =
        |holds: &dyn Fn(&String) -> bool| to.iter().filter(|version| holds(version)).cloned().collect();
    let is_loose = target.locked.is_empty() && target.kept_ranges.is_empty();
    let after = sides
        .readings(Side::After)
        .map(|reading| Some(reading.as_ref()?.get(name).cloned().unwrap_or_default()));
    let after = after.collect::<Option<_>>().filter(|_| sides.installs.before.bundle.installed.is_some());
    let versions = Fact::reported(after.map(|after| Versions {
        before: from,
        after,
        asked: among(&|version| target.accepts(version, ecosystem)),
        kept: among(&|version| target.tolerates(version, ecosystem)),
        loosely_asked: among(&|version| is_loose && !target.ranges.contains(version)),
    }));
    let reach = reach_of(name, plan, sides, knock_outs);
    Some(Package {
        name: name.clone(),
        change: VersionChange::of(&versions),
        versions,
        reach: reach.level,
        is_declared: is_direct,
        importer: reach.importers.into_iter().next(),
    })
}

/// The after side's, if it came as far as to tell.
fn toolchain(plan: &Plan, sides: &Sides) -> Option<Toolchain> {
    let told = |side| Some((plan.on(side), sides.of(side).0.bundle.toolchain.clone()?));
    let (project, version) = told(Side::After).or_else(|| told(Side::Before))?;
    let wanted = project.toolchain.as_ref();
    Some(Toolchain {
        name: project.ecosystem.toolchain_name().to_owned(),
        wanted: wanted.map(|wanted| wanted.version.clone()),
        wanted_by: wanted.map(|wanted| wanted.origin.clone()),
        as_wanted: wanted.is_none_or(|wanted| wanted.is_met_by(&version, project.ecosystem)),
        version,
    })
}
