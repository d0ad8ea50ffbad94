//! Projects that Poetry locks. It installs into the same environment as uv would.

use toml_edit::{DocumentMut, Item, TableLike, Value};

use super::copies::Marked;
use super::manifests::{Manifests, PYPROJECT, Section};
use super::marker::joined;
use super::requirement::canonical_name;
use super::workflow::Asked;
use crate::ecosystem::formats;
use crate::text::{pattern, quote};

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

/// Calls `visit` with the name, the marker and the version, if any, of each constraint. A dependency may have several.
fn each_constraint(document: &mut DocumentMut, mut visit: impl FnMut(&str, String, Option<&mut Value>)) {
    each_dependency(document, |name, item| {
        let tables: Vec<&mut dyn TableLike> = match item {
            Item::Value(version @ Value::String(_)) => return visit(&name, String::new(), Some(version)),
            Item::Value(Value::Array(all)) => {
                all.iter_mut().filter_map(|one| Some(one.as_inline_table_mut()? as _)).collect()
            }
            Item::ArrayOfTables(all) => all.iter_mut().map(|one| one as _).collect(),
            other => other.as_table_like_mut().into_iter().collect(),
        };
        for table in tables {
            visit(&name, marker_of(table), table.get_mut("version").and_then(Item::as_value_mut));
        }
    });
}

/// Its `python`, `platform` and `markers` as one marker.
fn marker_of(constraint: &dyn TableLike) -> String {
    let field = |key| constraint.get(key).and_then(Item::as_str);
    let comparison = |clause: regex_lite::Captures| {
        let (_, [operator, version]) = clause.extract();
        let is_full = version.matches('.').count() > 1;
        match operator {
            "^" => format!("python_full_version >= '{version}'"),
            "~" if is_full => format!("python_full_version ~= '{version}'"),
            "" | "=" | "~" => format!("python_full_version == '{}.*'", version.trim_end_matches(".*")),
            _ => format!("python{}_version {operator} '{version}'", if is_full { "_full" } else { "" }),
        }
    };
    let all_of =
        |range| joined(pattern!(r"([<>=!~^]*)\s*(\d[\d.*]*)").captures_iter(range).map(comparison), "and");
    let python = field("python").map(|ranges| joined(pattern!(r"\|+").split(ranges).map(all_of), "or"));
    let platform = field("platform").map(|name| match name.strip_prefix("!=") {
        Some(other) => format!("sys_platform != '{}'", other.trim()),
        None => format!("sys_platform == '{name}'"),
    });
    joined([python, platform, field("markers").map(str::to_owned)].into_iter().flatten(), "and")
}

/// The constraints are in Poetry's own syntax.
pub fn declared(pyproject: &str) -> Vec<Marked> {
    let mut declared = Vec::new();
    each_constraint(&mut formats::toml(PYPROJECT, pyproject).unwrap_or_default(), |name, marker, version| {
        let versions = version.and_then(|version| version.as_str()).unwrap_or("*").to_owned();
        declared.push(Marked { name: name.to_owned(), versions, marker });
    });
    declared
}

/// `change` gets each of the package's constraints and its marker, and gives `None` for one that stays.
pub fn with_constraints(
    pyproject: &str,
    package: &str,
    change: impl Fn(&str, &str) -> Option<String>,
) -> String {
    let Ok(mut document) = formats::toml(PYPROJECT, pyproject) else { return pyproject.to_owned() };
    each_constraint(&mut document, |name, marker, version| {
        let Some(version) = version.filter(|_| name == package) else { return };
        if let Some(new) = change(version.as_str().unwrap_or_default(), &marker) {
            let decor = version.decor().clone();
            *version = if new.is_empty() { "*" } else { &new }.into();
            *version.decor_mut() = decor;
        }
    });
    document.to_string()
}

pub fn install(manifests: &Manifests, needs_extras: bool, asked: &Asked) -> String {
    let optional_groups =
        manifests.setting(&["tool", "poetry", "group"]).and_then(toml::Value::as_table).into_iter().flatten();
    let standard =
        manifests.setting(&["dependency-groups"]).and_then(toml::Value::as_table).into_iter().flatten();
    let is_asked = |name: &&String| asked.includes(&Section::Group((*name).clone()));
    let for_checks = (optional_groups.map(|(name, _)| name))
        .filter(|name| matches!(name.as_str(), "dev" | "test" | "tests") || is_asked(name))
        .chain(standard.map(|(name, _)| name).filter(is_asked));
    let groups: String = for_checks.map(|name| format!(" --with {}", quote(name))).collect();
    let has_extras = manifests.text(PYPROJECT).contains("[tool.poetry.extras]");
    format!(
        "use_poetry\nor_without_root poetry install{groups}{}",
        if needs_extras || has_extras { " --all-extras" } else { "" }
    )
}
