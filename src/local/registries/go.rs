//! Go's proxies and private modules, from its variables and from what `go env -w` stored.

use globset::Glob;
use url::Url;

use super::{Found, User, netrc, parse};
use crate::sandbox::egress::Paths;

pub fn read(user: &User, found: &mut Found) {
    let stored = user.file(&user.variable("GOENV").unwrap_or(user.in_config("go/env")));
    let setting = |name: &str| {
        let in_file = || stored.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix('='));
        user.variable(name).or_else(|| in_file().map(str::to_owned))
    };
    let proxies = setting("GOPROXY").unwrap_or_default();
    let proxies = proxies.split([',', '|']).filter_map(|entry| match entry {
        "" | "direct" | "off" => Some(entry.to_owned()),
        _ if entry.contains("://") => found.registry(entry),
        _ => found.registry(&format!("https://{entry}")),
    });
    let proxies = proxies.collect::<Vec<_>>().join(",");
    found.set(&["GOPROXY"], Some(proxies));
    for name in ["GOSUMDB", "GONOSUMDB", "GOPRIVATE", "GONOPROXY", "GOINSECURE"] {
        found.set(&[name], setting(name).filter(|value| !value.contains('@')));
    }

    let machines = netrc::machines(user);
    machines.iter().for_each(|(machine, login)| found.login_at_host(machine, login));
    let private = ["GOPRIVATE", "GONOPROXY"].map(|name| setting(name).unwrap_or_default()).join(",");
    for pattern in private.split(',').map(str::trim).filter(|pattern| !pattern.is_empty()) {
        let (hosts, path) = pattern.split_once('/').unwrap_or((pattern, ""));
        let Ok(hosts_glob) = Glob::new(hosts).map(|glob| glob.compile_matcher()) else { continue };
        let start = path.split(['*', '?', '[']).next().unwrap_or_default();
        // A server of the company's own. A pattern with a path may be one account on a host that all share.
        if start.is_empty() && hosts.contains('.') && !hosts.contains(['*', '?', '[']) {
            found.named.extend(parse(&format!("https://{hosts}")).map(|(url, _)| url));
        }
        for (machine, login) in machines.iter().filter(|(machine, _)| hosts_glob.is_match(machine)) {
            if let Ok(prefix) = Url::parse(&format!("https://{machine}/{start}")) {
                found.login_for(prefix, Paths::Clones, login.clone());
            }
        }
    }
}
