//! Which GitHub App this Worker is. GitHub hands an App's keys over only once, so none is ever dropped.

use super::AppObject;
use super::access::PAGE_PATIENCE;
use super::store::FOREVER;
use crate::fault::Fault;
use crate::github::app::App;
use crate::github::{self, Refusal};
use crate::report::page::{Registration, SpareApp, Standing};
use crate::worker::settings;

const IN_USE: &str = "app";

fn spare_key(id: u64) -> String {
    format!("spare-app/{id}")
}

impl AppObject {
    pub(super) fn app(&self) -> Result<Option<App>, Fault> {
        self.app_of_settings()?.map_or_else(|| self.store.get(IN_USE), |app| Ok(Some(app)))
    }

    fn app_of_settings(&self) -> Result<Option<App>, Fault> {
        App::from_settings(&|name| settings::setting(&self.env, name))
    }

    /// The new App is a spare, unless there is none that works.
    pub(super) async fn register(&self, app: App, origin: &str) -> Result<(), Fault> {
        self.store.put(&spare_key(app.id), &app, FOREVER)?;
        self.store.put("origin", &origin, FOREVER)?;
        let is_first = self.store.get::<App>(IN_USE)?.is_none();
        if is_first || matches!(self.standing().await, Ok(Standing::Gone)) {
            self.use_app(app.id).await?;
        }
        Ok(())
    }

    /// The one that was in use becomes a spare.
    pub(super) async fn use_app(&self, id: u64) -> Result<(), Fault> {
        let Some(chosen) = self.store.get::<App>(&spare_key(id))? else { return Ok(()) };
        if let Some(old) = self.store.get::<App>(IN_USE)? {
            self.store.put(&spare_key(old.id), &old, FOREVER)?;
        }
        self.store.put(IN_USE, &chosen, FOREVER)?;
        self.store.remove(&spare_key(id))?;
        self.tokens.borrow_mut().clear();
        self.answers.forget();
        self.wake().await
    }

    async fn standing(&self) -> Result<Standing, Refusal> {
        let Some(app) = self.app()? else { return Ok(Standing::Missing) };
        match github::within(PAGE_PATIENCE, self.client(app)?.own_app()).await {
            Ok((name, lacking)) => {
                Ok(Standing::Accepted { name, lacking: lacking.into_iter().map(str::to_owned).collect() })
            }
            // For a key that is revoked, and for an App that is deleted.
            Err(Refusal { status: Some(401 | 404), .. }) => Ok(Standing::Gone),
            Err(refusal) => Err(refusal),
        }
    }

    pub(super) async fn registration(&self) -> Result<Registration, Refusal> {
        let mut spares = Vec::new();
        for app in self.store.all::<App>("spare-app/")? {
            let id = app.id;
            // One that was deleted is not worth choosing.
            if let Ok((name, _)) = github::within(PAGE_PATIENCE, self.client(app)?.own_app()).await {
                spares.push(SpareApp { id, name });
            }
        }
        let is_from_settings = self.app_of_settings()?.is_some();
        Ok(Registration { standing: self.standing().await?, spares, is_from_settings })
    }
}
