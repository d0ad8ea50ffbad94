//! Derives a verify run's evidence again from its record, and with the repository at hand runs it again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use serde::Serialize;

use super::{Signature, show};
use crate::cli::launch::{Place, launch};
use crate::cli::{Common, tell};
use crate::evidence::{Evidence, RECORD_FORMAT};
use crate::fault::Fault;
use crate::receipt::{Derivation, Receipt, Record, Status};
use crate::request::{Change, Request, SearchOptions};
use crate::text::{clip, named};

#[derive(Serialize)]
struct Replay<'a> {
    recorded_evidence: Option<Evidence>,
    derived: Derivation,
    rerun: Option<Rerun<'a>>,
}

#[derive(Serialize)]
struct Rerun<'a> {
    evidence: Option<Evidence>,
    /// The fields in which the two receipts disagree.
    differing: Vec<&'static str>,
    /// Recorded commands that the new run did not have.
    commands_not_run: Vec<&'a str>,
    same_content: bool,
    receipt: &'a Receipt,
}

pub async fn replay(
    receipt: &Receipt,
    folder: Option<PathBuf>,
    signature: &Signature,
    common: &Common,
) -> Result<u8, Fault> {
    let record = (receipt.verify.record.as_ref()).ok_or_else(|| {
        Fault::bad_input("the receipt has no `record` of its results, so there is nothing to replay")
    })?;
    if record.format > RECORD_FORMAT {
        return Err(Fault::bad_input(
            "a later version of Twinrun wrote this receipt; replay it with that one",
        ));
    }
    if record.format == 1 {
        tell(
            "This receipt does not record dropped patches or rewritten files, so the rules on those are left out.",
        );
    }
    let derived = Derivation::of(receipt, record)
        .ok_or_else(|| Fault::bad_input("the receipt's `record` is damaged"))?;
    let mut again = None;
    if let Some(folder) = folder {
        let place = Place::named(&folder)?;
        let search =
            SearchOptions { seconds: receipt.verify.extra_time.map(|time| time.budget), bisect: false };
        // Commands are planned anew from the repository: a receipt is a file from anywhere, and installs have a network.
        let request = Request { fresh: true, search, ..place.request(change_of(record)?, common) };
        let ended = launch(place, &request, common).await?;
        if ended.receipt.status != Status::Finished {
            return Ok(ended.show(common));
        }
        again = Some(ended.receipt);
    }
    let rerun = again.as_ref().map(|again| Rerun::of(receipt, record, again));
    let replay = Replay { recorded_evidence: receipt.evidence, derived, rerun };
    Ok(show(replay.holds(), signature, &replay, &replay.text(), common))
}

fn change_of(record: &Record) -> Result<Change, Fault> {
    match record.revisions.clone() {
        Some((base, head)) => Ok(Change::Revisions { base, head }),
        None => record
            .upgrades
            .iter()
            .map(|upgrade| upgrade.parse())
            .collect::<Result<_, _>>()
            .map(Change::Upgrades),
    }
}

/// The checks, and each side's install unless another release worded it.
fn commands(receipt: &Receipt) -> BTreeSet<&str> {
    let installs =
        receipt.steps.iter().filter(|step| step.name.ends_with("install") && receipt.is_of_this_release());
    let checks = receipt.checks.iter().map(|check| check.command.as_str());
    installs.map(|step| step.command.as_str()).chain(checks).collect()
}

impl<'a> Rerun<'a> {
    fn of(old: &'a Receipt, record: &Record, new: &'a Receipt) -> Self {
        let [was, is] = [old, new].map(|receipt| &receipt.findings.tests);
        let places = |receipt: &Receipt| {
            receipt.findings.changed_calls.iter().map(|call| call.place()).collect::<Vec<_>>()
        };
        let fields = [
            ("evidence", old.evidence == new.evidence),
            ("upgrades", old.upgrades == new.upgrades),
            ("tests.broken", was.broken == is.broken),
            ("tests.vanished", was.vanished == is.vanished),
            ("changed_calls", places(old) == places(new)),
        ];
        Self {
            evidence: new.evidence,
            differing: fields.iter().filter(|(_, agrees)| !agrees).map(|(name, _)| *name).collect(),
            commands_not_run: commands(old).difference(&commands(new)).copied().collect(),
            same_content: new.verify.record.as_ref().is_some_and(|own| own.base_digest == record.base_digest),
            receipt: new,
        }
    }
}

fn line(title: &str, evidence: Option<Evidence>, differing: &[&str]) -> String {
    let evidence = evidence.map(Evidence::name).unwrap_or_default();
    match differing {
        [] => format!("{title}: {evidence}, with the same tests.\n"),
        _ => format!("{title}: {evidence}. The receipt DIFFERS in {}.\n", named(differing.iter())),
    }
}

impl Replay<'_> {
    fn holds(&self) -> bool {
        let came_back = |rerun: &Rerun| rerun.differing.is_empty() && rerun.commands_not_run.is_empty();
        self.derived.differing.is_empty() && self.rerun.as_ref().is_none_or(came_back)
    }

    fn text(&self) -> String {
        let headline = if self.holds() { "Reproduced" } else { "Not reproduced" };
        let mut text = format!(
            "{headline}: recorded as {}.\n",
            self.recorded_evidence.map(Evidence::name).unwrap_or_default()
        );
        text += &line("From the recorded results", Some(self.derived.evidence), &self.derived.differing);
        let Some(rerun) = &self.rerun else {
            return text + "Nothing ran. To run it again, name the repository after the receipt.\n";
        };
        text += &line("Run again", rerun.evidence, &rerun.differing);
        for command in &rerun.commands_not_run {
            text += &format!("  NOT RUN, as the repository no longer leads to it: {}\n", clip(command, 200));
        }
        if !rerun.same_content {
            text += "The files are not all those of the receipt.\n";
        }
        text
    }
}
