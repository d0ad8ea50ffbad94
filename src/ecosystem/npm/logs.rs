//! What the package managers' messages say of a failure.

use super::Npm;
use crate::ecosystem::dependencies::copies::{dotted, floors};
use crate::ecosystem::{Ecosystem, InstallFailure, Upgrade};
use crate::text::pattern;

pub fn diagnose(log: &str, upgrades: &[Upgrade]) -> InstallFailure {
    let codes = pattern!(r"(?m)^npm (?:error|ERR!) code (\w+)$").captures(log);
    let code = codes.and_then(|found| found.get(1)).map_or("", |code| code.as_str());
    let outage = pattern!(
        r"^(E5\d\d|E408|E429|EAI_AGAIN|ENOTFOUND|ECONN\w+|ETIMEDOUT|E\w+UNREACH|E\w+TIMEOUT|EPIPE|EPROTO|FETCH_ERROR|\w*CERT\w*|UNABLE_TO_\w+)$"
    );
    let other_outage = pattern!(
        r"ERR_PNPM_(META_FETCH_FAIL|FETCH_(5\d\d|429))|(?m:^error .*(https?://\S+: (Request failed \S*(5\d\d|429)|getaddrinfo|connect E)|getaddrinfo))|YN0001: .*RequestError|Response Code: (5\d\d|429)|(?m:^error: (GET \S+ - (5\d\d|429)|(Connection\w+|FailedToOpenSocket|Timeout|\w*CERT\w*) downloading))"
    );
    let is_missing = |name: &str, version: &str| match code {
        "ETARGET" => log.contains(&format!("No matching version found for {name}@{version}.")),
        "E404" => log.contains(&format!("'{name}@{version}'")),
        "EINVALIDTAGNAME" => log.contains(&format!("\"{name}@{version}\"")),
        _ => [
            format!("No matching version found for {name}@{version}"),
            format!("Couldn't find any versions for \"{name}\" that matches"),
            format!("No version matching \"{version}\" found for specifier \"{name}\""),
            format!("No version matching \"npm:{name}@{version}\" found"),
            format!("Package \"{name}\" with tag \"{version}\" not found"),
            format!("{name}@npm:{version}: No candidates found"),
            format!("@npm:{name}@{version}: No candidates found"),
        ]
        .iter()
        .any(|words| log.contains(words)),
    };
    // The tools may name only the package behind an alias, so the upgrade's command says which that is.
    let aliases = pattern!(r"(?m)^twinrun: (\S+) is an alias of (\S+)$").captures_iter(log);
    let aliases: Vec<[&str; 2]> = aliases.map(|found| found.extract().1).collect();
    let is_unknown = |Upgrade { name, version }: &&Upgrade| {
        let mut own = aliases.iter().filter(|names| names.contains(&name.as_str()));
        is_missing(name, version)
            || own.any(|[alias, real]| {
                is_missing(real, version) || is_missing(alias, &format!("npm:{real}@{version}"))
            })
    };
    match upgrades.iter().find(is_unknown) {
        Some(upgrade) => InstallFailure::Unknown(upgrade.clone()),
        None if outage.is_match(code) || other_outage.is_match(log) => InstallFailure::RegistryDown,
        None => InstallFailure::Project,
    }
}

/// Each complaint has a package's range and then the version that runs: in npm's warning and error, pnpm's and Yarn's
/// errors, and the harness's own line.
pub fn node_needed(log: &str) -> Option<String> {
    let complaint = pattern!(
        r#"(?x)
          [Rr]equired:\s\{[^}]*?\bnode"?:\s?['"]([^'"]+)[^}]*\}\S*\n.*(?:current|Actual):\s+\{[^}]*?\bnode"?:\s?['"]v?([\d.]+)
        | Your\sNode\sversion\sis\sincompatible.*\s+Expected\sversion:\s(.+)\nGot:\sv?([\d.]+)
        | engine\s"node"\sis\sincompatible.*Expected\sversion\s"([^"]+)"\.\sGot\s"([\d.]+)
        | twinrun:\s\S+\sneeds\sNode\.js\s(.+),\sand\sthis\sis\s([\d.]+)"#
    );
    let needed = complaint.captures_iter(log).filter_map(|found| {
        let (_, [range, running]) = found.extract();
        // What is amiss may be the version of npm.
        let running = floors(running).next().filter(|_| Npm.satisfies(running, range) == Some(false))?;
        floors(range).filter(|floor| *floor > running).min()
    });
    needed.max().map(|numbers| dotted(&numbers).trim_end_matches(".0").to_owned())
}
