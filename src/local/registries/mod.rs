//! The user's mirrors, logins, proxies and certificate authorities, from where their package managers read them.
//! A sandbox is told the addresses. The logins go to the gateway alone.
//!
//! Nothing here comes from a repository, so none can name a host that gets a login.

mod bundler;
mod cargo;
mod go;
mod maven;
mod netrc;
mod npm;
mod python;
#[cfg(test)]
mod tests;
mod user;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use percent_encoding::percent_decode_str;
use url::Url;

use super::gateway::{self, Authority, HiddenPath, Proxies, Rules, Seal};
use crate::ecosystem::public_registries;
use crate::sandbox::egress::{Login, Paths, Policy, Registry, is_same_server};
use crate::sandbox::{CERTIFICATE_VARIABLES, CERTIFICATES};
use crate::source::logins::path_tokens;
use crate::text::pattern;
use user::User;

const SYSTEM_BUNDLES: [&str; 3] =
    ["/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt", "/etc/ssl/cert.pem"];

type Reader = fn(&User, &mut Found);

/// By the ecosystem's name.
const READERS: [(&str, Reader); 6] = [
    ("bundler", bundler::read),
    ("cargo", cargo::read),
    ("go", go::read),
    ("maven", maven::read),
    ("npm", npm::read),
    ("python", python::read),
];

pub struct Registries {
    pub env: BTreeMap<String, String>,
    /// Texts by their path in the sandbox.
    pub files: BTreeMap<PathBuf, String>,
    found: BTreeMap<&'static str, Found>,
    /// Those of TWINRUN_REGISTRIES.
    listed: Vec<Registry>,
    proxies: Proxies,
    trusted: String,
    authority: Authority,
}

/// Whose command it is.
#[derive(Clone, Copy)]
pub enum Client<'a> {
    /// Anyone can change what it installs, and may read its logs.
    PublicCode,
    /// Of this ecosystem.
    PrivateCode(&'a str),
    ImageBuild,
}

/// What the user's config says for one ecosystem.
#[derive(Default)]
struct Found {
    env: BTreeMap<String, String>,
    files: BTreeMap<PathBuf, String>,
    /// Every registry that it names.
    named: Vec<Url>,
    logins: Vec<Registry>,
    hidden_paths: Vec<HiddenPath>,
    /// The paths of more certificate authorities.
    bundles: Vec<String>,
}

fn basic(user: &str, password: &str) -> Login {
    Login::authorization(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

/// As a URL has it: `USER:PASSWORD` or a token alone, percent-encoded.
fn basic_from_userinfo(userinfo: &str) -> Login {
    let (user, password) = userinfo.split_once(':').unwrap_or((userinfo, ""));
    basic(&percent_decode_str(user).decode_utf8_lossy(), &percent_decode_str(password).decode_utf8_lossy())
}

/// A web address as a folder, without its login and query; and that login.
fn parse(address: &str) -> Option<(Url, Option<Login>)> {
    let mut url = Url::parse(address.trim().trim_matches(['"', '\''])).ok()?;
    let userinfo = format!("{}:{}", url.username(), url.password().unwrap_or_default());
    url.set_username("").and(url.set_password(None)).ok()?;
    url.set_query(None);
    url.set_fragment(None);
    url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
    let login = (userinfo != ":").then(|| basic_from_userinfo(&userinfo));
    // Maven's own settings name this address for a mirror that blocks.
    (matches!(url.scheme(), "http" | "https") && url.host_str() != Some("0.0.0.0")).then_some((url, login))
}

fn root_of(url: &Url) -> Url {
    let mut root = url.clone();
    root.set_path("/");
    root
}

impl Found {
    /// Takes in a registry's address, and returns it as a sandbox may see it, without the last slash.
    fn registry(&mut self, address: &str) -> Option<String> {
        let (url, login) = parse(address)?;
        login.into_iter().for_each(|login| self.login(&url, login));
        let real: Vec<&str> = url.as_str().split('/').collect();
        let tokens = path_tokens::in_own_config(url.as_str());
        let shown: Vec<String> = (real.iter())
            .map(|&part| if tokens.contains(&part) { path_tokens::stand_in(part) } else { part.to_owned() })
            .collect();
        if let Some(last) = real.iter().rposition(|part| tokens.contains(part)) {
            let (real, shown) = (real.get(..=last)?.join("/") + "/", shown.get(..=last)?.join("/") + "/");
            self.hidden_paths.push(HiddenPath {
                shown,
                real,
                is_login: !path_tokens::in_repository(url.as_str()).is_empty(),
            });
        }
        self.named.push(url);
        Some(shown.join("/").trim_end_matches('/').to_owned())
    }

    /// For what is below `url`, and for packages' files on the same server. A later login outranks an earlier one.
    fn login(&mut self, url: &Url, login: Login) {
        let is_public = Registry::public(public_registries()).any(|one| is_same_server(&one.prefix, url));
        let login = Login { is_spare: login.is_spare || is_public, ..login };
        self.login_for(root_of(url), Paths::Packages, login.clone());
        self.login_for(url.clone(), Paths::All, login);
    }

    fn login_for(&mut self, prefix: Url, paths: Paths, login: Login) {
        self.logins.push(Registry { paths, login: Some(login), ..Registry::at(prefix) });
    }

    fn set(&mut self, names: &[&str], value: Option<String>) {
        let Some(value) = value.filter(|value| !value.is_empty()) else { return };
        self.env.extend(names.iter().map(|name| ((*name).to_owned(), value.clone())));
    }
}

/// The tokens in the paths of the user's registries. Package managers copy them into lockfiles.
pub fn path_tokens_of_this_host() -> BTreeSet<String> {
    let found = found_for(&User::of_this_host(), &[]);
    let urls = found.values().flat_map(|found| &found.named);
    urls.flat_map(|url| path_tokens::in_repository(url.as_str())).map(str::to_owned).collect()
}

fn found_for(user: &User, listed: &[Registry]) -> BTreeMap<&'static str, Found> {
    let read = |(ecosystem, read): (&'static str, Reader)| {
        // So that a login for a host finds the port and the path that the user has listed.
        let named = listed.iter().map(|registry| registry.prefix.clone()).collect();
        let mut found = Found { named, ..Found::default() };
        read(user, &mut found);
        (ecosystem, found)
    };
    READERS.map(read).into()
}

impl Registries {
    pub fn of_this_host() -> Result<Self> {
        Self::read(&User::of_this_host())
    }

    fn read(user: &User) -> Result<Self> {
        let listed = Registry::listed(user.variable("TWINRUN_REGISTRIES").as_deref())?;
        let found = found_for(user, &listed);
        let trusted = certificates(user, found.values().flat_map(|found| found.bundles.clone()));
        let mut env: BTreeMap<_, _> = found.values().flat_map(|found| found.env.clone()).collect();
        env.extend(CERTIFICATE_VARIABLES.map(|name| (name.to_owned(), CERTIFICATES.to_owned())));
        // Registries are reached without a proxy's quirks, as the gateway takes direct connections too.
        let registries = Registry::public(public_registries()).map(|registry| registry.prefix);
        let direct: BTreeSet<_> = registries.filter_map(|url| url.host_str().map(str::to_owned)).collect();
        let (proxy, direct) = (format!("http://{}:80", gateway::ADDRESS), Vec::from_iter(direct).join(","));
        for (name, value) in [("http_proxy", &proxy), ("https_proxy", &proxy), ("no_proxy", &direct)] {
            env.extend([name.to_owned(), name.to_uppercase()].map(|name| (name, value.clone())));
        }
        let proxy = |name| {
            user.either_case(name)
                .or_else(|| user.either_case("all_proxy").filter(|url| url.starts_with("http:")))
                .unwrap_or_default()
        };
        let exceptions = user.either_case("no_proxy").unwrap_or_default();
        Ok(Self {
            files: found.values().flat_map(|found| found.files.clone()).collect(),
            proxies: Proxies { http: proxy("http_proxy"), https: proxy("https_proxy"), exceptions },
            authority: Authority::new()?,
            env,
            found,
            listed,
            trusted,
        })
    }

    pub fn rules_for(&self, client: Client, is_sealed: bool) -> Rules {
        let gets_logins_of = |ecosystem: &str| match client {
            Client::PublicCode => false,
            Client::PrivateCode(own) => own == ecosystem,
            Client::ImageBuild => true,
        };
        let own =
            || self.found.iter().filter(|(ecosystem, _)| gets_logins_of(ecosystem)).map(|(_, found)| found);
        let is_listed = |url: &&Url| self.listed.iter().any(|registry| registry.prefix == **url);
        // A registry's files are often elsewhere on its server.
        let named =
            self.found.values().flat_map(|found| &found.named).filter(|url| !is_listed(url)).map(root_of);
        let mut registries: Vec<_> =
            Registry::public(public_registries()).chain(named.map(Registry::at)).collect();
        let (plain, with_login): (Vec<_>, Vec<_>) = self.listed.iter().partition(|one| one.login.is_none());
        registries.extend(plain.into_iter().chain(own().flat_map(|found| &found.logins)).cloned());
        registries.extend(with_login.into_iter().filter(|_| !matches!(client, Client::PublicCode)).cloned());
        let hidden_paths = self.found.iter().flat_map(|(ecosystem, found)| {
            found.hidden_paths.iter().filter(|path| !path.is_login || gets_logins_of(ecosystem))
        });
        let hidden_paths: Vec<_> = hidden_paths.cloned().collect();
        let edits_requests =
            |registry: &Registry| registry.login.is_some() || registry.upstream != registry.prefix;
        let reads_requests = is_sealed || !hidden_paths.is_empty() || registries.iter().any(edits_requests);
        Rules {
            policy: Policy(registries),
            hidden_paths,
            proxies: self.proxies.clone(),
            trusted: self.trusted.clone(),
            authority: reads_requests.then(|| self.authority.clone()),
            seal: match client {
                _ if is_sealed => Seal::FromTheStart,
                Client::ImageBuild => Seal::Never,
                Client::PublicCode | Client::PrivateCode(_) => Seal::AtFirstLogin,
            },
        }
    }
}

/// Certificates only: a PEM file can hold a private key too.
fn certificates(user: &User, configured: impl Iterator<Item = String>) -> String {
    let named = CERTIFICATE_VARIABLES.into_iter().filter_map(|name| user.variable(name)).chain(configured);
    let paths: BTreeSet<String> = named.chain(SYSTEM_BUNDLES.map(str::to_owned)).collect();
    let bundles: Vec<String> = paths.iter().map(|path| user.file(path)).collect();
    let blocks = bundles.iter().flat_map(|bundle| bundle.split("-----BEGIN CERTIFICATE-----").skip(1));
    let bodies: BTreeSet<&str> =
        blocks.filter_map(|block| Some(block.split_once("-----END CERTIFICATE-----")?.0)).collect();
    bodies
        .iter()
        .map(|body| format!("-----BEGIN CERTIFICATE-----{body}-----END CERTIFICATE-----\n"))
        .collect()
}

/// As variables spell the name of a registry.
fn in_variable(name: &str) -> String {
    pattern!("[^A-Za-z0-9]").replace_all(name, "_").to_uppercase()
}
