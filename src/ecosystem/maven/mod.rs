//! Maven projects, of one module or many. A package is `group:artifact`.

mod commands;
mod pom;
mod reactor;
mod version;

#[cfg(test)]
mod tests;

use super::dependencies::LATEST;
use super::*;
use crate::text::{pattern, quote_all};
use pom::POM;
use reactor::Reactor;

pub struct Maven;

struct MavenProject {
    reactor: Reactor,
    dependencies: Dependencies,
    /// The wrapper, if there is one.
    program: &'static str,
    /// The Maven that it asks for, where no wrapper fetches it and the images' own is too old.
    maven_version: Option<String>,
}

/// The release that a version manager's file names.
pub(super) fn pinned_java(survey: &Survey) -> Option<Wanted> {
    let release = |version: &str| pattern!(r"^(?:1\.)?(\d+).*").replace(version, "$1").into_owned();
    let pinned = Wanted::pinned(survey, &[".java-version"], "java")
        .or_else(|| Wanted::matched(survey, ".sdkmanrc", pattern!(r"(?m)^java=(\S+)")));
    pinned.map(|wanted| wanted.rewritten(release))
}

/// By a version file, or by the Enforcer's lower bound.
fn newer_maven(survey: &Survey) -> Option<String> {
    let asked = pattern!(r"(?m)(?:^maven[ =]|<requireMavenVersion>\s*<version>\[?)(3\.9|[4-9]\.\d+)");
    let mut texts =
        [".tool-versions", ".sdkmanrc", POM].into_iter().filter_map(|path| survey.texts.get(path));
    texts.find_map(|text| Some(asked.captures(text)?.get(1)?.as_str().to_owned()))
}

impl Ecosystem for Maven {
    fn name(&self) -> &'static str {
        "maven"
    }

    fn host_needs(&self) -> HostNeeds {
        HostNeeds { programs: &["javac", "mvn"], packages: "default-jdk-headless maven" }
    }

    fn registries(&self) -> &'static [&'static str] {
        &["https://repo.maven.apache.org/", "https://repo1.maven.org/"]
    }

    fn self_test(&self) -> &'static str {
        "mvn -B -v | grep -oE 'Maven [0-9.]+|Java version: [0-9.]+'; mvn -B -q $DEPENDENCY_PLUGIN:help >/dev/null"
    }

    fn default_install_seconds(&self) -> u32 {
        1200
    }

    fn is_code(&self, path: &str) -> bool {
        pattern!(r"\.(java|kt|scala|groovy)$").is_match(path)
    }

    fn is_source(&self, path: &str) -> bool {
        pattern!(r"(^|/)src/main/").is_match(path)
            || (self.is_code(path) && pattern!(r"(^|/)src/").is_match(path))
    }

    fn toolchain_name(&self) -> &'static str {
        "Java"
    }

    fn wanted_toolchain(&self, survey: &Survey) -> Option<Wanted> {
        pinned_java(survey).or_else(|| {
            let setting = pattern!(
                r"<(?:java\.version|(?:maven\.compiler\.)?(?:release|source|target))>\s*(?:1\.)?(\d+)\s*<"
            );
            let releases = setting
                .captures_iter(survey.texts.get(POM)?)
                .filter_map(|found| found.get(1)?.as_str().parse::<u32>().ok());
            Wanted::new(&format!(">={}", releases.max()?), POM)
        })
    }

    fn interest_in(&self, path: &str) -> Option<Interest> {
        (file_name(path) == POM).then_some(Interest::Manifest)
    }

    fn detect(&self, survey: &Survey) -> Result<Option<Box<dyn Project>>, Fault> {
        let Some(reactor) = Reactor::read(survey)? else { return Ok(None) };
        let mut dependencies = Dependencies { stated: reactor.stated(), ..Dependencies::default() };
        for (name, version) in reactor.declared() {
            dependencies.declared.entry(name).or_default().extend(version);
        }
        let has_wrapper = survey.has("mvnw") && survey.has(".mvn/wrapper/maven-wrapper.properties");
        let program = if has_wrapper { "./mvnw" } else { "mvn" };
        let maven_version = newer_maven(survey).filter(|_| !has_wrapper);
        Ok(Some(Box::new(MavenProject { reactor, dependencies, program, maven_version })))
    }

    fn manifest_names(&self) -> &'static str {
        "`pom.xml`"
    }

    fn canonical_name(&self, name: &str) -> Option<String> {
        pattern!(r"^[\w.-]+:[\w.-]+$").is_match(name).then(|| name.to_owned())
    }

    fn satisfies(&self, version: &str, range: &str) -> Option<bool> {
        (range != LATEST && !range.starts_with(['[', '('])).then(|| version == range)
    }

    fn knows_latest(&self) -> bool {
        false
    }

    fn order(&self, one: &str, other: &str) -> Option<std::cmp::Ordering> {
        version::order(one, other)
    }

    fn bots(&self) -> Bots {
        Bots { dependabot: "maven", renovate: "maven", has_intervals: true }
    }

    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure {
        let is_unknown = |upgrade: &&Upgrade| {
            let artifact = format!(
                r"{}:\w+:{}",
                regex_lite::escape(&upgrade.name),
                regex_lite::escape(&upgrade.version)
            );
            let absent = format!(
                r"Could not find artifact {artifact} |{artifact} was not found|artifact {artifact} .*\b40[34]\b"
            );
            regex_lite::Regex::new(&absent).is_ok_and(|absent| absent.is_match(log))
        };
        let outage = pattern!(
            r"Could not transfer .*(status(?: code)?: (5\d\d|429)|[Uu]nknown host|name resolution|timed out|refused|reset|PKIX)"
        );
        match upgrades.iter().find(is_unknown) {
            Some(upgrade) => InstallFailure::Unknown(upgrade.clone()),
            None if outage.is_match(log) => InstallFailure::RegistryDown,
            None => InstallFailure::Project,
        }
    }

    fn toolchain_needed(&self, log: &str) -> Option<String> {
        /// The class files of Java N have version N + 44.
        const CLASS_FILE_OFFSET: u32 = 44;
        let numbers = |sign: &'static regex_lite::Regex| {
            sign.captures_iter(log).filter_map(|found| found.get(1)?.as_str().parse::<u32>().ok())
        };
        let class_files = numbers(pattern!(
            r"(?:class file has wrong version|more recent version of the Java Runtime \(class file version|Unsupported major\.minor version) (\d+)\.\d"
        ));
        // javac refuses a release that is too old for it in the same words.
        let refused =
            numbers(pattern!(r"(?:error: release version|invalid (?:target|source) release:) (\d+)"));
        let enforced = numbers(pattern!(r"Restricted to JDK \S+ yet .* targeted to (?:JDK )?(?:1\.)?(\d+)"));
        let releases = class_files.filter_map(|version| version.checked_sub(CLASS_FILE_OFFSET));
        releases
            .chain(refused.filter(|release| *release > 8))
            .chain(enforced)
            .max()
            .map(|release| release.to_string())
    }

    fn names_tests(&self, package: &str) -> bool {
        pattern!(
            r"^(junit|org\.junit(\.\w+)?|org\.junit-pioneer|org\.testng|org\.spockframework|org\.apache\.maven\.surefire|io\.cucumber|io\.kotest|net\.jqwik|com\.tngtech\.junit\.dataprovider|com\.google\.testparameterinjector):|:(JUnitParams|junit-dataprovider)$"
        )
        .is_match(package)
    }
}

impl Project for MavenProject {
    fn manifest(&self) -> &str {
        POM
    }

    fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    fn checks(&self) -> Vec<Check> {
        let check = |name, kind, phase| {
            Check::new(name, kind, format!("{} -B --fail-at-end {phase}", self.program), "Maven's defaults")
        };
        vec![check("build", CheckKind::Build, "test-compile"), check("test", CheckKind::Test, "test")]
    }

    fn recognise(&self, command: &str) -> Option<CheckKind> {
        commands::kind_of(command)
    }

    fn is_install(&self, command: &str) -> bool {
        commands::is_install(command)
    }

    fn translate(&self, command: &str) -> Option<String> {
        commands::without_uploads(command)
    }

    fn registry_packages(&self) -> Vec<String> {
        // Those move with their parent or BOM, whose authors have tested them together.
        let left = self.reactor.left_to_others();
        let own = self
            .dependencies
            .declared
            .iter()
            .filter(|(name, versions)| !versions.is_empty() || !left.contains(*name));
        own.map(|(name, _)| name.clone()).collect()
    }

    fn keeps_older_releases(&self, packages: &[String], _: &str) -> bool {
        !packages.is_empty() && packages.iter().all(|name| self.reactor.varies_by_jdk(name))
    }

    fn programs(&self, _: &Needs) -> Vec<String> {
        self.maven_version.iter().map(|version| format!("maven={version}")).collect()
    }

    fn resolve(&self, _: &Needs, _: &[String]) -> Option<String> {
        None
    }

    fn upgrade(&self, upgrades: &[Upgrade], _: &Needs) -> Result<Edit, Fault> {
        let mut reactor = self.reactor.clone();
        let mut notes = Vec::new();
        for Upgrade { name, version } in upgrades {
            if !pattern!(r"^[\w.+-]+$").is_match(version) {
                return Err(Fault::bad_input(format!("name one version of `{name}`, as in `{name}@1.2.3`")));
            }
            let properties = reactor.set_version(name, version)?;
            notes.extend(
                properties.iter().map(|property| {
                    format!("The property `{property}` was set, which moves all that uses it.")
                }),
            );
        }
        // Editing the POMs is the whole upgrade, and the install finds out whether it resolves.
        Ok(Edit {
            files: reactor.edits_since(&self.reactor),
            command: "true".to_owned(),
            notes,
            ..Edit::default()
        })
    }

    fn install(&self, needs: &Needs) -> String {
        format!(
            "/opt/twinrun/ecosystem/fetch {}",
            quote_all(commands::to_fetch_for(needs.checks, self.program))
        )
    }

    fn owns(&self, manifest: &str) -> bool {
        self.reactor.has(manifest)
    }

    /// A POM cannot be put back without its old versions, so tests that its edits drop show as gone.
    fn is_part_of_tests(&self, path: &str) -> bool {
        (is_always_part_of_tests(path) && !path.contains("src/main/") && !self.owns(path))
            || path.starts_with(".mvn/")
    }
}
