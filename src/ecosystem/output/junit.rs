//! JUnit XML, as Surefire and many others write it. A class stands where other runners have a file.

use roxmltree::{Document, Node};

use super::{Report, case};
use crate::evidence::TestStatus;

pub fn read(xml: &str) -> Report {
    // Surefire writes control characters as references, which XML 1.0 forbids.
    let xml = crate::text::pattern!(r"&#([0-8]|1[124-9]|2\d|3[01]);").replace_all(xml, "");
    let Ok(document) = Document::parse(&xml) else { return Report { cases: Vec::new(), complete: false } };
    let read_case = |test: Node| {
        let child = |names: &[&str]| test.children().find(|child| names.contains(&child.tag_name().name()));
        let (status, message) = match child(&["failure", "error"]) {
            Some(failure) => {
                (TestStatus::Failed, failure.text().or(failure.attribute("message")).unwrap_or_default())
            }
            None if child(&["skipped"]).is_some() => (TestStatus::Skipped, ""),
            None => (TestStatus::Passed, ""),
        };
        let [class, name] = ["classname", "name"].map(|key| test.attribute(key).unwrap_or_default());
        // A class that cannot be set up is reported as a test of this name, or of its own.
        case(class, if name == "initializationError" || name == class { "" } else { name }, status, message)
    };
    Report {
        cases: document.descendants().filter(|node| node.has_tag_name("testcase")).map(read_case).collect(),
        complete: true,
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
        assert_eq!(outline(&read(xml)), ["A::a Passed", "A::b Skipped", "A::c Failed trace", "B:: Failed m"]);
        assert!(!read("<testsuite><testcase").complete);
    }
}
