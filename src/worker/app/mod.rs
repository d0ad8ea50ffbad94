//! The one Durable Object of the GitHub App. It holds the App's secrets, and its alarm does all writing to GitHub.
//!
//! | Key | Holds |
//! |---|---|
//! | `app`, `origin` | The App's credentials, and the Worker's public address |
//! | `spare-app/ID` | The credentials of each other App that the set-up page made |
//! | `signing-key`, `public-keys` | What signs receipts, unless a secret does; every key that has |
//! | `repository/ID`, `former-name/ID/NAME` | Its name and installation, and each name that it had |
//! | `task/ID/…` | What is still to do there |
//! | `change/ID/…`, `check/ID/SHA…` | Each open pull request, audit or merge group, and what GitHub was told of a commit |
//! | `comment/ID/PULL…`, `ended/ID/SHA` | The comment on a pull request, and a merge group that is over |
//! | `limited/INSTALLATION` | That GitHub has asked for a pause |
//! | `command/ID/PULL` | The latest `/twinrun audit` |
//! | `fix/ID/PULL/…` | The latest `/twinrun fix`, and the fix's own pull request |
//! | `families/ID/`, `families/pypi/NAME` | The input families that a public project's audits kept |
//! | `run/TIME/ID` | Each run, for the listing |
//! | `spent/INSTALLATION/TIME/ID` | Its sandbox seconds, for the caps |
//! | `cost/ID` | Its cost, for the cap in money |
//! | `delivery/GUID`, `redelivery/GUID`, `swept` | Which webhooks have arrived |
//! | `session/DIGEST` | Who is signed in |

mod accepting;
mod access;
mod answers;
mod audits;
mod changes;
mod checks;
mod families;
mod fixes;
mod installations;
mod keys;
mod listings;
mod registration;
mod runs;
mod store;
mod tasks;
mod tokens;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use worker::{DurableObject, Env, Method, Request, Response, State, durable_object, wasm_bindgen};

use super::{call_object, from_json, log, to_json};
use crate::evidence::audit::Family;
use crate::fault::Fault;
use crate::github::Purpose;
use crate::github::app::App;
use crate::github::webhook::Notice;
use crate::github::{self, FullName, Refusal, Repository};
use crate::request::Change;
pub use access::{Access, PAGE_PATIENCE, SESSION_LIFE, Session, Viewer};
pub use families::Project;
pub use runs::Listed;
use store::Store;
pub use tokens::run_client;

/// The runtime gives up on an alarm after six failures, so the next is set before the work.
const WATCHDOG: Duration = Duration::from_secs(30);

/// What the routes and the runs ask of the object. Each names the type of its answer.
#[derive(Serialize, Deserialize)]
pub enum Call {
    /// `Option<App>`, without its private key.
    Credentials,
    /// `()`.
    Register { app: App, origin: String },
    /// `()`.
    UseApp(u64),
    /// `Registration`.
    Registration,
    /// `Budget`.
    Budget,
    /// `Option<Fault>`: why the operator can start no run.
    CapReached,
    /// `()`.
    Notice { notice: Notice, delivery: String, origin: String },
    /// `()`.
    Wake,
    /// `String`: a token that reads this repository's code.
    Token { repository: Repository, renew: bool },
    /// `Result<(Commits, Visibility), Fault>`.
    Locate { name: FullName, change: Change },
    /// `Option<Fault>`: why the run must stop.
    Progress(Listed),
    /// `Archive`.
    Families(Project),
    /// `()`.
    KeepFamilies { project: Project, families: Vec<Family> },
    /// `bool`.
    MayRead { viewer: Viewer, access: Access },
    /// `Overview`.
    Overview { viewer: Viewer, before: Option<String> },
    /// `Option<OpenChanges>`.
    OpenChanges { viewer: Viewer, name: String },
    /// `String`: the cookie's value.
    SignIn(Session),
    /// `()`.
    SignOut(String),
    /// `Option<Session>`.
    Session(String),
    /// `String`: made at the first call.
    SigningKey,
    /// `Vec<String>`: this public key, and the earlier ones.
    PublishKey(String),
}

pub async fn ask<T: DeserializeOwned>(env: &Env, call: &Call) -> Result<T, Refusal> {
    let exchange = async {
        let stub = env.durable_object("APP")?.get_by_name("app")?;
        from_json::<Result<T, Refusal>>(
            &call_object(stub, Method::Post, "/", Some(to_json(call)?)).await?.text().await?,
        )
    };
    exchange.await?
}

#[durable_object(alarm)]
pub struct AppObject {
    state: State,
    env: Env,
    store: Store,
    /// In memory only, each with the time until which it may be used.
    tokens: RefCell<BTreeMap<(u64, Purpose), (u64, String)>>,
    answers: answers::Answers,
}

impl DurableObject for AppObject {
    fn new(state: State, env: Env) -> Self {
        Self {
            store: Store::new(state.storage().sql()),
            state,
            env,
            tokens: RefCell::default(),
            answers: answers::Answers::default(),
        }
    }

    async fn fetch(&self, mut request: Request) -> worker::Result<Response> {
        let text = request.text().await?;
        Response::from_json(&self.answer(&text).await)
    }

    async fn alarm(&self) -> worker::Result<Response> {
        self.state.storage().set_alarm(WATCHDOG).await?;
        match self.work().await {
            Ok(Some(wait)) => self.state.storage().set_alarm(wait).await?,
            Ok(None) => self.state.storage().delete_alarm().await?,
            Err(fault) => log::failure(None, format_args!("the App's work failed: {fault}")),
        }
        Response::empty()
    }
}

fn reply(value: impl Serialize) -> Result<serde_json::Value, Refusal> {
    Ok(serde_json::to_value(value).map_err(|error| Fault::infrastructure(error.to_string()))?)
}

impl AppObject {
    async fn answer(&self, call: &str) -> Result<serde_json::Value, Refusal> {
        self.store.create()?;
        match from_json(call)? {
            Call::Credentials => reply(self.app()?.map(|app| App { pem: String::new(), ..app })),
            Call::Register { app, origin } => reply(self.register(app, &origin).await?),
            Call::UseApp(id) => reply(self.use_app(id).await?),
            Call::Registration => reply(self.registration().await?),
            Call::Budget => reply(self.budget()?),
            Call::CapReached => reply(self.cap_reached(None, 1)?),
            Call::Notice { notice, delivery, origin } => {
                self.store.keep("origin", &origin)?;
                self.take_notice(notice, &delivery)?;
                reply(self.wake().await?)
            }
            Call::Wake => reply(self.wake().await?),
            Call::Token { repository, renew } => {
                reply(self.token(&repository, Purpose::ReadCode, renew).await?)
            }
            Call::Locate { name, change } => {
                reply(github::within(PAGE_PATIENCE * 3, self.locate(&name, &change)).await)
            }
            Call::Progress(run) => reply(self.note_progress(run).await?),
            Call::Families(project) => reply(self.families(&project)?),
            Call::KeepFamilies { project, families } => reply(self.keep_families(&project, families).await?),
            Call::MayRead { viewer, access } => reply(self.may_read(&viewer, &access).await?),
            Call::Overview { viewer, before } => reply(self.overview(&viewer, before.as_deref()).await?),
            Call::OpenChanges { viewer, name } => reply(self.open_changes(&viewer, &name).await?),
            Call::SignIn(session) => reply(self.sign_in(&session)?),
            Call::SignOut(cookie) => reply(self.sign_out(&cookie)?),
            Call::Session(cookie) => reply(self.session(&cookie)?),
            Call::SigningKey => reply(self.signing_key()?),
            Call::PublishKey(key) => reply(self.publish_key(key)?),
        }
    }

    fn page(&self, path: std::fmt::Arguments) -> Result<String, Fault> {
        Ok(format!("{}{path}", self.store.get::<String>("origin")?.unwrap_or_default()))
    }

    async fn wake(&self) -> Result<(), Fault> {
        Ok(self.state.storage().set_alarm(Duration::ZERO).await?)
    }
}
