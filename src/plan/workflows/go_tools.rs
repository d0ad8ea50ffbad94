//! The tools that a job builds with `go install`, in a project of any language.

use crate::ecosystem::Located;
use crate::ecosystem::paths::folders_above;
use crate::text::pattern;

/// Whether it names one with a version, which takes the network.
pub fn is_downloaded_by(command: &str) -> bool {
    pattern!(r"^((which|command -v) [^|]*\|\| )?go install \S+@").is_match(command)
}

/// Whether it builds one at the version that the module requires.
pub fn is_required_by(command: &str, located: &Located) -> bool {
    let required = located.project.dependencies().locked.as_ref();
    command.strip_prefix("go install ").zip(required).is_some_and(|(path, required)| {
        folders_above(path).chain([path]).any(|module| required.contains_key(module))
    })
}

/// Whether it downloads one that none of the `later` commands starts. A target often installs all of a project's
/// tools, and each takes long to compile.
pub fn is_unused(command: &str, mut later: impl Iterator<Item = String>) -> bool {
    let installed = pattern!(r"\bgo install .*?([\w-]+)(?:/v\d+)?(?:/\.\.\.)?@").captures(command);
    installed
        .is_some_and(|tool| !later.any(|text| text.contains(&tool[1]) || text.starts_with("go generate")))
}
