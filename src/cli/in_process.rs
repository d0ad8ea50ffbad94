//! A run driven by this process.

use std::cell::RefCell;
use std::time::Duration;

use super::backend::{Connected, home};
use super::pack::Packed;
use super::progress::Progress;
use super::{http, interrupted, kept_sides, setting, store};
use crate::engine::{Halt, Identity, MemoryJournal, Runner};
use crate::fault::Fault;
use crate::github::{Client, FullName, GitHubSource, Site};
use crate::model;
use crate::receipt::Receipt;
use crate::request;
use crate::request::Request;
use crate::run::{self, Means};
use crate::sandbox::token_factory::wire::limit;
use crate::sandbox::{Backend, Clearance};
use crate::source::{NoSource, Source, Upload};
use crate::verify::Reuse;

const MOST_PROJECTS_AT_ONCE: u64 = 8;

pub async fn run_archive(
    request: &Request,
    mut packed: Packed,
    backend: Backend,
    clearance: Clearance,
    progress: &Progress,
    stop: impl Future<Output = ()> + Clone,
) -> Result<Receipt, Fault> {
    let upload = async |connected: &Connected| {
        let lineage = packed.lineage.take();
        let mut upload =
            Upload::receive(packed.into_stream(), request.layout(), &connected.sandbox, clearance).await?;
        upload.lineage = lineage;
        Ok(upload.with_config(request.config.as_ref()))
    };
    drive(request, backend, upload, progress, stop).await
}

pub async fn run_without_source(
    request: &Request,
    backend: Backend,
    progress: &Progress,
    stop: impl Future<Output = ()> + Clone,
) -> Result<Receipt, Fault> {
    drive(request, backend, async |_: &Connected| Ok(NoSource), progress, stop).await
}

pub async fn run_on_github(
    mut request: Request,
    name: &FullName,
    progress: &Progress,
    stop: impl Future<Output = ()> + Clone,
) -> Result<Receipt, Fault> {
    let site = Site::from_settings(&setting)?;
    let credentials = setting("GITHUB_TOKEN").or_else(|| setting("GH_TOKEN"));
    let client =
        &Client { http: http::Client::new(&site.api)?, site, credentials, patience: Duration::from_secs(60) };
    let (commits, visibility) = tokio::select! {
        located = client.locate(name, None, &request.change) => located?,
        () = stop.clone() => return Err(interrupted()),
    };
    request.visibility = visibility;
    request.clear_for_model()?;
    let backend = request.backend.unwrap_or(Backend::Local);
    backend
        .clear(visibility)
        .map_err(|_| Fault::bad_input(format!("`{name}` is not public, so it cannot go to Token Factory")))?;
    let source = async |_: &Connected| {
        Ok(GitHubSource {
            client,
            repository: &commits.repository,
            surveyed: client.survey(&commits).await?.with_config(request.config.as_ref()),
            backend,
        })
    };
    drive(&request, backend, source, progress, stop).await
}

fn model_client() -> Result<model::Client<http::Client>, Fault> {
    let settings = model::Settings::read(&setting)?;
    Ok(model::Client { http: http::Client::new(&settings.url)?, settings })
}

async fn drive<S: Source>(
    request: &Request,
    backend: Backend,
    source: impl AsyncFnOnce(&Connected) -> Result<S, Fault>,
    progress: &Progress,
    stop: impl Future<Output = ()> + Clone,
) -> Result<Receipt, Fault> {
    let repairs = request.fix.is_some() && model::Settings::has_key(&setting);
    let model = (request.wants_model() || repairs).then(model_client).transpose()?;
    let kept_sides = kept_sides::Files(home()?.join(store::KEPT));
    let reuse = Reuse::new(&kept_sides, request, backend, &setting)?;
    let most_extra_seconds = request::SearchOptions::ceiling(&setting)?;
    let connected = Connected::to(backend).await?;
    let run = async {
        let slots = connected.sandbox.read_account().await?.limit(limit::SPAWNS).unwrap_or(u64::MAX);
        // Each has two sides.
        let projects_at_once = (slots / 2).min(MOST_PROJECTS_AT_ONCE) as usize;
        let source = tokio::select! {
            source = source(&connected) => source?,
            () = stop.clone() => return Err(interrupted()),
        };
        let receipt = request.open(backend, backend.reason(request.visibility));
        let receipt = RefCell::new(receipt);
        let journal = MemoryJournal::new(|update| {
            progress.show(update);
            receipt.borrow_mut().apply(update.clone());
        });
        let means = Means {
            images: connected.images,
            model: model.as_ref(),
            reuse,
            most_extra_seconds,
            projects_at_once,
        };
        let mut reached = run::Progress::Paused;
        while reached == run::Progress::Paused {
            let runner = Runner::new(&connected.sandbox, &journal, Identity::of(&receipt.borrow()))?;
            let close_on_stop = async {
                stop.clone().await;
                runner.halt(Halt::Closed);
                std::future::pending().await
            };
            reached = tokio::select! {
                reached = run::drive(&runner, request, &source, &means) => reached?,
                never = close_on_stop => never,
            };
        }
        Ok(receipt.into_inner())
    };
    let result = run.await;
    connected.close();
    result
}
