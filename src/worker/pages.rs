//! The routes for browsers. Each answer is a page with the way home, a failure too.

use worker::{Env, Method, Request, Response};

use super::app::{self, Call, Viewer};
use super::routes::{ask_run, method_of};
use super::{header, log, parameter, replies, setup, sign_in, start, to_json};
use crate::fault::Fault;
use crate::report::page::{self, OpenChanges, Visit};
use crate::text::percent_encoded;

pub async fn route_page(request: Request, env: &Env, segments: &[&str]) -> Result<Response, Fault> {
    let (path, viewer) = (request.path(), sign_in::viewer(&request, env).await);
    let visit = Visit {
        role: viewer.as_ref().map(Viewer::role).unwrap_or_default(),
        after_sign_in: sign_in::way_back(&request),
        repository: None,
    };
    let answer = async { answer(request, env, segments, viewer?, &visit).await };
    answer.await.or_else(|fault| {
        log::failed_request(&path, &fault);
        Ok(replies::html(
            replies::status_of(&fault),
            page::message_page(&visit, "That did not work", &fault.message),
        )?)
    })
}

async fn answer(
    request: Request,
    env: &Env,
    segments: &[&str],
    viewer: Viewer,
    visit: &Visit,
) -> Result<Response, Fault> {
    let missing = |what| replies::html(404, page::missing_page(visit, what));
    let response = match (method_of(&request), segments) {
        (Method::Post, ["dry-runs"] | ["auth", _] | ["setup", "app"]) if !sign_in::is_own_form(&request) => {
            let why = "That form was not sent from this site, so nothing was done.";
            replies::html(403, page::message_page(visit, "That did not work", why))?
        }
        (Method::Post, ["dry-runs"] | ["setup", "app"]) | (Method::Get, ["setup", ..])
            if viewer != Viewer::Operator =>
        {
            replies::html(
                401,
                page::sign_in_page(visit, false, Some("Only this Worker's operator can do that.")),
            )?
        }
        (Method::Get, []) => {
            let call = Call::Overview { viewer, before: parameter(&request, "before") };
            replies::html(200, page::home_page(visit, &app::ask(env, &call).await?))?
        }
        (Method::Get, ["runs", id]) => {
            let path = format!("/page?visit={}", percent_encoded(&to_json(visit)?));
            match ask_run(&request, env, id, &path).await? {
                Some(response) if response.status_code() == 200 => response,
                Some(mut failed) if failed.status_code() != 404 => {
                    let said: serde_json::Value = failed.json().await?;
                    return Err(Fault::infrastructure(
                        said.get("error").and_then(|why| why.as_str()).unwrap_or_default(),
                    ));
                }
                _ => missing("run")?,
            }
        }
        (Method::Get, ["repos", owner, name]) => {
            let name = format!("{owner}/{name}");
            match app::ask::<Option<OpenChanges>>(env, &Call::OpenChanges { viewer, name: name.clone() })
                .await?
            {
                Some(open) if open.name == name => replies::html(200, page::repository_page(visit, &open))?,
                Some(renamed) => replies::redirect(&format!("/repos/{}", renamed.name), [])?,
                None => missing("repository")?,
            }
        }
        (Method::Post, ["dry-runs"]) => start::from_form(request, env, visit).await?,
        (Method::Get, ["setup"]) => setup::form(&request, env, visit).await?,
        (Method::Get, ["setup", "callback"]) => setup::finish(&request, env).await?,
        (Method::Post, ["setup", "app"]) => setup::choose(request, env).await?,
        (Method::Get, ["auth"]) => sign_in::form(env, visit, 200, None).await?,
        (Method::Post, ["auth", "token"]) => sign_in::with_token(request, env, visit).await?,
        (Method::Get, ["auth", "github"]) => sign_in::to_github(&request, env, visit).await?,
        (Method::Get, ["auth", "callback"]) => sign_in::from_github(&request, env, visit).await?,
        (Method::Post, ["auth", "out"]) => sign_in::out(&request, env).await?,
        // An address that was cut short, or that only a form leads to.
        (Method::Get, ["runs" | "repos" | "dry-runs"] | ["repos", _] | ["auth", "token" | "out"]) => {
            replies::redirect("/", [])?
        }
        _ if header(&request, "accept").contains("text/html") => {
            replies::html(404, page::message_page(visit, "No such page", "Check that the address is whole."))?
        }
        _ => replies::error(404, "no such route")?,
    };
    Ok(response)
}
