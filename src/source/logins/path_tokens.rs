//! Tells a token in a registry's path, as Gemfury and Cloudsmith have them, from the names around it.

use crate::text::{pattern, sha256};

/// Its letters and digits make no words.
fn is_token(segment: &str) -> bool {
    let word = pattern!(
        r"^([A-Za-z]{0,15}|[a-z]{0,20}([A-Z][a-z]{2,19})+|\d{1,12}|([A-Z]{0,5}|[A-Z]?[a-z]{1,15}|([A-Z][a-z]{2,19})+)\d{1,4}[a-z]{0,2})$"
    );
    segment.len() >= 8
        && !segment.contains(['$', '{', '%'])
        && !pattern!("^hidden-[0-9a-f]{4}$").is_match(segment)
        && !segment.split(['-', '_', '.', '@', '+', '~']).all(|part| word.is_match(part))
}

fn segments(url: &str) -> Vec<&str> {
    url.split(['?', '#']).next().unwrap_or_default().split('/').skip(3).collect()
}

/// Hiding a name by mistake would make the registry unreachable.
pub fn in_repository(url: &str) -> Vec<&str> {
    let segments = segments(url);
    // Azure names a project by a GUID.
    let is_azure = segments.contains(&"_packaging");
    segments.into_iter().filter(|segment| !is_azure && is_token(segment)).collect()
}

/// Also those that may be one. The gateway puts them back, so hiding too much costs little.
pub fn in_own_config(url: &str) -> Vec<&str> {
    let (sure, telling) = (in_repository(url), pattern!("(?i)token|secret|^[^-_.]{16,}$|([-_][^-_]*){4}"));
    segments(url).into_iter().filter(|segment| sure.contains(segment) || telling.is_match(segment)).collect()
}

/// The same wherever the token is met, and too short to tell anything of it.
pub fn stand_in(token: &str) -> String {
    format!("hidden-{:.4}", sha256(token))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_names_of_real_registries_are_no_tokens() {
        for path in [
            "artifactory/api/npm/npm-virtual",
            "repository/maven-snapshots",
            "content/repositories/libs-release-local",
            "api/v4/projects/48211093/packages/pypi/simple",
            "whl/nightly/rocm5.4.2/cu118/torch-2.1.0+cu121",
            "MyCompany/WebShop/_packaging/Feed/npm/registry",
            "root/pypi/+simple",
            "public/OpenTelemetry/maven2",
            "${NPM_TOKEN}/team",
            "WeTransfer/PrefectHQ/PyPI-proxy/NPM-PROXY-VIRTUAL",
            "hidden-d1a3",
        ] {
            assert_eq!(in_repository(&format!("https://a1B2c3D4e5.example/{path}/")), [""; 0]);
        }
    }

    #[test]
    fn random_tokens_are_found() {
        let mut random = fastrand::Rng::with_seed(7);
        for (alphabet, length) in [("a-zA-Z0-9", 16), ("0-9a-f", 32), ("a-z0-9", 20)] {
            let allowed = regex_lite::Regex::new(&format!("[{alphabet}]")).unwrap();
            let letters: Vec<char> =
                ('0'..='z').filter(|letter| allowed.is_match(&letter.to_string())).collect();
            for _ in 0..300 {
                let token: String = (0..length).map(|_| *random.choice(&letters).unwrap()).collect();
                assert_eq!(in_own_config(&format!("https://a.example/{token}/team/simple")), [&token]);
            }
        }
    }
}
