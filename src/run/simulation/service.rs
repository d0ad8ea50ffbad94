//! Token Factory's Sandboxes API in memory. Nothing runs in the background: an operation's state follows from the time.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::project::{self, Disk, LOG};
use super::weather::{Trap, Weather};
use crate::clock;
use crate::sandbox::Encoded;
use crate::sandbox::MARKER_VARIABLE;
use crate::sandbox::token_factory::wire::{SpawnRequest, limit};

const LAYER_BYTES: u64 = 1 << 30;
const IMPORTS: u64 = 1;

pub struct Operation {
    pub run: String,
    /// `None` for an import.
    pub marker: Option<String>,
    pub start_ms: u64,
    pub end_ms: u64,
    pub is_cancelled: bool,
    /// Each with its time and its id.
    pub events: Vec<(u64, u64, Value)>,
    source: Option<String>,
    ended: Value,
}

impl Operation {
    /// Or is yet to start.
    pub fn is_running(&self) -> bool {
        !self.is_cancelled && clock::now_ms() < self.end_ms
    }

    pub fn is_listed(&self) -> bool {
        self.start_ms <= clock::now_ms()
    }

    fn describe(&self, id: &str) -> Value {
        let mut described = match (self.is_cancelled, self.is_running()) {
            (true, _) => json!({ "status": "CANCELLED" }),
            (_, true) => json!({ "status": "EXECUTING", "result": null }),
            _ => self.ended.clone(),
        };
        let result = described.as_object_mut().unwrap().remove("outcome");
        let metadata = json!({ "env": { MARKER_VARIABLE: self.marker }, "result": result });
        set(&mut described, json!({ "uuid": id, "image_uuid": self.source, "metadata": metadata }));
        described
    }
}

fn set(object: &mut Value, fields: Value) {
    object.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
}

#[derive(Default)]
pub struct Service {
    pub limit: u64,
    pub operations: BTreeMap<String, Operation>,
    pub images: BTreeMap<String, Disk>,
    pub uploads: BTreeSet<String>,
    tags: BTreeMap<String, String>,
    /// Of every command that ever started.
    pub markers: BTreeSet<String>,
    /// When a job was refused for being above the limit.
    pub overruns: Vec<u64>,
    pub most_at_once: u64,
    ids: u128,
}

pub enum Answer {
    Json(u16, Value),
    File(String),
    Redirect(String),
}

fn error(status: u16, words: &str) -> Answer {
    Answer::Json(status, json!({ "error": words }))
}

impl Service {
    fn new_id(&mut self) -> String {
        self.ids += 1;
        uuid::Uuid::from_u128(self.ids).to_string()
    }

    pub fn answer(&mut self, weather: &Weather, run: &str, method: &str, path: &str, body: &[u8]) -> Answer {
        let (route, query) = path.split_once('?').unwrap_or((path, ""));
        let parameter =
            |name| url::form_urlencoded::parse(query.as_bytes()).find(|(key, _)| key == name).unwrap().1;
        let listed = |id: &str| self.operations.get(id).filter(|operation| operation.is_listed());
        match (method, route.split('/').skip(1).collect::<Vec<_>>().as_slice()) {
            ("GET", ["whoami"]) => {
                let may = !weather.strikes(Trap::NoPermissions, "permissions");
                if !may {
                    weather.excuse("*", "does not grant");
                }
                let permissions =
                    json!({ "spawn": may, "list": may, "cancel": may, "import": may, "set_image_tag": may });
                let limits = json!({ limit::SPAWNS: self.limit, limit::IMPORTS: IMPORTS, limit::LAYER_BYTES: LAYER_BYTES });
                Answer::Json(200, json!({ "permissions": permissions, "limits": limits }))
            }
            ("POST", ["files"]) => {
                let id = self.new_id();
                self.uploads.insert(id.clone());
                Answer::Json(201, json!({ "uuid": id, "sha256": crate::text::sha256(body), "size": -1 }))
            }
            ("POST", ["images", "import"]) => self.import(weather, run),
            ("POST", ["instances"]) => self.spawn(weather, run, &serde_json::from_slice(body).unwrap(), 0),
            ("GET", ["operations"]) => {
                let since_ms =
                    clock::now_ms() - parameter("since").trim_end_matches('s').parse::<u64>().unwrap() * 1000;
                let recent =
                    self.operations.iter().filter(|(_, one)| one.is_listed() && one.start_ms >= since_ms);
                Answer::Json(
                    200,
                    recent.map(|(id, one)| json!({ "uuid": id, "image_uuid": one.source })).collect(),
                )
            }
            ("GET", ["operations", id]) => {
                listed(id).map_or(error(404, "no operation"), |one| Answer::Json(200, one.describe(id)))
            }
            ("DELETE", ["operations", id]) => match self.operations.get_mut(*id) {
                Some(operation) if operation.is_running() => {
                    assert_eq!(operation.run, run, "a run cancelled another's operation");
                    operation.is_cancelled = true;
                    Answer::Json(202, Value::Null)
                }
                Some(_) => error(409, "it has ended"),
                None => error(404, "no operation"),
            },
            // A tag outlives its image.
            ("GET", ["inspect", ""]) => match self.tags.get(&*parameter("tag")) {
                Some(image) => Answer::Redirect(format!("/sandboxes/v1/inspect/{image}/")),
                None => error(404, "Image not found by tag"),
            },
            (_, ["inspect" | "images", image, _]) if !self.images.contains_key(*image) => {
                error(404, "no image")
            }
            ("GET", ["inspect", image, ""]) => Answer::Json(200, json!({ "uuid": image })),
            ("GET", ["inspect", image, "download"]) => {
                let bundle = self.images.get(*image).unwrap().bundle.clone();
                bundle.map_or(error(weather.pick(&[404, 422]), "no file"), Answer::File)
            }
            ("PATCH", ["images", image, "tag"]) => {
                let tag: BTreeMap<String, String> = serde_json::from_slice(body).unwrap();
                assert!(tag.values().all(|tag| tag.starts_with("twinrun/npm")), "a run's image was tagged");
                self.tags.extend(tag.into_values().map(|tag| (tag, image.to_string())));
                Answer::Json(200, json!({ "uuid": image }))
            }
            _ => panic!("the API has no {method} {path}"),
        }
    }

    fn admit(&mut self, is_import: bool, most: u64) -> bool {
        let running = self.operations.values().filter(|one| one.is_running() && one.is_listed());
        let count = running.filter(|one| one.marker.is_none() == is_import).count() as u64;
        if count >= most {
            self.overruns.push(clock::now_ms());
        } else if !is_import {
            self.most_at_once = self.most_at_once.max(count + 1);
        }
        count < most
    }

    fn import(&mut self, weather: &Weather, run: &str) -> Answer {
        if !self.admit(true, IMPORTS) {
            return error(429, "too many imports");
        }
        let (id, image, start_ms) = (self.new_id(), self.new_id(), clock::now_ms());
        self.images.insert(image.clone(), Disk::default());
        let operation = Operation {
            run: run.to_owned(),
            marker: None,
            start_ms,
            end_ms: start_ms + weather.below(20_000),
            is_cancelled: false,
            events: Vec::new(),
            source: None,
            ended: json!({ "status": "SUCCESS", "result": { "image": image } }),
        };
        self.operations.insert(id.clone(), operation);
        Answer::Json(201, json!({ "uuid": id }))
    }

    /// One that starts late also runs long, so that only a cancel ends it in time.
    pub fn spawn(&mut self, weather: &Weather, run: &str, request: &SpawnRequest, late_ms: u64) -> Answer {
        let Some(from) = self.images.get(&request.image) else {
            return error(weather.pick(&[400, 404]), "Image not found");
        };
        if request.files.values().any(|file| !self.uploads.contains(&file.uuid)) {
            return error(400, "no such file");
        }
        let mut done = project::execute(request, from);
        if late_ms == 0 && !self.admit(false, self.limit) {
            return error(429, "too many instances");
        }
        let marker = request.env.get(MARKER_VARIABLE).unwrap().clone();
        assert!(self.markers.insert(marker.clone()), "a second spawn: {}", request.command);
        let is_check = request.command.contains("step check");
        if is_check && weather.strikes(Trap::ReportForged, run) {
            done.disk.bundle = done.disk.bundle.as_deref().map(project::forged);
            weather.excuse(run, "forged");
        }
        // A command that writes nothing leaves the image that it started from.
        let is_unchanged =
            request.command.contains("tar -xzmf") && weather.strikes(Trap::SameImageLeft, &marker);
        let (id, image) = (self.new_id(), if is_unchanged { request.image.clone() } else { self.new_id() });
        self.images.entry(image.clone()).or_insert(done.disk);

        let ms = done.seconds.map_or_else(
            || weather.pick(&[300, 3000, 40_000]) + weather.below(1000),
            |seconds| seconds * 1000,
        );
        let ms = if late_ms > 0 { 3_000_000 } else { ms };
        let state = match done.seconds {
            Some(_) if weather.chance(0.5) => json!({ "exit_code": -1, "signal": 9, "timed_out": true }),
            _ => json!({ "exit_code": done.exit_code, "signal": weather.pick(&[Some(-1), Some(0), None]) }),
        };
        let outcome = json!({ "state": state, "resources": { "monotonic_time": ms as f64 / 1000.0 } });
        let mut ended = json!({ "status": "SUCCESS", "result_image_uuid": image, "outcome": outcome });
        if let Some(trap) = weather.first_of(&[Trap::OperationFails, Trap::DiskFull, Trap::NoImageLeft], run)
        {
            let (fields, words) = match trap {
                Trap::OperationFails => (json!({ "status": "FAILED", "error": "no host" }), "no host"),
                Trap::DiskFull => (json!({ "image_size": LAYER_BYTES - 4096 }), "filled the sandbox's disk"),
                _ => (json!({ "result_image_uuid": null }), "left no image"),
            };
            set(&mut ended, fields);
            weather.excuse(run, words);
        }
        let start_ms = clock::now_ms() + late_ms;
        let events = events(weather, start_ms, ms, is_check && weather.strikes(Trap::OutputFlood, "flood"));
        let (run, marker, source) = (run.to_owned(), Some(marker), Some(request.image.clone()));
        let operation = Operation {
            run,
            marker,
            start_ms,
            end_ms: start_ms + ms,
            is_cancelled: false,
            events,
            source,
            ended,
        };
        self.operations.insert(id.clone(), operation);
        Answer::Json(201, json!({ "uuid": id }))
    }
}

/// Ids start at 0 and have gaps, and a chunk may end within a character.
fn events(weather: &Weather, start_ms: u64, ms: u64, is_flood: bool) -> Vec<(u64, u64, Value)> {
    let flood = vec![[b"noise\xff\n".as_slice(), &[b'x'; 60_000]].concat(); if is_flood { 10 } else { 0 }];
    let chunks = flood.iter().map(Vec::as_slice).chain(LOG.as_bytes().chunks(3 + weather.below(12) as usize));
    let output = chunks.map(|chunk| (weather.pick(&["stdout", "stderr"]), json!(Encoded::new(chunk))));
    let all: Vec<_> = output.chain([("exit", json!({})), ("completion", json!({}))]).collect();
    let (count, mut next_id) = (all.len() as u64, 0);
    let timed = all.into_iter().zip(1..).map(|((kind, data), place)| {
        let id = next_id;
        next_id += 1 + weather.below(3);
        (start_ms + ms * place / count, id, json!({ "id": id, "type": kind, "data": data }))
    });
    timed.collect()
}
