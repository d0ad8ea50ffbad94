//! For the operator: creating the App through GitHub's manifest flow, and checking each credential.

use serde_json::json;
use worker::{Env, Request, Response};

use super::app::{self, Call};
use super::{backends, origin, parameter, replies, settings, sign_in};
use crate::fault::Fault;
use crate::github::app::{App, manifest};
use crate::report::page;
use crate::text::pattern;

pub async fn form(request: &Request, env: &Env) -> Result<Response, Fault> {
    let web = settings::github(env)?.web;
    if app::ask::<Option<App>>(env, &Call::Credentials).await?.is_some() {
        let name: String = app::ask(env, &Call::Examine).await?;
        return Ok(replies::html(
            200,
            page::installing_page(&format!("{web}/apps/{name}/installations/new")),
        )?);
    }
    let organization = parameter(request, "organization").filter(|name| !name.is_empty());
    let owner = match &organization {
        Some(name) if pattern!(r"^[\w-]{1,100}$").is_match(name) => format!("/organizations/{name}"),
        Some(_) => return Err(Fault::bad_input("That is no organization's name.")),
        None => String::new(),
    };
    let (state, cookie) = sign_in::new_state(request, "/setup");
    let action = format!("{web}{owner}/settings/apps/new?state={state}");
    let repairs = settings::has_model_key(env);
    let manifest = manifest(&origin(request)?, repairs);
    let body = page::setup_page(&action, &manifest.to_string(), organization.as_deref(), repairs);
    let mut response = replies::html_posting_to(&format!("'self' {web}"), 200, body)?;
    response.headers_mut().set("Set-Cookie", &cookie)?;
    Ok(response)
}

pub async fn finish(request: &Request, env: &Env) -> Result<Response, Fault> {
    let (code, _) = sign_in::returned(request)?;
    let app = sign_in::anonymous_client(env)?.convert_manifest(&code).await?;
    app::ask::<()>(env, &Call::Register { app, origin: origin(request)? }).await?;
    Ok(replies::redirect("/setup", None)?)
}

pub async fn examine(env: &Env) -> Result<Response, Fault> {
    let finding = |name: &str, result: Result<String, Fault>| json!({ "name": name, "ok": result.is_ok(), "detail": result.unwrap_or_else(|fault| fault.message) });
    let (mut findings, mut working) = (Vec::new(), Vec::new());
    for backend in backends::configured(env)? {
        let result = backends::examine(env, backend).await;
        working.extend(result.is_ok().then_some(backend));
        findings.push(finding(backend.name(), result.map(|()| "it grants what a run needs".to_owned())));
    }
    let github = match app::ask::<Option<App>>(env, &Call::Credentials).await? {
        None => Ok("there is no App; `/setup` creates one".to_owned()),
        Some(App { webhook_secret: None, .. }) => Err(Fault::infrastructure("the App has no webhook secret")),
        Some(App { client_id, client_secret, .. }) => {
            let sign_in = if client_id.and(client_secret).is_some() {
                ""
            } else {
                "; with no client id and secret, nobody can sign in"
            };
            let name = app::ask::<String>(env, &Call::Examine).await.map_err(Fault::from);
            name.map(|name| format!("GitHub accepts the key of the App `{name}`, which has the permissions that it needs{sign_in}"))
        }
    };
    findings.push(finding("github", github));
    let report = json!({ "version": env!("CARGO_PKG_VERSION"), "findings": findings, "backends": working });
    Ok(replies::json(200, report.to_string())?)
}
