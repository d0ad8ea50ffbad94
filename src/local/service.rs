//! The state that the server's routes share.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use uuid::Uuid;

use super::helper::{Helper, Privilege};
use super::host::Host;
use super::operation::{Kind, Operation};
use super::registries::Registries;
use super::store::Store;
use super::{Options, instance};
use crate::clock;
use crate::sandbox::recipe::HOST_BASE;
use crate::sandbox::token_factory::wire::SpawnRequest;

/// How long a server that stays up keeps operations, uploads and untagged images.
const RETENTION: Duration = Duration::from_secs(12 * 3600);
/// Operations hold their output in memory.
const MOST_OPERATIONS: usize = 2000;
pub const MAX_IMPORTS: usize = 8;
pub const MAX_SECONDS: u64 = 3600;
pub const MAX_LAYER_BYTES: u64 = 12 << 30;

pub struct Service {
    pub options: Options,
    pub store: Store,
    pub helper: Helper,
    pub registries: Registries,
    host_image: Uuid,
    /// Oldest first. `None` once the server is closing.
    operations: Mutex<Option<Vec<Arc<Operation>>>>,
    uploads: Mutex<BTreeMap<Uuid, UploadedFile>>,
}

#[derive(Clone)]
pub struct UploadedFile {
    pub uuid: Uuid,
    pub sha256: String,
    pub size: u64,
    pub created_ms: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Service {
    pub async fn open(options: Options) -> Result<Self> {
        let home = options.home.clone();
        let (host, helper) =
            tokio::join!(tokio::task::spawn_blocking(move || Host::survey(&home)), Helper::find());
        let (host, helper) = (host?, helper?);
        // Layers hold owners, which mean different things under each kind of privilege.
        let folder = options.home.join("store-v1").join(helper.privilege.name());
        let store = Store::open(&folder).with_context(|| {
            format!("cannot use the store in {}; TWINRUN_HOME names another place for it", folder.display())
        })?;
        let service = Self {
            host_image: host.image(&store)?,
            registries: Registries::of_this_host(),
            operations: Mutex::new(Some(Vec::new())),
            uploads: Mutex::default(),
            options,
            store,
            helper,
        };
        if let Err(error) = service.try_a_sandbox().await {
            service.close().await.ok();
            return Err(error);
        }
        Ok(service)
    }

    async fn try_a_sandbox(&self) -> Result<()> {
        let id = crate::sandbox::UNPRIVILEGED_ID;
        let request = serde_json::json!({
            "command": "true", "image": self.host_image, "uid": id, "gid": id, "disposable": true,
            "networking": { "enabled": false }, "timeout": 60,
        });
        let operation = Operation::new(Kind::Instance, None, serde_json::Value::Null);
        let request: SpawnRequest = serde_json::from_value(request)?;
        let ran = instance::run(self, &operation, &request, self.host_image).await;
        ran.map(drop).map_err(|error| {
            anyhow::anyhow!("sandboxes do not work here: {error:#}\n{}", Privilege::advice())
        })
    }

    pub fn find_tag(&self, tag: &str) -> Option<Uuid> {
        if tag == HOST_BASE { Some(self.host_image) } else { self.store.find_tag(tag) }
    }

    pub fn operations(&self) -> Vec<Arc<Operation>> {
        lock(&self.operations).clone().unwrap_or_default()
    }

    pub fn running(&self, kind: Kind) -> usize {
        self.operations().iter().filter(|operation| operation.kind == kind && !operation.has_ended()).count()
    }

    /// `None` when as many of its kind are running as may.
    pub fn admit(&self, operation: Operation) -> Option<Arc<Operation>> {
        let limit = if operation.kind == Kind::Instance { self.options.max_spawns } else { MAX_IMPORTS };
        let mut guard = lock(&self.operations);
        let operations = guard.as_mut()?;
        if operations.iter().filter(|other| other.kind == operation.kind && !other.has_ended()).count()
            >= limit
        {
            return None;
        }
        if operations.len() >= MOST_OPERATIONS {
            operations.iter().position(|oldest| oldest.has_ended()).map(|index| operations.remove(index));
        }
        operations.push(Arc::new(operation));
        operations.last().cloned()
    }

    pub fn uploads(&self) -> MutexGuard<'_, BTreeMap<Uuid, UploadedFile>> {
        lock(&self.uploads)
    }

    pub fn upload_path(&self, uuid: Uuid) -> PathBuf {
        self.store.session_folder().join(format!("upload-{uuid}"))
    }

    pub async fn sweep(&self) -> Result<()> {
        let oldest = clock::now_ms().saturating_sub(RETENTION.as_millis() as u64);
        if let Some(operations) = lock(&self.operations).as_mut() {
            operations.retain(|operation| operation.created_ms >= oldest || !operation.has_ended());
        }
        let expired: Vec<_> = self.uploads().extract_if(.., |_, file| file.created_ms < oldest).collect();
        expired.iter().try_for_each(|(uuid, _)| std::fs::remove_file(self.upload_path(*uuid)))?;
        match self.store.set_aside_unused(oldest)? {
            Some(trash) => self.helper.remove(&trash).await,
            None => Ok(()),
        }
    }

    pub async fn close(&self) -> Result<()> {
        let operations = lock(&self.operations).take().unwrap_or_default();
        operations.iter().for_each(|operation| operation.cancel.cancel());
        for operation in operations {
            operation.ended().await;
        }
        self.store.set_aside_unused(u64::MAX)?;
        self.helper.remove(self.store.session_folder()).await
    }
}
