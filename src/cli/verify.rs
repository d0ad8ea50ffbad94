//! `twinrun verify`.

use std::io::IsTerminal;
use std::path::PathBuf;

use futures::FutureExt;

use super::progress::{Progress, colour};
use super::remote::Remote;
use super::{Common, in_process, interrupted, interruption, pack, print, report, tell};
use crate::ecosystem::Upgrade;
use crate::fault::Fault;
use crate::github::FullName;
use crate::report::{Receipt, Status, terminal};
use crate::run::{Change, Request};
use crate::sandbox::{Backend, Visibility};

pub const EXAMPLES: &str = "Examples:
  twinrun verify . --upgrade left-pad@1.3.0
  twinrun verify . --base main --head my-branch --json
  twinrun verify github:OWNER/REPO --upgrade left-pad@1.3.0";

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("change").required(true).args(["upgrade", "base"])))]
pub struct Arguments {
    /// The project's folder, or github:OWNER/REPO; neither is ever written to
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// An upgrade to apply; repeat it for a group
    #[arg(long, value_name = "NAME@VERSION")]
    upgrade: Vec<Upgrade>,
    /// The git revision before the upgrade
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The git revision after it [default: the folder as it is now]
    #[arg(long, value_name = "REF", requires = "base", conflicts_with = "upgrade")]
    head: Option<String>,
    #[command(flatten)]
    pub common: Common,
}

impl Arguments {
    fn request(&self, folder: &std::path::Path) -> Request {
        let change = match &self.base {
            Some(base) => Change::Revisions {
                base: base.clone(),
                head: self.head.clone().unwrap_or_else(|| "working tree".to_owned()),
            },
            None => Change::Upgrades(self.upgrade.clone()),
        };
        Request {
            subject: folder.file_name().unwrap_or_default().to_string_lossy().into_owned(),
            change,
            visibility: if self.common.public { Visibility::Public } else { Visibility::Private },
            github: None,
            backend: self.common.backend,
            audit: None,
        }
    }
}

pub async fn run(arguments: Arguments) -> Result<u8, Fault> {
    let remote = arguments.common.server.as_deref().map(Remote::new).transpose()?;
    let on_github = arguments
        .folder
        .to_str()
        .and_then(|text| text.strip_prefix("github:"))
        .filter(|_| !arguments.folder.exists());
    let (receipt, page) = match on_github {
        Some(name) => dry_run(&arguments, FullName::try_from(name.to_owned())?, remote).await?,
        None => verify_folder(&arguments, remote).await?,
    };
    if arguments.common.json {
        print(&format!("{:#}\n", serde_json::json!(receipt)));
    } else if receipt.status == Status::Finished {
        tell("");
        print(&terminal::summary(&receipt, colour(std::io::stdout().is_terminal())));
        page.iter().for_each(|page| print(&format!("\nRun page: {page}\n")));
    }
    if receipt.status != Status::Finished {
        report(
            &receipt
                .error
                .clone()
                .unwrap_or_else(|| Fault::infrastructure("the run was closed before it had evidence")),
        );
    }
    Ok(receipt.exit_code())
}

/// The receipt, and the address of the run's page if it has one.
type Ended = (Receipt, Option<String>);

async fn dry_run(arguments: &Arguments, name: FullName, remote: Option<Remote>) -> Result<Ended, Fault> {
    if arguments.base.is_some() && arguments.head.is_none() {
        return Err(Fault::bad_input("a repository on GitHub has no working tree; name the `--head` too"));
    }
    let request = Request {
        subject: name.to_string(),
        github: Some(name.clone()),
        ..arguments.request(&arguments.folder)
    };
    let (progress, stop) = (Progress::new(), interruption()?.shared());
    match remote {
        Some(remote) => {
            remote.verify(&request, None, &progress, stop).await.map(|(receipt, page)| (receipt, Some(page)))
        }
        None => Ok((in_process::verify_on_github(request, &name, &progress, stop).await?, None)),
    }
}

async fn verify_folder(arguments: &Arguments, remote: Option<Remote>) -> Result<Ended, Fault> {
    let shown = arguments.folder.display();
    let folder = arguments
        .folder
        .canonicalize()
        .map_err(|error| Fault::bad_input(format!("cannot open `{shown}`: {error}")))?;
    if !folder.is_dir() {
        return Err(Fault::bad_input(format!(
            "`{shown}` is no folder; name the folder that holds the manifest"
        )));
    }
    let request = arguments.request(&folder);
    // Before any code is sent: a server would refuse it too, but only once it had begun to arrive.
    let backend = match &remote {
        Some(remote) => remote.backend(&request).await?,
        None => request.backend.unwrap_or(Backend::Local),
    };
    let clearance = backend.clear(request.visibility)?;

    let stop = interruption()?.shared();
    let (base, head) = (arguments.base.clone(), arguments.head.clone());
    let packing = tokio::task::spawn_blocking(move || pack::pack(&folder, base.as_deref(), head.as_deref()));
    let packed = tokio::select! {
        packed = packing => packed.map_err(|error| Fault::infrastructure(error.to_string()))??,
        () = stop.clone() => return Err(interrupted()),
    };
    packed.notes.iter().for_each(|note| tell(&format!("note: {note}")));

    let (progress, archive) = (Progress::new(), packed.into_stream());
    match remote {
        Some(remote) => remote
            .verify(&request, Some(archive), &progress, stop)
            .await
            .map(|(receipt, page)| (receipt, Some(page))),
        None => Ok((
            in_process::verify_archive(&request, archive, backend, clearance, &progress, stop).await?,
            None,
        )),
    }
}
