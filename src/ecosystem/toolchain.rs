//! The version of its language that a project asks for.

use regex_lite::Regex;

use super::{Ecosystem, Survey};
use crate::text::pattern;

/// Version managers' files, by language. They hold for the folders below them, until one has its own.
pub const VERSION_FILES: [&[&str]; 7] = [
    &[".bun-version"],
    &[".java-version", ".sdkmanrc"],
    &[".node-version", ".nvmrc"],
    &[".python-version"],
    &[".ruby-version"],
    &["rust-toolchain", "rust-toolchain.toml"],
    &[TOOL_VERSIONS],
];
const TOOL_VERSIONS: &str = ".tool-versions";

pub fn is_version_file(path: &str) -> bool {
    VERSION_FILES.iter().any(|names| names.contains(&path))
}

#[derive(Debug, Clone, PartialEq)]
pub struct Wanted {
    /// A version or the start of one, a range, or a channel such as `nightly`.
    pub version: String,
    /// The file that asks for it.
    pub origin: String,
}

impl Wanted {
    /// `None` for what is no version, or allows any.
    pub fn new(version: &str, origin: &str) -> Option<Self> {
        // As in `v20`, `ruby-3.3.0` and `temurin-17`.
        let version = pattern!(r"^(?:v|(?:ruby|python|temurin|openjdk\d*|corretto|zulu)-)(\d)")
            .replace(version.trim(), "$1");
        let is_usable = pattern!(r"^[\w<>=^~!][\w./<>=^~!*,| +-]{0,79}$").is_match(&version)
            && !matches!(&*version, "stable" | "latest" | "system" | "node" | "current" | "lts" | "lts/*");
        is_usable.then(|| Self { version: version.into_owned(), origin: origin.to_owned() })
    }

    /// From the first group of `pattern`.
    pub fn matched(survey: &Survey, file: &str, pattern: &Regex) -> Option<Self> {
        Self::new(pattern.captures(survey.texts.get(file)?)?.get(1)?.as_str(), file)
    }

    /// From one of these files of a single version, or else from the line of `tool` in `.tool-versions`.
    pub fn pinned(survey: &Survey, files: &[&str], tool: &str) -> Option<Self> {
        let own =
            files.iter().find_map(|file| Self::matched(survey, file, pattern!(r"(?m)^[ \t]*([^#\s]+)")));
        own.or_else(|| {
            Self::matched(survey, TOOL_VERSIONS, &Regex::new(&format!(r"(?m)^(?:{tool})[ \t]+(\S+)")).ok()?)
        })
    }

    pub fn rewritten(self, rewrite: impl FnOnce(&str) -> String) -> Self {
        Self { version: rewrite(&self.version), ..self }
    }

    /// Several, as in `3.12 || 3.13`, where a workflow tests on each.
    pub fn alternatives(&self) -> impl Iterator<Item = &str> {
        self.version.split("||").map(str::trim)
    }

    /// `fits` in `harness/common/library.sh` chooses among toolchains by the first three of these rules.
    pub fn is_met_by(&self, version: &str, ecosystem: &dyn Ecosystem) -> bool {
        let wanted = self.version.as_str();
        let numbers =
            |text: &str| -> Vec<u64> { text.split(['.', '-']).map_while(|part| part.parse().ok()).collect() };
        if pattern!(r"^[\d. |]+$").is_match(wanted) {
            self.alternatives().any(|wanted| numbers(version).starts_with(&numbers(wanted)))
        } else if pattern!(r"^>=[\d.]+$").is_match(wanted) {
            numbers(version) >= numbers(wanted.trim_start_matches(">="))
        } else if wanted.starts_with(char::is_alphabetic) {
            version.contains(wanted)
        } else {
            ecosystem.satisfies(version, wanted) == Some(true)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ecosystem::ALL;

    #[test]
    fn reads_what_each_ecosystem_asks_for() {
        for (name, file, text, expected, met, missed) in [
            ("npm", ".nvmrc", "# why\nv20.1\n", "20.1", "20.1.3", "20.11.0"),
            ("npm", ".nvmrc", "lts/Iron", "20", "20.1.3", "22.0.0"),
            ("npm", ".tool-versions", "ruby 3\nnodejs 18.2.0 16", "18.2.0", "18.2.0", "18.2.1"),
            (
                "npm",
                "package.json",
                r#"{ "engines": { "node": "^18 || >=22" } }"#,
                "^18 || >=22",
                "22.1.0",
                "20.0.0",
            ),
            (
                "python",
                "pyproject.toml",
                "[project]\nrequires-python = '>=3.9, <3.12'",
                ">=3.9, <3.12",
                "3.11.7",
                "3.12.0",
            ),
            (
                "python",
                "pyproject.toml",
                "[tool.poetry.dependencies]\npython = '^3.12'",
                ">=3.12",
                "3.13.0",
                "3.9.0",
            ),
            ("python", "setup.py", "setup(python_requires=\">=3.12\")", ">=3.12", "3.12.0", "3.9.0"),
            (
                "cargo",
                "rust-toolchain.toml",
                "[toolchain]\nchannel = 'nightly'",
                "nightly",
                "1.97.0-nightly",
                "1.95.0",
            ),
            ("cargo", "rust-toolchain", "1.85\n", "1.85", "1.85.1", "1.95.0"),
            ("cargo", "Cargo.toml", "[package]\nrust-version = \"1.100\"", ">=1.100", "1.100.0", "1.95.0"),
            (
                "maven",
                "pom.xml",
                "<maven.compiler.source>1.8</maven.compiler.source><release>21</release>",
                ">=21",
                "25",
                "17.0.1",
            ),
            ("maven", ".sdkmanrc", "java=21.0.2-tem", "21", "21.0.9", "17.0.1"),
            ("maven", ".java-version", "1.8", "8", "8.0", "17.0.1"),
            ("bundler", ".ruby-version", "ruby-3.3.0", "3.3.0", "3.3.0", "3.1.2"),
            ("bundler", "Gemfile", "ruby '~> 3.2'", "~> 3.2", "3.3.0", "3.1.2"),
        ] {
            let ecosystem = ALL.into_iter().find(|ecosystem| ecosystem.name() == name).unwrap();
            let wanted = ecosystem.wanted_toolchain(&Survey::of(&[(file, text)])).expect(text);
            assert_eq!((&*wanted.version, &*wanted.origin), (expected, file));
            assert!(wanted.is_met_by(met, ecosystem) && !wanted.is_met_by(missed, ecosystem), "{text}");
        }
        for text in ["lts/*", "*", "--global", "$(id)", ""] {
            assert_eq!(Wanted::new(text, ""), None, "{text}");
        }
    }
}
