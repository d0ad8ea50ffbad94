//! The edit that moves packages, as Twinrun makes it and as a person would.

use std::collections::{BTreeMap, BTreeSet};

use super::manager::{PNPM_WORKSPACE, Tool};
use super::manifest::{Manifest, alias};
use super::workflow::Habits;
use super::{LOCK_ONLY, Npm, NpmProject, patches, update_command};
use crate::ecosystem::dependencies::{by_hand, copies};
use crate::ecosystem::{ByHand, Ecosystem, Edit, Upgrade};
use crate::text::{named, pattern, quote, quote_all};

/// Gives the range that asks for a version where an old range stood.
type Style = fn(&str, &str) -> String;

fn as_asked(_: &str, version: &str) -> String {
    version.to_owned()
}

fn in_its_style(old: &str, version: &str) -> String {
    if !by_hand::is_exact(version) {
        version.to_owned()
    } else if pattern!(r"^\d+\.\d+(\.[xX*])?$").is_match(old) {
        format!("~{version}")
    } else if let Some(signed) = by_hand::with_sign_of(old, version).filter(|_| old.parse::<u64>().is_err()) {
        signed
    } else if matches!(old, "" | "*") || Npm.satisfies(version, old) == Some(true) {
        old.to_owned()
    } else if old.contains("||") {
        format!("{old} || ^{version}")
    } else if copies::floors(old).next().is_some() {
        format!("^{version}")
    } else {
        version.to_owned()
    }
}

/// An upgrade, with the entries of the manifests that it is meant for.
struct Move<'a> {
    upgrade: &'a Upgrade,
    keys: Vec<&'a String>,
    kept: BTreeSet<String>,
}

impl Move<'_> {
    /// What takes the place of an entry. An alias stays one, and a patch stays on.
    fn range_for(&self, key: &str, old: &str, style: Style) -> Option<String> {
        let Upgrade { name, version } = self.upgrade;
        let is_other_package = key != name && alias(old).is_none_or(|(real, _)| real != name);
        // npm's overrides refer to the dependency's own range with `$`.
        if !self.keys.iter().any(|own| *own == key)
            || is_other_package
            || self.kept.contains(old)
            || old.starts_with('$')
        {
            return None;
        }
        Some(match (alias(old), patches::split(old)) {
            (Some((real, range)), _) => format!("npm:{real}@{}", style(range, version)),
            (_, Some([start, _, file])) => format!("{start}{version}{file}"),
            _ => style(old, version),
        })
    }
}

impl NpmProject {
    fn is_direct(&self, name: &str) -> bool {
        self.dependencies.declared.contains_key(name)
    }

    pub(super) fn kept_by(&self, upgrade: &Upgrade) -> BTreeSet<String> {
        let name = &upgrade.name;
        let mut kept = self.dependencies.kept_by(upgrade, &Npm);
        if !self.is_direct(name) {
            // Yarn's resolutions cannot choose among copies by version, and the project's own override holds for all.
            let can_choose = matches!(self.manager.tool, Tool::Npm | Tool::Pnpm);
            kept.retain(|_| can_choose && !self.dependencies.forced.contains_key(name));
            return kept;
        }
        // One manifest's ranges for one name, as a peer and for development, are of one copy.
        for manifest in self.manifests() {
            let own = manifest.declared().filter(|(key, _)| key == name);
            let own: Vec<&str> =
                own.map(|(_, range)| self.settings.range_of(name, range).unwrap_or(range)).collect();
            if own.iter().any(|range| !kept.contains(*range)) {
                kept.retain(|range| !own.contains(&range.as_str()));
            }
        }
        kept
    }

    /// The override that moves a transitive package: all its copies, or those on the line that is meant.
    fn override_for(&self, Move { upgrade, kept, .. }: &Move) -> (String, String) {
        let Upgrade { name, version } = upgrade;
        let locked = self.dependencies.locked.as_ref().and_then(|locked| locked.get(name));
        let meant = locked.filter(|_| !kept.is_empty()).and_then(|all| all.difference(kept).next());
        let line = meant.and_then(|version| copies::lines(version).next());
        (line.map_or_else(|| name.clone(), |line| format!("{name}@{line}")), version.clone())
    }

    /// The paths and new texts of the files that change.
    fn files(&self, moves: &[Move], style: Style) -> Vec<(String, String)> {
        let rewrite = |key: &str, old: &str| {
            let is_in_catalog = self.settings.range_of(key, old).is_some();
            moves.iter().find_map(|one| one.range_for(key, old, style)).filter(|_| !is_in_catalog)
        };
        let transitive = moves.iter().filter(|one| !self.is_direct(&one.upgrade.name));
        let forced: Vec<_> = transitive.map(|one| self.override_for(one)).collect();
        let overrides: &[&[&str]] = match self.manager.tool {
            Tool::Npm => &[&["overrides"]],
            // Bun reads `resolutions` only where there are no `overrides`.
            Tool::Bun if self.root.has("overrides") || !self.root.has("resolutions") => &[&["overrides"]],
            _ => &[&["resolutions"], &["pnpm", "overrides"]],
        };
        let edited = self.manifests().filter_map(|manifest| {
            let takes_them = manifest.folder.is_empty() && !self.settings.has_overrides();
            Some((
                manifest.path(),
                manifest.rewritten(&rewrite, overrides, if takes_them { &forced } else { &[] })?,
            ))
        });
        edited
            .chain(self.settings.rewritten(&rewrite, &forced).map(|text| (PNPM_WORKSPACE.to_owned(), text)))
            .collect()
    }

    pub(super) fn edit_for(&self, upgrades: &[Upgrade], habits: &Habits) -> Edit {
        let moves: Vec<Move> = upgrades
            .iter()
            .map(|upgrade| Move { upgrade, keys: self.keys_of(&upgrade.name), kept: self.kept_by(upgrade) })
            .collect();
        let files = self.files(&moves, as_asked);
        let ranged =
            upgrades.iter().filter(|one| !by_hand::is_exact(&one.version) && self.is_direct(&one.name));
        let ranged: Vec<String> = ranged.map(|one| one.name.clone()).collect();
        let command = match self.manager.tool {
            Tool::Npm => self.manager.with_tool(&self.npm_commands(&moves, habits)),
            // Bun keeps a locked version for as long as the range allows it.
            Tool::Bun if !ranged.is_empty() => self.renew(&ranged, habits),
            _ => self.manager.relock(habits),
        };
        // For `diagnose`.
        let aliases = self.dependencies.aliases.iter().flat_map(|(real, aliases)| {
            let asked = aliases.iter().filter(|alias| moves.iter().any(|one| one.keys.contains(alias)));
            asked.map(move |alias| {
                format!("echo {}\n", quote(&format!("twinrun: {alias} is an alias of {real}")))
            })
        });
        Edit {
            command: aliases.chain([command]).collect(),
            notes: moves.iter().flat_map(|one| self.notes_on(one, upgrades)).collect(),
            by_hand: self.by_hand(&moves, &files, &habits.flags),
            files,
        }
    }

    /// Locks the newest releases of these direct dependencies that the manifests allow.
    pub(super) fn renew(&self, packages: &[String], habits: &Habits) -> String {
        let keys = || packages.iter().flat_map(|name| self.keys_of(name));
        let (relock, names) = (self.manager.relock(habits), quote_all(keys()));
        let update = match self.manager.tool {
            Tool::Npm => update_command(keys(), habits),
            Tool::Pnpm if self.workspaces.is_empty() => self
                .manager
                .with_tool(&format!("pnpm update --no-save --lockfile-only --ignore-scripts {names}")),
            Tool::Pnpm => {
                format!("pnpm update --recursive --no-save --lockfile-only --ignore-scripts {names}")
            }
            Tool::YarnClassic => {
                format!(
                    "keeping package.json yarn upgrade --ignore-scripts --ignore-engines {names}\n{relock}"
                )
            }
            Tool::YarnBerry => format!("YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn up --recursive {names}"),
            // It would add a package to a manifest that lacks it, and put a range in the place of `catalog:`.
            Tool::Bun => {
                let in_manifest = |manifest: &Manifest| {
                    let own = manifest.declared().filter(|(key, range)| {
                        keys().any(|one| one == key) && !range.starts_with("catalog:")
                    });
                    let own = quote_all(own.map(|(key, _)| key));
                    let (path, within) = (quote(&manifest.path()), self.manager.within(&manifest.folder));
                    (!own.is_empty()).then(|| {
                        format!("keeping {path} bun update --lockfile-only --ignore-scripts{within} {own}\n")
                    })
                };
                self.manifests().filter_map(in_manifest).collect::<String>() + &relock
            }
        };
        format!("{relock}\n{update}")
    }

    fn notes_on(&self, Move { upgrade, keys, kept }: &Move, all: &[Upgrade]) -> impl Iterator<Item = String> {
        let name = &upgrade.name;
        let aliases = self.dependencies.aliases.get(name).into_iter().flatten();
        let left =
            named(aliases.filter(|alias| !keys.contains(alias) && all.iter().all(|one| one.name != **alias)));
        let note = format!(
            "`{name}` is also installed as {left}, where it was left as it is. To move an alias, name it."
        );
        copies::note_on(name, kept).into_iter().chain((!left.is_empty()).then_some(note))
    }

    /// npm moves packages whose peer ranges bind them together only when one command names them.
    fn npm_commands(&self, moves: &[Move], habits: &Habits) -> String {
        let install = |manifest: &Manifest| {
            let (specs, path) = (quote_all(specs(manifest, moves)), quote(&manifest.path()));
            let within = habits.flags.clone() + &self.manager.within(&manifest.folder);
            (!specs.is_empty()).then(|| format!("keeping {path} npm install {LOCK_ONLY}{within} {specs}"))
        };
        let mut commands: Vec<String> = self.manifests().filter_map(install).collect();
        let mut transitive =
            moves.iter().map(|one| &one.upgrade.name).filter(|name| !self.is_direct(name)).peekable();
        commands.extend(transitive.peek().is_some().then(|| update_command(transitive, habits)));
        commands.join("\n")
    }

    /// The lockfile gets the very versions that were tried, and the manifests keep their style.
    fn by_hand(&self, moves: &[Move], pinned: &[(String, String)], flags: &str) -> ByHand {
        if let Some(command) = self.plain_install(moves) {
            return ByHand::Instead(command + flags);
        }
        let install = self.manager.install_by_hand().to_owned() + flags;
        let lock = match self.manager.tool {
            Tool::Npm => format!("npm update{flags} {}", quote_all(moves.iter().flat_map(|one| &one.keys))),
            _ => install.clone(),
        };
        let originals = self.manifests().map(|manifest| (manifest.path(), manifest.text()));
        let mut styled: BTreeMap<String, String> = originals
            .chain([(PNPM_WORKSPACE.to_owned(), self.settings.text())])
            .filter(|(path, _)| pinned.iter().any(|(own, _)| own == path))
            .map(|(path, text)| (path, text.to_owned()))
            .collect();
        styled.extend(self.files(moves, in_its_style));
        let changes = pinned.iter().filter_map(|(path, text)| Some((&**path, &**text, &**styled.get(path)?)));
        ByHand::AfterFiles(match by_hand::patch_command(changes) {
            Some(loosen) => format!("{lock}\n{loosen}\n{install}"),
            None => lock,
        })
    }

    /// One `npm install`, where that is all it takes: one manifest, no overrides, and one sign for all.
    fn plain_install(&self, moves: &[Move]) -> Option<String> {
        let is_plain = self.manager.tool == Tool::Npm
            && self.workspaces.is_empty()
            && self.root.stated().all(|(place, _)| !place.contains(" overrides "))
            && moves.iter().all(|one| self.is_direct(&one.upgrade.name));
        let mut signs = self.root.declared().flat_map(|(key, old)| {
            moves.iter().filter_map(move |one| {
                let new = one.range_for(key, old, in_its_style)?;
                let range = alias(&new).map_or(&*new, |(_, range)| range);
                Some(range.strip_suffix(&one.upgrade.version).map(str::to_owned))
            })
        });
        let first = signs.next().filter(|first| is_plain && signs.all(|sign| sign == *first))??;
        let flag = match first.as_str() {
            "" => "--save-exact".to_owned(),
            "^" | "~" | ">=" => format!("--no-save-exact --save-prefix={}", quote(&first)),
            _ => return None,
        };
        Some(format!("npm install {flag} {}", quote_all(specs(&self.root, moves))))
    }
}

/// As `npm install` takes them.
fn specs(manifest: &Manifest, moves: &[Move]) -> BTreeSet<String> {
    let spec = |(key, old)| {
        Some(format!("{key}@{}", moves.iter().find_map(|one| one.range_for(key, old, as_asked))?))
    };
    manifest.declared().filter_map(spec).collect()
}
