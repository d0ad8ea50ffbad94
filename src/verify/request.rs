//! What a run is asked to do, and its form as the query of `POST /api/runs`.

use serde::{Deserialize, Serialize};

use crate::ecosystem::Upgrade;
use crate::fault::Fault;
use crate::github::FullName;
use crate::report::Receipt;
use crate::sandbox::{Backend, Visibility};
use crate::source::Layout;
use crate::text::{clip, printable};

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
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Change {
    /// Twinrun applies these to the one revision that it is given.
    Upgrades(Vec<Upgrade>),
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
        let (mut github, mut backend) = (None, None);
        for (key, value) in form_urlencoded::parse(query.as_bytes()) {
            let label = clip(&printable(&value).replace('\n', " "), 200);
            match (&*key, &*value) {
                ("upgrade", _) => upgrades.push(value.parse()?),
                ("github", _) => github = Some(FullName::try_from(value.trim().to_owned())?),
                ("backend", _) => backend = Some(backend_named(&value)?),
                ("name", _) => subject = label,
                ("base", _) => base = Some(label),
                ("head", _) => head = Some(label),
                ("public", "true") => visibility = Visibility::Public,
                ("public", "false") => visibility = Visibility::Private,
                ("public", _) => return Err(Fault::bad_input("`public` must be `true` or `false`")),
                _ => return Err(Fault::bad_input(format!("{:?} is no parameter of a run", clip(&key, 40)))),
            }
        }
        let change = match (upgrades.len(), base, head) {
            (1..=MOST_UPGRADES, None, None) => Change::Upgrades(upgrades),
            (0, Some(base), head) => {
                Change::Revisions { base, head: head.unwrap_or_else(|| "head".to_owned()) }
            }
            _ => {
                return Err(Fault::bad_input(format!(
                    "give either `base`, or from 1 to {MOST_UPGRADES} of `upgrade`"
                )));
            }
        };
        Ok(Self { subject, change, visibility, github, backend })
    }

    pub fn to_query(&self) -> String {
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.append_pair("name", &self.subject);
        query.append_pair("public", &(self.visibility == Visibility::Public).to_string());
        query.extend_pairs(self.github.iter().map(|name| ("github", name.to_string())));
        query.extend_pairs(self.backend.map(|backend| ("backend", backend.name())));
        match &self.change {
            Change::Upgrades(upgrades) => {
                query.extend_pairs(upgrades.iter().map(|one| ("upgrade", one.to_string())))
            }
            Change::Revisions { base, head } => query.append_pair("base", base).append_pair("head", head),
        };
        query.finish()
    }

    pub fn layout(&self) -> Layout {
        match self.change {
            Change::Upgrades(_) => Layout::Single,
            Change::Revisions { .. } => Layout::BaseAndHead,
        }
    }

    /// The receipt of a new run. Its id cannot be guessed.
    pub fn open(&self, backend: Backend, reason: &str) -> Receipt {
        let change = match &self.change {
            Change::Upgrades(upgrades) => crate::text::listed(upgrades.iter().map(Upgrade::to_string)),
            Change::Revisions { base, head } => format!("{base} → {head}"),
        };
        let id = uuid::Uuid::new_v4().simple().to_string();
        Receipt::start(id, self.subject.clone(), change, backend, reason)
    }
}
