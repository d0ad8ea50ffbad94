//! One pass over a run's journal: what it has stored, and whether it must stop.
//!
//! When the sandbox service loses something that the run stands on, the run starts again in a new *round*, which has
//! its own journal entries, step ids and markers.

use std::cell::{Cell, RefCell};
use std::convert::Infallible;
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{Either, join_all, select};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::turns::{OwnTurn, Turns};
use super::{Halt, Journal};
use crate::fault::Fault;
use crate::receipt::{Receipt, Update};
use crate::sandbox::{LOGINS_VARIABLE, Sandbox, Visibility};
use crate::signal::Signal;
use crate::{clock, text};

/// Raise it when the pipelines can no longer go on from what an earlier release journaled. A run that such a
/// deploy catches then starts a new round.
const JOURNAL_FORMAT: u32 = 2;
const ROUND_KEY: &str = "round";
const MOST_ROUNDS: u32 = 3;

#[derive(Clone, Default)]
pub struct Identity {
    pub run_id: String,
    /// Runs of one repository share its turns at the slots.
    pub repository: String,
    pub started_ms: u64,
}

impl Identity {
    pub fn of(receipt: &Receipt) -> Self {
        // The App names a run `OWNER/NAME#PULL` or `OWNER/NAME, merge queue`.
        let repository = receipt.subject.split(['#', ',']).next().unwrap_or_default().to_lowercase();
        Self { run_id: receipt.id.clone(), repository, started_ms: clock::epoch_ms(&receipt.started_at) }
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
struct Round {
    /// From 1.
    number: u32,
    format: u32,
}

pub struct Runner<'a, S, J> {
    pub sandbox: &'a S,
    pub journal: &'a J,
    pub(super) identity: Identity,
    round: Round,
    /// Set by the host, or by the first branch of the pipeline that cannot go on, so that the others stop too.
    stop: RefCell<Option<Halt>>,
    stopping: Signal,
    turns: Rc<Turns>,
    /// The part of the run that it is for. Empty for the whole.
    pub part: String,
    /// Of the run's code. Until it is known, that gets the least.
    pub visibility: Cell<Visibility>,
}

impl<'a, S: Sandbox, J: Journal> Runner<'a, S, J> {
    /// The variable that lets a command with the network use this ecosystem's logins. Only private code does.
    pub fn logins_of(&self, ecosystem: &str) -> Option<(String, String)> {
        (self.visibility.get() == Visibility::Private)
            .then(|| (LOGINS_VARIABLE.to_owned(), ecosystem.to_owned()))
    }

    pub fn new(sandbox: &'a S, journal: &'a J, identity: Identity) -> Result<Self, Fault> {
        let round = Round { number: 1, format: JOURNAL_FORMAT };
        let mut runner = Self {
            sandbox,
            journal,
            identity,
            round,
            stop: RefCell::default(),
            stopping: Signal::default(),
            turns: Rc::default(),
            part: String::new(),
            visibility: Cell::new(Visibility::Public),
        };
        match runner.load(ROUND_KEY)? {
            Some(round) => runner.round = round,
            None => runner.store(ROUND_KEY, &runner.round)?,
        }
        if runner.round.format != JOURNAL_FORMAT {
            runner.halt(Fault::loss("Twinrun was updated, and cannot go on from the steps so far").into());
        }
        Ok(runner)
    }

    /// One that can halt by itself.
    pub(super) fn for_part(&self, name: &str) -> Self {
        Self {
            identity: self.identity.clone(),
            stop: self.stop.clone(),
            stopping: Signal::default(),
            turns: Rc::clone(&self.turns),
            part: name.to_owned(),
            visibility: self.visibility.clone(),
            ..*self
        }
    }

    pub(super) async fn pass_halts_to(&self, part: &Self) -> Infallible {
        let pass_on = || {
            self.may_continue().unwrap_or_else(|halt| part.halt(halt));
            None
        };
        self.stopping.until(pass_on).await
    }

    /// Waits until no other branch is busy with this subject.
    pub async fn turn(&self, subject: &str) -> OwnTurn<'_> {
        self.turns.take(subject).await
    }

    pub fn is_first_round(&self) -> bool {
        self.round.number == 1
    }

    pub fn has_rounds_left(&self) -> bool {
        self.round.number < MOST_ROUNDS
    }

    /// The next runner on this journal starts from nothing. This one is spent.
    pub fn begin_next_round(&self, reason: &Fault) -> Result<(), Fault> {
        let number = self.round.number + 1;
        self.journal.publish(&Update::Restart { round: number, reason: reason.message.clone() })?;
        self.store(ROUND_KEY, &Round { number, format: JOURNAL_FORMAT })
    }

    /// A step's id or a journal's key, as this round has it.
    pub(super) fn in_round(&self, name: &str) -> String {
        if self.is_first_round() { name.to_owned() } else { format!("{name} (round {})", self.round.number) }
    }

    /// Unique to the run, the round and the step. Sandboxes see it, so it does not give the run's id away.
    pub fn marker(&self, step_id: &str) -> String {
        self.marker_of(&self.in_round(step_id))
    }

    pub(super) fn marker_of(&self, id_in_round: &str) -> String {
        format!("{:.32}", text::sha256(format!("{}\n{id_in_round}", self.identity.run_id)))
    }

    /// An effect that is safe to repeat. Its first result is stored and returned for the rest of the round.
    pub async fn once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        effect: impl Future<Output = Result<T, Halt>>,
    ) -> Result<T, Halt> {
        self.once_per_run(&self.in_round(key), effect).await
    }

    /// For a result that names nothing in the sandbox service.
    pub async fn once_per_run<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        effect: impl Future<Output = Result<T, Halt>>,
    ) -> Result<T, Halt> {
        let _turn = self.turn(key).await;
        if let Some(stored) = self.load(key)? {
            return Ok(stored);
        }
        let value = effect.await?;
        self.store(key, &value)?;
        Ok(value)
    }

    /// An effect that is paid for once begun. None begins when the run must stop, and a pause waits for its end.
    pub async fn costly<T>(&self, effect: impl Future<Output = T>) -> Result<T, Halt> {
        self.may_continue()?;
        let ended = self.stopping.until(|| self.stop.borrow().clone().filter(|halt| *halt != Halt::Pause));
        match select(pin!(effect), pin!(ended)).await {
            Either::Left((value, _)) => Ok(value),
            Either::Right((halt, _)) => Err(halt),
        }
    }

    /// A `costly` effect that no restart begins again. `None` when one came between its start and its end.
    pub async fn at_most_once<T: Serialize + DeserializeOwned>(
        &self,
        key: &str,
        effect: impl Future<Output = T>,
    ) -> Result<Option<T>, Halt> {
        if let Some(stored) = self.load::<Vec<T>>(key)? {
            return Ok(stored.into_iter().next());
        }
        self.may_continue()?;
        self.store(key, &Vec::<T>::new())?;
        let value = self.costly(effect).await?;
        self.store(key, &[&value])?;
        Ok(Some(value))
    }

    /// Runs two branches at once. Neither is dropped part-way: when one halts, the other stops where it safely can.
    pub async fn both<A, B>(
        &self,
        first: impl Future<Output = Result<A, Halt>>,
        second: impl Future<Output = Result<B, Halt>>,
    ) -> Result<(A, B), Halt> {
        match futures::join!(self.noting_halt(Box::pin(first)), self.noting_halt(Box::pin(second))) {
            (Ok(first), Ok(second)) => Ok((first, second)),
            (Err(halt), _) | (_, Err(halt)) => Err(self.stop.borrow().clone().unwrap_or(halt)),
        }
    }

    /// The same for any number of branches.
    pub(super) async fn all<T>(
        &self,
        branches: impl IntoIterator<Item = impl Future<Output = Result<T, Halt>>>,
    ) -> Result<Vec<T>, Halt> {
        let ends = join_all(branches.into_iter().map(|branch| self.noting_halt(Box::pin(branch)))).await;
        ends.into_iter().collect::<Result<_, _>>().map_err(|halt| self.stop.borrow().clone().unwrap_or(halt))
    }

    async fn noting_halt<T>(&self, branch: impl Future<Output = Result<T, Halt>>) -> Result<T, Halt> {
        branch.await.inspect_err(|halt| self.halt(halt.clone()))
    }

    /// Stops the pipeline at the next point where nothing is lost. The first reason stands, unless it is a pause.
    pub fn halt(&self, halt: Halt) {
        let is_open = matches!(*self.stop.borrow(), None | Some(Halt::Pause));
        if is_open {
            self.stop.replace(Some(halt));
            self.stopping.notify();
        }
    }

    pub fn may_continue(&self) -> Result<(), Halt> {
        self.stop.borrow().clone().map_or(Ok(()), Err)
    }

    /// For a future that can be dropped at any point.
    pub(super) async fn unless_halted<T>(&self, future: impl Future<Output = T>) -> Result<T, Halt> {
        match select(pin!(future), pin!(self.stopping.until(|| self.may_continue().err()))).await {
            Either::Left((value, _)) => Ok(value),
            Either::Right((halt, _)) => Err(halt),
        }
    }

    pub async fn wait(&self, duration: Duration) -> Result<(), Halt> {
        self.unless_halted(clock::sleep(duration)).await
    }

    /// An entry that this release cannot read is as good as lost.
    pub(super) fn load<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Fault> {
        let unreadable = |error| Fault::loss(format!("the journal's entry `{key}` is unreadable: {error}"));
        self.journal.read(key)?.map(|json| serde_json::from_str(&json).map_err(unreadable)).transpose()
    }

    pub(super) fn store(&self, key: &str, value: &impl Serialize) -> Result<(), Fault> {
        let json = serde_json::to_string(value).map_err(|error| Fault::infrastructure(error.to_string()))?;
        self.journal.write(key, &json)
    }
}
