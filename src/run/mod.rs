//! A run of either kind: what it is asked, and how a host takes it to its end.

mod request;

use crate::engine::{Halt, Journal, Runner};
use crate::fault::Fault;
use crate::report::{RunResult, Update};
use crate::sandbox::http::Http;
use crate::sandbox::{Images, Sandbox};
use crate::source::Source;
use crate::{audit, clock, model, verify};
pub use request::{Change, Request, backend_named};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Call again, with the same journal.
    Paused,
    Ended,
}

/// Takes a run as far as its journal allows. When it ends, its last update is published, nothing of it
/// is still running and it holds no slot.
pub async fn drive<S: Sandbox, J: Journal>(
    runner: &Runner<'_, S, J>,
    request: &Request,
    source: &impl Source,
    images: Images,
    model: Option<&model::Client<impl Http>>,
) -> Result<Progress, Fault> {
    // The result is stored first: were the run restarted while winding up, its cancelled jobs would change it.
    let result = runner.once("result", async {
        let ended = match &request.audit {
            Some(options) => Box::pin(audit::audit(runner, request, options, source, images, model))
                .await
                .map(|conclusion| RunResult::Audited(Box::new(conclusion))),
            None => Box::pin(verify::verify(runner, request, source, images))
                .await
                .map(|conclusion| RunResult::Finished(Box::new(conclusion))),
        };
        match ended {
            Ok(result) => Ok(result),
            Err(Halt::Fault(fault)) => Ok(RunResult::Failed(fault)),
            Err(Halt::Closed) => Ok(RunResult::Closed),
            Err(Halt::Pause) => Err(Halt::Pause),
        }
    });
    let result = match result.await {
        Ok(result) => result,
        Err(Halt::Fault(fault)) => RunResult::Failed(fault),
        Err(Halt::Pause | Halt::Closed) => return Ok(Progress::Paused),
    };
    let result = match (runner.wind_up().await, result) {
        (Err(fault), RunResult::Closed) => RunResult::Failed(Fault::infrastructure(format!(
            "the run was closed, but a step may still be running: {fault}"
        ))),
        // A job ends at its own timeout, and a slot's lease runs out.
        (_, result) => result,
    };
    runner.journal.publish(&Update::End { finished_at: clock::rfc3339(clock::now_ms()), result })?;
    Ok(Progress::Ended)
}

/// Refuses what can be refused before any sandbox starts.
pub async fn examine(request: &Request, source: &impl Source) -> Result<(), Fault> {
    match &request.audit {
        Some(options) => audit::examine(request, options, source).await,
        None => verify::Scope::new(request, source).await.map(drop),
    }
}
