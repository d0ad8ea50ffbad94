//! Who may see a run or a repository.

use std::collections::BTreeMap;
use std::time::Duration;

use futures::future::try_join_all;
use serde::{Deserialize, Serialize};

use super::AppObject;
use super::answers::{About, Question, Timing};
use crate::fault::Fault;
use crate::github::{Purpose, Reached, Refusal, Repository};
use crate::report::page::Role;
use crate::sandbox::Visibility;
use crate::text::sha256;

/// As long as GitHub's user token lasts.
pub const SESSION_LIFE: Duration = Duration::from_secs(8 * 3600);
/// For each request that someone in a browser waits for.
pub const PAGE_PATIENCE: Duration = Duration::from_secs(5);
/// A live page asks several times a second.
const ANSWER_LIFE: Duration = Duration::from_secs(10);
/// Without an installation, GitHub may answer only 60 requests an hour.
const UNINSTALLED_ANSWER_LIFE: Duration = Duration::from_secs(300);
const REPOSITORIES_PER_REQUEST: u32 = 100;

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

impl Viewer {
    pub fn role(&self) -> Role {
        match self {
            Self::Anonymous => Role::Anonymous,
            Self::User(_) => Role::User,
            Self::Operator => Role::Operator,
        }
    }
}

/// What a viewer may see of one repository.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sight {
    /// Only what ran while it was public.
    Public,
    All,
}

/// GitHub's own words may name a repository, so they are left out.
fn unanswered(_: Refusal) -> Fault {
    Fault::infrastructure(
        "GitHub did not answer, so Twinrun cannot tell what you may see. Try again in a moment.",
    )
}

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

    pub(super) async fn may_read(&self, viewer: &Viewer, access: &Access) -> Result<bool, Fault> {
        let repository = match (viewer, access.repository) {
            (Viewer::Operator, _) => return Ok(true),
            (_, None) => return Ok(access.visibility == Visibility::Public),
            (_, Some(id)) => self.repository(id)?,
        };
        let Some(repository) = repository else { return Ok(false) };
        let is_public = match access.visibility {
            Visibility::Public => {
                self.look_at(&repository, None).await.map(|seen| seen == Some(Visibility::Public))
            }
            Visibility::Private => Ok(false),
        };
        if let (Viewer::User(token), false) = (viewer, is_public == Ok(true))
            && self.look_at(&repository, Some(token)).await?.is_some()
        {
            return Ok(true);
        }
        is_public
    }

    /// With this user's token, or as the App. `None` when that cannot read it.
    async fn look_at(
        &self,
        repository: &Repository,
        user: Option<&String>,
    ) -> Result<Option<Visibility>, Fault> {
        let ask = async {
            let seen = match user {
                Some(token) => self.client(Some(token.clone()))?.visibility(repository).await?,
                None => self.client_for(repository, Purpose::ReadCode)?.visibility(repository).await?,
            };
            Ok(Reached::from_iter(seen.map(|visibility| (repository.id, visibility))))
        };
        let life = if user.is_some() || repository.installation.is_some() {
            ANSWER_LIFE
        } else {
            UNINSTALLED_ANSWER_LIFE
        };
        let question = Question { about: About::Repository(repository.id), user: user.map(sha256) };
        let reached = self.answers.recall(question, Timing { patience: PAGE_PATIENCE, life }, ask).await;
        Ok(reached.map_err(unanswered)?.get(&repository.id).copied())
    }

    /// Of the repositories that have the App, by id. GitHub lists them by the hundred, so none is asked about alone.
    pub(super) async fn sights(&self, viewer: &Viewer) -> Result<BTreeMap<u64, Sight>, Fault> {
        let installed =
            self.repositories()?.into_iter().filter_map(|known| Some((known.id, known.installation?)));
        if *viewer == Viewer::Operator {
            return Ok(installed.map(|(id, _)| (id, Sight::All)).collect());
        }
        let mut sizes = BTreeMap::<u64, u32>::new();
        installed.for_each(|(_, installation)| *sizes.entry(installation).or_default() += 1);
        let users = if let Viewer::User(token) = viewer { vec![None, Some(token)] } else { vec![None] };
        // The user's own come last, and so stand.
        let asked = users
            .into_iter()
            .flat_map(|user| sizes.iter().map(move |(id, size)| self.sights_in(*id, *size, user)));
        Ok(try_join_all(asked).await?.into_iter().flatten().collect())
    }

    async fn sights_in(
        &self,
        installation: u64,
        size: u32,
        user: Option<&String>,
    ) -> Result<Vec<(u64, Sight)>, Fault> {
        let ask = async {
            match user {
                Some(token) => self.client(Some(token.clone()))?.users_repositories(installation).await,
                None => {
                    let token = self.app_client()?.listing_token(installation).await?.token;
                    self.client(Some(token))?.installed_repositories().await
                }
            }
        };
        let requests = size.div_ceil(REPOSITORIES_PER_REQUEST);
        let timing = Timing { patience: PAGE_PATIENCE * requests, life: ANSWER_LIFE * requests };
        let question = Question { about: About::Installation(installation), user: user.map(sha256) };
        let reached = self.answers.recall(question, timing, ask).await.map_err(unanswered)?;
        let sight = |(id, visibility): (&u64, &Visibility)| match user {
            Some(_) => Some((*id, Sight::All)),
            None => (*visibility == Visibility::Public).then_some((*id, Sight::Public)),
        };
        Ok(reached.iter().filter_map(sight).collect())
    }
}
