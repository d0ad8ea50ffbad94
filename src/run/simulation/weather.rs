//! Which faults a seed has, when they strike, and which outcomes they excuse.

use std::cell::{Cell, RefCell};
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use crate::clock;

macro_rules! traps {
    ($($(#[$about:meta])* $name:ident,)*) => {
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
        pub enum Trap { $($(#[$about])* $name,)* }

        pub const TRAPS: &[Trap] = &[$(Trap::$name,)*];
    };
}

traps! {
    // Requests to the sandbox service. A run must come through these.
    Busy,
    GatewayPage,
    ConnectionLost,
    NoAnswer,
    SpawnAnswerLost,
    BrieflyUnknown,
    EventsRefused,
    StreamCut,
    StreamError,
    StreamStalled,
    EventsRepeated,
    SameImageLeft,
    OutputFlood,
    ReleaseFails,
    // The service as a whole.
    ImagesVanish,
    UploadsVanish,
    ServiceRestarts,
    LimitChanges,
    // GitHub.
    TarballBreaksOff,
    LinkExpired,
    TokenExpired,
    RateLimit,
    // The host.
    CrashAtWrite,
    /// A deploy or a panic: every run and the slots' object at once.
    AllRestart,
    AlarmsFail,
    AlarmRepeated,
    ContainerLost,
    ShelfFails,
    // These may end a run with a named failure.
    SpawnDropped,
    SpawnLate,
    NoPermissions,
    OperationFails,
    DiskFull,
    NoImageLeft,
    Outage,
    TurnsPrivate,
    /// The check writes a report of its own in place of the step's.
    ReportForged,
    Closed,
    /// A run's object never wakes again.
    RunDies,
}

/// As often as one request may fail in a way that the run must survive.
const MOST_PER_REQUEST: u32 = 2;

pub struct Weather {
    rng: RefCell<fastrand::Rng>,
    enabled: BTreeSet<Trap>,
    rate: f64,
    strikes: RefCell<BTreeMap<String, u32>>,
    pub met: RefCell<BTreeSet<Trap>>,
    /// For each run, what its failure may say. The run `*` stands for all.
    excuses: RefCell<BTreeSet<(String, &'static str)>>,
    /// Whether something happened after which the service may have to refuse a job.
    pub may_overrun: Cell<bool>,
}

impl Weather {
    /// Each seed has its own few faults, as with all at once the first would hide the others.
    pub fn of(seed: u64) -> Self {
        let calm = Self::calm(seed);
        let (share, rate) = (calm.pick(&[0.1, 0.3, 0.7]), calm.pick(&[0.02, 0.1, 0.3]));
        let is_enabled = |trap: &Trap| calm.chance(if *trap >= Trap::SpawnDropped { 0.07 } else { share });
        Self { enabled: TRAPS.iter().copied().filter(is_enabled).collect(), rate, ..calm }
    }

    pub fn calm(seed: u64) -> Self {
        Self {
            rng: RefCell::new(fastrand::Rng::with_seed(seed)),
            enabled: BTreeSet::new(),
            rate: 0.0,
            strikes: RefCell::default(),
            met: RefCell::default(),
            excuses: RefCell::default(),
            may_overrun: Cell::new(false),
        }
    }

    pub fn below(&self, bound: u64) -> u64 {
        self.rng.borrow_mut().u64(..bound)
    }

    pub fn chance(&self, share: f64) -> bool {
        self.rng.borrow_mut().f64() < share
    }

    pub fn pick<T: Copy>(&self, choices: &[T]) -> T {
        *self.rng.borrow_mut().choice(choices).unwrap()
    }

    pub async fn latency(&self) {
        clock::sleep(Duration::from_millis(1 + self.below(200))).await;
    }

    /// The first of these that strikes. All with the same `target` together strike twice at most.
    pub fn first_of(&self, traps: &[Trap], target: &str) -> Option<Trap> {
        let trap = *traps.iter().find(|trap| self.enabled.contains(trap) && self.chance(self.rate))?;
        let mut strikes = self.strikes.borrow_mut();
        let count = strikes.entry(target.to_owned()).or_default();
        *count += 1;
        (*count <= MOST_PER_REQUEST).then(|| {
            self.met.borrow_mut().insert(trap);
            trap
        })
    }

    pub fn strikes(&self, trap: Trap, target: &str) -> bool {
        self.first_of(&[trap], target).is_some()
    }

    pub fn excuse(&self, run: &str, words: &'static str) {
        self.excuses.borrow_mut().insert((run.to_owned(), words));
    }

    pub fn is_excused(&self, run: &str, message: &str) -> bool {
        self.excuses.borrow().iter().any(|(who, words)| (who == run || who == "*") && message.contains(words))
    }
}
