//! A delivery says only where to look. What is there is read again from GitHub, so neither order nor repeats matter.

use hmac::{Hmac, KeyInit, Mac};
use serde::{Deserialize, Serialize};
use sha2::Sha256;

use super::{FullName, Repository, Sha, asking, check};
use crate::fault::Fault;
use crate::receipt::Kind;

pub const LARGEST_DELIVERY: usize = 25 << 20;

/// In constant time.
pub fn is_signed(secret: &str, body: &[u8], header: &str) -> bool {
    let signature = header.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok());
    let (Some(signature), Ok(mac)) = (signature, Hmac::<Sha256>::new_from_slice(secret.as_bytes())) else {
        return false;
    };
    !secret.is_empty() && mac.chain_update(body).verify_slice(&signature).is_ok()
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum News {
    Pull(u64),
    MergeGroup {
        target: String,
        head: Sha,
    },
    MergeGroupEnded {
        head: Sha,
    },
    Rerun {
        head: Sha,
        kind: Kind,
    },
    /// A comment that reads as a command, from anyone.
    Command {
        pull: u64,
        comment: u64,
    },
    /// Someone, who may only be able to read, has pressed the button of the check run with this external id.
    Accept {
        head: Sha,
        check: String,
        login: String,
    },
    /// Its visibility, its name or the App's access to it may have changed.
    Access,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub news: Vec<(Repository, News)>,
    /// An installation that has changed as a whole, whose delivery need not name its repositories.
    pub installation: Option<u64>,
}

#[derive(Deserialize)]
struct Payload {
    #[serde(default)]
    action: String,
    installation: Option<Id>,
    repository: Option<Named>,
    number: Option<u64>,
    check_run: Option<AtHead>,
    check_suite: Option<AtHead>,
    requested_action: Option<Button>,
    sender: Option<Sender>,
    merge_group: Option<MergeGroup>,
    issue: Option<Issue>,
    comment: Option<Comment>,
    #[serde(alias = "repositories_added")]
    repositories: Option<Vec<Named>>,
    repositories_removed: Option<Vec<Named>>,
}

#[derive(Deserialize)]
struct Id {
    id: u64,
}

#[derive(Deserialize)]
struct Named {
    id: u64,
    full_name: FullName,
}

#[derive(Deserialize)]
struct AtHead {
    head_sha: Sha,
    name: Option<String>,
    external_id: Option<String>,
}

#[derive(Deserialize)]
struct Button {
    identifier: Option<String>,
}

#[derive(Deserialize)]
struct Sender {
    login: Option<String>,
}

#[derive(Deserialize)]
struct Issue {
    number: u64,
    pull_request: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Comment {
    id: u64,
    body: Option<String>,
}

#[derive(Deserialize)]
struct MergeGroup {
    head_sha: Sha,
    /// Not its `base_sha`, which may be an earlier entry of the queue that never merges alone.
    base_ref: String,
}

pub fn read(event: &str, body: &[u8]) -> Result<Notice, Fault> {
    const EVENTS: [&str; 8] = [
        "pull_request",
        "issue_comment",
        "check_run",
        "check_suite",
        "merge_group",
        "repository",
        "installation",
        "installation_repositories",
    ];
    if !EVENTS.contains(&event) {
        return Ok(Notice::default());
    }
    let payload: Payload = serde_json::from_slice(body)
        .map_err(|error| Fault::bad_input(format!("the `{event}` payload is unreadable: {error}")))?;
    let news: Vec<News> = match (event, payload.action.as_str()) {
        (
            "pull_request",
            "opened" | "synchronize" | "reopened" | "edited" | "closed" | "ready_for_review" | "labeled"
            | "unlabeled",
        ) => Vec::from_iter(payload.number.map(News::Pull)),
        ("issue_comment", "created") => Vec::from_iter(payload.issue.zip(payload.comment).and_then(command)),
        ("check_run" | "check_suite", "rerequested") => {
            payload.check_run.or(payload.check_suite).map(reruns).unwrap_or_default()
        }
        ("check_run", "requested_action") => {
            Vec::from_iter(acceptance(payload.check_run, payload.requested_action, payload.sender))
        }
        ("merge_group", "checks_requested") => Vec::from_iter(
            payload
                .merge_group
                .map(|group| News::MergeGroup { target: group.base_ref, head: group.head_sha }),
        ),
        ("merge_group", "destroyed") => {
            Vec::from_iter(payload.merge_group.map(|group| News::MergeGroupEnded { head: group.head_sha }))
        }
        ("repository" | "installation" | "installation_repositories", _) => vec![News::Access],
        _ => Vec::new(),
    };
    let installation = payload.installation.map(|installation| installation.id);
    let named = [payload.repositories, payload.repositories_removed]
        .into_iter()
        .flatten()
        .flatten()
        .chain(payload.repository);
    let news = named.flat_map(|Named { id, full_name }| {
        news.iter().map(move |news| (Repository { id, name: full_name.clone(), installation }, news.clone()))
    });
    Ok(Notice { news: news.collect(), installation: installation.filter(|_| event == "installation") })
}

fn command((issue, comment): (Issue, Comment)) -> Option<News> {
    let text = issue.pull_request.and(comment.body)?;
    let is_command = asking::command(&text).is_some() || asking::asks_for_fix(&text);
    is_command.then_some(News::Command { pull: issue.number, comment: comment.id })
}

fn acceptance(check: Option<AtHead>, button: Option<Button>, sender: Option<Sender>) -> Option<News> {
    let AtHead { head_sha, external_id, .. } =
        check.filter(|_| button.and_then(|button| button.identifier).as_deref() == Some(check::ACCEPT))?;
    Some(News::Accept { head: head_sha, check: external_id?, login: sender?.login? })
}

/// For a fork these name no pull request, so the commit is what finds it. A suite has no name, and holds both checks.
fn reruns(AtHead { head_sha, name, .. }: AtHead) -> Vec<News> {
    let kinds: &[Kind] = match name {
        None => &[Kind::Verify, Kind::Audit],
        Some(name) if name == check::name(Kind::Audit) => &[Kind::Audit],
        Some(_) => &[Kind::Verify],
    };
    kinds.iter().map(|&kind| News::Rerun { head: head_sha.clone(), kind }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn takes_only_the_right_signature() {
        // GitHub's own example.
        let header = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let secret = "It's a Secret to Everybody";
        assert!(is_signed(secret, b"Hello, World!", header));
        assert!(!is_signed(secret, b"Hello, World?", header));
        for wrong in ["", "sha256=", header.trim_end_matches("17"), header.trim_start_matches("sha256=")] {
            assert!(!is_signed(secret, b"Hello, World!", wrong), "{wrong}");
        }
    }

    #[test]
    fn a_name_cannot_leave_its_place_in_a_url() {
        for name in ["a/..", "a/b/c", "a/b?c", "../b", "a"] {
            let body = serde_json::json!({ "action": "opened", "number": 1, "repository": { "id": 1, "full_name": name } });
            assert!(read("pull_request", body.to_string().as_bytes()).is_err(), "{name}");
        }
    }
}
