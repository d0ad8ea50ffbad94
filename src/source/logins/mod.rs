//! Takes the logins out of package managers' files, and leaves the rest as it is: the install needs that.

mod files;
pub mod path_tokens;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::BTreeSet;

use regex_lite::Captures;

use crate::evidence::Gap;
use crate::text::{decode, named, pattern};
pub use files::{Kind, kind_of};

/// A repository chooses them, and each is looked for in every file.
const MOST_PATH_TOKENS: usize = 32;

#[derive(Default)]
pub struct Cleaner {
    /// Those of the registries met so far. A lockfile repeats them where nothing tells them from a package's name.
    pub path_tokens: BTreeSet<String>,
}

/// Bundler names a login after its source, with `__` for each dot, as it does its other settings.
pub fn is_bundler_login(key: &str) -> bool {
    pattern!(r"^BUNDLE_(.*__|HTTPS?://|LOCALHOST$)").is_match(key)
        && !pattern!(r"^BUNDLE_(MIRROR|BUILD|LOCAL|GEM|GITHUB__HTTPS)(__|$)").is_match(key)
}

pub fn note(files: impl IntoIterator<Item = impl std::fmt::Display>) -> Gap {
    Gap::noted(format!(
        "The credentials in {} stayed out of the sandbox. An install gets only the logins of the user who runs it, \
         from their own config or from TWINRUN_REGISTRIES.",
        named(files)
    ))
}

impl Cleaner {
    pub fn learn(&mut self, kind: Kind, file: &[u8]) {
        let naming = pattern!(
            r#"(?i)(registry|index|index[-_]url|find-links)["']?[\s=:]|^\W*(-[if]|source|remote:)[\s(]+["']?http|/(simple|maven)/?["'<]"#
        );
        let by_host = pattern!(r"(?:\.fury\.io|dl\.cloudsmith\.io|anaconda\.org/t)/[^/\s]+/");
        let (text, mut seen, mut is_in_sources) = (decode(file), BTreeSet::new(), false);
        for line in text.lines() {
            if line.starts_with('[') {
                is_in_sources = sources_header().is_match(line);
            }
            if !line.contains("://") || !kind.counts(line) {
                continue;
            }
            let is_hosted =
                ["fury.io/", "cloudsmith.io/", "anaconda.org/"].iter().any(|host| line.contains(host));
            let hosted = is_hosted.then(|| by_host.find(line)).flatten();
            let hosted = hosted.map(|found| format!("https://{}", found.as_str()));
            // Most lines of a lockfile have a package's address, whose path may look like anything.
            let is_package = || pattern!(r"^\W*(resolved|resolution|tarball|url|sdist)\b").is_match(line);
            let names_one = is_in_sources
                || (!is_package() && seen.insert(line) && (kind == Kind::Settings || naming.is_match(line)));
            let urls =
                names_one.then(|| pattern!(r#"https?://[^\s"'<>,]+"#).find_iter(line)).into_iter().flatten();
            let is_code = pattern!(r"\.git\b|^\w+://([^/]*@)?(github\.com|gitlab\.com|bitbucket\.org)/");
            let urls =
                urls.map(|url| url.as_str()).filter(|url| !is_code.is_match(url)).chain(hosted.as_deref());
            let room = MOST_PATH_TOKENS.saturating_sub(self.path_tokens.len());
            self.path_tokens.extend(urls.flat_map(path_tokens::in_repository).take(room).map(str::to_owned));
        }
    }

    /// `None` when it holds no login.
    pub fn clean(&self, kind: Kind, file: &[u8]) -> Option<String> {
        let text = decode(file);
        let cleaned = match kind {
            Kind::Logins => Cow::Borrowed(""),
            Kind::Netrc => pattern!(r#"(\bpassword\s+)("[^"\n]*"|\S+)"#).replace_all(&text, "${1}removed"),
            _ if is_store_of_logins(&text) => Cow::Borrowed("{}\n"),
            Kind::Settings => without_secret_values(&text).into(),
            Kind::Manifest => without_sources_passwords(&text).into(),
            Kind::MaybeRequirements => Cow::Borrowed(&*text),
        };
        let lines =
            cleaned.split_inclusive('\n').map(|line| match line.contains("://") && kind.counts(line) {
                true => Cow::Owned(self.without_logins_in_urls(line)),
                false => Cow::Borrowed(line),
            });
        Some(lines.collect::<String>()).filter(|cleaned| *cleaned != text)
    }

    fn without_logins_in_urls(&self, line: &str) -> String {
        let mut line = line.to_owned();
        if line
            .split("://")
            .skip(1)
            .any(|rest| rest.split('/').next().is_some_and(|server| server.contains('@')))
        {
            // `git@` alone is ssh's user. A password may hold an `@`, so the last one ends it.
            let userinfo =
                pattern!(r#"(?i)(https?\\?://)[^/\s"'<>?:]*(?::[^/\s"<>]*)?@|(ssh://[^/\s:@]+):[^/\s]*(@)"#);
            line = userinfo.replace_all(&line, "$1$2$3").into_owned();
        }
        if line.contains('?') {
            let parameter = pattern!(
                r#"(?i)([?&]|&amp;)([\w-]*(?:token|key|secret|password|signature|credential)|sig|auth)=[^&\s"'<>#\\]+"#
            );
            line = parameter.replace_all(&line, "$1$2=").into_owned();
        }
        for token in &self.path_tokens {
            if line.contains(token) {
                line = line.replace(&format!("/{token}"), &format!("/{}", path_tokens::stand_in(token)));
            }
        }
        line
    }
}

impl Kind {
    fn counts(self, line: &str) -> bool {
        self != Self::MaybeRequirements
            || pattern!(r"^[\s#]*(-[iefrc]\s*\S|--[a-z-]*(url|links|editable|requirement|constraint)|git\+|\S+\.(whl|tar\.gz|zip)\b|[\w.\[\],-]+\s*@\s*\S+://)")
                .is_match(line)
    }
}

/// Composer's or Docker's.
fn is_store_of_logins(text: &str) -> bool {
    pattern!(r#"^\s*\{\s*"(http-basic|bearer|(github|gitlab|bitbucket)-(oauth|token)|auths)"\s*:\s*\{"#)
        .is_match(text)
}

/// Empties them. A file with the key gone might no longer parse.
fn without_secret_values(text: &str) -> String {
    let element = pattern!(
        r"(?s)(<[\w.-]*(?i:password|passphrase|privateKey|token)>)(?:\s*<!\[CDATA\[.*?(?:\]\]>|\z))?[^<]*"
    );
    let text = element.replace_all(text, "$1");
    let text = pattern!(r"(?s)(<httpHeaders>).*?(</httpHeaders>|\z)").replace_all(&text, "$1$2");
    let attribute = pattern!(r#"(?i)(key="\w*(?:password|apikey)"\s+value=")[^"]*"#);
    let text = attribute.replace_all(&text, "$1");
    let text = pattern!(r"(-D[\w.-]*(?i:password|token|secret)=)\S*").replace_all(&text, "$1");
    let in_braces = pattern!(r#"([{,] *npmAuth(?:Token|Ident): +)[^\s"'$][^\s,}]*"#);
    let text = in_braces.replace_all(&text, "$1\"\"");
    // The word starts a key or a part of one, so `tiktoken` is none. Queries are cleaned with their URLs, and Cargo's
    // `[env]` is for the tests.
    let keyed = pattern!(
        r#"(?mx) ( (?: (?:\b|_) (?i:(?:auth)?token|password|passphrase|pass|secret|auth|api[-_]?key) | [._](?i:key)
                    | Token | Password | Passphrase | Pass | Secret | AuthIdent | ApiKey | \bBUNDLE_\S+? ) (?:\.[\w-]+)? ["']?
                  (?: [\ \t]*=[\ \t]* | :[\ \t]+(?:[|>]-?\s+)? | :\n[\ \t]+ )
               | _(?:authToken|auth|password) "? [\ \t]+ | ^[\w.]*(?:Password|Token): )
          ( "{3}(?s:.*?)(?:"{3}|\z) | '{3}(?s:.*?)(?:'{3}|\z) | "(?:[^"\\\n]|\\.)*" | '[^'\n]*' | [^\s{\[=][^\n]* )
          | \?[\w-]+=[^\s"']* | ^\[env\][^\[]*"#
    );
    let text = keyed.replace_all(&text, |found: &Captures| {
        let Some((key, value)) = found.get(1).zip(found.get(2)) else { return found[0].to_owned() };
        let (key, value) = (key.as_str(), value.as_str());
        let setting = key.split([' ', '=', '"']).next().unwrap_or_default().trim_end_matches(':');
        let is_no_secret = pattern!(
            r#"^["']?([\^~<>=]*\d+\.[\d.x]+|\*|true|false|(catalog|workspace|npm):\S*)["']?$|^-[-A-Za-z]"#
        );
        let is_flag_or_range = is_no_secret.is_match(value) && !key.ends_with('=');
        if is_flag_or_range || (key.starts_with("BUNDLE_") && !is_bundler_login(setting)) {
            return found[0].to_owned();
        }
        let is_quoted = value.starts_with(['"', '\'']) || !key.contains('=');
        format!("{}{}", pattern!(r"[|>]-?\s+$").replace(key, ""), if is_quoted { "\"\"" } else { "" })
    });
    // Yarn would refuse to ask without a login, which the gateway adds.
    let text = pattern!(r"(npmAlwaysAuth: *)true").replace_all(&text, "${1}false");
    in_tables(&text, pattern!(r"^\s*\[(pypi-token|http-basic)\b"), pattern!(r#"(=\s*)("[^"]*"|'[^']*')"#))
}

/// Those that stand beside a source's URL: in a table of PDM's or Pipenv's, or in Gradle's `credentials` block.
fn without_sources_passwords(text: &str) -> String {
    if !text.contains("password") {
        return text.to_owned();
    }
    let in_block = pattern!(r#"(credentials[^{}\n]*\{[^{}]*?password[\s=(]+)("[^"$\n]*"|'[^'\n]*')"#);
    in_tables(
        &in_block.replace_all(text, "$1\"\""),
        sources_header(),
        pattern!(r#"(password\s*=\s*)("[^"]*"|'[^']*')"#),
    )
}

fn sources_header() -> &'static regex_lite::Regex {
    pattern!(r"^\s*\[+[\w.]*\b(source|index|repository)\b")
}

/// Empties each `value`, after its first group, in the TOML tables with such a `header`.
fn in_tables(text: &str, header: &regex_lite::Regex, value: &regex_lite::Regex) -> String {
    let mut is_inside = false;
    let lines = text.split_inclusive('\n').map(|line| {
        if line.trim_start().starts_with('[') {
            is_inside = header.is_match(line);
        }
        if is_inside { value.replace_all(line, "$1\"\"") } else { line.into() }
    });
    lines.collect()
}
