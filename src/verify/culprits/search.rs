//! Which upgrades of a group break it, and which are safe. It knows only an oracle that tries a subset.
//!
//! The group is halved while one half breaks it: two trials for each halving. When neither does, each half is
//! narrowed with the other in place. What is found is held back, the rest gets a run of its own, and if that
//! breaks too the search goes on in the rest.
//!
//! Where the oracle has hints, which cost less than trials, they say where to look first. Only trials decide.

use std::collections::{BTreeMap, BTreeSet};

use crate::evidence::{Effect, Symptoms};
use crate::receipt::{CulpritKind, CulpritSet};

/// Pairs are tried only within a set of up to this many.
const MOST_FOR_PAIRS: usize = 6;
/// A smaller group takes too few trials for hints to save any.
const FEWEST_FOR_HINTS: usize = 4;

pub type Subset = BTreeSet<String>;

#[derive(Debug, Clone)]
pub struct Outcome {
    pub effect: Effect,
    /// The subset, and the others of the group that its upgrade moved too.
    pub moved: Subset,
}

pub trait Oracle {
    type Stop;

    /// How many subsets are best tried at once.
    fn width(&self) -> usize;

    async fn try_out(&self, subsets: &[Subset]) -> Result<Vec<Outcome>, Self::Stop>;

    /// Whether it seems to break what the whole group did, or else the last subset that `prove` found broken. `None` when only a trial can tell.
    async fn hint(&self, subset: &Subset) -> Result<Option<bool>, Self::Stop>;

    /// A whole run of its own, and a trial of each of the others meanwhile. Theirs come first among the outcomes.
    async fn prove(&self, subset: &Subset, others: &[Subset]) -> Result<Vec<Outcome>, Self::Stop>;
}

/// A smallest set of upgrades that breaks the project.
struct Conflict {
    packages: Subset,
    /// Holding back any one of these is enough. If there are none, all must be.
    options: Subset,
    /// `None` for a set that breaks only for want of a package that is held back, or because it brings one along.
    kind: Option<CulpritKind>,
    /// Whether it may break only for want of another that was taken for a culprit.
    may_be_bound: bool,
}

pub struct Search<'a, O> {
    oracle: &'a O,
    all: Subset,
    /// What the whole group breaks.
    whole: Symptoms,
    known: BTreeMap<Subset, Outcome>,
    /// Those that have had a whole run.
    proven: BTreeSet<Subset>,
    conflicts: Vec<Conflict>,
    pub safe: Option<Subset>,
    /// Set when a subset can be neither blamed nor cleared.
    pub is_unclear: bool,
}

fn only(name: &str) -> Subset {
    [name.to_owned()].into()
}

/// Packages that move together mostly sort together.
fn halves(set: &Subset) -> (Subset, Subset) {
    let front: Subset = set.iter().take(set.len() / 2).cloned().collect();
    let back = set - &front;
    (front, back)
}

fn pairs(set: &Subset) -> Vec<Subset> {
    let each = set
        .iter()
        .flat_map(|one| set.iter().filter(move |other| one < *other).map(move |other| [one, other]));
    each.filter(|_| set.len() <= MOST_FOR_PAIRS).map(|pair| pair.into_iter().cloned().collect()).collect()
}

fn less_one(set: &Subset) -> Vec<Subset> {
    set.iter().map(|name| set - &only(name)).collect()
}

impl<'a, O: Oracle> Search<'a, O> {
    /// `is_known` when the upgrades alone are what broke, with no other edit beside them.
    pub fn new(oracle: &'a O, all: Subset, whole: Symptoms, is_known: bool) -> Self {
        let outcome = Outcome { effect: Effect::Breaks(whole.clone()), moved: all.clone() };
        let known = is_known.then(|| (all.clone(), outcome)).into_iter().collect();
        let (proven, conflicts, safe, is_unclear) = Default::default();
        Self { oracle, all, whole, known, proven, conflicts, safe, is_unclear }
    }

    pub fn culprits(&self) -> Vec<CulpritSet> {
        let set = |one: &Conflict| {
            Some(CulpritSet { packages: one.packages.iter().cloned().collect(), kind: one.kind? })
        };
        self.conflicts.iter().filter_map(set).collect()
    }

    /// Few packages that between them resolve every conflict.
    pub fn held(&self) -> Subset {
        let forced = self.conflicts.iter().filter(|conflict| conflict.options.is_empty());
        let mut held: Subset = forced.flat_map(|conflict| conflict.packages.clone()).collect();
        loop {
            let open: Vec<_> =
                self.conflicts.iter().filter(|conflict| conflict.packages.is_disjoint(&held)).collect();
            let resolves =
                |name: &&String| open.iter().filter(|conflict| conflict.options.contains(*name)).count();
            match open.iter().flat_map(|conflict| &conflict.options).max_by_key(resolves) {
                Some(name) => held.insert(name.clone()),
                None => return held,
            };
        }
    }

    /// What was found before a stop still holds.
    pub async fn run(&mut self) -> Result<(), O::Stop> {
        let (mut suspects, mut symptoms) = (self.all.clone(), self.whole.clone());
        loop {
            suspects = self.follow_hints(suspects, &symptoms).await?;
            let Some(found) = self.narrow(&Subset::new(), &suspects, &symptoms).await? else { return Ok(()) };
            let Some(smallest) = self.reduce(found, &symptoms).await? else { return Ok(()) };
            let conflict = self.examine(smallest, &symptoms).await?;
            self.conflicts.push(conflict);
            suspects = &self.all - &self.held();
            if suspects.is_empty() {
                return self.release_bound().await;
            }
            match self.prove(&suspects).await? {
                Effect::Breaks(others) => symptoms = others,
                Effect::Holds => {
                    self.safe = Some(suspects);
                    return self.release_bound().await;
                }
                Effect::Unclear => {
                    self.is_unclear = true;
                    return Ok(());
                }
            }
        }
    }

    /// The part of the group that the hints lead to, if a trial bears them out, and else all of it.
    async fn follow_hints(&mut self, group: Subset, symptoms: &Symptoms) -> Result<Subset, O::Stop> {
        let mut suspects = group.clone();
        while suspects.len() > 1 && group.len() >= FEWEST_FOR_HINTS {
            let (front, back) = halves(&suspects);
            let Some(seems_to_break) = self.oracle.hint(&front).await? else { break };
            suspects = if seems_to_break { front } else { back };
        }
        if suspects == group {
            return Ok(group);
        }
        // The hints are mostly right, and the rest must then have its run in any case.
        if suspects.len() == 1 && !self.known.contains_key(&suspects) {
            self.prove_beside(&group - &suspects, vec![suspects.clone()]).await?;
        }
        Ok(self.first_breaking(&[suspects], symptoms).await?.unwrap_or(group))
    }

    async fn prove(&mut self, subset: &Subset) -> Result<Effect, O::Stop> {
        let breaks = matches!(self.known.get(subset), Some(Outcome { effect: Effect::Breaks(_), .. }));
        if !breaks && !self.proven.contains(subset) {
            self.prove_beside(subset.clone(), Vec::new()).await?;
        }
        Ok(self.known.get(subset).map_or(Effect::Unclear, |outcome| outcome.effect.clone()))
    }

    async fn prove_beside(&mut self, subset: Subset, others: Vec<Subset>) -> Result<(), O::Stop> {
        let outcomes = self.oracle.prove(&subset, &others).await?;
        self.known.extend(others.into_iter().chain([subset.clone()]).zip(outcomes));
        self.proven.insert(subset);
        Ok(())
    }

    /// The first of which `is_wanted` holds. Those after it may not be tried.
    async fn first(
        &mut self,
        subsets: &[Subset],
        is_wanted: impl Fn(&Outcome) -> bool,
    ) -> Result<Option<Subset>, O::Stop> {
        loop {
            if let Some(found) = subsets.iter().find(|subset| self.known.get(*subset).is_some_and(&is_wanted))
            {
                return Ok(Some(found.clone()));
            }
            let untried = subsets.iter().filter(|subset| !self.known.contains_key(*subset));
            let batch: Vec<Subset> = untried.take(self.oracle.width()).cloned().collect();
            if batch.is_empty() {
                return Ok(None);
            }
            let outcomes = self.oracle.try_out(&batch).await?;
            self.known.extend(batch.into_iter().zip(outcomes));
        }
    }

    async fn first_breaking(
        &mut self,
        subsets: &[Subset],
        symptoms: &Symptoms,
    ) -> Result<Option<Subset>, O::Stop> {
        self.first(subsets, |outcome| matches!(&outcome.effect, Effect::Breaks(own) if own.overlap(symptoms)))
            .await
    }

    /// Those of the suspects that are needed to break it, beside the context. `None` when all of them do not.
    async fn narrow(
        &mut self,
        context: &Subset,
        suspects: &Subset,
        symptoms: &Symptoms,
    ) -> Result<Option<Subset>, O::Stop> {
        if suspects.len() <= 1 {
            return Ok(Some(suspects.clone()));
        }
        let (front, back) = halves(suspects);
        if let Some(half) = self.first_breaking(&[context | &front, context | &back], symptoms).await? {
            return Box::pin(self.narrow(context, &(&half - context), symptoms)).await;
        }
        if self.first_breaking(&[context | suspects], symptoms).await?.is_none() {
            return Ok(None);
        }
        let in_front = Box::pin(self.narrow(&(context | &back), &front, symptoms)).await?.unwrap_or(front);
        let in_back = Box::pin(self.narrow(&(context | &in_front), &back, symptoms)).await?.unwrap_or(back);
        Ok(Some(&in_front | &in_back))
    }

    /// Halving may have parted packages that can only move together, and then kept both.
    async fn reduce(&mut self, mut set: Subset, symptoms: &Symptoms) -> Result<Option<Subset>, O::Stop> {
        while set.len() > 1 {
            let mut smaller: Vec<Subset> = set.iter().map(|name| only(name)).collect();
            for subset in pairs(&set).into_iter().chain(less_one(&set)) {
                smaller.extend((subset.len() < set.len() && !smaller.contains(&subset)).then_some(subset));
            }
            let Some(found) = self.first_breaking(&smaller, symptoms).await? else { break };
            set = found;
        }
        self.first_breaking(&[set], symptoms).await
    }

    fn moved(&self, subset: &Subset) -> Subset {
        self.known.get(subset).map_or_else(|| subset.clone(), |outcome| &outcome.moved | subset)
    }

    async fn examine(&mut self, mut packages: Subset, symptoms: &Symptoms) -> Result<Conflict, O::Stop> {
        let brings_held = !self.moved(&packages).is_disjoint(&self.held());
        // What an upgrade brings along may be what breaks, or may bring the first along in turn.
        let brought: Vec<Subset> =
            (&self.moved(&packages) - &packages).iter().map(|name| only(name)).collect();
        let asked = packages.clone();
        for other in brought.into_iter().filter(|_| !brings_held) {
            if self.first_breaking(std::slice::from_ref(&other), symptoms).await?.is_some() {
                if self.moved(&other).len() < self.moved(&asked).len() {
                    return Box::pin(self.examine(other, symptoms)).await;
                }
                packages.extend(other);
            }
        }
        let holds_without = |name: &&String| {
            let rest = &packages - &only(name);
            self.known
                .get(&rest)
                .is_some_and(|outcome| outcome.effect == Effect::Holds && !outcome.moved.contains(*name))
        };
        let options: Subset = packages.iter().filter(holds_without).cloned().collect();
        let kind = match (packages.len(), options.len()) {
            (1, _) => CulpritKind::Alone,
            (_, 0) => CulpritKind::Inseparable,
            _ => CulpritKind::OnlyTogether,
        };
        let is_at_fault = !brings_held && (self.whole.mask(symptoms) || self.whole.overlap(symptoms));
        let own = self.known.get(&asked).map(|outcome| &outcome.effect);
        let may_be_bound =
            packages.len() == 1 && !matches!(own, Some(Effect::Breaks(own)) if self.whole.cover(own));
        Ok(Conflict { packages, options, kind: is_at_fault.then_some(kind), may_be_bound })
    }

    /// Two packages that each break it alone may be fine together.
    async fn release_bound(&mut self) -> Result<(), O::Stop> {
        loop {
            let bound = self.conflicts.iter().filter(|conflict| conflict.may_be_bound);
            let (bound, held): (Subset, _) =
                (bound.flat_map(|conflict| conflict.packages.clone()).collect(), self.held());
            let safe = &self.all - &held;
            let mut wider: Vec<Subset> = Vec::new();
            for group in [bound.clone()].into_iter().chain(less_one(&bound)).chain(pairs(&bound)) {
                let subset = &safe | &group;
                wider
                    .extend((group.len() > 1 && group != held && !wider.contains(&subset)).then_some(subset));
            }
            let Some(subset) = self.first(&wider, |outcome| outcome.effect == Effect::Holds).await? else {
                return Ok(());
            };
            if self.prove(&subset).await? != Effect::Holds {
                return Ok(());
            }
            self.conflicts.retain(|conflict| !conflict.packages.is_subset(&subset));
            // Those that remain are what stays out.
            self.conflicts.iter_mut().for_each(|conflict| conflict.options = &conflict.options - &subset);
            self.safe = Some(subset);
        }
    }
}

#[cfg(test)]
mod tests;
