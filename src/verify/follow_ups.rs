//! What is asked of a project once its checks have run, where their results leave a question open.

use std::collections::BTreeSet;

use super::budget::Budget;
use super::install::{Retry, Setup, install_after};
use super::observations::observe;
use super::reach::{KnockOuts, knock_out};
use super::sides::Sides;
use super::steps::{Mode, Steps};
use crate::ecosystem::Upgrade;
use crate::engine::{Halt, Journal};
use crate::evidence::calls::Calls;
use crate::evidence::{Ending, files_to_ignore, tests_to_excuse};
use crate::fault::{Fault, FaultKind};
use crate::receipt::Side;
use crate::sandbox::Sandbox;
use crate::source::Source;
use crate::text::quote_all;

/// The default is that of a project of which nothing was asked.
#[derive(Default)]
pub struct FollowUps {
    pub knock_outs: KnockOuts,
    pub own_edit_fails: bool,
    pub files_apart: BTreeSet<String>,
    pub calls: Option<Calls>,
}

impl FollowUps {
    pub fn tests_to_excuse(&self, plan: &super::Plan, sides: &Sides) -> BTreeSet<String> {
        if self.files_apart.is_empty() {
            BTreeSet::new()
        } else {
            tests_to_excuse(&observe(plan, sides, self))
        }
    }
}

pub async fn follow_up(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
    budget: &Budget,
    calls: Option<Calls>,
) -> Result<FollowUps, Halt> {
    Ok(FollowUps {
        own_edit_fails: Box::pin(own_edit_fails(steps, sides)).await?,
        knock_outs: Box::pin(knock_out(steps, sides, Some(budget))).await?,
        files_apart: Box::pin(files_apart(steps, sides)).await?,
        calls,
    })
}

/// When the after side does not install: whether the same edit fails with the old versions too.
async fn own_edit_fails(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
) -> Result<bool, Halt> {
    // Parsed, since it goes into commands, and comes from a sandbox.
    let old =
        |asked: &Upgrade| format!("{}@{}", asked.name, sides.old_version(steps.plan, asked)?).parse().ok();
    let upgrades: Vec<Upgrade> = steps.plan.upgrades().iter().filter_map(old).collect();
    let is_unexplained =
        sides.installs.after.ending == Ending::Failed && sides.toolchain_need(steps.plan).is_none();
    let Some(start) = sides.installs.start.as_ref().filter(|_| is_unexplained && !upgrades.is_empty()) else {
        return Ok(false);
    };
    let Ok(plan) = steps.plan.with_only(upgrades, ", old versions".to_owned()) else { return Ok(false) };
    let start =
        steps.runner.branch(start, Side::After, &plan.step_name(Side::After, "the edit", "").name).await?;
    match install_after(&steps.with(&plan), &start, Retry::Always).await {
        Ok(Setup { ending, last, .. }) => {
            if let Some(last) = &last {
                steps.runner.retire(last).await?;
            }
            Ok(ending == Ending::Failed)
        }
        // The registry no longer offers the old version.
        Err(Halt::Fault(Fault { kind: FaultKind::BadInput, .. })) => Ok(false),
        Err(halt) => Err(halt),
    }
}

/// Of the files with tests that fail on both sides, those that import nothing which leads to an upgraded package.
async fn files_apart(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    sides: &Sides,
) -> Result<BTreeSet<String>, Halt> {
    let files = &files_to_ignore(&observe(steps.plan, sides, &FollowUps::default()));
    let Some(installed) = sides.installs.after.snapshot().filter(|_| !files.is_empty()) else {
        return Ok(BTreeSet::new());
    };
    let command = format!("/opt/twinrun/packages apart {}", quote_all(files));
    let name = steps.plan.step_name(Side::After, "follow imports", command);
    let start = steps.runner.branch(installed, Side::After, &name.id()).await?;
    let ran = steps.step(&start, name, Mode::Rebuild, &[]).await?;
    let apart = steps.bundle(&ran).await?.observed.apart;
    steps.runner.retire(&ran.snapshot).await.map(|()| &apart & files)
}
