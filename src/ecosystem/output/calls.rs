//! Reads the calls that a side's checks recorded. `harness/calls.md` has the format.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};
use std::rc::Rc;

use flate2::read::MultiGzDecoder;

use super::collector::one_line;
use crate::evidence::calls::{Alone, Call, Place, RecordedTest, Recording, Span};

/// `gather_calls` in the harness stops at the same size.
const MOST_BYTES: u64 = 16 << 20;
/// A line may be short, and what it makes is not.
const MOST_ENTRIES: usize = 250_000;
const NAME_BYTES: usize = 1000;

#[derive(Default)]
struct Reader {
    recording: Recording,
    test: RecordedTest,
    /// The current process's, each with the place that it stands for once it has been used as one.
    values: Vec<(Rc<str>, Option<Rc<Place>>)>,
    entries: usize,
    /// Of each check.
    spans: BTreeMap<usize, Span>,
}

/// A damaged line is passed over: a process that is killed leaves half of one.
pub fn recording(compressed: &[u8]) -> Recording {
    let mut text = BufReader::new(MultiGzDecoder::new(compressed).take(MOST_BYTES));
    let (mut reader, mut line) = (Reader::default(), Vec::new());
    while reader.entries < MOST_ENTRIES && text.read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        reader.read(String::from_utf8_lossy(&line).trim_end_matches('\n'));
        line.clear();
    }
    if text.get_ref().limit() == 0 || reader.entries >= MOST_ENTRIES {
        reader.recording.is_partial = true;
        reader.recording.tests.remove(&reader.test);
    }
    for (test, calls) in &mut reader.recording.tests {
        calls.span = reader.spans.get(&test.check).copied().unwrap_or_default();
    }
    reader.recording
}

impl Reader {
    fn read(&mut self, line: &str) -> Option<()> {
        let mut fields = line.split('\t');
        let kind = fields.next()?;
        self.entries += usize::from(!matches!(kind, "cut" | "more"));
        match kind {
            "process" => {
                self.test = RecordedTest { check: fields.next()?.parse().ok()?, ..RecordedTest::default() };
                self.values.clear();
                let mut second = || fields.next()?.parse().ok();
                self.spans.insert(self.test.check, Span { from: second()?, to: second()? });
            }
            "test" => {
                let [file, name] = [fields.next()?, fields.next()?].map(|text| one_line(text, NAME_BYTES));
                self.test = RecordedTest { check: self.test.check, file, name };
                self.recording.tests.entry(self.test.clone()).or_default().alone = match fields.next()? {
                    "test" => Alone::Test,
                    "file" => Alone::File,
                    _ => Alone::No,
                };
            }
            "value" => self.values.push((fields.next().unwrap_or_default().into(), None)),
            "call" => {
                let place = self.place(fields.next()?)?;
                let (arguments, outcome) = (self.value(fields.next()?)?, self.value(fields.next()?)?);
                let after = fields.next().filter(|field| !field.is_empty());
                let arguments_after = after.map_or(Some(arguments.clone()), |field| self.value(field))?;
                if !self.recording.tests.contains_key(&self.test) {
                    self.recording.tests.insert(self.test.clone(), Default::default());
                }
                let call = Call { place, arguments, outcome, arguments_after };
                self.recording.tests.get_mut(&self.test)?.calls.push(call);
            }
            "site" => {
                let place = self.place(fields.next()?)?;
                self.recording.sites.insert(place);
            }
            "more" => self.recording.tests.entry(self.test.clone()).or_default().extensions += 1,
            "cut" => {
                self.recording.places_cut += 1;
                let (test, why) = (self.recording.tests.entry(self.test.clone()).or_default(), fields.next());
                test.is_cut_early |= why == Some("early");
                test.is_thinned |= why == Some("thin");
            }
            "crashed" => self.recording.crash = Some(one_line(fields.next().unwrap_or_default(), 300)),
            _ => {}
        }
        Some(())
    }

    fn value(&self, field: &str) -> Option<Rc<str>> {
        match field.strip_prefix('#') {
            Some(number) => Some(self.values.get(number.parse::<usize>().ok()?)?.0.clone()),
            None => Some(field.into()),
        }
    }

    fn place(&mut self, field: &str) -> Option<Rc<Place>> {
        let Some(number) = field.strip_prefix('#') else { return parse_place(field) };
        let (text, place) = self.values.get_mut(number.parse::<usize>().ok()?)?;
        if place.is_none() {
            *place = parse_place(text);
        }
        place.clone()
    }
}

fn parse_place(json: &str) -> Option<Rc<Place>> {
    let mut place: Place = serde_json::from_str(json).ok()?;
    for text in [&mut place.file, &mut place.name, &mut place.package, &mut place.callee] {
        *text = one_line(text, NAME_BYTES);
    }
    Some(Rc::new(place))
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use proptest::prelude::*;

    use super::*;

    const PLACE: &str = r#"{"kind":"call","file":"a.py","line":3}"#;

    fn read(text: &str) -> Recording {
        let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
        packed.write_all(text.as_bytes()).unwrap();
        recording(&packed.finish().unwrap())
    }

    #[test]
    fn each_process_has_values_of_its_own() {
        let process = |value| {
            format!(
                "\nprocess\t1\t5\t9\nvalue\t{PLACE}\nvalue\t{value}\ntest\tt.py\tx\ttest\ncall\t#0\t[]\t#1\t\n"
            )
        };
        let recording = read(&(process("1") + &process("2") + "call\t#0\t[]\t#2\t\ncall\t#0\t[\n"));
        let test = &recording.tests[&RecordedTest { check: 1, file: "t.py".into(), name: "x".into() }];
        assert_eq!(test.calls.iter().map(|call| &*call.outcome).collect::<Vec<_>>(), ["1", "2"]);
        assert_eq!((test.alone, test.calls[0].place.line, recording.is_partial), (Alone::Test, 3, false));
        assert_eq!(test.span, Span { from: 5, to: 9 });
    }

    #[test]
    fn a_test_keeps_how_much_room_it_had() {
        let recording = read("test\tt\ta\tno\nmore\nmore\ncut\ntest\tt\tb\tno\ncut\tearly\n");
        let rooms: Vec<_> =
            recording.tests.values().map(|test| (test.extensions, test.is_cut_early)).collect();
        assert_eq!((rooms, recording.places_cut), (vec![(2, false), (0, true)], 2));
    }

    #[test]
    fn the_test_at_the_limit_is_left_out() {
        let call = format!("call\t{PLACE}\t[]\t\"{}\"\t\n", "a".repeat(1 << 20));
        let recording = read(&format!("test\tt\twhole\tno\n{call}test\tt\tcut\tno\n{}", call.repeat(16)));
        assert!(recording.is_partial);
        assert_eq!(recording.tests.keys().map(|test| &*test.name).collect::<Vec<_>>(), ["whole"]);
    }

    proptest! {
        #![proptest_config(crate::text::seeded(200))]

        #[test]
        fn damage_costs_only_its_own_process(noise in "(\n|\t|#0|#99|call|value|test|site|\\{|\\PC){0,40}") {
            let recording = read(&format!("{noise}\nprocess\t7\ncall\t{PLACE}\t[]\t1\t\n"));
            let own = &recording.tests[&RecordedTest { check: 7, ..RecordedTest::default() }];
            prop_assert_eq!(own.calls.len(), 1);
        }
    }
}
