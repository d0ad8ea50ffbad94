//! Reads one job after another into a project's plan, each in the light of those before it.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::commands::Command;
use super::jobs::{Job, Work};
use super::roles::{self, Role};
use super::wrappers::with_those_below;
use super::{Entry, LeftOut, Reading, environment, spelling};
use crate::ecosystem::{Located, Survey};
use crate::plan::services::Described;
use crate::plan::system;
use crate::text::pattern;

const MOST_APT_PACKAGES: usize = 100;

/// A job's file and name, which the entries of its matrix share.
type Id<'a> = (&'a str, &'a str);
type Roles<'c, 'a> = Vec<(&'c Command<'a>, Role)>;

fn id_of(job: &Job) -> Id<'_> {
    (&job.file, &job.name)
}

pub fn read_jobs<'a>(
    jobs: &[&'a Job],
    commands_of: impl Fn(&'a Job) -> Vec<Command<'a>>,
    survey: &Survey,
    located: &Located,
    packages: &[String],
) -> Reading {
    let mut variants = BTreeSet::new();
    // A step may run on only one version of the language.
    let scripts =
        |job: &Job| job.steps.iter().filter(|step| matches!(step.work, Work::Script { .. })).count();
    let distinct =
        jobs.iter().copied().filter(|job| variants.insert((id_of(job), &job.variant, scripts(job))));
    let mut in_order: Vec<_> = distinct.map(|job| (job, environment::lacks_a_server(job))).collect();
    in_order.sort_by_cached_key(|&(job, lacks_a_server)| {
        (lacks_a_server, !environment::is_for_one_of(job, packages))
    });
    let mut so_far = SoFar::default();
    for (job, lacks_a_server) in in_order {
        so_far.read(job, lacks_a_server, &commands_of(job), located, survey);
    }
    let SoFar { mut reading, of_other_jobs, ranks, base, .. } = so_far;
    // The project's own tests run in the place of those, and may need the same.
    reading.services.extend(of_other_jobs);
    let highest = ranks.values().max().copied().filter(|rank| *rank > Rank::Idle);
    let is_nearest = |job: &&Job| highest.is_some() && ranks.get(&id_of(job)).copied() == highest;
    let nearest: Vec<&Job> = jobs.iter().copied().filter(is_nearest).collect();
    Reading {
        toolchain: environment::toolchain(&nearest, base.as_deref(), located.ecosystem),
        has_test_job: highest >= Some(Rank::Tests),
        ..reading
    }
}

/// How near a job comes to running the project's tests here.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Idle,
    Checks,
    Tests,
    RunsTests,
}

impl Rank {
    fn of(role: &Role) -> Self {
        match role {
            _ if role.runs_tests() => Self::RunsTests,
            _ if role.tests() => Self::Tests,
            _ if role.judges() => Self::Checks,
            _ => Self::Idle,
        }
    }
}

#[derive(Default)]
struct SoFar<'a> {
    reading: Reading,
    /// The highest of each job's entries.
    ranks: BTreeMap<Id<'a>, Rank>,
    /// Each job's commands, by their folder, text and script.
    known: BTreeSet<(Id<'a>, String, String, Option<Rc<str>>)>,
    /// Any job's checks, by their folder and spelling.
    checked: BTreeSet<(String, String)>,
    /// Whether a job that lacks no server has tests.
    has_other_tests: bool,
    /// The services of the jobs whose tests were passed over.
    of_other_jobs: Vec<Described>,
    /// What the first container with tests is built on.
    base: Option<String>,
}

impl<'a> SoFar<'a> {
    fn read(
        &mut self,
        job: &'a Job,
        lacks_a_server: bool,
        commands: &[Command<'a>],
        located: &Located,
        survey: &Survey,
    ) {
        let roles = commands.iter().map(|command| (command, roles::role_of(command, located, survey)));
        let mut roles = roles::settled(roles.collect());
        if job.ships {
            roles.truncate(roles.iter().rposition(|(_, role)| role.tests()).map_or(0, |last| last + 1));
        }
        self.drop_those_of_earlier_entries(job, &mut roles);
        if !lacks_a_server {
            self.has_other_tests |= roles.iter().any(|(_, role)| role.runs_tests());
        } else if self.has_other_tests {
            // They would fail on both sides, and hide what those of the other jobs show.
            for (command, _) in roles.extract_if(.., |(_, role)| role.runs_tests()) {
                self.reading.pass_over(command, || LeftOut::by_its_paths(command, located, survey));
            }
        }
        self.drop_repeats_for_a_browser(&mut roles);

        let earlier = self.ranks.get(&id_of(job)).copied();
        let rank = roles.iter().map(|(_, role)| Rank::of(role)).chain(earlier).max().unwrap_or(Rank::Idle);
        self.ranks.insert(id_of(job), rank);
        let is_first_test_job = rank >= Rank::Tests && earlier < Some(Rank::Tests);
        let composes = |command: &Command| {
            with_those_below(command, survey)
                .iter()
                .any(|one| pattern!(r"\bdocker[ -]compose\b").is_match(one))
        };
        let reading = &mut self.reading;
        reading.uses_compose |= is_first_test_job && commands.iter().any(composes);
        let container =
            roles.iter().find_map(|(command, role)| command.inside.clone().filter(|_| role.tests()));
        self.base = self.base.take().or(container.as_ref().map(|inside| inside.base.clone()));
        if roles.iter().any(|(_, role)| matches!(role, Role::Check(..) | Role::PassedOver)) {
            let texts = commands.iter().map(|command| &command.text);
            let texts = texts.chain(container.iter().flat_map(|inside| &inside.built_by));
            let by_apt = texts.flat_map(|text| system::installed_by(text));
            reading.by_apt.extend(by_apt.take(MOST_APT_PACKAGES).map(str::to_owned));
            reading.job_seconds =
                reading.job_seconds.max(job.minutes.map(|minutes| minutes.saturating_mul(60)));
        }
        let entry = if earlier.is_none() { Entry::First } else { Entry::Further };
        let is_taken = reading.take(job, entry, &roles, located, survey);
        if is_first_test_job || is_taken {
            let own = if is_taken { &mut reading.services } else { &mut self.of_other_jobs };
            let composed = container.and_then(|inside| inside.servers.clone());
            own.extend(composed.unwrap_or_else(|| environment::services(job, commands, located, survey)));
        }
    }

    /// One entry of a matrix is enough, but for the commands that only another has.
    fn drop_those_of_earlier_entries(&mut self, job: &'a Job, roles: &mut Roles) {
        let key = |one: &Command| (id_of(job), one.folder.clone(), one.text.clone(), one.script.clone());
        roles.retain(|(command, role)| !(role.judges() && self.known.contains(&key(command))));
        self.known.extend(roles.iter().map(|(command, _)| key(command)));
    }

    /// What a job builds only for a browser need not be built twice, though its variables differ.
    fn drop_repeats_for_a_browser(&mut self, roles: &mut Roles) {
        let bare = |command: &Command| (command.folder.clone(), spelling(&command.text));
        if roles.iter().any(|(_, role)| matches!(role, Role::InABrowser))
            && !roles.iter().any(|(_, role)| role.tests())
        {
            roles.retain(|(command, role)| !(role.judges() && self.checked.contains(&bare(command))));
        }
        let checks = roles.iter().filter(|(_, role)| matches!(role, Role::Check(..)));
        self.checked.extend(checks.map(|(command, _)| bare(command)));
    }
}
