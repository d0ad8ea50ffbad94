//! `package.json` and npm's lockfile.

use std::collections::{BTreeMap, BTreeSet};

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::ecosystem::dependencies::VersionsByName;
use crate::ecosystem::{Survey, formats, inside, matches_glob, mentions_file};
use crate::fault::Fault;

const DEPENDENCY_KEYS: [&str; 4] =
    ["dependencies", "devDependencies", "optionalDependencies", "peerDependencies"];
const TEST_KEYS: [&str; 10] =
    ["scripts", "config", "workspaces", "jest", "mocha", "ava", "tap", "c8", "nyc", "babel"];

pub struct Manifest {
    /// Empty for the root.
    pub folder: String,
    fields: Map<String, Value>,
    text: String,
}

/// `npm:real-name@range` as its two parts.
pub fn alias(range: &str) -> Option<(&str, &str)> {
    let target = range.strip_prefix("npm:")?;
    Some(target.rsplit_once('@').filter(|(name, _)| !name.is_empty()).unwrap_or((target, "")))
}

/// Gives the range that takes the place of an entry, by its name and its range. `None` for one that stays.
pub type Rewrite<'a> = &'a dyn Fn(&str, &str) -> Option<String>;

impl Manifest {
    pub fn read(survey: &Survey, folder: &str) -> Result<Option<Self>, Fault> {
        let path = inside(folder, "package.json");
        let Some(text) = survey.manifest(&path)? else { return Ok(None) };
        Ok(Some(Self {
            folder: folder.to_owned(),
            fields: formats::json(&path, text)?,
            text: text.to_owned(),
        }))
    }

    pub fn path(&self) -> String {
        inside(&self.folder, "package.json")
    }

    fn strings_in(&self, key: &str) -> impl Iterator<Item = (&str, &str)> {
        let table = self.fields.get(key).and_then(Value::as_object).into_iter().flatten();
        table.filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)))
    }

    /// Names and ranges.
    pub fn declared(&self) -> impl Iterator<Item = (&str, &str)> {
        DEPENDENCY_KEYS.iter().flat_map(|key| self.strings_in(key))
    }

    /// Each range and override, by its place.
    pub fn stated(&self) -> impl Iterator<Item = (String, String)> {
        let for_pnpm = self.fields.get("pnpm").and_then(|pnpm| pnpm.get("overrides"));
        let tables = DEPENDENCY_KEYS
            .into_iter()
            .chain(["overrides", "resolutions"])
            .map(|key| (key, self.fields.get(key)));
        tables.chain([("pnpm", for_pnpm)]).flat_map(move |(key, table)| {
            let entries = table.and_then(Value::as_object).into_iter().flatten();
            entries.map(move |(name, range)| (format!("{} {key} {name}", self.folder), range.to_string()))
        })
    }

    pub fn declares(&self, package: &str) -> bool {
        DEPENDENCY_KEYS.iter().any(|table| self.entry(table, package).is_some())
    }

    pub fn field(&self, key: &str) -> Option<&str> {
        self.fields.get(key)?.as_str()
    }

    pub fn has(&self, key: &str) -> bool {
        self.fields.contains_key(key)
    }

    /// What holds Bun's `catalog` and `catalogs`, if it has any, and the keys that lead there.
    pub fn catalogs(&self) -> Option<(&'static [&'static str], &Map<String, Value>)> {
        let nested = self.fields.get("workspaces").and_then(Value::as_object);
        let places =
            nested.map(|table| (&["workspaces"][..], table)).into_iter().chain([(&[][..], &self.fields)]);
        places.into_iter().find(|(_, table)| table.contains_key("catalog") || table.contains_key("catalogs"))
    }

    /// The keys that lead to each catalog.
    fn catalog_tables(&self) -> Vec<Vec<&str>> {
        let Some((start, table)) = self.catalogs() else { return Vec::new() };
        let named = table.get("catalogs").and_then(Value::as_object).into_iter().flat_map(Map::keys);
        named
            .map(|name| [start, &["catalogs", name]].concat())
            .chain([[start, &["catalog"]].concat()])
            .collect()
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Names or selectors, and ranges, in npm's, Yarn's and pnpm's tables. Not those that hold below one package only.
    pub fn overrides(&self) -> impl Iterator<Item = (&str, &str)> {
        let for_pnpm =
            self.table_for_pnpm("overrides").filter_map(|(name, range)| Some((name, range.as_str()?)));
        self.strings_in("overrides").chain(self.strings_in("resolutions")).chain(for_pnpm)
    }

    /// The selectors of `patchedDependencies`.
    pub fn patched(&self) -> impl Iterator<Item = &str> {
        let for_pnpm = self.table_for_pnpm("patchedDependencies").map(|(selector, _)| selector);
        self.strings_in("patchedDependencies").map(|(selector, _)| selector).chain(for_pnpm)
    }

    fn table_for_pnpm(&self, key: &str) -> impl Iterator<Item = (&str, &Value)> {
        let table = self.fields.get("pnpm").and_then(|pnpm| pnpm.get(key)?.as_object());
        table.into_iter().flatten().map(|(name, value)| (name.as_str(), value))
    }

    /// Its text with other ranges, in the tables of `overrides` too; `None` when nothing changes. The entries in
    /// `forced` join the first of those tables, unless one has them. The layout stays, since a linter may check it.
    pub fn rewritten(
        &self,
        rewrite: Rewrite,
        overrides: &[&[&str]],
        forced: &[(String, String)],
    ) -> Option<String> {
        let document = CstRootNode::parse(&self.text, &ParseOptions::default()).ok()?;
        let root = document.object_value()?;
        let catalogs = self.catalog_tables();
        let tables = (DEPENDENCY_KEYS.iter().map(std::slice::from_ref))
            .chain(overrides.iter().copied())
            .chain(catalogs.iter().map(Vec::as_slice));
        let tables = tables.filter_map(|keys| {
            Some((keys, keys.iter().try_fold(root.clone(), |outer, key| outer.object_value(key))?))
        });
        let mut missing: BTreeMap<&String, &String> =
            forced.iter().map(|(key, range)| (key, range)).collect();
        for (keys, entry) in tables.flat_map(|(keys, table)| std::iter::repeat(keys).zip(table.properties()))
        {
            let Some(name) = entry.name().and_then(|name| name.decoded_value().ok()) else { continue };
            let old = entry.value().and_then(|old| old.as_string_lit()?.decoded_value().ok());
            let forced = missing.remove(&name).cloned();
            if let Some(new) = old.and_then(|old| rewrite(&name, &old).or(forced)) {
                // A peer takes only a range, and pnpm refuses a tag such as `latest` there.
                let is_tag = crate::text::pattern!(r"^[A-Za-z][A-Za-z][\w.-]*$").is_match(&new);
                entry.set_value(if is_tag && keys == ["peerDependencies"] { "*" } else { &new }.into());
            }
        }
        if let Some([table]) = overrides.first() {
            for (key, range) in missing {
                root.object_value_or_set(table).append(key, range.clone().into());
            }
        }
        Some(document.to_string()).filter(|text| *text != self.text)
    }

    pub fn script_names(&self) -> impl Iterator<Item = &str> {
        self.strings_in("scripts").map(|(name, _)| name)
    }

    pub fn entry(&self, table: &str, name: &str) -> Option<&str> {
        self.fields.get(table)?.get(name)?.as_str()
    }

    pub fn script(&self, name: &str) -> Option<&str> {
        self.entry("scripts", name)
    }

    /// The script's text with that of every script it runs, hooks included.
    pub fn script_with_callees(&self, name: &str) -> String {
        let mut names = vec![name.to_owned()];
        let mut known = BTreeSet::from([name.to_owned()]);
        let mut text = String::new();
        let mut next = 0;
        while let Some(name) = names.get(next).cloned() {
            next += 1;
            let own: Vec<&str> =
                ["pre", "", "post"].iter().filter_map(|hook| self.script(&format!("{hook}{name}"))).collect();
            let own = own.join("\n");
            let calls = crate::text::pattern!(
                r"\b(?:run|run-script|run-s|run-p|npm-run-all|yarn|pnpm|bun) ([^&|;\n]+)"
            );
            for word in calls
                .captures_iter(&own)
                .filter_map(|call| call.get(1))
                .flat_map(|call| call.as_str().split(' '))
            {
                if self.script(word).is_some() && known.insert(word.to_owned()) {
                    names.push(word.to_owned());
                }
            }
            text.extend([&own, "\n"]);
        }
        text
    }

    /// Whether a script that runs tests names this file.
    pub fn scripts_mention(&self, path: &str) -> bool {
        let Some(relative) = path.strip_prefix(&self.folder).map(|rest| rest.trim_start_matches('/')) else {
            return false;
        };
        self.strings_in("scripts").any(|(_, command)| mentions_file(command, relative))
            && mentions_file(&self.script_with_callees("test"), relative)
    }

    pub fn test_section(&self) -> String {
        let mut section: Value =
            TEST_KEYS.iter().filter_map(|key| Some((*key, self.fields.get(*key)?.clone()))).collect();
        section.sort_all_objects();
        section.to_string()
    }

    /// pnpm's own settings, if there are any, list them in its place.
    pub fn workspaces(&self, survey: &Survey, for_pnpm: Option<&Value>) -> Result<Vec<Self>, Fault> {
        let listed =
            for_pnpm.or(self.fields.get("workspaces")).map(|value| value.get("packages").unwrap_or(value));
        let patterns: Vec<&str> =
            listed.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str).collect();
        let is_member = |folder: &&str| {
            let last_match =
                patterns.iter().rfind(|pattern| matches_glob(pattern.trim_start_matches('!'), folder));
            last_match.is_some_and(|pattern| !pattern.starts_with('!'))
        };
        let folders =
            survey.texts.keys().filter_map(|path| path.strip_suffix("/package.json")).filter(is_member);
        folders.filter_map(|folder| Self::read(survey, folder).transpose()).collect()
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Lockfile {
    /// Format 2 and later, by path.
    packages: BTreeMap<String, LockedPackage>,
    /// Format 1, nested.
    dependencies: BTreeMap<String, LockedTree>,
}

#[derive(Deserialize)]
struct LockedPackage {
    version: Option<String>,
}

#[derive(Deserialize)]
struct LockedTree {
    version: Option<String>,
    #[serde(default)]
    dependencies: BTreeMap<String, LockedTree>,
}

pub fn locked_versions(path: &str, text: &str) -> Result<VersionsByName, Fault> {
    let lockfile: Lockfile = formats::generated_json(path, text)?;
    let mut versions = VersionsByName::new();
    let mut pending: Vec<_> =
        if lockfile.packages.is_empty() { lockfile.dependencies.into_iter().collect() } else { vec![] };
    while let Some((name, tree)) = pending.pop() {
        // This format gives a path or URL in place of the version of a package from outside the registry.
        versions.entry(name).or_default().extend(tree.version.filter(|version| !version.contains(':')));
        pending.extend(tree.dependencies);
    }
    for (path, package) in lockfile.packages {
        if let Some((_, name)) = path.rsplit_once("node_modules/") {
            versions.entry(name.to_owned()).or_default().extend(package.version);
        }
    }
    Ok(versions)
}
