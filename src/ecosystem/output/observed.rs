//! What the harness notes beside the tests, in `.facts` files: one fact to a line, its fields parted by tabs.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::collector::one_line;
use crate::evidence::{Rewritten, Use};

const FIELD_BYTES: usize = 300;
const MOST_FACTS: usize = 30_000;
const MOST_IMPORTERS: usize = 50;

/// For each installed package and each of its versions, whether it has an install script.
pub type Inventory = BTreeMap<String, BTreeMap<String, bool>>;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Observed {
    /// What a check did with each upgraded package.
    pub uses: BTreeMap<String, BTreeSet<Use>>,
    /// For each upgraded parent, BOM or platform, the packages whose versions it decides, each with a version. In `uses`
    /// they are `NAME@VERSION`.
    pub managed: BTreeMap<String, BTreeSet<(String, String)>>,
    /// How many tests called into each, where the runner's hooks can tell.
    pub callers: BTreeMap<String, usize>,
    /// Some of the repository's files that import each.
    pub importers: BTreeMap<String, BTreeSet<String>>,
    /// The packages that depend on each, directly or not.
    pub dependents: BTreeMap<String, BTreeSet<String>>,
    /// The edited files that a check opened, and those that it ran as code.
    pub read: BTreeSet<String>,
    pub ran: BTreeSet<String>,
    /// The files of tests that were shown to import nothing which leads to an upgraded package.
    pub apart: BTreeSet<String>,
    /// Whether the check left calls.
    pub is_recorded: bool,
    /// Whether its image has what it takes to go back to the files that the check started with.
    pub is_undoable: bool,
    /// The committed build outputs that it loaded, and that nothing built again.
    pub unbuilt: BTreeSet<String>,
    /// The committed files that a check changed. `None` unless the list is whole.
    pub rewritten: Option<Rewritten>,
    /// `None` unless it is whole.
    pub inventory: Option<Inventory>,
    /// The version that each request to `provide` got, and the digest of each package's file that came with them.
    pub provided: BTreeMap<String, String>,
    pub builds: BTreeMap<String, String>,
    /// What the registry lists, by package.
    pub releases: BTreeMap<String, Vec<String>>,
}

#[derive(Default)]
pub struct FactReader {
    observed: Observed,
    inventory: Inventory,
    is_listed: bool,
    rewritten: Rewritten,
    are_rewrites_listed: bool,
    facts: usize,
}

impl FactReader {
    /// A damaged line is passed over.
    pub fn read(&mut self, text: &str) {
        for line in text.lines() {
            self.facts += 1;
            if self.facts > MOST_FACTS {
                return;
            }
            let fields: Vec<String> =
                line.splitn(5, '\t').map(|field| one_line(field, FIELD_BYTES)).collect();
            let Self { observed, inventory, .. } = self;
            match fields.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["use", name, how] => {
                    observed
                        .uses
                        .entry(name.to_owned())
                        .or_default()
                        .extend(serde_json::from_value::<Use>(how.into()));
                }
                ["callers", name, count] => {
                    let known = observed.callers.entry(name.to_owned()).or_default();
                    *known += usize::from(count.parse::<u16>().unwrap_or(0));
                }
                ["importer", name, file] => {
                    let files = observed.importers.entry(name.to_owned()).or_default();
                    files.extend(
                        (files.len() < MOST_IMPORTERS).then(|| file.trim_start_matches("/work/").to_owned()),
                    );
                }
                ["dependent", name, other] => {
                    observed.dependents.entry(name.to_owned()).or_default().insert(other.to_owned());
                }
                ["package", name, version, script] => {
                    *inventory.entry(name.to_owned()).or_default().entry(version.to_owned()).or_default() |=
                        script == "script";
                }
                ["manages", manager, name, version] => {
                    let managed = observed.managed.entry(manager.to_owned()).or_default();
                    managed.insert((name.to_owned(), version.to_owned()));
                }
                ["provided", asked, version] => {
                    drop(observed.provided.insert(asked.to_owned(), version.to_owned()))
                }
                ["build", file, digest] => drop(observed.builds.insert(file.to_owned(), digest.to_owned())),
                ["read", file] => drop(observed.read.insert(file.to_owned())),
                ["ran", file] => drop(observed.ran.insert(file.to_owned())),
                ["apart", file] => drop(observed.apart.insert(file.to_owned())),
                ["rewrote", file, digest] => drop(self.rewritten.insert(file.to_owned(), digest.to_owned())),
                ["unbuilt", file] => drop(observed.unbuilt.insert(file.to_owned())),
                ["recorded"] => observed.is_recorded = true,
                ["undoable"] => observed.is_undoable = true,
                ["rewrites_listed"] => self.are_rewrites_listed = true,
                ["packages_listed"] => self.is_listed = true,
                ["release", name, version] => {
                    observed.releases.entry(name.to_owned()).or_default().push(version.to_owned())
                }
                _ => {}
            }
        }
    }

    pub fn finish(self) -> Observed {
        let is_whole = self.facts <= MOST_FACTS;
        let inventory = (self.is_listed && is_whole).then_some(self.inventory);
        let rewritten = (self.are_rewrites_listed && is_whole).then_some(self.rewritten);
        Observed { inventory, rewritten, ..self.observed }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Observed {
        let mut reader = FactReader::default();
        reader.read(text);
        reader.finish()
    }

    #[test]
    fn reads_each_kind_and_passes_over_damage() {
        let seen = read(
            "use\ta\tcode\nuse\ta\twhat\nuse\nimporter\ta\t/work/x.js\npackage\tb\t1\tscript\npackages_listed\n",
        );
        assert_eq!(seen.uses["a"], [Use::Code].into());
        assert_eq!(seen.importers["a"], ["x.js".to_owned()].into());
        assert!(seen.inventory.unwrap()["b"]["1"]);
    }

    #[test]
    fn a_part_of_an_inventory_is_none() {
        assert_eq!(read("package\tb\t1\t-\n").inventory, None);
        assert_eq!(
            read(&format!("packages_listed\n{}", "package\tb\t1\t-\n".repeat(MOST_FACTS))).inventory,
            None
        );
    }
}
