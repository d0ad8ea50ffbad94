//! The programs that a job downloads and puts on its `PATH`, which takes root on GitHub's runners.

use std::borrow::Cow;

use regex_lite::Captures;

use crate::text::pattern;

/// `harness/common/step` makes it, and has it on the `PATH`.
const FOLDER: &str = "/home/twinrun/.local/bin";

/// The script, with that folder wherever a command writes to the system's.
pub fn without_root(script: &str) -> Cow<'_, str> {
    let writing = pattern!(
        r"(?m)(?:\bsudo +)?\b((?:(?:mv|cp|install|chmod|ln) [^\n|&;]*?|(?:tar|unzip|curl|wget) (?:[^\n|&;]*? )?(?:-\w*[CdoOP]|--directory|--output))[ =])/usr(?:/local)?/bin\b((?:/[\w.-]*)?)([^\n|&;]*)"
    );
    writing.replace_all(script, |found: &Captures| {
        let is_its_source =
            pattern!(r"^(mv|cp|install|ln) ").is_match(&found[1]) && !found[3].trim().is_empty();
        if is_its_source {
            found[0].to_owned()
        } else {
            format!("{}{FOLDER}{}{}", &found[1], &found[2], &found[3])
        }
    })
}

pub fn places_one(command: &str) -> bool {
    command.contains(FOLDER)
}

pub fn only_moves_files(command: &str) -> bool {
    pattern!(r"^(mv|cp|install|chmod|ln|tar|unzip|gunzip|mkdir) [^|`(]*$").is_match(command)
}
