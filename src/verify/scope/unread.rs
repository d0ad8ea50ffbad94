//! The edits of a change that may move a version, and from which Twinrun reads no upgrade.

use std::collections::BTreeSet;

use regex_lite::Regex;

use super::MOST_PROJECTS;
use super::claims::described;
use crate::ecosystem::paths::{file_name, folder_of, inside};
use crate::ecosystem::{self, Located, Survey, is_aside};
use crate::evidence::Gap;
use crate::fault::Fault;
use crate::plan::{Config, Routine};
use crate::source::unread::{
    GRADLE, Manager, OTHER_REQUIREMENTS, Role, by_manager, is_inert, only_surroundings,
};
use crate::text::{clip, named, pattern, squeezed};

const LOCKFILES: [&[&str]; 2] = [
    &["pnpm-lock.yaml", "yarn.lock", "npm-shrinkwrap.json", "package-lock.json", "bun.lock"],
    &["uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock"],
];

pub struct Unread<'a> {
    sides: [&'a Survey; 2],
    edited: &'a BTreeSet<String>,
    projects: &'a [Located],
}

impl<'a> Unread<'a> {
    pub fn new(sides: [&'a Survey; 2], edited: &'a BTreeSet<String>, projects: &'a [Located]) -> Self {
        Self { sides, edited, projects }
    }

    /// Each edited file of this role, with its manager's name.
    fn files(&self, role: Role) -> Vec<(&'a str, &'static str)> {
        let [base, head] = self.sides;
        let manager_of = |path: &'a String| {
            // Code that is added or dropped moves no version.
            let is_on_both = base.has(path) && head.has(path);
            let manager = Manager::of(path).find(|manager| {
                !manager.is_amid_code() || (is_on_both && base.pins.get(path) != head.pins.get(path))
            })?;
            let is_read = (manager.name == OTHER_REQUIREMENTS && ecosystem::is_manifest(path))
                || ([OTHER_REQUIREMENTS, GRADLE].contains(&manager.name) && is_owned(path, self.projects));
            (manager.role == role && !is_read).then_some((path.as_str(), manager.name))
        };
        self.edited.iter().filter_map(manager_of).collect()
    }

    /// The head's images for the servers that the checks run with. Both sides get the base's.
    fn moved_services(&self) -> String {
        if self.files(Role::Surroundings).is_empty() {
            return String::new();
        }
        let config = Config::read(self.sides[0], self.projects).unwrap_or_default();
        let mut images = BTreeSet::new();
        for project in self.projects.iter().filter(|one| !is_aside(&one.folder)).take(MOST_PROJECTS) {
            let [was, is] = self.sides.map(|side| Routine::of(side, &config, project, &[]).services.running);
            let moved = is.into_iter().filter(|new| was.iter().any(|old| old.is_moved_in(new)));
            images.extend(moved.map(|service| clip(&service.image.replace('`', "'"), 80)));
        }
        named(images)
    }

    /// The edited files that `gaps` casts doubt on.
    pub fn doubted_files(&self) -> BTreeSet<&'a str> {
        self.files(Role::Dependencies).into_iter().map(|(path, _)| path).collect()
    }

    /// For a change that holds an upgrade which can be run.
    pub fn gaps(&self) -> Vec<Gap> {
        let [mut unread, skipped] = [Role::Dependencies, Role::Surroundings].map(|role| self.files(role));
        // Bun's binary lockfile is installed as it is, and the manifests say what it moves.
        let is_explained = |path: &str| {
            let mut owners = self.projects.iter().filter(|project| project.owns(path));
            file_name(path) == "bun.lockb"
                && owners.any(|one| {
                    self.edited.iter().any(|other| other.ends_with("package.json") && one.owns(other))
                })
        };
        unread.retain(|(path, _)| !is_explained(path));
        let [unread, skipped] = [unread, skipped].map(|files| by_manager(&files));
        let unread = (!unread.is_empty()).then(|| {
            Gap::doubted(
                format!("The change also edits {unread}, which Twinrun cannot read."),
                "Check that edit by other means, or verify the upgrade without it.",
            )
        });
        let skipped = (!skipped.is_empty())
            .then(|| Gap::noted(format!("The change also edits {skipped}, which the checks run without.")));
        let services = Some(self.moved_services()).filter(|images| !images.is_empty()).map(|images| {
            Gap::doubted(
                format!("The change also moves a service to {images}, and both sides ran with the base's."),
                "Check that edit by other means, or verify the upgrade without it.",
            )
        });
        unread.into_iter().chain(services).chain(skipped).collect()
    }

    /// Of the versions that a project's manifests state and no install shows, so that a run cannot see them move.
    pub fn unconfirmed(&self, before: &Located, after: &Located) -> Option<Gap> {
        let [was, is] = [before, after].map(|side| side.project.dependencies());
        // Beside a package that moves, the others are mostly its overrides and its other mentions.
        let is_alone = was.moved_in(is).is_empty();
        let is_restated = |place: &String, old: &String| is.stated.get(place).is_some_and(|new| new != old);
        let places = was.stated.iter().filter(|(place, old)| is_alone && is_restated(place, old));
        // Such as a requirement of an environment that a tool keeps for itself in `pyproject.toml`.
        let is_stranger = |text: &String| {
            let name = pattern!(r#"^["']?([A-Za-z][\w.-]*)(?:\[.*\])? ?[=<>~]=? ?\d"#).captures(text);
            let name = name.and_then(|name| before.ecosystem.canonical_name(name.get(1)?.as_str()));
            name.is_some_and(|name| !is.declared.contains_key(&name) && !is.stated.contains_key(&name))
        };
        let settings = self.edited.iter().filter(|path| before.owns(path));
        let strangers = settings
            .filter(|path| pattern!(r"\.(toml|cfg|ini)$").is_match(path))
            .filter_map(|path| Some((path, self.sides[0].texts.get(path)?, self.sides[1].texts.get(path)?)))
            .flat_map(|(path, was, is)| replaced(versions_in(file_name(path)), [was, is]))
            .filter(is_stranger);
        let places =
            named(places.map(|(place, _)| place.clone()).chain(strangers.map(|text| text.replace('"', ""))));
        (!places.is_empty()).then(|| {
            Gap::doubted(
                format!(
                    "In {}, the change moves {places}, whose version Twinrun cannot read from an install.",
                    described(before)
                ),
                "Check that edit by other means.",
            )
        })
    }

    /// For a change that holds none. Only `nothing_to_verify` lets it pass.
    pub fn fault(&self) -> Fault {
        let [unread, toolchains, skipped] =
            [Role::Dependencies, Role::Toolchain, Role::Surroundings].map(|role| self.files(role));
        let services = self.moved_services();
        let refusal = if !unread.is_empty() {
            Some(format!("edits {}, which Twinrun cannot read", by_manager(&unread)))
        } else if !toolchains.is_empty() {
            Some(format!(
                "moves no package but edits {}, which Twinrun cannot judge alone",
                by_manager(&toolchains)
            ))
        } else if !services.is_empty() {
            Some(format!(
                "moves no package but moves a service of the tests to {services}, which Twinrun cannot judge"
            ))
        } else {
            self.edited
                .iter()
                .filter(|path| ecosystem::is_manifest(path) && !is_inert(path))
                .find_map(|path| self.unread_part(path))
        };
        match refusal {
            Some(what) => Fault::bad_input(format!("the change {what}; check it by other means")),
            None if skipped.is_empty() => {
                Fault::nothing_to_verify("the head moves no dependency of the base to another version")
            }
            None => Fault::nothing_to_verify(only_surroundings(&skipped)),
        }
    }

    /// Of a manifest in which its ecosystem saw nothing move.
    fn unread_part(&self, path: &str) -> Option<String> {
        let [was, is] = self.sides.map(|side| side.texts.get(path));
        let (texts, name) = ([was?, is?], file_name(path));
        if let Some(text) = replaced(versions_in(name), texts).first() {
            let text = clip(&text.replace('`', "'"), 80);
            return Some(format!("sets `{text}` in `{path}`, from which Twinrun reads no upgrade"));
        }
        let [_, head] = self.sides;
        let kin = LOCKFILES.into_iter().find(|names| names.contains(&name))?;
        let mut others = kin.iter().map(|other| inside(folder_of(path), other));
        let read = others.find(|other| head.has(other) && !self.edited.contains(other))?;
        Some(format!("edits `{path}` and not `{read}`, and Twinrun reads only one of a project's lockfiles"))
    }
}

/// The matches in the second text that have taken the place of one in the first. What is only added or dropped has not moved.
fn replaced(versions: &Regex, texts: [&String; 2]) -> Vec<String> {
    let [was, is] = texts.map(|text| {
        let found = versions
            .find_iter(text)
            .map(|found| squeezed(found.as_str().trim_start_matches(['\'', '=', ' '])));
        // Which versions of its language a project supports is no dependency, and nor is its own.
        found
            .filter(|text| !pattern!(r"^\W?(requires-)?python\s*[=<>~]|^version\b[ =]*\W?\d").is_match(text))
            .collect::<BTreeSet<_>>()
    });
    let version = pattern!(r"(\bv?\d|\b[0-9a-f]{7,}\b|[=<>~!^]+\s*\d).*");
    let gone: BTreeSet<_> = was.difference(&is).map(|text| version.replace(text, "")).collect();
    is.difference(&was).filter(|text| gone.contains(&version.replace(text, ""))).cloned().collect()
}

fn is_owned(path: &str, projects: &[Located]) -> bool {
    projects.iter().any(|project| project.owns(path))
}

/// The repository's manifests of managers that Twinrun does not read, for a message. Empty when it has none.
pub fn managers_in(survey: &Survey, projects: &[Located]) -> String {
    let files = survey.paths().filter(|path| !is_aside(folder_of(path))).filter_map(|path| {
        let manager =
            Manager::of(path).find(|manager| !manager.is_amid_code() || survey.pins.contains_key(path))?;
        (manager.role == Role::Dependencies
            && manager.name != OTHER_REQUIREMENTS
            && !is_owned(path, projects))
        .then_some((path, manager.name))
    });
    by_manager(&files.collect::<Vec<_>>())
}

/// Where bots move versions in a manifest of this name, beside those that its ecosystem reads.
fn versions_in(name: &str) -> &'static Regex {
    match name {
        "package.json" => pattern!(r#""packageManager"\s*:\s*"[^"]*"|"volta"\s*:\s*\{[^}]*"#),
        "pnpm-workspace.yaml" => pattern!(r#"(?m)^ +\S+: +["']?[\^~]?\d.*"#),
        "go.mod" | "go.work" => pattern!(r"(?m)^toolchain .*|=> \S+ v\S+"),
        "pom.xml" => pattern!(r"<([\w.-]+[.-]version|version[.-][\w.-]+|\w+Version)>[^<]*"),
        _ if name.contains("gradle") || name.ends_with(".versions.toml") => pattern!(r"(?m)^.*\d\.\d.*"),
        "Cargo.toml" => pattern!(r#"\b(rev|tag)\s*=\s*["'][^"']+"#),
        _ if name.contains("lock") || name.contains("shrinkwrap") => pattern!(r#"[^\s"']*\b[0-9a-f]{40}\b"#),
        _ if name.ends_with(".gemspec") || name == "Gemfile" || name == "gems.rb" => {
            pattern!(r#"\b(ref|tag):\s*["'][^"']+|_dependency\b.*"#)
        }
        _ => pattern!(
            r#"(?mx) (?:^[\ \t]*|["']|=\ )[A-Za-z][\w.-]*(?:\[[^\]\n]*\])?\ ?(?:==|[<>~]=|<)\ ?\d[\w.,<>=!*\ ]*
              | \bgit\+[^\s"']+ | \b(?:rev|tag)\s*=\s*["'][^"']+
              | ^[\w-]+\s*=\s*["'](?:==|[<>~]=|\^)\d[^"']*"#
        ),
    }
}
