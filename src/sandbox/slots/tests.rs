use std::collections::BTreeMap;

use proptest::prelude::*;

use super::ledger::{LEASE_MS, Ledger, OFFER_MS, PLACE_MS};
use super::*;

/// A holder's name is its repository's letter and its run's age.
fn claim(holder: &str, manner: Manner) -> Claim {
    let (repository, since) = holder.split_at(1);
    let (holder, repository) = (holder.to_owned(), repository.to_owned());
    Claim { pool: Pool::Spawns, holder, repository, since_ms: since.parse().unwrap(), manner }
}

fn ask(ledger: &mut Ledger, holder: &str, most: u64, now_ms: u64) -> Turn {
    ledger.claim(&claim(holder, Manner::Ask), Limit { most, read_at_ms: now_ms }, now_ms).unwrap()
}

fn granted(ledger: &mut Ledger) -> Vec<String> {
    ledger.take_changes().into_iter().filter_map(|(holder, lease)| lease.map(|_| holder)).collect()
}

#[test]
fn repositories_take_turns_and_the_oldest_run_of_each_goes_first() {
    let mut ledger = Ledger::default();
    let places = ["a0", "a3", "a2", "a1", "b9", "c5", "c4"].map(|holder| ask(&mut ledger, holder, 1, 0));
    assert_eq!(places.first(), Some(&Turn::Granted));
    assert_eq!(ask(&mut ledger, "b9", 1, 0), Turn::Waiting { ahead: 0 });
    let mut order = Vec::new();
    while let Some(holder) = granted(&mut ledger).pop() {
        ledger.release(&holder, 0);
        order.push(holder);
    }
    assert_eq!(order, ["a0", "a1", "b9", "c4", "a2", "c5", "a3"]);
}

#[test]
fn a_free_slot_goes_to_the_repository_that_holds_the_fewest() {
    let mut ledger = Ledger::default();
    for holder in ["a1", "a2", "a3", "a4", "a5", "b1", "b2"] {
        ask(&mut ledger, holder, 4, 0);
    }
    for (released, next) in [("a1", "b1"), ("a2", "b2"), ("a3", "a5")] {
        ledger.take_changes();
        ledger.release(released, 0);
        assert_eq!(granted(&mut ledger), [next]);
    }
}

#[test]
fn leases_offers_and_places_expire_unless_renewed() {
    let mut ledger = Ledger::default();
    ask(&mut ledger, "a1", 1, 0);
    ask(&mut ledger, "a1", 1, 5000);
    ask(&mut ledger, "b1", 1, 5000);
    assert_eq!(ask(&mut ledger, "c1", 1, 6000), Turn::Waiting { ahead: 1 });
    assert_eq!(ask(&mut ledger, "c1", 1, 5001 + PLACE_MS), Turn::Waiting { ahead: 0 });
    assert_ne!(ask(&mut ledger, "c1", 1, LEASE_MS + 1), Turn::Granted);
    // The lease has run out, and the slot is offered to a waiter that never comes for it.
    assert_ne!(ask(&mut ledger, "d1", 1, LEASE_MS + 5001), Turn::Granted);
    assert_eq!(ask(&mut ledger, "d1", 1, LEASE_MS + 5002 + OFFER_MS), Turn::Granted);
}

#[test]
fn the_latest_reading_of_the_limit_holds() {
    let mut ledger = Ledger::default();
    for holder in ["a1", "a2", "a3", "a4"] {
        ask(&mut ledger, holder, 1, 10);
    }
    ask(&mut ledger, "a4", 3, 20);
    assert_eq!(granted(&mut ledger), ["a1", "a2", "a3"]);
    let stale = Limit { most: 50, read_at_ms: 15 };
    assert_ne!(ledger.claim(&claim("a4", Manner::Ask), stale, 30), Some(Turn::Granted));
    ask(&mut ledger, "a4", 2, 40);
    ledger.release("a1", 40);
    assert!(granted(&mut ledger).is_empty());
}

#[test]
fn a_wait_that_arrives_after_its_release_takes_nothing() {
    let (mut ledger, limit) = (Ledger::default(), Limit { most: 1, read_at_ms: 0 });
    assert_eq!(ledger.claim(&claim("a1", Manner::Wait), limit, 0), None);
    assert_eq!(ask(&mut ledger, "b1", 1, 0), Turn::Granted);
    assert_eq!(ledger.claim(&claim("a1", Manner::Keep), limit, 0), Some(Turn::Granted));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    /// Judged by the stored leases alone, from which the ledger is now and then made again.
    #[test]
    fn never_above_the_limit_and_never_idle_while_one_waits(
        most in 1..5_u64,
        moves in prop::collection::vec((0..20, "[abc][0-3]", 0..400_000_u64), 0..80),
    ) {
        let (mut ledger, mut stored, mut now_ms) = (Ledger::default(), BTreeMap::new(), 0);
        for (action, holder, later_ms) in moves {
            now_ms += later_ms / 1000 * 1000;
            let mut turn = None;
            match action {
                0 => ledger = Ledger::with(stored.values().cloned().collect()),
                1..7 => ledger.release(&holder, now_ms),
                _ => turn = Some(ask(&mut ledger, &holder, most, now_ms)),
            }
            for (holder, lease) in ledger.take_changes() {
                match lease {
                    Some(lease) => stored.insert(holder, lease),
                    None => stored.remove(&holder),
                };
            }
            prop_assert!(stored.len() as u64 <= most);
            if let Some(turn) = turn {
                prop_assert_eq!(stored.contains_key(&holder), turn == Turn::Granted);
                prop_assert!(turn == Turn::Granted || stored.len() as u64 == most);
            }
        }
    }
}
