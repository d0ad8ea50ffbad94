//! The turns of a conversation.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

pub enum Message {
    System(String),
    User(String),
    Assistant(String, Vec<ToolCall>),
    /// A call's id, and its result.
    Tool(String, String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub id: String,
    pub name: String,
    /// `None` when they are no JSON object.
    pub arguments: Option<Map<String, Value>>,
}

impl Message {
    pub(super) fn to_json(&self) -> Value {
        match self {
            Self::System(text) => json!({ "role": "system", "content": text }),
            Self::User(text) => json!({ "role": "user", "content": text }),
            Self::Assistant(text, calls) if calls.is_empty() => {
                json!({ "role": "assistant", "content": text })
            }
            Self::Assistant(text, calls) => {
                let calls: Vec<Value> = calls.iter().map(ToolCall::to_json).collect();
                json!({ "role": "assistant", "content": text, "tool_calls": calls })
            }
            Self::Tool(id, text) => json!({ "role": "tool", "tool_call_id": id, "content": text }),
        }
    }
}

impl ToolCall {
    /// Servers parse the arguments of earlier calls, and would refuse the request if broken ones came back.
    fn to_json(&self) -> Value {
        let arguments = Value::Object(self.arguments.clone().unwrap_or_default()).to_string();
        json!({ "id": self.id, "type": "function", "function": { "name": self.name, "arguments": arguments } })
    }
}
