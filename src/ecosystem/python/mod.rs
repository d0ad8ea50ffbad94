//! Python projects, installed with Poetry, PDM or Pipenv if they use one, and else with uv.

mod checks;
mod commands;
mod copies;
mod install;
mod lines;
mod manifests;
mod marker;
mod pdm;
mod pipenv;
mod poetry;
mod requirement;
mod selection;
mod toolchain;
mod tox;
mod upgrade;
mod workflow;

#[cfg(test)]
mod tests;
#[cfg(test)]
mod workflow_tests;

use super::*;
use crate::text::pattern;
use manifests::{Manager, Manifests};

pub struct Python;

struct PythonProject {
    manifests: Manifests,
    dependencies: Dependencies,
    checks: Vec<Check>,
    oldest_python: Option<String>,
    expected_python: marker::Minor,
    /// The packages for which the lockfile does not hold.
    unlocked: Vec<String>,
    /// The versions that packages are to stay below.
    floors: Vec<Upgrade>,
}

impl Ecosystem for Python {
    fn name(&self) -> &'static str {
        "python"
    }

    fn is_interpreted(&self) -> bool {
        true
    }

    fn host_needs(&self) -> HostNeeds {
        HostNeeds { programs: &["python3"], packages: "python3 python3-venv" }
    }

    fn registries(&self) -> &'static [&'static str] {
        &["https://pypi.org/", "https://files.pythonhosted.org/"]
    }

    fn self_test(&self) -> &'static str {
        "python3 -V; uv -V | cut -d' ' -f1,2; echo uv | uv pip compile --quiet --system - >/dev/null"
    }

    fn is_code(&self, path: &str) -> bool {
        pattern!(r"\.pyi?$").is_match(path)
    }

    fn toolchain_name(&self) -> &'static str {
        "Python"
    }

    fn wanted_toolchain(&self, survey: &Survey) -> Option<Wanted> {
        toolchain::wanted(survey)
    }

    fn interest_in(&self, path: &str) -> Option<Interest> {
        if manifests::ROOT_FILES.contains(&file_name(path)) || manifests::is_requirements_file(path) {
            return Some(Interest::Manifest);
        }
        // A requirements file may include one of any name.
        let may_be_included = [".txt", ".in", ".pip"].iter().any(|ending| path.ends_with(ending))
            && path.matches('/').count() <= 3;
        (checks::is_test_file(path) || may_be_included).then_some(Interest::Hint)
    }

    fn detect(&self, survey: &Survey) -> Result<Option<Box<dyn Project>>, Fault> {
        let Some(manifests) = Manifests::read(survey)? else { return Ok(None) };
        let mut dependencies = Dependencies { locked: manifests.locked.clone(), ..Dependencies::default() };
        for declaration in &manifests.declarations {
            let requirement = &declaration.requirement;
            let place =
                format!("{} {:?} {}", declaration.file, declaration.section, requirement.with_specifier(""));
            dependencies.stated.insert(place, requirement.range.clone());
            dependencies
                .declared
                .entry(requirement.name.clone())
                .or_default()
                .insert(requirement.range.clone());
        }
        for one in &manifests.poetry_dependencies {
            dependencies.declared.entry(one.name.clone()).or_default().insert(one.versions.clone());
        }
        dependencies.stated.extend(manifests.restrictions().map(|one| (one.name, one.range)));
        let checks = checks::choose(&manifests, survey);
        let (oldest_python, expected_python) = (toolchain::oldest(survey), toolchain::expected(survey));
        Ok(Some(Box::new(PythonProject {
            manifests,
            dependencies,
            checks,
            oldest_python,
            expected_python,
            unlocked: Vec::new(),
            floors: Vec::new(),
        })))
    }

    fn manifest_names(&self) -> &'static str {
        "`pyproject.toml`, `setup.py`, `requirements.txt`, `Pipfile`"
    }

    fn canonical_name(&self, name: &str) -> Option<String> {
        pattern!(r"^[\w.-]+$").is_match(name).then(|| requirement::canonical_name(name))
    }

    fn satisfies(&self, version: &str, range: &str) -> Option<bool> {
        let Ok(version) = version.parse() else { return Some(false) };
        Some(requirement::specifier(range)?.parse::<pep440_rs::VersionSpecifiers>().ok()?.contains(&version))
    }

    fn order(&self, one: &str, other: &str) -> Option<std::cmp::Ordering> {
        Some(one.parse::<pep440_rs::Version>().ok()?.cmp(&other.parse().ok()?))
    }

    fn stale_lock(&self, dependant: &Dependant) -> StaleLock {
        let locks = dependant.has("uv.lock") && !dependant.ci_says(pattern!(r"\buv .*--frozen|UV_FROZEN"));
        let only_checks = dependant.ci_says(pattern!(r"\buv .*--locked|uv lock --check|UV_LOCKED"));
        match dependant.project.project.upgrade(&[], &Needs::NONE) {
            Ok(lock) if locks => StaleLock::Settled(lock.command + if only_checks { " --check" } else { "" }),
            _ => StaleLock::AsInstalled,
        }
    }

    fn checks_from_any_folder(&self) -> bool {
        true
    }

    fn bots(&self) -> Bots {
        Bots { dependabot: "pip, or uv", renovate: "pypi", has_intervals: false }
    }

    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure {
        // uv says that a package was not found also when it could not ask, so an outage is looked for first.
        let outage = pattern!(
            r"Request failed after|error sending request|HTTP status server error|429 Too Many|operation timed out|All attempts to connect to|\[(Connect|Read|Proxy)(Error|Timeout)\]|Server error '5\d\d"
        );
        if outage.is_match(log) {
            return InstallFailure::RegistryDown;
        }
        if toolchain::needed(log).is_some() {
            return InstallFailure::Project;
        }
        let is_unknown = |upgrade: &&Upgrade| {
            let name = regex_lite::escape(&upgrade.name);
            let package = format!(r"{name}(\[[^\]]*\])?(\{{[^}}]*\}})?");
            let signs = format!(
                r"(no version of {package}[=~]|only {package}<\S* is available and (you require|\S+ depends on) {package}[>=~]|\b{name} was not found in the)"
            );
            let for_poetry = format!(
                r"depends on {name} \(.*\) which doesn't match any versions|Could not find a matching version of package {name}"
            );
            let for_pdm = format!(r"Unable to find a resolution for (?i:{name})\s+Please make sure");
            regex_lite::Regex::new(&format!("{signs}|{for_poetry}|{for_pdm}"))
                .is_ok_and(|signs| signs.is_match(log))
        };
        upgrades.iter().find(is_unknown).cloned().map_or(InstallFailure::Project, InstallFailure::Unknown)
    }

    fn toolchain_needed(&self, log: &str) -> Option<String> {
        toolchain::needed(log)
    }

    fn names_tests(&self, package: &str) -> bool {
        pattern!(
            r"^(pytest(-(asyncio|bdd|cases|check|describe|django|lazy-fixtures?|mypy-plugins|param-files|repeat|subtests|trio|xdist))?|anyio|ddt|nose2?|parameteri[sz]ed|sybil|testscenarios|testtools|unittest2|xdoctest)$"
        )
        .is_match(package)
    }
}

impl Project for PythonProject {
    fn manifest(&self) -> &str {
        self.manifests.main_file().unwrap_or_default()
    }

    fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    fn checks(&self) -> Vec<Check> {
        self.checks.clone()
    }

    fn oldest_toolchain(&self) -> Option<&str> {
        self.oldest_python.as_deref()
    }

    fn keeps_older_releases(&self, packages: &[String], needed: &str) -> bool {
        let needed = toolchain::minor_of(needed).unwrap_or(*toolchain::MINORS.end());
        let older = match self.oldest_python.as_deref().and_then(toolchain::minor_of) {
            Some(oldest) => oldest..needed.min(oldest.saturating_add(1)),
            None => 0..needed.min(*toolchain::MINORS.end()),
        };
        let is_kept = |name: &String| {
            let copies = copies::Copies::of(&self.manifests, name);
            older.clone().any(|python| copies.are_held_back_for(python))
        };
        !packages.is_empty() && packages.iter().all(is_kept)
    }

    fn resolve(&self, needs: &Needs, refresh: &[String]) -> Option<String> {
        let has_pins = self.manifests.manager != Manager::Uv || self.manifests.locked.is_some();
        match self.unlocked.as_slice() {
            [_, ..] if has_pins => Some(install::renew(&self.manifests, &self.unlocked)),
            _ => install::resolve(&self.manifests, needs, refresh, &self.floors),
        }
    }

    fn resolved_file(&self) -> Option<&'static str> {
        self.manifests.locked.is_none().then(|| self.manifests.manager.lockfile())
    }

    fn unlock(&mut self, packages: &[String]) -> bool {
        self.dependencies.unlock(packages);
        self.unlocked = packages.to_vec();
        true
    }

    fn has_exports(&self) -> bool {
        let Manifests { locked, members, texts, .. } = &self.manifests;
        locked.is_some()
            && members.is_empty()
            && texts.keys().any(|path| manifests::is_requirements_file(path))
    }

    fn is_moved_by_exports(&self, needs: &Needs, edited: &[&str]) -> bool {
        let exports = workflow::files_in_place_of_a_lockfile(needs, &self.manifests);
        !edited.contains(&self.manifests.manager.lockfile())
            && edited.iter().any(|path| exports.contains(*path))
    }

    fn forget_lockfile(&mut self) {
        self.manifests.forget_lockfile();
        self.dependencies.locked = None;
    }

    fn hold_below(&mut self, floors: &[Upgrade]) -> bool {
        self.floors = floors.to_vec();
        self.manifests.manager == Manager::Uv && !self.manifests.has_lockfile_or_members()
    }

    fn upgrade(&self, upgrades: &[Upgrade], needs: &Needs) -> Result<Edit, Fault> {
        upgrade::upgrade(&self.manifests, upgrades, needs, self.expected_python)
    }

    fn install(&self, needs: &Needs) -> String {
        install::install(&self.manifests, needs)
    }

    fn owns(&self, manifest: &str) -> bool {
        manifests::ROOT_FILES.contains(&manifest) || self.manifests.texts.contains_key(manifest)
    }

    fn recognise(&self, command: &str) -> Option<CheckKind> {
        checks::recognise(command, &self.manifests)
    }

    fn is_install(&self, command: &str) -> bool {
        workflow::is_install(command)
    }

    fn translate(&self, command: &str) -> Option<String> {
        tox::translate(command, &self.manifests)
    }

    fn is_part_of_tests(&self, path: &str) -> bool {
        let config = pattern!(
            r"^(conftest\.py|noxfile\.py|runtests\.py|(site|user)customize\.py|\.?(pytest|mypy|ruff)\.(ini|toml)|\.flake8|\.?pylintrc|tox\.(ini|toml)|\.coveragerc)$"
        );
        // With the root on the path, a module of the runner's name would run in its place.
        let shadows_runner = pattern!(r"^(pytest|unittest|mypy|coverage)(\.py$|/)");
        let is_part_of_tests = is_always_part_of_tests(path)
            || checks::is_test_file(path)
            || config.is_match(file_name(path))
            || shadows_runner.is_match(path);
        is_part_of_tests && !manifests::is_requirements_file(path)
    }

    fn test_sections(&self) -> Vec<(String, String)> {
        self.manifests.test_sections()
    }
}
