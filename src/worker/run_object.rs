//! One Durable Object for each run. It answers for the run, and its alarm starts each pass.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use worker::{DurableObject, Env, Method, Request, Response, State, durable_object, wasm_bindgen};

use super::app::{self, Access, Call, Listed};
use super::run_pass::{CLOSED, REQUEST};
use super::run_store::RunStore;
use super::{call_object, events, from_json, log, parameter, replies, run_families, settings, to_json};
use crate::clock;
use crate::engine::Journal;
use crate::fault::Fault;
use crate::github::{Commits, Sha};
use crate::receipt::{Acceptance, Receipt, Update};
use crate::report::page::{self, Visit};
use crate::request;
use crate::run::Progress;
use crate::signal::Signal;
use crate::source::Upload;

const RECEIPT: &str = "receipt";
const ACCESS: &str = "access";
/// When all of the run goes. It is set once the App has heard of the run's end.
const EXPIRES: &str = "expires";
/// The run is to go as soon as it has ended, and is no longer shown.
const ERASED: &str = "erased";

/// The runtime gives up on an alarm after six failures, so the next is set before each pass.
const WATCHDOG: Duration = Duration::from_secs(5);
const CLOSE_PATIENCE: Duration = Duration::from_secs(10);

#[derive(Serialize, Deserialize)]
pub struct NewRun {
    pub receipt: Receipt,
    pub request: request::Request,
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

pub fn is_run_id(text: &str) -> bool {
    text.len() == 32 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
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

    /// A run that exists stays as it is.
    pub async fn create(self, run: &NewRun) -> Result<(), Fault> {
        self.call::<()>(Method::Post, "/", Some(to_json(run)?)).await.map(drop)
    }

    pub async fn receipt(self) -> Result<Option<Receipt>, Fault> {
        self.call(Method::Get, "/receipt", None).await
    }

    pub async fn access(self) -> Result<Option<Access>, Fault> {
        self.call(Method::Get, "/access", None).await
    }

    /// Gives the receipt with it, unless the run has nothing to accept. The first acceptance stands.
    pub async fn accept(self, login: &str, commit: &Sha) -> Result<Option<Receipt>, Fault> {
        self.call(Method::Put, "/acceptance", Some(to_json(&(login, commit))?)).await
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
    pub(super) state: State,
    pub(super) env: Env,
    pub(super) store: RunStore,
    pub(super) closing: Signal,
}

impl DurableObject for RunObject {
    fn new(state: State, env: Env) -> Self {
        Self { store: RunStore::new(state.storage().sql()), state, env, closing: Signal::default() }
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
            Err(fault) => {
                let id = self.opening().ok().map(|receipt| receipt.id);
                log::failure(id.as_deref(), format_args!("a pass of a run failed: {fault}"));
            }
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
            if self.store.open()? {
                return done();
            }
            log::run("a run started", &receipt);
            self.store.create()?;
            self.store.entries.write(RECEIPT, &to_json(&receipt)?)?;
            self.store.entries.write(ACCESS, &to_json(&(access, payer))?)?;
            self.store.entries.write(REQUEST, &to_json(&(request, origin))?)?;
            self.state.storage().set_alarm(Duration::ZERO).await?;
            return done();
        }
        if !self.store.open()? || self.store.entries.read(ERASED)?.is_some() {
            return Ok(replies::error(404, "no such run")?);
        }
        let response = match (method, path.as_str()) {
            (Method::Delete, "/") => replies::json(self.close().await?, to_json(&self.receipt()?)?),
            (Method::Delete, how) => {
                if how == "/all" {
                    self.store.entries.write(ERASED, "")?;
                }
                match self.store.has_ended()? {
                    true => self.state.storage().set_alarm(Duration::ZERO).await?,
                    false => self.ask_to_close()?,
                }
                return done();
            }
            (Method::Put, "/acceptance") => {
                let (by, commit) = from_json(&request.text().await?)?;
                self.accept(by, commit)?;
                replies::json(200, to_json(&self.receipt()?)?)
            }
            (_, "/access") => replies::json(200, to_json(&self.access()?.0)?),
            (_, "/page") => {
                let visit: Visit =
                    parameter(&request, "visit").map_or(Ok(Visit::default()), |json| from_json(&json))?;
                let (receipt, (_, payer)) = (self.receipt()?, self.access()?);
                // Only a run that the App started is sure to be named after a repository with a page.
                let repository = payer.and(receipt.subject.split(['#', ',']).next()).map(str::to_owned);
                replies::html(200, page::run_page(&Visit { repository, ..visit }, &receipt))
            }
            (_, "/receipt") => replies::json(200, to_json(&self.receipt()?)?),
            (_, path) => {
                events::events(self.store.clone(), path.trim_start_matches("/events/").parse().unwrap_or(0))
            }
        };
        Ok(response?)
    }

    fn accept(&self, by: String, commit: String) -> Result<(), Fault> {
        let receipt = self.receipt()?;
        let Some(rest) = receipt.answer_if_accepted().filter(|_| receipt.accepted.is_none()) else {
            return Ok(());
        };
        let at = clock::rfc3339(clock::now_ms());
        let acceptance =
            Acceptance { by, at, commit, remaining_evidence: rest.evidence, remaining_reason: rest.reason };
        self.store.publish(&Update::Accepted(acceptance))
    }

    fn access(&self) -> Result<(Access, Option<u64>), Fault> {
        from_json(&self.store.entries.read(ACCESS)?.unwrap_or_default())
    }

    /// Returns why the run must stop, if it must.
    pub(super) async fn tell_app(&self) -> Result<Option<Fault>, Fault> {
        let (access, payer) = self.access()?;
        Ok(app::ask(&self.env, &Call::Progress(Listed::of(&self.env, &self.receipt()?, &access, payer)))
            .await?)
    }

    /// For a run that has ended: how long it is still kept.
    async fn await_expiry(&self) -> Result<Option<Duration>, Fault> {
        if !self.store.open()? {
            return Ok(None);
        }
        if self.store.entries.read(ERASED)?.is_none() && self.store.entries.read(EXPIRES)?.is_none() {
            run_families::hand_in(&self.env, &self.store, self.receipt()?).await?;
            self.tell_app().await?;
            log::run("a run ended", &self.receipt()?);
            self.store.entries.write(
                EXPIRES,
                &(clock::now_ms() + settings::keep(&self.env).as_millis() as u64).to_string(),
            )?;
        }
        if let Some(wait) = self.clear_leftovers().await? {
            return Ok(Some(wait));
        }
        let expires: u64 = self.store.entries.read(EXPIRES)?.and_then(|time| time.parse().ok()).unwrap_or(0);
        let left = Some(Duration::from_millis(expires.saturating_sub(clock::now_ms())));
        let is_erased = self.store.entries.read(ERASED)?.is_some();
        Ok(left.filter(|left| !left.is_zero() && !is_erased))
    }

    pub(super) fn opening(&self) -> Result<Receipt, Fault> {
        from_json(&self.store.entries.read(RECEIPT)?.unwrap_or_default())
    }

    fn receipt(&self) -> Result<Receipt, Fault> {
        let mut receipt = self.opening()?;
        self.store.updates_after(0)?.into_iter().for_each(|(_, update)| receipt.apply(update));
        Ok(receipt)
    }

    fn ask_to_close(&self) -> Result<(), Fault> {
        self.store.entries.write(CLOSED, "").map(|()| self.closing.notify())
    }

    /// The pipeline cancels its own jobs. 200 once it has, 202 if that takes long.
    async fn close(&self) -> Result<u16, Fault> {
        if !self.store.has_ended()? {
            self.ask_to_close()?;
        }
        let ended = self.store.news.until(|| self.store.has_ended().unwrap_or(true).then_some(200));
        Ok(clock::within(CLOSE_PATIENCE, ended).await.unwrap_or(202))
    }
}
