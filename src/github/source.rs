//! A repository on GitHub as a `Source`. Each tarball is read twice: to survey it, and on its way to a sandbox.

use std::time::Duration;

use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use super::client::is_safe;
use super::gaps::Omitted;
use super::{Client, Credentials, FullName, Refusal, Repository, Sha};
use crate::clock;
use crate::ecosystem::Survey;
use crate::evidence::Gap;
use crate::fault::{Fault, FaultKind};
use crate::request::Change;
use crate::sandbox::http::{Broken, Http};
use crate::sandbox::{Backend, ByteStream, Sandbox, Visibility};
use crate::source::{self, Archive, GivenConfig, Layout, Lineage, Revision, Source, Upload};

const STALL: Duration = Duration::from_secs(60);
const RETRY_SECONDS: [u64; 2] = [1, 5];

#[derive(Clone, Serialize, Deserialize)]
pub struct Commits {
    pub repository: Repository,
    pub base: Sha,
    pub head: Option<Sha>,
    /// Whether `base` is the tip of the default branch.
    #[serde(default)]
    pub is_at_tip: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Surveyed {
    base: Side,
    head: Option<Side>,
    gaps: Vec<Gap>,
    #[serde(default)]
    is_at_tip: bool,
}

impl Surveyed {
    pub fn with_config(mut self, config: Option<&GivenConfig>) -> Self {
        self.gaps.extend(config.map(|config| config.apply(&mut self.base.survey)));
        self
    }
}

#[derive(Serialize, Deserialize)]
struct Side {
    commit: Sha,
    survey: Survey,
    omitted: Omitted,
}

pub struct GitHubSource<'a, H, C> {
    pub client: &'a Client<H, C>,
    pub repository: &'a Repository,
    pub surveyed: Surveyed,
    pub backend: Backend,
}

impl<H: Http, C: Credentials> Client<H, C> {
    /// For a dry run: the default branch, or the revisions that the change names.
    pub async fn locate(
        &self,
        name: &FullName,
        installation: Option<u64>,
        change: &Change,
    ) -> Result<(Commits, Visibility), Fault> {
        let unknown = || Fault::bad_input(format!("GitHub has no repository `{name}` that Twinrun may read"));
        let described = self.describe(name).await?.ok_or_else(unknown)?;
        let repository = Repository { id: described.id, name: described.full_name.clone(), installation };
        let commit = async |revision: &str| {
            let unknown = || Fault::bad_input(format!("`{name}` has no revision `{revision}`"));
            self.commit(&repository, revision).await?.ok_or_else(unknown)
        };
        let (base, head) = match change {
            Change::Upgrades(_) | Change::Outdated => (commit(&described.default_branch).await?, None),
            Change::Revisions { base, head } => (commit(base).await?, Some(commit(head).await?)),
        };
        let is_at_tip =
            !matches!(change, Change::Revisions { base, .. } if *base != described.default_branch);
        Ok((Commits { repository, base, head, is_at_tip }, described.visibility()))
    }

    pub async fn survey(
        &self,
        Commits { repository, base, head, is_at_tip }: &Commits,
    ) -> Result<Surveyed, Fault> {
        let (base, cleaned) = self.survey_side(repository, base).await?;
        let head = match head {
            Some(head) => Some(self.survey_side(repository, head).await?.0),
            None => None,
        };
        let mut gaps = Omitted::gaps(&base.omitted, head.as_ref().map(|head| &head.omitted));
        gaps.extend(cleaned);
        Ok(Surveyed { base, head, gaps, is_at_tip: *is_at_tip })
    }

    async fn survey_side(&self, repository: &Repository, commit: &Sha) -> Result<(Side, Vec<Gap>), Fault> {
        let mut tree =
            again_if_broken(async || source::survey(self.tarball(repository, commit).await?).await).await?;
        let omitted = self.find_omitted(repository, commit, &mut tree).await?;
        Ok((Side { commit: commit.clone(), survey: tree.survey, omitted }, tree.packing.gaps))
    }

    /// The address that GitHub redirects to is a secret, so no message holds it.
    async fn tarball(&self, repository: &Repository, commit: &Sha) -> Result<ByteStream, Refusal> {
        let redirect = self.send("GET", &repository.path(format_args!("tarball/{commit}")), None).await?;
        let failed = || Refusal::unanswered("the archive of the repository cannot be fetched");
        let location = redirect.header("location").filter(|url| is_safe(url)).ok_or_else(failed)?;
        let response = self.exchange("GET", location.to_owned(), Vec::new(), None).await.ok();
        let body = response.filter(|response| response.status == 200).ok_or_else(failed)?.body;
        let chunks = stream::unfold(body, |mut body| async move {
            let chunk =
                clock::within(STALL, body.next()).await.map_or(Some(None), |chunk| chunk.map(Result::ok))?;
            Some((chunk.ok_or_else(|| Broken("GitHub stopped sending it".to_owned())), body))
        });
        Ok(chunks.boxed_local())
    }
}

/// Unlike an upload, a download that breaks off is nobody's mistake.
async fn again_if_broken<T>(transfer: impl AsyncFn() -> Result<T, Fault>) -> Result<T, Fault> {
    let (mut pauses, mut causes) = (RETRY_SECONDS.into_iter(), Vec::new());
    loop {
        match transfer().await {
            Err(fault) if !source::is_cut_short(&fault) && fault.kind != FaultKind::Infrastructure => {
                return Err(fault);
            }
            Err(fault) => {
                // The last try may meet a passing fault, which must not hide a lasting one.
                if !causes.contains(&fault.message) {
                    causes.push(fault.message);
                }
                let seconds = pauses.next().ok_or_else(|| Fault::infrastructure(causes.join("; then ")))?;
                clock::sleep(Duration::from_secs(seconds)).await;
            }
            done => return done,
        }
    }
}

impl<H, C> GitHubSource<'_, H, C> {
    fn side(&self, revision: Revision) -> Result<&Side, Fault> {
        match revision {
            Revision::Base => Ok(&self.surveyed.base),
            Revision::Head => {
                self.surveyed.head.as_ref().ok_or_else(|| Fault::bad_input("the run has no head"))
            }
        }
    }
}

impl<H: Http, C: Credentials> Source for GitHubSource<'_, H, C> {
    async fn survey(&self, revision: Revision) -> Result<&Survey, Fault> {
        Ok(&self.side(revision)?.survey)
    }

    fn gaps(&self) -> &[Gap] {
        &self.surveyed.gaps
    }

    fn lineage(&self) -> Option<Lineage> {
        let repository = format!("github {} {}", self.repository.id, self.repository.name);
        Some(Lineage { repository, is_trusted: self.surveyed.is_at_tip })
    }

    async fn visibility(&self, _: Visibility) -> Visibility {
        self.client.visibility(self.repository).await.ok().flatten().unwrap_or(Visibility::Private)
    }

    async fn deliver(&self, revision: Revision, sandbox: &impl Sandbox) -> Result<Archive, Fault> {
        let side = self.side(revision)?;
        let upload = again_if_broken(async || {
            let tarball = self.client.tarball(self.repository, &side.commit).await?;
            // Last of all, so that the answer is as fresh as it can be when the code leaves.
            let answer = self.client.visibility(self.repository).await.ok().flatten();
            // With no answer it gets the least. In a container, that is what public code gets: no registry's token.
            let visibility = answer.unwrap_or(if self.backend == Backend::Containers {
                Visibility::Public
            } else {
                Visibility::Private
            });
            let clearance = self.backend.clear(visibility).map_err(|_| {
                Fault::infrastructure("GitHub no longer says that the repository is public, so its code was not sent to Token Factory")
            })?;
            let archive = stream::iter([Ok(side.omitted.prefix()?.into())]).chain(tarball).boxed_local();
            Upload::receive(archive, Layout::Single, sandbox, clearance).await
        });
        upload.await?.deliver(Revision::Base, sandbox).await
    }
}
