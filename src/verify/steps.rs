//! The commands that the stages send, and how their results are read. `harness/` has the other half.

use std::collections::BTreeSet;
use std::rc::Rc;

use serde_json::json;

use super::Plan;

use crate::ecosystem::output::Bundle;
use crate::ecosystem::{Check, Target};
use crate::engine::{ARCHIVE_PATH, Finished, Halt, Journal, Runner, Snapshot, StepName};
use crate::evidence::{CheckKind, Ending, TestName};
use crate::fault::Fault;
use crate::receipt::Side;
use crate::sandbox::Encoded;
use crate::sandbox::recipe::archive;
use crate::sandbox::{Command, Exit, Fetched, HOSTS_VARIABLE, Network, Sandbox};
use crate::source::{Revision, Source};
use crate::text::quote;

const BUNDLE_PATH: &str = "/var/twinrun/bundle";
const BUNDLE_BYTES: usize = crate::evidence::MOST_REPORT_BYTES;
const CALLS_PATH: &str = "/var/twinrun/calls.gz";
const CALLS_BYTES: usize = 8 << 20;
const PINS_PATH: &str = "/var/twinrun/pins.tar.gz";
const PINS_BYTES: usize = 8 << 20;
/// The step script's, when the sandbox is not as it must be.
const EXIT_UNFIT: i32 = 125;
const UNPACK_SECONDS: u32 = 600;
/// For the step script's own work after a command's time is up.
const GRACE_SECONDS: u32 = 90;
/// For them to start and to stop, which is no part of a check's own time.
const SERVICES_TIME: std::time::Duration = std::time::Duration::from_secs(200);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode<'a> {
    /// Changes manifests and lockfiles, with the network on.
    Resolve,
    Install,
    /// Only reads what an install left.
    Read,
    /// Runs the project's own install scripts again, offline.
    Rebuild,
    Check,
    /// A check whose runner is asked for these tests alone.
    Alone(&'a BTreeSet<TestName>),
    /// The check at this position, with its calls recorded.
    Recorded(usize, Selection<'a>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Selection<'a> {
    /// All of it, as the first check of its side to be recorded.
    Opening,
    /// All of it, adding to the calls of the checks before it.
    Following,
    /// These tests, or all, apart from any other check's calls.
    Again(Option<&'a BTreeSet<TestName>>),
}

pub enum Unpack<'a> {
    /// Replaces `/work`, but for the file named.
    All {
        keep: Option<String>,
    },
    Listed {
        remove: &'a BTreeSet<String>,
        restore: &'a BTreeSet<String>,
    },
}

/// What a rewind does with the versions that were resolved for a project without a lockfile.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Pins {
    Restored,
    /// They are another commit's.
    Dropped,
}

pub struct Ran {
    pub ending: Ending,
    pub finished: Finished,
    pub snapshot: Snapshot,
}

/// `files` are written first, each at its path below `/`.
pub(super) fn command(
    from: &Snapshot,
    script: String,
    seconds: u32,
    files: &[(String, String)],
) -> Result<Command, Fault> {
    let (script, stdin) = match files {
        [] => (format!("exec {script}"), Vec::new()),
        _ => (
            format!("tar -xmf - -C / && exec {script}"),
            archive(files.iter().map(|(path, text)| (&**path, &**text)))?,
        ),
    };
    Ok(Command { stdin, ..Command::offline(from.image.clone(), script, seconds + GRACE_SECONDS) })
}

/// Sends the steps of one project. Each stage is a function over it.
pub struct Steps<'a, S, J, R> {
    pub runner: &'a Runner<'a, S, J>,
    pub plan: &'a Plan,
    pub source: &'a R,
}

impl<S: Sandbox, J: Journal, R: Source> Steps<'_, S, J, R> {
    /// The same for a part of the change.
    pub(super) fn with<'p>(&'p self, plan: &'p Plan) -> Steps<'p, S, J, R> {
        Steps { runner: self.runner, plan, source: self.source }
    }

    /// Runs `name.command` in the project's folder, after writing `files` below `/work`.
    pub(super) async fn step(
        &self,
        from: &Snapshot,
        name: StepName,
        mode: Mode<'_>,
        files: &[(String, String)],
    ) -> Result<Ran, Halt> {
        let plan = self.plan;
        let (word, network, limit) = match mode {
            Mode::Resolve => ("resolve", Network::On, plan.install_seconds),
            Mode::Install => ("install", Network::On, plan.install_seconds),
            Mode::Read => ("install", Network::Off, plan.install_seconds),
            Mode::Rebuild => ("check", Network::Off, plan.install_seconds),
            Mode::Check | Mode::Alone(_) | Mode::Recorded(..) => ("check", Network::Off, plan.check_seconds),
        };
        let files: Vec<_> = files.iter().map(|(path, text)| (format!("work/{path}"), text.clone())).collect();
        let script = format!("/opt/twinrun/step {word} {limit} {}", quote(&name.command));
        let toolchain = plan.on(name.side).toolchain.as_ref();
        let env = [
            ("TWINRUN_FOLDER", plan.base.folder.clone()),
            ("TWINRUN_TOOLCHAIN", toolchain.map(|wanted| wanted.version.clone()).unwrap_or_default()),
            ("TWINRUN_PACKAGES", json!(plan.packages).to_string()),
            ("TWINRUN_MEMBERS", json!(plan.members()).to_string()),
            ("TWINRUN_KEPT", Target::kept_copies(&plan.targets)),
            ("TWINRUN_EDITED", plan.edited_code()),
            ("TWINRUN_IGNORED", json!(plan.allowances.ignored_tests).to_string()),
        ];
        let env = env.map(|(name, value)| (name.to_owned(), value)).into();
        let results = [(BUNDLE_PATH.to_owned(), BUNDLE_BYTES)].into();
        let mut command = Command { network, env, results, ..command(from, script, limit, &files)? };
        command
            .env
            .extend(self.runner.logins_of(plan.base.ecosystem.name()).filter(|_| network == Network::On));
        command.env.extend(self.nearest_tag());
        let reads_only_code = |check: &Check| {
            matches!(check.kind, CheckKind::Lint | CheckKind::Typecheck) && check.command == name.command
        };
        let services = &plan.services.running;
        if matches!(mode, Mode::Check | Mode::Alone(_) | Mode::Recorded(..))
            && !services.is_empty()
            && !plan.checks.iter().any(reads_only_code)
        {
            let hosts: Vec<&str> =
                services.iter().map(|service| &*service.host).filter(|host| *host != "localhost").collect();
            command.env.insert("TWINRUN_SERVICES".to_owned(), json!(services).to_string());
            command.env.insert(HOSTS_VARIABLE.to_owned(), hosts.join(" "));
            command.timeout += SERVICES_TIME;
        }
        if let Mode::Recorded(position, selection) = mode {
            let manner = match selection {
                Selection::Opening => "opening",
                Selection::Following => "following",
                Selection::Again(_) => "again",
            };
            command.env.insert("TWINRUN_RECORD".to_owned(), format!("{position} {manner}"));
            command.results.insert(CALLS_PATH.to_owned(), CALLS_BYTES);
        }
        if let Mode::Alone(tests) | Mode::Recorded(_, Selection::Again(Some(tests))) = mode {
            let lines: Vec<_> =
                tests.iter().map(|(file, name)| format!("{}\t{}", &**file, &**name)).collect();
            command.env.insert("TWINRUN_ONLY".to_owned(), lines.join("\n"));
        }
        let will_be_repeated = mode == Mode::Resolve && !self.runner.sandbox.can_branch();
        let may_be_rewound = mode == Mode::Resolve && name.side == Side::Both;
        if will_be_repeated || may_be_rewound {
            command.env.insert("TWINRUN_PINS".to_owned(), PINS_PATH.to_owned());
            command.results.insert(PINS_PATH.to_owned(), PINS_BYTES);
        }
        let side = name.side;
        let (finished, mut snapshot) = self.runner.extend(from, name, command).await?;
        if will_be_repeated && finished.outcome.exit == Exit::Code(0) {
            let name =
                plan.step_name(side, "restore pins", "put back the versions that were picked the first time");
            snapshot.after_each_repeat(name, self.restoring_pins(&snapshot).await?);
        }
        if finished.outcome.exit == Exit::Code(EXIT_UNFIT) && finished.log.starts_with("twinrun: ") {
            return Err(Fault::infrastructure(crate::text::last_lines(&finished.log, 1)).into());
        }
        let seconds = finished.outcome.seconds;
        let ending = match finished.outcome.exit {
            Exit::Code(0) => Ending::Passed,
            Exit::TimedOut => Ending::TimedOut,
            // A command may exit with 124 of its own accord. A service that gives no time gives 0.
            Exit::Code(124) if seconds == 0.0 || seconds + 1.0 >= f64::from(limit) => Ending::TimedOut,
            Exit::Code(137) | Exit::Signal(9) | Exit::OutOfMemory => Ending::OutOfMemory,
            Exit::Code(_) | Exit::Signal(_) | Exit::Lost => Ending::Failed,
        };
        Ok(Ran { ending, finished, snapshot })
    }

    fn nearest_tag(&self) -> Option<(String, String)> {
        Some(("TWINRUN_TAG".to_owned(), self.source.nearest_tag()?.to_owned()))
    }

    /// A registry may have gained a release by the time a resolve is repeated, and the sides would then differ
    /// by more than the upgrade. This command overwrites the repeat's lockfiles with the original's.
    async fn restoring_pins(&self, resolved: &Snapshot) -> Result<Command, Halt> {
        let read = async {
            match self.runner.sandbox.fetch(&resolved.image, PINS_PATH, PINS_BYTES).await? {
                Fetched::File(bytes) => Ok(Encoded::new(&bytes)),
                Fetched::Missing => {
                    Err(Fault::infrastructure("cannot read the lockfiles in the sandbox").into())
                }
                Fetched::TooLarge => {
                    let limit = PINS_BYTES >> 20;
                    Err(Fault::too_large(format!("the lockfiles are larger than {limit} MB, compressed"))
                        .into())
                }
            }
        };
        let pins = self.runner.once(&format!("pins/{}", resolved.step_id), read).await?;
        let restore = Command::offline(resolved.image.clone(), "tar -xzmf - -C /", UNPACK_SECONDS);
        Ok(Command { stdin: pins.bytes().unwrap_or_default(), ..restore })
    }

    pub(super) async fn bundle(&self, ran: &Ran) -> Result<Bundle, Halt> {
        let step = &ran.snapshot.step_id;
        let read = async {
            Ok(match self.runner.sandbox.fetch(&ran.snapshot.image, BUNDLE_PATH, BUNDLE_BYTES).await? {
                Fetched::File(bytes) => Bundle::parse(&bytes, &self.runner.marker(step)),
                Fetched::Missing => Bundle::missing(),
                Fetched::TooLarge => Bundle::too_large(),
            })
        };
        self.runner.once(&format!("bundle/{step}"), read).await
    }

    /// Those that the checks so far have recorded, compressed.
    pub(super) async fn calls(&self, checked: &Snapshot) -> Result<Option<Rc<[u8]>>, Halt> {
        let read = async {
            Ok(match self.runner.sandbox.fetch(&checked.image, CALLS_PATH, CALLS_BYTES).await? {
                Fetched::File(bytes) => Some(Encoded::new(&bytes)),
                Fetched::Missing | Fetched::TooLarge => None,
            })
        };
        let calls = self.runner.once(&format!("calls/{}", checked.image.0), read).await?;
        Ok(calls.and_then(|calls| calls.bytes()).map(Rc::from))
    }

    /// From a kept before side to where both sides started, with its caches. `None` when that fails.
    pub(super) async fn rewind(
        &self,
        kept: &Snapshot,
        name: &str,
        pins: Pins,
    ) -> Result<Option<Snapshot>, Halt> {
        let archive = self.runner.archive(self.source, Revision::Base).await?;
        let resolve = self.plan.base.project.resolve(&self.plan.needs(), &[]);
        let pins = if resolve.is_some() && pins == Pins::Restored { PINS_PATH } else { "" };
        let script = format!("/opt/twinrun/rewind {} {pins}", quote(&archive.folder));
        let uploads = [(ARCHIVE_PATH.to_owned(), archive.upload)].into();
        let command = Command { uploads, ..command(kept, script, UNPACK_SECONDS, &[])? };
        let name = self.plan.step_name(
            Side::Both,
            name,
            "unpack the repository again, beside the caches of a before side",
        );
        let (finished, snapshot) = self.runner.extend(kept, name, command).await?;
        Ok((finished.outcome.exit == Exit::Code(0)).then_some(snapshot))
    }

    pub(super) async fn unpack(
        &self,
        from: &Snapshot,
        name: StepName,
        revision: Revision,
        what: Unpack<'_>,
    ) -> Result<Snapshot, Halt> {
        let archive = self.runner.archive(self.source, revision).await?;
        let folder = quote(&archive.folder);
        let list = |file: &str, paths: &BTreeSet<String>| {
            (format!("var/twinrun/{file}"), paths.iter().map(|path| format!("./{path}\0")).collect())
        };
        let (arguments, files) = match what {
            Unpack::All { keep } => {
                (format!("all {folder} {}", quote(&keep.unwrap_or_default())), Vec::new())
            }
            Unpack::Listed { remove, restore } => {
                (format!("listed {folder}"), vec![list("remove", remove), list("restore", restore)])
            }
        };
        let command = command(from, format!("/opt/twinrun/unpack {arguments}"), UNPACK_SECONDS, &files)?;
        let uploads = [(ARCHIVE_PATH.to_owned(), archive.upload)].into();
        let (finished, snapshot) = self.runner.extend(from, name, Command { uploads, ..command }).await?;
        finished.require_unpacked()?;
        Ok(snapshot)
    }
}
