//! The runner against a sandbox in memory, on simulated time, stopped at every point where it waits.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use super::*;
use crate::clock;
use crate::fault::Fault;
use crate::receipt::Side;
use crate::sandbox::recipe::Recipe;
use crate::sandbox::*;

/// Every call takes a second before its effect and a second after, and a job prints `0` to `3`.
#[derive(Default)]
struct Slow {
    started: RefCell<Vec<String>>,
    running: RefCell<BTreeSet<String>>,
    slots: RefCell<BTreeSet<(String, String)>>,
    tagged: Cell<bool>,
    busy_answers: Cell<u32>,
    loses_answers: bool,
    never_ends: bool,
    cannot_branch: bool,
}

async fn slowly<T>(effect: impl FnOnce() -> T) -> T {
    clock::sleep(Duration::from_secs(1)).await;
    let value = effect();
    clock::sleep(Duration::from_secs(1)).await;
    value
}

impl Sandbox for Slow {
    fn can_branch(&self) -> bool {
        !self.cannot_branch
    }

    async fn upload(&self, _: ByteStream, _: Clearance) -> Result<UploadId, Fault> {
        Ok(UploadId("upload".into()))
    }

    async fn find_image(&self, _: &str) -> Result<Option<ImageId>, Fault> {
        Ok(slowly(|| self.tagged.get().then(|| ImageId("built".into()))).await)
    }

    async fn has_image(&self, _: &ImageId) -> Result<bool, Fault> {
        Ok(true)
    }

    async fn tag_image(&self, _: &ImageId, _: &str) -> Result<(), Fault> {
        slowly(|| self.tagged.set(true)).await;
        Ok(())
    }

    async fn reserve(&self, Claim { pool, holder, .. }: &Claim) -> Result<Turn, Fault> {
        let take = || {
            let mut slots = self.slots.borrow_mut();
            let taken = slots.iter().any(|(name, other)| *name == pool.name() && other != holder);
            slots.extend((!taken).then(|| (pool.name(), holder.to_owned())));
            if taken { Turn::Waiting { ahead: 0 } } else { Turn::Granted }
        };
        Ok(slowly(take).await)
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        slowly(|| self.slots.borrow_mut().retain(|(_, other)| other != holder)).await;
        Ok(())
    }

    async fn start(&self, _: &Job, marker: &str) -> Result<OperationId, StartError> {
        if self.busy_answers.replace(self.busy_answers.get().saturating_sub(1)) > 0 {
            return Err(StartError::Busy(Duration::from_secs(1)));
        }
        slowly(|| {
            self.started.borrow_mut().push(marker.into());
            self.running.borrow_mut().insert(marker.into());
        })
        .await;
        match self.loses_answers {
            true => Err(StartError::Unanswered(Fault::infrastructure("504"))),
            false => Ok(OperationId(marker.into())),
        }
    }

    async fn find_started(&self, _: &ImageId, marker: &str, _: u64) -> Result<Option<OperationId>, Fault> {
        Ok(self.started.borrow().iter().find(|started| *started == marker).cloned().map(OperationId))
    }

    async fn follow(
        &self,
        _: &Job,
        operation: &OperationId,
        cursor: Option<u64>,
        on_output: &dyn Fn(u64, &[u8]),
    ) -> Result<Outcome, Fault> {
        if self.never_ends {
            std::future::pending::<()>().await;
        }
        for id in cursor.map_or(0, |seen| seen + 1)..4 {
            slowly(|| on_output(id, id.to_string().as_bytes())).await;
        }
        self.running.borrow_mut().remove(&operation.0);
        Ok(Outcome {
            image: ImageId("built".into()),
            exit: Exit::Code(0),
            seconds: 1.0,
            cost_usd: None,
            refused: None,
            hosts: Default::default(),
        })
    }

    async fn fetch(&self, _: &ImageId, _: &str, _: usize) -> Result<Fetched, Fault> {
        Ok(Fetched::Missing)
    }

    async fn cancel(&self, operation: &OperationId) -> Result<(), Fault> {
        self.running.borrow_mut().remove(&operation.0);
        Ok(())
    }
}

fn job() -> Job {
    Job::Run(Command::offline(ImageId("image".into()), "true", 300))
}

fn runner<'a, J: Journal>(sandbox: &'a Slow, journal: &'a J, run_id: &str) -> Runner<'a, Slow, J> {
    let identity = Identity { run_id: run_id.to_owned(), ..Identity::default() };
    Runner::new(sandbox, journal, identity).unwrap()
}

async fn run(sandbox: &Slow, journal: &impl Journal) -> Result<Finished, Halt> {
    runner(sandbox, journal, "run").run(&StepName::new(Side::Both, "step", "true"), &job()).await
}

async fn assert_nothing_is_left(sandbox: &Slow, journal: &impl Journal) {
    runner(sandbox, journal, "run").wind_up().await.unwrap();
    assert!(sandbox.running.borrow().is_empty() && sandbox.slots.borrow().is_empty());
}

fn moments() -> impl Iterator<Item = Duration> {
    (0..16).map(|second| Duration::from_millis(second * 1000 + 400))
}

#[tokio::test(start_paused = true)]
async fn a_crash_at_any_moment_never_starts_a_job_twice() {
    let mut given_up = 0;
    for moment in moments() {
        let (sandbox, journal) = (Slow::default(), MemoryJournal::new(|_| {}));
        clock::within(moment, run(&sandbox, &journal)).await;
        match run(&sandbox, &journal).await {
            Ok(finished) => assert_eq!((finished.log.as_str(), sandbox.started.borrow().len()), ("0123", 1)),
            // The crash came as the job was on its way, so nobody can tell that it never arrived.
            Err(halt) => {
                assert!(sandbox.started.borrow().is_empty(), "{moment:?}: {halt:?}");
                given_up += 1;
            }
        }
        assert_nothing_is_left(&sandbox, &journal).await;
    }
    assert_eq!(given_up, 1);
}

#[tokio::test(start_paused = true)]
async fn closing_at_any_moment_leaves_no_job_and_no_slot() {
    for moment in moments() {
        let (sandbox, journal) = (Slow::default(), MemoryJournal::new(|_| {}));
        let (runner, name, job) =
            (runner(&sandbox, &journal, "run"), StepName::new(Side::Both, "step", "true"), job());
        let close = async {
            clock::sleep(moment).await;
            runner.halt(Halt::Closed);
        };
        let (result, ()) = futures::join!(runner.run(&name, &job), close);
        assert_eq!(result.err(), (moment.as_secs() < 12).then_some(Halt::Closed), "{moment:?}");
        assert_nothing_is_left(&sandbox, &journal).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_busy_service_is_asked_again_and_a_lost_answer_is_not() {
    let sandbox = Slow { busy_answers: Cell::new(3), loses_answers: true, ..Slow::default() };
    assert_eq!(run(&sandbox, &MemoryJournal::new(|_| {})).await.unwrap().log, "0123");
    assert_eq!(sandbox.started.borrow().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_job_that_never_ends_is_given_up_however_short_the_passes() {
    clock::simulate();
    let (sandbox, journal) = (Slow { never_ends: true, ..Slow::default() }, MemoryJournal::new(|_| {}));
    let (name, job) = (StepName::new(Side::Both, "step", "true"), job());
    for passes in 1..200 {
        let runner = runner(&sandbox, &journal, "run");
        let pause = async {
            clock::sleep(Duration::from_secs(30)).await;
            runner.halt(Halt::Pause);
        };
        if let (Err(Halt::Fault(fault)), ()) = futures::join!(runner.run(&name, &job), pause) {
            assert!(fault.message.contains("never ended") && passes >= 70, "{passes}: {fault}");
            return assert_nothing_is_left(&sandbox, &journal).await;
        }
    }
    panic!("it is still followed");
}

#[tokio::test(start_paused = true)]
async fn a_fault_on_one_branch_stops_the_other() {
    let (sandbox, journal) = (Slow::default(), MemoryJournal::new(|_| {}));
    let runner = runner(&sandbox, &journal, "run");
    let failing = async {
        clock::sleep(Duration::from_secs(5)).await;
        Err::<(), _>(Fault::bad_input("no").into())
    };
    let result = runner.both(runner.run(&StepName::new(Side::Before, "step", "true"), &job()), failing).await;
    assert_eq!(result.unwrap_err(), Halt::Fault(Fault::bad_input("no")));
    assert_eq!(sandbox.running.borrow().len(), 1);
    assert_nothing_is_left(&sandbox, &journal).await;
}

#[tokio::test(start_paused = true)]
async fn two_runs_that_ask_together_build_one_image() {
    let sandbox = Slow::default();
    let recipe = Recipe::parse("FROM debian\nRUN true\n", &[]).unwrap();
    let ask =
        async |run| runner(&sandbox, &MemoryJournal::new(|_| {}), run).image("x", &recipe).await.unwrap();
    let (first, second) = futures::join!(ask("one"), ask("two"));
    assert_eq!(first, second);
    assert_eq!(sandbox.started.borrow().len(), 2, "one import and one build");
    assert!(sandbox.slots.borrow().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_backend_that_cannot_branch_repeats_the_set_up() {
    for (cannot_branch, jobs) in [(false, 2), (true, 4)] {
        let (sandbox, journal) = (Slow { cannot_branch, ..Slow::default() }, MemoryJournal::new(|_| {}));
        let runner = runner(&sandbox, &journal, "run");
        let mut snapshot = Snapshot::of(ImageId("base".into()));
        for name in ["checkout", "install"] {
            let step = StepName::new(Side::Both, name, "true");
            snapshot = runner
                .extend(&snapshot, step, Command::offline(ImageId("image".into()), "true", 300))
                .await
                .unwrap()
                .1;
        }
        runner.branch(&snapshot, Side::After, "again").await.unwrap();
        assert_eq!(sandbox.started.borrow().iter().collect::<BTreeSet<_>>().len(), jobs);
    }
}

#[tokio::test(start_paused = true)]
async fn parts_that_ask_together_build_one_image() {
    let (sandbox, journal) = (Slow::default(), MemoryJournal::new(|_| {}));
    let recipe = Recipe::parse("FROM debian\nRUN true\n", &[]).unwrap();
    let runner = runner(&sandbox, &journal, "run");
    let ends = runner.parts("part", vec![(); 3], 3, async |part, ()| part.image("x", &recipe).await).await;
    assert!(ends.unwrap().iter().all(|end| matches!(end, PartEnd::Done(_))));
    assert_eq!(sandbox.started.borrow().len(), 2, "one import and one build");
}

/// Two at once. The first fails while its job holds the only slot, and the others each run a job.
async fn parts_with_a_failure(runner: &Runner<'_, Slow, impl Journal>) -> Result<Vec<String>, Halt> {
    let ends = runner.parts("part", vec![1, 2, 3], 2, async |part, number| {
        let (name, job) = (StepName::new(Side::Both, format!("step {number}"), "true"), job());
        let beside = async {
            clock::sleep(Duration::from_secs(5)).await;
            if number == 1 { Err(Fault::bad_input("no").into()) } else { Ok(()) }
        };
        part.both(part.run(&name, &job), beside).await?;
        Ok(part.steps()?.into_iter().map(|step| step.name).collect())
    });
    let described = |end| match end {
        PartEnd::Done(steps) => steps,
        PartEnd::Failed(fault) => fault.message,
        PartEnd::NotBegun => "not begun".to_owned(),
    };
    Ok(ends.await?.into_iter().map(described).collect())
}

#[tokio::test(start_paused = true)]
async fn a_part_that_fails_frees_its_slot_and_lets_the_other_finish_whenever_the_run_pauses() {
    for moment in moments().chain([Duration::from_secs(100)]) {
        let (sandbox, journal) = (Slow::default(), MemoryJournal::new(|_| {}));
        let first = runner(&sandbox, &journal, "run");
        let pause = async {
            clock::sleep(moment).await;
            first.halt(Halt::Pause);
        };
        let (ends, ()) = futures::join!(Box::pin(parts_with_a_failure(&first)), pause);
        assert_eq!(ends.err(), (moment.as_secs() < 100).then_some(Halt::Pause));
        let ends = Box::pin(parts_with_a_failure(&runner(&sandbox, &journal, "run"))).await;
        assert_eq!(ends.unwrap(), ["no", "step 2", "not begun"], "{moment:?}");
        assert!(sandbox.running.borrow().is_empty() && sandbox.slots.borrow().is_empty());
    }
}
