//! The toolchain and the services that a job has.

use super::commands::{Command, split};
use super::expressions::text_of;
use super::jobs::{Job, Step, Work};
use super::wrappers::simple_commands;
use crate::ecosystem::paths::file_name;
use crate::ecosystem::{Ecosystem, Located, Survey, Wanted};
use crate::plan::compose;
use crate::plan::dockerfile::Build;
use crate::plan::services::{Described, Port};
use crate::text::pattern;

const MOST_PORTS: usize = 20;

/// Any of the versions that these jobs run on. `None` if one of them takes the newest, or names none. `base`
/// is what the container of their tests is built on.
pub fn toolchain(jobs: &[&Job], base: Option<&str>, ecosystem: &dyn Ecosystem) -> Option<Wanted> {
    let language = ecosystem.toolchain_name().to_lowercase().replace(".js", "");
    let mut versions = Vec::new();
    for job in jobs {
        let by_action = job.steps.iter().rev().find_map(|step| match &step.work {
            Work::Action { name, with } if name.contains(&format!("{language}-toolchain@")) => {
                with.get("toolchain").map(text_of).or(name.rsplit('@').next().map(str::to_owned))
            }
            Work::Action { with, .. }
                if with.get("set-default").is_some_and(|given| text_of(given) == "false") =>
            {
                None
            }
            Work::Action { with, .. } => with.get(&format!("{language}-version")).map(text_of),
            Work::Script { .. } => None,
        });
        let by_image = |image: &str| {
            let image =
                file_name(image.split('@').next()?).replace("uv:python", "python:").replace("golang", "go");
            Some(image.strip_prefix(&format!("{language}:"))?.to_owned())
        };
        let version =
            base.map_or_else(|| by_action.or_else(|| by_image(job.container.as_ref()?)), by_image)?;
        match pattern!(r"^v?(\d+(?:\.\d+)*)(?:\.x)*(?:-(?:slim|alpine|buster|bookworm|bullseye|trixie).*)?$")
            .captures(version.trim())
        {
            // `3.x` is the newest Python.
            Some(found) if !matches!(&found[1], "1" | "3") => versions.push(found[1].to_owned()),
            _ if pattern!(r"^(pypy|jruby|truffle|graal|nightly|beta|head)|-dev$|t$").is_match(&version) => {}
            _ => return None,
        }
    }
    if language == "java" {
        versions = versions
            .iter()
            .map(|version| pattern!(r"^(?:1\.)?(\d+).*").replace(version, "$1").into_owned())
            .collect();
    }
    versions
        .sort_by_key(|version| version.split('.').map(|part| part.parse::<u32>().ok()).collect::<Vec<_>>());
    versions.dedup();
    Wanted::new(&versions.into_iter().take(8).collect::<Vec<_>>().join(" || "), &jobs.first()?.file)
}

/// Whether it starts an image that it has built, or its steps are given the address of one of its services, and no
/// server here stands for any of those.
pub fn lacks_a_server(job: &Job) -> bool {
    if serves_its_own_image(job) {
        return true;
    }
    let has_one = job.services.iter().any(|service| Described::is_known_image(&service.image));
    let mut addresses = job
        .services
        .iter()
        .flat_map(|service| &service.ports)
        .take(MOST_PORTS)
        .map(|port| format!(":{}", port.outer));
    let is_given = |step: &Step, address: &str| {
        step.variables.values().filter_map(|value| value.as_str()).any(|value| value.contains(address))
            || matches!(&step.work, Work::Script { text, .. } if text.contains(address))
    };
    !has_one && addresses.any(|address| job.steps.iter().any(|step| is_given(step, &address)))
}

fn serves_its_own_image(job: &Job) -> bool {
    let scripts = job.steps.iter().filter_map(|step| match &step.work {
        Work::Script { text, .. } => Some(text).filter(|text| text.contains("docker")),
        Work::Action { .. } => None,
    });
    let commands: Vec<String> = scripts.flat_map(|text| split(text)).collect();
    let by_action = |step: &Step| matches!(&step.work, Work::Action { name, .. } if name.starts_with("docker/build-push-action"));
    let builds = job.steps.iter().any(by_action) || commands.iter().any(|one| Build::read(one, "").is_some());
    let is_detached = |one: &&String| pattern!(r"^docker run( .*)? (-d|--detach) ").is_match(one);
    builds && commands.iter().filter(is_detached).any(|one| !one.split(' ').any(Described::is_known_image))
}

/// Whether its entry of a matrix is for a server of which one of these packages is the driver.
pub fn is_for_one_of(job: &Job, packages: &[String]) -> bool {
    let servers = [
        (pattern!(r"psycopg|asyncpg|pg8000|postgres|\b(pg|pgx|pq)\b"), pattern!(r"(?i)postgres|\bpg")),
        (pattern!(r"mysql|mariadb"), pattern!(r"(?i)mysql|mariadb")),
        (pattern!(r"mongo"), pattern!(r"(?i)mongo")),
    ];
    servers
        .iter()
        .any(|(driver, name)| name.is_match(&job.variant) && packages.iter().any(|one| driver.is_match(one)))
}

/// Those of its `services:`, and those that its steps start.
pub fn services(job: &Job, commands: &[Command], located: &Located, survey: &Survey) -> Vec<Described> {
    let by_action = job.steps.iter().filter_map(|step| match &step.work {
        Work::Action { name, with } => Described::of_action(name, with),
        Work::Script { .. } => None,
    });
    let simple = commands.iter().flat_map(|Command { text, folder, .. }| {
        let all = simple_commands(text, folder, survey);
        let in_script =
            split(&located.project.script_of(text)).into_iter().filter(|_| *folder == located.folder);
        all.into_iter().chain(in_script).map(move |text| (text, folder))
    });
    let starting = simple.filter(|(text, _)| text.contains("docker") || text.contains("start")).take(10);
    let by_command =
        starting.flat_map(|(text, folder)| started_by(&text, folder, survey).unwrap_or_default());
    let all = job.services.iter().cloned().chain(by_action).chain(by_command);
    all.map(|one| Described {
        origin: if one.origin.is_empty() { job.origin() } else { one.origin.clone() },
        ..one
    })
    .collect()
}

fn started_by(command: &str, folder: &str, survey: &Survey) -> Option<Vec<Described>> {
    // The servers that GitHub's runners come with, and their logins there.
    let preinstalled =
        pattern!(r"^sudo (?:systemctl start |service |/etc/init\.d/)(mysql|postgresql)").captures(command);
    if let Some(found) = preinstalled {
        let variables = [("MYSQL_ROOT_PASSWORD".to_owned(), "root".into())].into_iter().collect();
        return Some(vec![Described {
            host: "localhost".to_owned(),
            image: found[1].to_owned(),
            variables,
            ..Described::default()
        }]);
    }
    let words = shlex::split(&command.replace("docker-compose ", "docker compose "))?;
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let values = |flags: &'static [&str]| {
        words.windows(2).filter_map(move |pair| {
            pair.get(1).copied().filter(|_| pair.first().is_some_and(|flag| flags.contains(flag)))
        })
    };
    match words.as_slice() {
        ["docker", "compose", rest @ ..] => {
            // `run` starts a server only in the background.
            let is_detached = rest.iter().any(|word| matches!(*word, "-d" | "--detach"));
            let after_up = rest.iter().skip_while(|word| **word != "up" && !(is_detached && **word == "run"));
            let names: Vec<&str> =
                after_up.clone().skip(1).copied().filter(|word| !word.starts_with('-')).collect();
            let files: Vec<&str> = values(&["-f", "--file"]).collect();
            let mut all = compose::services(survey, folder, &files);
            all.retain(|one| {
                after_up.clone().next().is_some() && (names.is_empty() || names.contains(&&*one.host))
            });
            Some(all)
        }
        ["docker", "run", rest @ ..] => Some(vec![Described {
            host: values(&["--name"]).next().unwrap_or("localhost").to_owned(),
            image: (*rest.iter().rfind(|word| Described::is_known_image(word))?).to_owned(),
            variables: values(&["-e", "--env"])
                .filter_map(|pair| pair.split_once('='))
                .map(|(name, value)| (name.to_owned(), value.into()))
                .collect(),
            ports: values(&["-p", "--publish"]).filter_map(Port::parse).collect(),
            ..Described::default()
        }]),
        _ => None,
    }
}
