//! The calls to the model: each journaled, bounded, and paid for at most once.

use std::time::Duration;

use serde_json::Value;

use super::prompts;
use crate::engine::{Halt, Journal, Runner};
use crate::model::{Budget, Client, Completion, Failure, Message, Permit, Spending, ToolCall};
use crate::sandbox::Sandbox;
use crate::sandbox::http::Http;
use crate::text::clip;

/// For a service that is busy, and does not say for how long.
const RETRY_SECONDS: [u64; 3] = [2, 8, 30];
const LONGEST_WAIT_SECONDS: u64 = 60;
const MOST_CALLS_PER_REPLY: usize = 6;
const LONGEST_RESULT: usize = 16_000;

pub struct Conversation<'a, S, J, H> {
    runner: &'a Runner<'a, S, J>,
    client: &'a Client<H>,
    messages: Vec<Message>,
    tools: Vec<Value>,
    budget: Budget,
    pub spending: Spending,
}

pub enum Turn {
    /// Each must be answered, in order.
    Calls(Vec<ToolCall>),
    /// The model has been told, and may do better.
    Useless(&'static str),
    /// A call could pass this bound.
    Bounded(String),
    Failed(Failure),
}

impl<'a, S: Sandbox, J: Journal, H: Http> Conversation<'a, S, J, H> {
    pub fn new(runner: &'a Runner<'a, S, J>, client: &'a Client<H>, messages: Vec<Message>) -> Self {
        let (budget, spending) = (client.settings.budget, Spending::none(&client.settings.model));
        Self { runner, client, messages, tools: prompts::tools(), budget, spending }
    }

    /// `permit` is asked just before the code leaves, so only when the reply is not in the journal yet.
    pub async fn next(&mut self, step: u32, permit: impl AsyncFn() -> Option<Permit>) -> Result<Turn, Halt> {
        let bytes = self.client.request_body(&self.messages, &self.tools).len();
        let mut waits = RETRY_SECONDS.into_iter().enumerate();
        let mut key = format!("model/fix/{step}");
        loop {
            if let Some(bound) = self.budget.obstacle(bytes) {
                return Ok(Turn::Bounded(bound));
            }
            let call =
                async { Some(self.client.converse(&self.messages, &self.tools, permit().await?).await) };
            let completion = match self.runner.at_most_once(&key, Box::pin(call)).await? {
                Some(Some(completion)) => completion,
                Some(None) => return Ok(Turn::Failed(Failure::NotPublic)),
                None => Completion::failed(Failure::Timeout, None),
            };
            self.spending.add_call(completion.tokens);
            self.budget.charge(bytes, completion.tokens);
            let is_busy = matches!(completion.text, Err(Failure::RateLimited | Failure::Refused(500.., _)));
            let Some((number, usual)) = waits.next().filter(|_| is_busy) else {
                return Ok(self.take(step, completion));
            };
            let wait =
                Duration::from_secs(completion.retry_seconds.unwrap_or(usual).min(LONGEST_WAIT_SECONDS));
            key = format!("model/fix/{step}/{number}");
            self.runner.once_per_run(&format!("{key}/waited"), self.runner.wait(wait)).await?;
        }
    }

    fn take(&mut self, step: u32, Completion { text, calls, .. }: Completion) -> Turn {
        let (problem, advice) = match text {
            Ok(text) if !calls.is_empty() => {
                // A server may leave ids out, or repeat them.
                let numbered = |(index, call)| ToolCall { id: format!("call{step:03}{index:02}"), ..call };
                let calls: Vec<_> =
                    calls.into_iter().take(MOST_CALLS_PER_REPLY).enumerate().map(numbered).collect();
                self.messages.push(Message::Assistant(clip(&text, 2000), calls.clone()));
                return Turn::Calls(calls);
            }
            Ok(_) | Err(Failure::Malformed) => ("held no tool call", "Answer with a tool call."),
            Err(Failure::CutOff) => (
                "was cut off at the limit on tokens, which reasoning counts against",
                "Do not reason at length, and make smaller edits.",
            ),
            Err(Failure::Timeout) => ("never arrived", "Go on, with a shorter one."),
            Err(failure) => return Turn::Failed(failure),
        };
        // Some chat templates take no two turns of the user in a row.
        self.messages.push(Message::Assistant("…".to_owned(), Vec::new()));
        self.messages.push(Message::User(format!("Your last reply {problem}. {advice}")));
        Turn::Useless(problem)
    }

    pub fn answer(&mut self, call: ToolCall, result: &str) {
        self.messages.push(Message::Tool(call.id, clip(result, LONGEST_RESULT)));
    }
}
