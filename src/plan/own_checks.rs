//! The project's own checks, where its workflows lack a kind of check or may leave tests unrun.

use super::workflows::{Reading, Surroundings, as_run, is_other_work, spelling};
use crate::ecosystem::{Check, Located};
use crate::evidence::CheckKind;

/// All the checks, in their order.
pub fn with_those_of(reading: &mut Reading, project: &Located) -> Vec<Check> {
    let mut checks = std::mem::take(&mut reading.checks);
    let mut own = lacking(reading, &checks, project);
    if own.iter().any(|check| check.kind == CheckKind::Test) {
        stand_in(&mut own, &mut checks, reading);
    }
    let kinds: Vec<CheckKind> = checks.iter().chain(&own).map(|check| check.kind).collect();
    for check in checks.iter_mut().filter(|check| check.kind != CheckKind::Setup) {
        if kinds.iter().filter(|kind| **kind == check.kind).count() == 1 {
            check.name = format!("{:?}", check.kind).to_lowercase();
        }
    }
    let has_tests = checks.iter().any(|check| check.kind == CheckKind::Test);
    let is_beyond_ci =
        |check: &Check| (has_tests || check.is_beyond_ci) && !reading.kinds_passed_over.contains(&check.kind);
    checks.extend(own.into_iter().map(|check| Check { is_beyond_ci: is_beyond_ci(&check), ..check }));
    // A job may prepare before its build or after it.
    checks.sort_by_key(|check| check.kind.max(CheckKind::Build));
    reading.passed_over.append(&mut reading.in_a_browser);
    reading.passed_over.retain(|command| !runs(&checks, command));
    checks
}

fn runs(checks: &[Check], command: &str) -> bool {
    let (command, mut known) = (spelling(command), checks.iter().map(|check| spelling(&check.command)));
    known.any(|known| {
        known.strip_suffix(&command).is_some_and(|start| start.is_empty() || start.ends_with([' ', '\n']))
    })
}

fn lacking(reading: &Reading, checks: &[Check], located: &Located) -> Vec<Check> {
    let project = &located.project;
    // Tests that were passed over, or never named, must not go unrun, so the project's own then run as well.
    let mut runners =
        reading.test_commands.iter().filter(|one| project.recognise(one) == Some(CheckKind::Test)).peekable();
    let names_parts =
        runners.peek().is_some() && runners.all(|one| project.tests_a_part(one) && !one.contains(" $"));
    let is_whole = reading.passed_over.iter().all(|one| is_other_work(one)) && !names_parts;
    let is_covered = |check: &Check| {
        checks.iter().any(|known| known.kind == check.kind)
            && (is_whole || check.kind != CheckKind::Test || reading.covers(&check.command))
    };
    let mut own = project.checks();
    own.retain(|check| !is_covered(check) && !runs(checks, &check.command));
    let scripts =
        checks.iter().filter(|check| check.kind == CheckKind::Test).map(|check| check.command.clone());
    let tests: Vec<String> = scripts.chain(reading.test_commands.iter().cloned()).collect();
    for check in &mut own {
        project.compile_as_tested(check, &tests);
        check.command = as_run(&check.command, located);
    }
    own
}

/// Gives the project's own tests what the job gave those that they stand for.
fn stand_in(own: &mut [Check], checks: &mut Vec<Check>, reading: &mut Reading) {
    let Surroundings { mut set_up, mut fetches, preamble } = reading.surroundings.take().unwrap_or_default();
    set_up.retain(|check| !runs(checks, &check.command));
    checks.append(&mut set_up);
    fetches.retain(|one| !reading.fetches.contains(one));
    reading.fetches.append(&mut fetches);
    for check in own.iter_mut().filter(|check| check.kind == CheckKind::Test) {
        check.command.insert_str(0, &preamble);
    }
}
