//! `.env` files and their examples.

use std::collections::BTreeMap;

use regex_lite::Captures;

use crate::ecosystem::paths::inside;
use crate::ecosystem::{Check, Survey};
use crate::evidence::CheckKind;
use crate::text::{pattern, quote_all};

const LONGEST_VALUE: usize = 2000;

pub type Values = BTreeMap<String, String>;

fn examples_of(path: &str) -> impl Iterator<Item = String> {
    let endings = ["example", "sample", "template", "dist"].into_iter();
    endings.flat_map(move |ending| ['.', '-'].map(|joint| format!("{path}{joint}{ending}")))
}

/// What a README tells each developer to do first.
pub fn copying(survey: &Survey, folder: &str) -> Option<Check> {
    let example = examples_of(".env").find(|name| survey.has(&inside(folder, name)))?;
    let check = Check::new(
        &format!("copy {example}"),
        CheckKind::Setup,
        format!("cp {example} .env"),
        inside(folder, &example),
    );
    (!survey.has(&inside(folder, ".env"))).then_some(check)
}

/// The line with which a check reads these files of the repository. It does so as it starts, because a set-up step
/// may write them, and a receipt shows every command.
pub fn reading(files: &[String]) -> String {
    let mut files = files.to_vec();
    files.dedup();
    match files.as_slice() {
        [] => String::new(),
        _ => format!(
            ". /opt/twinrun/env-files {}\n",
            quote_all(files.iter().map(|path| format!("/work/{path}")))
        ),
    }
}

/// Those of the folder's `.env`, or else of its example; with that file's path.
pub fn values(survey: &Survey, folder: &str) -> (String, Values) {
    values_of(survey, &inside(folder, ".env"))
}

/// The same for a file of any name.
pub fn values_of(survey: &Survey, path: &str) -> (String, Values) {
    let paths = [path.to_owned()].into_iter().chain(examples_of(path));
    let mut files = paths.filter_map(|path| survey.texts.get_key_value(&path));
    let Some((path, text)) = files.next() else { return Default::default() };
    let mut values = Values::new();
    for found in pattern!(r#"(?m)^[ \t]*(?:export )?(\w+)[ \t]*=[ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|(\S*))"#)
        .captures_iter(text)
    {
        let value = found.iter().skip(2).flatten().next().map_or("", |value| value.as_str());
        values.insert(found[1].to_owned(), expand(value, &values));
    }
    (path.clone(), values)
}

/// As Compose fills in `$NAME`, `${NAME}`, `${NAME:-default}` and `${NAME?error}`.
pub fn expand(text: &str, values: &Values) -> String {
    let reference = pattern!(r"\$\$|\$(\w+)|\$\{(\w+)(?::?-([^}]*)|:?\?[^}]*)?\}");
    let filled = reference.replacen(text, 20, |found: &Captures| {
        let Some(name) = found.get(1).or(found.get(2)) else { return "$".to_owned() };
        let value = values.get(name.as_str()).filter(|value| !value.is_empty()).map(String::as_str);
        value.or(found.get(3).map(|fallback| fallback.as_str())).unwrap_or_default().to_owned()
    });
    crate::text::clip(&filled, LONGEST_VALUE)
}
