//! The services of Compose files.

use serde_json::Value;

use super::dockerfile::{self, Image};
use super::dotenv::{self, Values};
use super::services::{Described, Port};
use super::workflows::text_of;
use crate::ecosystem::paths::{beside, folders_above, from_folder, inside};
use crate::ecosystem::{Survey, formats};

const MOST_SERVICES: usize = 50;
const MOST_ITEMS: usize = 200;

/// One service, as all the files together describe it. Its paths are the repository's.
#[derive(Default)]
pub struct Container {
    pub name: String,
    /// What the repository builds it from, with the folder of that build's context.
    pub build: Option<(Image, String)>,
    pub env_files: Vec<String>,
    pub environment: Values,
    pub working_dir: Option<String>,
    /// Each with where it is mounted.
    pub volumes: Vec<(String, String)>,
    image: String,
    ports: Vec<Port>,
    command: String,
    origin: String,
}

/// Those that come from an image, or are built on that of a server.
pub fn services(survey: &Survey, folder: &str, files: &[&str]) -> Vec<Described> {
    containers(survey, folder, files, &Values::new()).iter().filter_map(|one| one.described(survey)).collect()
}

/// Those of the nearest Compose file, in the folder or above it, that names an image.
pub fn nearest(survey: &Survey, folder: &str) -> Vec<Container> {
    let folders: Vec<&str> = folders_above(folder).chain([folder]).collect();
    let mut each = folders.iter().rev().map(|folder| containers(survey, folder, &[], &Values::new()));
    each.find(|all| all.iter().any(|one| one.described(survey).is_some())).unwrap_or_default()
}

/// With no `files`, they are the ones that Compose itself would read in the folder. `given` are its own variables.
pub fn containers(survey: &Survey, folder: &str, files: &[&str], given: &Values) -> Vec<Container> {
    let first = |part: &str| {
        let names = ["compose", "docker-compose"]
            .into_iter()
            .flat_map(|stem| ["yaml", "yml"].map(|ending| format!("{stem}{part}.{ending}")));
        names.map(|name| inside(folder, &name)).find(|path| survey.has(path))
    };
    let paths: Vec<String> = match files {
        [] => ["", ".override"].into_iter().filter_map(first).collect(),
        _ => files.iter().take(5).map(|file| from_folder(folder, file)).collect(),
    };
    let (_, mut values) = dotenv::values(survey, folder);
    values.extend(given.clone());
    let mut all: Vec<Container> = Vec::new();
    for path in paths {
        let file: Value =
            survey.texts.get(&path).and_then(|text| formats::yaml(&path, text).ok()).unwrap_or_default();
        for (name, service) in
            file.get("services").and_then(Value::as_object).into_iter().flatten().take(MOST_SERVICES)
        {
            if !all.iter().any(|known| known.name == *name) {
                all.push(Container { name: name.clone(), origin: path.clone(), ..Container::default() });
            }
            let Some(container) = all.iter_mut().find(|known| known.name == *name) else { continue };
            container.add(service, &path, &values, survey);
        }
    }
    all
}

impl Container {
    /// One that no Compose file describes.
    pub fn built(name: &str, build: (Image, String)) -> Self {
        Self { name: name.to_owned(), build: Some(build), ..Self::default() }
    }

    fn add(&mut self, service: &Value, file: &str, values: &Values, survey: &Survey) {
        let text = |value: &Value| dotenv::expand(&text_of(value), values);
        let list = |key| match service.get(key) {
            Some(Value::Array(items)) => items.iter().take(MOST_ITEMS).collect(),
            other => Vec::from_iter(other.filter(|one| one.is_string())),
        };
        if let Some(build) = service.get("build") {
            let context = build.get("context").or(Some(build).filter(|build| build.is_string()));
            let context = beside(file, &context.map(text).unwrap_or_default());
            let name = build.get("dockerfile").map_or("Dockerfile".to_owned(), text);
            let written = survey.texts.get(&from_folder(&context, &name));
            let target = build.get("target").map(text).unwrap_or_default();
            self.build = Some((dockerfile::read(written.map_or("", String::as_str), &target), context));
        }
        self.image = service.get("image").map_or(self.image.clone(), text);
        self.command = service.get("command").map_or(self.command.clone(), text);
        self.working_dir = service.get("working_dir").map(text).or(self.working_dir.take());
        let env_files = list("env_file").into_iter().map(|one| one.get("path").unwrap_or(one));
        self.env_files.extend(env_files.map(|path| beside(file, &text(path))));

        let inherited = |name: &str| Some((name.to_owned(), values.get(name)?.clone()));
        let in_list =
            list("environment").into_iter().map(text).filter_map(|pair| match pair.split_once('=') {
                Some((name, value)) => Some((name.to_owned(), value.to_owned())),
                None => inherited(&pair),
            });
        let in_table = service.get("environment").and_then(Value::as_object).into_iter().flatten();
        let in_table = in_table.take(MOST_ITEMS).filter_map(|(name, value)| match value {
            Value::Null => inherited(name),
            _ => Some((name.clone(), text(value))),
        });
        self.environment.extend(in_list.chain(in_table));

        self.ports.extend(list("ports").into_iter().filter_map(|port| match port.get("target") {
            Some(target) => Port::parse(&format!("{}:{}", text(port.get("published")?), text(target))),
            None => Port::parse(&text(port)),
        }));
        self.volumes.extend(list("volumes").into_iter().filter_map(|volume| {
            let written = match volume.get("target") {
                Some(target) => format!("{}:{}", text(volume.get("source")?), text(target)),
                None => text(volume),
            };
            let mut parts = written.split(':');
            // Any other is the name of a volume that Docker keeps.
            let source = parts.next().filter(|source| source.starts_with('.'))?;
            Some((beside(file, source), parts.next()?.to_owned()))
        }));
    }

    /// `None` for one of the repository's own.
    pub fn described(&self, survey: &Survey) -> Option<Described> {
        let image = match &self.build {
            Some((image, _)) => Some(&image.base).filter(|base| Described::is_known_image(base))?,
            None => Some(&self.image).filter(|image| !image.is_empty())?,
        };
        let of_image = self.build.iter().flat_map(|(image, _)| image.variables.clone());
        let of_files = self.env_files.iter().flat_map(|file| dotenv::values_of(survey, file).1);
        let shared = of_image.chain(of_files).filter(|(name, _)| Described::reads(name));
        let scripts =
            self.mounts().into_iter().filter(|(_, target)| target.starts_with("/docker-entrypoint-initdb.d"));
        Some(Described {
            host: self.name.clone(),
            image: image.clone(),
            variables: shared
                .chain(self.environment.clone())
                .map(|(name, value)| (name, value.into()))
                .collect(),
            ports: self.ports.clone(),
            command: self.command.clone(),
            scripts: scripts.map(|(source, _)| source).collect(),
            origin: self.origin.clone(),
        })
    }

    /// The repository's paths that it holds, each with its place there. A later one hides an earlier.
    pub fn mounts(&self) -> Vec<(String, String)> {
        let copies = self.build.iter().flat_map(|(image, context)| {
            image.copies.iter().map(|(source, target)| (from_folder(context, source), target.clone()))
        });
        copies.chain(self.volumes.clone()).collect()
    }
}
