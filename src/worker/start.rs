//! Starts the runs that the operator asks for: of an uploaded archive, or a dry run of a repository on GitHub.

use std::cell::RefCell;
use std::rc::Rc;

use futures::{StreamExt, stream};
use worker::{Env, Request, Response};

use super::app::{self, Access, Call};
use super::run_object::{NewRun, Origin, RunHandle, is_run_id};
use super::streams::byte_stream;
use super::{backends, header, origin, read_form, replies, settings};
use crate::fault::Fault;
use crate::github::Commits;
use crate::report::page::{self, DryRun, Visit};
use crate::request::{self, typed};
use crate::run;
use crate::sandbox::{ByteStream, Sandbox, Visibility};
use crate::source::{MAX_ARCHIVE_BYTES, Upload, archive_too_large};
use crate::text::sha256;

pub async fn from_api(http: Request, env: &Env) -> Result<Response, Fault> {
    if header(&http, "content-length").parse::<u64>().is_ok_and(|length| length > MAX_ARCHIVE_BYTES) {
        return Err(archive_too_large());
    }
    let body = Rc::new(RefCell::new(byte_stream(http.inner().body())));
    let id = match start(http.url()?.query().unwrap_or_default(), share(&body), None, env).await {
        Ok(id) => id,
        Err(fault) => {
            // A client that is still sending would see a reset connection in place of the reason.
            drain(share(&body)).await;
            return Err(fault);
        }
    };
    let page = format!("{}/runs/{id}", origin(&http)?);
    let mut response = replies::json(201, serde_json::json!({ "id": id, "page": page }).to_string())?;
    response.headers_mut().set("Location", &format!("/api/runs/{id}"))?;
    Ok(response)
}

pub async fn from_form(mut http: Request, env: &Env, visit: &Visit) -> Result<Response, Fault> {
    let field = read_form(&mut http).await?;
    let (repository, upgrades) = (field("repository"), field("upgrades"));
    let query = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("github", &repository)
        .extend_pairs(typed::upgrades(&upgrades).into_iter().map(|upgrade| ("upgrade", upgrade)))
        .finish();
    // One form that is sent twice names one run. Its key is as random as a run's id.
    let id =
        Some(field("key")).filter(|key| is_run_id(key)).map(|key| format!("{:.32}", sha256(key + &query)));
    Ok(match start(&query, stream::empty().boxed_local(), id, env).await {
        Ok(id) => replies::redirect(&format!("/runs/{id}"), [])?,
        Err(fault) => {
            let form = DryRun { repository, upgrades };
            replies::html(replies::status_of(&fault), page::dry_run_page(visit, &form, &fault.message))?
        }
    })
}

async fn start(query: &str, archive: ByteStream, id: Option<String>, env: &Env) -> Result<String, Fault> {
    let mut request = request::Request::from_query(query)?;
    app::ask::<Option<Fault>>(env, &Call::CapReached).await?.map_or(Ok(()), Err)?;
    let mut commits = None;
    if let Some(name) = request.github.clone() {
        let call = Call::Locate { name, change: request.change.clone() };
        let (found, visibility) = app::ask::<Result<(Commits, Visibility), Fault>>(env, &call).await??;
        (request.subject, request.visibility, commits) =
            (found.repository.name.to_string(), visibility, Some(found));
    }
    if request.wants_model() {
        request.clear_for_model()?;
        settings::model(env)?;
    }
    // With no key the run goes on and says so, but a wrong setting is a mistake.
    if request.fix.is_some() && settings::has_model_key(env) {
        settings::model(env)?;
    }
    let route = backends::route(env, request.visibility, request.backend).await?;
    let mut receipt = request.open(route.backend, &route.reason);
    receipt.id = id.unwrap_or(receipt.id);
    let access = Access {
        visibility: request.visibility,
        repository: commits.as_ref().map(|commits| commits.repository.id),
    };
    let origin = match commits {
        Some(commits) => Origin::GitHub(commits),
        None if !request.needs_source() => route.backend.clear(request.visibility).map(|_| Origin::None)?,
        None => {
            let (sandbox, _) = backends::open(env, route.backend, &receipt.id)?;
            let received = async {
                let clearance = route.backend.clear(request.visibility)?;
                let upload = Upload::receive(archive, request.layout(), &sandbox, clearance).await?;
                let upload = upload.with_config(request.config.as_ref());
                run::examine(&request, &upload).await.map(|()| upload)
            };
            match received.await {
                Ok(upload) => Origin::Upload(Box::new(upload)),
                Err(fault) => return sandbox.close().await.and(Err(fault)),
            }
        }
    };
    let (id, is_upload) = (receipt.id.clone(), matches!(origin, Origin::Upload(_)));
    match RunHandle::new(env, &id)?.create(&NewRun { receipt, request, origin, access, payer: None }).await {
        Ok(()) => Ok(id),
        Err(fault) if is_upload => backends::open(env, route.backend, &id)?.0.close().await.and(Err(fault)),
        Err(fault) => Err(fault),
    }
}

async fn drain(mut body: ByteStream) {
    let mut left = MAX_ARCHIVE_BYTES;
    while let (Some(Ok(chunk)), 1..) = (body.next().await, left) {
        left = left.saturating_sub(chunk.len() as u64);
    }
}

fn share(body: &Rc<RefCell<ByteStream>>) -> ByteStream {
    let body = Rc::clone(body);
    stream::poll_fn(move |context| body.borrow_mut().poll_next_unpin(context)).boxed_local()
}
