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
    pub fn owner_and_name(&self) -> (&str, &str) {
        self.0.split_once('/').unwrap_or_default()
    }
}

impl std::fmt::Display for FullName {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.write_str(&self.0)
    }
}
