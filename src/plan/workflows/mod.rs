//! Turns the jobs of a repository's GitHub workflows into a project's plan.

mod branches;
mod coded_tasks;
mod commands;
mod containers;
mod environment;
mod expressions;
mod front_end;
mod functions;
mod go_tools;
mod job_by_job;
mod jobs;
mod left_out;
mod matrix;
mod own_containers;
mod purposes;
mod recipes;
mod roles;
mod taskfiles;
#[cfg(test)]
mod tests;
mod tools;
mod unwrapping;
mod wrappers;

use std::collections::BTreeSet;

use super::services::Described;
use crate::ecosystem::{Check, Located, Survey, Wanted};
use crate::evidence::CheckKind;
use crate::text::{clip, pattern};
use commands::Command;
pub use expressions::text_of;
use job_by_job::read_jobs;
use jobs::Job;
pub use left_out::LeftOut;
pub use own_containers::{prelude_if_it_mounts, servers_among};
pub use purposes::is_other_work;
use roles::Role;

const MOST_TEST_COMMANDS: usize = 20;
const MOST_OF_ANOTHER_KIND: usize = 6;
const MOST_LEFT_OUT: usize = 100;
const MOST_SET_UP_STEPS: usize = 12;
const LONGEST_COMMAND: usize = 10_000;
const LONGEST_NAME: usize = 36;

/// What the workflows do for one project.
#[derive(Default)]
pub struct Reading {
    /// In the order in which they run, and not yet named.
    pub checks: Vec<Check>,
    /// The commands that seem to run tests, and are not among the checks.
    pub passed_over: Vec<String>,
    /// Those of them that may keep the run from `verified`.
    pub left_out: Vec<LeftOut>,
    pub in_a_browser: Vec<String>,
    /// Of the first that was passed over, for the project's own tests that run in its place.
    pub surroundings: Option<Surroundings>,
    /// The simple commands that its test checks come down to.
    pub test_commands: Vec<String>,
    /// Of the other checks that CI runs, and that cannot run here.
    pub kinds_passed_over: BTreeSet<CheckKind>,
    pub installs: Vec<String>,
    /// What the jobs that check the project install with `apt-get`.
    pub by_apt: BTreeSet<String>,
    /// The longest time that one of them is given.
    pub job_seconds: Option<u32>,
    pub fetches: Vec<String>,
    /// The major version of Node.js that they need, in a project of another language.
    pub node: Option<String>,
    pub toolchain: Option<Wanted>,
    pub services: Vec<Described>,
    /// Whether some job tests the project, however it does.
    has_test_job: bool,
    /// Whether such a job calls Compose.
    uses_compose: bool,
}

/// What a job gives a test command.
#[derive(Default)]
pub struct Surroundings {
    pub set_up: Vec<Check>,
    pub fetches: Vec<String>,
    /// The line that sets its variables.
    pub preamble: String,
}

/// Of a job's matrix.
#[derive(Clone, Copy, PartialEq)]
enum Entry {
    First,
    Further,
}

impl Entry {
    /// A matrix of near-equal commands must leave room for the other jobs.
    fn most(self, kind: CheckKind) -> usize {
        let most = if kind == CheckKind::Test { MOST_TEST_COMMANDS } else { MOST_OF_ANOTHER_KIND };
        if self == Self::First { most } else { most / 2 }
    }
}

/// `packages` are those that the change moves.
pub fn read(survey: &Survey, located: &Located, packages: &[String]) -> Reading {
    let (all, is_whole) = jobs::jobs(survey);
    let mut jobs: Vec<&Job> = all.iter().filter(|job| !job.ships).collect();
    let commands_of = |job| unwrapping::unwrapped(commands::of(job), located, survey);
    let mut reading = read_jobs(&jobs, commands_of, survey, located, packages);
    // A small project may test nowhere but on its way to a release.
    if !reading.has_test_job && jobs.len() < all.len() {
        jobs = all.iter().collect();
        reading = read_jobs(&jobs, commands_of, survey, located, packages);
    }
    // A sandbox is less like a container than like GitHub's runner, so tests that run on the runner come first.
    if reading.count(CheckKind::Test) == 0 {
        let opened = |job| own_containers::opened(commands_of(job), survey);
        let other = read_jobs(&jobs, opened, survey, located, packages);
        if other.count(CheckKind::Test) > 0 {
            reading = other;
        }
    }
    if !is_whole {
        reading.passed_over.push("the rest of the workflows, which are too large to read".to_owned());
    }
    reading
}

/// The same for the spellings of one command.
pub fn spelling(command: &str) -> String {
    let python = pattern!(
        r"(^|\s)(?:(?:python3? -m )?coverage run(?: --[\w=,.-]+| -[pa])* |python3? |\./)(?:-m |\./)?(pytest|manage\.py)\b"
    );
    let command = python.replace(command, "$1$2").replace("py.test", "pytest");
    let command = pattern!(r" --cov(=\S+|-report=\S+|-branch)| --cov$").replace_all(&command, "");
    let command = pattern!(r"(^|\s)(npm|pnpm|yarn) (?:run|run-script) ").replace(&command, "$1$2 ");
    pattern!(r"(^|\s)npm t$").replace(&command, "${1}npm test").into_owned()
}

impl Reading {
    fn count(&self, kind: CheckKind) -> usize {
        self.checks.iter().filter(|check| check.kind == kind).count()
    }

    /// A job that tests only through Docker, in a way that cannot be read, says no more than none does.
    pub fn says_what_tests_need(&self) -> bool {
        let is_hidden = self.uses_compose && self.count(CheckKind::Test) == 0 && self.services.is_empty();
        self.has_test_job && !is_hidden
    }

    fn has(&self, command: &str) -> bool {
        self.checks.iter().any(|known| spelling(&known.command) == spelling(command))
    }

    /// Whether the job gave a check that may need its servers: a test, or set-up such as a build's migration. What
    /// prepares a check is taken only with that check.
    fn take(
        &mut self,
        job: &Job,
        entry: Entry,
        roles: &[(&Command, Role)],
        located: &Located,
        survey: &Survey,
    ) -> bool {
        let folder = located.folder.as_str();
        let (mut set_up, mut installs, mut fetches) = (Vec::<(usize, Check)>::new(), Vec::new(), Vec::new());
        // A check ends all that it starts, so each test starts the job's servers itself.
        let (mut may_need_servers, mut serving) = (false, String::new());
        for (command, role) in roles {
            match role {
                Role::Install => installs.push(command.text.clone()),
                Role::Fetch => fetches.push(command.written(&command.text, folder)),
                Role::FrontEnd(text) => {
                    self.node.get_or_insert_with(|| front_end::node_of(job, survey));
                    let script = format!("{}\n{}", front_end::PREPARATION, command.written(text, folder));
                    extend_with_new(&mut fetches, &mut vec![script]);
                }
                Role::Serve if serving.is_empty() && !command.text.contains(" &") => {}
                Role::Serve => serving += &format!("({}) || true\n", command.written(&command.text, folder)),
                Role::PassedOver => {
                    if command.folder == folder
                        && !command.text.contains("docker")
                        && !is_other_work(&command.text)
                    {
                        let set_up =
                            set_up.iter().map(|(_, check)| check.clone()).take(MOST_SET_UP_STEPS).collect();
                        let preamble = command.preamble();
                        self.surroundings.get_or_insert(Surroundings {
                            set_up,
                            fetches: fetches.clone(),
                            preamble,
                        });
                    }
                    self.pass_over(command, || LeftOut::by_its_paths(command, located, survey));
                    extend_with_new(&mut self.installs, &mut installs);
                }
                Role::Check(CheckKind::Setup, text) => {
                    let name = name_from(set_up_title(command, roles));
                    let check =
                        Check::new(&name, CheckKind::Setup, command.written(text, folder), job.origin());
                    add_set_up(&mut set_up, command, check);
                }
                Role::Check(kind, text) => {
                    let serving = if *kind == CheckKind::Test { &serving } else { "" };
                    let written = format!("{serving}{}", command.written(text, folder));
                    let has_other_set_up = set_up.iter().any(|(_, check)| !self.has(&check.command));
                    if self.has(&written) && !(*kind == CheckKind::Test && has_other_set_up) {
                        continue;
                    }
                    if self.count(*kind) >= entry.most(*kind) || written.len() > LONGEST_COMMAND {
                        if *kind == CheckKind::Test {
                            self.pass_over(command, || match entry {
                                Entry::First => Some(LeftOut::past_a_limit(command)),
                                Entry::Further => LeftOut::by_its_paths(command, located, survey),
                            });
                        }
                        continue;
                    }
                    // A script that is the check itself needs no second run to prepare it.
                    for (_, check) in set_up.drain(..).filter(|(_, check)| check.command != written) {
                        let fits = self.count(CheckKind::Setup) < MOST_SET_UP_STEPS
                            && check.command.len() <= LONGEST_COMMAND;
                        if fits && !self.has(&check.command) {
                            self.checks.push(check);
                            may_need_servers = true;
                        }
                    }
                    self.checks.push(Check::new(&name_from(&command.text), *kind, written, job.origin()));
                    let below = wrappers::commands_below(text, &command.folder, survey);
                    let shows_needs = |one: &&String| {
                        pattern!(r"^(uv|poetry|pdm|pipenv|coverage) |--cov\b|env/bin/").is_match(one)
                    };
                    installs.extend(below.iter().flatten().filter(shows_needs).cloned());
                    extend_with_new(&mut self.installs, &mut installs);
                    extend_with_new(&mut self.fetches, &mut fetches);
                    may_need_servers |= *kind == CheckKind::Test;
                    if *kind == CheckKind::Test && command.folder == folder {
                        self.test_commands.extend(below.unwrap_or_else(|| commands::split(text)));
                    }
                }
                Role::Unfit(kind) => self.kinds_passed_over.extend([*kind]),
                Role::InABrowser if self.in_a_browser.is_empty() => {
                    self.in_a_browser.push(command.text.clone())
                }
                Role::InABrowser | Role::MayPrepare(_) | Role::None => {}
            }
        }
        may_need_servers
    }

    /// Whether one of its checks runs these tests, with options that leave none out.
    pub fn covers(&self, command: &str) -> bool {
        let essence = |command: &str| {
            let starter = pattern!(
                r"^((uv|poetry|pdm|pipenv) run |coverage run |python3? |--(extra|group|with|python) \S+ |-\S+ )+"
            );
            let harmless = pattern!(
                r#"^(\.|-[vqsxbB]+|-r\w+|--(locked|workspace|all|fail-at-end|batch-mode|no-transfer-progress|show-version)|-ntp|-V|--file|pom\.xml|--?(cov|count|verbose|color|junit|durations|tb|timeout|strict|race|failfast|shuffle|p=|parallel=)\S*|"?\$\{?@\}?"?)$"#
            );
            let command = spelling(commands::without_assignments(command).1);
            let command = pattern!(r" (-(p|parallel|count|timeout|cover(mode|profile|pkg))) ")
                .replace_all(&command, " $1=");
            let command = pattern!(r" --( --(test-threads[ =]\d+|nocapture))+$").replace(&command, "");
            // Another job may test what any other filter leaves out.
            let command =
                pattern!(r"(`|\$\()go list (\./\.\.\.)( \| grep -v [^ |]*\b(vendor|mocks?|examples?|scripts|docs)\W{0,2})* ?[`)]( -run \./\.\.\.)?").replace(&command, "$2");
            // Maven's and Gradle's later phases include their tests.
            let command = pattern!(r"^((?:mvn|gradle|\./mvnw|\./gradlew)(?: -\S+)*) (?:clean )?(?:package|verify|install|build|check)\b")
                .replace(&command, "$1 test");
            let words = starter.replace(&command, "");
            words.split(' ').filter(|word| !harmless.is_match(word)).collect::<Vec<_>>().join(" ")
        };
        self.test_commands.iter().any(|known| essence(known) == essence(command))
    }

    fn pass_over(&mut self, command: &Command, left_out: impl FnOnce() -> Option<LeftOut>) {
        extend_with_new(&mut self.passed_over, &mut vec![command.text.clone()]);
        if self.left_out.len() < MOST_LEFT_OUT {
            self.left_out.extend(left_out());
        }
    }
}

/// Its step's title, unless that step also installs or tests, and is named for that.
fn set_up_title<'a>(command: &'a Command, roles: &[(&Command, Role)]) -> &'a str {
    let does_more = roles
        .iter()
        .any(|(other, role)| other.step == command.step && !matches!(role, Role::Check(CheckKind::Setup, _)));
    if does_more || command.title.is_empty() { &command.text } else { command.title }
}

/// The set-up commands of one step become one check, under the first one's name.
fn add_set_up(set_up: &mut Vec<(usize, Check)>, command: &Command, check: Check) {
    let in_place =
        |script: &str| if script.starts_with("cd ") { format!("({script})") } else { script.to_owned() };
    match set_up.last_mut().filter(|(step, _)| *step == command.step) {
        None => set_up.push((command.step, check)),
        Some(_) if command.script.is_some() => {}
        Some((_, earlier)) => {
            earlier.command = format!("{}\n{}", in_place(&earlier.command), in_place(&check.command))
        }
    }
}

fn extend_with_new(all: &mut Vec<String>, more: &mut Vec<String>) {
    const MOST: usize = 20;
    for one in more.drain(..) {
        if all.len() < MOST && !all.contains(&one) {
            all.push(one);
        }
    }
}

/// What a command runs, as a check's name may spell it.
fn name_from(text: &str) -> String {
    let runner = pattern!(
        r"^((npm|pnpm|yarn|bun|uv|poetry|pdm|pipenv|bundle) (run |exec )?|npx |(ba)?sh |python3? (-m )?|--\S* |\./)+"
    );
    let text =
        pattern!(r" --?\w[\w-]*=\D\S*| --(extra|group|with|python|package)[ =]\S+| `[^`]*`| \$\([^)]*\)")
            .replace_all(text, "");
    let plain = pattern!(r"[/,`\s]+").replace_all(&runner.replace(&text, ""), " ").into_owned();
    clip(crate::text::printable(&plain).trim_matches([' ', '.']), LONGEST_NAME)
}

/// One of the project's own commands, as it must be written for the script that it starts.
pub fn as_run(command: &str, located: &Located) -> String {
    containers::with_stand_in(command.to_owned(), commands::split(&located.project.script_of(command)).iter())
}
