//! The state that the server's routes share.

use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use tokio::task::block_in_place;
use uuid::Uuid;

use super::helper::{Helper, Privilege};
use super::host::Host;
use super::ledger::Ledger;
use super::operation::{Kind, Operation};
use super::registries::Registries;
use super::store::{FOLDER, Occasion, Store};
use super::{Options, instance};
use crate::clock;
use crate::sandbox::recipe::HOST_BASE;
use crate::sandbox::token_factory::wire::SpawnRequest;

/// How long a server that stays up keeps an operation that has ended.
const RETENTION_MS: u64 = 12 * 3_600_000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(600);
/// Requests wait for a sweep, so a store that stays over its cap is left alone for this many times as long.
const REST_PER_SWEEP: u32 = 20;
pub const MAX_IMPORTS: usize = 8;
pub const MAX_SECONDS: u64 = 3600;

pub struct Service {
    pub options: Options,
    pub store: Store,
    pub helper: Helper,
    pub registries: Registries,
    host_image: Uuid,
    /// `None` once the server is closing.
    ledger: Mutex<Option<Ledger>>,
}

impl Service {
    pub async fn open(options: Options) -> Result<Self> {
        let home = options.home.clone();
        let (host, helper) =
            tokio::join!(tokio::task::spawn_blocking(move || Host::survey(&home)), Helper::find());
        let (host, helper) = (host?, helper?);
        // Layers hold owners, which mean different things under each kind of privilege.
        let folder = options.home.join(FOLDER).join(helper.privilege.name());
        let store = Store::open(&folder, options.life, options.max_store_bytes).with_context(|| {
            format!("cannot use the store in {}; TWINRUN_HOME names another place for it", folder.display())
        })?;
        let service = Self {
            host_image: host.image(&store)?,
            registries: Registries::of_this_host()?,
            ledger: Mutex::new(Some(Ledger::default())),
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

    pub fn ledger(&self) -> MutexGuard<'_, Option<Ledger>> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn running(&self, kind: Kind) -> usize {
        self.ledger().as_ref().map_or(0, |ledger| ledger.count_running(kind))
    }

    /// `None` when as many of its kind are running as may.
    pub fn admit(&self, operation: Operation) -> Option<Arc<Operation>> {
        let limit = if operation.kind == Kind::Instance { self.options.max_spawns } else { MAX_IMPORTS };
        self.forget_old_operations();
        let mut guard = self.ledger();
        let ledger = guard.as_mut().filter(|ledger| ledger.count_running(operation.kind) < limit)?;
        Some(ledger.add(operation))
    }

    fn forget_old_operations(&self) {
        let now = clock::now_ms();
        self.ledger().iter_mut().for_each(|ledger| ledger.trim(now, now.saturating_sub(RETENTION_MS)));
    }

    pub async fn keep_sweeping(&self) {
        loop {
            self.forget_old_operations();
            // Looking for it keeps it.
            self.store.has_base(self.host_image);
            let began = Instant::now();
            // What cannot be done now is tried again next time, and reported at the end.
            self.sweep(Occasion::Routine).await.ok();
            let rest = tokio::time::sleep(SWEEP_INTERVAL.min(began.elapsed() * REST_PER_SWEEP));
            if let Ok(Some(trash)) = self.store.take_trash() {
                self.helper.remove(&trash).await.ok();
            }
            rest.await;
            clock::within(SWEEP_INTERVAL, self.store.sweep_due.notified()).await;
        }
    }

    async fn sweep(&self, occasion: Occasion) -> Result<()> {
        let unmeasured = block_in_place(|| self.store.sweep(occasion))?;
        for image in &unmeasured {
            // Another server may have evicted it since.
            if let Ok(bytes) = self.helper.measure(&self.store.folder(*image).join("layer")).await {
                block_in_place(|| self.store.record_size(*image, bytes))?;
            }
        }
        if !unmeasured.is_empty() {
            block_in_place(|| self.store.sweep(occasion))?;
        }
        Ok(())
    }

    pub async fn close(&self) -> Result<()> {
        let ledger = self.ledger().take().unwrap_or_default();
        ledger.running().for_each(|operation| operation.cancel.cancel());
        futures::future::join_all(ledger.running().map(|operation| operation.ended())).await;
        let swept = self.sweep(Occasion::Closing).await;
        swept.and(self.dispose_of(self.store.session_folder()).await)
    }

    /// Deleting can take minutes on a slow disk, so it goes on by itself. What it leaves, the next call deletes.
    pub async fn dispose_of(&self, folder: &Path) -> Result<()> {
        match block_in_place(|| self.store.move_to_refuse(folder)) {
            Ok(()) => self.helper.empty_in_the_background(&self.store.refuse_folder()).await,
            // A full disk may have no room even for the new name.
            Err(_) => self.helper.remove(folder).await,
        }
    }
}
