//! The files of one build, read and edited in place.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::mentions::{self, Mentions, Version};
use crate::ecosystem::dependencies::VersionsByName;
use crate::ecosystem::paths::{below, file_name, folder_of};
use crate::ecosystem::{Survey, is_aside};
use crate::fault::Fault;
use crate::text::pattern;

const ROOT_FILES: [&str; 4] = ["settings.gradle.kts", "settings.gradle", "build.gradle.kts", "build.gradle"];
pub const CHECKSUMS: &str = "gradle/verification-metadata.xml";

pub fn is_build_file(path: &str) -> bool {
    pattern!(
        r"\.gradle(\.kts)?$|(^|/)(gradle\.properties|gradle/[^/]+\.toml)$|\.versions\.toml$|gradle\.lockfile$"
    )
    .is_match(path)
        && !pattern!(r"(^|/)(_*fixtures?_*|test[-_]?data|resources|vendor)/").is_match(path)
}

#[derive(Clone)]
pub struct Build {
    pub manifest: &'static str,
    /// The folders of other builds within this one's.
    strangers: BTreeSet<String>,
    files: BTreeMap<String, File>,
}

#[derive(Clone)]
struct File {
    text: String,
    mentions: Mentions,
}

/// Where a version is written out, and the property that leads there.
type Stated<'a> = (&'a str, Range<usize>, Option<&'a str>);

impl File {
    fn read(path: &str, text: String) -> Result<Self, Fault> {
        let mentions = match path.rsplit('.').next() {
            Some("toml") => mentions::in_catalog(path, &text)?,
            Some("properties") => mentions::in_properties(&text),
            Some("lockfile") => Mentions::default(),
            _ => mentions::in_script(&text),
        };
        Ok(Self { text, mentions })
    }
}

impl Build {
    /// `None` for Android, whose SDK no sandbox has.
    pub fn read(survey: &Survey) -> Result<Option<Self>, Fault> {
        let Some(manifest) = ROOT_FILES.into_iter().find(|name| survey.has(name)) else { return Ok(None) };
        let root = mentions::without_comments(survey.manifest(manifest)?.unwrap_or_default());
        if manifest.starts_with("build") && !pattern!(r"\b(plugins|apply|dependencies)\b").is_match(&root) {
            return Ok(None);
        }
        let words: BTreeSet<&str> =
            root.split(|sign: char| !sign.is_alphanumeric() && !"-_.".contains(sign)).collect();
        let is_included = |folder: &str| file_name(folder) == "buildSrc" || words.contains(file_name(folder));
        let strangers = survey.paths().filter(|path| {
            let (name, folder) = (file_name(path), folder_of(path));
            ROOT_FILES.contains(&name)
                && (name.starts_with("settings") || is_aside(folder) || manifest.starts_with("build"))
                && !folder.is_empty()
                && !is_included(folder)
        });
        let strangers = strangers.map(|path| folder_of(path).to_owned()).collect();
        let mut build = Self { manifest, strangers, files: BTreeMap::new() };
        let paths: Vec<&str> = survey.paths().filter(|path| is_build_file(path) && build.has(path)).collect();
        // A link or a file past the survey's limit is still Gradle's to read.
        for (path, text) in paths.into_iter().filter_map(|path| survey.texts.get_key_value(path)) {
            build.files.insert(path.clone(), File::read(path, text.clone())?);
        }
        let android =
            pattern!(r"com\.android\.(application|library|tools\.build)|com\.facebook\.react|dev\.flutter");
        let is_android = build.texts().any(|text| android.is_match(text));
        Ok((!is_android).then_some(build))
    }

    pub fn has(&self, path: &str) -> bool {
        (is_build_file(path) || path == CHECKSUMS)
            && !path.starts_with("../")
            && self.strangers.iter().all(|folder| below(folder, path).is_none())
    }

    fn texts(&self) -> impl Iterator<Item = &str> {
        self.files.values().map(|file| file.text.as_str())
    }

    /// The definitions in the nearest file that has any: this one, then those of the folders above it, then any other.
    fn definitions<'a>(&'a self, path: &str, key: &'a str) -> Vec<Stated<'a>> {
        let defining =
            self.files.iter().filter(|(_, file)| file.mentions.values.iter().any(|(own, _)| own == key));
        let nearest = defining.max_by_key(|(other, _)| {
            (*other == path, below(folder_of(other), path).map(|_| folder_of(other).len()))
        });
        let own = |(path, file): (&'a String, &'a File)| {
            let values = file.mentions.values.iter().filter(move |(own, _)| own == key);
            values.map(move |(_, range)| (path.as_str(), range.clone(), Some(key)))
        };
        nearest.into_iter().flat_map(own).collect()
    }

    fn mentions(&self) -> impl Iterator<Item = (&str, &str, &Version)> {
        self.files.iter().flat_map(|(path, file)| {
            file.mentions.packages.iter().map(move |(name, version)| (name.as_str(), path.as_str(), version))
        })
    }

    fn sources<'a>(&'a self, path: &'a str, version: &'a Version) -> Vec<Stated<'a>> {
        match version {
            Version::Written(range) => vec![(path, range.clone(), None)],
            Version::Named(key) => self.definitions(path, key),
            Version::Absent(_) | Version::Unknown => Vec::new(),
        }
    }

    /// Each package with the file that names it, and the versions that the build itself states for it there.
    pub fn declared(&self) -> impl Iterator<Item = (&str, &str, Vec<String>)> {
        let text_at = |(path, range, _): Stated| Some(self.files.get(path)?.text.get(range)?.to_owned());
        self.mentions().map(move |(name, path, version)| {
            (name, path, self.sources(path, version).into_iter().filter_map(text_at).collect())
        })
    }

    pub fn lockfiles(&self) -> impl Iterator<Item = &str> {
        self.files.keys().map(String::as_str).filter(|path| path.ends_with(".lockfile"))
    }

    /// What the projects' code is locked to, leaving out the tools.
    pub fn locked(&self) -> Option<VersionsByName> {
        let entry = pattern!(r"(?m)^([\w.-]+:[\w.-]+):([^=\s]+)=.*(?i:compile|runtime)Classpath");
        let mut locked = VersionsByName::new();
        for file in self.lockfiles().filter_map(|path| self.files.get(path)) {
            for (_, [name, version]) in entry.captures_iter(&file.text).map(|found| found.extract()) {
                locked.entry(name.to_owned()).or_default().insert(version.to_owned());
            }
        }
        (!locked.is_empty()).then_some(locked)
    }

    /// Sets the version where it is stated, or else where the package is named, or else by a rule for all projects.
    /// Returns the properties that it set.
    pub fn set_version(&mut self, package: &str, version: &str) -> Result<BTreeSet<String>, Fault> {
        let own = || self.mentions().filter(|(name, ..)| *name == package);
        let sources: Vec<Stated> = own().flat_map(|(_, path, version)| self.sources(path, version)).collect();
        let properties = sources.iter().filter_map(|(.., key)| key.map(str::to_owned)).collect();
        let mut edits: BTreeSet<(String, usize, usize, String)> = sources
            .iter()
            .map(|(path, at, _)| ((*path).to_owned(), at.start, at.end, version.to_owned()))
            .collect();
        if edits.is_empty() {
            edits.extend(own().filter_map(|(_, path, old)| match old {
                Version::Absent(at) => Some((path.to_owned(), *at, *at, format!(":{version}"))),
                _ => None,
            }));
        }
        if edits.is_empty() {
            edits.extend(self.forcing(package, version)?);
        }
        // From the end, so that the ranges before stay true.
        for (path, start, end, new) in edits.into_iter().rev() {
            let Some(mut text) = self.files.remove(&path).map(|file| file.text) else { continue };
            text.replace_range(start..end, &new);
            self.files.insert(path.clone(), File::read(&path, text)?);
        }
        Ok(properties)
    }

    /// The rule reads the same in Groovy and in Kotlin. Unlike `force`, it outranks Spring's dependency management.
    fn forcing(&self, package: &str, version: &str) -> Result<Vec<(String, usize, usize, String)>, Fault> {
        let scripts = || {
            self.files.iter().filter(|(path, _)| {
                file_name(path).starts_with("build.gradle") && !path.starts_with("buildSrc/")
            })
        };
        let has_root = scripts().any(|(path, _)| folder_of(path).is_empty());
        let rule = format!(
            "\nallprojects {{\n    configurations.configureEach {{\n        resolutionStrategy.eachDependency {{\n            \
             if (requested.module.toString() == \"{package}\") useVersion(\"{version}\")\n        }}\n    }}\n}}\n"
        );
        let edits: Vec<_> = scripts()
            .filter(|(path, _)| !has_root || folder_of(path).is_empty())
            .map(|(path, file)| (path.clone(), file.text.len(), file.text.len(), rule.clone()))
            .collect();
        if edits.is_empty() || package.ends_with(".gradle.plugin") {
            return Err(Fault::bad_input(format!(
                "no build script or catalog states a version of `{package}` that Twinrun can find; edit it yourself, and verify with `--base`"
            )));
        }
        Ok(edits)
    }

    pub fn edits_since(&self, original: &Self) -> Vec<(String, String)> {
        let is_edited = |(path, file): &(&String, &File)| {
            original.files.get(*path).is_none_or(|old| old.text != file.text)
        };
        self.files.iter().filter(is_edited).map(|(path, file)| (path.clone(), file.text.clone())).collect()
    }
}
