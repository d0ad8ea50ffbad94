//! `.npmrc` and its variables, which npm, pnpm and Yarn 1 read, and the `.yarnrc.yml` of later Yarns.

use std::collections::BTreeMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{Found, User, basic, parse};
use crate::ecosystem::formats;
use crate::sandbox::egress::{Login, is_same_server};
use crate::sandbox::is_loopback;
use crate::text::pattern;

const PUBLIC: &str = "https://registry.npmjs.org/";

type Settings = BTreeMap<String, String>;

pub fn read(user: &User, found: &mut Found) {
    let mut settings = yarn_settings(user);
    let global = user.either_case("npm_config_globalconfig");
    for path in global.into_iter().chain([user.path("npm_config_userconfig", ".npmrc")]) {
        settings.extend(npmrc(user, &user.file(&path)));
    }
    for (name, value) in &user.variables {
        let Some((prefix, key)) = name.split_at_checked("npm_config_".len()) else { continue };
        if prefix.eq_ignore_ascii_case("npm_config_") && !value.is_empty() {
            let key = if key.starts_with("//") { key.to_owned() } else { key.to_lowercase() };
            settings.insert(key, value.clone());
        }
    }
    let named = settings.iter().filter(|(key, _)| pattern!(r"^(@[\w.-]+:)?registry$").is_match(key));
    let mirrors: BTreeMap<_, _> =
        named.filter_map(|(key, url)| Some((&**key, found.registry(url)?))).collect();
    for key in settings.keys().filter(|key| pattern!(r"^//.+:(_authToken|_auth|_password)$").is_match(key)) {
        add_login(found, key.rsplit_once(':').unwrap_or_default().0, &settings);
    }
    found.bundles.extend(settings.get("cafile").cloned());

    let scopes = mirrors.iter().filter_map(|(key, url)| {
        Some((
            key.strip_prefix('@')?.strip_suffix(":registry")?.to_owned(),
            json!({ "npmRegistryServer": url }),
        ))
    });
    let yarnrc = json!({ "npmScopes": Value::Object(scopes.collect()), "unsafeHttpWhitelist": ["*"] });
    found.files.insert("/run/twinrun/yarnrc.yml".into(), yarnrc.to_string());
    let npmrc = mirrors.iter().map(|(key, url)| format!("{key}={url}/\n"));
    found.files.insert("/run/twinrun/npmrc".into(), npmrc.collect());
    found.set(&["COREPACK_NPM_REGISTRY"], mirrors.get("registry").cloned());
}

fn npmrc(user: &User, text: &str) -> Settings {
    let pairs = text.lines().filter_map(|line| line.split_once('='));
    let expanded = |text: &str| user.expand(text.trim().trim_matches(['"', '\'']));
    let mut settings: Settings =
        pairs.filter_map(|(key, value)| expanded(key).zip(expanded(value))).collect();
    // A login that names no registry is for that of its own file, whatever a variable says.
    let registry = without_scheme(settings.get("registry").map_or(PUBLIC, String::as_str));
    for key in ["_authToken", "_auth", "_password", "username"] {
        let Some(value) = settings.remove(key) else { continue };
        settings.entry(format!("{registry}:{key}")).or_insert(value);
    }
    settings
}

fn without_scheme(url: &str) -> String {
    url.trim_start_matches("https:").trim_start_matches("http:").to_owned()
}

/// As an `.npmrc` would say the same.
fn yarn_settings(user: &User) -> Settings {
    let yarnrc: Value = formats::yaml("", &user.file(&user.in_home(".yarnrc.yml"))).unwrap_or_default();
    let text = |table: &Value, key: &str| user.expand(table.get(key)?.as_str()?);
    let entries = |key: &str| yarnrc.get(key).and_then(Value::as_object).into_iter().flatten();
    let mut settings = Settings::new();
    let server = user.variable("YARN_NPM_REGISTRY_SERVER").or(text(&yarnrc, "npmRegistryServer"));
    settings.extend(server.clone().map(|url| ("registry".to_owned(), url)));
    let usual = server.unwrap_or("https://registry.yarnpkg.com".to_owned());
    let token = user.variable("YARN_NPM_AUTH_TOKEN");
    let in_variable = json!({ "npmAuthToken": token });
    let mut logins = vec![(usual.clone(), &yarnrc), (usual.clone(), &in_variable)];
    for (scope, table) in entries("npmScopes") {
        let server = text(table, "npmRegistryServer");
        settings.extend(server.clone().map(|url| (format!("@{scope}:registry"), url)));
        logins.push((server.unwrap_or(usual.clone()), table));
    }
    for (url, table) in
        logins.into_iter().chain(entries("npmRegistries").map(|(url, table)| (url.clone(), table)))
    {
        let ident = text(table, "npmAuthIdent").map(|ident| match ident.contains(':') {
            true => BASE64_STANDARD.encode(ident),
            false => ident,
        });
        for (key, value) in [("_authToken", text(table, "npmAuthToken")), ("_auth", ident)] {
            settings.extend(value.map(|value| (format!("{}:{key}", without_scheme(&url)), value)));
        }
    }
    settings
}

/// `registry` is as in `//npm.example/team/`.
fn add_login(found: &mut Found, registry: &str, settings: &Settings) -> Option<()> {
    let value = |key| settings.get(&format!("{registry}:{key}"));
    let login = match (value("_authToken"), value("_auth")) {
        (Some(token), _) => Login::authorization(format!("Bearer {token}")),
        (_, Some(encoded)) => Login::authorization(format!("Basic {encoded}")),
        _ => basic(
            value("username")?,
            &String::from_utf8(BASE64_STANDARD.decode(value("_password")?).ok()?).ok()?,
        ),
    };
    let (mut url, _) = parse(&format!("https:{registry}"))?;
    if is_loopback(&url)
        || found.named.iter().any(|named| is_same_server(named, &url) && named.scheme() == "http")
    {
        url.set_scheme("http").ok()?;
    }
    found.login(&url, login);
    Some(())
}
