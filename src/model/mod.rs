//! A chat client for Token Factory's inference, which has OpenAI's shapes.

mod budget;
mod message;
mod reply;
mod settings;
mod spending;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::clock;
use crate::sandbox::http::{Body, Broken, Http, Request};
use crate::sandbox::{Backend, Clearance};
pub use budget::Budget;
pub use message::{Message, ToolCall};
pub use reply::{Failure, json_in};
pub use settings::Settings;
pub use spending::{Spending, Tokens};

/// A Worker's pass waits for a call that it has begun, and has a minute to spare.
const TIMEOUT: Duration = Duration::from_secs(55);
/// Reasoning counts against it.
const MOST_OUTPUT_TOKENS: u32 = 4096;
const LARGEST_REPLY: usize = 1 << 20;

pub struct Client<H> {
    pub http: H,
    pub settings: Settings,
}

/// Why the messages may leave.
#[derive(Clone, Copy)]
pub enum Permit {
    Cleared(Clearance),
    /// The code's owner has allowed the model to read it, private or not.
    OptedIn,
}

/// One call. A reply that is of no use may still have been paid for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub text: Result<String, Failure>,
    #[serde(default)]
    pub calls: Vec<ToolCall>,
    /// `None` where the service did not say what it bills.
    pub tokens: Option<Tokens>,
    /// How long a busy service asks to be left alone.
    pub retry_seconds: Option<u64>,
}

impl Completion {
    pub fn failed(failure: Failure, tokens: Option<Tokens>) -> Self {
        Self { text: Err(failure), calls: Vec::new(), tokens, retry_seconds: None }
    }
}

impl<H: Http> Client<H> {
    /// `clearance` is for whatever the messages hold of a project.
    pub async fn chat(&self, messages: &[Message], clearance: Clearance) -> Completion {
        self.converse(messages, &[], Permit::Cleared(clearance)).await
    }

    pub fn request_body(&self, messages: &[Message], tools: &[Value]) -> String {
        let mut body = json!({
            "model": self.settings.model,
            "messages": messages.iter().map(Message::to_json).collect::<Vec<_>>(),
            "max_tokens": MOST_OUTPUT_TOKENS,
            "temperature": 0,
            "chat_template_kwargs": { "enable_thinking": false },
        });
        if let Some(fields) = body.as_object_mut().filter(|_| !tools.is_empty()) {
            fields.insert("tools".to_owned(), tools.into());
        }
        body.to_string()
    }

    /// Sends one request, and never repeats it.
    pub async fn converse(&self, messages: &[Message], tools: &[Value], permit: Permit) -> Completion {
        if matches!(permit, Permit::Cleared(clearance) if !clearance.covers(Backend::TokenFactory)) {
            return Completion::failed(Failure::NotPublic, Some(Tokens::default()));
        }
        let Settings { url, key, .. } = &self.settings;
        let request = Request {
            method: "POST",
            url: format!("{url}/chat/completions"),
            headers: vec![
                ("Authorization", format!("Bearer {key}")),
                ("Content-Type", "application/json".to_owned()),
            ],
            body: Body::Whole(self.request_body(messages, tools).into_bytes()),
        };
        let exchange = async {
            let mut response = self.http.send(request).await?;
            let body = response.read(LARGEST_REPLY).await?.unwrap_or_default();
            let retry_seconds = response.header("retry-after").and_then(|seconds| seconds.parse().ok());
            Ok(Completion { retry_seconds, ..reply::read(response.status, &body, key) })
        };
        match clock::within(TIMEOUT, exchange).await {
            Some(Ok(completion)) => completion,
            Some(Err(Broken(why))) => {
                Completion::failed(Failure::Unreachable(reply::quoted(&why, key)), None)
            }
            None => Completion::failed(Failure::Timeout, None),
        }
    }
}
