//! What a repository's CI installs, read from its commands.

use std::collections::BTreeSet;

use super::commands::{Call, is_manager, next_option};
use super::manifests::{Manifests, Section, with_includes};
use super::requirement::{Requirement, canonical_name};
use super::tox;
use crate::ecosystem::{Needs, beside};
use crate::text::pattern;

/// Stands for every extra, or every group.
const ALL: &str = ":all";

#[derive(Debug, Default, PartialEq)]
pub struct Asked {
    /// Requirements files.
    pub files: BTreeSet<String>,
    /// Folders of the repository that hold further packages.
    pub folders: BTreeSet<String>,
    /// Packages by name.
    pub tools: Vec<Requirement>,
    pub managers: BTreeSet<String>,
    extras: BTreeSet<String>,
    groups: BTreeSet<String>,
}

pub fn is_install(command: &str) -> bool {
    Call::read(command).is_some_and(|call| installed_by(&call).is_some())
}

/// The requirements files that the workflows install from the default index, if they never use a lockfile.
pub fn files_in_place_of_a_lockfile(needs: &Needs, manifests: &Manifests) -> BTreeSet<String> {
    let otherwise = pattern!(
        r"\b(uv|poetry|pdm|pipenv) (install|sync|run|export|requirements)\b|(?i:index.url)|\bpip[\d.]* .* (-i|--(default-)?index)"
    );
    if manifests.has_own_sources() || needs.scripts().any(|script| otherwise.is_match(script)) {
        return BTreeSet::new();
    }
    let named = Asked::by(needs, manifests).files;
    with_includes(&Vec::from_iter(named.iter().map(String::as_str)), &manifests.texts)
}

/// The words that say what a call installs; none where it only prepares for that. `None` for any other call.
fn installed_by(call: &Call) -> Option<&[String]> {
    let words: Vec<&str> = call.arguments.iter().map(String::as_str).collect();
    let program = if pattern!(r"^pip[\d.]*$").is_match(&call.program) { "pip" } else { &call.program };
    let skipped = match (program, words.as_slice()) {
        ("uv", ["pip", "install" | "sync", ..] | ["tool", "install", ..]) => 2,
        ("pip" | "pipx", ["install", ..]) | ("uv", ["sync", ..]) => 1,
        ("poetry" | "pdm" | "pipenv", ["install" | "sync", ..]) => 1,
        ("pip-sync", _) => 0,
        ("uv", ["venv" | "python", ..])
        | ("poetry", ["config" | "env" | "self", ..])
        | ("pdm", ["config" | "use" | "venv", ..])
        | ("pipenv", ["--python", _])
        | ("setup.py", ["develop" | "install", ..])
        | ("venv" | "virtualenv" | "ensurepip", _) => words.len(),
        ("tox", _) if words.contains(&"--notest") => words.len(),
        _ => return None,
    };
    call.arguments.get(skipped..)
}

fn takes_value(option: &str) -> bool {
    pattern!(
        r"^(-[rcifpEGCPLt]|-dG|--(requirements?|constraints?|extras?|no-extra|(no-|only-)?group|with|without|only|categories|package|python|(default-)?index|(extra-)?index-url|index-strategy|find-links|(no|only)-binary|upgrade-(strategy|package)|resolution|prerelease|config-settings?|cache-dir|progress-bar|timeout|retries|target|trusted-host|use-(feature|deprecated)|directory|project|lockfile|no-install-package))$"
    )
    .is_match(option)
}

/// They manage environments or send results away, and no test imports them.
fn is_for_ci_alone(package: &str) -> bool {
    pattern!(
        r"^((tox|poetry|pdm|hatch|pre-commit)(-.*)?|uv|pipenv|pipx|pip-tools|nox|virtualenv|twine|codecov(-cli)?|(python-)?coveralls|codacy-coverage)$"
    )
    .is_match(package)
}

impl Asked {
    pub fn by(needs: &Needs, manifests: &Manifests) -> Self {
        let mut asked = Self::default();
        let checks = needs.checks.iter().map(|check| &check.command);
        let of_tox = checks.flat_map(|script| tox::Environment::of_script(script, manifests));
        let mut scripts: Vec<String> = needs.scripts().cloned().collect();
        // Where no workflow says which files to install, tox may.
        if let Some(plain) = needs.installs.is_empty().then(|| tox::Environment::plain(manifests)).flatten() {
            let mut for_tox = Self::default();
            for_tox.add_scripts(&plain.installs());
            asked.files = for_tox.files;
        }
        for environment in of_tox {
            asked.extras.extend(environment.extras());
            asked.groups.extend(environment.groups());
            scripts.extend(environment.installs());
        }
        asked.add_scripts(&scripts);
        asked
    }

    fn add_scripts(&mut self, scripts: &[String]) {
        for call in scripts.iter().flat_map(|script| Call::all_in(script)) {
            call.options.iter().for_each(|(option, value)| self.add_option("uv", option, value));
            self.add_words(&call, installed_by(&call).unwrap_or_default());
            self.managers.extend([call.manager, call.program].into_iter().filter(|one| is_manager(one)));
        }
    }

    fn add_words(&mut self, call: &Call, mut words: &[String]) {
        let lists_files =
            call.program == "pip-sync" || call.arguments.get(1).is_some_and(|action| action == "sync");
        loop {
            if let Some((option, value)) = next_option(&mut words, takes_value) {
                self.add_option(&call.program, &option, &value);
                continue;
            }
            let Some((word, rest)) = words.split_first() else { break };
            if lists_files {
                self.add_option("pip", "-r", word)
            } else {
                self.add_package(word)
            }
            words = rest;
        }
    }

    fn add_option(&mut self, program: &str, option: &str, value: &str) {
        let names = || value.split([',', ' ']).filter(|name| !name.is_empty()).map(canonical_name);
        match (program, option) {
            (_, "-r" | "--requirement" | "--requirements" | "--with-requirements") => {
                self.files.insert(beside("", value));
            }
            (_, "--editable" | "--with-editable") => self.add_package(value),
            ("uv", "--with" | "-w") if value.contains(['<', '>', '=', '[']) => self.add_package(value),
            ("uv", "--with" | "-w") => value.split(',').for_each(|name| self.add_package(name)),
            // PDM has one option for both.
            ("pdm", "-G" | "--group" | "--with") => {
                self.extras.extend(names());
                self.groups.extend(names());
            }
            (_, "--extra" | "--extras" | "-E") => self.extras.extend(names()),
            (_, "--group" | "--only-group" | "--with" | "--only" | "--categories" | "-dG") => {
                self.groups.extend(names());
            }
            (_, "--all-extras") => self.extras.extend([ALL.to_owned()]),
            (_, "--all-groups") => self.groups.extend([ALL.to_owned()]),
            _ => {}
        }
    }

    fn add_package(&mut self, word: &str) {
        let local =
            pattern!(r"^(\.|\./|(?:\.\.?/)?[\w.-]+/[\w./-]*|\./[\w.-]+)(?:\[(.*)\])?$").captures(word);
        match local.map(|parts| [1, 2].map(|index| parts.get(index).map_or("", |part| part.as_str()))) {
            Some(["." | "./", extras]) => self.add_option("pip", "--extra", extras),
            Some([path, _]) if pattern!(r"\.(whl|gz|zip)$").is_match(path) => {}
            Some(_) => self.folders.extend([word.to_owned()]),
            None => self.tools.extend(
                Requirement::parse(word)
                    .filter(|one| !is_for_ci_alone(&one.name) && !one.range.starts_with('@')),
            ),
        }
    }

    /// Those that a `setup.py` names in code which only the install can follow.
    pub fn extras_computed_by(&self, manifests: &Manifests) -> impl Iterator<Item = Section> {
        let is_run = manifests.project_file() == Some("setup.py") && !manifests.has_lockfile_or_members();
        let script = manifests.text("setup.py");
        let is_named = move |name: &&String| {
            is_run
                && script.contains("extras_require")
                && ['"', '\''].iter().any(|mark| script.contains(&format!("{mark}{name}{mark}")))
        };
        self.extras.iter().filter(is_named).cloned().map(Section::Extra)
    }

    pub fn includes(&self, section: &Section) -> bool {
        let (asked, name) = match section {
            Section::Main => return false,
            Section::Extra(name) => (&self.extras, name),
            Section::Group(name) => (&self.groups, name),
        };
        asked.contains(ALL) || asked.contains(&canonical_name(name))
    }
}
