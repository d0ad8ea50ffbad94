//! Responses, each with the headers that its kind needs.

use worker::{Response, ResponseBuilder, Result};

use crate::fault::{Fault, FaultKind};
use crate::report::page;

/// A run's address is all that guards it, so it must not leak to caches, search engines or other sites.
pub fn builder(status: u16, content_type: &str) -> Result<ResponseBuilder> {
    let headers = [
        ("Content-Type", content_type),
        ("Cache-Control", "no-store"),
        ("Referrer-Policy", "no-referrer"),
        ("X-Content-Type-Options", "nosniff"),
        ("X-Robots-Tag", "noindex"),
    ];
    headers.iter().try_fold(Response::builder().with_status(status), |builder, (name, value)| {
        builder.with_header(name, value)
    })
}

pub fn json(status: u16, body: String) -> Result<Response> {
    Ok(builder(status, "application/json")?.fixed(body.into_bytes()))
}

pub fn html(status: u16, body: String) -> Result<Response> {
    let builder = builder(status, "text/html; charset=utf-8")?;
    Ok(builder
        .with_header("Content-Security-Policy", &page::content_security_policy())?
        .fixed(body.into_bytes()))
}

pub fn error(status: u16, message: &str) -> Result<Response> {
    json(status, serde_json::json!({ "error": message }).to_string())
}

pub fn fault(fault: &Fault) -> Result<Response> {
    let status = match fault.kind {
        FaultKind::BadInput => 400,
        FaultKind::TooLarge => 413,
        FaultKind::Infrastructure => 503,
    };
    error(status, &fault.message)
}

pub fn no_such_run(as_page: bool) -> Result<Response> {
    match as_page {
        true => html(404, page::message_page("No such run", "Check that the address is whole.")),
        false => error(404, "no such run"),
    }
}
