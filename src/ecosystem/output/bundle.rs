//! The one file in which the step script gathers a step's reports.
//!
//! Each part is the byte 0x1E, a file name, a line feed and that file's content. The last part is
//! named by the step's marker, which shows that the bundle is whole and this step's own.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::collector::{Collector, one_line};
use super::observed::{FactReader, Observed};
use super::{ReadReport, go_test, jest, junit, libtest, tap};
use crate::evidence::{Cases, ReportLimit, TestStatus, Tests};

/// Runners' own formats, by the ending of the file's name.
const FORMATS: [(&str, ReadReport); 5] = [
    (".jest.json", jest::read),
    (".go.json", go_test::read),
    (".junit.xml", junit::read),
    (".libtest", libtest::read),
    (".tap", tap::read),
];
const VERSION_BYTES: usize = 200;
/// Of versions and members together.
const MOST_FACTS: usize = 50_000;

/// For each package, the versions that the project's code resolves. Empty when it is not installed.
pub type Installed = BTreeMap<String, BTreeSet<String>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Bundle {
    pub tests: Tests,
    /// `None` when the versions could not be read.
    pub installed: Option<Installed>,
    /// The version of the language's own toolchain.
    pub toolchain: Option<String>,
    /// For each member of a workspace, a digest of all that it depends on.
    pub members: BTreeMap<String, String>,
    #[serde(default)]
    pub observed: Observed,
}

/// A line of a `.jsonl` report, as the harness's reporters write it.
/// No tagged enum, for which serde would first copy all of the line, at many times its size.
#[derive(Deserialize)]
struct Line {
    kind: LineKind,
    file: Option<String>,
    name: Option<String>,
    status: Option<TestStatus>,
    #[serde(default)]
    message: String,
    version: Option<String>,
    folder: Option<String>,
    digest: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum LineKind {
    Start,
    Test,
    End,
    Version,
    VersionsRead,
    Toolchain,
    Member,
}

#[derive(Default)]
struct Reader {
    tests: Collector,
    observed: FactReader,
    facts: usize,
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
        Self { tests: Tests::Listed { cases: Cases::default(), complete: false }, ..Self::default() }
    }

    pub fn too_large() -> Self {
        Self { tests: Tests::OverLimit(ReportLimit::Bytes), ..Self::default() }
    }

    pub fn parse(bytes: &[u8], marker: &str) -> Self {
        let text = as_text(bytes);
        let Some(text) = text.strip_suffix(&format!("\x1e{marker}\n")) else { return Self::missing() };
        let mut reader = Reader::default();
        for (name, content) in text.split('\x1e').filter_map(|part| part.split_once('\n')) {
            if name.ends_with(".jsonl") {
                for line in content.lines() {
                    reader.damaged |= reader.read_line(line).is_none();
                }
            } else if name.ends_with(".facts") {
                reader.observed.read(content);
            } else if let Some((_, read)) = FORMATS.iter().find(|(ending, _)| name.ends_with(ending)) {
                reader.runners += 1;
                reader.finished += usize::from(read(content, &mut reader.tests));
            }
        }
        if reader.facts > MOST_FACTS {
            return Self::too_large();
        }
        let complete = reader.runners == reader.finished && !reader.damaged;
        let tests = match reader.runners {
            0 if complete => Tests::NotReported,
            _ => reader.tests.finish(complete),
        };
        Self {
            tests,
            installed: reader.versions_read.then_some(reader.installed),
            toolchain: reader.toolchain,
            members: reader.members,
            observed: reader.observed.finish(),
        }
    }
}

impl Reader {
    /// `None` for a damaged line.
    fn read_line(&mut self, line: &str) -> Option<()> {
        let Line { kind, file, name, status, message, version, folder, digest } =
            serde_json::from_str(line).ok()?;
        let version = version.map(|version| one_line(&version, VERSION_BYTES));
        self.facts += usize::from(matches!(kind, LineKind::Version | LineKind::Member));
        match kind {
            LineKind::Start => self.runners += 1,
            LineKind::End => self.finished += 1,
            LineKind::Test => self.tests.add(&file?, &name?, status?, &message),
            LineKind::Version | LineKind::Member if self.facts > MOST_FACTS => {}
            LineKind::Version => self.installed.entry(name?).or_default().extend([version?]),
            LineKind::VersionsRead => self.versions_read = true,
            LineKind::Toolchain => self.toolchain = Some(version?),
            LineKind::Member => drop(self.members.insert(folder?, digest?)),
        }
        Some(())
    }
}

/// With `?` for what is no UTF-8: the usual replacement has three bytes, and could triple the size.
fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    let parts = bytes
        .utf8_chunks()
        .flat_map(|chunk| [chunk.valid(), if chunk.invalid().is_empty() { "" } else { "?" }]);
    str::from_utf8(bytes).map_or_else(|_| Cow::Owned(parts.collect()), Cow::Borrowed)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::evidence::TestCase;

    const LINES: &str = r#"{"kind":"start"}
{"kind":"test","file":"/work/a.js","name":"x\n\u001b[31my","status":"failed","message":" boom "}
{"kind":"end"}
"#;

    fn listed(bundle: &str) -> (Vec<TestCase>, bool) {
        match Bundle::parse(bundle.as_bytes(), "m").tests {
            Tests::Listed { cases, complete } => (cases.to_vec(), complete),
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
    fn bytes_that_are_no_text_spoil_only_their_place() {
        let bundle = [b"\x1e1.jsonl\n", LINES.replace("a.js", "a\0.js").as_bytes(), b"\x1em\n"].concat();
        let bundle: Vec<u8> = bundle.into_iter().map(|byte| if byte == 0 { 0xFF } else { byte }).collect();
        assert_eq!(&*Bundle::parse(&bundle, "m").tests.cases()[0].file, "a?.js");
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
