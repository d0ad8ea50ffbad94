//! What Twinrun knows of each package manager. Plans commands and reads their output; runs none.

pub mod advice;
mod bundler;
mod cargo;
mod dependencies;
mod discovery;
pub mod formats;
mod go;
mod gradle;
mod images;
mod maven;
mod npm;
pub mod output;
pub mod paths;
mod python;
pub mod releases;
mod restyle;
mod stale_lock;
mod survey;
pub mod task_files;
mod toolchain;

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};

use crate::evidence::CheckKind;
use crate::fault::Fault;
use advice::Bots;
pub use dependencies::{Dependencies, LATEST, Target, Upgrade};
pub use discovery::{Discovery, Located, discover, is_aside, is_seldom_built};
pub use formats::weight;
use images::HostNeeds;
pub use images::{audit_recipe, javascript_audit_recipe, recipe};
pub use npm::Npm;
pub use npm::package_script;
use paths::{beside, file_name, inside, matches_glob, mentions_file};
pub use python::Python;
pub use stale_lock::{Dependant, StaleLock};
pub use survey::{CONFIG_PATH, Interest, Survey, is_workflow};
pub use toolchain::{Wanted, is_version_file};

pub const ALL: [&dyn Ecosystem; 7] =
    [&Npm, &Python, &go::Go, &cargo::Cargo, &bundler::Bundler, &maven::Maven, &gradle::Gradle];

pub trait Ecosystem {
    /// That of its folder in `harness/` and of its Dockerfile too.
    fn name(&self) -> &'static str;

    fn host_needs(&self) -> HostNeeds;

    /// Where a container may fetch its packages from.
    fn registries(&self) -> &'static [&'static str];

    /// For `doctor`: a command that prints the tools' versions, and fails unless the registry answers.
    fn self_test(&self) -> &'static str;

    fn toolchain_name(&self) -> &'static str;

    /// The harness's `use_toolchain` provides it where it can.
    fn wanted_toolchain(&self, survey: &Survey) -> Option<Wanted>;

    fn default_install_seconds(&self) -> u32 {
        600
    }

    /// Whether a survey should keep this file's text.
    fn interest_in(&self, path: &str) -> Option<Interest>;

    /// `None` when the survey's root is no project of this ecosystem.
    fn detect(&self, survey: &Survey) -> Result<Option<Box<dyn Project>>, Fault>;

    /// The ecosystem that takes an upgrade by name, where both build one folder from the same packages.
    fn gives_way_to(&self) -> Option<&'static str> {
        None
    }

    /// The files that mark a project, for the message that there is none.
    fn manifest_names(&self) -> &'static str;

    /// The one spelling by which a package is compared; `None` when no package here can have this name.
    fn canonical_name(&self, name: &str) -> Option<String>;

    /// `None` when `range` is no range of versions, as with a tag or a path.
    fn satisfies(&self, version: &str, range: &str) -> Option<bool>;

    /// By its own rules. `None` unless both are versions.
    fn order(&self, one: &str, other: &str) -> Option<Ordering>;

    /// Why a command of the package manager failed.
    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure;

    /// The newer version of the toolchain that some package asks for in this log of an install or a check, as plain
    /// numbers: `3.12`. Empty when the log says that one is needed, and not which.
    fn toolchain_needed(&self, _log: &str) -> Option<String> {
        None
    }

    /// Whether the file is in the ecosystem's language, by its name.
    fn is_code(&self, path: &str) -> bool;

    /// Whether a project may build or load the file, by its path. Any other may be a test's data.
    fn is_source(&self, path: &str) -> bool {
        self.is_code(path)
    }

    /// Whether the package has a say in what tests are called.
    fn names_tests(&self, _package: &str) -> bool {
        false
    }

    /// What the repository's CI makes of a dependant's lockfile that a head leaves out of date.
    fn stale_lock(&self, _dependant: &Dependant) -> StaleLock {
        StaleLock::AsInstalled
    }

    /// Whether a project that another links by path finds its dependencies in its own folder.
    fn installs_links_apart(&self) -> bool {
        false
    }

    /// Whether an upgrade's command edits the manifest, and not only a lockfile that no other project reads.
    fn upgrades_by_command(&self) -> bool {
        false
    }

    /// Whether a check that starts in a folder below the project's has the whole project, as with one environment.
    fn checks_from_any_folder(&self) -> bool {
        false
    }

    fn bots(&self) -> Bots;

    /// Whether its package manager finds a package's latest version by itself. If not, that is looked up first.
    fn knows_latest(&self) -> bool {
        true
    }

    /// What a manifest calls the package at this version.
    fn name_at(&self, upgrade: &Upgrade) -> String {
        upgrade.name.clone()
    }

    /// Whether packages run from their source, so that none has macros or annotations for a compiler alone.
    fn is_interpreted(&self) -> bool {
        false
    }

    /// Whether totals in a log may stand in for a test report. Not where tests without a report may have had other
    /// packages, as in a Python interpreter without the harness.
    fn trusts_printed_counts(&self) -> bool {
        false
    }
}

/// One revision of a project. Commands are for `bash` and start in its folder, as do paths.
pub trait Project {
    /// The file that makes its folder a project.
    fn manifest(&self) -> &str;

    fn dependencies(&self) -> &Dependencies;

    /// From its scripts, or else the ecosystem's defaults.
    fn checks(&self) -> Vec<Check>;

    /// What kind of check a workflow's command is. `None` for any other command, and for a check that the
    /// install does not provide for.
    fn recognise(&self, _command: &str) -> Option<CheckKind> {
        None
    }

    /// Whether a test command names some of the project, where a workflow may reach the rest in ways that are not read.
    fn tests_a_part(&self, _command: &str) -> bool {
        false
    }

    /// What the project's own script would run, if the command starts one.
    fn script_of(&self, _command: &str) -> String {
        String::new()
    }

    /// Whether a workflow's command installs the project's packages, or more beside them. It never runs as it stands:
    /// `install` learns from it.
    fn is_install(&self, _command: &str) -> bool {
        false
    }

    /// For a workflow's command that would make an environment of its own, as tox does, or that needs another runner:
    /// a script that runs the same tests offline, with what is installed.
    fn translate(&self, _command: &str) -> Option<String> {
        None
    }

    /// Programs from conda-forge that its commands need on the `PATH`, each as `NAME` or `NAME=VERSION`. The nearest
    /// version is taken where that one cannot be had.
    fn programs(&self, _needs: &Needs) -> Vec<String> {
        Vec::new()
    }

    /// Has one of its own checks compile as these test commands do, so that they and each rerun find that done.
    fn compile_as_tested(&self, _check: &mut Check, _tests: &[String]) {}

    /// Widens checks that Twinrun picked, where they would leave one of these packages out.
    fn widen_checks(&self, _packages: &[String], _checks: &mut Vec<Check>) {}

    /// The members of its workspace that declare one of these packages, if they can be checked one by one.
    fn members_using(&self, _packages: &[String]) -> Vec<String> {
        Vec::new()
    }

    /// The oldest version of the toolchain that it supports, where a registry can say which releases run on that.
    fn oldest_toolchain(&self) -> Option<&str> {
        None
    }

    /// Whether a marker, or a fork of the lockfile, keeps an older release of each of these for toolchains before `needed`.
    fn keeps_older_releases(&self, _packages: &[String], _needed: &str) -> bool {
        false
    }

    /// The packages that the project patches, and to which the install with this log and these versions applied no patch.
    fn unapplied_patches(&self, _installed: &output::Installed, _log: &str) -> Vec<String> {
        Vec::new()
    }

    /// The direct dependencies that come from a registry, under the names that `upgrade` takes.
    fn registry_packages(&self) -> Vec<String> {
        // The others are a path, an address, an alias or a workspace's member.
        let declared = self.dependencies().declared.iter();
        let fetched =
            declared.filter(|(_, ranges)| !ranges.iter().any(|range| range.contains([':', '/', '@'])));
        fetched.map(|(name, _)| name.clone()).collect()
    }

    /// The versions that the after side may have once `upgrade` is applied.
    fn target(&self, upgrade: &Upgrade) -> Target {
        Target::requested(upgrade)
    }

    /// For a project without a lockfile: pins every version, keeping those that an earlier resolve
    /// pinned, but for the packages in `refresh`, which get the newest that their ranges allow.
    fn resolve(&self, needs: &Needs, refresh: &[String]) -> Option<String>;

    /// The file in the project that holds those pins, if that is where they go.
    fn resolved_file(&self) -> Option<&'static str> {
        None
    }

    /// Makes `resolve` give these packages the newest that their ranges allow, even against a lockfile. False if it cannot.
    fn unlock(&mut self, _packages: &[String]) -> bool {
        false
    }

    /// Makes `resolve` keep each package below a version, where the other constraints allow. False if it cannot.
    fn hold_below(&mut self, _floors: &[Upgrade]) -> bool {
        false
    }

    /// Whether it has lists of packages beside its lockfile.
    fn has_exports(&self) -> bool {
        false
    }

    /// Whether a change leaves the lockfile alone, and edits an export that CI installs in its place.
    fn is_moved_by_exports(&self, _needs: &Needs, _edited: &[&str]) -> bool {
        false
    }

    /// Makes it install as if it had none.
    fn forget_lockfile(&mut self) {}

    /// Moves these packages and what they force to move, and nothing else. Installs nothing.
    fn upgrade(&self, upgrades: &[Upgrade], needs: &Needs) -> Result<Edit, Fault>;

    /// Leaves everything the checks need offline.
    fn install(&self, needs: &Needs) -> String;

    /// Makes again, offline, what the install made of the project's own code. `None` where checks read that code itself.
    fn rebuild(&self) -> Option<String> {
        None
    }

    /// Whether this manifest is the project's own, not that of another project in the repository.
    fn owns(&self, manifest: &str) -> bool;

    /// Whether the file is a test, a test script or a runner's config.
    fn is_part_of_tests(&self, path: &str) -> bool;

    /// The manifests that hold test scripts or runner config too, each with that part in comparable form.
    fn test_sections(&self) -> Vec<(String, String)> {
        Vec::new()
    }
}

/// What an install must provide.
pub struct Needs<'a> {
    pub packages: &'a [String],
    pub checks: &'a [Check],
    /// The commands with which the repository's own CI installs, in order, and those below its checks' wrappers that
    /// may name more to install.
    pub installs: &'a [String],
}

impl<'a> Needs<'a> {
    pub const NONE: Self = Self { packages: &[], checks: &[], installs: &[] };

    /// The installs, and then the checks' commands.
    fn scripts(&self) -> impl Iterator<Item = &'a String> + use<'a> {
        self.installs.iter().chain(self.checks.iter().map(|check| &check.command))
    }

    fn runs(&self, program: &str) -> bool {
        self.checks.iter().any(|check| check.command.split([' ', '\n', ';', '/']).any(|word| word == program))
    }
}

/// Files to replace, then a command to run.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Edit {
    pub files: Vec<(String, String)>,
    pub command: String,
    /// What it does that the user did not ask for.
    pub notes: Vec<String>,
    pub by_hand: ByHand,
}

/// The command with which a person makes an edit in a checkout, without the harness.
#[derive(Debug, Clone, PartialEq)]
pub enum ByHand {
    /// Empty when the files are all there is to it.
    AfterFiles(String),
    /// It edits the files too.
    Instead(String),
}

impl Default for ByHand {
    fn default() -> Self {
        Self::AfterFiles(String::new())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Check {
    pub name: String,
    pub kind: CheckKind,
    pub command: String,
    /// Where the check was found.
    pub origin: String,
    /// The one member of a workspace that it checks, as a folder in the project.
    #[serde(skip)]
    pub member: Option<String>,
    /// The other members whose checks need what it builds.
    #[serde(skip)]
    pub needed_by: Vec<String>,
    /// Twinrun added it to the tests that the workflows run, or had to guess its arguments.
    #[serde(skip)]
    pub is_beyond_ci: bool,
}

impl Check {
    pub fn new(name: &str, kind: CheckKind, command: impl Into<String>, origin: impl Into<String>) -> Self {
        Self {
            name: name.to_owned(),
            kind,
            command: command.into(),
            origin: origin.into(),
            member: None,
            needed_by: Vec::new(),
            is_beyond_ci: false,
        }
    }
}

#[derive(Debug, PartialEq)]
pub enum InstallFailure {
    /// The registry does not have what was asked for.
    Unknown(Upgrade),
    RegistryDown,
    /// The project's own: a conflict, a failed build, a stale lockfile.
    Project,
}

pub fn interest_in(path: &str) -> Option<Interest> {
    if is_installed_code(path) {
        return None;
    }
    let is_setting = path.ends_with(CONFIG_PATH)
        || toolchain::VERSION_FILES.iter().any(|names| names.contains(&file_name(path)));
    (is_setting.then_some(Interest::Manifest))
        .or((is_workflow(path) || path.ends_with(".gitattributes")).then_some(Interest::Hint))
        .or_else(|| ALL.iter().find_map(|ecosystem| ecosystem.interest_in(path)))
        .or_else(|| may_tell_how_tests_run(path).then_some(Interest::Hint))
}

/// Local actions, Compose files and what they name, `.env` and its examples, and the wrappers that a workflow may call.
fn may_tell_how_tests_run(path: &str) -> bool {
    let name = file_name(path);
    let is_likely = [".sh", ".yml", ".yaml", "file"].iter().any(|ending| name.ends_with(ending))
        || path.contains(".env")
        || name.starts_with("Dockerfile")
        || !name.contains('.');
    let by_name = crate::text::pattern!(
        r"^(action\.ya?ml|(.*compose.*|local|dev|test|ci)\.ya?ml|[\w.-]*\.env([.-]\w+){0,2}|Dockerfile.*|.*\.Dockerfile|.*entrypoint|.*(test|check|lint|ci|start|migrat|entrypoint).*\.sh|(run[-_]?)?tests?|ci|check|lint|(run|do|dev|tasks?)(\.sh)?|Taskfile|setup|bootstrap)$"
    );
    path.matches('/').count() <= 4
        && (task_files::may_hold_tasks(name)
            || task_files::is_test_script(name)
            || (is_likely && (by_name.is_match(name) || path.contains(".envs/"))))
}

/// Whether the file says what some project installs.
pub fn is_manifest(path: &str) -> bool {
    !is_installed_code(path) && ALL.iter().any(|one| one.interest_in(path) == Some(Interest::Manifest))
}

/// Whether some project may take the file for a test, or read its checks from it.
pub fn may_be_part_of_tests(path: &str) -> bool {
    interest_in(path).is_some()
        || is_always_part_of_tests(path)
        || crate::text::pattern!(r"(?i)test|spec|config|bunfig|(^|/)\.\w+rc").is_match(path)
}

/// Whether the file, by its path in a project, holds packages or is written by the tools that install them.
pub fn is_of_the_install(path: &str) -> bool {
    let is_written =
        crate::text::pattern!(r"^(vendor/|\.pnp\.)|(^|/)(\.yarn/|\.mvn/|go(\.work)?\.sum$)|\.egg-info/");
    is_installed_code(path) || is_written.is_match(path)
}

/// The part of a source file that is tests, in a language that keeps them there.
pub fn tests_within(path: &str, text: &str) -> String {
    if path.ends_with(".rs") { cargo::tests_in(text) } else { String::new() }
}

fn is_installed_code(path: &str) -> bool {
    path.split('/').any(|folder| matches!(folder, "node_modules" | "site-packages"))
        || path.contains("vendor/bundle/")
}

pub fn invalid(path: &str, error: impl std::fmt::Display) -> Fault {
    Fault::bad_input(format!("`{path}` is invalid: {}", crate::text::abridge(&error.to_string(), 2000)))
}

/// Whatever the language: test folders and task runners' files.
fn is_always_part_of_tests(path: &str) -> bool {
    path.rsplit('/').skip(1).any(is_test_folder) || task_files::holds_only_tasks(path)
}

fn is_test_folder(name: &str) -> bool {
    crate::text::pattern!(r"^(tests?|specs?|e2e|fixtures|testdata|__(tests|mocks|snapshots|fixtures)__)$")
        .is_match(name)
}

pub fn public_registries() -> impl Iterator<Item = &'static str> {
    let toolchains = ["https://conda.anaconda.org/conda-forge/"];
    ALL.into_iter().flat_map(|ecosystem| ecosystem.registries().iter().copied()).chain(toolchains)
}
