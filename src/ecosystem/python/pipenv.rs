//! Projects that Pipenv locks. Its own upgrade also moves all that the package depends on, so uv works out what must.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use toml::{Table, Value};
use toml_edit::{DocumentMut, Item};

use super::manifests::{Manifests, Section};
use super::requirement::{Requirement, canonical_name};
use crate::ecosystem::dependencies::VersionsByName;
use crate::ecosystem::formats;
use crate::fault::Fault;
use crate::text::{quote, quote_all};

pub const PIPFILE: &str = "Pipfile";
pub const LOCKFILE: &str = "Pipfile.lock";
const DEVELOPMENT: &str = "dev-packages";

fn is_category(key: &str) -> bool {
    !matches!(key, "source" | "requires" | "scripts" | "pipenv" | "pipfile")
}

/// Each entry as a line of a requirements file.
pub fn declared(pipfile: &Table) -> Vec<(Section, String)> {
    let mut lines = Vec::new();
    for (category, entries) in pipfile.iter().filter(|(key, _)| is_category(key)) {
        let section = if category == "packages" { Section::Main } else { Section::Group(category.clone()) };
        let entries = entries.as_table().into_iter().flatten();
        lines.extend(entries.map(|(name, entry)| (section.clone(), line_for(name, entry))));
    }
    lines
}

/// Of a project that is installed from another file, which is often an export of the Pipfile without its tools.
pub fn in_unread_pipfile(manifests: &Manifests) -> Vec<Requirement> {
    let pipfile: Table = formats::toml(PIPFILE, manifests.text(PIPFILE)).unwrap_or_default();
    declared(&pipfile).iter().filter_map(|(_, line)| Requirement::parse(line)).collect()
}

fn line_for(name: &str, entry: &Value) -> String {
    let field = |key: &str| entry.get(key).and_then(Value::as_str);
    let extras =
        entry.get("extras").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let extras = match extras.collect::<Vec<_>>().join(",") {
        none if none.is_empty() => none,
        names => format!("[{names}]"),
    };
    let range = match (field("git"), field("path").or(field("file"))) {
        (Some(address), _) => {
            let revision = field("ref").map(|name| format!("@{name}")).unwrap_or_default();
            format!(" @ git+{}{revision} ", address.trim_start_matches("git+"))
        }
        (_, Some(address)) if address.contains("://") => format!(" @ {address} "),
        (_, Some(path)) => return format!("./{path}{extras}"),
        _ => entry.as_str().or(field("version")).filter(|range| *range != "*").unwrap_or_default().to_owned(),
    };
    let by_key = ["sys_platform", "platform_system", "platform_machine", "os_name", "python_version"]
        .into_iter()
        .filter_map(|key| Some(format!("{key} {}", field(key)?)));
    match super::marker::joined(by_key.chain(field("markers").map(str::to_owned)), "and").as_str() {
        "" => format!("{name}{extras}{range}"),
        marker => format!("{name}{extras}{range}; {marker}"),
    }
}

pub fn locked(text: &str) -> Result<VersionsByName, Fault> {
    #[derive(Deserialize)]
    #[serde(untagged)]
    enum Entry {
        Pinned { version: String },
        Other(serde::de::IgnoredAny),
    }
    let mut categories: BTreeMap<String, BTreeMap<String, Entry>> = formats::generated_json(LOCKFILE, text)?;
    categories.remove("_meta");
    let mut versions = VersionsByName::new();
    for (name, entry) in categories.into_values().flatten() {
        let own = versions.entry(canonical_name(&name)).or_default();
        if let Entry::Pinned { version } = entry {
            own.insert(version.trim_start_matches('=').to_owned());
        }
    }
    Ok(versions)
}

/// The Pipfile in which each entry that says `old` has this range.
pub fn with_range(pipfile: &str, old: &Requirement, range: &str) -> String {
    let documents = formats::toml::<DocumentMut>(PIPFILE, pipfile)
        .ok()
        .zip(formats::toml::<Table>(PIPFILE, pipfile).ok());
    let Some((mut document, values)) = documents else { return pipfile.to_owned() };
    for (category, entries) in values.iter().filter(|(key, _)| is_category(key)) {
        let entries = entries.as_table().into_iter().flatten();
        for (name, _) in entries.filter(|(name, entry)| line_for(name, entry) == old.written) {
            let Some(item) = document.get_mut(category).and_then(|all| all.get_mut(name)) else { continue };
            let has_version = item.as_table_like().is_some_and(|table| table.contains_key("version"));
            let new = if range.is_empty() { "*" } else { range };
            match if has_version { item.get_mut("version") } else { Some(item) } {
                Some(Item::Value(value)) if value.is_str() || old.range.starts_with('@') => {
                    let decor = value.decor().clone();
                    *value = new.into();
                    *value.decor_mut() = decor;
                }
                Some(table) => {
                    drop(table.as_table_like_mut().map(|table| table.insert("version", new.into())))
                }
                None => {}
            }
        }
    }
    document.to_string()
}

/// Moves the packages of these requirements in the lockfile, to fit the Pipfile with this text.
pub fn relock(pipfile: &str, requirements: &[String]) -> String {
    let pipfile: Table = formats::toml(PIPFILE, pipfile).unwrap_or_default();
    let sources = pipfile.get("source").and_then(Value::as_array).into_iter().flatten();
    let indexes = sources
        .filter_map(|source| source.get("url")?.as_str())
        .filter(|url| !url.contains("//pypi.org/") && !url.contains("//pypi.python.org/"))
        .map(|url| format!("--extra-index-url {url}"));
    let wanted: Vec<String> = indexes.chain(declared(&pipfile).into_iter().map(|(_, line)| line)).collect();
    let as_locked = wanted.iter().map(|line| match Requirement::parse(line) {
        Some(one) if !one.range.starts_with('@') => one.with_specifier(""),
        _ => line.clone(),
    });
    format!(
        "move_in_pipfile_lock {} {} {}",
        quote(&as_locked.collect::<Vec<_>>().join("\n")),
        quote(&wanted.join("\n")),
        quote_all(requirements)
    )
}

pub fn install(manifests: &Manifests, selected: &BTreeSet<Section>) -> String {
    let categories = manifests.pipfile.keys().filter(|key| {
        is_category(key) && *key != DEVELOPMENT && selected.contains(&Section::Group((*key).clone()))
    });
    let all: Vec<&str> = ["develop", "default"].into_iter().chain(categories.map(String::as_str)).collect();
    format!("use_pipenv\ninstall_pipfile_lock {}", quote(&all.join(",")))
}

pub fn by_hand(manifests: &Manifests, name: &str, specifier: &str) -> String {
    let places = manifests.declarations.iter().filter(|place| place.requirement.name == name);
    let place = places.filter(|place| place.file == PIPFILE).min_by_key(|place| &place.section);
    let category = match place.map(|place| &place.section) {
        Some(Section::Group(name)) if name == DEVELOPMENT => " --dev".to_owned(),
        Some(Section::Group(name)) => format!(" --categories={}", quote(name)),
        _ => String::new(),
    };
    let requirement = place
        .map_or_else(|| format!("{name}{specifier}"), |place| place.requirement.with_specifier(specifier));
    format!("pipenv upgrade{category} {}", quote(&requirement))
}
