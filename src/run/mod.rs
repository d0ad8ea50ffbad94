//! A run of either kind: what it is asked, and how a host takes it to its end.

#[cfg(test)]
mod simulation;
pub mod spending;

use serde::{Deserialize, Serialize};

use crate::engine::{Halt, Journal, Leftovers, Runner};
use crate::evidence::Evidence;
use crate::fault::Fault;
use crate::receipt::{Conclusion, Confirmed, RunResult, Update};
use crate::repair::Repair;
use crate::request::Request;
use crate::sandbox::http::Http;
use crate::sandbox::{Images, Sandbox};
use crate::source::Source;
use crate::verify::Reuse;
use crate::{audit, clock, model, verify};

const LEFTOVERS_KEY: &str = "leftovers";
/// A regression, stored before each stage that only adds to it, with that stage's name. The last comes first.
const REPAIR: (&str, &str) = ("under repair", "The repair");
const SEARCH: (&str, &str) = ("under search", "The search for culprits");

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Progress {
    /// Call again, with a new runner on the same journal.
    Paused,
    Ended,
}

/// What a host lends to a run, beside its sandbox and its journal.
pub struct Means<'a, H> {
    pub images: Images,
    pub model: Option<&'a model::Client<H>>,
    pub reuse: Option<Reuse<'a>>,
    pub most_extra_seconds: u32,
    pub projects_at_once: usize,
}

/// Takes a run as far as its journal allows. When it ends, its last update is published, and all of it that may
/// still run or hold a slot is among its `leftovers`. An error is the journal's.
pub async fn drive<S: Sandbox, J: Journal>(
    runner: &Runner<'_, S, J>,
    request: &Request,
    source: &impl Source,
    means: &Means<'_, impl Http>,
) -> Result<Progress, Fault> {
    runner.visibility.set(request.visibility);
    let pipeline = async {
        runner.may_continue()?;
        match &request.audit {
            Some(options) => {
                Box::pin(audit::audit(runner, request, options, source, means.images, means.model))
                    .await
                    .map(|conclusion| RunResult::Audited(Box::new(conclusion)))
            }
            None => Box::pin(verify_and_repair(runner, request, source, means))
                .await
                .map(|conclusion| RunResult::Finished(Box::new(conclusion))),
        }
    };
    conclude(runner, pipeline).await
}

async fn verify_and_repair<S: Sandbox, J: Journal>(
    runner: &Runner<'_, S, J>,
    request: &Request,
    source: &impl Source,
    means: &Means<'_, impl Http>,
) -> Result<Conclusion, Halt> {
    let Means { images, reuse, most_extra_seconds, projects_at_once, .. } = *means;
    let settings = verify::Settings { images, reuse, most_extra_seconds, projects_at_once };
    let (mut conclusion, finished) = Box::pin(verify::verify(runner, request, source, settings)).await?;
    if conclusion.evidence.has_culprits() {
        if verify::will_search(&finished, &conclusion) {
            keep(runner, SEARCH, &conclusion)?;
            let Conclusion { evidence, reason, findings, .. } = &conclusion;
            let confirmed = Confirmed::new(
                *evidence,
                reason.clone(),
                findings,
                "The search for culprits goes on, and stopping it keeps this answer.",
            );
            runner.journal.publish(&Update::Confirmed(confirmed))?;
        }
        conclusion = Box::pin(verify::find_culprits(&finished, conclusion)).await?;
    }
    if let Some(options) = request.fix.filter(|_| conclusion.evidence == Evidence::Regression) {
        keep(runner, REPAIR, &conclusion)?;
        let repair = Repair { runner, source, options, visibility: request.visibility, client: means.model };
        conclusion.fix = Some(repair.run(&conclusion, finished).await?);
    }
    Ok(conclusion)
}

fn keep<S, J: Journal>(
    runner: &Runner<'_, S, J>,
    (key, _): (&str, &str),
    regression: &Conclusion,
) -> Result<(), Fault> {
    if !runner.journal.keys(key)?.is_empty() {
        return Ok(());
    }
    let json = serde_json::to_string(regression).map_err(|error| Fault::infrastructure(error.to_string()))?;
    runner.journal.write(key, &json)
}

/// Ends a run whose host cannot take it further.
pub async fn abort<S: Sandbox, J: Journal>(
    runner: &Runner<'_, S, J>,
    fault: Fault,
) -> Result<Progress, Fault> {
    conclude(runner, async { Ok(RunResult::Failed(fault)) }).await
}

#[derive(Serialize, Deserialize)]
enum RoundEnd {
    Result(RunResult),
    Loss(Fault),
}

async fn conclude<S: Sandbox, J: Journal>(
    runner: &Runner<'_, S, J>,
    pipeline: impl Future<Output = Result<RunResult, Halt>>,
) -> Result<Progress, Fault> {
    let end_of = |halt| match halt {
        Halt::Fault(fault) if fault.is_loss && runner.has_rounds_left() => Ok(RoundEnd::Loss(fault)),
        Halt::Fault(fault) => Ok(RoundEnd::Result(RunResult::Failed(fault))),
        Halt::Closed => Ok(RoundEnd::Result(RunResult::Closed)),
        Halt::Pause => Err(Halt::Pause),
    };
    // The end is stored first: were the run restarted while winding up, its cancelled jobs would change it.
    let end = runner.once("end", async { pipeline.await.map(RoundEnd::Result).or_else(end_of) }).await;
    let result = match end.or_else(end_of) {
        Ok(RoundEnd::Result(result)) => result,
        Ok(RoundEnd::Loss(fault)) => {
            // What cannot be cleared now is tried again when the run ends.
            Box::pin(runner.give_up_steps().await?.clear(runner.sandbox)).await.ok();
            return runner.begin_next_round(&fault).map(|()| Progress::Paused);
        }
        Err(_) => return Ok(Progress::Paused),
    };
    let (leftovers, fault) = Box::pin(runner.wind_up()).await?;
    let result = match (fault, result) {
        (Some(fault), RunResult::Closed) => RunResult::Failed(Fault::infrastructure(format!(
            "the run was closed, but a step may still be running: {fault}"
        ))),
        (_, result) => keeping_a_regression(runner.journal, result)?,
    };
    runner.journal.write(LEFTOVERS_KEY, &serde_json::json!(leftovers).to_string())?;
    runner.journal.publish(&Update::End { finished_at: clock::rfc3339(clock::now_ms()), result })?;
    Ok(Progress::Ended)
}

/// The evidence was reached before the search and the repair began, so whatever stops those leaves it standing.
fn keeping_a_regression(journal: &impl Journal, result: RunResult) -> Result<RunResult, Fault> {
    let cause = match &result {
        RunResult::Closed => "the run was closed",
        RunResult::Failed(fault) => fault.message.trim_end_matches('.'),
        RunResult::Finished(_) | RunResult::Audited(_) => return Ok(result),
    };
    for (key, stage) in [REPAIR, SEARCH] {
        if let Some(mut regression) =
            journal.read(key)?.and_then(|json| serde_json::from_str::<Conclusion>(&json).ok())
        {
            regression.notes.push(format!("{stage} was stopped: {cause}."));
            return Ok(RunResult::Finished(Box::new(regression)));
        }
    }
    Ok(result)
}

/// Of a run that has ended. A host that lives on should `clear` them until they are empty.
pub fn leftovers(journal: &impl Journal) -> Result<Leftovers, Fault> {
    Ok(journal.read(LEFTOVERS_KEY)?.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default())
}

/// Refuses what can be refused before any sandbox starts.
pub async fn examine(request: &Request, source: &impl Source) -> Result<(), Fault> {
    match &request.audit {
        Some(options) => audit::examine(request, options, source).await,
        None => verify::Scope::new(request, source).await.map(drop),
    }
}
