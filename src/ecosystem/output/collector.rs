//! Takes the tests from the readers of reports, and keeps no more of them than a Worker's memory holds.

use crate::evidence::{Cause, MOST_TESTS, ReportLimit, TestCase, TestStatus, Tests, Text};
use crate::text::{abridge, clip, printable};

const NAME_BYTES: usize = 1000;
const MESSAGE_BYTES: usize = 4000;
const BRIEF_MESSAGE_BYTES: usize = 120;
/// Past this many bytes of messages, each keeps only its start; past twice as many, not even that.
const WHOLE_MESSAGES_BYTES: usize = 1 << 20;
/// A report may name a long file or suite once for all its tests, and each of their ids has it.
const MOST_ID_BYTES: usize = 200 * MOST_TESTS;

#[derive(Default)]
pub struct Collector {
    cases: Vec<TestCase>,
    id_bytes: usize,
    message_bytes: usize,
    over_limit: Option<ReportLimit>,
}

impl Collector {
    pub fn add(&mut self, file: &str, name: &str, status: TestStatus, message: &str) {
        if self.cases.len() == MOST_TESTS {
            self.over_limit = Some(ReportLimit::Tests);
        } else if self.id_bytes > MOST_ID_BYTES {
            self.over_limit = Some(ReportLimit::Bytes);
        } else {
            let file = one_line(file.strip_prefix("/work/").unwrap_or(file), NAME_BYTES);
            let last_file = self.cases.last().map(|last| &last.file).filter(|last| ***last == file);
            let file = last_file.cloned().unwrap_or_else(|| file.into());
            let name = Text::from(one_line(name, NAME_BYTES));
            let message = if status == TestStatus::Failed { self.message(message) } else { Text::default() };
            self.id_bytes += file.len() + name.len();
            self.cases.push(TestCase { file, name, status, message });
        }
    }

    fn message(&mut self, text: &str) -> Text {
        let whole = abridge(printable(&abridge(text, 16 * MESSAGE_BYTES)).trim(), MESSAGE_BYTES);
        let kept = match self.message_bytes / WHOLE_MESSAGES_BYTES {
            0 => whole,
            past => {
                let start = if past == 1 { clip(&whole, BRIEF_MESSAGE_BYTES) } else { String::new() };
                // The rules read from a message whether the sandbox is what failed.
                format!("{start}\n{}", Cause::sign_in(&whole).unwrap_or_default()).trim().to_owned()
            }
        };
        self.message_bytes += kept.len();
        kept.into()
    }

    pub fn finish(self, complete: bool) -> Tests {
        self.over_limit.map_or_else(|| Tests::Listed { cases: self.cases.into(), complete }, Tests::OverLimit)
    }
}

pub fn one_line(text: &str, limit: usize) -> String {
    // Escape sequences may take up most of it.
    let start = text.get(..text.floor_char_boundary(4 * limit)).unwrap_or(text);
    clip(&printable(start).replace(['\n', '\t'], " "), limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collected(count: usize, file: &str, status: TestStatus, message: &str) -> Tests {
        let mut collector = Collector::default();
        (0..count).for_each(|_| collector.add(file, "x", status, message));
        collector.finish(true)
    }

    #[test]
    fn stops_at_its_limits() {
        let passing = |count, file| collected(count, file, TestStatus::Passed, "");
        assert_eq!(passing(MOST_TESTS, "a").cases().len(), MOST_TESTS);
        assert_eq!(passing(MOST_TESTS + 1, "a"), Tests::OverLimit(ReportLimit::Tests));
        assert_eq!(passing(21_000, &"a".repeat(1000)), Tests::OverLimit(ReportLimit::Bytes));
    }

    #[test]
    fn many_messages_are_cut_but_keep_their_cause() {
        let message = format!("{} ENETUNREACH", "a".repeat(3000));
        let tests = collected(500, "a", TestStatus::Failed, &message);
        let (first, last) = (&tests.cases()[0].message, &tests.cases()[499].message);
        assert_eq!(**first, message);
        assert_eq!((last.len() < 200, Cause::of(last)), (true, Cause::Network));
    }
}
