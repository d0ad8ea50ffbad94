//! For the operator: creating the App through GitHub's manifest flow.

use worker::{Env, Request, Response};

use super::app::{self, Call};
use super::{origin, parameter, read_form, replies, settings, sign_in};
use crate::fault::Fault;
use crate::github::app::manifest;
use crate::report::page::{self, NewApp, Registration, Standing, Visit};
use crate::text::pattern;

pub async fn form(request: &Request, env: &Env, visit: &Visit) -> Result<Response, Fault> {
    let web = settings::github(env)?.web;
    let registration: Registration = app::ask(env, &Call::Registration).await?;
    if let Standing::Accepted { name, lacking } = &registration.standing {
        let url = format!("{web}/apps/{name}/installations/new");
        return Ok(replies::html(200, page::installing_page(visit, &registration, name, lacking, &url))?);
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
    let body = page::setup_page(
        visit,
        &registration,
        &NewApp { action, manifest: manifest.to_string(), organization, repairs },
    );
    let mut response = replies::html_posting_to(&format!("'self' {web}"), 200, body)?;
    response.headers_mut().set("Set-Cookie", &cookie)?;
    Ok(response)
}

pub async fn finish(request: &Request, env: &Env) -> Result<Response, Fault> {
    let ending = sign_in::returned(request)?.ending;
    let code =
        parameter(request, "code").ok_or_else(|| Fault::bad_input("GitHub made no App. Start again."))?;
    let app = sign_in::anonymous_client(env)?.convert_manifest(&code).await?;
    app::ask::<()>(env, &Call::Register { app, origin: origin(request)? }).await?;
    Ok(replies::redirect("/setup", [ending])?)
}

pub async fn choose(mut request: Request, env: &Env) -> Result<Response, Fault> {
    let id =
        read_form(&mut request).await?("id").parse().map_err(|_| Fault::bad_input("That is no App's id."))?;
    app::ask::<()>(env, &Call::UseApp(id)).await?;
    Ok(replies::redirect("/setup", [])?)
}
