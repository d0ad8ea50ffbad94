//! What a run and the egress handler say to a container's Durable Object.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use worker::{Env, Method, Response};

use crate::fault::Fault;
use crate::sandbox::Encoded;
use crate::sandbox::egress::Access;
use crate::sandbox::{Exit, Refusal, Refusals, Visibility};
use crate::worker::{call_object, patiently, to_json};

pub const BINDING: &str = "CONTAINERS";
/// The status of an answer whose body is a `Fault`.
pub const FAULT: u16 = 409;
/// With the waits between them, a few seconds.
pub const TRIES: u32 = 6;

/// Each can be repeated. Jobs are known by their marker.
#[derive(Serialize, Deserialize)]
pub enum Call {
    /// Answers whether the Worker has containers at all.
    Probe,
    /// Only stores the order: `Poll` carries it out.
    Start(Box<Order>),
    /// Answers a `Progress`.
    Poll {
        job: String,
        cursor: u64,
    },
    /// Answers with the file, 404 or 413.
    Fetch {
        job: String,
        path: String,
    },
    Refuse {
        job: String,
        refusal: Refusal,
    },
    /// Answers `Refusals`.
    Refusals {
        job: String,
    },
    /// Destroys the container, if this is its last job.
    Stop {
        job: String,
    },
    Renew,
    /// Destroys the container, and deletes all that is stored.
    Close,
}

#[derive(Serialize, Deserialize)]
pub struct Order {
    /// The name of the Durable Object, for the egress handler to report to.
    pub object: String,
    pub container: String,
    pub job: String,
    pub origin: Origin,
    pub script: String,
    pub env: BTreeMap<String, String>,
    pub has_network: bool,
    pub timeout: Duration,
    /// By their path in the container.
    pub uploads: BTreeMap<String, StoredArchive>,
    pub stdin: Encoded,
    pub results: BTreeMap<String, usize>,
}

/// As JSON, it is the id of an upload.
#[derive(Serialize, Deserialize)]
pub struct StoredArchive {
    pub run: String,
    pub name: String,
    pub bytes: u64,
    pub visibility: Visibility,
}

#[derive(Serialize, Deserialize)]
pub enum Origin {
    /// A new container. `image` is a name in wrangler.toml.
    New { image: String, instance: String },
    /// The container as this job left it.
    After(String),
}

#[derive(Serialize, Deserialize)]
pub enum Progress {
    Starting,
    Running(Encoded),
    Ended { output: Encoded, exit: Exit, seconds: f64, refused: Refusals },
}

/// The egress handler's `props`. The platform holds them, so a sandbox cannot forge them.
#[derive(Serialize, Deserialize)]
pub struct Rules {
    pub object: String,
    pub job: String,
    pub access: Access,
}

impl Call {
    pub async fn send(&self, env: &Env, object: &str) -> Result<Response, Fault> {
        let body = to_json(self)?;
        let attempt = async || {
            let stub = env.durable_object(BINDING)?.get_by_name(object)?;
            call_object(stub, Method::Post, "/", Some(body.clone())).await
        };
        let mut response = patiently(TRIES, attempt).await?;
        if response.status_code() == FAULT { Err(response.json().await?) } else { Ok(response) }
    }
}
