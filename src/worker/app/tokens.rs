//! The App's JWT, and installation tokens. Each that can read code is for one repository, and none leaves the Worker.

use std::time::Duration;

use base64::Engine;
use worker::Env;
use worker::js_sys::{self, Array, Function, Promise, Reflect, Uint8Array};
use worker::wasm_bindgen::{JsCast, JsValue};
use worker::wasm_bindgen_futures::JsFuture;

use super::{AppObject, Call, ask};
use crate::clock;
use crate::fault::Fault;
use crate::github::Purpose;
use crate::github::app::App;
use crate::github::{Client, Commits, Credentials, FullName, Refusal, Repository};
use crate::request::Change;
use crate::sandbox::Visibility;
use crate::worker::fetch::Fetcher;
use crate::worker::settings;

const EXPIRY_MARGIN_MS: u64 = 600_000;
/// The App's object serves everyone, so it waits for little; its tasks are tried again later.
const BRIEF: Duration = Duration::from_secs(1);
/// A run's alarm has this to spare.
const PATIENT: Duration = Duration::from_secs(120);

async fn subtle(method: &str, arguments: &[JsValue]) -> Result<JsValue, JsValue> {
    let subtle = Reflect::get(&Reflect::get(&js_sys::global(), &"crypto".into())?, &"subtle".into())?;
    let method: Function = Reflect::get(&subtle, &method.into())?.dyn_into()?;
    JsFuture::from(method.apply(&subtle, &arguments.iter().collect())?.dyn_into::<Promise>()?).await
}

async fn rs256(pkcs8: &[u8], message: &str) -> Result<Vec<u8>, JsValue> {
    let algorithm = js_sys::JSON::parse(r#"{ "name": "RSASSA-PKCS1-v1_5", "hash": "SHA-256" }"#)?;
    let uses = Array::of1(&"sign".into());
    let key = subtle(
        "importKey",
        &["pkcs8".into(), Uint8Array::from(pkcs8).into(), algorithm.clone(), false.into(), uses.into()],
    )
    .await?;
    let signature = subtle("sign", &[algorithm, key, Uint8Array::from(message.as_bytes()).into()]).await?;
    Ok(Uint8Array::new(&signature).to_vec())
}

impl Credentials for App {
    async fn bearer(&self, _: bool) -> Result<Option<String>, Refusal> {
        let jwt = self.unsigned_jwt(clock::now_ms());
        let signature = rs256(&self.pkcs8()?, &jwt)
            .await
            .map_err(|_| Fault::infrastructure("the App's private key is no RSA key"))?;
        Ok(Some(format!("{jwt}.{}", base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(signature))))
    }
}

pub(super) struct Installed<'a> {
    object: &'a AppObject,
    repository: &'a Repository,
    purpose: Purpose,
}

impl Credentials for Installed<'_> {
    async fn bearer(&self, renew: bool) -> Result<Option<String>, Refusal> {
        self.object.token(self.repository, self.purpose, renew).await
    }
}

/// The same, from another object.
struct Lent {
    env: Env,
    repository: Repository,
}

impl Credentials for Lent {
    async fn bearer(&self, renew: bool) -> Result<Option<String>, Refusal> {
        ask(&self.env, &Call::Token { repository: self.repository.clone(), renew }).await
    }
}

pub fn run_client(
    env: &Env,
    repository: &Repository,
) -> Result<Client<Fetcher, impl Credentials + use<>>, Fault> {
    let credentials = Lent { env: env.clone(), repository: repository.clone() };
    Ok(Client { http: Fetcher, site: settings::github(env)?, credentials, patience: PATIENT })
}

impl AppObject {
    pub(super) fn client<C>(&self, credentials: C) -> Result<Client<Fetcher, C>, Fault> {
        Ok(Client { http: Fetcher, site: settings::github(&self.env)?, credentials, patience: BRIEF })
    }

    pub(super) fn app_client(&self) -> Result<Client<Fetcher, App>, Fault> {
        self.client(
            self.app()?.ok_or_else(|| Fault::infrastructure("there is no GitHub App yet; open `/setup`"))?,
        )
    }

    pub(super) fn client_for<'a>(
        &'a self,
        repository: &'a Repository,
        purpose: Purpose,
    ) -> Result<Client<Fetcher, Installed<'a>>, Fault> {
        self.client(Installed { object: self, repository, purpose })
    }

    /// Where the App is not installed it is the operator's own, if there is one, and only ever to read.
    pub(super) async fn token(
        &self,
        repository: &Repository,
        purpose: Purpose,
        renew: bool,
    ) -> Result<Option<String>, Refusal> {
        let Some(installation) = repository.installation else {
            return Ok(settings::github_token(&self.env).filter(|_| purpose == Purpose::ReadCode));
        };
        let key = (repository.id, purpose);
        self.tokens
            .borrow_mut()
            .retain(|known, (until, _)| *until > clock::now_ms() && !(renew && *known == key));
        if let Some((_, token)) = self.tokens.borrow().get(&key) {
            return Ok(Some(token.clone()));
        }
        let new = self.app_client()?.installation_token(installation, Ok(repository.id), purpose).await?;
        let until = clock::epoch_ms(&new.expires_at).saturating_sub(EXPIRY_MARGIN_MS);
        self.tokens.borrow_mut().insert(key, (until, new.token.clone()));
        Ok(Some(new.token))
    }

    pub(super) async fn locate(
        &self,
        name: &FullName,
        change: &Change,
    ) -> Result<(Commits, Visibility), Fault> {
        let found = match self.app()? {
            Some(_) => self.app_client()?.installation(name).await?,
            None => None,
        };
        let installation = found.filter(|found| found.suspended_at.is_none()).map(|found| found.id);
        let token = match installation {
            Some(id) => {
                Some(self.app_client()?.installation_token(id, Err(name), Purpose::ReadCode).await?.token)
            }
            None => settings::github_token(&self.env),
        };
        let (commits, visibility) = self.client(token)?.locate(name, installation, change).await?;
        self.remember(&commits.repository)?;
        Ok((commits, visibility))
    }
}
