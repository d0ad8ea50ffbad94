//! What an audit is asked, beyond its two sides.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::evidence::audit::{Family, Thresholds, Verdict};
use crate::fault::Fault;
use crate::text::{clip, pattern};

pub const MOST_TARGETS: usize = 8;
const FAMILIES_PER_TARGET: usize = 4;
const REQUEST_BYTES: usize = 4000;
const ARCHIVED_TARGETS: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// Empty for those that the config names, or else those that the diff reaches.
    pub targets: Vec<String>,
    pub seed: u32,
    /// The package whose releases base and head are. No source comes with such a run.
    pub pypi: Option<String>,
    /// The same for a package on npm.
    #[serde(default)]
    pub npm: Option<String>,
    /// For a replay from an image, which has no source to tell it by.
    #[serde(default)]
    pub language: Option<Language>,
    /// For a replay: the `content` of the image to start from. No source comes with such a run.
    pub content: Option<String>,
    /// `None` for the config's.
    pub thresholds: Option<Thresholds>,
    /// Measured beside the families that the search finds.
    pub archive: Archive,
    /// Whether a model proposes further families and explains the findings.
    #[serde(default)]
    pub model: bool,
}

/// What an audited library is written in. TypeScript counts as JavaScript.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::EnumString, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Language {
    Python,
    JavaScript,
}

impl Language {
    fn takes(self, target: &str) -> bool {
        let is_written_so = match self {
            Self::Python => {
                pattern!(r"^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*:[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$").is_match(target)
            }
            Self::JavaScript => {
                pattern!(r"^@?\w[\w.~-]*(/\w[\w.~-]*)*:[A-Za-z_$][\w$]*(\.[A-Za-z_$][\w$]*)?$")
                    .is_match(target)
            }
        };
        is_written_so && target.len() <= 200
    }
}

/// The names of the families that earlier audits of a project found costly, by target, the oldest first.
/// Those that a model last proposed for a target are under the key `TARGET CONTENT MODEL`.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Archive(pub BTreeMap<String, Vec<String>>);

/// The families that a model gave for one target of one change.
pub struct Proposals {
    pub model: String,
    pub content: String,
    pub names: Vec<String>,
}

fn target_of(key: &str) -> &str {
    key.split(' ').next().unwrap_or(key)
}

impl Archive {
    /// With no target named, all are kept.
    pub fn narrow(&mut self, targets: &[String]) {
        self.0.retain(|key, _| targets.is_empty() || targets.iter().any(|target| target == target_of(key)));
    }

    pub fn proposals(&self, target: &str) -> Vec<Proposals> {
        let read = |(key, names): (&String, &Vec<String>)| {
            let (content, model) = key.strip_prefix(target)?.strip_prefix(' ')?.split_once(' ')?;
            Some(Proposals { model: model.to_owned(), content: content.to_owned(), names: names.clone() })
        };
        self.0.iter().filter_map(read).collect()
    }

    /// Harmless ones too, so that the same change is measured alike and paid for once. They replace a target's last.
    fn keep_proposals(&mut self, families: &[Family]) {
        let mut new: BTreeMap<String, Vec<String>> = BTreeMap::new();
        for Family { target, name, proposed_by, proposed_for, .. } in families {
            if let (Some(model), Some(content)) = (proposed_by, proposed_for) {
                new.entry(format!("{target} {content} {model}")).or_default().push(name.clone());
            }
        }
        new.retain(|key, _| !self.0.contains_key(key));
        for (key, mut names) in new {
            self.0.retain(|old, _| !old.contains(' ') || target_of(old) != target_of(&key));
            names.truncate(FAMILIES_PER_TARGET);
            if self.0.len() < ARCHIVED_TARGETS {
                self.0.insert(key, names);
            }
        }
    }

    /// Drops targets until the rest fits in a URL.
    pub fn limit(&mut self) {
        while serde_json::json!(self).to_string().len() > REQUEST_BYTES {
            self.0.pop_last();
        }
    }

    /// Adds the families that counted against a change. One that is known keeps its place, so that an audit that
    /// is run again measures the same families.
    pub fn keep(&mut self, families: &[Family]) {
        let mut costly: BTreeMap<&String, Vec<&String>> = BTreeMap::new();
        for family in families.iter().filter(|family| family.severity != Verdict::Pass) {
            costly.entry(&family.target).or_default().push(&family.name);
        }
        for (target, names) in costly {
            if self.0.len() >= ARCHIVED_TARGETS && !self.0.contains_key(target) {
                continue;
            }
            let kept = self.0.entry(target.clone()).or_default();
            if let Some(worst) = names.first().filter(|name| !kept.contains(name)) {
                kept.push((*worst).clone());
                kept.drain(..kept.len().saturating_sub(FAMILIES_PER_TARGET));
            }
        }
        self.keep_proposals(families);
    }
}

impl Options {
    /// The package whose releases base and head are.
    pub fn package(&self) -> Option<&String> {
        self.pypi.as_ref().or(self.npm.as_ref())
    }

    /// `None` where only the source can tell.
    pub fn language(&self) -> Option<Language> {
        let of_package = self.pypi.as_ref().map(|_| Language::Python);
        of_package.or(self.npm.as_ref().map(|_| Language::JavaScript)).or(self.language)
    }

    pub fn validate(&self) -> Result<(), Fault> {
        let languages = self.language().map_or(vec![Language::Python, Language::JavaScript], |one| vec![one]);
        if let Some(name) = self.targets.iter().find(|name| !languages.iter().any(|one| one.takes(name))) {
            let form = match self.language() {
                Some(Language::Python) => "`pkg.mod:name`",
                Some(Language::JavaScript) => "`PACKAGE:EXPORT`, with `default` for the module itself",
                None => "`pkg.mod:name` for Python, or as `PACKAGE:EXPORT` for JavaScript",
            };
            return Err(Fault::bad_input(format!(
                "the target {:?} must be written as {form}",
                clip(name, 80)
            )));
        }
        if self.pypi.is_some() && self.npm.is_some() {
            return Err(Fault::bad_input("`pypi` and `npm` do not go together"));
        }
        let is_package =
            |name: &&String| name.len() <= 214 && pattern!(r"^(@\w[\w.~-]*/)?\w[\w.~-]*$").is_match(name);
        if let Some(name) = self.npm.as_ref().filter(|name| !is_package(name)) {
            return Err(Fault::bad_input(format!("{:?} is no name of a package on npm", clip(name, 80))));
        }
        if self.targets.len() > MOST_TARGETS {
            return Err(Fault::bad_input(format!("an audit takes at most {MOST_TARGETS} targets")));
        }
        if self.thresholds.is_some_and(|ratios| !ratios.is_valid()) {
            return Err(Fault::bad_input(
                "the `review` ratio must be above 1, and the `block` ratio no less",
            ));
        }
        if self.model && self.content.is_some() {
            return Err(Fault::bad_input("a replay asks no model, so `model` does not go with `content`"));
        }
        match (&self.pypi, &self.content) {
            (Some(name), _) if !pattern!(r"^[A-Za-z0-9][\w.-]{0,199}$").is_match(name) => {
                Err(Fault::bad_input(format!("{:?} is no name of a package on PyPI", clip(name, 80))))
            }
            (_, Some(hash)) if !pattern!(r"^[0-9a-f]{32}$").is_match(hash) => {
                Err(Fault::bad_input("`content` must be the 32 hex digits from a receipt"))
            }
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::audit::Rung;

    fn harmless(name: &str, content: &str) -> Family {
        let rungs = vec![Rung { size: 8, base: 9000, head: 9000 }];
        let family = Family::of(name.into(), "m:f".into(), rungs, Thresholds::default()).unwrap();
        Family { proposed_by: Some("model".into()), proposed_for: Some(content.into()), ..family }
    }

    #[test]
    fn holds_a_models_proposals_for_the_latest_change() {
        let mut archive = Archive::default();
        archive.keep(&[harmless("f(n)", "old")]);
        archive.keep(&[harmless("f(n)", "old"), harmless("f(-n)", "new")]);
        archive.narrow(&["m:f".into()]);
        assert_eq!(serde_json::json!(archive), serde_json::json!({ "m:f new model": ["f(-n)"] }));
        assert_eq!((archive.proposals("m:f").len(), archive.proposals("m:").len()), (1, 0));
    }
}
