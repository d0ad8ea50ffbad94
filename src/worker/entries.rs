//! Texts of any length by key, in a Durable Object's SQLite storage.

use serde::Deserialize;
use worker::{SqlStorage, SqlStorageValue};

use crate::fault::Fault;

/// A row holds 2 MB at most, so a longer value takes several.
const PART_BYTES: usize = 512 << 10;
/// Sorts after any text that follows a prefix.
const LAST: char = char::MAX;

#[derive(Clone)]
pub struct Entries(pub SqlStorage);

impl Entries {
    /// A look at an unknown object must store nothing, so the table is made only on `create`.
    pub fn exists(&self) -> Result<bool, Fault> {
        Ok(self.0.exec("SELECT 1 FROM sqlite_master WHERE name = 'entries'", None)?.raw().count() > 0)
    }

    pub fn create(&self) -> Result<(), Fault> {
        let schema = "CREATE TABLE IF NOT EXISTS entries (key TEXT NOT NULL, part INTEGER NOT NULL, text TEXT NOT NULL, \
                      PRIMARY KEY (key, part))";
        Ok(self.0.exec(schema, None).map(drop)?)
    }

    pub fn read(&self, key: &str) -> Result<Option<String>, Fault> {
        let parts = self.texts("SELECT text FROM entries WHERE key = ? ORDER BY part", vec![key.into()])?;
        Ok((!parts.is_empty()).then(|| parts.concat()))
    }

    /// The runtime commits writes together unless an `await` comes between them.
    pub fn write(&self, key: &str, value: &str) -> Result<(), Fault> {
        let (mut rest, mut part) = (value, 0_i32);
        while part == 0 || !rest.is_empty() {
            let (text, later) = rest.split_at(rest.floor_char_boundary(PART_BYTES));
            self.0.exec(
                "INSERT OR REPLACE INTO entries VALUES (?, ?, ?)",
                vec![key.into(), part.into(), text.into()],
            )?;
            (rest, part) = (later, part + 1);
        }
        Ok(self
            .0
            .exec("DELETE FROM entries WHERE key = ? AND part >= ?", vec![key.into(), part.into()])
            .map(drop)?)
    }

    pub fn keys(&self, prefix: &str) -> Result<Vec<String>, Fault> {
        self.texts("SELECT key AS text FROM entries WHERE key BETWEEN ? AND ? AND part = 0", range(prefix))
    }

    pub fn remove(&self, prefix: &str) -> Result<(), Fault> {
        Ok(self.0.exec("DELETE FROM entries WHERE key BETWEEN ? AND ?", range(prefix)).map(drop)?)
    }

    fn texts(&self, query: &str, arguments: Vec<SqlStorageValue>) -> Result<Vec<String>, Fault> {
        #[derive(Deserialize)]
        struct Row {
            text: String,
        }
        let rows: Vec<Row> = self.0.exec(query, arguments)?.to_array()?;
        Ok(rows.into_iter().map(|row| row.text).collect())
    }
}

fn range(prefix: &str) -> Vec<SqlStorageValue> {
    vec![prefix.into(), format!("{prefix}{LAST}{LAST}").into()]
}
