//! Which answers of a registry may be shared between runs. Maven Central throttles addresses that many share.

use std::time::Duration;

use super::egress::Forward;
use crate::text::pattern;

const RELEASED_FILE: Duration = Duration::from_secs(7 * 86_400);
/// A pull request may come minutes after the release that it is about.
const LIST_OF_RELEASES: Duration = Duration::from_secs(60);

/// `None` for what is fetched anew each time: all that needs a login or comes from a registry that is not `public`,
/// and the lists of npm and PyPI, which differ by `Accept` at one address.
pub fn life(forward: &Forward, mut public: impl Iterator<Item = &'static str>) -> Option<Duration> {
    let Forward { url, login: None } = forward else { return None };
    let path =
        public.find_map(|registry| url.strip_prefix(registry.trim_end_matches('/'))?.strip_prefix('/'))?;
    let released = pattern!(
        r"/(-/[^/]+\.tgz|@v/v[^/]+\.(mod|zip)|[^/]+/[^/]+\.(jar|pom|module|whl|tar\.gz|crate|conda)(\.(sha\d+|md5|metadata))?|[^/]+\.gem)$"
    );
    match path {
        _ if path.contains(['?', '#']) || path.contains("SNAPSHOT") => None,
        _ if pattern!(r"/maven-metadata\.xml(\.\w+)?$").is_match(path) => Some(LIST_OF_RELEASES),
        // An npm package's name may end like a file's.
        _ if url.starts_with("https://registry.") && !path.contains("/-/") => None,
        _ => released.is_match(path).then_some(RELEASED_FILE),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sandbox::egress::Login;

    #[test]
    fn only_public_files_that_never_change_are_kept_long_and_nothing_with_a_login() {
        let public = [
            "https://repo1.maven.org/",
            "https://registry.npmjs.org",
            "https://pypi.org/",
            "https://proxy.golang.org/",
        ];
        for (url, expected) in [
            ("https://repo1.maven.org/maven2/a/b/1/b-1.jar", Some(RELEASED_FILE)),
            ("https://repo1.maven.org/maven2/a/b/1/b-1.pom.sha1", Some(RELEASED_FILE)),
            ("https://repo1.maven.org/maven2/a/b/maven-metadata.xml", Some(LIST_OF_RELEASES)),
            ("https://repo1.maven.org/maven2/a/b/1-SNAPSHOT/b-1-SNAPSHOT.jar", None),
            ("https://repo1.maven.org/maven2/a/b/1/b-1.jar?token=x", None),
            ("https://repo1.maven.org.example/maven2/a/b/1/b-1.jar", None),
            ("https://mirror.example/maven2/a/b/1/b-1.jar", None),
            ("https://registry.npmjs.org/ms/-/ms-2.1.3.tgz", Some(RELEASED_FILE)),
            ("https://registry.npmjs.org/ms", None),
            ("https://registry.npmjs.org/@scope/a.gem", None),
            ("https://pypi.org/simple/six/", None),
            ("https://proxy.golang.org/a.example/b/@v/v1.0.0.zip", Some(RELEASED_FILE)),
            ("https://proxy.golang.org/a.example/b/@v/list", None),
        ] {
            let with = |login| life(&Forward { url: url.to_owned(), login }, public.into_iter());
            assert_eq!(
                (with(None), with(Some(Login::authorization(String::new())))),
                (expected, None),
                "{url}"
            );
        }
    }
}
