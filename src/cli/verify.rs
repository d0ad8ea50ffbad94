//! `twinrun verify`.

use std::path::PathBuf;

use super::Common;
use super::launch::{Place, WORKING_TREE, launch};
use crate::ecosystem::Upgrade;
use crate::fault::Fault;
use crate::run::{Change, Request};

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
    /// Run the before side even if an earlier run's could be reused
    #[arg(long)]
    fresh: bool,
    #[command(flatten)]
    pub common: Common,
}

pub async fn run(arguments: Arguments) -> Result<u8, Fault> {
    let Arguments { folder, upgrade, base, head, fresh, common } = arguments;
    let change = match base {
        Some(base) => Change::Revisions { base, head: head.unwrap_or_else(|| WORKING_TREE.to_owned()) },
        None => Change::Upgrades(upgrade),
    };
    let place = Place::named(&folder)?;
    let request = Request { fresh, ..place.request(change, &common) };
    Ok(launch(place, &request, &common).await?.show(&common))
}
