//! The JavaScript that a job installs and builds for a project in another language, such as pages that it embeds.

use super::commands::{split, without_assignments};
use super::expressions::text_of;
use super::jobs::{Job, Work};
use crate::ecosystem::{Survey, package_script};
use crate::text::pattern;

/// The one that GitHub's runners come with.
const USUAL_NODE: &str = "22";

/// The shell function that readies the package managers. It is in `harness/common/library.sh`.
pub const PREPARATION: &str = "use_node_managers";

/// Without its variables and options.
fn bare(command: &str) -> String {
    let options = pattern!(r" (--(prefix|cwd|dir|filter|workspace)|-[CFw]) \S+| -\S+|\)$");
    options.replace_all(without_assignments(command.trim_start_matches('(')).1, "").into_owned()
}

pub fn starts_a_manager(command: &str) -> bool {
    pattern!(r"^(npm|npx|pnpm|yarn)( |$)").is_match(&bare(command))
}

pub fn installs(command: &str) -> bool {
    pattern!(r"^(yarn|\w+ (ci|i|install|clean-install))$").is_match(&bare(command))
}

pub fn builds(command: &str) -> bool {
    let script = pattern!(
        r"^\w+ (run )?([\w-]+:)?(build|bundle|compile|dist|prod|production|assets|css|webpack|vite build)([:-][\w:-]+)?$"
    );
    script.is_match(&bare(command)) && !pattern!(r"docs?\b|storybook|watch").is_match(command)
}

/// The commands of the script that a package manager starts, and of the scripts that those start.
pub fn commands_below(command: &str, folder: &str, survey: &Survey) -> Vec<String> {
    let started = pattern!(r"^(?:npm|pnpm|yarn) (?:run )?([\w:-]+)").captures(without_assignments(command).1);
    started.map(|name| split(&package_script(survey, folder, &name[1]))).unwrap_or_default()
}

/// The major version of the job's Node.js.
pub fn node_of(job: &Job, survey: &Survey) -> String {
    let named = job.steps.iter().find_map(|step| {
        let Work::Action { with, .. } = &step.work else { return None };
        let in_file =
            || survey.texts.get(text_of(with.get("node-version-file")?).trim_start_matches("./")).cloned();
        with.get("node-version").map(text_of).or_else(in_file)
    });
    let major = named.as_deref().and_then(|text| pattern!(r"^v?(\d\d)\b").captures(text)?.get(1));
    major.map_or(USUAL_NODE, |major| major.as_str()).to_owned()
}
