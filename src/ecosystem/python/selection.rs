//! The requirements files, extras, groups and tools to install.

use std::collections::BTreeSet;

use super::commands::Call;
use super::manifests::{Declaration, Manager, Manifests, ROOT_FILES, Section, with_includes};
use super::pipenv;
use super::requirement::{Requirement, canonical_name};
use super::workflow::Asked;
use crate::ecosystem::{Needs, file_name};
use crate::text::{pattern, quote};

pub struct Selection<'m> {
    pub files: BTreeSet<&'m str>,
    pub sections: BTreeSet<Section>,
    /// What the tests need and nothing selected brings.
    pub added: Vec<String>,
    /// What CI installs beside the project, as arguments of `pip install`. They have no say in its versions.
    pub tools: BTreeSet<String>,
    pub asked: Asked,
}

impl<'m> Selection<'m> {
    pub fn new(manifests: &'m Manifests, needs: &Needs) -> Self {
        let for_checks = pattern!(r"^(dev|develop|development|dev-packages|tests?|testing)$");
        let usual_file = pattern!(
            r"^((tests?/)?((dev|tests?)[-_.])?requirements([-_.](dev|tests?|testing))?|requirements/(base|common|main|dev|tests?|testing))\.(txt|in)$"
        );
        let asked = Asked::by(needs, manifests);
        let mut sections = manifests.optional_sections();
        sections.retain(|section| asked.includes(section) || matches!(section, Section::Extra(name) | Section::Group(name) if for_checks.is_match(&canonical_name(name))));
        sections.extend(asked.extras_computed_by(manifests));
        // An export that CI leaves alone may be stale.
        let takes_usual_files = !manifests.follows_exports || asked.files.is_empty();
        let files = manifests.texts.keys().map(String::as_str).filter(|path| {
            (takes_usual_files && usual_file.is_match(path))
                || (asked.files.contains(*path) && !ROOT_FILES.contains(path))
        });
        let mut selection =
            Self { files: files.collect(), sections, added: Vec::new(), tools: BTreeSet::new(), asked };
        let calls = needs.scripts().flat_map(|script| Call::all_in(script));
        let implied: BTreeSet<&str> = calls.flat_map(|call| call.tools()).collect();
        let runs = |tool: &str| needs.runs(tool) || implied.contains(tool);
        let tools = ["pytest", "mypy"].into_iter().chain(super::checks::LINTERS).filter(|tool| runs(tool));
        for name in needs.packages.iter().map(String::as_str).chain(tools) {
            let is_there = selection.include(name, manifests)
                || (manifests.manager == Manager::Poetry && manifests.declares(name));
            selection.added.extend((!is_there && name == "pytest" && runs(name)).then(|| name.to_owned()));
        }
        let undeclared = manifests
            .test_requirements()
            .filter(|one| !manifests.declares(&one.name) && !needs.packages.contains(&one.name));
        selection.added.extend(undeclared.map(|one| one.written));
        let implied = implied.into_iter().filter(|name| *name != "pytest").filter_map(Requirement::parse);
        selection.add_tools(implied, manifests, needs);
        selection
    }

    fn add_tools(
        &mut self,
        implied: impl Iterator<Item = Requirement>,
        manifests: &'m Manifests,
        needs: &Needs,
    ) {
        let (known, unknown): (Vec<&str>, Vec<&str>) =
            self.asked.files.iter().map(String::as_str).partition(|path| manifests.texts.contains_key(*path));
        self.tools.extend(unknown.iter().map(|path| format!("--requirement=./{path}")));
        self.tools.extend(self.asked.folders.iter().map(|folder| format!("--editable={folder}")));
        let known = with_includes(&known, &manifests.texts);
        let beside_lockfile = (manifests.declarations.iter())
            .filter(|place| known.contains(&place.file) && !manifests.is_read(place))
            .map(|place| place.requirement.clone());
        let only_ci_uses = |manager, name| manifests.manager != manager && self.asked.managers.contains(name);
        let for_pdm = manifests.for_development_with_pdm().filter(|_| only_ci_uses(Manager::Pdm, "pdm"));
        let for_pipenv =
            only_ci_uses(Manager::Pipenv, "pipenv").then(|| pipenv::in_unread_pipfile(manifests));
        let named: Vec<Requirement> = (self.asked.tools.iter().cloned())
            .chain(beside_lockfile)
            .chain(for_pdm.filter_map(|(_, written)| Requirement::parse(written)))
            .chain(for_pipenv.into_iter().flatten())
            .chain(implied)
            .collect();
        for tool in named.into_iter().filter(|tool| !needs.packages.contains(&tool.name)) {
            let locked = manifests.locked.as_ref().and_then(|all| all.get(&tool.name));
            match locked.map(Vec::from_iter).as_deref() {
                _ if self.include(&tool.name, manifests) => {}
                // The lockfile may have it for a group that is left out.
                Some([version]) => drop(self.tools.insert(tool.with_specifier(&format!("=={version}")))),
                Some(_) => drop(self.tools.insert(tool.with_specifier(""))),
                None => drop(self.tools.insert(tool.written)),
            }
        }
    }

    /// Selects a place that declares the package, unless one is selected. False when there is none.
    fn include(&mut self, name: &str, manifests: &'m Manifests) -> bool {
        let mut places = (manifests.declarations.iter())
            .filter(|place| place.requirement.name == name && manifests.is_read(place));
        places.clone().any(|place| self.covers(place, manifests))
            || places.next().map(|place| self.add(place)).is_some()
    }

    fn covers(&self, place: &Declaration, manifests: &Manifests) -> bool {
        match place.section {
            Section::Main => {
                ROOT_FILES.contains(&file_name(&place.file))
                    || with_includes(&Vec::from_iter(self.files.iter().copied()), &manifests.texts)
                        .contains(&place.file)
            }
            _ => self.sections.contains(&place.section),
        }
    }

    fn add(&mut self, place: &'m Declaration) {
        match place.section {
            Section::Main => self.files.insert(&place.file),
            _ => self.sections.insert(place.section.clone()),
        };
    }

    /// As uv takes them.
    pub fn flags(&self) -> String {
        let flag = |section: &Section| match section {
            Section::Extra(name) => format!(" --extra={}", quote(name)),
            Section::Group(name) => format!(" --group={}", quote(name)),
            Section::Main => String::new(),
        };
        self.sections.iter().map(flag).collect()
    }
}
