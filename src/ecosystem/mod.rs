//! What Twinrun knows of each package manager. Plans commands and reads their output; runs none.

mod cargo;
mod config;
mod dependencies;
mod go;
mod maven;
mod npm;
pub mod output;
mod python;
mod survey;
pub mod workflows;

use serde::{Deserialize, Serialize};

use crate::evidence::CheckKind;
use crate::fault::Fault;
use crate::sandbox::Images;
use crate::sandbox::recipe::Recipe;
pub use config::{CONFIG_PATH, Config};
pub use dependencies::{Dependencies, Target, Upgrade};
pub use survey::{Interest, Survey};

pub const ALL: [&dyn Ecosystem; 5] = [&npm::Npm, &python::Python, &go::Go, &cargo::Cargo, &maven::Maven];

/// A file under `dockerfiles/`, built into the program: its path there, and its text.
macro_rules! embedded {
    ($path:literal) => {
        ($path, include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/dockerfiles/", $path)))
    };
}
use embedded;

/// The scripts that every image has.
const COMMON_HARNESS: &[(&str, &str)] = &[
    embedded!("harness/common/library.sh"),
    embedded!("harness/common/prepare"),
    embedded!("harness/common/step"),
    embedded!("harness/common/unpack"),
];

pub struct ImageFiles {
    pub dockerfile: &'static str,
    /// The same on top of the host's own toolchains.
    pub host_dockerfile: &'static str,
    pub harness: &'static [(&'static str, &'static str)],
}

pub trait Ecosystem {
    fn name(&self) -> &'static str;

    fn image_files(&self) -> ImageFiles;

    /// For `doctor`: a command that prints the tools' versions, and fails unless the registry answers.
    fn self_test(&self) -> &'static str;

    fn default_install_seconds(&self) -> u32 {
        600
    }

    /// Whether a survey should keep this file's text.
    fn interest_in(&self, path: &str) -> Option<Interest>;

    /// `None` when the repository's root is no project of this ecosystem.
    fn detect(&self, survey: &Survey) -> Result<Option<Box<dyn Project>>, Fault>;

    /// The files that mark a project, for the message that there is none.
    fn manifest_names(&self) -> &'static str;

    /// The one spelling by which a package is compared; `None` when no package here can have this name.
    fn canonical_name(&self, name: &str) -> Option<String>;

    /// `None` when `range` is no range of versions, as with a tag or a path.
    fn satisfies(&self, version: &str, range: &str) -> Option<bool>;

    /// Why a command of the package manager failed.
    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure;

    /// Whether totals in a log may stand in for a test report.
    fn trusts_printed_counts(&self) -> bool {
        false
    }
}

/// One revision of a project. Commands are for `bash`, in `/work`.
pub trait Project {
    fn dependencies(&self) -> &Dependencies;

    /// From its scripts, or else the ecosystem's defaults.
    fn checks(&self) -> Vec<Check>;

    /// What kind of check a workflow's command is. `None` for any other command, and for a check that the
    /// install does not provide for.
    fn recognise(&self, _command: &str) -> Option<CheckKind> {
        None
    }

    /// For a project without a lockfile: pins every version, keeping those that an earlier resolve
    /// pinned, but for the packages in `refresh`, which get the newest that their ranges allow.
    fn resolve(&self, needs: &Needs, refresh: &[String]) -> Option<String>;

    /// The file in `/work` that holds those pins, if that is where they go.
    fn resolved_file(&self) -> Option<&'static str> {
        None
    }

    /// Moves these packages and what they force to move, and nothing else. Installs nothing.
    fn upgrade(&self, upgrades: &[Upgrade], needs: &Needs) -> Result<Edit, Fault>;

    /// Leaves everything the checks need offline.
    fn install(&self, needs: &Needs) -> String;

    /// Whether this manifest is the project's own, not that of another project in the repository.
    fn owns(&self, manifest: &str) -> bool;

    /// Whether the file is a test, a test script or a runner's config.
    fn is_judge(&self, path: &str) -> bool;

    /// The manifests that hold test scripts or runner config too, each with that part in comparable form.
    fn judging_sections(&self) -> Vec<(String, String)>;
}

/// What an install must provide.
pub struct Needs<'a> {
    pub packages: &'a [String],
    pub checks: &'a [Check],
}

impl Needs<'_> {
    fn runs(&self, program: &str) -> bool {
        self.checks.iter().any(|check| check.command.split([' ', '\n', ';', '/']).any(|word| word == program))
    }
}

/// Files to replace, then a command to run.
#[derive(Debug, Default, PartialEq)]
pub struct Edit {
    pub files: Vec<(String, String)>,
    pub command: String,
    /// What it does that the user did not ask for.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Check {
    pub name: String,
    pub kind: CheckKind,
    pub command: String,
    /// Where the check was found.
    pub origin: String,
}

impl Check {
    fn new(name: &str, kind: CheckKind, command: impl Into<String>, origin: impl Into<String>) -> Self {
        Self { name: name.to_owned(), kind, command: command.into(), origin: origin.into() }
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

pub fn recipe(ecosystem: &dyn Ecosystem, images: Images) -> Result<Recipe, Fault> {
    let files = ecosystem.image_files();
    let dockerfile = match images {
        Images::Host => files.host_dockerfile,
        Images::Dockerfiles => files.dockerfile,
    };
    Recipe::parse(dockerfile, &[COMMON_HARNESS, files.harness].concat())
}

pub fn interest_in(path: &str) -> Option<Interest> {
    if path.split('/').any(|folder| matches!(folder, "node_modules" | "site-packages")) {
        return None;
    }
    let config = path.ends_with(CONFIG_PATH).then_some(Interest::Manifest);
    config
        .or(workflows::is_workflow(path).then_some(Interest::Hint))
        .or_else(|| ALL.iter().find_map(|ecosystem| ecosystem.interest_in(path)))
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The path that `relative` names from the folder of `file`.
fn beside(file: &str, relative: &str) -> String {
    let mut parts: Vec<&str> = file.split('/').collect();
    parts.pop();
    for part in relative.split('/') {
        match part {
            "" | "." => {}
            ".." => drop(parts.pop()),
            name => parts.push(name),
        }
    }
    parts.join("/")
}

/// `name` inside `folder`, which is empty for the root.
fn inside(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

fn invalid(path: &str, error: impl std::fmt::Display) -> Fault {
    Fault::bad_input(format!("`{path}` is invalid: {error}"))
}

/// Whether the path is at the root of a repository, which an archive may hold inside one folder.
fn is_near_root(path: &str) -> bool {
    path.matches('/').count() <= 1
}

/// Judges whatever the language: test folders, task runners' files, and the config.
fn is_common_judge(path: &str) -> bool {
    const FOLDERS: &[&str] = &[
        "test",
        "tests",
        "spec",
        "specs",
        "e2e",
        "fixtures",
        "testdata",
        "__tests__",
        "__mocks__",
        "__snapshots__",
        "__fixtures__",
    ];
    path.rsplit('/').skip(1).any(|folder| FOLDERS.contains(&folder))
        || matches!(path, CONFIG_PATH | "Makefile" | "GNUmakefile" | "justfile")
}

/// Whether a command names this file, outright or by a pattern.
pub fn mentions_file(command: &str, path: &str) -> bool {
    let is_boundary = |c: char| c.is_whitespace() || "\"'=;&|()".contains(c);
    let mut words = command.split(is_boundary).map(|word| word.trim_start_matches("./"));
    words.any(|word| word == path || (word.contains('*') && word.contains('.') && matches_glob(word, path)))
}

fn matches_glob(glob: &str, path: &str) -> bool {
    let literal = regex_lite::escape(glob.trim_start_matches("./").trim_end_matches('/'));
    let expression = literal.replace(r"\*\*/", "(.*/)?").replace(r"\*\*", ".*").replace(r"\*", "[^/]*");
    regex_lite::Regex::new(&format!("^{expression}$")).is_ok_and(|expression| expression.is_match(path))
}
