//! The one Durable Object that counts a backend's slots for all runs.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use worker::{
    DurableObject, Env, Method, Request, Response, SqlStorage, State, durable_object, wasm_bindgen,
};

use super::{call_object, from_json, patiently, to_json};
use crate::fault::Fault;
use crate::sandbox::{Backend, Claim, Desk, Lease, LeaseStore, Limit, Slots, Turn};

/// With the waits between them, about a minute.
const TRIES: u32 = 9;

#[derive(Serialize, Deserialize)]
enum Call {
    /// `Turn`.
    Claim(Claim, Limit),
    /// `()`.
    Release { holder: String },
}

struct Leases(SqlStorage);

impl LeaseStore for Leases {
    fn load(&self) -> Result<Vec<Lease>, Fault> {
        let schema = "CREATE TABLE IF NOT EXISTS leases_v1 (holder TEXT PRIMARY KEY, pool TEXT NOT NULL, expires REAL NOT NULL)";
        self.0.exec(schema, None)?;
        Ok(self.0.exec("SELECT holder, pool, expires AS expires_ms FROM leases_v1", None)?.to_array()?)
    }

    fn save(&self, holder: &str, lease: Option<&Lease>) -> Result<(), Fault> {
        match lease {
            Some(Lease { pool, expires_ms, .. }) => self.0.exec(
                "INSERT OR REPLACE INTO leases_v1 VALUES (?, ?, ?)",
                vec![holder.into(), pool.as_str().into(), (*expires_ms as f64).into()],
            ),
            None => self.0.exec("DELETE FROM leases_v1 WHERE holder = ?", vec![holder.into()]),
        }?;
        Ok(())
    }
}

#[durable_object(fetch)]
pub struct SlotsObject {
    desk: Desk<Leases>,
}

impl DurableObject for SlotsObject {
    fn new(state: State, _: Env) -> Self {
        Self { desk: Desk::new(Leases(state.storage().sql())) }
    }

    async fn fetch(&self, mut request: Request) -> worker::Result<Response> {
        let answer = match serde_json::from_str(&request.text().await?)? {
            Call::Claim(claim, limit) => self.desk.claim(&claim, limit).await.and_then(|turn| to_json(&turn)),
            Call::Release { holder } => self.desk.release(&holder).await.and_then(|()| to_json(&())),
        };
        Response::ok(answer.map_err(|fault| fault.message)?)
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

    /// Both calls can be repeated.
    async fn call<T: DeserializeOwned>(&self, call: Call) -> Result<T, Fault> {
        let body = to_json(&call)?;
        let attempt = async || {
            let stub = self.env.durable_object("SLOTS")?.get_by_name(self.backend.name())?;
            from_json(&call_object(stub, Method::Post, "/", Some(body.clone())).await?.text().await?)
        };
        patiently::<_, Fault>(TRIES, attempt).await
    }
}

impl Slots for GlobalSlots {
    async fn claim(&self, claim: &Claim, limit: Limit) -> Result<Turn, Fault> {
        self.call(Call::Claim(claim.clone(), limit)).await
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        self.call(Call::Release { holder: holder.to_owned() }).await
    }
}
