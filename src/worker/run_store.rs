//! A run's SQLite storage: its journal, and the updates from which its receipt is made.

use serde::Deserialize;
use worker::SqlStorage;

use super::{from_json, to_json};
use crate::fault::Fault;
use crate::report::Update;

/// A row holds 2 MB at most, so a longer value takes several.
const PART_BYTES: usize = 512 << 10;
const FORMAT: &str = "1";
const UPDATE_KEYS: &str = "update/";

#[derive(Clone)]
pub struct RunStore {
    sql: SqlStorage,
}

impl RunStore {
    pub fn new(sql: SqlStorage) -> Self {
        Self { sql }
    }

    /// A look at an unknown id must store nothing, so the tables are made only for a real run.
    pub fn exists(&self) -> Result<bool, Fault> {
        let exists =
            self.sql.exec("SELECT 1 FROM sqlite_master WHERE name = 'entries'", None)?.raw().count() > 0;
        if exists && self.read("format")?.as_deref() != Some(FORMAT) {
            return Err(Fault::infrastructure("this run was stored by a later version of Twinrun"));
        }
        Ok(exists)
    }

    pub fn create(&self) -> Result<(), Fault> {
        self.sql.exec(
            "CREATE TABLE entries (key TEXT NOT NULL, part INTEGER NOT NULL, text TEXT NOT NULL, PRIMARY KEY (key, part));
             CREATE TABLE updates (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE)",
            None,
        )?;
        self.write("format", FORMAT)
    }

    pub fn read(&self, key: &str) -> Result<Option<String>, Fault> {
        let parts = self.texts("SELECT text FROM entries WHERE key = ? ORDER BY part", key)?;
        Ok((!parts.is_empty()).then(|| parts.concat()))
    }

    /// The runtime commits writes together unless an `await` comes between them.
    pub fn write(&self, key: &str, value: &str) -> Result<(), Fault> {
        self.sql.exec("DELETE FROM entries WHERE key = ?", vec![key.into()])?;
        let mut rest = value;
        for part in 0_i32.. {
            let (text, later) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            self.sql
                .exec("INSERT INTO entries VALUES (?, ?, ?)", vec![key.into(), part.into(), text.into()])?;
            rest = later;
            if rest.is_empty() {
                break;
            }
        }
        Ok(())
    }

    pub fn keys(&self, prefix: &str) -> Result<Vec<String>, Fault> {
        self.texts("SELECT key AS text FROM entries WHERE part = 0 AND instr(key, ?) = 1", prefix)
    }

    pub fn remove(&self, prefix: &str) -> Result<(), Fault> {
        self.sql.exec("DELETE FROM entries WHERE instr(key, ?) = 1", vec![prefix.into()])?;
        Ok(())
    }

    /// An update that replaces another gets a new id, so that a reader who has seen the old one gets it too.
    pub fn publish(&self, update: &Update) -> Result<(), Fault> {
        let (key, json) = (format!("{UPDATE_KEYS}{}", update.key()), to_json(update)?);
        if self.read(&key)?.as_ref() != Some(&json) {
            self.write(&key, &json)?;
            self.sql.exec("INSERT OR REPLACE INTO updates (key) VALUES (?)", vec![key.into()])?;
        }
        Ok(())
    }

    pub fn updates_after(&self, id: u32) -> Result<Vec<(u32, Update)>, Fault> {
        #[derive(Deserialize)]
        struct Row {
            id: u32,
            key: String,
        }
        let rows: Vec<Row> = self
            .sql
            .exec("SELECT id, key FROM updates WHERE id > ? ORDER BY id", vec![f64::from(id).into()])?
            .to_array()?;
        rows.into_iter()
            .map(|row| Ok((row.id, from_json(&self.read(&row.key)?.unwrap_or_default())?)))
            .collect()
    }

    pub fn has_ended(&self) -> Result<bool, Fault> {
        Ok(!self
            .texts("SELECT key AS text FROM updates WHERE key = ?", &format!("{UPDATE_KEYS}end"))?
            .is_empty())
    }

    fn texts(&self, query: &str, argument: &str) -> Result<Vec<String>, Fault> {
        #[derive(Deserialize)]
        struct Row {
            text: String,
        }
        let rows: Vec<Row> = self.sql.exec(query, vec![argument.into()])?.to_array()?;
        Ok(rows.into_iter().map(|row| row.text).collect())
    }
}
