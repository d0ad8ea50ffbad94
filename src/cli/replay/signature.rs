//! Whether a saved receipt is what a Worker signed.

use std::path::Path;

use serde::Serialize;
use serde_json::Value;

use crate::cli::receipts::{self, Opened};
use crate::cli::remote::Remote;
use crate::fault::Fault;
use crate::receipt::envelope::{Envelope, KeyList, PublicKey};

#[derive(Serialize)]
pub struct Signature {
    pub status: Status,
    key: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Valid,
    /// Whole, by the key that the envelope itself names.
    UnknownSigner,
    WrongSigner,
    Altered,
    Unsigned,
}

/// `given` is a key, or a file with one or with a Worker's list.
fn keys_in(given: &str) -> Result<Vec<PublicKey>, Fault> {
    let text =
        if Path::new(given).exists() { receipts::read_text(Path::new(given))? } else { given.to_owned() };
    let listed = serde_json::from_str(&text).map(|list: KeyList| list.usable());
    Some(listed.unwrap_or_else(|_| PublicKey::parse(&text).into_iter().collect()))
        .filter(|keys| !keys.is_empty())
        .ok_or_else(|| {
            Fault::bad_input("`--key` must be an Ed25519 public key in base64, or a file with one")
        })
}

impl Signature {
    /// A plain receipt's envelope is the file beside it, or else the server's.
    pub async fn of(
        path: &Path,
        opened: &mut Opened,
        key: Option<&str>,
        server: Option<&str>,
    ) -> Result<Self, Fault> {
        let (given, remote) = (key.map(keys_in).transpose()?, server.map(Remote::to_read).transpose()?);
        let beside = path.with_extension("dsse.json");
        let envelope = match (opened.envelope.take(), remote.as_ref().zip(opened.receipt.id.parse().ok())) {
            (Some(own), _) => Some(own),
            _ if beside.is_file() => receipts::open(&beside)?.envelope,
            (None, Some((remote, id))) => remote.envelope(id).await?,
            (None, None) => None,
        };
        let Some(envelope) = envelope else { return Ok(Self { status: Status::Unsigned, key: None }) };
        let trusted = match (given, remote) {
            (None, Some(remote)) => Some(remote.keys().await?.usable()),
            (given, _) => given,
        };
        Ok(Self::checked(&envelope, &opened.json, trusted.as_deref()))
    }

    fn checked(envelope: &Envelope, receipt: &Value, trusted: Option<&[PublicKey]>) -> Self {
        let mut signed = envelope.payload().and_then(|bytes| serde_json::from_slice::<Value>(&bytes).ok());
        // A receipt that was saved before its changes were accepted is still what the server signed then.
        if let (Some(Value::Object(fields)), None) = (&mut signed, receipt.get("accepted")) {
            fields.remove("accepted");
        }
        let signer = envelope.signer(&[trusted.unwrap_or_default(), &envelope.claimed_keys()].concat());
        let signer = signer.filter(|_| signed.is_some_and(|signed| is_same(&signed, receipt)));
        let status = match (signer, trusted) {
            (None, _) => Status::Altered,
            (Some(_), None) => Status::UnknownSigner,
            (Some(key), Some(trusted)) if trusted.contains(&key) => Status::Valid,
            (Some(_), Some(_)) => Status::WrongSigner,
        };
        Self { status, key: signer.map(|key| key.to_string()) }
    }

    pub fn holds(&self, is_required: bool) -> bool {
        match self.status {
            Status::Valid => true,
            Status::UnknownSigner | Status::Unsigned => !is_required,
            Status::WrongSigner | Status::Altered => false,
        }
    }

    pub fn line(&self) -> String {
        let key = self.key.as_deref().unwrap_or_default();
        let words = match self.status {
            Status::Valid => format!("valid, by {key}."),
            Status::UnknownSigner => {
                format!(
                    "whole, by {key}. Anyone can make a key: check whose it is with `--server URL` or `--key`."
                )
            }
            Status::WrongSigner => format!("NOT BY THE EXPECTED KEY, but by {key}."),
            Status::Altered => "INVALID. This receipt is not what was signed.".to_owned(),
            Status::Unsigned => "none, so nothing shows who wrote this receipt.".to_owned(),
        };
        format!("Signature: {words}\n")
    }
}

/// A tool that saves JSON again may write `2.0` as `2`.
fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len()
                && one.iter().all(|(key, value)| other.get(key).is_some_and(|twin| is_same(value, twin)))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(value, twin)| is_same(value, twin))
        }
        (Value::Number(one), Value::Number(other)) if one.is_f64() || other.is_f64() => {
            one.as_f64() == other.as_f64()
        }
        _ => one == other,
    }
}
