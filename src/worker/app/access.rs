//! Who may see a run or a repository, and the lists that follow from that.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::AppObject;
use super::runs::Listed;
use crate::clock;
use crate::fault::Fault;
use crate::github::check::Conclusion;
use crate::report::page::{OpenChange, Overview};
use crate::sandbox::Visibility;
use crate::text::sha256;
use crate::worker::settings;

/// As long as GitHub's user token lasts.
pub const SESSION_LIFE: Duration = Duration::from_secs(8 * 3600);
/// A live page asks several times a second.
const ANSWER_LIFE_MS: u64 = 10_000;
/// Without an installation, GitHub answers 60 requests an hour.
const ANONYMOUS_ANSWER_LIFE_MS: u64 = 300_000;
const RUNS_SHOWN: usize = 30;
const RUNS_CONSIDERED: u32 = 200;

#[derive(Clone, Serialize, Deserialize)]
pub struct Access {
    /// When the run started.
    pub visibility: Visibility,
    pub repository: Option<u64>,
}

#[derive(Serialize, Deserialize)]
pub enum Session {
    /// With the digest of the API token, so that a new token ends the session.
    Operator(String),
    /// With the user's GitHub token.
    User(String),
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Viewer {
    Anonymous,
    Operator,
    User(String),
}

/// A repository, and the digest of a user's token; or no digest, to ask whether it is public.
pub(super) type Question = (u64, String);

fn session_key(cookie: &str) -> String {
    format!("session/{}", sha256(cookie))
}

impl AppObject {
    pub(super) fn sign_in(&self, session: &Session) -> Result<String, Fault> {
        let cookie = uuid::Uuid::new_v4().simple().to_string();
        self.store.put(&session_key(&cookie), session, SESSION_LIFE).map(|()| cookie)
    }

    pub(super) fn sign_out(&self, cookie: &str) -> Result<(), Fault> {
        self.store.remove(&session_key(cookie))
    }

    pub(super) fn session(&self, cookie: &str) -> Result<Option<Session>, Fault> {
        self.store.get(&session_key(cookie))
    }

    /// Any failure counts as no.
    pub(super) async fn may_read(&self, viewer: &Viewer, access: &Access) -> bool {
        let repository = match (viewer, access.repository) {
            (Viewer::Operator, _) => return true,
            (_, None) => return access.visibility == Visibility::Public,
            (_, Some(id)) => self.repository(id),
        };
        let Ok(Some(repository)) = repository else { return false };
        let is_public = async || self.visibility(&repository).await == Visibility::Public;
        let life = if repository.installation.is_some() { ANSWER_LIFE_MS } else { ANONYMOUS_ANSWER_LIFE_MS };
        if access.visibility == Visibility::Public
            && self.recalled((repository.id, String::new()), life, is_public).await
        {
            return true;
        }
        let Viewer::User(token) = viewer else { return false };
        let Ok(client) = self.client(Some(token.clone())) else { return false };
        let can_read = async || matches!(client.visibility(&repository).await, Ok(Some(_)));
        self.recalled((repository.id, sha256(token)), ANSWER_LIFE_MS, can_read).await
    }

    async fn recalled(&self, question: Question, life_ms: u64, ask: impl AsyncFnOnce() -> bool) -> bool {
        loop {
            self.answers.borrow_mut().retain(|_, (until, _)| *until > clock::now_ms());
            let known = self.answers.borrow().get(&question).map(|(_, answer)| *answer);
            match known {
                Some(Some(answer)) => return answer,
                // Another request is asking. Were each to, a crowd could use up the rate limit.
                Some(None) => clock::sleep(Duration::from_millis(20)).await,
                None => break,
            }
        }
        self.answers.borrow_mut().insert(question.clone(), (clock::now_ms() + ANSWER_LIFE_MS, None));
        let answer = ask().await;
        // A webhook may have withdrawn the question, and the answer is then too old to keep.
        if let Some(entry) = self.answers.borrow_mut().get_mut(&question) {
            *entry = (clock::now_ms() + life_ms, Some(answer));
        }
        answer
    }

    pub(super) async fn overview(&self, viewer: &Viewer) -> Result<Overview, Fault> {
        let mut overview = Overview { has_app: self.app()?.is_some(), ..Overview::default() };
        let oldest =
            clock::rfc3339(clock::now_ms().saturating_sub(settings::keep(&self.env).as_millis() as u64));
        for Listed { row, access, .. } in
            self.store.between(&format!("run/{oldest}"), "run/~", RUNS_CONSIDERED)?
        {
            // The address of a public upload is for whoever was given it.
            let is_listed = access.repository.is_some() || *viewer == Viewer::Operator;
            if overview.runs.len() == RUNS_SHOWN || !is_listed || !self.may_read(viewer, &access).await {
                continue;
            }
            overview.runs.push(row);
            let repository = self.repository(access.repository.unwrap_or_default())?;
            overview.repositories.extend(
                repository.filter(|known| known.installation.is_some()).map(|known| known.name.to_string()),
            );
        }
        Ok(overview)
    }

    /// `None` for a repository that is unknown, or that the viewer may not read.
    pub(super) async fn open_changes(
        &self,
        viewer: &Viewer,
        name: &str,
    ) -> Result<Option<Vec<OpenChange>>, Fault> {
        let mut known = self.repositories()?.into_iter();
        let Some(repository) = known
            .find(|known| known.installation.is_some() && known.name.to_string().eq_ignore_ascii_case(name))
        else {
            return Ok(None);
        };
        if !self
            .may_read(viewer, &Access { visibility: Visibility::Public, repository: Some(repository.id) })
            .await
        {
            return Ok(None);
        }
        let web = settings::github(&self.env)?.web;
        let mut changes = self.changes(&repository)?;
        changes.retain(|change| change.verdict.conclusion != Some(Conclusion::Skipped));
        let upgrades = changes.into_iter().filter_map(|change| {
            let number = change.subject.pull()?;
            Some(OpenChange {
                number,
                url: format!("{web}/{}/pull/{number}", repository.name),
                title: change.title,
                run: change.run,
                is_running: change.verdict.conclusion.is_none(),
                kind: change.subject.kind(),
                evidence: change.verdict.evidence,
                verdict: change.verdict.audit,
                reason: change.verdict.reason,
                upgrades: change.verdict.upgrades,
            })
        });
        Ok(Some(upgrades.collect()))
    }
}
