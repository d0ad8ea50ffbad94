//! Takes a request to its receipt, in this process or on a server, and shows the result.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

use futures::FutureExt;

use super::progress::{Progress, colour};
use super::remote::Remote;
use super::{Common, in_process, interrupted, interruption, pack, print, print_json, report, tell};
use crate::fault::Fault;
use crate::github::FullName;
use crate::receipt::{Receipt, Status};
use crate::report::terminal;
use crate::request::{Change, Request};
use crate::sandbox::{Backend, Visibility};
use crate::source::GivenConfig;
use crate::text::decode;

/// What a revision is called when it is the folder as it is now.
const WORKING_TREE: &str = "working tree";
const LARGEST_CONFIG: u64 = 2 << 20;

pub enum Place {
    Folder(PathBuf),
    GitHub(FullName),
    /// The request itself says where the code is.
    Nowhere,
}

pub struct Ended {
    pub receipt: Receipt,
    /// The address of the run's page.
    page: Option<String>,
}

impl Place {
    pub fn named(given: &Path) -> Result<Self, Fault> {
        let names_github = |text: &&str| {
            crate::text::pattern!(r"^(github:|([a-z+]+://)?(git@|www\.)?github\.com[/:])").is_match(text)
        };
        if let Some(address) = given.to_str().filter(names_github).filter(|_| !given.exists()) {
            return FullName::from_address(address).map(Self::GitHub);
        }
        let shown = given.display();
        match given.canonicalize() {
            Ok(folder) if folder.is_dir() => Ok(Self::Folder(folder)),
            Ok(_) => Err(Fault::bad_input(format!(
                "`{shown}` is no folder; name the folder that holds the manifest"
            ))),
            Err(error) => Err(Fault::bad_input(format!("cannot open `{shown}`: {error}"))),
        }
    }

    /// With no `base`, that is where the current branch left the default one.
    pub fn revisions(&self, base: Option<String>, head: Option<String>) -> Result<Change, Fault> {
        let base = match (base, self) {
            (Some(base), _) => base,
            (None, Self::Folder(folder)) => {
                let (commit, what) = pack::merge_base(folder)?;
                tell(&format!("Comparing the folder as it is now with {commit}, {what}."));
                commit
            }
            (None, _) => {
                return Err(Fault::bad_input(
                    "only a folder has a current branch; name the change, as with `--base REF --head REF`",
                ));
            }
        };
        Ok(Change::Revisions { base, head: head.unwrap_or_else(|| WORKING_TREE.to_owned()) })
    }

    pub fn request(&self, change: Change, common: &Common) -> Request {
        let (subject, github) = match self {
            Self::Folder(folder) => {
                (folder.file_name().unwrap_or_default().to_string_lossy().into_owned(), None)
            }
            Self::GitHub(name) => (name.to_string(), Some(name.clone())),
            Self::Nowhere => (String::new(), None),
        };
        let visibility = if common.public { Visibility::Public } else { Visibility::Private };
        Request {
            subject,
            change,
            visibility,
            github,
            backend: common.backend,
            audit: None,
            fresh: false,
            fix: None,
            search: Default::default(),
            config: None,
        }
    }
}

pub fn read_config(file: &Path) -> Result<GivenConfig, Fault> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(file).and_then(|opened| opened.take(LARGEST_CONFIG + 1).read_to_end(&mut bytes));
    read.map_err(|error| Fault::bad_input(format!("cannot read the config `{}`: {error}", file.display())))?;
    // A receipt may be public, and the folders of this machine are not.
    let name = file.file_name().unwrap_or_default().to_string_lossy().into_owned();
    if bytes.len() as u64 > LARGEST_CONFIG {
        return Err(Fault::too_large(format!("`{name}` is larger than {} MB", LARGEST_CONFIG >> 20)));
    }
    Ok(GivenConfig { name, text: decode(&bytes) })
}

pub async fn launch(place: Place, request: &Request, common: &Common) -> Result<Ended, Fault> {
    let request =
        &Request { config: common.config.as_deref().map(read_config).transpose()?, ..request.clone() };
    request.validate()?;
    let remote = common.server.as_deref().map(Remote::new).transpose()?;
    let (base, head) = match &request.change {
        Change::Revisions { base, head } => {
            (Some(base.clone()), Some(head.clone()).filter(|head| head != WORKING_TREE))
        }
        Change::Upgrades(_) | Change::Outdated => (None, None),
    };
    let (progress, stop) = (Progress::new(), interruption()?.shared());
    if let Place::GitHub(name) = &place {
        if base.is_some() && head.is_none() {
            return Err(Fault::bad_input(
                "a repository on GitHub has no working tree; name the `--head` too",
            ));
        }
        return match remote {
            Some(remote) => remote.run(request, None, &progress, stop).await.map(Ended::on_server),
            None => in_process::run_on_github(request.clone(), name, &progress, stop).await.map(Ended::here),
        };
    }
    // Before any code is sent: a server would refuse it too, but only once it had begun to arrive.
    let backend = match &remote {
        Some(remote) => remote.backend(request).await?,
        None => request.backend.unwrap_or(Backend::Local),
    };
    let clearance = backend.clear(request.visibility)?;
    let mut archive = None;
    if let Place::Folder(folder) = place {
        let config = if request.config.is_some() { pack::ConfigFrom::Flag } else { pack::ConfigFrom::Base };
        let is_published = request.visibility == Visibility::Public && backend != Backend::Local;
        let untracked = if is_published { pack::Untracked::Stay } else { pack::Untracked::Go };
        let packing = tokio::task::spawn_blocking(move || {
            pack::pack(&folder, base.as_deref(), head.as_deref(), config, untracked)
        });
        let packed = tokio::select! {
            packed = packing => packed.map_err(|error| Fault::infrastructure(error.to_string()))??,
            () = stop.clone() => return Err(interrupted()),
        };
        packed.packing.gaps.iter().for_each(|gap| tell(&format!("note: {}", gap.note)));
        packed.remarks.iter().for_each(|remark| tell(&crate::text::printable(remark)));
        archive = Some(packed);
    }
    match (remote, archive) {
        (Some(remote), archive) => remote
            .run(request, archive.map(pack::Packed::into_stream), &progress, stop)
            .await
            .map(Ended::on_server),
        (None, Some(archive)) => {
            in_process::run_archive(request, archive, backend, clearance, &progress, stop)
                .await
                .map(Ended::here)
        }
        (None, None) => {
            in_process::run_without_source(request, backend, &progress, stop).await.map(Ended::here)
        }
    }
}

impl Ended {
    fn here(receipt: Receipt) -> Self {
        Self { receipt, page: None }
    }

    fn on_server((receipt, page): (Receipt, String)) -> Self {
        Self { receipt, page: Some(page) }
    }

    /// Returns the exit code.
    pub fn show(&self, common: &Common) -> u8 {
        let receipt = &self.receipt;
        if common.json {
            print_json(&receipt);
        } else if receipt.status == Status::Finished {
            tell("");
            print(&terminal::summary(receipt, colour(std::io::stdout().is_terminal())));
            self.page.iter().for_each(|page| print(&format!("\nRun page: {page}\n")));
        }
        if receipt.status != Status::Finished {
            let closed = || Fault::infrastructure("the run was closed before it had evidence");
            report(&receipt.error.clone().unwrap_or_else(closed));
        }
        receipt.exit_code()
    }
}
