//! The files in which package managers look for their sources and logins.

use crate::text::pattern;

/// Any text file may be one that a requirements file includes, but a large one is data.
const LARGEST_INCLUDED: u64 = 256 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// It holds nothing but logins.
    Logins,
    Netrc,
    /// A package manager's settings, where any key for a secret is a login.
    Settings,
    /// Its sources are URLs. A password elsewhere in it may be one that the tests need.
    Manifest,
    /// Only its lines that read as pip's count.
    MaybeRequirements,
}

pub fn kind_of(path: &str, size: u64) -> Option<Kind> {
    let mut parts = path.rsplit('/').map(str::to_lowercase);
    let (name, folder) = (parts.next()?, parts.next().unwrap_or_default());
    let (stem, ending) = name.rsplit_once('.').unwrap_or((&name, ""));
    let is_about_pip = |text: &str| text.contains("requirement") || text.contains("constraint");
    Some(match (&*folder, stem.trim_start_matches(['.', '_']), ending) {
        (".cargo" | ".gem" | "gem", "credentials", "" | "toml")
        | (_, "", "git-credentials")
        | (_, "settings-security", "xml") => Kind::Logins,
        (_, "", "netrc") | (_, "netrc", "") => Kind::Netrc,
        _ if name.starts_with(".npmrc.") || name.starts_with(".yarnrc.") => Kind::Settings,
        (".cargo" | ".bundle" | "pypoetry", "config", "" | "toml")
        | (".docker", "config", "json")
        | (".mvn", _, "config" | "xml")
        | (_, "" | "npm", "npmrc" | "pnpmrc" | "yarnrc" | "pypirc" | "gemrc" | "condarc")
        | (_, "npmrc" | "yarnrc", "")
        | (_, "pnpm-workspace", "yaml")
        | (_, "pip", "conf" | "ini")
        | (_, "pydistutils", "cfg")
        | (_, "uv" | "poetry" | "pdm" | "auth" | "bunfig", "toml")
        | (_, "maven-wrapper" | "gradle-wrapper" | "gradle", "properties")
        | (_, "nuget", "config") => Kind::Settings,
        (.., "xml") if stem.contains("settings") && !path.contains("src/") => Kind::Settings,
        (_, "auth", "json") => Kind::Manifest,
        (_, "", "gitmodules" | "gitconfig")
        | (_, "package" | "package-lock" | "npm-shrinkwrap" | "lerna" | "deno" | "composer", "json")
        | (_, "pnpm-lock", "yaml")
        | (_, "pyproject" | "hatch" | "tox" | "cargo" | "pixi", "toml")
        | (_, "setup", "cfg" | "py")
        | (_, "tox", "ini")
        | (_, "go", "env")
        | (_, "pom", "xml")
        | (_, "gems", "rb" | "locked")
        | (_, "gemfile" | "pipfile" | "appraisals", _)
        | (.., "lock" | "gemfile" | "gemspec" | "gradle" | "pip") => Kind::Manifest,
        (.., "yaml" | "yml") if pattern!("^(environment|conda)").is_match(stem) => Kind::Manifest,
        (.., "kts" | "toml") if pattern!(r"\.gradle$|^pylock").is_match(stem) => Kind::Manifest,
        (.., "txt" | "in") if is_about_pip(stem) || is_about_pip(&folder) => Kind::Manifest,
        (.., "txt" | "in") if size <= LARGEST_INCLUDED => Kind::MaybeRequirements,
        _ => return None,
    })
}
