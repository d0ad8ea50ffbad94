//! The Worker's variables and secrets.

use std::time::Duration;

use subtle::ConstantTimeEq;
use worker::Env;

use super::fetch::Fetcher;
use crate::fault::Fault;
use crate::github::Site;
use crate::model;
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

pub fn pass(env: &Env) -> Duration {
    let seconds = setting(env, "TWINRUN_PASS_SECONDS").and_then(|seconds| seconds.parse().ok());
    Duration::from_secs(seconds.unwrap_or(LONGEST_PASS_SECONDS).clamp(1, LONGEST_PASS_SECONDS))
}

fn number(env: &Env, name: &str, usual: f64) -> f64 {
    let given = setting(env, name).and_then(|text| text.trim().parse::<f64>().ok());
    given.filter(|number| (0.0..1e9).contains(number)).unwrap_or(usual)
}

/// How long a run is kept after its end.
pub fn keep(env: &Env) -> Duration {
    Duration::from_secs_f64(number(env, "TWINRUN_KEEP_DAYS", 30.0).min(3650.0) * 86_400.0)
}

pub fn sweep_period(env: &Env) -> Duration {
    Duration::from_secs_f64(number(env, "TWINRUN_SWEEP_SECONDS", 600.0).max(1.0))
}

/// An installation's runs and sandbox minutes in 24 hours.
pub fn caps(env: &Env) -> (f64, f64) {
    (number(env, "TWINRUN_DAILY_RUNS", 100.0), number(env, "TWINRUN_DAILY_MINUTES", 600.0))
}

/// What all runs together may cost in 30 days.
pub fn monthly_usd(env: &Env) -> f64 {
    number(env, "TWINRUN_MONTHLY_USD", 25.0)
}

pub fn container_instance(env: &Env) -> String {
    setting(env, "TWINRUN_CONTAINER_INSTANCE").unwrap_or_else(|| "standard-2".to_owned())
}

/// Reads the repositories where the App is not installed.
pub fn github_token(env: &Env) -> Option<String> {
    setting(env, "GITHUB_TOKEN").map(|token| token.trim().to_owned())
}

pub fn github(env: &Env) -> Result<Site, Fault> {
    Site::from_settings(&|name| setting(env, name)).map_err(|fault| Fault::infrastructure(fault.message))
}

pub fn has_model_key(env: &Env) -> bool {
    model::Settings::has_key(&|name| setting(env, name))
}

pub fn model(env: &Env) -> Result<model::Client<Fetcher>, Fault> {
    let settings = model::Settings::read(&|name| setting(env, name))
        .map_err(|fault| Fault::bad_input(format!("on the server, {fault}")))?;
    Ok(model::Client { http: Fetcher, settings })
}

/// Whether the audits of pull requests ask the model.
pub fn app_uses_model(env: &Env) -> bool {
    setting(env, "TWINRUN_APP_MODEL").is_some_and(|value| value.trim() == "true")
}

/// `digest` is the SHA-256 of what was given. With no token set, nobody is let in.
pub fn is_token(env: &Env, digest: &str) -> bool {
    setting(env, "TWINRUN_TOKEN")
        .is_some_and(|token| digest.as_bytes().ct_eq(sha256(token).as_bytes()).into())
}
