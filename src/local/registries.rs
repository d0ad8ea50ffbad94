//! The host's mirrors, proxies and certificate authorities, for sandboxes that have the network.
//! Credentials never pass.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use crate::sandbox::CERTIFICATE_VARIABLES;
use crate::sandbox::CERTIFICATES;
use crate::text::{self, pattern};

const NPMRC: &str = "/run/twinrun/npmrc";
const CARGO_CONFIG: &str = "/run/twinrun/cargo.toml";
const MAVEN_SETTINGS: &str = "/run/twinrun/maven.xml";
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

fn last(text: &str, key: &str) -> Option<String> {
    settings(text).filter(|(name, _)| *name == key).last().map(|(_, value)| value.to_owned())
}

struct Host<'a> {
    variables: &'a BTreeMap<String, String>,
    file: Lookup<'a>,
}

impl Host<'_> {
    fn variable(&self, name: &str) -> Option<String> {
        self.variables.get(name).filter(|value| !value.is_empty()).cloned()
    }

    fn either_case(&self, name: &str) -> Option<String> {
        self.variable(name).or_else(|| self.variable(&name.to_uppercase()))
    }

    /// The text at `path`, or else at its usual place in the home folder. Empty when there is none.
    fn file_at(&self, path: Option<String>, in_home: &str) -> String {
        let path = path.unwrap_or_else(|| format!("{}/{in_home}", self.variable("HOME").unwrap_or_default()));
        (self.file)(&path).unwrap_or_default()
    }
}

impl Registries {
    pub fn of_this_host() -> Self {
        let variables = std::env::vars_os()
            .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
        Self::read(&variables.collect(), &|path| std::fs::read(path).ok().map(|bytes| text::decode(&bytes)))
    }

    fn read(variables: &BTreeMap<String, String>, file: Lookup) -> Self {
        let host = Host { variables, file };
        let npmrc = host.file_at(host.either_case("npm_config_userconfig"), ".npmrc");
        // Later files outrank earlier ones.
        let pip_conf = [
            file("/etc/pip.conf").unwrap_or_default(),
            host.file_at(None, ".pip/pip.conf"),
            host.file_at(None, ".config/pip/pip.conf"),
            host.variable("PIP_CONFIG_FILE").and_then(|path| file(&path)).unwrap_or_default(),
        ]
        .join("\n");

        let mut found = Self::default();
        found.add_npm(&host, &npmrc);
        found.add_python(&host, &pip_conf);
        found.add_go(&host);
        found.add_cargo(&host);
        found.add_bundler(&host);
        found.add_maven(&host);
        found.add_proxies(&host);
        found.add_certificates(&host, last(&npmrc, "cafile").into_iter().chain(last(&pip_conf, "cert")));
        found
    }

    fn add_npm(&mut self, host: &Host, npmrc: &str) {
        let mut mirrors: BTreeMap<&str, String> = settings(npmrc)
            .filter(|(key, _)| pattern!(r"^(@[\w.-]+:)?registry$").is_match(key))
            .filter_map(|(key, url)| Some((key, without_credentials(url)?)))
            .collect();
        mirrors.extend(
            host.either_case("npm_config_registry")
                .and_then(|url| Some(("registry", without_credentials(&url)?))),
        );
        // As npm's global config, which the project's own `.npmrc` outranks.
        self.files.insert(NPMRC.into(), mirrors.iter().map(|(key, url)| format!("{key}={url}/\n")).collect());
        self.set(&["npm_config_globalconfig"], Some(NPMRC.to_owned()));
        self.set(&["COREPACK_NPM_REGISTRY"], mirrors.remove("registry"));
    }

    fn add_python(&mut self, host: &Host, pip_conf: &str) {
        let setting = |names: &[&str], key| {
            names.iter().find_map(|name| host.variable(name)).or_else(|| last(pip_conf, key))
        };
        let index = setting(&["UV_DEFAULT_INDEX", "UV_INDEX_URL", "PIP_INDEX_URL"], "index-url");
        self.set(&["UV_DEFAULT_INDEX", "PIP_INDEX_URL"], index.and_then(|url| without_credentials(&url)));
        let names = ["UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"];
        let extra = setting(&names, "extra-index-url").unwrap_or_default();
        self.set(
            &names,
            Some(extra.split_whitespace().filter_map(without_credentials).collect::<Vec<_>>().join(" ")),
        );
    }

    fn add_go(&mut self, host: &Host) {
        let proxies = host.variable("GOPROXY").unwrap_or_default();
        let proxies = proxies.split([',', '|']).filter_map(|entry| {
            if entry.contains("://") { without_credentials(entry) } else { Some(entry.to_owned()) }
        });
        self.set(&["GOPROXY"], Some(proxies.collect::<Vec<_>>().join(",")));
        for name in ["GOSUMDB", "GONOSUMDB"] {
            self.set(&[name], host.variable(name).filter(|value| !value.contains('@')));
        }
    }

    fn add_cargo(&mut self, host: &Host) {
        let path = host.variable("CARGO_HOME").map(|home| format!("{home}/config.toml"));
        let config: toml::Table = host.file_at(path, ".cargo/config.toml").parse().unwrap_or_default();
        let field = |table: &str, name: &str, key: &str| config.get(table)?.get(name)?.get(key)?.as_str();
        let mirror = field("source", "crates-io", "replace-with")
            .and_then(|name| field("source", name, "registry").or(field("registries", name, "index")));
        if let Some(url) = mirror.and_then(without_credentials) {
            let url = toml::Value::from(url + "/");
            let text =
                format!("[source.crates-io]\nreplace-with = 'mirror'\n[source.mirror]\nregistry = {url}\n");
            self.files.insert(CARGO_CONFIG.into(), text);
        }
    }

    fn add_bundler(&mut self, host: &Host) {
        let config = host.file_at(host.variable("BUNDLE_USER_CONFIG"), ".bundle/config");
        let in_config = config.lines().filter_map(|line| line.split_once(": "));
        for (name, url) in
            in_config.chain(host.variables.iter().map(|(name, url)| (name.as_str(), url.as_str())))
        {
            // The name holds the address of the source that is mirrored.
            if name.starts_with("BUNDLE_MIRROR__") && !name.contains(['@', '=']) {
                self.set(&[name], without_credentials(url));
            }
        }
    }

    fn add_maven(&mut self, host: &Host) {
        let settings = host.file_at(None, ".m2/settings.xml");
        let Ok(document) = roxmltree::Document::parse(&settings) else { return };
        let mirrors =
            document.descendants().filter(|node| node.tag_name().name() == "mirror").filter_map(|mirror| {
                let field = |name| mirror.children().find(|child| child.tag_name().name() == name)?.text();
                let (id, of, url) = (field("id")?, field("mirrorOf")?, without_credentials(field("url")?)?);
                Some(maud::html! { mirror { id { (id) } mirrorOf { (of) } url { (url) } } }.into_string())
            });
        let mirrors: String = mirrors.collect();
        self.files
            .insert(MAVEN_SETTINGS.into(), format!("<settings><mirrors>{mirrors}</mirrors></settings>\n"));
    }

    fn add_proxies(&mut self, host: &Host) {
        for name in ["http_proxy", "https_proxy"] {
            let with_scheme = host
                .either_case(name)
                .map(|proxy| if proxy.contains("://") { proxy } else { format!("http://{proxy}") });
            self.set(&[name, &name.to_uppercase()], with_scheme.and_then(|url| without_credentials(&url)));
        }
        self.set(&["no_proxy", "NO_PROXY"], host.either_case("no_proxy"));
    }

    fn add_certificates(&mut self, host: &Host, configured: impl Iterator<Item = String>) {
        let named =
            CERTIFICATE_VARIABLES.into_iter().filter_map(|name| host.variable(name)).chain(configured);
        let bundles: BTreeSet<String> = named.chain(SYSTEM_BUNDLES.map(str::to_owned)).collect();
        let bundles: Vec<String> = bundles.iter().filter_map(|path| (host.file)(path)).collect();
        // Certificates only: a PEM file can hold a private key too.
        let blocks = bundles.iter().flat_map(|bundle| bundle.split("-----BEGIN CERTIFICATE-----").skip(1));
        let bodies: BTreeSet<&str> =
            blocks.filter_map(|block| Some(block.split_once("-----END CERTIFICATE-----")?.0)).collect();
        if !bodies.is_empty() {
            let pem = bodies
                .iter()
                .map(|body| format!("-----BEGIN CERTIFICATE-----{body}-----END CERTIFICATE-----\n"));
            self.files.insert(CERTIFICATES.into(), pem.collect());
            self.set(&CERTIFICATE_VARIABLES, Some(CERTIFICATES.to_owned()));
        }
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
        let variables = [
            ("BUNDLE_MIRROR__ALL", "https://SECRET@gems.example"),
            ("BUNDLE_GEMS__EXAMPLE", "me:SECRET"),
            ("HOME", "/h"),
            ("HTTPS_PROXY", "me:SECRET@proxy:3128"),
            ("PIP_CERT", "/ca.pem"),
            ("NPM_TOKEN", "SECRET"),
        ]
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .into();
        let files = table(&[
            (
                "/h/.npmrc",
                "registry = https://me:SECRET@npm.example/\n@a:registry=https://a.example/?key=SECRET\n//npm.example/:_authToken=SECRET",
            ),
            (
                "/h/.cargo/config.toml",
                "source.crates-io.replace-with = 'm'\nregistries.m = { index = 'sparse+https://me:SECRET@crates.example/i/', token = 'SECRET' }",
            ),
            (
                "/h/.m2/settings.xml",
                "<settings><password>SECRET</password><mirror><id>m</id><mirrorOf>*</mirrorOf><url>https://SECRET@m.example</url></mirror></settings>",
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
        assert_eq!(found.env["BUNDLE_MIRROR__ALL"], "https://gems.example");
        assert!(found.files[&PathBuf::from(CARGO_CONFIG)].contains("\"sparse+https://crates.example/i/\""));
        assert!(
            found.files[&PathBuf::from(MAVEN_SETTINGS)]
                .contains("<mirrorOf>*</mirrorOf><url>https://m.example</url>")
        );
        assert_eq!(found.env["https_proxy"], "http://proxy:3128");
        assert!(found.files[&PathBuf::from(CERTIFICATES)].contains("AAAA"));
    }
}
