//! Named bytes in a Durable Object's SQLite storage.

use worker::{Result, SqlStorage, SqlStorageValue};

/// A row holds 2 MB at most.
pub const PART_BYTES: usize = 1 << 20;

#[derive(Clone)]
pub struct Blobs(pub SqlStorage);

impl Blobs {
    /// Reading stores nothing, so that an object that was emptied stays empty.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        if self.0.exec("SELECT 1 FROM sqlite_master WHERE name = 'blobs_v1'", None)?.raw().count() == 0 {
            return Ok(None);
        }
        let mut whole: Option<Vec<u8>> = None;
        for row in
            self.0.exec("SELECT bytes FROM blobs_v1 WHERE name = ? ORDER BY part", vec![name.into()])?.raw()
        {
            if let Some(SqlStorageValue::Blob(part)) = row?.pop() {
                whole.get_or_insert_default().extend(part);
            }
        }
        Ok(whole)
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.0.exec(
            "CREATE TABLE IF NOT EXISTS blobs_v1 (name TEXT NOT NULL, part INTEGER NOT NULL, bytes BLOB NOT NULL, PRIMARY KEY (name, part))",
            None,
        )?;
        self.0.exec("DELETE FROM blobs_v1 WHERE name = ?", vec![name.into()])?;
        for (part, bytes) in (0_i32..).zip(bytes.chunks(PART_BYTES).chain(bytes.is_empty().then_some(bytes)))
        {
            let values = vec![name.into(), part.into(), SqlStorageValue::Blob(bytes.to_vec())];
            self.0.exec("INSERT INTO blobs_v1 VALUES (?, ?, ?)", values)?;
        }
        Ok(())
    }

    pub fn load<T: serde::de::DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        Ok(self.read(name)?.map(|json| serde_json::from_slice(&json)).transpose()?)
    }

    pub fn store(&self, name: &str, value: &impl serde::Serialize) -> Result<()> {
        self.write(name, &serde_json::to_vec(value)?)
    }

    pub fn clear(&self) -> Result<()> {
        self.0.exec("DROP TABLE IF EXISTS blobs_v1", None).map(drop)
    }
}
