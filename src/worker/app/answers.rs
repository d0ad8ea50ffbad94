//! What GitHub has lately said about who reaches which repository. That it did not answer is never kept.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use crate::clock;
use crate::github::{self, Reached, Refusal};

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub about: About,
    /// The digest of a user's token. With none, the App asks.
    pub user: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum About {
    Repository(u64),
    Installation(u64),
}

type Answer = Result<Rc<Reached>, Refusal>;

struct Entry {
    until_ms: u64,
    /// Empty while GitHub is being asked.
    answer: Rc<RefCell<Option<Answer>>>,
}

#[derive(Default)]
pub struct Answers(RefCell<BTreeMap<Question, Entry>>);

impl Answers {
    /// An answer that is on its way is then too old to keep as well.
    pub fn forget(&self) {
        self.0.borrow_mut().clear();
    }

    /// A denial reaches nothing.
    pub async fn recall(
        &self,
        question: Question,
        Timing { patience, life }: Timing,
        ask: impl Future<Output = Result<Reached, Refusal>>,
    ) -> Answer {
        let from_now = |time: Duration| clock::now_ms() + time.as_millis() as u64;
        self.0.borrow_mut().retain(|_, entry| entry.until_ms > clock::now_ms());
        let known = self.0.borrow().get(&question).map(|entry| Rc::clone(&entry.answer));
        if let Some(answer) = known {
            // Another request may be asking. Were each to, a crowd could use up the rate limit.
            let wait = async {
                loop {
                    if let Some(answer) = answer.borrow().clone() {
                        return answer;
                    }
                    clock::sleep(Duration::from_millis(20)).await;
                }
            };
            return github::within(patience, wait).await;
        }
        let own = Rc::new(RefCell::new(None));
        self.0
            .borrow_mut()
            .insert(question.clone(), Entry { until_ms: from_now(patience), answer: Rc::clone(&own) });
        let answer = match github::within(patience, ask).await {
            Err(refusal) if refusal.is_denial() => Ok(Rc::default()),
            answer => answer.map(Rc::new),
        };
        own.replace(Some(answer.clone()));
        if let Some(entry) =
            self.0.borrow_mut().get_mut(&question).filter(|entry| Rc::ptr_eq(&entry.answer, &own))
        {
            entry.until_ms = if answer.is_ok() { from_now(life) } else { 0 };
        }
        answer
    }
}

pub struct Timing {
    /// How long GitHub may take.
    pub patience: Duration,
    /// How long its answer is kept.
    pub life: Duration,
}
