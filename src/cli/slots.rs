//! Slots as lock files, shared by all of a user's `twinrun` processes. A process that dies frees its own.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::PathBuf;

use crate::fault::Fault;
use crate::sandbox::{Pool, Slots};
use crate::text::sha256;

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

impl Slots for LockFiles {
    async fn acquire(&self, pool: &Pool, holder: &str, limit: u64) -> Result<bool, Fault> {
        let mut held = self.held.borrow_mut();
        if !held.contains_key(holder) {
            let failed = |error| {
                Fault::infrastructure(format!("cannot lock a file in {}: {error}", self.folder.display()))
            };
            held.extend(self.lock_any(pool, limit).map_err(failed)?.map(|file| (holder.to_owned(), file)));
        }
        Ok(held.contains_key(holder))
    }

    async fn release(&self, holder: &str) -> Result<(), Fault> {
        self.held.borrow_mut().remove(holder);
        Ok(())
    }
}
