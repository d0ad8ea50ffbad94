//! The image that a project starts from: its ecosystem's, with the toolchains, programs, libraries and servers that it lacks.

use std::collections::{BTreeMap, BTreeSet};

use super::Plan;
use super::sides::Sides;
use super::steps::{Steps, command};
use crate::ecosystem::recipe;
use crate::engine::{Halt, Journal, Snapshot};
use crate::fault::Fault;
use crate::plan::Service;
use crate::receipt::{ServiceSummary, Side};
use crate::sandbox::{Command, Exit, Images, Network, Sandbox};
use crate::source::Source;
use crate::text::{last_lines, quote, quote_all, sha256};

const SECONDS: u32 = 1200;
const EXIT_INCOMPLETE: i32 = 3;

pub async fn starting_image(
    steps: &Steps<'_, impl Sandbox, impl Journal, impl Source>,
    images: Images,
) -> Result<Snapshot, Halt> {
    let Steps { runner, plan, .. } = *steps;
    let ecosystem = plan.base.ecosystem;
    let bare = Snapshot::of(runner.image(ecosystem.name(), &recipe(ecosystem, images)?).await?);
    let Some(arguments) = arguments(plan) else { return Ok(bare) };
    let name = plan.step_name(Side::Both, "provide", format!("/opt/twinrun/provide {arguments}"));
    let (id, tag) =
        (name.id(), format!("twinrun/provided:{:.32}", sha256(format!("{} {arguments}", bare.image.0))));
    let can_keep = runner.sandbox.can_branch();
    // Another project may be fetching the same.
    let _turn = runner.turn(&tag).await;
    let find = async { Ok(if can_keep { runner.sandbox.find_image(&tag).await? } else { None }) };
    if let Some(image) = runner.once(&format!("provided/{id}"), find).await? {
        return Ok(Snapshot::of(image));
    }
    let command = Command { network: Network::On, ..command(&bare, name.command.clone(), SECONDS, &[])? };
    let (finished, snapshot) = runner.extend(&bare, name, command).await?;
    match finished.outcome.exit {
        Exit::Code(0) if can_keep => {
            let keep = async { Ok(runner.sandbox.tag_image(&snapshot.image, &tag).await.is_ok()) };
            runner.once(&format!("providing/{id}"), keep).await?;
        }
        Exit::Code(0) => {}
        // Without its toolchain, a project runs on the image's own, and the result says so.
        exit => {
            let cause = |service: &Service| {
                let sign = format!("cannot get {}:", service.packages);
                finished.log.lines().find(|line| line.contains(&sign))
            };
            let is_lacking = |one: &&Service| exit != Exit::Code(EXIT_INCOMPLETE) || cause(one).is_some();
            if let Some(service) =
                plan.services.running.iter().find(is_lacking).filter(|_| !plan.services.is_guessed)
            {
                let (image, log) = (&service.image, last_lines(cause(service).unwrap_or(&finished.log), 4));
                return Err(
                    Fault::infrastructure(format!("the service `{image}` cannot be had:\n{log}")).into()
                );
            }
        }
    }
    Ok(snapshot)
}

/// `None` when the image is sure to do as it is.
fn arguments(plan: &Plan) -> Option<String> {
    let sides = [Side::Before, Side::After].map(|side| plan.on(side));
    let toolchains: BTreeSet<_> =
        sides.iter().filter_map(|side| Some(&*side.toolchain.as_ref()?.version)).collect();
    let servers = plan.services.running.iter().map(|service| service.packages.clone());
    let just = plan.checks.iter().any(|check| check.command.split_whitespace().any(|word| word == "just"));
    let programs = sides
        .iter()
        .flat_map(|side| side.project.programs(&plan.needs()))
        .chain(just.then(|| "just".to_owned()));
    let packages: BTreeSet<String> = servers.chain(programs).chain(plan.system.clone()).collect();
    (!toolchains.is_empty() || !packages.is_empty())
        .then(|| format!("{} {}", quote(&Vec::from_iter(toolchains).join("\n")), quote_all(packages)))
}

/// Of the two installs, as a reused before side has none of its own.
fn version_of<'s>(service: &Service, sides: &'s Sides) -> Option<&'s String> {
    [Side::After, Side::Before]
        .iter()
        .find_map(|side| sides.of(*side).0.bundle.observed.provided.get(&service.packages))
}

pub fn services(plan: &Plan, sides: &Sides) -> Vec<ServiceSummary> {
    let summary = |service: &Service| {
        Some(ServiceSummary {
            image: service.image.clone(),
            server: format!("{} {}", service.server, version_of(service, sides)?),
            host: service.host.clone(),
            port: service.port,
            origin: service.origin.clone(),
        })
    };
    plan.services.running.iter().filter_map(summary).collect()
}

pub fn builds(sides: &Sides) -> BTreeMap<String, String> {
    [Side::Before, Side::After]
        .iter()
        .flat_map(|side| sides.of(*side).0.bundle.observed.builds.clone())
        .collect()
}

/// On each service that did not run as the repository has it.
pub fn notes(plan: &Plan, sides: &Sides) -> Vec<String> {
    let missing = plan.services.missing.iter().map(|(image, origin)| {
        format!("The service `{image}` of {origin} did not run: Twinrun has no such server.")
    });
    let other = plan.services.running.iter().filter(|_| !sides.runs.after.is_empty()).filter_map(|service| {
        let Service { image, server, origin, .. } = service;
        match version_of(service, sides) {
            None => Some(format!("The service `{image}` of {origin} did not run: it could not be fetched.")),
            Some(version) if service.is_as_asked(version) => None,
            Some(version) => Some(format!(
                "For the service `{image}`, {server} {version} ran: the nearest that could be had."
            )),
        }
    });
    missing.chain(other).collect()
}
