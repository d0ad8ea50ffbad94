//! The image that holds base, head and the harness, and the jobs that start from it.

use std::cell::RefCell;

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Language;
use super::answers::{Answer, Envelope, make_harmless};
use super::scope::{Content, Scope};
use crate::ecosystem::{self, Ecosystem, InstallFailure, Npm, Python};
use crate::engine::{ARCHIVE_PATH, Finished, Halt, Journal, Runner, Snapshot, StepName};
use crate::fault::Fault;
use crate::receipt::Side;
use crate::sandbox::{Command, Exit, Fetched, ImageId, Images, Network, Sandbox};
use crate::source::{Revision, Source};
use crate::text::{last_lines, quote, sha256};

const ANSWER_PATH: &str = "/var/twinrun/answer";
const ANSWER_BYTES: usize = 4 << 20;
const JOB_SECONDS: u32 = 900;

pub struct Jobs<'a, S, J> {
    runner: &'a Runner<'a, S, J>,
    ecosystem: &'static dyn Ecosystem,
    pub image: ImageId,
    pub content: String,
    pub reused: bool,
    /// What the next job starts from.
    current: RefCell<Snapshot>,
}

impl<'a, S: Sandbox, J: Journal> Jobs<'a, S, J> {
    pub async fn set_up(
        runner: &'a Runner<'a, S, J>,
        scope: &Scope,
        source: &impl Source,
        images: Images,
    ) -> Result<Self, Halt> {
        let (name, recipe, ecosystem): (_, _, &dyn Ecosystem) = match scope.language {
            Language::Python => ("audit", ecosystem::audit_recipe(images)?, &Python),
            Language::JavaScript => (Npm.name(), ecosystem::javascript_audit_recipe(images)?, &Npm),
        };
        let toolchain = runner.image(name, &recipe).await?;
        let content = match &scope.content {
            Content::Known(content) => content.clone(),
            Content::Of(sides) => format!("{:.32}", sha256(format!("{sides} {}", sha256(&recipe.context)))),
        };
        let tag = format!("twinrun/audited:{content}-{:.12}", sha256(&toolchain.0));
        let found =
            runner.once("audit image/found", async { Ok(runner.sandbox.find_image(&tag).await?) }).await?;
        let image = found.clone().unwrap_or(toolchain);
        let current = RefCell::new(Snapshot::of(image.clone()));
        let mut jobs = Self { runner, ecosystem, image, content, reused: found.is_some(), current };
        if jobs.reused {
            return Ok(jobs);
        }
        if matches!(scope.content, Content::Known(_)) {
            return Err(Fault::bad_input(
                "this backend does not have the audit's image, or it was made by another version of Twinrun; \
                 give the repository too, to make it again",
            )
            .into());
        }
        if !scope.audited.is_of_releases() {
            jobs.check_out(source, Revision::Base, "base").await?;
            jobs.check_out(source, Revision::Head, "head").await?;
        }
        let versions = [&scope.audited.base, &scope.audited.head];
        let package = scope.audited.pypi.as_ref().or(scope.audited.npm.as_ref());
        let order = json!({ "written_in": scope.language, "package": package, "versions": versions, "folder": scope.folder });
        jobs.prepare::<()>("install", &order).await?;
        jobs.image = jobs.current.borrow().image.clone();
        if runner.sandbox.can_branch() {
            runner
                .once("audit image/tagged", async { Ok(runner.sandbox.tag_image(&jobs.image, &tag).await?) })
                .await?;
        }
        Ok(jobs)
    }

    async fn check_out(&self, source: &impl Source, revision: Revision, side: &str) -> Result<(), Halt> {
        let archive = self.runner.archive(source, revision).await?;
        let from = self.current.borrow().clone();
        let script = format!("exec /opt/twinrun/unpack into {} {side}/source", quote(&archive.folder));
        let uploads = [(ARCHIVE_PATH.to_owned(), archive.upload)].into();
        let command = Command { uploads, ..Command::offline(from.image.clone(), script, JOB_SECONDS) };
        let name = StepName::new(
            Side::Both,
            format!("checkout {side}"),
            format!("unpack it into /work/{side}/source"),
        );
        let (finished, next) = self.runner.extend(&from, name, command).await?;
        self.current.replace(next);
        Ok(finished.require_unpacked()?)
    }

    /// A job whose files the later ones need.
    pub async fn prepare<T: DeserializeOwned>(&self, job: &str, order: &Value) -> Result<T, Halt> {
        let (answer, next) = self.run(job, job.to_owned(), order).await?;
        self.current.replace(next);
        Ok(answer)
    }

    /// A job that leaves nothing but its answer.
    pub async fn ask<T: DeserializeOwned>(&self, job: &str, name: String, order: &Value) -> Result<T, Halt> {
        let (answer, next) = self.run(job, name, order).await?;
        if !self.runner.sandbox.can_branch() {
            self.current.borrow_mut().pass_over(next);
        }
        Ok(answer)
    }

    /// At once where images branch; a container runs one job at a time.
    pub async fn both<A, B>(
        &self,
        first: impl Future<Output = Result<A, Halt>>,
        second: impl Future<Output = Result<B, Halt>>,
    ) -> Result<(A, B), Halt> {
        let (first, second) = (Box::pin(first), Box::pin(second));
        match self.runner.sandbox.can_branch() {
            true => self.runner.both(first, second).await,
            false => Ok((first.await?, second.await?)),
        }
    }

    async fn run<T: DeserializeOwned>(
        &self,
        job: &str,
        name: String,
        order: &Value,
    ) -> Result<(T, Snapshot), Halt> {
        let from = self.current.borrow().clone();
        let script = format!("/opt/twinrun/audit/run {job}");
        let step = StepName::new(Side::Both, &name, format!("echo {} | {script}", quote(&order.to_string())));
        let command = Command {
            network: if job == "install" { Network::On } else { Network::Off },
            env: self
                .runner
                .logins_of(self.ecosystem.name())
                .into_iter()
                .filter(|_| job == "install")
                .collect(),
            stdin: order.to_string().into_bytes(),
            results: [(ANSWER_PATH.to_owned(), ANSWER_BYTES)].into(),
            ..Command::offline(from.image.clone(), format!("exec {script}"), JOB_SECONDS)
        };
        let (finished, next) = Box::pin(self.runner.extend(&from, step, command)).await?;
        let answer =
            self.runner.once(&format!("answer/{}", next.step_id), self.read(&name, &finished, &next)).await?;
        match serde_json::from_value(answer) {
            Ok(Answer::Done(answer)) => Ok((answer, next)),
            Ok(Answer::Refused(why)) => Err(refusal(why, &finished, self.ecosystem).into()),
            Err(error) => {
                Err(Fault::infrastructure(format!("the answer of `{name}` is unreadable: {error}")).into())
            }
        }
    }

    async fn read(&self, name: &str, finished: &Finished, left: &Snapshot) -> Result<Value, Halt> {
        let fetched = match finished.outcome.exit {
            Exit::Code(0) => self.runner.sandbox.fetch(&left.image, ANSWER_PATH, ANSWER_BYTES).await?,
            _ => Fetched::Missing,
        };
        let envelope =
            if let Fetched::File(bytes) = fetched { serde_json::from_slice(&bytes).ok() } else { None };
        match envelope {
            Some(Envelope { step, mut answer }) if step == self.runner.marker(&left.step_id) => {
                make_harmless(&mut answer);
                Ok(answer)
            }
            _ => {
                let (code, log) = (finished.outcome.exit.code(), last_lines(&finished.log, 8));
                Err(Fault::infrastructure(format!("`{name}` exited with {code} and gave no answer:\n{log}"))
                    .into())
            }
        }
    }
}

/// An install that failed for want of the registry is not the project's fault.
fn refusal(why: String, finished: &Finished, ecosystem: &dyn Ecosystem) -> Fault {
    let was_refused = finished.outcome.refused.as_ref().is_some_and(|refused| !refused.requests.is_empty());
    let is_outage = !finished.outcome.hosts.unreachable.is_empty()
        || ecosystem.diagnose(&why, &[]) == InstallFailure::RegistryDown;
    if was_refused || is_outage { Fault::infrastructure(why) } else { Fault::bad_input(why) }
}
