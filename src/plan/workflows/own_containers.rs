//! The commands that a job runs in a container of the repository's own, as in `docker compose run app pytest`. The
//! sandbox stands for that container.

use std::collections::BTreeSet;
use std::rc::Rc;

use super::commands::{Command, is_the_sandboxes, split, without_assignments};
use super::expressions::text_of;
use super::wrappers::simple_commands;
use crate::ecosystem::Survey;
use crate::ecosystem::paths::{beside, file_name, from_folder};
use crate::plan::compose::{self, Container};
use crate::plan::dockerfile::{Build, Image};
use crate::plan::dotenv::{self, Values};
use crate::plan::services::Described;
use crate::text::{pattern, quote, quote_all};

/// Each reads the Compose files anew.
const MOST_CALLS: usize = 12;
const MOST_PLACES: usize = 20;

/// What the container gives a command.
pub struct Inside {
    /// The lines that set its variables.
    pub prelude: String,
    /// `None` unless Compose starts it.
    pub servers: Option<Vec<Described>>,
    /// The image that it is built on.
    pub base: String,
    /// The simple commands that build it.
    pub built_by: Vec<String>,
}

/// A `docker compose run` or `exec`, or a `docker run`.
#[derive(Default)]
struct Call {
    is_composed: bool,
    files: Vec<String>,
    env_files: Vec<String>,
    /// Each as `SOURCE:TARGET`.
    volumes: Vec<String>,
    /// Each as `NAME=VALUE`, or as the name of one of the job's own.
    variables: Vec<String>,
    workdir: Option<String>,
    has_entrypoint: bool,
    /// Or the image's name.
    service: String,
    script: String,
}

/// `commands`, with what each runs in such a container in its place.
pub fn opened<'a>(commands: Vec<Command<'a>>, survey: &Survey) -> Vec<Command<'a>> {
    let (mut all, mut calls, mut built) = (Vec::new(), 0..MOST_CALLS, Vec::new());
    for command in commands {
        let parts = simple_commands(&command.text, &command.folder, survey).into_iter().map(|text| {
            let part = Command { text, ..command.clone() };
            let call = Call::read(&part.text).filter(|_| calls.next().is_some());
            built.extend(Build::read(&part.text, &part.folder).filter(|_| calls.next().is_some()));
            call.and_then(|call| call.commands(&part, &built, survey)).unwrap_or_else(|| vec![part])
        });
        let parts: Vec<Command> = parts.flatten().collect();
        all.extend(if parts.iter().any(|part| part.inside.is_some()) { parts } else { vec![command] });
    }
    all
}

/// From a container, a server is reached by its name and its own port.
pub fn servers_among(all: &[Container], survey: &Survey) -> Vec<Described> {
    let servers = all.iter().filter_map(|one| one.described(survey));
    let servers = servers.filter(|one| Described::is_known_image(&one.image));
    servers.map(|one| Described { ports: Vec::new(), ..one }).collect()
}

/// The lines that set the variables of a container that mounts the folder as its working directory.
pub fn prelude_if_it_mounts(container: &Container, folder: &str, survey: &Survey) -> Option<String> {
    let (image, _) = container.build.as_ref()?;
    let workdir = image.absolute(container.working_dir.as_ref().unwrap_or(&image.workdir));
    let mounted = Places { mounts: container.volumes.clone(), survey }.in_repository(&workdir)?;
    let places = Places { mounts: container.mounts(), survey };
    (mounted == folder).then(|| Call::default().prelude(container, image, &Values::new(), &places))
}

impl Call {
    fn read(command: &str) -> Option<Self> {
        let rest = pattern!(r"^(?:sudo )?docker(?:[ -](compose)| container)? (.*)").captures(command)?;
        let takes_a_value = pattern!(
            r"^(-[efpuvwl]|--(file|env|env-file|project-name|project-directory|profile|user|volume|workdir|name|label|entrypoint|publish|net|network|link|platform|add-host))$"
        );
        let (mut words, mut verb) = (shlex::split(&rest[2])?.into_iter(), None);
        let mut call = Self { is_composed: rest.get(1).is_some(), ..Self::default() };
        call.service = loop {
            let word = words.next()?;
            let (flag, value) = match word.split_once('=').filter(|_| word.starts_with("--")) {
                Some((flag, value)) => (flag, value.to_owned()),
                None if takes_a_value.is_match(&word) => (word.as_str(), words.next()?),
                None => (word.as_str(), String::new()),
            };
            match flag {
                "-f" | "--file" => call.files.push(value),
                "-e" | "--env" => call.variables.push(value),
                "-w" | "--workdir" => call.workdir = Some(value),
                "-v" | "--volume" => call.volumes.push(value),
                "--env-file" if verb.is_some() => call.env_files.push(value),
                "-d" | "--detach" => return None,
                "--entrypoint" if !value.is_empty() => return None,
                _ if flag.starts_with('-') => {}
                _ if verb.is_some() => break word,
                "run" | "exec" => verb = Some(word),
                _ => return None,
            }
        };
        call.has_entrypoint = verb? == "run";
        call.script = match words.collect::<Vec<_>>().as_slice() {
            [shell, flags, script]
                if pattern!(r"^(/bin/)?(ba)?sh -\w*c$").is_match(&format!("{shell} {flags}")) =>
            {
                script.clone()
            }
            words => words.iter().map(|word| as_written(word)).collect::<Vec<_>>().join(" "),
        };
        Some(call)
    }

    /// `None` unless the repository builds the service.
    fn commands<'a>(
        &self,
        outer: &Command<'a>,
        built: &[Build],
        survey: &Survey,
    ) -> Option<Vec<Command<'a>>> {
        let of_job: Values =
            outer.variables.iter().map(|(name, value)| (name.clone(), text_of(value))).collect();
        let mut all = self.containers(&outer.folder, built, &of_job, survey);
        let own = all.iter().position(|one| one.name == self.service && one.described(survey).is_none())?;
        let container = &self.with_its_own_files(all.remove(own), &outer.folder);
        let (image, context) = container.build.as_ref()?;
        let places = Places { mounts: container.mounts(), survey };
        let workdir = self.workdir.as_ref().or(container.working_dir.as_ref()).unwrap_or(&image.workdir);
        let mut folder = places.in_repository(&image.absolute(workdir)).unwrap_or(context.clone());
        let within = Rc::new(Inside {
            prelude: self.prelude(container, image, &of_job, &places),
            servers: self.is_composed.then(|| servers_among(&all, survey)),
            base: image.base.clone(),
            built_by: image.runs.iter().flat_map(|script| split(script)).collect(),
        });
        let mut commands = Vec::new();
        for part in split(&self.script) {
            if let Some(target) = part.strip_prefix("cd ") {
                let near = from_folder(&folder, target);
                folder = if target.starts_with('/') { places.in_repository(target)? } else { near };
                continue;
            }
            let (assigned, text) = without_assignments(&part);
            commands.push(Command {
                folder: folder.clone(),
                variables: Rc::default(),
                env_files: Vec::new(),
                assigned: assigned.to_owned(),
                text: text.to_owned(),
                script: None,
                inside: Some(Rc::clone(&within)),
                ..outer.clone()
            });
        }
        Some(commands).filter(|commands| !commands.is_empty())
    }

    fn containers(&self, folder: &str, built: &[Build], of_job: &Values, survey: &Survey) -> Vec<Container> {
        if !self.is_composed {
            let build = built.iter().rfind(|build| self.has_entrypoint && build.makes(&self.service));
            return Vec::from_iter(build.map(|build| Container::built(&self.service, build.read_in(survey))));
        }
        let mut files: Vec<&str> = self.files.iter().map(String::as_str).collect();
        if files.is_empty() {
            files.extend(of_job.get("COMPOSE_FILE").into_iter().flat_map(|names| names.split(':')));
        }
        compose::containers(survey, folder, &files, of_job)
    }

    fn with_its_own_files(&self, mut container: Container, folder: &str) -> Container {
        let near = |path: &str| from_folder(folder, path);
        let mount =
            pattern!(r"^(?:\$\(pwd\)|`pwd`|\$\{?(?:PWD|GITHUB_WORKSPACE)\}?|/work|\.)(/[^:]*)?:(/[^:]*)");
        let mounts = self.volumes.iter().filter_map(|volume| mount.captures(volume));
        container.volumes.extend(mounts.map(|found| {
            (near(&format!(".{}", found.get(1).map_or("", |rest| rest.as_str()))), found[2].to_owned())
        }));
        container.env_files.extend(self.env_files.iter().map(|file| near(file)));
        container
    }

    /// In Compose's order: the image, the `env_file`s, the service, the command, and last what the entrypoint exports.
    fn prelude(&self, container: &Container, image: &Image, of_job: &Values, places: &Places) -> String {
        let of_image = image.variables.clone().into_iter().filter(|(name, _)| !is_for_the_build(name));
        let given = self.variables.iter().filter_map(|one| match one.split_once('=') {
            Some((name, value)) => Some((name.to_owned(), dotenv::expand(value, of_job))),
            None => Some((one.clone(), of_job.get(one)?.clone())),
        });
        let env_files = container.env_files.iter().flat_map(|file| {
            let example = dotenv::values_of(places.survey, file).0;
            [example, file.clone()].into_iter().filter(|path| !path.is_empty())
        });
        let env_files: Vec<String> = env_files.collect();
        let script = image.entrypoint.as_ref().filter(|_| self.has_entrypoint);
        let script = script.and_then(|script| places.text_of(&image.absolute(script)));
        let lines = [
            places.making(image),
            places.exporting(of_image),
            dotenv::reading(&env_files).trim_end().to_owned(),
            places.exporting(container.environment.clone().into_iter().chain(given)),
        ];
        let lines = lines.into_iter().chain(script.into_iter().flat_map(|text| exports_in(text)));
        lines.filter(|line| !line.is_empty()).map(|line| format!("{line}\n")).collect()
    }
}

/// Those that a script always makes, or makes where the variable has no value, and that start no program.
fn exports_in(script: &str) -> impl Iterator<Item = String> {
    let export = pattern!(
        r#"(?m)^(?:if \[+ -z "?\$\{?(\w+)\S* \]+; then\s+)?(export (\w+)=(?:"[^"`(\n]*"|[\w$:/@{}.-]*))\r?$"#
    );
    export.captures_iter(script).filter(|found| !is_the_sandboxes(&found[3])).map(|found| {
        match found.get(1) {
            Some(test) => format!("[ -n \"${{{}:-}}\" ] || {}", test.as_str(), &found[2]),
            None => found[2].to_owned(),
        }
    })
}

/// A variable or a pipe must stay one.
fn as_written(word: &str) -> String {
    if pattern!(r"^[\w$&|<>{}=:,./@+-]+$").is_match(word) { word.to_owned() } else { quote(word) }
}

/// Twinrun's own install stands for the image's, so these would only disturb it.
fn is_for_the_build(name: &str) -> bool {
    pattern!(r"^(PYTHON[A-Z]*(BYTECODE|BUFFERED|SEED|CACHEPREFIX)|(PIP|UV|POETRY|BUNDLE|GEM|LC|DEBIAN|NPM_CONFIG)_.*|LANG|LANGUAGE)$")
        .is_match(name)
}

/// Where the container has the repository's files.
struct Places<'a> {
    mounts: Vec<(String, String)>,
    survey: &'a Survey,
}

impl Places<'_> {
    /// Of a path in a folder that was copied or mounted.
    fn in_repository(&self, path: &str) -> Option<String> {
        let is_folder = |source: &str| source.is_empty() || self.survey.below(source).next().is_some();
        let path = format!("{}/", beside("", path));
        self.mounts.iter().rev().filter(|(source, _)| is_folder(source)).find_map(|(source, target)| {
            let rest = path.strip_prefix(&format!("{}/", beside("", target)))?;
            Some(from_folder(source, rest))
        })
    }

    /// Of a file that the container has at this path, or on its `PATH`.
    fn text_of(&self, path: &str) -> Option<&String> {
        let is_named_so = |(source, target): &&(String, String)| {
            [source, target].iter().any(|one| file_name(one) == file_name(path))
        };
        let alone = self.mounts.iter().rfind(is_named_so).map(|(source, _)| source.clone());
        self.survey.texts.get(&alone.or_else(|| self.in_repository(path))?)
    }

    /// The line that makes the container's folders, for code that names them.
    fn making(&self, image: &Image) -> String {
        let targets = self.mounts.iter().map(|(_, target)| format!("/{}", beside("", target)));
        let linked = targets.filter_map(|path| Some(format!("{path}=/work/{}", self.in_repository(&path)?)));
        let commands = image.runs.iter().flat_map(|script| split(script));
        let made: Vec<String> =
            commands.filter_map(|one| shlex::split(one.strip_prefix("mkdir ")?)).flatten().collect();
        let made = made.iter().filter(|word| !word.starts_with('-')).map(|path| image.absolute(path));
        let is_the_systems = pattern!(r"^/(=|$|(s?bin|etc|home|lib|opt|root|run|tmp|usr|var)\b)");
        let mut all: Vec<String> = linked.collect::<BTreeSet<_>>().into_iter().chain(made).collect();
        all.retain(|place| !is_the_systems.is_match(place));
        all.truncate(MOST_PLACES);
        if all.is_empty() { String::new() } else { format!("/opt/twinrun/places {}", quote_all(all)) }
    }

    /// A path into the repository becomes the sandbox's.
    fn exporting(&self, variables: impl Iterator<Item = (String, String)>) -> String {
        let usable = variables
            .filter(|(name, _)| pattern!(r"^[A-Za-z_]\w*$").is_match(name) && !is_the_sandboxes(name));
        let words = usable.map(|(name, value)| {
            let moved = self.in_repository(&value).filter(|_| value.starts_with('/'));
            let value = moved.map_or(value, |path| format!("/work/{path}"));
            format!(" {name}={}", quote(&value))
        });
        let words: String = words.collect();
        if words.is_empty() { words } else { format!("export{words}") }
    }
}
