//! Drives a run as its Durable Object does: in passes, any of which may die at any write or at any moment.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::pin::pin;
use std::rc::Rc;
use std::time::Duration;

use futures::future::{self, LocalBoxFuture, select};

use super::World;
use super::network::{GITHUB, Network, SANDBOXES};
use super::project::Effect;
use super::unbranching::Unbranching;
use super::weather::Trap;
use crate::clock;
use crate::engine::{Halt, Identity, Journal, Runner};
use crate::fault::Fault;
use crate::github::{Client, Commits, GitHubSource, Repository, Site};
use crate::receipt::{Receipt, Status, Update};
use crate::request::Request;
use crate::run::{self, Means};
use crate::sandbox::token_factory::TokenFactory;
use crate::sandbox::*;
use crate::signal::Signal;
use crate::verify::{KeptSides, Reuse};

/// An alarm's limit.
const LONGEST_PASS: Duration = Duration::from_secs(900);

/// All of a run that outlives a crash.
pub struct Run {
    pub id: String,
    pub effect: Effect,
    pub receipt: RefCell<Receipt>,
    pub entries: RefCell<BTreeMap<String, String>>,
    pub writes: Cell<u64>,
    /// The write to crash at, and whether it is stored all the same.
    pub crash_at: Cell<Option<(u64, bool)>>,
    pub closes_at_crash: Cell<bool>,
    pub holders: RefCell<BTreeSet<String>>,
    pub is_closed: Cell<bool>,
    pub closing: Signal,
    pub is_private: Cell<bool>,
    pub has_new_token: Cell<bool>,
    pub is_dead: Cell<bool>,
}

/// One pass of a run. Once it has crashed, nothing that it does has any effect.
pub struct Life {
    pub world: Rc<World>,
    pub run: Rc<Run>,
    pub open_requests: Cell<u32>,
    has_crashed: Cell<bool>,
    crashing: Signal,
}

impl Life {
    pub async fn while_alive(&self) {
        if self.has_crashed.get() {
            future::pending().await
        }
    }

    /// Whether the write is stored.
    fn admits_write(&self) -> bool {
        if self.has_crashed.get() {
            return false;
        }
        let (weather, number) = (&self.world.weather, self.run.writes.replace(self.run.writes.get() + 1));
        let planned = self.run.crash_at.get().filter(|(at, _)| *at == number).map(|(_, is_stored)| is_stored);
        let by_chance = || {
            weather.chance(0.2)
                && weather.strikes(Trap::CrashAtWrite, &format!("{} {}", self.run.id, number / 40))
        };
        let Some(is_stored) = planned.or_else(|| by_chance().then(|| weather.chance(0.5))) else {
            return true;
        };
        self.run.is_closed.update(|is_closed| is_closed || self.run.closes_at_crash.get());
        self.has_crashed.set(true);
        self.crashing.notify();
        is_stored
    }

    /// A crash between noting that a command will be sent and sending it leaves no way to tell.
    fn excuse_doubt(&self) {
        let started = &self.world.service.borrow().markers;
        for (key, record) in
            self.run.entries.borrow().iter().filter(|(_, record)| record.contains(r#"{"Sent":"#))
        {
            let marker = crate::text::sha256(format!("{}\n{}", self.run.id, key.trim_start_matches("job/")));
            if record.contains("import npm base") {
                self.world.weather.may_overrun.set(true);
            } else if !started.contains(&format!("{marker:.32}")) {
                self.world.weather.excuse(&self.run.id, "cannot tell whether");
            }
        }
    }
}

impl Journal for Life {
    fn read(&self, key: &str) -> Result<Option<String>, Fault> {
        Ok(self.run.entries.borrow().get(key).cloned())
    }

    fn write(&self, key: &str, value: &str) -> Result<(), Fault> {
        if self.admits_write() {
            self.run.entries.borrow_mut().insert(key.to_owned(), value.to_owned());
        }
        Ok(())
    }

    fn keys(&self, prefix: &str) -> Result<Vec<String>, Fault> {
        Ok(self.run.entries.borrow().keys().filter(|key| key.starts_with(prefix)).cloned().collect())
    }

    fn publish(&self, update: &Update) -> Result<(), Fault> {
        if self.admits_write() {
            self.run.receipt.borrow_mut().apply(update.clone());
        }
        Ok(())
    }
}

impl Slots for Rc<Life> {
    async fn claim(&self, claim: &Claim, limit: Limit) -> Result<Turn, Fault> {
        self.while_alive().await;
        self.world.weather.latency().await;
        self.run.holders.borrow_mut().insert(claim.holder.clone());
        let desk = Rc::clone(&self.world.desk.borrow());
        let turn = desk.claim(claim, limit).await;
        self.world.weather.latency().await;
        turn
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        self.while_alive().await;
        self.world.weather.latency().await;
        if self.world.weather.strikes(Trap::ReleaseFails, &format!("{} release", self.run.id)) {
            self.world.weather.excuse(&self.run.id, "may still be running");
            return Err(Fault::infrastructure("the slots' object is overloaded"));
        }
        let desk = Rc::clone(&self.world.desk.borrow());
        desk.release(holder).await
    }
}

impl KeptSides for Life {
    fn get<'a>(&'a self, key: &'a str) -> LocalBoxFuture<'a, Result<Option<String>, Fault>> {
        Box::pin(async move {
            self.world.weather.latency().await;
            let kept = self.world.kept_sides.borrow().get(key).cloned();
            Ok(if self.world.weather.strikes(Trap::ShelfFails, key) { Some("{".to_owned()) } else { kept })
        })
    }

    fn put<'a>(&'a self, key: &'a str, text: String, _: Duration) -> LocalBoxFuture<'a, Result<(), Fault>> {
        Box::pin(async move {
            self.while_alive().await;
            self.world.kept_sides.borrow_mut().insert(key.to_owned(), text);
            Ok(())
        })
    }
}

fn sandbox(life: &Rc<Life>) -> impl Sandbox + use<> {
    let (url, token, project) = (SANDBOXES.to_owned(), "key".to_owned(), "project".to_owned());
    let connection =
        Connection { backend: Backend::TokenFactory, url, token, project, images: Images::Dockerfiles };
    let client = TokenFactory::new(Network(Rc::clone(life)), Rc::clone(life), connection);
    let client = client.sharing(life.world.account.clone());
    if life.world.can_branch {
        Either::Left(client)
    } else {
        Either::Right(Unbranching(client, Rc::clone(life)))
    }
}

async fn pass(life: &Rc<Life>) {
    let (run, sandbox, backend) = (&life.run, sandbox(life), Backend::TokenFactory);
    let runner = Runner::new(&sandbox, &**life, Identity::of(&run.receipt.borrow())).unwrap();
    let drive = async {
        let request =
            Request::from_query(&format!("upgrade=lib@{}&public=true", run.effect.version())).unwrap();
        let site = Site { api: GITHUB.to_owned(), web: GITHUB.to_owned() };
        let client = &Client {
            http: Network(Rc::clone(life)),
            site,
            credentials: None,
            patience: Duration::from_secs(60),
        };
        let repository = Repository { id: 1, name: "o/r".to_owned().try_into().unwrap(), installation: None };
        let commits =
            Commits { repository, base: "a".repeat(40).try_into().unwrap(), head: None, is_at_tip: true };
        let surveyed =
            runner.once_per_run("surveyed", async { Ok(client.survey(&commits).await?) }).await.unwrap();
        let source = GitHubSource { client, repository: &commits.repository, surveyed, backend };
        let reuse =
            Reuse::new(&**life, &request, backend, &|_| None).unwrap().filter(|_| life.world.can_branch);
        let means = Means::<Network> {
            images: Images::Dockerfiles,
            model: None,
            reuse,
            most_extra_seconds: u32::MAX,
            projects_at_once: 2,
        };
        Box::pin(run::drive(&runner, &request, &source, &means)).await.unwrap();
    };
    let watch = async {
        let mut closed = pin!(run.closing.until(|| run.is_closed.get().then_some(())));
        if clock::within(life.world.pass, &mut closed).await.is_none() {
            runner.halt(Halt::Pause);
            closed.await;
        }
        runner.halt(Halt::Closed);
        future::pending::<()>().await;
    };
    select(pin!(watch), Box::pin(drive)).await;
}

/// Until the run has ended and has no leftovers.
pub async fn drive(world: &Rc<World>, run: &Rc<Run>) {
    let (weather, mut passes) = (&world.weather, 0);
    let new_life = || {
        let (world, run) = (Rc::clone(world), Rc::clone(run));
        Rc::new(Life {
            world,
            run,
            open_requests: Cell::new(0),
            has_crashed: Cell::new(false),
            crashing: Signal::default(),
        })
    };
    while run.receipt.borrow().status == Status::Running {
        let life = new_life();
        let crashed = select(Box::pin(life.crashing.next()), Box::pin(world.restarting.next()));
        let ended = clock::within(LONGEST_PASS, select(crashed, Box::pin(pass(&life)))).await;
        // Only uploads that hang, one after another, may take so long. The platform then ends the pass.
        assert!(
            ended.is_some() || weather.met.borrow().contains(&Trap::NoAnswer),
            "a pass outlasted its alarm"
        );
        if !matches!(ended, Some(future::Either::Right(_))) || life.has_crashed.get() {
            life.excuse_doubt();
        }
        passes += 1;
        if passes > 1 && weather.strikes(Trap::RunDies, "death") {
            return run.is_dead.set(true);
        }
        if weather.strikes(Trap::AlarmsFail, &format!("{} alarms", run.id)) {
            clock::sleep(Duration::from_secs(weather.pick(&[35, 200, 3000]))).await;
        }
    }
    let ended = run.receipt.borrow().clone();
    if weather.strikes(Trap::AlarmRepeated, &run.id) {
        let life = new_life();
        select(Box::pin(life.crashing.next()), Box::pin(pass(&life))).await;
        let again = run.receipt.borrow();
        assert_eq!(
            (again.evidence, &again.steps),
            (ended.evidence, &ended.steps),
            "a second alarm changed the run"
        );
    }
    let life = new_life();
    let mut leftovers = run::leftovers(&*life).unwrap();
    while !leftovers.is_empty() {
        clock::sleep(Duration::from_secs(20)).await;
        Box::pin(leftovers.clear(&sandbox(&life))).await.ok();
    }
}
