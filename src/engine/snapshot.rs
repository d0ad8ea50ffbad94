//! An image together with how it was made, so that a backend that cannot branch can make it again.

use super::{Finished, Halt, Journal, Runner, StepName};
use crate::fault::Fault;
use crate::report::Side;
use crate::sandbox::{Command, Exit, ImageId, Job, Sandbox};

#[derive(Debug, Clone)]
pub struct Snapshot {
    pub image: ImageId,
    history: Vec<(StepName, Command, Exit)>,
}

impl Snapshot {
    /// An image that any number of sandboxes can start from.
    pub fn of(image: ImageId) -> Self {
        Self { image, history: Vec::new() }
    }
}

impl<S: Sandbox, J: Journal> Runner<'_, S, J> {
    /// Runs `command` from `snapshot`. Only one command may; every other needs a `branch`.
    pub async fn extend(
        &self,
        snapshot: &Snapshot,
        name: StepName,
        command: Command,
    ) -> Result<(Finished, Snapshot), Halt> {
        let command = Command { image: snapshot.image.clone(), ..command };
        let finished = self.run(&name, &Job::Run(command.clone())).await?;
        let history = [snapshot.history.as_slice(), &[(name, command, finished.outcome.exit)]].concat();
        let image = finished.outcome.image.clone();
        Ok((finished, Snapshot { image, history }))
    }

    /// The same state for another command to start from. `purpose` is unique on its side.
    pub async fn branch(&self, snapshot: &Snapshot, side: Side, purpose: &str) -> Result<Snapshot, Halt> {
        let Some((_, first, _)) = snapshot.history.first().filter(|_| !self.sandbox.can_branch()) else {
            return Ok(snapshot.clone());
        };
        let mut copy = Snapshot::of(first.image.clone());
        for (index, (original, command, exit)) in snapshot.history.iter().enumerate() {
            let name = format!("{} (set-up {} for {purpose})", original.name, index + 1);
            let (finished, next) =
                self.extend(&copy, StepName::new(side, name, &original.command), command.clone()).await?;
            if *exit == Exit::Code(0) && finished.outcome.exit != *exit {
                return Err(Fault::infrastructure(format!(
                    "the `{}` step failed when repeated",
                    original.name
                ))
                .into());
            }
            copy = next;
        }
        Ok(Snapshot { image: copy.image, history: snapshot.history.clone() })
    }
}
