//! GitHub: its API, its webhooks, a repository as a `Source`, and what a check run says.

pub mod api;
pub mod app;
mod app_api;
pub mod asking;
pub mod check;
mod client;
mod gaps;
pub mod proposal;
mod source;
mod triage;
pub mod webhook;

use serde::{Deserialize, Serialize};

pub use crate::request::FullName;
use crate::text::pattern;
pub use app_api::{Purpose, Reached};
pub use client::{Client, Credentials, Refusal, Site, WITHOUT_A_TOKEN, within};
pub use source::{Commits, GitHubSource, Surveyed};

/// A commit's id, safe in a URL's path.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Sha(String);

impl TryFrom<String> for Sha {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        pattern!(r"^[0-9a-f]{40,64}$").is_match(&text).then_some(Self(text)).ok_or("no commit id")
    }
}

impl std::fmt::Display for Sha {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        out.pad(&self.0)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Repository {
    /// Unlike its name, this never passes to another repository.
    pub id: u64,
    pub name: FullName,
    /// `None` where the App is not installed.
    pub installation: Option<u64>,
}

impl Repository {
    fn path(&self, rest: std::fmt::Arguments) -> String {
        format!("/repos/{}/{rest}", self.name)
    }
}
