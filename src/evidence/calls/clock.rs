//! Readings of the clock. They vary between runs of the before side, which is known without running it again.

use std::borrow::Cow;

use jiff::civil::DateTime;
use jiff::fmt::rfc2822::DateTimeParser;
use jiff::tz::Offset;
use regex_lite::Captures;

use crate::text::pattern;

/// When a check ran, in seconds since 1970.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Span {
    pub from: i64,
    pub to: i64,
}

impl Span {
    fn holds(self, second: i64) -> bool {
        self.from > 0 && (self.from..=self.to).contains(&second)
    }

    /// How many of its units make a second, if the number is a time in this span.
    pub fn unit_of(self, number: f64) -> Option<u32> {
        let units = [1, 1_000, 1_000_000, 1_000_000_000];
        units.into_iter().find(|unit| self.holds((number / f64::from(*unit)) as i64))
    }

    /// With one moment for every time in this span. Each keeps its form, and its number of words.
    pub fn masked(self, text: &str) -> Cow<'_, str> {
        let time = pattern!(
            r"(\d{4}-\d\d-\d\d([T ])\d\d:\d\d:\d\d)(?:\.\d+)?|([A-Z][a-z]{2}, \d\d [A-Z][a-z]{2} \d{4} \d\d:\d\d:\d\d GMT)|\b(\d{10,19}(?:\.\d+)?)\b"
        );
        time.replace_all(text, |found: &Captures| {
            let part = |index| found.get(index).map(|part| part.as_str());
            let iso = || {
                let second = Offset::UTC.to_timestamp(part(1)?.parse::<DateTime>().ok()?).ok()?.as_second();
                self.holds(second).then(|| format!("\0day{}\0time", &found[2]))
            };
            let http = || {
                let second = DateTimeParser::new().parse_timestamp(part(3)?).ok()?.as_second();
                self.holds(second).then(|| "\0weekday, \0day \0month \0year \0time GMT".to_owned())
            };
            let count = || Some(format!("\0{}", self.unit_of(part(4)?.parse().ok()?)?));
            iso().or_else(http).or_else(count).unwrap_or_else(|| found[0].to_owned())
        })
    }
}
