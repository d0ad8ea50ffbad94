//! The tests, their data, scripts and runner config. A change may not pass only by its own versions of them.

use std::collections::BTreeSet;

use super::Plan;
use super::side_runs::SideRuns;
use crate::ecosystem::paths::{below, inside, relative};
use crate::ecosystem::task_files::is_read_by;
use crate::ecosystem::{CONFIG_PATH, Check, Located, Survey, is_manifest, is_of_the_install};
use crate::evidence::Allowances;
use crate::receipt::Side;
use crate::text::pattern;

/// The names travel in one environment variable.
const MOST_NAME_BYTES: usize = 32 << 10;

/// The tests, test scripts and runner config of each side.
#[derive(Clone)]
pub struct TestFiles {
    pub in_base: BTreeSet<String>,
    pub in_head: BTreeSet<String>,
    /// The edited files that base has, of which a report may show more to be tests.
    pub base_files: BTreeSet<String>,
}

impl TestFiles {
    pub fn new(
        [in_base, in_head]: [&Survey; 2],
        [base, head]: [&Located; 2],
        checks: &[Check],
        edited: &BTreeSet<String>,
    ) -> Self {
        let is_named = |path: &str| {
            let from_project = relative(&base.folder, path);
            checks.iter().any(|check| is_read_by(&check.command, &from_project))
        };
        let head_sections = head.project.test_sections();
        let edited_sections =
            base.project.test_sections().into_iter().filter(|section| !head_sections.contains(section));
        let manifests: BTreeSet<String> =
            edited_sections.map(|(path, _)| inside(&base.folder, &path)).collect();
        let is_test = |path: &&str| {
            // Manifests that a check merely names stay the head's, as they say what is installed.
            let is_manifest = || head.owns(path) && !head.is_part_of_tests(path);
            manifests.contains(*path)
                || *path == CONFIG_PATH
                || ((base.is_part_of_tests(path) || is_named(path)) && !is_manifest())
        };
        let tests_of = |survey: &Survey| survey.paths().filter(is_test).map(str::to_owned).collect();
        let base_files = edited.iter().filter(|path| in_base.has(path)).cloned().collect();
        Self { in_base: tests_of(in_base), in_head: tests_of(in_head), base_files }
    }

    pub fn allow_for(&self, edited: &BTreeSet<String>, allowances: &mut Allowances) {
        allowances.edited_tests = edited & &(&self.in_base | &self.in_head);
        allowances.edited_files = edited.clone();
    }
}

impl Plan {
    /// Whether the file is a manifest, a lockfile or a committed package, which differ by the upgrade itself.
    pub(super) fn is_of_the_install(&self, path: &str) -> bool {
        let is_its_own = below(&self.base.folder, path).is_some_and(is_of_the_install);
        self.base.owns(path) || self.on(Side::After).owns(path) || is_its_own || is_of_the_install(path)
    }

    /// The edited files, beside those known to be tests, from which a test may read what it expects.
    pub(super) fn edited_data(&self, allowances: &Allowances, all_runs: [&SideRuns; 2]) -> BTreeSet<String> {
        let observed = || all_runs.iter().flat_map(|side_runs| &side_runs.observed);
        let is_only_read = |path: &String| {
            observed().any(|seen| seen.read.contains(path)) && observed().all(|seen| !seen.ran.contains(path))
        };
        let is_for_people = pattern!(
            r"^(\.changeset/|\.github/workflows/|(CHANGELOG|CHANGES|HISTORY|NEWS|LICEN[CS]E|NOTICE)(\.\w+)?$)"
        );
        // A module of constants cannot be told from the project's code but by its name.
        let is_named_as_data = pattern!(r"(?i)(^|[/._-])(goldens?|expected|baselines?|approved)($|[/._-])");
        let is_data = |path: &&String| {
            let is_code = self.base.ecosystem.is_source(path)
                && !is_only_read(path)
                && !is_named_as_data.is_match(path);
            !is_code && !self.is_of_the_install(path) && !is_for_people.is_match(path) && !is_manifest(path)
        };
        allowances.edited_files.difference(&allowances.edited_tests).filter(is_data).cloned().collect()
    }

    /// A JSON list of the edited source files, of which the harness is to say whether a check read or ran them.
    pub fn edited_code(&self) -> String {
        let mut bytes = 0;
        let fitting = self
            .allowances
            .edited_files
            .iter()
            .filter(|path| self.base.ecosystem.is_source(path))
            .take_while(|path| {
                bytes += path.len();
                bytes <= MOST_NAME_BYTES
            });
        serde_json::json!(fitting.collect::<Vec<_>>()).to_string()
    }
}
