//! Slots as lock files, shared by all of a user's `twinrun` processes. A process that dies frees its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use crate::clock;
use crate::fault::Fault;
use crate::sandbox::{Claim, Limit, Manner, Pool, Slots, Turn};
use crate::text::sha256;

const POLL: Duration = Duration::from_millis(100);

pub struct LockFiles {
    folder: PathBuf,
    held: RefCell<BTreeMap<String, File>>,
}

impl LockFiles {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, held: RefCell::default() }
    }

    fn lock_any(&self, pool: &Pool, limit: u64) -> io::Result<Option<File>> {
        fs::create_dir_all(&self.folder)?;
        for slot in 0..limit {
            let file = File::create(self.folder.join(format!("{:.16}-{slot}", sha256(pool.name()))))?;
            match file.try_lock() {
                Ok(()) => return Ok(Some(file)),
                Err(TryLockError::WouldBlock) => {}
                Err(TryLockError::Error(error)) => return Err(error),
            }
        }
        Ok(None)
    }
}

/// The kernel keeps no line, so whoever looks first gets a free slot.
impl Slots for LockFiles {
    async fn claim(&self, Claim { pool, holder, manner, .. }: &Claim, limit: Limit) -> Result<Turn, Fault> {
        let failed = |error| {
            Fault::infrastructure(format!("cannot lock a file in {}: {error}", self.folder.display()))
        };
        while !self.held.borrow().contains_key(holder) {
            match self.lock_any(pool, limit.most).map_err(failed)? {
                Some(file) => drop(self.held.borrow_mut().insert(holder.clone(), file)),
                None if *manner == Manner::Wait => clock::sleep(POLL).await,
                None => return Ok(Turn::Waiting { ahead: 0 }),
            }
        }
        Ok(Turn::Granted)
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        self.held.borrow_mut().remove(holder);
        Ok(())
    }
}
