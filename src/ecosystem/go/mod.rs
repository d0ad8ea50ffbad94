//! Go modules and workspaces. A module is known by its path without the major version, which an upgrade may change.

mod module;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::dependencies::{LATEST, OtherName, VersionsByName, copies, folded, unpatched_in};
use super::*;
use crate::text::{pattern, quote, quote_all};
use module::{Module, Replaced, without_major};

pub struct Go;

struct GoProject {
    modules: Vec<Module>,
    dependencies: Dependencies,
    replaced: Vec<Replaced>,
    is_workspace: bool,
    lacks_checksums: bool,
    vendor_command: Option<&'static str>,
    test_folders: BTreeSet<String>,
}

/// With the `v` that Go wants and people leave out.
fn go_version(version: &str) -> String {
    if pattern!(r"^\d+(\.|$)").is_match(version) { format!("v{version}") } else { version.to_owned() }
}

fn dependencies_of(modules: &[Module], replaced: &[Replaced]) -> Dependencies {
    let (mut found, mut locked) = (Dependencies::default(), VersionsByName::new());
    let replaced: BTreeSet<&String> = replaced.iter().map(|one| &one.path).collect();
    for required in modules.iter().flat_map(|module| &module.required) {
        let (name, version) = (without_major(&required.path).to_owned(), &required.version);
        if !required.is_indirect {
            found.declared.entry(name.clone()).or_default().insert(version.clone());
        } else if replaced.contains(&required.path) {
            // The other indirect ones get the version that their line has, so none of them can be held back.
            found.forced.entry(name.clone()).or_default().insert(version.clone());
        }
        if name != required.path {
            let other = OtherName { package: name.clone(), range: Some(version.clone()) };
            found.other_names.insert(folded(&required.path), other);
        }
        locked.entry(name).or_default().insert(version.clone());
    }
    let stated = modules.iter().flat_map(|module| module.stated.clone()).collect();
    Dependencies { locked: Some(locked), stated, ..found }
}

impl Ecosystem for Go {
    fn name(&self) -> &'static str {
        "go"
    }

    fn host_needs(&self) -> HostNeeds {
        HostNeeds { programs: &["go"], packages: "golang-go" }
    }

    fn registries(&self) -> &'static [&'static str] {
        &[
            "https://proxy.golang.org/",
            "https://sum.golang.org/",
            // The module proxy redirects large downloads here.
            "https://storage.googleapis.com/proxy-golang-org-prod/",
        ]
    }

    fn self_test(&self) -> &'static str {
        "go env GOVERSION; go list -m golang.org/x/mod@latest >/dev/null"
    }

    fn is_code(&self, path: &str) -> bool {
        pattern!(r"\.go$").is_match(path)
    }

    fn is_source(&self, path: &str) -> bool {
        // Go passes over such folders.
        self.is_code(path) && !pattern!(r"(^|/)[_.][^/]*/").is_match(path)
    }

    fn toolchain_name(&self) -> &'static str {
        "Go"
    }

    /// Go itself fetches the toolchain that `go.mod` asks for.
    fn wanted_toolchain(&self, _: &Survey) -> Option<Wanted> {
        None
    }

    fn interest_in(&self, path: &str) -> Option<Interest> {
        matches!(file_name(path), "go.mod" | "go.work").then_some(Interest::Manifest)
    }

    fn detect(&self, survey: &Survey) -> Result<Option<Box<dyn Project>>, Fault> {
        let modules = Module::read_all(survey)?;
        let files =
            modules.iter().map(|module| inside(&module.folder, "go.mod")).chain(["go.work".to_owned()]);
        let replaced: Vec<_> = files
            .filter_map(|file| survey.texts.get(&file))
            .flat_map(|text| Replaced::all_in(text))
            .collect();
        let dependencies = dependencies_of(&modules, &replaced);
        let is_workspace = survey.has("go.work");
        let lacks_checksums = !is_workspace && !survey.has("go.sum");
        let vendor = if is_workspace { "go work vendor" } else { "go mod vendor" };
        let vendor_command = survey.has("vendor/modules.txt").then_some(vendor);
        let tests = survey.paths().filter(|path| path.ends_with("_test.go") && !path.starts_with("vendor/"));
        let test_folders = tests.map(|path| paths::folder_of(path).to_owned()).collect();
        Ok((!modules.is_empty()).then(|| {
            Box::new(GoProject {
                modules,
                dependencies,
                replaced,
                is_workspace,
                lacks_checksums,
                vendor_command,
                test_folders,
            }) as _
        }))
    }

    fn manifest_names(&self) -> &'static str {
        "`go.mod`"
    }

    fn canonical_name(&self, name: &str) -> Option<String> {
        (!name.contains([':', '@'])).then(|| without_major(name).to_owned())
    }

    fn satisfies(&self, version: &str, range: &str) -> Option<bool> {
        let wanted = go_version(range);
        let is_prefix =
            pattern!(r"^v\d+(\.\d+)?$").is_match(&wanted) && version.starts_with(&format!("{wanted}."));
        let is_same = version.trim_end_matches("+incompatible") == wanted.trim_end_matches("+incompatible");
        // A replacement has no version, and so satisfies no query.
        (pattern!(r"^v\d").is_match(&wanted) || !version.starts_with('v')).then_some(is_prefix || is_same)
    }

    fn order(&self, one: &str, other: &str) -> Option<std::cmp::Ordering> {
        releases::semver_order(one.trim_start_matches('v'), other.trim_start_matches('v'))
    }

    fn stale_lock(&self, dependant: &Dependant) -> StaleLock {
        let tidies = dependant.ci_says(pattern!(r"(?m)go mod tidy\s*$|-mod=mod"))
            && !dependant.ci_says(pattern!(r"git (diff|status)"));
        match tidies {
            _ if dependant.has("go.work") => StaleLock::AsInstalled,
            true => StaleLock::Settled("go mod tidy -e".to_owned()),
            false if dependant.ci_says(pattern!("go mod download")) => StaleLock::AsInstalled,
            // `go build` refuses such a file, and `go mod download` mends it.
            false => StaleLock::Kept("go.mod"),
        }
    }

    fn upgrades_by_command(&self) -> bool {
        true
    }

    fn bots(&self) -> Bots {
        Bots { dependabot: "gomod", renovate: "go", has_intervals: false }
    }

    fn name_at(&self, upgrade: &Upgrade) -> String {
        module::path_for(&upgrade.name, &go_version(&upgrade.version))
    }

    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure {
        let is_unknown = |upgrade: &&Upgrade| {
            let asked = format!("@{}: ", go_version(&upgrade.version));
            let absent = pattern!(
                r"unknown revision|no matching versions|invalid version|404 Not Found|403 Forbidden"
            );
            log.lines()
                .any(|line| line.contains(&upgrade.name) && line.contains(&asked) && absent.is_match(line))
        };
        match upgrades.iter().find(is_unknown).filter(|_| self.toolchain_needed(log).is_none()) {
            Some(upgrade) => InstallFailure::Unknown(upgrade.clone()),
            None if pattern!(
                r"dial tcp|: (5\d\d|429) [A-Z]|i/o timeout|connection reset|TLS handshake|x509:"
            )
            .is_match(log) =>
            {
                InstallFailure::RegistryDown
            }
            None => InstallFailure::Project,
        }
    }

    /// Go switches to a newer toolchain where it can get one, and says so in other words than these.
    fn toolchain_needed(&self, log: &str) -> Option<String> {
        let complaint = pattern!(
            r"requires go >= ([\d.]+)\w* \(running go |go: download go([\d.]+)\w*(?: for \S+)?: |note: module requires Go ([\d.]+)|requires newer Go version go([\d.]+)"
        );
        let needed: Vec<String> =
            complaint.captures_iter(log).map(|found| found.extract::<1>().1.concat()).collect();
        releases::highest(&needed).cloned()
    }

    fn names_tests(&self, package: &str) -> bool {
        matches!(
            package,
            "github.com/stretchr/testify"
                | "github.com/onsi/ginkgo"
                | "github.com/cucumber/godog"
                | "github.com/frankban/quicktest"
                | "github.com/rogpeppe/go-internal"
                | "github.com/smartystreets/goconvey"
                | "gopkg.in/check"
        )
    }
}

impl GoProject {
    /// The required versions that stay, as they are of other major versions than the one that is meant.
    fn kept_by(&self, upgrade: &Upgrade) -> BTreeSet<String> {
        let name = &upgrade.name;
        let mut kept = self.dependencies.kept_by(upgrade, &Go);
        let required = self.modules.iter().flat_map(|module| &module.required);
        let required = required.filter(|one| without_major(&one.path) == name);
        // A build has one version of each path, be it v0.1 here and v0.2 there.
        let moving: BTreeSet<&str> =
            self.modules.iter().filter_map(|module| module.path_of(name, &kept)).collect();
        required
            .filter(|one| moving.contains(one.path.as_str()))
            .for_each(|one| _ = kept.remove(&one.version));
        kept
    }
}

impl Project for GoProject {
    fn manifest(&self) -> &str {
        if self.is_workspace { "go.work" } else { "go.mod" }
    }

    fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    fn checks(&self) -> Vec<Check> {
        let packages: Vec<String> = self
            .modules
            .iter()
            .map(|module| quote(&format!("./{}", inside(&module.folder, "..."))))
            .collect();
        let check = |name, kind, verb| {
            Check::new(name, kind, format!("go {verb} {}", packages.join(" ")), "Go's defaults")
        };
        vec![
            check("build", CheckKind::Build, "build"),
            check("vet", CheckKind::Lint, "vet"),
            check("test", CheckKind::Test, "test"),
        ]
    }

    fn recognise(&self, command: &str) -> Option<CheckKind> {
        let verb = pattern!(r"^go (build|vet|test)( |$)").captures(command)?.get(1)?.as_str();
        let runs_no_tests = pattern!(r" --?(bench|fuzz|list|c\b|run[ =]'?\^\$)").is_match(command);
        match verb {
            _ if self.modules.len() > 1 || runs_no_tests => None,
            "test" => Some(CheckKind::Test),
            _ if self.tests_a_part(command) => None,
            "build" => Some(CheckKind::Build),
            _ => Some(CheckKind::Lint),
        }
    }

    fn compile_as_tested(&self, check: &mut Check, tests: &[String]) {
        // Each of these changes how nearly every package is compiled.
        let any_has = |sign: &regex_lite::Regex| tests.iter().any(|test| sign.is_match(test));
        let form = match check.kind {
            CheckKind::Test => return,
            _ if any_has(pattern!(r"^go test .*-race( |$)")) => "$0 -race",
            _ if any_has(pattern!(r"\bCGO_ENABLED=0\b")) => "CGO_ENABLED=0 $0",
            _ => return,
        };
        check.command = pattern!(r"^go \w+").replace(&check.command, form).into_owned();
    }

    fn tests_a_part(&self, command: &str) -> bool {
        let operands = pattern!(r" -(coverpkg|o|outputdir) \S+").replace_all(command, "");
        let named: BTreeSet<String> =
            operands.split(' ').filter(|word| word.starts_with('.')).map(|word| beside("", word)).collect();
        let names_each = command.starts_with("go test ")
            && !self.test_folders.is_empty()
            && self.test_folders.is_subset(&named)
            && !pattern!(r" -(run|skip|short)\b").is_match(command);
        !names_each && !pattern!(r" \./([\w-]+/)*\.\.\.([ )]|$)").is_match(command)
    }

    fn translate(&self, command: &str) -> Option<String> {
        let found = pattern!(r"^(?:go (?:tool|run \S*/) ?)?gotestsum\S*(?: .*?)??(?: -- (.*))?$")
            .captures(command)?;
        let test = format!("go test {}", found.get(1).map_or("./...", |words| words.as_str()));
        let names_packages = pattern!(r"--(packages|raw-command)\b").is_match(command);
        (!names_packages && !self.tests_a_part(&test) && self.recognise(&test).is_some()).then_some(test)
    }

    fn resolve(&self, _: &Needs, _: &[String]) -> Option<String> {
        None
    }

    fn target(&self, upgrade: &Upgrade) -> Target {
        Target { kept_ranges: self.kept_by(upgrade), ..Target::requested(upgrade) }
    }

    fn unapplied_patches(&self, installed: &output::Installed, log: &str) -> Vec<String> {
        let is_passed_by = |replaced: &&Replaced| {
            let is_replacement = |version: &String| {
                version.starts_with("replaced by ") || replaced.new_version.as_ref() == Some(version)
            };
            installed.get(without_major(&replaced.path)).is_some_and(|all| !all.iter().any(is_replacement))
        };
        let paths =
            self.replaced.iter().filter(is_passed_by).map(|one| one.path.as_str()).chain(unpatched_in(log));
        paths.map(|path| without_major(path).to_owned()).collect::<BTreeSet<_>>().into_iter().collect()
    }

    fn upgrade(&self, upgrades: &[Upgrade], _: &Needs) -> Result<Edit, Fault> {
        let mut edit = Edit::default();
        let (mut commands, mut by_hand) = (Vec::new(), Vec::new());
        let kept: Vec<_> = upgrades.iter().map(|upgrade| self.kept_by(upgrade)).collect();
        edit.notes
            .extend(upgrades.iter().zip(&kept).filter_map(|(one, kept)| copies::note_on(&one.name, kept)));
        for module in &self.modules {
            let (mut moves, mut queries, mut renames) = (Vec::new(), Vec::new(), String::new());
            for (upgrade, kept) in upgrades.iter().zip(&kept) {
                let Some(old) = module.path_of(&upgrade.name, kept) else { continue };
                let version = go_version(&upgrade.version);
                if !pattern!(r"^[\w.+-]+$").is_match(&version) {
                    return Err(Fault::bad_input(format!(
                        "`{version}` is no Go version; write one such as `v1.2.3`"
                    )));
                }
                let new = if version == LATEST { old.to_owned() } else { module::path_for(old, &version) };
                queries.push(quote(&format!("{new}@{version}")));
                if new != old {
                    moves.push(format!(
                        "/opt/twinrun/ecosystem/move-imports {} {}\n",
                        quote(old),
                        quote(&new)
                    ));
                    let script = quote(&format!(r#"s,"\Q{old}\E(?!/v\d)(?=[/"]),"{new},"#));
                    renames += &format!("find . -name '*.go' -exec perl -pi -e {script} {{}} + && ");
                    edit.notes.push(format!(
                        "Imports of `{old}` were changed to `{new}`, the new major version's path."
                    ));
                }
            }
            if !queries.is_empty() {
                let (folder, queries) = (quote(&format!("./{}", module.folder)), queries.join(" "));
                // `tidy` drops the old major version, and adds the checksums that the new one's own needs bring.
                commands.push(format!(
                    "(\ncd {folder}\n{}go get {queries}\ngo mod tidy -e\nkeep_required {queries}\n)",
                    moves.concat(),
                ));
                let get = format!("{renames}go get {queries} && go mod tidy");
                by_hand.push(if module.folder.is_empty() { get } else { format!("(cd {folder} && {get})") });
            }
        }
        commands.extend(self.vendor_command.map(str::to_owned));
        by_hand.extend(self.vendor_command.map(str::to_owned));
        edit.notes.dedup();
        Ok(Edit { command: commands.join("\n"), by_hand: ByHand::Instead(by_hand.join("\n")), ..edit })
    }

    fn install(&self, _: &Needs) -> String {
        // With a vendor folder there is nothing to fetch but, perhaps, the toolchain that go.mod asks for.
        let command = match self.vendor_command {
            Some(_) => "go version",
            // Go builds nothing without its checksum, and a download alone does not write them all.
            None if self.lacks_checksums => {
                "go mod download && go list -mod=mod -e -deps -test ./... >/dev/null"
            }
            None => "go mod download",
        };
        let of_one_version = self.replaced.iter().filter(|one| one.is_of_one_version).map(|one| &one.path);
        match quote_all(of_one_version) {
            none if none.is_empty() => command.to_owned(),
            paths => format!("{command}\nname_unpatched {paths}"),
        }
    }

    fn owns(&self, manifest: &str) -> bool {
        let is_in = |module: &Module| {
            ["go.mod", "go.sum"].iter().any(|name| inside(&module.folder, name) == manifest)
        };
        matches!(manifest, "go.work" | "go.work.sum") || self.modules.iter().any(is_in)
    }

    fn is_part_of_tests(&self, path: &str) -> bool {
        !path.starts_with("vendor/") && (path.ends_with("_test.go") || is_always_part_of_tests(path))
    }
}
