//! `twinrun audit`.

use std::fs;
use std::path::PathBuf;

use super::launch::{Place, launch};
use super::saving::{self, Saving};
use super::{Common, backend, store, tell};
use crate::audit::{Archive, Options};
use crate::evidence::audit::Thresholds;
use crate::fault::Fault;
use crate::request::Request;
use crate::sandbox::Visibility;
use crate::text::sha256;

pub const EXAMPLES: &str = "Examples:
  twinrun audit
  twinrun audit . --base main --head my-branch --target mylib.text:normalise --html audit.html
  twinrun audit --pypi mylib --base 1.4.0 --head 1.5.0 --target mylib:Parser --json
  twinrun audit --npm my-lib --base 2.0.0 --head 2.1.0 --target my-lib:default";

#[derive(clap::Args)]
pub struct Arguments {
    /// The repository's folder, or github:OWNER/REPO; neither is ever written to [default: .]
    #[arg(value_name = "DIR", conflicts_with_all = ["pypi", "npm"])]
    folder: Option<PathBuf>,
    /// Audit two releases of this package on npm
    #[arg(long, value_name = "NAME", requires = "head", conflicts_with = "pypi")]
    npm: Option<String>,
    /// Audit two releases of this package on PyPI
    #[arg(long, value_name = "NAME", requires = "head")]
    pypi: Option<String>,
    /// The git revision before the change; with --pypi or --npm, the version [default: the merge base with the default branch]
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    /// The one after it [default: the folder as it is now]
    #[arg(long, value_name = "REF", requires = "base")]
    head: Option<String>,
    /// A function, class or method, as pkg.mod:name or PACKAGE:EXPORT; repeat it for several [default: those that the diff reaches]
    #[arg(long, value_name = "TARGET")]
    target: Vec<String>,
    /// Another seed tries other inputs
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u32,
    /// The instruction ratios from which a family is REVIEW and BLOCK [default: the config's, or 1.25 2]
    #[arg(long, num_args = 2, value_names = ["REVIEW", "BLOCK"])]
    ratios: Vec<f64>,
    /// Let a model propose further input families and explain the findings. For public code only; needs TOKEN_FACTORY_API_KEY, and costs money
    #[arg(long)]
    model: bool,
    #[command(flatten)]
    saving: Saving,
    #[command(flatten)]
    pub common: Common,
}

pub async fn run(arguments: Arguments) -> Result<u8, Fault> {
    let Arguments { folder, npm, pypi, base, head, target, seed, ratios, model, saving, common } = arguments;
    saving.check()?;
    let package = pypi.as_ref().or(npm.as_ref());
    let place =
        if package.is_some() { Place::Nowhere } else { Place::named(&folder.unwrap_or_else(|| ".".into()))? };
    let change = place.revisions(base, head)?;
    let mut request = place.request(change, &common);
    if let Some(name) = package {
        (request.subject, request.visibility) = (name.clone(), Visibility::Public);
    }
    let file = archive_file(&place, &request, npm.is_some())?;
    // An archive that cannot be read costs only the families in it, which a search can find again.
    let mut archive: Archive =
        fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok()).unwrap_or_default();
    let mut asked = archive.clone();
    asked.narrow(&target);
    asked.limit();
    let thresholds = ratios.first_chunk().map(|&[review, block]| Thresholds { review, block });
    request.audit = Some(Options {
        targets: target,
        seed,
        pypi,
        npm,
        language: None,
        content: None,
        thresholds,
        archive: asked,
        model,
    });

    let ended = launch(place, &request, &common).await?;
    let code = ended.show(&common);
    if let Some(audit) = ended.receipt.audit.as_ref().filter(|audit| !audit.families.is_empty()) {
        archive.keep(&audit.families);
        if let Err(error) = saving::replace(&file, &serde_json::json!(archive).to_string()) {
            tell(&format!("note: cannot archive the families in `{}`: {error}", file.display()));
        }
    }
    Ok(saving.save(&ended.receipt, code))
}

/// Families hold literals from the code, so each project has an archive of its own.
fn archive_file(place: &Place, request: &Request, is_on_npm: bool) -> Result<PathBuf, Fault> {
    let project = match place {
        Place::Folder(folder) => folder.to_string_lossy().into_owned(),
        Place::Nowhere if is_on_npm => format!("npm {}", request.subject),
        Place::GitHub(_) | Place::Nowhere => request.subject.to_lowercase(),
    };
    let name = sha256(format!("{:?} {project}", request.visibility));
    Ok(backend::home()?.join(store::FAMILIES).join(format!("{name:.32}.json")))
}
