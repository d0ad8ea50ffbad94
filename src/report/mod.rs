//! The receipt, and every view of a run: all are drawn from the receipt alone.

mod audit;
pub mod comparison;
mod derivation;
pub mod envelope;
#[cfg(test)]
pub mod examples;
mod extras;
mod fix;
mod labels;
pub mod markdown;
mod outdated;
pub mod page;
mod receipt;
pub mod terminal;
mod update;

pub use audit::{Audit, Audited, Bench};
pub use derivation::Derivation;
pub use extras::*;
pub use fix::{Fix, FixAttempt, FixOutcome, FixedFile};
pub use outdated::{Outdated, Safety};
pub use receipt::*;
pub use update::{AuditConclusion, Conclusion, RunResult, Update};

/// Generated from `Receipt`; a test keeps the file in step.
pub const RECEIPT_SCHEMA: &str = include_str!("../../docs/receipt.schema.json");

#[cfg(test)]
mod tests {
    #[test]
    fn the_schema_describes_the_receipt() {
        let settings = schemars::generate::SchemaSettings::draft2020_12().for_serialize();
        let schema = settings.into_generator().into_root_schema_for::<super::Receipt>();
        crate::schemas::assert_current("receipt", schema, super::RECEIPT_SCHEMA);
    }
}
