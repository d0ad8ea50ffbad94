//! From the first comparison to the last rerun: which tests must run again, and what each rerun shows.

use std::collections::{BTreeMap, BTreeSet};

use super::pairing::{Found, Key, Pairer, Part};
use super::suspect::Standing;
use super::values::shown_path;
use super::{
    Alone, CallKind, Calls, CallsInto, Noise, RecordedTest, Recording, Setting, Suspect, TestCalls, shown,
};
use crate::evidence::TestName;

const MOST_SUSPECTS: usize = 30_000;
const MOST_ROUNDS: usize = 24;
const MOST_EMPTY_ROUNDS: usize = 2;
/// Once something is confirmed, further rounds could only make the list longer.
const MOST_ROUNDS_PAST_A_CHANGE: usize = 9;
/// By then a random pick has seldom lasted.
const RUNS_BEFORE_ANEW: usize = 4;
/// Of the hundreds of calls at a place that is random in other tests, some last that long by chance.
const RUNS_BEFORE_ANEW_AMID_NOISE: usize = 7;
/// One cause shows in many tests, and a few of them confirm it.
const TESTS_FOR_A_PLACE: usize = 10;
/// The names travel in one environment variable.
const MOST_NAME_BYTES: usize = 32 << 10;
const MOST_KEPT_SUSPECTS: usize = 300;
const MOST_PLACES_LISTED: usize = 50;

#[derive(Debug, PartialEq)]
pub struct Rerun {
    pub check: usize,
    /// `None` for all.
    pub tests: Option<BTreeSet<TestName>>,
    pub of: RerunOf,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RerunOf {
    /// A check's first: most differences are noise, which one side can show.
    Before,
    Both,
    /// Once a difference looks steady. It may come from the install or the set-up, which other reruns share.
    BeforeAnew,
}

/// Where one side of a rerun differs from the reference, in each test with suspects that it ran.
pub struct Sighting {
    parts: BTreeMap<RecordedTest, BTreeSet<Part>>,
    is_empty: bool,
    crash: Option<String>,
}

pub struct Inquiry {
    /// The before side's calls in the tests that had suspects.
    reference: Recording,
    pairer: Pairer,
    calls: Calls,
    suspects: BTreeMap<RecordedTest, Vec<(Part, Suspect)>>,
    noise: BTreeMap<RecordedTest, BTreeSet<Part>>,
    /// The kinds of rerun that each check has had.
    done: BTreeSet<(usize, RerunOf)>,
    /// The checks whose runner did not run the tests that it was asked for.
    whole_checks: BTreeSet<usize>,
    rounds: usize,
    /// How many checks made calls.
    checks: usize,
    /// How many whole reruns left a side with no calls at all.
    empty_rounds: usize,
}

/// What is known of the upgraded packages and the repository's files.
pub struct Subjects<'s> {
    /// Each upgraded package, with the files that import it.
    pub importers: BTreeMap<String, BTreeSet<String>>,
    /// For each of them, the packages that depend on it, where the harness tells.
    pub dependents: &'s BTreeMap<String, BTreeSet<String>>,
    /// Those of them that run only as tools.
    pub tools: BTreeSet<String>,
    pub is_test_file: &'s dyn Fn(&str) -> bool,
}

impl Inquiry {
    pub fn open(mut before: Recording, after: &Recording, setting: Setting, subjects: &Subjects) -> Self {
        let test_files: BTreeSet<&str> =
            before.tests.keys().filter(|test| !test.name.is_empty()).map(|test| &*test.file).collect();
        let files: BTreeSet<&str> =
            before.calls().chain(after.calls()).map(|call| &*call.place.file).collect();
        let is_test = |file: &str| test_files.contains(file) || (subjects.is_test_file)(file);
        let product: BTreeSet<&str> = files.into_iter().filter(|file| !is_test(file)).collect();
        let in_product = after.calls().filter(|call| product.contains(&*call.place.file));
        let called_by_product: BTreeSet<&String> = in_product.map(|call| &call.place.package).collect();
        let is_only_for_tests = |name: &&String| {
            if subjects.dependents.get(*name).into_iter().flatten().any(|one| called_by_product.contains(one))
            {
                return false;
            }
            let callers =
                after.calls().filter(|call| call.place.package == **name).map(|call| &call.place.file);
            let users: BTreeSet<&String> =
                callers.chain(subjects.importers.get(*name).into_iter().flatten()).collect();
            users.iter().all(|file| is_test(file)) && (!users.is_empty() || subjects.tools.contains(*name))
        };
        let into = |(name, importers): (&String, _)| {
            Some((name.clone(), calls_into(name, importers, &before, after)?))
        };
        let mut calls = Calls {
            crash: before.crash.clone().or(after.crash.clone()),
            packages: subjects.importers.iter().filter_map(into).collect(),
            places_cut: before.places_cut.max(after.places_cut),
            is_partial: before.is_partial || after.is_partial,
            has_edits: !setting.edits.files.is_empty(),
            has_own_code: !product.is_empty(),
            only_for_tests: subjects.importers.keys().filter(is_only_for_tests).cloned().collect(),
            ..Calls::default()
        };
        let (pairer, mut suspects, mut count) = (Pairer::new(setting, [&before, after]), BTreeMap::new(), 0);
        for (test, was, is) in
            before.tests.iter().filter_map(|(test, was)| Some((test, was, after.tests.get(test)?)))
        {
            if count > MOST_SUSPECTS {
                calls.is_partial = true;
                break;
            }
            calls.compared += was.calls.len().min(is.calls.len());
            let mut found = pairer.differences(was, is);
            found.retain(|one| !one.may_be_cut);
            count += found.len();
            let suspect =
                |one: Found| (one.part.clone(), suspect(test, !product.contains(&*one.call.place.file), one));
            suspects.extend(
                (!found.is_empty()).then(|| (test.clone(), found.into_iter().map(suspect).collect())),
            );
        }
        let checks = before.tests.keys().map(|test| test.check).collect::<BTreeSet<_>>().len();
        before.tests.retain(|test, _| suspects.contains_key(test));
        let (noise, done, whole_checks, rounds, empty_rounds) = Default::default();
        Self {
            reference: before,
            pairer,
            calls,
            suspects,
            noise,
            done,
            whole_checks,
            rounds,
            checks,
            empty_rounds,
        }
    }

    /// Takes what an earlier inquiry learnt of the same reference.
    pub fn knowing(mut self, noise: &Noise) -> Self {
        noise.tests().for_each(|(test, parts)| self.clear(test, parts));
        self
    }

    /// For a kept before side, which only ever clears a difference: what looks steady needs no second install to stay.
    pub fn never_anew(mut self) -> Self {
        self.done.extend(self.suspects.keys().map(|test| (test.check, RerunOf::BeforeAnew)));
        self
    }

    pub fn has_confirmed(&self) -> bool {
        self.suspects.values().flatten().any(|(_, one)| one.standing() == Standing::Confirmed)
    }

    fn clear(&mut self, test: &RecordedTest, noise: &BTreeSet<Part>) {
        self.noise.entry(test.clone()).or_default().extend(noise.iter().cloned());
        if let Some(suspects) = self.suspects.get_mut(test) {
            // A test that runs alone also makes the calls of a shared fixture, which says nothing of its own.
            suspects.retain(|(part, one)| {
                !near(noise, part)
                    .any(|noisy| noisy.holds(part) && (noisy.position.is_some() || !one.is_surely_paired))
            });
        }
    }

    /// The tests with suspects that the rerun was asked for.
    fn asked(&self, rerun: &Rerun) -> Vec<RecordedTest> {
        let is_asked = |test: &&RecordedTest| {
            let runs_alone = self.reference.tests.get(test).is_some_and(|calls| calls.alone != Alone::No);
            let names_it =
                |(file, name): &TestName| **file == test.file && (name.is_empty() || **name == test.name);
            test.check == rerun.check
                && rerun.tests.as_ref().is_none_or(|tests| runs_alone && tests.iter().any(names_it))
        };
        self.suspects.keys().filter(is_asked).cloned().collect()
    }

    /// `None` when nothing is left to ask.
    pub fn next_rerun(&self) -> Option<Rerun> {
        if self.calls.crash.is_some() || self.empty_rounds >= MOST_EMPTY_ROUNDS {
            return None;
        }
        let firsts = || self.suspects.iter().filter_map(|(test, suspects)| Some((test, suspects.first()?)));
        let looks_steady = |(_, one): &(Part, Suspect)| {
            let enough = if one.varies_elsewhere { RUNS_BEFORE_ANEW_AMID_NOISE } else { RUNS_BEFORE_ANEW };
            one.runs >= enough && one.differing == one.runs
        };
        let is_due = |(test, suspects): &(&RecordedTest, &Vec<_>)| {
            !self.done.contains(&(test.check, RerunOf::BeforeAnew)) && suspects.iter().any(looks_steady)
        };
        if let Some((test, _)) = self.suspects.iter().find(is_due) {
            return Some(self.rerun(test.check, RerunOf::BeforeAnew, firsts().map(|(test, _)| test)));
        }
        let confirmed: BTreeSet<&Key> = firsts()
            .filter(|(_, (_, first))| first.standing() == Standing::Confirmed)
            .map(|(_, (part, _))| &part.key)
            .collect();
        let most_rounds = if confirmed.is_empty() { MOST_ROUNDS } else { MOST_ROUNDS_PAST_A_CHANGE };
        let mut taken: BTreeMap<&Key, usize> = BTreeMap::new();
        let tests = firsts().filter_map(|(test, (part, first))| {
            let count = taken.entry(&part.key).or_default();
            *count += 1;
            // The first reruns of each side clear most noise, so every test takes part.
            let is_wanted = first.runs == 1 || *count <= TESTS_FOR_A_PLACE;
            (is_wanted && !confirmed.contains(&part.key)).then_some(test)
        });
        let mut tests = tests.peekable();
        let check = tests.peek()?.check;
        let of = if self.done.contains(&(check, RerunOf::Before)) { RerunOf::Both } else { RerunOf::Before };
        (self.rounds < most_rounds * self.checks).then(|| self.rerun(check, of, tests))
    }

    /// Of those of the tests that are the check's.
    fn rerun<'t>(&self, check: usize, of: RerunOf, tests: impl Iterator<Item = &'t RecordedTest>) -> Rerun {
        let name = |test| self.reference.alone(test);
        let names: Option<BTreeSet<TestName>> = tests.filter(|test| test.check == check).map(name).collect();
        let tests = names.filter(|names| {
            let bytes: usize = names.iter().map(|(file, name)| file.len() + name.len() + 2).sum();
            bytes <= MOST_NAME_BYTES && !self.whole_checks.contains(&check)
        });
        Rerun { check, tests, of }
    }

    /// It keeps little of a rerun, as a Worker cannot hold three recordings.
    pub fn read(&self, run: Recording) -> Sighting {
        let parts = |(test, suspects): (&RecordedTest, &Vec<(Part, Suspect)>)| {
            let runs = self.reference.tests.get(test).zip(run.tests.get(test))?;
            let found = differences_in_rerun(&self.pairer, runs, suspects);
            Some((test.clone(), found.into_iter().map(|one| one.part).collect()))
        };
        Sighting {
            parts: self.suspects.iter().filter_map(parts).collect(),
            is_empty: run.tests.is_empty(),
            crash: run.crash,
        }
    }

    /// `after` is there if the rerun is of both sides.
    pub fn take(&mut self, rerun: &Rerun, before: &Sighting, after: Option<&Sighting>) {
        self.rounds += 1;
        self.done.insert((rerun.check, rerun.of));
        let sides = || [before].into_iter().chain(after);
        let is_empty = sides().any(|side| side.is_empty);
        self.empty_rounds += usize::from(is_empty && rerun.tests.is_none());
        self.calls.crash = self.calls.crash.take().or_else(|| sides().find_map(|side| side.crash.clone()));
        for test in &self.asked(rerun) {
            let noise = before.parts.get(test);
            noise.inspect(|noise| self.clear(test, noise));
            let (Some(suspects), Some(after)) = (self.suspects.get_mut(test), after) else { continue };
            match (noise.zip(after.parts.get(test)), &rerun.tests) {
                (Some((noise, found)), _) => suspects.iter_mut().for_each(|one| count_run(one, noise, found)),
                (None, Some(_)) => drop(self.whole_checks.insert(rerun.check)),
                // Other tests ran, so this one's name varies.
                (None, None) if !is_empty => suspects.clear(),
                (None, None) => {}
            }
        }
        let noisy: BTreeSet<_> = self.noise.values().flatten().map(|part| (&part.key, &part.path)).collect();
        for suspects in self.suspects.values_mut() {
            suspects.retain_mut(|(part, suspect)| {
                suspect.varies_elsewhere = noisy.contains(&(&part.key, &part.path));
                suspect.standing() != Standing::Noise
            });
        }
    }

    /// In the place of `take` for a check's first rerun, where the reference is from an earlier run. What differs from
    /// that may be the day's date, and to call it noise could hide a change. So the rerun becomes its tests' reference,
    /// and `first_after` is compared with that wherever it was in doubt. False if the rerun lacks calls in doubt,
    /// as it may in an image whose tests have run before.
    pub fn renew(&mut self, rerun: &Rerun, mut before: Recording, first_after: &Recording) -> bool {
        self.rounds += 1;
        self.done.insert((rerun.check, rerun.of));
        let (is_whole, asked) = (before.crash.is_none() && !before.is_partial, self.asked(rerun));
        let renewed = |test: RecordedTest| {
            let (was, is) = (before.tests.remove(&test), first_after.tests.get(&test));
            self.renew_test(test, was.zip(is))
        };
        is_whole && asked.into_iter().all(renewed)
    }

    fn renew_test(&mut self, test: RecordedTest, sides: Option<(TestCalls, &TestCalls)>) -> bool {
        let Some(suspects) = self.suspects.get_mut(&test).filter(|all| !all.is_empty()) else { return true };
        let Some((was, is)) = sides else { return false };
        let [then, now, after] =
            [self.reference.tests.get(&test), Some(&was), Some(is)].map(|calls| self.pairer.times(calls));
        if suspects.iter().any(|(Part { key, .. }, _)| now.get(key) < then.get(key).min(after.get(key))) {
            return false;
        }
        let in_doubt: BTreeMap<&Key, bool> =
            suspects.iter().map(|(part, one)| (&part.key, one.is_in_tests)).collect();
        let found = differences_in_rerun(&self.pairer, (&was, is), suspects).into_iter().filter_map(|one| {
            let is_in_tests = *in_doubt.get(&one.part.key)?;
            Some((one.part.clone(), suspect(&test, is_in_tests, one)))
        });
        *suspects = found.collect();
        self.reference.tests.insert(test, was);
        true
    }

    /// Of each test it keeps the first suspect of each place, and the confirmed ones first.
    pub fn close(self) -> (Calls, Noise) {
        let mut tests: Vec<Vec<Suspect>> = Vec::new();
        for suspects in self.suspects.into_values() {
            let mut seen = BTreeSet::new();
            let firsts = suspects
                .into_iter()
                .filter(|(part, one)| seen.insert((part.key.clone(), one.standing() as u8)));
            tests.push(firsts.map(|(_, suspect)| suspect).collect());
        }
        let mut repeats: BTreeMap<_, usize> = BTreeMap::new();
        tests.sort_by_cached_key(|suspects| {
            let first = suspects.first().map(|one| (one.standing() as u8, one.place.clone()));
            let count = repeats.entry(first.clone()).or_default();
            *count += 1;
            (first.map(|(standing, _)| standing), *count, suspects.iter().all(|one| one.is_in_tests))
        });
        let suspects = tests.into_iter().flatten().take(MOST_KEPT_SUSPECTS).collect();
        (Calls { suspects, ..self.calls }, Noise::of(self.noise))
    }
}

/// A test that runs alone has more room, and its further calls must not pass for a difference.
fn differences_in_rerun<'c>(
    pairer: &Pairer,
    (was, is): (&'c TestCalls, &'c TestCalls),
    suspects: &[(Part, Suspect)],
) -> Vec<Found<'c>> {
    let mut found = pairer.differences(was, is);
    found.retain(|one| !one.may_be_cut || suspects.iter().any(|(part, _)| *part == one.part));
    found
}

/// `noise` and `found` are where a rerun's before side and after side differ from the reference.
fn count_run((part, suspect): &mut (Part, Suspect), noise: &BTreeSet<Part>, found: &BTreeSet<Part>) {
    // A difference inside it says nothing where its insides are random.
    let is_steady_inside = !near(noise, part).any(|noisy| part.holds(noisy));
    let overlaps = |other: &Part| {
        other.position == part.position && (other.holds(part) || (is_steady_inside && part.holds(other)))
    };
    suspect.runs += 1;
    suspect.differing += usize::from(near(found, part).any(overlaps));
}

/// Those of the same place.
fn near<'p>(parts: &'p BTreeSet<Part>, part: &'p Part) -> impl Iterator<Item = &'p Part> {
    let start = Part { key: part.key.clone(), position: None, path: String::new() };
    parts.range(start..).take_while(|other| other.key == part.key)
}

fn suspect(test: &RecordedTest, is_in_tests: bool, found: Found) -> Suspect {
    Suspect {
        test: test.clone(),
        place: (*found.call.place).clone(),
        arguments: shown::arguments(&found.call.arguments),
        part: shown_path(&found.part.path),
        before: found.before,
        after: found.after,
        has_same_arguments: found.has_same_arguments,
        is_surely_paired: found.is_surely_paired,
        is_in_tests,
        runs: 1,
        differing: 1,
        varies_elsewhere: false,
    }
}

/// `None` for a package that the repository is not seen to call anywhere.
fn calls_into(
    name: &str,
    importers: &BTreeSet<String>,
    before: &Recording,
    after: &Recording,
) -> Option<CallsInto> {
    let compared = after.tests.iter().filter(|(test, _)| before.tests.contains_key(test));
    let calls = compared.flat_map(|(_, test)| &test.calls).map(|call| &*call.place);
    let calls: Vec<_> = calls.filter(|place| place.package == name && place.kind != CallKind::Own).collect();
    let count = |test: &TestCalls| {
        test.calls
            .iter()
            .filter(|call| call.place.package == name && call.place.kind != CallKind::Own)
            .count()
    };
    let on_both =
        after.tests.iter().filter_map(|(test, is)| Some(count(before.tests.get(test)?).min(count(is))));
    let ran: BTreeSet<_> = after.calls().map(|call| (&call.place.file, call.place.line)).collect();
    let sites = after.sites.iter().filter(|site| site.package == name).map(|site| (&site.file, site.line));
    let unrun: BTreeSet<_> = sites.filter(|site| !ran.contains(site)).collect();
    let loaded: BTreeSet<&String> =
        ran.iter().map(|(file, _)| *file).chain(after.sites.iter().map(|site| &site.file)).collect();
    let unloaded = importers.iter().filter(|file| !loaded.contains(file)).cloned();
    let never_run: Vec<String> =
        unrun.iter().map(|(file, line)| format!("{file}:{line}")).chain(unloaded).collect();
    (!calls.is_empty() || !unrun.is_empty()).then(|| CallsInto {
        calls: on_both.sum(),
        places: calls.iter().map(|place| (&place.file, place.line)).collect::<BTreeSet<_>>().len(),
        never_ran: never_run.len(),
        places_never_run: never_run.into_iter().take(MOST_PLACES_LISTED).collect(),
    })
}
