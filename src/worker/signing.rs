//! Signs the receipts of runs that have ended, and publishes the keys.

use serde::Deserialize;
use worker::{Env, Response};

use super::app::{self, Call};
use super::{replies, settings, to_json};
use crate::fault::Fault;
use crate::receipt::Status;
use crate::receipt::envelope::{KeyList, PublicKey, SecretKey};

/// The key that signs, and the public halves of all that this Worker has used, from the latest.
async fn keys(env: &Env) -> Result<(SecretKey, Vec<String>), Fault> {
    let text = match settings::setting(env, "TWINRUN_SIGNING_KEY") {
        Some(given) => given,
        None => app::ask(env, &Call::SigningKey).await?,
    };
    let key = SecretKey::parse(&text).ok_or_else(|| {
        Fault::infrastructure("the server's TWINRUN_SIGNING_KEY must be 32 bytes in base64, as `openssl rand -base64 32` prints")
    })?;
    if revoked(env)?.contains(&key.public()) {
        return Err(Fault::infrastructure(
            "the server's signing key is among TWINRUN_REVOKED_KEYS; set a new TWINRUN_SIGNING_KEY",
        ));
    }
    let used = app::ask(env, &Call::PublishKey(key.public().to_string())).await?;
    Ok((key, used))
}

/// A mistake here must not leave a leaked key trusted.
fn revoked(env: &Env) -> Result<Vec<PublicKey>, Fault> {
    let listed = settings::setting(env, "TWINRUN_REVOKED_KEYS").unwrap_or_default();
    let keys = listed.replace(',', " ").split_whitespace().map(PublicKey::parse).collect::<Option<_>>();
    keys.ok_or_else(|| {
        Fault::infrastructure(
            "the server's TWINRUN_REVOKED_KEYS must be public keys in base64, parted by spaces",
        )
    })
}

pub async fn public_keys(env: &Env) -> Result<Response, Fault> {
    let ((_, used), revoked) = (keys(env).await?, revoked(env)?);
    let trusted = used.iter().filter_map(|text| PublicKey::parse(text)).filter(|key| !revoked.contains(key));
    Ok(replies::json(200, to_json(&KeyList::of(trusted))?)?)
}

/// The payload is the very bytes of `plain`, the answer with the receipt.
pub async fn envelope(env: &Env, mut plain: Response) -> Result<Response, Fault> {
    #[derive(Deserialize)]
    struct Progress {
        status: Status,
    }
    if plain.status_code() != 200 {
        return Ok(plain);
    }
    let receipt = plain.bytes().await?;
    if serde_json::from_slice(&receipt).ok().is_none_or(|Progress { status }| status == Status::Running) {
        return Ok(replies::error(409, "the run has not ended, so its receipt is not signed yet")?);
    }
    let envelope = keys(env).await?.0.seal(&receipt);
    drop(receipt);
    Ok(replies::json(200, to_json(&envelope)?)?)
}
