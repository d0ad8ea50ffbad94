//! The settings of pip, uv and Poetry.

use std::collections::BTreeMap;

use super::user::text_at;
use super::{Found, User, basic, in_variable, netrc, parse};
use crate::sandbox::egress::{Login, Paths};
use crate::text::pattern;

/// One of uv's.
struct Index {
    name: Option<String>,
    url: String,
    is_default: bool,
    /// It serves only the packages that a project pins to it.
    is_explicit: bool,
}

pub fn read(user: &User, found: &mut Found) {
    let pip = pip_settings(user);
    let mut uv = user.toml("/etc/uv/uv.toml");
    uv.extend(user.toml(&user.variable("UV_CONFIG_FILE").unwrap_or(user.in_config("uv/uv.toml"))));
    let indexes = uv_indexes(user, &uv);

    let mut ordered = Vec::new();
    let mut default = None;
    for Index { name, url, is_default, is_explicit } in &indexes {
        let Some(shown) = found.registry(url) else { continue };
        let part = |part| user.variable(&format!("UV_INDEX_{}_{part}", in_variable(name.as_deref()?)));
        add_login(found, url, part("USERNAME"), part("PASSWORD"));
        match (is_explicit, is_default) {
            (true, _) => {}
            (_, true) => default = default.or(Some(shown)),
            _ => ordered.push(shown),
        }
    }
    found.set(&["UV_INDEX"], Some(ordered.join(" ")));

    let setting = |variables: [&str; 2], key: &str| {
        let of_uv = uv.get(key).or(uv.get("pip").and_then(|table| table.get(key))).map(|value| match value {
            toml::Value::Array(all) => Vec::from_iter(all.iter().filter_map(toml::Value::as_str)).join(" "),
            other => other.as_str().unwrap_or_default().to_owned(),
        });
        variables.iter().find_map(|name| user.variable(name)).or(of_uv).or(pip.get(key).cloned())
    };
    let usual = setting(["UV_INDEX_URL", "PIP_INDEX_URL"], "index-url").and_then(|url| found.registry(&url));
    found.set(&["UV_DEFAULT_INDEX", "PIP_INDEX_URL"], default.or(usual));
    let names = ["UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"];
    let extra = setting(names, "extra-index-url").unwrap_or_default();
    let extra: Vec<_> = extra.split_whitespace().filter_map(|url| found.registry(url)).collect();
    found.set(&names, Some(extra.join(" ")));
    found.bundles.extend(pip.get("cert").cloned());

    add_poetry(user, found);
    add_stored_by_uv(user, found);
    for (machine, login) in netrc::machines(user) {
        found.login_at_host(&machine, &login);
        // For an index that only the project names. The host may have much else, which the login does not open.
        let is_known = found.logins.iter().any(|known| known.prefix.host_str() == Some(&machine));
        if let Some((root, _)) = parse(&format!("https://{machine}")).filter(|_| !is_known) {
            found.login_for(root, Paths::Packages, Login { is_spare: true, ..login });
        }
    }
}

fn pip_settings(user: &User) -> BTreeMap<String, String> {
    // Later files outrank earlier ones.
    let usual = ["/etc/pip.conf".to_owned(), user.in_home(".pip/pip.conf"), user.in_config("pip/pip.conf")];
    let texts: Vec<_> =
        usual.into_iter().chain(user.variable("PIP_CONFIG_FILE")).map(|path| user.file(&path)).collect();
    let text = texts.join("\n");
    let text = pattern!(r"\n[ \t]+(https?://)").replace_all(&text, " $1");
    let pairs = text.lines().filter_map(|line| line.split_once(['=', ':']));
    pairs.map(|(key, value)| (key.trim().replace('_', "-"), value.trim().to_owned())).collect()
}

fn uv_indexes(user: &User, uv: &toml::Table) -> Vec<Index> {
    let mut indexes = Vec::new();
    for (variable, is_default) in [("UV_DEFAULT_INDEX", true), ("UV_INDEX", false)] {
        for entry in user.variable(variable).unwrap_or_default().split_whitespace() {
            let named = entry.split_once('=').filter(|(name, _)| !name.contains(':'));
            let (name, url) = named.map_or((None, entry), |(name, url)| (Some(name.to_owned()), url));
            indexes.push(Index { name, url: url.to_owned(), is_default, is_explicit: false });
        }
    }
    for table in uv.get("index").and_then(toml::Value::as_array).into_iter().flatten() {
        let text = |key| table.get(key).and_then(toml::Value::as_str).map(str::to_owned);
        let is = |key| table.get(key).and_then(toml::Value::as_bool).unwrap_or_default();
        let url = text("url").unwrap_or_default();
        indexes.push(Index {
            name: text("name"),
            url,
            is_default: is("default"),
            is_explicit: is("explicit"),
        });
    }
    indexes
}

fn add_login(found: &mut Found, address: &str, user: Option<String>, password: Option<String>) {
    if let Some((url, _)) = parse(address).filter(|_| user.is_some() || password.is_some()) {
        found.login(&url, basic(&user.unwrap_or_default(), &password.unwrap_or_default()));
    }
}

fn add_poetry(user: &User, found: &mut Found) {
    let folder = user.variable("POETRY_CONFIG_DIR").unwrap_or(user.in_config("pypoetry"));
    let [config, auth] = ["config", "auth"].map(|name| user.toml(&format!("{folder}/{name}.toml")));
    let in_file = config.get("repositories").and_then(toml::Value::as_table).into_iter().flatten();
    let in_file = in_file.filter_map(|(name, table)| Some((&**name, table.get("url")?.as_str()?)));
    let in_variables = user.variables.iter().filter_map(|(name, url)| {
        Some((name.strip_prefix("POETRY_REPOSITORIES_")?.strip_suffix("_URL")?, &**url))
    });
    for (name, url) in in_file.chain(in_variables) {
        let part = |part: &str| {
            let stored = || text_at(&auth, &["http-basic", &name.to_lowercase(), part]).map(str::to_owned);
            user.variable(&in_variable(&format!("POETRY_HTTP_BASIC_{name}_{part}"))).or_else(stored)
        };
        found.registry(url);
        add_login(found, url, part("username"), part("password"));
    }
}

/// What `uv auth login` wrote.
fn add_stored_by_uv(user: &User, found: &mut Found) {
    let usual = format!("{}/uv/credentials", user.path("XDG_DATA_HOME", ".local/share"));
    let stored =
        user.toml(&format!("{}/credentials.toml", user.variable("UV_CREDENTIALS_DIR").unwrap_or(usual)));
    for entry in stored.get("credential").and_then(toml::Value::as_array).into_iter().flatten() {
        let text = |key| entry.get(key).and_then(toml::Value::as_str).map(str::to_owned);
        add_login(found, &text("service").unwrap_or_default(), text("username"), text("password"));
    }
}
