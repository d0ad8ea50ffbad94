//! How the program ends: nothing that tidies up comes before the result, and Ctrl-C always works.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use futures::future::join_all;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::task::JoinHandle;

use crate::fault::Fault;

/// A wrapper may pass on a Ctrl-C that has reached this process already.
const ECHO: Duration = Duration::from_secs(1);

static CHORES: Mutex<Vec<JoinHandle<()>>> = Mutex::new(Vec::new());

fn listen(kind: SignalKind) -> Result<Signal, Fault> {
    signal(kind).map_err(|error| Fault::infrastructure(format!("cannot listen for signals: {error}")))
}

/// Ctrl-C, or a polite kill. From the call on, the first of them no longer ends the process. A second Ctrl-C does.
pub fn interruption() -> Result<impl Future<Output = ()>, Fault> {
    let (mut interrupt, mut terminate) = (listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?);
    let mut first = listen(SignalKind::interrupt())?;
    tokio::spawn(async move {
        first.recv().await;
        tokio::time::sleep(ECHO).await;
        if let Ok(mut second) = listen(SignalKind::interrupt()) {
            second.recv().await;
            // Local sandboxes end with this process, and the next run clears their files away.
            super::report(&interrupted());
            std::process::exit(interrupted().exit_code().into());
        }
    });
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

pub fn interrupted() -> Fault {
    Fault::infrastructure("the run was interrupted")
}

/// Starts work that the result does not wait for.
pub fn start_chore(chore: impl Future<Output = ()> + Send + 'static) {
    CHORES.lock().unwrap_or_else(PoisonError::into_inner).push(tokio::spawn(chore));
}

/// For when the result is out. Ctrl-C leaves the rest to the next run.
pub async fn finish_chores() {
    let chores = std::mem::take(&mut *CHORES.lock().unwrap_or_else(PoisonError::into_inner));
    if !chores.is_empty()
        && let Ok(stop) = interruption()
    {
        tokio::select! {
            _ = join_all(chores) => {}
            () = stop => {}
        }
    }
}
