//! `POST /webhooks/github`: checks the signature, stores what is to do, and answers.

use std::cell::RefCell;

use worker::{Env, Request, Response};

use super::app::{self, Call};
use super::{header, origin, read_body, replies};
use crate::clock;
use crate::fault::Fault;
use crate::github::app::App;
use crate::github::webhook;

/// How long a secret that was replaced is still taken.
const SECRET_FRESH_MS: u64 = 60_000;

thread_local! {
    /// With the time it was read, so that most deliveries need one call to the App's object, not two.
    static SECRET: RefCell<Option<(u64, String)>> = const { RefCell::new(None) };
}

/// Where the known secret does not fit, there may be a new App.
async fn is_signed(env: &Env, body: &[u8], signature: &str) -> Result<bool, Fault> {
    let known =
        SECRET.with_borrow(Clone::clone).filter(|(read_at, _)| clock::now_ms() < read_at + SECRET_FRESH_MS);
    if known.is_some_and(|(_, secret)| webhook::is_signed(&secret, body, signature)) {
        return Ok(true);
    }
    let app = app::ask::<Option<App>>(env, &Call::Credentials).await?;
    let missing = || Fault::infrastructure("there is no GitHub App with a webhook secret; open `/setup`");
    let secret = app.and_then(|app| app.webhook_secret).ok_or_else(missing)?;
    SECRET.set(Some((clock::now_ms(), secret.clone())));
    Ok(webhook::is_signed(&secret, body, signature))
}

pub async fn receive(mut request: Request, env: &Env) -> Result<Response, Fault> {
    let body = read_body(&mut request, webhook::LARGEST_DELIVERY).await?;
    let signature = header(&request, "x-hub-signature-256");
    if !is_signed(env, &body, &signature).await? {
        return Ok(replies::error(401, "wrong or missing `X-Hub-Signature-256`")?);
    }
    let delivery = header(&request, "x-github-delivery");
    if !(1..=100).contains(&delivery.len()) {
        return Err(Fault::bad_input("`X-GitHub-Delivery` is missing"));
    }
    let notice = webhook::read(&header(&request, "x-github-event"), &body)?;
    app::ask::<()>(env, &Call::Notice { notice, delivery, origin: origin(&request)? }).await?;
    Ok(replies::json(202, serde_json::json!({ "ok": true }).to_string())?)
}
