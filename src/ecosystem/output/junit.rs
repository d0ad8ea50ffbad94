//! JUnit XML, as Surefire and many others write it. A class stands where other runners have a file.

use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use super::Collector;
use crate::ecosystem::formats::DEEPEST;
use crate::evidence::TestStatus;

struct OpenTest {
    depth: usize,
    class: String,
    name: String,
    status: TestStatus,
    /// The failure's `message`, and its text.
    summary: String,
    text: String,
    is_in_failure: bool,
}

/// As a stream, since a tree of the document could take tens of times its size.
pub fn read(xml: &str, tests: &mut Collector) -> bool {
    let mut reader = Reader::from_str(xml);
    reader.config_mut().expand_empty_elements = true;
    let (mut depth, mut has_root) = (0, false);
    let mut open: Option<OpenTest> = None;
    loop {
        let Ok(event) = reader.read_event() else { return false };
        match (event, &mut open) {
            (Event::Eof, _) => return has_root && depth == 0,
            (Event::Start(_), _) if depth == DEEPEST => return false,
            (Event::Start(element), open) => {
                (depth, has_root) = (depth + 1, true);
                match open {
                    None if element.local_name().as_ref() == "testcase" => {
                        *open = Some(OpenTest::new(&element, depth))
                    }
                    Some(test) if depth == test.depth + 1 => test.enter(&element),
                    _ => {}
                }
            }
            (Event::End(_), open) => {
                open.iter_mut().for_each(|test| test.is_in_failure = false);
                open.take_if(|test| test.depth == depth).into_iter().for_each(|test| test.report(tests));
                depth = depth.saturating_sub(1);
            }
            (Event::Text(text), Some(test)) if test.is_in_failure => test.text += &text,
            (Event::CData(text), Some(test)) if test.is_in_failure => test.text += &text,
            (Event::GeneralRef(name), Some(test)) if test.is_in_failure => {
                test.text += &unescaped(&format!("&{};", &*name))
            }
            _ => {}
        }
    }
}

/// Surefire writes control characters as references, even the one that no XML allows.
fn unescaped(text: &str) -> String {
    let text = text.replace("&#0;", "");
    quick_xml::escape::unescape(&text).map(String::from).unwrap_or(text.clone())
}

fn attribute(element: &BytesStart, name: &str) -> String {
    let mut attributes = element.attributes();
    let found = attributes.with_checks(false).map_while(Result::ok).find(|one| one.key.as_ref() == name);
    found.map(|found| unescaped(&found.value)).unwrap_or_default()
}

impl OpenTest {
    fn new(element: &BytesStart, depth: usize) -> Self {
        let [class, name] = ["classname", "name"].map(|key| attribute(element, key));
        let (summary, text) = Default::default();
        Self { depth, class, name, status: TestStatus::Passed, summary, text, is_in_failure: false }
    }

    fn enter(&mut self, child: &BytesStart) {
        match (child.local_name().as_ref(), self.status) {
            (_, TestStatus::Failed) => {}
            ("failure" | "error", _) => {
                (self.status, self.is_in_failure) = (TestStatus::Failed, true);
                self.summary = attribute(child, "message");
            }
            ("skipped", _) => self.status = TestStatus::Skipped,
            _ => {}
        }
    }

    fn report(self, tests: &mut Collector) {
        // A class that cannot be set up is reported as a test of this name, or of its own.
        let is_class = self.name == "initializationError" || self.name == self.class;
        let message = if self.text.is_empty() { &self.summary } else { &self.text };
        tests.add(&self.class, if is_class { "" } else { &self.name }, self.status, message);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecosystem::output::outline;

    #[test]
    fn reads_each_result() {
        let xml = r#"<testsuite><testcase classname="A" name="a"/><testcase classname="A" name="b"><skipped/></testcase>
            <testcase classname="A" name="c"><failure message="m"><![CDATA[trace]]>&#27;</failure></testcase>
            <testcase classname="B" name="initializationError"><error message="m"/></testcase></testsuite>"#;
        let expected = ["A::a Passed", "A::b Skipped", "A::c Failed trace", "B:: Failed m"];
        assert_eq!(outline(read, xml), (expected.map(String::from).to_vec(), true));
        let escaped = r#"<testcase classname="A" name="a&lt;&#0;"><error>1 &gt; 2</error><system-out>x</system-out></testcase>"#;
        assert_eq!(outline(read, escaped).0, ["A::a< Failed 1 > 2"]);
    }

    #[test]
    fn a_report_that_is_cut_off_or_too_deep_is_incomplete() {
        for xml in
            ["", "<testsuite><testcase", "<testsuite><testcase/>", &("<a>".repeat(65) + &"</a>".repeat(65))]
        {
            assert!(!outline(read, xml).1, "{xml}");
        }
    }
}
