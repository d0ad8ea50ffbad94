//! What else an upgrade changed: other packages, install scripts, hosts and deprecation warnings.

use std::collections::BTreeSet;

use super::Plan;
use super::install::Installs;
use super::sides::Sides;
use crate::ecosystem::output::Inventory;
use crate::ecosystem::public_registries;
use crate::receipt::{PackageChange, Side, SideEffects};
use crate::sandbox::egress::Registry;
use crate::sandbox::host_of;

const MOST_DEPRECATIONS: usize = 50;

/// `None` when nothing else changed, or nothing was looked at.
pub fn side_effects(plan: &Plan, sides: &Sides) -> Option<SideEffects> {
    sides.installs.before.bundle.installed.as_ref().and(sides.installs.after.snapshot())?;
    let [before, after] =
        [&sides.installs.before, &sides.installs.after].map(|setup| setup.bundle.observed.inventory.as_ref());
    let (known, mut warnings) = (sides.deprecations(Side::Before), sides.deprecations(Side::After));
    warnings.retain(|key, _| !known.contains_key(key));
    let effects = SideEffects {
        folder: plan.base.folder.clone(),
        packages: before.zip(after).map(|(before, after)| changes(before, after, &plan.packages)),
        new_install_scripts: before
            .zip(after)
            .map(|(before, after)| new_scripts(before, after))
            .unwrap_or_default(),
        new_hosts: new_hosts(&sides.installs),
        new_deprecations: warnings.into_values().take(MOST_DEPRECATIONS).collect(),
    };
    let nothing =
        SideEffects { folder: effects.folder.clone(), packages: Some(Vec::new()), ..SideEffects::default() };
    (effects != nothing).then_some(effects)
}

/// Whether a public registry is asked at all depends on the caches.
fn new_hosts(Installs { before, after, .. }: &Installs) -> Vec<String> {
    let public: BTreeSet<_> = Registry::public(public_registries()).map(|one| host_of(&one.prefix)).collect();
    after.hosts.difference(&before.hosts).filter(|host| !public.contains(*host)).cloned().collect()
}

fn changes(before: &Inventory, after: &Inventory, upgraded: &[String]) -> Vec<PackageChange> {
    let names: BTreeSet<&String> =
        before.keys().chain(after.keys()).filter(|name| !upgraded.contains(name)).collect();
    let change = |name: &String| {
        let [from, to] = [before, after]
            .map(|side| side.get(name).into_iter().flatten().map(|one| one.0.clone()).collect());
        PackageChange { name: name.clone(), from, to }
    };
    names.into_iter().map(change).filter(|change| change.from != change.to).collect()
}

fn new_scripts(before: &Inventory, after: &Inventory) -> Vec<String> {
    let has_script =
        |side: &Inventory, name| side.get::<String>(name).is_some_and(|all| all.values().any(|has| *has));
    after.keys().filter(|name| has_script(after, name) && !has_script(before, name)).cloned().collect()
}
