//! The App's SQLite storage: JSON values by key, each with a time after which it is gone.

use std::cell::Cell;
use std::time::Duration;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use worker::{SqlStorage, SqlStorageValue};

use crate::clock;
use crate::fault::Fault;
use crate::worker::{from_json, to_json};

pub const FOREVER: Duration = Duration::from_secs(100 * 365 * 86_400);

pub struct Store {
    sql: SqlStorage,
    is_created: Cell<bool>,
}

impl Store {
    pub fn new(sql: SqlStorage) -> Self {
        Self { sql, is_created: Cell::new(false) }
    }

    pub fn create(&self) -> Result<(), Fault> {
        let schema = "CREATE TABLE IF NOT EXISTS entries_v1 (key TEXT PRIMARY KEY, json TEXT NOT NULL, expires REAL NOT NULL); \
                      CREATE INDEX IF NOT EXISTS by_expiry ON entries_v1 (expires)";
        if !self.is_created.get() {
            self.run(schema, Vec::new())?;
            self.is_created.set(true);
        }
        Ok(())
    }

    fn run(&self, query: &str, values: Vec<SqlStorageValue>) -> Result<(), Fault> {
        Ok(self.sql.exec(query, values).map(drop)?)
    }

    pub fn put(&self, key: &str, value: &impl Serialize, life: Duration) -> Result<(), Fault> {
        let expires = clock::now_ms() as f64 + life.as_millis() as f64;
        self.run(
            "INSERT OR REPLACE INTO entries_v1 VALUES (?, ?, ?)",
            vec![key.into(), to_json(value)?.into(), expires.into()],
        )
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>, Fault> {
        Ok(self.between(key, key, 1)?.pop())
    }

    /// By key, from the last.
    pub fn all<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>, Fault> {
        self.between(prefix, &format!("{prefix}~"), u32::MAX)
    }

    pub fn between<T: DeserializeOwned>(&self, first: &str, last: &str, count: u32) -> Result<Vec<T>, Fault> {
        self.select(first, last, "key DESC", count)
    }

    /// The value with the least `due_ms`.
    pub fn first_due<T: DeserializeOwned>(&self, prefix: &str) -> Result<Option<T>, Fault> {
        Ok(self.select(prefix, &format!("{prefix}~"), "json ->> 'due_ms', key DESC", 1)?.pop())
    }

    fn select<T: DeserializeOwned>(
        &self,
        first: &str,
        last: &str,
        order: &'static str,
        count: u32,
    ) -> Result<Vec<T>, Fault> {
        #[derive(Deserialize)]
        struct Row {
            json: String,
        }
        // The `+` keeps SQLite from going by the index of expiry, in which nearly every row is a match.
        let query = format!(
            "SELECT json FROM entries_v1 WHERE key BETWEEN ? AND ? AND +expires > ? ORDER BY {order} LIMIT ?"
        );
        let values =
            vec![first.into(), last.into(), (clock::now_ms() as f64).into(), f64::from(count).into()];
        self.sql.exec(&query, values)?.to_array::<Row>()?.iter().map(|row| from_json(&row.json)).collect()
    }

    /// For a value that seldom changes: each row written is billed.
    pub fn keep<T: Serialize + DeserializeOwned + PartialEq>(
        &self,
        key: &str,
        value: &T,
    ) -> Result<(), Fault> {
        if self.get::<T>(key)?.as_ref() == Some(value) { Ok(()) } else { self.put(key, value, FOREVER) }
    }

    pub fn remove(&self, key: &str) -> Result<(), Fault> {
        self.run("DELETE FROM entries_v1 WHERE key = ?", vec![key.into()])
    }

    pub fn remove_all(&self, prefix: &str) -> Result<(), Fault> {
        self.run("DELETE FROM entries_v1 WHERE key BETWEEN ?1 AND ?1 || '~'", vec![prefix.into()])
    }

    pub fn remove_expired(&self) -> Result<(), Fault> {
        self.run("DELETE FROM entries_v1 WHERE expires <= ?", vec![(clock::now_ms() as f64).into()])
    }
}
