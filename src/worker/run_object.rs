//! One Durable Object for each run. Its alarm drives the pipeline, a few minutes at a time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use worker::{
    DurableObject, Env, Method, Request, Response, State, console_error, durable_object, wasm_bindgen,
};

use super::run_store::RunStore;
use super::{backends, events, from_json, replies, settings, to_json};
use crate::clock;
use crate::engine::{Halt, Journal, Runner};
use crate::fault::Fault;
use crate::report::{Receipt, RunResult, Update, page};
use crate::source::Upload;
use crate::verify::{self, Progress};

/// Everything under this prefix is needed only while the run goes, and is removed when it ends.
const WORKING: &str = "working/";
const JOURNAL: &str = "working/journal/";
const REQUEST: &str = "working/request";
const CLOSED: &str = "working/closed";
/// Passes that began since one last returned.
const UNFINISHED_PASSES: &str = "working/unfinished-passes";
const RECEIPT: &str = "receipt";

/// A run that crashes its object every time must still end.
const MOST_UNFINISHED_PASSES: u32 = 10;
/// The runtime gives up on an alarm after six failures, so the next is set before each pass.
const WATCHDOG: Duration = Duration::from_secs(5);
const CLOSE_POLL: Duration = Duration::from_millis(50);
const CLOSE_POLLS: u32 = 200;

#[derive(Serialize, Deserialize)]
pub struct NewRun {
    pub receipt: Receipt,
    pub request: verify::Request,
    pub source: Upload,
}

#[durable_object(alarm)]
pub struct RunObject {
    state: State,
    env: Env,
    store: RunStore,
}

impl DurableObject for RunObject {
    fn new(state: State, env: Env) -> Self {
        Self { store: RunStore::new(state.storage().sql()), state, env }
    }

    async fn fetch(&self, request: Request) -> worker::Result<Response> {
        self.answer(request).await.or_else(|fault| replies::fault(&fault))
    }

    async fn alarm(&self) -> worker::Result<Response> {
        let storage = self.state.storage();
        storage.set_alarm(WATCHDOG).await?;
        match self.pass().await {
            Ok(Progress::Ended) => storage.delete_alarm().await?,
            Ok(Progress::Paused) => storage.set_alarm(Duration::ZERO).await?,
            Err(fault) => console_error!("a pass of a run failed: {fault}"),
        }
        Response::empty()
    }
}

impl RunObject {
    async fn answer(&self, mut request: Request) -> Result<Response, Fault> {
        let (method, path) = (request.method(), request.path());
        if method == Method::Post {
            let NewRun { receipt, request, source } = from_json(&request.text().await?)?;
            self.store.create()?;
            self.store.write(RECEIPT, &to_json(&receipt)?)?;
            self.store.write(REQUEST, &to_json(&(request, source))?)?;
            self.state.storage().set_alarm(Duration::ZERO).await?;
            return Ok(Response::empty()?.with_status(201));
        }
        if !self.store.exists()? {
            return Ok(replies::no_such_run(path == "/page")?);
        }
        let response = match (method, path.strip_prefix("/events/")) {
            (Method::Delete, _) => replies::json(self.close().await?, to_json(&self.receipt()?)?),
            (_, Some(after)) => events::events(self.store.clone(), after.parse().unwrap_or(0)),
            _ if path == "/page" => replies::html(200, page::run_page(&self.receipt()?)),
            _ => replies::json(200, to_json(&self.receipt()?)?),
        };
        Ok(response?)
    }

    fn opening(&self) -> Result<Receipt, Fault> {
        from_json(&self.store.read(RECEIPT)?.unwrap_or_default())
    }

    fn receipt(&self) -> Result<Receipt, Fault> {
        let mut receipt = self.opening()?;
        self.store.updates_after(0)?.into_iter().for_each(|(_, update)| receipt.apply(update));
        Ok(receipt)
    }

    /// The pipeline sees the flag and cancels its own jobs. 200 once it has, 202 if that takes long.
    async fn close(&self) -> Result<u16, Fault> {
        for _ in 0..CLOSE_POLLS {
            if self.store.has_ended()? {
                return Ok(200);
            }
            if self.store.read(CLOSED)?.is_none() {
                self.store.write(CLOSED, "")?;
            }
            clock::sleep(CLOSE_POLL).await;
        }
        Ok(202)
    }

    async fn pass(&self) -> Result<Progress, Fault> {
        if !self.store.exists()? || self.store.has_ended()? {
            return Ok(Progress::Ended);
        }
        let unfinished =
            self.store.read(UNFINISHED_PASSES)?.and_then(|count| count.parse().ok()).unwrap_or(0) + 1;
        self.store.write(UNFINISHED_PASSES, &unfinished.to_string())?;
        // A crash in the pipeline must not take the count with it.
        self.state.storage().sync().await?;
        let progress = match self.drive(unfinished > MOST_UNFINISHED_PASSES).await {
            Ok(progress) => progress,
            Err(fault) => {
                self.store.publish(&Update::End {
                    finished_at: clock::rfc3339(clock::now_ms()),
                    result: RunResult::Failed(fault),
                })?;
                Progress::Ended
            }
        };
        self.store.remove(if progress == Progress::Ended { WORKING } else { UNFINISHED_PASSES })?;
        Ok(progress)
    }

    async fn drive(&self, give_up: bool) -> Result<Progress, Fault> {
        let Receipt { id, backend, .. } = self.opening()?;
        let (sandbox, images) = backends::open(&self.env, backend, &id)?;
        let journal =
            PassJournal { store: &self.store, pause_at_ms: clock::now_ms() + settings::pass_ms(&self.env) };
        let runner = Runner::new(&sandbox, &journal, &id);
        if give_up {
            runner.wind_up().await?;
            return Err(Fault::infrastructure("the run was restarted too many times in a row"));
        }
        let (request, source): (verify::Request, Upload) =
            from_json(&self.store.read(REQUEST)?.unwrap_or_default())?;
        verify::drive(&runner, &request, &source, images).await
    }
}

struct PassJournal<'a> {
    store: &'a RunStore,
    pause_at_ms: u64,
}

impl Journal for PassJournal<'_> {
    fn read(&self, key: &str) -> Result<Option<String>, Fault> {
        self.store.read(&format!("{JOURNAL}{key}"))
    }

    fn write(&self, key: &str, value: &str) -> Result<(), Fault> {
        self.store.write(&format!("{JOURNAL}{key}"), value)
    }

    fn keys(&self, prefix: &str) -> Result<Vec<String>, Fault> {
        let keys = self.store.keys(&format!("{JOURNAL}{prefix}"))?;
        Ok(keys.iter().filter_map(|key| key.strip_prefix(JOURNAL)).map(str::to_owned).collect())
    }

    fn publish(&self, update: &Update) -> Result<(), Fault> {
        self.store.publish(update)
    }

    fn interruption(&self) -> Option<Halt> {
        match self.store.read(CLOSED) {
            Ok(Some(_)) => Some(Halt::Closed),
            Ok(None) => (clock::now_ms() >= self.pause_at_ms).then_some(Halt::Pause),
            Err(fault) => Some(fault.into()),
        }
    }
}
