//! Serves the ledger: stores its leases, and holds each waiter's request until its turn has come.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use futures::channel::oneshot;

use super::ledger::{Lease, Ledger};
use super::{Claim, Limit, Manner, Slots, Turn};
use crate::clock;
use crate::fault::Fault;

/// Near the front a waiter asks again soon, so that its place is current on the page and a raised limit is seen.
const SHORTEST_WAIT_MS: u64 = 5000;
const WAIT_MS_PER_PLACE: u64 = 200;
const LONGEST_WAIT_MS: u64 = 60_000;

pub trait LeaseStore {
    fn load(&self) -> Result<Vec<Lease>, Fault>;

    /// `None` removes the holder's lease.
    fn save(&self, holder: &str, lease: Option<&Lease>) -> Result<(), Fault>;
}

pub struct Desk<L> {
    store: L,
    /// `None` until first used, and after a change that could not be stored.
    ledger: RefCell<Option<Ledger>>,
    /// A waiter wakes when its sender is dropped.
    waiters: RefCell<BTreeMap<String, oneshot::Sender<()>>>,
}

impl<L: LeaseStore> Desk<L> {
    pub fn new(store: L) -> Self {
        Self { store, ledger: RefCell::default(), waiters: RefCell::default() }
    }

    fn change<T>(&self, change: impl FnOnce(&mut Ledger, u64) -> T) -> Result<T, Fault> {
        let mut ledger = match self.ledger.take() {
            Some(ledger) => ledger,
            None => Ledger::with(self.store.load()?),
        };
        let answer = change(&mut ledger, clock::now_ms());
        for (holder, lease) in ledger.take_changes() {
            self.store.save(&holder, lease.as_ref())?;
            self.waiters.borrow_mut().remove(&holder);
        }
        self.ledger.replace(Some(ledger));
        Ok(answer)
    }
}

impl<L: LeaseStore> Slots for Desk<L> {
    async fn claim(&self, claim: &Claim, limit: Limit) -> Result<Turn, Fault> {
        let look = || self.change(|ledger, now_ms| ledger.claim(claim, limit, now_ms));
        let mut turn = look()?;
        if let (Manner::Wait, Some(Turn::Waiting { ahead })) = (claim.manner, turn) {
            let (sender, called) = oneshot::channel();
            self.waiters.borrow_mut().insert(claim.holder.clone(), sender);
            let wait_ms = (SHORTEST_WAIT_MS + ahead * WAIT_MS_PER_PLACE).min(LONGEST_WAIT_MS);
            clock::within(Duration::from_millis(wait_ms), called).await;
            turn = look()?;
        }
        Ok(turn.unwrap_or(Turn::Waiting { ahead: 0 }))
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        self.change(|ledger, now_ms| ledger.release(holder, now_ms))
    }
}
