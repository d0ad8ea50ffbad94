//! `Cargo.toml`, read and edited with its layout kept.

use std::collections::{BTreeMap, BTreeSet};

use toml_edit::{DocumentMut, Item, TableLike};

use crate::ecosystem::dependencies::folded;
use crate::ecosystem::{Survey, beside, formats, inside, matches_glob};
use crate::fault::Fault;
use crate::text::pattern;

pub const MANIFEST: &str = "Cargo.toml";

#[derive(Clone)]
pub struct Manifest {
    pub path: String,
    document: DocumentMut,
}

pub struct Declared {
    /// What the code calls it.
    pub key: String,
    pub name: String,
    pub range: String,
}

/// With its `^`, as to Twinrun a bare version means exactly that one.
fn written_out(requirement: &str) -> String {
    let requirement = requirement.trim();
    let is_bare = requirement.starts_with(|first: char| first.is_ascii_digit()) && !requirement.contains('*');
    format!("{}{requirement}", if is_bare { "^" } else { "" })
}

/// Calls `visit` with the key and value of each dependency: in any table, for any target, and the workspace's.
fn each_dependency(table: &mut dyn TableLike, depth: usize, visit: &mut dyn FnMut(&str, &mut Item)) {
    for (key, item) in table.iter_mut() {
        let Some(inner) = item.as_table_like_mut() else { continue };
        if key.get().replace('_', "-").trim_start_matches("dev-").trim_start_matches("build-")
            == "dependencies"
        {
            inner.iter_mut().for_each(|(name, value)| visit(name.get(), value));
        } else if matches!((depth, key.get()), (0, "target" | "workspace") | (1, _))
            && key.get() != "metadata"
        {
            each_dependency(inner, depth + 1, visit);
        }
    }
}

/// The crate that a dependency names, which its key may rename, and where it states its version.
fn version_of<'a>(key: &str, value: &'a mut Item) -> Option<(String, &'a mut Item)> {
    if value.is_str() {
        return Some((key.to_owned(), value));
    }
    let table = value.as_table_like_mut().filter(|table| !table.contains_key("path"))?;
    let name = table.get("package").and_then(Item::as_str).unwrap_or(key).to_owned();
    Some((name, table.get_mut("version")?))
}

impl Manifest {
    pub fn has_a_test_profile(&self) -> bool {
        self.document.get("profile").is_some_and(|profiles| profiles.get("test").is_some())
    }

    /// Whether a command in its folder takes every member without being told to.
    pub fn defaults_to_all_members(&self) -> bool {
        self.document.get("package").is_none()
            && self
                .document
                .get("workspace")
                .is_some_and(|workspace| workspace.get("default-members").is_none())
    }

    /// The root's, and those of its workspace: the listed members, and what they depend on by path.
    pub fn read_all(survey: &Survey) -> Result<Vec<Self>, Fault> {
        let Some(root) = Self::read(survey, MANIFEST)? else { return Ok(Vec::new()) };
        let listed = |key: &str, folder: &str| {
            let globs = root.document.get("workspace").and_then(|workspace| workspace.get(key)?.as_array());
            globs
                .into_iter()
                .flatten()
                .filter_map(|glob| glob.as_str())
                .any(|glob| matches_glob(glob, folder))
        };
        let folders = survey.texts.keys().filter_map(|path| path.strip_suffix("/Cargo.toml"));
        let members = folders.filter(|folder| listed("members", folder) && !listed("exclude", folder));
        let mut pending: Vec<String> =
            members.map(|folder| inside(folder, MANIFEST)).chain([MANIFEST.to_owned()]).collect();
        let mut manifests: Vec<Self> = Vec::new();
        let mut seen = BTreeSet::new();
        while let Some(path) = pending.pop() {
            if !seen.insert(path.clone()) {
                continue;
            }
            let Some(mut manifest) = Self::read(survey, &path)? else { continue };
            each_dependency(manifest.document.as_table_mut(), 0, &mut |_, value| {
                let folder = value.as_table_like().and_then(|table| table.get("path")?.as_str());
                pending.extend(folder.map(|folder| beside(&path, &format!("{folder}/{MANIFEST}"))));
            });
            manifests.push(manifest);
        }
        Ok(manifests)
    }

    pub fn read(survey: &Survey, path: &str) -> Result<Option<Self>, Fault> {
        let document = survey.manifest(path)?.map(|text| formats::toml(path, text)).transpose()?;
        Ok(document.map(|document| Self { path: path.to_owned(), document }))
    }

    pub fn text(&self) -> String {
        self.document.to_string()
    }

    pub fn declared(&self) -> Vec<Declared> {
        let mut declared = Vec::new();
        each_dependency(self.document.clone().as_table_mut(), 0, &mut |key, value| {
            declared.extend(version_of(key, value).and_then(|(name, version)| {
                Some(Declared { key: key.to_owned(), name, range: written_out(version.as_str()?) })
            }));
        });
        declared
    }

    pub fn rust_version(&self) -> Option<&str> {
        let tables =
            [self.document.get("package"), self.document.get("workspace").and_then(|all| all.get("package"))];
        tables.into_iter().find_map(|table| table?.get("rust-version")?.as_str())
    }

    pub fn lacks_rust_version(&self) -> bool {
        self.document.get("package").is_some_and(|package| package.get("rust-version").is_none())
    }

    /// The crates in `[patch]` and `[replace]`.
    pub fn patched(&self) -> Vec<String> {
        let entries = |item| Item::as_table_like(item).into_iter().flat_map(TableLike::iter);
        let patches =
            self.document.get("patch").into_iter().flat_map(entries).flat_map(|(_, source)| entries(source));
        let patched = patches.map(|(key, patch)| patch.get("package").and_then(Item::as_str).unwrap_or(key));
        // As in `itoa:1.0.11`, perhaps after a registry's address.
        let specs = self.document.get("replace").into_iter().flat_map(entries);
        let replaced = specs.filter_map(|(spec, _)| spec.rsplit('#').next()?.split([':', '@']).next());
        patched.chain(replaced).map(str::to_owned).collect()
    }

    /// Each version and git revision, by its place.
    pub fn stated(&self) -> Vec<(String, String)> {
        let mut stated = Vec::new();
        each_dependency(self.document.clone().as_table_mut(), 0, &mut |key, value| {
            let table = value.as_table_like().filter(|table| !table.contains_key("path"));
            let fields = ["version", "rev", "tag", "branch"]
                .into_iter()
                .filter_map(|field| table?.get(field)?.as_str());
            stated.push((format!("{} {key}", self.path), fields.chain(value.as_str()).collect()));
        });
        stated
    }

    /// The features, as `member/feature`, that turn on those of these crates that are optional and off by default.
    pub fn features_for(&self, packages: &[String]) -> Vec<String> {
        let Some(member) = self.document.get("package").and_then(|package| package.get("name")?.as_str())
        else {
            return Vec::new();
        };
        let table = self.document.get("features").and_then(Item::as_table_like);
        let features: BTreeMap<&str, Vec<&str>> = (table.into_iter().flat_map(TableLike::iter))
            .map(|(name, list)| {
                (name, list.as_array().into_iter().flatten().filter_map(|entry| entry.as_str()).collect())
            })
            .collect();
        let (mut on, mut pending) = (BTreeSet::new(), vec!["default"]);
        while let Some(entry) = pending.pop() {
            // `crate/feature` turns the crate on too.
            let name = entry.split('/').next().unwrap_or(entry);
            if on.insert(name) {
                pending.extend(features.get(name).into_iter().flatten());
            }
        }
        let mut wanted = Vec::new();
        each_dependency(self.document.clone().as_table_mut(), 0, &mut |key, value| {
            let field = |name| value.as_table_like().and_then(|table| table.get(name));
            let is_wanted = field("optional").and_then(Item::as_bool) == Some(true)
                && packages.iter().any(|name| name == field("package").and_then(Item::as_str).unwrap_or(key));
            let explicit = format!("dep:{key}");
            if !is_wanted
                || on.contains(explicit.as_str())
                || (on.contains(key) && !features.contains_key(key))
            {
                return;
            }
            let enables =
                |entries: &Vec<&str>| entries.iter().any(|entry| *entry == key || *entry == explicit);
            let named = features
                .iter()
                .filter(|(name, entries)| enables(entries) && !pattern!("nightly|unstable").is_match(name));
            let is_implicit = features.values().flatten().all(|entry| *entry != explicit);
            wanted.extend(
                named
                    .map(|(name, _)| *name)
                    .chain(is_implicit.then_some(key))
                    .map(|name| format!("{member}/{name}")),
            );
        });
        wanted
    }

    /// Replaces each requirement of the crate, but for those in `kept`, by what `new` makes of it.
    pub fn require(&mut self, package: &str, kept: &BTreeSet<String>, new: impl Fn(&str) -> String) {
        each_dependency(self.document.as_table_mut(), 0, &mut |key, value| {
            let own = version_of(key, value).filter(|(name, _)| folded(name) == folded(package));
            let Some(version) = own.and_then(|(_, version)| version.as_value_mut()) else { return };
            if let Some(old) = version.as_str().filter(|old| !kept.contains(&written_out(old))) {
                let decor = version.decor().clone();
                *version = new(old).into();
                *version.decor_mut() = decor;
            }
        });
    }
}
