//! JavaScript and TypeScript projects, installed with npm, pnpm, Yarn or Bun.

mod bun;
mod checks;
mod declared;
mod logs;
mod manager;
mod manifest;
mod members;
mod patches;
mod settings;
mod upgrade;
mod workflow;

#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use super::*;
use crate::text::{pattern, quote, quote_all};
use manager::{LOCKFILES, Manager, PNPM_WORKSPACE, Tool};
use manifest::Manifest;
use patches::Patches;
use settings::Settings;
use workflow::Habits;

/// The parser's time grows faster than the range does.
const LONGEST_RANGE: usize = 1000;
const LOCK_ONLY: &str = "--package-lock-only --ignore-scripts";

pub struct Npm;

/// The text of a script in a folder's `package.json`, and of all the scripts that it starts.
pub fn package_script(survey: &Survey, folder: &str, name: &str) -> String {
    let manifest = Manifest::read(survey, folder).ok().flatten();
    manifest.map(|manifest| manifest.script_with_callees(name)).unwrap_or_default()
}

struct NpmProject {
    manager: Manager,
    settings: Settings,
    root: Manifest,
    workspaces: Vec<Manifest>,
    dependencies: Dependencies,
    patches: Patches,
    checks: Vec<Check>,
    members_tests: Vec<Check>,
    has_lockfile: bool,
    /// The packages for which the lockfile does not hold.
    unlocked: Vec<String>,
    /// The packages that are resolved to a release below a version.
    floors: Vec<Upgrade>,
}

impl Ecosystem for Npm {
    fn name(&self) -> &'static str {
        "npm"
    }

    fn host_needs(&self) -> HostNeeds {
        HostNeeds { programs: &["node", "npm"], packages: "nodejs npm" }
    }

    fn registries(&self) -> &'static [&'static str] {
        &["https://registry.npmjs.org/", "https://registry.yarnpkg.com/"]
    }

    fn self_test(&self) -> &'static str {
        r#"node --test-reporter=spec -p '"Node.js " + process.versions.node'; echo "npm $(npm -v)"; npm view npm name >/dev/null"#
    }

    fn is_code(&self, path: &str) -> bool {
        pattern!(r"\.([cm]?[jt]s|[jt]sx|vue|svelte|astro)$").is_match(path)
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
        let settings =
            Settings::read(survey.manifest(PNPM_WORKSPACE)?.unwrap_or_default())?.or_catalogs_of(&root);
        let workspaces = members::in_build_order(root.workspaces(survey, settings.values())?);
        let manager = Manager::of(&root, survey)?;
        let dependencies =
            declared::dependencies(&root, &workspaces, &settings, manager.locked_versions(survey)?);
        let patches = Patches::of(&root, &settings);
        let users = members::Users::among(&workspaces);
        let chooser = checks::Chooser { manager: &manager, root: &root, members: &workspaces, users };
        let (checks, members_tests) = (chooser.choose(survey), chooser.members_tests());
        Ok(Some(Box::new(NpmProject {
            has_lockfile: survey.has(manager.lockfile),
            unlocked: Vec::new(),
            floors: Vec::new(),
            manager,
            settings,
            root,
            workspaces,
            dependencies,
            patches,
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

    fn order(&self, one: &str, other: &str) -> Option<std::cmp::Ordering> {
        super::releases::semver_order(one, other)
    }

    fn installs_links_apart(&self) -> bool {
        true
    }

    fn bots(&self) -> Bots {
        Bots { dependabot: "npm", renovate: "npm", has_intervals: false }
    }

    fn diagnose(&self, log: &str, upgrades: &[Upgrade]) -> InstallFailure {
        logs::diagnose(log, upgrades)
    }

    fn toolchain_needed(&self, log: &str) -> Option<String> {
        logs::node_needed(log)
    }

    fn names_tests(&self, package: &str) -> bool {
        let runners = pattern!(
            r"^(jest(-(cli|circus|jasmine2|each|runner(-.+)?|in-case|cucumber))?|@jest/(core|globals)|vitest|@vitest/runner|mocha(-each)?|ava|tap|tape|uvu|jasmine(-core)?|@fast-check/(jest|vitest|ava))$"
        );
        runners.is_match(package)
    }

    fn is_interpreted(&self) -> bool {
        true
    }

    fn trusts_printed_counts(&self) -> bool {
        true
    }
}

fn update_command<'a>(names: impl Iterator<Item = &'a String>, habits: &Habits) -> String {
    format!("npm update {LOCK_ONLY}{} -- {}", habits.flags, quote_all(names))
}

/// The lines that lock these packages below their versions. The next resolve keeps those that the manifest allows.
fn holding_below(floors: &[Upgrade], habits: &Habits) -> String {
    if floors.is_empty() {
        return String::new();
    }
    let below = quote_all(floors.iter().map(|Upgrade { name, version }| format!("{name}@<{version}")));
    let copy = "/var/twinrun/step/package.json";
    format!(
        "cp package.json {copy}\nnpm install {LOCK_ONLY}{} -- {below} || true\ncp {copy} package.json\n",
        habits.flags
    )
}

impl NpmProject {
    fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        [&self.root].into_iter().chain(&self.workspaces)
    }

    fn habits(&self, needs: &Needs) -> Habits {
        Habits::of(needs.installs, self.manager.tool)
    }

    /// Whether a check or a script has this word, as that of a program which it starts.
    fn mentions(&self, program: &str, needs: &Needs) -> bool {
        let mut scripts =
            self.manifests().flat_map(|one| one.script_names().filter_map(|name| one.script(name)));
        needs.runs(program) || scripts.any(|script| script.split([' ', ';', '&']).any(|word| word == program))
    }

    /// Of the packages that CI installs by name, the programs that the project starts and does not have.
    fn tools_for(&self, needs: &Needs) -> Vec<String> {
        let is_missing = |spec: &String| {
            let (name, _) = patches::split_selector(spec);
            let program = file_name(name).trim_end_matches("-cli");
            let is_own =
                self.dependencies.declared.contains_key(name) || needs.packages.iter().any(|one| one == name);
            !is_own && self.mentions(if name == "typescript" { "tsc" } else { program }, needs)
        };
        self.habits(needs).tools.into_iter().filter(is_missing).collect()
    }

    /// The members that declare one of these packages, under whatever name.
    fn declaring<'a>(&'a self, packages: &'a [String]) -> impl Iterator<Item = (usize, &'a Manifest)> {
        let declares = |member: &Manifest| {
            packages.iter().flat_map(|name| self.keys_of(name)).any(|key| member.declares(key))
        };
        self.workspaces.iter().enumerate().filter(move |(_, member)| declares(member))
    }

    /// What the manifests call a package: its own name, unless they have only aliases of it.
    fn keys_of<'a>(&'a self, name: &'a String) -> Vec<&'a String> {
        match self.dependencies.aliases.get(name).filter(|_| self.dependencies.only_aliased.contains(name)) {
            Some(aliases) => aliases.iter().collect(),
            None => vec![name],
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

    fn resolve(&self, needs: &Needs, refresh: &[String]) -> Option<String> {
        let habits = self.habits(needs);
        if !self.unlocked.is_empty() {
            return Some(self.renew(&self.unlocked, &habits));
        }
        let is_npm = self.manager.tool == Tool::Npm;
        // The others resolve again what has a new range.
        let update = if is_npm && !refresh.is_empty() {
            format!("\n{}", update_command(refresh.iter().flat_map(|name| self.keys_of(name)), &habits))
        } else {
            String::new()
        };
        let relock = self.manager.relock(&habits);
        (!self.has_lockfile).then(|| holding_below(&self.floors, &habits) + &relock + &update)
    }

    fn hold_below(&mut self, floors: &[Upgrade]) -> bool {
        let is_own_name = |floor: &Upgrade| !self.dependencies.aliases.contains_key(&floor.name);
        let can =
            self.manager.tool == Tool::Npm && self.workspaces.is_empty() && floors.iter().all(is_own_name);
        self.floors = if can { floors.to_vec() } else { Vec::new() };
        can
    }

    fn resolved_file(&self) -> Option<&'static str> {
        (!self.has_lockfile).then_some(self.manager.lockfile)
    }

    fn unlock(&mut self, packages: &[String]) -> bool {
        // Whether a binary lockfile has moved them cannot be told.
        if self.manager.lockfile == bun::BINARY_LOCKFILE {
            return false;
        }
        self.dependencies.unlock(packages);
        self.unlocked = packages.to_vec();
        true
    }

    /// Of a package that is there under several names, the newest copy. The others are old on purpose.
    fn registry_packages(&self) -> Vec<String> {
        let is_fetched = |name: &String, range: &String| {
            let range =
                manifest::alias(range).filter(|(real, _)| real == name).map_or(&**range, |(_, range)| range);
            !range.contains([':', '/', '@'])
        };
        let fetched = self
            .dependencies
            .declared
            .iter()
            .filter(|(name, ranges)| ranges.iter().all(|range| is_fetched(name, range)));
        let newest = |name: &String| self.dependencies.alias_for(name, LATEST, &Npm).cloned();
        fetched.map(|(name, _)| newest(name).unwrap_or_else(|| name.clone())).collect()
    }

    fn target(&self, upgrade: &Upgrade) -> Target {
        Target { kept_ranges: self.kept_by(upgrade), ..Target::requested(upgrade) }
    }

    fn upgrade(&self, upgrades: &[Upgrade], needs: &Needs) -> Result<Edit, Fault> {
        Ok(self.edit_for(upgrades, &self.habits(needs)))
    }

    fn unapplied_patches(&self, installed: &output::Installed, log: &str) -> Vec<String> {
        self.patches.unapplied(installed, log)
    }

    fn install(&self, needs: &Needs) -> String {
        let [patched, tools] = [quote_all(self.patches.packages()), quote_all(self.tools_for(needs))];
        let runs_bun = |check: &Check| {
            let scripts = check.command.split(' ').filter(|word| self.root.script(word).is_some());
            let mut texts =
                scripts.map(|name| self.root.script_with_callees(name)).chain([check.command.clone()]);
            texts.any(|text| pattern!(r"(^|[\s;&(])bunx? ").is_match(&text))
        };
        let lines = [
            (self.manager.tool != Tool::Bun && needs.checks.iter().any(runs_bun))
                .then(|| self.manager.use_bun()),
            Some(self.manager.install(!patched.is_empty(), &self.habits(needs))),
            (!tools.is_empty()).then(|| format!("add_tools {tools}")),
            (!patched.is_empty()).then(|| format!("list_copies {patched}")),
        ];
        lines.into_iter().flatten().collect::<Vec<_>>().join("\n")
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
            || [PNPM_WORKSPACE, self.manager.lockfile].contains(&manifest)
            || self.manifests().any(|own| own.path() == manifest)
    }

    fn recognise(&self, command: &str) -> Option<CheckKind> {
        checks::recognise(command, &self.root, !self.workspaces.is_empty())
    }

    /// Those packages would download one from a host that is no registry. This version suits their old releases too.
    fn programs(&self, _: &Needs) -> Vec<String> {
        let starts_mongo =
            |name: &String| name.starts_with("mongodb-memory-server") || name == "@shelf/jest-mongodb";
        Vec::from_iter(self.dependencies().declared.keys().any(starts_mongo).then(|| "mongodb=6".to_owned()))
    }

    fn script_of(&self, command: &str) -> String {
        checks::started_by(command).map(|name| self.root.script_with_callees(name)).unwrap_or_default()
    }

    fn is_install(&self, command: &str) -> bool {
        workflow::is_install(command)
    }

    /// Nothing says that the root's tests include a member's.
    fn widen_checks(&self, packages: &[String], checks: &mut Vec<Check>) {
        let users = members::Users::among(&self.workspaces);
        let users =
            users.of(self.declaring(packages).map(|(position, _)| position).collect(), &self.workspaces);
        let reached: BTreeSet<String> = self.members_using(packages).into_iter().chain(users).collect();
        let is_missing = |test: &&Check| {
            // The plan may have put the lines that set its variables before it.
            let is_planned = checks
                .iter()
                .any(|known| known.member == test.member && known.command.ends_with(&test.command));
            test.member.as_ref().is_some_and(|member| reached.contains(member)) && !is_planned
        };
        let missing: Vec<Check> = self.members_tests.iter().filter(is_missing).cloned().collect();
        checks.extend(missing);
    }

    fn members_using(&self, packages: &[String]) -> Vec<String> {
        self.declaring(packages).map(|(_, member)| member.folder.clone()).collect()
    }

    fn is_part_of_tests(&self, path: &str) -> bool {
        let name = pattern!(
            r"(?x)^(
                (test | spec | test[-_].* | .*[._-](test|spec)s?(-d)? | setupTests) \.[cm]?[jt]sx?
              | .*\.snap(shot)?
              | (jest|vitest|vite|babel|ava|eslint) (\..*)? \.(config|setup|workspace)\..*
              | [jt]sconfig.*\.json | bunfig\.toml
              | \.(mocharc|babelrc|swcrc|c8rc|nycrc|taprc|eslintrc|npmrc).*
            )$"
        );
        is_always_part_of_tests(path)
            || name.is_match(file_name(path))
            || self.manifests().any(|manifest| manifest.scripts_mention(path))
    }

    fn test_sections(&self) -> Vec<(String, String)> {
        self.manifests().map(|manifest| (manifest.path(), manifest.test_section())).collect()
    }
}
