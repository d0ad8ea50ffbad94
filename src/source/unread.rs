//! The files in which Dependabot and Renovate move versions, and from which Twinrun reads no upgrade.

use crate::ecosystem::paths::file_name;
use crate::text::{named, pattern};
use Role::{Dependencies, Surroundings, Toolchain};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// No run shows what an edit does.
    Dependencies,
    /// Each side runs with its own, but a move of it is no upgrade that can be judged.
    Toolchain,
    /// CI and container images, which the checks run without.
    Surroundings,
}

pub struct Manager {
    pub name: &'static str,
    pub role: Role,
    /// Parted by spaces. Each is the end of a path, with at most one `*`.
    files: &'static str,
    /// For files that are mostly code: only lines with a digit and one of these count. Empty where any edit does.
    marks: &'static [&'static str],
}

const fn any_edit(name: &'static str, role: Role, files: &'static str) -> Manager {
    Manager { name, role, files, marks: &[] }
}

const fn marked(name: &'static str, files: &'static str, marks: &'static [&'static str]) -> Manager {
    Manager { name, role: Dependencies, files, marks }
}

pub const OTHER_REQUIREMENTS: &str = "requirements that no project includes";
/// Only where no project owns the file: for Android, or beside a POM.
pub const GRADLE: &str = "Gradle";
const SCRIPT_METADATA: &str = "inline script metadata";

/// Of those that take a file, the first counts, unless it has marks and the edit leaves those lines alone.
#[rustfmt::skip]
const MANAGERS: &[Manager] = &[
    any_edit("GitHub Actions", Surroundings, ".github/workflows/* .github/actions/*.yml .gitea/workflows/* .forgejo/workflows/* workflow-templates/*.yml action.yml action.yaml"),
    any_edit("Ansible Galaxy or Helm", Dependencies, "requirements.yml requirements.yaml requirements.ansible.yml galaxy.yml galaxy.yaml"),
    any_edit("Ant or Ivy", Dependencies, "build.xml ivy.xml"),
    any_edit("Appraisal", Dependencies, "Appraisals *.gemfile *.gemfile.lock"),
    any_edit("Bazel", Dependencies, "*MODULE.bazel MODULE.bazel.lock WORKSPACE *WORKSPACE.bazel WORKSPACE.bzlmod .bazelversion maven_install.json"),
    any_edit("Bun", Dependencies, "bun.lockb"),
    any_edit("Cabal or Stack", Dependencies, "*.cabal cabal.project cabal.project.freeze stack.yaml stack.yaml.lock"),
    any_edit("Clojure", Dependencies, "deps.edn bb.edn project.clj"),
    any_edit("CocoaPods or Carthage", Dependencies, "Podfile Podfile.lock *.podspec Cartfile Cartfile.resolved"),
    any_edit("Composer", Dependencies, "*composer.json *composer.lock"),
    any_edit("Conan", Dependencies, "conanfile.txt conanfile.py conan.lock"),
    any_edit("conda", Dependencies, "conda.yml conda.yaml *conda-lock.yml"),
    any_edit("Copier", Dependencies, ".copier-answers*"),
    any_edit("CPAN", Dependencies, "cpanfile cpanfile.snapshot"),
    any_edit("Deno", Dependencies, "deno.json deno.jsonc deno.lock import_map.json"),
    any_edit("Elm", Dependencies, "elm.json"),
    any_edit("Gleam", Dependencies, "gleam.toml manifest.toml"),
    any_edit(GRADLE, Dependencies, "*.gradle *.gradle.kts gradle.properties gradle/*.toml *.versions.toml *gradle.lockfile gradle/verification-metadata.xml"),
    any_edit("Gradle's wrapper, or a plugin's list of versions", Dependencies, "gradle-wrapper.properties versions.props versions.lock"),
    any_edit("Helm", Dependencies, "Chart.yaml Chart.yml Chart.lock helmfile.y* helmfile.lock helmfile.d/* fleet.yaml fleet.yml gotk-components.yaml"),
    any_edit("Homebrew", Dependencies, "Formula/*.rb"),
    any_edit("Jenkins plugins", Dependencies, "plugins.txt"),
    any_edit("jsonnet-bundler", Dependencies, "jsonnetfile.json jsonnetfile.lock.json"),
    any_edit("Julia", Dependencies, "Project.toml JuliaProject.toml Manifest*.toml"),
    any_edit("Maven's wrapper, extensions or other POMs", Dependencies, "maven-wrapper.properties .mvn/extensions.xml *.pom.xml pom.template.xml"),
    any_edit("Mix or Rebar", Dependencies, "mix.exs mix.lock rebar.config rebar.lock"),
    any_edit("Nix or Devbox", Dependencies, "flake.nix flake.lock devbox.json devbox.lock"),
    any_edit("NuGet", Dependencies, "*.csproj *.fsproj *.vbproj *.sqlproj *.vcxproj *.nuspec *.props *.targets packages.config packages.lock.json dotnet-tools.json paket.dependencies paket.lock"),
    any_edit("Pixi", Dependencies, "pixi.toml pixi.lock"),
    any_edit("pre-commit", Dependencies, ".pre-commit-config.yaml .pre-commit-config.yml .pre-commit.yaml .pre-commit.yml"),
    any_edit("pub", Dependencies, "pubspec.yaml pubspec.yml pubspec.lock .fvmrc fvm_config.json"),
    any_edit("Puppet", Dependencies, "Puppetfile"),
    any_edit("a Python lockfile of another kind", Dependencies, "pylock*.toml *.py.lock requirements*.lock requirements*.pip"),
    any_edit("sbt", Dependencies, "*.sbt project/build.properties"),
    any_edit("Smithy", Dependencies, "smithy-build.json"),
    any_edit("Swift", Dependencies, "Package.swift Package@swift* Package.resolved Mintfile"),
    any_edit("Terraform or OpenTofu", Dependencies, ".terraform.lock.hcl .terraform-version .terragrunt-version .tflint.hcl"),
    any_edit("Unity", Dependencies, "ProjectSettings/ProjectVersion.txt Packages/manifest.json"),
    any_edit("vcpkg", Dependencies, "vcpkg.json vcpkg-configuration.json"),
    any_edit("vendir", Dependencies, "vendir.yml vendir.lock.yml"),
    any_edit("a version manager", Dependencies, "mise*.toml .mise*.toml mise/*.toml .mise/*.toml mise.lock .rtx*.toml .prototools runtime.txt bin/.*.pkg"),
    marked("Bazel", "*.bzl", &["version", "sha256", "integrity", "url", "commit", "tag"]),
    marked("Bicep", "*.bicep", &["resource ", "br:", "br/"]),
    marked("Cake", "*.cake", &["nuget:", "dotnet:"]),
    marked("a CDN's address", "*.html *.htm", &["cdnjs.cloudflare.com"]),
    marked("conda", "*environment.yml *environment.yaml environment*.yml environment*.yaml", &["- ", "="]),
    marked("the .NET SDK", "global.json", &["\"version\"", "Sdk"]),
    marked("Gradle", "buildSrc/*.kt", &["\""]),
    marked("Home Assistant", "manifest.json", &["=="]),
    marked("a Kotlin script", "*.main.kts", &["DependsOn"]),
    marked("Kustomize", "kustomization.yaml kustomization.yml", &["ref=", "version:"]),
    marked("Meteor", "package.js", &["': '", "\": \""]),
    marked("OSGi", "src/main/features/*.json", &[":"]),
    marked("sbt", "project/*.scala .scalafmt.conf", &["%", "val ", "version"]),
    marked("Terraform or OpenTofu", "*.tf *.tofu terragrunt.hcl", &["version", "ref="]),
    marked("Typst", "*.typ", &["@preview/"]),
    marked("XcodeGen", "project.yml", &["from:", "ersion:", "revision:"]),
    marked("Yarn's own release", ".yarnrc.yml", &["yarnPath"]),
    marked(OTHER_REQUIREMENTS, "*.txt *.in", &["="]),
    marked(SCRIPT_METADATA, "*.py", &["\"", "'"]),
    any_edit("the toolchain", Toolchain, ".nvmrc .node-version .bun-version .python-version .ruby-version .java-version .sdkmanrc .tool-versions rust-toolchain rust-toolchain.toml"),
    any_edit("another CI service", Surroundings, "*.gitlab-ci.yml .circleci/* .buildkite/* .azuredevops/* *-pipelines.yml *-pipelines.yaml .travis.yml .drone.yml .woodpecker* .woodpecker/* .crow.y* .vela.y* bitrise.y* cloudbuild.y*"),
    any_edit("container images", Surroundings, "Dockerfile* dockerfile *.Dockerfile *.dockerfile Containerfile* compose*.yml compose*.yaml docker-compose* *devcontainer.json devcontainer-lock.json *.container values.yaml values.yml kustomization.y* batect*.yml project.toml"),
];

fn fits(glob: &str, path: &str) -> bool {
    let (start, end) = glob.split_once('*').map_or((glob, None), |(start, end)| (start, Some(end)));
    let is_tail = |tail: &str| {
        tail.strip_prefix(start).is_some_and(|rest| end.map_or(rest.is_empty(), |end| rest.ends_with(end)))
    };
    match start.contains('/') {
        true => {
            is_tail(path) || path.match_indices('/').any(|(at, _)| path.get(at + 1..).is_some_and(is_tail))
        }
        false => is_tail(file_name(path)),
    }
}

/// Test data and copies of other people's code have manifests too, from which nothing is installed.
pub fn is_inert(path: &str) -> bool {
    pattern!(r"(^|/)(_*fixtures?_*|test[-_]?data|test/resources|vendor|node_modules|site-packages)/")
        .is_match(path)
}

impl Manager {
    /// Those that may keep versions in this file.
    pub fn of(path: &str) -> impl Iterator<Item = &'static Self> {
        let mut is_settled = false;
        let all = MANAGERS.iter().filter(move |manager| manager.takes(path) && !is_inert(path));
        all.take_while(move |manager| !std::mem::replace(&mut is_settled, !manager.is_amid_code()))
    }

    /// The one that keeps versions among this file's code. It is asked of every file in an archive.
    pub(super) fn amid_code(path: &str) -> Option<&'static Self> {
        MANAGERS.iter().find(|manager| manager.is_amid_code() && manager.takes(path))
    }

    fn takes(&self, path: &str) -> bool {
        self.files.split(' ').any(|glob| fits(glob, path))
    }

    pub fn is_amid_code(&self) -> bool {
        !self.marks.is_empty()
    }

    pub fn may_pin(&self, line: &str) -> bool {
        (self.name != SCRIPT_METADATA || line.starts_with('#'))
            && self.marks.iter().any(|mark| line.contains(mark))
            && (self.name != OTHER_REQUIREMENTS
                || pattern!(r"^[A-Za-z][\w.-]*(\[.*\])?[=~>]=\d").is_match(line))
            && line.contains(|character: char| character.is_ascii_digit())
    }

    /// The lines of a file that may hold versions.
    pub(super) fn pins(&self, text: &str) -> String {
        let part = match self.name {
            SCRIPT_METADATA => {
                let block = text.split_once("# /// script\n").map_or("", |(_, rest)| rest);
                block.split_once("\n# ///").map_or("", |(block, _)| block)
            }
            _ => text,
        };
        part.lines().filter(|line| self.may_pin(line)).flat_map(str::split_whitespace).collect()
    }
}

/// `` `a` and `b` (Gradle); `c` (NuGet) ``, of pairs of a path and what it belongs to.
pub fn by_manager(files: &[(&str, &str)]) -> String {
    let mut managers: Vec<&str> = files.iter().map(|(_, manager)| *manager).collect();
    managers.sort_unstable();
    managers.dedup();
    let own = |manager: &str| named(files.iter().filter(|file| file.1 == manager).map(|file| file.0));
    managers.iter().map(|manager| format!("{} ({manager})", own(manager))).collect::<Vec<_>>().join("; ")
}

/// Why a change is skipped that edits these files of the role `Surroundings`, and moves nothing else.
pub fn only_surroundings(files: &[(&str, &str)]) -> String {
    format!(
        "the change moves no dependency, and its edits to {} are skipped: checks run without CI's actions and the project's images",
        by_manager(files)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn knows_a_managers_files_in_any_folder() {
        for (path, expected) in [
            ("app/build.gradle.kts", Some("Gradle")),
            ("android/gradle/libs.versions.toml", Some("Gradle")),
            (
                "gradle/wrapper/gradle-wrapper.properties",
                Some("Gradle's wrapper, or a plugin's list of versions"),
            ),
            ("tests/App.Tests.csproj", Some("NuGet")),
            ("environment-dev.yml", Some("conda")),
            (".github/workflows/requirements.yml", Some("GitHub Actions")),
            ("deploy/Dockerfile.dev", Some("container images")),
            ("Dockerfiles/notes.md", None),
            ("my-project/Main.scala", None),
            ("MyPodfile", None),
            ("tests/fixtures/one/build.gradle", None),
            ("vendor/a.io/b/.travis.yml", None),
            ("src/index.js", None),
        ] {
            assert_eq!(Manager::of(path).next().map(|manager| manager.name), expected, "{path}");
        }
    }

    #[test]
    fn amid_code_only_the_versions_count() {
        let script = "# /// script\n# dependencies = [\n#   \"rich==VERSION\",\n# ]\n# ///\n# Says \"CODE\".\nprint('CODE')\n";
        let module = "module \"a\" {\n  version = \"VERSION\"\n  count = CODE\n}\n";
        for (path, text) in
            [("tools/a.py", script), ("main.tf", module), ("deps/prod.txt", "a==VERSION\nassert x == CODE\n")]
        {
            let pins = |version, code| {
                Manager::amid_code(path)
                    .unwrap()
                    .pins(&text.replace("VERSION", version).replace("CODE", code))
            };
            assert_eq!(pins("1.0", "1"), pins("1.0", "2"), "{path}");
            assert_ne!(pins("1.0", "1"), pins("2.0", "1"), "{path}");
        }
    }
}
