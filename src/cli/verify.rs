//! `twinrun verify`.

use std::io::IsTerminal;
use std::path::PathBuf;

use futures::FutureExt;

use super::progress::{Progress, colour};
use super::remote::Remote;
use super::{Common, in_process, interrupted, interruption, pack, print, report, tell};
use crate::ecosystem::Upgrade;
use crate::fault::Fault;
use crate::report::{Status, terminal};
use crate::sandbox::{Backend, Visibility};
use crate::verify::{Change, Request};

pub const EXAMPLES: &str = "Examples:
  twinrun verify . --upgrade left-pad@1.3.0
  twinrun verify . --base main --head my-branch --json";

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("change").required(true).args(["upgrade", "base"])))]
pub struct Arguments {
    /// The project's folder, which is never written to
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
        }
    }
}

pub async fn run(arguments: Arguments) -> Result<u8, Fault> {
    let shown = arguments.folder.display();
    if arguments.folder.to_string_lossy().starts_with("github:") && !arguments.folder.exists() {
        return Err(Fault::bad_input(format!(
            "`{shown}` is not supported; clone the repository and name its folder"
        )));
    }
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
    let Common { json, server, backend, .. } = &arguments.common;
    let remote = server.as_deref().map(Remote::new).transpose()?;
    // Before any code is sent: a server would refuse it too, but only once it had begun to arrive.
    let backend = match &remote {
        Some(remote) => remote.backend(*backend).await?,
        None => backend.unwrap_or(Backend::Local),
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

    let progress = Progress::new();
    let (receipt, page) = match &remote {
        Some(remote) => remote
            .verify(&request, packed.into_stream(), &progress, stop)
            .await
            .map(|(receipt, page)| (receipt, Some(page)))?,
        None => (
            in_process::verify(&request, packed.into_stream(), backend, clearance, &progress, stop).await?,
            None,
        ),
    };
    drop(progress);

    if *json {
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
