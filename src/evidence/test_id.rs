//! Test ids, with the parts that move between runs taken out.

use crate::text::pattern;

/// How a test is shown, and named in the config.
pub fn display(file: &str, name: &str) -> String {
    match (file, name) {
        (only, "") | ("", only) => only.to_owned(),
        _ => format!("{file}::{name}"),
    }
}

/// Replaces addresses, line numbers, temporary paths, UUIDs and times by a placeholder.
pub fn normalise(name: &str) -> String {
    let moving = pattern!(
        r"(?x)
          0x[0-9a-fA-F]{6,}
        | \bline\ \d+
        | /tmp/[^\s\])'\x22,]*
        | [0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}
        | \d{4}-\d\d-\d\d[T\ ]\d\d:\d\d:\d\d\.\d+Z?
        | \b(localhost|127\.0\.0\.1):\d+"
    );
    // Most ids have none of these, and a suite can have tens of thousands.
    let may_move = ["0x", "line ", "/tmp/", "-", ":"].iter().any(|sign| name.contains(sign));
    let name = if may_move { moving.replace_all(name, "*") } else { name.into() };
    name.split_whitespace().collect::<Vec<_>>().join(" ")
}
