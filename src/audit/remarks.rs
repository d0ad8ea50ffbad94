//! What an audit did not see.

use std::collections::BTreeSet;

use super::answers::Plan;
use super::scope::Scope;
use super::{MOST_TARGETS, some_of};
use crate::text::counted;

/// First what prevents PASS, then what is only worth knowing.
pub fn remarks(scope: &Scope, plan: &Plan, lines_run: &BTreeSet<String>) -> (Vec<String>, Vec<String>) {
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
    if !unrun.is_empty() && !plan.targets.iter().all(|target| target.inputs == 0) {
        let all = counted(new.len(), "new line");
        let sentence = format!("No input ran {} of head's {all}: {}.", unrun.len(), some_of(&unrun));
        if unrun.len() == new.len() { &mut doubts } else { &mut notes }.push(sentence);
    }
    doubts.extend(untried(plan, lines_run));
    for target in plan.targets.iter().filter(|target| !target.is_reached && target.missing.is_none()) {
        notes.push(format!("No changed Python code was found that `{}` uses.", target.name));
    }
    if !plan.differing_dependencies.is_empty() {
        notes.push(format!(
            "Only one side has each of these dependencies: {}.",
            some_of(&plan.differing_dependencies)
        ));
    }
    (doubts, notes)
}

/// A clean result for one edit must not stand for another that no input ran.
fn untried(plan: &Plan, lines_run: &BTreeSet<String>) -> Vec<String> {
    let is_unrun = |lines: &[String]| !lines.is_empty() && !lines.iter().any(|line| lines_run.contains(line));
    let unused: Vec<&String> = plan.changes.iter().filter(|one| !one.is_used).map(|one| &one.name).collect();
    let edited = plan.changes.iter().filter(|one| one.is_used).map(|one| (&one.name, &one.new_lines));
    // Named targets stand for the edits that they reach.
    let named =
        plan.targets.iter().filter(|_| plan.changes.is_empty()).map(|one| (&one.name, &one.new_lines));
    let unrun: Vec<&String> =
        edited.chain(named).filter(|(_, lines)| is_unrun(lines)).map(|(name, _)| name).collect();
    let mut doubts = Vec::new();
    if !unused.is_empty() {
        doubts.push(format!(
            "No public function or class was found that uses the edited {}.",
            some_of(&unused)
        ));
    }
    if !unrun.is_empty() {
        doubts.push(format!("No input ran any of the new lines of {}.", some_of(&unrun)));
    }
    doubts
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn doubts(changes: &Value, lines_run: &[&str]) -> Vec<String> {
        let plan = json!({
            "architecture": "", "python": "", "valgrind": "", "changes": changes,
            "nearest_left_out": [], "further_left_out": [], "differing_dependencies": [],
            "targets": [{ "name": "a:f", "new_lines": ["a.py:1", "a.py:2"] }, { "name": "a:g", "new_lines": ["a.py:9"] }],
        });
        untried(
            &serde_json::from_value(plan).unwrap(),
            &lines_run.iter().map(|line| (*line).to_owned()).collect(),
        )
    }

    #[test]
    fn each_named_target_needs_a_new_line_that_ran() {
        assert_eq!(doubts(&json!([]), &["a.py:1"]), ["No input ran any of the new lines of `a:g`."]);
        assert!(doubts(&json!([]), &["a.py:1", "a.py:9"]).is_empty());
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
                "No public function or class was found that uses the edited `a:_registered`.",
                "No input ran any of the new lines of `a:_missed`."
            ]
        );
    }
}
