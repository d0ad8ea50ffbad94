//! What a run is asked to do, and its form as the query of `POST /api/runs`.

pub mod audit;
mod full_name;
pub mod typed;
mod verify;

use serde::{Deserialize, Serialize};

use crate::ecosystem::Upgrade;
use crate::evidence::audit::Thresholds;
use crate::fault::Fault;
use crate::plan::Config;
use crate::receipt::{Audit, Audited, Kind, Receipt};
use crate::sandbox::{Backend, Visibility};
use crate::source::{GivenConfig, Layout};
use crate::text::{clip, pattern, printable};
pub use full_name::FullName;
pub use verify::{FixOptions, SearchOptions};

const MOST_UPGRADES: usize = 100;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    /// The project's name, for display.
    pub subject: String,
    pub change: Change,
    /// Of a repository on GitHub, what GitHub says and not what was declared.
    pub visibility: Visibility,
    /// For a dry run of a repository on GitHub, in place of an archive.
    pub github: Option<FullName>,
    /// `None` leaves the choice to the server.
    pub backend: Option<Backend>,
    /// `None` to verify.
    pub audit: Option<audit::Options>,
    /// Runs the before side even if an earlier run's could be reused.
    #[serde(default)]
    pub fresh: bool,
    /// `Some` to have a regression repaired.
    #[serde(default)]
    pub fix: Option<FixOptions>,
    #[serde(default, rename = "extras")]
    pub search: SearchOptions,
    #[serde(default)]
    pub config: Option<GivenConfig>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// Twinrun applies these to the one revision that it is given.
    Upgrades(Vec<Upgrade>),
    /// The same, with every direct dependency that has a newer release.
    Outdated,
    /// The source has two revisions, known by these names.
    Revisions { base: String, head: String },
}

pub fn backend_named(name: &str) -> Result<Backend, Fault> {
    serde_json::from_value(name.into())
        .map_err(|error| Fault::bad_input(format!("`backend`: {}", clip(&error.to_string(), 200))))
}

impl Request {
    pub fn from_query(query: &str) -> Result<Self, Fault> {
        let (mut subject, mut base, mut head) = ("upload".to_owned(), None, None);
        let (mut upgrades, mut visibility) = (Vec::new(), Visibility::Private);
        let (mut github, mut backend, mut fresh, mut outdated) = (None, None, false, false);
        let (mut fix, mut search) = (None, SearchOptions::default());
        let (mut is_audit, mut options) = (false, audit::Options::default());
        let (mut config, mut config_name) = (None, "config".to_owned());
        for (key, value) in url::form_urlencoded::parse(query.as_bytes()) {
            let label = clip(&printable(&value).replace('\n', " "), 200);
            let switch = || {
                value
                    .parse::<bool>()
                    .map_err(|_| Fault::bad_input(format!("`{key}` must be `true` or `false`")))
            };
            match (&*key, &*value) {
                ("upgrade", _) => upgrades.push(value.parse()?),
                ("github", _) => github = Some(FullName::from_address(&value)?),
                ("backend", _) => backend = Some(backend_named(&value)?),
                ("name", _) => subject = label,
                ("config", _) => config = Some(value.to_string()),
                ("config_name", _) => config_name = label,
                ("base", _) => base = Some(label),
                ("head", _) => head = Some(label),
                ("kind", "verify" | "audit") => is_audit = value == "audit",
                ("kind", _) => return Err(Fault::bad_input("`kind` must be `verify` or `audit`")),
                ("target", _) => options.targets.push(label),
                ("pypi", _) => options.pypi = Some(label),
                ("npm", _) => options.npm = Some(label),
                ("language", _) => {
                    let invalid = |_| Fault::bad_input("`language` must be `python` or `javascript`");
                    options.language = Some(value.parse().map_err(invalid)?);
                }
                ("content", _) => options.content = Some(label),
                ("seed", _) => {
                    let invalid = |_| Fault::bad_input(format!("`seed` must be from 0 to {}", u32::MAX));
                    options.seed = value.parse().map_err(invalid)?;
                }
                ("review" | "block", _) => {
                    let ratios = options.thresholds.get_or_insert_default();
                    let ratio = if key == "review" { &mut ratios.review } else { &mut ratios.block };
                    *ratio = value.parse().unwrap_or(f64::NAN);
                }
                ("families", _) => {
                    let invalid =
                        |_| Fault::bad_input("`families` must be a JSON object of lists of strings");
                    options.archive = serde_json::from_str(&value).map_err(invalid)?;
                }
                ("model", _) => options.model = switch()?,
                ("fresh", _) => fresh = switch()?,
                ("outdated", _) => outdated = switch()?,
                ("bisect", _) => search.bisect = switch()?,
                ("extra_seconds", _) => {
                    search.seconds = Some(SearchOptions::seconds_in("`extra_seconds`", &value)?)
                }
                ("fix", "false") => fix = None,
                ("fix", "true") => fix = Some(FixOptions::default()),
                ("fix", "private") => fix = Some(FixOptions { private: Some(true) }),
                ("fix", _) => return Err(Fault::bad_input("`fix` must be `true`, `false` or `private`")),
                ("public", _) => {
                    visibility = if switch()? { Visibility::Public } else { Visibility::Private }
                }
                _ => return Err(Fault::bad_input(format!("{:?} is no parameter of a run", clip(&key, 40)))),
            }
        }
        let change = match (outdated, upgrades.len(), base, head) {
            (true, 0, None, None) => Change::Outdated,
            (false, 1..=MOST_UPGRADES, None, None) => Change::Upgrades(upgrades),
            (false, 0, Some(base), head) => {
                Change::Revisions { base, head: head.unwrap_or_else(|| "head".to_owned()) }
            }
            _ => {
                return Err(Fault::bad_input(format!(
                    "give either `base`, or `outdated`, or from 1 to {MOST_UPGRADES} of `upgrade`"
                )));
            }
        };
        if !is_audit && options != audit::Options::default() {
            return Err(Fault::bad_input("an audit's parameters need `kind=audit`"));
        }
        if let Some(name) = options.package() {
            (subject, visibility) = (name.clone(), Visibility::Public);
        }
        let request = Self {
            subject,
            change,
            visibility,
            github,
            backend,
            audit: is_audit.then_some(options),
            fresh,
            fix,
            search,
            config: config.map(|text| GivenConfig { name: config_name, text }),
        };
        request.validate().map(|()| request)
    }

    pub fn validate(&self) -> Result<(), Fault> {
        if let Some(GivenConfig { name, text }) = &self.config {
            if !self.needs_source() {
                return Err(Fault::bad_input("a config goes only with a repository, and this run has none"));
            }
            Config::from_text(name, text)?;
        }
        let Some(options) = &self.audit else { return self.search.validate() };
        if self.search != SearchOptions::default() {
            return Err(Fault::bad_input("`bisect` and `extra_seconds` do not go with an audit"));
        }
        if self.fix.is_some() {
            return Err(Fault::bad_input("`fix` repairs an upgrade, and does not go with an audit"));
        }
        let Change::Revisions { base, head } = &self.change else {
            return Err(Fault::bad_input("an audit takes `base` and `head`, and no `upgrade`"));
        };
        // Of a repository on GitHub, the visibility is yet to be read.
        if self.github.is_none() {
            self.clear_for_model()?;
        }
        let is_version = |text: &&String| match options.npm {
            Some(_) => pattern!(r"^\d+\.\d+\.\d+([-+][\w.+-]{1,100})?$").is_match(text),
            None => text.parse::<pep440_rs::Version>().is_ok(),
        };
        let registry = if options.npm.is_some() { "npm" } else { "PyPI" };
        match (options.package(), [base, head].into_iter().find(|text| !is_version(text))) {
            _ if self.github.is_some() && !self.needs_source() => {
                Err(Fault::bad_input("`github` goes with none of `pypi`, `npm` and `content`"))
            }
            (Some(_), Some(text)) => {
                Err(Fault::bad_input(format!("{text:?} is no version of a package on {registry}")))
            }
            _ => options.validate(),
        }
    }

    pub fn wants_model(&self) -> bool {
        self.audit.as_ref().is_some_and(|options| options.model)
    }

    pub fn clear_for_model(&self) -> Result<(), Fault> {
        let remedy = if self.github.is_some() { "" } else { "pass `--public` if it is public, or " };
        match self.wants_model() && self.visibility == Visibility::Private {
            true => Err(Fault::bad_input(format!(
                "this code counts as private, and only public code is sent to the model; {remedy}audit without it"
            ))),
            false => Ok(()),
        }
    }

    pub fn to_query(&self) -> String {
        let mut query = url::form_urlencoded::Serializer::new(String::new());
        query.append_pair("name", &self.subject);
        query.append_pair("public", &(self.visibility == Visibility::Public).to_string());
        query.extend_pairs(self.github.iter().map(|name| ("github", name.to_string())));
        query.extend_pairs(self.backend.map(|backend| ("backend", backend.name())));
        query.extend_pairs(self.fresh.then_some(("fresh", "true")));
        query.extend_pairs(self.search.bisect.then_some(("bisect", "true")));
        query.extend_pairs(self.search.seconds.map(|seconds| ("extra_seconds", seconds.to_string())));
        query.extend_pairs(
            self.fix.map(|fix| ("fix", if fix.private == Some(true) { "private" } else { "true" })),
        );
        if let Some(GivenConfig { name, text }) = &self.config {
            query.append_pair("config", text).append_pair("config_name", name);
        }
        match &self.change {
            Change::Upgrades(upgrades) => {
                query.extend_pairs(upgrades.iter().map(|one| ("upgrade", one.to_string())))
            }
            Change::Outdated => query.append_pair("outdated", "true"),
            Change::Revisions { base, head } => query.append_pair("base", base).append_pair("head", head),
        };
        if let Some(options) = &self.audit {
            query.append_pair("kind", "audit").append_pair("seed", &options.seed.to_string());
            query.extend_pairs(options.targets.iter().map(|target| ("target", target)));
            query.extend_pairs(options.pypi.iter().map(|name| ("pypi", name)));
            query.extend_pairs(options.npm.iter().map(|name| ("npm", name)));
            query.extend_pairs(options.language.map(|language| ("language", <&str>::from(language))));
            query.extend_pairs(options.content.iter().map(|hash| ("content", hash)));
            query.extend_pairs(options.model.then_some(("model", "true")));
            if let Some(Thresholds { review, block }) = options.thresholds {
                query.append_pair("review", &review.to_string()).append_pair("block", &block.to_string());
            }
            if !options.archive.0.is_empty() {
                query.append_pair("families", &serde_json::json!(options.archive).to_string());
            }
        }
        query.finish()
    }

    pub fn needs_source(&self) -> bool {
        self.audit.as_ref().is_none_or(|options| options.package().is_none() && options.content.is_none())
    }

    pub fn layout(&self) -> Layout {
        match self.change {
            Change::Upgrades(_) | Change::Outdated => Layout::Single,
            Change::Revisions { .. } => Layout::BaseAndHead,
        }
    }

    /// The receipt of a new run. Its id cannot be guessed.
    pub fn open(&self, backend: Backend, reason: &str) -> Receipt {
        let change = match &self.change {
            Change::Upgrades(upgrades) => crate::text::listed(upgrades.iter().map(Upgrade::to_string)),
            Change::Outdated => "every outdated dependency".to_owned(),
            Change::Revisions { base, head } => format!("{base} → {head}"),
        };
        let id = uuid::Uuid::new_v4().simple().to_string();
        let (audit, receipt) =
            (self.opening_audit(), Receipt::start(id, self.subject.clone(), change, backend, reason));
        Receipt { kind: if audit.is_some() { Kind::Audit } else { Kind::Verify }, audit, ..receipt }
    }

    /// What an audit's receipt holds before anything has run.
    pub fn opening_audit(&self) -> Option<Audit> {
        let (Some(options), Change::Revisions { base, head }) = (&self.audit, &self.change) else {
            return None;
        };
        let (pypi, npm, targets) = (options.pypi.clone(), options.npm.clone(), options.targets.clone());
        Some(Audit {
            verdict: None,
            seed: options.seed,
            audited: Audited { pypi, npm, base: base.clone(), head: head.clone(), targets },
            targets: Vec::new(),
            findings: Vec::new(),
            families: Vec::new(),
            thresholds: Thresholds::default(),
            audit_image: None,
            model: None,
        })
    }
}
