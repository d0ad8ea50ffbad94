//! The one Durable Object that counts slots for all runs.

use serde::{Deserialize, Serialize};
use worker::{
    DurableObject, Env, Method, Request, Response, Result, SqlStorage, State, durable_object, wasm_bindgen,
};

use super::{call_object, to_json};
use crate::clock;
use crate::fault::Fault;
use crate::sandbox::{Backend, Pool, Slots};

/// A run renews its leases on every pass of its pipeline, so only those of a dead run expire.
const LEASE_MS: f64 = 20.0 * 60_000.0;
const TRIES: u32 = 4;

#[derive(Serialize, Deserialize)]
enum Call {
    Acquire { pool: String, holder: String, limit: u64 },
    Release { holder: String },
}

#[durable_object(fetch)]
pub struct SlotsObject {
    sql: SqlStorage,
}

impl DurableObject for SlotsObject {
    fn new(state: State, _: Env) -> Self {
        Self { sql: state.storage().sql() }
    }

    async fn fetch(&self, mut request: Request) -> Result<Response> {
        let call: Call = serde_json::from_str(&request.text().await?)?;
        // No `await` from here on: nothing can come between the count and the insert.
        let schema = "CREATE TABLE IF NOT EXISTS leases_v1 (holder TEXT PRIMARY KEY, pool TEXT NOT NULL, expires REAL NOT NULL)";
        self.sql.exec(schema, None)?;
        let granted = match call {
            Call::Acquire { pool, holder, limit } => self.acquire(pool, holder, limit)?,
            Call::Release { holder } => {
                self.sql.exec("DELETE FROM leases_v1 WHERE holder = ?", vec![holder.into()]).map(|_| true)?
            }
        };
        Response::from_json(&granted)
    }
}

impl SlotsObject {
    fn acquire(&self, pool: String, holder: String, limit: u64) -> Result<bool> {
        let now = clock::now_ms() as f64;
        self.sql.exec("DELETE FROM leases_v1 WHERE expires < ?", vec![now.into()])?;
        let take = "INSERT OR REPLACE INTO leases_v1 SELECT ?1, ?2, ?3
                    WHERE EXISTS (SELECT 1 FROM leases_v1 WHERE holder = ?1)
                       OR (SELECT count(*) FROM leases_v1 WHERE pool = ?2) < ?4
                    RETURNING holder";
        let values = vec![holder.into(), pool.into(), (now + LEASE_MS).into(), (limit as f64).into()];
        Ok(self.sql.exec(take, values)?.raw().count() > 0)
    }
}

pub struct GlobalSlots {
    env: Env,
    backend: Backend,
}

impl GlobalSlots {
    pub fn new(env: Env, backend: Backend) -> Self {
        Self { env, backend }
    }

    /// Both calls can be repeated, and the object restarts at every deploy.
    async fn call(&self, call: Call) -> std::result::Result<bool, Fault> {
        let body = to_json(&call)?;
        let attempt = async || {
            let stub = self.env.durable_object("SLOTS")?.get_by_name(self.backend.name())?;
            call_object(stub, Method::Post, "/", Some(body.clone())).await?.json().await
        };
        for tries in 1..TRIES {
            match attempt().await {
                Ok(granted) => return Ok(granted),
                Err(_) => clock::sleep(std::time::Duration::from_millis(200 << tries)).await,
            }
        }
        Ok(attempt().await?)
    }
}

impl Slots for GlobalSlots {
    async fn acquire(&self, pool: &Pool, holder: &str, limit: u64) -> std::result::Result<bool, Fault> {
        self.call(Call::Acquire { pool: pool.name(), holder: holder.to_owned(), limit }).await
    }

    async fn release(&self, holder: &str) -> std::result::Result<(), Fault> {
        self.call(Call::Release { holder: holder.to_owned() }).await.map(drop)
    }
}
