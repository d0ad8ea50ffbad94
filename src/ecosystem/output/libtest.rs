//! The output of `cargo test`. Stable Rust has no other report, so each binary's own totals check what is read.

use std::collections::BTreeMap;

use super::Collector;
use crate::evidence::{Counts, MOST_TESTS, TestStatus};
use crate::text::pattern;

/// The test binary that is running.
#[derive(Default)]
struct Binary<'a> {
    tests: Vec<(&'a str, TestStatus)>,
    outputs: BTreeMap<&'a str, String>,
    /// The test whose output is being printed.
    printing: Option<&'a str>,
}

pub fn read(log: &str, tests: &mut Collector) -> bool {
    let (mut complete, mut target) = (true, String::new());
    let mut open: Option<Binary> = None;
    for line in log.lines() {
        if let Some(next) = target_in(line) {
            // The binary before crashed.
            complete &= open.take().map(|binary| binary.report(&target, tests)).is_none();
            target = next;
        } else if let Some(totals) = totals_in(line) {
            complete &= open.take().is_none_or(|binary| binary.report(&target, tests) == totals);
        } else if let Some(binary) = &mut open {
            binary.read_line(line);
        } else if line.starts_with("running ") && pattern!(r"^running \d+ tests?$").is_match(line) {
            open = Some(Binary::default());
        }
    }
    open.map(|binary| binary.report(&target, tests)).is_none() && complete
}

fn target_in(line: &str) -> Option<String> {
    let form = pattern!(r"^ +(?:Running (?:unittests )?(\S+) \(.*/(\S+)-[0-9a-f]+\)|(Doc-tests) (\S+))$");
    let found = line.starts_with(' ').then(|| form.captures(line))??;
    let [source, binary, doctests, library] =
        [1, 2, 3, 4].map(|index| found.get(index).map_or("", |part| part.as_str()));
    Some(format!("{binary}{library} ({source}{doctests})"))
}

fn totals_in(line: &str) -> Option<Counts> {
    let form = pattern!(r"^\w+\. (\d+) passed; (\d+) failed; (\d+) ignored");
    let (_, counts) = form.captures(line.strip_prefix("test result: ")?)?.extract();
    let [passed, failed, skipped] = counts.map(|count| count.parse().unwrap_or(usize::MAX));
    Some(Counts { passed, failed, skipped })
}

/// `test NAME ... ok`. A pattern would take longer over these lines than all else that is done with the tests.
fn result_in(line: &str) -> Option<(&str, TestStatus)> {
    let line = line.strip_prefix("test ")?;
    line.match_indices(" ... ").find_map(|(end, dots)| {
        let (name, rest) = (line.get(..end)?, line.get(end + dots.len()..)?);
        let status = match rest.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').next()? {
            "ok" => TestStatus::Passed,
            "FAILED" => TestStatus::Failed,
            "ignored" => TestStatus::Skipped,
            _ => return None,
        };
        let modes = [" - should panic", " - compile fail", " - compile"];
        let name = modes.iter().find_map(|mode| name.strip_suffix(mode)).unwrap_or(name);
        (!name.is_empty()).then_some((name, status))
    })
}

impl<'a> Binary<'a> {
    fn read_line(&mut self, line: &'a str) {
        if let Some(name) = line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----")) {
            self.printing = Some(name);
        } else if line == "failures:" {
            self.printing = None;
        } else if self.tests.len().max(self.outputs.len()) > MOST_TESTS {
            // Enough for the collector to see that there are too many, or the totals that some are missing.
        } else if let Some(name) = self.printing {
            self.outputs.entry(name).or_default().extend([line, "\n"]);
        } else {
            self.tests.extend(result_in(line));
        }
    }

    fn report(mut self, target: &str, tests: &mut Collector) -> Counts {
        let mut counts = Counts::default();
        for (name, status) in self.tests {
            tests.add(target, name, status, &self.outputs.remove(name).unwrap_or_default());
            counts.record(status);
        }
        counts
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecosystem::output::outline;

    const LOG: &str = "     Running unittests src/lib.rs (/t/debug/deps/dice-0123abc)

running 3 tests
test a ... ok
test b - should panic ... FAILED
test c ... ignored, slow

failures:

---- b stdout ----
test x ... ok

failures:
    b

test result: FAILED. 1 passed; 1 failed; 1 ignored; 0 measured
   Doc-tests dice

running 1 test
test src/lib.rs - roll (line 3) ... ok

test result: ok. 1 passed; 0 failed; 0 ignored; 0 measured";

    #[test]
    fn reads_unit_tests_and_doctests() {
        let expected = [
            "dice (src/lib.rs)::a Passed",
            "dice (src/lib.rs)::b Failed test x ... ok",
            "dice (src/lib.rs)::c Skipped",
            "dice (Doc-tests)::src/lib.rs - roll (line 3) Passed",
        ];
        assert_eq!(outline(read, LOG), (expected.map(String::from).to_vec(), true));
    }

    #[test]
    fn a_garbled_line_or_a_crash_makes_it_incomplete() {
        assert!(!outline(read, &LOG.replace("test a ... ok", "test a ... noise\nok")).1);
        assert!(!outline(read, &LOG.replace("test result: FAILED", "Segmentation fault")).1);
    }
}
