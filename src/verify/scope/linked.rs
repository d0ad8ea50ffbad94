//! A project together with the touched ones that it depends on by path, which its sandbox must upgrade and install too.

use std::collections::BTreeSet;
use std::rc::Rc;

use crate::ecosystem::output::Installed;
use crate::ecosystem::paths::{below, inside, relative};
use crate::ecosystem::{
    Check, Dependant, Dependencies, Edit, Located, Needs, Project, StaleLock, Survey, Target, Upgrade,
};
use crate::evidence::CheckKind;
use crate::fault::Fault;
use crate::text::quote;
use crate::verify::plan::{Inherited, Touch};

/// What a plan is made of. `upstream` are the projects that this one depends on, each with what the change does to it.
pub fn link<'a>(
    survey: &Survey,
    project: &Located,
    touch: Option<&Touch<'a>>,
    upstream: &[(&Located, Option<&Touch>)],
    is_dependant: bool,
) -> (Located, Touch<'a>, Inherited) {
    let mut inherited = Inherited { is_all: is_dependant, ..Inherited::default() };
    for (other, touch) in upstream.iter().filter_map(|(other, touch)| Some((other, (*touch)?))) {
        inherited.targets.extend(touch.targets(other));
        if let Touch::Upgrades(upgrades) = touch {
            inherited.upgrades.extend(upgrades.iter().cloned());
        }
    }
    let [mut targeted, mut upgraded] = [const { BTreeSet::new() }; 2];
    inherited.targets.retain(|target| targeted.insert(target.name.clone()));
    inherited.upgrades.retain(|upgrade| upgraded.insert(upgrade.name.clone()));

    let has = |name: &String| project.project.dependencies().includes(name) == Some(true);
    let locked = || inherited.upgrades.iter().filter(|one| has(&one.name)).cloned().collect();
    let mut touch = touch.cloned().unwrap_or_else(|| Touch::Upgrades(locked()));
    let mut packages = touch.packages(project);
    packages.extend(targeted.into_iter().filter(|name| is_dependant && has(name)));
    let is_left_behind = is_dependant && matches!(touch, Touch::Head { .. });
    let stale_lock = if is_left_behind {
        project.ecosystem.stale_lock(&Dependant { survey, project })
    } else {
        StaleLock::default()
    };
    let around = |own: &Located, is_head: bool| {
        let on_this_side = upstream.iter().map(|(other, touch)| {
            let moved = touch.map(|touch| touch.packages(other)).unwrap_or_default();
            match touch {
                Some(Touch::Head { project, .. }) if is_head => (project.clone(), moved),
                _ => ((*other).clone(), moved),
            }
        });
        let linked = Linked {
            own: own.clone(),
            packages: packages.clone(),
            stale_lock: stale_lock.clone(),
            upstream: on_this_side.collect(),
        };
        if upstream.is_empty() { linked.own } else { Located { project: Rc::new(linked), ..own.clone() } }
    };
    if let Touch::Head { project: head, .. } = &mut touch {
        *head = around(head, true);
    }
    (around(project, false), touch, inherited)
}

struct Linked {
    stale_lock: StaleLock,
    own: Located,
    /// The packages that an upgrade moves in the project's own manifests or lockfile.
    packages: Vec<String>,
    /// Each with the packages that move in it.
    upstream: Vec<(Located, Vec<String>)>,
}

impl Linked {
    fn is_only_upstream(&self, name: &String) -> bool {
        !self.packages.contains(name) && self.upstream.iter().any(|(_, moved)| moved.contains(name))
    }

    fn in_folder_of(&self, other: &Located, command: &str) -> String {
        format!("(\ncd {}\n{command}\n)\n", quote(&self.path_to(other, ".")))
    }

    fn path_to(&self, other: &Located, file: &str) -> String {
        format!("./{}", relative(&self.own.folder, &inside(&other.folder, file)))
    }

    fn is_installed_apart(&self, other: &Located) -> bool {
        other.ecosystem.installs_links_apart() && below(&self.own.folder, &other.folder).is_none()
    }
}

macro_rules! as_its_own {
    ($($method:ident($($name:ident: $kind:ty),*) -> $answer:ty;)*) => {$(
        fn $method(&self, $($name: $kind),*) -> $answer {
            self.own.project.$method($($name),*)
        }
    )*};
}

// A method that is left to its default would hide the project's own.
#[deny(clippy::missing_trait_methods)]
impl Project for Linked {
    as_its_own! {
        manifest() -> &str;
        dependencies() -> &Dependencies;
        checks() -> Vec<Check>;
        recognise(command: &str) -> Option<CheckKind>;
        tests_a_part(command: &str) -> bool;
        script_of(command: &str) -> String;
        is_install(command: &str) -> bool;
        translate(command: &str) -> Option<String>;
        programs(needs: &Needs) -> Vec<String>;
        compile_as_tested(check: &mut Check, tests: &[String]) -> ();
        widen_checks(packages: &[String], checks: &mut Vec<Check>) -> ();
        members_using(packages: &[String]) -> Vec<String>;
        oldest_toolchain() -> Option<&str>;
        keeps_older_releases(packages: &[String], needed: &str) -> bool;
        unapplied_patches(installed: &Installed, log: &str) -> Vec<String>;
        has_exports() -> bool;
        is_moved_by_exports(needs: &Needs, edited: &[&str]) -> bool;
        registry_packages() -> Vec<String>;
        target(upgrade: &Upgrade) -> Target;
        resolved_file() -> Option<&'static str>;
        rebuild() -> Option<String>;
        owns(manifest: &str) -> bool;
        is_part_of_tests(path: &str) -> bool;
        test_sections() -> Vec<(String, String)>;
    }

    /// A project is unlocked before it is linked.
    fn unlock(&mut self, _packages: &[String]) -> bool {
        false
    }

    fn hold_below(&mut self, _floors: &[Upgrade]) -> bool {
        false
    }

    fn forget_lockfile(&mut self) {}

    fn resolve(&self, needs: &Needs, refresh: &[String]) -> Option<String> {
        let project = &self.own.project;
        let sure: Vec<String> = refresh.iter().filter(|name| !self.is_only_upstream(name)).cloned().collect();
        let (whole, least) = (project.resolve(needs, refresh)?, project.resolve(needs, &sure)?);
        // A package manager may refuse to refresh a package that the project turns out not to have.
        Some(if whole == least { whole } else { format!("{{\n{whole}\n}} || {{\n{least}\n}}") })
    }

    fn upgrade(&self, upgrades: &[Upgrade], needs: &Needs) -> Result<Edit, Fault> {
        let (inherited, own): (Vec<_>, Vec<_>) =
            upgrades.iter().cloned().partition(|one| self.is_only_upstream(&one.name));
        let mut edit = match own.is_empty() {
            false => self.own.project.upgrade(&own, needs)?,
            true => {
                let names: Vec<String> = inherited.into_iter().map(|one| one.name).collect();
                Edit {
                    command: self.resolve(needs, &names).unwrap_or_else(|| "true".to_owned()),
                    ..Edit::default()
                }
            }
        };
        let mut commands = String::new();
        for (other, moved) in &self.upstream {
            let its: Vec<Upgrade> =
                upgrades.iter().filter(|one| moved.contains(&one.name)).cloned().collect();
            if its.is_empty() {
                continue;
            }
            let Edit { files, command, .. } = other.project.upgrade(&its, &Needs::NONE)?;
            let written: BTreeSet<String> = edit.files.iter().map(|(path, _)| format!("./{path}")).collect();
            let files = files.into_iter().map(|(path, text)| (self.path_to(other, &path), text));
            edit.files.extend(files.filter(|(path, _)| !written.contains(path)));
            if self.is_installed_apart(other) || other.ecosystem.upgrades_by_command() {
                commands += &self.in_folder_of(other, &command);
            }
        }
        Ok(Edit { command: commands + &edit.command, ..edit })
    }

    fn install(&self, needs: &Needs) -> String {
        let apart = self.upstream.iter().filter(|(other, _)| self.is_installed_apart(other));
        let installs = apart.map(|(other, _)| {
            let steps = other
                .project
                .resolve(&Needs::NONE, &[])
                .into_iter()
                .chain([other.project.install(&Needs::NONE)]);
            self.in_folder_of(other, &steps.collect::<Vec<_>>().join("\n"))
        });
        installs.chain([self.stale_lock.around(self.own.project.install(needs))]).collect()
    }
}
