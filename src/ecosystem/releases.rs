//! The order of a package's releases. Every ecosystem agrees on it for versions that are plain numbers.

use crate::text::pattern;

/// Its numbers without trailing zeros, and what follows them.
fn parts(version: &str) -> Option<(Vec<u64>, &str)> {
    let (_, [numbers, suffix]) = pattern!(r"^v?(\d+(?:\.\d+)*)([\w.+-]*)$").captures(version)?.extract();
    let mut numbers: Vec<u64> =
        numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    while numbers.pop_if(|last| *last == 0).is_some() {}
    Some((numbers, suffix))
}

pub fn newest<'a>(versions: impl IntoIterator<Item = &'a String>) -> Option<&'a String> {
    versions.into_iter().max_by_key(|version| parts(version).map(|(numbers, _)| numbers))
}

/// Those after `from` and before `to`, oldest first. Pre-releases are left out, and so are other flavours of a
/// release than that of `to`. `None` unless `to` is the later of two plain versions.
pub fn between(releases: &[String], from: &str, to: &str) -> Option<Vec<String>> {
    let ((low, old_flavour), (high, flavour)) = (parts(from)?, parts(to)?);
    let is_early = |suffix: &str| {
        pattern!(r"(?i)^[-.]?(a|b|m|rc|cr|alpha|beta|pre|dev|next|canary|snapshot|\d)([-.\d]|$)")
            .is_match(suffix)
    };
    let mut found: Vec<_> = (releases.iter())
        .filter_map(|release| Some((parts(release)?, release)))
        .filter(|((numbers, suffix), _)| {
            low < *numbers
                && *numbers < high
                && ["", "+incompatible", flavour, old_flavour].contains(suffix)
                && !is_early(suffix)
        })
        .map(|((numbers, suffix), release)| (numbers, suffix != flavour, release))
        .collect();
    found.sort();
    found.dedup_by(|next, kept| next.0 == kept.0);
    (low < high).then(|| found.into_iter().map(|(.., release)| release.clone()).collect())
}

/// The newest stable release after `installed`, of its flavour.
pub fn latest(releases: &[String], installed: &str) -> Option<String> {
    /// Some packages began with dates for versions, which would outrank all that came since.
    const LEAST_DATE: u64 = 19_000_000;
    let (numbers, flavour) = parts(installed)?;
    let ceiling = if numbers.first() < Some(&LEAST_DATE) { LEAST_DATE } else { u64::MAX };
    between(releases, installed, &format!("{ceiling}{flavour}"))?.pop()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn listed(releases: &str, from: &str, to: &str) -> Option<String> {
        let releases: Vec<String> = releases.split(' ').map(str::to_owned).collect();
        Some(between(&releases, from, to)?.join(" "))
    }

    #[test]
    fn the_latest_is_stable_newer_and_of_the_same_flavour() {
        let latest = |releases: &str, installed| {
            latest(&releases.split(' ').map(str::to_owned).collect::<Vec<_>>(), installed)
        };
        assert_eq!(latest("2.9 2.10 3.0-M1 20030203.000550", "2.4").unwrap(), "2.10");
        assert_eq!(latest("33.1-android 33.1-jre", "32.0-jre").unwrap(), "33.1-jre");
        assert_eq!(latest("20240303 20250107", "20231013").unwrap(), "20250107");
        assert_eq!((latest("1.0 2.0.0", "2.0"), latest("1.0", "main")), (None, None));
    }

    #[test]
    fn keeps_the_stable_releases_in_between_in_order() {
        let releases = "1.10.0 1.2 1.9.0 2.0.0-rc.1 2.0.0 1.3.0b1 1.0 --x 1.4;id 99999999999999999999999";
        assert_eq!(listed(releases, "1.0.0", "2.0.0").unwrap(), "1.2 1.9.0 1.10.0");
        assert_eq!(
            listed("20.0 23.1-android 23.1-jre 24.0-rc1", "19.0", "33.5.0-jre").unwrap(),
            "20.0 23.1-jre"
        );
        assert_eq!(
            listed("v3.2.2+incompatible v4.0.0 v5.0.0-rc.1", "v3.2.1+incompatible", "v5.2.2").unwrap(),
            "v3.2.2+incompatible v4.0.0"
        );
        assert_eq!(listed("1.5.0-beta.1", "1.0.0", "2.0.0-beta.1").unwrap(), "");
        assert_eq!((listed("1", "2.0", "1.0"), listed("1", "main", "2")), (None, None));
    }
}
