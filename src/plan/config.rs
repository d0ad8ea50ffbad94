//! `.github/twinrun.yml`, which is never required.

mod shape;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_saphyr::Spanned;

use super::RESERVED_NAMES;
use super::services::{Described, MOST_SERVICES, Port};
use crate::ecosystem::paths::beside;
use crate::ecosystem::{CONFIG_PATH, Check, Located, Survey, formats, invalid};
use crate::evidence::CheckKind;
use crate::evidence::audit::Thresholds;
use crate::fault::Fault;
use crate::text::{listed, pattern, printable};
use shape::leniently;

/// Generated from `Config`; a test keeps the file in step.
pub const CONFIG_SCHEMA: &str = include_str!("../../docs/config.schema.json");
const MOST_CHECKS: usize = 50;
const LONGEST_TIMEOUT: u32 = 3300;
const USUAL_CHECK_SECONDS: u32 = 900;
const USUAL_EXTRA_SECONDS: u32 = 1800;
pub const MOST_EXTRA_SECONDS: u32 = 36_000;
const LONGEST_COMMAND: usize = 10_000;

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// In place of those that Twinrun would pick. Up to 50 for a project.
    #[cfg_attr(test, schemars(with = "Option<Vec<ConfiguredCheck>>", length(min = 1)))]
    checks: Option<Spanned<Vec<ConfiguredCheck>>>,
    /// The servers that the checks need, in place of those of the workflows and Compose files. Up to 6 for a project.
    #[cfg_attr(test, schemars(with = "Option<Vec<ConfiguredService>>"))]
    services: Option<Vec<Spanned<ConfiguredService>>>,
    #[serde(deserialize_with = "leniently")]
    timeouts: Timeouts,
    /// Tests to leave out, by the ids that the receipt gives them.
    pub ignore_tests: BTreeSet<String>,
    /// `false` judges by the tests alone, and records no calls.
    pub calls: Option<bool>,
    #[serde(deserialize_with = "leniently")]
    github: GitHubSettings,
    #[serde(deserialize_with = "shape::or_default")]
    audit: AuditSettings,
    #[serde(deserialize_with = "leniently")]
    fix: FixSettings,
    #[serde(deserialize_with = "leniently")]
    extras: ExtraSettings,
    /// The file that it was read from.
    #[serde(skip)]
    name: String,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
struct ExtraSettings {
    /// Sandbox time for culprits and reach; 0 turns them off. By default 1800.
    #[cfg_attr(test, schemars(range(max = MOST_EXTRA_SECONDS)))]
    seconds: Option<u32>,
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
        Config::from_text(CONFIG_PATH, text).map(|config| config.fix).unwrap_or_default()
    }
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
pub struct AuditSettings {
    pub targets: Vec<String>,
    #[serde(deserialize_with = "leniently")]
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
        Config::from_text(CONFIG_PATH, text).map(|config| config.github).unwrap_or_default()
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
    #[serde(default, deserialize_with = "leniently")]
    kind: Option<CheckKind>,
    #[serde(default)]
    folder: String,
    /// Needed only where two projects share the folder.
    ecosystem: Option<String>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct ConfiguredService {
    /// As Docker names it: `postgres`, `mysql`, `redis`, `valkey`, `mongo` or `rabbitmq`, with or without `:VERSION`.
    image: String,
    /// A name by which the checks reach it, beside `localhost`.
    #[serde(default)]
    host: String,
    #[serde(default, deserialize_with = "leniently")]
    #[cfg_attr(test, schemars(range(min = 1024)))]
    port: Option<u16>,
    #[serde(default)]
    user: String,
    #[serde(default)]
    password: String,
    #[serde(default)]
    database: String,
    /// Files and folders of SQL, by their paths in the repository, which run when the database is made.
    #[serde(default)]
    scripts: Vec<String>,
    /// The project that needs it; by default every project.
    folder: Option<String>,
}

#[derive(Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, deny_unknown_fields)]
struct Timeouts {
    /// Seconds. By default 600, and 1200 for Maven and Gradle.
    #[cfg_attr(test, schemars(range(min = 1, max = LONGEST_TIMEOUT)))]
    install: Option<u32>,
    /// Seconds. By default 900, or the workflow job's `timeout-minutes` where that is longer.
    #[cfg_attr(test, schemars(range(min = 1, max = LONGEST_TIMEOUT)))]
    check: Option<u32>,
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
        if survey.manifest(CONFIG_PATH)?.is_none() && survey.has(".github/twinrun.yaml") {
            return Err(Fault::bad_input(format!(
                "`.github/twinrun.yaml` is not read; rename it to `{CONFIG_PATH}`"
            )));
        }
        let text = survey.manifest(CONFIG_PATH)?.unwrap_or_default();
        Self::from_text(survey.config_name.as_deref().unwrap_or(CONFIG_PATH), text)
    }

    /// Finds the mistakes that show without the repository.
    pub fn from_text(name: &str, text: &str) -> Result<Self, Fault> {
        if let Some(whole) = formats::yaml::<Option<Spanned<shape::Node>>>(name, text)? {
            shape::CONFIG.check(&whole, "the config").map_err(|why| invalid(name, why))?;
        }
        Ok(Self { name: name.to_owned(), ..formats::yaml::<Option<Self>>(name, text)?.unwrap_or_default() })
    }

    fn mistake<T>(&self, place: &Spanned<T>, why: String) -> Result<(), Fault> {
        Err(invalid(&self.name, format!("line {}: {why}", place.referenced.line())))
    }

    fn validate(&self, projects: &[Located]) -> Result<(), Fault> {
        for service in
            self.services.iter().flatten().filter(|one| !Described::is_known_image(&one.value.image))
        {
            let known = "`postgres`, `mysql`, `redis`, `valkey`, `mongo` and `rabbitmq`";
            self.mistake(
                service,
                format!("no server stands for the image {:?}; there are {known}", service.value.image),
            )?;
        }
        if let Some(first) = self.services.iter().flatten().next()
            && projects
                .iter()
                .any(|project| self.services_for(project).unwrap_or_default().len() > MOST_SERVICES)
        {
            return self.mistake(first, format!("a project can have at most {MOST_SERVICES} services"));
        }
        let Some(checks) = &self.checks else { return Ok(()) };
        if checks.value.is_empty() {
            return self.mistake(checks, "`checks` is empty; leave it out to have them picked".to_owned());
        }
        for (index, check) in checks.value.iter().enumerate() {
            let ConfiguredCheck { name: place, run, folder, .. } = check;
            let name = &place.value;
            if !pattern!(r"^[^\s/`,][^/`,\t\n]{0,39}$").is_match(name) || printable(name) != *name {
                return self.mistake(
                    place,
                    format!(
                        "the check name {name:?} must be up to 40 characters, with no slash, comma or backtick"
                    ),
                );
            }
            if run.value.trim().is_empty() || run.value.len() > LONGEST_COMMAND {
                return self.mistake(run, format!("`run` must be from 1 to {LONGEST_COMMAND} characters"));
            }
            let own: Vec<&Located> = projects.iter().filter(|project| check.is_for(project)).collect();
            if own.is_empty() {
                let all = listed(
                    projects.iter().map(|one| format!("`./{}` ({})", one.folder, one.ecosystem.name())),
                );
                return self.mistake(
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
                return self
                    .mistake(place, format!("the check name `{name}` is taken by another check or step"));
            }
            if earlier.len() >= MOST_CHECKS {
                return self.mistake(place, format!("a project can have at most {MOST_CHECKS} checks"));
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
            Check::new(name, kind, configured.run.value.trim(), &self.name)
        };
        let all = self.checks.iter().flat_map(|checks| &checks.value);
        all.filter(|check| check.is_for(project)).map(check).collect()
    }

    /// `None` when the config leaves them to be found.
    pub(super) fn services_for(&self, project: &Located) -> Option<Vec<Described>> {
        let all = self.services.as_ref()?.iter().map(|service| &service.value);
        let own =
            all.filter(|one| one.folder.as_ref().is_none_or(|folder| beside("", folder) == project.folder));
        let described = |one: &ConfiguredService| {
            let settings = [("_USER", &one.user), ("_PASSWORD", &one.password), ("_DB", &one.database)];
            Described {
                host: one.host.clone(),
                image: one.image.clone(),
                variables: settings
                    .into_iter()
                    .map(|(name, value)| (name.to_owned(), value.as_str().into()))
                    .collect(),
                ports: Vec::from_iter(one.port.map(|port| Port { outer: port, inner: port })),
                scripts: one.scripts.clone(),
                origin: self.name.clone(),
                ..Described::default()
            }
        };
        Some(own.map(described).collect())
    }

    /// What the workflows fetch may be a second install, or have to be compiled.
    pub fn install_seconds(&self, project: &Located, fetches: &[String]) -> u32 {
        let parts = if fetches.is_empty() { 1 } else { 2 };
        self.timeouts.install.unwrap_or(parts * project.ecosystem.default_install_seconds())
    }

    pub fn extra_seconds(&self) -> u32 {
        self.extras.seconds.unwrap_or(USUAL_EXTRA_SECONDS)
    }

    pub fn bisects(&self) -> bool {
        self.extras.bisect
    }

    /// A job's own limit only lengthens it: the job has warm caches, and often a faster machine.
    pub fn check_seconds(&self, of_job: Option<u32>) -> u32 {
        self.timeouts.check.unwrap_or(of_job.unwrap_or_default().clamp(USUAL_CHECK_SECONDS, LONGEST_TIMEOUT))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_schema_describes_the_config() {
        let mut schema = schemars::schema_for!(Config);
        shape::widen(&mut schema);
        crate::schemas::assert_current("config", schema, CONFIG_SCHEMA);
    }

    #[test]
    fn the_manuals_example_is_a_config() {
        let example = include_str!("../../docs/configuration.md")
            .split("```")
            .find_map(|part| part.strip_prefix("yaml"));
        assert!(Config::from_text(CONFIG_PATH, example.unwrap()).unwrap().checks.is_some());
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
        assert_eq!((config.check_seconds(Some(60)), config.install_seconds(&projects[0], &[])), (5, 600));
        assert!(config.ignore_tests.contains("a::b"));
        for empty in ["", "# nothing yet\n", "---\n"] {
            assert!(read(empty).unwrap().0.checks_for(&projects[0]).is_empty());
        }
    }

    #[test]
    fn quotes_and_case_do_not_matter() {
        let text = "checks: [{name: build, run: yes, kind: TEST}]\ntimeouts: {check: '120', install: 60.0}\n\
                    extras: {seconds: \"0\", bisect: 'True'}\ngithub: {inconclusive: Neutral, comment: \"false\"}\n\
                    fix: {auto: yes}\naudit: {ratios: {block: '3'}}";
        let (config, projects) = read(text).unwrap();
        let check = &config.checks_for(&projects[0])[0];
        assert_eq!((check.kind, check.command.as_str()), (CheckKind::Test, "yes"));
        let seconds =
            [config.check_seconds(None), config.install_seconds(&projects[0], &[]), config.extra_seconds()];
        assert_eq!((seconds, config.bisects(), config.audit.ratios.block), ([120, 60, 0], true, 3.0));
        let github = GitHubSettings::in_config(text);
        assert_eq!((github.inconclusive, github.comment), (Gate::Neutral, false));
        assert!(FixSettings::in_config(text).auto);
        read("checks:\ntimeouts:\ngithub:\naudit:\nfix:\nextras: {seconds: }").unwrap();
    }

    #[test]
    fn the_shape_has_every_key_of_the_schema() {
        fn compare(shape: &shape::Shape, schema: &serde_json::Value, whole: &serde_json::Value) {
            let schema = schema["$ref"]
                .as_str()
                .and_then(|place| whole.pointer(place.strip_prefix('#')?))
                .unwrap_or(schema);
            match shape {
                shape::Shape::Optional(shape) => compare(shape, schema, whole),
                shape::Shape::List(item, _) => compare(item, &schema["items"], whole),
                shape::Shape::Table(keys, _) => {
                    let described = schema["properties"].as_object().unwrap();
                    assert!(described.keys().eq(keys.iter().map(|key| key.0)), "{described:?}");
                    keys.iter().for_each(|(key, shape)| compare(shape, &described[*key], whole));
                }
                _ => {}
            }
        }
        let schema = schemars::schema_for!(Config).to_value();
        compare(&shape::CONFIG, &schema, &schema);
    }

    #[test]
    fn names_the_mistake_and_its_line() {
        for (text, words) in [
            (
                "timeouts:\n  check: 5\ncheks: []",
                "line 3: \"cheks\" is no key of the config; it takes `checks`,",
            ),
            (
                "timeouts:\n  check: 2m",
                "line 2: `check` must be a whole number of seconds from 1 to 3300, but is \"2m\"",
            ),
            ("timeouts:\n  check: 0", "line 2: `check` must be a whole number of seconds from 1 to"),
            ("timeouts:\n  install: 1.5", "line 2: `install` must be a whole number"),
            ("extras:\n  seconds: -1", "line 2: `seconds` must be a whole number of seconds from 0 to 36000"),
            ("extras:\n  seconds: 99999999999999999999999", "line 2: `seconds` must be a whole number"),
            ("timeouts: 5", "line 1: `timeouts` must be a mapping with the keys `install`, `check`"),
            ("fix:\n  auto: maybe", "line 2: `auto` must be `true` or `false`"),
            ("fix:\n  auto:", "line 2: `auto` must be `true` or `false`, but is empty"),
            ("github: {inconclusive: success}", "`inconclusive` must be one of `action_required`, `neutral`"),
            ("audit:\n  ratios: {block: twice}", "line 2: `block` must be a number above 1"),
            ("ignore_tests:", "line 1: `ignore_tests` must be a list of test ids, but is empty"),
            ("ignore_tests: a", "line 1: `ignore_tests` must be a list of test ids"),
            ("ignore_tests:\n- a: b", "line 2: an item of `ignore_tests` must be text, but is a mapping"),
            (
                "checks:\n- npm test",
                "line 2: an item of `checks` must be a mapping with the keys `name`, `run`",
            ),
            ("checks:\n- name: a", "line 2: an item of `checks` needs `run`"),
            ("checks:\n- name: a\n  run: [a]", "line 3: `run` must be text, but is a list"),
            ("checks:\n- {name: a, run: a, kind: unit}", "line 2: `kind` must be one of `setup`, `build`,"),
            ("- a", "line 1: the config must be a mapping"),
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
