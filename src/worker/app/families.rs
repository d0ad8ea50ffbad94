//! The archives of input families. Their names hold literals from the code, so only public projects have one.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::AppObject;
use crate::audit::Archive;
use crate::evidence::audit::Family;
use crate::fault::Fault;
use crate::github::Purpose;
use crate::github::{Refusal, Repository};
use crate::sandbox::Visibility;
use crate::text::pattern;

/// From a project's last audit. Where the App is not installed, no webhook says that it turned private.
const LIFE: Duration = Duration::from_secs(90 * 86_400);
/// With the most targets and families that an archive holds, it then fits in a row.
const LONGEST_NAME: usize = 1000;

#[derive(Clone, Serialize, Deserialize)]
pub enum Project {
    Repository(Repository),
    Package(String),
}

impl Project {
    fn key(&self) -> String {
        match self {
            Self::Repository(repository) => format!("families/{}/", repository.id),
            // As PyPI compares names.
            Self::Package(name) => {
                format!("families/pypi/{}", pattern!(r"[-_.]+").replace_all(name, "-").to_lowercase())
            }
        }
    }
}

impl AppObject {
    pub(super) fn families(&self, project: &Project) -> Result<Archive, Fault> {
        Ok(self.store.get(&project.key())?.unwrap_or_default())
    }

    pub(super) async fn keep_families(
        &self,
        project: &Project,
        mut families: Vec<Family>,
    ) -> Result<(), Fault> {
        // It may have turned private, or lost the App, while its audit ran.
        if let Project::Repository(repository) = project
            && (self.visibility(repository).await != Visibility::Public
                || self.repository(repository.id)?.is_none())
        {
            return Ok(());
        }
        families.retain(|family| family.name.len() + family.target.len() <= LONGEST_NAME);
        let mut archive = self.families(project)?;
        archive.keep(&families);
        if archive.0.is_empty() { Ok(()) } else { self.store.put(&project.key(), &archive, LIFE) }
    }

    pub(super) async fn drop_families_unless_public(&self, repository: &Repository) -> Result<(), Refusal> {
        let project = Project::Repository(repository.clone());
        if self.families(&project)?.0.is_empty() {
            return Ok(());
        }
        match self.client_for(repository, Purpose::ReadCode)?.visibility(repository).await {
            Ok(Some(Visibility::Public)) => Ok(()),
            // With no answer too: a search can find the families again.
            _ => Ok(self.store.remove(&project.key())?),
        }
    }
}
