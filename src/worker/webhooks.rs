//! `POST /webhooks/github`: checks the signature, stores what is to do, and answers.

use worker::{Env, Request, Response};

use super::app::{self, Call};
use super::{header, origin, read_body, replies};
use crate::fault::Fault;
use crate::github::app::App;
use crate::github::webhook;

pub async fn receive(mut request: Request, env: &Env) -> Result<Response, Fault> {
    let body = read_body(&mut request, webhook::LARGEST_DELIVERY).await?;
    let Some(secret) =
        app::ask::<Option<App>>(env, &Call::Credentials).await?.and_then(|app| app.webhook_secret)
    else {
        return Err(Fault::infrastructure("there is no GitHub App with a webhook secret; open `/setup`"));
    };
    if !webhook::is_signed(&secret, &body, &header(&request, "x-hub-signature-256")) {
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
