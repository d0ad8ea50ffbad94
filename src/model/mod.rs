//! A chat client for Token Factory's inference, which has OpenAI's shapes.

mod reply;
mod settings;
mod spending;
#[cfg(test)]
mod tests;

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::clock;
use crate::sandbox::http::{Body, Broken, Http, Request};
use crate::sandbox::{Backend, Clearance};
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

#[derive(Serialize)]
#[serde(tag = "role", content = "content", rename_all = "snake_case")]
pub enum Message {
    System(String),
    User(String),
}

/// One call. A reply that is of no use may still have been paid for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Completion {
    pub text: Result<String, Failure>,
    /// `None` where the service did not say what it bills.
    pub tokens: Option<Tokens>,
}

impl<H: Http> Client<H> {
    /// Sends one request, and never repeats it. `clearance` is for whatever the messages hold of a project.
    pub async fn chat(&self, messages: &[Message], clearance: Clearance) -> Completion {
        if !clearance.covers(Backend::TokenFactory) {
            return Completion { text: Err(Failure::NotPublic), tokens: Some(Tokens::default()) };
        }
        let Settings { url, key, model } = &self.settings;
        let body = json!({
            "model": model,
            "messages": messages,
            "max_tokens": MOST_OUTPUT_TOKENS,
            "temperature": 0,
            "chat_template_kwargs": { "enable_thinking": false },
        });
        let request = Request {
            method: "POST",
            url: format!("{url}/chat/completions"),
            headers: vec![
                ("Authorization", format!("Bearer {key}")),
                ("Content-Type", "application/json".to_owned()),
            ],
            body: Body::Whole(body.to_string().into_bytes()),
        };
        let exchange = async {
            let mut response = self.http.send(request).await?;
            Ok((response.status, response.read(LARGEST_REPLY).await?.unwrap_or_default()))
        };
        let failure = match clock::within(TIMEOUT, exchange).await {
            Some(Ok((status, body))) => return reply::read(status, &body, key),
            Some(Err(Broken(why))) => Failure::Unreachable(reply::quoted(&why, key)),
            None => Failure::Timeout,
        };
        Completion { text: Err(failure), tokens: None }
    }
}
