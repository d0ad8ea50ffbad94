//! Responses, each with the headers that its kind needs.

use worker::{Response, ResponseBuilder, Result};

use crate::fault::{Fault, FaultKind};
use crate::report::page;

/// A page may be private, so it must not leak to caches, search engines or other sites.
pub fn builder(status: u16, content_type: &str) -> Result<ResponseBuilder> {
    let headers = [
        ("Content-Type", content_type),
        ("Cache-Control", "no-store"),
        ("Referrer-Policy", "same-origin"),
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
    html_posting_to("'self'", status, body)
}

pub fn html_posting_to(target: &str, status: u16, body: String) -> Result<Response> {
    let builder = builder(status, "text/html; charset=utf-8")?;
    Ok(builder
        .with_header("Content-Security-Policy", &page::content_security_policy(target))?
        .fixed(body.into_bytes()))
}

pub fn redirect(location: &str, cookies: impl IntoIterator<Item = String>) -> Result<Response> {
    let mut response = builder(303, "text/plain")?.with_header("Location", location)?.empty();
    cookies.into_iter().try_for_each(|cookie| response.headers_mut().append("Set-Cookie", &cookie))?;
    Ok(response)
}

pub fn error(status: u16, message: &str) -> Result<Response> {
    json(status, serde_json::json!({ "error": message }).to_string())
}

pub fn status_of(fault: &Fault) -> u16 {
    match fault.kind {
        FaultKind::BadInput | FaultKind::NothingToVerify => 400,
        FaultKind::TooLarge => 413,
        FaultKind::Infrastructure => 503,
    }
}

pub fn fault(fault: &Fault) -> Result<Response> {
    error(status_of(fault), &fault.message)
}
