//! Which differences between two snapshots count.

use std::collections::BTreeSet;

use serde_json::{Map, Number, Value};

use super::Span;
use super::text::{self, Exchange};
use super::versions::Versions;

/// Ends each step of a path, so that a path starts with those of all that holds it.
const STEP_END: char = '\x1f';
/// Starts a step into a text.
const IN_TEXT: char = '\x1e';
static ABSENT: Value = Value::Null;

/// The classes and fields of packages' objects that the repository reads.
pub type Reads = BTreeSet<(String, String)>;

pub struct Difference<'v> {
    pub path: String,
    /// `None` on the side that lacks the key.
    pub before: Option<&'v Value>,
    pub after: Option<&'v Value>,
}

pub struct Comparer<'c> {
    pub reads: &'c Reads,
    pub versions: &'c Versions,
    /// When each of the two runs was.
    pub spans: [Span; 2],
    /// The old and new wording of each error so far. It may travel on as plain text.
    pub wordings: BTreeSet<Exchange>,
    /// Whether a version has shown in some text so far. A digest may then be of that text.
    pub has_seen_a_version: bool,
    /// By how many bytes each text grew that differs only in a version, a wording or a stack trace.
    pub excused_growths: BTreeSet<i64>,
}

/// `$` of a snapshot that is no plain JSON.
pub fn tag(value: &Value) -> Option<&str> {
    text_at(value, "$")
}

pub fn text_at<'v>(value: &'v Value, key: &str) -> Option<&'v str> {
    value.get(key)?.as_str()
}

pub fn step(path: &str, step: impl std::fmt::Display) -> String {
    format!("{path}{step}{STEP_END}")
}

pub fn shown_path(path: &str) -> String {
    path.split(STEP_END).take_while(|step| !step.starts_with(IN_TEXT)).collect()
}

fn key_step(path: &str, key: &str) -> String {
    let is_name = !key.is_empty() && key.chars().all(|letter| letter.is_alphanumeric() || letter == '_');
    if is_name { step(path, format!(".{key}")) } else { step(path, format!("[{}]", Value::from(key))) }
}

impl Comparer<'_> {
    pub fn differences<'v>(
        &mut self,
        path: &str,
        before: &'v Value,
        after: &'v Value,
    ) -> Vec<Difference<'v>> {
        let whole = || vec![Difference { path: path.to_owned(), before: Some(before), after: Some(after) }];
        let inner = |value: &'v Value, key| value.get(key).unwrap_or(&ABSENT);
        match (tag(before), tag(after)) {
            _ if before == after => Vec::new(),
            (Some("cut"), _) | (_, Some("cut")) => Vec::new(),
            (Some("object"), Some("object")) => self.in_objects(path, before, after),
            (Some("opaque"), Some("opaque")) if has_become_lazy(before, after) => whole(),
            // What is a function or an iterator to the repository may be of any class.
            (Some("opaque" | "object"), Some("opaque" | "object")) => Vec::new(),
            (Some("error"), Some("error")) | (Some("throws"), Some("throws")) => {
                let wording = |error| text_at(error, "message").unwrap_or_default();
                self.wordings.extend(text::forms_of_wording(wording(before), wording(after)));
                let mut family = inner(after, "family").as_array().into_iter().flatten();
                let is_caught_alike = family.any(|class| class == inner(before, "class"));
                if is_caught_alike { Vec::new() } else { whole() }
            }
            (Some("typed"), Some("typed")) if before.get("type") == after.get("type") => {
                let (old, new) = (inner(before, "value"), inner(after, "value"));
                let is_long_text = text_at(before, "type") == Some("text");
                let shifted = is_long_text.then(|| self.in_shifted_text(path, old, new)).flatten();
                shifted.unwrap_or_else(|| self.differences(path, old, new))
            }
            (None, None) => self.in_plain(path, before, after).unwrap_or_else(whole),
            _ => self.in_literal(path, before, after).unwrap_or_else(whole),
        }
    }

    /// `None` when they differ as a whole.
    fn in_plain<'v>(
        &mut self,
        path: &str,
        before: &'v Value,
        after: &'v Value,
    ) -> Option<Vec<Difference<'v>>> {
        Some(match (before, after) {
            (Value::String(old), Value::String(new))
                if self.has_seen_a_version && text::are_digests(old, new) =>
            {
                Vec::new()
            }
            (Value::String(old), Value::String(new)) => {
                self.has_seen_a_version |= self.versions.show_in(old, new);
                let excused = self.excused(old, new);
                if excused[0] == excused[1] {
                    self.excused_growths.insert(new.len() as i64 - old.len() as i64);
                }
                self.in_text(path, &excused, before, after)
            }
            (Value::Number(old), Value::Number(new)) if self.are_clock_readings(old, new) => Vec::new(),
            (Value::Array(_), Value::Array(_)) if self.versions.are(before, after) => Vec::new(),
            (Value::Array(old), Value::Array(new)) if old.len() == new.len() => {
                let items = old.iter().zip(new).enumerate().filter(|(_, (old, new))| old != new);
                let each = |(at, (old, new))| self.differences(&step(path, format!("[{at}]")), old, new);
                items.flat_map(each).collect()
            }
            (Value::Object(old), Value::Object(new)) => {
                let added = new.keys().filter(|key| !old.contains_key(*key));
                let each = |key: &String| match (old.get(key), new.get(key)) {
                    (old, new) if old == new => Vec::new(),
                    (Some(old), Some(new)) if self.versions.are_parts(key, old, new) => Vec::new(),
                    (Some(old), Some(new)) => self.differences(&key_step(path, key), old, new),
                    (before, after) => vec![Difference { path: key_step(path, key), before, after }],
                };
                old.keys().chain(added).flat_map(each).collect()
            }
            _ => return None,
        })
    }

    fn are_clock_readings(&self, before: &Number, after: &Number) -> bool {
        let [then, now] = self.spans;
        let unit = |span: Span, number: &Number| span.unit_of(number.as_f64()?);
        unit(then, before).is_some_and(|old| unit(now, after) == Some(old))
    }

    fn excused(&self, before: &str, after: &str) -> [String; 2] {
        text::excused(before, after, self.versions.in_text().chain(&self.wordings))
    }

    fn in_text<'v>(
        &self,
        path: &str,
        texts: &[String; 2],
        before: &'v Value,
        after: &'v Value,
    ) -> Vec<Difference<'v>> {
        let within = |path: String, at: &usize| step(&path, format!("{IN_TEXT}{at}"));
        let positions = text::differences(texts, self.spans);
        let paths = positions.iter().map(|position| position.iter().fold(path.to_owned(), within));
        paths.map(|path| Difference { path, before: Some(before), after: Some(after) }).collect()
    }

    /// A long text is its start and a digest of the rest. `None` unless what is excused has moved the cut between
    /// those or runs through it, for then the digests cannot be equal.
    fn in_shifted_text<'v>(
        &self,
        path: &str,
        before: &'v Value,
        after: &'v Value,
    ) -> Option<Vec<Difference<'v>>> {
        let (old, new) = (before.get("start")?, after.get("start")?);
        let (was, is) = (old.as_str()?, new.as_str()?);
        let excused = self.excused(was, is);
        let is_shifted = was.len() + excused[1].len() != is.len() + excused[0].len();
        (is_shifted || excused[0].is_empty())
            .then(|| self.in_text(&key_step(path, "start"), &text::shared_start(excused), old, new))
    }

    /// A JavaScript literal is an object of its package once it has a method, which is no change of type.
    fn in_literal<'v>(
        &mut self,
        path: &str,
        before: &'v Value,
        after: &'v Value,
    ) -> Option<Vec<Difference<'v>>> {
        let fields = |value: &'v Value| match (tag(value), text_at(value, "class")) {
            (None, _) => value.as_object(),
            (Some("object"), Some("Object")) => value.get("fields")?.as_object(),
            _ => None,
        };
        let shared = shared_fields(fields(before)?, fields(after)?);
        Some(shared.flat_map(|(name, old, new)| self.differences(&key_step(path, name), old, new)).collect())
    }

    /// A field that one side lacks may have become a property. If the repository misses it, its read differs.
    fn in_objects<'v>(&mut self, path: &str, before: &'v Value, after: &'v Value) -> Vec<Difference<'v>> {
        let both = |key| before.get(key).zip(after.get(key));
        let mut found = both("text").map(|(old, new)| self.differences(path, old, new)).unwrap_or_default();
        let fields = both("fields").and_then(|(old, new)| old.as_object().zip(new.as_object()));
        let labels = text_at(before, "label").zip(text_at(after, "label")).filter(|(old, new)| {
            old != new
                && !text::differences(&text::excused(old, new, self.versions.in_text()), self.spans)
                    .is_empty()
        });
        for (name, old, new) in fields.into_iter().flat_map(|(old, new)| shared_fields(old, new)) {
            let class = |object| text_at(object, "class").unwrap_or_default().to_owned();
            let is_read = [before, after].iter().any(|one| self.reads.contains(&(class(one), name.clone())));
            let is_in_labels = |one: &Difference| {
                labels.is_some_and(|(old, new)| {
                    // A label may leave out a field that has its default.
                    let [was_named, is_named] = [old, new].map(|label| label.contains(&format!("{name}=")));
                    (shows(old, one.before) || (is_named && !was_named))
                        && (shows(new, one.after) || (was_named && !is_named))
                })
            };
            if (is_read || labels.is_some()) && !self.versions.are_parts(name, old, new) {
                let inner = self.differences(&key_step(path, name), old, new);
                found.extend(inner.into_iter().filter(|one| is_read || is_in_labels(one)));
            }
        }
        found
    }
}

/// A dropped call that did its work and gave nothing now gives what does nothing until it is asked.
fn has_become_lazy(before: &Value, after: &Value) -> bool {
    let kind = |value| text_at(value, "type").unwrap_or_default().to_lowercase();
    ["none", "undefined"].contains(&&*kind(before))
        && ["coroutine", "generator"].iter().any(|lazy| kind(after).ends_with(lazy))
}

/// Those that both have, and that are not equal.
fn shared_fields<'v>(
    before: &'v Map<String, Value>,
    after: &'v Map<String, Value>,
) -> impl Iterator<Item = (&'v String, &'v Value, &'v Value)> {
    before.iter().filter_map(|(name, old)| Some((name, old, after.get(name).filter(|new| *new != old)?)))
}

fn shows(label: &str, value: Option<&Value>) -> bool {
    match value {
        Some(Value::String(text)) => label.contains(text) || label.contains(&text.escape_debug().to_string()),
        Some(Value::Number(number)) => label.contains(&number.to_string()),
        Some(Value::Bool(truth)) => label.to_lowercase().contains(&truth.to_string()),
        Some(Value::Null) => ["None", "null", "nil"].iter().any(|word| label.contains(word)),
        Some(Value::Array(items)) => items.iter().all(|item| shows(label, Some(item))),
        Some(other) => other.get("text").or(other.get("value")).is_some_and(|text| shows(label, Some(text))),
        None => false,
    }
}
