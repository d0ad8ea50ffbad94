//! What rewritten functions call. Specialisation lets it take a value of any type, in generic code too.
#![feature(specialization)]
#![allow(incomplete_features)]

mod json;
mod snapshot;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicIsize, Ordering};
use std::sync::Mutex;

pub use snapshot::{Own, Show, Taker};
use snapshot::{Snapshot, MOST_VALUES};

/// A place always gets its first batch in a test, and further ones while the process has some to give.
const BATCH: u16 = 10;
const MOST_CALLS: u16 = 1000;
static BATCHES_LEFT: AtomicIsize = AtomicIsize::new(500);
/// The count of a place that is recorded no more in this test.
const SPENT: u16 = u16::MAX;
/// `step` keeps no more than this.
const MOST_BYTES: usize = 17 << 20;

thread_local! {
    /// By the place's number. A test has a thread of its own, with its name.
    static COUNTS: RefCell<Vec<u16>> = const { RefCell::new(Vec::new()) };
    static IS_BUSY: Cell<bool> = const { Cell::new(false) };
}

struct Output {
    file: File,
    binary: String,
    test: String,
    numbers: HashMap<String, usize>,
    bytes: usize,
}

static OUTPUT: Mutex<Option<Option<Output>>> = Mutex::new(None);

impl Output {
    /// Only in a test binary: a program, a build script or a doctest does not know which test it runs for.
    fn open() -> Option<Self> {
        let path = std::env::current_exe()
            .ok()
            .filter(|path| path.parent().is_some_and(|up| up.ends_with("deps")))?;
        let binary = path.file_name()?.to_str()?.rsplit_once('-')?.0.to_owned();
        let file = File::create(format!("{}/{}", env!("TWINRUN_CALLS"), std::process::id())).ok()?;
        Some(Self { file, binary, test: String::new(), numbers: HashMap::new(), bytes: 0 })
    }

    fn write(&mut self, test: &str, kind: &str, fields: &[&str]) {
        let (mut lines, mut line) = (String::new(), kind.to_owned());
        if self.test != test {
            self.test = test.to_owned();
            lines += &format!("test\t{}\t{test}\ttest\n", self.binary);
        }
        for &field in fields {
            if field.len() > 24 && !self.numbers.contains_key(field) {
                self.numbers.insert(field.to_owned(), self.numbers.len());
                lines += &format!("value\t{field}\n");
            }
            line += &self.numbers.get(field).map_or_else(|| format!("\t{field}"), |at| format!("\t#{at}"));
        }
        let text = lines + &line + "\n";
        self.bytes += self.file.write_all(text.as_bytes()).map_or(MOST_BYTES, |()| text.len());
    }
}

fn with_output(action: impl FnOnce(&mut Output)) -> Option<()> {
    let mut output = OUTPUT.lock().ok()?;
    output.get_or_insert_with(Output::open).as_mut().filter(|output| output.bytes < MOST_BYTES).map(action)
}

struct Open {
    place: &'static str,
    test: String,
    arguments: Vec<String>,
    outcome: Option<String>,
}

impl Drop for Open {
    fn drop(&mut self) {
        // A future that is dropped early has no outcome.
        let panic = || std::thread::panicking().then(|| json::error("throws", "panic", ""));
        if let Some(outcome) = self.outcome.take().or_else(panic) {
            let fields = [self.place, &json::list(&self.arguments), &outcome, ""];
            with_output(|output| output.write(&self.test, "call", &fields));
        }
    }
}

pub struct Call(Option<Box<Open>>);

pub fn begin(number: usize, place: &'static str) -> Call {
    let count = |counts: &RefCell<Vec<u16>>| {
        let mut counts = counts.try_borrow_mut().ok().filter(|_| !IS_BUSY.with(Cell::get))?;
        if counts.len() <= number {
            counts.resize(number + 1, 0);
        }
        let count = Some(counts[number]).filter(|count| *count != SPENT)?;
        let has_room = count == 0
            || count % BATCH != 0
            || (count < MOST_CALLS && BATCHES_LEFT.fetch_sub(1, Ordering::Relaxed) > 0);
        counts[number] = if has_room { count + 1 } else { SPENT };
        Some(has_room)
    };
    Call(COUNTS.try_with(count).ok().flatten().and_then(|has_room| open(place, has_room)))
}

fn open(place: &'static str, has_room: bool) -> Option<Box<Open>> {
    let is_test = |name: &&str| *name != "main" && !name.contains([' ', '-', '\t', '\n']);
    let test = std::thread::current().name().filter(is_test)?.to_owned();
    with_output(|output| {
        if !has_room {
            output.write(&test, "cut", &[]);
        }
    })?;
    has_room.then(|| Box::new(Open { place, test, arguments: Vec::new(), outcome: None }))
}

fn snapshot(value: &dyn Show, room: usize) -> String {
    IS_BUSY.with(|is_busy| is_busy.set(true));
    let taken = Snapshot::with_room(room).of(value);
    IS_BUSY.with(|is_busy| is_busy.set(false));
    taken
}

impl Call {
    #[inline(always)]
    pub fn is_recorded(&self) -> bool {
        matches!(self.0, Some(_))
    }

    /// Arguments serve only to pair calls, so a glance is enough.
    pub fn take(&mut self, argument: &dyn Show) {
        if let Some(open) = &mut self.0 {
            open.arguments.push(snapshot(argument, MOST_VALUES / 8));
        }
    }

    #[inline(always)]
    pub fn end<T>(self, result: T) -> T {
        self.close(&result);
        result
    }

    fn close(self, result: &dyn Show) {
        if let Some(mut open) = self.0 {
            open.outcome = Some(snapshot(result, MOST_VALUES));
        }
    }
}

/// Its bound lets the closure give away what it has captured.
#[inline(always)]
pub fn run<T>(body: impl FnOnce() -> T) -> T {
    body()
}

pub fn never<T>() -> T {
    unreachable!()
}
