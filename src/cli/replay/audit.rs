//! Runs an audit again from its image and seed, and says whether each card comes back.

use std::path::PathBuf;

use serde::Serialize;

use super::{Signature, show};
use crate::audit::{Archive, Language, Options};
use crate::cli::Common;
use crate::cli::launch::{Place, launch};
use crate::evidence::audit::{Class, Finding, Verdict};
use crate::fault::Fault;
use crate::receipt::{Audit, Receipt};
use crate::request::Change;
use crate::sandbox::{Backend, Visibility};
use crate::text::clip;

#[derive(Serialize)]
struct Replay<'a> {
    #[serde(skip)]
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

pub async fn replay(
    receipt: &Receipt,
    folder: Option<PathBuf>,
    signature: &Signature,
    common: &Common,
) -> Result<u8, Fault> {
    let Some(recorded @ Audit { audit_image: Some(audit_image), audited, .. }) = &receipt.audit else {
        return Err(Fault::bad_input("the audit probed nothing, so there is nothing to replay"));
    };
    let place =
        folder.filter(|_| !audited.is_of_releases()).as_deref().map_or(Ok(Place::Nowhere), Place::named)?;
    let mut request =
        place.request(Change::Revisions { base: audited.base.clone(), head: audited.head.clone() }, common);
    let is_from_image = matches!(place, Place::Nowhere);
    if is_from_image {
        request.subject.clone_from(&receipt.subject);
        if audited.is_of_releases() || receipt.backend == Backend::TokenFactory {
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
        npm: audited.npm.clone(),
        language: audit_image.node.as_ref().map(|_| Language::JavaScript),
        content: is_from_image.then(|| audit_image.content.clone()),
        thresholds: Some(recorded.thresholds),
        archive,
        model: false,
    });
    let ended = launch(place, &request, common).await?;
    let Some(again @ Audit { audit_image: Some(_), .. }) = &ended.receipt.audit else {
        return Ok(ended.show(common));
    };
    let replay = Replay::of(recorded, again, &ended.receipt);
    Ok(show(replay.reproduced, signature, &replay, &replay.text(), common))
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
        let content =
            |audit: &Audit| audit.audit_image.as_ref().map(|audit_image| audit_image.content.clone());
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
            "{headline}: {now}, recorded as {before}; {back} of {} findings came back.\n",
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
