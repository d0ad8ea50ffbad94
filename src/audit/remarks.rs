//! What an audit did not see.

use std::collections::{BTreeMap, BTreeSet};

use super::answers::{Plan, Planned};
use super::scope::Scope;
use super::{Language, MOST_TARGETS, some_of};
use crate::evidence::audit::Probed;
use crate::text::counted;

/// First what prevents PASS for the change as a whole, then what is only worth knowing. A target gets its own doubts.
pub fn remarks(
    scope: &Scope,
    plan: &Plan,
    lines_run: &BTreeSet<String>,
    probed: &mut [Probed],
) -> (Vec<String>, Vec<String>) {
    let (mut doubts, mut notes) = (scope.doubts.clone(), scope.notes.clone());
    if !plan.nearest_left_out.is_empty() {
        let names = some_of(&plan.nearest_left_out);
        doubts.push(format!(
            "An audit takes {MOST_TARGETS} targets, so the changes to {names} were not audited."
        ));
    }
    if !plan.further_left_out.is_empty() {
        notes.push(format!(
            "The change also reaches {}, further off; name one to audit it.",
            some_of(&plan.further_left_out)
        ));
    }
    let new: BTreeSet<&String> = plan.targets.iter().flat_map(|target| &target.new_lines).collect();
    let unrun: Vec<&String> = new.iter().copied().filter(|line| !lines_run.contains(*line)).collect();
    if !unrun.is_empty() && probed.iter().any(|one| one.target.inputs > 0) {
        let all = counted(new.len(), "new line");
        notes.push(format!("No input ran {} of head's {all}: {}.", unrun.len(), some_of(&unrun)));
    }
    for (target, doubt) in untried(plan, lines_run).into_iter().chain(unseen_results(plan, lines_run)) {
        match probed.iter_mut().find(|one| Some(&one.target.name) == target) {
            Some(one) if one.target.inputs == 0 => {}
            Some(one) => one.target.doubts.push(doubt),
            None => doubts.push(doubt),
        }
    }
    for target in plan.targets.iter().filter(|target| !target.is_reached && target.missing.is_none()) {
        notes.push(format!("No changed code was found that `{}` can run.", target.name));
    }
    notes.extend(plan.targets.iter().flat_map(|target| &target.notes).cloned().collect::<BTreeSet<_>>());
    if scope.language == Language::JavaScript && probed.iter().any(|one| !one.families.is_empty()) {
        notes.push(
            "Input families are counted without JavaScript's optimising compiler, so only steeper growth counts \
             against head."
                .to_owned(),
        );
    }
    if !plan.differing_dependencies.is_empty() {
        notes.push(format!(
            "Only one side has each of these dependencies: {}.",
            some_of(&plan.differing_dependencies)
        ));
    }
    (doubts, notes)
}

/// A clean result for one edit must not stand for another that no input ran. Each doubt comes with its target, if any.
fn untried<'a>(plan: &'a Plan, lines_run: &BTreeSet<String>) -> Vec<(Option<&'a String>, String)> {
    let is_unrun = |lines: &[String]| !lines.is_empty() && !lines.iter().any(|line| lines_run.contains(line));
    let unused: Vec<&String> = plan.changes.iter().filter(|one| !one.is_used).map(|one| &one.name).collect();
    let edited = plan.changes.iter().filter(|one| one.is_used).map(|one| (&one.name, &one.new_lines));
    // Named targets stand for the edits that they can run.
    let named = plan.targets.iter().filter(|_| plan.changes.is_empty()).flat_map(|target| {
        let edits = target.edits.iter().filter(|_| !is_unrun(&target.new_lines));
        edits.map(|one| (&one.name, &one.new_lines)).chain([(&target.name, &target.new_lines)])
    });
    let mut unrun = BTreeMap::<Option<&String>, Vec<&String>>::new();
    for (name, lines) in edited.chain(named).filter(|(_, lines)| is_unrun(lines)) {
        let runs_it = |target: &&Planned| lines.iter().all(|line| target.new_lines.contains(line));
        let target = plan.targets.iter().find(|one| one.name == *name).or(plan.targets.iter().find(runs_it));
        let names = unrun.entry(target.map(|one| &one.name)).or_default();
        names.extend((!names.contains(&name)).then_some(name));
    }
    let unused = (!unused.is_empty()).then(|| {
        (None, format!("No public function or class was found that uses the edited {}.", some_of(&unused)))
    });
    let unrun = unrun.into_iter().map(|(target, names)| {
        (target, format!("No input ran any of the new lines of {}.", some_of(&names)))
    });
    unused.into_iter().chain(unrun).collect()
}

/// Each new `return` is a result that head may give. An edit of which nothing ran has its doubt already.
fn unseen_results<'a>(plan: &'a Plan, lines_run: &BTreeSet<String>) -> Vec<(Option<&'a String>, String)> {
    let doubt = |target: &'a Planned| {
        let begun =
            target.edits.iter().filter(|one| one.new_lines.iter().any(|line| lines_run.contains(line)));
        let unrun: Vec<&String> =
            begun.flat_map(|one| &one.new_returns).filter(|line| !lines_run.contains(*line)).collect();
        (!unrun.is_empty()).then(|| {
            (Some(&target.name), format!("No input got to the new `return` at {}.", some_of(&unrun)))
        })
    };
    plan.targets.iter().filter_map(doubt).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn doubts(changes: &Value, lines_run: &[&str]) -> Vec<String> {
        let plan = json!({
            "architecture": "", "python": "", "valgrind": "", "changes": changes,
            "nearest_left_out": [], "further_left_out": [], "differing_dependencies": [],
            "targets": [{ "name": "a:f", "new_lines": ["a.py:1", "a.py:2"], "edits": [{ "name": "a:_inner", "new_lines": ["a.py:1"] }] }, { "name": "a:g", "new_lines": ["a.py:9"] }],
        });
        let (plan, lines_run) =
            (serde_json::from_value(plan).unwrap(), lines_run.iter().map(|line| (*line).to_owned()));
        let said = |(target, doubt): (Option<&String>, String)| {
            format!("{}: {doubt}", target.map_or("all", |one| one))
        };
        untried(&plan, &lines_run.collect()).into_iter().map(said).collect()
    }

    #[test]
    fn each_named_target_needs_a_new_line_that_ran() {
        assert_eq!(doubts(&json!([]), &["a.py:1"]), ["a:g: No input ran any of the new lines of `a:g`."]);
        assert!(doubts(&json!([]), &["a.py:1", "a.py:9"]).is_empty());
        assert_eq!(
            doubts(&json!([]), &["a.py:2", "a.py:9"]),
            ["a:f: No input ran any of the new lines of `a:_inner`."]
        );
    }

    #[test]
    fn each_new_return_must_be_reached() {
        let edit = json!({ "name": "a:f", "new_lines": ["a:1", "a:2", "a:3"], "new_returns": ["a:3"] });
        let plan = serde_json::from_value(json!({
            "architecture": "", "python": "", "valgrind": "", "changes": [], "targets": [{ "name": "a:f", "edits": [edit] }],
            "nearest_left_out": [], "further_left_out": [], "differing_dependencies": [],
        }))
        .unwrap();
        for (line, doubts) in [("a:1", 1), ("a:3", 0), ("b:1", 0)] {
            assert_eq!(unseen_results(&plan, &[line.to_owned()].into()).len(), doubts, "{line}");
        }
    }

    #[test]
    fn each_edit_needs_a_user_and_a_new_line_that_ran() {
        let changes = json!([
            { "name": "a:_ran", "is_used": true, "new_lines": ["a.py:1"] },
            { "name": "a:_only_shorter", "is_used": true, "new_lines": [] },
            { "name": "a:_missed", "is_used": true, "new_lines": ["a.py:2"] },
            { "name": "a:_registered", "is_used": false, "new_lines": ["a.py:20"] },
        ]);
        assert_eq!(
            doubts(&changes, &["a.py:1"]),
            [
                "all: No public function or class was found that uses the edited `a:_registered`.",
                "a:f: No input ran any of the new lines of `a:_missed`."
            ]
        );
    }
}
