//! Totals from the summary lines of runners that the harness gets no report from.

use crate::evidence::Counts;
use crate::text::pattern;

/// Sums every summary in the log, as a script may run several suites.
pub fn printed_counts(log: &str) -> Option<Counts> {
    sum(log.lines())
}

/// The same without Jest's summary, for a check in which a runner reported its tests by name.
pub fn other_printed_counts(log: &str) -> Option<Counts> {
    sum(log.lines().filter(|line| !line.starts_with("Tests: ")))
}

fn sum<'a>(lines: impl Iterator<Item = &'a str>) -> Option<Counts> {
    let summaries: Vec<Counts> =
        lines.filter(|line| line.len() < 200).filter_map(|line| summary(line.trim())).collect();
    (!summaries.is_empty()).then(|| summaries.into_iter().sum())
}

fn summary(line: &str) -> Option<Counts> {
    // Jasmine gives the total, not the passes.
    if let Some(found) =
        pattern!(r"^(\d{1,7}) specs?, (\d{1,7}) failures?(?:, (\d{1,7}) pending)?").captures(line)
    {
        let [all, failed, skipped] = [1, 2, 3].map(|index| number(found.get(index)).unwrap_or(0));
        return Some(Counts { passed: all.saturating_sub(failed + skipped), failed, skipped });
    }
    // TAP and uvu: "# pass 3", "Passed: 3".
    if let Some(found) =
        pattern!(r"^(?:# (pass|fail|skip)(?:ped)?|(Passed|Skipped):) +(\d{1,7})$").captures(line)
    {
        return Some(labelled(found.get(1).or(found.get(2))?.as_str(), number(found.get(3))?));
    }
    // AVA and Mocha: "3 tests passed", "3 passing (5ms)". Jest: "Tests: 1 failed, 3 passed, 4 total".
    let is_summary = pattern!(
        r"^(\d+ tests? (passed|failed|skipped)|\d+ (passing|failing|pending)( \(.*\))?|Tests: .* total)$"
    );
    let parts = pattern!(r"\b(\d{1,7}) (?:tests? )?(pass|fail|skip|pending|todo)").captures_iter(line);
    let counts = parts.filter_map(|part| Some(labelled(part.get(2)?.as_str(), number(part.get(1))?)));
    is_summary.is_match(line).then(|| counts.sum())
}

fn number(digits: Option<regex_lite::Match>) -> Option<usize> {
    digits?.as_str().parse().ok()
}

fn labelled(label: &str, count: usize) -> Counts {
    match label {
        "pass" | "Passed" => Counts { passed: count, ..Counts::default() },
        "fail" => Counts { failed: count, ..Counts::default() },
        _ => Counts { skipped: count, ..Counts::default() },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_usual_summaries() {
        for log in [
            "1..6\n# tests 6\n# pass  3\n# fail  2\n# skip 1\n",
            "  3 tests passed\n  2 tests failed\n  1 test skipped\n",
            "6 specs, 2 failures, 1 pending spec\n",
            "  3 passing (5ms)\n  1 pending\n  2 failing\n",
            "Test Suites: 1 failed, 1 total\nTests:       2 failed, 1 skipped, 3 passed, 6 total\n",
        ] {
            assert_eq!(printed_counts(log), Some(Counts { passed: 3, failed: 2, skipped: 1 }), "{log}");
        }
        assert_eq!(printed_counts("all 3 tests passed, they say\n"), None);
    }
}
