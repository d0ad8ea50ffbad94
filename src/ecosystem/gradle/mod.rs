//! Gradle builds, in Groovy or Kotlin, of one project or many. Packages and versions are Maven's, and a plugin is the
//! package `ID:ID.gradle.plugin`.

mod build;
mod commands;
mod mentions;

#[cfg(test)]
mod tests;

use super::maven::{Maven, pinned_java};
use super::paths::folder_of;
use super::*;
use crate::text::{pattern, quote_all};
use build::{Build, CHECKSUMS};

const WRAPPER_SETTINGS: &str = "gradle/wrapper/gradle-wrapper.properties";
const FETCH: &str = "/opt/twinrun/ecosystem/fetch";

pub struct Gradle;

struct GradleProject {
    build: Build,
    dependencies: Dependencies,
    /// The wrapper, if there is one.
    program: &'static str,
    gradle_version: Option<String>,
    has_checksums: bool,
}

fn wrapper_version(survey: &Survey) -> Option<&str> {
    let address = pattern!(r"(?m)^\s*distributionUrl.*gradle-(\d+(?:\.\d+)+)");
    Some(address.captures(survey.texts.get(WRAPPER_SETTINGS)?)?.get(1)?.as_str())
}

impl Ecosystem for Gradle {
    fn name(&self) -> &'static str {
        "gradle"
    }

    fn host_needs(&self) -> HostNeeds {
        HostNeeds { programs: &["javac"], packages: "default-jdk-headless" }
    }

    fn registries(&self) -> &'static [&'static str] {
        &[
            "https://repo.maven.apache.org/",
            "https://repo1.maven.org/",
            "https://services.gradle.org/",
            "https://downloads.gradle.org/",
            "https://plugins.gradle.org/",
            "https://plugins-artifacts.gradle.org/",
        ]
    }

    fn self_test(&self) -> &'static str {
        "javac -version; java $GRADLE_OPTS /opt/twinrun/ecosystem/Releases.java junit:junit https://repo.maven.apache.org/maven2 | grep . >/dev/null"
    }

    fn default_install_seconds(&self) -> u32 {
        Maven.default_install_seconds()
    }

    fn is_code(&self, path: &str) -> bool {
        Maven.is_code(path)
    }

    fn is_source(&self, path: &str) -> bool {
        Maven.is_source(path)
    }

    fn toolchain_name(&self) -> &'static str {
        Maven.toolchain_name()
    }

    fn wanted_toolchain(&self, survey: &Survey) -> Option<Wanted> {
        let newest = |setting: &regex_lite::Regex| {
            let scripts = survey
                .texts
                .iter()
                .filter(|(path, _)| path.contains(".gradle") && !is_aside(folder_of(path)));
            let releases = scripts.filter_map(|(path, text)| {
                let text = mentions::without_comments(text);
                let found = setting
                    .captures_iter(&text)
                    .filter_map(|found| found.get(1)?.as_str().parse::<u32>().ok());
                Some((found.max()?, path))
            });
            releases.max()
        };
        // Gradle takes no other release for a toolchain.
        if let Some((release, path)) =
            newest(pattern!(r#"(?:JavaLanguageVersion\.of|jvmToolchain)\s*\(\s*["']?(\d+)"#))
        {
            return Wanted::new(&release.to_string(), path);
        }
        pinned_java(survey).or_else(|| {
            let lowest = newest(pattern!(
                r#"(?:(?:source|target)Compatibility|options\.release)(?:\.set)?[\s=("']*(?:JavaVersion\.VERSION_)?(?:1[._])?(\d+)"#
            ));
            let is_older = |than| wrapper_version(survey).is_some_and(|own| self.order(own, than) == Some(Ordering::Less));
            match lowest {
                // These cannot run on Java 17.
                _ if is_older("5") => Wanted::new("8", WRAPPER_SETTINGS),
                _ if is_older("7.3") => Wanted::new("11", WRAPPER_SETTINGS),
                lowest => lowest.and_then(|(release, path)| Wanted::new(&format!(">={release}"), path)),
            }
        })
    }

    fn interest_in(&self, path: &str) -> Option<Interest> {
        (build::is_build_file(path).then_some(Interest::Manifest))
            .or(path.ends_with(WRAPPER_SETTINGS).then_some(Interest::Hint))
    }

    fn detect(&self, survey: &Survey) -> Result<Option<Box<dyn Project>>, Fault> {
        let Some(build) = Build::read(survey)? else { return Ok(None) };
        let mut dependencies = Dependencies { locked: build.locked(), ..Dependencies::default() };
        for (name, path, versions) in build.declared() {
            if !versions.is_empty() {
                dependencies.stated.insert(format!("{path} {name}"), versions.join(", "));
            }
            dependencies.declared.entry(name.to_owned()).or_default().extend(versions);
        }
        Ok(Some(Box::new(GradleProject {
            build,
            dependencies,
            program: if survey.has("gradlew") && survey.has(WRAPPER_SETTINGS) {
                "./gradlew"
            } else {
                "gradle"
            },
            gradle_version: wrapper_version(survey).map(str::to_owned),
            has_checksums: survey.has(CHECKSUMS),
        })))
    }

    fn gives_way_to(&self) -> Option<&'static str> {
        Some("maven")
    }

    fn manifest_names(&self) -> &'static str {
        "`build.gradle`"
    }

    fn canonical_name(&self, name: &str) -> Option<String> {
        let is_plugin = pattern!(r"^[\w-]+(\.[\w-]+){2,}$").is_match(name);
        Maven.canonical_name(name).or_else(|| is_plugin.then(|| mentions::marker_of(name)))
    }

    fn satisfies(&self, version: &str, range: &str) -> Option<bool> {
        range
            .strip_suffix('+')
            .map(|start| version.starts_with(start))
            .or_else(|| Maven.satisfies(version, range))
    }

    fn knows_latest(&self) -> bool {
        false
    }

    fn order(&self, one: &str, other: &str) -> Option<Ordering> {
        Maven.order(one, other)
    }

    fn bots(&self) -> Bots {
        Bots { dependabot: "gradle", ..Maven.bots() }
    }

    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure {
        let is_unknown = |Upgrade { name, version }: &&Upgrade| {
            let id = name.split(':').next().unwrap_or(name);
            log.contains(&format!("Could not find {name}:{version}."))
                || log.contains(&format!("Plugin [id: '{id}', version: '{version}'"))
        };
        let outage = pattern!(
            r"Could not (GET|HEAD) .*status code (5\d\d|429)|(?s:Could not (GET|HEAD) .*([Uu]nknown host|name resolution|Name or service|timed out|refused|reset|PKIX|handshake))"
        );
        match upgrades.iter().find(is_unknown) {
            _ if outage.is_match(log) => InstallFailure::RegistryDown,
            Some(upgrade) => InstallFailure::Unknown(upgrade.clone()),
            None => InstallFailure::Project,
        }
    }

    fn toolchain_needed(&self, log: &str) -> Option<String> {
        let by_metadata = pattern!(r"(?:only compatible with|requires at least) JVM runtime version (\d+)");
        let found =
            by_metadata.captures_iter(log).filter_map(|found| found.get(1)?.as_str().parse::<u32>().ok());
        found.max().map(|release| release.to_string()).or_else(|| Maven.toolchain_needed(log))
    }

    fn names_tests(&self, package: &str) -> bool {
        Maven.names_tests(package)
    }
}

impl GradleProject {
    /// The flags with which Gradle brings lockfiles and checksums up to date.
    fn relocking(&self, upgrades: &[Upgrade]) -> Vec<String> {
        let names: Vec<&str> = upgrades.iter().map(|upgrade| upgrade.name.as_str()).collect();
        let locks = self.build.lockfiles().next().map(|_| ["--update-locks".to_owned(), names.join(",")]);
        let checksums =
            self.has_checksums.then(|| ["--write-verification-metadata", "sha256"].map(str::to_owned));
        locks.into_iter().chain(checksums).flatten().collect()
    }
}

impl Project for GradleProject {
    fn manifest(&self) -> &str {
        self.build.manifest
    }

    fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    fn checks(&self) -> Vec<Check> {
        let check = |name, kind, task| {
            Check::new(name, kind, format!("{} {task}", self.program), "Gradle's defaults")
        };
        vec![check("build", CheckKind::Build, "testClasses"), check("test", CheckKind::Test, "test")]
    }

    fn recognise(&self, command: &str) -> Option<CheckKind> {
        commands::kind_of(command)
    }

    fn is_install(&self, command: &str) -> bool {
        commands::is_install(command)
    }

    fn translate(&self, command: &str) -> Option<String> {
        commands::for_a_sandbox(command)
    }

    /// Only the install finds out whether the wrapper can fetch its own.
    fn programs(&self, _: &Needs) -> Vec<String> {
        vec![self.gradle_version.as_ref().map_or("gradle".to_owned(), |version| format!("gradle={version}"))]
    }

    fn registry_packages(&self) -> Vec<String> {
        // One without a version moves with its platform.
        let stated = self.dependencies.declared.iter().filter(|(_, versions)| !versions.is_empty());
        stated.map(|(name, _)| name.clone()).collect()
    }

    fn resolve(&self, _: &Needs, _: &[String]) -> Option<String> {
        None
    }

    fn upgrade(&self, upgrades: &[Upgrade], _: &Needs) -> Result<Edit, Fault> {
        let (mut build, mut notes) = (self.build.clone(), Vec::new());
        for Upgrade { name, version } in upgrades {
            if !pattern!(r"^[\w.+-]+$").is_match(version) {
                return Err(Fault::bad_input(format!("name one version of `{name}`, as in `{name}@1.2.3`")));
            }
            let keys = build.set_version(name, version)?;
            notes.extend(keys.iter().map(|key| format!("`{key}` was set, which moves all that uses it.")));
        }
        let mut edit = Edit {
            files: build.edits_since(&self.build),
            command: "true".to_owned(),
            notes,
            ..Edit::default()
        };
        let flags = quote_all(self.relocking(upgrades));
        if !flags.is_empty() {
            let task_for = |folder: &str| format!(":{}", inside(folder, "dependencies").replace('/', ":"));
            let folders = self.build.lockfiles().map(folder_of).chain([""]);
            let tasks: std::collections::BTreeSet<String> = folders.map(task_for).collect();
            edit.command = format!("{FETCH} --relock {} {flags}", self.program);
            edit.by_hand = ByHand::AfterFiles(format!("{} {} {flags}", self.program, quote_all(tasks)));
        }
        Ok(edit)
    }

    fn install(&self, needs: &Needs) -> String {
        format!("{FETCH} {}", quote_all(commands::to_fetch_for(needs.checks, self.program)))
    }

    fn owns(&self, manifest: &str) -> bool {
        self.build.has(manifest)
    }

    /// A script cannot be put back without its old versions, so tests that its edits drop show as gone.
    fn is_part_of_tests(&self, path: &str) -> bool {
        let is_in_tests = pattern!(r"(^|/)src/(test[A-Z]\w*|\w+Tests?|it)/").is_match(path);
        (is_in_tests || is_always_part_of_tests(path)) && !path.contains("src/main/") && !self.owns(path)
    }
}
