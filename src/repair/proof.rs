//! Whether edits count as a fix. The rules of a verify run decide, and a few stricter ones.

use std::collections::BTreeSet;

use serde_json::json;

use super::patch::{Edits, HunkId};
use super::prompts;
use super::tools::Toolbox;
use super::trim::{MOST_TRIALS, Trimmed, trim};
use crate::ecosystem::Survey;
use crate::engine::{Halt, Journal};
use crate::evidence::{Ending, Evidence};
use crate::receipt::{Fix, FixAttempt, FixOutcome, FixedFile};
use crate::sandbox::Sandbox;
use crate::source::Source;
use crate::text::{counted, listed, named};
use crate::verify::{FixTrial, Start, try_fix};

impl<S: Sandbox, J: Journal, R: Source> Toolbox<'_, S, J, R> {
    fn edited_tests<'e>(&self, edits: &'e Edits) -> Vec<&'e str> {
        let tests = edits.changed().filter(|(path, file)| self.guard.edits_tests(path, file));
        tests.map(|(path, _)| path.as_str()).collect()
    }

    /// With what the model is told of it. Nothing is run again: a fix that passes only at times is none.
    pub async fn attempt(
        &self,
        label: &str,
        edits: &Edits,
        start: Start,
    ) -> Result<(FixAttempt, String), Halt> {
        let attempt =
            |passed, reason, comparison| FixAttempt { diff: edits.diff(), passed, reason, comparison };
        let FixTrial { answer, lost_ids, log } =
            match try_fix(self.workspace, label, &edits.texts(), !self.edited_tests(edits).is_empty(), start)
                .await?
            {
                Ok(trial) => trial,
                Err(log) => {
                    let reason =
                        "The edits cannot be placed, or the project's install scripts fail with them.";
                    return Ok((attempt(false, reason.to_owned(), Vec::new()), format!("{reason}\n{log}")));
                }
            };
        let findings = &answer.findings;
        let failing = findings.comparison.iter().filter(|check| check.after.result != Ending::Passed);
        let failing = named(failing.map(|check| &check.name));
        let is_verified = answer.evidence == Evidence::Verified;
        // The rules let a test's id vary, or change with its runner. An edit to tests may not hide behind that.
        let may_rename = is_verified && self.edited_tests(edits).is_empty();
        let hides_a_test = !lost_ids.is_empty() && !may_rename;
        let reason = if !failing.is_empty() {
            format!("With the edits, {failing} still failed.")
        } else if hides_a_test {
            let lost = listed(lost_ids.iter().map(|id| format!("`{}`", crate::text::clip(id, 200))));
            format!("What passed before must pass under the same name, and {lost} did not.")
        } else {
            answer.reason.clone()
        };
        let told =
            json!({ "result": reason, "failures": prompts::failures(findings), "changed_calls": findings.changed_calls, "log": log }).to_string();
        Ok((attempt(is_verified && !hides_a_test, reason, answer.findings.comparison), told))
    }

    /// Completes `fix` with the least of the edits that pass. `passed` is their attempt.
    pub async fn finish(&self, mut passed: FixAttempt, fix: &mut Fix) -> Result<(), Halt> {
        let (all, tests) = (self.edits.hunk_ids(), self.edited_tests(&self.edits));
        let passes = async |trial: usize, kept: &BTreeSet<HunkId>| {
            let edits = self.edits.keeping(kept);
            let label = format!("fewer hunks {trial}");
            Ok::<_, Halt>(
                self.guard.objection(&edits).is_none()
                    && Box::pin(self.attempt(&label, &edits, Start::Open)).await?.0.passed,
            )
        };
        let Trimmed { kept, mut is_minimal } = trim(&all, |path| tests.contains(&path), passes).await?;
        let mut edits = self.edits.clone();
        if kept != all {
            let fewer = self.edits.keeping(&kept);
            match Box::pin(self.attempt("final fix", &fewer, Start::Fresh)).await?.0 {
                proof if proof.passed => {
                    (edits, passed, fix.dropped_hunks) = (fewer, proof, all.len() - kept.len())
                }
                _ => is_minimal = false,
            }
        }
        let tests = self.edited_tests(&edits);
        let count = counted(passed.comparison.iter().map(|check| check.after.tests.passed).sum(), "test");
        (fix.outcome, fix.evidence, fix.reason) = match named(tests.iter()) {
            none if none.is_empty() => (
                FixOutcome::Proved,
                Some(Evidence::Verified),
                format!(
                    "With this patch, all that passed before the upgrade passes again: {count}. A model wrote it, so read it before you merge."
                ),
            ),
            files => (
                FixOutcome::NeedsReview,
                Some(Evidence::TestsChanged),
                format!(
                    "With this patch the checks pass, but it edits tests in {files}. A person must confirm that they still test the same."
                ),
            ),
        };
        if !is_minimal {
            fix.reason +=
                &format!(" Up to {MOST_TRIALS} further runs did not settle whether it needs every hunk.");
        }
        let file = |(path, file): (&String, &super::patch::Edited)| FixedFile {
            path: path.clone(),
            diff: file.diff(path),
            edits_tests: tests.contains(&path.as_str()),
            executable: self
                .guard
                .survey
                .files
                .get(path)
                .is_some_and(|digest| digest.ends_with(Survey::EXECUTABLE)),
        };
        (fix.files, fix.patch, fix.comparison) =
            (edits.changed().map(file).collect(), Some(passed.diff), passed.comparison);
        Ok(())
    }
}
