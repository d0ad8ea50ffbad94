//! Puts the rules' answer together with all else that a receipt says of the projects.

use std::borrow::Cow;

use super::Plan;
use super::follow_ups::FollowUps;
use super::observations::observe;
use super::plan::After;
use super::provide;
use super::reach::reach_of;
use super::side_effects::side_effects;
use super::sides::Sides;
use crate::ecosystem::Check;
use crate::evidence::{
    Answer, Judgement, Observations, ProjectRecord, RECORD_FORMAT, RunFacts, joined, judge,
};
use crate::receipt::{
    Conclusion, InstalledUpgrade, Outdated, ProjectSummary, Reach, Safety, Side, SideEffects, VerifyDetails,
};
use crate::text::{clip, listed, named};

/// All that is kept of a project that has run.
pub struct Part {
    /// `None` once the record says as much.
    seen: Option<Observations>,
    pub record: Option<ProjectRecord>,
    project: ProjectSummary,
    checks: Vec<Check>,
    upgrades: Vec<InstalledUpgrade>,
    reach: Vec<Reach>,
    side_effects: Option<SideEffects>,
    notes: Vec<String>,
    /// The one package at fault, if there is a regression.
    sole_suspect: Option<String>,
}

impl Part {
    pub fn of(plan: &Plan, sides: &Sides, asked: &FollowUps) -> Self {
        let seen = observe(plan, sides, asked);
        let names = || seen.packages.iter().map(|package| package.name.as_str());
        let reach = |name| Reach {
            calls: asked.calls.as_ref().and_then(|calls| calls.packages.get(name)).cloned(),
            ..reach_of(name, plan, sides, &asked.knock_outs)
        };
        Self {
            record: ProjectRecord::of(&seen),
            project: ProjectSummary {
                toolchain: seen.toolchain.clone(),
                services: provide::services(plan, sides),
                builds: provide::builds(sides),
                ..ProjectSummary::of(&plan.base)
            },
            checks: sides.installs.checks.clone(),
            upgrades: names().map(|name| upgrade(plan, sides, name)).collect(),
            reach: names().map(reach).collect(),
            side_effects: side_effects(plan, sides),
            notes: notes(plan, sides),
            sole_suspect: plan.packages.first().filter(|_| plan.has_sole_suspect()).cloned(),
            seen: Some(seen),
        }
    }

    pub fn seen(&self) -> Cow<'_, Observations> {
        let recorded = || self.record.as_ref().and_then(|record| record.observations(RECORD_FORMAT));
        self.seen.as_ref().map_or_else(|| Cow::Owned(recorded().unwrap_or_default()), Cow::Borrowed)
    }

    /// A Worker cannot hold the tests of many projects, and a record lacks only the messages of failures.
    pub fn keep_only_the_record(&mut self) {
        self.seen.take_if(|_| self.record.is_some());
    }
}

pub fn answer(parts: &[Part], run: &RunFacts) -> Answer {
    judge(parts.iter().map(Part::seen), run)
}

/// `outdated` are rated by their projects' evidence.
pub fn conclude(parts: &[Part], run: &RunFacts, mut outdated: Vec<Outdated>) -> Conclusion {
    let Answer { evidence, reason, next, findings, projects } = answer(parts, run);
    let judged = || parts.iter().zip(&projects);
    let is_common = |note| judged().all(|(part, own)| part.notes.contains(note) || own.notes.contains(note));
    let notes = judged().flat_map(|(part, own)| {
        let placed = move |note| {
            if is_common(note) { String::clone(note) } else { format!("{}: {note}", own.place()) }
        };
        own.notes.iter().chain(&part.notes).map(placed)
    });
    let regressed = judged().filter(|(_, own)| own.evidence.has_culprits());
    let summary = |(part, own): (&Part, &Judgement)| ProjectSummary {
        evidence: Some(own.evidence),
        reason: Some(own.reason.clone()),
        ..part.project.clone()
    };
    for one in &mut outdated {
        let own = judged().filter(|(part, _)| part.project.folder == one.folder);
        one.safety = Safety::of(own.filter_map(|(_, own)| own.packages.get(&one.name)).next());
    }
    Conclusion {
        evidence,
        reason,
        next,
        findings,
        fix: None,
        notes: distinct(notes.chain(run.gaps.iter().map(|gap| gap.note.clone()))),
        culprits: distinct(regressed.filter_map(|(part, _)| part.sole_suspect.clone())),
        reach: distinct(parts.iter().flat_map(|part| part.reach.clone())),
        verify: VerifyDetails {
            side_effects: parts.iter().filter_map(|part| part.side_effects.clone()).collect(),
            outdated,
            ..VerifyDetails::default()
        },
        upgrades: parts.iter().flat_map(|part| part.upgrades.clone()).collect(),
        projects: judged().map(summary).collect(),
        checks: parts.iter().flat_map(|part| part.checks.clone()).collect(),
    }
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}

/// For a side that did not install, the version is the one that it asks for.
fn upgrade(plan: &Plan, sides: &Sides, name: &str) -> InstalledUpgrade {
    let [before, after] = [&sides.installs.before, &sides.installs.after]
        .map(|setup| setup.snapshot().is_some() || setup.bundle.installed.is_some());
    let base = plan.base.project.dependencies();
    let stated_before =
        || joined(base.locked.as_ref().and_then(|all| all.get(name)).or(base.declared.get(name))?);
    let stated_after = || {
        let target = plan.targets.iter().find(|target| target.name == name)?;
        joined(&target.locked).or(joined(&target.ranges))
    };
    InstalledUpgrade {
        name: name.to_owned(),
        from: if before { joined(&sides.versions_seen(Side::Before, name)) } else { stated_before() },
        to: if after { joined(&sides.versions_seen(Side::After, name)) } else { stated_after() },
        folder: plan.base.folder.clone(),
    }
}

fn notes(plan: &Plan, sides: &Sides) -> Vec<String> {
    let mut notes = provide::notes(plan, sides);
    if let After::Upgraded { edit, .. } = &plan.after {
        notes.extend(edit.notes.iter().cloned());
    }
    if plan.suffix.contains(super::UNRECORDED) {
        notes.push("Recording calls made a check fail before the upgrade, so the checks' results are from runs without it.".to_owned());
    }
    if let Some(at_ms) = sides.runs.reused_from_ms {
        let time = crate::clock::rfc3339(at_ms).replace('T', " ");
        notes.push(format!("The before side is that of a run on the same files at {time:.16} UTC."));
    }
    let dependencies = plan.base.project.dependencies();
    if plan.base.project.resolve(&plan.needs(), &[]).is_some() {
        notes.push(
            "The install uses no lockfile, so versions were resolved once and both sides started from those."
                .to_owned(),
        );
    }
    for upgrade in plan.upgrades().iter().filter(|upgrade| !dependencies.declared.contains_key(&upgrade.name))
    {
        notes.push(format!(
            "`{}` is a transitive dependency: no manifest of the project names it.",
            upgrade.name
        ));
    }
    if !sides.installs.untouched.is_empty() {
        let members = named(sides.installs.untouched.iter());
        notes.push(format!(
            "Checks of {members} were left out: the upgrade changes nothing that they depend on."
        ));
    }
    if !plan.passed_over.is_empty() {
        let commands = listed(plan.passed_over.iter().map(|command| format!("`{}`", clip(command, 80))));
        notes.push(format!(
            "Of what the workflows run, {commands} did not run as written. The config can name any check."
        ));
    }
    notes
}
