//! The tools that run a repository's tasks, and the files in which each finds them without being told.

use super::paths::mentions_file;
use crate::text::pattern;

/// Invoke's. Many an application has a module of that name too.
const ALSO_A_MODULE: &str = "tasks.py";

/// Each tool's commands, and its files in the order in which it looks for them.
const TOOLS: [(&[&str], &[&str]); 5] = [
    (&["make"], &["GNUmakefile", "makefile", "Makefile"]),
    (&["just"], &["justfile", "Justfile", ".justfile"]),
    (&["task"], &["Taskfile.yml", "taskfile.yml", "Taskfile.yaml", "taskfile.yaml"]),
    (&["gulp"], &["gulpfile.js", "gulpfile.mjs", "gulpfile.cjs", "gulpfile.ts", "gulpfile.babel.js"]),
    (&["invoke", "inv"], &[ALSO_A_MODULE]),
];

/// None for a program that is no such tool.
pub fn of(program: &str) -> &'static [&'static str] {
    TOOLS.iter().find(|(programs, _)| programs.contains(&program)).map_or(&[], |(_, files)| files)
}

/// A project's own program for starting its tests, as Django's reusable apps have.
pub fn is_test_script(name: &str) -> bool {
    pattern!(r"^run[-_]?tests?\.py$").is_match(name)
}

pub(super) fn may_hold_tasks(name: &str) -> bool {
    TOOLS.iter().any(|(_, files)| files.contains(&name))
}

pub(super) fn holds_only_tasks(name: &str) -> bool {
    may_hold_tasks(name) && name != ALSO_A_MODULE
}

/// Whether the command names the file, or starts the tool whose tasks it holds.
pub fn is_read_by(command: &str, path: &str) -> bool {
    mentions_file(command, path)
        || (may_hold_tasks(path) && command.split_whitespace().any(|word| of(word).contains(&path)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecosystem::{Interest, interest_in, is_always_part_of_tests};

    #[test]
    fn each_tools_files_are_surveyed_and_count_among_the_tests_that_it_starts() {
        for (programs, files) in TOOLS {
            for file in files {
                assert_eq!(interest_in(file), Some(Interest::Hint), "{file}");
                assert_eq!(is_always_part_of_tests(file), *file != "tasks.py", "{file}");
                assert!(programs.iter().all(|program| is_read_by(&format!("uv run {program} ci"), file)));
                assert!(!is_read_by("pytest --inventory", file));
            }
        }
    }
}
