//! Finds the projects of a repository. A workspace, with all its members, is one.

use std::collections::BTreeSet;
use std::ops::Bound::{Included, Unbounded};
use std::rc::Rc;

use super::paths::{below, beside, file_name, folder_of, folders_above, inside, named_in};
use super::{ALL, Ecosystem, Interest, Project, Survey, Wanted, is_test_folder};
use crate::fault::Fault;
use crate::text::pattern;

/// A project and its place. Its methods take paths from the repository's root.
#[derive(Clone)]
pub struct Located {
    pub folder: String,
    pub ecosystem: &'static dyn Ecosystem,
    pub project: Rc<dyn Project>,
    pub toolchain: Option<Wanted>,
}

#[derive(Default)]
pub struct Discovery {
    /// Outer ones first.
    pub projects: Vec<Located>,
    /// What could not be read, with its folder. That matters only if the change may be about it.
    pub unreadable: Vec<(String, Fault)>,
}

impl Discovery {
    /// Such a project runs only for a change to its own files, or an upgrade that names its ecosystem.
    pub fn is_second_build(&self, project: &Located) -> bool {
        let first = project.ecosystem.gives_way_to();
        self.projects
            .iter()
            .any(|other| other.folder == project.folder && Some(other.ecosystem.name()) == first)
    }
}

impl Located {
    /// Of the file that holds what was resolved, from the repository's root.
    pub fn resolved_path(&self) -> Option<String> {
        self.project.resolved_file().map(|file| inside(&self.folder, file))
    }

    pub fn at(
        survey: &Survey,
        folder: &str,
        ecosystem: &'static dyn Ecosystem,
    ) -> Result<Option<Self>, Fault> {
        let survey = survey.within(folder);
        let project = ecosystem.detect(&survey).map_err(|fault| match folder {
            "" => fault,
            _ => Fault { message: format!("in `{folder}`, {fault}"), ..fault },
        })?;
        let toolchain = project.as_ref().and_then(|_| ecosystem.wanted_toolchain(&survey));
        Ok(project.map(|project| Self {
            folder: folder.to_owned(),
            ecosystem,
            project: project.into(),
            toolchain,
        }))
    }

    pub fn owns(&self, path: &str) -> bool {
        below(&self.folder, path).is_some_and(|path| self.project.owns(path))
    }

    pub fn is_part_of_tests(&self, path: &str) -> bool {
        // Projects may share the fixtures of a folder above them.
        let is_shared = || {
            folders_above(&self.folder)
                .filter_map(|above| below(above, path)?.split_once('/'))
                .any(|(name, _)| is_test_folder(name))
        };
        below(&self.folder, path).map_or_else(is_shared, |path| self.project.is_part_of_tests(path))
    }

    /// Whether its manifests name the other's folder, as a dependency by path does.
    pub fn depends_on(&self, other: &Self, survey: &Survey) -> bool {
        other.is_among(&self.paths_named(survey), self)
    }

    /// The files and folders that its manifests may depend on.
    pub fn paths_named(&self, survey: &Survey) -> BTreeSet<String> {
        // These need no leading dot, and between quotes they may have spaces.
        let by_keyword = pattern!(
            r#"(?mx) \bpath\s*(?:=>|[=:(\ ])\s*["']([^"'\n]+) | "(?:file|link|portal):([^"\n]+) | =>\s*"([^"\n]+)
              | ^(?:-e|--editable|-[rc])[\ =]*(?:file:)?["']?([\w.][^"'\[\#\n]*)
              | (?:\{root:uri\}|\{PROJECT_ROOT\})/([^\s"']+) | <relativePath>([^<]+)"#
        );
        let own =
            survey.texts.range(self.folder.clone()..).take_while(|(path, _)| path.starts_with(&self.folder));
        let mut named = BTreeSet::new();
        // A lockfile repeats the manifests, at far greater length.
        for (file, text) in own.filter(|(path, _)| self.owns(path) && !is_lockfile(path)) {
            let keyed =
                by_keyword.captures_iter(text).filter_map(|found| found.iter().skip(1).flatten().next());
            named.extend(named_in(file, text).chain(keyed.map(|path| beside(file, path.as_str().trim()))));
            if text.contains("<parent>") && !text.contains("<relativePath") {
                named.insert(beside(file, "../pom.xml"));
            }
        }
        named
    }

    /// Whether one of the paths that `user` names is this project, a member of it or one of its manifests.
    pub fn is_among(&self, named: &BTreeSet<String>, user: &Self) -> bool {
        let manifest = match file_name(self.project.manifest()) {
            "go.work" => "go.mod",
            name => name,
        };
        let is_its = |path: &str| self.owns(path) && !user.owns(path);
        self.folder != user.folder
            && self.ecosystem.name() == user.ecosystem.name()
            && named
                .iter()
                .any(|path| *path == self.folder || is_its(path) || is_its(&inside(path, manifest)))
    }
}

fn is_lockfile(path: &str) -> bool {
    pattern!(r"[.-]lock(ed|\.json|\.yaml)?$|shrinkwrap\.json$").is_match(path)
}

/// Whether the folder holds what only serves or shows the real projects.
pub fn is_aside(folder: &str) -> bool {
    let aside = pattern!(
        r"^(\..*|_?(examples?|samples?|demos?|docs?|bench|benches|benchmarks?|fuzz|templates?|playgrounds?|vendor|third[-_]party))$"
    );
    folder.split('/').any(|name| aside.is_match(name) || is_test_folder(name))
}

/// Whether CI may well leave the folder alone: it is aside, or has programs for the repository's maintainers.
pub fn is_seldom_built(folder: &str) -> bool {
    is_aside(folder) || pattern!(r"(^|/)(scripts|hack)(/|$)|^deploy(/|$)").is_match(folder)
}

pub fn discover(survey: &Survey) -> Discovery {
    let mut found = Discovery::default();
    for ecosystem in ALL {
        let is_manifest = |path: &&str| {
            !super::is_installed_code(path) && ecosystem.interest_in(path) == Some(Interest::Manifest)
        };
        let mut unowned: BTreeSet<&str> = survey.paths().filter(is_manifest).collect();
        // A folder sorts before all that are in it.
        let folders: BTreeSet<&str> = unowned.iter().copied().flat_map(folders_above).collect();
        for folder in folders {
            let start = if folder.is_empty() { String::new() } else { format!("{folder}/") };
            let inside = unowned
                .range::<str, _>((Included(start.as_str()), Unbounded))
                .copied()
                .take_while(|path| path.starts_with(&start));
            let inside: Vec<&str> = inside.collect();
            if inside.is_empty() {
                continue;
            }
            match Located::at(survey, folder, ecosystem) {
                Ok(Some(located))
                    if inside.iter().any(|path| below(folder, path) == Some(located.project.manifest())) =>
                {
                    inside.iter().filter(|path| located.owns(path)).for_each(|path| _ = unowned.remove(path));
                    found.projects.push(located);
                }
                Err(fault) if inside.iter().any(|path| folder_of(path) == folder) => {
                    // They may be its members, which cannot be installed alone.
                    inside.iter().for_each(|path| _ = unowned.remove(path));
                    found.unreadable.push((folder.to_owned(), fault));
                }
                Ok(_) | Err(_) => {}
            }
        }
    }
    found.projects.sort_by(|a, b| a.folder.cmp(&b.folder));
    found.unreadable.sort_by_key(|(folder, _)| (is_aside(folder), folder.len()));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_workspace_is_one_project_and_any_other_manifest_another() {
        let survey = Survey::of(&[
            ("package.json", r#"{ "workspaces": ["packages/*"] }"#),
            ("packages/a/package.json", "{}"),
            ("packages/a/package-lock.json", "{}"),
            ("packages/a/site/package.json", "{}"),
            ("node_modules/x/package.json", "{}"),
            ("api/requirements/base.txt", "a"),
            ("py/pyproject.toml", "[tool.uv.workspace]\nmembers = ['libs/*']"),
            ("py/libs/b/pyproject.toml", "[project]\nname = 'b'"),
            ("requirements-dev.txt", "a"),
            ("docs/requirements.txt", "a"),
            ("docs/conf.py", ""),
            ("worker/requirements.txt", "a"),
            ("worker/main.py", ""),
            ("go.mod", "module a"),
            ("tools/go.mod", "module b"),
            ("java/pom.xml", "<project><module>m</module></project>"),
            ("java/m/pom.xml", "<project> </project>"),
            ("tests/broken/Cargo.toml", "["),
        ]);
        let Discovery { projects, unreadable } = discover(&survey);
        let places: Vec<_> =
            projects.iter().map(|one| format!("{}:{}", one.ecosystem.name(), one.folder)).collect();
        let expected = [
            "npm:",
            "python:",
            "go:",
            "python:api",
            "maven:java",
            "npm:packages/a/site",
            "python:py",
            "go:tools",
            "python:worker",
        ];
        assert_eq!(places, expected);
        assert!(unreadable[0].1.message.starts_with("in `tests/broken`, `Cargo.toml` is invalid"));
    }

    #[test]
    fn only_the_roots_deploy_folder_is_seldom_built() {
        for folder in ["deploy", "deploy/cdk", "hack/tools", "app/scripts", "examples/a"] {
            assert!(is_seldom_built(folder), "{folder}");
        }
        for folder in ["", "packages/deploy", "deployer", "transcripts"] {
            assert!(!is_seldom_built(folder), "{folder}");
        }
    }

    #[test]
    fn the_nearest_version_holds_unless_the_project_rules_it_out() {
        let survey = Survey::of(&[
            (".nvmrc", "18"),
            (".python-version", "3.9"),
            ("a/.node-version", "20"),
            ("a/package.json", "{}"),
            ("b/package.json", "{}"),
            ("c/pyproject.toml", "[project]\nrequires-python = '>=3.12'"),
            ("d/pyproject.toml", "[project]\nrequires-python = '>=3.9.2'"),
        ]);
        let wanted: Vec<_> =
            discover(&survey).projects.into_iter().map(|one| one.toolchain.unwrap().version).collect();
        assert_eq!(wanted, ["20", "18", ">=3.12", "3.9"]);
    }
}
