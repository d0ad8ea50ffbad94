//! Reads the formats that nest, within limits. Wasm has a stack of 1 MB and a Worker 128 MB of memory, and to run
//! out of either resets every run in the isolate.

use std::fmt::Display;
use std::str::FromStr;

use encoding_rs::{Encoding, UTF_8};
use quick_xml::events::Event;
use serde::de::DeserializeOwned;
use toml_parser::lexer::TokenKind;

use super::invalid;
use crate::fault::Fault;
use crate::text::decode_as;

/// For YAML, TOML and XML. serde_json has a limit of its own, 128.
pub const DEEPEST: usize = 64;
const MOST_VALUES: usize = 50_000;
const MOST_YAML_TEXT: usize = 2 << 20;
/// Each is compared with the others of its element, or with all that are in scope.
const MOST_XML_ATTRIBUTES: usize = 10_000;
const MOST_XML_NAMESPACES: usize = 500;
/// Parsed, a line or a list's item takes far more room than its text, and a TOML table more again.
const ITEM_WEIGHT: u64 = 32;
const TABLE_WEIGHT: u64 = 192;

fn too_deep(path: &str, limit: usize) -> Fault {
    Fault::too_large(format!("`{path}` nests more than {limit} levels deep"))
}

fn too_many(path: &str, limit: usize, what: &str) -> Fault {
    Fault::too_large(format!("`{path}` has more than {limit} {what}"))
}

/// A manifest's text. Only XML says itself how it is encoded.
pub fn text_of(bytes: &[u8]) -> String {
    let declared = match quick_xml::Reader::from_reader(bytes.get(..200).unwrap_or(bytes)).read_event() {
        Ok(Event::Decl(declaration)) => {
            declaration.encoding().and_then(|label| Encoding::for_label(label.ok()?.as_bytes()))
        }
        _ => None,
    };
    decode_as(declared.map_or(UTF_8, Encoding::output_encoding), bytes)
}

/// For a lockfile, of which `T` keeps little.
pub fn generated_json<T: DeserializeOwned>(path: &str, text: &str) -> Result<T, Fault> {
    serde_json::from_str(text).map_err(|error| match error.to_string().starts_with("recursion limit") {
        true => too_deep(path, 127),
        false => invalid(path, error),
    })
}

pub fn json<T: DeserializeOwned>(path: &str, text: &str) -> Result<T, Fault> {
    if text.bytes().filter(|byte| matches!(byte, b',' | b'[' | b'{')).count() > MOST_VALUES {
        return Err(too_many(path, MOST_VALUES, "values"));
    }
    generated_json(path, text)
}

/// An alias counts as all that it stands for.
pub fn yaml<T: DeserializeOwned>(path: &str, text: &str) -> Result<T, Fault> {
    use serde_saphyr::Error;
    use serde_saphyr::budget::BudgetBreach;

    let budget = serde_saphyr::budget! {
        max_depth: DEEPEST,
        max_nodes: MOST_VALUES,
        max_total_scalar_bytes: MOST_YAML_TEXT,
        max_recorded_anchor_events: 4 * MOST_VALUES,
        max_recorded_anchor_bytes: MOST_YAML_TEXT,
    };
    // As for GitHub and Compose, `on`, `no` and `y` are words.
    let options = serde_saphyr::options! { budget: budget, strict_booleans: true };
    serde_saphyr::from_str_with_options(text, options).map_err(|error| {
        let mut cause = error.without_snippet();
        while let Error::AliasError { error, .. } = cause {
            cause = error.without_snippet();
        }
        match cause {
            Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => too_deep(path, DEEPEST),
            // The scanner reads ahead, and may meet its own limit first.
            other if other.to_string().contains("recursion limit exceeded") => too_deep(path, DEEPEST),
            Error::Budget { .. } => {
                let what = format!("values or {} MB of text, or too many aliases", MOST_YAML_TEXT >> 20);
                too_many(path, MOST_VALUES, &what)
            }
            _ => invalid(path, &error),
        }
    })
}

/// As a `toml::Table` or a `toml_edit::DocumentMut`.
pub fn toml<T: FromStr<Err: Display>>(path: &str, text: &str) -> Result<T, Fault> {
    match TomlShape::of(text) {
        TomlShape { depth, .. } if depth > DEEPEST => Err(too_deep(path, DEEPEST)),
        TomlShape { items, tables, .. } if items + tables > MOST_VALUES => {
            Err(too_many(path, MOST_VALUES, "values"))
        }
        _ => text.parse().map_err(|error| invalid(path, error)),
    }
}

/// The parser limits brackets and the parts of a key each alone, and together they nest thousands of levels.
#[derive(Default)]
struct TomlShape {
    depth: usize,
    items: usize,
    tables: usize,
}

impl TomlShape {
    fn of(text: &str) -> Self {
        let mut shape = Self::default();
        // The depth inside each bracket that is open.
        let mut open: Vec<usize> = Vec::new();
        let mut depth = 0;
        for token in toml_parser::Source::new(text).lex() {
            match token.kind() {
                TokenKind::Dot => (depth, shape.tables) = (depth + 1, shape.tables + 1),
                TokenKind::LeftSquareBracket | TokenKind::LeftCurlyBracket => {
                    (depth, shape.tables) = (depth + 1, shape.tables + 1);
                    open.push(depth);
                }
                TokenKind::RightSquareBracket | TokenKind::RightCurlyBracket => drop(open.pop()),
                TokenKind::Newline if !open.is_empty() => {}
                TokenKind::Comma | TokenKind::Newline => depth = open.last().copied().unwrap_or(0),
                TokenKind::Whitespace | TokenKind::Equals => {}
                _ => shape.items += 1,
            }
            shape.depth = shape.depth.max(depth);
            if shape.depth > DEEPEST {
                break;
            }
        }
        shape
    }
}

/// A DTD is let pass, so the caller must have taken out the references to its entities.
pub fn xml<'a>(path: &str, text: &'a str) -> Result<roxmltree::Document<'a>, Fault> {
    for (mark, limit, what) in [
        ("<", MOST_VALUES, "tags"),
        ("=", MOST_XML_ATTRIBUTES, "attributes"),
        ("xmlns", MOST_XML_NAMESPACES, "namespaces"),
    ] {
        if text.matches(mark).count() > limit {
            return Err(too_many(path, limit, what));
        }
    }
    let options = roxmltree::ParsingOptions { allow_dtd: true, ..Default::default() };
    let document =
        roxmltree::Document::parse_with_options(text, options).map_err(|error| invalid(path, error))?;
    let is_deep = |node: roxmltree::Node| node.is_element() && node.ancestors().nth(DEEPEST + 1).is_some();
    if document.descendants().any(is_deep) { Err(too_deep(path, DEEPEST)) } else { Ok(document) }
}

/// A measure of the memory that a manifest takes once it is decoded, stored as JSON or parsed.
pub fn weight(path: &str, bytes: &[u8]) -> u64 {
    let (mut stored, mut items, mut previous) = (0, 0, 0);
    for &byte in bytes {
        stored += match byte {
            b'\t' | b'\n' | b'\r' | b' '..=0x7F => 1,
            0x80.. => 3,
            _ => 6,
        };
        let is_mark = |byte| matches!(byte, b',' | b'[' | b'{');
        items += u64::from(is_mark(byte) || (byte == b'\n' && !is_mark(previous)));
        previous = if byte == b'\r' { previous } else { byte };
    }
    let may_be_parsed = path.ends_with(".toml") && stored <= 16 << 20;
    let tables = if may_be_parsed { TomlShape::of(&crate::text::decode(bytes)).tables as u64 } else { 0 };
    (items * ITEM_WEIGHT + tables * TABLE_WEIGHT).max(stored)
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::fault::FaultKind;

    fn nested(open: &str, inner: &str, close: &str, depth: usize) -> String {
        format!("{}{inner}{}", open.repeat(depth), close.repeat(depth))
    }

    fn refusal<T>(result: Result<T, Fault>) -> String {
        let fault = result.err().unwrap();
        assert_eq!(fault.kind, FaultKind::TooLarge, "{fault}");
        fault.message
    }

    #[test]
    fn each_format_nests_up_to_its_limit() {
        type Read = fn(usize) -> Result<(), Fault>;
        let formats: [(usize, Read); 5] = [
            (127, |depth| json::<Value>("f", &nested("[", "", "]", depth)).map(drop)),
            (64, |depth| yaml::<Value>("f", &nested("[", "", "]", depth)).map(drop)),
            (64, |depth| {
                toml::<toml::Table>("f", &format!("a = {}", nested("[\n", "", "]", depth))).map(drop)
            }),
            (64, |depth| {
                toml::<toml::Table>("f", &format!("a = {{ {} = 1 }}", vec!["a"; depth].join("."))).map(drop)
            }),
            (64, |depth| xml("f", &nested("<a>", "", "</a>", depth)).map(drop)),
        ];
        for (limit, read) in formats {
            assert_eq!(read(limit), Ok(()));
            for depth in [limit + 1, 200, 4000] {
                assert_eq!(refusal(read(depth)), format!("`f` nests more than {limit} levels deep"));
            }
        }
        let keys_in_tables = nested(&format!("{{ {}a = ", "a.".repeat(60)), "1", " }", 60);
        assert!(refusal(toml::<toml::Table>("f", &format!("a = {keys_in_tables}"))).contains("nests"));
    }

    #[test]
    fn too_many_values_are_refused() {
        let list = format!("[{}0]", "0,".repeat(MOST_VALUES));
        assert!(refusal(json::<Value>("f", &list)).contains("50000 values"));
        assert!(refusal(toml::<toml::Table>("f", &format!("a = {list}"))).contains("50000 values"));
        assert!(refusal(xml("f", &format!("<a>{}</a>", "<b/>".repeat(MOST_VALUES)))).contains("50000 tags"));
    }

    #[test]
    fn an_alias_counts_as_what_it_stands_for() {
        let level = |n: usize| format!("l{0}: &l{0} [{1}]\n", n + 1, vec![format!("*l{n}"); 9].join(","));
        let many = format!("l0: &l0 x\n{}", (0..9).map(level).collect::<String>());
        let long = format!("a: &a {}\nb: [{}]", "x".repeat(100_000), ["*a"; 30].join(","));
        let deep = format!("a: &a {}\nb: {}", nested("[", "", "]", 40), nested("[", "*a", "]", 40));
        for (text, words) in [(many, "aliases"), (long, "aliases"), (deep, "nests")] {
            assert!(refusal(yaml::<Value>("f", &text)).contains(words));
        }
    }
}
