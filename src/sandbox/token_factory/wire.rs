//! The bodies of Token Factory's Sandboxes API, shared by the client and the local server.
//! Replies may leave out any field or set it to null.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize};

use crate::sandbox::{Encoded, Hosts, Refusals};

pub mod limit {
    pub const SPAWNS: &str = "instance_max_concurrency";
    pub const SPAWN_SECONDS: &str = "instance_max_timeout";
    pub const LAYER_BYTES: &str = "instance_max_layer_bytes";
    pub const IMPORTS: &str = "images_import_max_concurrency";
    pub const IMPORT_SECONDS: &str = "images_import_max_timeout";
}

fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(input: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(input)?.unwrap_or_default())
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct WhoAmI {
    #[serde(deserialize_with = "or_default")]
    pub permissions: BTreeMap<String, bool>,
    #[serde(deserialize_with = "or_default")]
    pub limits: BTreeMap<String, Option<i64>>,
}

impl WhoAmI {
    pub fn may(&self, permission: &str) -> bool {
        self.permissions.get(permission) == Some(&true)
    }

    /// `None` when the service states no such limit.
    pub fn limit(&self, name: &str) -> Option<u64> {
        u64::try_from((*self.limits.get(name)?)?).ok()
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct SpawnRequest {
    pub command: String,
    pub image: String,
    #[serde(default)]
    pub shell: bool,
    #[serde(default)]
    pub args: Vec<String>,
    #[serde(default, deserialize_with = "or_default")]
    pub env: BTreeMap<String, String>,
    #[serde(default)]
    pub preserve_env: bool,
    #[serde(default)]
    pub cwd: String,
    #[serde(default)]
    pub preserve_cwd: bool,
    #[serde(default)]
    pub uid: u32,
    #[serde(default)]
    pub gid: u32,
    #[serde(default)]
    pub disposable: bool,
    #[serde(default)]
    pub networking: Networking,
    #[serde(default)]
    pub files: BTreeMap<String, PlacedFile>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hostname: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub truncate_output_at: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub stdin: Option<Encoded>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources_limits: Option<ResourceLimits>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default)]
pub struct Networking {
    pub enabled: bool,
}

impl Default for Networking {
    fn default() -> Self {
        Self { enabled: true }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ResourceLimits {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_layer_bytes: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct PlacedFile {
    pub uuid: String,
    #[serde(default)]
    pub uid: u32,
    #[serde(default)]
    pub gid: u32,
    /// Octal digits.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode: Option<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ImportRequest {
    pub registry: Registry,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tag: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Registry {
    pub url: String,
    /// Read by the local server, and never sent or echoed.
    #[serde(skip_serializing)]
    pub credentials: Option<Credentials>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Credentials {
    pub username: String,
    pub password: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Created {
    pub uuid: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct StoredFile {
    pub uuid: String,
    pub sha256: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Status {
    Success,
    Failed,
    Cancelled,
    /// Also stands for every other status before the end.
    #[serde(other)]
    Executing,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Operation {
    pub uuid: Option<String>,
    pub status: Option<Status>,
    pub error: Option<String>,
    pub duration: Option<f64>,
    pub image_size: Option<i64>,
    pub image_uuid: Option<String>,
    pub result_image_uuid: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub result: OperationResult,
    #[serde(deserialize_with = "or_default")]
    pub metadata: Metadata,
}

impl Operation {
    pub fn has_ended(&self) -> bool {
        self.status.is_some_and(|status| status != Status::Executing)
    }
}

#[derive(Debug, Default, Deserialize)]
pub struct OperationResult {
    pub image: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Metadata {
    #[serde(deserialize_with = "or_default")]
    pub env: BTreeMap<String, Option<String>>,
    #[serde(deserialize_with = "or_default")]
    pub result: InstanceResult,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct InstanceResult {
    #[serde(deserialize_with = "or_default")]
    pub state: ProcessState,
    #[serde(deserialize_with = "or_default")]
    pub resources: Resources,
    /// These two are the local server's own.
    pub refused: Option<Refusals>,
    #[serde(deserialize_with = "or_default")]
    pub hosts: Hosts,
}

#[derive(Debug, Default, Deserialize)]
pub struct ProcessState {
    pub exit_code: Option<i32>,
    pub signal: Option<i32>,
    pub timed_out: Option<bool>,
}

#[derive(Debug, Default, Deserialize)]
pub struct Resources {
    pub cost: Option<f64>,
    pub monotonic_time: Option<f64>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Event {
    pub id: u64,
    #[serde(default)]
    pub ts: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spid: Option<u64>,
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(default)]
    pub data: serde_json::Value,
}
