//! The container in which a project's developers work, for tests that no workflow describes.

use std::collections::BTreeSet;

use super::services::Described;
use super::workflows::{prelude_if_it_mounts, servers_among};
use super::{compose, dotenv};
use crate::ecosystem::paths::{folders_above, inside};
use crate::ecosystem::{Located, Survey};
use crate::evidence::CheckKind;

/// The lines that set its variables, and the servers beside it.
pub fn container(survey: &Survey, located: &Located) -> Option<(String, Vec<Described>)> {
    let folder = located.folder.as_str();
    // The project's own says how to run it outside a container, and Compose would copy another's secrets into commands.
    let has_dotenv = !dotenv::values(survey, folder).0.is_empty()
        || folders_above(folder).any(|above| survey.has(&inside(above, ".env")));
    if has_dotenv || located.project.checks().iter().all(|check| check.kind != CheckKind::Test) {
        return None;
    }
    let mut all = compose::nearest(survey, folder);
    let servers = servers_among(&all, survey);
    let ports: BTreeSet<u16> = servers.iter().filter_map(|one| Some(one.service()?.port)).collect();
    // All listen on one loopback.
    if servers.is_empty() || ports.len() < servers.len() {
        return None;
    }
    // An empty one was to come from a `.env`, and would hide the code's default.
    all.iter_mut().for_each(|one| one.environment.retain(|_, value| !value.is_empty()));
    let mut with_settings = all.iter().filter(|one| !one.env_files.is_empty() || !one.environment.is_empty());
    let prelude = with_settings.find_map(|one| prelude_if_it_mounts(one, folder, survey))?;
    Some((format!("{prelude}unset {}\n", modes(survey, folder)), servers))
}

/// The container is set up to serve, and a test runner chooses its own mode only where these are not set.
fn modes(survey: &Survey, folder: &str) -> &'static str {
    let for_pytest = ["pyproject.toml", "setup.cfg", "tox.ini"];
    let mut texts = for_pytest.iter().filter_map(|name| survey.texts.get(&inside(folder, name)));
    // A survey has no text of `pytest.ini`, which in a Django project nearly always names the settings.
    match survey.has(&inside(folder, "pytest.ini"))
        || texts.any(|text| text.contains("DJANGO_SETTINGS_MODULE"))
    {
        true => "DJANGO_SETTINGS_MODULE",
        false => "NODE_ENV RAILS_ENV RACK_ENV",
    }
}
