//! The events of `go test -json`. A package stands where other runners have a file.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;

use super::Collector;
use crate::evidence::{Cause, MOST_TESTS, TestStatus};
use crate::text::abridge;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Event {
    action: String,
    package: String,
    test: String,
    output: String,
    /// Of a build's output, and of the package that failed for it.
    import_path: String,
    failed_build: String,
}

pub fn read(events: &str, tests: &mut Collector) -> bool {
    let mut outputs: BTreeMap<(String, String), String> = BTreeMap::new();
    let mut running: BTreeSet<(String, String)> = BTreeSet::new();
    let mut explained: BTreeSet<String> = BTreeSet::new();
    // A test fails with its subtests, and says nothing itself. So it takes the sign of a cause if each of them has one.
    let mut signs: BTreeMap<(String, String), Option<&str>> = BTreeMap::new();
    // Older releases print build errors between the events, as plain text.
    for event in events.lines().filter_map(|line| serde_json::from_str::<Event>(line).ok()) {
        if running.len().max(outputs.len()).max(signs.len()) > 2 * MOST_TESTS {
            return false;
        }
        let key = (event.package.clone(), event.test.clone());
        let status = match event.action.as_str() {
            "pass" => TestStatus::Passed,
            "fail" => TestStatus::Failed,
            "skip" => TestStatus::Skipped,
            "build-output" => {
                *outputs.entry((event.import_path, String::new())).or_default() += &event.output;
                continue;
            }
            "start" | "run" | "output" => {
                running.extend(
                    [(event.package, String::new())]
                        .into_iter()
                        .chain((event.action == "run").then(|| key.clone())),
                );
                if !["=== ", "--- "].iter().any(|frame| event.output.trim_start().starts_with(frame)) {
                    *outputs.entry(key).or_default() += &event.output;
                }
                continue;
            }
            _ => continue,
        };
        running.remove(&key);
        let mut output = outputs.remove(&key).unwrap_or_default();
        if !event.test.is_empty() {
            if status == TestStatus::Failed {
                explained.insert(event.package.clone());
                output.extend(signs.remove(&key).flatten().filter(|_| output.trim().is_empty()));
                if let Some((parent, _)) = event.test.rsplit_once('/') {
                    let sign = Cause::sign_in(&output);
                    let shared = signs.entry((event.package.clone(), parent.to_owned())).or_insert(sign);
                    *shared = shared.and(sign);
                }
            }
            tests.add(&event.package, &event.test, status, &output);
            continue;
        }
        // A test that panics in another goroutine, or exits, gets no result of its own.
        let of_package = key..(format!("{}\0", event.package), String::new());
        for cut_off in running.extract_if(of_package, |_| true) {
            tests.add(
                &cut_off.0,
                &cut_off.1,
                TestStatus::Failed,
                &outputs.remove(&cut_off).unwrap_or_default(),
            );
        }
        if status == TestStatus::Failed && !explained.contains(&event.package) {
            // Any number of packages may fail for one build.
            let build = outputs.get(&(event.failed_build, String::new())).map_or("", String::as_str);
            output.insert_str(0, &abridge(build, 4000));
            tests.add(&event.package, "", status, &output);
        }
    }
    running.is_empty()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecosystem::output::outline;

    const EVENTS: &str = r#"{"ImportPath":"b [b.test]","Action":"build-output","Output":"b.go:1:1: undefined: x\n"}
{"Action":"run","Package":"a","Test":"TestA"}
{"Action":"run","Package":"a","Test":"TestA/sub"}
{"Action":"output","Package":"a","Test":"TestA/sub","Output":"=== RUN   TestA/sub\n"}
{"Action":"output","Package":"a","Test":"TestA/sub","Output":"got 1\n"}
{"Action":"fail","Package":"a","Test":"TestA/sub"}
{"Action":"fail","Package":"a","Test":"TestA"}
{"Action":"fail","Package":"b","FailedBuild":"b [b.test]"}
{"Action":"skip","Package":"c"}
{"Action":"fail","Package":"a"}"#;

    #[test]
    fn a_test_needs_the_network_if_each_of_its_failed_subtests_does() {
        let events = EVENTS.replace("got 1", "network is unreachable");
        assert_eq!(outline(read, &events).0[1], "a::TestA Failed network is unreachable");
        let other = format!("{}\n{events}", r#"{"Action":"fail","Package":"a","Test":"TestA/other"}"#);
        assert_eq!(outline(read, &other).0[2], "a::TestA Failed");
    }

    #[test]
    fn reads_subtests_and_failed_builds() {
        let (cases, complete) = outline(read, EVENTS);
        assert_eq!(
            cases,
            ["a::TestA/sub Failed got 1", "a::TestA Failed", "b:: Failed b.go:1:1: undefined: x"]
        );
        assert!(complete);
        assert!(!outline(read, EVENTS.rsplit_once('\n').unwrap().0).1);
    }
}
