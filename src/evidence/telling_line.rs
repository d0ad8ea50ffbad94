//! The one line of a failed attempt's output that best says why it failed.

use std::collections::BTreeSet;

use super::{Attempt, Cause, Ending, TestStatus, test_id};
use crate::text::{clip, pattern, printable, squeezed};

const LINE_BYTES: usize = 200;

/// Whether a runner says with it that there is nothing to run.
pub fn says_no_tests(line: &str) -> bool {
    pattern!(
        r"(?i)\bno (tests?|test files|specs|examples) (were )?(found|ran|specified|executed|to run)|couldn't find any (files to test|test files)|^ran 0 tests\b"
    )
    .is_match(line)
}

fn line_in(text: &str) -> Option<&str> {
    // A package manager's remarks on a script that failed, and the frames of a stack.
    let is_filler = pattern!(
        r"^(npm (error|ERR!|warn|notice)|ELIFECYCLE|error Command failed|info Visit|make(\[\d+\])?: \*\*\*|at |from \S+:\d+:in |File \x22|raise |throw |[>$] )"
    );
    let lines = || text.lines().map(str::trim).filter(|line| !line.is_empty() && !is_filler.is_match(line));
    let sign = Cause::sign_in(text);
    // Python names the exception last, pytest marks it, and Ruby puts it after the message.
    let exception =
        pattern!(r"^(E\s+)?[\w.:]*(Error|Exception)\b( \[\w+\])?:|^E\s+assert |:\d+:in .* \([A-Z][\w:]+\)$");
    let complaint = pattern!(
        r"(?i)\berror\b|\bfatal\b|\bpanicked\b|not found|cannot |could not |no such |no module |denied"
    );
    (lines().find(|line| sign.is_some_and(|sign| line.contains(sign))))
        .or_else(|| lines().find(|line| exception.is_match(line)))
        .or_else(|| lines().find(|line| complaint.is_match(line)))
}

impl Attempt {
    /// Empty for an attempt that passed.
    pub fn telling_line(&self, log: &str, ignored: &BTreeSet<String>) -> String {
        let failed = self.tests.cases().iter().find(|case| {
            case.status == TestStatus::Failed && !ignored.contains(&test_id::display(&case.file, &case.name))
        });
        if failed.is_none() && self.ending != Ending::Failed {
            return String::new();
        }
        let is_text = |line: &&str| !line.trim().is_empty();
        let of_test = failed.and_then(|case| line_in(&case.message).or(case.message.lines().find(is_text)));
        let line = of_test
            .or(self.diagnostics.first().map(|first| first.text.as_str()))
            .or_else(|| log.lines().rfind(|line| self.tests.cases().is_empty() && says_no_tests(line)))
            .or_else(|| line_in(log))
            .or_else(|| log.lines().rfind(is_text));
        shown(line.unwrap_or_default())
    }
}

/// The same for an install that failed.
pub fn telling_line_of_install(log: &str) -> String {
    // Here the package manager's own remarks are the news, but for its bookkeeping.
    let log = pattern!(r"(?m)^npm (error|ERR!) ((code|errno|syscall|path|command|A complete log)\b.*)?")
        .replace_all(log, "");
    let complaint = pattern!(r"^\s*(×|ERR_|ERESOLVE|404 )|No matching version|No solution found");
    let line = log.lines().find(|line| complaint.is_match(line)).or_else(|| line_in(&log));
    shown(line.or_else(|| log.lines().rfind(|line| !line.trim().is_empty())).unwrap_or_default())
}

fn shown(line: &str) -> String {
    let line = squeezed(&printable(line)).replace('`', "'");
    clip(line.trim_start_matches("E ").trim_start_matches("× "), LINE_BYTES)
}

/// Whether two messages differ at most in addresses, times and temporary names.
pub fn is_same_failure(one: &str, other: &str) -> bool {
    let passing = crate::text::pattern!(r"0x[0-9a-f]+|/tmp/\S+|\d+(\.\d+)? ?m?s\b|\d\d[:_]\d\d[:_]\d\d\S*");
    passing.replace_all(one, "") == passing.replace_all(other, "")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn picks_the_cause_from_a_log() {
        for (log, expected) in [
            (
                "> a@1 test\n> mocha\n\nsh: 1: mocha: not found\nnpm error code 127\n",
                "sh: 1: mocha: not found",
            ),
            (
                "Traceback (most recent call last):\n  File \"a.py\", line 1\n    raise KeyError(key)\nKeyError: 'DB_URL'\n",
                "KeyError: 'DB_URL'",
            ),
            (
                "error: x\nError: connect ECONNREFUSED 127.0.0.1:1\n",
                "Error: connect ECONNREFUSED 127.0.0.1:1",
            ),
            (
                "No tests found, exiting with code 1\nRun with `--passWithNoTests`\n",
                "No tests found, exiting with code 1",
            ),
            (
                "a.rb:4:in 'b': it is 3 (Own::Mismatch)\n\tfrom c.rb:1:in 'error'\n",
                "a.rb:4:in 'b': it is 3 (Own::Mismatch)",
            ),
            ("one\nthe `last` words\n\n", "the 'last' words"),
        ] {
            let attempt = Attempt { ending: Ending::Failed, ..Attempt::default() };
            assert_eq!(attempt.telling_line(log, &BTreeSet::new()), expected);
            assert_eq!(Attempt::default().telling_line(log, &BTreeSet::new()), "");
        }
    }
}
