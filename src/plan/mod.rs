//! What to run: a repository's config, workflows and Compose files in; toolchain, services and checks out. Pure.

mod compose;
mod config;
mod development;
mod dockerfile;
mod dotenv;
mod own_checks;
mod services;
mod system;
mod workflows;

use crate::ecosystem::{Check, Located, Survey, Wanted, is_version_file};
pub use config::{CONFIG_SCHEMA, Config, FixSettings, Gate, GitHubSettings, MOST_EXTRA_SECONDS};
pub use services::{Service, Services, names_a_server};
pub use workflows::LeftOut;
use workflows::Reading;

/// The names of the pipeline's own steps.
const RESERVED_NAMES: [&str; 5] = ["provide", "checkout", "resolve", "upgrade", "install"];

/// How one project is tested, whatever the change.
#[derive(Clone, Default)]
pub struct Routine {
    pub checks: Vec<Check>,
    /// The workflows' test commands that are not among them.
    pub passed_over: Vec<String>,
    /// Those of them whose tests must have run in another check.
    pub left_out: Vec<LeftOut>,
    /// The workflows' install commands, from which the ecosystem learns what to install.
    pub installs: Vec<String>,
    /// Scripts that download what the checks need. They run after the install.
    pub fetches: Vec<String>,
    /// The version that the workflows test on.
    pub toolchain: Option<Wanted>,
    pub services: Services,
    /// The libraries and programs that the image must have, for `harness/common/provide`.
    pub system: Vec<String>,
    pub check_seconds: u32,
}

impl Routine {
    /// `packages` are those that the change moves.
    pub fn of(survey: &Survey, config: &Config, project: &Located, packages: &[String]) -> Self {
        let mut reading = workflows::read(survey, project, packages);
        let mut checks = config.checks_for(project);
        let is_configured = !checks.is_empty();
        let is_guessed = !reading.says_what_tests_need() && !is_configured;
        let (prelude, beside_its_container) =
            is_guessed.then(|| development::container(survey, project)).flatten().unzip();
        if let Some(prelude) = prelude {
            reading.surroundings.get_or_insert_default().preamble.insert_str(0, &prelude);
        }
        if is_configured {
            reading.passed_over.clear();
            reading.left_out.clear();
        } else {
            checks.extend(is_guessed.then(|| dotenv::copying(survey, &project.folder)).flatten());
            checks.extend(own_checks::with_those_of(&mut reading, project));
            name_apart(&mut checks);
            project.project.widen_checks(packages, &mut checks);
        }
        let Reading {
            passed_over,
            left_out,
            installs,
            fetches,
            toolchain,
            services,
            by_apt,
            node,
            job_seconds,
            ..
        } = reading;
        let dependencies = project.project.dependencies();
        let services = match (config.services_for(project), beside_its_container) {
            (Some(configured), _) => Services::needed(configured),
            (None, Some(servers)) => Services { is_guessed: true, ..Services::needed(servers) },
            (None, None) if is_guessed => Services::guessed(survey, &project.folder, dependencies),
            (None, None) => Services::needed(services),
        };
        // npm has packages of the same names, which need no library.
        let built_against = Some(dependencies).filter(|_| !project.ecosystem.is_code("a.js"));
        let mut system = system::wanted(&by_apt, built_against);
        system.extend(node.map(|version| format!("nodejs={version}")));
        let check_seconds = config.check_seconds(job_seconds);
        Self { checks, passed_over, left_out, installs, fetches, toolchain, services, system, check_seconds }
    }

    /// The project on the workflows' version of its language, unless a version file pins one or its manifest rules
    /// that out.
    pub fn on_its_toolchain(&self, project: Located) -> Located {
        let allows = |own: &Wanted, tested: &Wanted| {
            let is_allowed = |version: &str| own.is_met_by(&newest_patch_of(version), project.ecosystem);
            !is_version_file(&own.origin) && tested.alternatives().all(is_allowed)
        };
        let tested = self
            .toolchain
            .clone()
            .filter(|tested| project.toolchain.as_ref().is_none_or(|own| allows(own, tested)));
        Located { toolchain: tested.or(project.toolchain.clone()), ..project }
    }
}

fn newest_patch_of(version: &str) -> String {
    version.split('.').chain(["99"; 2]).take(3).collect::<Vec<_>>().join(".")
}

/// Steps are known by their names, so no two checks may share one.
fn name_apart(checks: &mut [Check]) {
    let mut taken: std::collections::BTreeSet<String> =
        RESERVED_NAMES.into_iter().chain([""]).map(str::to_owned).collect();
    for check in checks {
        let job = check
            .origin
            .split('`')
            .nth(1)
            .filter(|job| crate::text::pattern!(r"^[\w:-]{1,30}$").is_match(job));
        let qualified = job.map(|job| format!("{} ({job})", check.name));
        let numbered = (2..).map(|number| format!("{} {number}", check.name));
        let name = [check.name.clone()]
            .into_iter()
            .chain(qualified)
            .chain(numbered)
            .find(|name| !taken.contains(name));
        check.name = name.unwrap_or_default();
        taken.insert(check.name.clone());
    }
}
