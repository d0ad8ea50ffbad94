//! Keeps the JSON Schemas in `docs/` in step with the types that they are generated from.

pub fn assert_current(name: &str, schema: schemars::Schema, saved: &str) {
    let generated = format!("{:#}\n", schema.as_value());
    if std::env::var_os("UPDATE_SCHEMA").is_some() {
        return std::fs::write(format!("{}/docs/{name}.schema.json", env!("CARGO_MANIFEST_DIR")), generated)
            .unwrap();
    }
    assert!(generated == saved, "stale; run `UPDATE_SCHEMA=1 cargo test schema`");
}
