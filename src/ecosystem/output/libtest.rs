//! The output of `cargo test`. Stable Rust has no other report, so each binary's own totals check what is read.

use super::{Report, case};
use crate::evidence::{TestCase, TestStatus};
use crate::text::pattern;

pub fn read(log: &str) -> Report {
    let mut report = Report { cases: Vec::new(), complete: true };
    let mut target = String::new();
    // The tests of the binary that is running, if one is, and the one whose output is being printed.
    let mut open: Option<Vec<TestCase>> = None;
    let mut printing: Option<usize> = None;
    let group = |found: &regex_lite::Captures, index| {
        found.get(index).map_or(String::new(), |part| part.as_str().to_owned())
    };
    for line in log.lines() {
        if let Some(found) =
            pattern!(r"^ +(?:Running (?:unittests )?(\S+) \(.*/(\S+)-[0-9a-f]+\)|(Doc-tests) (\S+))$")
                .captures(line)
        {
            // The binary before crashed.
            report.complete &= open.is_none();
            report.cases.extend(open.take().unwrap_or_default());
            target = format!(
                "{}{} ({}{})",
                group(&found, 2),
                group(&found, 4),
                group(&found, 1),
                group(&found, 3)
            );
        } else if let Some(tests) = &mut open {
            if let Some(found) =
                pattern!(r"^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored").captures(line)
            {
                let count = |status| tests.iter().filter(|test| test.status == status).count().to_string();
                report.complete &= [TestStatus::Passed, TestStatus::Failed, TestStatus::Skipped].map(count)
                    == [1, 2, 3].map(|index| group(&found, index));
                report.cases.append(tests);
                (open, printing) = (None, None);
            } else if let Some(name) =
                line.strip_prefix("---- ").and_then(|rest| rest.strip_suffix(" stdout ----"))
            {
                printing = tests.iter().position(|test| test.name == name);
            } else if line == "failures:" {
                printing = None;
            } else if let Some(test) = printing.and_then(|index| tests.get_mut(index)) {
                test.message += &format!("{line}\n");
            } else if let Some(found) = pattern!(
                r"^test (.+?)(?: - (?:should panic|compile fail|compile))? \.\.\. (ok|FAILED|ignored)\b"
            )
            .captures(line)
            {
                let status = match group(&found, 2).as_str() {
                    "ok" => TestStatus::Passed,
                    "FAILED" => TestStatus::Failed,
                    _ => TestStatus::Skipped,
                };
                tests.push(case(&target, &group(&found, 1), status, ""));
            }
        } else if pattern!(r"^running \d+ tests?$").is_match(line) {
            open = Some(Vec::new());
        }
    }
    report.complete &= open.is_none();
    report.cases.extend(open.unwrap_or_default());
    report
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
        let report = read(LOG);
        let expected = [
            "dice (src/lib.rs)::a Passed",
            "dice (src/lib.rs)::b Failed test x ... ok",
            "dice (src/lib.rs)::c Skipped",
            "dice (Doc-tests)::src/lib.rs - roll (line 3) Passed",
        ];
        assert_eq!((outline(&report), report.complete), (expected.map(String::from).to_vec(), true));
    }

    #[test]
    fn a_garbled_line_or_a_crash_makes_it_incomplete() {
        assert!(!read(&LOG.replace("test a ... ok", "test a ... noise\nok")).complete);
        assert!(!read(&LOG.replace("test result: FAILED", "Segmentation fault")).complete);
    }
}
