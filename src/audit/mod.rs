//! The audit pipeline.

mod options;

use crate::engine::{Halt, Journal, Runner};
use crate::fault::Fault;
use crate::report::AuditConclusion;
use crate::run::Request;
use crate::sandbox::{Images, Sandbox};
use crate::source::Source;
pub use options::{Archive, Options};

pub async fn examine(_: &Request, _: &Options, _: &impl Source) -> Result<(), Fault> {
    Ok(())
}

pub async fn audit<S: Sandbox, J: Journal>(
    _: &Runner<'_, S, J>,
    _: &Request,
    _: &Options,
    _: &impl Source,
    _: Images,
) -> Result<AuditConclusion, Halt> {
    Err(Fault::infrastructure("audits cannot run yet").into())
}
