//! An operation's state and event log, in the API's terms.

use serde_json::{Value, json};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::clock;
use crate::sandbox::token_factory::wire::{Event, Status};

pub const DAEMON: u64 = 0;
pub const MAIN_PROCESS: u64 = 1;
/// What a JSON value takes in memory beside its text, roughly.
const VALUE_BYTES: usize = 128;

#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Instance,
    ImageImport,
}

pub struct Operation {
    pub uuid: Uuid,
    pub kind: Kind,
    pub created_ms: u64,
    pub cancel: CancellationToken,
    pub state: watch::Sender<State>,
    source: Option<Uuid>,
    /// The request, echoed.
    request: Value,
}

pub struct State {
    pub status: Status,
    /// An event's id is its index.
    pub events: Vec<Event>,
    error: Option<String>,
    duration_ms: Option<u64>,
    product: Product,
}

/// What a successful operation leaves.
#[derive(Default)]
pub struct Product {
    pub image: Option<Uuid>,
    pub tag: Option<String>,
    pub bytes: Option<u64>,
    pub cpu_seconds: Option<f64>,
    /// `metadata.result` of an instance.
    pub result: Option<Value>,
}

impl State {
    fn push(&mut self, spid: Option<u64>, kind: &str, data: Value) {
        let (id, ts) = (self.events.len() as u64, clock::rfc3339(clock::now_ms()));
        self.events.push(Event { id, ts, spid, kind: kind.to_owned(), data });
    }
}

impl Operation {
    pub fn new(kind: Kind, source: Option<Uuid>, request: Value) -> Self {
        let state = State {
            status: Status::Executing,
            events: Vec::new(),
            error: None,
            duration_ms: None,
            product: Product::default(),
        };
        let (uuid, cancel) = (Uuid::new_v4(), CancellationToken::new());
        Self {
            uuid,
            kind,
            created_ms: clock::now_ms(),
            cancel,
            state: watch::Sender::new(state),
            source,
            request,
        }
    }

    pub fn status(&self) -> Status {
        self.state.borrow().status
    }

    pub fn has_ended(&self) -> bool {
        self.status() != Status::Executing
    }

    pub async fn ended(&self) {
        self.state.subscribe().wait_for(|state| state.status != Status::Executing).await.ok();
    }

    pub fn emit(&self, spid: u64, kind: &str, data: Value) {
        self.state.send_modify(|state| state.push(Some(spid), kind, data));
    }

    pub fn finish(&self, result: anyhow::Result<Product>) {
        self.state.send_modify(|state| {
            state.duration_ms = Some(clock::now_ms().saturating_sub(self.created_ms));
            match result {
                _ if self.cancel.is_cancelled() => state.status = Status::Cancelled,
                Ok(product) => (state.status, state.product) = (Status::Success, product),
                Err(error) => (state.status, state.error) = (Status::Failed, Some(format!("{error:#}"))),
            }
            let completion = json!({
                "status": state.status, "duration_ms": state.duration_ms, "error": state.error,
                "result_image_uuid": state.product.image, "image_size_bytes": state.product.bytes.unwrap_or(0),
            });
            state.push(None, "completion", completion);
        });
    }

    /// An estimate of the memory that it takes.
    pub fn bytes_held(&self) -> usize {
        let state = self.state.borrow();
        let events = state.events.iter().map(|event| &event.data);
        events.chain(&state.product.result).chain([&self.request]).map(bytes_of).sum()
    }

    pub fn summary(&self) -> Value {
        self.summary_of(&self.state.borrow())
    }

    fn summary_of(&self, state: &State) -> Value {
        json!({
            "uuid": self.uuid, "kind": self.kind, "status": state.status, "error": state.error,
            "created_at": clock::rfc3339(self.created_ms), "duration": state.duration_ms.map(|ms| ms as f64 / 1000.0),
            "image_size": state.product.bytes, "consumed_cpu": state.product.cpu_seconds, "consumed_memory": null,
            "image_uuid": self.source, "result_image_uuid": state.product.image,
        })
    }

    pub fn in_full(&self) -> Value {
        let state = self.state.borrow();
        let metadata = match &state.product.result {
            Some(result) => with(self.request.clone(), "result", result.clone()),
            None => self.request.clone(),
        };
        let result = json!({ "image": state.product.image, "tag": state.product.tag });
        with(with(self.summary_of(&state), "metadata", metadata), "result", result)
    }
}

fn bytes_of(value: &Value) -> usize {
    VALUE_BYTES
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(bytes_of).sum(),
            Value::Object(fields) => fields.iter().map(|(name, value)| name.len() + bytes_of(value)).sum(),
            Value::Null | Value::Bool(_) | Value::Number(_) => 0,
        }
}

/// The object with one more field.
pub fn with(mut object: Value, key: &str, value: Value) -> Value {
    if let Some(fields) = object.as_object_mut() {
        fields.insert(key.to_owned(), value);
    }
    object
}
