//! `GET /api/doctor`: tries each of the Worker's credentials.

use serde_json::json;
use worker::{Env, Response};

use super::app::{self, Call, PAGE_PATIENCE};
use super::{backends, replies, settings, sign_in};
use crate::fault::Fault;
use crate::github::app::App;
use crate::github::{self, Client, WITHOUT_A_TOKEN};
use crate::report::page::{Budget, Registration, Standing};

pub async fn examine(env: &Env) -> Result<Response, Fault> {
    let finding = |name: &str, result: Result<String, Fault>| json!({ "name": name, "ok": result.is_ok(), "detail": result.unwrap_or_else(|fault| fault.message) });
    let (mut findings, mut working) = (Vec::new(), Vec::new());
    for backend in backends::configured(env)? {
        let result = backends::examine(env, backend).await;
        working.extend(result.is_ok().then_some(backend));
        findings.push(finding(backend.name(), result.map(|()| "it grants what a run needs".to_owned())));
    }
    findings.push(finding("spending", spending(env).await));
    findings.push(finding("dry runs", dry_runs(env).await));
    findings.push(finding("github", own_app(env).await));
    let report = json!({ "version": env!("CARGO_PKG_VERSION"), "findings": findings, "backends": working });
    Ok(replies::json(200, report.to_string())?)
}

async fn spending(env: &Env) -> Result<String, Fault> {
    let budget: Budget = app::ask(env, &Call::Budget).await?;
    if budget.is_spent() { Err(Fault::infrastructure(budget.sentence())) } else { Ok(budget.sentence()) }
}

async fn dry_runs(env: &Env) -> Result<String, Fault> {
    let Some(token) = settings::github_token(env) else {
        return Ok(format!("they may fail where the App is not installed. {WITHOUT_A_TOKEN}"));
    };
    let client = Client { credentials: Some(token), ..sign_in::anonymous_client(env)? };
    let limit = github::within(PAGE_PATIENCE, client.hourly_limit()).await;
    let limit = limit.map_err(|refusal| {
        Fault::infrastructure(format!("`GITHUB_TOKEN` does not work: {}", refusal.message))
    })?;
    Ok(format!("GitHub accepts `GITHUB_TOKEN`, for {limit} requests an hour"))
}

async fn own_app(env: &Env) -> Result<String, Fault> {
    let Some(app) = app::ask::<Option<App>>(env, &Call::Credentials).await? else {
        return Ok("there is no App; `/setup` creates one".to_owned());
    };
    let sign_in = if app.client_id.and(app.client_secret).is_some() {
        ""
    } else {
        "; with no client id and secret, nobody can sign in"
    };
    let problem = match app::ask::<Registration>(env, &Call::Registration).await?.standing {
        _ if app.webhook_secret.is_none() => "the App has no webhook secret".to_owned(),
        Standing::Accepted { name, lacking } if lacking.is_empty() => {
            return Ok(format!(
                "GitHub accepts the key of the App `{name}`, which has the permissions that it needs{sign_in}"
            ));
        }
        Standing::Accepted { lacking, .. } => format!("the App lacks permissions: {}", lacking.join(", ")),
        Standing::Gone | Standing::Missing => {
            "GitHub no longer accepts the App's key; `/setup` creates another App".to_owned()
        }
    };
    Err(Fault::infrastructure(problem))
}
