//! Cargo's `config.toml`, `credentials.toml` and their variables.

use std::collections::BTreeMap;

use super::user::text_at;
use super::{Found, User, in_variable, parse};
use crate::sandbox::egress::Login;

const SPARSE: &str = "sparse+";

pub fn read(user: &User, found: &mut Found) {
    let home = user.path("CARGO_HOME", ".cargo");
    let [config, credentials] = ["config", "credentials"].map(|name| {
        let mut table = user.toml(&format!("{home}/{name}"));
        table.extend(user.toml(&format!("{home}/{name}.toml")));
        table
    });
    let in_file = config.get("registries").and_then(toml::Value::as_table).into_iter().flatten();
    let mut indexes: BTreeMap<String, &str> =
        in_file.filter_map(|(name, table)| Some((name.clone(), table.get("index")?.as_str()?))).collect();
    for (variable, index) in &user.variables {
        let name = variable.strip_prefix("CARGO_REGISTRIES_").and_then(|rest| rest.strip_suffix("_INDEX"));
        let Some(name) = name else { continue };
        indexes.retain(|known, _| in_variable(known) != name);
        indexes.insert(name.to_lowercase().replace('_', "-"), index);
    }

    let mut text = "[registry]\nglobal-credential-providers = ['cargo:token']\n".to_owned();
    for (name, index) in &indexes {
        let stored = || {
            [&credentials, &config].into_iter().find_map(|file| text_at(file, &["registries", name, "token"]))
        };
        let variable = |part| format!("CARGO_REGISTRIES_{}_{part}", in_variable(name));
        let token = user.variable(&variable("TOKEN")).or_else(|| stored().map(str::to_owned));
        if let Some(((url, _), token)) = parse(index.trim_start_matches(SPARSE)).zip(token) {
            found.login(&url, Login::authorization(token));
        }
        let Some(shown) = shown(found, index) else { continue };
        // Cargo asks nothing of a registry that demands a token until it has one.
        text += &format!("[registries.{}]\nindex = {shown}\ntoken = 'none'\n", toml::Value::from(&**name));
        found.set(&[&variable("INDEX")], shown.as_str().map(str::to_owned));
        found.set(&[&variable("TOKEN")], Some("none".to_owned()));
    }
    if let Some(name) = text_at(&config, &["source", "crates-io", "replace-with"]) {
        let source = text_at(&config, &["source", name, "registry"]).and_then(|index| shown(found, index));
        if let Some(shown) = source {
            text += &format!(
                "[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = {shown}\n"
            );
        } else if indexes.contains_key(name) {
            text += &format!("[source.crates-io]\nreplace-with = {}\n", toml::Value::from(name));
        }
    }
    found.files.insert("/run/twinrun/cargo.toml".into(), text);
    found.bundles.extend(text_at(&config, &["http", "cainfo"]).map(str::to_owned));
}

fn shown(found: &mut Found, index: &str) -> Option<toml::Value> {
    Some(match index.strip_prefix(SPARSE) {
        Some(url) => format!("{SPARSE}{}/", found.registry(url)?).into(),
        None => found.registry(index)?.into(),
    })
}
