//! What can be known of a repository without running any of it.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::paths::{folders_above, inside};
use super::toolchain::VERSION_FILES;
use crate::fault::Fault;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Survey {
    /// Every file's path, with a digest of its content.
    pub files: BTreeMap<String, String>,
    /// The texts of the files that an ecosystem has an interest in.
    pub texts: BTreeMap<String, String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Interest {
    /// Needed, where the file exists.
    Manifest,
    /// Helps to choose, and may be left out.
    Hint,
}

impl Survey {
    pub fn has(&self, path: &str) -> bool {
        self.files.contains_key(path)
    }

    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str)
    }

    /// `None` when there is no such file.
    pub fn manifest(&self, path: &str) -> Result<Option<&str>, Fault> {
        match self.texts.get(path) {
            None if self.has(path) => Err(Fault::bad_input(format!(
                "cannot read `{path}`: it is a link, or the repository's manifests together pass 16 MB"
            ))),
            text => Ok(text.map(String::as_str)),
        }
    }

    /// As if the folder were the repository, with the toolchain versions that it inherits.
    pub fn within(&self, folder: &str) -> Cow<'_, Self> {
        if folder.is_empty() {
            return Cow::Borrowed(self);
        }
        let start = format!("{folder}/");
        let narrow = |all: &BTreeMap<String, String>| -> BTreeMap<String, String> {
            let inherited = folders_above(folder).flat_map(|above| {
                VERSION_FILES.iter().filter_map(move |name| Some((*name, all.get(&inside(above, name))?)))
            });
            let own = all
                .range(start.clone()..)
                .map_while(|(path, value)| Some((path.strip_prefix(&start)?, value)));
            inherited.chain(own).map(|(path, value)| (path.to_owned(), value.clone())).collect()
        };
        Cow::Owned(Self { files: narrow(&self.files), texts: narrow(&self.texts) })
    }

    /// The files that `other` adds, edits or removes.
    pub fn differences(&self, other: &Self) -> BTreeSet<String> {
        let differs = |path: &&str| self.files.get(*path) != other.files.get(*path);
        self.paths().chain(other.paths()).filter(differs).map(str::to_owned).collect()
    }

    #[cfg(test)]
    pub fn of(files: &[(&str, &str)]) -> Self {
        let kept = files.iter().filter(|(path, _)| super::interest_in(path).is_some());
        Self {
            files: files.iter().map(|(path, text)| (path.to_string(), crate::text::sha256(text))).collect(),
            texts: kept.map(|(path, text)| (path.to_string(), text.to_string())).collect(),
        }
    }
}
