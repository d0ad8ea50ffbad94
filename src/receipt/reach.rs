//! How far the checks reach into each package, and what else the upgrade changed.

use serde::{Deserialize, Serialize};

use crate::evidence::Level;
use crate::evidence::calls::CallsInto;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Reach {
    pub name: String,
    /// Whether any check needs the package; null where that was not measured.
    pub needed: Option<bool>,
    #[serde(default)]
    pub level: Option<Level>,
    /// How many tests call into it; null where that was not measured.
    #[serde(default)]
    pub tests_calling: Option<usize>,
    /// The repository's own calls into it. Null where it makes none, or they were not recorded.
    #[serde(default)]
    pub calls: Option<CallsInto>,
    /// Up to 50 of the repository's files that import it, found by their text.
    #[serde(default)]
    pub importers: Vec<String>,
    /// The project's; left out for the root.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub folder: String,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct SideEffects {
    pub folder: String,
    /// Those that were added, removed or moved beside the upgraded ones. Null when a side's packages could not be listed.
    pub packages: Option<Vec<PackageChange>>,
    /// The packages, upgraded or not, that have an install script after and had none before.
    pub new_install_scripts: Vec<String>,
    /// The hosts that only the after side's install contacted, or tried to. Token Factory does not show them.
    #[serde(default)]
    pub new_hosts: Vec<String>,
    /// Lines that the install or a check prints only after.
    pub new_deprecations: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct PackageChange {
    pub name: String,
    /// Its versions on each side; none where it is not installed.
    pub from: Vec<String>,
    pub to: Vec<String>,
}
