//! Paths within a repository, which have no leading slash. The root folder is the empty path.

use std::cell::RefCell;
use std::collections::BTreeMap;

use globset::{GlobBuilder, GlobSet};

use crate::text::pattern;

const LONGEST_GLOB: usize = 1000;
const MOST_COMPILED: usize = 32;

thread_local! {
    /// A glob is asked about many paths, and takes far longer to compile than to match.
    static COMPILED: RefCell<BTreeMap<String, GlobSet>> = RefCell::default();
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

pub fn folder_of(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders above a path, from the root down.
pub fn folders_above(path: &str) -> impl DoubleEndedIterator<Item = &str> {
    [""].into_iter().chain(path.match_indices('/').filter_map(|(end, _)| path.get(..end)))
}

/// The path that `relative` names from the folder of `file`.
pub fn beside(file: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = file.split('/').collect();
    parts.pop();
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." if parts.last().is_some_and(|last| *last != "..") => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

/// The path that `relative` names from `folder`.
pub fn from_folder(folder: &str, relative: &str) -> String {
    beside(&inside(folder, "."), relative)
}

pub fn inside(folder: &str, name: &str) -> String {
    if folder.is_empty() || name.is_empty() { format!("{folder}{name}") } else { format!("{folder}/{name}") }
}

/// The path as seen from `folder`; `None` when it is not below that.
pub fn below<'a>(folder: &str, path: &'a str) -> Option<&'a str> {
    if folder.is_empty() { Some(path) } else { path.strip_prefix(folder)?.strip_prefix('/') }
}

/// The paths that a file names by going up from its own folder, or down from it with `./`.
pub fn named_in<'a>(file: &'a str, text: &'a str) -> impl Iterator<Item = String> + 'a {
    pattern!(r#"(?:^|[\s"'=:>])(\.\.(?:/[\w.@-]*)*|\./[\w./@-]+)"#)
        .captures_iter(text)
        .filter_map(|found| Some(beside(file, found.get(1)?.as_str())))
}

/// How a command that starts in `folder` names the path.
pub fn relative(folder: &str, path: &str) -> String {
    match below(folder, path) {
        Some(path) => path.to_owned(),
        None => format!("../{}", relative(folder_of(folder), path)),
    }
}

/// Whether a command names this file: outright or by a pattern.
pub fn mentions_file(command: &str, path: &str) -> bool {
    let is_boundary = |c: char| c.is_whitespace() || "\"'=;&|()".contains(c);
    let mut words = command.split(is_boundary).map(|word| word.trim_start_matches("./"));
    words.any(|word| word == path || (word.contains('*') && word.contains('.') && matches_glob(word, path)))
}

pub fn matches_glob(glob: &str, path: &str) -> bool {
    let glob = glob.trim_start_matches("./").trim_end_matches('/');
    // Each of many globs is asked about each of many paths, and most differ in their plain start.
    let start = glob.split(['*', '?', '[', '{']).next().unwrap_or(glob);
    if start == glob || !path.starts_with(start) || glob.len() > LONGEST_GLOB {
        return path == glob;
    }
    COMPILED.with_borrow_mut(|compiled| {
        if !compiled.contains_key(glob) {
            if compiled.len() == MOST_COMPILED {
                compiled.clear();
            }
            let parsed = GlobBuilder::new(glob).literal_separator(true).build();
            compiled.insert(
                glob.to_owned(),
                parsed.and_then(|parsed| GlobSet::new([parsed])).unwrap_or_default(),
            );
        }
        compiled.get(glob).is_some_and(|set| set.is_match(path))
    })
}
