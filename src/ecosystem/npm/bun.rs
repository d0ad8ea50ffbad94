//! Bun: whether a project uses it, at which version, and what its lockfile says.

use super::manifest::Manifest;
use crate::ecosystem::dependencies::VersionsByName;
use crate::ecosystem::{Survey, Wanted, is_workflow};
use crate::text::pattern;

pub const LOCKFILE: &str = "bun.lock";
/// Only Bun can read it.
pub const BINARY_LOCKFILE: &str = "bun.lockb";

fn workflows(survey: &Survey) -> impl Iterator<Item = &String> {
    survey.texts.iter().filter(|(path, _)| is_workflow(path)).map(|(_, text)| text)
}

pub fn lockfile(survey: &Survey) -> Option<&'static str> {
    [LOCKFILE, BINARY_LOCKFILE].into_iter().find(|path| survey.has(path))
}

/// For a project that also has another manager's lockfile, or none.
pub fn is_all_that_ci_uses(survey: &Survey) -> bool {
    let says = |words: &regex_lite::Regex| workflows(survey).any(|text| words.is_match(text));
    says(pattern!(r"\bbun (install|i|ci)\b"))
        && !says(pattern!(r"(?m)\b(p?npm (ci|install|i)|yarn( install)?)( --[^g].*)?$"))
}

/// As the registry takes it. `packageManager` outranks it.
pub fn version(root: &Manifest, survey: &Survey) -> String {
    let in_workflow = || {
        let setting = pattern!(r#"\bbun-version:[ \t]*["']?v?(\d[\w.]*)"#);
        workflows(survey).find_map(|text| Some(setting.captures(text)?.get(1)?.as_str().to_owned()))
    };
    let stated = [
        Wanted::pinned(survey, &[".bun-version"], "bun").map(|wanted| wanted.version),
        in_workflow(),
        root.entry("engines", "bun").map(str::to_owned),
    ];
    let is_range = |version: &String| pattern!(r"^[<>=^~]*\d[\w.<>=^~|* -]{0,40}$").is_match(version);
    stated.into_iter().flatten().find(is_range).unwrap_or_else(|| "latest".to_owned())
}

/// Bun writes a package on each line. Its key ends with the name that it is installed under.
pub fn locked(text: &str) -> VersionsByName {
    let entry = pattern!(r#"^\s*"(?:[^"]*?/)??((?:@[^/"]+/)?[^/"]+)": \["@?[^@"]+@([^"]*)""#);
    let packages = text.split_once("\"packages\": {").map_or("", |(_, rest)| rest);
    let mut versions = VersionsByName::new();
    for (_, [name, version]) in packages.lines().filter_map(|line| Some(entry.captures(line)?.extract())) {
        // Else it is a member, a path or an address.
        let is_release = version.starts_with(|first: char| first.is_ascii_digit());
        versions.entry(name.to_owned()).or_default().extend(is_release.then(|| version.to_owned()));
    }
    versions
}
