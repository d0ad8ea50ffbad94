//! The Docker commands with which a script looks after its servers. Twinrun starts those itself, and
//! `harness/common/no-docker/docker` answers in Docker's place.

use crate::plan::services::Described;
use crate::text::pattern;

const WITH_THE_STAND_IN: &str = "PATH=/opt/twinrun/no-docker:$PATH";

pub fn only_serves(command: &str) -> bool {
    let command = command.trim_start_matches('(').replace("docker-compose ", "docker compose ");
    let Some(found) = pattern!(r"^docker (compose(?: --\S+=\S+| -\S+ \S+)* )?(\w+)(.*)").captures(&command)
    else {
        return false;
    };
    let words = || found[3].split(' ');
    let detaches = |word: &str| matches!(word, "-d" | "--detach" | "--wait");
    match (found.get(1).is_some(), &found[2]) {
        (true, "up") => words().any(detaches),
        (false, "run") => words().skip_while(|word| !detaches(word)).any(Described::is_known_image),
        (true, "down" | "ps") | (_, "stop" | "rm" | "kill" | "pull" | "logs") => true,
        (_, "exec") => pattern!(
            r"^( (-[ue]|--user|--env) \S+| -[iTt]+)* [^- ]\S* (psql|pg_isready|createdb|createuser|dropdb|mysql|mysqladmin|redis-cli)( |$)"
        )
        .is_match(&found[3]),
        _ => false,
    }
}

/// `script`, with the stand-in if the commands below it need that and no more of Docker.
pub fn with_stand_in<'c>(script: String, below: impl Iterator<Item = &'c String>) -> String {
    let mut of_docker = below.filter(|one| pattern!(r"^\(?docker[ -]").is_match(one)).peekable();
    match of_docker.peek().is_some() && of_docker.all(|one| only_serves(one)) {
        true if script.contains(['\n', ';', '&']) => format!("export {WITH_THE_STAND_IN}\n{script}"),
        true => format!("{WITH_THE_STAND_IN} {script}"),
        false => script,
    }
}
