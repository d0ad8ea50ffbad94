//! An upgrade's edits and commands. Of a package that is there several times, the copy for the sandbox moves.

use std::collections::BTreeMap;

use super::copies::Copies;
use super::install::{compile_again, version_stand_in};
use super::lines::requirement_on;
use super::manifests::{Manager, Manifests, PYPROJECT};
use super::marker::{Minor, joined};
use super::requirement::specifier;
use super::toolchain::MINORS;
use super::{pdm, pipenv, poetry};
use crate::ecosystem::restyle::{Floor, restyled, unpinning};
use crate::ecosystem::{ByHand, Edit, Needs, Upgrade, file_name};
use crate::fault::Fault;
use crate::text::{pattern, quote};

type Files = BTreeMap<String, String>;

struct Move<'a> {
    name: &'a str,
    /// Empty for the latest.
    specifier: String,
    copies: Copies,
}

#[derive(Clone, Copy, PartialEq)]
enum Ranges {
    /// For Poetry and PDM, which have no other way to be told a version.
    Pinned,
    Styled,
}

/// The upgrade as it is on one Python.
struct Variant<'a> {
    manifests: &'a Manifests,
    moves: &'a [Move<'a>],
    python: Minor,
}

/// The files are edited for the `expected` Python. Only the sandbox knows which really runs, so where that makes a
/// difference the command asks, and puts them right.
pub fn upgrade(
    manifests: &Manifests,
    upgrades: &[Upgrade],
    needs: &Needs,
    expected: Minor,
) -> Result<Edit, Fault> {
    let moves = upgrades.iter().map(|Upgrade { name, version }| {
        let invalid = || Fault::bad_input(format!("`{version}` is no Python version or range"));
        Ok(Move {
            name,
            specifier: specifier(version).ok_or_else(invalid)?,
            copies: Copies::of(manifests, name),
        })
    });
    let moves = moves.collect::<Result<Vec<_>, Fault>>()?;
    let on = |python| Variant { manifests, moves: &moves, python };
    let ranges = if matches!(manifests.manager, Manager::Poetry | Manager::Pdm) {
        Ranges::Pinned
    } else {
        Ranges::Styled
    };
    let pythons = || MINORS.filter(|_| moves.iter().any(|one| one.copies.has_markers()));
    let mut files = on(expected).files(ranges);
    // A file whose lines may be put right must have the lines that were counted here.
    for path in pythons().flat_map(|python| on(python).files(ranges).into_keys()) {
        files.entry(path).or_insert_with_key(|path| manifests.text(path).to_owned());
    }
    let script = |python| {
        let corrections = corrections(manifests, &files, &on(python).files(ranges));
        corrections + &on(python).command(needs, "\"$(running_python)\"")
    };
    let usual = script(expected);
    let mut others: BTreeMap<String, Vec<String>> = BTreeMap::new();
    for python in pythons() {
        others.entry(script(python)).or_default().push(format!("3.{python}"));
    }
    others.remove(&usual);
    let branches: String =
        others.iter().map(|(script, pythons)| format!("{})\n{script};;\n", pythons.join("|"))).collect();
    let command = match branches.as_str() {
        "" => usual,
        _ => format!("case $(running_python) in\n{branches}*)\n{usual};;\nesac"),
    };
    Ok(Edit {
        command: format!("{}{command}", version_stand_in(manifests)),
        notes: on(expected).notes(),
        by_hand: ByHand::AfterFiles(on(expected).by_hand(&files, needs)),
        files: files.into_iter().collect(),
    })
}

/// The commands that make `wanted` of `written`. No edit adds or removes a line.
fn corrections(manifests: &Manifests, written: &Files, wanted: &Files) -> String {
    let mut commands = String::new();
    for (path, original) in &manifests.texts {
        let [written, wanted] = [written, wanted].map(|files| files.get(path).unwrap_or(original).lines());
        for (index, (_, line)) in written.zip(wanted).enumerate().filter(|(_, (is, wanted))| is != wanted) {
            commands += &format!("set_line {} {} {}\n", quote(&format!("./{path}")), index + 1, quote(line));
        }
    }
    commands
}

impl Variant<'_> {
    fn files(&self, ranges: Ranges) -> Files {
        let (manifests, mut files) = (self.manifests, Files::new());
        let mut edit = |path: &str, change: &dyn Fn(&str) -> String| {
            let changed = change(files.get(path).map_or(manifests.text(path), String::as_str));
            files.insert(path.to_owned(), changed);
        };
        for one in self.moves {
            let range_for = |range: &str, marker: &str| self.range_for(one, range, marker, ranges);
            if manifests.manager == Manager::Poetry {
                edit(PYPROJECT, &|text| poetry::with_constraints(text, one.name, range_for));
            }
            let declared =
                manifests.declarations.iter().map(|place| (place.file.as_str(), place.requirement.clone()));
            let restrictions = manifests.restrictions().map(|requirement| (PYPROJECT, requirement));
            let in_script = manifests.ranges_in_setup_script().map(|requirement| ("setup.py", requirement));
            for (file, old) in
                declared.chain(restrictions).chain(in_script).filter(|(_, old)| old.name == one.name)
            {
                if let Some(range) = range_for(&old.range, old.marker()) {
                    edit(file, &|text| match file {
                        pipenv::PIPFILE => pipenv::with_range(text, &old, &range),
                        _ => replace(file, text, &old.written, &old.with_specifier(&range)),
                    });
                }
            }
        }
        files.retain(|path, text| manifests.text(path) != text);
        files
    }

    /// `None` for a line that stays as it is.
    fn range_for(&self, one: &Move, range: &str, marker: &str, ranges: Ranges) -> Option<String> {
        if one.copies.keeps(marker, self.python) {
            return None;
        }
        let may_serve_others = marker.is_empty() || one.copies.is_locked_by_python();
        let floor =
            if may_serve_others && one.copies.are_split(self.python) { Floor::Kept } else { Floor::Raised };
        let new = match (ranges, one.specifier.strip_prefix("==").and_then(|to| restyled(range, to, floor))) {
            (Ranges::Styled, Some(styled)) => styled,
            // The command says which versions the moving copy may have.
            (Ranges::Styled, None) if floor == Floor::Kept && !pattern!(r"^==[^*]*$").is_match(range) => {
                range.split(',').filter(|clause| clause.starts_with('>')).collect::<Vec<_>>().join(",")
            }
            _ => one.specifier.clone(),
        };
        (new != range).then_some(new)
    }

    /// `running` is a shell word for the Python that runs, as in `3.11`.
    fn command(&self, needs: &Needs, running: &str) -> String {
        let requirement = |one: &Move, marker: &str| match marker {
            "" => format!("{}{}", one.name, one.specifier),
            _ => format!("{}{}; {marker}", one.name, one.specifier),
        };
        let marked = |one: &Move| requirement(one, &one.copies.moving_marker(self.python));
        let flags = |word: &dyn Fn(&Move) -> String| -> String {
            self.moves.iter().map(|one| format!(" --upgrade-package={}", word(one))).collect()
        };
        if self.manifests.manager == Manager::Pipenv {
            let edited = self.files(Ranges::Styled).remove(pipenv::PIPFILE);
            let requirements: Vec<String> = self.moves.iter().map(|one| requirement(one, "")).collect();
            return pipenv::relock(
                edited.as_deref().unwrap_or(self.manifests.text(pipenv::PIPFILE)),
                &requirements,
            );
        }
        if self.manifests.manager == Manager::Pdm {
            let commands = self.moves.iter().map(|one| self.with_pdm(one, &marked(one)));
            return pdm::LOCK.to_owned() + &commands.collect::<String>();
        }
        if self.manifests.manager == Manager::Poetry {
            let move_package = |one: &Move| match self.manifests.declares(one.name) {
                // Locking has moved it, and an update would move the other copies too.
                true if one.specifier.starts_with("==") && one.copies.are_split(self.python) => String::new(),
                // A transitive package can be held to a version only by declaring it.
                false if !one.specifier.is_empty() => format!("\npoetry add --lock {}", quote(&marked(one))),
                _ => format!("\npoetry update --lock {}", quote(one.name)),
            };
            return poetry::LOCK.to_owned() + &self.moves.iter().map(move_package).collect::<String>();
        }
        if !self.manifests.has_lockfile_or_members() {
            return compile_again(self.manifests, needs) + &flags(&|one| quote(&requirement(one, "")));
        }
        // A fork may also span older Pythons that the release has dropped. uv can split it, as it did the lockfile.
        let whole_forks = flags(&|one| quote(&marked(one)));
        let from_here_on =
            flags(&|one| match one.copies.is_locked_by_python() && !one.specifier.is_empty() {
                true => {
                    let marker =
                        joined([&one.copies.moving_marker(self.python), "python_version >= '\0'"], "and");
                    requirement(one, &marker).split('\0').map(quote).collect::<Vec<_>>().join(running)
                }
                false => quote(&marked(one)),
            });
        match whole_forks == from_here_on {
            true => format!("uv lock{whole_forks}"),
            false => format!("{{ uv lock{whole_forks} 2>/dev/null || uv lock{from_here_on}; }}"),
        }
    }

    /// What is left to do once PDM has locked the edited files.
    fn with_pdm(&self, one: &Move, requirement: &str) -> String {
        let places = self.manifests.declarations.iter().filter(|place| self.manifests.is_read(place));
        let declared: Vec<_> =
            places.map(|place| &place.requirement).filter(|old| old.name == one.name).collect();
        // No edit reaches a transitive package, or a bare name.
        let is_edited = declared.iter().any(|old| !old.range.is_empty());
        if is_edited && pattern!(r"^==[^*,]*$").is_match(&one.specifier) {
            String::new()
        } else if is_edited || one.specifier.is_empty() {
            pdm::command(self.manifests, "update", one.name, one.name)
        } else {
            let own = declared.first().map(|old| old.with_specifier(&one.specifier));
            pdm::command(self.manifests, "add", one.name, own.as_deref().unwrap_or(requirement))
        }
    }

    fn by_hand(&self, files: &Files, needs: &Needs) -> String {
        if self.manifests.manager == Manager::Pipenv {
            let upgrade = |one: &Move| pipenv::by_hand(self.manifests, one.name, &one.specifier);
            return self.moves.iter().map(upgrade).collect::<Vec<_>>().join("\n");
        }
        let command = self.command(needs, &format!("3.{}", self.python));
        let lock = match self.manifests.manager {
            Manager::Poetry => poetry::LOCK.split_once('\n'),
            Manager::Pdm => pdm::LOCK.split_once('\n'),
            _ => None,
        };
        if let Some((set_up, lock)) = lock {
            let styled = self.files(Ranges::Styled);
            let versions = files.iter().map(|(path, pinned)| {
                [path.as_str(), pinned, styled.get(path).map_or(self.manifests.text(path), String::as_str)]
            });
            return command.replace(&format!("{set_up}\n"), "") + &unpinning(versions, lock);
        }
        if self.manifests.has_lockfile_or_members() {
            return command;
        }
        // No file of the project holds the version of a transitive package, or of one that it names without any.
        let is_stated = |one: &&Move| {
            let mut requirements = self.manifests.declarations.iter().map(|place| &place.requirement);
            requirements.any(|old| {
                old.name == one.name
                    && self.range_for(one, &old.range, old.marker(), Ranges::Styled).is_some()
            })
        };
        let install = |one: &Move| {
            format!("pip install --upgrade {}", quote(&format!("{}{}", one.name, one.specifier)))
        };
        self.moves.iter().filter(|one| !is_stated(one)).map(install).collect::<Vec<_>>().join("\n")
    }

    fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        for Move { name, copies, .. } in self.moves {
            if copies.are_split(self.python) {
                notes.push(format!(
                    "The project has `{name}` several times, for different Pythons or platforms. Only the copy for the sandbox was moved."
                ));
            }
            let mut requirements = self.manifests.declarations.iter().map(|place| &place.requirement);
            if requirements.any(|one| one.name == *name && one.range.starts_with('@')) {
                notes.push(format!("`{name}` came from an address, and now comes from the registry."));
            }
        }
        notes
    }
}

/// Swaps one requirement for another, and leaves the rest of the file as it is.
fn replace(file: &str, text: &str, old: &str, new: &str) -> String {
    if file_name(file) == PYPROJECT || file == "setup.py" {
        return replace_in_lists(text, old, new);
    }
    let swap = |line: &str| match line.split_once(['=', ':']) {
        _ if requirement_on(line) == old => line.replacen(old, new, 1),
        Some((key, value)) if file == "setup.cfg" && requirement_on(value) == old => format!("{key}= {new}"),
        _ => line.to_owned(),
    };
    text.lines().map(|line| swap(line) + "\n").collect()
}

/// A bare name is a string that may stand anywhere, as a keyword or a key. It needs no edit: it allows any version.
fn replace_in_lists(text: &str, old: &str, new: &str) -> String {
    if !old.contains(['<', '>', '=', '@']) {
        return text.to_owned();
    }
    let escaped = |requirement: &str| format!("\"{}\"", requirement.replace('"', "\\\""));
    text.replace(&escaped(old), &escaped(new)).replace(&format!("'{old}'"), &format!("'{new}'"))
}
