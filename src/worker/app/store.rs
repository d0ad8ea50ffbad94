//! The App's SQLite storage: JSON values by key, each with a time after which it is gone.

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
}

impl Store {
    pub fn new(sql: SqlStorage) -> Self {
        Self { sql }
    }

    pub fn create(&self) -> Result<(), Fault> {
        self.run("CREATE TABLE IF NOT EXISTS entries_v1 (key TEXT PRIMARY KEY, json TEXT NOT NULL, expires REAL NOT NULL)", Vec::new())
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
    pub fn last<T: DeserializeOwned>(&self, prefix: &str, count: u32) -> Result<Vec<T>, Fault> {
        self.between(prefix, &format!("{prefix}~"), count)
    }

    pub fn all<T: DeserializeOwned>(&self, prefix: &str) -> Result<Vec<T>, Fault> {
        self.last(prefix, u32::MAX)
    }

    pub fn between<T: DeserializeOwned>(&self, first: &str, last: &str, count: u32) -> Result<Vec<T>, Fault> {
        #[derive(Deserialize)]
        struct Row {
            json: String,
        }
        let query =
            "SELECT json FROM entries_v1 WHERE key BETWEEN ? AND ? AND expires > ? ORDER BY key DESC LIMIT ?";
        let values =
            vec![first.into(), last.into(), (clock::now_ms() as f64).into(), f64::from(count).into()];
        self.sql.exec(query, values)?.to_array::<Row>()?.iter().map(|row| from_json(&row.json)).collect()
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
