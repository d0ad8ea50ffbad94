//! Reads what a step leaves behind: its bundle of reports, and its log. All of it is untrusted.

mod bundle;
mod calls;
mod collector;
mod counts;
mod deprecations;
mod diagnostics;
mod go_test;
mod jest;
mod junit;
mod libtest;
mod observed;
mod tap;

pub use bundle::{Bundle, Installed};
pub use calls::recording;
pub use counts::{other_printed_counts, printed_counts};
pub use deprecations::{Deprecations, deprecations};
pub use diagnostics::diagnostics;
pub use observed::{Inventory, Observed};

use collector::Collector;

/// Hands over what one run of a test runner reported, and returns whether that is all.
type ReadReport = fn(&str, &mut Collector) -> bool;

/// Each test on a line, and whether the report is complete.
#[cfg(test)]
fn outline(read: ReadReport, report: &str) -> (Vec<String>, bool) {
    let mut collector = Collector::default();
    let complete = read(report, &mut collector);
    let line = |case: &crate::evidence::TestCase| {
        format!("{}::{} {:?} {}", &*case.file, &*case.name, case.status, &*case.message).trim().to_owned()
    };
    (collector.finish(complete).cases().iter().map(line).collect(), complete)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::evidence::Tests;

    proptest! {
        #![proptest_config(crate::text::seeded(300))]

        #[test]
        fn noise_is_never_a_passing_report(noise in "(\n|\\{|\\}|\"kind\"|:|\"end\"|[^\x1e]){0,60}") {
            // A runner that started, and of whose end there is only this.
            let report = format!("\x1e1.jsonl\n{{\"kind\":\"start\"}}\n{noise}\n\x1emarker\n");
            prop_assume!(!noise.lines().any(|line| line.trim() == r#"{"kind":"end"}"#));
            let unfinished = Tests::Listed { cases: Default::default(), complete: false };
            prop_assert_eq!(Bundle::parse(report.as_bytes(), "marker").tests, unfinished);
            let ended = report.replace("\x1emarker", "{\"kind\":\"end\"}\n\x1emarker");
            let is_complete = matches!(Bundle::parse(ended.as_bytes(), "marker").tests, Tests::Listed { complete: true, .. });
            prop_assert!(!is_complete, "a damaged line went unnoticed");
        }

        #[test]
        fn no_report_is_complete_by_accident(noise in "(\n|test |\\.\\.\\. ok|running 1 test|<testsuite>|ok 1|# Subtest: a|    |<|\\{|\\PC){0,40}") {
            for read in [go_test::read, jest::read, junit::read, libtest::read, tap::read] {
                let (cases, complete) = outline(read, &noise);
                prop_assert!(!complete || cases.is_empty());
            }
        }

        #[test]
        fn a_count_of_any_size_is_read_or_ignored(digits in "[0-9]{1,30}") {
            let counts = printed_counts(&format!("# pass {digits}\n# pass {digits}\n# fail {digits}\n"));
            prop_assert!(counts.is_none_or(|counts| counts.total() == counts.failed * 3));
        }
    }
}
