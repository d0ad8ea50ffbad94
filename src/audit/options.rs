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
    /// For a replay: the `content` of the image to start from. No source comes with such a run.
    pub content: Option<String>,
    /// `None` for the config's.
    pub thresholds: Option<Thresholds>,
    /// Measured beside the families that the search finds.
    pub archive: Archive,
}

/// The names of the families that earlier audits of a project found costly, by target, the oldest first.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Archive(pub BTreeMap<String, Vec<String>>);

impl Archive {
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
    }
}

impl Options {
    pub fn validate(&self) -> Result<(), Fault> {
        let is_target = |name: &&String| {
            name.len() <= 200
                && pattern!(r"^[A-Za-z_]\w*(\.[A-Za-z_]\w*)*:[A-Za-z_]\w*(\.[A-Za-z_]\w*)*$").is_match(name)
        };
        if let Some(name) = self.targets.iter().find(|name| !is_target(name)) {
            return Err(Fault::bad_input(format!(
                "the target {:?} must be written as `pkg.mod:name`",
                clip(name, 80)
            )));
        }
        if self.targets.len() > MOST_TARGETS {
            return Err(Fault::bad_input(format!("an audit takes at most {MOST_TARGETS} targets")));
        }
        if self.thresholds.is_some_and(|ratios| !ratios.is_valid()) {
            return Err(Fault::bad_input(
                "the `review` ratio must be above 1, and the `block` ratio no less",
            ));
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
