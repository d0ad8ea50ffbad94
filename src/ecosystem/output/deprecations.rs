//! Deprecation warnings in a log.

use std::collections::BTreeMap;

use super::collector::one_line;
use crate::text::pattern;

const MOST_WARNINGS: usize = 200;
const LINE_BYTES: usize = 300;

/// Each as it was printed, under a key without what moves: paths, numbers and spacing.
pub type Deprecations = BTreeMap<String, String>;

pub fn deprecations(log: &str) -> Deprecations {
    let warning =
        pattern!(r"(?i)\bdeprecat(ed|ion)\b|(deprecation|future|removedin\w+|deprecated\w+)warning\b");
    // A test's own name or result, a line of quoted source, and a hint on how to see more.
    let aside = pattern!(
        r"^\s*(✔|✓|✖|✕|√|ok |not ok |--- |test |passed |failed |skipped |PASS|FAIL|at |\d*\s*\||= (note|help)|(warnings\.)?warn\()|--trace-deprecation|Recompile with"
    );
    let mut found = Deprecations::new();
    let may_warn = |line: &&str| ["eprecat", "EPRECAT", "Warning"].iter().any(|part| line.contains(part));
    for line in log.lines().filter(may_warn) {
        // A runner's marks of progress may come first, and differ in number from run to run.
        let line = one_line(&pattern!(r"^[.FES*]*\.([^/.])").replace(line.trim(), "$1"), LINE_BYTES);
        if warning.is_match(&line) && !aside.is_match(&line) && found.len() < MOST_WARNINGS {
            let key =
                pattern!(r"^[FES*]+|\S*/\S*/\S*|0x[0-9a-f]+|[\d\s]+").replace_all(&line, "").into_owned();
            found.entry(key).or_insert_with(|| line.replace("/work/", ""));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_each_tools_wording_once() {
        let log = "npm warn deprecated left-pad@1.3.0: use String.prototype.padStart()
(node:41) [DEP0040] DeprecationWarning: The `punycode` module is deprecated.
..F.(node:97) [DEP0040] DeprecationWarning: The `punycode` module is deprecated.
(Use `node --trace-deprecation ...` to show where the warning was created)
✔ a deprecated option still works (1.2ms)
  /work/a/b.py:3: RemovedInThing20Warning: Use `x`.
    warnings.warn(message, DeprecationWarning)
warning: use of deprecated function `a::b`: Renamed
  = note: `#[warn(deprecated)]` on by default
UserWarning: nothing to do with it";
        let found: Vec<_> = deprecations(log).into_values().map(|line| format!("{line:.22}")).collect();
        assert_eq!(
            found,
            [
                "(node:41) [DEP0040] De",
                "a/b.py:3: RemovedInThi",
                "npm warn deprecated le",
                "warning: use of deprec"
            ]
        );
    }
}
