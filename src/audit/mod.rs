//! The audit pipeline: does a change that is meant to be faster alter behaviour, or make some inputs slower?
//!
//! ```text
//! image → checkout → install → plan ─┬─ probe batches
//!                                    └─ search ─┬─ count base
//!                                               └─ count head
//! ```
//!
//! What follows the plan runs for each target, one after another. A model, if asked for, adds families to the search's.

mod adviser;
mod answers;
mod findings;
mod jobs;
mod prompts;
mod remarks;
mod scope;

use std::collections::BTreeSet;

use serde_json::json;

use crate::engine::{Halt, Journal, Runner};
use crate::evidence::audit::{Probed, judge};
use crate::fault::Fault;
use crate::model;
use crate::receipt::{Audit, AuditConclusion, AuditImage, Audited};
use crate::request::Request;
use crate::request::audit::Proposals;
pub use crate::request::audit::{Archive, Language, MOST_TARGETS, Options};
use crate::sandbox::http::Http;
use crate::sandbox::{Images, Sandbox};
use crate::source::Source;
use crate::text::{counted, listed};
use adviser::Adviser;
use answers::{Batch, Counts, Plan, Planned, Search};
use jobs::Jobs;
use remarks::remarks;
use scope::Scope;

/// With the two counts, that makes four jobs at once; a Worker may have only so many requests open.
const BATCHES: usize = 2;
const MOST_NAMED: usize = 12;

pub async fn examine(request: &Request, options: &Options, source: &impl Source) -> Result<(), Fault> {
    Scope::new(request, options, source).await.map(drop)
}

pub async fn audit<S: Sandbox, J: Journal>(
    runner: &Runner<'_, S, J>,
    request: &Request,
    options: &Options,
    source: &impl Source,
    images: Images,
    model: Option<&model::Client<impl Http>>,
) -> Result<AuditConclusion, Halt> {
    let scope = Scope::new(request, options, source).await?;
    let jobs = Box::pin(Jobs::set_up(runner, &scope, source, images)).await?;
    let adviser = Adviser::new(runner, request, source, model, scope.language);
    let briefed = adviser.model().is_some();
    let order = json!({ "targets": scope.targets, "seed": options.seed, "most_targets": MOST_TARGETS, "briefed": briefed });
    let plan: Plan = jobs.prepare("plan", &order).await?;
    if plan.targets.is_empty() && plan.changes.is_empty() && scope.doubts.is_empty() {
        return Err(Fault::nothing_to_verify(
            "the change reaches no public function or class; to audit one all the same, name it as the target",
        )
        .into());
    }
    let (mut probed, mut lines_run) = (Vec::new(), BTreeSet::new());
    let mut set_aside = Vec::new();
    for (index, planned) in plan.targets.iter().enumerate().take(MOST_TARGETS) {
        let one = Box::pin(probe(&jobs, &adviser, &scope, index, planned, &options.archive, &mut lines_run))
            .await?;
        // It was only an extra look at what a nearer target covers.
        if planned.is_further && one.is_only_in_doubt() {
            set_aside.push(&planned.name);
        } else {
            probed.push(one);
        }
    }
    let (doubts, mut notes) = remarks(&scope, &plan, &lines_run, &mut probed);
    if !set_aside.is_empty() {
        let names = some_of(&set_aside);
        notes.push(format!(
            "The change also reaches {names}, further off, where too little could be compared."
        ));
    }
    let mut judgement = judge(probed, &doubts);
    findings::name_tests_apart(judgement.findings.iter_mut().map(|finding| &mut finding.test));
    Box::pin(adviser.explain(&mut judgement.findings, &plan.targets)).await?;
    let (model, model_notes) = adviser.finish();
    let (image, content, reused) = (jobs.image.0, jobs.content, jobs.reused);
    let Plan { architecture, python, node, valgrind, .. } = plan;
    let audit = Audit {
        verdict: Some(judgement.verdict),
        seed: options.seed,
        audited: Audited { targets: scope.targets, ..scope.audited },
        targets: judgement.targets,
        findings: judgement.findings,
        families: judgement.families,
        thresholds: scope.thresholds,
        audit_image: Some(AuditImage { image, content, reused, architecture, python, node, valgrind }),
        model,
    };
    let notes = doubts
        .into_iter()
        .filter(|doubt| !judgement.reason.ends_with(doubt))
        .chain(notes)
        .chain(model_notes)
        .collect();
    Ok(AuditConclusion { audit, reason: judgement.reason, next: judgement.next, notes })
}

async fn probe<S: Sandbox, J: Journal>(
    jobs: &Jobs<'_, S, J>,
    adviser: &Adviser<'_, S, J, impl Source, impl Http>,
    scope: &Scope,
    index: usize,
    planned: &Planned,
    archive: &Archive,
    lines_run: &mut BTreeSet<String>,
) -> Result<Probed, Halt> {
    lines_run.extend(planned.recorded.iter().flat_map(|batch| batch.lines_run.iter().cloned()));
    match (planned.inputs, planned.recorded.as_slice()) {
        (0, []) => return Ok(findings::unprobed(planned)),
        (0, recorded) => {
            return Ok(Probed { needs_cost: false, ..findings::of_behaviour(planned, recorded) });
        }
        _ => {}
    }
    let name = &planned.name;
    let batch = async |batch: usize| {
        let order = json!({ "target": index, "batch": batch, "batches": BATCHES });
        jobs.ask::<Batch>("probe", format!("probe {name}, batch {}", batch + 1), &order).await
    };
    let cost = async {
        let search: Search =
            jobs.ask("search", format!("search {name}"), &json!({ "target": index })).await?;
        let mut families = search.families;
        let mut proposals = archive.proposals(name);
        if !proposals.iter().any(|earlier| earlier.content == jobs.content) {
            proposals.splice(..0, Box::pin(propose(jobs, adviser, index, planned, &families)).await?);
        }
        let archived = archive.0.get(name).into_iter().flatten();
        let mut others: Vec<String> = Vec::new();
        for family in archived.chain(proposals.iter().flat_map(|one| &one.names)) {
            others.extend((!families.contains(family) && !others.contains(family)).then(|| family.clone()));
        }
        // The code of an earlier audit may have written them.
        families.extend(vetted(jobs, index, format!("vet further families of {name}"), others).await?);
        let count = async |side: &str| {
            let order = json!({ "target": index, "side": side, "families": families });
            jobs.ask::<Counts>("measure", format!("count {name} on {side}"), &order).await
        };
        let counts = jobs.both(count("base"), count("head")).await?;
        Ok((search.probed, families, proposals, counts))
    };
    let ((first, second), (grown, families, proposals, (base, head))) =
        jobs.both(jobs.both(batch(0), batch(1)), cost).await?;
    let batches: Vec<Batch> = [first, second, grown].into_iter().chain(planned.recorded.clone()).collect();
    lines_run.extend(batches.iter().flat_map(|batch| batch.lines_run.iter().cloned()));
    let mut probed = findings::of_behaviour(planned, &batches);
    findings::add_costs(&mut probed, &families, &base, &head, scope);
    for family in &mut probed.families {
        if let Some(Proposals { model, content, .. }) =
            proposals.iter().find(|one| one.names.contains(&family.name))
        {
            (family.proposed_by, family.proposed_for) = (Some(model.clone()), Some(content.clone()));
        }
    }
    Ok(probed)
}

/// Those that are plain calls of the target, and cannot tell the sides apart.
async fn vetted<S: Sandbox, J: Journal>(
    jobs: &Jobs<'_, S, J>,
    index: usize,
    step: String,
    families: Vec<String>,
) -> Result<Vec<String>, Halt> {
    if families.is_empty() {
        return Ok(families);
    }
    let allowed: Vec<bool> = jobs.ask("vet", step, &json!({ "target": index, "families": families })).await?;
    Ok(families
        .into_iter()
        .zip(allowed)
        .filter_map(|(family, is_allowed)| is_allowed.then_some(family))
        .collect())
}

/// The model's families that the harness lets through.
async fn propose<S: Sandbox, J: Journal>(
    jobs: &Jobs<'_, S, J>,
    adviser: &Adviser<'_, S, J, impl Source, impl Http>,
    index: usize,
    planned: &Planned,
    searched: &[String],
) -> Result<Option<Proposals>, Halt> {
    let Some(model) = adviser.model() else { return Ok(None) };
    let (name, offered) = (&planned.name, adviser.propose(planned, searched).await?);
    let count = offered.len();
    if count == 0 {
        return Ok(None);
    }
    let mut names = vetted(jobs, index, format!("vet proposals for {name}"), offered).await?;
    if names.len() < count {
        let (dropped, all) = (count - names.len(), counted(count, "proposal"));
        adviser.note(format!("The harness dropped {dropped} of the model's {all} for `{name}`."));
    }
    names.truncate(prompts::MOST_PROPOSALS);
    Ok(Some(Proposals { model: model.to_owned(), content: jobs.content.clone(), names }))
}

fn some_of<T: std::fmt::Display>(items: &[T]) -> String {
    let more = items.len().checked_sub(MOST_NAMED + 1).map(|more| format!("{} more", more + 1));
    listed(items.iter().take(MOST_NAMED).map(|item| format!("`{item}`")).chain(more))
}
