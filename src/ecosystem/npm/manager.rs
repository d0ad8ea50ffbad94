//! npm, pnpm, Yarn and Bun: which one a project uses, its commands, and its lockfile.

use super::bun;
use super::manifest::{self, Manifest};
use super::workflow::Habits;
use crate::ecosystem::Survey;
use crate::ecosystem::dependencies::VersionsByName;
use crate::fault::Fault;
use crate::text::{pattern, quote};

/// In order of preference, where `packageManager` does not decide.
pub const LOCKFILES: [&str; 5] =
    ["pnpm-lock.yaml", "yarn.lock", "npm-shrinkwrap.json", "package-lock.json", bun::LOCKFILE];
pub const PNPM_WORKSPACE: &str = "pnpm-workspace.yaml";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Npm,
    Pnpm,
    YarnClassic,
    YarnBerry,
    Bun,
}

impl Tool {
    pub fn program(self) -> &'static str {
        match self {
            Self::Npm => "npm",
            Self::Pnpm => "pnpm",
            Self::YarnClassic | Self::YarnBerry => "yarn",
            Self::Bun => "bun",
        }
    }
}

pub struct Manager {
    pub tool: Tool,
    /// A version or range of the tool. Empty for the image's own npm.
    version: String,
    pub lockfile: &'static str,
    has_pnpm_workspace: bool,
    /// Checks may need Bun, whoever installs the project.
    bun_version: String,
}

impl Manager {
    pub fn of(root: &Manifest, survey: &Survey) -> Result<Self, Fault> {
        let stated =
            pattern!(r"^(\w+)@\^?(\d[\w.-]*)").captures(root.field("packageManager").unwrap_or_default());
        let [name, version] =
            [1, 2].map(|index| stated.as_ref().and_then(|parts| parts.get(index)).map(|part| part.as_str()));
        let present = LOCKFILES.into_iter().find(|path| survey.has(path));
        let text = |path| survey.manifest(path).map(Option::unwrap_or_default);
        let new = |tool, usual: &str, lockfile| {
            Ok(Self {
                tool,
                version: version.unwrap_or(usual).to_owned(),
                lockfile,
                bun_version: version
                    .filter(|_| tool == Tool::Bun)
                    .map_or_else(|| bun::version(root, survey), str::to_owned),
                has_pnpm_workspace: survey.texts.contains_key(PNPM_WORKSPACE),
            })
        };
        let of_bun = bun::lockfile(survey);
        let is_bun = match (of_bun, present.filter(|path| *path != bun::LOCKFILE)) {
            (Some(_), None) => true,
            (None, Some(_)) => false,
            _ => bun::is_all_that_ci_uses(survey),
        };
        match (name.or(is_bun.then_some("bun")), present) {
            (Some("bun"), _) => new(Tool::Bun, "", of_bun.unwrap_or(bun::LOCKFILE)),
            (Some("pnpm"), _) | (None, Some("pnpm-lock.yaml")) => {
                // The last release that writes the lockfile's format. From 10 on, install scripts must be allowed by name.
                let lockfile = text("pnpm-lock.yaml")?.replace('\'', "");
                let usual = [("lockfileVersion: 5", "7"), ("lockfileVersion: 6", "8")]
                    .into_iter()
                    .find(|(start, _)| lockfile.starts_with(start));
                let has_settings = text(PNPM_WORKSPACE)?
                    .lines()
                    .any(|line| pattern!(r"^\w").is_match(line) && !line.starts_with("packages:"));
                new(
                    Tool::Pnpm,
                    usual.map_or(if has_settings { "10" } else { "9" }, |(_, major)| major),
                    "pnpm-lock.yaml",
                )
            }
            (Some("yarn"), _) | (None, Some("yarn.lock")) => {
                match version.map_or(text("yarn.lock")?.contains("\n__metadata:"), |version| {
                    !version.starts_with("1.")
                }) {
                    true => new(Tool::YarnBerry, "4", "yarn.lock"),
                    false => new(Tool::YarnClassic, "1", "yarn.lock"),
                }
            }
            // npm would install other versions than the project really uses.
            (Some(other), _) if other != "npm" => Err(unsupported(other)),
            _ => new(
                Tool::Npm,
                "",
                if survey.has("npm-shrinkwrap.json") { "npm-shrinkwrap.json" } else { "package-lock.json" },
            ),
        }
    }

    pub fn use_bun(&self) -> String {
        format!("use_bun {}", quote(&self.bun_version))
    }

    pub fn with_tool(&self, command: &str) -> String {
        let package = match self.tool {
            Tool::Npm if self.version.is_empty() => return command.to_owned(),
            Tool::Bun => return format!("{}\n{command}", self.use_bun()),
            Tool::Npm | Tool::Pnpm | Tool::YarnClassic => self.tool.program(),
            Tool::YarnBerry => "@yarnpkg/cli-dist",
        };
        // pnpm would install a workspace above the project in its place.
        let alone =
            if self.tool == Tool::Pnpm && !self.has_pnpm_workspace { " --ignore-workspace" } else { "" };
        format!("use_manager {package}@{}\n{command}{alone}", self.version)
    }

    /// Brings the lockfile in line with the manifests, and moves nothing that it need not.
    pub fn relock(&self, habits: &Habits) -> String {
        let with_npm = format!("npm install --package-lock-only --ignore-scripts{}", habits.flags);
        self.with_tool(match self.tool {
            Tool::Npm => &with_npm,
            Tool::Bun => "bun install --lockfile-only --ignore-scripts",
            Tool::Pnpm => "pnpm install --lockfile-only --no-frozen-lockfile --ignore-scripts",
            Tool::YarnClassic => {
                "yarn install --ignore-scripts --ignore-engines --non-interactive\nrm -rf node_modules"
            }
            // A whole install: plugins that run after one fail on `--mode=update-lockfile`.
            Tool::YarnBerry => "YARN_ENABLE_IMMUTABLE_INSTALLS=false yarn install",
        })
    }

    pub fn install_by_hand(&self) -> &'static str {
        match self.tool {
            Tool::Npm => "npm install",
            Tool::Bun => "bun install",
            Tool::Pnpm => "pnpm install --no-frozen-lockfile",
            Tool::YarnClassic | Tool::YarnBerry => "yarn install",
        }
    }

    pub fn install(&self, has_patches: bool, habits: &Habits) -> String {
        let (frozen, mending) = match self.tool {
            Tool::Npm => ("npm ci", "npm install"),
            Tool::Pnpm => ("pnpm install --frozen-lockfile", "pnpm install --no-frozen-lockfile"),
            Tool::YarnClassic => (
                "yarn install --frozen-lockfile --ignore-engines --non-interactive",
                "yarn install --ignore-engines --non-interactive",
            ),
            Tool::YarnBerry => ("yarn install --immutable", "yarn install --no-immutable"),
            Tool::Bun => ("bun install --frozen-lockfile", "bun install"),
        };
        let mut command = if habits.mends_lockfile { mending } else { frozen }.to_owned() + &habits.flags;
        if habits.ignores_scripts && self.tool != Tool::YarnBerry {
            command += " --ignore-scripts";
        }
        // A warning is the only sign of a patch that fails, and a project may have turned those off.
        if has_patches && self.tool == Tool::Pnpm {
            command += " --loglevel=info --reporter=append-only";
        }
        self.with_tool(&command)
    }

    /// `folder` is a workspace's, or empty for the root.
    pub fn run_script(&self, script: &str, folder: &str) -> String {
        match self.tool {
            Tool::Npm if script == "test" => format!("npm test{}", self.within(folder)),
            Tool::Npm => format!("npm run {script}{}", self.within(folder)),
            Tool::Bun => format!("bun run{} {script}", self.within(folder)),
            Tool::Pnpm => format!("pnpm{} run {script}", self.within(folder)),
            Tool::YarnClassic | Tool::YarnBerry => format!("yarn{} run {script}", self.within(folder)),
        }
    }

    pub fn run_program(&self, command: &str, folder: &str) -> String {
        match self.tool {
            Tool::Npm => format!("npx{} {command}", self.within(folder)),
            Tool::Pnpm => format!("pnpm{} exec {command}", self.within(folder)),
            Tool::YarnClassic | Tool::YarnBerry | Tool::Bun => self.run_script(command, folder),
        }
    }

    pub fn within(&self, folder: &str) -> String {
        match self.tool {
            _ if folder.is_empty() => String::new(),
            Tool::Npm => format!(" --workspace={}", quote(folder)),
            Tool::Bun => format!(" --cwd={}", quote(&format!("./{folder}"))),
            Tool::Pnpm => format!(" --dir {}", quote(&format!("./{folder}"))),
            Tool::YarnClassic | Tool::YarnBerry => format!(" --cwd {}", quote(&format!("./{folder}"))),
        }
    }

    pub fn locked_versions(&self, survey: &Survey) -> Result<Option<VersionsByName>, Fault> {
        if self.lockfile == bun::BINARY_LOCKFILE {
            return Ok(None);
        }
        let Some(text) = survey.manifest(self.lockfile)? else { return Ok(None) };
        // Tools write these, one entry to a line, and in formats of which only the later ones are YAML.
        match self.tool {
            Tool::Npm => manifest::locked_versions(self.lockfile, text).map(Some),
            Tool::Bun => Ok(Some(bun::locked(text))),
            Tool::Pnpm => Ok(Some(locked_by_pnpm(text))),
            Tool::YarnClassic | Tool::YarnBerry => Ok(Some(locked_by_yarn(text))),
        }
    }
}

fn locked_by_pnpm(text: &str) -> VersionsByName {
    let entry = pattern!(r"^  '?/?((?:@[^/\s]+/)?[^@/\s':]+)[@/](\d[^(_:'\s]*)");
    let mut versions = VersionsByName::new();
    let mut is_in_packages = false;
    for line in text.lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        // The keys of overrides and patches look the same.
        if !line.starts_with(' ') {
            is_in_packages = line.starts_with("packages:");
        } else if let Some((_, [name, version])) =
            entry.captures(line).filter(|_| is_in_packages).map(|parts| parts.extract())
        {
            versions.entry(name.to_owned()).or_default().insert(version.to_owned());
        }
    }
    versions
}

fn locked_by_yarn(text: &str) -> VersionsByName {
    let (mut versions, mut heading) = (VersionsByName::new(), "");
    for line in text.lines() {
        if !line.starts_with([' ', '#']) {
            heading = line;
        } else if let Some((_, [version])) =
            pattern!(r#"^  version:? "?([^"\s]+)"#).captures(line).map(|parts| parts.extract())
        {
            // An alias may share an entry with the package's own name.
            for found in pattern!(r#"(?:^|, )"?(@?[^@\s"]+)@"#).captures_iter(heading) {
                versions.entry(found.extract::<1>().1.concat()).or_default().insert(version.to_owned());
            }
        }
    }
    versions
}

fn unsupported(manager: &str) -> Fault {
    Fault::bad_input(format!(
        "the project uses `{manager}`, which is not supported; npm, pnpm, Yarn and Bun are"
    ))
}
