//! A signed receipt: Ed25519 in a DSSE envelope (<https://github.com/secure-systems-lab/dsse>).

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

const PAYLOAD_TYPE: &str = "application/vnd.twinrun.receipt+json";
/// Each costs a pass over the payload.
const MOST_SIGNATURES: usize = 8;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Envelope {
    payload_type: String,
    payload: String,
    signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize)]
struct Signature {
    /// The public key itself. It proves nothing of the signer until it is found among trusted keys.
    #[serde(default)]
    keyid: String,
    sig: String,
}

#[derive(Serialize, Deserialize)]
pub struct KeyList {
    keys: Vec<ListedKey>,
}

#[derive(Serialize, Deserialize)]
struct ListedKey {
    algorithm: String,
    public_key: String,
}

pub struct SecretKey(SigningKey);

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct PublicKey(VerifyingKey);

/// DSSE allows both alphabets.
fn decode(text: &str) -> Option<Vec<u8>> {
    let text = text.trim().trim_end_matches('=');
    STANDARD_NO_PAD.decode(text).or_else(|_| URL_SAFE_NO_PAD.decode(text)).ok()
}

/// DSSE's pre-authentication encoding: what is really signed.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len()).as_bytes(), payload].concat()
}

impl SecretKey {
    /// 32 bytes in base64.
    pub fn parse(text: &str) -> Option<Self> {
        Some(Self(SigningKey::from_bytes(&decode(text)?.try_into().ok()?)))
    }

    /// As `parse` reads it. A UUID is 122 bits from the platform's secure generator.
    pub fn random_text() -> String {
        let entropy = [(); 3].map(|()| uuid::Uuid::new_v4().into_bytes());
        STANDARD.encode(blake3::hash(entropy.as_flattened()).as_bytes())
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(self.0.verifying_key())
    }

    pub fn seal(&self, receipt: &[u8]) -> Envelope {
        let sig = STANDARD.encode(self.0.sign(&signed_bytes(PAYLOAD_TYPE, receipt)).to_bytes());
        Envelope {
            payload_type: PAYLOAD_TYPE.to_owned(),
            payload: STANDARD.encode(receipt),
            signatures: vec![Signature { keyid: self.public().to_string(), sig }],
        }
    }
}

impl PublicKey {
    pub fn parse(text: &str) -> Option<Self> {
        VerifyingKey::from_bytes(&decode(text)?.try_into().ok()?).ok().map(Self)
    }
}

impl std::fmt::Display for PublicKey {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&STANDARD.encode(self.0))
    }
}

impl KeyList {
    pub fn of(keys: impl IntoIterator<Item = PublicKey>) -> Self {
        let listed =
            |key: PublicKey| ListedKey { algorithm: "ed25519".to_owned(), public_key: key.to_string() };
        Self { keys: keys.into_iter().map(listed).collect() }
    }

    pub fn usable(&self) -> Vec<PublicKey> {
        let known = self.keys.iter().filter(|key| key.algorithm == "ed25519");
        known.filter_map(|key| PublicKey::parse(&key.public_key)).collect()
    }
}

impl Envelope {
    /// Unchecked. `None` when the envelope holds no receipt.
    pub fn payload(&self) -> Option<Vec<u8>> {
        decode(&self.payload).filter(|_| self.payload_type == PAYLOAD_TYPE)
    }

    pub fn claimed_keys(&self) -> Vec<PublicKey> {
        self.signatures.iter().take(MOST_SIGNATURES).filter_map(|one| PublicKey::parse(&one.keyid)).collect()
    }

    /// The first of `keys` that signed this very payload.
    pub fn signer(&self, keys: &[PublicKey]) -> Option<PublicKey> {
        let message = signed_bytes(&self.payload_type, &self.payload()?);
        let signatures: Vec<ed25519_dalek::Signature> = (self.signatures.iter().take(MOST_SIGNATURES))
            .filter_map(|one| ed25519_dalek::Signature::from_slice(&decode(&one.sig)?).ok())
            .collect();
        keys.iter()
            .copied()
            .find(|key| signatures.iter().any(|one| key.0.verify_strict(&message, one).is_ok()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(byte: u8) -> SecretKey {
        SecretKey::parse(&STANDARD.encode([byte; 32])).unwrap()
    }

    #[test]
    fn the_signed_bytes_are_those_of_the_specification() {
        let bytes = signed_bytes("http://example.com/HelloWorld", b"hello world");
        assert_eq!(bytes, b"DSSEv1 29 http://example.com/HelloWorld 11 hello world");
    }

    #[test]
    fn only_the_signers_key_fits() {
        let (envelope, [own, other]) = (key(1).seal(b"{}"), [1, 2].map(|byte| key(byte).public()));
        assert_eq!((envelope.signer(&[other, own]), envelope.signer(&[other])), (Some(own), None));
        assert_eq!((envelope.claimed_keys(), KeyList::of([own]).usable()), (vec![own], vec![own]));
    }

    #[test]
    fn no_changed_bit_of_the_payload_passes() {
        let (payload, own) = (*b"{\"a\":1}", key(1));
        let mut envelope = own.seal(&payload);
        for position in 0..payload.len() {
            let mut changed = payload;
            changed[position] ^= 1 << position;
            envelope.payload = STANDARD.encode(changed);
            assert_eq!(envelope.signer(&[own.public()]), None);
        }
    }

    #[test]
    fn new_keys_differ_and_a_short_one_is_refused() {
        let [one, other] = [(); 2].map(|()| SecretKey::parse(&SecretKey::random_text()).unwrap().public());
        assert_ne!(one, other);
        assert!(SecretKey::parse("c2hvcnQ=").is_none());
    }
}
