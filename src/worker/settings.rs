//! The Worker's variables and secrets.

use subtle::ConstantTimeEq;
use worker::{Env, Request};

use crate::fault::Fault;
use crate::sandbox::Backend;
use crate::text::sha256;

/// An alarm may last 15 minutes. One pass of the pipeline ends well within 5, leaving time to reach a safe point.
const LONGEST_PASS_SECONDS: u64 = 240;

pub fn setting(env: &Env, name: &str) -> Option<String> {
    env.var(name).ok().map(|value| value.to_string()).filter(|value| !value.is_empty())
}

pub fn backend(env: &Env) -> Result<Backend, Fault> {
    match setting(env, "TWINRUN_BACKEND").as_deref() {
        None | Some("local") => Ok(Backend::Local),
        Some("token-factory") => Ok(Backend::TokenFactory),
        Some("containers") => Ok(Backend::Containers),
        Some(_) => Err(Fault::infrastructure(
            "the server's TWINRUN_BACKEND must be `local`, `token-factory` or `containers`",
        )),
    }
}

pub fn pass_ms(env: &Env) -> u64 {
    let seconds = setting(env, "TWINRUN_PASS_SECONDS").and_then(|seconds| seconds.parse().ok());
    seconds.unwrap_or(LONGEST_PASS_SECONDS).clamp(1, LONGEST_PASS_SECONDS) * 1000
}

/// With no token set, nobody is let in.
pub fn is_authorised(env: &Env, request: &Request) -> bool {
    let header = request.headers().get("authorization").ok().flatten().unwrap_or_default();
    match (header.strip_prefix("Bearer "), setting(env, "TWINRUN_TOKEN")) {
        (Some(given), Some(token)) => sha256(given).as_bytes().ct_eq(sha256(token).as_bytes()).into(),
        _ => false,
    }
}
