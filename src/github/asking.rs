//! How a pull request asks for an audit or a fix: by its title, a label, or a command in a comment.

use crate::audit::MOST_TARGETS;
use crate::text::{clip, pattern, printable};

pub fn claims_speed<'a>(title: &str, mut labels: impl Iterator<Item = &'a str>) -> bool {
    pattern!(r"(?i)^\s*(perf(\([^)]*\))?!?\s*:|\[perf\])").is_match(title)
        || labels.any(|label| pattern!(r"(?i)^perf(ormance)?$").is_match(label))
}

/// The targets that the command names, if the comment starts with one. Further down, it may be only quoted.
pub fn command(comment: &str) -> Option<Vec<String>> {
    let mut words = comment.trim_start().lines().next()?.split_whitespace();
    let is_command = ["/twinrun", "audit"]
        .iter()
        .all(|own| words.next().is_some_and(|word| word.eq_ignore_ascii_case(own)));
    let targets = words.map(|word| clip(&printable(word.trim_matches(['`', ','])), 300));
    // One too many is kept, so that the check can say so.
    is_command.then(|| targets.filter(|target| !target.is_empty()).take(MOST_TARGETS + 1).collect())
}

pub fn asks_for_fix(comment: &str) -> bool {
    pattern!(r"(?i)^\s*/twinrun[ \t]+fix(\s|$)").is_match(comment)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_or_a_label_asks() {
        for title in ["perf: x", "PERF: x", "perf(core)!: x", "Perf!:x", " [Perf] x"] {
            assert!(claims_speed(title, [].into_iter()), "{title}");
        }
        for title in ["perform a check", "perfect: x", "fix: perf: x", "[perform] x", "fix(perf): x", ""] {
            assert!(!claims_speed(title, ["not-perf", "performer"].into_iter()), "{title}");
        }
        assert!(
            claims_speed("x", ["bug", "Performance"].into_iter()) && claims_speed("x", ["perf"].into_iter())
        );
    }

    #[test]
    fn a_command_is_a_comments_first_line() {
        assert_eq!(command("\r\n /twinrun  audit\r\nplease"), Some(vec![]));
        assert_eq!(command("/twinrun audit `a.b:c`, d:E"), Some(vec!["a.b:c".into(), "d:E".into()]));
        assert!(asks_for_fix("\r\n/Twinrun  fix\r\nplease"));
        assert!(!["/twinrun fixed", "> /twinrun fix", "Try\n/twinrun fix"].into_iter().any(asks_for_fix));
        for comment in ["", "/twinrun", "/twinrun auditing", "> /twinrun audit", "Try\n/twinrun audit"] {
            assert_eq!(command(comment), None, "{comment}");
        }
    }
}
