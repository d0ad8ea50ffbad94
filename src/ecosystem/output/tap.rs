//! The TAP stream of node-tap. Its top level has a point for each file. Within a file, a subtest is a test, and so is
//! an assertion that is in no subtest.

use super::Collector;
use crate::evidence::TestStatus;
use crate::text::{clip, pattern};

const INDENT: usize = 4;
const DEEPEST: usize = 20;
const NAME_BYTES: usize = 300;
const MESSAGE_BYTES: usize = 4000;

/// The stream itself, a file or a subtest, while its points come.
#[derive(Default)]
struct Level {
    name: String,
    planned: Option<usize>,
    points: usize,
    /// What its failed points say.
    message: String,
    has_failed_test: bool,
}

struct Point<'a> {
    depth: usize,
    name: &'a str,
    status: TestStatus,
}

fn point(depth: usize, line: &str) -> Option<Point<'_>> {
    let found = pattern!(r"^(not )?ok(?: \d+)?(?: -)?(?: (.*))?$").captures(line)?;
    let text = found.get(2).map_or("", |text| text.as_str());
    // A `#` in a name is escaped.
    let (name, directive) =
        text.split_once(" # ").or(text.strip_prefix("# ").map(|rest| ("", rest))).unwrap_or((text, ""));
    let status = match (pattern!(r"(?i)^(skip|todo)").is_match(directive), found.get(1)) {
        (true, _) => TestStatus::Skipped,
        (false, Some(_)) => TestStatus::Failed,
        (false, None) => TestStatus::Passed,
    };
    Some(Point { depth, name, status })
}

fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// The YAML block that follows a point, which may quote lines that look like points.
fn details<'a>(lines: &mut std::iter::Peekable<impl Iterator<Item = &'a str>>, indent: usize) -> String {
    let is_marker = |line: &str, marker: &str| indent_of(line) == indent + 2 && line.trim() == marker;
    let mut text = String::new();
    if lines.next_if(|line| is_marker(line, "---")).is_some() {
        for line in lines.take_while(|line| !is_marker(line, "...")) {
            if text.len() < MESSAGE_BYTES {
                text += &format!("{}\n", clip(line.get(indent + 2..).unwrap_or_default(), MESSAGE_BYTES));
            }
        }
    }
    text
}

pub fn read(stream: &str, tests: &mut Collector) -> bool {
    let mut levels = vec![Level::default()];
    let mut lines = stream.lines().peekable();
    while let Some(line) = lines.next() {
        let (indent, text) = (indent_of(line), line.trim());
        let depth = indent / INDENT;
        if indent % INDENT != 0 || depth >= levels.len() {
            continue;
        }
        if let Some(name) = text.strip_prefix("# Subtest").filter(|_| depth < DEEPEST) {
            levels.truncate(depth + 1);
            levels.push(Level {
                name: clip(name.trim_start_matches([':', ' ']), NAME_BYTES),
                ..Level::default()
            });
        } else if let Some(found) = pattern!(r"^1\.\.(\d{1,9})( #.*)?$").captures(text) {
            levels.get_mut(depth).into_iter().for_each(|level| level.planned = found[1].parse().ok());
        } else if let Some(point) = point(depth, text) {
            add(&point, &details(&mut lines, indent), &mut levels, tests);
        }
    }
    matches!(&levels[..], [stream] if stream.planned == Some(stream.points))
}

fn add(point: &Point, details: &str, levels: &mut Vec<Level>, tests: &mut Collector) {
    let Point { depth, name, status } = *point;
    let closed = levels.drain(depth + 1..).next();
    let has_failed = status == TestStatus::Failed;
    let message = match (&closed, has_failed) {
        (_, false) => String::new(),
        (Some(inner), true) if !inner.message.is_empty() => inner.message.clone(),
        _ => format!("{}\n{details}", clip(name, NAME_BYTES)),
    };
    let is_test = depth == 1 || (depth > 1 && (closed.is_some() || status == TestStatus::Skipped));
    if is_test {
        let outer = levels.iter().skip(2).map(|level| level.name.as_str());
        let title =
            outer.chain([if name.is_empty() { "(unnamed)" } else { name }]).collect::<Vec<_>>().join(" > ");
        tests.add(levels.get(1).map_or("", |file| &file.name), &title, status, &message);
    } else if depth == 0 && has_failed && !closed.is_some_and(|file| file.has_failed_test) {
        tests.add(name, "", status, &message);
    }
    if let Some(level) = levels.last_mut() {
        level.points += 1;
        level.has_failed_test |= has_failed && is_test;
        if level.message.len() < MESSAGE_BYTES {
            level.message += &message;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecosystem::output::outline;

    const STREAM: &str = "TAP version 14
1..2
# Subtest: test/a.js
    ok 1 - loose
    # Subtest: outer
        # Subtest: inner
            ok 1 - on port 4711
            not ok 2 - equal
              ---
              diff: |
                ok 3 - quoted
              ...

            1..2
        not ok 1 - inner # time=1ms
        ok 2 - later # SKIP not yet
        1..2
    not ok 2 - outer # time=2ms
    1..2
not ok 1 - test/a.js # time=30ms
# Subtest: test/b.js
    1..0 # no tests found
not ok 2 - test/b.js # time=9ms
  ---
  exitCode: 1
  ...
";

    #[test]
    fn reads_subtests_loose_assertions_and_files_that_crash() {
        let (cases, complete) = outline(read, STREAM);
        let failure = "Failed equal\ndiff: |\n  ok 3 - quoted";
        let expected = [
            "test/a.js::loose Passed",
            &format!("test/a.js::outer > inner {failure}"),
            "test/a.js::outer > later Skipped",
            &format!("test/a.js::outer {failure}"),
            "test/b.js:: Failed test/b.js\nexitCode: 1",
        ];
        assert_eq!((cases, complete), (expected.map(str::to_owned).to_vec(), true));
    }

    #[test]
    fn a_stream_that_is_cut_before_its_last_point_is_incomplete() {
        for end in 0..STREAM.find("not ok 2 - test/b").unwrap() {
            assert!(!outline(read, STREAM.get(..end).unwrap()).1, "{end}");
        }
    }
}
