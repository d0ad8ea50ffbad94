//! The backends that this Worker has, and which of them takes a run.

use std::cell::RefCell;
use std::collections::BTreeMap;

use worker::Env;

use super::containers::Containers;
use super::fetch::Fetcher;
use super::settings;
use super::slots_object::GlobalSlots;
use crate::fault::Fault;
pub use crate::sandbox::routing::Route;
use crate::sandbox::routing::{self, Unfit};
use crate::sandbox::token_factory::{KnownAccount, TokenFactory};
use crate::sandbox::{Backend, Connection, Either, Images, Sandbox, Visibility};

thread_local! {
    /// By backend, so that the runs in one isolate do not each ask `whoami`.
    static ACCOUNTS: RefCell<BTreeMap<&'static str, KnownAccount>> = RefCell::default();
}

/// A backend that works and may take such code. `asked` overrides the choice, but never that rule.
pub async fn route(env: &Env, visibility: Visibility, asked: Option<Backend>) -> Result<Route, Fault> {
    routing::route(settings::backend(env)?, visibility, asked, async |backend| fitness(env, backend).await)
        .await
}

/// Those that are set up, or else the one that should be.
pub fn configured(env: &Env) -> Result<Vec<Backend>, Fault> {
    let setting = settings::backend(env)?;
    let mut backends = routing::candidates(setting);
    backends.retain(|backend| match backend {
        Backend::Local => true,
        Backend::TokenFactory => has_project(env),
        Backend::Containers => Containers::is_bound(env),
    });
    Ok(if backends.is_empty() { vec![setting] } else { backends })
}

/// Whether its credentials grant what a run needs.
pub async fn examine(env: &Env, backend: Backend) -> Result<(), Fault> {
    Ok(fitness(env, backend).await?)
}

/// For one run, from the upload that comes before it to its last pass. If the run is never created, `close` it.
pub fn open(env: &Env, backend: Backend, run_id: &str) -> Result<(impl Sandbox + use<>, Images), Fault> {
    Ok(match backend {
        Backend::Containers => (Either::Right(Containers::new(env, run_id)?), Images::Dockerfiles),
        _ => token_factory(env, backend).map(|(sandbox, images)| (Either::Left(sandbox), images))?,
    })
}

fn has_project(env: &Env) -> bool {
    settings::setting(env, "TOKEN_FACTORY_PROJECT").is_some()
}

async fn fitness(env: &Env, backend: Backend) -> Result<(), Unfit> {
    let sandbox = match (backend, token_factory(env, backend)) {
        (Backend::Containers, _) => return Containers::examine(env).await,
        (Backend::TokenFactory, Err(fault)) if !has_project(env) => {
            return Err(Unfit::Absent { reason: "the server has no Token Factory project", fault });
        }
        (_, opened) => opened?.0,
    };
    let may_spawn =
        sandbox.read_account().await.map_err(|fault| Fault::infrastructure(fault.message))?.may("spawn");
    sandbox.able_to_run().await.map(drop).map_err(|fault| match may_spawn {
        true => Unfit::Broken(fault),
        false => {
            Unfit::Absent { reason: "Token Factory does not let the server's key spawn sandboxes", fault }
        }
    })
}

fn token_factory(env: &Env, backend: Backend) -> Result<(TokenFactory<Fetcher, GlobalSlots>, Images), Fault> {
    // A mistake here is the operator's, not that of whoever asked for a run.
    let connection = Connection::from_settings(backend, &|name| settings::setting(env, name))
        .map_err(|fault| Fault::infrastructure(format!("the server is not set up: {fault}")))?;
    let images = connection.images;
    let known = ACCOUNTS.with_borrow_mut(|accounts| accounts.entry(backend.name()).or_default().clone());
    Ok((
        TokenFactory::new(Fetcher, GlobalSlots::new(env.clone(), backend), connection).sharing(known),
        images,
    ))
}
