//! How a repository's CI installs, read from its commands.

use std::collections::BTreeSet;

use super::manager::Tool;
use crate::text::pattern;

/// The default is a frozen install, with scripts.
#[derive(Debug, Default, PartialEq)]
pub struct Habits {
    /// Whether the install may bring the lockfile up to date.
    pub mends_lockfile: bool,
    pub ignores_scripts: bool,
    /// npm's, each after a space. They change what it resolves, so every command of it needs them.
    pub flags: String,
    /// What it installs by name, as `NAME` or `NAME@RANGE`.
    pub tools: BTreeSet<String>,
}

struct Install {
    program: String,
    action: String,
    flags: Vec<String>,
    packages: Vec<String>,
}

impl Install {
    fn read(command: &str) -> Option<Self> {
        let command = pattern!(r"^([A-Za-z_]\w*=\S* )*").replace(command, "");
        // Joined to its value, an option is one word.
        let command = pattern!(r" (--(?:loglevel|cache|cache-folder|network-timeout|registry|include|omit|workspace|filter|mode)|-w) ")
            .replace_all(&command, " $1=");
        let (flags, words): (Vec<_>, Vec<_>) =
            shlex::split(&command)?.into_iter().partition(|word| word.starts_with('-'));
        let has = |option: &regex_lite::Regex| flags.iter().any(|flag| option.is_match(flag));
        let words: Vec<&str> = words.iter().map(String::as_str).collect();
        let (program, action, packages) = match words.as_slice() {
            // It is another project's, or no install.
            _ if has(pattern!(r"^(--(prefix|cwd|dir|version|help)|-[Cv])\b")) => return None,
            ["yarn"] => ("yarn", "install", &[][..]),
            ["yarn", "global", "add", packages @ ..] => ("yarn", "add", packages),
            ["corepack", "enable" | "prepare" | "install", ..] => ("corepack", "", &[][..]),
            [
                program @ ("npm" | "pnpm" | "yarn" | "bun"),
                action @ ("install" | "i" | "add" | "ci" | "clean-install"),
                packages @ ..,
            ] => (*program, *action, packages),
            _ => return None,
        };
        let packages = packages.iter().map(|word| (*word).to_owned()).collect();
        Some(Self { program: program.to_owned(), action: action.to_owned(), flags, packages })
    }

    fn has(&self, flag: &str) -> bool {
        self.flags.iter().any(|own| own.strip_suffix("=true").unwrap_or(own) == flag)
    }

    /// pnpm and Yarn Berry are so by themselves in CI.
    fn is_frozen(&self, tool: Tool) -> bool {
        match tool {
            _ if matches!(self.action.as_str(), "ci" | "clean-install") => true,
            Tool::Npm => false,
            Tool::Pnpm => !self.has("--no-frozen-lockfile") && !self.has("--frozen-lockfile=false"),
            Tool::YarnBerry => !self.has("--no-immutable"),
            Tool::YarnClassic | Tool::Bun => self.has("--frozen-lockfile") || self.has("--immutable"),
        }
    }
}

pub fn is_install(command: &str) -> bool {
    Install::read(command).is_some()
}

impl Habits {
    pub fn of(installs: &[String], tool: Tool) -> Self {
        let all: Vec<Install> = installs.iter().filter_map(|command| Install::read(command)).collect();
        let own: Vec<&Install> =
            all.iter().filter(|one| one.packages.is_empty() && one.program == tool.program()).collect();
        let always = |holds: &dyn Fn(&Install) -> bool| !own.is_empty() && own.iter().all(|one| holds(one));
        let flags = ["--legacy-peer-deps", "--force", "--install-links"]
            .into_iter()
            .filter(|flag| tool == Tool::Npm && own.iter().any(|one| one.has(flag)));
        let is_tool = |word: &&String| {
            pattern!(r"^(@[\w.-]+/)?\w[\w.-]*(@[\w.^~-]+)?$").is_match(word)
                && !pattern!(r"^(npm|pnpm|yarn|bun|corepack)(@|$)").is_match(word)
        };
        Self {
            // With `npm ci || npm install`, the last one decides.
            mends_lockfile: own.last().is_some_and(|last| !last.is_frozen(tool)),
            ignores_scripts: always(&|one| one.has("--ignore-scripts")),
            flags: flags.map(|flag| format!(" {flag}")).collect(),
            tools: all.iter().flat_map(|one| &one.packages).filter(is_tool).cloned().collect(),
        }
    }
}
