//! Answers every request that a container makes. It runs outside the sandbox, so it may hold tokens.

use worker::wasm_bindgen::prelude::*;
use worker::{
    CacheMode, Env, Fetch, Headers, Method, Request, RequestInit, RequestRedirect, Response, web_sys,
};

use super::protocol::{Call, Rules};
use crate::fault::Fault;
use crate::sandbox::egress::{FORWARDED_HEADERS, Forward, Policy};
use crate::sandbox::{Refusal, caching};
use crate::worker::{from_json, settings};

pub fn policy(env: &Env) -> Result<Policy, Fault> {
    Policy::new(
        crate::ecosystem::public_registries(),
        settings::setting(env, "TWINRUN_REGISTRIES").as_deref(),
    )
}

/// Called by the `Egress` class in `entry.js`.
#[wasm_bindgen(wasm_bindgen_futures = worker::wasm_bindgen_futures, js_sys = worker::js_sys)]
pub async fn egress(
    request: web_sys::Request,
    env: Env,
    rules: String,
) -> Result<web_sys::Response, JsValue> {
    let response = match answer(&request, &env, &rules).await {
        Ok(response) => response,
        // Package managers take this status for an outage, which is no evidence.
        Err(_) => Response::error("Twinrun cannot reach the registry.\n", 502)?,
    };
    Ok(response.into())
}

async fn answer(request: &web_sys::Request, env: &Env, rules: &str) -> Result<Response, Fault> {
    let Rules { object, job, access } = from_json(rules)?;
    // As text: `worker::Method` reads a method that it does not know as GET.
    let (method, url) = (request.method(), request.url());
    match policy(env)?.decide(access, &method, &url) {
        Ok(forward) => Ok(pass(Method::from(method), &Headers(request.headers()), forward).await?),
        Err(reason) => {
            // Before the answer, so that the step cannot end with it unrecorded.
            Call::Refuse { job, refusal: Refusal::new(&method, &url, reason) }.send(env, &object).await?;
            Ok(Response::error(format!("Twinrun refused this request: {reason}.\n"), 403)?)
        }
    }
}

async fn pass(method: Method, given: &Headers, forward: Forward) -> worker::Result<Response> {
    let headers = Headers::new();
    for name in FORWARDED_HEADERS {
        given.get(name)?.map_or(Ok(()), |value| headers.set(name, &value))?;
    }
    let mut init = RequestInit::new();
    match caching::life(&forward, crate::ecosystem::public_registries()) {
        Some(life) => {
            let by_status = [("200-299", life.as_secs() as i32), ("300-599", -1)];
            init.cf.cache_everything = Some(true);
            init.cf.cache_ttl_by_status = Some(by_status.map(|(range, ttl)| (range.to_owned(), ttl)).into());
        }
        // Unasked, Cloudflare keeps files by their extension.
        None => init.cache = Some(CacheMode::NoStore),
    }
    forward.login.map_or(Ok(()), |login| headers.set(&login.header, &login.value))?;
    init.with_method(method).with_headers(headers).with_redirect(RequestRedirect::Manual);
    let response = Fetch::Request(Request::new_with_init(&forward.url, &init)?).send().await?;
    let headers = response.headers().clone();
    // A session that the token opened is as good as the token.
    headers.delete("set-cookie")?;
    Ok(response.with_headers(headers))
}
