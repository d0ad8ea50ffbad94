//! The jobs that a pull request starts, with their matrices, local actions and reusable workflows spelt out.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::iter::repeat_n;
use std::rc::Rc;

use regex_lite::Captures;
use serde_json::{Map, Value, json};

use super::expressions::{Contexts, text_of};
use super::purposes::seems_to_test;
use super::{branches, commands, matrix, tools};
use crate::ecosystem::paths::{beside, inside};
use crate::ecosystem::{Survey, formats, is_workflow};
use crate::plan::services::{Described, Port};
use crate::text::pattern;

const DEEPEST_CALL: usize = 4;
const LONGEST_FOLDER: usize = 1000;
/// A matrix of calls to matrices could be of any size. In bytes of the workflows' text that are read.
const BUDGET: usize = 8 << 20;

/// Variables in the order in which they were first set.
pub type Variables = Map<String, Value>;

/// One entry of a job's matrix.
pub struct Job {
    pub name: String,
    pub file: String,
    pub variant: String,
    pub container: Option<String>,
    /// Its `timeout-minutes`.
    pub minutes: Option<u32>,
    /// Whether its name, or that of a job which calls it, says that it releases or deploys.
    pub ships: bool,
    pub services: Vec<Described>,
    pub steps: Vec<Step>,
}

pub struct Step {
    pub title: String,
    pub variables: Rc<Variables>,
    pub work: Work,
}

pub enum Work {
    /// `is_filled` unless an expression in it is unknown.
    Script {
        text: String,
        folder: String,
        is_filled: bool,
    },
    Action {
        name: String,
        with: Variables,
    },
}

impl Job {
    pub fn origin(&self) -> String {
        format!("the job `{}` in {}", self.name, self.file)
    }
}

struct Reader<'a> {
    survey: &'a Survey,
    budget: Cell<usize>,
}

/// What a step's expressions can name.
#[derive(Clone)]
struct Scope {
    /// Null where it is made as the workflow runs.
    matrix: Value,
    inputs: Value,
    job: Value,
    variables: Rc<Variables>,
    folder: String,
}

/// And whether those are all of them.
pub fn jobs(survey: &Survey) -> (Vec<Job>, bool) {
    let reader = Reader { survey, budget: Cell::new(BUDGET) };
    let files = || survey.texts.iter().filter(|(path, _)| path.starts_with(".github/") && is_workflow(path));
    let calls = files().flat_map(|(_, text)| {
        pattern!(r#"uses:\s*["']?\./(\.github/workflows/[^\s"']+)"#).captures_iter(text)
    });
    let called: BTreeSet<&str> = calls.filter_map(|found| Some(found.get(1)?.as_str())).collect();
    let mut jobs = Vec::new();
    for (path, _) in files() {
        let workflow = reader.yaml(path);
        let triggers = triggers(&workflow).to_string();
        // One that only others call may be called from another repository.
        let is_only_called = triggers.contains("\"workflow_call\"") && !called.contains(&**path);
        let has = |filter: &str| self::triggers(&workflow).pointer(&format!("/push/{filter}")).is_some();
        let is_for_tags = has("tags") && !has("branches") && !has("branches-ignore");
        if is_only_called
            || (triggers.contains("\"push\"") && !is_for_tags)
            || pattern!(r#""(pull_request|pull_request_target|merge_group)""#).is_match(&triggers)
        {
            reader.workflow(path, &workflow, Variables::new(), 0, &mut jobs);
        }
    }
    (jobs, reader.budget.get() > 0)
}

fn triggers(workflow: &Value) -> &Value {
    workflow.get("on").unwrap_or(&Value::Null)
}

fn entries<'a>(value: &'a Value, key: &str) -> impl Iterator<Item = (&'a String, &'a Value)> {
    value.get(key).and_then(Value::as_object).into_iter().flatten()
}

fn steps_of(parent: &Value) -> impl Iterator<Item = &Value> {
    parent.get("steps").and_then(Value::as_array).into_iter().flatten()
}

/// CodeQL builds only to watch the compiler.
fn only_scans(job: &Value) -> bool {
    let texts = |key| steps_of(job).filter_map(move |step| step.get(key)?.as_str());
    texts("uses").any(|name| name.contains("codeql-action/init@"))
        && !texts("run").flat_map(commands::split).any(|one| seems_to_test(&one))
}

fn for_a_sandbox(script: &str) -> String {
    // That is how a job logs in to the runner's own server, whose socket here trusts anyone.
    let as_postgres = pattern!(r"\bsudo (?:-i )?-i?u postgres (psql|createdb|createuser)\b");
    let script = branches::taken(script);
    let script = tools::without_root(&script);
    let script = as_postgres.replace_all(&script, "PGUSER=postgres $1");
    // A secret that is made for one run may as well be the same in each. Its digits are valid as Base64 too.
    let made_up = |found: &Captures| {
        let bytes: usize = found[2].parse().unwrap_or_default();
        let length = if &found[1] == "hex" { 2 * bytes } else { 4 * bytes.div_ceil(3) };
        let padding = if &found[1] == "hex" { 0 } else { (3 - bytes % 3) % 3 };
        "1234567890abcdef"
            .chars()
            .cycle()
            .take(length - padding)
            .chain(repeat_n('=', padding))
            .collect::<String>()
    };
    pattern!(r"\$\(openssl rand -(hex|base64) (\d{1,3})\)").replace_all(&script, made_up).into_owned()
}

fn with_defaults(given: Variables, declaring: &Value) -> Value {
    let defaults = entries(declaring, "inputs")
        .filter_map(|(name, input)| Some((name.clone(), input.get("default")?.clone())));
    Value::Object(defaults.chain(given).collect())
}

impl Scope {
    fn with_contexts<T>(&self, act: impl FnOnce(&Contexts) -> T) -> T {
        let github = json!({ "workspace": "/work", "event_name": "pull_request", "ref": "refs/pull/1/merge", "run_id": 1, "sha": "0".repeat(40) });
        let (runner, none) = (json!({ "os": "Linux", "arch": "X64", "temp": "/tmp" }), json!({}));
        let env = Value::Object((*self.variables).clone());
        // A bot's pull request gets no secrets.
        act(&Contexts(&[
            (if self.matrix.is_null() { "" } else { "matrix" }, &self.matrix),
            ("inputs", &self.inputs),
            ("job", &self.job),
            ("env", &env),
            ("github", &github),
            ("runner", &runner),
            ("secrets", &none),
        ]))
    }

    fn text(&self, value: Option<&Value>) -> Option<String> {
        self.with_contexts(|contexts| contexts.resolve(value?)).as_ref().map(text_of)
    }

    /// Leaves out what is unknown, and what is empty only for want of a secret.
    fn table(&self, level: &Value, key: &str) -> Variables {
        self.with_contexts(|contexts| {
            let resolved = entries(level, key).filter_map(|(name, value)| {
                let resolved = contexts
                    .resolve(value)
                    .filter(|resolved| resolved == value || !text_of(resolved).is_empty());
                Some((name.clone(), resolved?))
            });
            resolved.collect()
        })
    }

    fn within(&self, level: &Value) -> Self {
        let own = self.table(level, "env");
        let variables = match own.is_empty() {
            true => Rc::clone(&self.variables),
            false => Rc::new((*self.variables).clone().into_iter().chain(own).collect()),
        };
        let folder = level.get("working-directory").or(level.pointer("/defaults/run/working-directory"));
        let folder = folder.map(|folder| self.text(Some(folder)).unwrap_or_else(|| "/unknown".to_owned()));
        Self { variables, folder: folder.unwrap_or_else(|| self.folder.clone()), ..self.clone() }
    }

    /// `None` where its condition cannot be known. It is then taken to run.
    fn runs(&self, level: &Value) -> Option<bool> {
        level
            .get("if")
            .map_or(Some(true), |condition| self.with_contexts(|contexts| contexts.holds(condition)))
    }

    /// As a matrix marks one. A plain `continue-on-error: true` often only puts the failure off.
    fn is_an_experiment(&self, step: &Value) -> bool {
        let allowance = step.get("continue-on-error").filter(|given| given.to_string().contains("matrix."));
        self.text(allowance).is_some_and(|text| text == "true")
    }

    /// `None` for a script in another language than the shell's.
    fn work_of(&self, step: &Value, uses: &str) -> Option<Work> {
        if let Some(script) = step.get("run").and_then(Value::as_str) {
            if self.text(step.get("shell")).is_some_and(|shell| !pattern!(r"^(ba)?sh\b").is_match(&shell)) {
                return None;
            }
            let filled = self.with_contexts(|contexts| contexts.fill(script));
            let folder = self.folder.strip_prefix("/work").unwrap_or(&self.folder);
            return Some(Work::Script {
                text: for_a_sandbox(filled.as_deref().unwrap_or(script)),
                folder: beside("", folder.trim_start_matches('/')),
                is_filled: filled.is_some(),
            });
        }
        let with = self.table(step, "with");
        if !uses.starts_with("actions-rs/cargo@") {
            return Some(Work::Action { name: uses.to_owned(), with });
        }
        let [command, arguments] =
            ["command", "args"].map(|key| with.get(key).map(text_of).unwrap_or_default());
        let text = format!("cargo {command} {arguments}");
        Some(Work::Script { text, folder: String::new(), is_filled: true })
    }

    fn weight(&self) -> usize {
        [&self.matrix, &self.inputs]
            .into_iter()
            .chain(self.variables.values())
            .map(|value| value.to_string().len() + 20)
            .sum()
    }
}

impl Reader<'_> {
    fn spends(&self, bytes: usize) -> bool {
        self.budget.set(self.budget.get().saturating_sub(bytes + 100));
        self.budget.get() > 0
    }

    /// GitHub reports a broken file; here it is only no source of checks.
    fn yaml(&self, path: &str) -> Value {
        let text = self.survey.texts.get(path).filter(|text| self.spends(text.len()));
        text.and_then(|text| formats::yaml(path, text).ok()).unwrap_or_default()
    }

    fn local_action(&self, folder: &str) -> Value {
        let paths = ["action.yml", "action.yaml"].map(|name| inside(&beside("", folder), name));
        paths.iter().find(|path| self.survey.has(path)).map(|path| self.yaml(path)).unwrap_or_default()
    }

    fn workflow(&self, file: &str, workflow: &Value, given: Variables, depth: usize, found: &mut Vec<Job>) {
        let inputs = with_defaults(given, triggers(workflow).get("workflow_call").unwrap_or(&Value::Null));
        let outer = Scope {
            matrix: json!({}),
            inputs,
            job: json!({}),
            variables: Rc::default(),
            folder: String::new(),
        };
        let outer = outer.within(workflow);
        for (name, job) in entries(workflow, "jobs") {
            let is_no_gate = pattern!(r"(?i)nightly|bench|fuzz|miri").is_match(name) || only_scans(job);
            let matrix = job.pointer("/strategy/matrix").map_or(0, |matrix| matrix.to_string().len());
            if is_no_gate || !self.spends(outer.weight() + 64 * matrix) || outer.runs(job) == Some(false) {
                continue;
            }
            let (size, first) = (job.to_string().len(), found.len());
            let entries = outer.with_contexts(|contexts| matrix::entries(job, contexts));
            for entry in entries.map_or(vec![None], |all| all.into_iter().map(Some).collect()) {
                let variant = entry.as_ref().map(matrix::variant).unwrap_or_default();
                let scope = Scope { matrix: entry.into(), ..outer.clone() };
                if !self.spends(size + scope.weight()) {
                    break;
                }
                let system = scope.text(job.get("runs-on")).unwrap_or_default().to_lowercase();
                let may_fail = scope.text(job.get("continue-on-error")).is_some_and(|text| text == "true");
                if may_fail || system.contains("windows") || system.contains("macos") {
                    continue;
                }
                match job.get("uses").and_then(Value::as_str).and_then(|path| path.strip_prefix("./")) {
                    Some(path) if depth < DEEPEST_CALL => {
                        self.workflow(path, &self.yaml(path), scope.table(job, "with"), depth + 1, found);
                    }
                    _ => found.push(Job {
                        name: name.clone(),
                        file: file.to_owned(),
                        variant,
                        ..self.job(job, scope)
                    }),
                }
            }
            if pattern!(r"(?i)deploy|publish|release").is_match(name) {
                found.iter_mut().skip(first).for_each(|job| job.ships = true);
            }
        }
    }

    fn job(&self, job: &Value, mut scope: Scope) -> Job {
        let container =
            job.get("container").and_then(|container| scope.text(container.get("image").or(Some(container))));
        let outer = scope.within(job);
        let service = |(name, service): (&String, &Value)| {
            let ports = service.get("ports").and_then(Value::as_array).into_iter().flatten();
            let ports = ports.filter_map(|port| Port::parse(&outer.text(Some(port))?));
            Some(Described {
                host: name.clone(),
                image: outer.text(service.get("image")).filter(|image| !image.is_empty())?,
                variables: outer.table(service, "env"),
                // From a container, a service is reached by its name and its own port.
                ports: ports.filter(|_| container.is_none()).collect(),
                ..Described::default()
            })
        };
        let services: Vec<Described> = entries(job, "services").filter_map(service).collect();
        let published = |service: &Described| -> Value {
            service.ports.iter().map(|port| (port.inner.to_string(), port.outer)).collect()
        };
        let ports =
            services.iter().map(|service| (service.host.clone(), json!({ "ports": published(service) })));
        scope.job = json!({ "services": ports.collect::<Value>() });
        let mut steps = Vec::new();
        self.steps(job, scope.within(job), 0, &mut steps);
        let minutes = scope.text(job.get("timeout-minutes")).and_then(|minutes| minutes.parse().ok());
        Job {
            name: String::new(),
            file: String::new(),
            variant: String::new(),
            container,
            minutes,
            ships: false,
            services,
            steps,
        }
    }

    /// Gives the variables that they hand on.
    fn steps(&self, parent: &Value, mut outer: Scope, depth: usize, found: &mut Vec<Step>) -> Variables {
        let (mut weight, mut lasting) = (outer.weight(), Variables::new());
        let mut hand_on = |more: Variables, outer: &mut Scope, weight: &mut usize| {
            if !more.is_empty() {
                Rc::make_mut(&mut outer.variables).extend(more.clone());
                *weight = outer.weight();
                lasting.extend(more);
            }
        };
        let conditions: String = steps_of(parent).filter_map(|step| step.get("if")?.as_str()).collect();
        let deciding: BTreeSet<&str> =
            pattern!(r"\w+").find_iter(&conditions).map(|word| word.as_str()).collect();
        for step in steps_of(parent) {
            if !self.spends(weight) {
                break;
            }
            let scope = outer.within(step);
            let runs = scope.runs(step);
            if runs == Some(false) || scope.is_an_experiment(step) || scope.folder.len() > LONGEST_FOLDER {
                continue;
            }
            let uses = step.get("uses").and_then(Value::as_str).unwrap_or_default();
            if let Some(folder) = uses.strip_prefix("./").filter(|_| depth < DEEPEST_CALL) {
                let action = self.local_action(folder);
                let inputs = with_defaults(scope.table(step, "with"), &action);
                let inner = Scope { inputs, folder: String::new(), ..scope };
                let more = self.steps(action.get("runs").unwrap_or(&Value::Null), inner, depth + 1, found);
                hand_on(more, &mut outer, &mut weight);
                continue;
            }
            let Some(work) = scope.work_of(step, uses) else { continue };
            let title = scope.text(step.get("name")).unwrap_or_default();
            if let Work::Script { text, .. } = &work {
                let mut more = commands::handed_on(text, &scope.variables);
                // A step that may not run must not switch tests off.
                if runs.is_none() {
                    more.retain(|name, _| !outer.variables.contains_key(name) && !deciding.contains(&**name));
                }
                hand_on(more, &mut outer, &mut weight);
            }
            found.push(Step { title, variables: scope.variables, work });
        }
        lasting
    }
}
