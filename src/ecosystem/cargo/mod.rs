//! Rust packages and workspaces.

mod logs;
mod manifest;
mod upgrade;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::dependencies::{LATEST, OtherName, folded, locked_in_toml};
use super::*;
use crate::text::{pattern, quote, quote_all};
use manifest::{Declared, MANIFEST, Manifest};

const LOCKFILE: &str = "Cargo.lock";

pub struct Cargo;

struct CargoProject {
    manifests: Vec<Manifest>,
    dependencies: Dependencies,
    /// Each source file that has tests or doctests, with that part.
    tests_in_source: Vec<(String, String)>,
    /// The locked copies that are to move, each as `NAME@VERSION`.
    unlocked: Vec<String>,
}

/// Each crate is known as the registry spells it, which is how manifests and lockfiles must.
fn dependencies_of(manifests: &[Manifest], survey: &Survey) -> Result<Dependencies, Fault> {
    let mut found = Dependencies {
        locked: locked_in_toml(survey, LOCKFILE, str::to_owned)?,
        stated: manifests.iter().flat_map(Manifest::stated).collect(),
        ..Dependencies::default()
    };
    let spelling = |name: &String| (folded(name), OtherName { package: name.clone(), range: None });
    // Of two meanings of one name, the later holds.
    found.other_names.extend(found.locked.iter().flat_map(|locked| locked.keys()).map(spelling));
    for Declared { key, name, range } in manifests.iter().flat_map(Manifest::declared) {
        found.declared.entry(name.clone()).or_default().insert(range.clone());
        found.other_names.insert(folded(&key), OtherName { package: name, range: Some(range) });
    }
    found.other_names.extend(found.declared.keys().map(spelling));
    Ok(found)
}

/// The oldest Rust on which all of the workspace claims to build. `None` if some package makes no claim.
fn oldest_rust(manifests: &[Manifest]) -> Option<&str> {
    let versions = manifests.iter().filter_map(Manifest::rust_version);
    let versions = versions.filter(|version| pattern!(r"^\d+(\.\d+){0,2}$").is_match(version));
    let newest = versions.max_by_key(|version| dependencies::copies::floors(version).next());
    newest.filter(|_| !manifests.iter().any(Manifest::lacks_rust_version))
}

/// A whole version means exactly that one, where Cargo would read it as "this or later".
fn requirement(version: &str) -> String {
    match version {
        LATEST => "*".to_owned(),
        exact if semver::Version::parse(exact).is_ok() => format!("={exact}"),
        range => range.to_owned(),
    }
}

impl Ecosystem for Cargo {
    fn name(&self) -> &'static str {
        "cargo"
    }

    fn host_needs(&self) -> HostNeeds {
        HostNeeds { programs: &["cargo"], packages: "cargo" }
    }

    fn registries(&self) -> &'static [&'static str] {
        &["https://index.crates.io/", "https://static.crates.io/"]
    }

    fn self_test(&self) -> &'static str {
        "cargo -V | cut -d' ' -f1,2; cargo info --quiet libc >/dev/null"
    }

    fn is_code(&self, path: &str) -> bool {
        pattern!(r"\.rs$").is_match(path)
    }

    fn is_source(&self, path: &str) -> bool {
        self.is_code(path)
            && pattern!(r"(^|/)(src|benches|examples)/|(^|/)(build|lib|main)\.rs$").is_match(path)
    }

    fn toolchain_name(&self) -> &'static str {
        "Rust"
    }

    fn wanted_toolchain(&self, survey: &Survey) -> Option<Wanted> {
        let channel = pattern!(r#"(?m)^\s*(?:channel\s*=\s*["'])?([\w.-]+)(?:["']|\s*$)"#);
        let pinned = ["rust-toolchain", "rust-toolchain.toml"]
            .iter()
            .find_map(|file| Wanted::matched(survey, file, channel));
        pinned.or_else(|| Wanted::pinned(survey, &[], "rust")).or_else(|| {
            let root = Manifest::read(survey, MANIFEST).ok()??;
            Wanted::new(&format!(">={}", root.rust_version()?), MANIFEST)
        })
    }

    fn interest_in(&self, path: &str) -> Option<Interest> {
        match file_name(path) {
            MANIFEST | LOCKFILE => Some(Interest::Manifest),
            name => name.ends_with(".rs").then_some(Interest::Hint),
        }
    }

    fn detect(&self, survey: &Survey) -> Result<Option<Box<dyn Project>>, Fault> {
        let manifests = Manifest::read_all(survey)?;
        if manifests.is_empty() {
            return Ok(None);
        }
        let dependencies = dependencies_of(&manifests, survey)?;
        // Of a file too large to have been kept, any edit may be to its tests.
        let tests_in_source = survey.paths().filter(|path| path.ends_with(".rs")).map(|path| {
            let whole = || survey.content_digest(path).unwrap_or_default().to_owned();
            (path.to_owned(), survey.texts.get(path).map_or_else(whole, |text| tests_in(text)))
        });
        let tests_in_source = tests_in_source.filter(|(_, tests)| !tests.is_empty()).collect();
        Ok(Some(Box::new(CargoProject { manifests, dependencies, tests_in_source, unlocked: Vec::new() })))
    }

    fn manifest_names(&self) -> &'static str {
        "`Cargo.toml`"
    }

    /// Only a project knows how the registry spells a crate, and has that among its `other_names`.
    fn canonical_name(&self, name: &str) -> Option<String> {
        pattern!(r"^[\w-]+$").is_match(name).then(|| name.to_owned())
    }

    fn satisfies(&self, version: &str, range: &str) -> Option<bool> {
        let Ok(version) = semver::Version::parse(version) else { return Some(false) };
        Some(semver::VersionReq::parse(&requirement(range)).ok()?.matches(&version))
    }

    fn order(&self, one: &str, other: &str) -> Option<std::cmp::Ordering> {
        super::releases::semver_order(one, other)
    }

    fn stale_lock(&self, dependant: &Dependant) -> StaleLock {
        let frozen = pattern!(r"cargo (\+\S+ )?(build|check|clippy|fetch|nextest|test)\b.*--(locked|frozen)");
        StaleLock::settled_if(
            dependant.has("Cargo.lock") && !dependant.ci_says(frozen),
            "cargo update --workspace",
        )
    }

    fn bots(&self) -> Bots {
        Bots { dependabot: "cargo", renovate: "crate", has_intervals: false }
    }

    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure {
        logs::diagnose(log, upgrades)
    }

    fn toolchain_needed(&self, log: &str) -> Option<String> {
        logs::rust_needed(log)
    }

    fn names_tests(&self, package: &str) -> bool {
        let generators = pattern!(
            r"^(rstest(-\w+)?|test-(case(-\w+)?|generator|each(-file)?)|parameterized|yare|ntest|libtest-mimic|datatest(-stable)?|dir-test)$"
        );
        generators.is_match(&folded(package))
    }
}

/// The examples in its doc comments, and all from its first test on, where Rust files keep them.
pub(super) fn tests_in(source: &str) -> String {
    let first_test = pattern!(r"#\[(cfg\(.*\btest\b|(\w+::)*\w*test\w*\b)")
        .find(source)
        .map_or(source.len(), |found| found.start());
    let (code, tests) = source.split_at(first_test);
    let docs: String = code
        .lines()
        .map(str::trim)
        .filter(|line| line.starts_with("///") || line.starts_with("//!"))
        .collect();
    docs.split("```").skip(1).step_by(2).chain([tests]).collect()
}

impl Project for CargoProject {
    fn manifest(&self) -> &str {
        MANIFEST
    }

    fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    fn checks(&self) -> Vec<Check> {
        // Or the tests, and each rerun of them, would compile every dependency again.
        let profile =
            if self.manifests.iter().any(Manifest::has_a_test_profile) { " --profile test" } else { "" };
        vec![
            Check::new(
                "build",
                CheckKind::Build,
                format!("cargo build --workspace --tests --examples{profile}"),
                "Cargo's defaults",
            ),
            Check::new("test", CheckKind::Test, "cargo test --workspace", "Cargo's defaults"),
        ]
    }

    fn recognise(&self, command: &str) -> Option<CheckKind> {
        // One that picks a part may be one of many, or need a target that is not installed.
        let is_partial = pattern!(
            r" (-p|--package|--target|--manifest-path|--no-run|--no-default-features|--doc|--test|--lib|--release|-Z)([ =]|$)"
        );
        let is_whole = self.manifests.len() == 1
            || self.manifests.iter().any(Manifest::defaults_to_all_members)
            || pattern!(r" --(workspace|all)( |$)").is_match(command);
        (pattern!(r"^cargo test( |$)").is_match(command) && is_whole && !is_partial.is_match(command))
            .then_some(CheckKind::Test)
    }

    fn translate(&self, command: &str) -> Option<String> {
        let found =
            pattern!(r"^cargo (?:nextest run|llvm-cov(?: nextest| test)?|tarpaulin)( .*?)??( -- .*)?$")
                .captures(command)?;
        let [words, for_tests] = [1, 2].map(|part| found.get(part).map_or("", |text| text.as_str()));
        let of_the_tool = pattern!(
            r" (--(profile|retries|output-(path|dir)|out|timeout|ignore-filename-regex|fail-under[\w-]*)[ =]\S+|--(verbose|lcov|codecov|cobertura|json|html|no-report|ignore-tests)\b)"
        );
        let test = format!("cargo test{}", of_the_tool.replace_all(words, ""));
        let is_cargos = pattern!(
            r#"^cargo test( --(workspace|all|all-features|all-targets|locked|no-fail-fast|features[ =]("[^"]*"|\S+)))*$"#
        );
        (is_cargos.is_match(&test) && self.recognise(&test).is_some()).then(|| test + for_tests)
    }

    fn compile_as_tested(&self, check: &mut Check, tests: &[String]) {
        let Some(test) =
            tests.iter().find(|test| test.contains("cargo test")).filter(|_| check.kind == CheckKind::Build)
        else {
            return;
        };
        let flags = pattern!(r#"\bRUSTFLAGS=('[^']*'|"[^"$]*"|[\w=-]+) "#)
            .find(test)
            .map_or("", |found| found.as_str());
        let features =
            pattern!(r#" --(all-features|features[ =]("[^"$]*"|'[^']*'|[\w,/-]+))"#).find_iter(test);
        check.command =
            features.fold(format!("{flags}{}", check.command), |command, found| command + found.as_str());
    }

    fn widen_checks(&self, packages: &[String], checks: &mut Vec<Check>) {
        let features: Vec<String> =
            self.manifests.iter().flat_map(|manifest| manifest.features_for(packages)).collect();
        for check in checks
            .iter_mut()
            .filter(|check| !features.is_empty() && !check.command.contains("--all-features"))
        {
            let flag = format!(" --features {}", quote(&features.join(",")));
            let Some(verb) = pattern!(r"\bcargo (build|test)\b").find(&check.command) else { continue };
            check.command.insert_str(verb.end(), &flag);
            check.origin += ", with the features that use the upgraded crates";
        }
    }

    fn resolve(&self, _: &Needs, _: &[String]) -> Option<String> {
        match self.unlocked.as_slice() {
            [] => self.dependencies.locked.is_none().then(|| "cargo update --workspace".to_owned()),
            copies => Some(format!("cargo update -- {}", quote_all(copies))),
        }
    }

    fn unlock(&mut self, packages: &[String]) -> bool {
        let Some(locked) = &self.dependencies.locked else { return false };
        let only_copy = |name: &String| {
            let versions = locked.get(name).filter(|versions| versions.len() == 1)?;
            Some(format!("{name}@{}", versions.first()?))
        };
        let Some(copies) = packages.iter().map(only_copy).collect() else { return false };
        self.unlocked = copies;
        self.dependencies.unlock(packages);
        true
    }

    fn resolved_file(&self) -> Option<&'static str> {
        self.unlocked.is_empty().then_some(LOCKFILE)
    }

    fn oldest_toolchain(&self) -> Option<&str> {
        oldest_rust(&self.manifests)
    }

    fn unapplied_patches(&self, _: &output::Installed, log: &str) -> Vec<String> {
        logs::unpatched(log)
    }

    fn target(&self, upgrade: &Upgrade) -> Target {
        Target { kept_ranges: self.dependencies.kept_by(upgrade, &Cargo), ..Target::requested(upgrade) }
    }

    fn upgrade(&self, upgrades: &[Upgrade], _: &Needs) -> Result<Edit, Fault> {
        self.edit_for(upgrades)
    }

    fn install(&self, needs: &Needs) -> String {
        let flag = pattern!(r#"--all-features|(--features|-F)[ =]("[^"]*"|'[^']*'|[\w,/+.-]+)"#);
        let flags = needs.checks.iter().flat_map(|check| flag.find_iter(&check.command));
        let flags = Vec::from_iter(flags.map(|flag| flag.as_str()).collect::<BTreeSet<_>>()).join(" ");
        let root = self.manifests.iter().filter(|manifest| manifest.path == MANIFEST);
        let further = [
            ("count_features", flags),
            ("name_unpatched", quote_all(root.flat_map(Manifest::patched))),
            ("name_too_new_for", quote_all(self.oldest_toolchain())),
        ];
        let further = further.iter().filter(|(_, words)| !words.is_empty());
        further.fold("cargo fetch --locked".to_owned(), |all, (verb, words)| format!("{all}\n{verb} {words}"))
    }

    fn owns(&self, manifest: &str) -> bool {
        manifest == LOCKFILE || self.manifests.iter().any(|own| own.path == manifest)
    }

    fn is_part_of_tests(&self, path: &str) -> bool {
        let is_part_of_tests = is_always_part_of_tests(path)
            || path.starts_with(".cargo/")
            || pattern!(r"(^|/|_)tests?\.rs$|\.snap$").is_match(path);
        is_part_of_tests && !self.owns(path)
    }

    fn test_sections(&self) -> Vec<(String, String)> {
        self.tests_in_source.clone()
    }
}
