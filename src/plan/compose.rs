//! The services of Compose files.

use serde_json::{Map, Value};

use super::dotenv;
use super::services::{Described, Port};
use super::workflows::text_of;
use crate::ecosystem::paths::{beside, inside};
use crate::ecosystem::{Survey, formats};

const MOST_SERVICES: usize = 50;

/// Those that come from an image. With no `files`, they are the ones that Compose itself would read in the folder.
pub fn services(survey: &Survey, folder: &str, files: &[&str]) -> Vec<Described> {
    let first = |part: &str| {
        let names = ["compose", "docker-compose"]
            .into_iter()
            .flat_map(|stem| ["yaml", "yml"].map(|ending| format!("{stem}{part}.{ending}")));
        names.map(|name| inside(folder, &name)).find(|path| survey.has(path))
    };
    let paths: Vec<String> = match files {
        [] => ["", ".override"].into_iter().filter_map(first).collect(),
        _ => files.iter().take(5).map(|file| beside(&inside(folder, "."), file)).collect(),
    };
    let (_, values) = dotenv::values(survey, folder);
    let text = |value: &Value| dotenv::expand(&text_of(value), &values);
    let mut all: Vec<Described> = Vec::new();
    for path in paths {
        let file: Value =
            survey.texts.get(&path).and_then(|text| formats::yaml(&path, text).ok()).unwrap_or_default();
        for (name, service) in
            file.get("services").and_then(Value::as_object).into_iter().flatten().take(MOST_SERVICES)
        {
            if !all.iter().any(|known| known.host == *name) {
                all.push(Described { host: name.clone(), origin: path.clone(), ..Described::default() });
            }
            let Some(described) = all.iter_mut().find(|known| known.host == *name) else { continue };
            let list =
                |key| service.get(key).and_then(Value::as_array).into_iter().flatten().take(MOST_SERVICES);
            if let Some(image) = service.get("image").filter(|_| service.get("build").is_none()) {
                described.image = text(image);
            }
            if service.get("env_file").is_some() {
                let given = values.iter().filter(|(name, _)| Described::reads(name));
                described.variables.extend(given.map(|(name, value)| (name.clone(), value.as_str().into())));
            }
            let in_list = list("environment").map(text).filter_map(|pair| {
                let (name, value) = pair.split_once('=').or_else(|| Some((&pair, values.get(&pair)?)))?;
                Some((name.to_owned(), Value::from(value)))
            });
            let in_table = service.get("environment").and_then(Value::as_object).into_iter().flatten();
            let in_table: Map<_, _> =
                in_table.map(|(name, value)| (name.clone(), text(value).into())).collect();
            described.variables.extend(in_list.chain(in_table));
            described.ports.extend(list("ports").filter_map(|port| match port.get("target") {
                Some(target) => Port::parse(&format!("{}:{}", text(port.get("published")?), text(target))),
                None => Port::parse(&text(port)),
            }));
            let mounted = list("volumes").map(text).filter_map(|volume| {
                Some(beside(&path, volume.split_once(":/docker-entrypoint-initdb.d")?.0))
            });
            described.scripts.extend(mounted);
            described.command = service.get("command").map_or(described.command.clone(), text);
        }
    }
    all.retain(|described| !described.image.is_empty());
    all
}
