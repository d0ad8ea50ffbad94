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
        let setting = pattern!(
            r#"(?ix) (registry|registryServer|index|index[-_]url|find-links|^\s*-[if]|^\s*source|^\s*remote|GOPROXY)
            ["']? [\s=:(]+ ["']? (?:sparse\+|registry\+)? (https?://[^\s"'<>,]+)
            | (?:url["']?\s*[=:]\s*["']|<url>\s*) (https?://[^\s"'<>]+/(?:simple|maven)/?) ["'<]"#
        );
        let text = decode(file);
        // Most lines of a lockfile have a package's address, and none of these words.
        let may_name_one = |line: &&str| {
            line.contains("://") && !pattern!("^\\W*(resolved|resolution|\\{ url)").is_match(line)
        };
        let mut seen = BTreeSet::new();
        for line in text.lines().filter(may_name_one).filter(|line| kind.counts(line) && seen.insert(*line)) {
            let urls = setting.captures_iter(line).filter_map(|found| found.get(2).or(found.get(3)));
            let tokens = urls
                .filter(|url| !url.as_str().ends_with(".git"))
                .flat_map(|url| path_tokens::in_repository(url.as_str()));
            let room = MOST_PATH_TOKENS.saturating_sub(self.path_tokens.len());
            self.path_tokens.extend(tokens.take(room).map(str::to_owned));
        }
    }

    /// `None` when it holds no login.
    pub fn clean(&self, kind: Kind, file: &[u8]) -> Option<String> {
        let text = decode(file);
        let cleaned = match kind {
            Kind::Logins => Cow::Borrowed(""),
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
            let userinfo = pattern!(r#"(?i)(https?\\?://)[^/\s"'<>?]*@|(ssh://[^/\s:@]+):[^/\s]*(@)"#);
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
            || pattern!(r"^[\s#]*(-[ief]\s*\S|--[a-z-]*(url|links|editable)|git\+|[\w.\[\],-]+\s*@\s*\S+://)")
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
    let element =
        pattern!(r"(?s)<(password|passphrase|privateKey)>.*?</\w+>|<(httpHeaders)>.*?</httpHeaders>");
    let text = element.replace_all(text, "<$1$2></$1$2>");
    let attribute = pattern!(r#"(?i)(key="\w*(?:password|apikey)"\s+value=")[^"]*"#);
    let text = attribute.replace_all(&text, "$1");
    let keyed = pattern!(
        r#"(?x) ( (?i: (?:token|password|passphrase|secret|_auth|authident|api[-_]?key|\bkey) (?:\.[\w-]+)? | \bBUNDLE_\S+? )
            ["']? (?: [\ \t]*=[\ \t]* | :[\ \t]+(?:[|>]-?\s+)? | :\n[\ \t]+ | "[\ \t]+ ) )
          ( "{3}(?s:.*?)"{3} | '{3}(?s:.*?)'{3} | "(?:[^"\\\n]|\\.)*" | '[^'\n]*' | \$\{[^}\n]*\} | [^\s{\[][^\s}]* (?:[\ \t]+[^\s}\#-]+)? )
          | \?[\w-]+=[^\s"']*"#
    );
    let text = keyed.replace_all(&text, |found: &Captures| {
        // A URL's query is cleaned with the rest of it.
        let Some((key, value)) = found.get(1).zip(found.get(2)) else { return found[0].to_owned() };
        let (key, value) = (key.as_str(), value.as_str());
        let setting = key.split([' ', '=', '"']).next().unwrap_or_default().trim_end_matches(':');
        if key.starts_with("BUNDLE_") && !is_bundler_login(setting) {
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
    let sources = pattern!(r"^\s*\[+[\w.]*\b(source|index|repository)\b");
    in_tables(
        &in_block.replace_all(text, "$1\"\""),
        sources,
        pattern!(r#"(password\s*=\s*)("[^"]*"|'[^']*')"#),
    )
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
