//! Lets the branches of one pass do a thing in turn, so that the second finds what the first has stored.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::signal::Signal;

#[derive(Default)]
pub struct Turns {
    taken: RefCell<BTreeSet<String>>,
    ended: Signal,
}

/// It lasts until it is dropped.
pub struct OwnTurn<'a> {
    turns: &'a Turns,
    subject: String,
}

impl Turns {
    pub async fn take(&self, subject: &str) -> OwnTurn<'_> {
        self.ended.until(|| self.taken.borrow_mut().insert(subject.to_owned()).then_some(())).await;
        OwnTurn { turns: self, subject: subject.to_owned() }
    }
}

impl Drop for OwnTurn<'_> {
    fn drop(&mut self) {
        self.turns.taken.borrow_mut().remove(&self.subject);
        self.turns.ended.notify();
    }
}
