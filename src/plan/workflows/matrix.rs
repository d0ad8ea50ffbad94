//! The entries of a job's matrix that run on Linux.

use serde_json::{Map, Value};

use super::expressions::{Contexts, text_of};
use crate::text::pattern;

/// GitHub's own limit.
const MOST_ENTRIES: usize = 256;

pub type Entry = Map<String, Value>;

/// A job without a matrix has one empty entry. `None` for a matrix that is made as the workflow runs.
pub fn entries(job: &Value, contexts: &Contexts) -> Option<Vec<Entry>> {
    let matrix =
        job.pointer("/strategy/matrix").map_or(Some(Value::Null), |matrix| contexts.resolve(matrix))?;
    matrix
        .as_object()
        .into_iter()
        .flatten()
        .try_for_each(|(_, values)| contexts.resolve(values).map(drop))?;
    let list =
        |value: &Value| contexts.resolve(value).and_then(|list| list.as_array().cloned()).unwrap_or_default();
    let tables = |key| -> Vec<Entry> {
        let listed = matrix.get(key).map(list).unwrap_or_default();
        listed.iter().take(MOST_ENTRIES).filter_map(Value::as_object).cloned().collect()
    };
    let axes = matrix
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !matches!(key.as_str(), "include" | "exclude"));
    let axes: Vec<_> =
        axes.map(|(key, values)| (key, list(values))).filter(|(_, values)| !values.is_empty()).collect();
    let mut all = Vec::from_iter((!axes.is_empty()).then(Entry::new));
    for (key, values) in axes.iter().take(20) {
        let with = |entry: &Entry, value: &Value| {
            entry.clone().into_iter().chain([((*key).clone(), value.clone())]).collect()
        };
        all = all
            .iter()
            .flat_map(|entry| values.iter().map(move |value| with(entry, value)))
            .take(MOST_ENTRIES)
            .collect();
    }
    let agrees =
        |entry: &Entry, key: &String, value: &Value| entry.get(key).map(text_of) == Some(text_of(value));
    let excluded = tables("exclude");
    all.retain(|entry| {
        !excluded.iter().any(|part| part.iter().all(|(key, value)| agrees(entry, key, value)))
    });
    let original = all.len();
    for added in tables("include") {
        let on_axes = || added.iter().filter(|(key, _)| axes.iter().any(|(axis, _)| axis == key));
        let mut fitting = all
            .iter_mut()
            .take(original)
            .filter(|entry| on_axes().all(|(key, value)| agrees(entry, key, value)))
            .peekable();
        match fitting.peek() {
            Some(_) => fitting.for_each(|entry| entry.extend(added.clone())),
            None => all.push(added),
        }
    }
    Some(if all.is_empty() { vec![Entry::new()] } else { all })
}

/// What tells an entry from the others, but for its system and its language's version. Entries that differ in this
/// may run different tests.
pub fn variant(entry: &Entry) -> String {
    let is_platform = pattern!(
        r"(?i)^(os|platform|runner|runs-on|arch|toolchain|rust|experimental)$|^(node|python|py|java|jdk|ruby|go|bun)([-_]?(js|versions?))?$"
    );
    entry
        .iter()
        .filter(|(key, _)| !is_platform.is_match(key))
        .map(|(key, value)| format!("{key}={value} "))
        .collect()
}
