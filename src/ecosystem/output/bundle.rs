//! The one file in which the step script gathers a step's reports.
//!
//! Each part is the byte 0x1E, a file name, a line feed and that file's content. The last part is
//! named by the step's marker, which shows that the bundle is whole and this step's own.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Report, go_test, jest, junit, libtest};
use crate::evidence::{TestCase, TestStatus, Tests};
use crate::text::{abridge, clip, printable};

type Format = (&'static str, fn(&str) -> Report);
/// Runners' own formats, by the ending of the file's name.
const FORMATS: [Format; 4] = [
    (".jest.json", jest::read),
    (".go.json", go_test::read),
    (".junit.xml", junit::read),
    (".libtest", libtest::read),
];
const MESSAGE_BYTES: usize = 4000;
const NAME_BYTES: usize = 1000;

/// For each package, the versions that the project's code resolves. Empty when it is not installed.
pub type Installed = BTreeMap<String, BTreeSet<String>>;

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    pub tests: Tests,
    /// `None` when the versions could not be read.
    pub installed: Option<Installed>,
    /// The version of the language's own toolchain.
    pub toolchain: Option<String>,
    /// For each member of a workspace, a digest of all that it depends on.
    pub members: BTreeMap<String, String>,
}

/// A line of a `.jsonl` report, as the harness's reporters write it.
#[derive(Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Line {
    Start,
    Test(TestCase),
    End,
    Version { name: String, version: String },
    VersionsRead,
    Toolchain { version: String },
    Member { folder: String, digest: String },
}

#[derive(Default)]
struct Reader {
    cases: Vec<TestCase>,
    runners: usize,
    finished: usize,
    damaged: bool,
    installed: Installed,
    versions_read: bool,
    toolchain: Option<String>,
    members: BTreeMap<String, String>,
}

impl Bundle {
    /// For a step that left no usable bundle.
    pub fn missing() -> Self {
        Self { tests: Tests::Listed { cases: Vec::new(), complete: false }, ..Self::default() }
    }

    pub fn parse(bytes: &[u8], marker: &str) -> Self {
        let text = String::from_utf8_lossy(bytes);
        let Some(text) = text.strip_suffix(&format!("\x1e{marker}\n")) else { return Self::missing() };
        let mut reader = Reader::default();
        for (name, content) in text.split('\x1e').filter_map(|part| part.split_once('\n')) {
            if name.ends_with(".jsonl") {
                content.lines().for_each(|line| reader.read_line(line));
            } else if let Some((_, read)) = FORMATS.iter().find(|(ending, _)| name.ends_with(ending)) {
                let report = read(content);
                reader.runners += 1;
                reader.finished += usize::from(report.complete);
                report.cases.iter().for_each(|case| reader.add(case));
            }
        }
        let complete = reader.runners == reader.finished && !reader.damaged;
        let tests = match reader.runners {
            0 if complete => Tests::NotReported,
            _ => Tests::Listed { cases: reader.cases, complete },
        };
        Self {
            tests,
            installed: reader.versions_read.then_some(reader.installed),
            toolchain: reader.toolchain,
            members: reader.members,
        }
    }
}

impl Reader {
    fn read_line(&mut self, line: &str) {
        match serde_json::from_str(line) {
            Ok(Line::Start) => self.runners += 1,
            Ok(Line::End) => self.finished += 1,
            Ok(Line::Test(case)) => self.add(&case),
            Ok(Line::Version { name, version }) => {
                self.installed.entry(name).or_default().insert(clip(&one_line(&version), 200));
            }
            Ok(Line::VersionsRead) => self.versions_read = true,
            Ok(Line::Toolchain { version }) => self.toolchain = Some(clip(&one_line(&version), 200)),
            Ok(Line::Member { folder, digest }) => drop(self.members.insert(folder, digest)),
            Err(_) => self.damaged = true,
        }
    }

    fn add(&mut self, TestCase { file, name, status, message }: &TestCase) {
        let status = *status;
        let message = if status == TestStatus::Failed { message } else { "" };
        self.cases.push(TestCase {
            file: clip(&one_line(file.strip_prefix("/work/").unwrap_or(file)), NAME_BYTES),
            name: clip(&one_line(name), NAME_BYTES),
            status,
            message: abridge(printable(message).trim(), MESSAGE_BYTES),
        });
    }
}

fn one_line(text: &str) -> String {
    printable(text).replace(['\n', '\t'], " ")
}

#[cfg(test)]
mod tests {
    use super::*;

    const LINES: &str = r#"{"kind":"start"}
{"kind":"test","file":"/work/a.js","name":"x\n\u001b[31my","status":"failed","message":" boom "}
{"kind":"end"}
"#;

    fn listed(bundle: &str) -> (Vec<TestCase>, bool) {
        match Bundle::parse(bundle.as_bytes(), "m").tests {
            Tests::Listed { cases, complete } => (cases, complete),
            other => panic!("{other:?}"),
        }
    }

    #[test]
    fn reads_the_harness_format() {
        let case = TestCase {
            file: "a.js".into(),
            name: "x y".into(),
            status: TestStatus::Failed,
            message: "boom".into(),
        };
        assert_eq!(listed(&format!("\x1e1.jsonl\n{LINES}\x1em\n")), (vec![case], true));
    }

    #[test]
    fn a_report_counts_only_when_whole_and_the_steps_own() {
        assert_eq!(listed(&format!("\x1e1.jsonl\n{LINES}\x1eother\n")), (vec![], false));
        assert!(!listed(&format!("\x1e1.jsonl\n{LINES}{{\"kind\":\"start\"}}\n\x1em\n")).1);
        assert!(!listed(&format!("\x1e1.jsonl\n{LINES}{{\"kind\":\"te\x1em\n")).1);
        assert!(!listed(&format!("\x1e1.jsonl\n{LINES}\x1e2.jest.json\n\x1em\n")).1);
        assert_eq!(Bundle::parse(b"\x1em\n", "m"), Bundle::default());
    }

    #[test]
    fn reads_jests_format() {
        let report = r#"{"testResults":[
            {"name":"/work/a.js","status":"failed","message":"cannot load","assertionResults":[]},
            {"name":"/work/b.js","status":"passed","assertionResults":[
                {"ancestorTitles":["","s"],"title":"t\ud83d","status":"passed"},
                {"ancestorTitles":[],"title":"u","status":"todo","failureMessages":null}]}]}"#;
        let (cases, complete) = listed(&format!("\x1e1.jest.json\n{report}\x1em\n"));
        let seen: Vec<_> = cases.iter().map(|case| (&*case.file, &*case.name, case.status)).collect();
        let expected = [
            ("a.js", "", TestStatus::Failed),
            ("b.js", "s > t\u{fffd}", TestStatus::Passed),
            ("b.js", "u", TestStatus::Skipped),
        ];
        assert_eq!((seen, complete), (expected.to_vec(), true));
    }
}
