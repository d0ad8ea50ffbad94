//! Reads the service's replies, and puts its failures in words.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Completion, TIMEOUT, Tokens, ToolCall};
use crate::text::{clip, printable};

const LONGEST_DETAIL: usize = 200;
/// Each costs a parse of what follows it.
const MOST_STARTS: usize = 50;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Failure {
    #[error("only code that is known to be public is sent to it")]
    NotPublic,
    #[error("the service rejected the key; check TOKEN_FACTORY_API_KEY")]
    KeyRejected,
    #[error("the account's credit is spent")]
    CreditSpent,
    #[error("the service does not have that model, which may be retired; name another in TWINRUN_MODEL")]
    Retired,
    #[error("the account's rate limit was reached; try again later")]
    RateLimited,
    #[error("the service answered {0} ({1})")]
    Refused(u16, String),
    #[error("the service cannot be reached ({0})")]
    Unreachable(String),
    #[error("no reply came within {} s", TIMEOUT.as_secs())]
    Timeout,
    #[error("its reply was cut off at the limit on tokens, which reasoning counts against")]
    CutOff,
    #[error("its reply was not the JSON that was asked for")]
    Malformed,
}

impl Failure {
    /// Whether a call with another prompt would fare no better.
    pub fn is_lasting(&self) -> bool {
        !matches!(self, Self::CutOff | Self::Malformed | Self::Refused(400 | 422, _))
    }
}

pub(super) fn read(status: u16, body: &[u8], key: &str) -> Completion {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    let text = |pointer| body.pointer(pointer).and_then(Value::as_str);
    if status != 200 {
        let failure = match status {
            401 | 403 => Failure::KeyRejected,
            402 => Failure::CreditSpent,
            404 | 410 => Failure::Retired,
            429 => Failure::RateLimited,
            _ => {
                let detail = ["/detail", "/detail/0/msg", "/error/message"].into_iter().find_map(text);
                Failure::Refused(status, quoted(detail.unwrap_or("no reason given"), key))
            }
        };
        return Completion::failed(failure, Some(Tokens::default()));
    }
    let count = |pointer| u32::try_from(body.pointer(pointer)?.as_u64()?).ok();
    let counts = count("/usage/prompt_tokens").zip(count("/usage/completion_tokens"));
    let listed = body.pointer("/choices/0/message/tool_calls").and_then(Value::as_array);
    let calls: Vec<ToolCall> = listed.into_iter().flatten().map(|call| tool_call(call, key)).collect();
    let text = match (text("/choices/0/finish_reason"), text("/choices/0/message/content")) {
        (Some("length"), _) => Err(Failure::CutOff),
        (_, Some(content)) => Ok(without(content, key)),
        (_, None) if calls.is_empty() => Err(Failure::Malformed),
        (_, None) => Ok(String::new()),
    };
    Completion {
        text,
        calls,
        tokens: counts.map(|(input, output)| Tokens { input, output }),
        retry_seconds: None,
    }
}

fn tool_call(call: &Value, key: &str) -> ToolCall {
    let text = |pointer| quoted(call.pointer(pointer).and_then(Value::as_str).unwrap_or_default(), key);
    // They are JSON in a string, but some servers give the object itself.
    let arguments = call
        .pointer("/function/arguments")
        .map(|given| given.as_str().map_or_else(|| given.to_string(), str::to_owned));
    let arguments = arguments.and_then(|json| serde_json::from_str(&json.replace(key, "[key]")).ok());
    ToolCall { id: text("/id"), name: text("/function/name"), arguments }
}

/// A gateway may echo the request's headers.
fn without(text: &str, key: &str) -> String {
    printable(text).replace(key, "[key]")
}

pub(super) fn quoted(text: &str, key: &str) -> String {
    clip(&without(text, key).replace('\n', " "), LONGEST_DETAIL)
}

/// The first JSON object of that shape. Models put reasoning, fences and remarks around what they are asked for.
pub fn json_in<T: DeserializeOwned>(text: &str) -> Result<T, Failure> {
    let answer = text.rsplit("</think>").next().unwrap_or(text);
    let parse =
        |(start, _)| serde_json::Deserializer::from_str(answer.get(start..)?).into_iter().next()?.ok();
    answer.match_indices('{').take(MOST_STARTS).find_map(parse).ok_or(Failure::Malformed)
}
