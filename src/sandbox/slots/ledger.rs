//! Who holds a slot and who is next. No I/O and no clock.
//!
//! A free slot goes to the repository that holds the fewest, then to the one that has waited longest for its turn.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Claim, Limit, Manner, Turn};

/// A run renews its leases on every pass of its pipeline, so only those of a dead run expire.
pub const LEASE_MS: u64 = 20 * 60_000;
/// How long a slot is kept for a waiter that has not heard of it.
pub const OFFER_MS: u64 = 30_000;
/// How long a waiter keeps its place without asking again.
pub const PLACE_MS: u64 = 180_000;
const SWEEP_MS: u64 = 1000;

/// All that must outlive a restart. Waiters ask again.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub holder: String,
    pub pool: String,
    pub expires_ms: u64,
}

struct Entry {
    pool: String,
    repository: String,
    since_ms: u64,
    expires_ms: u64,
    is_holding: bool,
}

/// One repository in one pool.
#[derive(Default)]
struct Line {
    held: u64,
    /// Drawn on joining and after each turn. The lowest has waited longest.
    ticket: u64,
    waiting: BTreeSet<(u64, String)>,
}

#[derive(Default)]
struct Lines {
    limit: Limit,
    held: u64,
    by_repository: BTreeMap<String, Line>,
}

#[derive(Default)]
pub struct Ledger {
    entries: BTreeMap<String, Entry>,
    pools: BTreeMap<String, Lines>,
    tickets: u64,
    swept_ms: u64,
    changed: BTreeSet<String>,
}

impl Ledger {
    pub fn with(leases: Vec<Lease>) -> Self {
        let mut ledger = Self::default();
        for Lease { holder, pool, expires_ms } in leases {
            // Its repository is known again at its next renewal.
            let entry = Entry { pool, repository: String::new(), since_ms: 0, expires_ms, is_holding: true };
            ledger.insert(holder, entry);
        }
        ledger
    }

    /// `None` when a holder that only waits has no place.
    pub fn claim(&mut self, claim: &Claim, limit: Limit, now_ms: u64) -> Option<Turn> {
        self.sweep(now_ms);
        let (pool, holder) = (claim.pool.name(), &claim.holder);
        if claim.manner != Manner::Wait {
            let known = self.entries.get(holder).map(|entry| (entry.is_holding, &entry.repository));
            let is_holding = claim.manner == Manner::Keep || known.is_some_and(|(is_holding, _)| is_holding);
            if known != Some((is_holding, &claim.repository)) {
                self.remove(holder);
                let (repository, since_ms) = (claim.repository.clone(), claim.since_ms);
                let entry = Entry { pool: pool.clone(), repository, since_ms, expires_ms: 0, is_holding };
                self.insert(holder.clone(), entry);
            }
        }
        if let Some(lines) = self.pools.get_mut(&pool)
            && limit.read_at_ms >= lines.limit.read_at_ms
        {
            lines.limit = limit;
        }
        self.fill(&pool, now_ms);
        let entry = self.entries.get_mut(holder)?;
        if entry.is_holding {
            entry.expires_ms = now_ms + LEASE_MS;
            self.changed.insert(holder.clone());
            return Some(Turn::Granted);
        }
        entry.expires_ms = now_ms + PLACE_MS;
        Some(Turn::Waiting { ahead: self.ahead_of(holder)? })
    }

    pub fn release(&mut self, holder: &str, now_ms: u64) {
        if let Some(entry) = self.remove(holder) {
            self.fill(&entry.pool, now_ms);
        }
    }

    /// The holders whose standing changed since the last call, each with the lease that it now has.
    pub fn take_changes(&mut self) -> Vec<(String, Option<Lease>)> {
        let lease = |holder: &String| {
            let entry = self.entries.get(holder).filter(|entry| entry.is_holding)?;
            Some(Lease { holder: holder.clone(), pool: entry.pool.clone(), expires_ms: entry.expires_ms })
        };
        std::mem::take(&mut self.changed).into_iter().map(|holder| (holder.clone(), lease(&holder))).collect()
    }

    fn insert(&mut self, holder: String, entry: Entry) {
        self.tickets += 1;
        let lines = self.pools.entry(entry.pool.clone()).or_default();
        let newcomer = Line { ticket: self.tickets, ..Line::default() };
        let line = lines.by_repository.entry(entry.repository.clone()).or_insert(newcomer);
        if entry.is_holding {
            line.held += 1;
            lines.held += 1;
        } else {
            line.waiting.insert((entry.since_ms, holder.clone()));
        }
        self.entries.insert(holder, entry);
    }

    fn remove(&mut self, holder: &str) -> Option<Entry> {
        let (holder, entry) = self.entries.remove_entry(holder)?;
        self.changed.insert(holder.clone());
        let lines = self.pools.get_mut(&entry.pool)?;
        let line = lines.by_repository.get_mut(&entry.repository)?;
        if entry.is_holding {
            line.held -= 1;
            lines.held -= 1;
        } else {
            line.waiting.remove(&(entry.since_ms, holder));
        }
        if line.held == 0 && line.waiting.is_empty() {
            lines.by_repository.remove(&entry.repository);
        }
        Some(entry)
    }

    fn fill(&mut self, pool: &str, now_ms: u64) {
        while self.offer(pool, now_ms).is_some() {}
    }

    fn offer(&mut self, pool: &str, now_ms: u64) -> Option<()> {
        let lines = self.pools.get_mut(pool).filter(|lines| lines.held < lines.limit.most)?;
        let wanting = lines.by_repository.values_mut().filter(|line| !line.waiting.is_empty());
        let line = wanting.min_by_key(|line| (line.held, line.ticket))?;
        let (_, holder) = line.waiting.pop_first()?;
        self.tickets += 1;
        (line.held, line.ticket, lines.held) = (line.held + 1, self.tickets, lines.held + 1);
        let entry = self.entries.get_mut(&holder)?;
        (entry.is_holding, entry.expires_ms) = (true, now_ms + OFFER_MS);
        self.changed.insert(holder);
        Some(())
    }

    fn sweep(&mut self, now_ms: u64) {
        if now_ms.abs_diff(self.swept_ms) < SWEEP_MS {
            return;
        }
        self.swept_ms = now_ms;
        let expired = self.entries.iter().filter(|(_, entry)| entry.expires_ms < now_ms);
        let expired: Vec<String> = expired.map(|(holder, _)| holder.clone()).collect();
        // All go first, so that no slot is offered to one of them.
        let pools: BTreeSet<String> =
            expired.iter().filter_map(|holder| Some(self.remove(holder)?.pool)).collect();
        pools.iter().for_each(|pool| self.fill(pool, now_ms));
        self.pools.retain(|_, lines| !lines.by_repository.is_empty());
    }

    /// How many would be served first, were the limit raised one by one.
    fn ahead_of(&self, holder: &str) -> Option<u64> {
        let entry = self.entries.get(holder)?;
        let lines = &self.pools.get(&entry.pool)?.by_repository;
        let own = lines.get(&entry.repository)?;
        let rank = own.waiting.range(..(entry.since_ms, holder.to_owned())).count() as u64;
        let others = lines.values().filter(|line| !std::ptr::eq(*line, own));
        let of_other = |line: &Line| {
            let turns = (own.held + rank + u64::from(line.ticket < own.ticket)).saturating_sub(line.held);
            turns.min(line.waiting.len() as u64)
        };
        Some(rank + others.map(of_other).sum::<u64>())
    }
}
