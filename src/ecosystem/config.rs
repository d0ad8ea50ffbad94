//! `.github/twinrun.yml`, which is never required.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_saphyr::Spanned;

use super::paths::beside;
use super::{Check, Located, Survey, formats};
use crate::evidence::CheckKind;
use crate::evidence::audit::Thresholds;
use crate::fault::Fault;
use crate::text::{listed, pattern, printable};

pub const CONFIG_PATH: &str = ".github/twinrun.yml";
/// Generated from `Config`; a test keeps the file in step.
pub const CONFIG_SCHEMA: &str = include_str!("../../docs/config.schema.json");
const MOST_CHECKS: usize = 12;
const LONGEST_TIMEOUT: u32 = 3300;
const USUAL_EXTRA_SECONDS: u32 = 1800;
pub const MOST_EXTRA_SECONDS: u32 = 36_000;
const LONGEST_COMMAND: usize = 10_000;
/// The pipeline's own steps.
const RESERVED_NAMES: [&str; 4] = ["checkout", "resolve", "upgrade", "install"];

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// In place of those that Twinrun would pick. Up to 12 for a project.
    #[cfg_attr(test, schemars(with = "Option<Vec<ConfiguredCheck>>", length(min = 1)))]
    checks: Option<Spanned<Vec<ConfiguredCheck>>>,
    timeouts: Timeouts,
    /// Tests to leave out, by the ids that the receipt gives them.
    pub ignore_tests: BTreeSet<String>,
    github: GitHubSettings,
    audit: AuditSettings,
    fix: FixSettings,
    extras: ExtraSettings,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
struct ExtraSettings {
    /// Sandbox time for culprits and reach; 0 turns them off. By default 1800.
    #[cfg_attr(test, schemars(with = "Option<u32>", range(max = MOST_EXTRA_SECONDS)))]
    seconds: Option<Spanned<u32>>,
    /// Whether to find a culprit's first release that fails.
    bisect: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct FixSettings {
    /// Whether the App repairs a regression without being asked.
    pub auto: bool,
    /// Whether the model may read the code, should it be private.
    pub private: bool,
    /// Whether CI may run a fix before a person has read it.
    pub run_ci: bool,
}

impl FixSettings {
    /// A config with a mistake allows nothing.
    pub fn in_config(text: &str) -> Self {
        formats::yaml::<Config>(CONFIG_PATH, text).map(|config| config.fix).unwrap_or_default()
    }
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AuditSettings {
    pub targets: Vec<String>,
    pub ratios: Thresholds,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct GitHubSettings {
    /// For evidence that is neither `verified` nor `regression`, and for an audit's REVIEW.
    pub inconclusive: Gate,
    pub infrastructure: Gate,
    pub comment: bool,
}

/// What a check run concludes. As a required check, only the first blocks a merge.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum Gate {
    ActionRequired,
    Neutral,
}

impl Default for GitHubSettings {
    fn default() -> Self {
        Self { inconclusive: Gate::ActionRequired, infrastructure: Gate::ActionRequired, comment: true }
    }
}

impl GitHubSettings {
    /// A config with a mistake relaxes nothing; the run names the mistake.
    pub fn in_config(text: &str) -> Self {
        formats::yaml::<Config>(CONFIG_PATH, text).map(|config| config.github).unwrap_or_default()
    }
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct ConfiguredCheck {
    /// With no slash, comma or backtick.
    #[cfg_attr(test, schemars(with = "String", length(min = 1, max = 40)))]
    name: Spanned<String>,
    /// A `bash -e` script that starts in its project's folder, with no network.
    #[cfg_attr(test, schemars(with = "String", length(min = 1, max = LONGEST_COMMAND)))]
    run: Spanned<String>,
    kind: Option<CheckKind>,
    #[serde(default)]
    folder: String,
    /// Needed only where two projects share the folder.
    ecosystem: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
struct Timeouts {
    /// Seconds. By default 600, and 1200 for Maven.
    #[cfg_attr(test, schemars(with = "Option<u32>", range(min = 1, max = LONGEST_TIMEOUT)))]
    install: Option<Spanned<u32>>,
    /// Seconds. By default 300.
    #[cfg_attr(test, schemars(with = "Option<u32>", range(min = 1, max = LONGEST_TIMEOUT)))]
    check: Option<Spanned<u32>>,
}

fn invalid(why: impl std::fmt::Display) -> Fault {
    super::invalid(CONFIG_PATH, why)
}

fn mistake<T>(place: &Spanned<T>, why: String) -> Result<(), Fault> {
    Err(invalid(format!("line {}: {why}", place.referenced.line())))
}

impl ConfiguredCheck {
    fn is_for(&self, project: &Located) -> bool {
        beside("", &self.folder) == project.folder
            && self.ecosystem.as_ref().is_none_or(|name| name == project.ecosystem.name())
    }
}

impl Config {
    /// `projects` are all of the repository's.
    pub fn read(survey: &Survey, projects: &[Located]) -> Result<Self, Fault> {
        let config = Self::parse(survey)?;
        config.validate(projects).map(|()| config)
    }

    pub fn audit_settings(survey: &Survey) -> Result<AuditSettings, Fault> {
        Ok(Self::parse(survey)?.audit)
    }

    pub fn fix_settings(survey: &Survey) -> Result<FixSettings, Fault> {
        Ok(Self::parse(survey)?.fix)
    }

    fn parse(survey: &Survey) -> Result<Self, Fault> {
        if !survey.has(CONFIG_PATH) && survey.has(".github/twinrun.yaml") {
            return Err(Fault::bad_input(format!(
                "`.github/twinrun.yaml` is not read; rename it to `{CONFIG_PATH}`"
            )));
        }
        let text = survey.manifest(CONFIG_PATH)?.unwrap_or_default();
        Ok(formats::yaml::<Option<Self>>(CONFIG_PATH, text)?.unwrap_or_default())
    }

    fn validate(&self, projects: &[Located]) -> Result<(), Fault> {
        let mut limits = [&self.timeouts.install, &self.timeouts.check].into_iter().flatten();
        if let Some(limit) = limits.find(|limit| !(1..=LONGEST_TIMEOUT).contains(&limit.value)) {
            return mistake(limit, format!("a timeout must be from 1 to {LONGEST_TIMEOUT} seconds"));
        }
        if let Some(seconds) =
            self.extras.seconds.as_ref().filter(|seconds| seconds.value > MOST_EXTRA_SECONDS)
        {
            return mistake(seconds, format!("`seconds` must be from 0 to {MOST_EXTRA_SECONDS}"));
        }
        let Some(checks) = &self.checks else { return Ok(()) };
        if checks.value.is_empty() {
            return mistake(checks, "`checks` is empty; leave it out to have them picked".to_owned());
        }
        for (index, check) in checks.value.iter().enumerate() {
            let ConfiguredCheck { name: place, run, folder, .. } = check;
            let name = &place.value;
            if !pattern!(r"^[^\s/`,][^/`,\t\n]{0,39}$").is_match(name) || printable(name) != *name {
                return mistake(
                    place,
                    format!(
                        "the check name {name:?} must be up to 40 characters, with no slash, comma or backtick"
                    ),
                );
            }
            if run.value.trim().is_empty() || run.value.len() > LONGEST_COMMAND {
                return mistake(run, format!("`run` must be from 1 to {LONGEST_COMMAND} characters"));
            }
            let own: Vec<&Located> = projects.iter().filter(|project| check.is_for(project)).collect();
            if own.is_empty() {
                let all = listed(
                    projects.iter().map(|one| format!("`./{}` ({})", one.folder, one.ecosystem.name())),
                );
                return mistake(
                    place,
                    format!(
                        "the `{name}` check is for no project in `./{folder}`; set its `folder` to one of {all}"
                    ),
                );
            }
            let is_sibling = |other: &&ConfiguredCheck| own.iter().any(|project| other.is_for(project));
            let earlier: Vec<_> = checks.value.iter().take(index).filter(is_sibling).collect();
            if RESERVED_NAMES.contains(&name.as_str())
                || earlier.iter().any(|other| other.name.value == *name)
            {
                return mistake(place, format!("the check name `{name}` is taken by another check or step"));
            }
            if earlier.len() >= MOST_CHECKS {
                return mistake(place, format!("a project can have at most {MOST_CHECKS} checks"));
            }
        }
        Ok(())
    }

    /// Empty when the config names none for this project.
    pub fn checks_for(&self, project: &Located) -> Vec<Check> {
        let check = |configured: &ConfiguredCheck| {
            let name = configured.name.value.as_str();
            let kind = configured.kind.unwrap_or(match name {
                "build" => CheckKind::Build,
                "typecheck" => CheckKind::Typecheck,
                "lint" => CheckKind::Lint,
                _ => CheckKind::Test,
            });
            Check::new(name, kind, configured.run.value.trim(), CONFIG_PATH)
        };
        let all = self.checks.iter().flat_map(|checks| &checks.value);
        all.filter(|check| check.is_for(project)).map(check).collect()
    }

    pub fn install_seconds(&self, project: &Located) -> u32 {
        self.timeouts
            .install
            .as_ref()
            .map_or(project.ecosystem.default_install_seconds(), |limit| limit.value)
    }

    pub fn extra_seconds(&self) -> u32 {
        self.extras.seconds.as_ref().map_or(USUAL_EXTRA_SECONDS, |seconds| seconds.value)
    }

    pub fn bisects(&self) -> bool {
        self.extras.bisect
    }

    pub fn check_seconds(&self) -> u32 {
        self.timeouts.check.as_ref().map_or(300, |limit| limit.value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schema_describes_the_config() {
        crate::schemas::assert_current("config", schemars::schema_for!(Config), CONFIG_SCHEMA);
    }

    #[test]
    fn the_manuals_example_is_a_config() {
        let example = include_str!("../../docs/configuration.md").split("```").nth(1).unwrap();
        assert!(
            formats::yaml::<Config>(CONFIG_PATH, example.strip_prefix("yaml").unwrap())
                .unwrap()
                .checks
                .is_some()
        );
    }

    fn read(text: &str) -> Result<(Config, Vec<Located>), Fault> {
        let survey = Survey::of(&[
            (CONFIG_PATH, text),
            ("package.json", "{}"),
            ("go.mod", ""),
            ("web/package.json", "{}"),
        ]);
        let projects = crate::ecosystem::discover(&survey).projects;
        Ok((Config::read(&survey, &projects)?, projects))
    }

    #[test]
    fn reads_every_key() {
        let text = "checks:\n- {name: build, run: make}\n- name: unit\n  run: true\n  ecosystem: npm\n- {name: unit, run: x, folder: ./web/}\n\
                    timeouts:\n  check: 5\nignore_tests: [\"a::b\"]";
        let (config, projects) = read(text).unwrap();
        let checks: Vec<Vec<_>> = (projects.iter())
            .map(|project| {
                config
                    .checks_for(project)
                    .into_iter()
                    .map(|check| format!("{:?} {}", check.kind, check.command))
                    .collect()
            })
            .collect();
        assert_eq!(checks, [vec!["Build make", "Test true"], vec!["Build make"], vec!["Test x"]]);
        assert_eq!((config.check_seconds(), config.install_seconds(&projects[0])), (5, 600));
        assert!(config.ignore_tests.contains("a::b"));
        for empty in ["", "# nothing yet\n", "---\n"] {
            assert!(read(empty).unwrap().0.checks_for(&projects[0]).is_empty());
        }
    }

    #[test]
    fn names_the_mistake_and_its_line() {
        for (text, words) in [
            ("timeouts:\n  check: 5\ncheks: []", "line 3"),
            ("timeouts:\n  check: soon", "line 2"),
            ("timeouts:\n  check: 0", "line 2: a timeout must be from 1 to"),
            ("\nchecks: []", "line 2: `checks` is empty"),
            ("checks:\n- {name: a, run: a}\n- {name: a, run: a}", "line 3: the check name `a` is taken"),
            ("checks: [{name: install, run: a}]", "line 1: the check name `install` is taken"),
            ("checks: [{name: a/1, run: a}]", "must be up to 40"),
            ("checks:\n- name: a\n  run: ' '", "line 3: `run` must be"),
            (
                "checks:\n- {name: a, run: a, folder: wbe}",
                "line 2: the `a` check is for no project in `./wbe`",
            ),
        ] {
            let message = read(text).err().unwrap().message;
            assert!(message.contains(words), "{text}: {message}");
        }
    }
}
