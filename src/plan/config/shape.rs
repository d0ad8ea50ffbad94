//! What each key of the config takes. A file is held to this first, so that a mistake is told in the user's terms.

use std::fmt;

use serde::de::{DeserializeOwned, Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use serde_saphyr::Spanned;

use super::{LONGEST_TIMEOUT, MOST_EXTRA_SECONDS};
use crate::text::clip;
use Shape::{List, OneOf, Optional, Port, Ratio, Seconds, Switch, Table, Text};

pub enum Shape {
    Text,
    Switch,
    Seconds(u32, u32),
    Ratio,
    Port,
    OneOf(&'static [&'static str]),
    /// Of what, and how an item is called.
    List(&'static Shape, &'static str),
    /// Its keys, of which so many of the first are required.
    Table(&'static [(&'static str, Shape)], usize),
    /// May be left empty.
    Optional(&'static Shape),
}

const TIMEOUT: Shape = Optional(&Seconds(1, LONGEST_TIMEOUT));
const GATE: Shape = OneOf(&["action_required", "neutral"]);
const KIND: Shape = OneOf(&["setup", "build", "typecheck", "lint", "test"]);
const CHECK: Shape = Table(
    &[
        ("name", Text),
        ("run", Text),
        ("kind", Optional(&KIND)),
        ("folder", Text),
        ("ecosystem", Optional(&Text)),
    ],
    2,
);
const SERVICE: Shape = Table(
    &[
        ("image", Text),
        ("host", Text),
        ("port", Optional(&Port)),
        ("user", Text),
        ("password", Text),
        ("database", Text),
        ("scripts", List(&Text, "paths")),
        ("folder", Optional(&Text)),
    ],
    1,
);
const RATIOS: Shape = Table(&[("review", Ratio), ("block", Ratio)], 0);
pub const CONFIG: Shape = Table(
    &[
        ("checks", Optional(&List(&CHECK, "checks, each with `name` and `run`"))),
        ("services", Optional(&List(&SERVICE, "services, each with an `image`"))),
        ("timeouts", Table(&[("install", TIMEOUT), ("check", TIMEOUT)], 0)),
        ("ignore_tests", List(&Text, "test ids")),
        ("calls", Switch),
        ("github", Table(&[("inconclusive", GATE), ("infrastructure", GATE), ("comment", Switch)], 0)),
        (
            "audit",
            Table(&[("targets", List(&Text, "targets such as `pkg.mod:name`")), ("ratios", RATIOS)], 0),
        ),
        ("fix", Table(&[("auto", Switch), ("private", Switch), ("run_ci", Switch)], 0)),
        ("extras", Table(&[("seconds", Optional(&Seconds(0, MOST_EXTRA_SECONDS))), ("bisect", Switch)], 0)),
    ],
    0,
);

/// Any YAML, with the line of each part.
pub enum Node {
    Empty,
    Scalar(String),
    List(Vec<Spanned<Node>>),
    Table(Vec<(Spanned<Node>, Spanned<Node>)>),
}

impl<'de> Deserialize<'de> for Node {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(NodeVisitor)
    }
}

struct NodeVisitor;

macro_rules! scalars {
    ($($visit:ident: $kind:ty),*) => {$(
        fn $visit<E>(self, value: $kind) -> Result<Node, E> {
            Ok(Node::Scalar(value.to_string()))
        }
    )*};
}

impl<'de> Visitor<'de> for NodeVisitor {
    type Value = Node;

    fn expecting(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str("YAML")
    }

    scalars!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64, visit_str: &str);

    fn visit_unit<E>(self) -> Result<Node, E> {
        Ok(Node::Empty)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| items.next_element().transpose()).collect::<Result<_, _>>().map(Node::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Node, A::Error> {
        std::iter::from_fn(|| entries.next_entry().transpose()).collect::<Result<_, _>>().map(Node::Table)
    }
}

impl fmt::Display for Node {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Empty => out.write_str("empty"),
            Self::Scalar(text) => write!(out, "{:?}", clip(text, 60)),
            Self::List(_) => out.write_str("a list"),
            Self::Table(_) => out.write_str("a mapping"),
        }
    }
}

fn words<'a>(all: impl Iterator<Item = &'a str>) -> String {
    all.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

impl Shape {
    fn expected(&self) -> String {
        match self {
            Text => "text".to_owned(),
            Switch => "`true` or `false`".to_owned(),
            Seconds(least, most) => format!("a whole number of seconds from {least} to {most}"),
            Port => "a port from 1024 to 65535".to_owned(),
            Ratio => "a number above 1, such as 1.5".to_owned(),
            OneOf(all) => format!("one of {}", words(all.iter().copied())),
            List(_, items) => format!("a list of {items}"),
            Table(keys, _) => format!("a mapping with the keys {}", words(keys.iter().map(|key| key.0))),
            Optional(shape) => shape.expected(),
        }
    }

    fn takes(&self, text: &str) -> bool {
        match self {
            Text => true,
            Switch => matches!(plain(text), Value::Bool(_)),
            Seconds(least, most) => plain(text)
                .as_u64()
                .is_some_and(|seconds| (u64::from(*least)..=u64::from(*most)).contains(&seconds)),
            Port => Seconds(1024, u16::MAX.into()).takes(text),
            Ratio => plain(text).as_f64().is_some_and(|ratio| ratio > 1.0),
            OneOf(all) => plain(text).as_str().is_some_and(|word| all.contains(&word)),
            List(..) | Table(..) | Optional(_) => false,
        }
    }

    /// The first mistake, with its line. `place` is what to call the node.
    pub fn check(&self, node: &Spanned<Node>, place: &str) -> Result<(), String> {
        let at = |node: &Spanned<Node>, why: String| Err(format!("line {}: {why}", node.referenced.line()));
        match (self, &node.value) {
            (Optional(_) | Table(_, 0), Node::Empty) => Ok(()),
            (Optional(shape), _) => shape.check(node, place),
            (List(shape, _), Node::List(items)) => {
                items.iter().try_for_each(|item| shape.check(item, &format!("an item of {place}")))
            }
            (Table(keys, required), Node::Table(entries)) => {
                let is = |key: &Spanned<Node>, name: &str| matches!(&key.value, Node::Scalar(text) if text == name);
                for (key, value) in entries {
                    let Some((name, shape)) = keys.iter().find(|(name, _)| is(key, name)) else {
                        let known = words(keys.iter().map(|key| key.0));
                        return at(key, format!("{} is no key of {place}; it takes {known}", key.value));
                    };
                    shape.check(value, &format!("`{name}`"))?;
                }
                let mut needed = keys.iter().take(*required);
                let missing = needed.find(|(name, _)| !entries.iter().any(|(key, _)| is(key, name)));
                missing.map_or(Ok(()), |(name, _)| at(node, format!("{place} needs `{name}`")))
            }
            (_, Node::Scalar(text)) if self.takes(text) => Ok(()),
            (_, found) => at(node, format!("{place} must be {}, but is {found}", self.expected())),
        }
    }
}

/// What a number, a switch or a choice means, whatever its quotes and its case.
fn plain(text: &str) -> Value {
    match text.trim().to_lowercase().as_str() {
        "true" | "yes" | "on" => true.into(),
        "false" | "no" | "off" => false.into(),
        word => word
            .parse::<u32>()
            .map(Value::from)
            .or(word.parse::<f64>().map(Value::from))
            .unwrap_or(word.into()),
    }
}

fn relaxed(value: Value) -> Value {
    match value {
        Value::String(text) => plain(&text),
        Value::Number(number) => number.as_f64().map_or(Value::Null, |number| plain(&number.to_string())),
        Value::Object(entries) => entries.into_iter().map(|(key, value)| (key, relaxed(value))).collect(),
        other => other,
    }
}

/// Reads a value that holds no free text, however it is written.
pub fn leniently<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(from: D) -> Result<T, D::Error> {
    match Value::deserialize(from)? {
        Value::Null => Ok(T::default()),
        value => T::deserialize(relaxed(value)).map_err(D::Error::custom),
    }
}

/// Reads a section that may be left empty.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(from: D) -> Result<T, D::Error> {
    Option::deserialize(from).map(Option::unwrap_or_default)
}

/// Lets a generated schema take the spellings that `plain` does.
#[cfg(test)]
pub fn widen(schema: &mut schemars::Schema) {
    let any_case = |words: Vec<&str>| {
        let letter = |letter: char| match letter {
            '_' => letter.to_string(),
            _ => format!("[{letter}{}]", letter.to_ascii_uppercase()),
        };
        words.iter().map(|word| word.chars().map(letter).collect()).collect::<Vec<String>>().join("|")
    };
    schemars::transform::transform_subschemas(&mut widen, schema);
    let kind = schema.get("type").map(Value::to_string).unwrap_or_default();
    let spellings = match schema.get("enum").and_then(Value::as_array) {
        Some(words) => any_case(words.iter().filter_map(Value::as_str).collect()),
        None if kind.contains("boolean") => any_case(vec!["true", "false", "yes", "no", "on", "off"]),
        None if kind.contains("integer") => "[0-9]+".to_owned(),
        None if kind.contains("number") => r"[0-9]+(\.[0-9]+)?".to_owned(),
        None => return,
    };
    let keys = ["type", "enum", "format", "minimum", "maximum"];
    let strict: Value = keys.into_iter().filter_map(|key| Some((key, schema.remove(key)?))).collect();
    let spelt = serde_json::json!({ "type": "string", "pattern": format!("^({spellings})$") });
    schema.insert("anyOf".to_owned(), serde_json::json!([strict, spelt]));
}
