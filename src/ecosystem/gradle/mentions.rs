//! Where build scripts, `gradle.properties` and version catalogs name packages and versions. A script is a program, so
//! only its usual forms are read. What a side really has is asked of Gradle.

use std::ops::Range;

use regex_lite::Captures;
use toml_edit::{Document, Item};

use crate::ecosystem::formats;
use crate::fault::Fault;
use crate::text::pattern;

#[derive(Clone)]
pub enum Version {
    Written(Range<usize>),
    /// By the key of a property, or of a catalog's version.
    Named(String),
    /// It could be added here, after a colon.
    Absent(usize),
    /// It is computed, or has no place to go.
    Unknown,
}

#[derive(Clone, Default)]
pub struct Mentions {
    pub packages: Vec<(String, Version)>,
    pub values: Vec<(String, Range<usize>)>,
}

/// The package by which Gradle finds a plugin.
pub fn marker_of(id: &str) -> String {
    format!("{id}:{id}.gradle.plugin")
}

/// As a script reaches it.
fn catalog_key(alias: &str) -> String {
    format!("versions.{}", alias.replace(['-', '_'], "."))
}

/// Every position stays true.
pub fn without_comments(script: &str) -> String {
    let token = pattern!(r#""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|//.*|(?s:/\*.*?\*/)"#);
    let blanked = token.replace_all(script, |found: &Captures| {
        let (text, []) = found.extract();
        if text.starts_with('/') { " ".repeat(text.len()) } else { text.to_owned() }
    });
    blanked.into_owned()
}

/// Of an expression such as `rootProject.ext.a`, `property("a")` or `libs.versions.a.get()`.
fn named_by(expression: &str) -> Version {
    let form = pattern!(
        r#"^(?:\w+\.(?<catalog>versions\.[\w.]+)\.get\(\)|[\w.]+[(\[]["'](?<quoted>[\w.-]+)["'][)\]](?:\.get\(\))?|(?:\w+\.)*(?<plain>\w+))$"#
    );
    let key = form.captures(expression.trim()).and_then(|found| found.iter().skip(1).flatten().next());
    // `version` is the project's own.
    key.filter(|key| key.as_str() != "version")
        .map_or(Version::Unknown, |key| Version::Named(key.as_str().to_owned()))
}

/// Of the text between a string's quotes.
fn in_string(text: &str, range: Range<usize>) -> Version {
    let content = text.get(range.clone()).unwrap_or_default();
    match pattern!(r"^\$(?:\{([^}]*)\}|([\w.]+))$").captures(content) {
        Some(found) => {
            found.iter().skip(1).flatten().next().map_or(Version::Unknown, |one| named_by(one.as_str()))
        }
        None if pattern!(r"^(\d[\w.+-]*|[\[(][\w.+, -]+[\])])$").is_match(content) => Version::Written(range),
        None => Version::Unknown,
    }
}

/// Of the string or the variable that starts here.
fn expression_at(text: &str, start: usize) -> Version {
    let form = pattern!(
        r#"^(?:["']((?:\$\{[^}\n]*\}|[^"'\n])*)["']|([A-Za-z_][\w.]*(?:\(\)|[(\[]["'][\w.-]+["'][)\]])?))"#
    );
    match form.captures(text.get(start..).unwrap_or_default()).map(|found| (found.get(1), found.get(2))) {
        Some((Some(string), _)) => in_string(text, start + string.start()..start + string.end()),
        Some((_, Some(variable))) => named_by(variable.as_str()),
        _ => Version::Unknown,
    }
}

pub fn in_script(script: &str) -> Mentions {
    let text = &without_comments(script);
    let mut packages = Vec::new();
    let coordinates = pattern!(
        r#"(?x) (?<call>(?i:implementation|api|only|processor|kapt|ksp|compile|runtime)[\ \t]*\(?\s*)?
          ["'](?<name>[A-Za-z][\w.-]*:[A-Za-z][\w.-]*)
          (?: :(?<version>\$\{[^}\n]*\}|[^"':@!\n]+) (?:!!)? (?::[\w-]+)? (?:@\w+)? ["'] | (?<sum>:["']\s*\+\s*) | ["'] )"#
    );
    for found in coordinates.captures_iter(text) {
        let Some(name) = found.name("name") else { continue };
        let version = match (found.name("version"), found.name("sum")) {
            (Some(version), _) => in_string(text, version.range()),
            (_, Some(sum)) => expression_at(text, sum.end()),
            _ => Version::Absent(name.end()),
        };
        // The path of a task or of a project looks much the same.
        if found.name("call").is_some() || matches!(version, Version::Written(_) | Version::Named(_)) {
            packages.push((name.as_str().to_owned(), version));
        }
    }
    let by_keys = pattern!(
        r#"\bgroup\s*[:=]\s*["']([\w.-]+)["']\s*,\s*name\s*[:=]\s*["']([\w.-]+)["']\s*,\s*version\s*[:=]\s*"#
    );
    let end_of = |found: &Captures| found.get(0).map_or(0, |whole| whole.end());
    packages.extend(by_keys.captures_iter(text).map(|found| {
        let (_, [group, artifact]) = found.extract();
        (format!("{group}:{artifact}"), expression_at(text, end_of(&found)))
    }));
    let plugin =
        pattern!(r#"\b(id|kotlin)[ \t]*\(?[ \t]*["']([\w.-]+)["'][ \t]*\)?[ \t]*\.?version[ \t]*\(?[ \t]*"#);
    packages.extend(plugin.captures_iter(text).map(|found| {
        let (_, [call, id]) = found.extract();
        let start = if call == "kotlin" { "org.jetbrains.kotlin." } else { "" };
        (marker_of(&format!("{start}{id}")), expression_at(text, end_of(&found)))
    }));
    let definition = pattern!(
        r#"(?x) (?: \b(\w+)(?:\s*:\s*String)?\s*(?:[=:]|\ by\ extra\s*[({]) | ["']([\w.-]+)["']\s*(?:\]\s*=|[,:]|to\b) )
          \s*["'](\d[\w.+-]*)["']"#
    );
    let values = definition.captures_iter(text).filter_map(|found| {
        Some((found.get(1).or(found.get(2))?.as_str().to_owned(), found.get(3)?.range()))
    });
    Mentions { packages, values: values.collect() }
}

pub fn in_properties(text: &str) -> Mentions {
    let lines = pattern!(r"(?m)^[ \t]*([\w.-]+)[ \t]*[=:][ \t]*(\d[\w.+-]*)[ \t\r]*$").captures_iter(text);
    let values = lines.filter_map(|found| Some((found.get(1)?.as_str().to_owned(), found.get(2)?.range())));
    Mentions { packages: Vec::new(), values: values.collect() }
}

pub fn in_catalog(path: &str, text: &str) -> Result<Mentions, Fault> {
    let document: Document<String> = formats::toml(path, text)?;
    let entries = |table: &str| {
        document.get(table).and_then(Item::as_table_like).into_iter().flat_map(|all| all.iter())
    };
    // Where the end of a string is, unless it is written with escapes.
    let place_of = |item: &Item, end: &str| {
        let span = item.span()?;
        let start = span.start + text.get(span)?.rfind(end).filter(|_| !end.is_empty())?;
        Some(start..start + end.len())
    };
    let written = |version: &Item| {
        let plain =
            ["strictly", "require", "prefer"].iter().find_map(|key| version.get(key)).unwrap_or(version);
        place_of(plain, plain.as_str()?.trim_end_matches("!!"))
    };
    let version_of = |entry: &Item| match entry.get("version").map(|version| (version.get("ref"), version)) {
        Some((Some(alias), _)) => Version::Named(catalog_key(alias.as_str().unwrap_or_default())),
        Some((None, version)) => written(version).map_or(Version::Unknown, Version::Written),
        None => Version::Unknown,
    };
    // The name, which has this many parts, and the version.
    let read = |entry: &Item, parts: usize| {
        let field = |key| entry.get(key).and_then(Item::as_str);
        let Some(short) = entry.as_str() else {
            let by_parts = || Some(format!("{}:{}", field("group")?, field("name")?));
            return Some((
                field("module").or(field("id")).map(str::to_owned).or_else(by_parts)?,
                version_of(entry),
            ));
        };
        let words: Vec<&str> = short.split(':').collect();
        let version = words.get(parts).and_then(|version| place_of(entry, version.trim_end_matches("!!")));
        Some((words.get(..parts)?.join(":"), version.map_or(Version::Unknown, Version::Written)))
    };
    let libraries = entries("libraries").filter_map(|(_, entry)| read(entry, 2));
    let plugins = entries("plugins").filter_map(|(_, entry)| read(entry, 1));
    let values =
        entries("versions").filter_map(|(alias, version)| Some((catalog_key(alias), written(version)?)));
    Ok(Mentions {
        packages: libraries.chain(plugins.map(|(id, version)| (marker_of(&id), version))).collect(),
        values: values.collect(),
    })
}
