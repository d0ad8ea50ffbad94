//! Test ids, with the parts that move between runs taken out.

use super::Text;
use crate::text::{pattern, squeezed};

/// How a test is shown, and named in the config.
pub fn display(file: &str, name: &str) -> String {
    match (file, name) {
        (only, "") | ("", only) => only.to_owned(),
        _ => format!("{file}::{name}"),
    }
}

/// Replaces addresses, line numbers, temporary paths, UUIDs and times by a placeholder.
pub fn normalise(name: &Text) -> Text {
    let moving = pattern!(
        r"(?x)
          0x[0-9a-fA-F]{6,}
        | \bline\ \d+
        | /tmp/[^\s\])'\x22,]*
        | [0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
        | \d{4}-\d\d-\d\d[T\ ]\d\d:\d\d:\d\d\.\d+Z?
        | \b(localhost|127\.0\.0\.1):\d+"
    );
    let stable = if may_move(name) { moving.replace_all(name, "*") } else { name.as_str().into() };
    let is_tidy = |word: &str| !word.is_empty() && !word.contains(char::is_whitespace);
    if *stable == **name && name.split(' ').all(is_tidy) {
        return name.clone();
    }
    squeezed(&stable).into()
}

/// Most ids have no moving part, and the pattern takes far longer to tell than this does.
fn may_move(name: &str) -> bool {
    let bytes = name.as_bytes();
    (0..bytes.len()).any(|start| {
        matches!(
            bytes.get(start..).unwrap_or_default(),
            [b'0', b'x', ..]
                | [b'l', b'i', b'n', b'e', b' ', b'0'..=b'9', ..]
                | [b'/', b't', b'm', b'p', b'/', ..]
                | [b'-', _, _, _, _, b'-', _, _, _, _, b'-', ..]
                | [b':', _, _, b':', _, _, b'.', ..]
                | [b's', b't', b':', b'0'..=b'9', ..]
                | [b'.', b'1', b':', ..]
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_out_each_moving_part() {
        for part in [
            "0x7f00aa",
            "line 12",
            "/tmp/a/b",
            "123e4567-e89b-12d3-a456-426614174000",
            "2026-01-02T03:04:05.678Z",
            "localhost:80",
            "127.0.0.1:80",
        ] {
            assert_eq!(&*normalise(&format!(" a  ({part})").into()), "a (*)", "{part}");
        }
        assert_eq!(&*normalise(&"a::b-c[1-2]".into()), "a::b-c[1-2]");
    }
}
