//! Several runs at once through the real pipeline, clients and slots, on simulated time, against services that fail
//! by a seed. `SEEDS=10000` runs more of them, and `SEED=N` one.

mod host;
mod network;
mod project;
mod service;
mod unbranching;
mod weather;

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::rc::Rc;
use std::sync::Mutex;
use std::time::Duration;

use futures::future::{join_all, select};

use crate::clock;
use crate::evidence::Evidence;
use crate::fault::{Fault, FaultKind};
use crate::receipt::{Receipt, Status, StepState};
use crate::sandbox::token_factory::KnownAccount;
use crate::sandbox::{Backend, Desk, Lease, LeaseStore};
use crate::signal::Signal;
use host::Run;
use project::{EFFECTS, Effect, LOG};
use service::Service;
use weather::{TRAPS, Trap, Weather};

const USUAL_SEEDS: u64 = 60;
/// So many meet every fault.
const THOROUGH_SEEDS: u64 = 200;
const LONGEST_RUN: Duration = Duration::from_secs(12 * 3600);

#[derive(Clone, Default)]
struct Leases(Rc<RefCell<BTreeMap<String, Lease>>>);

impl LeaseStore for Leases {
    fn load(&self) -> Result<Vec<Lease>, Fault> {
        Ok(self.0.borrow().values().cloned().collect())
    }

    fn save(&self, holder: &str, lease: Option<&Lease>) -> Result<(), Fault> {
        self.0.borrow_mut().remove(holder);
        self.0.borrow_mut().extend(lease.map(|lease| (holder.to_owned(), lease.clone())));
        Ok(())
    }
}

pub struct World {
    weather: Weather,
    service: RefCell<Service>,
    down_until_ms: Cell<u64>,
    leases: Leases,
    desk: RefCell<Rc<Desk<Leases>>>,
    account: KnownAccount,
    kept_sides: RefCell<BTreeMap<String, String>>,
    restarting: Signal,
    pass: Duration,
    can_branch: bool,
}

impl World {
    fn new(weather: Weather, limit: u64, can_branch: bool) -> Rc<Self> {
        clock::simulate();
        let (leases, mut service) = (Leases::default(), Service::default());
        service.limit = limit;
        Rc::new(Self {
            pass: Duration::from_secs(weather.pick(&[30, 240, 240])),
            weather,
            service: RefCell::new(service),
            down_until_ms: Cell::new(0),
            desk: RefCell::new(Rc::new(Desk::new(leases.clone()))),
            leases,
            account: KnownAccount::default(),
            kept_sides: RefCell::default(),
            restarting: Signal::default(),
            can_branch,
        })
    }

    /// What strikes everyone, for as long as it is polled.
    async fn misfortunes(&self) {
        let weather = &self.weather;
        for turn in 0_u64.. {
            clock::sleep(Duration::from_millis(weather.below(30_000))).await;
            let mut service = self.service.borrow_mut();
            // Each may cost a run a round, of which it has three.
            match weather
                .first_of(&[Trap::ImagesVanish, Trap::UploadsVanish, Trap::ServiceRestarts], "losses")
            {
                Some(Trap::ImagesVanish) => service.images.retain(|_, _| weather.chance(0.3)),
                Some(Trap::UploadsVanish) => service.uploads.clear(),
                Some(_) => {
                    service.operations.clear();
                    weather.excuse("*", "cannot tell whether");
                }
                None => {}
            }
            if weather.strikes(Trap::LimitChanges, "limit") {
                service.limit = 1 + weather.below(6);
                weather.may_overrun.set(true);
            }
            if weather.strikes(Trap::Outage, "outage") {
                self.down_until_ms.set(clock::now_ms() + weather.pick(&[5000, 100_000, 900_000]));
                weather.excuse("*", "cannot reach the sandbox service");
                weather.excuse("*", "does not give the end of its log");
                // The last try may come just after it, and meet another fault.
                weather.excuse("*", "the sandbox service answered");
            }
            if weather.strikes(Trap::AllRestart, &format!("restart {}", turn / 10)) {
                self.desk.replace(Rc::new(Desk::new(self.leases.clone())));
                self.restarting.notify();
            }
        }
    }

    fn new_run(&self, number: u64, effect: Effect) -> Rc<Run> {
        let (id, subject) = (format!("run-{number}"), format!("owner/{}#{number}", self.weather.below(3)));
        Rc::new(Run {
            receipt: RefCell::new(Receipt::start(
                id.clone(),
                subject,
                String::new(),
                Backend::TokenFactory,
                "",
            )),
            id,
            effect,
            entries: RefCell::default(),
            writes: Cell::new(0),
            crash_at: Cell::new(None),
            closes_at_crash: Cell::new(false),
            holders: RefCell::default(),
            is_closed: Cell::new(false),
            closing: Signal::default(),
            is_private: Cell::new(false),
            has_new_token: Cell::new(false),
            is_dead: Cell::new(false),
        })
    }

    /// Takes the run to its end, and holds it to every promise at that moment.
    async fn play(self: &Rc<Self>, run: &Rc<Run>) -> Receipt {
        let close = async {
            loop {
                clock::sleep(Duration::from_millis(self.weather.below(40_000))).await;
                if self.weather.strikes(Trap::Closed, &format!("{} close", run.id)) {
                    run.is_closed.set(true);
                    run.closing.notify();
                }
            }
        };
        let driven =
            clock::within(LONGEST_RUN, select(Box::pin(host::drive(self, run)), Box::pin(close))).await;
        let receipt = run.receipt.borrow().clone();
        assert!(driven.is_some(), "{} never ended: {receipt:#?}", run.id);
        if !run.is_dead.get() {
            self.assert_outcome(run, &receipt);
            self.assert_nothing_is_left(run, &receipt);
        }
        receipt
    }

    fn assert_outcome(&self, run: &Run, receipt: &Receipt) {
        let is_excused = |words: &str| self.weather.is_excused(&run.id, words);
        match (receipt.status, receipt.evidence, &receipt.error) {
            (Status::Closed, None, None) => assert!(run.is_closed.get()),
            (Status::Failed, None, Some(fault)) => {
                assert!(
                    fault.kind == FaultKind::Infrastructure && is_excused(&fault.message),
                    "{}: {fault}; after {:?}, in passes of {:?}",
                    run.id,
                    self.weather.met.borrow(),
                    self.pass
                )
            }
            (Status::Finished, Some(evidence), None) if evidence != run.effect.evidence() => {
                assert!(
                    evidence != Evidence::Verified && is_excused("forged"),
                    "wrong evidence: {receipt:#?}"
                )
            }
            (Status::Finished, Some(_), None) if is_excused("forged") => {}
            (Status::Finished, Some(_), None) => {
                let broken = &receipt.findings.tests.broken;
                assert_eq!(
                    broken.iter().any(|id| id == "a.test.js::b"),
                    run.effect == Effect::BreaksATest,
                    "{broken:?}"
                );
            }
            _ => panic!("{receipt:#?}"),
        }
    }

    fn assert_nothing_is_left(&self, run: &Run, receipt: &Receipt) {
        let service = self.service.borrow();
        let mut own = service.operations.values().filter(|one| one.run == run.id && one.marker.is_some());
        assert!(!own.any(service::Operation::is_running), "{} left an operation running", run.id);
        let leases = self.leases.0.borrow();
        assert!(
            run.holders.borrow().iter().all(|holder| !leases.contains_key(holder)),
            "{} lost a slot",
            run.id
        );
        assert!(receipt.waiting.is_empty());
        for step in &receipt.steps {
            assert!(!matches!(step.state, StepState::Waiting | StepState::Running), "{step:?}");
            let is_whole =
                step.log == LOG || (step.log.starts_with("noise") && step.log.ends_with(&format!("x{LOG}")));
            assert!(
                step.state != StepState::Finished || step.name.starts_with("import") || is_whole,
                "{step:?}"
            );
        }
    }
}

fn on_simulated_time<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .start_paused(true)
        .build()
        .unwrap()
        .block_on(future)
}

/// The faults that struck, and how the runs ended.
async fn simulate(seed: u64) -> (BTreeSet<Trap>, Vec<String>) {
    let weather = Weather::of(seed);
    let (limit, can_branch, runs) = (1 + weather.below(5), weather.chance(0.8), 1 + weather.below(4));
    let world = &World::new(weather, limit, can_branch);
    let runs = join_all((0..runs).map(async |number| {
        // Some come late enough to find a before side that is kept.
        clock::sleep(Duration::from_secs(world.weather.pick(&[0, 1, 20, 400]))).await;
        world.play(&world.new_run(number, world.weather.pick(&EFFECTS))).await
    }));
    let futures::future::Either::Left((receipts, _)) = select(runs, pin!(world.misfortunes())).await else {
        unreachable!()
    };
    assert!(world.service.borrow().overruns.is_empty() || world.weather.may_overrun.get(), "above the limit");
    (world.weather.met.take(), receipts.iter().flat_map(ends_of).collect())
}

fn ends_of(receipt: &Receipt) -> Vec<String> {
    let failure = receipt.error.as_ref().map(|fault| format!("failed: {:.24}", fault.message));
    let restarted = (!receipt.restarts.is_empty()).then(|| "started again".to_owned());
    let reused = receipt.steps.iter().any(|step| step.reused).then(|| "reused".to_owned());
    [failure.or(Some(receipt.headline().0)), restarted, reused].into_iter().flatten().collect()
}

/// Each number with what `play` gave, or `None` if it panicked.
fn on_all_cores<T: Send>(numbers: Range<u64>, play: impl Fn(u64) -> T + Sync) -> Vec<(u64, Option<T>)> {
    let numbers = Mutex::new(numbers);
    let work = || -> Vec<_> {
        let taken = std::iter::from_fn(|| numbers.lock().unwrap().next());
        taken.map(|number| (number, catch_unwind(AssertUnwindSafe(|| play(number))).ok())).collect()
    };
    std::thread::scope(|scope| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        // As the program's main thread has. Unoptimised, the pipelines' frames are large.
        let thread = || std::thread::Builder::new().stack_size(8 << 20);
        let threads: Vec<_> = (0..cores).map(|_| thread().spawn_scoped(scope, work).unwrap()).collect();
        threads.into_iter().flat_map(|thread| thread.join().unwrap()).collect()
    })
}

#[test]
fn every_run_ends_with_its_evidence_or_a_named_failure() {
    let number = |name| std::env::var(name).ok().map(|text| text.parse::<u64>().unwrap());
    let seeds = number("SEED").map_or(0..number("SEEDS").unwrap_or(USUAL_SEEDS), |seed| seed..seed + 1);
    let (mut met, mut ends, mut failed) = (BTreeSet::new(), BTreeMap::<_, u32>::new(), Vec::new());
    for (seed, outcome) in on_all_cores(seeds.clone(), |seed| on_simulated_time(simulate(seed))) {
        let Some((traps, own_ends)) = outcome else {
            failed.push(seed);
            continue;
        };
        met.extend(traps);
        own_ends.into_iter().for_each(|end| *ends.entry(end).or_default() += 1);
    }
    println!("seeds {seeds:?}: {ends:#?}");
    assert!(failed.is_empty(), "repeat each with SEED=N: {failed:?}");
    if seeds.end - seeds.start >= THOROUGH_SEEDS {
        assert_eq!(met, TRAPS.iter().copied().collect());
        assert!(ends.contains_key("started again") && ends.contains_key("reused"));
    }
}

#[test]
fn a_crash_at_each_write_loses_nothing() {
    // Each of them only in a thorough run, as that takes minutes.
    let stride = if std::env::var_os("SEEDS").is_some() { 1 } else { 7 };
    for (effect, can_branch, is_second) in
        [(Effect::BreaksATest, true, false), (Effect::Harmless, true, true), (Effect::Harmless, false, false)]
    {
        let play = |crash_at| {
            on_simulated_time(async {
                let world = World::new(Weather::calm(1), 1, can_branch);
                if is_second {
                    world.play(&world.new_run(0, Effect::Harmless)).await;
                }
                let run = world.new_run(1, effect);
                run.crash_at.set(crash_at);
                let receipt = world.play(&run).await;
                assert!(world.service.borrow().overruns.is_empty() || world.weather.may_overrun.get());
                (run.writes.get(), receipt)
            })
        };
        let (writes, undisturbed) = play(None);
        assert_eq!(undisturbed.steps.iter().any(|step| step.reused), is_second);
        let crashes =
            (0..writes).step_by(stride).flat_map(|write| [Some((write, false)), Some((write, true))]);
        let failures = crashes.filter(|crash_at| play(*crash_at).1.status == Status::Failed).count();
        // `play` allows only those between storing that a command is sent and its arrival, when the other side writes too.
        let commands =
            undisturbed.steps.iter().filter(|step| !step.reused && !step.name.starts_with("import")).count();
        assert!(
            failures <= 3 * commands && (stride > 1 || failures >= commands),
            "{failures} of {writes} writes"
        );
    }
}

/// No later pass then replays the steps, to make up for an update that was lost.
#[test]
fn a_run_that_crashes_and_is_closed_shows_no_step_as_running() {
    let play = |crash_at| {
        on_simulated_time(async {
            let world = World::new(Weather::calm(1), 1, true);
            let run = world.new_run(0, Effect::Harmless);
            run.crash_at.set(crash_at);
            run.closes_at_crash.set(true);
            (world.play(&run).await.status, run.writes.get())
        })
    };
    let writes = play(None).1;
    let closed = (0..writes).filter(|write| play(Some((*write, true))).0 == Status::Closed).count() as u64;
    assert!(closed > writes / 2, "{closed} of {writes}");
}

#[test]
fn a_changed_limit_is_followed() {
    on_simulated_time(async {
        let world = &World::new(Weather::calm(1), 2, true);
        let runs = join_all(
            (0..40).map(async |number| world.play(&world.new_run(number, Effect::BreaksATest)).await),
        );
        let change = async {
            for (limit, before) in [(6, 2), (3, 6), (3, 3)] {
                clock::sleep(Duration::from_secs(300)).await;
                assert_eq!(world.service.borrow().most_at_once, before);
                world.service.borrow_mut().limit = limit;
                clock::sleep(Duration::from_secs(60)).await;
                assert!(limit == 3 || world.service.borrow().overruns.is_empty());
                let mut service = world.service.borrow_mut();
                assert!(limit != before || service.overruns.is_empty());
                (service.most_at_once, service.overruns) = (0, Vec::new());
            }
        };
        futures::join!(runs, change);
    });
}
