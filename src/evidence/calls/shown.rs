//! Snapshots as short text for people.

use serde_json::Value;

use super::values::{tag, text_at};
use crate::text::clip;

const VALUE_BYTES: usize = 300;
const ARGUMENT_BYTES: usize = 80;
/// Of what two long values have in common before they part.
const LEAD_BYTES: usize = 100;

pub fn value(snapshot: &Value) -> String {
    let at = |key| text_at(snapshot, key).unwrap_or_default();
    match (tag(snapshot), snapshot) {
        (Some("cut"), _) => "…".to_owned(),
        (Some("opaque"), _) if ["None", "undefined"].contains(&at("type")) => at("type").to_owned(),
        (Some("opaque"), _) => format!("<{}>", at("type")),
        (Some("typed"), _) => match (at("type"), snapshot.get("value").map(value).unwrap_or_default()) {
            ("undefined", _) => "undefined".to_owned(),
            ("keywords" | "list" | "text", inner) => inner,
            (name, inner) => format!("{name}({inner})"),
        },
        (Some("error"), _) => format!("{}({})", at("class"), Value::from(at("message"))),
        (Some("throws"), _) => format!("throws {}({})", at("class"), Value::from(at("message"))),
        (Some(_), _) => match (snapshot.get("text"), text_at(snapshot, "label")) {
            (Some(text), _) => format!("{}({text})", at("class")),
            (_, Some(label)) => label.to_owned(),
            _ => format!("<{}>", at("class")),
        },
        (None, Value::Array(items)) => {
            format!("[{}]", items.iter().map(value).collect::<Vec<_>>().join(", "))
        }
        (None, Value::Object(entries)) => {
            let entry = |(key, item): (&String, _)| format!("{}: {}", Value::from(&**key), value(item));
            format!("{{{}}}", entries.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        (None, plain) => plain.to_string(),
    }
}

/// Without the brackets around them.
pub fn arguments(snapshots: &str) -> String {
    let brief = |snapshot: &Value| clip(&value(snapshot), ARGUMENT_BYTES);
    let one = |snapshot: &Value| match snapshot.get("value").and_then(Value::as_object) {
        Some(keywords) if text_at(snapshot, "type") == Some("keywords") => {
            keywords.iter().map(|(name, item)| format!("{name}={}", brief(item))).collect()
        }
        _ => vec![brief(snapshot)],
    };
    let snapshots: Vec<Value> = serde_json::from_str(snapshots).unwrap_or_default();
    clip(&snapshots.iter().flat_map(one).collect::<Vec<_>>().join(", "), VALUE_BYTES)
}

/// Both, cut so that where they part is in view.
pub fn pair(before: Option<&Value>, after: Option<&Value>) -> (String, String) {
    let [before, after] = [before, after].map(|side| side.map_or("absent".to_owned(), value));
    let common = before.bytes().zip(after.bytes()).take_while(|(old, new)| old == new).count();
    let is_long = before.len().max(after.len()) > VALUE_BYTES;
    let start = before.floor_char_boundary(if is_long { common.saturating_sub(LEAD_BYTES) } else { 0 });
    let lead = if start > 0 { "…" } else { "" };
    let cut = |text: &str| format!("{lead}{}", clip(text.get(start..).unwrap_or_default(), VALUE_BYTES));
    (cut(&before), cut(&after))
}
