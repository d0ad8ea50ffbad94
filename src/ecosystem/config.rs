//! `.github/twinrun.yml`, which is never required.

use std::collections::BTreeSet;

use serde::Deserialize;

use super::{Check, Survey};
use crate::evidence::CheckKind;
use crate::fault::Fault;
use crate::text::pattern;

pub const CONFIG_PATH: &str = ".github/twinrun.yml";
const MOST_CHECKS: usize = 12;
const LONGEST_TIMEOUT: u32 = 3300;
const LONGEST_COMMAND: usize = 10_000;
/// The pipeline's own steps.
const RESERVED_NAMES: [&str; 4] = ["checkout", "resolve", "upgrade", "install"];

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    checks: Option<Vec<ConfiguredCheck>>,
    pub timeouts: Timeouts,
    pub ignore_tests: BTreeSet<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct ConfiguredCheck {
    name: String,
    run: String,
    kind: Option<CheckKind>,
}

/// In seconds.
#[derive(Debug, Clone, Copy, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Timeouts {
    /// `None` leaves it to the ecosystem.
    pub install: Option<u32>,
    pub check: u32,
}

impl Default for Timeouts {
    fn default() -> Self {
        Self { install: None, check: 300 }
    }
}

impl Config {
    pub fn read(survey: &Survey) -> Result<Self, Fault> {
        let invalid = |why: String| Fault::bad_input(format!("`{CONFIG_PATH}` is invalid: {why}"));
        let text = survey.manifest(CONFIG_PATH)?.unwrap_or_default();
        let config: Option<Self> =
            serde_saphyr::from_str(text).map_err(|error| invalid(error.to_string()))?;
        let config = config.unwrap_or_default();
        config.validate().map_err(invalid)?;
        Ok(config)
    }

    fn validate(&self) -> Result<(), String> {
        if !self
            .timeouts
            .install
            .iter()
            .chain([&self.timeouts.check])
            .all(|limit| (1..=LONGEST_TIMEOUT).contains(limit))
        {
            return Err(format!("each of `timeouts` must be from 1 to {LONGEST_TIMEOUT} seconds"));
        }
        let Some(checks) = &self.checks else { return Ok(()) };
        if !(1..=MOST_CHECKS).contains(&checks.len()) {
            return Err(format!("`checks` must list from 1 to {MOST_CHECKS} checks"));
        }
        let mut taken = BTreeSet::from(RESERVED_NAMES);
        for ConfiguredCheck { name, run, .. } in checks {
            if !pattern!(r"^\w[\w:. -]{0,39}$").is_match(name) {
                return Err(format!(
                    "the check name {name:?} must be up to 40 letters, digits, spaces or `_:.-`"
                ));
            }
            if !taken.insert(name) {
                return Err(format!("the check name `{name}` is taken by another check or step"));
            }
            if run.trim().is_empty() || run.len() > LONGEST_COMMAND {
                return Err(format!(
                    "`run` of the `{name}` check must be from 1 to {LONGEST_COMMAND} characters"
                ));
            }
        }
        Ok(())
    }

    /// `None` leaves the choice to the ecosystem.
    pub fn checks(&self) -> Option<Vec<Check>> {
        let check = |configured: &ConfiguredCheck| {
            let kind = configured.kind.unwrap_or(match configured.name.as_str() {
                "build" => CheckKind::Build,
                "typecheck" => CheckKind::Typecheck,
                "lint" => CheckKind::Lint,
                _ => CheckKind::Test,
            });
            Check::new(&configured.name, kind, configured.run.trim(), CONFIG_PATH)
        };
        self.checks.as_ref().map(|checks| checks.iter().map(check).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Config, Fault> {
        Config::read(&Survey::of(&[(CONFIG_PATH, text)]))
    }

    #[test]
    fn reads_every_key() {
        let text = "checks:\n- {name: build, run: make}\n- name: unit\n  run: true\ntimeouts:\n  check: 5\nignore_tests: [\"a::b\"]";
        let config = read(text).unwrap();
        let checks = config.checks().unwrap();
        assert_eq!(
            (checks[0].kind, checks[1].kind, &*checks[1].command),
            (CheckKind::Build, CheckKind::Test, "true")
        );
        assert_eq!((config.timeouts.check, config.timeouts.install), (5, None));
        assert!(config.ignore_tests.contains("a::b"));
        for empty in ["", "# nothing yet\n", "---\n"] {
            assert!(read(empty).unwrap().checks().is_none());
        }
    }

    #[test]
    fn names_the_mistake() {
        for (text, words) in [
            ("timeouts:\n  check: 5\ncheks: []", "line 3"),
            ("timeouts:\n  check: soon", "line 2"),
            ("timeouts: {check: 0}", "from 1 to"),
            ("checks: []", "from 1 to"),
            ("checks: [{name: install, run: a}]", "is taken"),
            ("checks: [{name: a/1, run: a}]", "must be up to 40"),
        ] {
            let message = read(text).unwrap_err().message;
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
