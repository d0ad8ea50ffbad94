//! `twinrun replay`: runs an audit again from its image and seed, and says whether each card comes back.

use std::path::PathBuf;

use serde::Serialize;

use super::launch::{Place, launch};
use super::receipts::read_receipt;
use super::{Common, print, tell};
use crate::audit::{Archive, Options};
use crate::evidence::audit::{Class, Finding, Verdict};
use crate::fault::Fault;
use crate::report::{Audit, Receipt};
use crate::run::Change;
use crate::sandbox::{Backend, Visibility};
use crate::text::{clip, printable};

pub const EXIT_CODES: &str =
    "Exit codes: 0 the verdict and every card came back, 1 not so, 2 bad input, 4 infrastructure.";

#[derive(clap::Args)]
pub struct Arguments {
    /// An audit's receipt, as `--json` prints it
    #[arg(value_name = "RECEIPT")]
    receipt: PathBuf,
    /// The repository, or github:OWNER/REPO, to make the image again when it is gone
    #[arg(value_name = "DIR")]
    folder: Option<PathBuf>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Serialize)]
struct Replay<'a> {
    reproduced: bool,
    recorded_verdict: Option<Verdict>,
    verdict: Option<Verdict>,
    same_content: bool,
    cards: Vec<Card<'a>>,
    receipt: &'a Receipt,
}

#[derive(Serialize)]
struct Card<'a> {
    class: Class,
    witness: &'a str,
    reproduced: bool,
}

pub async fn run(arguments: Arguments) -> Result<u8, Fault> {
    let Arguments { receipt: path, folder, mut common } = arguments;
    let receipt = read_receipt(&path)?;
    let Some(recorded @ Audit { bench: Some(bench), audited, .. }) = &receipt.audit else {
        return Err(Fault::bad_input(format!("`{}` is not the receipt of a finished audit", path.display())));
    };
    if common.server.is_none() && receipt.backend == Backend::TokenFactory {
        common.backend.get_or_insert(Backend::TokenFactory);
    }
    let place =
        folder.filter(|_| audited.pypi.is_none()).as_deref().map_or(Ok(Place::Nowhere), Place::named)?;
    let mut request =
        place.request(Change::Revisions { base: audited.base.clone(), head: audited.head.clone() }, &common);
    let is_from_image = matches!(place, Place::Nowhere);
    if is_from_image {
        request.subject.clone_from(&receipt.subject);
        if audited.pypi.is_some() || receipt.backend == Backend::TokenFactory {
            request.visibility = Visibility::Public;
        }
    }
    let mut archive = Archive::default();
    for Finding { target, family, .. } in &recorded.findings {
        archive.0.entry(target.clone()).or_default().extend(family.clone());
    }
    archive.limit();
    request.audit = Some(Options {
        targets: audited.targets.clone(),
        seed: recorded.seed,
        pypi: audited.pypi.clone(),
        content: is_from_image.then(|| bench.content.clone()),
        thresholds: Some(recorded.thresholds),
        archive,
        model: false,
    });
    let ended = launch(place, &request, &common).await?;
    let Some(again @ Audit { bench: Some(_), .. }) = &ended.receipt.audit else {
        return Ok(ended.show(&common));
    };
    let replay = Replay::of(recorded, again, &ended.receipt);
    if common.json {
        print(&format!("{:#}\n", serde_json::json!(replay)));
    } else {
        tell("");
        print(&printable(&replay.text()));
    }
    Ok(u8::from(!replay.reproduced))
}

impl<'a> Replay<'a> {
    fn of(recorded: &'a Audit, again: &Audit, receipt: &'a Receipt) -> Self {
        let card = |old: &'a Finding| {
            let is_same = |new: &Finding| match old.class {
                // Counts repeat only in the same image on the same processor.
                Class::Cost => {
                    (new.class, &new.family, new.severity) == (old.class, &old.family, old.severity)
                }
                _ => {
                    (new.class, &new.witness, &new.base, &new.head)
                        == (old.class, &old.witness, &old.base, &old.head)
                }
            };
            let reproduced = again.findings.iter().any(|new| new.target == old.target && is_same(new));
            Card { class: old.class, witness: &old.witness, reproduced }
        };
        let cards: Vec<Card> = recorded.findings.iter().map(card).collect();
        let content = |audit: &Audit| audit.bench.as_ref().map(|bench| bench.content.clone());
        Self {
            reproduced: recorded.verdict == again.verdict && cards.iter().all(|card| card.reproduced),
            recorded_verdict: recorded.verdict,
            verdict: again.verdict,
            same_content: content(recorded) == content(again),
            cards,
            receipt,
        }
    }

    fn text(&self) -> String {
        let [before, now] =
            [self.recorded_verdict, self.verdict].map(|verdict| verdict.map_or("none", Verdict::name));
        let back = self.cards.iter().filter(|card| card.reproduced).count();
        let headline = if self.reproduced { "Reproduced" } else { "Not reproduced" };
        let mut text = format!(
            "{headline}: {now}, recorded as {before}; {back} of {} cards came back.\n",
            self.cards.len()
        );
        for card in &self.cards {
            let mark = if card.reproduced { "again  " } else { "MISSING" };
            text += &format!("  {mark}  {}: {}\n", card.class.title(), clip(card.witness, 100));
        }
        if !self.same_content {
            text += "The sources or the harness are not those of the receipt.\n";
        }
        text
    }
}
