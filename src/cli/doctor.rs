//! `twinrun doctor`: tries what a run needs, and says what to do about whatever fails.

mod server;

use serde::{Deserialize, Serialize};

use super::backend::Connected;
use super::{Common, interrupted, interruption, print, print_json};
use crate::ecosystem::{self, Ecosystem};
use crate::engine::{Halt, Identity, Journal, MemoryJournal, Runner, StepName};
use crate::fault::Fault;
use crate::receipt::Side;
use crate::sandbox::token_factory::wire::limit;
use crate::sandbox::{
    Backend, Command, Exit, Images, Job, LOGINS_VARIABLE, Network, Sandbox, UNPRIVILEGED_ID,
};
use crate::text::{last_lines, printable, quote};

/// Prints the user's id and the interfaces other than loopback.
const ISOLATION_PROBE: &str = r"id -u; sed -n 's/^ *\([^:]*\):.*/\1/p' /proc/net/dev | grep -vxE 'lo|(sit|tunl|gre|gretap|erspan|ip6tnl|ip6gre|ip_vti|ip6_vti)0'";

#[derive(clap::Args)]
pub struct Arguments {
    /// Try this ecosystem alone; each builds its image the first time
    #[arg(long, value_name = "ECOSYSTEM", value_parser = ecosystem::ALL.map(Ecosystem::name), conflicts_with = "server")]
    only: Option<String>,
    #[command(flatten)]
    common: Common,
}

#[derive(Serialize, Deserialize)]
pub struct Finding {
    name: String,
    ok: bool,
    detail: String,
}

impl Finding {
    fn new(name: &str, result: Result<String, Fault>) -> Self {
        Self {
            name: name.to_owned(),
            ok: result.is_ok(),
            detail: printable(&result.unwrap_or_else(|fault| fault.message)),
        }
    }
}

pub async fn run(Arguments { only, common }: &Arguments) -> Result<u8, Fault> {
    let findings = match &common.server {
        Some(url) => {
            server::examine(url).await.unwrap_or_else(|fault| vec![Finding::new("server", Err(fault))])
        }
        None => examine_backend(common.backend.unwrap_or(Backend::Local), only.as_deref()).await?,
    };
    // One ecosystem that works is enough to be of use.
    let (ecosystems, basics): (Vec<_>, Vec<_>) =
        findings.iter().partition(|finding| ecosystem::ALL.iter().any(|one| one.name() == finding.name));
    let ok = basics.iter().all(|finding| finding.ok)
        && (ecosystems.is_empty() || ecosystems.iter().any(|finding| finding.ok));
    if common.json {
        print_json(&serde_json::json!({ "ok": ok, "findings": findings }));
    } else {
        for Finding { name, ok, detail } in &findings {
            print(&format!(
                "{:<5} {:<13} {}\n",
                if *ok { "ok" } else { "FAIL" },
                printable(name),
                printable(detail).replace('\n', "\n                    ")
            ));
        }
    }
    Ok(if ok { 0 } else { 4 })
}

async fn examine_backend(backend: Backend, only: Option<&str>) -> Result<Vec<Finding>, Fault> {
    let stop = interruption()?;
    let connected = match Connected::to(backend).await {
        Ok(connected) => connected,
        Err(fault) => return Ok(vec![Finding::new("backend", Err(fault))]),
    };
    let journal = MemoryJournal::new(|_| {});
    let run_id = uuid::Uuid::new_v4().to_string();
    let runner = Runner::new(&connected.sandbox, &journal, Identity { run_id, ..Identity::default() })?;
    let examine = async {
        let sandbox = &connected.sandbox;
        let able = async {
            sandbox.read_account().await?;
            sandbox.able_to_run().await
        };
        let account = able.await.map(|account| {
            let place = connected.server.as_ref().map_or(&connected.url, |server| &server.description);
            let at_once =
                account.limit(limit::SPAWNS).map_or("any number of".to_owned(), |limit| limit.to_string());
            format!("{}, {place}; {at_once} commands at once", backend.name())
        });
        let works = account.is_ok();
        let mut findings = vec![Finding::new("backend", account)];
        for ecosystem in
            ecosystem::ALL.into_iter().filter(|one| works && only.is_none_or(|name| name == one.name()))
        {
            let result = Box::pin(examine_ecosystem(&runner, ecosystem, connected.images)).await;
            findings.push(Finding::new(
                ecosystem.name(),
                result.map_err(|halt| if let Halt::Fault(fault) = halt { fault } else { interrupted() }),
            ));
        }
        findings
    };
    let findings = tokio::select! {
        findings = examine => Ok(findings),
        () = stop => Err(interrupted()),
    };
    runner.wind_up().await.ok();
    connected.close();
    findings
}

/// Builds the image if need be, reaches the registry from it, and looks at a check's isolation from inside.
async fn examine_ecosystem(
    runner: &Runner<'_, impl Sandbox, impl Journal>,
    ecosystem: &dyn Ecosystem,
    images: Images,
) -> Result<String, Halt> {
    let image = runner.image(ecosystem.name(), &ecosystem::recipe(ecosystem, images)?).await?;
    let run = async |purpose: &str, script: String, network| {
        let name = StepName::new(Side::Both, format!("{} {purpose}", ecosystem.name()), &script);
        let env = [(LOGINS_VARIABLE.to_owned(), ecosystem.name().to_owned())].into();
        runner
            .run(&name, &Job::Run(Command { network, env, ..Command::offline(image.clone(), script, 240) }))
            .await
    };
    let seen = run("isolation", ISOLATION_PROBE.to_owned(), Network::Off).await?.log;
    if seen.trim() != UNPRIVILEGED_ID.to_string() {
        return Err(Fault::infrastructure(format!(
            "a check is not isolated; it has this user and these interfaces:\n{seen}"
        ))
        .into());
    }
    let probed = run(
        "registry",
        format!("/opt/twinrun/step resolve 180 {}", quote(ecosystem.self_test())),
        Network::On,
    )
    .await?;
    if probed.outcome.exit != Exit::Code(0) {
        return Err(Fault::infrastructure(last_lines(&probed.log, 6)).into());
    }
    Ok(format!(
        "{}; the registry answers; checks run as uid {UNPRIVILEGED_ID} with no network",
        probed.log.trim().replace('\n', ", ")
    ))
}
