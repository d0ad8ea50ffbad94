//! The name of a repository on GitHub.

use serde::{Deserialize, Serialize};

use crate::fault::Fault;
use crate::text::{clip, pattern};

/// `OWNER/NAME`, safe in a URL's path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct FullName(String);

impl TryFrom<String> for FullName {
    type Error = Fault;

    fn try_from(text: String) -> Result<Self, Fault> {
        let is_name = pattern!(r"^[A-Za-z0-9][\w-]{0,99}/[\w.-]{1,100}$").is_match(&text);
        if !is_name || text.ends_with("/.") || text.ends_with("/..") {
            return Err(Fault::bad_input(format!(
                "{:?} is no repository; write OWNER/NAME",
                clip(&text, 80)
            )));
        }
        Ok(Self(text))
    }
}

impl FullName {
    /// As people paste it: also with `github:`, or as the address of one of its pages or of its clone.
    pub fn from_address(text: &str) -> Result<Self, Fault> {
        let address = pattern!(
            r"(?i)^(?:(?:[a-z+]+://)?(?:git@|www\.)?github\.com[/:]([^/]+/[^/?#]+?)(?:\.git)?(?:[/?#].*)?|(?:github:)?([^/]+/[^/]+?)(?:\.git)?/?)$"
        );
        let name = address.captures(text.trim()).and_then(|parts| parts.get(1).or(parts.get(2)));
        Self::try_from(name.map_or(text, |name| name.as_str()).to_owned())
    }

    pub fn owner_and_name(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or_default()
    }
}

impl std::fmt::Display for FullName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_usual_spelling_names_the_repository_and_no_other_site_does() {
        let starts = [
            "",
            " github:",
            "github.com/",
            "https://github.com/",
            "http://www.GitHub.com/",
            "git@github.com:",
            "ssh://git@github.com/",
        ];
        let pasted = starts
            .iter()
            .flat_map(|start| ["", "/", ".git", ".git/\n"].map(|end| format!("{start}o/r.js{end}")));
        let pages =
            ["/tree/main/src", "?tab=readme", "#top"].map(|end| format!("https://github.com/o/r.js{end}"));
        for text in pasted.chain(pages) {
            assert_eq!(FullName::from_address(&text).unwrap().to_string(), "o/r.js", "{text}");
        }
        for text in [
            "",
            "o",
            "github.com/o",
            "https://gitlab.com/o/r",
            "github.com.example/o/r",
            "o/r/x",
            "github.com/o/..",
        ] {
            assert!(FullName::from_address(text).is_err(), "{text}");
        }
    }
}
