//! The host's mirrors, proxies and certificate authorities, for sandboxes that have the network.
//! Credentials never pass.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::text::{self, pattern};

const CERTIFICATES: &str = "/run/twinrun/certificates.pem";
const NPMRC: &str = "/run/twinrun/npmrc";
const CERTIFICATE_VARIABLES: [&str; 7] = [
    "SSL_CERT_FILE",
    "NODE_EXTRA_CA_CERTS",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
];
const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

#[derive(Debug, Default)]
pub struct Registries {
    pub env: BTreeMap<String, String>,
    /// Texts by their path in the sandbox.
    pub files: BTreeMap<PathBuf, String>,
}

type Lookup<'a> = &'a dyn Fn(&str) -> Option<String>;

fn without_credentials(address: &str) -> Option<String> {
    let mut url = url::Url::parse(address.trim().trim_matches(['"', '\''])).ok()?;
    url.set_username("").and(url.set_password(None)).ok()?;
    url.set_query(None);
    url.set_fragment(None);
    Some(url.as_str().trim_end_matches('/').to_owned())
}

/// The `key = value` lines of an npmrc or a pip.conf.
fn settings(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.lines().filter_map(|line| line.split_once('=')).map(|(key, value)| (key.trim(), value.trim()))
}

impl Registries {
    pub fn of_this_host() -> Self {
        let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
        Self::read(&variable, &|path| std::fs::read(path).ok().map(|bytes| text::decode(&bytes)))
    }

    fn read(variable: Lookup, file: Lookup) -> Self {
        let either_case = |name: &str| variable(name).or_else(|| variable(&name.to_uppercase()));
        let home = variable("HOME").unwrap_or_default();
        let npmrc = file(&either_case("npm_config_userconfig").unwrap_or_else(|| format!("{home}/.npmrc")))
            .unwrap_or_default();
        // Later files outrank earlier ones.
        let pip_files = [
            "/etc/pip.conf".to_owned(),
            format!("{home}/.pip/pip.conf"),
            format!("{home}/.config/pip/pip.conf"),
        ];
        let pip_files = pip_files.into_iter().chain(variable("PIP_CONFIG_FILE"));
        let pip_conf = pip_files.filter_map(|path| file(&path)).collect::<Vec<_>>().join("\n");
        let last = |text: &str, key: &str| {
            settings(text).filter(|(name, _)| *name == key).last().map(|(_, value)| value.to_owned())
        };

        let mut found = Self::default();
        let mut mirrors: BTreeMap<&str, String> = settings(&npmrc)
            .filter(|(key, _)| pattern!(r"^(@[\w.-]+:)?registry$").is_match(key))
            .filter_map(|(key, url)| Some((key, without_credentials(url)?)))
            .collect();
        mirrors.extend(
            either_case("npm_config_registry").and_then(|url| Some(("registry", without_credentials(&url)?))),
        );
        // As npm's global config, which the project's own `.npmrc` outranks.
        found
            .files
            .insert(NPMRC.into(), mirrors.iter().map(|(key, url)| format!("{key}={url}/\n")).collect());
        found.set(&["npm_config_globalconfig"], Some(NPMRC.to_owned()));
        found.set(&["COREPACK_NPM_REGISTRY"], mirrors.remove("registry"));

        let index = ["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"].into_iter().find_map(variable);
        let index = index.or_else(|| last(&pip_conf, "index-url")).and_then(|url| without_credentials(&url));
        found.set(&["UV_DEFAULT_INDEX", "PIP_INDEX_URL"], index);
        let extra = ["UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"]
            .into_iter()
            .find_map(variable)
            .or_else(|| last(&pip_conf, "extra-index-url"));
        let extra = extra.map(|urls| {
            urls.split_whitespace().filter_map(without_credentials).collect::<Vec<_>>().join(" ")
        });
        found.set(&["UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"], extra);

        let go_proxy = variable("GOPROXY").map(|list| {
            let entries = list.split([',', '|']).filter_map(|entry| {
                if entry.contains("://") { without_credentials(entry) } else { Some(entry.to_owned()) }
            });
            entries.collect::<Vec<_>>().join(",")
        });
        found.set(&["GOPROXY"], go_proxy);
        for name in ["GOSUMDB", "GONOSUMDB"] {
            found.set(&[name], variable(name).filter(|value| !value.contains('@')));
        }

        for name in ["http_proxy", "https_proxy"] {
            let with_scheme = either_case(name)
                .map(|proxy| if proxy.contains("://") { proxy } else { format!("http://{proxy}") });
            found.set(&[name, &name.to_uppercase()], with_scheme.and_then(|url| without_credentials(&url)));
        }
        found.set(&["no_proxy", "NO_PROXY"], either_case("no_proxy"));

        let named = CERTIFICATE_VARIABLES
            .into_iter()
            .filter_map(variable)
            .chain(last(&npmrc, "cafile"))
            .chain(last(&pip_conf, "cert"));
        let bundles: BTreeSet<String> = named.chain(SYSTEM_BUNDLES.map(str::to_owned)).collect();
        let bundles: Vec<String> = bundles.iter().filter_map(|path| file(path)).collect();
        // Certificates only: a PEM file can hold a private key too.
        let blocks = bundles.iter().flat_map(|bundle| bundle.split("-----BEGIN CERTIFICATE-----").skip(1));
        let bodies: BTreeSet<&str> =
            blocks.filter_map(|block| Some(block.split_once("-----END CERTIFICATE-----")?.0)).collect();
        if !bodies.is_empty() {
            let pem = bodies
                .iter()
                .map(|body| format!("-----BEGIN CERTIFICATE-----{body}-----END CERTIFICATE-----\n"));
            found.files.insert(CERTIFICATES.into(), pem.collect());
            found.set(&CERTIFICATE_VARIABLES, Some(CERTIFICATES.to_owned()));
        }
        found
    }

    fn set(&mut self, names: &[&str], value: Option<String>) {
        let Some(value) = value.filter(|value| !value.is_empty()) else { return };
        self.env.extend(names.iter().map(|name| ((*name).to_owned(), value.clone())));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mirrors_pass_and_credentials_do_not() {
        let table = |pairs: &'static [(&str, &str)]| {
            move |key: &str| pairs.iter().find(|(name, _)| *name == key).map(|(_, value)| value.to_string())
        };
        let variables = table(&[
            ("HOME", "/h"),
            ("HTTPS_PROXY", "me:SECRET@proxy:3128"),
            ("PIP_CERT", "/ca.pem"),
            ("NPM_TOKEN", "SECRET"),
        ]);
        let files = table(&[
            (
                "/h/.npmrc",
                "registry = https://me:SECRET@npm.example/\n@a:registry=https://a.example/?key=SECRET\n//npm.example/:_authToken=SECRET",
            ),
            ("/etc/pip.conf", "[global]\nindex-url = https://SECRET@pypi.example/simple/"),
            (
                "/ca.pem",
                "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n-----BEGIN PRIVATE KEY-----\nSECRET\n-----END PRIVATE KEY-----",
            ),
        ]);
        let found = Registries::read(&variables, &files);
        assert!(!format!("{found:?}").contains("SECRET"), "{found:?}");
        assert_eq!(
            found.files[&PathBuf::from(NPMRC)],
            "@a:registry=https://a.example/\nregistry=https://npm.example/\n"
        );
        assert_eq!(found.env["UV_DEFAULT_INDEX"], "https://pypi.example/simple");
        assert_eq!(found.env["https_proxy"], "http://proxy:3128");
        assert!(found.files[&PathBuf::from(CERTIFICATES)].contains("AAAA"));
    }
}
