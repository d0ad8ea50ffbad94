//! An image together with how it was made, so that a backend that cannot branch can make it again.

use super::{Finished, Halt, Journal, Runner, StepName};
use crate::fault::Fault;
use crate::receipt::Side;
use crate::sandbox::{Command, Exit, ImageId, Job, Sandbox, Seat};

/// How often a step is tried when its container is lost, and a set-up when it does not repeat.
const TRIES: usize = 3;

#[derive(Debug, Clone)]
pub struct Snapshot {
    pub image: ImageId,
    /// The step that left the image. Empty when none did.
    pub step_id: String,
    origin: ImageId,
    history: Vec<(StepName, Command, Exit)>,
    /// Its last step took the container with it, so the next needs a new one.
    is_gone: bool,
    /// For the next command, as its name and its value.
    variable: Option<(&'static str, &'static str)>,
}

impl Snapshot {
    /// An image that any number of sandboxes can start from.
    pub fn of(image: ImageId) -> Self {
        Self {
            origin: image.clone(),
            image,
            step_id: String::new(),
            history: Vec::new(),
            is_gone: false,
            variable: None,
        }
    }

    /// Any command that starts from it gets this variable, and those after that one do not.
    pub fn telling(&self, name: &'static str, value: &'static str) -> Self {
        Self { variable: Some((name, value)), ..self.clone() }
    }

    /// Goes on from where `later` stands, without repeating its last step should the container be lost.
    pub fn pass_over(&mut self, later: Self) {
        (self.image, self.step_id, self.is_gone) = (later.image, later.step_id, later.is_gone);
    }

    /// For a last step that may do something else when repeated: `command` then makes up the difference.
    pub fn after_each_repeat(&mut self, name: StepName, command: Command) {
        self.history.push((name, command, Exit::Code(0)));
    }
}

impl<S: Sandbox, J: Journal> Runner<'_, S, J> {
    /// Runs `command` from `snapshot`. Only one command may; every other needs a `branch`.
    /// When the container is lost, the side starts again in a new one. A host that fails can look like a lack
    /// of memory, so the command counts as killed only when that happens to it twice.
    pub async fn extend(
        &self,
        snapshot: &Snapshot,
        name: StepName,
        mut command: Command,
    ) -> Result<(Finished, Snapshot), Halt> {
        command.env.extend(snapshot.variable.map(|(name, value)| (name.to_owned(), value.to_owned())));
        let (mut from, mut step) = (snapshot.clone(), name.clone());
        let mut has_lacked_memory = false;
        for restart in 0..TRIES {
            if restart == 0 && snapshot.is_gone {
                from = self.branch(snapshot, name.side, &name.id()).await?;
            } else if restart > 0 {
                from =
                    self.branch(snapshot, name.side, &format!("restart {restart} of {}", name.id())).await?;
                step.name = format!("{} (restart {restart})", name.name);
            }
            let finished = self.run_from(&from.image, &step, &command).await?;
            match finished.outcome.exit {
                Exit::Lost => {}
                Exit::OutOfMemory if !has_lacked_memory => has_lacked_memory = true,
                exit => {
                    // Repeated as set-up, it would only end the next container too.
                    let is_gone = exit == Exit::OutOfMemory;
                    from.history.extend((!is_gone).then_some((name, command, exit)));
                    let image = finished.outcome.image.clone();
                    return Ok((
                        finished,
                        Snapshot { image, step_id: step.id(), is_gone, variable: None, ..from },
                    ));
                }
            }
        }
        Err(Fault::infrastructure(format!(
            "the `{}` step lost its container {TRIES} times; it may need a larger TWINRUN_CONTAINER_INSTANCE",
            name.name
        ))
        .into())
    }

    /// The same state for another command to start from. `purpose` is unique on its side.
    pub async fn branch(&self, snapshot: &Snapshot, side: Side, purpose: &str) -> Result<Snapshot, Halt> {
        if self.sandbox.can_branch() {
            return Ok(snapshot.clone());
        }
        let mut repeated = self.repeat(snapshot, side, purpose).await?;
        for again in 2..=TRIES {
            if repeated.is_err() {
                repeated = self.repeat(snapshot, side, &format!("{purpose}, try {again}")).await?;
            }
        }
        Ok(Snapshot { image: repeated?, is_gone: false, ..snapshot.clone() })
    }

    /// Runs branches of one side: at once, or in turn where a side has one container at a time.
    pub async fn branches<T>(
        &self,
        branches: impl IntoIterator<Item = impl Future<Output = Result<T, Halt>>>,
    ) -> Result<Vec<T>, Halt> {
        if self.sandbox.can_branch() {
            return self.all(branches).await;
        }
        let mut values = Vec::new();
        for branch in branches {
            values.push(Box::pin(branch).await?);
        }
        Ok(values)
    }

    /// Ends the container that holds `snapshot`. A `branch` can still make it again.
    pub async fn retire(&self, snapshot: &Snapshot) -> Result<(), Halt> {
        if self.sandbox.can_branch() {
            return Ok(());
        }
        let discard = async { Ok(self.sandbox.discard(&snapshot.image).await?) };
        self.once(&format!("retired/{}", snapshot.image.0), discard).await
    }

    /// The inner error is one that another try may not meet.
    async fn repeat(
        &self,
        snapshot: &Snapshot,
        side: Side,
        purpose: &str,
    ) -> Result<Result<ImageId, Fault>, Halt> {
        let mut image = snapshot.origin.clone();
        for (index, (original, command, exit)) in snapshot.history.iter().enumerate() {
            let name = format!("{} (set-up {} for {purpose})", original.name, index + 1);
            let outcome =
                self.run_from(&image, &StepName::new(side, name, &original.command), command).await?.outcome;
            let how = match outcome.exit {
                Exit::Lost => "lost its container",
                Exit::OutOfMemory => "ran out of memory",
                other if *exit == Exit::Code(0) && other != *exit => "failed",
                _ => {
                    image = outcome.image;
                    continue;
                }
            };
            return Ok(Err(Fault::infrastructure(format!(
                "the `{}` step {how} when repeated",
                original.name
            ))));
        }
        Ok(Ok(image))
    }

    async fn run_from(&self, image: &ImageId, name: &StepName, command: &Command) -> Result<Finished, Halt> {
        // The before side goes on in the container of the steps that both sides share.
        let seat = if name.side == Side::After { Seat::After } else { Seat::Before };
        Box::pin(self.run(name, &Job::Run(Command { image: image.clone(), seat, ..command.clone() }))).await
    }
}
