//! The operations that the server remembers. Only a listing looks at more than those that are running.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::ops::RangeInclusive;
use std::sync::Arc;

use uuid::Uuid;

use super::operation::{Kind, Operation};

/// Operations hold their request and their output in memory.
const MOST_BYTES: usize = 256 << 20;
/// However full the ledger is, a client has this long to read how its operation ended.
const LEAST_KEPT_MS: u64 = 60_000;

#[derive(Default)]
pub struct Ledger {
    by_id: HashMap<Uuid, Arc<Operation>>,
    by_age: BTreeMap<(u64, Uuid), Arc<Operation>>,
    running: Vec<Arc<Operation>>,
    /// Oldest first.
    ended: VecDeque<Ended>,
    ended_bytes: usize,
}

struct Ended {
    operation: Arc<Operation>,
    noticed_ms: u64,
    bytes: usize,
}

impl Ledger {
    pub fn add(&mut self, operation: Operation) -> Arc<Operation> {
        let operation = Arc::new(operation);
        self.by_id.insert(operation.uuid, Arc::clone(&operation));
        self.by_age.insert((operation.created_ms, operation.uuid), Arc::clone(&operation));
        self.running.push(Arc::clone(&operation));
        operation
    }

    pub fn find(&self, id: Uuid) -> Option<Arc<Operation>> {
        self.by_id.get(&id).cloned()
    }

    /// Oldest first.
    pub fn running(&self) -> impl Iterator<Item = &Arc<Operation>> {
        self.running.iter().filter(|operation| !operation.has_ended())
    }

    pub fn count_running(&self, kind: Kind) -> usize {
        self.running().filter(|operation| operation.kind == kind).count()
    }

    /// Oldest first.
    pub fn created_in(&self, period: RangeInclusive<u64>) -> impl Iterator<Item = &Arc<Operation>> {
        let since = self.by_age.range((*period.start(), Uuid::nil())..).map(|(_, operation)| operation);
        since.take_while(move |operation| period.contains(&operation.created_ms))
    }

    /// Forgets the operations that ended before `oldest_ms`, and the oldest of those that do not fit.
    pub fn trim(&mut self, now_ms: u64, oldest_ms: u64) {
        for operation in self.running.extract_if(.., |operation| operation.has_ended()) {
            let bytes = operation.bytes_held();
            self.ended_bytes += bytes;
            self.ended.push_back(Ended { operation, noticed_ms: now_ms, bytes });
        }
        while let Some(Ended { operation, noticed_ms, bytes }) = self.ended.front()
            && (*noticed_ms < oldest_ms
                || self.ended_bytes > MOST_BYTES && noticed_ms + LEAST_KEPT_MS < now_ms)
        {
            self.by_id.remove(&operation.uuid);
            self.by_age.remove(&(operation.created_ms, operation.uuid));
            self.ended_bytes -= bytes;
            self.ended.pop_front();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::operation::Product;
    use super::*;

    #[test]
    fn forgets_the_oldest_ended_operations_once_their_clients_have_had_time() {
        let mut ledger = Ledger::default();
        let [running, first, second] = [(); 3]
            .map(|()| ledger.add(Operation::new(Kind::Instance, None, "x".repeat(MOST_BYTES / 2).into())));
        for operation in [&first, &second] {
            operation.finish(Ok(Product::default()));
        }
        let mut known_at = |now_ms, oldest_ms| {
            ledger.trim(now_ms, oldest_ms);
            [&running, &first, &second].map(|operation| ledger.find(operation.uuid).is_some())
        };
        assert_eq!(known_at(1, 0), [true, true, true]);
        assert_eq!(known_at(2 + LEAST_KEPT_MS, 0), [true, false, true]);
        assert_eq!(known_at(2 + LEAST_KEPT_MS, 2), [true, false, false]);
        assert_eq!((ledger.count_running(Kind::Instance), ledger.created_in(0..=u64::MAX).count()), (1, 1));
    }
}
