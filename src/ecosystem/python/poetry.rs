//! Projects that Poetry locks. It installs into the same environment as uv would.

use toml_edit::{DocumentMut, Item};

use super::manifests::{Manifests, PYPROJECT};
use super::requirement::canonical_name;
use crate::ecosystem::formats;
use crate::text::quote;

pub const LOCKFILE: &str = "poetry.lock";
pub const LOCK: &str = "use_poetry\npoetry lock";

/// Calls `visit` with the name and value of each dependency under `[tool.poetry]`, in any group.
fn each_dependency(document: &mut DocumentMut, mut visit: impl FnMut(String, &mut Item)) {
    let poetry =
        document.get_mut("tool").and_then(Item::as_table_like_mut).and_then(|tool| tool.get_mut("poetry"));
    let mut tables: Vec<&mut Item> = Vec::new();
    for (key, item) in
        poetry.and_then(Item::as_table_like_mut).into_iter().flat_map(|poetry| poetry.iter_mut())
    {
        match key.get() {
            "dependencies" | "dev-dependencies" => tables.push(item),
            "group" => {
                let groups = item.as_table_like_mut().into_iter().flat_map(|groups| groups.iter_mut());
                tables.extend(
                    groups.filter_map(|(_, group)| group.as_table_like_mut()?.get_mut("dependencies")),
                );
            }
            _ => {}
        }
    }
    for (name, value) in
        tables.into_iter().filter_map(Item::as_table_like_mut).flat_map(|table| table.iter_mut())
    {
        if name.get() != "python" {
            visit(canonical_name(name.get()), value);
        }
    }
}

fn version_in(value: &mut Item) -> Option<&mut Item> {
    if value.is_str() { Some(value) } else { value.as_table_like_mut()?.get_mut("version") }
}

/// Names and constraints, which are in Poetry's own syntax.
pub fn declared(pyproject: &str) -> Vec<(String, String)> {
    let mut declared = Vec::new();
    each_dependency(&mut formats::toml(PYPROJECT, pyproject).unwrap_or_default(), |name, value| {
        declared
            .push((name, version_in(value).and_then(|version| version.as_str()).unwrap_or("*").to_owned()));
    });
    declared
}

pub fn with_constraint(pyproject: &str, package: &str, specifier: &str) -> String {
    let Ok(mut document) = formats::toml(PYPROJECT, pyproject) else { return pyproject.to_owned() };
    each_dependency(&mut document, |name, value| {
        if let Some(version) = version_in(value).filter(|_| name == package) {
            *version = toml_edit::value(if specifier.is_empty() { "*" } else { specifier });
        }
    });
    document.to_string()
}

/// For after the manifest's edit. A transitive package can be held to a version only by declaring it.
pub fn move_package(manifests: &Manifests, package: &str, specifier: &str) -> String {
    match manifests.declares(package) || specifier.is_empty() {
        true => format!("poetry update --lock {}", quote(package)),
        false => format!("poetry add --lock {}", quote(&format!("{package}{specifier}"))),
    }
}

pub fn install(manifests: &Manifests, needs_extras: bool) -> String {
    let optional_groups =
        manifests.setting(&["tool", "poetry", "group"]).and_then(toml::Value::as_table).into_iter().flatten();
    let for_checks = optional_groups
        .map(|(name, _)| name)
        .filter(|name| matches!(name.as_str(), "dev" | "test" | "tests"));
    let groups: String = for_checks.map(|name| format!(" --with {name}")).collect();
    let has_extras = manifests.text(PYPROJECT).contains("[tool.poetry.extras]");
    format!(
        "use_poetry\npoetry install{groups}{}",
        if needs_extras || has_extras { " --all-extras" } else { "" }
    )
}
