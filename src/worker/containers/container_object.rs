//! One Durable Object for each side of a run. It drives that side's container, one job at a time.
//! `harness/common/container` is the other half.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use futures::lock::Mutex;
use serde::{Deserialize, Serialize};
use worker::wasm_bindgen_futures::spawn_local;
use worker::{DurableObject, Env, Request, Response, State, durable_object, wasm_bindgen};

use super::ABANDONED;
use super::blobs::Blobs;
use super::harness::{Harness, Polled, Trouble};
use super::platform::{Container, Failure};
use super::protocol::{Call, FAULT, Order, Origin, Progress, Rules};
use crate::clock;
use crate::fault::Fault;
use crate::sandbox::Encoded;
use crate::sandbox::egress::Access;
use crate::sandbox::{Exit, Refusals, Visibility};

/// How long Cloudflare may have no instance to give.
const BOOT_LIMIT_MS: u64 = 600_000;
const BOOT_INTERVAL_MS: u64 = 2_000;
/// A container that has not answered for this long counts as lost.
const SILENCE_LIMIT_MS: u64 = 60_000;

const JOB: &str = "job";
const ORDER: &str = "order";
const REFUSED: &str = "refused";
const LOG: &str = "log";

#[derive(Serialize, Deserialize)]
struct Job {
    rules: Rules,
    container: String,
    /// That of the code in the container.
    visibility: Visibility,
    phase: Phase,
    failing_since_ms: Option<u64>,
}

#[derive(Serialize, Deserialize)]
enum Phase {
    Booting {
        image: String,
        instance: String,
        tried_at_ms: u64,
    },
    Ready,
    Running,
    /// Its log and results are stored, so losing the container no longer loses them.
    Ended {
        exit: Exit,
        seconds: f64,
        too_large: BTreeSet<String>,
    },
}

impl Phase {
    const LOST: Self = Self::gone(Exit::Lost);

    const fn gone(exit: Exit) -> Self {
        Self::Ended { exit, seconds: 0.0, too_large: BTreeSet::new() }
    }
}

#[durable_object(alarm)]
pub struct ContainerObject {
    state: State,
    env: Env,
    blobs: Blobs,
    /// Held while a job is moved on. Stopping does not wait for it.
    turn: Mutex<()>,
    /// The job whose rules this instance of the object has registered. They may not outlive a restart.
    intercepting: RefCell<Option<String>>,
    /// Why the container last stopped.
    stopped: Rc<RefCell<Option<Failure>>>,
}

impl DurableObject for ContainerObject {
    fn new(state: State, env: Env) -> Self {
        let blobs = Blobs(state.storage().sql());
        let object = Self {
            state,
            env,
            blobs,
            turn: Mutex::new(()),
            intercepting: RefCell::default(),
            stopped: Rc::default(),
        };
        // A restart loses the timeout, and without one the container stops as soon as this object is idle.
        if let Some(container) = Container::of(&object.state).filter(Container::is_running) {
            object.watch(&container).ok();
            spawn_local(async move { drop(container.keep_for(ABANDONED).await) });
        }
        object
    }

    async fn fetch(&self, mut request: Request) -> worker::Result<Response> {
        match self.answer(serde_json::from_slice(&request.bytes().await?)?).await {
            Ok(response) => Ok(response),
            Err(Trouble::Fatal(fault)) => Ok(Response::from_json(&fault)?.with_status(FAULT)),
            Err(Trouble::Passing(error)) => Err(error),
            Err(Trouble::Lost) => Err("the container is gone".into()),
        }
    }

    async fn alarm(&self) -> worker::Result<Response> {
        self.close().await?;
        Response::empty()
    }
}

impl ContainerObject {
    async fn answer(&self, call: Call) -> Result<Response, Trouble> {
        match call {
            Call::Probe => return Ok(Response::from_json(&Container::of(&self.state).is_some())?),
            Call::Start(order) => self.accept(&order).await?,
            Call::Poll { job, cursor } => return Ok(Response::from_json(&self.poll(&job, cursor).await?)?),
            Call::Fetch { job, path } => return self.result(&job, &path),
            Call::Refuse { job, refusal } if self.job(&job)?.is_some() => {
                let mut refusals = self.refusals(&job)?;
                refusals.add(refusal);
                self.blobs.store(REFUSED, &refusals)?;
            }
            Call::Refuse { .. } => {}
            Call::Refusals { job } => return Ok(Response::from_json(&self.refusals(&job)?)?),
            Call::Stop { job } => {
                if let Some(job) = self.job(&job)? {
                    self.give_up(job, Exit::Lost).await?;
                }
            }
            Call::Renew => self.renew().await?,
            Call::Close => self.close().await?,
        }
        Ok(Response::empty()?)
    }

    fn container(&self) -> Result<Container, Trouble> {
        Ok(Container::of(&self.state)
            .ok_or_else(|| Fault::infrastructure("this Worker has no containers"))?)
    }

    fn job(&self, marker: &str) -> worker::Result<Option<Job>> {
        Ok(self.blobs.load::<Job>(JOB)?.filter(|job| job.rules.job == marker))
    }

    fn refusals(&self, marker: &str) -> worker::Result<Refusals> {
        Ok(self.job(marker)?.and(self.blobs.load(REFUSED)?).unwrap_or_default())
    }

    /// A job that was stopped or closed during an `await` must stay so.
    fn save(&self, job: &Job) -> Result<(), Trouble> {
        match self.job(&job.rules.job)? {
            None | Some(Job { phase: Phase::Ended { .. }, .. }) => Err(Trouble::Lost),
            Some(_) => Ok(self.blobs.store(JOB, job)?),
        }
    }

    async fn accept(&self, order: &Order) -> Result<(), Trouble> {
        let _turn = self.turn.lock().await;
        if self.job(&order.job)?.is_some() {
            return Ok(());
        }
        self.state.storage().set_alarm(ABANDONED).await?;
        let (phase, earlier) = match &order.origin {
            Origin::New { image, instance } => {
                self.container()?.destroy().await?;
                (Phase::Booting { image: image.clone(), instance: instance.clone(), tried_at_ms: 0 }, None)
            }
            Origin::After(marker) => match self.job(marker)? {
                Some(Job { phase: Phase::Ended { exit, .. }, visibility, .. }) if exit != Exit::Lost => {
                    (Phase::Ready, Some(visibility))
                }
                _ => (Phase::LOST, None),
            },
        };
        let uploaded = order.uploads.values().next().map(|archive| archive.visibility);
        let visibility = uploaded.or(earlier).unwrap_or(Visibility::Public);
        let access = match (order.has_network, visibility) {
            (false, _) => Access::Nothing,
            (true, Visibility::Public) => Access::RegistriesWithoutTokens,
            (true, Visibility::Private) => Access::Registries,
        };
        let rules = Rules { object: order.object.clone(), job: order.job.clone(), access };
        let container = order.container.clone();
        self.blobs.clear()?;
        self.blobs.store(ORDER, order)?;
        Ok(self.blobs.store(JOB, &Job { rules, container, visibility, phase, failing_since_ms: None })?)
    }

    async fn poll(&self, marker: &str, cursor: u64) -> Result<Progress, Trouble> {
        let _turn = self.turn.lock().await;
        if let Some(mut job) = self.job(marker)? {
            match self.advance(&mut job, cursor).await {
                Ok(Some(output)) => return Ok(Progress::Running(Encoded::new(&output))),
                Ok(None) => {}
                Err(Trouble::Passing(error)) => self.bear(job, &error).await?,
                Err(Trouble::Lost) => {
                    let exit = if self.has_lacked_memory(&job) { Exit::OutOfMemory } else { Exit::Lost };
                    self.give_up(job, exit).await?;
                }
                Err(fatal) => return Err(fatal),
            }
        }
        let Phase::Ended { exit, seconds, .. } = self.job(marker)?.map_or(Phase::LOST, |job| job.phase)
        else {
            return Ok(Progress::Starting);
        };
        let log = self.job(marker)?.and(self.blobs.read(LOG)?).unwrap_or_default();
        let output = Encoded::new(log.get(cursor as usize..).unwrap_or_default());
        Ok(Progress::Ended { output, exit, seconds, refused: self.refusals(marker)? })
    }

    /// Takes the job as far as it can go now. Returns its new output while it runs.
    async fn advance(&self, job: &mut Job, cursor: u64) -> Result<Option<Vec<u8>>, Trouble> {
        let (container, id) = (self.container()?, job.container.clone());
        let harness = Harness { container: &container, id: &id };
        if let Phase::Booting { .. } = job.phase {
            self.boot(&container, job)?;
        } else if let Phase::Ended { .. } = job.phase {
            return Ok(None);
        } else if !container.is_running() {
            return Err(Trouble::Lost);
        }
        self.intercept(&container, &job.rules).await?;
        loop {
            job.phase = match job.phase {
                Phase::Booting { .. } => harness.prepare().await.map(|()| Phase::Ready)?,
                Phase::Ready => harness.start(&self.env, &self.order()?).await.map(|()| Phase::Running)?,
                Phase::Running => match harness.poll(&job.rules.job, cursor).await? {
                    Polled::Running(output) => {
                        job.failing_since_ms = None;
                        return self.save(job).map(|()| Some(output));
                    }
                    Polled::Ended(ending) => {
                        let order = self.order()?;
                        let too_large = self.keep_results(&harness, job, &order).await?;
                        self.blobs.write(LOG, &ending.log)?;
                        Phase::Ended {
                            exit: ending.exit(order.timeout),
                            seconds: ending.took.as_secs_f64(),
                            too_large,
                        }
                    }
                },
                Phase::Ended { .. } => return Ok(None),
            };
            job.failing_since_ms = None;
            self.save(job)?;
        }
    }

    fn order(&self) -> Result<Order, Trouble> {
        self.blobs.load(ORDER)?.ok_or(Trouble::Lost)
    }

    fn boot(&self, container: &Container, job: &mut Job) -> Result<(), Trouble> {
        let Phase::Booting { image, instance, tried_at_ms } = &mut job.phase else { return Ok(()) };
        if container.is_running() {
            return Ok(());
        }
        if clock::now_ms() < *tried_at_ms + BOOT_INTERVAL_MS {
            return Err(Trouble::Passing("the container did not start".into()));
        }
        *tried_at_ms = clock::now_ms();
        let missing =
            || Fault::infrastructure(format!("the Worker was deployed without the `{image}` image"));
        container.start(&container.image(image).ok_or_else(missing)?, instance)?;
        self.intercepting.take();
        self.watch(container)?;
        self.save(job)
    }

    fn watch(&self, container: &Container) -> worker::Result<()> {
        let (failure, stopped) = (container.failure()?, Rc::clone(&self.stopped));
        spawn_local(async move { drop(stopped.replace(failure.await)) });
        Ok(())
    }

    /// For a job that is gone. Cloudflare restarts a container that runs out of memory, so it is found either
    /// stopped by a kill, or running again with nothing in it.
    fn has_lacked_memory(&self, job: &Job) -> bool {
        let is_back = Container::of(&self.state).is_some_and(|container| container.is_running());
        matches!(job.phase, Phase::Running)
            && (is_back || self.stopped.borrow().as_ref().is_some_and(Failure::suggests_lack_of_memory))
    }

    async fn intercept(&self, container: &Container, rules: &Rules) -> worker::Result<()> {
        if self.intercepting.borrow().as_ref() != Some(&rules.job) {
            container.keep_for(ABANDONED).await?;
            container.intercept(rules).await?;
            self.intercepting.replace(Some(rules.job.clone()));
        }
        Ok(())
    }

    /// Returns the paths of those that are too large.
    async fn keep_results(
        &self,
        harness: &Harness<'_>,
        job: &Job,
        order: &Order,
    ) -> Result<BTreeSet<String>, Trouble> {
        let mut too_large = BTreeSet::new();
        for (path, limit) in &order.results {
            let file = harness.read(path, limit + 1).await?;
            self.save(job)?;
            match file {
                Some(bytes) if bytes.len() > *limit => drop(too_large.insert(path.clone())),
                Some(bytes) => self.blobs.write(path, &bytes)?,
                None => {}
            }
        }
        Ok(too_large)
    }

    fn result(&self, marker: &str, path: &str) -> Result<Response, Trouble> {
        // Must not pass for a step that wrote no such file.
        let Some(Job { phase: Phase::Ended { too_large, .. }, .. }) = self.job(marker)? else {
            return Err(Fault::infrastructure("the results of a step are no longer stored").into());
        };
        Ok(match self.blobs.read(path)? {
            Some(bytes) => Response::from_bytes(bytes)?,
            None => Response::empty()?.with_status(if too_large.contains(path) { 413 } else { 404 }),
        })
    }

    /// Leaves a failure to the next poll, until it has gone on for too long.
    async fn bear(&self, mut job: Job, error: &worker::Error) -> Result<(), Trouble> {
        let failing_ms =
            clock::now_ms().saturating_sub(*job.failing_since_ms.get_or_insert_with(clock::now_ms));
        match job.phase {
            Phase::Booting { .. } if failing_ms > BOOT_LIMIT_MS => {
                let why = self.stopped.take().map_or_else(|| error.to_string(), |failure| failure.message);
                Err(Fault::infrastructure(format!("no container started within 10 minutes: {why}")).into())
            }
            Phase::Ready | Phase::Running if failing_ms > SILENCE_LIMIT_MS => {
                Ok(self.give_up(job, Exit::Lost).await?)
            }
            _ => self.save(&job),
        }
    }

    /// Destroys the container. The job ends so, unless it has ended.
    async fn give_up(&self, job: Job, exit: Exit) -> worker::Result<()> {
        self.save(&Job { phase: Phase::gone(exit), ..job }).ok();
        self.destroy().await
    }

    async fn destroy(&self) -> worker::Result<()> {
        match Container::of(&self.state) {
            Some(container) => container.destroy().await,
            None => Ok(()),
        }
    }

    /// A side that waits for the other gets no other call.
    async fn renew(&self) -> worker::Result<()> {
        if self.blobs.read(JOB)?.is_none() {
            return Ok(());
        }
        self.state.storage().set_alarm(ABANDONED).await?;
        if let Some(container) = Container::of(&self.state).filter(Container::is_running) {
            // If it has just gone, its next job finds out.
            container.keep_for(ABANDONED).await.ok();
        }
        Ok(())
    }

    async fn close(&self) -> worker::Result<()> {
        let storage = self.state.storage();
        self.blobs.clear()?;
        // Should the container not go now, the alarm tries again.
        storage.set_alarm(Duration::from_secs(30)).await?;
        self.destroy().await?;
        storage.delete_all().await?;
        storage.delete_alarm().await
    }
}
