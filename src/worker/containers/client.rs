//! A run's side of the backend. An image here is a container as one job left it.

use std::cell::Cell;
use std::time::Duration;

use worker::{Env, Response};

use super::archive_object::Archives;
use super::egress;
use super::protocol::{self, Call, Order, Origin, Progress, StoredArchive};
use crate::clock;
use crate::fault::Fault;
use crate::run::spending::INSTANCES;
use crate::sandbox::Encoded;
use crate::sandbox::routing::Unfit;
use crate::sandbox::*;
use crate::text::sha256;
use crate::worker::settings::{container_instance, setting};
use crate::worker::slots_object::GlobalSlots;
use crate::worker::{from_json, to_json};

const USUAL_MOST_CONTAINERS: u64 = 20;
const SEATS: [&str; 2] = ["before", "after"];
/// What the ids of the images in wrangler.toml start with.
const DEPLOYED: &str = "deployed/";
const RENEWAL_MS: u64 = 60_000;
const BOOT_POLL: Duration = Duration::from_millis(500);

pub struct Containers {
    env: Env,
    /// Stands for the run in the names of its objects, which must not give its id away.
    run: String,
    slots: GlobalSlots,
    instance: String,
    most_pairs: u64,
    renewed_at_ms: Cell<u64>,
}

/// Where a job ran. As text, it is the id of both its operation and its image.
struct Place<'a> {
    seat: &'a str,
    container: &'a str,
    job: &'a str,
}

impl<'a> Place<'a> {
    fn parse(id: &'a str) -> Result<Self, Fault> {
        match id.split('/').collect::<Vec<_>>().as_slice() {
            &[seat, container, job] => Ok(Self { seat, container, job }),
            _ => Err(Fault::infrastructure(format!("`{id}` names no container"))),
        }
    }
}

fn unsupported(what: &str) -> Fault {
    Fault::infrastructure(format!(
        "containers cannot {what}; their images are built when the Worker is deployed"
    ))
}

impl Containers {
    pub fn new(env: &Env, run_id: &str) -> Result<Self, Fault> {
        let invalid = |rule: &str| Fault::infrastructure(format!("the server is not set up: {rule}"));
        let instance = container_instance(env);
        if INSTANCES.iter().all(|(name, _)| *name != instance) {
            return Err(invalid("TWINRUN_CONTAINER_INSTANCE must be from `standard-1` to `standard-4`"));
        }
        let most =
            setting(env, "TWINRUN_MAX_CONTAINERS").map_or(Ok(USUAL_MOST_CONTAINERS), |most| most.parse());
        let Ok(most @ 2..) = most else { return Err(invalid("TWINRUN_MAX_CONTAINERS must be 2 or more")) };
        Ok(Self {
            env: env.clone(),
            run: format!("{:.32}", sha256(run_id)),
            slots: GlobalSlots::new(env.clone(), Backend::Containers),
            instance,
            most_pairs: most / 2,
            renewed_at_ms: Cell::new(0),
        })
    }

    pub fn is_bound(env: &Env) -> bool {
        env.durable_object(protocol::BINDING).is_ok()
    }

    pub async fn examine(env: &Env) -> Result<(), Unfit> {
        if !Self::is_bound(env) || !Call::Probe.send(env, "probe").await?.json().await.map_err(Fault::from)? {
            let reason = "the server was deployed without containers";
            return Err(Unfit::Absent { reason, fault: Fault::infrastructure(reason) });
        }
        egress::policy(env)?;
        Ok(Self::new(env, "").map(drop)?)
    }

    fn archives(&self) -> Archives<'_> {
        Archives { env: &self.env, run: &self.run }
    }

    fn object(&self, seat: &str) -> String {
        format!("{}/{seat}", self.run)
    }

    async fn call(&self, seat: &str, call: Call) -> Result<Response, Fault> {
        call.send(&self.env, &self.object(seat)).await
    }

    async fn stop(&self, id: &str) -> Result<(), Fault> {
        let Place { seat, job, .. } = Place::parse(id)?;
        self.call(seat, Call::Stop { job: job.to_owned() }).await.map(drop)
    }

    /// Keeps the archives and both containers from being taken for abandoned.
    async fn renew(&self) -> Result<(), Fault> {
        if clock::now_ms() < self.renewed_at_ms.get() + RENEWAL_MS {
            return Ok(());
        }
        self.renewed_at_ms.set(clock::now_ms());
        for seat in SEATS {
            self.call(seat, Call::Renew).await?;
        }
        self.archives().renew().await
    }

    /// The order, and its seat.
    fn order(&self, job: &Job, marker: &str) -> Result<(Order, &'static str), Fault> {
        let Job::Run(command @ Command { user: User::Unprivileged, .. }) = job else {
            return Err(unsupported("import an image or run as root"));
        };
        let [before, after] = SEATS;
        let seat = if command.seat == Seat::Before { before } else { after };
        let (container, origin) = match command.image.0.strip_prefix(DEPLOYED) {
            Some(image) => (
                format!("{marker:.12}"),
                Origin::New { image: image.to_owned(), instance: self.instance.clone() },
            ),
            None => {
                let earlier = Place::parse(&command.image.0)?;
                (earlier.container.to_owned(), Origin::After(earlier.job.to_owned()))
            }
        };
        let uploads = command.uploads.iter().map(|(path, upload)| Ok((path.clone(), from_json(&upload.0)?)));
        let order = Order {
            object: self.object(seat),
            container,
            job: marker.to_owned(),
            origin,
            script: command.script.clone(),
            env: command.env.clone(),
            has_network: command.network == Network::On,
            timeout: command.timeout,
            uploads: uploads.collect::<Result<_, Fault>>()?,
            stdin: Encoded::new(&command.stdin),
            results: command.results.clone(),
        };
        Ok((order, seat))
    }
}

impl Sandbox for Containers {
    fn can_branch(&self) -> bool {
        false
    }

    async fn upload(&self, body: ByteStream, clearance: Clearance) -> Result<UploadId, Fault> {
        if !clearance.covers(Backend::Containers) {
            return Err(Fault::infrastructure("this code is not cleared for this backend"));
        }
        let name = uuid::Uuid::new_v4().simple().to_string();
        let bytes = self.archives().store(&name, body).await?;
        let stored = StoredArchive { run: self.run.clone(), name, bytes, visibility: clearance.visibility() };
        to_json(&stored).map(UploadId)
    }

    fn deployed_image(&self, name: &str) -> Option<ImageId> {
        Some(ImageId(format!("{DEPLOYED}{name}")))
    }

    async fn find_image(&self, _: &str) -> Result<Option<ImageId>, Fault> {
        Ok(None)
    }

    async fn has_image(&self, _: &ImageId) -> Result<bool, Fault> {
        Ok(false)
    }

    async fn tag_image(&self, _: &ImageId, _: &str) -> Result<(), Fault> {
        Err(unsupported("keep an image"))
    }

    /// All steps share the run's one slot, as its containers outlive them.
    async fn reserve(&self, claim: &Claim) -> Result<Turn, Fault> {
        self.renew().await?;
        let claim = Claim { pool: Pool::ContainerPairs, holder: self.run.clone(), ..claim.clone() };
        self.slots.claim(&claim, Limit { most: self.most_pairs, read_at_ms: clock::now_ms() }).await
    }

    /// `close` gives the run's slot back.
    async fn release(&self, _: &str) -> Result<(), Fault> {
        Ok(())
    }

    fn ignores_repeats(&self) -> bool {
        true
    }

    async fn start(&self, job: &Job, marker: &str) -> Result<OperationId, StartError> {
        let (order, seat) = self.order(job, marker).map_err(StartError::Refused)?;
        let operation = OperationId(format!("{seat}/{}/{marker}", order.container));
        self.call(seat, Call::Start(Box::new(order))).await.map_err(StartError::Unanswered)?;
        Ok(operation)
    }

    /// An order that nobody polls never runs.
    async fn find_started(&self, _: &ImageId, _: &str, _: u64) -> Result<Option<OperationId>, Fault> {
        Ok(None)
    }

    fn container_of(&self, operation: &OperationId) -> Option<String> {
        Place::parse(&operation.0).ok().map(|place| place.container.to_owned())
    }

    async fn follow(
        &self,
        _: &Job,
        operation: &OperationId,
        cursor: Option<u64>,
        on_output: &dyn Fn(u64, &[u8]),
    ) -> Result<Outcome, Fault> {
        let Place { seat, job, .. } = Place::parse(&operation.0)?;
        let cursor = Cell::new(cursor.unwrap_or(0));
        let pass_on = |output: Encoded| {
            if let Some(bytes) = output.bytes().filter(|bytes| !bytes.is_empty()) {
                cursor.update(|seen| seen + bytes.len() as u64);
                on_output(cursor.get(), &bytes);
            }
        };
        loop {
            self.renew().await?;
            match self
                .call(seat, Call::Poll { job: job.to_owned(), cursor: cursor.get() })
                .await?
                .json()
                .await?
            {
                Progress::Starting => clock::sleep(BOOT_POLL).await,
                Progress::Running(output) => pass_on(output),
                Progress::Ended { output, exit, seconds, refused } => {
                    pass_on(output);
                    let image = ImageId(operation.0.clone());
                    let (refused, hosts) = (Some(refused), Default::default());
                    return Ok(Outcome { image, exit, seconds, cost_usd: None, refused, hosts });
                }
            }
        }
    }

    /// Only one of the last command's `results`, whose limit it set.
    async fn fetch(&self, image: &ImageId, path: &str, _: usize) -> Result<Fetched, Fault> {
        let Place { seat, job, .. } = Place::parse(&image.0)?;
        let mut response =
            self.call(seat, Call::Fetch { job: job.to_owned(), path: path.to_owned() }).await?;
        Ok(match response.status_code() {
            404 => Fetched::Missing,
            413 => Fetched::TooLarge,
            _ => Fetched::File(response.bytes().await?),
        })
    }

    async fn refusals(&self, operation: &OperationId) -> Result<Option<Refusals>, Fault> {
        let Place { seat, job, .. } = Place::parse(&operation.0)?;
        Ok(Some(self.call(seat, Call::Refusals { job: job.to_owned() }).await?.json().await?))
    }

    async fn cancel(&self, operation: &OperationId) -> Result<(), Fault> {
        self.stop(&operation.0).await
    }

    async fn discard(&self, image: &ImageId) -> Result<(), Fault> {
        self.stop(&image.0).await
    }

    async fn close(&self) -> Result<(), Fault> {
        let [before, after] = SEATS.map(|seat| self.call(seat, Call::Close));
        let archives = self.archives();
        let (before, after, deleted) = futures::join!(before, after, archives.delete());
        // A container that may still run keeps its slot until the lease ends.
        before.and(after)?;
        self.slots.release(&self.run).await.and(deleted)
    }
}
