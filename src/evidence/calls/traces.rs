//! Stack traces. They tell of a package's files, and are part of an error's wording.

use std::borrow::Cow;

use crate::text::pattern;

/// Also as JSON and as HTML have them.
const SIGNS: [&str; 6] =
    ["\n    at ", "\n\tat ", r"\n    at ", r"\n\tat ", "&nbsp;at ", "Traceback (most recent call last)"];
const PACKAGE_FOLDERS: [&str; 4] = ["/site-packages/", "/node_modules/", "/gems/", "/pkg/mod/"];

fn holds_one(text: &str) -> bool {
    // A line of prose may start with "at" too.
    SIGNS.iter().any(|sign| text.contains(sign))
        && pattern!(r"Traceback \(|(    |\t|\\t|&nbsp;)at .*(:\d|\(Unknown Source|\(Native)").is_match(text)
}

/// Whether the text is a trace, or a page made to show one.
pub fn is_one(text: &str) -> bool {
    holds_one(text) && pattern!(r"^\s*(<|Traceback |[\w.$]*(Error|Exception)\b)").is_match(text)
}

/// Without the traces in it, and without the line numbers of packages' files.
pub fn masked(text: &str) -> Cow<'_, str> {
    let mut text = Cow::Borrowed(text);
    if holds_one(&text) {
        let trace = pattern!(concat!(
            r#""(?:[^"\\\n]|\\.)*(?:\\n(?:    |\\t)at |Traceback \(most recent call last\):\\n)(?:[^"\\\n]|\\.)*""#,
            r"|Traceback \(most recent call last\):(?:\n[ \t].*)*(?:\n.*)?",
            r"|.*\n(?:    |\t)at .*(?:\n(?:[ \t]+at |\t\.\.\. |Caused by: ).*)*",
        ));
        text = trace.replace_all(&text, "\0trace").into_owned().into();
    }
    if PACKAGE_FOLDERS.iter().any(|folder| text.contains(folder)) {
        let line = pattern!(
            r#"(/(?:site-packages|node_modules|gems|pkg/mod)/[^\s:"\\]+)(?:(?::\d+){1,2}(?: \+0x\w+)?|\\?", line \d+)"#
        );
        text = line.replace_all(&text, "$1").into_owned().into();
    }
    text
}
