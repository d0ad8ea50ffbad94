//! Lines for Workers Logs. Each is JSON, whose fields can be searched, and names its run where it has one.

use serde_json::json;
use worker::{console_error, console_log};

use super::run_object::is_run_id;
use crate::fault::{Fault, FaultKind};
use crate::receipt::Receipt;

pub fn failure(run: Option<&str>, message: impl std::fmt::Display) {
    console_error!("{}", json!({ "message": message.to_string(), "run": run }));
}

/// A visitor's mistake is not the operator's concern.
pub fn failed_request(path: &str, fault: &Fault) {
    if fault.kind == FaultKind::Infrastructure {
        failure(path.split('/').find(|part| is_run_id(part)), format_args!("a request failed: {fault}"));
    }
}

/// With nothing of the repository's code or output.
pub fn run(message: &str, receipt: &Receipt) {
    let Receipt { id, subject, backend, status, evidence, error, .. } = receipt;
    let line = json!({
        "message": message, "run": id, "subject": subject, "backend": backend, "status": status,
        "evidence": evidence, "verdict": receipt.verdict(), "error": error.as_ref().map(|fault| fault.kind),
    });
    console_log!("{line}");
}
