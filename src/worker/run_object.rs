//! One Durable Object for each run. Its alarm drives the pipeline, a few minutes at a time.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use worker::{
    DurableObject, Env, Method, Request, Response, State, console_error, durable_object, wasm_bindgen,
};

use super::app::{self, Access, Call, Listed};
use super::run_store::RunStore;
use super::{backends, call_object, events, from_json, replies, run_families, settings, to_json};
use crate::clock;
use crate::engine::{Halt, Journal, Runner};
use crate::fault::Fault;
use crate::github::{Commits, GitHubSource};
use crate::report::{Receipt, RunResult, Update, page};
use crate::run::{self, Progress};
use crate::source::{NoSource, Upload};

/// Everything under this prefix is needed only while the run goes, and is removed when it ends.
const WORKING: &str = "working/";
const JOURNAL: &str = "working/journal/";
const REQUEST: &str = "working/request";
const CLOSED: &str = "working/closed";
/// Passes that began since one last returned.
const UNFINISHED_PASSES: &str = "working/unfinished-passes";
const SURVEYED: &str = "working/surveyed";
const RECEIPT: &str = "receipt";
const ACCESS: &str = "access";
/// When all of the run goes. It is set once the App has heard of the run's end.
const EXPIRES: &str = "expires";
/// The run is to go as soon as it has ended, and is no longer shown.
const ERASED: &str = "erased";

/// A run that crashes its object every time must still end.
const MOST_UNFINISHED_PASSES: u32 = 10;
/// The runtime gives up on an alarm after six failures, so the next is set before each pass.
const WATCHDOG: Duration = Duration::from_secs(5);
const CLOSE_POLL: Duration = Duration::from_millis(50);
const CLOSE_POLLS: u32 = 200;

#[derive(Serialize, Deserialize)]
pub struct NewRun {
    pub receipt: Receipt,
    pub request: run::Request,
    pub origin: Origin,
    pub access: Access,
    /// The installation whose caps it counts against.
    pub payer: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub enum Origin {
    Upload(Box<Upload>),
    GitHub(Commits),
    None,
}

/// A run's object, from outside it.
pub struct RunHandle(worker::Stub);

impl RunHandle {
    pub fn new(env: &Env, id: &str) -> Result<Self, Fault> {
        Ok(Self(env.durable_object("RUNS")?.get_by_name(id)?))
    }

    pub async fn ask(self, method: Method, path: &str) -> Result<Response, Fault> {
        Ok(call_object(self.0, method, path, None).await?)
    }

    /// `None` when there is no such run.
    async fn call<T: serde::de::DeserializeOwned>(
        self,
        method: Method,
        path: &str,
        body: Option<String>,
    ) -> Result<Option<T>, Fault> {
        let mut response = call_object(self.0, method, path, body).await?;
        match response.status_code() {
            200 => from_json(&response.text().await?).map(Some),
            404 => Ok(None),
            _ => Err(Fault::infrastructure(format!("the run's object failed: {}", response.text().await?))),
        }
    }

    pub async fn create(self, run: &NewRun) -> Result<(), Fault> {
        self.call::<()>(Method::Post, "/", Some(to_json(run)?)).await.map(drop)
    }

    pub async fn receipt(self) -> Result<Option<Receipt>, Fault> {
        self.call(Method::Get, "/receipt", None).await
    }

    pub async fn access(self) -> Result<Option<Access>, Fault> {
        self.call(Method::Get, "/access", None).await
    }

    pub async fn close_soon(self) -> Result<(), Fault> {
        self.call::<()>(Method::Delete, "/soon", None).await.map(drop)
    }

    pub async fn erase(self) -> Result<(), Fault> {
        self.call::<()>(Method::Delete, "/all", None).await.map(drop)
    }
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
        let next = async {
            match self.pass().await? {
                Progress::Paused => Ok(Some(Duration::ZERO)),
                Progress::Ended => self.await_expiry().await,
            }
        };
        match next.await {
            Ok(Some(wait)) => storage.set_alarm(wait).await?,
            Ok(None) => {
                storage.delete_alarm().await?;
                storage.delete_all().await?;
            }
            Err(fault) => console_error!("a pass of a run failed: {fault}"),
        }
        Response::empty()
    }
}

impl RunObject {
    async fn answer(&self, mut request: Request) -> Result<Response, Fault> {
        let (method, path) = (request.method(), request.path());
        let done = || Ok(replies::json(200, to_json(&())?)?);
        if method == Method::Post {
            let NewRun { receipt, request, origin, access, payer } = from_json(&request.text().await?)?;
            self.store.create()?;
            self.store.write(RECEIPT, &to_json(&receipt)?)?;
            self.store.write(ACCESS, &to_json(&(access, payer))?)?;
            self.store.write(REQUEST, &to_json(&(request, origin))?)?;
            self.state.storage().set_alarm(Duration::ZERO).await?;
            return done();
        }
        if !self.store.exists()? || self.store.read(ERASED)?.is_some() {
            return Ok(replies::error(404, "no such run")?);
        }
        let response = match (method, path.as_str()) {
            (Method::Delete, "/") => replies::json(self.close().await?, to_json(&self.receipt()?)?),
            (Method::Delete, how) => {
                if how == "/all" {
                    self.store.write(ERASED, "")?;
                }
                match self.store.has_ended()? {
                    true => self.state.storage().set_alarm(Duration::ZERO).await?,
                    false => self.store.write(CLOSED, "")?,
                }
                return done();
            }
            (_, "/access") => replies::json(200, to_json(&self.access()?.0)?),
            (_, "/page") => replies::html(200, page::run_page(&self.receipt()?)),
            (_, "/receipt") => replies::json(200, to_json(&self.receipt()?)?),
            (_, path) => {
                events::events(self.store.clone(), path.trim_start_matches("/events/").parse().unwrap_or(0))
            }
        };
        Ok(response?)
    }

    fn access(&self) -> Result<(Access, Option<u64>), Fault> {
        from_json(&self.store.read(ACCESS)?.unwrap_or_default())
    }

    /// Returns why the run must stop, if it must.
    async fn tell_app(&self) -> Result<Option<Fault>, Fault> {
        let (access, payer) = self.access()?;
        Ok(app::ask(&self.env, &Call::Progress(Listed::of(&self.receipt()?, &access, payer))).await?)
    }

    /// For a run that has ended: how long it is still kept.
    async fn await_expiry(&self) -> Result<Option<Duration>, Fault> {
        if !self.store.exists()? {
            return Ok(None);
        }
        if self.store.read(ERASED)?.is_none() && self.store.read(EXPIRES)?.is_none() {
            run_families::hand_in(&self.env, &self.store, self.receipt()?).await?;
            self.tell_app().await?;
            self.store.write(
                EXPIRES,
                &(clock::now_ms() + settings::keep(&self.env).as_millis() as u64).to_string(),
            )?;
        }
        let expires: u64 = self.store.read(EXPIRES)?.and_then(|time| time.parse().ok()).unwrap_or(0);
        let left = Some(Duration::from_millis(expires.saturating_sub(clock::now_ms())));
        let is_erased = self.store.read(ERASED)?.is_some();
        Ok(left.filter(|left| !left.is_zero() && !is_erased))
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
        let stop = match give_up {
            true => Some(Fault::infrastructure("the run was restarted too many times in a row")),
            // The App's object restarts at every deploy too, and the next pass asks again.
            false => self.tell_app().await.unwrap_or(None),
        };
        if let Some(fault) = stop {
            runner.wind_up().await?;
            return Err(fault);
        }
        let (mut request, origin): (run::Request, Origin) =
            from_json(&self.store.read(REQUEST)?.unwrap_or_default())?;
        run_families::borrow(&self.env, &self.store, &mut request, &origin).await?;
        let model = settings::model(&self.env).ok();
        let model = model.as_ref();
        let commits = match origin {
            Origin::Upload(upload) => return run::drive(&runner, &request, &*upload, images, model).await,
            Origin::None => return run::drive(&runner, &request, &NoSource, images, model).await,
            Origin::GitHub(commits) => commits,
        };
        let client = &app::run_client(&self.env, &commits.repository)?;
        let surveyed = match self.store.read(SURVEYED)? {
            Some(stored) => from_json(&stored)?,
            None => {
                let surveyed = client.survey(&commits).await?;
                self.store.write(SURVEYED, &to_json(&surveyed)?).map(|()| surveyed)?
            }
        };
        run::drive(
            &runner,
            &request,
            &GitHubSource { client, repository: &commits.repository, surveyed, backend },
            images,
            model,
        )
        .await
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
