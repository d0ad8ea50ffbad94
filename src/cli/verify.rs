//! `twinrun verify`.

use std::path::{Path, PathBuf};

use super::launch::{Place, WORKING_TREE, launch};
use super::{Common, tell};
use crate::ecosystem::Upgrade;
use crate::evidence::Evidence;
use crate::fault::Fault;
use crate::run::{Change, Request};
use crate::{repair, verify};

pub const EXAMPLES: &str = "Examples:
  twinrun verify . --upgrade left-pad@1.3.0
  twinrun verify . --upgrade left-pad@1.3.0 --upgrade ms@2.1.3 --bisect
  twinrun verify . --base main --head my-branch --json
  twinrun verify . --upgrade left-pad@1.3.0 --public --fix --patch fix.patch
  twinrun verify github:OWNER/REPO --upgrade left-pad@1.3.0";

#[derive(clap::Args)]
#[command(group(clap::ArgGroup::new("change").required(true).args(["upgrade", "base"])))]
#[command(group(clap::ArgGroup::new("repair").multiple(true).args(["fix", "fix_private"])))]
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
    /// After a regression, find the culprit's first release that fails
    #[arg(long)]
    bisect: bool,
    /// Sandbox time for finding culprits and measuring reach; 0 turns those off [default: the config's, or 1800]
    #[arg(long, value_name = "SECONDS")]
    extra_seconds: Option<u32>,
    /// After a regression, have a model propose a fix, and prove it; needs TOKEN_FACTORY_API_KEY
    #[arg(long)]
    fix: bool,
    /// The same, and the model may read code that is not public
    #[arg(long)]
    fix_private: bool,
    /// Save the fix, if one is found
    #[arg(long, value_name = "FILE", requires = "repair")]
    patch: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

pub async fn run(arguments: Arguments) -> Result<u8, Fault> {
    let Arguments {
        folder,
        upgrade,
        base,
        head,
        fresh,
        bisect,
        extra_seconds,
        fix,
        fix_private,
        patch,
        common,
    } = arguments;
    let change = match base {
        Some(base) => Change::Revisions { base, head: head.unwrap_or_else(|| WORKING_TREE.to_owned()) },
        None => Change::Upgrades(upgrade),
    };
    let place = Place::named(&folder)?;
    patch.as_deref().map(require_writable).transpose()?;
    let fix = (fix || fix_private).then(|| repair::Options { private: fix_private.then_some(true) });
    let request = Request {
        fresh,
        fix,
        extras: verify::Options { seconds: extra_seconds, bisect },
        ..place.request(change, &common)
    };
    let ended = launch(place, &request, &common).await?;
    let code = ended.show(&common);
    if fix.is_none() && !common.json && ended.receipt.evidence == Some(Evidence::Regression) {
        tell("\nTo have a model propose a fix and prove it, set TOKEN_FACTORY_API_KEY and add `--fix`.");
    }
    match (patch, ended.receipt.fix.and_then(|fix| fix.patch)) {
        (Some(file), Some(text)) => {
            std::fs::write(&file, text).map_err(|error| unwritable(&file, error))?;
            tell(&format!(
                "\nThe patch is in `{}`. After the upgrade, `git apply` applies it.",
                file.display()
            ));
        }
        (Some(file), None) => tell(&format!("\nThere is no patch, so `{}` was not written.", file.display())),
        (None, _) => {}
    }
    Ok(code)
}

fn unwritable(file: &Path, why: impl std::fmt::Display) -> Fault {
    Fault::bad_input(format!("cannot write `{}`: {why}", file.display()))
}

/// Before anything is paid for.
fn require_writable(file: &Path) -> Result<(), Fault> {
    let opened = match file.exists() {
        true => std::fs::File::options().append(true).open(file),
        false => tempfile::tempfile_in(Path::new(".").join(file).parent().unwrap_or(file)),
    };
    opened.map(drop).map_err(|error| unwritable(file, error))
}
