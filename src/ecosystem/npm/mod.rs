//! JavaScript and TypeScript projects, installed with npm, pnpm or Yarn.

mod checks;
mod manager;
mod manifest;
mod members;
mod settings;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::*;
use crate::text::{pattern, quote, quote_all};
use manager::{LOCKFILES, Manager, PNPM_WORKSPACE, Tool};
use manifest::Manifest;
use settings::Settings;

/// The parser's time grows faster than the range does.
const LONGEST_RANGE: usize = 1000;
const LOCK_ONLY: &str = "--package-lock-only --ignore-scripts";

pub struct Npm;

struct NpmProject {
    manager: Manager,
    settings: Settings,
    root: Manifest,
    workspaces: Vec<Manifest>,
    dependencies: Dependencies,
    checks: Vec<Check>,
    members_tests: Vec<Check>,
}

impl Ecosystem for Npm {
    fn name(&self) -> &'static str {
        "npm"
    }

    fn image_files(&self) -> ImageFiles {
        ImageFiles {
            dockerfile: embedded!("npm.Dockerfile").1,
            host_programs: &["node", "npm"],
            host_packages: "nodejs npm",
            harness: &[
                embedded!("harness/npm/environment.sh"),
                embedded!("harness/npm/extras.cjs"),
                embedded!("harness/npm/extras.sh"),
                embedded!("harness/npm/instrument.sh"),
                embedded!("harness/npm/members.cjs"),
                embedded!("harness/npm/mocha-reporter.cjs"),
                embedded!("harness/npm/node-test-reporter.cjs"),
                embedded!("harness/npm/only.cjs"),
                embedded!("harness/npm/packages.cjs"),
                embedded!("harness/npm/preload.cjs"),
                embedded!("harness/npm/report.cjs"),
                embedded!("harness/npm/shim/node"),
                embedded!("harness/npm/toolchain.cjs"),
                embedded!("harness/npm/uses.cjs"),
                embedded!("harness/npm/versions.cjs"),
                embedded!("harness/npm/watch.cjs"),
            ],
        }
    }

    fn self_test(&self) -> &'static str {
        r#"node --test-reporter=spec -p '"Node.js " + process.versions.node'; echo "npm $(npm -v)"; npm view npm name >/dev/null"#
    }

    fn toolchain_name(&self) -> &'static str {
        "Node.js"
    }

    fn wanted_toolchain(&self, survey: &Survey) -> Option<Wanted> {
        let by_number = |version: &str| {
            let name = version.strip_prefix("lts/").map(str::to_lowercase);
            // Releases with long-term support have even numbers, and names in the order of the alphabet.
            let letter = name.and_then(|name| name.bytes().next()).filter(u8::is_ascii_lowercase);
            letter.map_or_else(|| version.to_owned(), |letter| (4 + 2 * (letter - b'a')).to_string())
        };
        let pinned = Wanted::pinned(survey, &[".nvmrc", ".node-version"], "nodejs|node");
        pinned.map(|wanted| wanted.rewritten(by_number)).or_else(|| {
            let root = Manifest::read(survey, "").ok()??;
            ["volta", "engines"].iter().find_map(|key| Wanted::new(root.entry(key, "node")?, "package.json"))
        })
    }

    fn interest_in(&self, path: &str) -> Option<Interest> {
        let name = file_name(path);
        (name == "package.json" || name == PNPM_WORKSPACE || LOCKFILES.contains(&name))
            .then_some(Interest::Manifest)
    }

    fn detect(&self, survey: &Survey) -> Result<Option<Box<dyn Project>>, Fault> {
        let Some(root) = Manifest::read(survey, "")? else { return Ok(None) };
        let settings = Settings::read(survey.manifest(PNPM_WORKSPACE)?.unwrap_or_default())?;
        let workspaces = members::in_build_order(root.workspaces(survey, settings.values())?);
        let manager = Manager::of(&root, survey)?;
        let mut dependencies =
            Dependencies { locked: manager.locked_versions(survey)?, ..Dependencies::default() };
        for (name, range) in workspaces.iter().chain([&root]).flat_map(Manifest::declared) {
            let range = settings.range_of(name, range).unwrap_or(range);
            dependencies.declared.entry(name.to_owned()).or_default().insert(range.to_owned());
        }
        dependencies.stated = workspaces.iter().chain([&root]).flat_map(Manifest::stated).collect();
        let users = members::Users::among(&workspaces);
        let chooser = checks::Chooser { manager: &manager, root: &root, members: &workspaces, users };
        let (checks, members_tests) = (chooser.choose(survey), chooser.members_tests());
        Ok(Some(Box::new(NpmProject {
            manager,
            settings,
            root,
            workspaces,
            dependencies,
            checks,
            members_tests,
        })))
    }

    fn manifest_names(&self) -> &'static str {
        "`package.json`"
    }

    fn canonical_name(&self, name: &str) -> Option<String> {
        pattern!(r"^(@[\w.-]+/)?[\w.-]+$").is_match(name).then(|| name.to_owned())
    }

    fn satisfies(&self, version: &str, range: &str) -> Option<bool> {
        let range = manifest::alias(range).map_or(range, |(_, range)| range);
        // The parser reads what it can of anything, so tags, paths and URLs are kept from it.
        if range.len() > LONGEST_RANGE || !pattern!(r"^[\s<>=^~v]*\d[\w\s.+<>=^~|*-]*$").is_match(range) {
            return None;
        }
        let range = nodejs_semver::Range::parse(range).ok()?;
        Some(nodejs_semver::Version::parse(version).is_ok_and(|version| range.satisfies(&version)))
    }

    fn bots(&self) -> Bots {
        Bots { dependabot: "npm", renovate: "npm", has_intervals: false }
    }

    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure {
        let codes = pattern!(r"(?m)^npm (?:error|ERR!) code (\w+)$").captures(log);
        let code = codes.and_then(|found| found.get(1)).map_or("", |code| code.as_str());
        let outage = pattern!(
            r"^(E5\d\d|E408|E429|EAI_AGAIN|ENOTFOUND|ECONN\w+|ETIMEDOUT|E\w+UNREACH|E\w+TIMEOUT|EPIPE|EPROTO|FETCH_ERROR|\w*CERT\w*|UNABLE_TO_\w+)$"
        );
        let other_outage = pattern!(
            r"ERR_PNPM_(META_FETCH_FAIL|FETCH_(5\d\d|429))|(?m:^error .*(https?://\S+: (Request failed \S*(5\d\d|429)|getaddrinfo|connect E)|getaddrinfo))|YN0001: .*RequestError|Response Code: (5\d\d|429)"
        );
        let is_unknown = |upgrade: &&Upgrade| match code {
            "ETARGET" => log.contains(&format!("No matching version found for {upgrade}.")),
            "E404" => log.contains(&format!("'{upgrade}'")),
            "EINVALIDTAGNAME" => log.contains(&format!("\"{upgrade}\"")),
            _ => [
                format!("No matching version found for {upgrade}"),
                format!("Couldn't find any versions for \"{}\" that matches", upgrade.name),
                format!("{}@npm:{}: No candidates found", upgrade.name, upgrade.version),
            ]
            .iter()
            .any(|words| log.contains(words)),
        };
        match upgrades.iter().find(is_unknown) {
            Some(upgrade) => InstallFailure::Unknown(upgrade.clone()),
            None if outage.is_match(code) || other_outage.is_match(log) => InstallFailure::RegistryDown,
            None => InstallFailure::Project,
        }
    }

    fn trusts_printed_counts(&self) -> bool {
        true
    }
}

fn update_command<'a>(names: impl Iterator<Item = &'a String>) -> String {
    format!("npm update {LOCK_ONLY} -- {}", quote_all(names))
}

impl NpmProject {
    fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        [&self.root].into_iter().chain(&self.workspaces)
    }

    fn upgrade_by_hand(&self, upgrades: &[Upgrade]) -> ByHand {
        let spec = |one: &Upgrade| Some(quote(&format!("{}@{}", one.name, self.root.spec_for(one)?)));
        let is_plain =
            self.workspaces.is_empty() && self.root.stated().all(|(place, _)| !place.contains(" overrides "));
        match upgrades.iter().map(spec).collect::<Option<Vec<_>>>().filter(|_| is_plain) {
            Some(specs) => ByHand::Instead(format!("npm install --save-exact {}", specs.join(" "))),
            None => {
                ByHand::AfterFiles(format!("npm update {}", quote_all(upgrades.iter().map(|one| &one.name))))
            }
        }
    }
}

impl Project for NpmProject {
    fn manifest(&self) -> &str {
        "package.json"
    }

    fn dependencies(&self) -> &Dependencies {
        &self.dependencies
    }

    fn checks(&self) -> Vec<Check> {
        self.checks.clone()
    }

    fn resolve(&self, _: &Needs, refresh: &[String]) -> Option<String> {
        let is_npm = self.manager.tool == Tool::Npm;
        // The others resolve again what has a new range.
        let update = if is_npm && !refresh.is_empty() {
            format!("\n{}", update_command(refresh.iter()))
        } else {
            String::new()
        };
        self.dependencies.locked.is_none().then(|| self.manager.relock() + &update)
    }

    fn resolved_file(&self) -> Option<&'static str> {
        Some(self.manager.lockfile)
    }

    fn upgrade(&self, upgrades: &[Upgrade], _: &Needs) -> Result<Edit, Fault> {
        let is_direct = |name: &str| self.dependencies.declared.contains_key(name);
        let is_npm = self.manager.tool == Tool::Npm;
        let settings = &self.settings;
        let is_in_catalog = |name: &str, range: &str| settings.range_of(name, range).is_some();
        let in_settings = settings.with_versions(upgrades, |name| !is_direct(name));
        let overrides: &[&[&str]] =
            if is_npm { &[&["overrides"]] } else { &[&["resolutions"], &["pnpm", "overrides"]] };
        let edited = |manifest: &Manifest| {
            let forced =
                |name: &str| manifest.folder.is_empty() && !is_direct(name) && !settings.has_overrides();
            Some((manifest.path(), manifest.with_versions(upgrades, overrides, forced, is_in_catalog)?))
        };
        let files = self
            .manifests()
            .filter_map(edited)
            .chain(in_settings.map(|text| (PNPM_WORKSPACE.to_owned(), text)))
            .collect();
        if !is_npm {
            let by_hand = ByHand::AfterFiles(self.manager.install_by_hand().to_owned());
            return Ok(Edit { files, command: self.manager.relock(), notes: Vec::new(), by_hand });
        }
        // npm moves packages whose peer ranges bind them together only when one command names them.
        let install = |manifest: &Manifest| {
            let specs = upgrades
                .iter()
                .filter_map(|one| Some(quote(&format!("{}@{}", one.name, manifest.spec_for(one)?))));
            let (specs, path) = (specs.collect::<Vec<_>>().join(" "), quote(&manifest.path()));
            (!specs.is_empty()).then(|| {
                format!(
                    "keeping {path} npm install {LOCK_ONLY}{} {specs}",
                    self.manager.within(&manifest.folder)
                )
            })
        };
        let mut commands: Vec<String> = self.manifests().filter_map(install).collect();
        let mut transitive =
            upgrades.iter().map(|upgrade| &upgrade.name).filter(|name| !is_direct(name)).peekable();
        commands.extend(transitive.peek().is_some().then(|| update_command(transitive)));
        let by_hand = self.upgrade_by_hand(upgrades);
        Ok(Edit { files, command: self.manager.with_tool(&commands.join("\n")), notes: Vec::new(), by_hand })
    }

    fn install(&self, _: &Needs) -> String {
        self.manager.install()
    }

    fn rebuild(&self) -> Option<String> {
        let commands = self.workspaces.iter().chain([&self.root]).flat_map(|manifest| {
            let own = ["install", "postinstall", "prepublish", "prepare"]
                .into_iter()
                .filter(|name| manifest.script(name).is_some());
            own.map(|name| {
                format!(
                    "(cd {} && npm run --ignore-scripts {name})",
                    quote(&format!("./{}", manifest.folder))
                )
            })
        });
        commands.reduce(|all, next| format!("{all}\n{next}"))
    }

    fn owns(&self, manifest: &str) -> bool {
        LOCKFILES.contains(&manifest)
            || manifest == PNPM_WORKSPACE
            || self.manifests().any(|own| own.path() == manifest)
    }

    fn recognise(&self, command: &str) -> Option<CheckKind> {
        checks::recognise(command, &self.root, !self.workspaces.is_empty())
    }

    /// Nothing says that the root's tests include a member's.
    fn reach_for(&self, packages: &[String], checks: &mut Vec<Check>) {
        let declaring = self.workspaces.iter().enumerate();
        let declaring = declaring.filter(|(_, member)| packages.iter().any(|name| member.declares(name)));
        let users = members::Users::among(&self.workspaces);
        let users = users.of(declaring.map(|(position, _)| position).collect(), &self.workspaces);
        let reached: BTreeSet<String> = self.members_using(packages).into_iter().chain(users).collect();
        let is_missing = |test: &&Check| {
            test.member.as_ref().is_some_and(|member| reached.contains(member)) && !checks.contains(test)
        };
        let missing: Vec<Check> = self.members_tests.iter().filter(is_missing).cloned().collect();
        checks.extend(missing);
    }

    fn members_using(&self, packages: &[String]) -> Vec<String> {
        let users = self.workspaces.iter().filter(|member| packages.iter().any(|name| member.declares(name)));
        users.map(|member| member.folder.clone()).collect()
    }

    fn is_judge(&self, path: &str) -> bool {
        let name = pattern!(
            r"(?x)^(
                (test | spec | test[-_].* | .*[._-](test|spec)s?(-d)? | setupTests) \.[cm]?[jt]sx?
              | .*\.snap(shot)?
              | (jest|vitest|vite|babel|ava|eslint) (\..*)? \.(config|setup|workspace)\..*
              | [jt]sconfig.*\.json
              | \.(mocharc|babelrc|swcrc|c8rc|nycrc|taprc|eslintrc|npmrc).*
            )$"
        );
        is_common_judge(path)
            || name.is_match(file_name(path))
            || self.manifests().any(|manifest| manifest.scripts_mention(path))
    }

    fn judging_sections(&self) -> Vec<(String, String)> {
        self.manifests().map(|manifest| (manifest.path(), manifest.judging_section())).collect()
    }
}
