//! Runs a part of a change as an after side of its own, against the run's before side.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::hints::Telltales;
use super::search::{Oracle, Outcome, Subset};
use crate::ecosystem::Upgrade;
use crate::engine::{Halt, Journal, Snapshot};
use crate::evidence::calls::Noise;
use crate::evidence::{Effect, Evidence, RunFacts, Symptoms, judge};
use crate::fault::{Fault, FaultKind};
use crate::receipt::{Side, TrialResult, TrialSummary};
use crate::sandbox::Sandbox;
use crate::source::Source;
use crate::verify::Plan;
use crate::verify::budget::Budget;
use crate::verify::calls::compare_calls;
use crate::verify::checks::run_checks;
use crate::verify::confirm::confirm;
use crate::verify::follow_ups::FollowUps;
use crate::verify::install::{Installs, Retry, install_after};
use crate::verify::observations::observe;
use crate::verify::reach::knock_out;
use crate::verify::side_runs::SideRuns;
use crate::verify::sides::{Runs, Sides};
use crate::verify::steps::{Pins, Steps};

const MOST_TRIALS: usize = 80;
const MOST_AT_ONCE: usize = 4;

pub enum Stop {
    Halt(Halt),
    /// The end of a sentence about the search.
    Because(String),
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        Self::Halt(halt)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Depth {
    /// What breaks as the whole change does needs no confirming.
    Quick,
    /// All that a run of its own would do.
    Whole,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Tried {
    pub effect: Effect,
    pub evidence: Evidence,
    pub reason: String,
    /// That of each package which it upgraded.
    pub packages: BTreeMap<String, Evidence>,
    /// The packages of the change whose versions differ from the before side's.
    moved: Subset,
    #[serde(default)]
    telltales: Option<Telltales>,
    /// All that was known of the before side's calls by its end. Empty if it compared none.
    #[serde(default)]
    noise: Noise,
}

pub struct Trials<'a, S, J, R> {
    pub steps: &'a Steps<'a, S, J, R>,
    pub sides: &'a Sides,
    /// Of all the run's projects, as one may depend on another by path.
    pub plans: &'a [Plan],
    pub budget: &'a Budget,
    pub run: &'a RunFacts,
    /// The version that the change gives each package.
    pub versions: BTreeMap<String, String>,
    pub whole: Symptoms,
    /// Of the latest break that a whole run has confirmed.
    pub telltales: RefCell<Option<Telltales>>,
    /// Trials compare with the same calls, so each spares the next its reruns.
    pub noise: RefCell<Noise>,
    pub hints_taken: Cell<usize>,
    pub start: RefCell<Option<Snapshot>>,
    pub done: RefCell<Vec<(Vec<Upgrade>, Depth, Tried)>>,
}

impl<S: Sandbox, J: Journal, R: Source> Trials<'_, S, J, R> {
    pub fn upgrades(&self, subset: &Subset) -> Vec<Upgrade> {
        let own = self.versions.iter().filter(|(name, _)| subset.contains(*name));
        own.map(|(name, version)| Upgrade { name: name.clone(), version: version.clone() }).collect()
    }

    fn plan(&self, upgrades: &[Upgrade], suffix: &str) -> Result<Plan, Fault> {
        let own = self.steps.plan;
        let mut plans = vec![own.with_only(upgrades.to_vec(), suffix.to_owned())?];
        let is_kin = |other: &&Plan| {
            other.label != own.label && other.base.ecosystem.name() == own.base.ecosystem.name()
        };
        for other in self.plans.iter().filter(is_kin) {
            let shared: Vec<_> =
                upgrades.iter().filter(|one| other.packages.contains(&one.name)).cloned().collect();
            plans.extend((!shared.is_empty()).then(|| other.with_only(shared, String::new())).transpose()?);
        }
        Plan::share_edits(&mut plans);
        Ok(plans.swap_remove(0))
    }

    pub fn summaries(&self) -> Vec<TrialSummary> {
        let summary = |((upgrades, _, tried), number): (&(Vec<Upgrade>, Depth, Tried), usize)| TrialSummary {
            number,
            upgrades: upgrades.iter().map(ToString::to_string).collect(),
            result: match tried.effect {
                Effect::Holds => TrialResult::Holds,
                Effect::Breaks(Symptoms::DoesNotInstall) => TrialResult::DoesNotInstall,
                Effect::Breaks(_) => TrialResult::Breaks,
                Effect::Unclear => TrialResult::Unclear,
            },
        };
        self.done.borrow().iter().zip(1..).map(summary).collect()
    }

    pub fn proof_of(&self, upgrades: &[Upgrade]) -> Option<Tried> {
        let done = self.done.borrow();
        done.iter()
            .rfind(|(own, depth, _)| own == upgrades && *depth == Depth::Whole)
            .map(|(.., tried)| tried.clone())
    }

    /// Charges `work` to the budget, if some is left.
    pub async fn spend<T>(&self, work: impl Future<Output = Result<T, Halt>>) -> Result<T, Stop> {
        if self.budget.is_spent() {
            let seconds = self.budget.time().budget;
            return Err(Stop::Because(format!("its {seconds} s of extra sandbox time were spent")));
        }
        if self.done.borrow().len() >= MOST_TRIALS {
            return Err(Stop::Because(format!("it reached {MOST_TRIALS} trials")));
        }
        Ok(self.budget.charge(self.steps.runner, work).await?)
    }

    /// Where both sides started, with the before side's downloads and builds if images branch.
    pub async fn start(&self) -> Result<Snapshot, Halt> {
        if let Some(start) = self.start.borrow().clone() {
            return Ok(start);
        }
        let warm = self.sides.runs.before.last.clone().map(Snapshot::of).or(self
            .sides
            .installs
            .before
            .snapshot()
            .cloned());
        let warm = match warm.filter(|_| self.steps.runner.sandbox.can_branch()) {
            Some(last) => self.steps.rewind(&last, "rewind for trials", Pins::Restored).await?,
            None => None,
        };
        let start = warm
            .or(self.sides.installs.start.clone())
            .ok_or_else(|| Fault::infrastructure("the run has no checkout"))?;
        Ok(self.start.borrow_mut().insert(start).clone())
    }

    pub async fn run(&self, batch: Vec<(Vec<Upgrade>, Depth)>) -> Result<Vec<Tried>, Stop> {
        let (runner, earlier) = (self.steps.runner, self.done.borrow().len());
        let work = async {
            let start = &self.start().await?;
            let trial = async |((upgrades, depth), number): (&(Vec<Upgrade>, Depth), usize)| {
                let key = format!("trial/{}/{number}", self.steps.plan.label);
                runner.once(&key, Box::pin(self.trial(start, upgrades, number, *depth))).await
            };
            runner.branches(batch.iter().zip(earlier + 1..).map(trial)).await
        };
        let mut all =
            self.spend(work).await?.into_iter().collect::<Result<Vec<_>, _>>().map_err(Stop::Because)?;
        all.iter_mut().for_each(|tried| self.noise.borrow_mut().add(std::mem::take(&mut tried.noise)));
        self.done.borrow_mut().extend(
            batch.into_iter().zip(&all).map(|((upgrades, depth), tried)| (upgrades, depth, tried.clone())),
        );
        Ok(all)
    }

    /// The inner error is a fault that ends the search, and not the run.
    async fn trial(
        &self,
        start: &Snapshot,
        upgrades: &[Upgrade],
        number: usize,
        depth: Depth,
    ) -> Result<Result<Tried, String>, Halt> {
        let plan = match self.plan(upgrades, &format!(", trial {number}")) {
            Ok(plan) => plan,
            Err(fault) => return Ok(Err(fault.message)),
        };
        let (runner, steps) = (self.steps.runner, self.steps.with(&plan));
        let retry = if depth == Depth::Whole { Retry::Always } else { Retry::IfTheRegistryIsDown };
        let start =
            runner.branch(start, Side::After, &plan.step_name(Side::After, "the upgrade", "").name).await?;
        let after_setup = match Box::pin(install_after(&steps, &start, retry)).await {
            Ok(setup) => setup,
            // The registry lists the release, and does not serve it.
            Err(Halt::Fault(Fault { kind: FaultKind::BadInput, message, .. })) => {
                let (effect, moved) = (Effect::Unclear, Subset::new());
                return Ok(Ok(Tried {
                    effect,
                    evidence: Evidence::Unverified,
                    reason: message,
                    packages: BTreeMap::new(),
                    moved,
                    telltales: None,
                    noise: Noise::default(),
                }));
            }
            Err(Halt::Fault(fault)) if !fault.is_loss => return Ok(Err(fault.message)),
            Err(halt) => return Err(halt),
        };
        let installs = Installs { after: after_setup, ..self.sides.installs.clone() };
        let (sides, early) = Box::pin(self.check(&steps, installs, depth)).await?;
        let knock_outs = match depth {
            Depth::Whole => Box::pin(knock_out(&steps, &sides, None)).await?,
            Depth::Quick => Default::default(),
        };
        let (calls, noise) = match early {
            Some(_) => Default::default(),
            None => Box::pin(compare_calls(&steps, &sides, &Default::default())).await?,
        };
        let seen = observe(&plan, &sides, &FollowUps { knock_outs, calls, ..FollowUps::default() });
        let effect = early.map_or_else(|| Effect::confirmed(&seen), Effect::Breaks);
        let Installs { before, after, .. } = &sides.installs;
        let has_moved = |name: &&String| {
            let [was, is] = [before, after].map(|setup| setup.bundle.installed.as_ref()?.get(*name));
            is.is_some() && was != is
        };
        let telltales =
            (depth == Depth::Whole).then(|| Telltales::of(runner.sandbox, &sides, &seen)).flatten();
        let answer = judge([seen], self.run);
        Ok(Ok(Tried {
            effect: if after.was_refused() { Effect::Unclear } else { effect },
            evidence: answer.evidence,
            reason: answer.reason,
            packages: answer.projects.into_iter().flat_map(|project| project.packages).collect(),
            moved: self.versions.keys().filter(has_moved).cloned().collect(),
            telltales,
            noise,
        }))
    }

    /// With what it breaks, if that was plain before every check had run and been confirmed.
    async fn check(
        &self,
        steps: &Steps<'_, S, J, R>,
        installs: Installs,
        depth: Depth,
    ) -> Result<(Sides, Option<Symptoms>), Halt> {
        let plan = steps.plan;
        let Sides { installs, runs } = Sides::unchecked(plan, installs);
        let Some(mut last) = installs.after.snapshot().cloned() else {
            return Ok((Sides { installs, runs }, None));
        };
        let mut before = self.sides.runs.before.borrowed(&plan.suffix);
        before.noise = self.noise.borrow().clone();
        let after = SideRuns::new(Side::After, &plan.suffix);
        let mut sides = Sides { installs, runs: Runs { before, after, ..runs } };
        for index in 0..sides.installs.checks.len() {
            last =
                run_checks(steps, &mut sides.runs.after, &sides.installs.checks, last, index..=index).await?;
            let mut so_far = observe(plan, &sides, &FollowUps::default());
            so_far.checks.truncate(index + 1);
            match Effect::at_first_sight(&so_far) {
                Effect::Breaks(own) if depth == Depth::Quick && self.whole.is_named_in(&own) => {
                    return steps.runner.retire(&last).await.map(|()| (sides, Some(own)));
                }
                _ => {}
            }
        }
        steps.runner.retire(&last).await?;
        Ok((confirm(steps, sides).await?, None))
    }

    fn at<'s>(&'s self, depth: Depth, subsets: &'s [Subset]) -> impl Iterator<Item = (Vec<Upgrade>, Depth)> {
        subsets.iter().map(move |subset| (self.upgrades(subset), depth))
    }
}

impl From<Tried> for Outcome {
    fn from(Tried { effect, moved, .. }: Tried) -> Self {
        Self { effect, moved }
    }
}

impl<S: Sandbox, J: Journal, R: Source> Oracle for Trials<'_, S, J, R> {
    type Stop = Stop;

    fn width(&self) -> usize {
        if self.steps.runner.sandbox.can_branch() { MOST_AT_ONCE } else { 1 }
    }

    async fn try_out(&self, subsets: &[Subset]) -> Result<Vec<Outcome>, Stop> {
        Ok(self.run(self.at(Depth::Quick, subsets).collect()).await?.into_iter().map(Outcome::from).collect())
    }

    async fn hint(&self, subset: &Subset) -> Result<Option<bool>, Stop> {
        let Some(telltales) = self.telltales.borrow().clone() else { return Ok(None) };
        let number = self.hints_taken.replace(self.hints_taken.get() + 1) + 1;
        let Ok(plan) = self.plan(&self.upgrades(subset), &format!(", hint {number}")) else {
            return Ok(None);
        };
        self.spend(async {
            Box::pin(telltales.do_worse(&self.steps.with(&plan), self.sides, &self.start().await?)).await
        })
        .await
    }

    async fn prove(&self, subset: &Subset, others: &[Subset]) -> Result<Vec<Outcome>, Stop> {
        let batch = self.at(Depth::Quick, others).chain([(self.upgrades(subset), Depth::Whole)]);
        let all = self.run(batch.collect()).await?;
        self.telltales.replace(all.last().and_then(|proof| proof.telltales.clone()));
        Ok(all.into_iter().map(Outcome::from).collect())
    }
}
