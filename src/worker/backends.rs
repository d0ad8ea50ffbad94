//! The backends that this Worker has, and which of them takes a run.

use worker::Env;

use super::fetch::Fetcher;
use super::settings;
use super::slots_object::GlobalSlots;
use crate::fault::Fault;
use crate::sandbox::token_factory::TokenFactory;
use crate::sandbox::{Backend, Connection, Images, Sandbox, Visibility};

pub struct Route {
    pub backend: Backend,
    /// The end of a sentence, for the page and the receipt.
    pub reason: String,
}

/// A backend that works and may take such code. `asked` overrides the choice, but never that rule.
pub async fn route(env: &Env, visibility: Visibility, asked: Option<Backend>) -> Result<Route, Fault> {
    let backend = settings::backend(env)?;
    if let Some(asked) = asked.filter(|asked| *asked != backend) {
        return Err(Fault::bad_input(format!(
            "the server uses the {} backend, not {}",
            backend.name(),
            asked.name()
        )));
    }
    backend.clear(visibility)?;
    examine(env, backend).await?;
    Ok(Route { backend, reason: backend.reason(visibility).to_owned() })
}

/// Those that are set up.
pub fn configured(env: &Env) -> Result<Vec<Backend>, Fault> {
    Ok(vec![settings::backend(env)?])
}

/// Whether its credentials grant what a run needs.
pub async fn examine(env: &Env, backend: Backend) -> Result<(), Fault> {
    let (sandbox, _) = token_factory(env, backend)?;
    sandbox.able_to_run().await.map(drop).map_err(|fault| Fault::infrastructure(fault.message))
}

/// For one run, from the upload that comes before it to its last pass.
pub fn open(env: &Env, backend: Backend, _run_id: &str) -> Result<(impl Sandbox + use<>, Images), Fault> {
    token_factory(env, backend)
}

fn token_factory(env: &Env, backend: Backend) -> Result<(TokenFactory<Fetcher, GlobalSlots>, Images), Fault> {
    // A mistake here is the operator's, not that of whoever asked for a run.
    let connection = Connection::from_settings(backend, &|name| settings::setting(env, name))
        .map_err(|fault| Fault::infrastructure(format!("the server is not set up: {fault}")))?;
    let images = connection.images;
    Ok((TokenFactory::new(Fetcher, GlobalSlots::new(env.clone(), backend), connection), images))
}
