//! One cause is one finding, at the first call that differs.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::suspect::Standing;
use super::{CallKind, Calls, Suspect};
use crate::evidence::{Observations, test_id};

/// Two values as short as this may be alike by chance.
const SHORT_BYTES: usize = 30;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct ChangedCall {
    pub file: String,
    pub line: u32,
    /// The upgraded package that it is due to. Null where the call does not tell which of several.
    pub package: Option<String>,
    pub kind: CallKind,
    pub callee: String,
    pub arguments: String,
    /// The way from the outcome to what differs, such as `.url`. Empty for all of it.
    pub part: String,
    pub before: String,
    pub after: String,
    /// Whether the after side gives it only at times.
    pub is_unsteady: bool,
    /// One that shows it. For a call outside any test, the file of tests or nothing.
    pub test: String,
}

#[derive(Default)]
pub struct Changes {
    pub changed: Vec<ChangedCall>,
    /// Those that come from a package which only tests use, and leave the repository's own results alone.
    pub of_the_tests: Vec<ChangedCall>,
    /// A difference that the reruns neither confirmed nor cleared.
    pub unsettled: Option<ChangedCall>,
}

impl Changes {
    pub fn of(seen: &Observations) -> Self {
        let Some(calls) = &seen.calls else { return Self::default() };
        let upgraded: BTreeSet<&str> = seen.upgraded().map(|package| &*package.name).collect();
        let mut changes = Self::default();
        for of_a_test in calls.suspects.chunk_by(|one, next| one.test == next.test) {
            changes.add(of_a_test, calls, &upgraded);
        }
        changes.changed.sort_by(|one, other| (&one.file, one.line).cmp(&(&other.file, other.line)));
        changes
    }

    fn add(&mut self, suspects: &[Suspect], calls: &Calls, upgraded: &BTreeSet<&str>) {
        let is_for_tests = |name: &str| calls.has_own_code && calls.only_for_tests.contains(name);
        let all_are_for_tests = !upgraded.is_empty() && upgraded.iter().all(|name| is_for_tests(name));
        let (mut has_other_inputs, mut blamed) = (all_are_for_tests, BTreeSet::new());
        let mut is_noted = false;
        for suspect in suspects.iter().filter(|suspect| suspect.standing() != Standing::Noise) {
            let (package, is_confirmed) =
                (&*suspect.place.package, suspect.standing() == Standing::Confirmed);
            has_other_inputs |= is_for_tests(package);
            let has_same_inputs = suspect.has_same_arguments && !suspect.place.has_receiver;
            let call = || ChangedCall::of(suspect, upgraded);
            if has_other_inputs && (suspect.is_in_tests || !has_same_inputs) {
                if is_confirmed && blamed.is_empty() && !std::mem::replace(&mut is_noted, true) {
                    add_once(&mut self.of_the_tests, call());
                }
            } else if !is_confirmed {
                self.unsettled.get_or_insert_with(call);
            } else if blamed.is_empty()
                || (has_same_inputs && upgraded.contains(package) && !blamed.contains(package))
            {
                blamed.insert(package);
                add_once(&mut self.changed, call());
            }
        }
    }
}

/// A place shows a cause in many tests, and a value shows at many places as it travels.
fn add_once(calls: &mut Vec<ChangedCall>, call: ChangedCall) {
    let is_same = |other: &ChangedCall| {
        (&other.file, other.line) == (&call.file, call.line)
            || (&other.package, &other.before, &other.after) == (&call.package, &call.before, &call.after)
                && call.before.len() + call.after.len() > SHORT_BYTES
    };
    if !calls.iter().any(is_same) {
        calls.push(call);
    }
}

impl ChangedCall {
    fn of(suspect: &Suspect, upgraded: &BTreeSet<&str>) -> Self {
        let Suspect { test, place, arguments, part, before, after, .. } = suspect.clone();
        let package = upgraded.get(&*place.package).or(upgraded.first().filter(|_| upgraded.len() == 1));
        Self {
            package: package.map(|name| (*name).to_owned()),
            callee: if place.kind == CallKind::Read {
                format!("{}.{}", place.callee, place.name)
            } else {
                place.callee
            },
            kind: place.kind,
            file: place.file,
            line: place.line,
            arguments,
            part,
            before,
            after,
            is_unsteady: suspect.differing < suspect.runs,
            test: test_id::display(&test.file, &test.name),
        }
    }

    pub fn place(&self) -> String {
        format!("{}:{}", self.file, self.line)
    }
}
