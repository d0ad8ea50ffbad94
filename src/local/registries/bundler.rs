//! Bundler's mirrors and logins, from `~/.bundle/config` and its variables.

use super::{Found, User, basic_from_userinfo, parse};
use crate::sandbox::egress::Login;
use crate::source::logins::is_bundler_login;

pub fn read(user: &User, found: &mut Found) {
    let config = user.file(&user.path("BUNDLE_USER_CONFIG", ".bundle/config"));
    let in_config = config.lines().filter_map(|line| line.split_once(": "));
    let settings: Vec<(&str, &str)> = in_config
        .map(|(name, value)| (name.trim_matches(['"', '\'']), value.trim().trim_matches(['"', '\''])))
        .chain(user.variables.iter().map(|(name, value)| (&**name, &**value)))
        .collect();
    for &(name, value) in &settings {
        // The name holds the address of the source that is mirrored.
        if name.starts_with("BUNDLE_MIRROR__") && !name.contains(['@', '=']) {
            let shown = found.registry(value);
            found.set(&[name], shown);
        } else if name == "BUNDLE_SSL_CA_CERT" {
            found.bundles.push(value.to_owned());
        }
    }
    for (name, value) in settings.into_iter().filter(|(name, _)| is_bundler_login(name)) {
        let source = name.trim_start_matches("BUNDLE_").replace("___", "-").replace("__", ".").to_lowercase();
        let login = basic_from_userinfo(value);
        if let Some((url, _)) = parse(&source) {
            found.login(&url, login);
            continue;
        }
        found.login_at_host(&source, &login);
        let is_known = found.logins.iter().any(|known| known.prefix.host_str() == Some(&source));
        if let Some((root, _)) = parse(&format!("https://{source}")).filter(|_| !is_known) {
            // It may be a git host, with public gems too.
            found.login(&root, Login { is_spare: true, ..login });
        }
    }
}
