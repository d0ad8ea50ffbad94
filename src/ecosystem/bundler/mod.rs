//! Ruby projects with a Gemfile.

mod checks;
mod gemfile;
mod upgrade;
mod version;

#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use super::*;
use crate::text::{pattern, quote_all, squeezed};
use gemfile::Lockfile;

/// Each name that a Gemfile can have, with its lockfile's.
const GEMFILES: [(&str, &str); 2] = [("gems.rb", "gems.locked"), ("Gemfile", "Gemfile.lock")];

pub struct Bundler;

struct BundlerProject {
    gemfile: &'static str,
    lockfile: &'static str,
    /// The Gemfile, the files that it includes, and the gemspecs that it loads.
    texts: BTreeMap<String, String>,
    /// What the lockfile says that those name.
    direct: BTreeSet<String>,
    dependencies: Dependencies,
    checks: Vec<Check>,
    /// Whether a bare `rake` runs tests.
    rake_tests: bool,
    /// Whether the gems that a head moves are to leave their locked versions.
    is_unlocked: bool,
}

fn declaring_files(survey: &Survey, gemfile: &str) -> Result<BTreeMap<String, String>, Fault> {
    let (mut texts, mut pending) = (BTreeMap::new(), vec![gemfile.to_owned()]);
    let include = pattern!(r#"(?m)^\s*eval_gemfile\b[^"'\n]*["']([^"']+)["']"#);
    let local_gems = pattern!(
        r#"(?m)^[^#\n]*\bpath(?::|\s*=>|[ (])\s*["']([^"']+)["']|^\s*gemspec\b[^"'\n]*$|^\s*gemspec\b.*name"#
    );
    while let Some(path) = pending.pop() {
        let Some(text) = survey.manifest(&path)?.filter(|_| !texts.contains_key(&path)) else { continue };
        pending.extend(
            include.captures_iter(text).filter_map(|found| Some(beside(&path, found.get(1)?.as_str()))),
        );
        for found in local_gems.captures_iter(text) {
            let folder = beside(&path, found.get(1).map_or(".", |folder| folder.as_str()));
            // Bundler also looks one folder down.
            let globs = ["*.gemspec", "*/*.gemspec"].map(|glob| inside(&folder, glob));
            let gemspecs = survey.paths().filter(|path| path.ends_with(".gemspec"));
            let depth = if folder.is_empty() { 1 } else { 2 };
            let is_loaded = |path: &&str| globs.iter().take(depth).any(|glob| matches_glob(glob, path));
            pending.extend(gemspecs.filter(is_loaded).map(str::to_owned));
        }
        texts.insert(path, text.to_owned());
    }
    Ok(texts)
}

impl Ecosystem for Bundler {
    fn name(&self) -> &'static str {
        "bundler"
    }

    fn host_needs(&self) -> HostNeeds {
        HostNeeds { programs: &["ruby", "bundle"], packages: "ruby-dev bundler build-essential" }
    }

    fn registries(&self) -> &'static [&'static str] {
        &["https://rubygems.org/", "https://index.rubygems.org/"]
    }

    fn self_test(&self) -> &'static str {
        r#"ruby -v | cut -d' ' -f1,2; bundle -v; printf 'source "https://rubygems.org"\ngem "rake"\n' >Gemfile; bundle lock >/dev/null"#
    }

    fn is_code(&self, path: &str) -> bool {
        pattern!(r"\.(rb|erb)$").is_match(path)
    }

    fn toolchain_name(&self) -> &'static str {
        "Ruby"
    }

    fn wanted_toolchain(&self, survey: &Survey) -> Option<Wanted> {
        let in_gemfile = || {
            let statement = pattern!(r#"(?m)^\s*ruby[ (]+["']([^"']+)["']"#);
            GEMFILES.iter().find_map(|(gemfile, _)| Wanted::matched(survey, gemfile, statement))
        };
        let in_gemspec = || {
            let statement =
                pattern!(r#"(?m)^[^#\n]*\.required_ruby_version\s*=[^"'\n]*["'](>=\s*[\d.]+)["']"#);
            let mut gemspecs =
                survey.paths().filter(|path| path.ends_with(".gemspec") && !path.contains('/'));
            let wanted = gemspecs.find_map(|gemspec| Wanted::matched(survey, gemspec, statement))?;
            Some(wanted.rewritten(|range| range.replace(' ', "")))
        };
        Wanted::pinned(survey, &[".ruby-version"], "ruby").or_else(in_gemfile).or_else(in_gemspec)
    }

    fn interest_in(&self, path: &str) -> Option<Interest> {
        let name = file_name(path);
        if name.ends_with(".gemspec") || GEMFILES.iter().any(|files| name == files.0 || name == files.1) {
            return Some(Interest::Manifest);
        }
        (name == "Rakefile" || name.to_lowercase().contains("gemfile")).then_some(Interest::Hint)
    }

    fn detect(&self, survey: &Survey) -> Result<Option<Box<dyn Project>>, Fault> {
        let Some((gemfile, lockfile)) = GEMFILES.into_iter().find(|(gemfile, _)| survey.has(gemfile)) else {
            return Ok(None);
        };
        let texts = declaring_files(survey, gemfile)?;
        let (locked, direct) =
            survey.manifest(lockfile)?.map(Lockfile::parse).map(|lock| (lock.versions, lock.direct)).unzip();
        let mut dependencies = Dependencies { locked, ..Dependencies::default() };
        for text in texts.values() {
            for declaration in gemfile::declarations(text) {
                let requirements = dependencies.declared.entry(declaration.name.to_owned()).or_default();
                requirements.insert(declaration.requirement(text));
            }
        }
        let revisions = pattern!(r"(?m)^  remote: (\S+)\n  revision: (\S+)")
            .captures_iter(survey.manifest(lockfile)?.unwrap_or_default());
        dependencies.stated = revisions
            .map(|found| found.extract())
            .map(|(_, [remote, revision])| (remote.to_owned(), revision.to_owned()))
            .collect();
        let (direct, checks) = (direct.unwrap_or_default(), checks::choose(survey, &dependencies));
        Ok(Some(Box::new(BundlerProject {
            gemfile,
            lockfile,
            texts,
            direct,
            dependencies,
            checks,
            rake_tests: checks::tests_by_default(survey),
            is_unlocked: false,
        })))
    }

    fn manifest_names(&self) -> &'static str {
        "`Gemfile`"
    }

    fn canonical_name(&self, name: &str) -> Option<String> {
        pattern!(r"^[\w.-]+$").is_match(name).then(|| name.to_owned())
    }

    fn satisfies(&self, version: &str, range: &str) -> Option<bool> {
        version::satisfies(version, range)
    }

    fn order(&self, one: &str, other: &str) -> Option<std::cmp::Ordering> {
        version::order(one, other)
    }

    fn stale_lock(&self, dependant: &Dependant) -> StaleLock {
        let frozen = pattern!(r"(?i)bundler-cache: .?true|bundle.*(frozen|deployment)");
        let has_lockfile = dependant.has("Gemfile.lock") || dependant.has("gems.locked");
        StaleLock::settled_if(has_lockfile && !dependant.ci_says(frozen), "bundle lock")
    }

    fn bots(&self) -> Bots {
        Bots { dependabot: "bundler", renovate: "rubygems", has_intervals: false }
    }

    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure {
        let outage = pattern!(
            r"Could not (fetch specs|reach host|download gem|verify the SSL)|Net::HTTP(Service|Bad|Gateway|Internal|TooMany)|Bundler::HTTPError|Gem::RemoteFetcher::"
        );
        if outage.is_match(log) {
            return InstallFailure::RegistryDown;
        }
        if self.toolchain_needed(log).is_some() {
            return InstallFailure::Project;
        }
        // Bundler wraps its messages at any space.
        let flat = squeezed(log);
        let is_unknown = |upgrade: &&Upgrade| {
            pattern!(r"Could not find gem '([\w.-]+)[^']*'(,| )")
                .captures_iter(&flat)
                .map(|found| found.extract())
                .any(|(_, [name, next])| name == upgrade.name && next == " ")
        };
        upgrades.iter().find(is_unknown).cloned().map_or(InstallFailure::Project, InstallFailure::Unknown)
    }

    fn toolchain_needed(&self, log: &str) -> Option<String> {
        // Bundler before 2.4 ends the name of Ruby with a NUL.
        let flat = squeezed(&log.replace('\0', ""));
        let versions = |sign: &'static regex_lite::Regex| {
            sign.captures_iter(&flat).filter_map(|found| Some(found.get(1)?.as_str()))
        };
        let present = versions(pattern!(
            r"(?i)(?:current ruby version(?: is|: ruby)|current version,(?: ruby)?|your ruby version is) [(= ]*(\d+(?:\.\d+)+)"
        ))
        .next();
        let asked = versions(pattern!(
            r"(?i)(?:(?:depends on|requires) ruby(?: version)? \(?(?:(?:<=?|!=) \S+, )*(?:>=?|~>|=)|but your Gemfile specified(?: >=| ~>)?) (\d+(?:\.\d+)*)"
        ));
        let is_below = |one: &str, other: &str| version::satisfies(one, &format!("<{other}")) == Some(true);
        let newer = asked.filter(|asked| present.is_none_or(|present| is_below(present, asked)));
        newer.reduce(|most, next| if is_below(most, next) { next } else { most }).map(str::to_owned)
    }

    fn names_tests(&self, package: &str) -> bool {
        pattern!(
            r"^(rspec(-(core|expectations|its|parameterized(-\w+)?|rails|support))?|minitest(-spec-rails)?|shoulda(-context|-matchers)?|test-unit|turnip)$"
        )
        .is_match(package)
    }
}

fn update_command<'a>(gems: impl Iterator<Item = &'a String>) -> String {
    format!("bundle lock --conservative --update {}", quote_all(gems))
}

impl Project for BundlerProject {
    fn manifest(&self) -> &str {
        self.gemfile
    }

    fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    fn checks(&self) -> Vec<Check> {
        self.checks.clone()
    }

    fn recognise(&self, command: &str) -> Option<CheckKind> {
        checks::recognise(command, &self.dependencies, self.rake_tests)
    }

    fn resolve(&self, _: &Needs, refresh: &[String]) -> Option<String> {
        let command =
            if refresh.is_empty() { "bundle lock".to_owned() } else { update_command(refresh.iter()) };
        (self.is_unlocked || self.dependencies.locked.is_none()).then_some(command)
    }

    fn unlock(&mut self, packages: &[String]) -> bool {
        self.dependencies.unlock(packages);
        self.is_unlocked = true;
        true
    }

    fn resolved_file(&self) -> Option<&'static str> {
        self.dependencies.locked.is_none().then_some(self.lockfile)
    }

    fn keeps_older_releases(&self, packages: &[String], _: &str) -> bool {
        let varies = |name: &String| {
            self.texts.values().filter(|text| pattern!(r"RUBY_VERSION|Gem\.ruby_version").is_match(text)).any(
                |text| {
                    let declarations = gemfile::declarations(text).filter(|one| one.name == name);
                    declarations.map(|one| one.requirement(text)).collect::<BTreeSet<_>>().len() > 1
                },
            )
        };
        !packages.is_empty() && packages.iter().all(varies)
    }

    fn upgrade(&self, upgrades: &[Upgrade], _: &Needs) -> Result<Edit, Fault> {
        upgrade::upgrade(self, upgrades)
    }

    fn install(&self, _: &Needs) -> String {
        format!("/opt/twinrun/ecosystem/install {}", self.lockfile)
    }

    fn owns(&self, manifest: &str) -> bool {
        manifest == self.lockfile || self.texts.contains_key(manifest)
    }

    fn is_part_of_tests(&self, path: &str) -> bool {
        let runs_tests = pattern!(
            r"^(Rakefile|\.rspec|\.simplecov|\.rubocop.*\.yml|bin/(rspec|rails|rake|test)|config/environments/test\.rb)$"
        );
        (is_always_part_of_tests(path) || checks::is_test_file(path) || runs_tests.is_match(path))
            && !self.owns(path)
    }
}
