//! Which of a sandbox's requests go to a registry, and with which login.

use serde::{Deserialize, Serialize};
use url::Url;

use super::{is_confidential, is_loopback};
use crate::fault::Fault;
use crate::text::pattern;

pub const STRANGER: &str = "this is no known package registry";
/// The only headers that pass from a sandbox. Any other could name another host or method, or carry a credential.
pub const FORWARDED_HEADERS: [&str; 7] =
    ["accept", "accept-encoding", "if-modified-since", "if-none-match", "if-range", "range", "user-agent"];

/// What a step may reach.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Access {
    Nothing,
    /// For public code: anyone can change what it installs, and read its logs.
    RegistriesWithoutTokens,
    Registries,
}

/// Not `Debug`, like those below that hold a secret.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Policy(pub Vec<Registry>);

#[derive(Clone, Serialize, Deserialize)]
pub struct Registry {
    pub prefix: Url,
    pub upstream: Url,
    pub paths: Paths,
    pub login: Option<Login>,
}

/// Which addresses below its prefix belong to a registry.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Paths {
    All,
    /// Packages' files, and Python's lists of them.
    Packages,
    /// What Go asks to find a repository, and git to clone it.
    Clones,
}

#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Login {
    pub header: String,
    pub value: String,
    /// Sent only where a request is turned away without it, as the host mostly serves public packages.
    pub is_spare: bool,
}

/// A redirect in the answer goes back to the sandbox, whose next request is judged afresh.
pub struct Forward {
    pub url: String,
    pub login: Option<Login>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    url: String,
    upstream: Option<String>,
    authorization: Option<String>,
}

fn folder(text: &str) -> Option<Url> {
    let url = Url::parse(&format!("{}/", text.trim_end_matches('/'))).ok()?;
    let is_plain = url.username().is_empty() && url.password().is_none();
    (is_web(&url) && is_plain && url.query().is_none() && url.fragment().is_none()).then_some(url)
}

fn is_web(url: &Url) -> bool {
    matches!(url.scheme(), "http" | "https")
}

/// Old lockfiles name registries by `http`, so ports 80 and 443 count as one.
pub fn is_same_server(one: &Url, other: &Url) -> bool {
    (one.host(), one.port()) == (other.host(), other.port())
}

fn invalid(why: &str) -> Fault {
    Fault::infrastructure(format!("TWINRUN_REGISTRIES is invalid: {why}"))
}

impl Login {
    pub fn authorization(value: String) -> Self {
        Self { header: "authorization".to_owned(), value, is_spare: false }
    }
}

impl Paths {
    fn include(self, url: &Url) -> bool {
        match self {
            Self::All => true,
            Self::Packages => {
                pattern!(r"(\.(tgz|whl|tar\.gz|zip|crate|metadata)|/download|/\+?simple/[^/]+/?)$")
                    .is_match(url.path())
            }
            Self::Clones => {
                url.query() == Some("go-get=1")
                    || url.path().ends_with("/git-upload-pack")
                    || (url.path().ends_with("/info/refs") && url.query() == Some("service=git-upload-pack"))
            }
        }
    }
}

impl Registry {
    pub fn at(prefix: Url) -> Self {
        Self { upstream: prefix.clone(), prefix, paths: Paths::All, login: None }
    }

    pub fn public(urls: impl Iterator<Item = &'static str>) -> impl Iterator<Item = Self> {
        urls.filter_map(folder).map(Self::at)
    }

    /// Reads TWINRUN_REGISTRIES. No message quotes it.
    pub fn listed(setting: Option<&str>) -> Result<Vec<Self>, Fault> {
        let entries: Vec<Entry> = serde_json::from_str(setting.unwrap_or("[]")).map_err(|_| {
            invalid(
                "it must be a JSON list of objects with `url`, and optionally `authorization` and `upstream`",
            )
        })?;
        entries.into_iter().map(Self::new).collect::<Result<_, _>>().map_err(invalid)
    }

    fn new(Entry { url, upstream, authorization }: Entry) -> Result<Self, &'static str> {
        let prefix = folder(&url).ok_or("`url` must be a web address, without credentials or a query")?;
        let upstream = folder(upstream.as_ref().unwrap_or(&url))
            .ok_or("`upstream` must be a web address, without credentials or a query")?;
        if authorization.as_ref().is_some_and(|value| !pattern!(r"^[ -~]+$").is_match(value)) {
            return Err("`authorization` must be one line of ASCII");
        }
        Ok(Self { prefix, upstream, paths: Paths::All, login: authorization.map(Login::authorization) })
    }

    /// A request never leaves less protected than it was made, nor than the registry is configured.
    fn address_of(&self, asked: &Url, rest: &str) -> String {
        let mut upstream = self.upstream.clone();
        if is_same_server(&upstream, asked) && (asked.scheme() == "https" || is_loopback(asked)) {
            upstream.set_scheme(asked.scheme()).ok();
        }
        let query = asked.query().map(|query| format!("?{query}")).unwrap_or_default();
        format!("{upstream}{rest}{query}")
    }
}

impl Policy {
    /// For containers. `setting` is TWINRUN_REGISTRIES.
    pub fn new(public: impl Iterator<Item = &'static str>, setting: Option<&str>) -> Result<Self, Fault> {
        let listed = Registry::listed(setting)?;
        if listed.iter().any(|one| one.prefix.scheme() != "https" || one.prefix.port().is_some()) {
            return Err(invalid("`url` must be an https address on port 443"));
        }
        if !listed.iter().all(|one| is_confidential(&one.upstream)) {
            return Err(invalid("`upstream` must be an https address"));
        }
        Ok(Self(Registry::public(public).chain(listed).collect()))
    }

    /// The error says why the request is refused.
    pub fn decide(&self, access: Access, method: &str, url: &str) -> Result<Forward, &'static str> {
        if access == Access::Nothing {
            return Err("this step has no network");
        }
        let url = Url::parse(url).ok().filter(is_web).ok_or(STRANGER)?;
        let matching: Vec<_> = (self.0.iter())
            .filter(|one| is_same_server(&one.prefix, &url) && one.paths.include(&url))
            .filter_map(|one| Some((one, url.path().strip_prefix(one.prefix.path())?)))
            .collect();
        let is_usable = |one: &Registry| access == Access::Registries || one.login.is_none();
        // The longest prefix, and of equals the last, which is a configured one.
        let best =
            matching.iter().filter(|(one, _)| is_usable(one)).max_by_key(|(one, _)| one.prefix.path().len());
        let Some((registry, rest)) = best else {
            return Err(if matching.is_empty() { STRANGER } else { "public code gets no private registry" });
        };
        if !matches!(method, "GET" | "HEAD") {
            return Err("only GET and HEAD requests pass");
        }
        // The parser has resolved plain `..` segments. A server may resolve disguised ones too.
        if pattern!(r"(?i)(^|/|%(25)*(2f|5c))(\.|%(25)*2e){2}($|[/;%])").is_match(rest) {
            return Err("the path leaves the registry");
        }
        Ok(Forward { url: registry.address_of(&url, rest), login: registry.login.clone() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CONFIGURED: &str = r#"[
        { "url": "https://npm.example/team", "authorization": "Bearer SECRET" },
        { "url": "https://pypi.org", "upstream": "https://mirror.example/pypi/", "authorization": "Basic SECRET" }
    ]"#;

    fn decide(access: Access, method: &str, url: &str) -> Result<(String, bool), &'static str> {
        let forward = Policy::new(crate::ecosystem::public_registries(), Some(CONFIGURED))
            .unwrap()
            .decide(access, method, url)?;
        Ok((forward.url, forward.login.is_some()))
    }

    #[test]
    fn reads_from_registries_pass_with_their_own_token_only() {
        for (url, sent, has_token) in [
            ("https://registry.npmjs.org/@a%2fb?x=1", "https://registry.npmjs.org/@a%2fb?x=1", false),
            ("http://me:pw@REGISTRY.npmjs.org:80/ms", "https://registry.npmjs.org/ms", false),
            ("https://npm.example/team/a..b", "https://npm.example/team/a..b", true),
            ("https://pypi.org//other.example/", "https://mirror.example/pypi//other.example/", true),
        ] {
            for method in ["GET", "HEAD"] {
                assert_eq!(decide(Access::Registries, method, url), Ok((sent.to_owned(), has_token)));
                assert!(decide(Access::Nothing, method, url).is_err());
            }
            for method in ["POST", "PUT", "DELETE", "CONNECT", "get"] {
                assert!(decide(Access::Registries, method, url).is_err(), "{method} {url}");
            }
        }
    }

    #[test]
    fn nothing_else_passes() {
        for url in [
            "https://git.example/a/b.git/info/refs",
            "https://registry.npmjs.org.other.example/",
            "https://registry.npmjs.org@other.example/",
            "https://registry.npmjs.org:8443/",
            "ftp://registry.npmjs.org/",
            "https://storage.googleapis.com/another-bucket/a",
            "https://npm.example/teammate/a",
            "https://npm.example/team/../admin",
            "https://npm.example/team/%2E%2e/admin",
            "https://npm.example/team/..%2Fadmin",
            "https://npm.example/team/a%5c%252e.%5cadmin",
            "https://npm.example/team/..;/admin",
            "no URL",
        ] {
            assert!(decide(Access::Registries, "GET", url).is_err(), "{url}");
        }
    }

    #[test]
    fn public_code_gets_no_token() {
        let public = |url| decide(Access::RegistriesWithoutTokens, "GET", url);
        assert_eq!(public("https://npm.example/team/a"), Err("public code gets no private registry"));
        assert_eq!(public("https://pypi.org/simple/"), Ok(("https://pypi.org/simple/".to_owned(), false)));
    }

    #[test]
    fn a_bad_setting_is_refused_without_quoting_it() {
        for setting in [
            r#""SECRET""#,
            r#"[{ "url": "https://a.example", "SECRET": "" }]"#,
            r#"[{ "url": "http://a.example", "authorization": "SECRET" }]"#,
            r#"[{ "url": "https://SECRET@a.example" }]"#,
            r#"[{ "url": "https://a.example", "upstream": "http://b.example" }]"#,
            r#"[{ "url": "https://a.example", "authorization": "SECRET\n" }]"#,
        ] {
            assert!(
                !Policy::new(crate::ecosystem::public_registries(), Some(setting))
                    .err()
                    .unwrap()
                    .message
                    .contains("SECRET"),
                "{setting}"
            );
        }
    }
}
