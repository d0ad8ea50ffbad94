//! Where commands run: the `Sandbox` seam, and what its backends have in common.

mod backend;
pub mod caching;
pub mod egress;
mod either;
mod encoded;
pub mod http;
pub mod recipe;
pub mod routing;
mod slots;
pub mod token_factory;
mod traffic;

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::fault::Fault;
pub use backend::{Backend, Clearance, Connection, Images, Visibility, is_confidential, is_loopback};
pub use either::Either;
pub use encoded::Encoded;
pub use http::ByteStream;
pub use slots::{Claim, Desk, Lease, LeaseStore, Limit, Manner, Pool, Slots, Turn};
pub use traffic::{Hosts, Refusal, Refusals, host_of};

/// Set in every command's environment, so that one whose start went unanswered can be found again.
pub const MARKER_VARIABLE: &str = "TWINRUN_STEP";
/// Names the ecosystem whose logins the local server may add to a command's requests. Only private code has it.
pub const LOGINS_VARIABLE: &str = "TWINRUN_LOGINS";
/// More names for a command's own loopback, parted by spaces.
pub const HOSTS_VARIABLE: &str = "TWINRUN_HOSTS";
pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// Where a sandbox finds the certificate authorities that its host adds.
pub const CERTIFICATES: &str = "/run/twinrun/certificates.pem";
/// Tags that start so name a result that is worth keeping for a day, but not worth syncing a disk for.
pub const FLEETING_TAGS: &str = "twinrun/before:";

/// The uid and gid of the user `twinrun`, who runs everything that comes from a repository.
pub const UNPRIVILEGED_ID: u32 = 10001;

/// Between them, these point every ecosystem's tools at a bundle of certificate authorities.
pub const CERTIFICATE_VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
];

macro_rules! id_type {
    ($name:ident) => {
        #[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(pub String);
    };
}
id_type!(ImageId);
id_type!(UploadId);
id_type!(OperationId);

/// Something that takes time and leaves an image.
#[derive(Debug, Clone)]
pub enum Job {
    Import { reference: String },
    Run(Command),
}

#[derive(Debug, Clone)]
pub struct Command {
    pub image: ImageId,
    /// Text for `sh -c`.
    pub script: String,
    pub env: BTreeMap<String, String>,
    /// Whether `env` becomes part of the new image.
    pub keep_env: bool,
    pub user: User,
    pub network: Network,
    /// After this the whole sandbox is killed.
    pub timeout: Duration,
    /// Placed at these absolute paths before the script starts.
    pub uploads: BTreeMap<String, UploadId>,
    pub stdin: Vec<u8>,
    /// The files that will be fetched from its image, each with its size limit. A container keeps no others.
    pub results: BTreeMap<String, usize>,
    pub seat: Seat,
}

/// Where a backend cannot branch, a run has one sandbox in each seat, and a new one ends the one before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Seat {
    Before,
    After,
}

impl Command {
    /// With the least rights; whoever needs more says so.
    pub fn offline(image: ImageId, script: impl Into<String>, seconds: u32) -> Self {
        Self {
            image,
            script: script.into(),
            env: BTreeMap::new(),
            keep_env: false,
            user: User::Unprivileged,
            network: Network::Off,
            timeout: Duration::from_secs(seconds.into()),
            uploads: BTreeMap::new(),
            stdin: Vec::new(),
            results: BTreeMap::new(),
            seat: Seat::Before,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum User {
    Root,
    Unprivileged,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Network {
    On,
    Off,
}

/// A job that ran to its end. That says nothing of whether it passed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    pub image: ImageId,
    pub exit: Exit,
    pub seconds: f64,
    pub cost_usd: Option<f64>,
    /// `None` where the backend does not see requests.
    pub refused: Option<Refusals>,
    /// Only the local backend tells.
    #[serde(default)]
    pub hosts: Hosts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Exit {
    Code(i32),
    Signal(i32),
    /// Killed at `Command::timeout`.
    TimedOut,
    /// Its container went away, with all that earlier commands left in it.
    Lost,
    /// The same, and in the way of a container that runs out of memory.
    OutOfMemory,
}

impl Exit {
    /// As a shell would report it.
    pub fn code(self) -> i32 {
        match self {
            Self::Code(code) => code,
            Self::Signal(signal) => signal.saturating_add(128),
            Self::TimedOut => 124,
            Self::Lost => 125,
            Self::OutOfMemory => 137,
        }
    }
}

#[derive(Debug)]
pub enum StartError {
    /// Nothing started, and the job may be sent again after this long.
    Busy(Duration),
    /// Nothing started, and sending it again would not help.
    Refused(Fault),
    /// It may have started.
    Unanswered(Fault),
}

#[derive(Debug, PartialEq, Eq)]
pub enum Fetched {
    File(Vec<u8>),
    Missing,
    TooLarge,
}

pub trait Sandbox {
    /// Whether several commands can start from one image. Where not, an image serves only the next command.
    fn can_branch(&self) -> bool;

    /// A stream that yields an error gives no upload. Only of a very long one may a first part stay stored.
    async fn upload(&self, body: ByteStream, clearance: Clearance) -> Result<UploadId, Fault>;

    async fn find_image(&self, tag: &str) -> Result<Option<ImageId>, Fault>;

    /// Whether a command can still start from an image that an earlier run left.
    async fn has_image(&self, image: &ImageId) -> Result<bool, Fault>;

    async fn tag_image(&self, image: &ImageId, tag: &str) -> Result<(), Fault>;

    /// Passes the claim on to the slots, with the pool's limit.
    async fn reserve(&self, claim: &Claim) -> Result<Turn, Fault>;

    async fn release(&self, holder: &str) -> Result<(), Fault>;

    /// Sends the job exactly once.
    async fn start(&self, job: &Job, marker: &str) -> Result<OperationId, StartError>;

    /// Looks for the command with this marker among those started from `image` since `since_ms`.
    async fn find_started(
        &self,
        image: &ImageId,
        marker: &str,
        since_ms: u64,
    ) -> Result<Option<OperationId>, Fault>;

    /// Waits for the job's end, passing on each piece of output that comes after `cursor`, with its own
    /// cursor. Dropping the future leaves the job running.
    async fn follow(
        &self,
        job: &Job,
        operation: &OperationId,
        cursor: Option<u64>,
        on_output: &dyn Fn(u64, &[u8]),
    ) -> Result<Outcome, Fault>;

    async fn fetch(&self, image: &ImageId, path: &str, limit: usize) -> Result<Fetched, Fault>;

    /// Succeeds too when the job has already ended.
    async fn cancel(&self, operation: &OperationId) -> Result<(), Fault>;

    /// The image of this ecosystem's Dockerfile, where it was built when the Worker was deployed.
    fn deployed_image(&self, _name: &str) -> Option<ImageId> {
        None
    }

    /// Whether a job that is sent twice with one marker still runs once.
    fn ignores_repeats(&self) -> bool {
        false
    }

    fn container_of(&self, _operation: &OperationId) -> Option<String> {
        None
    }

    /// What a job that has not ended was refused so far.
    async fn refusals(&self, _operation: &OperationId) -> Result<Option<Refusals>, Fault> {
        Ok(None)
    }

    /// No command will start from this image.
    async fn discard(&self, _image: &ImageId) -> Result<(), Fault> {
        Ok(())
    }

    /// Removes what the backend holds for the run, uploads included, as far as it can delete at all.
    async fn close(&self) -> Result<(), Fault> {
        Ok(())
    }
}
