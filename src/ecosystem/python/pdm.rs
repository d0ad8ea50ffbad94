//! Projects that PDM locks. It installs into the same environment as uv would.

use std::collections::BTreeSet;

use toml::Value;

use super::manifests::{Manifests, Section};
use super::requirement::canonical_name;
use crate::text::{pattern, quote};

pub const LOCKFILE: &str = "pdm.lock";
pub const LOCK: &str = "use_pdm\npdm lock --update-reuse";

/// The extras and groups that the lockfile covers. An early one does not say, and covers all.
pub fn locked_groups(lockfile: &str) -> Option<BTreeSet<String>> {
    let list = pattern!(r"(?m)^\[metadata\]\r?\ngroups = \[([^\]]*)\]").captures(lockfile)?.get(1)?.as_str();
    Some(list.split('"').skip(1).step_by(2).map(canonical_name).collect())
}

fn is_locked(manifests: &Manifests, name: &str) -> bool {
    manifests.locked_groups.as_ref().is_none_or(|groups| groups.contains(&canonical_name(name)))
}

/// With every group for development, as `pdm install` has them.
pub fn install(manifests: &Manifests, selected: &BTreeSet<Section>) -> String {
    let flag = |section: &Section| match section {
        Section::Extra(_) if !selected.contains(section) => None,
        Section::Extra(name) | Section::Group(name) if is_locked(manifests, name) => {
            Some(format!(" --group={}", quote(name)))
        }
        _ => None,
    };
    format!("use_pdm\npdm sync{}", manifests.optional_sections().iter().filter_map(flag).collect::<String>())
}

/// `action` is `add` or `update`. PDM must be told the group that declares the package.
pub fn command(manifests: &Manifests, action: &str, name: &str, word: &str) -> String {
    let places = manifests.declarations.iter().filter(|place| place.requirement.name == name);
    let group = match places.filter(|place| manifests.is_read(place)).map(|place| &place.section).min() {
        Some(Section::Extra(name)) => format!(" --group={}", quote(name)),
        Some(Section::Group(name)) => format!(" --dev --group={}", quote(name)),
        _ => String::new(),
    };
    format!("\npdm {action} --no-sync{group} {}", quote(word))
}

/// The commands of one of `[tool.pdm.scripts]`.
pub fn script(manifests: &Manifests, name: &str) -> Option<Vec<String>> {
    let script = manifests.setting(&["tool", "pdm", "scripts", name])?;
    let words = |value: &Value| -> Option<Vec<String>> {
        value.as_array()?.iter().map(|word| word.as_str().map(str::to_owned)).collect()
    };
    match script.get("cmd").or(script.get("shell")).unwrap_or(script) {
        Value::String(command) => Some(vec![command.clone()]),
        list @ Value::Array(_) => Some(vec![crate::text::quote_all(words(list)?)]),
        _ => Some(words(script.get("composite")?)?.iter().map(|one| format!("pdm run {one}")).collect()),
    }
}
