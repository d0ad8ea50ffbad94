//! Every place where a Python project declares what it needs.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use super::copies::{Marked, forks_in};
use super::lines::{requirement_on, tidied};
use super::requirement::{Requirement, canonical_name, specifier};
use super::{pdm, pipenv, poetry};
use crate::ecosystem::dependencies::{VersionsByName, locked_in_toml};
use crate::ecosystem::paths::{file_name, folder_of};
use crate::ecosystem::{Survey, formats, is_aside, matches_glob};
use crate::fault::Fault;
use crate::text::pattern;

pub const PYPROJECT: &str = "pyproject.toml";
pub const ROOT_FILES: [&str; 12] = [
    PYPROJECT,
    "uv.lock",
    poetry::LOCKFILE,
    pdm::LOCKFILE,
    pipenv::LOCKFILE,
    pipenv::PIPFILE,
    "setup.py",
    "setup.cfg",
    "tox.ini",
    "tox.toml",
    "mypy.ini",
    ".mypy.ini",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Manager {
    /// Also for a project that has no manager but pip.
    Uv,
    Poetry,
    Pdm,
    Pipenv,
}

impl Manager {
    pub fn lockfile(self) -> &'static str {
        match self {
            Self::Uv => "uv.lock",
            Self::Poetry => poetry::LOCKFILE,
            Self::Pdm => pdm::LOCKFILE,
            Self::Pipenv => pipenv::LOCKFILE,
        }
    }
}

pub struct Manifests {
    /// The texts of `ROOT_FILES` but the lockfile, of the requirements files, and of uv's workspace members.
    pub texts: BTreeMap<String, String>,
    /// The requirements files that pip can read as they are, and uv cannot.
    pub untidy: BTreeSet<String>,
    pub pyproject: Table,
    /// The `pyproject.toml` of each member of uv's workspace, by its path.
    pub members: BTreeMap<String, Table>,
    pub declarations: Vec<Declaration>,
    pub locked: Option<VersionsByName>,
    /// Those of `pdm.lock`, if it names them.
    pub locked_groups: Option<BTreeSet<String>>,
    pub forks: Vec<Marked>,
    pub has_src_folder: bool,
    /// Whether its lockfile was set aside for the exports that CI installs.
    pub follows_exports: bool,
    pub manager: Manager,
    /// Empty unless Pipenv is the manager.
    pub pipfile: Table,
    /// The constraints in `[tool.poetry]`.
    pub poetry_dependencies: Vec<Marked>,
}

pub struct Declaration {
    pub file: String,
    pub section: Section,
    pub requirement: Requirement,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    /// Installed whenever its file is.
    Main,
    Extra(String),
    Group(String),
}

/// An application may have a module of that name.
fn is_build_script(setup: &str) -> bool {
    pattern!(r"\bsetup\s*\(|setuptools|distutils|_requires?\b").is_match(setup)
        && !pattern!(r"(?m)^\s*(async )?def setup\(").is_match(setup)
}

pub fn is_requirements_file(path: &str) -> bool {
    (path.ends_with(".txt") || path.ends_with(".in"))
        && pattern!(r"(^|/)(requirements/[^/]+|[^/]*(requirements|constraints)[^/]*)\.(txt|in)$")
            .is_match(path)
}

/// These requirements files, and all that they bring in with `-r` or `-c`.
pub fn with_includes(files: &[&str], texts: &BTreeMap<String, String>) -> BTreeSet<String> {
    let mut pending: Vec<String> = files.iter().map(|file| (*file).to_owned()).collect();
    let mut found = BTreeSet::new();
    while let Some(file) = pending.pop() {
        let Some(text) = texts.get(&file).filter(|_| found.insert(file.clone())) else { continue };
        let text = &tidied(text);
        let includes = pattern!(r"(?m)^\s*(?:-[rc]|--requirement|--constraint)[ \t=]*[\x22']?([^\s\x22']+)")
            .captures_iter(text);
        pending.extend(
            includes.filter_map(|include| Some(crate::ecosystem::beside(&file, include.get(1)?.as_str()))),
        );
    }
    found
}

impl Manifests {
    pub fn read(survey: &Survey) -> Result<Option<Self>, Fault> {
        let mut texts = BTreeMap::new();
        for path in ROOT_FILES.into_iter().filter(|path| !path.ends_with(".lock")) {
            // Python ends a line at a lone CR too. TOML does not.
            let read = |text: &str| if is_toml(path) { text.to_owned() } else { text.replace('\r', "\n") };
            texts.extend(survey.manifest(path)?.map(|text| (path.to_owned(), read(text))));
        }
        // A folder with code of its own is another project.
        let is_own = |folder: &str| {
            let serves_root = || {
                is_aside(folder)
                    || folder == "requirements"
                    || !survey.below(folder).any(|path| path.ends_with(".py"))
            };
            folder.is_empty() || (!folder.contains('/') && folder != ".." && serves_root())
        };
        let listed =
            survey.texts.iter().filter(|(path, _)| is_requirements_file(path) && is_own(folder_of(path)));
        texts.extend(listed.map(|(path, text)| (path.clone(), text.clone())));
        let listed: Vec<&str> =
            texts.keys().map(String::as_str).filter(|path| is_requirements_file(path)).collect();
        let included = with_includes(&listed, &survey.texts);
        texts.extend(
            included.into_iter().filter_map(|path| Some((path.clone(), survey.texts.get(&path)?.clone()))),
        );
        let mut untidy = BTreeSet::new();
        for (path, text) in texts.iter_mut().filter(|(path, _)| !ROOT_FILES.contains(&path.as_str())) {
            let tidy = tidied(text);
            if tidy != *text || text.contains(char::REPLACEMENT_CHARACTER) {
                untidy.insert(path.clone());
            }
            *text = tidy;
        }
        let mut manifests = Self {
            untidy,
            forks: Vec::new(),
            pyproject: formats::toml(PYPROJECT, texts.get(PYPROJECT).map_or("", String::as_str))?,
            locked: None,
            locked_groups: None,
            has_src_folder: survey.paths().any(|path| path.starts_with("src/") && path.ends_with(".py")),
            follows_exports: false,
            members: BTreeMap::new(),
            declarations: Vec::new(),
            manager: Manager::Uv,
            pipfile: Table::new(),
            poetry_dependencies: poetry::declared(texts.get(PYPROJECT).map_or("", String::as_str)),
            texts,
        };
        manifests.add_members(survey)?;
        manifests.add_manager(survey)?;
        manifests.declarations = manifests.declare();
        Ok(manifests.main_file().is_some().then_some(manifests))
    }

    /// A lockfile decides, and else the manifests do.
    fn add_manager(&mut self, survey: &Survey) -> Result<(), Fault> {
        let has_pipfile = self.texts.contains_key(pipenv::PIPFILE);
        let all = [Manager::Uv, Manager::Poetry, Manager::Pdm, Manager::Pipenv];
        self.manager = match all.into_iter().find(|manager| survey.has(manager.lockfile())) {
            Some(manager) => manager,
            None if !self.poetry_dependencies.is_empty() => Manager::Poetry,
            None if has_pipfile && self.main_file().is_none() => Manager::Pipenv,
            None => Manager::Uv,
        };
        let (path, lockfile) = (self.manager.lockfile(), survey.manifest(self.manager.lockfile())?);
        let lacks = |file: &str| Fault::bad_input(format!("`{path}` has no `{file}` beside it"));
        match self.manager {
            Manager::Pipenv if !has_pipfile => return Err(lacks(pipenv::PIPFILE)),
            Manager::Pdm if !self.texts.contains_key(PYPROJECT) => return Err(lacks(PYPROJECT)),
            Manager::Pipenv => {
                self.pipfile = formats::toml(pipenv::PIPFILE, self.text(pipenv::PIPFILE))?;
                self.locked = lockfile.map(pipenv::locked).transpose()?;
            }
            _ => self.locked = locked_in_toml(survey, path, canonical_name)?,
        }
        if let Some((locked, lockfile)) = self.locked.as_ref().zip(lockfile) {
            self.forks = forks_in(lockfile, locked);
            self.locked_groups =
                (self.manager == Manager::Pdm).then(|| pdm::locked_groups(lockfile)).flatten();
        }
        Ok(())
    }

    fn add_members(&mut self, survey: &Survey) -> Result<(), Fault> {
        let lists = |key, folder: &str| {
            let globs = self.setting(&["tool", "uv", "workspace", key]).and_then(Value::as_array);
            globs.into_iter().flatten().filter_map(Value::as_str).any(|glob| matches_glob(glob, folder))
        };
        let is_member = |folder| lists("members", folder) && !lists("exclude", folder);
        let members: Vec<&str> = survey
            .paths()
            .filter(|path| path.strip_suffix("/pyproject.toml").is_some_and(is_member))
            .collect();
        for path in members {
            let text = survey.manifest(path)?.unwrap_or_default();
            self.members.insert(path.to_owned(), formats::toml(path, text)?);
            self.texts.insert(path.to_owned(), text.to_owned());
        }
        Ok(())
    }

    /// The file that makes this a project; `None` when it is none.
    pub fn main_file(&self) -> Option<&str> {
        let at_root = |path: &str| !path.contains('/') || path.starts_with("requirements/");
        let requirements =
            self.texts.keys().map(String::as_str).find(|path| is_requirements_file(path) && at_root(path));
        match self.manager {
            Manager::Pipenv => Some(pipenv::PIPFILE),
            Manager::Uv if self.members.is_empty() => {
                let groups = self.pyproject.contains_key("dependency-groups").then_some(PYPROJECT);
                self.project_file().or(requirements).or(groups)
            }
            _ => Some(PYPROJECT),
        }
    }

    /// Whether the install reads it. Beside a lockfile, requirements files are exports of it or serve other tools.
    pub fn is_read(&self, place: &Declaration) -> bool {
        match self.manager {
            Manager::Pipenv => place.file == pipenv::PIPFILE,
            _ => !self.has_lockfile_or_members() || file_name(&place.file) == PYPROJECT,
        }
    }

    /// Leaves the requirements files to say what is installed.
    pub fn forget_lockfile(&mut self) {
        (self.manager, self.locked, self.locked_groups) = (Manager::Uv, None, None);
        (self.forks, self.poetry_dependencies) = Default::default();
        self.follows_exports = true;
    }

    /// Whether Poetry, PDM or Pipenv takes packages from another index than PyPI.
    pub fn has_own_sources(&self) -> bool {
        let lists = ["poetry", "pdm"].into_iter().map(|tool| self.setting(&["tool", tool, "source"]));
        let sources = lists.chain([self.pipfile.get("source")]).filter_map(|list| list?.as_array()).flatten();
        let mut urls = sources.filter_map(|source| source.get("url")?.as_str());
        urls.any(|url| !pattern!(r"^https://pypi\.(python\.)?org/").is_match(url))
    }

    pub fn is_built_by_poetry(&self) -> bool {
        let backend = self.setting(&["build-system", "build-backend"]).and_then(Value::as_str);
        backend.is_some_and(|name| name.starts_with("poetry"))
            && self.setting(&["tool", "poetry", "package-mode"]).and_then(Value::as_bool) != Some(false)
    }

    /// The requirements in `[tool.pdm.dev-dependencies]`, which no other manager reads.
    pub fn for_development_with_pdm(&self) -> impl Iterator<Item = (Section, &str)> {
        let groups = self.setting(&["tool", "pdm", "dev-dependencies"]).and_then(Value::as_table);
        groups.into_iter().flatten().flat_map(|(name, list)| {
            let written = list.as_array().into_iter().flatten().filter_map(Value::as_str);
            written.map(|text| (Section::Group(name.clone()), text))
        })
    }

    pub fn setting(&self, keys: &[&str]) -> Option<&Value> {
        setting(&self.pyproject, keys)
    }

    /// A workspace is always installed from a lockfile, which is made first if need be.
    pub fn has_lockfile_or_members(&self) -> bool {
        self.locked.is_some() || !self.members.is_empty()
    }

    pub fn text(&self, path: &str) -> &str {
        self.texts.get(path).map_or("", String::as_str)
    }

    /// The file that gives the project's own metadata.
    pub fn project_file(&self) -> Option<&'static str> {
        if self.pyproject.contains_key("project") {
            Some(PYPROJECT)
        } else if self.texts.get("setup.py").is_some_and(|script| is_build_script(script)) {
            Some("setup.py")
        } else {
            self.text("setup.cfg").contains("[options]").then_some("setup.cfg")
        }
    }

    pub fn declares(&self, name: &str) -> bool {
        self.declarations.iter().any(|declaration| declaration.requirement.name == name)
            || self.poetry_dependencies.iter().any(|one| one.name == name)
    }

    /// uv's overrides and constraints, which would hold a package back.
    pub fn restrictions(&self) -> impl Iterator<Item = Requirement> {
        let lists = ["override-dependencies", "constraint-dependencies"]
            .into_iter()
            .filter_map(|key| self.setting(&["tool", "uv", key])?.as_array());
        lists.flatten().filter_map(|entry| Requirement::parse(entry.as_str()?))
    }

    /// Every string of `setup.py` that gives a package a range, in whatever variable it is kept.
    pub fn ranges_in_setup_script(&self) -> impl Iterator<Item = Requirement> {
        let strings = pattern!(r#""(\w[\w.\[\], -]*[<>=!~][^"\n]*)"|'(\w[\w.\[\], -]*[<>=!~][^'\n]*)'"#);
        let written =
            strings.captures_iter(self.text("setup.py")).filter_map(|found| found.get(1).or(found.get(2)));
        written
            .filter_map(|text| Requirement::parse(text.as_str()))
            .filter(|one| specifier(&one.range).is_some())
    }

    fn tox_dependencies(&self) -> impl Iterator<Item = &str> {
        let values = ini_values(self.text("tox.ini"));
        values.filter(|(title, key, _)| (*title, *key) == ("testenv", "deps")).map(|(.., value)| value)
    }

    /// What tox or `tests_require` adds for the tests, which no install of the project brings.
    pub fn test_requirements(&self) -> impl Iterator<Item = Requirement> {
        let list = pattern!(r#"tests_require\s*=\s*\[((?:"[^"]*"|'[^']*'|[^\]"'])*)\]"#)
            .captures(self.text("setup.py"));
        let in_setup = strings_in(list.and_then(|list| list.get(1)).map_or("", |items| items.as_str()));
        self.tox_dependencies().map(requirement_on).chain(in_setup).filter_map(Requirement::parse)
    }

    /// Sections that exist, whether or not they name a package themselves.
    pub fn optional_sections(&self) -> BTreeSet<Section> {
        let names = |keys: &[&str]| {
            self.setting(keys).and_then(Value::as_table).into_iter().flat_map(Table::keys).cloned()
        };
        (names(&["project", "optional-dependencies"]).map(Section::Extra))
            .chain(names(&["dependency-groups"]).map(Section::Group))
            .chain(self.declarations.iter().map(|declaration| declaration.section.clone()))
            .filter(|section| *section != Section::Main)
            .collect()
    }

    fn declare(&self) -> Vec<Declaration> {
        let mut declarations = Vec::new();
        let in_pipfile = pipenv::declared(&self.pipfile);
        for (file, text) in &self.texts {
            let written = match file.as_str() {
                PYPROJECT if self.manager == Manager::Pdm => {
                    in_pyproject(&self.pyproject).into_iter().chain(self.for_development_with_pdm()).collect()
                }
                pipenv::PIPFILE => {
                    in_pipfile.iter().map(|(section, line)| (section.clone(), &**line)).collect()
                }
                PYPROJECT => in_pyproject(&self.pyproject),
                _ if self.members.contains_key(file) => {
                    self.members.get(file).map(in_pyproject).unwrap_or_default()
                }
                "setup.py" => in_setup_script(text),
                "setup.cfg" => in_setup_config(text),
                _ if file.ends_with(".ini") || is_toml(file) => Vec::new(),
                _ => text.lines().map(|line| (Section::Main, requirement_on(line))).collect(),
            };
            declarations.extend(written.into_iter().filter_map(|(section, written)| {
                Some(Declaration { file: file.clone(), section, requirement: Requirement::parse(written)? })
            }));
        }
        declarations
    }

    pub fn test_sections(&self) -> Vec<(String, String)> {
        let tools = ["pytest", "mypy", "coverage", "tox", "ruff", "pylint", "black", "isort"]
            .map(|tool| self.setting(&["tool", tool]));
        let scripts = [&["tool", "pdm", "scripts"], &["tool", "poe", "tasks"], &["tool", "taskipy", "tasks"]]
            .map(|keys| self.setting(keys));
        let is_of_tests = |title: &str| {
            ["tool:pytest", "mypy", "coverage", "flake8", "testenv"]
                .iter()
                .any(|start| title.starts_with(start))
        };
        let in_config: Vec<_> =
            ini_lines(self.text("setup.cfg")).filter(|(title, _)| is_of_tests(title)).collect();
        let of_pipenv = (self.manager == Manager::Pipenv)
            .then(|| (pipenv::PIPFILE.to_owned(), format!("{:?}", self.pipfile.get("scripts"))));
        [
            (PYPROJECT.to_owned(), format!("{tools:?}{scripts:?}")),
            ("setup.cfg".to_owned(), format!("{in_config:?}")),
        ]
        .into_iter()
        .chain(of_pipenv)
        .collect()
    }
}

fn is_toml(path: &str) -> bool {
    path.ends_with(".toml") || path == pipenv::PIPFILE
}

fn setting<'a>(table: &'a Table, keys: &[&str]) -> Option<&'a Value> {
    let (first, rest) = keys.split_first()?;
    rest.iter().try_fold(table.get(*first)?, |value, key| value.get(key))
}

fn in_pyproject(pyproject: &Table) -> Vec<(Section, &str)> {
    let mut lists: Vec<(Section, &Value)> = Vec::new();
    lists.extend(setting(pyproject, &["project", "dependencies"]).map(|list| (Section::Main, list)));
    lists.extend(
        setting(pyproject, &["tool", "uv", "dev-dependencies"])
            .map(|list| (Section::Group("dev".into()), list)),
    );
    let named = |keys: &[&str]| setting(pyproject, keys).and_then(Value::as_table).into_iter().flatten();
    lists.extend(
        named(&["project", "optional-dependencies"]).map(|(name, list)| (Section::Extra(name.clone()), list)),
    );
    lists.extend(named(&["dependency-groups"]).map(|(name, list)| (Section::Group(name.clone()), list)));
    let mut written = Vec::new();
    for (section, list) in lists {
        written.extend(
            list.as_array()
                .into_iter()
                .flatten()
                .filter_map(Value::as_str)
                .map(|text| (section.clone(), text)),
        );
    }
    written
}

/// Each line that says something, with the title of its section.
fn ini_lines(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let mut title = "";
    text.lines()
        .filter(|line| !line.trim().is_empty() && !line.trim_start().starts_with(['#', ';']))
        .filter_map(move |line| {
            let heading = line.strip_prefix('[').and_then(|rest| rest.trim_end().strip_suffix(']'));
            title = heading.unwrap_or(title);
            heading.is_none().then_some((title, line))
        })
}

/// Each line of a value, with its section's title and its key.
pub fn ini_values(text: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    let mut key = "";
    ini_lines(text).map(move |(title, line)| {
        match line.split_once(['=', ':']).filter(|_| !line.starts_with([' ', '\t'])) {
            Some((name, value)) => {
                key = name.trim();
                (title, key, value)
            }
            None => (title, key, line),
        }
    })
}

fn in_setup_config(text: &str) -> Vec<(Section, &str)> {
    let written = ini_values(text).filter_map(|(title, key, value)| match (title, key) {
        ("options", "install_requires" | "install-requires") => Some((Section::Main, requirement_on(value))),
        ("options.extras_require", _) => Some((Section::Extra(key.to_owned()), requirement_on(value))),
        _ => None,
    });
    written.collect()
}

/// The literal lists of a `setup.py`. What it computes is seen only by the install.
fn in_setup_script(text: &str) -> Vec<(Section, &str)> {
    let lists = pattern!(
        r#"(?:(?<main>(?i:\w*requires|\w*requirements))\s*=|["'](?<extra>[\w.-]+)["']\s*:)\s*\[(?<items>(?:"[^"]*"|'[^']*'|[^\]"'])*)\]"#
    );
    let extras = pattern!(r"extras_require\s*=\s*\{[^}]*\}").find(text).map_or(0..0, |found| found.range());
    let mut written = Vec::new();
    for list in lists.captures_iter(text) {
        let section = match (list.name("main"), list.name("extra")) {
            (Some(main), _) if main.as_str() != "setup_requires" => Section::Main,
            (_, Some(extra)) if extras.contains(&extra.start()) => Section::Extra(extra.as_str().to_owned()),
            _ => continue,
        };
        let items = list.name("items").map_or("", |items| items.as_str());
        written.extend(strings_in(items).map(|item| (section.clone(), item)));
    }
    written
}

fn strings_in(items: &str) -> impl Iterator<Item = &str> {
    pattern!(r#""([^"]*)"|'([^']*)'"#)
        .captures_iter(items)
        .filter_map(|item| Some(item.get(1).or(item.get(2))?.as_str()))
}
