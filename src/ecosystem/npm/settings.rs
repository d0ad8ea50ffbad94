//! `pnpm-workspace.yaml`: its catalogs, which state a range once for all manifests, and its overrides.

use std::collections::BTreeMap;
use std::ops::Range;

use serde_json::Value;

use super::manager::PNPM_WORKSPACE;
use super::manifest::{Manifest, Rewrite};
use crate::ecosystem::formats;
use crate::fault::Fault;
use crate::text::pattern;

/// Each guess at the layout reads the file again. Past this many bytes, the layout is given up.
const MOST_REREAD: usize = 8 << 20;

/// Empty for a project that has no such file.
pub struct Settings {
    text: String,
    values: Value,
    /// Bun keeps its catalogs in `package.json`, which is edited as a manifest.
    of_bun: Option<Value>,
}

impl Settings {
    pub fn read(text: &str) -> Result<Self, Fault> {
        let values = formats::yaml::<Option<Value>>(PNPM_WORKSPACE, text)?.unwrap_or_default();
        Ok(Self { text: text.to_owned(), values, of_bun: None })
    }

    pub fn or_catalogs_of(self, root: &Manifest) -> Self {
        let of_bun = root.catalogs().filter(|_| self.values.is_null()).map(|(_, table)| table.clone().into());
        Self { of_bun, ..self }
    }

    /// `None` when the file is missing or says nothing.
    pub fn values(&self) -> Option<&Value> {
        (!self.values.is_null()).then_some(&self.values)
    }

    /// What a manifest means by `catalog:` or `catalog:NAME`.
    pub fn range_of(&self, package: &str, stated: &str) -> Option<&str> {
        let values = self.of_bun.as_ref().unwrap_or(&self.values);
        let named = |name: &str| values.get("catalogs")?.get(name);
        let catalog = match stated.strip_prefix("catalog:")?.trim() {
            "" | "default" => values.get("catalog").or_else(|| named("default")),
            name => named(name),
        };
        catalog?.get(package)?.as_str()
    }

    /// Any in `package.json` would then replace them all.
    pub fn has_overrides(&self) -> bool {
        self.values.get("overrides").is_some_and(Value::is_object)
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// The keys and values of one of its tables.
    pub fn strings_in(&self, key: &str) -> impl Iterator<Item = (&str, &str)> {
        let table = self.values.get(key).and_then(Value::as_object).into_iter().flatten();
        table.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    /// Its text with other ranges; `None` when nothing changes. The entries in `forced` join its overrides.
    pub fn rewritten(&self, rewrite: Rewrite, forced: &[(String, String)]) -> Option<String> {
        let mut values = self.values.clone();
        let mut layout = Layout { text: self.text.clone(), bytes_left: MOST_REREAD };
        let named = self.values.get("catalogs").and_then(Value::as_object).into_iter().flatten();
        let named =
            named.map(|(name, _)| format!("/catalogs/{}", name.replace('~', "~0").replace('/', "~1")));
        for place in named.chain(["/catalog", "/overrides"].map(str::to_owned)) {
            let Some(old) = self.values.pointer(&place).and_then(Value::as_object) else { continue };
            let mut entries: BTreeMap<&String, String> = forced
                .iter()
                .filter(|_| place == "/overrides")
                .map(|(key, range)| (key, range.clone()))
                .collect();
            entries.extend(
                old.iter().filter_map(|(name, range)| Some((name, rewrite(name, &as_range(range))?))),
            );
            for (name, spec) in entries {
                let Some(table) = values.pointer_mut(&place).and_then(Value::as_object_mut) else { break };
                let is_new = table.insert(name.clone(), spec.clone().into()).is_none();
                let guesses = if is_new { added_overrides } else { replaced_entries };
                layout.follow(&values, |text| guesses(text, name, &spec));
            }
        }
        // JSON is YAML too.
        (values != self.values)
            .then(|| if means(&layout.text, &values) { layout.text } else { format!("{values:#}\n") })
    }
}

/// To YAML, `2` and `2.1` are numbers.
fn as_range(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

fn means(text: &str, values: &Value) -> bool {
    formats::yaml::<Value>(PNPM_WORKSPACE, text).is_ok_and(|read| read == *values)
}

/// A part of the text, and what might replace it.
type Guess = (Range<usize>, String);

/// Keeps comments and quotes, as a linter may check them and people apply the edit. The parser judges each guess.
struct Layout {
    text: String,
    bytes_left: usize,
}

impl Layout {
    /// Takes the first guess that makes the text mean `values`.
    fn follow(&mut self, values: &Value, guesses: impl FnOnce(&str) -> Vec<Guess>) {
        if !self.can_afford_a_pass() {
            return;
        }
        for (range, new) in guesses(&self.text) {
            if !self.can_afford_a_pass() {
                return;
            }
            let mut guess = self.text.clone();
            guess.replace_range(range, &new);
            if means(&guess, values) {
                self.text = guess;
                return;
            }
        }
    }

    fn can_afford_a_pass(&mut self) -> bool {
        self.bytes_left = self.bytes_left.saturating_sub(self.text.len());
        self.bytes_left > 0
    }
}

fn replaced_entries(text: &str, name: &str, spec: &str) -> Vec<Guess> {
    let entry = pattern!(r#"(?m)^[ \t]*["']?([^\s"']+?)["']?:[ \t]+["']?([^\s"'#]+(?: +[^\s"'#]+)*)"#);
    let spellings = entry.captures_iter(text).filter_map(|parts| {
        let (key, old) = (parts.get(1)?.as_str(), parts.get(2)?);
        (key == name).then(|| [spec.to_owned(), format!("'{spec}'")].map(|new| (old.range(), new)))
    });
    spellings.flatten().collect()
}

fn added_overrides(text: &str, name: &str, spec: &str) -> Vec<Guess> {
    let table = pattern!(r"(?m)^overrides:[ \t]*(?:#.*?)?(\r?\n)(?:\s*#.*\n)*([ \t]+)");
    let spellings = table.captures_iter(text).filter_map(|parts| {
        let (ending, indent) = (parts.get(1)?.as_str(), parts.get(2)?);
        let line =
            |name| (indent.end()..indent.end(), format!("{name}: '{spec}'{ending}{}", indent.as_str()));
        Some([name.to_owned(), format!("'{name}'")].map(line))
    });
    spellings.flatten().collect()
}
