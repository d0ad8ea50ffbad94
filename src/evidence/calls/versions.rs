//! The forms in which a moved package's own version shows in a value.

use serde_json::Value;

use super::text::Exchange;

/// What libraries that parse versions call each of the three numbers.
const PARTS: [&[&str]; 3] = [&["major"], &["minor"], &["patch", "micro", "bugfix", "teeny"]];

pub struct Versions {
    moved: Vec<Exchange>,
    /// A link to a package's manual names its line of releases.
    in_links: Vec<Exchange>,
}

/// Its first three numbers, where `5.2` is `5.2.0`.
fn numbers(version: &str) -> [u64; 3] {
    let mut given =
        version.split(|letter: char| !letter.is_ascii_digit()).map_while(|part| part.parse().ok());
    [(); 3].map(|()| given.next().unwrap_or(0))
}

impl Versions {
    /// From each moved package's old and new version.
    pub fn new(moved: &[Exchange]) -> Self {
        let in_a_link = |version: &str| format!("/{}.{}/", numbers(version)[0], numbers(version)[1]);
        let in_links = moved.iter().map(|(old, new)| (in_a_link(old), in_a_link(new)));
        Self { moved: moved.to_vec(), in_links: in_links.filter(|(old, new)| old != new).collect() }
    }

    pub fn in_text(&self) -> impl Iterator<Item = &Exchange> {
        self.moved.iter().chain(&self.in_links)
    }

    pub fn show_in(&self, before: &str, after: &str) -> bool {
        self.in_text().any(|(old, new)| before.contains(old) && after.contains(new))
    }

    /// Whether the values are nothing but an old version and its new one: as text, a list of numbers or an object.
    pub fn are(&self, before: &Value, after: &Value) -> bool {
        match (before, after) {
            (Value::String(was), Value::String(is)) => {
                self.moved.iter().any(|(old, new)| old == was && new == is)
            }
            (Value::Array(was), Value::Array(is)) => {
                let starts_as = |items: &[Value], version: &str| {
                    (3..=5).contains(&items.len())
                        && items.iter().zip(numbers(version)).all(|(item, number)| *item == number)
                };
                self.moved.iter().any(|(old, new)| starts_as(was, old) && starts_as(is, new))
            }
            _ => ["text", "value"]
                .iter()
                .any(|key| before.get(key).zip(after.get(key)).is_some_and(|(was, is)| self.are(was, is))),
        }
    }

    /// Whether a field of this name holds its number of an old version, and then of the new one.
    pub fn are_parts(&self, field: &str, before: &Value, after: &Value) -> bool {
        let is_field = |name: &&str| name.eq_ignore_ascii_case(field);
        self.moved.iter().any(|(old, new)| {
            let mut parts = PARTS.iter().zip(numbers(old).into_iter().zip(numbers(new)));
            parts.any(|(names, (was, is))| names.iter().any(is_field) && *before == was && *after == is)
        })
    }
}
