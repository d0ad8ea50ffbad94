//! `twinrun plan`.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::launch::{Place, read_config};
use super::pack::{ConfigFrom, Untracked, pack};
use super::print;
use crate::ecosystem::{Located, Needs, is_aside};
use crate::fault::Fault;
use crate::plan::{Config, Routine, Service};
use crate::source;
use crate::text::printable;

pub const EXAMPLES: &str = "Examples:
  twinrun plan
  twinrun plan --yaml > twinrun.yml      a config to edit, and then to move to .github/";

#[derive(clap::Args)]
pub struct Arguments {
    /// The repository's folder
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
    /// Print the checks and services as a config
    #[arg(long)]
    yaml: bool,
    /// Use this config, in place of .github/twinrun.yml
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub async fn run(arguments: Arguments) -> Result<u8, Fault> {
    let Place::Folder(folder) = Place::named(&arguments.folder)? else {
        return Err(Fault::bad_input("`plan` reads a folder; clone the repository first"));
    };
    let from = if arguments.config.is_some() { ConfigFrom::Flag } else { ConfigFrom::Base };
    let mut survey =
        source::survey(pack(&folder, None, None, from, Untracked::Go)?.into_stream()).await?.survey;
    if let Some(file) = &arguments.config {
        read_config(file)?.apply(&mut survey);
    }
    let projects = crate::verify::discover_some(&survey)?.projects;
    let config = Config::read(&survey, &projects)?;
    let has_main = projects.iter().any(|project| !is_aside(&project.folder));
    let plans = projects.iter().filter(|project| !has_main || !is_aside(&project.folder)).map(|project| {
        let routine = Routine::of(&survey, &config, project, &[]);
        (routine.on_its_toolchain(project.clone()), routine)
    });
    let plans: Vec<_> = plans.collect();
    print(&printable(&match arguments.yaml {
        true => as_config(&plans),
        false => {
            plans.iter().map(|(project, routine)| as_text(project, routine)).collect::<Vec<_>>().join("\n")
        }
    }));
    Ok(0)
}

fn as_text(project: &Located, routine: &Routine) -> String {
    let Routine { checks, passed_over, installs, fetches, services, system, .. } = routine;
    let script =
        |text: &str| -> String { text.trim_end().lines().map(|line| format!("      {line}\n")).collect() };
    let mut text = format!("./{} ({})\n", project.folder, project.ecosystem.name());
    let language = project.ecosystem.toolchain_name();
    text += &match &project.toolchain {
        Some(wanted) => format!("  Toolchain: {language} {}, from {}\n", wanted.version, wanted.origin),
        None => format!("  Toolchain: any {language}\n"),
    };
    for Service { image, host, port, origin, .. } in &services.running {
        text += &format!("  Service: {image} at {host}:{port}, from {origin}\n");
    }
    for (image, origin) in &services.missing {
        text += &format!("  Service that cannot run: {image}, from {origin}\n");
    }
    for (package, _) in system.iter().filter_map(|wanted| wanted.split_once('?')) {
        text += &format!("  From conda-forge, unless the image has it: {package}\n");
    }
    let needs = Needs { packages: &[], checks: checks.as_slice(), installs };
    for program in
        system.iter().filter(|wanted| !wanted.contains('?')).chain(&project.project.programs(&needs))
    {
        text += &format!("  From conda-forge: {}\n", program.replace('=', " "));
    }
    let installs: Vec<&str> =
        installs.iter().map(String::as_str).filter(|one| project.project.is_install(one)).collect();
    let followed = if installs.is_empty() {
        String::new()
    } else {
        format!(" and the workflow's `{}`", installs.join("`, `"))
    };
    text += &format!("  Install, from {}{followed}\n", project.project.manifest());
    for command in project
        .project
        .resolve(&needs, &[])
        .into_iter()
        .chain([project.project.install(&needs)])
        .chain(fetches.clone())
    {
        text += &script(&command);
    }
    for check in checks {
        let kind = json!(check.kind);
        text += &format!(
            "  Check `{}` ({}), from {}\n{}",
            check.name,
            kind.as_str().unwrap_or_default(),
            check.origin,
            script(&check.command)
        );
    }
    passed_over.iter().fold(text, |text, command| format!("{text}  Passed over: {command}\n"))
}

/// Each value is written as JSON, which is YAML too.
fn as_config(plans: &[(Located, Routine)]) -> String {
    let item = |origin: &str, fields: Value| -> String {
        let given = fields
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null() && **value != "" && **value != json!([]));
        let lines: Vec<String> = given.map(|(key, value)| format!("{key}: {value}")).collect();
        format!("  # From {}\n  - {}\n", origin.replace('\n', " "), lines.join("\n    "))
    };
    let (mut checks, mut services) = (String::new(), String::new());
    for (project, routine) in plans {
        let is_shared = plans.iter().filter(|(other, _)| other.folder == project.folder).count() > 1;
        let ecosystem = is_shared.then(|| project.ecosystem.name());
        for check in &routine.checks {
            let name: String = check.name.replace(['/', ',', '`'], " ").chars().take(40).collect();
            let fields = json!({ "name": name, "run": check.command, "kind": check.kind, "folder": project.folder, "ecosystem": ecosystem });
            checks += &item(&check.origin, fields);
        }
        for one in &routine.services.running {
            let (user, password) = if one.password.is_empty() && !one.root_password.is_empty() {
                ("root", &one.root_password)
            } else {
                (&*one.user, &one.password)
            };
            let fields = json!({
                "image": one.image, "host": one.host, "port": one.port, "user": user, "password": password,
                "database": one.database, "scripts": one.scripts, "folder": (plans.len() > 1).then(|| format!("./{}", project.folder)),
            });
            services += &item(&one.origin, fields);
        }
    }
    let section =
        |key: &str, items: String| if items.is_empty() { items } else { format!("{key}:\n{items}") };
    section("checks", checks) + &section("services", services)
}
