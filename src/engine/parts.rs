//! Parts of a run that go on side by side, and of which one can fail while the others finish.

use std::cell::Cell;
use std::pin::pin;

use futures::future::{Either, select};
use futures::{StreamExt, stream};

use super::{Halt, Journal, Runner};
use crate::fault::Fault;
use crate::sandbox::Sandbox;

pub enum PartEnd<T> {
    Done(T),
    Failed(Fault),
    /// Another had failed before its turn came.
    NotBegun,
}

impl<'a, S: Sandbox, J: Journal> Runner<'a, S, J> {
    /// Does `work` for each item, up to `width` at once, and gives their ends in the items' order. `name` is unique in the run.
    pub async fn parts<I, T>(
        &self,
        name: &str,
        items: Vec<I>,
        width: usize,
        work: impl AsyncFn(&Runner<'a, S, J>, I) -> Result<T, Halt>,
    ) -> Result<Vec<PartEnd<T>>, Halt> {
        let (is_alone, has_failed) = (items.len() == 1, Cell::new(false));
        let run = async |(item, number): (I, usize)| {
            let name = format!("{name} {number}");
            let end = async {
                if is_alone {
                    return Box::pin(work(self, item)).await.map(PartEnd::Done);
                }
                // Stored, as a later pass meets the failures in another order.
                let begins = async { self.may_continue().map(|()| !has_failed.get()) };
                if !self.once(&format!("begins/{name}"), begins).await? {
                    return Ok(PartEnd::NotBegun);
                }
                let part = self.for_part(&name);
                self.finish_part(&part, Box::pin(work(&part, item))).await
            };
            let end = Box::pin(end).await.inspect_err(|halt| self.halt(halt.clone()));
            has_failed.set(has_failed.get() || matches!(end, Ok(PartEnd::Failed(_))));
            (number, end)
        };
        // A run has one pair of containers.
        let width = if self.sandbox.can_branch() { width.max(1) } else { 1 };
        let all = stream::iter(items.into_iter().zip(1..)).map(run).buffer_unordered(width);
        let mut ends: Vec<_> = all.collect().await;
        ends.sort_by_key(|(number, _)| *number);
        let ends = ends.into_iter().map(|(_, end)| end).collect::<Result<_, _>>();
        ends.map_err(|halt| if is_alone { halt } else { self.may_continue().err().unwrap_or(halt) })
    }

    async fn finish_part<T>(
        &self,
        part: &Self,
        work: impl Future<Output = Result<T, Halt>>,
    ) -> Result<PartEnd<T>, Halt> {
        let key = self.in_round(&format!("failed/{}", part.part));
        if let Some(fault) = self.load(&key)? {
            return Ok(PartEnd::Failed(fault));
        }
        let passing_on = pin!(self.pass_halts_to(part));
        let fault = match select(passing_on, pin!(work)).await {
            Either::Left((never, _)) => match never {},
            Either::Right((Err(Halt::Fault(fault)), _)) => fault,
            Either::Right((end, _)) => return end.map(PartEnd::Done),
        };
        let ends_the_round = !matches!(self.may_continue(), Ok(()) | Err(Halt::Pause));
        if ends_the_round || (fault.is_loss && self.has_rounds_left()) {
            return Err(fault.into());
        }
        // The other parts may be waiting for the slots that its steps hold.
        let cleared = Box::pin(part.give_up_steps().await?.clear(self.sandbox)).await;
        cleared.map_err(|_| fault.clone())?;
        self.store(&key, &fault)?;
        Ok(PartEnd::Failed(fault))
    }
}
